"""Columns of numbers and of text, laid out as R prints them."""

import html
import math
import unicodedata
from collections.abc import Sequence

from regress.numerals import format_as, format_number, format_numbers

EPSILON = 2.0**-52
STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


class Printout:
    """Something that reads the same at a prompt, under `print` and in Jupyter."""

    def lines(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(repr(self))}</pre>'


class Verbatim(Printout):
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    def lines(self) -> list[str]:
        return self._lines


class Lines(Verbatim):
    """Lines that may hold the user's text, which must not break them."""

    def __init__(self, lines: list[str]) -> None:
        super().__init__(list(map(one_line, lines)))


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = [c for c in text if not unicodedata.combining(c)]
    return len(visible) + sum(unicodedata.east_asian_width(c) in "WF" for c in visible)


def one_line(text: str) -> str:
    """The text with line breaks and other unprintable characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def left_aligned(cells: Sequence[str]) -> list[str]:
    if (joined := "".join(cells)).isascii() and joined.isprintable():
        widest = max(map(len, cells))
        return [cell.ljust(widest) for cell in cells]
    cells = list(map(one_line, cells))
    widths = list(map(width_of, cells))
    widest = max(widths)
    return [cell + " " * (widest - width) for cell, width in zip(cells, widths)]


def right_aligned(cells: Sequence[str]) -> list[str]:
    widest = max(map(len, cells), default=0)
    return [cell.rjust(widest) for cell in cells]


def named_values(names: Sequence[str], cells: Sequence[str], gap: int = 1) -> list[str]:
    """R's print of a named vector: names above values, all of one width."""
    both = [*map(one_line, names), *cells]
    widths = list(map(width_of, both))
    widest = max(widths)
    padded = [" " * (widest - width) + cell + " " * gap for cell, width in zip(both, widths)]
    return ["".join(padded[: len(names)]), "".join(padded[len(names) :])]


def with_na(values: Sequence[float], digits: int) -> list[str]:
    return ["NA" if cell == "NaN" else cell for cell in format_numbers(values, digits)]


def significant(value: float, digits: int = 4) -> str:
    """R's `format(signif(value, digits))`."""
    return format_number(float(f"{value:.{digits - 1}e}"), 7)


def general(value: float, digits: int = 4) -> str:
    """R's `formatC(value, digits = digits)`."""
    return format_as(value, f".{digits}g").rjust(digits + 1)


def p_values(values: Sequence[float], digits: int) -> list[str]:
    """Large and small p-values each share a format; those below rounding error get a bound."""
    cells = ["NaN"] * len(values)
    for low, high in ((1e-4, 2), (EPSILON, 1e-4)):
        if places := [at for at, value in enumerate(values) if low <= value < high]:
            for at, cell in zip(places, format_numbers([values[at] for at in places], digits)):
                cells[at] = cell
    tiny = [at for at, value in enumerate(values) if value < EPSILON]
    if tiny:
        widest = max([len(cell) for cell in cells if cell != "NaN"], default=None)
        digits = max(1, digits - 2)
        if widest is not None and digits + 6 > widest:
            digits = max(1, widest - 7)
        is_tight = digits == 1 and (widest or 0) <= 6
        for at in tiny:
            cells[at] = ("<" if is_tight else "< ") + f"{EPSILON:.{digits - 1}e}"
    return cells


def coefficient_table(
    names: Sequence[str], headings: Sequence[str], rows: Sequence[Sequence[float]]
) -> list[str]:
    """Estimate, standard error, test statistic and p-value; NaN for the estimate means aliased."""
    estimates, errors, statistics, probabilities = zip(*rows)
    both = [*estimates, *errors]
    smallest = min([abs(value) for value in both if value and math.isfinite(value)], default=1)
    decimals = max(1, 3 - math.floor(math.log10(smallest)))
    cells = right_aligned(format_numbers([round(value, decimals) for value in both], 4))
    cells += format_numbers([round(value, 3) for value in statistics], 4)
    cells += p_values(probabilities, 3)
    count = len(names)
    aliased = [row for row, value in enumerate(estimates) if math.isnan(value)]
    columns = [left_aligned(["", *names])]
    for at, heading in enumerate(headings):
        column = cells[at * count : (at + 1) * count]
        for row in aliased:
            column[row] = "NA"
        columns.append(right_aligned([heading, *column]))
    if not any(value < 0.1 for value in probabilities):
        return list(map(" ".join, zip(*columns)))
    columns.append(left_aligned(["", *map(stars, probabilities)]))
    return [*map(" ".join, zip(*columns)), "---", LEGEND]


def stars(p: float) -> str:
    return next((mark for limit, mark in STARS.items() if p <= limit), " ")
