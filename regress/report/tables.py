"""A table of results that prints as R's do, with stars and blanks, and is still a DataFrame."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from regress.numerals import format_as, format_numbers, style_for
from regress.report.text import (
    LEGEND,
    Lines,
    left_aligned,
    one_line,
    p_values,
    right_aligned,
    stars,
    width_of,
)
from regress.report.wrapping import LINE_WIDTH, groups_that_fit, shorten, wrap_each

_STATISTICS = {"F value", "F", "Chisq", "LR Chisq", "LRT", "scaled dev.", "LR stat.", "statistic"}
_ON_SCALE_OF_ESTIMATE = ["estimate", "std.error", "conf.low", "conf.high"]
_SUMS = {"Sum Sq", "Mean Sq", "Sum of Sq", "Deviance"}
_DIGITS, _ESTIMATE_DIGITS = 5, 3  # The first is that of R's anova tables.
_WIDEST_LABELS = 56  # In all, which leaves room for a column of numbers.


class ResultTable(pd.DataFrame):
    """Whatever is computed from it is a plain DataFrame."""

    _metadata = ["_heading", "_footing"]
    _heading: Sequence[str] = ()
    _footing: Sequence[str] = ()

    @staticmethod
    def of(
        frame: pd.DataFrame, heading: Sequence[str] = (), footing: Sequence[str] = ()
    ) -> "ResultTable":
        table = ResultTable(frame)
        table._heading, table._footing = tuple(heading), tuple(footing)
        return table

    @property
    def _constructor(self) -> type[pd.DataFrame]:
        return pd.DataFrame

    def __repr__(self) -> str:
        return repr(self._printout())

    def _repr_html_(self) -> str:
        return self._printout()._repr_html_()

    def _printout(self) -> Lines:
        labels, numbers, has_stars = self._printed_columns()
        while sum(width_of(each[0]) + 1 for each in labels) > _WIDEST_LABELS:
            widest = max(labels, key=lambda each: width_of(each[0]))
            if (width := width_of(widest[0]) - 1) < 8:
                break
            widest[:] = left_aligned([shorten(cell.rstrip(), width) for cell in widest])
        room = LINE_WIDTH + 1 - sum(width_of(each[0]) + 1 for each in labels)
        body: list[str] = []
        for group in groups_that_fit([width_of(each[0]) + 1 for each in numbers], room):
            body += ["", *map(" ".join, zip(*labels, *[numbers[at] for at in group]))]
        legend = ["---", LEGEND] if has_stars else []
        return Lines([*wrap_each(self._heading), *body[1:], *legend, *wrap_each(self._footing)])

    def _printed_columns(self) -> tuple[list[list[str]], list[list[str]], bool]:
        """The columns that say what each row is, the others, and whether any has stars."""
        is_numbered = self.index.equals(pd.RangeIndex(len(self)))
        labels = [] if is_numbered else [_labels("", self.index)]
        numbers: list[list[str]] = []
        names, has_stars = list(map(str, self.columns)), False
        first_number = names.index("estimate") if "estimate" in names else 0
        digits = _ESTIMATE_DIGITS if "estimate" in names else _DIGITS
        estimates = _to_the_digits_of_their_errors(self)
        for at, (heading, column) in enumerate(self.items()):
            name, values = one_line(str(heading)), column.tolist()
            if column.dtype.kind not in "fi" or at < first_number:
                (numbers or labels).append(_labels(name, values))
                continue
            cells = right_aligned([name, *(estimates.get(name) or _cells(name, values, digits))])
            if _is_p_value(name) and any(value < 0.1 for value in values):
                cells = list(map(" ".join, zip(cells, left_aligned(["", *map(stars, values)]))))
                has_stars = True
            if name == "conf.high" and names[at - 1] == "conf.low":  # They stay side by side.
                cells = list(map(" ".join, zip(numbers.pop(), cells)))
            numbers.append(cells)
        return labels, numbers, has_stars


def _to_the_digits_of_their_errors(table: pd.DataFrame) -> dict[str, list[str]]:
    """Each row's estimate and bounds, with the decimals that give its error three digits."""
    own = table.filter(_ON_SCALE_OF_ESTIMATE)
    if list(own) != _ON_SCALE_OF_ESTIMATE or any(each.kind != "f" for each in own.dtypes):
        return {}
    rows = []
    for values in own.to_numpy().tolist():
        style = style_for(values[1] if values[1] > 0 else abs(values[0]), _ESTIMATE_DIGITS)
        rows.append(["" if math.isnan(value) else format_as(value, style) for value in values])
        rows[-1][0] = rows[-1][0] or "NA"
    return dict(zip(_ON_SCALE_OF_ESTIMATE, map(list, zip(*rows))))


def _labels(heading: str, values: Iterable[Any]) -> list[str]:
    cells = ["" if pd.isna(value) is True else one_line(str(value)) for value in values]
    return left_aligned([shorten(cell, _WIDEST_LABELS - 1) for cell in [heading, *cells]])


def _is_p_value(name: str) -> bool:
    return name.startswith("Pr(") or name in ("p.value", "p-value")


def _cells(name: str, values: list[float], digits: int) -> list[str]:
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if name in _STATISTICS:
        values = [round(value, digits - 1) for value in values]
    elif name in _SUMS and largest:  # Digits that are negligible beside the largest are left out.
        values = [
            round(value, math.floor(max(0, digits - math.log10(largest)) + 0.5)) for value in values
        ]
    cells = (
        p_values(values, max(digits - 1, 3))
        if _is_p_value(name)
        else format_numbers(values, digits)
    )
    # A test that a row does not have is blank, but an estimate that is undefined says so.
    return [("NA" if name == "estimate" else "") if cell == "NaN" else cell for cell in cells]
