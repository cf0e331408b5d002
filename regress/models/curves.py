"""What `plot_fit` draws: the data, fitted curves at typical values, and binned means."""

from typing import TYPE_CHECKING, Any

import numpy as np

from regress.arrays import Array
from regress.data.block import Block
from regress.data.columns import Column, Days, Factor, as_factor, in_zone, is_missing
from regress.data.levels import LevelCounts
from regress.errors import DataError, NotApplicableError, did_you_mean
from regress.models.predictor import Request

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from regress.models.fit import Fit

_GRID_POINTS = 200
_MOST_CURVES = 8


def plot_fit(fit: "Fit", x: str, by: str | None, bins: float | None, ax: Any) -> "Figure":
    from regress.report.figures import Curve, draw_fit

    if bins is not None and not bins > 0:
        raise ValueError(f"bins is the width of a bin and must be above 0; got {bins!r}.")
    needed = fit.design.predictors.needed
    if x not in needed:
        raise DataError(f"{x!r} is not a predictor of this fit.{did_you_mean(x, needed)}")
    table = fit.used_rows("plot_fit()").select([*needed, *[by] * (by is not None)])  # type: ignore[list-item]
    columns = fit.design.variables.conform(table.block(0, table.size)).columns
    y, weights = fit.per_row("plot_fit()", fit.observed)[1]
    positions, ticks = _positions(columns[x])
    groups, names = (
        _positions(as_factor(columns[by]).trimmed()) if by else (np.zeros(table.size), [""])
    )
    if len(names) > _MOST_CURVES:
        raise DataError(f"by= takes a column of at most {_MOST_CURVES} values; {by} has more.")
    typical = {name: _typical(columns[name]) for name in needed if name not in (x, by)}
    curves = []
    for number, name in enumerate(names):
        rows = np.flatnonzero((groups == number) & (weights > 0) & ~np.isnan(positions))
        if not len(rows):
            continue
        own = positions[rows]
        grid = np.unique(own) if ticks else np.linspace(own.min(), own.max(), _GRID_POINTS)
        given = {key: value[np.zeros(len(grid), np.intp)] for key, value in typical.items()}
        if by:
            given[by] = columns[by][np.full(len(grid), rows[0])]
        if ticks:
            given[x] = columns[x][rows[np.unique(own, return_index=True)[1]]]
        else:
            given[x] = (
                in_zone(grid, getattr(columns[x], "zone", None))
                if isinstance(columns[x], Days)
                else grid
            )
        means = _binned(own, y[rows], weights[rows], bins) if bins else None
        curves.append(Curve(name, own, y[rows], grid, _band(fit, given, len(grid)), means))
    zone = getattr(columns[x], "zone", "UTC") if isinstance(columns[x], Days) else None
    labels = x, fit.design.response_label, by
    return draw_fit(curves, *labels, ticks, zone, list(typical), ax)


def _positions(column: Column) -> tuple[Array, list[str]]:
    """Places along an axis, and for a factor the name of each place."""
    if not isinstance(column, Factor):
        return np.asarray(column), []
    names = LevelCounts.of(column).names()
    codes = column.codes_in({name: at for at, name in enumerate(names)}, -1)
    return np.where(codes < 0, np.nan, codes), names


def _typical(column: Column) -> Column:
    """The most common level, or the middle value; one that occurs, in case it makes a factor."""
    column = column[~is_missing(column)]
    if isinstance(column, Factor):
        return column[np.flatnonzero(column.codes == np.bincount(column.codes).argmax())[:1]]
    return np.partition(column, len(column) // 2)[len(column) // 2 :][:1]


def _band(fit: "Fit", columns: dict[str, Column], size: int) -> Array:
    """The curve, then its confidence band if the fit has one."""
    try:
        margin = fit.margin("confidence", 0.95)
    except NotApplicableError:
        margin = None
    return fit.predict_block(Request(margin, "missing"), Block(columns, size, 0, list))[0]


def _binned(x: Array, y: Array, weights: Array, width: float) -> tuple[Array, Array]:
    """Bins are centred on the multiples of their width."""
    centres, codes = np.unique(np.rint(x / width), return_inverse=True)
    return centres * width, np.bincount(codes, weights * y) / np.bincount(codes, weights)
