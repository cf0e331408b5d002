"""Refusing the uses of times that have no single meaning."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from regress.data.block import Block
from regress.data.columns import on_own_clock
from regress.data.passes import Plan, ask
from regress.errors import DataError
from regress.transforms.expressions import Expression
from regress.transforms.functions import r_name
from regress.transforms.schema import Schema

# What these give is no longer a time, whatever they are given.
_TIMELESS = {"==", "!=", "<", "<=", ">", ">=", "%in%", "&", "|", "!", "is.na", "np.isnan"}
_TIMELESS |= {"factor", "as.factor", "ordered", "C", "cut", "interaction", "relevel"}
_TO_NUMBERS = {"as.numeric", "as.integer"}


def check_times(expressions: Iterable[Expression], schema: Schema) -> Plan[None]:
    """Zoned and naive times must not meet, and a time of day as a number needs its units."""
    must_be_whole: dict[str, Expression] = {}
    if not any(kind[0] in ("date", "duration") for kind in schema.values()):
        expressions = [expression for expression in expressions if expression.learns]
    for expression in expressions:
        _times_in(expression, schema, must_be_whole)
    if must_be_whole:
        partial_days = yield from ask(partial(_with_times_of_day, list(must_be_whole)), set.union)
        for name in sorted(partial_days):
            raise must_be_whole[name].node.error(
                f"{name} is not all whole days, so its numbers could be days, as here, or seconds, "
                'as in R. Say which, with units = "secs", "mins", "hours", "days" or "weeks".'
            )


def _times_in(
    expression: Expression, schema: Schema, must_be_whole: dict[str, Expression]
) -> dict[str | None, str]:
    """The columns of times whose units an expression's value has, each with its kind of clock."""
    node = expression.node
    if expression.column is not None:
        kind, *zone = schema[expression.column]
        clocks = {"date": "zoned" if zone else "naive", "duration": "duration"}
        return {expression.column: clocks[kind]} if kind in clocks else {}
    times: dict[str | None, str] = {}
    for given in expression.inputs:
        times |= _times_in(given, schema, must_be_whole)
    if {"zoned", "naive"} <= set(times.values()):
        advice = (
            "this mixes times that have a time zone with times that have none. Give both a zone, "
            "or take it off, with .dt.tz_localize()."
        )
        raise DataError(str(node.error(advice)))
    name = r_name(node.value) if node.kind == "call" else expression.inputs and node.value[0]
    if name == "as.Date":
        return {None: "naive"}
    if name and name in _TO_NUMBERS:
        if "units" not in expression.settings:
            must_be_whole.update({column: expression for column in times if column is not None})
        elif not times:
            raise node.error("units= is for dates and durations, and this is neither.")
    return {} if name and name in _TIMELESS | _TO_NUMBERS else times


def _with_times_of_day(names: list[str], block: Block) -> set[str]:
    return {
        name for name in names if (on_own_clock(np.asanyarray(block.columns[name])) % 1 > 0).any()
    }
