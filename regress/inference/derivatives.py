"""The derivative of a variable by one of its columns, under its frozen statistics."""

import numpy as np

from regress.arrays import Array
from regress.data.block import Block
from regress.transforms.expressions import Expression, States, evaluate
from regress.transforms.values import Basis, numbers

_REFINEMENTS = 3


def derivative(
    expression: Expression, states: States, name: str, block: Block, step: float
) -> Array:
    """A row for each of the variable's columns; NaN where the slope is infinite.

    Where the slopes to the left and to the right disagree, the step is shortened. If they then
    agree, the curve was only steep. If they stay apart it has a corner, and they are averaged. If
    they move further apart it has a jump, and the side without that is taken.
    """
    with np.errstate(all="ignore"):
        left, right = _sides(expression, states, name, block, step)
        slopes, rows = (left + right) / 2, np.arange(block.size)
        is_finite = np.isfinite(slopes)
        typical = np.array(
            [
                [np.median(abs(row[ok][:: len(row) // 100 + 1])) if ok.any() else 0]
                for row, ok in zip(slopes, is_finite)
            ]
        )
        for _ in range(_REFINEMENTS):
            apart = abs(left - right)
            is_doubtful = ~(apart <= 1e-3 * (abs(left) + abs(right) + typical))
            if not (doubtful := np.flatnonzero(is_doubtful.any(axis=0))).size:
                break
            rows, apart, step = rows[doubtful], apart[:, doubtful], step / 1000
            gentler_before = _gentler(left, right)[:, doubtful]
            left, right = _sides(expression, states, name, block.take(rows), step)
            gentler, has_shrunk = _gentler(left, right), abs(left - right) < apart / 30
            is_one_sided = ~(abs(left - right) < 30 * apart) & ~(
                np.isnan(apart) & np.isfinite(left + right)
            )
            is_infinite = np.isnan(left + right) & (
                abs(gentler) > 10 * abs(gentler_before) + typical
            )
            found = np.where(
                is_one_sided, np.where(is_infinite, np.nan, gentler), (left + right) / 2
            )
            slopes[:, rows] = np.where(is_doubtful[:, doubtful], found, slopes[:, rows])
            # A corner or a jump is settled, and shorter steps would only add rounding error.
            is_settled = ~is_doubtful[:, doubtful] | ~has_shrunk & np.isfinite(apart)
            left, right = np.where(is_settled, 0, left), np.where(is_settled, 0, right)
    return np.asarray(slopes)


def _gentler(left: Array, right: Array) -> Array:
    return np.where(np.isnan(right) | (abs(left) < abs(right)), left, right)


def _sides(
    expression: Expression, states: States, name: str, block: Block, step: float
) -> tuple[Array, Array]:
    column = block.columns[name]
    assert isinstance(column, np.ndarray)

    def at(values: Array) -> Array:
        value = evaluate(expression, block.with_columns({name: values}), states)
        return value.columns if isinstance(value, Basis) else numbers(value)[None]

    steps = np.maximum(step, 1e-14 * abs(np.asarray(column)))
    below, above, middle = column - steps, column + steps, at(column)
    return (middle - at(below)) / np.asarray(column - below), (at(above) - middle) / np.asarray(
        above - column
    )
