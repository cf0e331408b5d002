"""Folds from a scikit-learn splitter, whose held-out sets may overlap or leave rows unused."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from regress.arrays import Array
from regress.data.block import PART, Block, Rows
from regress.data.columns import Column, Factor, code_type, is_missing
from regress.data.groups import group_keys
from regress.data.parts import Folds
from regress.data.sources import attached
from regress.data.table import Table
from regress.design.classes import Classes
from regress.design.time_parts import Times
from regress.errors import DataError
from regress.limits import check_refits
from regress.transforms.timing import read_times


@dataclass(frozen=True)
class Splits:
    """The positions of each fold's rows. A row's part is then its own position."""

    training: list[Array | None]  # None stands for all the rows that are not held out.
    tested: list[Array]
    is_forward: bool  # Whether every fold's training rows come before its held-out ones.

    @property
    def held_out(self) -> range:
        return range(len(self.tested))

    @property
    def repeats(self) -> float:
        """How many folds hold out a row, on average."""
        every = np.concatenate(self.tested)
        return len(every) / len(np.unique(every))

    def trains(self, fold: int, block: Block) -> Array:
        training, positions = self.training[fold], np.asarray(block.columns[PART])
        return (
            ~np.isin(positions, self.tested[fold])
            if training is None
            else np.isin(positions, training)
        )

    def held_out_of(self, block: Block) -> Iterator[tuple[int, Block]]:
        for fold, tested in enumerate(self.tested):
            if len(rows := np.flatnonzero(np.isin(np.asarray(block.columns[PART]), tested))):
                yield fold, block.take(rows)


def is_splitter(folds: object) -> bool:
    if isinstance(folds, list | tuple):
        return bool(folds) and isinstance(folds[0], tuple | list) and np.ndim(folds[0][0]) == 1
    return hasattr(folds, "get_n_splits") or isinstance(folds, Iterator)


def apply_splitter(
    table: Table, splitter: Any, response: Column, groups: Any, time: str | None
) -> tuple[Rows, Folds | Splits]:
    """The rows with a column of parts. Given a time, `TimeSeriesSplit` cuts the distinct times."""
    labels, units = None, None
    if groups is not None:
        table, name = attached("groups", groups, table)
        block = table.block(0, table.size)
        keys = group_keys("groups", block.columns[name], block)
        labels = _labels(block.columns[name])
    times = None if time is None else _ranks_in_time(table, time)
    pairs: Iterable[tuple[Any, Any]] = splitter
    if hasattr(splitter, "get_n_splits"):
        units = times if _is_a(splitter, "TimeSeriesSplit") else None
        arguments = [np.zeros((table.size, 1)), _labels(response), labels]
        if units is not None:
            arguments = [np.zeros((units.max() + 1, 1)), None, None]
        check_refits(splitter.get_n_splits(*arguments))
        pairs = splitter.split(*arguments)
    training: list[Array | None] = []
    tested, is_forward = [], times is not None
    for pair in pairs:
        fitted, held = (_mask(positions, table.size, units) for positions in pair)
        if (fitted & held).any() or not (fitted.any() and held.any()):
            raise DataError("each fold needs training rows, and other rows to hold out.")
        if groups is not None and np.isin(keys[held], keys[fitted]).any():
            raise DataError("this splitter divides a group. Use one that keeps groups whole.")
        is_forward = is_forward and times is not None and times[fitted].max() < times[held].min()
        training.append(None if (fitted | held).all() else np.flatnonzero(fitted))
        tested.append(np.flatnonzero(held))
    if len(tested) < 2:
        raise ValueError("folds must give at least two splits. For one, use compare().")
    return _with_parts(table, Splits(training, tested, bool(is_forward)))


def _with_parts(table: Table, splits: Splits) -> tuple[Rows, Folds | Splits]:
    """Splits that hold each row out once become plain folds, whose fits can share their work."""
    tested = splits.tested
    is_partition = splits.repeats == 1 and sum(map(len, tested)) == table.size
    if not (is_partition and all(each is None for each in splits.training)):
        return table.with_values(PART, np.arange(table.size)), splits
    parts = np.empty(table.size, code_type(len(tested)))
    for fold, positions in enumerate(tested):
        parts[positions] = fold
    return table.with_values(PART, parts), Folds(len(tested))


def has_fixed_positions(splitter: Any) -> bool:
    return not hasattr(splitter, "get_n_splits") or _is_a(splitter, "PredefinedSplit")


def _is_a(splitter: Any, name: str) -> bool:
    return any(each.__name__ == name for each in type(splitter).__mro__)


def _mask(positions: Any, size: int, units: Array | None) -> Array:
    positions, mask = np.asarray(positions), np.zeros(size, bool)
    try:
        mask[positions] = True
    except IndexError:
        raise DataError(f"a fold must list positions among the {size:,} rows.") from None
    if positions.dtype != bool and np.count_nonzero(mask) < len(positions):
        raise DataError("a fold lists a row twice, as a bootstrap does. Each may be listed once.")
    return mask if units is None else mask[units]


def _labels(column: Column) -> Array:
    """The values as the user's own code would see them, so that the splits are the same."""
    if isinstance(column, Factor):
        column = column.trimmed()
        labels = Classes.of(column.levels, column).labels
        # Missing values, whose code is -1, count as one more class.
        return np.append(labels.argsort().argsort(), len(labels))[column.codes]
    values = np.asarray(column)
    return np.where(is_missing(values), np.nanmax(values, initial=0) + 1, values)


def _ranks_in_time(table: Table, time: str) -> Array:
    distinct = np.asarray(Times.of(time, table).distinct)
    column = table.select([time]).block(0, table.size).columns[time]
    return np.searchsorted(distinct, np.asarray(read_times(time, column)))
