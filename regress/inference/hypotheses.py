"""`fit.test`: from equations in the coefficients, or the names of terms, to their Wald test."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.errors import DataError, FormulaError, did_you_mean, first_few
from regress.formula.parser import parse_equation
from regress.formula.syntax import Node, quote_name
from regress.inference.estimates import Estimates
from regress.inference.wald import determined_part, wald
from regress.report.tables import ResultTable
from regress.report.text import Printout, p_values, significant
from regress.report.wrapping import wrap_each

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
}


@dataclass(frozen=True, repr=False, eq=False)
class HypothesisTest(Printout):
    """What `fit.test` returns.

    Attributes
    ----------
    statistic : float
        F for `lm`, and chi-squared for the other models.
    df : int
        The number of restrictions, not counting those that follow from others.
    df_residual : float
        The denominator's degrees of freedom, which are infinite for chi-squared.
    p_value : float
    estimates : DataFrame
        Each restriction's left side less its right, with its own test and its 95% interval.

    Examples
    --------
    >>> fit.test("heating").df
    2
    """

    statistic: float
    df: int
    df_residual: float
    p_value: float
    estimates: pd.DataFrame
    _description: str | None

    def lines(self) -> list[str]:
        """The printed lines.

        Returns
        -------
        list of str

        Examples
        --------
        >>> fit.test("heating").lines()[0]
        'Wald test'
        """
        result = f"Chisq = {significant(self.statistic)} on {self.df} DF"
        if self.df_residual < math.inf:
            result = f"F = {significant(self.statistic)} on {self.df} and {self.df_residual} DF"
        notes = [f"Standard errors: {self._description}"] if self._description else []
        p_value = p_values([self.p_value], 4)[0]
        return [
            "Wald test",
            "",
            repr(self.estimates),
            "",
            *wrap_each(notes),
            f"{result},  p-value: {p_value}",
        ]


def joint_test(
    estimates: Estimates, terms: Mapping[str, Sequence[int]], hypotheses: Sequence[str]
) -> HypothesisTest:
    """`terms` has the positions of each term's coefficients."""
    if not hypotheses or not all(isinstance(each, str) for each in hypotheses):
        raise TypeError('test takes equations such as "a = b", or the names of terms.')
    if len(set(estimates.names)) < len(estimates.names):
        twice = max(estimates.names, key=list(estimates.names).count)
        raise DataError(f"two coefficients are named {twice!r}. Rename one of their columns.")
    shown: list[_Restriction] = []
    tested: list[_Restriction] = []
    for source in hypotheses:
        to_show, to_test = _restrictions(estimates, terms, source)
        shown += to_show
        tested += to_test
    _, values, derivatives = zip(*tested)
    test = wald(estimates, np.array(values), np.array(derivatives))
    if math.isnan(test.chi_squared):
        raise DataError(
            f"this fit's covariance cannot test {first_few(hypotheses)}: it has too few clusters "
            "for so many restrictions, or the residuals that they rest on are zero or cancel."
        )
    names, values, derivatives = zip(*shown)
    each = estimates.combined(names, np.array(values), np.array(derivatives))
    table = ResultTable.of(pd.DataFrame({"term": names, **each.table(0.95)}))
    return HypothesisTest(
        statistic=test.statistic(estimates),
        df=test.df,
        df_residual=estimates.df if estimates.uses_f else math.inf,
        p_value=test.p_value(estimates),
        estimates=table,
        _description=estimates.description,
    )


class _Restriction(NamedTuple):
    """A function of the coefficients, which the hypothesis says is zero."""

    name: str
    value: float
    derivatives: Array


def _restrictions(
    estimates: Estimates, terms: Mapping[str, Sequence[int]], source: str
) -> tuple[list[_Restriction], list[_Restriction]]:
    """Those of one hypothesis to show, and those to test. They differ only for an aliased term."""
    sides = [] if source in terms or source in estimates.names else parse_equation(source)
    label = sides[0].text if len(sides) == 1 else source
    if label in terms or label in estimates.names:
        coefficients = np.nan_to_num(estimates.coef)
        columns = list(terms[label]) if label in terms else [list(estimates.names).index(label)]
        rows = np.eye(len(coefficients))[columns]
        determined = determined_part(estimates, rows)
        if not len(determined):
            raise _undetermined(source)
        shown = [
            _Restriction(estimates.names[at], coefficients[at], row)
            for at, row in zip(columns, rows)
        ]
        return shown, [_Restriction(label, row @ coefficients, row) for row in determined]
    equations = []
    for pair in pairwise(sides) if len(sides) > 1 else [sides]:
        value, slopes = _difference(estimates, terms, pair)
        if not estimates.determines(slopes[None])[0]:
            raise _undetermined(source)
        equations.append(_Restriction(" = ".join(side.text for side in pair), value, slopes))
    return equations, equations


def _undetermined(source: str) -> DataError:
    return DataError(f"the fit cannot determine {source!r}, because its columns are collinear.")


def _difference(
    estimates: Estimates, terms: Mapping[str, Sequence[int]], sides: Sequence[Node]
) -> tuple[float, Array]:
    """The left side less any right side, and its derivatives by the coefficients."""
    places = {name: at for at, name in enumerate(estimates.names)}
    coefficients = np.nan_to_num(estimates.coef)

    def at(point: Callable[[int], Array]) -> Array:
        values = [_evaluate(side, places, terms, point) for side in sides]
        return np.asarray(values[0] - sum(values[1:]))

    # A tiny imaginary step gives a derivative to the last digit, since nothing is subtracted.
    steps = 1e-30 * np.where(coefficients, abs(coefficients), 1)
    positions = np.arange(len(steps))
    with np.errstate(all="ignore"):
        value = float(at(lambda place: coefficients[place]))
        slopes = (
            at(lambda place: coefficients[place] + 1j * steps * (positions == place)).imag / steps
        )
    if not (math.isfinite(value) and np.isfinite(slopes).all()):
        raise DataError(f"{sides[0].source!r} is undefined at the estimates.")
    if not slopes.any():
        raise FormulaError(f"{sides[0].source!r} does not depend on any coefficient.")
    return value, slopes


def _evaluate(
    node: Node,
    places: Mapping[str, int],
    terms: Mapping[str, Sequence[int]],
    point: Callable[[int], Array],
) -> Array:
    name = node.value if node.kind == "name" and node.value in places else node.text
    if name in places:
        return point(places[name])
    if node.kind == "literal" and isinstance(node.value, float):
        return np.array(node.value)
    if (
        node.kind == "chain"
        and node.text[0] == "-"
        and set(node.value) == {":"}
        and name[1:] in places
    ):
        return -point(places[name[1:]])  # A sign binds more tightly than the colon of a name.
    is_arithmetic = node.kind in ("unary", "chain") and set(node.value) <= set(_OPERATORS)
    is_function = node.kind == "call" and node.value in _FUNCTIONS and len(node.children) == 1
    if name in terms or not (is_arithmetic or is_function or node.kind == "parentheses"):
        hint = did_you_mean(name.strip("`"), map(quote_name, places))
        if name in terms:
            hint = " It is a term, which can be tested only by itself." + hint
        raise node.error(
            f"no coefficient named {node.text}.{hint or ' See fit.coef for the names.'}"
        )
    value, *others = (_evaluate(child, places, terms, point) for child in node.children)
    if is_function:
        return _FUNCTIONS[node.value](value)
    for sign, other in zip(node.value if node.kind == "chain" else (), others):
        value = _OPERATORS[sign](value, other)
    return -value if node.kind == "unary" and node.value == "-" else value
