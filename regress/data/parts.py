"""Assigning rows to parts: training, validation and test, or the folds of a cross-validation.

A row's part depends only on the seed, its position and the number of rows. So it is the same in
memory and in a stream, whatever the number of files and workers.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import PART, Block, Rows
from regress.data.columns import code_type, with_hash_table
from regress.data.groups import GroupSums, group_keys
from regress.data.passes import ask
from regress.data.sources import attached
from regress.errors import DataError

_RUN = 2**16


class Folds(NamedTuple):
    """How the parts of the rows are used in a cross-validation."""

    parts: int = 1
    is_forward: bool = False  # Whether the parts are in order of time, and only earlier ones train.

    @property
    def held_out(self) -> range:
        return range(self.is_forward, self.parts)

    def trains(self, fold: int, block: Block) -> Array:
        """The rows that are fitted while this fold is held out."""
        return self.is_training(fold, np.asarray(block.columns[PART]))

    def is_training(self, fold: int, parts: Array) -> Array:
        """Which of these parts are fitted while this fold is held out."""
        return np.asarray(parts < fold if self.is_forward else parts != fold)


NO_FOLDS = Folds()


def assign_parts(
    rows: Rows, sizes: Sequence[float], seed: int, shuffle: bool = True, groups: Any = None
) -> Rows:
    """The rows with a column of parts in these proportions."""
    shares = np.cumsum(sizes, dtype=np.float64) / sum(sizes)
    check_seed(seed)
    if groups is not None:
        return _assign_groups(rows, shares, seed if shuffle else None, groups)
    rows, count = rows.numbered()
    ends = np.floor(shares * count + 0.5).astype(np.int64)
    check_part_sizes(np.diff(ends, prepend=0))
    return rows.with_column(PART, partial(_by_position, ends, [seed] if shuffle else None))


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ValueError(f"seed must be a whole number from 0; got {seed!r}.")


def check_part_sizes(sizes: Array) -> None:
    if not sizes.all():
        raise DataError(f"{sizes.sum():,} rows are too few for {len(sizes)} parts of these sizes.")


def check_fold_count(folds: int, rows: Rows) -> None:
    if folds < 2:
        raise ValueError(f"folds must be at least 2; got {folds!r}.")
    if folds > rows.size_hint():
        raise DataError(f"{rows.size_hint():,} rows are too few for {folds:,} folds.")


def assign_folds(rows: Rows, folds: Any, seed: int, groups: Any = None) -> tuple[Rows, Folds]:
    """The rows with a column of folds."""
    if isinstance(folds, int | np.integer):
        check_fold_count(int(folds), rows)
        return assign_parts(rows, [1] * int(folds), seed, groups=groups), Folds(int(folds))
    if isinstance(folds, float | None):
        raise ValueError(f"folds must be a whole number or a label for each row; got {folds!r}.")
    if groups is not None:
        raise ValueError("give either groups or a fold for each row, not both.")
    rows, name, found = _find_groups("folds", rows, folds)
    if len(found.keys) < 2:
        raise DataError("folds must hold at least two different labels.")
    labelled = _by_group("folds", rows, name, found, np.arange(len(found.keys)))
    return labelled, Folds(len(found.keys))


def number_rows(rows: Rows) -> Rows:
    """Put each row in a part of its own, as leave-one-out needs."""
    return rows.numbered()[0].with_column(PART, _positions)


def in_part(part: int, block: Block) -> Array:
    return np.asarray(block.columns[PART] == part)


def _positions(block: Block) -> Array:
    return np.arange(block.start, block.start + block.size)


def _by_position(ends: Array, seeds: list[int] | None, block: Block) -> Array:
    return parts_at(ends, seeds, block.start, block.size)


def parts_at(ends: Array, seeds: list[int] | None, start: int, size: int) -> Array:
    """The parts of a run of rows. Without seeds, part k is the rows up to position `ends[k]`."""
    if seeds is None or not size:
        positions = np.arange(start, start + size)
        return np.searchsorted(ends, positions, side="right").astype(code_type(len(ends)))
    # Shuffling all the rows would need memory for them all. Instead the rows are cut into runs,
    # and run r gets every `runs`-th entry of the unshuffled parts, starting from entry r. Each run
    # is then shuffled by itself, so the parts keep their exact sizes.
    count = int(ends[-1])
    runs = -(-count // _RUN)
    shortest, longer = divmod(count, runs)
    starts = np.arange(runs + 1) * shortest + np.minimum(np.arange(runs + 1), longer)
    first, last = np.searchsorted(starts, [start, start + size - 1], "right") - 1
    shuffled = []
    for run in range(first, last + 1):
        sizes = np.diff(-(-(ends - run) // runs), prepend=0)
        parts = np.repeat(np.arange(len(ends)), sizes)
        shuffled.append(np.random.default_rng([*seeds, run]).permutation(parts))
    skipped = start - starts[first]
    return np.concatenate(shuffled)[skipped : skipped + size].astype(code_type(len(ends)))


def _assign_groups(rows: Rows, shares: Array, seed: int | None, groups: Any) -> Rows:
    rows, name, found = _find_groups("groups", rows, groups)
    count, parts = len(found.keys), len(shares)
    if count < parts:
        raise DataError(f"{count} groups are too few for {parts} parts.")
    order = np.arange(count) if seed is None else np.random.default_rng(seed).permutation(count)
    ends = ends_of_parts(found.sums[0, order], shares)
    part_of_group = np.empty(count, np.intp)
    part_of_group[order] = np.searchsorted(ends, np.arange(count), side="right")
    return _by_group("groups", rows, name, found, part_of_group)


def ends_of_parts(sizes: Array, shares: Array) -> Array:
    """Where to cut a sequence of groups of these sizes, to come near these cumulative shares."""
    # A group goes to the part in which its middle row would fall.
    ends = np.searchsorted(np.cumsum(sizes) - sizes / 2, shares * sizes.sum())
    # However uneven the groups, each part gets at least one.
    least = np.arange(1, len(shares) + 1)
    spare = len(sizes) - len(shares)
    return np.asarray(np.clip(np.maximum.accumulate(ends - least), 0, spare) + least)


def count_groups(rows: Rows, groups: Any) -> int:
    return len(_find_groups("groups", rows, groups)[2].keys)


def _find_groups(argument: str, rows: Rows, given: Any) -> tuple[Rows, str, GroupSums]:
    rows, name = attached(argument, given, rows)

    def count(block: Block) -> GroupSums:
        keys = group_keys(argument, block.columns[name], block)
        return GroupSums.of(keys, np.ones((1, block.size)))

    return rows, name, rows.run(ask(count, GroupSums.merge))


def _by_group(argument: str, rows: Rows, name: str, found: GroupSums, parts: Array) -> Rows:
    index = with_hash_table(pd.Index(found.keys))
    parts = parts.astype(code_type(int(parts.max())))
    return rows.with_column(PART, partial(_look_up, argument, name, index, parts))


def _look_up(argument: str, name: str, index: Any, parts: Array, block: Block) -> Array:
    return np.asarray(parts[index.get_indexer(group_keys(argument, block.columns[name], block))])
