"""What `plot_fit` draws: the data, fitted curves at typical values, and binned means."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from regress.arrays import Array
from regress.data.block import Block
from regress.data.columns import Column, Days, Factor, as_factor, in_zone, is_missing
from regress.data.levels import LevelCounts
from regress.data.vectors import Vectors, from_matrix
from regress.design.design import Design
from regress.design.model_data import ModelData
from regress.errors import DataError, did_you_mean
from regress.models.prediction import Predict
from regress.transforms.variables import ModelFrame, Variables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GRID_POINTS = 200
_MOST_DATES = 20_000
_MOST_CURVES = 8


def plot_fit(
    data: ModelData,
    predict: Predict,
    observe: Callable[[ModelFrame], tuple[Array, Array | None]],
    x: str,
    by: str | None,
    bins: float | None,
    ax: "Axes | None",
) -> "Figure":
    from regress.report.figures import Curve, draw_fit

    if bins is not None and not bins > 0:
        raise ValueError(f"bins is the width of a bin and must be above 0; got {bins!r}.")
    design, needed = data.design, data.design.predictors.needed
    _check_drawable(design, x, by)
    variables = _variables_of_curves(design, by)

    def response_and_weights(frame: ModelFrame) -> Array:
        y, weights = observe(frame)
        return np.array([y, np.ones(frame.size) if weights is None else weights])

    y, weights = data.for_each_row(response_and_weights, "plot_fit()")[1]
    table = data.complete_table("plot_fit()").select([*needed, by] if by else needed)
    columns = variables.conform(table.block(0, table.size)).columns
    positions, ticks = _positions(columns[x])
    zone = getattr(columns[x], "zone", None)
    if by:
        groups, names = _positions(as_factor(columns[by]).trimmed())
    else:
        groups, names = np.zeros(len(y)), [""]
    if len(names) > _MOST_CURVES:
        raise DataError(f"by= takes a column of at most {_MOST_CURVES} values; {by} has more.")
    typical = {name: _typical(columns[name]) for name in needed if name not in (x, by)}
    is_date, curves = isinstance(columns[x], Days), []
    for number, name in enumerate(names):
        rows = np.flatnonzero((groups == number) & (weights > 0) & ~np.isnan(positions))
        if not len(rows):
            continue
        own = positions[rows]
        grid = np.unique(own) if ticks else _grid(own, is_date)
        given = {key: value[np.zeros(len(grid), np.intp)] for key, value in typical.items()}
        if by:
            given[by] = columns[by][np.full(len(grid), rows[0])]
        if ticks:
            given[x] = columns[x][rows[np.unique(own, return_index=True)[1]]]
        else:
            given[x] = in_zone(grid, zone) if is_date else grid
        band = _band(predict, variables.frame(Block(given, len(grid), 0, list)))
        means = _binned(own, y[rows], weights[rows], bins) if bins else None
        curves.append(Curve(name, own, y[rows], grid, band, means))
    held = [*typical, *(name for name in design.absorbed_columns if name not in (by, *typical))]
    clock = (zone or "UTC") if is_date else None
    return draw_fit(curves, x, design.formula.response_label, by, ticks, clock, held, ax)


def _grid(positions: Array, is_date: bool) -> Array:
    """An even grid would turn a weekly pattern into a slow wave, so many dates are kept."""
    if is_date and _GRID_POINTS < len(dates := np.unique(positions)) <= _MOST_DATES:
        return dates
    return np.linspace(positions.min(), positions.max(), _GRID_POINTS)


def _check_drawable(design: Design, x: str, by: str | None) -> None:
    predictors = design.predictors
    kinds = [predictors.schema[name][0] for name in (x, by) if name in predictors.schema]
    if predictors.looks_back or "vectors" in kinds:
        raise DataError(
            "plot_fit() cannot draw a curve for a fit with lags, or along a column of vectors. "
            "Draw the rows of augment() instead."
        )
    if x in design.absorbed_columns:
        raise DataError(f"{x} is absorbed, so it has no curve. Draw fixed_effects instead.")
    if x not in predictors.needed:
        raise DataError(
            f"{x!r} is not a predictor of this fit.{did_you_mean(x, predictors.needed)}"
        )


def _variables_of_curves(design: Design, by: str | None) -> Variables:
    """If `by` is absorbed, each curve has its own effect. Other effects are at their average."""
    expressions = design.variables.expressions
    effects = [
        label for label in design.formula.effect_labels if set(expressions[label].columns()) == {by}
    ]
    return design.variables.only([*design.predictors.expressions, *effects])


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
    if isinstance(column, Vectors):
        return from_matrix(np.asarray(column).mean(axis=0, dtype=np.float64)[None])
    return np.partition(column, len(column) // 2)[len(column) // 2 :][:1]


def _band(predict: Predict, frame: ModelFrame) -> Array:
    """The curve and any bounds, with a break wherever the fit cannot tell its height."""
    values, unseen, undetermined = predict(frame)
    for unknown in (unseen, undetermined):
        if unknown is not None:
            values[:, unknown.ravel()] = np.nan
    return frame.spread(values)


def _binned(x: Array, y: Array, weights: Array, width: float) -> tuple[Array, Array]:
    """Bins are centred on the multiples of their width."""
    centres, codes = np.unique(np.rint(x / width), return_inverse=True)
    return centres * width, np.bincount(codes, weights * y) / np.bincount(codes, weights)
