"""The derivative of a variable by one of its columns, under its frozen statistics."""

from dataclasses import replace

import numpy as np

from regress.arrays import Array
from regress.data.block import Block
from regress.transforms.calendar import PARTS
from regress.transforms.expressions import Expression, States, evaluate
from regress.transforms.functions import r_name
from regress.transforms.values import Basis, numbers

_REFINEMENTS = 3
# What these give is constant between its jumps.
_STEP_FUNCTIONS = {"floor", "ceiling", "ceil", "trunc", "round", "rint", "sign", "as.integer"}
_STEP_FUNCTIONS |= {"cut", "is.na", "isnan", "as.logical", "as.Date", "weekdays", "months", *PARTS}
_STEP_OPERATORS = {"<", "<=", ">", ">=", "==", "!=", "%in%", "%/%", "&", "|", "!"}


def is_smooth_in(name: str, expression: Expression) -> bool:
    """Whether the column reaches the expression by some way other than through a jump."""
    if not expression.varies or _is_step(expression):
        return False
    return expression.column == name or any(is_smooth_in(name, each) for each in expression.inputs)


def has_jumps_in(name: str, expression: Expression) -> bool:
    parts = expression.walk()
    return any(part.varies and _is_step(part) and name in part.columns(False) for part in parts)


def derivative(
    expression: Expression, states: States, name: str, block: Block, step: float
) -> Array:
    """A row for each of the variable's columns; NaN where the slope is infinite.

    Where the slopes to the left and to the right disagree, the step is shortened. If they then
    agree, the curve was only steep. If they stay apart it has a corner, and they are averaged. If
    they move further apart it has a jump, and the side without that is taken.
    """
    first_step = step
    with np.errstate(all="ignore"):
        left, right = _sides(expression, states, name, block, step)
        slopes, rows = (left + right) / 2, np.arange(block.size)
        typical = _typical_sizes(slopes)
        for _ in range(_REFINEMENTS):
            apart = abs(left - right)
            is_doubtful = ~(apart <= 1e-3 * (abs(left) + abs(right) + typical))
            if not (doubtful := np.flatnonzero(is_doubtful.any(axis=0))).size:
                break
            rows, apart, step = rows[doubtful], apart[:, doubtful], step / 1000
            gentler_before = _gentler(left, right)[:, doubtful]
            left, right = _sides(expression, states, name, block.take(rows), step)
            gentler, has_shrunk = _gentler(left, right), abs(left - right) < apart / 30
            # A side is NaN where the step leaves the range in which the variable is defined.
            lacks_a_side = np.isnan(left + right)
            is_one_sided = lacks_a_side | (abs(left - right) >= 30 * apart)
            is_infinite = lacks_a_side & (abs(gentler) > 10 * abs(gentler_before) + typical)
            found = np.where(is_one_sided, gentler, (left + right) / 2)
            found[is_infinite] = np.nan
            slopes[:, rows] = np.where(is_doubtful[:, doubtful], found, slopes[:, rows])
            # A corner or a jump is settled, and shorter steps would only add rounding error.
            is_settled = ~is_doubtful[:, doubtful] | ~has_shrunk & np.isfinite(apart)
            left, right = np.where(is_settled, 0, left), np.where(is_settled, 0, right)
        _mend_near_zero(slopes, expression, states, name, block, first_step)
    return np.asarray(slopes)


def _typical_sizes(slopes: Array) -> Array:
    sizes = [abs(row[np.isfinite(row)][:: len(row) // 100 + 1]) for row in slopes]
    return np.array([[np.median(own) if len(own) else 0] for own in sizes])


def _mend_near_zero(
    slopes: Array, expression: Expression, states: States, name: str, block: Block, step: float
) -> None:
    """A step that is long beside the value itself could cross the pole of a curve such as 1 / x."""
    sizes = abs(np.asarray(block.columns[name]))
    rows = np.flatnonzero((sizes > 0) & (sizes < 1e4 * step))
    if len(rows):
        found, again = (
            np.mean(_sides(expression, states, name, block.take(rows), share * sizes[rows]), axis=0)
            for share in (1e-5, 3.7e-5)
        )
        # Two steps that agree so closely are no rounding error.
        close = 1e-4 * abs(found)
        is_better = (abs(found - again) < close) & ~(abs(found - slopes[:, rows]) < close)
        slopes[:, rows] = np.where(is_better, found, slopes[:, rows])


def _is_step(expression: Expression) -> bool:
    kind, value = expression.node.kind, expression.node.value
    if kind == "call":
        return r_name(value).removeprefix("np.") in _STEP_FUNCTIONS
    return kind in ("chain", "unary") and value[-1] in _STEP_OPERATORS


def _without_jumps(expression: Expression, block: Block, states: States) -> Expression:
    """The same expression, with each step held at the value that it has in each row."""
    if not (expression.varies and expression.inputs):
        return expression
    if _is_step(expression) and not isinstance(value := evaluate(expression, block, states), Basis):
        return Expression(expression.node, constant=value, varies=True)
    return replace(
        expression, inputs=tuple(_without_jumps(each, block, states) for each in expression.inputs)
    )


def _gentler(left: Array, right: Array) -> Array:
    return np.where(np.isnan(right) | (abs(left) < abs(right)), left, right)


def _sides(
    expression: Expression, states: States, name: str, block: Block, step: Array | float
) -> tuple[Array, Array]:
    column, expression = block.columns[name], _without_jumps(expression, block, states)
    assert isinstance(column, np.ndarray)

    def at(values: Array) -> Array:
        value = evaluate(expression, block.with_columns({name: values}), states)
        return value.columns if isinstance(value, Basis) else numbers(value)[None]

    steps = np.maximum(step, 1e-14 * abs(np.asarray(column)))
    below, above, middle = column - steps, column + steps, at(column)
    left = (middle - at(below)) / np.asarray(column - below)
    right = (at(above) - middle) / np.asarray(above - column)
    return left, right
