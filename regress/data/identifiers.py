"""The levels of a column, or of a combination of columns, when there may be millions of them.

A factor names each level in text, which is too slow for so many. Here numbers stay numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.columns import (
    Column,
    Days,
    Factor,
    check_exact,
    close_whole_numbers,
    with_hash_table,
    without_unused,
)


@dataclass(frozen=True, eq=False)
class Identifiers:
    """Levels are numbered in sorted order. One more code, `len(self)`, stands for any other."""

    values: list[Array]  # For each column, its distinct numbers or names.
    cells: list[Array]  # If there are several columns, each one's position for each level.

    @staticmethod
    def coded(columns: Sequence[Column]) -> tuple["Identifiers", Array]:
        """The levels of some columns without gaps, and the code of each row."""
        values, codes = _factorised(columns[0])
        found, cells = [values], [np.arange(len(values))]
        for values, own in map(_factorised, columns[1:]):
            keys, codes = _factorised(codes * len(values) + own)
            earlier, latest = np.divmod(keys.astype(np.intp), max(len(values), 1))
            found, cells = [*found, values], [*[each[earlier] for each in cells], latest]
        return Identifiers(found, cells if len(found) > 1 else []), codes

    def __len__(self) -> int:
        return len((self.cells or self.values)[0])

    def columns(self) -> list[Array]:
        """Each column's value at each level."""
        return [values[at] for values, at in zip(self.values, self.cells)] or self.values

    def codes(self, columns: Sequence[Column]) -> Array:
        positions = [_positions(known, each) for known, each in zip(self._indexes, columns)]
        if self.cells:
            positions = [self._cell_index.get_indexer(pd.MultiIndex.from_arrays(positions))]
        return np.where(positions[0] < 0, len(self), positions[0])

    @cached_property
    def _indexes(self) -> list["pd.Index[Any]"]:
        return [with_hash_table(pd.Index(values, dtype=values.dtype)) for values in self.values]

    @cached_property
    def _cell_index(self) -> "pd.Index[Any]":
        return with_hash_table(pd.MultiIndex.from_arrays(self.cells))

    def record(self) -> dict[str, Any]:
        values = [each.tolist() if each.dtype == object else each for each in self.values]
        return {"values": values, "cells": self.cells}

    @staticmethod
    def restore(record: dict[str, Any]) -> "Identifiers":
        values = [np.array(v, object if isinstance(v[0], str) else float) for v in record["values"]]
        return Identifiers(values, [np.array(each, np.intp) for each in record["cells"]])


def stored_as(column: Column) -> str:
    """What a column's labels are made of, as in `Factor.stored_as`. A date has its zone."""
    if isinstance(column, Factor):
        return "logical" if column.kind == "logical" else column.stored_as
    if isinstance(column, Days):
        return f"date {getattr(column, 'zone', '')}".strip()
    return "number"


def are_exact_integers(column: Column) -> bool:
    """Whether a column is stored as integers that floats could hold too."""
    if isinstance(column, Factor) or column.dtype.kind != "i" or column.ndim > 1:
        return False
    return column.dtype.itemsize < 8 or max(-int(column.min()), int(column.max())) < 2**53


def _positions(known: "pd.Index[Any]", column: Column) -> Array:
    if isinstance(column, Factor):
        codes, used = pd.factorize(column.codes)
        names = np.array([column.levels[at] for at in used.tolist()], dtype=object)
        return np.asarray(known.get_indexer(pd.Index(names, dtype=object))[codes])
    check_exact(column)
    return np.asarray(known.get_indexer(pd.Index(np.asarray(column))))


def _factorised(column: Column) -> tuple[Array, Array]:
    """The distinct values in order, and the position of each row among them."""
    if isinstance(column, Factor):
        codes, used = without_unused(column.codes.astype(np.intp), len(column.levels))
        return _sorted(np.array(column.levels, dtype=object)[used], codes)
    if column.dtype == object:
        codes, names = pd.factorize(column)
        return _sorted(np.asarray(names), codes)
    check_exact(column)
    if found := close_whole_numbers(column):
        codes, distinct = found
        return distinct, codes
    codes, distinct = pd.factorize(_as_integers(np.asarray(column)))
    return _sorted(np.asarray(distinct, np.float64), codes)


def _as_integers(numbers: Array) -> Array:
    """The numbers as integers, which are far quicker to hash, if they all are."""
    if numbers.dtype.kind == "i" or abs(numbers).max(initial=0) >= 2**53:
        return numbers
    whole = numbers.astype(np.int64)
    return whole if (whole == numbers).all() else numbers


def _sorted(values: Array, codes: Array) -> tuple[Array, Array]:
    """Names that are all whole numbers go in the order of those."""
    if values.dtype == object:
        names = values.tolist()
        order = np.array(sorted(range(len(names)), key=names.__getitem__), np.intp)
        if all(map(str.isdigit, names)):
            order = order[np.argsort(np.fromiter(map(len, names), int)[order], kind="stable")]
    else:
        order = np.argsort(values)
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order))
    return values[order], ranks.take(codes)
