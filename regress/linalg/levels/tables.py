"""The cross-products of the effects' dummies: the weight of each pair of levels."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import scipy

from regress.arrays import Array
from regress.data.passes import Plan, ask
from regress.data.piles import Entries, Pile
from regress.data.threads import map_if_long
from regress.linalg.levels.sums import CodedRows

# A row for each level of one effect, and a column for each of another. It is a SciPy CSR array,
# or a NumPy array if few of its cells are empty.
PairTable = Any
PairTables = dict[tuple[int, int], PairTable]  # The effect with more levels comes first.
_SMALL_TABLE = 30_000


def by_size(sizes: Sequence[int]) -> list[int]:
    return sorted(range(len(sizes)), key=lambda at: -sizes[at])


def tabulate(sizes: Sequence[int], is_stream: bool) -> Plan[PairTables]:
    """A plan whose blocks are `CodedRows`."""
    shapes = {(a, b): (sizes[a], sizes[b]) for a, b in combinations(by_size(sizes), 2)}

    def summarise(rows: CodedRows) -> list[Pile]:
        codes, weights = rows
        if weights is not None and not weights.all():
            codes, weights = [each[weights > 0] for each in codes], weights[weights > 0]
        # Without weights, a view of a single 1 takes no memory.
        amounts, piles = np.broadcast_to(1.0, len(codes[0])) if weights is None else weights, []
        for (first, second), shape in shapes.items():
            entries = [codes[first], codes[second], amounts]
            piles.append(Pile.of(partial(_combined, shape) if is_stream else None, entries))
        return piles

    if not shapes:
        return {}
    piles = yield from ask(summarise, lambda left, right: list(map(Pile.merge, left, right)))
    each = list(zip(shapes.values(), piles))
    tables = map_if_long(lambda pair: _table(pair[0], pair[1]), each, piles[0].size)
    return dict(zip(shapes, tables))


def entries_of(table: PairTable) -> list[Array]:
    """The row, the column and the value of each cell that is not empty."""
    if isinstance(table, np.ndarray):
        rows, columns = table.nonzero()
        return [rows, columns, table[rows, columns]]
    cells = table.tocoo()
    return [cells.row, cells.col, cells.data]


def _table(shape: tuple[int, int], pile: Pile) -> PairTable:
    if shape[0] * shape[1] <= max(4 * pile.size, _SMALL_TABLE):
        table = np.zeros(shape[0] * shape[1])
        for rows, columns, weights in pile.pieces:
            np.add.at(table, np.multiply(rows, shape[1], dtype=np.intp) + columns, weights)
        return table.reshape(shape)
    *codes, amounts = zip(*pile.pieces)
    places = tuple(np.concatenate(each, dtype=np.int32) for each in codes)
    return scipy.sparse.csr_array((np.concatenate(amounts), places), shape=shape)


def _combined(shape: tuple[int, int], pile: Pile) -> Entries:
    return entries_of(_table(shape, pile))
