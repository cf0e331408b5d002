"""Sums over the user's groups or clusters, which merge over blocks however many there are."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import Block
from regress.data.columns import (
    Column,
    Factor,
    check_exact,
    close_whole_numbers,
    is_missing,
    offsets_from_least,
)
from regress.errors import DataError


def keys_of(column: Column) -> Array:
    """A 64-bit key for each row. Unlike a factor's codes, it means the same in every block."""
    if isinstance(column, Factor):
        hashes = pd.util.hash_array(np.array(column.levels, dtype=object), categorize=False)
        return column.per_row(hashes, 0, np.uint64)
    if column.ndim > 1:
        return np.asarray(np.ascontiguousarray(column).view(np.uint32).sum(axis=1, dtype=np.uint64))
    return np.asarray(column).view(np.uint64)


def group_keys(argument: str, column: Column, block: Block, used: Array | None = None) -> Array:
    missing = is_missing(column) if used is None else is_missing(column) & used
    if missing.any():
        raise DataError(f"{argument} is missing in {block.describe(missing)}; every row needs one.")
    if isinstance(column, Factor):
        column = column.trimmed()
    elif column.ndim > 1:
        raise DataError(f"{argument} must be one label for each row, not a vector.")
    else:
        check_exact(column)
        column = column + 0.0  # Adding zero turns -0.0 into 0.0.
    return keys_of(column) if used is None else keys_of(column)[used]


def label_codes(argument: str, column: Column) -> Array:
    """A code from 0 for each label of a whole column, or -1 for a gap. Some may be unused."""
    if isinstance(column, Factor):
        return column.trimmed().codes.astype(np.intp)
    if column.ndim > 1 or column.dtype == object:
        raise DataError(f"{argument} must be one label for each row, not a vector.")
    if column.dtype.kind == "i" and (offsets := offsets_from_least(column)):
        return offsets.codes
    check_exact(column)
    codes, _ = close_whole_numbers(column) or pd.factorize(np.asarray(column))
    return np.asarray(codes)


class GroupSums(NamedTuple):
    keys: Array  # In order of first appearance.
    sums: Array  # A row for each quantity, a column for each group.

    @staticmethod
    def of(keys: Array, quantities: Array) -> "GroupSums":
        codes, distinct = pd.factorize(keys)
        sums = [np.bincount(codes, quantity, len(distinct)) for quantity in quantities]
        return GroupSums(np.asarray(distinct), np.reshape(sums, (len(quantities), len(distinct))))

    def merge(self, other: "GroupSums") -> "GroupSums":
        keys = np.concatenate([self.keys, other.keys])
        return GroupSums.of(keys, np.concatenate([self.sums, other.sums], axis=1))
