"""Following times through an expression, to find their time zone and refuse ambiguous uses.

Arithmetic sees a time only as a number of days. So what kind of time a value is must be worked out
from the columns that went into it.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from regress.data.block import Block
from regress.data.columns import on_own_clock
from regress.data.passes import Plan, ask
from regress.errors import DataError
from regress.transforms.calendar import PARTS
from regress.transforms.expressions import Expression, States
from regress.transforms.functions import FUNCTIONS, r_name
from regress.transforms.schema import Schema

# A value's clock is the name of its time zone, or one of these two.
_NAIVE, _DURATION = "naive", "duration"
_TO_NUMBERS = {"as.numeric", "as.integer"}
# The result of these is never a time, whatever they are given.
_TIMELESS = {"==", "!=", "<", "<=", ">", ">=", "%in%", "&", "|", "!", "is.na", "np.isnan"}
_TIMELESS |= {"factor", "as.factor", "ordered", "C", "cut", "interaction", "relevel", *_TO_NUMBERS}
_NEEDS_DATES = {*PARTS, "weekdays", "months"}
_TEXT = {"as.character", "paste", "paste0"}
_TIMELESS |= {"as.ordered", "addNA", "lump", "fourier", *_TEXT, *_NEEDS_DATES}


def check_times(expressions: Iterable[Expression], schema: Schema) -> Plan[None]:
    """Times with and without a zone must not meet, and a time of day as a number needs units."""
    must_be_whole_days: dict[str, Expression] = {}
    for call in _calls(expressions):
        clocks = _clocks_of_inputs(call, schema)
        if _NAIVE in clocks.values() and _zones(clocks):
            advice = (
                "this mixes times that have a time zone with times that have none. Give both a "
                "zone, or take it off, with .dt.tz_localize()."
            )
            raise DataError(str(call.node.error(advice)))
        if _name(call) in _NEEDS_DATES and call.function == FUNCTIONS[_name(call)]:
            _check_is_date(call, clocks, schema)
        if _name(call) in _TO_NUMBERS and "units" not in call.settings:
            must_be_whole_days.update({column: call for column in clocks if column is not None})
        elif _name(call) in _TO_NUMBERS and not clocks:
            raise call.node.error("units= is for dates and durations, and this is neither.")
    if must_be_whole_days:
        found = yield from ask(partial(_with_times_of_day, list(must_be_whole_days)), set.union)
        if found:
            raise must_be_whole_days[min(found)].node.error(
                f"{min(found)} is not all whole days, so its numbers could be days, as here, or "
                'seconds, as in R. Say which, with units = "secs", "mins", "hours", "days" or '
                '"weeks".'
            )


def _check_is_date(call: Expression, clocks: dict[str | None, str], schema: Schema) -> None:
    """Plain numbers would silently be taken for days since 1970. Text is checked as it is read."""
    is_text = any(schema[name][0] in ("text", "factor", "ordered") for name in call.columns())
    is_text |= not call.inputs[0].varies or any(_name(c) in _TEXT for c in _calls(call.inputs))
    if set(clocks.values()) <= {_DURATION} and not is_text:
        advice = "this needs dates, but got numbers. Convert the column with pd.to_datetime."
        raise DataError(str(call.node.error(advice)))


def learn_zones(expressions: Iterable[Expression], schema: Schema) -> States:
    """The state of each call, such as as.Date(t - 1/6), that must be told its input's zone."""
    states: States = {}
    if any(kind[0] == "date" for kind in schema.values()):
        for call in (each for expression in expressions for each in expression.walk()):
            takes_zone = call.function is not None and call.function.takes_zone
            if takes_zone and (zones := _zones(_clocks_of_inputs(call, schema))):
                states[call.node.text] = {"zone": zones[0]}  # As in R, the first zone counts.
    return states


def _calls(expressions: Iterable[Expression]) -> Iterator[Expression]:
    """The calls and operators in the expressions and their inputs, innermost first."""
    for expression in expressions:
        if expression.inputs:
            yield from _calls(expression.inputs)
            yield expression


def _clocks(expression: Expression, schema: Schema) -> dict[str | None, str]:
    """The clock of each column of times whose units the expression's value still has."""
    if expression.column is not None:
        kind, *zone = schema[expression.column]
        if kind == "date":
            return {expression.column: zone[0] if zone else _NAIVE}
        return {expression.column: _DURATION} if kind == "duration" else {}
    if not expression.inputs or _name(expression) in _TIMELESS:
        return {}
    # A date is a whole number of days without a zone, whichever column it came from.
    return (
        {None: _NAIVE} if _name(expression) == "as.Date" else _clocks_of_inputs(expression, schema)
    )


def _clocks_of_inputs(call: Expression, schema: Schema) -> dict[str | None, str]:
    return dict(item for given in call.inputs for item in _clocks(given, schema).items())


def _zones(clocks: dict[str | None, str]) -> list[str]:
    return [clock for clock in clocks.values() if clock not in (_NAIVE, _DURATION)]


def _name(call: Expression) -> str:
    """The name of the function, or the first of the operators."""
    if call.node.kind == "call":
        return r_name(call.node.value)
    return str(call.node.value[0])


def _with_times_of_day(names: list[str], block: Block) -> set[str]:
    return {
        name for name in names if (on_own_clock(np.asanyarray(block.columns[name])) % 1 > 0).any()
    }
