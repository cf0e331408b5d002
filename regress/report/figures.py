"""The figures of a fit against one predictor, a penalty's path, ROC curves and coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.report.canvas import COLOURS, MARKERS, literal, new_figure, scatter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROC = "ROC curve"
_DASHES = ["-", "--", "-.", ":"]  # So that no two lines differ only in colour.


class Curve(NamedTuple):
    name: str
    x: Array
    y: Array
    grid: Array
    band: Array  # The fitted values on the grid, then any lower and upper bounds.
    means: tuple[Array, Array] | None


class EventStudy(NamedTuple):
    response: str
    factor: str
    levels: Sequence[str]
    is_reference: Array
    values: Array  # The estimates, the lower bounds and the upper bounds, each for every level.
    level: float


def draw_fit(
    curves: list[Curve],
    x: str,
    y: str,
    by: str | None,
    ticks: list[str],
    zone: str | None,  # Whose clock the axis shows, if it holds dates.
    held: list[str],
    ax: Axes | None,
) -> Figure:
    """Draw each curve over its rows. `ticks` names a factor's levels, and is empty for numbers."""
    has_plain_axes = not (ticks or zone or by or curves[0].means)
    figure, (ax,) = new_figure(1, 1, (7.5, 4.8), ax, has_plain_axes)
    from matplotlib.patheffects import withStroke

    keys: dict[str, Any] = {}
    style: dict[str, Any]
    line: Any
    for number, (curve, colour, marker) in enumerate(zip(curves, COLOURS, MARKERS)):
        dodge, across = 0.0, curve.x
        if ticks:  # The curves stand side by side at each level, with their rows jittered.
            dodge = (number - (len(curves) - 1) / 2) * 0.6 / len(curves)
            jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(curve.x)) / len(curves)
            across = curve.x + dodge + jitter
        scatter(ax, across, curve.y, colour, strength=0.6)
        centre, *bounds = curve.band
        if ticks:
            spread = abs(np.array(bounds) - centre) if bounds else None
            style = {"markeredgecolor": "black", "ecolor": "black", "capsize": 4, "zorder": 4}
            line = ax.errorbar(
                curve.grid + dodge, centre, spread, fmt=marker, color=colour, **style
            )
        else:
            dashes = _DASHES[number % 4]
            colour = colour if by else COLOURS[1]
            (line,) = ax.plot(curve.grid, centre, dashes, color=colour, linewidth=2, zorder=4)
            line.set_path_effects([withStroke(linewidth=3.5, foreground="white")])
            if bounds:
                ax.fill_between(curve.grid, *bounds, color=colour, alpha=0.2, linewidth=0, zorder=3)
        keys[f"{by} = {curve.name}" if by else "Fit"] = line
        if curve.means:
            style = {"markeredgecolor": "black", "markersize": 6, "zorder": 5}
            (dots,) = ax.plot(*curve.means, marker, color=colour, **style)
            keys[f"binned means{f', {curve.name}' if by else ''}"] = dots
    if ticks:
        ax.set_xticks(range(len(ticks)), [literal(tick, 20) for tick in ticks])
        ax.tick_params(axis="x", labelrotation=90 if len(ticks) > 8 else 0)
    if zone is not None:
        ax.xaxis_date(pd.Timestamp(0, tz=zone).tzinfo)
    title = "Fit with 95% confidence band" if len(curves[0].band) > 1 else "Fit"
    if held:
        title += f", at typical values of {', '.join(held)}"
    ax.set(xlabel=literal(x), ylabel=literal(y, 45))
    ax.set_title(literal(title, 80), fontsize="medium")
    if len(keys) > 1:
        labels = [literal(key, 24) for key in keys]
        ax.legend(keys.values(), labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def draw_path(
    title: str,
    names: Sequence[str],
    penalties: Array,
    slopes: Array,
    chosen: float,
    curve: Array | None,
    metric: str,
) -> Figure:
    """Draw the slopes against the penalty, and any cross-validation errors and their bounds."""
    figure, axes = new_figure(1, 1, (7, 4.5)) if curve is None else new_figure(1, 2, (11, 4.5))
    figure.suptitle(literal(title, 100), fontsize="medium")
    nearest = int(np.argmin(abs(penalties - chosen)))
    ranked = np.lexsort([-abs(slopes[:, -1]), -abs(slopes[:, nearest])])
    named, others = ranked[:6], ranked[6:]
    axes[0].plot(penalties, slopes[others].T, color="lightgrey", linewidth=0.8)
    lines = [
        axes[0].plot(penalties, slopes[at], _DASHES[number % 3], color=COLOURS[number])[0]
        for number, at in enumerate(named)
    ]
    labels = [literal(names[at], 30) for at in named]
    figure.legend(lines, labels, fontsize="small", frameon=False, loc="outside lower left", ncols=3)
    axes[0].set(title="Coefficient path", ylabel="Coefficient of the standardised column")
    if curve is not None:
        errors, *bounds = curve
        axes[1].plot(penalties, errors, color=COLOURS[0])
        axes[1].fill_between(penalties, *bounds, color=COLOURS[0], alpha=0.2, linewidth=0)
        axes[1].set(title="Cross-validation, ± one standard error", ylabel=metric)
    for ax in axes:
        ax.set(xscale="log", xlabel="Penalty (dotted: this fit's)")
        if chosen:
            ax.axvline(chosen, color="black", linestyle=":", linewidth=1)
    return figure


def draw_roc(
    response: str, curves: dict[str, tuple[Array, Array, float]], ax: Axes | None
) -> Figure:
    """For each class or model: its rates of false and of true positives, and the area under them.

    Curves that the axes already hold keep their colours and their place in the legend.
    """
    # The corner below one curve is empty, but several need their legend beside them.
    figure, (ax,) = new_figure(1, 1, (8.5 if len(curves) > 1 else 5.7, 5.4), ax, len(curves) == 1)
    lines = [line for line in ax.lines if line.get_gid() == _ROC]
    if not lines:
        ax.plot([0, 1], [0, 1], color="0.6", linestyle=":", linewidth=1)
    for name, (false_alarms, hits, area) in curves.items():
        colour, dashes = COLOURS[len(lines) % 8], _DASHES[len(lines) % 3]
        label = f"{literal(name, 25)} (AUC {area:.3f})"
        lines += ax.plot(false_alarms, hits, dashes, color=colour, label=label, gid=_ROC)
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    ax.set_title(literal(f"ROC curve of {response}", 50), fontsize="medium")
    place: dict[str, Any] = {"loc": "upper left" if area < 0.5 else "lower right"}
    if len(curves) > 1:
        place = {"loc": "lower left", "bbox_to_anchor": (1, 0)}
    ax.legend(lines[:20], [str(line.get_label()) for line in lines[:20]], frameon=False, **place)
    return figure


def draw_intervals(estimates: pd.DataFrame, level: float, ax: Axes | None) -> Figure:
    """A point and its interval for each model and term, from a table under broom's headings."""
    places = {term: at for at, term in enumerate(dict.fromkeys(estimates["term"]))}
    models = list(dict.fromkeys(estimates["model"]))
    height = min(1.5 + len(places) * (0.25 + 0.12 * len(models)), 30)
    figure, (ax,) = new_figure(1, 1, (7.5, height), ax)
    ax.axvline(0, color="0.6", linewidth=1)
    marks = []
    for number, model in enumerate(models):
        own = estimates[[name == model for name in estimates["model"]]]
        heights = own["term"].map(places) + (number - (len(models) - 1) / 2) * 0.7 / len(models)
        spread = np.nan_to_num(
            [own["estimate"] - own["conf.low"], own["conf.high"] - own["estimate"]]
        )
        style = {"fmt": MARKERS[number % 8], "color": COLOURS[number % 7]}
        marks.append(ax.errorbar(own["estimate"], heights, xerr=spread, **style))  # type: ignore[arg-type]
    ax.set_yticks(range(len(places)), [literal(term, 35) for term in places])
    ax.set(xlabel=f"Estimate and {100 * level:g}% interval", ylim=(len(places) - 0.5, -0.5))
    if len(models) > 1:
        labels = [literal(model, 25) for model in models]
        ax.legend(marks, labels, frameon=False, ncols=4, loc="lower right", bbox_to_anchor=(1, 1))
    return figure


def draw_event_study(study: EventStudy, ax: Axes | None) -> Figure:
    """Levels that are numbers or dates keep their distances. Others stand evenly, in order."""
    figure, (ax,) = new_figure(1, 1, (7.5, 4.5), ax)
    places: Any = pd.to_numeric(np.array(study.levels, object), errors="coerce")
    if not np.isfinite(places).all():
        places = pd.to_datetime(list(study.levels), format="ISO8601", errors="coerce").to_numpy()
    if not np.isfinite(places).all():
        places = np.arange(len(study.levels))
        ax.set_xticks(places, [literal(name, 20) for name in study.levels])
        ax.tick_params(axis="x", labelrotation=90 if len(places) > 8 else 0)
    elif places.dtype.kind == "M":
        ax.tick_params(axis="x", labelrotation=45)
    elif not (places % 1).any():
        ax.locator_params(axis="x", integer=True, nbins=15)
    ax.axhline(0, color="0.6", linewidth=1)
    is_known = ~study.is_reference & ~np.isnan(study.values[0])
    estimates, low, high = study.values[:, is_known]
    spread = np.nan_to_num([estimates - low, high - estimates])
    ax.errorbar(places[is_known], estimates, spread, fmt="o", color=COLOURS[0], capsize=3)
    # A code for "never treated", such as -1000, would squeeze all the periods together.
    first, last = places[~study.is_reference].min(), places[~study.is_reference].max()
    is_near = (places >= first - (last - first)) & (places <= last + (last - first))
    is_shown = study.is_reference & (is_near | (first == last))
    for place in places[is_shown]:
        ax.axvline(place, color="0.6", linestyle=":", linewidth=1)
        ax.plot(place, 0, "o", color=COLOURS[0], markerfacecolor="white")
    reference = "; the open point is the reference" * bool(is_shown.any())
    if lost := [n for n, value in zip(study.levels, study.values[0]) if np.isnan(value)]:
        reference += f"; not estimated: {', '.join(lost)}"
    ax.set(xlabel=literal(study.factor), ylabel=f"Estimate and {100 * study.level:g}% interval")
    ax.set_title(literal(f"Effect on {study.response}{reference}", 80), fontsize="medium")
    return figure
