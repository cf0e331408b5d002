"""The summary of a fit with a row of coefficients for each class, as R's nnet prints it."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from regress.arrays import Array
from regress.report.summaries import Summary
from regress.report.text import left_aligned, one_line, width_of, with_na
from regress.report.wrapping import LINE_WIDTH


@dataclass(frozen=True, repr=False, eq=False)
class ClassSummary(Summary):
    """Here the `headings` are the classes, and the `table` has a row for each of them."""

    errors: Array | None

    @property
    def coefficients(self) -> pd.DataFrame:
        """The printed table of estimates."""
        return pd.DataFrame(self.table, list(self.headings), list(self.names), copy=True)

    def lines(self) -> list[str]:
        lines = ["Call:", self.call, "", "Coefficients:", *self._matrix(self.table)]
        lines += [*self.omissions.hidden_lines(), ""]
        if self.errors is not None:
            lines += ["Std. Errors:", *self._matrix(self.errors), ""]
        return [*lines, *self.notes, *self.omissions.missing_lines()]

    def _matrix(self, table: Array) -> Iterator[str]:
        """R's print of a matrix, whose columns go on below when a line is full."""
        margin, shown = left_aligned(["", *map(str, self.headings)]), self.omissions.shown
        lines = margin
        for name, values in zip(shown(self.names), shown(table.T.tolist())):
            cells = [one_line(name), *with_na(values, 7)]
            widest = max(map(width_of, cells))
            if lines is not margin and width_of(lines[0]) + widest >= LINE_WIDTH:
                yield from lines
                lines = margin
            lines = [f"{line} {' ' * (widest - width_of(c))}{c}" for line, c in zip(lines, cells)]
        yield from lines
