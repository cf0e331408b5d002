"""The cross-products of the effects' dummies, which are the weights of levels and of their pairs.

Each row has a code for each effect. One more code than there are levels marks a row without weight.
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.data.passes import Plan, ask
from regress.data.piles import Entries, Pile
from regress.data.threads import map_if_long

# A row for each level of one effect, and a column for each of another. It is a SciPy CSR array,
# or a NumPy array if few of its cells are empty.
PairTable = Any
# For each effect, an array whose last axis has an entry for each level.
ByLevel = list[Array]
_SMALL_TABLE = 30_000


class CodedRows(NamedTuple):
    codes: list[Array]
    weights: Array | None


class LevelTables(NamedTuple):
    counts: ByLevel  # Of the rows that have weight.
    weights: ByLevel
    pairs: dict[tuple[int, int], PairTable]  # The effect with more levels comes first.


def by_size(sizes: Sequence[int]) -> list[int]:
    return sorted(range(len(sizes)), key=lambda at: -sizes[at])


def level_sums(sizes: Sequence[int], rows: CodedRows, columns: Array) -> ByLevel:
    """The weighted sum of each column within each level."""
    weighted = columns if rows.weights is None else columns * rows.weights
    return [
        np.array([np.bincount(codes, column, size + 1)[:size] for column in weighted], np.float64)
        for codes, size in zip(rows.codes, sizes)
    ]


def add_by_level(left: ByLevel, right: ByLevel) -> ByLevel:
    return list(map(np.add, left, right))


def for_each_row(by_level: ByLevel, codes: Sequence[Array]) -> Array:
    """The sum of each row's effects."""
    total: Array = by_level[0].take(codes[0], axis=-1)
    for values, own in zip(by_level[1:], codes[1:]):
        total += values.take(own, axis=-1)
    return total


def tabulate(sizes: Sequence[int]) -> Plan[LevelTables]:
    """A plan whose blocks are `CodedRows`."""
    pairs = list(combinations(by_size(sizes), 2))
    shapes = [(sizes[first], sizes[second]) for first, second in pairs]

    def summarise(rows: CodedRows) -> tuple[ByLevel, list[Pile]]:
        codes, weights = rows
        if weights is not None and not weights.all():
            codes, weights = [each[weights > 0] for each in codes], weights[weights > 0]
        totals = [np.bincount(own, None, size) for own, size in zip(codes, sizes)]
        if weights is not None:
            totals += [np.bincount(own, weights, size) for own, size in zip(codes, sizes)]
        # Without weights, a view of a single 1 takes no memory.
        amounts = np.broadcast_to(1.0, len(codes[0])) if weights is None else weights
        return totals, [
            Pile.of(partial(_combined, shape), [codes[first], codes[second], amounts])
            for (first, second), shape in zip(pairs, shapes)
        ]

    def merge(left: Any, right: Any) -> tuple[ByLevel, list[Pile]]:
        return add_by_level(left[0], right[0]), list(map(Pile.merge, left[1], right[1]))

    totals, piles = yield from ask(summarise, merge)
    tables = map_if_long(
        lambda at: _table(shapes[at], piles[at].joined()), range(len(pairs)), totals[0].sum()
    )
    weights = [each.astype(np.float64) for each in totals[-len(sizes) :]]
    return LevelTables(totals[: len(sizes)], weights, dict(zip(pairs, tables)))


def entries_of(table: PairTable) -> Entries:
    """The row, the column and the value of each cell that is not empty."""
    if isinstance(table, np.ndarray):
        rows, columns = table.nonzero()
        return [rows, columns, table[rows, columns]]
    cells = table.tocoo()
    return [cells.row, cells.col, cells.data]


def _table(shape: tuple[int, int], entries: Entries) -> PairTable:
    rows, columns, weights = entries
    if shape[0] * shape[1] <= max(4 * len(rows), _SMALL_TABLE):
        cells = np.multiply(rows, shape[1], dtype=np.intp)
        cells += columns
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
    places = rows.astype(np.int32), columns.astype(np.int32)
    return scipy.sparse.csr_array((np.ascontiguousarray(weights), places), shape=shape)


def _combined(shape: tuple[int, int], entries: Entries) -> Entries:
    return entries_of(_table(shape, entries))
