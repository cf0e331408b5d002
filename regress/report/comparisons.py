"""The figures of a comparison: its errors by model, or along a number that the models differ in."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.report.canvas import COLOURS, MARKERS, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_comparison(table: pd.DataFrame, best: object, metric: str, ax: Axes | None) -> Figure:
    figure, (ax,) = new_figure(1, 1, (8, min(1.6 + 0.42 * len(table), 30)), ax)
    places = np.arange(len(table))
    scores = [name for name in table if name != "SE"]
    for number, (name, colour, marker) in enumerate(zip(scores, COLOURS, MARKERS)):
        spread = table["SE"] if name == "Validation" and "SE" in table else None
        label = name if spread is None else f"{name} ± SE"
        dodge = (number - (len(scores) - 1) / 2) * 0.15
        ax.errorbar(table[name], places + dodge, xerr=spread, fmt=marker, color=colour, label=label)
    ax.set_yticks(places, [literal(name, 40) for name in table.index])
    chosen = list(table.index).index(best)
    ax.axhspan(chosen - 0.45, chosen + 0.45, color="0.92", zorder=0, label="Best")
    ax.set(xlabel=literal(metric), ylim=(len(table) - 0.5, -0.5))
    if _spans_decades(table[scores].to_numpy(), 20):  # One overfit would flatten the rest.
        ax.set_xscale("log")
    ax.grid(axis="x", color="0.88")
    ax.legend(frameon=False, ncols=4, loc="lower right", bbox_to_anchor=(1, 1))
    return figure


def draw_error_curves(
    table: pd.DataFrame,
    errors: Array,
    best: object,
    x: Array,
    labels: tuple[object, str],
    ax: Axes | None,
) -> Figure:
    figure, (ax,) = new_figure(1, 1, (7.5, 4.5), ax)
    order, scores = np.argsort(x, kind="stable"), [name for name in table if name != "SE"]
    for name, colour, marker in zip(scores, COLOURS, MARKERS):
        values, is_banded = table[name].to_numpy()[order], name == "Validation"
        ax.plot(
            x[order],
            values,
            marker=marker,
            color=colour,
            label=f"{name} ± SE" if is_banded else name,
        )
        if is_banded:
            bounds = values - errors[order], values + errors[order]
            ax.fill_between(x[order], *bounds, color=colour, alpha=0.2, linewidth=0)
    chosen = x[list(table.index).index(best)]
    ax.axvline(chosen, color="0.4", linestyle="--", linewidth=1, label="Best")
    ax.set(xlabel=literal(labels[0]), ylabel=literal(labels[1], 45))
    if _spans_decades(x, 100):
        ax.set_xscale("log")
    elif (x == np.rint(x)).all():
        ax.locator_params(axis="x", integer=True)
    if _spans_decades(values := table[scores].to_numpy(), 20):
        ax.set_yscale("log")
        ax.set_ylim(bottom=np.nanmin(values) / 1.2)  # A band may reach below zero.
    ax.legend(frameon=False, ncols=4, loc="lower right", bbox_to_anchor=(1, 1))
    return figure


def _spans_decades(values: Array, ratio: float) -> bool:
    return bool(np.nanmin(values) > 0 and np.nanmax(values) > ratio * np.nanmin(values))
