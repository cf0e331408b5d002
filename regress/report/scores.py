"""The table of a comparison's scores."""

import math

import pandas as pd

from regress.numerals import format_as
from regress.report.exports import Grid
from regress.report.text import one_line


def score_grid(table: pd.DataFrame, best: object, footer: list[str]) -> Grid:
    style = _number_style(table.drop(columns="SE", errors="ignore").to_numpy().ravel().tolist())
    rows = [
        [
            shown_name(name),
            *[format_as(score, style) for score in row],
            "<- best" if name == best else "",
        ]
        for name, row in zip(table.index, table.to_numpy().tolist())
    ]
    return Grid(
        ["Model", *table.columns, ""], rows, ["left", *["right"] * table.shape[1], "left"], footer
    )


def shown_name(name: object) -> str:
    return one_line(" ".join(str(name).split()))


def _number_style(scores: list[float]) -> str:
    """Three decimals, or as many as give the typical score three digits."""
    sizes = sorted(abs(score) for score in scores if score and math.isfinite(score)) or [1.0]
    # A perfect fit's rounding error should not decide how the other scores look.
    smallest = min(size for size in sizes if size >= 1e-4 * sizes[len(sizes) // 2])
    decimals = max(3, 2 - math.floor(math.log10(smallest)))
    return f".{decimals}f" if decimals <= 12 else ".3e"
