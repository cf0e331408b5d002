"""Parts and folds that each hold every class in proportion.

The rows of each class are shared out as if they were all the rows. So a row's part depends only on
the seed and its place within its class, and is the same in memory and in a stream.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import PART, Block, Rows, column_named
from regress.data.columns import Column, Factor, code_type, is_missing
from regress.data.groups import keys_of
from regress.data.parts import check_part_sizes, check_seed, parts_at
from regress.data.passes import ask
from regress.data.sources import attached
from regress.errors import DataError
from regress.limits import MAX_CLASSES

Strata = Callable[[Block], Column]


def strata_named(stratify: Any, rows: Rows) -> tuple[Rows, Strata]:
    """Rows that hold what the user gave as `stratify`, and the function that reads it."""
    if isinstance(stratify, bool):
        raise TypeError('stratify takes the column of classes, as in stratify="species".')
    rows, name = attached("stratify", stratify, rows)
    return rows, partial(column_named, name)


def assign_strata(rows: Rows, sizes: Sequence[float], seed: int | None, strata: Strata) -> Rows:
    """The rows with a column of parts. Without a seed, each class is cut in its order."""
    check_seed(0 if seed is None else seed)
    rows = rows.numbered()[0]
    totals: dict[int, int] = {}  # In order of first appearance.
    earlier: dict[int, dict[int, int]] = {}  # For each block, the rows of its classes before it.
    for start, counts in rows.run(ask(partial(_count, strata), list.__add__)):
        earlier[start] = {key: totals.get(key, 0) for key in counts}
        totals |= {key: earlier[start][key] + count for key, count in counts.items()}
        _check_count(len(totals))
    table = _shared_out(list(totals.values()), np.divide(sizes, sum(sizes)))
    check_part_sizes(table.sum(axis=0))
    plans = {
        key: (np.cumsum(own), None if seed is None else [seed, number])
        for number, (key, own) in enumerate(zip(totals, table))
    }
    return rows.with_column(PART, partial(_parts, strata, plans, earlier, len(sizes)))


def _shared_out(totals: list[int], shares: Array) -> Array:
    """The rows of each class in each part. A class's odd rows go to the parts that are short."""
    table, owed = np.zeros((len(totals), len(shares)), np.int64), np.zeros(len(shares))
    for own, total in zip(table, totals):
        own[:] = np.floor(total * shares + 1e-9)
        fractions = total * shares - own
        owed += fractions
        shortest = np.lexsort([-owed.round(9), fractions < 1e-9])[: total - own.sum()]
        own[shortest] += 1
        owed[shortest] -= 1
    return table


def _classes(strata: Strata, block: Block) -> tuple[Array, list[int]]:
    """Each row's code, and the key of each code. Rows without a class count as one class."""
    column = strata(block)
    if not isinstance(column, Factor) and column.ndim > 1:
        raise DataError("stratify must be one label for each row, not a vector.")
    keys = keys_of(column.trimmed() if isinstance(column, Factor) else column + 0.0)
    codes, distinct = pd.factorize(np.where(is_missing(column), ~np.uint64(0), keys))
    _check_count(len(distinct))
    return codes, np.asarray(distinct).tolist()


def _count(strata: Strata, block: Block) -> list[tuple[int, dict[int, int]]]:
    codes, keys = _classes(strata, block)
    return [(block.start, dict(zip(keys, np.bincount(codes).tolist())))] if block.size else []


def _parts(
    strata: Strata,
    plans: dict[int, tuple[Array, list[int] | None]],
    earlier: dict[int, dict[int, int]],
    count: int,
    block: Block,
) -> Array:
    codes, keys = _classes(strata, block)
    parts = np.empty(block.size, code_type(count))
    for code, key in enumerate(keys):
        members = np.flatnonzero(codes == code)
        parts[members] = parts_at(*plans[key], start=earlier[block.start][key], size=len(members))
    return parts


def _check_count(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise DataError(
            f"stratify has more than {MAX_CLASSES:,} classes, the limit. Cut a number into a few "
            "bins first, as pd.qcut does."
        )
