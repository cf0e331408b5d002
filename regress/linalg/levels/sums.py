"""Sums by level, which merge over blocks without each block paying for every level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regress.arrays import Array

# For each effect, an array whose last axis has an entry for each level.
ByLevel = list[Array]
Columns = Sequence[Array | None]  # None stands for a column of ones.


class CodedRows(NamedTuple):
    """Each row has a code for each effect. The code after the last marks a row without weight."""

    codes: list[Array]
    weights: Array | None


class LevelSums(NamedTuple):
    """The sums for one effect. A block of sorted rows covers only a short run of its levels."""

    size: int
    runs: tuple[tuple[int, Array], ...]  # The first level of each, and a row for each quantity.

    @staticmethod
    def of(size: int, codes: Array, weights: Array | None, columns: Columns) -> "LevelSums":
        """The weighted sum of each column within each level."""
        first = int(codes.min()) if len(codes) else 0
        places = codes - first if first else codes
        sums = np.empty((len(columns), int(codes.max(initial=0)) + 1 - first))
        for own, column in zip(sums, columns):
            if weights is not None:
                column = weights if column is None else column * weights
            own[:] = np.bincount(places, column, 1)
        return LevelSums(size, ((first, sums),))

    def merge(self, other: "LevelSums") -> "LevelSums":
        both = LevelSums(self.size, self.runs + other.runs)
        is_long = sum(sums.shape[1] for _, sums in both.runs) > 4 * self.size
        return LevelSums(self.size, ((0, both.total()),)) if is_long else both

    def total(self) -> Array:
        total = np.zeros((len(self.runs[0][1]), self.size))
        for first, sums in self.runs:
            total[:, first : first + sums.shape[1]] += sums[:, : self.size - first]
        return total


def sum_by_level(sizes: Sequence[int], rows: CodedRows, columns: Columns) -> list[LevelSums]:
    return [LevelSums.of(n, codes, rows.weights, columns) for n, codes in zip(sizes, rows.codes)]


def merge_each(left: list[LevelSums], right: list[LevelSums]) -> list[LevelSums]:
    return list(map(LevelSums.merge, left, right))


def totals(sums: list[LevelSums]) -> ByLevel:
    return [each.total() for each in sums]


def for_each_row(by_level: ByLevel, codes: Sequence[Array]) -> Array:
    """The sum of each row's effects."""
    total: Array = by_level[0].take(codes[0], axis=-1)
    for values, own in zip(by_level[1:], codes[1:]):
        total += values.take(own, axis=-1)
    return total
