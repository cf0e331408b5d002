"""The type that each column had at training, and the one check that all later rows pass."""

import math
from typing import Any

import numpy as np

from regress.design.operators import parse_dates
from regress.design.values import numbers
from regress.errors import DataError, first_few
from regress.frames.block import Block
from regress.frames.columns import (
    LOGICAL_LEVELS,
    Column,
    Days,
    Durations,
    Factor,
    Instants,
    Whole,
    as_factor,
    is_missing,
    logical,
)
from regress.passes import Plan, ask, glance

# For each column: its kind, then an ordered factor's levels, or "UTC" for dates with a time zone.
Schema = dict[str, list[str]]
_NUMBER_TYPES: dict[str, Any] = {
    "number": np.ndarray,
    "integer": Whole,
    "date": Days,
    "duration": Durations,
}
_KIND_OF_TYPE = {kind_type: kind for kind, kind_type in _NUMBER_TYPES.items()}
_KIND_OF_TYPE[Instants] = "date"
_TIMES = {"date": "dates", "duration": "durations"}


def learn_schema(names: list[str]) -> Plan[Schema]:
    def kinds(block: Block) -> Schema:
        found = {name: _kind(block.columns[name]) for name in names}
        return {name: kind for name, kind in found.items() if kind}

    schema = yield from glance(kinds)
    if len(schema) < len(names):  # Python objects that are all missing show no type.
        schema = yield from ask(kinds, lambda first, second: second | first)
    return {name: schema.get(name, ["number"]) for name in names}


def _kind(column: Column) -> list[str]:
    if isinstance(column, Factor):
        return [column.kind, *(column.levels if column.kind == "ordered" else ())]
    is_blank = not len(column) or (math.isnan(column.item(0)) and is_missing(column).all())
    return (
        [] if is_blank else [_KIND_OF_TYPE[type(column)], *["UTC"] * isinstance(column, Instants)]
    )


def conform(block: Block, schema: Schema) -> Block:
    """The block with each column as the kind that it was at training, however it is stored."""
    changed = {}
    for name, column in block.columns.items():
        if name in schema:
            kind = schema[name][0]
            found = column.kind if isinstance(column, Factor) else _KIND_OF_TYPE[type(column)]
            if found != kind or kind == "ordered":
                changed[name] = _convert(name, column, found, *schema[name])
    if not changed:
        return block
    return Block(block.columns | changed, block.size, block.start, block.labels)


def _convert(name: str, column: Column, found: str, kind: str, *levels: str) -> Column:
    if kind in ("text", "factor", "ordered"):
        given = as_factor(column)
        factor = Factor(given.codes, given.levels, kind, given.order)  # type: ignore[arg-type]
        if levels and factor.levels != levels:
            factor = factor.led_by(levels)
            factor.order = "extended" if (factor.codes >= len(levels)).any() else "given"
        return factor
    if found in ("text", "factor", "ordered") and isinstance(column, Factor):
        if is_missing(column).all():
            column = np.full(len(column), np.nan)
        elif kind == "date":
            return parse_dates(column, needs_zone=bool(levels))
        elif found != "text" and (values := _numeric_levels(column)) is not None:
            column = values
        else:
            raise _mismatch(name, kind, f"text such as {first_few(column.present(), 3)}")
    if (found, kind) == ("integer", "number"):
        return np.asarray(column)
    values = numbers(column)
    if _TIMES.get(kind) != _TIMES.get(found) and not np.isnan(values).all():
        raise _mismatch(name, kind, _TIMES.get(found, "plain numbers"))
    if kind != "logical":
        typed: Column = values.view(_NUMBER_TYPES[kind])
        return typed
    if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
        raise _mismatch(name, kind, "numbers other than 0 and 1")
    return logical(values == 1, np.isnan(values))


def _numeric_levels(factor: Factor) -> Any:
    names = factor.levels
    try:
        values = [LOGICAL_LEVELS.index(n) if n in LOGICAL_LEVELS else float(n) for n in names]
    except ValueError:
        return None
    return factor.per_row(values, np.nan, np.float64)


def _mismatch(name: str, kind: str, found: str) -> DataError:
    held = (_TIMES | {"logical": "logicals"}).get(kind, "numbers")
    return DataError(
        f"column {name!r} held {held} in the first training rows, but here it holds {found}. "
        "Convert it, so that its type (its schema, in files) is the same throughout."
    )
