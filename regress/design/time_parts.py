"""Parts and folds that go forward in time, and never divide the rows of one time."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.block import PART, Block, Rows
from regress.data.columns import Days, as_factor, code_type, in_zone
from regress.data.parts import Folds, assign_folds, check_fold_count, ends_of_parts
from regress.data.passes import ask
from regress.data.strata import Strata, assign_strata
from regress.errors import DataError, first_few
from regress.transforms.timing import Timing, read_times


class Times(NamedTuple):
    """The distinct times of some rows, in order."""

    name: str
    distinct: Array
    counts: Array

    @staticmethod
    def of(name: str, rows: Rows) -> "Times":
        def count(block: Block) -> list[tuple[Array, Array, Array]]:
            times = _times(name, block)
            return [(*np.unique(np.asarray(times), return_counts=True), times[:0].copy())]

        values, counts, kinds = zip(*rows.select([name]).run(ask(count, list.__add__)))
        distinct, codes = np.unique(np.concatenate(values), return_inverse=True)
        if isinstance(kinds[-1], Days):
            distinct = in_zone(distinct, getattr(kinds[-1], "zone", None))
        return Times(name, distinct, np.bincount(codes, np.concatenate(counts)))

    def span(self, start: int = 0, stop: int | None = None) -> str:
        ends = as_factor(self.distinct[start:stop][[0, -1]])
        return " to ".join(ends.levels)

    def cut(self, rows: Rows, ends: Array) -> tuple[Rows, list[str]]:
        """The rows with a column of parts that end at these positions, and the span of each."""
        firsts = np.asarray(self.distinct[ends[:-1]])
        rows = rows.select([*rows.selected, self.name])
        spans = list(map(self.span, [0, *ends[:-1]], ends))
        return rows.with_column(PART, partial(_part_by_time, self.name, firsts)), spans


def parts_in_time(rows: Rows, time: str, sizes: Sequence[float]) -> tuple[Rows, list[str]]:
    times = Times.of(time, rows)
    if len(times.distinct) < len(sizes):
        raise DataError(f"{len(times.distinct)} times are too few for {len(sizes)} parts.")
    return times.cut(rows, ends_of_parts(times.counts, np.cumsum(sizes) / sum(sizes)))


def choose_folds(
    rows: Rows,
    folds: Any,
    seed: int,
    groups: Any,
    timing: Timing | None,
    strata: Strata | None = None,
    may_be_fewer: bool = False,
) -> tuple[Rows, Folds, list[str]]:
    """The rows with a column of folds and, if those go forward in time, the span of each part.

    Given a time, a count of folds is scikit-learn's `TimeSeriesSplit` on the distinct times.
    """
    if strata is not None:
        check_fold_count(folds, rows)
        return assign_strata(rows, [1] * folds, seed, strata), Folds(int(folds)), []
    if timing is None or not isinstance(folds, int | np.integer):
        return *assign_folds(rows, folds, seed, groups), []
    refuse_groups(groups)
    check_fold_count(min(int(folds), 2), rows)
    times = Times.of(timing.time, rows)
    count = len(times.distinct)
    folds = max(min(folds, count - 1), 2) if may_be_fewer else folds
    if count <= folds:
        raise DataError(f"{count:,} times are too few for {folds:,} folds that go forward in time.")
    rows, spans = times.cut(rows, count - count // (folds + 1) * np.arange(folds, -1, -1))
    return rows, Folds(int(folds) + 1, is_forward=True), spans


def refuse_groups(groups: Any) -> None:
    if groups is not None:
        raise ValueError(
            "time= cuts all the series at the same times, so it cannot keep groups= whole. "
            "To hold out whole series, pass their column as folds= to cross_validate."
        )


def refuse_leak(lags_of_response: list[str]) -> None:
    if lags_of_response:
        raise DataError(
            f"with {first_few(dict.fromkeys(lags_of_response))}, a held-out response would be "
            "among the predictors of the training rows, and the scores would flatter. Hold out "
            "later times, with time= and a count of folds, or whole units."
        )


def _times(name: str, block: Block) -> Array:
    times = read_times(name, block.columns[name])
    if (missing := np.isnan(times)).any():
        raise DataError(f"time is missing in {block.describe(missing)}; every row needs one.")
    return times


def _part_by_time(name: str, firsts: Array, block: Block) -> Array:
    parts = np.searchsorted(firsts, np.asarray(_times(name, block)), side="right")
    return parts.astype(code_type(len(firsts) + 1))
