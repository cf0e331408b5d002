"""Evaluating an expression on a block, and learning the statistics inside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from regress.arrays import Array
from regress.data.block import Block
from regress.data.columns import Column, Factor
from regress.data.passes import Plan, run_plan, through, together
from regress.data.vectors import Vectors
from regress.errors import DataError, FormulaError
from regress.formula.syntax import Node
from regress.transforms.functions import FUNCTIONS, Conversion, Function
from regress.transforms.statistics import State
from regress.transforms.values import Basis, Value, missing_in, truth, with_missing

# The frozen state of each call that learns, by the call's text.
States = dict[str, State]
_NO_ROWS = Block({}, 0, 0, list)


@dataclass(slots=True, eq=False)
class Expression:
    """A column, a constant, a call, or a chain of `operators` between its inputs."""

    node: Node
    column: str | None = None
    constant: Column | None = None
    function: Function | None = None
    operators: tuple[Function, ...] = ()
    inputs: tuple["Expression", ...] = ()
    settings: dict[str, tuple[Conversion, "Expression"]] = field(default_factory=dict)
    varies: bool = False  # Whether it has a value for each row.
    learns: bool = False  # Whether it, or any call inside it, learns from the training rows.
    looks_back: bool = False  # Whether it, or any call inside it, needs earlier rows.

    def children(self) -> list["Expression"]:
        return [*self.inputs, *[setting for _, setting in self.settings.values()]]

    def walk(self) -> Iterator["Expression"]:
        yield self
        for child in self.children():
            yield from child.walk()

    def columns(self, with_statistics: bool = True) -> Iterator[str]:
        if self.column is not None:
            yield self.column
        elif self.varies or with_statistics:
            for child in self.children():
                yield from child.columns(with_statistics)


def evaluate(expression: Expression, block: Block, states: States) -> Value:
    if expression.column is not None:
        column = block.columns[expression.column]
        return Basis.numbered(np.asarray(column).T) if type(column) is Vectors else column
    if expression.constant is not None:
        return expression.constant
    function = expression.function
    if function is not None and function.looks_back:
        earlier = (
            with_missing(evaluate(expression.inputs[0], then, states), is_absent)
            for then, is_absent in earlier_blocks(expression, block, states)
        )
        with _pointing_at(expression.node):
            found: Value = function.apply(earlier, **_settings(expression, block, states))
        return found
    # A statistic is frozen, so new rows need not have the columns that it was learned from.
    is_statistic = function is not None and function.gives == "statistic"
    inputs = [] if is_statistic else [evaluate(each, block, states) for each in expression.inputs]
    if function is None:
        value = inputs[0]
        for operator, operand in zip(expression.operators, inputs[1:]):
            value = _apply(expression, operator, [value, operand], {})
        return value
    if function.learn:
        options = states[expression.node.text]
    else:
        options = _settings(expression, block, states)
        if function.takes_zone:
            options |= states.get(expression.node.text, {})
    return _apply(expression, function, inputs, options)


def lags_of(call: Expression, states: States) -> Sequence[int]:
    """The lags at which a call reads its inputs. For most, that is only the present."""
    if call.function is None or call.function.looks_back is None:
        return [0]
    with _pointing_at(call.node):
        return call.function.looks_back(**_settings(call, _NO_ROWS, states))


def earlier_blocks(call: Expression, block: Block, states: States) -> Iterator[tuple[Block, Array]]:
    return block.earlier(lags_of(call, states), list(call.columns(with_statistics=False)))


def _apply(
    expression: Expression, function: Function, inputs: list[Value], options: State
) -> Value:
    try:
        is_on_lists = not expression.varies and function.gives == "rows" and not function.takes_list
        if is_on_lists and len({len(value) for value in inputs} - {1}) > 1:
            raise FormulaError("these lists differ in length.")
        value: Value = function.apply(*_converted(function, inputs), **options)
    except (FormulaError, DataError) as error:
        raise _located(error, expression.node) from None
    return value


def single(value: Value) -> Value:
    """Refuse a list. R would repeat it down the rows, which makes the order of the rows matter."""
    if len(value) != 1:
        raise FormulaError("a list of values cannot be matched up with the rows.")
    return value


def _converted(function: Function, inputs: list[Value]) -> list[object]:
    inputs = [value.in_float64() if isinstance(value, Basis) else value for value in inputs]
    if "..." in function.inputs:
        return list(map(function.inputs["..."], inputs))
    return [convert(value) for convert, value in zip(function.inputs.values(), inputs)]


def _settings(expression: Expression, block: Block, states: States) -> State:
    settings = {}
    for name, (convert, setting) in expression.settings.items():
        value = evaluate(setting, block, states)
        with _pointing_at(setting.node):
            settings[name] = convert(value)
    return settings


def _located(error: ValueError, node: Node) -> ValueError:
    """The same error with a caret under `node`, unless it already has one."""
    return error if str(error).endswith("^") else type(error)(str(node.error(str(error))))


@contextmanager
def _pointing_at(node: Node) -> Iterator[None]:
    try:
        yield
    except (FormulaError, DataError) as error:
        raise _located(error, node) from None


def learn(expression: Expression, states: States) -> Plan[None]:
    """Fill in `states` from the training rows, starting with the innermost calls."""
    inner = [child for child in expression.children() if child.learns]
    yield from together({at: learn(child, states) for at, child in enumerate(inner)})
    function = expression.function
    if function is None or function.learn is None:
        return
    with np.errstate(all="ignore"):
        settings = _settings(expression, _NO_ROWS, states)
    plan = through(partial(_training_inputs, expression, states), function.learn(**settings))
    with _pointing_at(expression.node):
        if any(given.varies for given in expression.inputs):
            states[expression.node.text] = yield from plan
        else:  # Constants, as in mean(c(1, 2)), need no pass over the rows.
            with np.errstate(all="ignore"):
                states[expression.node.text] = run_plan(plan, lambda each: each.summarise(_NO_ROWS))


def _training_inputs(expression: Expression, states: States, block: Block) -> list[object]:
    assert expression.function is not None
    with np.errstate(all="ignore"):
        inputs = [evaluate(given, block, states) for given in expression.inputs]
        for given, value in zip(expression.inputs, inputs):
            if given.varies and (gaps := not_finite_rows(value)) is not None:
                check_defined(given, gaps & ~missing_at_source(given, block, states, value), block)
    with _pointing_at(expression.node):
        return _converted(expression.function, inputs)


def depends_on_training_rows(expression: Expression, states: States) -> bool:
    """Whether the expression's values depend on which rows it was trained on."""
    if not expression.learns:
        return False
    if any(depends_on_training_rows(child, states) for child in expression.children()):
        return True
    function = expression.function
    if function is None or function.learn is None:
        return False
    if function.is_fixed:
        return not function.is_fixed(states[expression.node.text])
    plan = function.learn(**_settings(expression, _NO_ROWS, states))
    request = next(plan, None)
    # A function that only checks a sample of the rows has an empty state, and so learns nothing.
    return request is not None and bool(request.merge or states[expression.node.text])


def is_beyond_range(call: Expression, block: Block, states: States) -> bool:
    """Whether some row lies beyond the range in which a call, such as of `bs`, can be trusted."""
    if call.function is None or call.function.is_beyond is None:
        return False
    inputs = _converted(call.function, [evaluate(given, block, states) for given in call.inputs])
    return call.function.is_beyond(*inputs, **states[call.node.text])


def not_finite_rows(value: Value) -> Array | None:
    """The rows that are missing or infinite, or None if there are none."""
    if isinstance(value, Factor):
        missing = value.codes < 0
        return missing if np.count_nonzero(missing) else None
    flat = value.columns.ravel("K") if isinstance(value, Basis) else value
    if flat.dot(flat) < np.inf:  # This is the quickest way to see that all are finite.
        return None
    finite = np.isfinite(value.columns).all(0) if isinstance(value, Basis) else np.isfinite(flat)
    return None if finite.all() else ~np.asarray(finite)


def missing_at_source(
    expression: Expression, block: Block, states: States, value: Value | None = None
) -> Array:
    """The rows that are missing in the data or by design, as opposed to undefined like log(-1)."""
    missing = missing_in(evaluate(expression, block, states) if value is None else value)
    if not expression.inputs or not expression.varies or not missing.any():
        return missing if expression.varies or len(missing) == 1 else np.zeros(1, bool)
    if expression.function is not None and expression.function.looks_back:
        if expression.function == FUNCTIONS["lag"] and expression.inputs[0].column is not None:
            return missing
        explained = np.zeros(block.size, bool)
        for then, is_absent in earlier_blocks(expression, block, states):
            explained |= is_absent | missing_at_source(expression.inputs[0], then, states)
        return np.asarray(missing & explained)
    reasons = [missing_at_source(given, block, states) for given in expression.inputs]
    if expression.function == FUNCTIONS["ifelse"]:
        test = truth(evaluate(expression.inputs[0], block, states)).codes
        return missing & np.where(test < 0, reasons[0], np.where(test > 0, *reasons[1:]))
    if expression.function is not None and expression.function.gives_missing:
        reasons.append(~missing_in(evaluate(expression.inputs[0], block, states)))
    return np.asarray(missing & np.logical_or.reduce(np.broadcast_arrays(*reasons)))


def check_defined(expression: Expression, undefined: Array, block: Block) -> None:
    if undefined.any():
        raise DataError(
            f"{expression.node.text} is infinite or undefined in {block.describe(undefined)}\n"
            "Only missing values drop rows: change the term, or leave these rows out."
        )
