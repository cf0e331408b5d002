"""What every figure shares: the colours, the axes, literal labels and crowded scatters."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from regress.arrays import Array
from regress.errors import import_extra
from regress.report.text import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
MARKERS = "osD^vP*X"
_MOST_POINTS = 4000
_CELLS = 160


def new_figure(
    rows: int,
    columns: int,
    size: tuple[float, float],
    ax: Axes | None = None,
    has_plain_axes: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A new figure and its axes in a flat list, or the user's own `ax` and its figure.

    Fitting the margins to the labels draws everything twice. Plain axes, which have only numbers
    along them and no legend beside them, always fit the same margins.
    """
    if ax is not None:
        return cast("Figure", ax.figure), [ax]
    pyplot = import_extra("matplotlib.pyplot", "plot")
    layout = None if has_plain_axes else "constrained"
    figure, axes = pyplot.subplots(rows, columns, figsize=size, layout=layout, squeeze=False)
    if has_plain_axes:
        width, height = size
        top = 0.5 if rows == 1 else 0.8  # Several panels have a title in common.
        margins = 1.15 / width, 0.7 / height, 1 - 0.3 / width, 1 - top / height
        figure.subplots_adjust(*margins, wspace=0.3, hspace=0.33)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)  # Jupyter shows the returned figure, and would show an open one twice.
    return figure, list(axes.flat)


def literal(text: object, width: int = 70) -> str:
    """The user's text, shortened, and safe from being read as mathematics."""
    shown = one_line(" ".join(str(text).split()))
    lines = textwrap.wrap(shown, width, max_lines=2, placeholder=" ...")
    return "\n".join(lines).replace("$", r"\$")


def scatter(ax: Axes, x: Array, y: Array, colour: str, strength: float = 1.0) -> None:
    """Draw points. Of very many, one is drawn for each occupied cell of a grid.

    Fuller cells are darker. Unlike a random sample, this never loses an outlier.
    """
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.all():
        x, y = x[finite], y[finite]
    if len(x) <= _MOST_POINTS:
        alpha = strength * (0.8 if len(x) < 200 else 0.35)
        ax.scatter(x, y, s=20 if len(x) < 200 else 10, color=colour, alpha=alpha, linewidths=0)
        return
    across, up = (
        ((v - v.min()) * ((_CELLS - 1) / (np.ptp(v) or 1))).astype(np.intp) for v in (x, y)
    )
    cells = across * _CELLS + up
    counts, example = np.bincount(cells), np.zeros(_CELLS**2, np.intp)
    example[cells] = np.arange(len(cells))
    occupied = np.flatnonzero(counts)
    shades = (3.999 * np.log(counts[occupied]) / np.log(counts.max() + 1)).astype(int)
    for shade, alpha in enumerate([0.3, 0.4, 0.6, 0.9]):
        rows = example[occupied[shades == shade]]
        style: dict[str, Any] = {"markersize": 3, "markeredgewidth": 0, "alpha": alpha * strength}
        ax.plot(x[rows], y[rows], "o", color=colour, rasterized=True, **style)
