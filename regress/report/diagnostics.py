"""R's four diagnostic plots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.report.canvas import COLOURS, literal, new_figure, scatter

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABELLED = 3
_SMOOTHED_ROWS = 3000


class Diagnostics(NamedTuple):
    title: str
    is_linear: bool
    rank: int
    labels: pd.Index[Any]
    fitted: Array
    residuals: Array
    leverage: Array
    standardised: Array
    deviance: Array  # The standardised deviance residuals, which for `lm` are `standardised`.
    cooks: Array


def draw_diagnostics(rows: Diagnostics) -> Figure:
    figure, (first, second, third, fourth) = new_figure(2, 2, (10, 7.5), has_plain_axes=True)
    figure.suptitle(literal(rows.title, 100), fontsize="medium")
    fitted = "Fitted values" if rows.is_linear else "Linear predictor"
    kind = "Standardised residuals" if rows.is_linear else "Std. Pearson residuals"
    size = abs(rows.standardised)

    _panel(first, rows.fitted, rows.residuals, rows.labels, abs(rows.residuals))
    first.axhline(0, color="grey", linestyle=":", linewidth=1)
    residuals = "Residuals" if rows.is_linear else "Pearson residuals"
    first.set(title="Residuals vs Fitted", xlabel=fitted, ylabel=residuals)

    _quantile_panel(second, rows)
    second.set(title="Q-Q Residuals", xlabel="Theoretical quantiles")
    second.set_ylabel(kind if rows.is_linear else "|Std. deviance residuals|")

    _panel(third, rows.fitted, np.sqrt(size), rows.labels, size)
    third.set(title="Scale-Location", xlabel=fitted, ylabel=f"√|{kind}|", ylim=(0, None))

    _panel(fourth, rows.leverage, rows.standardised, rows.labels, rows.cooks)
    _cook_contours(fourth, rows.rank)
    fourth.set(title="Residuals vs Leverage", ylabel=kind)
    for ax in (first, third, fourth):
        ax.locator_params(axis="x", nbins=5)
    return figure


def _panel(ax: Axes, x: Array, y: Array, labels: pd.Index[Any], extremity: Array) -> None:
    scatter(ax, x, y, COLOURS[0])
    ax.plot(*_smooth(x, y), color=COLOURS[1], linewidth=1.5)
    rows = _most(extremity)
    _label(ax, x[rows], y[rows], labels[rows])


def _quantile_panel(ax: Axes, rows: Diagnostics) -> None:
    """Draw the normal Q-Q plot. For a glm, R plots absolute residuals against the half-normal."""
    residuals = rows.deviance if rows.is_linear else abs(rows.deviance)
    values = np.sort(residuals[np.isfinite(residuals)])
    count = len(values)
    if not count:
        return

    def normal(shares: Array) -> Array:
        return np.asarray(scipy.special.ndtri(shares if rows.is_linear else (1 + shares) / 2))

    offset, quarters = 3 / 8 if count <= 10 else 1 / 2, np.array([0.25, 0.75])
    expected = normal((np.arange(1, count + 1) - offset) / (count + 1 - 2 * offset))
    scatter(ax, expected, values, COLOURS[0])
    quartiles = zip(normal(quarters), np.quantile(values, quarters))
    ax.axline(*quartiles, color="grey", linestyle=":", linewidth=1)
    extreme = _most(abs(residuals))
    ranks = np.searchsorted(values, residuals[extreme])
    _label(ax, expected[ranks], values[ranks], rows.labels[extreme])


def _cook_contours(ax: Axes, rank: int) -> None:
    right, heights = ax.get_xlim()[1], ax.get_ylim()
    leverage = np.linspace(right / 200, min(right, 0.999), 200)
    drawn = []
    for distance, style in ((0.5, "--"), (1, "-.")):
        bound = np.sqrt(distance * rank * (1 - leverage) / leverage)
        if bound[-1] < max(map(abs, heights)):
            line: dict[str, Any] = {"color": "grey", "linestyle": style, "linewidth": 1}
            ax.plot(leverage, bound, leverage, -bound, **line)
            drawn.append(f"{distance:g}")
    contours = f" (grey: Cook's distance {' and '.join(drawn)})" if drawn else ""
    ax.set(xlim=(0, right), ylim=heights, xlabel=f"Leverage{contours}")


def _most(values: Array) -> Array:
    values = np.nan_to_num(values, nan=-1.0)
    rows = np.argpartition(-values, min(_LABELLED, len(values)) - 1)[:_LABELLED]
    return np.asarray(rows[values[rows] >= 0])


def _label(ax: Axes, x: Array, y: Array, labels: pd.Index[Any]) -> None:
    """A label that would overlap another moves towards the middle, with a line to its point."""
    ax.autoscale_view()
    placed: list[Array] = []
    for across, up, label in zip(x, y, labels):
        point = ax.transLimits.transform((across, up))
        inwards = np.where(point > 0.5, -1, 1)
        spot = point + [0.02 * inwards[0], 0]
        while any((abs(spot - other) < [0.3, 0.06]).all() for other in placed):
            spot = spot + [0.02 * inwards[0], 0.03 * inwards[1]]
        placed.append(spot)
        line = {"arrowstyle": "-", "color": "grey", "linewidth": 0.5, "shrinkA": 0}
        ax.annotate(
            literal(label, 20),
            (across, up),
            tuple(spot),
            textcoords="axes fraction",
            arrowprops=line if spot[1] != point[1] else None,
            horizontalalignment="right" if inwards[0] < 0 else "left",
            verticalalignment="center",
            fontsize="small",
        )


def _smooth(x: Array, y: Array) -> tuple[Array, Array]:
    """R's lowess on a sample: robust local lines through the nearest two thirds of the points."""
    rows = np.random.default_rng(0).choice(len(x), min(len(x), _SMOOTHED_ROWS), replace=False)
    rows = rows[np.isfinite(x[rows]) & np.isfinite(y[rows])]
    trimmed = 0.005 if len(x) > _SMOOTHED_ROWS else 0  # A sample's far ends are mostly luck.
    x, y = x[rows], y[rows]
    if len(x) < 5 or not np.ptp(x):
        return x[:0], y[:0]
    grid = np.linspace(np.quantile(x, trimmed), np.quantile(x, 1 - trimmed), 40)
    offsets = (x - grid[:, None]) / np.ptp(x)
    reach = np.quantile(abs(offsets), 2 / 3, axis=1, keepdims=True) + 1e-9
    nearness = np.clip(1 - abs(offsets / reach) ** 3, 0, 1) ** 3
    trust = np.ones(len(x))
    for _ in range(3):
        weights = nearness * trust + 1e-12
        weights /= weights.sum(axis=1, keepdims=True)
        centre = (weights * offsets).sum(axis=1)
        centred = offsets - centre[:, None]
        slope = (weights * centred) @ y / ((weights * centred**2).sum(axis=1) + 1e-6)
        curve = weights @ y - centre * slope
        errors = abs(y - np.interp(x, grid, curve))
        trust = np.clip(1 - (errors / (6 * np.median(errors) or 1)) ** 2, 0, 1) ** 2
    return grid, curve
