"""A run of rows, and the interface of everything that yields them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from regress.arrays import Array
from regress.data import blas
from regress.data.columns import Column
from regress.data.intake import library_of
from regress.data.passes import Pass, Plan, Result, run_plan
from regress.data.timeline import Timeline
from regress.data.vectors import Vectors
from regress.errors import first_few

SAMPLE_ROWS = 2048
SAMPLED_FROM = 2**17  # A table of fewer rows is its own sample.
# The columns that the package adds have names that no formula can spell by accident.
WEIGHTS, PART, ROW = "\0weights", "\0part", "\0row"
# Values given as offset= become a column of this name.
OFFSET = ".offset"


class Past(NamedTuple):
    """How a block reaches earlier rows. Its column `ROW` has its positions in the whole table."""

    timeline: Timeline
    block_at: Callable[[Array, Sequence[str]], "Block"]  # It takes positions and column names.


@dataclass(slots=True)
class Block:
    columns: dict[str, Column]
    size: int
    start: int  # The position of the first row among all the rows.
    labels: Callable[[Array], Iterable[Hashable]]  # Gives the user's labels for some positions.
    past: Past | None = None

    def with_columns(self, columns: dict[str, Column]) -> "Block":
        return Block(self.columns | columns, self.size, self.start, self.labels, self.past)

    def take(self, rows: Array) -> "Block":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Block(columns, len(rows), self.start, lambda at: self.labels(rows[at]), self.past)

    def slice(self, start: int, stop: int) -> "Block":
        stop = min(stop, self.size)
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        return Block(
            columns, stop - start, self.start + start, lambda at: self.labels(at + start), self.past
        )

    def earlier(self, lags: Sequence[int], names: Sequence[str]) -> Iterator[tuple["Block", Array]]:
        """For each lag, these columns as they were that many periods before, and who has none.

        A row with no such predecessor stands in for it, so that every value can be evaluated.
        """
        assert self.past is not None
        rows = np.asarray(self.columns[ROW])
        for before in self.past.timeline.rows_before(rows, lags):
            is_absent = before < 0
            np.copyto(before, rows, where=is_absent)
            yield self.past.block_at(before, names), is_absent

    def describe(self, rows: Array) -> str:
        """Name the first of the rows that a mask picks out, for an error message."""
        at = np.flatnonzero(rows)[:6]
        return f"{'rows' if len(at) > 1 else 'row'} {first_few(self.labels(at))}"


class Rows(ABC):
    """Rows in memory or in a stream. Every method leaves `self` unchanged."""

    names: Sequence[str]
    data: Any  # The user's own object.
    block_size: int | None = None  # Unless this is set, it follows from the width of the work.

    @property
    def names_for_dot(self) -> list[str]:
        """The columns that `.` stands for. An index is not one, even if stored in a file."""
        schema = self.data.schema if library_of(self.data) == "pyarrow" else None
        stored = (getattr(schema, "pandas_metadata", None) or {}).get("index_columns", [])
        return [
            name
            for name in self.names
            if name not in (*stored, OFFSET)
            and not name.startswith(("__index_level_", "__null_dask_index_"))
        ]

    @property
    @abstractmethod
    def selected(self) -> list[str]:
        """The user's columns that the blocks hold."""

    @abstractmethod
    def select(self, names: Iterable[str]) -> Self:
        """The same rows, with blocks that hold these columns and any added by `with_column`."""

    @abstractmethod
    def where(self, keep: Callable[[Block], Array]) -> Self:
        """The rows for which `keep` gives True."""

    @abstractmethod
    def with_column(self, name: str, compute: Callable[[Block], Array]) -> Self:
        """The same rows, with one more column that is computed from each block."""

    @abstractmethod
    def numbered(self) -> tuple[Self, int]:
        """The same rows, with blocks whose `start` can be relied on, and their count."""

    @abstractmethod
    def serve(self, request: Pass) -> Any:
        """Carry out one pass."""

    def run(self, plan: Plan[Result]) -> Result:
        with self.using_cores():
            return run_plan(plan, self.serve)

    def in_blocks_of(self, size: int | None) -> Self:
        return self._with(block_size=size)

    def count(self) -> int:
        return self.numbered()[1]

    def using_cores(self) -> AbstractContextManager[object]:
        """A context for a job of several passes, which keeps BLAS to one thread between them."""
        return blas.single_threaded()

    def size_hint(self) -> float:
        """An upper bound on the number of rows that is known without reading them."""
        return float("inf")

    def _with(self, **changes: object) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed


def column_named(name: str, block: Block) -> Column:
    return block.columns[name]


def vector_width(columns: Mapping[str, Column]) -> int:
    """The room that one row's vectors need in a block, where they are both stacked and packed."""
    return 2 * sum([column.width for column in columns.values() if isinstance(column, Vectors)])


def block_rows(width: int) -> int:
    """The rows in a block: enough to outweigh Python's overhead, and few enough for the cache.

    This depends on nothing about the machine, so every machine adds up the same blocks.
    """
    # The overhead is paid for each column, so wide blocks are allowed to outgrow the cache.
    rows = max(2**20 // max(width, 1), min(5 * 2**20 // max(width, 1), 2**15))
    return min(max(rows // 1024 * 1024, 2048), 2**16)
