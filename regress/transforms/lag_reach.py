"""What a formula's lags read: to refuse those that would leak, and to keep the rows they need."""

from collections.abc import Iterator

import numpy as np

from regress.arrays import Array
from regress.data.block import ROW, Block
from regress.transforms.expressions import Expression, States, earlier_blocks, lags_of
from regress.transforms.variables import Variables


def lags_of_response(variables: Variables, response: str) -> list[str]:
    """The variables, other than the response, that read its columns at an earlier time."""
    own = set(variables.expressions[response].columns())
    return [
        label
        for label, expression in variables.expressions.items()
        for part in expression.walk()
        if label != response and _is_lag(part) and not own.isdisjoint(part.columns())
    ]


def refuse_present_response(variables: Variables, response: str) -> None:
    """In `y ~ diff(y)` or `y ~ lag(y, 0:2)`, a predictor holds the very value to be predicted."""
    own = set(variables.expressions[response].columns())
    if len(own) != 1:
        return
    for label in lags_of_response(variables, response):
        expression = variables.expressions[label]
        if not own.isdisjoint(_read_now(expression, variables.states)):
            raise expression.node.error(
                f"this holds the present value of {own.pop()}, which is what is to be predicted. "
                "Wrap it in lag(), or start its lags at 1."
            )


def rows_reached(variables: Variables, block: Block) -> Array:
    """The positions, in the whole table, of the rows that the lags of this block read."""
    expressions = variables.expressions.values()
    reached = (rows for each in expressions for rows in _reached(each, block, variables.states))
    return np.unique(np.concatenate(list(reached)))


def _is_lag(expression: Expression) -> bool:
    return expression.function is not None and expression.function.looks_back is not None


def _read_now(expression: Expression, states: States) -> Iterator[str]:
    if expression.column is not None:
        yield expression.column
    elif expression.varies and 0 in lags_of(expression, states):
        for given in expression.inputs:
            yield from _read_now(given, states)


def _reached(expression: Expression, block: Block, states: States) -> Iterator[Array]:
    yield np.asarray(block.columns[ROW])
    if expression.looks_back and expression.varies:
        is_lag = _is_lag(expression)
        for then, _ in earlier_blocks(expression, block, states) if is_lag else [(block, None)]:
            for given in expression.inputs:
                yield from _reached(given, then, states)
