"""The formula functions that give several columns: polynomials, splines and `cbind`."""

import math
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, on_sample, through, together
from regress.data.quantiles import quantiles
from regress.errors import DataError, FormulaError
from regress.limits import MAX_DEGREE, MAX_SPLINE_COLUMNS, MAX_SPLINE_DEGREE
from regress.transforms.statistics import State, learn_moments, observed
from regress.transforms.values import Basis, Value, numbers

if TYPE_CHECKING:
    from scipy.interpolate import BSpline


def learn_poly(degree: int = 1, raw: bool = False) -> Plan[State]:
    """Learn the three-term recurrence of the polynomials that are orthogonal on the rows.

    It can be read off the R of a QR factorisation of any polynomial basis, which merges over
    blocks. Chebyshev polynomials are used because plain powers are nearly collinear.
    """
    _check_size("degree", degree, MAX_DEGREE)
    if raw:
        return {"degree": degree}
    moments = yield from learn_moments()
    center = (moments.highest + moments.lowest) / 2
    scale = (moments.highest - moments.lowest) / 2 or 1.0
    summarise = partial(_chebyshev_triangle, degree, center, scale)
    triangle = yield from through(observed, ask(summarise, stack_triangles))
    diagonal = triangle.diagonal()
    if len(diagonal) <= degree or abs(diagonal).min() < 1e-13 * abs(diagonal[0]):
        raise DataError(
            f"a polynomial of degree {degree} needs more than {degree} distinct values."
        )
    monic = triangle / 2.0 ** np.maximum(np.arange(degree + 1) - 1, 0)
    alpha = np.diff(monic.diagonal(1) / monic.diagonal()[:-1], prepend=0)
    recurrence = {"alpha": alpha.tolist(), "norms2": (monic.diagonal() ** 2).tolist()}
    return {"degree": degree, "center": center, "scale": scale, "recurrence": recurrence}


def poly(
    x: Array, degree: int, center: float = 0, scale: float = 1, recurrence: State | None = None
) -> Value:
    if recurrence is None:
        return Basis.numbered(np.array([x**power for power in range(1, degree + 1)]))
    # Each orthogonal polynomial follows from the two before it.
    x, norms2 = (x - center) / scale, np.array(recurrence["norms2"])
    columns = np.ones((degree + 1, len(x)))
    for order, alpha in enumerate(recurrence["alpha"]):
        columns[order + 1] = (x - alpha) * columns[order]
        if order:
            columns[order + 1] -= norms2[order] / norms2[order - 1] * columns[order - 1]
    return Basis.numbered(columns[1:] / np.sqrt(norms2[1:, None]))


def learn_polym(degree: int = 1, raw: bool = False) -> Plan[State]:
    """`poly` of several variables, each of which has polynomials of its own."""
    arity = yield from on_sample(len)
    _check_size("number of columns", math.comb(arity + degree, degree) - 1, MAX_SPLINE_COLUMNS)
    plans = {
        at: through(itemgetter(slice(at, at + 1)), learn_poly(degree, raw)) for at in range(arity)
    }
    return {"each": list((yield from together(plans)).values())}


def polym(*variables: Array, each: list[State]) -> Value:
    """Every product of the variables' polynomials whose degrees add up to at most `degree`."""
    degree = each[0]["degree"]
    products: list[tuple[tuple[int, ...], Array]] = [((), np.ones(1))]
    for x, state in zip(variables, each):
        own = poly(x, **state)
        factors = [0 * x + 1, *(own.columns if isinstance(own, Basis) else [numbers(own)])]
        # As in R, the first variable's degree changes fastest.
        products = [
            ((*degrees, order), column * factor)
            for order, factor in enumerate(factors)
            for degrees, column in products
            if sum(degrees) + order <= degree
        ]
    suffixes = tuple([".".join(map(str, degrees)) for degrees, _ in products[1:]])
    return Basis(np.array([column for _, column in products[1:]]), suffixes)


def _chebyshev_triangle(degree: int, center: float, scale: float, x: Array) -> Array:
    return stack_triangles(np.polynomial.chebyshev.chebvander((x - center) / scale, degree))


def stack_triangles(*triangles: Array) -> Array:
    return np.asarray(np.linalg.qr(np.concatenate(triangles), mode="r"))


def learn_bs(
    df: int | None = None,
    knots: list[float] | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: list[float] | None = None,
) -> Plan[State]:
    _check_size("degree", degree, MAX_SPLINE_DEGREE)
    all_knots = yield from _learn_knots(df, degree + intercept, knots, boundary_knots)
    return {"knots": all_knots, "degree": degree, "intercept": intercept}


def learn_ns(
    df: int | None = None,
    knots: list[float] | None = None,
    intercept: bool = False,
    boundary_knots: list[float] | None = None,
) -> Plan[State]:
    all_knots = yield from _learn_knots(df, 1 + intercept, knots, boundary_knots)
    # The natural splines are those with no curvature at either end.
    curvature = _b_splines(all_knots, 3, intercept)([all_knots[0], all_knots[-1]], 2)
    natural = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return {"knots": all_knots, "intercept": intercept, "natural": natural.tolist()}


def bs(x: Array, knots: list[float], degree: int, intercept: bool) -> Value:
    return _piecewise(x, _b_splines(knots, degree, intercept), knots, degree)


def is_beyond_knots(x: Array, knots: list[float], degree: int, intercept: bool) -> bool:
    return bool(((x < knots[0]) | (x > knots[-1])).any())


def ns(x: Array, knots: list[float], intercept: bool, natural: list[list[float]]) -> Value:
    # A natural spline goes on in a straight line.
    return _piecewise(x, _b_splines(knots, 3, intercept, np.array(natural)), knots, 1)


def _piecewise(x: Array, splines: "BSpline", knots: list[float], outer_degree: int) -> Value:
    """Evaluate splines as a polynomial between each pair of knots, of `outer_degree` outside them.

    Calling `splines(x)` would be slower, and would keep other threads from running.
    """
    anchors = np.array([knots[0], *knots])
    taylor = np.array([splines(anchors, n).T / math.factorial(n) for n in range(splines.k + 1)])
    taylor[outer_degree + 1 :, :, [0, -1]] = 0
    pieces = np.searchsorted(knots, x, side="right")
    offsets = x - anchors.take(pieces)
    columns = taylor[-1].take(pieces, axis=1)
    for coefficients in taylor[-2::-1]:
        columns *= offsets
        columns += coefficients.take(pieces, axis=1)
    return Basis.numbered(columns)


def _b_splines(
    knots: list[float], degree: int, intercept: bool, mix: Array | None = None
) -> "BSpline":
    from scipy.interpolate import BSpline

    padded = np.array([knots[0]] * degree + knots + [knots[-1]] * degree)
    picked = np.eye(len(knots) + degree - 1)[:, 0 if intercept else 1 :]
    coefficients = np.ascontiguousarray(picked if mix is None else picked @ mix)
    return BSpline.construct_fast(padded, coefficients, degree)


def _learn_knots(
    df: int | None, fewest: int, knots: list[float] | None, ends: list[float] | None
) -> Plan[list[float]]:
    """The boundary knots with the interior ones between them."""
    _check_size("number of columns", df or len(knots or []), MAX_SPLINE_COLUMNS)
    if ends is not None and len(ends) != 2:
        raise FormulaError("Boundary.knots takes two numbers.")
    # As in R, a df too small for the degree gives the smallest basis.
    count = max(df - fewest, 0) if df is not None and knots is None else 0
    low, high = sorted(ends or [-np.inf, np.inf])
    plans: dict[str, Plan[Any]] = {} if ends else {"moments": learn_moments()}
    if count:
        placing = quantiles(np.linspace(0, 1, count + 2)[1:-1])
        plans["knots"] = through(lambda x: x[0][(x[0] >= low) & (x[0] <= high)], placing)
    found = yield from together(plans)
    first, last = (low, high) if ends else (found["moments"].lowest, found["moments"].highest)
    inner = _off_the_ends(found["knots"], first, last) if count else np.sort(knots or [])
    if not (-np.inf < first < last < np.inf and ((first < inner) & (inner < last)).all()):
        raise DataError(
            f"the knots must lie strictly between the ends of the data, {first:g} and {last:g}. "
            "Ask for fewer degrees of freedom, or give other knots."
        )
    return [first, *inner.tolist(), last]


def _off_the_ends(knots: Array, first: float, last: float) -> Array:
    """As R does, move a knot that ties with an end an eighth of the way to its neighbour."""
    if (knots > first).any():
        knots = np.where(knots == first, first + (knots[knots > first].min() - first) / 8, knots)
    if (knots < last).any():
        knots = np.where(knots == last, last - (last - knots[knots < last].max()) / 8, knots)
    return knots


def cbind(*parts: Value, names: list[str]) -> Value:
    columns: list[Array] = []
    suffixes: list[str] = []
    for part, name in zip(parts, names):
        columns += list(part.columns) if isinstance(part, Basis) else [numbers(part)]
        suffixes += part.suffixes if isinstance(part, Basis) else [name]
    joined = np.array(np.broadcast_arrays(*columns))
    is_named = any(suffixes) and len(suffixes) > 1
    return Basis(joined, tuple(suffixes)) if is_named else Basis.numbered(joined)


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise FormulaError(f"the {what} may be at most {limit:,}.")
