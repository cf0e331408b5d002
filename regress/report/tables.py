"""A table of results that prints as R's do, with stars and blanks, and is still a DataFrame."""

import math
from collections.abc import Sequence

import pandas as pd

from regress.numerals import format_numbers
from regress.report.text import (
    LEGEND,
    Lines,
    left_aligned,
    one_line,
    p_values,
    right_aligned,
    stars,
)

_STATISTICS = {"F value", "F", "Chisq", "LR Chisq", "LRT", "scaled dev.", "LR stat.", "statistic"}
_SUMS = {"Sum Sq", "Mean Sq", "Sum of Sq", "Deviance"}
_DIGITS = 5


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
        is_numbered = self.index.equals(pd.RangeIndex(len(self)))
        columns = [] if is_numbered else [left_aligned(["", *map(str, self.index)])]
        legend = []
        for label, column in self.items():
            name, values = one_line(str(label)), column.tolist()
            if column.dtype.kind not in "fi":
                columns.append(
                    left_aligned([name, *["" if pd.isna(v) else str(v) for v in values]])
                )
                continue
            columns.append(right_aligned([name, *_cells(name, values)]))
            if _is_p_value(name) and any(value < 0.1 for value in values):
                columns.append(left_aligned(["", *map(stars, values)]))
                legend = ["---", LEGEND]
        return Lines([*self._heading, *map(" ".join, zip(*columns)), *legend, *self._footing])


def _is_p_value(name: str) -> bool:
    return name.startswith("Pr(") or name in ("p.value", "p-value")


def _cells(name: str, values: list[float]) -> list[str]:
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if name in _STATISTICS:
        values = [round(value, _DIGITS - 1) for value in values]
    elif name in _SUMS and largest:  # Digits that are negligible beside the largest are left out.
        values = [
            round(value, math.floor(max(0, _DIGITS - math.log10(largest)) + 0.5))
            for value in values
        ]
    cells = p_values(values, _DIGITS - 1) if _is_p_value(name) else format_numbers(values, _DIGITS)
    # A test that a row does not have is blank, but an estimate that is undefined says so.
    return [("NA" if name == "estimate" else "") if cell == "NaN" else cell for cell in cells]
