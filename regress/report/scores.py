"""The table of a comparison's scores."""

import math

import pandas as pd

from regress.numerals import format_as
from regress.report.exports import Grid
from regress.report.text import one_line


def score_grid(table: pd.DataFrame, best: object, footer: list[str]) -> Grid:
    decimals = _decimals(table.drop(columns="SE", errors="ignore").to_numpy().ravel().tolist())
    columns = []
    for name, column in table.items():
        # A standard error may be far smaller than the scores, and still shows two digits.
        own = max(decimals, _decimals_for(column.tolist(), 2)) if name == "SE" else decimals
        columns.append([_shown(score, own) for score in column.tolist()])
    marks = ["<- best" if name == best else "" for name in table.index]
    rows = list(map(list, zip(map(shown_name, table.index), *columns, marks)))
    return Grid(
        ["Model", *table.columns, ""], rows, ["left", *["right"] * table.shape[1], "left"], footer
    )


def shown_name(name: object) -> str:
    return one_line(" ".join(str(name).split()))


def _decimals(scores: list[float]) -> int:
    """Three, unless that gives the smaller scores fewer than three digits or more than five."""
    return max(min(3, _decimals_for(scores, 5)), _decimals_for(scores, 3), 0)


def _decimals_for(values: list[float], digits: int) -> int:
    sizes = sorted(abs(value) for value in values if value and math.isfinite(value)) or [1.0]
    # A perfect fit's rounding error should not decide how the other values look.
    smallest = min(size for size in sizes if size >= 1e-4 * sizes[len(sizes) // 2])
    return digits - 1 - math.floor(math.log10(smallest))


def _shown(value: float, decimals: int) -> str:
    """A number that would show as zero, or with a dozen digits, gets an exponent instead."""
    if not value:
        return "0"
    fixed = format_as(value, f".{decimals}f")
    is_lost = math.isfinite(value) and not float(fixed)
    return f"{value:.2e}" if is_lost or len(fixed) > 12 else fixed
