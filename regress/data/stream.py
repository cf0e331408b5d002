"""Rows that are read afresh for each pass, a chunk at a time."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import SAMPLE_ROWS, Block, Rows, block_rows
from regress.data.groups import keys_of
from regress.data.passes import Pass
from regress.data.table import Table, check_unique
from regress.errors import DataError, did_you_mean

# A stage takes the number of a chunk and its rows so far.
Stage = Callable[[int, Block], Block]


class ChunkSummary(NamedTuple):
    """The summary of some chunks, with what is needed to see that they have not changed."""

    summary: Any
    checksums: dict[str, int]
    sizes: list[int]  # Of each chunk, after the stages.


class Stream(Rows):
    def __init__(self, data: Any, names: Sequence[str]) -> None:
        self.data = data
        self.names = [str(name) for name in names]
        self.wanted: list[str] = []
        self.stages: list[Stage] = []
        self.staged: list[str] = []  # The columns that the stages read.
        self.is_numbered = False
        # The first chunk with rows, kept from one glance to the next and dropped by a full pass.
        self._glanced: tuple[list[str], int, Any] | None = None
        self.known_size: int | None = None
        # Shared by everything derived from this stream, so that any two passes are compared.
        self.checksums: dict[str, int] = {}

    @abstractmethod
    def fold_chunks(
        self, read: Callable[[int, Any], ChunkSummary], merge: Callable[..., ChunkSummary]
    ) -> Any:
        """Merge `read(number, frame)` over every chunk, in order; there is at least one."""

    @abstractmethod
    def first_answer(self, look: Callable[[int, Any], tuple[bool, Any]]) -> Any:
        """Try the chunks in turn until `look` is content, and give its last answer."""

    @abstractmethod
    def map_lazily(
        self, work: Callable[[Table], pd.DataFrame], names: list[str], keep_columns: bool = False
    ) -> Any:
        """A lazy frame of this stream's own kind, with `work`'s numbers for each chunk.

        With `keep_columns`, they follow all the source's columns and replace any of their names.
        A query need not give its rows in the same order twice, so this is the only safe way to
        put the numbers beside their rows.
        """

    @property
    def selected(self) -> list[str]:
        return self.wanted

    @property
    def needed(self) -> list[str]:
        # Counting rows takes some column.
        return list(dict.fromkeys([*self.wanted, *self.staged])) or list(self.names[:1])

    def select(self, names: Iterable[str]) -> Self:
        wanted = [name for name in dict.fromkeys(names) if not name.startswith("\0")]
        for name in wanted:
            if name not in self.names:
                raise DataError(f"the data has no column {name!r}.{did_you_mean(name, self.names)}")
            check_unique(name, self.names, len(set(self.names)))
        return self._with(wanted=wanted)

    def where(self, keep: Callable[[Block], Array]) -> Self:
        return self._then(partial(_filter, keep))._with(known_size=None)

    def with_column(self, name: str, compute: Callable[[Block], Array]) -> Self:
        return self._then(partial(_add_column, name, compute))

    def numbered(self) -> tuple[Self, int]:
        sizes = self.select([])._read(Pass(_nothing, _nothing)).sizes
        starts = [0, *accumulate(sizes)]
        stages = [*self.stages, partial(_renumber, starts)]
        return self._with(stages=stages, is_numbered=True, known_size=starts[-1]), starts[-1]

    def count(self) -> int:
        return self.known_size if self.known_size is not None else super().count()

    def serve(self, request: Pass) -> Any:
        if request.merge is None:
            return self.first_answer(partial(_look, self._prepare(), request.summarise))
        return self._read(request).summary

    def _read(self, request: Pass) -> ChunkSummary:
        read = partial(_read_chunk, self._prepare(), request, self.is_numbered)
        reading: ChunkSummary = self.fold_chunks(
            read, partial(_merge_readings, request.merge or _nothing)
        )
        for name, checksum in reading.checksums.items():
            if self.checksums.setdefault(name, checksum % 2**64) != checksum % 2**64:
                raise _changed(name)
        return reading

    def _prepare(self) -> Callable[[int, Any], tuple[Block, Block]]:
        return partial(_prepare, self.needed, self.stages)

    def _then(self, stage: Stage) -> Self:
        return self._with(stages=[*self.stages, stage], staged=self.needed)

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed


def _changed(what: str) -> DataError:
    return DataError(
        f"the source changed between two readings ({what} differs), so no result can be trusted. "
        "Write it to files that stay as they are, in a fixed order, and fit again."
    )


def _nothing(*_: Any) -> None:
    return None


def _filter(keep: Callable[[Block], Array], number: int, block: Block) -> Block:
    mask = keep(block)
    return block if mask.all() else block.take(np.flatnonzero(mask))


def _add_column(name: str, compute: Callable[[Block], Array], number: int, block: Block) -> Block:
    return Block(block.columns | {name: compute(block)}, block.size, block.start, block.labels)


def _renumber(starts: list[int], number: int, block: Block) -> Block:
    if number + 1 >= len(starts) or starts[number + 1] - starts[number] != block.size:
        raise _changed("the number of rows")
    return Block(block.columns, block.size, starts[number], block.labels)


def _prepare(names: list[str], stages: list[Stage], number: int, frame: Any) -> tuple[Block, Block]:
    """A chunk as it was read, and after the stages."""
    table = Table(frame).select(names)
    block = read = table.block(0, table.size)
    if table.given_index is None and number:
        read.labels = lambda at: [f"{row} of chunk {number}" for row in at.tolist()]
    for stage in stages:
        block = stage(number, block)
    return read, block


def _look(
    prepare: Callable[..., tuple[Block, Block]],
    summarise: Callable[[Block], Any],
    number: int,
    frame: Any,
) -> tuple[bool, Any]:
    block = prepare(number, frame)[1]
    if block.size > 4 * SAMPLE_ROWS:
        block = block.take(np.linspace(0, block.size - 1, 4 * SAMPLE_ROWS).astype(np.intp))
    return block.size > 0, summarise(block)


def _read_chunk(
    prepare: Callable[..., tuple[Block, Block]],
    request: Pass,
    ordered: bool,
    number: int,
    frame: Any,
) -> ChunkSummary:
    read, block = prepare(number, frame)
    checksums = {"the number of rows": read.size}
    for name, column in read.columns.items():
        bits = keys_of(column)
        checksums[f"column {name!r}"] = int(bits.sum())
        if ordered:  # Folds go by position, so for them a new order is a change too.
            places = np.arange(1, 2 * read.size, 2, dtype=np.uint64)
            checksums[f"the order of column {name!r}"] = int(bits @ places) * (2 * number + 1)
    step = block_rows(request.width)
    starts = range(0, max(block.size, 1), step)
    summaries = (request.summarise(block.slice(at, at + step)) for at in starts)
    return ChunkSummary(reduce(request.merge or _nothing, summaries), checksums, [block.size])


def _merge_readings(
    merge: Callable[[Any, Any], Any], left: ChunkSummary, right: ChunkSummary
) -> ChunkSummary:
    checksums = {name: total + right.checksums[name] for name, total in left.checksums.items()}
    return ChunkSummary(merge(left.summary, right.summary), checksums, left.sizes + right.sizes)
