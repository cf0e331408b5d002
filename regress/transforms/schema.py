"""The type that each column had at training, and the one check that all later rows pass."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regress.arrays import Array
from regress.data.block import Block, Past
from regress.data.columns import (
    LOGICAL_LEVELS,
    Column,
    Days,
    Durations,
    Factor,
    Instants,
    Integers,
    as_factor,
    in_zone,
    is_missing,
    logical,
)
from regress.data.levels import LevelCounts
from regress.data.passes import Plan, ask, on_sample, together
from regress.data.vectors import Vectors, from_matrix
from regress.errors import DataError, first_few
from regress.transforms.dates import dates_in_utc, parse_dates
from regress.transforms.values import numbers

# Each column's list holds its kind, and then any ordered levels, time zone or length of vectors.
Schema = dict[str, list[str]]
_NUMBER_TYPES: dict[str, type[Array]] = {
    "number": np.ndarray,
    "integer": Integers,
    "date": Days,
    "duration": Durations,
}
_KIND_OF_TYPE = {kind_type: kind for kind, kind_type in _NUMBER_TYPES.items()}
_KIND_OF_TYPE[Instants] = "date"
_KIND_OF_TYPE[Vectors] = "vectors"
_TIMES = {"date": "dates", "duration": "durations"}


def learn_schema(names: list[str]) -> Plan[Schema]:
    def kinds(block: Block) -> Schema:
        found = {name: _kind(block.columns[name]) for name in names}
        return {name: kind for name, kind in found.items() if kind}

    schema = yield from on_sample(kinds)
    if len(schema) < len(names):  # Python objects that are all missing show no type.
        schema = yield from ask(kinds, lambda first, second: second | first)
    ordered = [name for name, kind in schema.items() if kind[0] == "ordered"]
    if ordered:  # Each file or partition may declare only some of the levels.
        plans = {name: ask(partial(_count_levels, name), LevelCounts.merge) for name in ordered}
        found = yield from together(plans)
        schema |= {name: ["ordered", *found[name].names(unused=True)] for name in ordered}
    return {name: schema.get(name, ["number"]) for name in names}


def _count_levels(name: str, block: Block) -> LevelCounts:
    return LevelCounts.of(as_factor(block.columns[name]).trimmed())


def _kind(column: Column) -> list[str]:
    if isinstance(column, Factor):
        return [column.kind, *(column.trimmed().levels if column.kind == "ordered" else ())]
    if isinstance(column, Vectors):
        return ["vectors", str(column.width)]
    is_blank = not len(column) or (math.isnan(column.item(0)) and is_missing(column).all())
    if is_blank:
        return []
    return ["date", column.zone] if isinstance(column, Instants) else [_KIND_OF_TYPE[type(column)]]


def conform(block: Block, schema: Schema, is_version_1: bool = False) -> Block:
    """The block with each column as the kind that it was at training, however it is stored.

    Fits saved in format version 1 kept the spaces around levels, and took naive times for UTC.
    """
    changed = {}
    for name, stored in block.columns.items():
        if name in schema and not (type(stored) is np.ndarray and schema[name][0] == "number"):
            column, kind = stored, schema[name][0]
            if isinstance(column, Factor) and not is_version_1:
                column = column.trimmed()
            found = column.kind if isinstance(column, Factor) else _KIND_OF_TYPE[type(column)]
            if "vectors" in (kind, found):
                column = _as_vectors(name, column, *schema[name])
            elif kind == "date":
                column = _as_dates(name, column, found, is_version_1, *schema[name][1:])
            elif found != kind or kind == "ordered":
                column = _convert(name, column, found, *schema[name])
            if column is not stored:
                changed[name] = column
    if block.past is not None:
        block_at = partial(_conformed_at, block.past.block_at, schema)
        block = replace(block, past=Past(block.past.timeline, block_at))
    return block.with_columns(changed) if changed else block


def _conformed_at(
    block_at: Callable[[Array, Sequence[str]], Block],
    schema: Schema,
    rows: Array,
    names: Sequence[str],
) -> Block:
    return conform(block_at(rows, names), schema)


def _as_vectors(name: str, column: Column, kind: str, *details: str) -> Column:
    if kind != "vectors":
        raise _mismatch(name, kind, "vectors")
    width = int(details[0])
    if isinstance(column, Vectors) and column.width == width:
        return column
    if is_missing(column).all():
        return from_matrix(np.full((len(column), width), np.nan))
    if isinstance(column, Vectors):
        found = f"vectors of {column.width}."
    elif isinstance(column, Factor):
        found = "text, which is what a CSV file makes of them. Use Parquet."
    else:
        found = "single values. For one row, put its vector in a list."
    raise DataError(
        f"column {name!r} held vectors of {width} numbers in the first training rows, "
        f"but here it holds {found}"
    )


def _as_dates(
    name: str, column: Column, found: str, is_version_1: bool, zone: str | None = None
) -> Column:
    if found != "date" and is_missing(column).all():
        return in_zone(np.full(len(column), np.nan), zone)
    if isinstance(column, Factor) and found != "logical":
        if is_version_1 and not zone:
            return dates_in_utc(column, list(column.levels))
        return parse_dates(column, zone)
    if isinstance(column, Factor) or found != "date":
        raise _mismatch(name, "date", _TIMES.get(found, "plain numbers"))
    is_other_clock = isinstance(column, Instants) != bool(zone)
    if is_other_clock and not is_version_1 and not is_missing(column).all():
        had, has = ("with", "without") if zone else ("without", "with")
        raise DataError(
            f"column {name!r} held times {had} a time zone in the first training rows, but here "
            f"it holds times {has} one. Make them agree, with .dt.tz_localize()."
        )
    return in_zone(column, zone)


def _convert(name: str, column: Column, found: str, kind: str, *levels: str) -> Column:
    """A column of the kind `found` as one of the kind that it had at training."""
    if kind in ("text", "factor", "ordered"):
        given = as_factor(column)
        factor = replace(given, kind=kind)  # type: ignore[arg-type]
        if levels and factor.levels != levels:
            factor = factor.with_levels_first(levels)
            factor.order = "extended" if (factor.codes >= len(levels)).any() else "given"
        return factor
    if found in ("text", "factor", "ordered") and isinstance(column, Factor):
        if is_missing(column).all():
            column = np.full(len(column), np.nan)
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


def _numeric_levels(factor: Factor) -> Array | None:
    names = factor.levels
    try:
        values = [LOGICAL_LEVELS.index(n) if n in LOGICAL_LEVELS else float(n) for n in names]
    except ValueError:
        return None
    return factor.per_row(values, np.nan, np.float64)


def _mismatch(name: str, kind: str, found: str) -> DataError:
    held = (_TIMES | {"logical": "logicals", "text": "text"}).get(kind, "numbers")
    return DataError(
        f"column {name!r} held {held} in the first training rows, but here it holds {found}. "
        "Convert it, so that its type (its schema, in files) is the same throughout."
    )
