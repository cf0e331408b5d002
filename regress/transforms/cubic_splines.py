"""`cr` and `cc`: formulaic's natural and cyclic cubic splines, centred on the training rows."""

from functools import partial

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, through
from regress.errors import DataError, FormulaError
from regress.limits import MAX_SPLINE_COLUMNS
from regress.transforms.statistics import State, observed
from regress.transforms.values import Basis, Value


def learn_cubic_spline(
    name: str,
    df: int | None = None,
    knots: list[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Plan[State]:
    """As in formulaic, the knots are at quantiles of the distinct values."""
    if (df is None) == (knots is None) or (df or len(knots or [])) > MAX_SPLINE_COLUMNS:
        raise FormulaError(f"give either df or knots, for at most {MAX_SPLINE_COLUMNS:,} columns.")
    pieces = yield from through(observed, ask(lambda x: [np.unique(x)], list.__add__))
    values = np.unique(np.concatenate(pieces))
    low = values.min(initial=np.inf) if lower_bound is None else lower_bound
    high = values.max(initial=-np.inf) if upper_bound is None else upper_bound
    values = values[(values >= low) & (values <= high)]
    if df is not None and len(values):
        knots = np.quantile(values, np.linspace(0, 1, df + (name == "cc") + 1)[1:-1]).tolist()
    all_knots = [float(low), *sorted(knots or []), float(high)]
    if not len(values) or not (np.diff(all_knots) > 0).all() or len(all_knots) < 2 + (name == "cc"):
        raise DataError("the knots must differ, and lie strictly between the ends of the data.")
    sums = yield from through(observed, ask(partial(_sums, name, all_knots), np.add))
    return {"knots": all_knots, "means": (sums[1:] / sums[0]).tolist()}


def cubic_spline(name: str, x: Array, knots: list[float], means: list[float]) -> Value:
    is_known = np.isfinite(x)
    columns = _basis(name, np.where(is_known, x, knots[0]), knots, np.array([means]))
    return Basis.numbered(np.where(is_known, columns, np.nan))


def _sums(name: str, knots: list[float], x: Array) -> Array:
    return np.append(len(x), _basis(name, x, knots, None).sum(axis=1))


def _basis(name: str, x: Array, knots: list[float], constraints: Array | None) -> Array:
    from formulaic.transforms import TRANSFORMS

    # formulaic cannot take a block without rows, so one more is added and taken off again.
    columns = TRANSFORMS[name](
        np.append(x, knots[0]),
        knots=knots[1:-1],
        lower_bound=knots[0],
        upper_bound=knots[-1],
        constraints=constraints,
    )
    return np.array(list(columns.values()))[:, :-1]
