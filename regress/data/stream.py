"""Rows that are read afresh for each pass, a chunk at a time.

A chunk is whatever the source hands over at once: a row group, a batch or a partition. Filters and
added columns cannot be applied once and for all, so they are kept as stages that each chunk goes
through before it is cut into blocks.
"""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial, reduce
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

import numpy as np

from regress.arrays import Array
from regress.data.block import SAMPLE_ROWS, Block, Rows, block_rows, vector_width
from regress.data.groups import keys_of
from regress.data.passes import Pass, Result
from regress.data.table import Table
from regress.data.threads import fold_in_threads
from regress.data.user_data import check_column
from regress.errors import DataError

CHUNK_ROWS = 2**17

Chunk = object  # This is a frame of the source's own library.
Stage = Callable[[int, Block], Block]  # It takes the number of a chunk, and its rows so far.
ChunkWork = Callable[[int, Chunk], Result]
TableWork = Callable[[Table], Array]  # It gives a row of numbers for each new column.


class _Reading(NamedTuple):
    """The summary of some chunks, with what is needed to see that they have not changed."""

    summary: Any
    checksums: dict[str, int]
    sizes: list[int]  # The number of rows in each chunk after the stages.


class Stream(Rows):
    def __init__(self, data: object, names: Sequence[object]) -> None:
        self.data = data
        self.names = [str(name) for name in names]
        self._selected: list[str] = []
        self._stages: list[Stage] = []
        self._read_by_stages: list[str] = []
        self._is_numbered = False
        self._known_size: int | None = None
        self._sampled: tuple[list[str], int, Chunk] | None = None
        # Every stream derived from this one shares the dict, so any two passes are compared.
        self._checksums: dict[str, int] = {}

    @abstractmethod
    def chunks(self) -> Generator[Chunk]:
        """At least one frame of the needed columns, cut at the same rows each time."""

    def fold_chunks(
        self, work: ChunkWork[Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Merge the results of `work` on every chunk, in order."""
        with closing(self.chunks()) as chunks:
            return fold_in_threads(lambda item: work(*item), merge, enumerate(chunks), None)

    def on_chunk(self, work: ChunkWork[Result], number: int, chunk: Chunk) -> tuple[Result, Chunk]:
        """The result of `work` on one chunk, and that chunk in a form that is quick to reuse."""
        return work(number, chunk), chunk

    @abstractmethod
    def map_lazily(
        self, work: TableWork, names: list[str], keep_columns: bool, labels: Array | None = None
    ) -> Any:
        """A lazy frame of this stream's own kind, with `work`'s numbers for each chunk.

        With `keep_columns`, they follow all the source's columns and replace any of their names.
        A query need not give its rows in the same order twice, so this is the only safe way to
        put the numbers beside their rows. Given `labels`, the numbers are positions among those.
        """

    @property
    def selected(self) -> list[str]:
        return self._selected

    @property
    def needed(self) -> list[str]:
        """The columns to read. Even to count the rows, one of them must be read."""
        return list(dict.fromkeys([*self._selected, *self._read_by_stages])) or list(self.names[:1])

    def select(self, names: Iterable[str]) -> Self:
        selected = [name for name in dict.fromkeys(names) if not name.startswith("\0")]
        for name in selected:
            check_column(name, self.names)
        return self._with(_selected=selected)

    def where(self, keep: Callable[[Block], Array]) -> Self:
        return self._then(partial(_filter, keep))._with(_known_size=None)

    def with_column(self, name: str, compute: Callable[[Block], Array]) -> Self:
        return self._then(lambda _, block: block.with_columns({name: compute(block)}))

    def numbered(self) -> tuple[Self, int]:
        sizes = self.select([])._read(Pass(_nothing, _nothing)).sizes
        starts = [0, *accumulate(sizes)]
        stages = [*self._stages, partial(_renumber, starts)]
        return self._with(_stages=stages, _is_numbered=True, _known_size=starts[-1]), starts[-1]

    def count(self) -> int:
        return super().count() if self._known_size is None else self._known_size

    def serve(self, request: Pass) -> Any:
        if request.merge is None:
            return self._sample(request.summarise)
        return self._read(request).summary

    def _sample(self, summarise: Callable[[Block], Result]) -> Result:
        """Summarise a sample of the first chunk that has any rows.

        A fit asks for several samples in a row, and getting a first chunk can mean running a whole
        query. So that chunk is kept until the next full pass.
        """
        work = partial(_summarise_sample, self.needed, self._stages, summarise)
        at_hand = [self._sampled[1:]] if self._sampled and self._sampled[0] == self.needed else []
        with closing(self.chunks()) as chunks:
            for number, chunk in chain(at_hand, enumerate(chunks)):
                (size, summary), chunk = self.on_chunk(work, number, chunk)
                if size:
                    self._sampled = self.needed, number, chunk
                    break
        return summary

    def _read(self, request: Pass) -> _Reading:
        self._sampled = None
        work = partial(
            _summarise_chunk, self.needed, self._stages, request, self._is_numbered, self.block_size
        )
        merge = partial(_merge_readings, request.merge or _nothing)
        whole: _Reading = self.fold_chunks(work, merge)
        for name, checksum in whole.checksums.items():
            if self._checksums.setdefault(name, checksum % 2**64) != checksum % 2**64:
                raise _changed(name)
        return whole

    def _then(self, stage: Stage) -> Self:
        return self._with(_stages=[*self._stages, stage], _read_by_stages=self.needed)


@contextmanager
def reading(*errors: type[BaseException]) -> Iterator[None]:
    """Report these errors of a file reader as a fault in the data."""
    try:
        yield
    except errors as error:
        raise DataError(
            "the source could not be read in full; a file may be corrupt, or its schema may "
            f"differ from the others'. The reader said: {error}"
        ) from error


def _changed(what: str) -> DataError:
    return DataError(
        f"the source changed between two readings ({what} differs), so no result can be trusted. "
        "Write it to files that stay as they are, in a fixed order, and fit again."
    )


def _nothing(*_: object) -> None:
    return None


def _filter(keep: Callable[[Block], Array], number: int, block: Block) -> Block:
    mask = keep(block)
    return block if mask.all() else block.take(np.flatnonzero(mask))


def _renumber(starts: list[int], number: int, block: Block) -> Block:
    if number + 1 >= len(starts) or starts[number + 1] - starts[number] != block.size:
        raise _changed("the number of rows")
    return Block(block.columns, block.size, starts[number], block.labels)


def _open(names: list[str], stages: list[Stage], number: int, chunk: Chunk) -> tuple[Block, Block]:
    """A chunk as it was read, and after the stages."""
    table = Table(chunk)
    try:
        table = table.select(names)
    except DataError as error:  # Any row that it names was counted from the start of the chunk.
        raise DataError(f"in chunk {number}, {error}") if number else error from None
    block = read = table.block(0, table.size)
    if table.given_index is None and number:
        read.labels = lambda at: [f"{row} of chunk {number}" for row in at.tolist()]
    for stage in stages:
        block = stage(number, block)
    return read, block


def _summarise_sample(
    names: list[str],
    stages: list[Stage],
    work: Callable[[Block], Result],
    number: int,
    chunk: Chunk,
) -> tuple[int, Result]:
    _, block = _open(names, stages, number, chunk)
    if block.size > 4 * SAMPLE_ROWS:
        block = block.take(np.linspace(0, block.size - 1, 4 * SAMPLE_ROWS).astype(np.intp))
    return block.size, work(block)


def _summarise_chunk(
    names: list[str],
    stages: list[Stage],
    request: Pass,
    is_numbered: bool,
    block_size: int | None,
    number: int,
    chunk: Chunk,
) -> _Reading:
    read, block = _open(names, stages, number, chunk)
    checksums = {"the number of rows": read.size}
    for name, column in read.columns.items():
        bits = keys_of(column)
        checksums[f"column {name!r}"] = int(bits.sum())
        if is_numbered:  # Folds go by position, so for them a new order is a change too.
            places = np.arange(1, 2 * read.size, 2, dtype=np.uint64)
            checksums[f"the order of column {name!r}"] = int(bits @ places) * (2 * number + 1)
    step = block_size or block_rows(max(request.width, vector_width(block.columns)))
    starts = range(0, max(block.size, 1), step)
    summaries = (request.summarise(block.slice(at, at + step)) for at in starts)
    return _Reading(reduce(request.merge or _nothing, summaries), checksums, [block.size])


def _merge_readings(merge: Callable[[Any, Any], Any], left: _Reading, right: _Reading) -> _Reading:
    checksums = {name: total + right.checksums[name] for name, total in left.checksums.items()}
    return _Reading(merge(left.summary, right.summary), checksums, left.sizes + right.sizes)
