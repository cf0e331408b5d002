"""Rows held in memory, which are cut into blocks for each pass."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data import blas, export
from regress.data.block import (
    ROW,
    SAMPLE_ROWS,
    SAMPLED_FROM,
    WEIGHTS,
    Block,
    Past,
    Rows,
    block_rows,
    vector_width,
)
from regress.data.columns import Column
from regress.data.intake import as_float64
from regress.data.passes import Pass, Result
from regress.data.snapshot import Snapshot
from regress.data.threads import fold_in_threads, map_in_threads
from regress.data.timeline import Timeline
from regress.data.user_data import UserData, holds_text

_BLAS_THREADS_FROM = 4096  # With fewer rows, the setting of BLAS is left as it is.
_THREADS_FROM = 2**21  # Starting a thread takes as long as working through this many numbers.
_SAMPLE_RUN = 32
_MOST_COLUMNS_IN_LONG_BLOCKS = 80


class Table(Rows):
    """A pandas or polars frame, an Arrow table or a dict of columns."""

    def __init__(self, data: Any) -> None:
        self.given = given = data if isinstance(data, UserData) else UserData(data)
        self.data, self.names = given.data, given.names
        self.given_index, self.full_size = given.index, given.size
        # Columns are held at full length, and `kept` has the positions of the rows in use.
        self.columns: dict[str, Column] = {}
        self.added: dict[str, Column] = {}
        self.kept: Array | None = None
        self.timeline: Timeline | None = None  # Of all the rows, whichever are in use.
        # If a pickle left rows out: the labels of the only lags that find all their rows here.
        self.lags_held: frozenset[str] | None = None
        self.note: object = None  # Something that a higher layer keeps with the rows.

    @property
    def names_for_dot(self) -> list[str]:
        return [name for name in super().names_for_dot if name not in self.given.index_levels]

    @property
    def size(self) -> int:
        return self.full_size if self.kept is None else len(self.kept)

    @property
    def is_light(self) -> bool:
        """Whether the rows are so few, and so narrow, that they serve as their own sample."""
        return self.size <= SAMPLED_FROM and not vector_width(self.columns)

    @property
    def index(self) -> "pd.Index[Any]":
        index = pd.RangeIndex(self.full_size) if self.given_index is None else self.given_index
        return index if self.kept is None else index.take(self.kept)

    @property
    def selected(self) -> list[str]:
        return list(self.columns)

    def check_unchanged(self) -> None:
        """Refuse to go on if the blocks would no longer be those that the fit saw."""
        if isinstance(self.given, Snapshot):
            self.given.check_hashes()

    def select(self, names: Iterable[str]) -> Self:
        known = self.given.copies | self.columns
        columns = {name: known.get(name) for name in names if name not in self.added}
        unread = [name for name, column in columns.items() if column is None]
        if floats := self.given.read_floats(unread):
            columns.update(floats)
            unread = [name for name in unread if name not in floats]
        stored = list(map(self.given.stored, unread))
        # Coding text is slow, but Arrow and polars let other threads run while they do it.
        if not self.given.is_small and sum(map(holds_text, stored)) > 1:
            read = map_in_threads(lambda each: self.given.read(*each), zip(unread, stored))
        else:
            read = list(map(self.given.read, unread, stored))
        columns.update(zip(unread, read))
        return self._with(columns=columns)

    def where(self, keep: Callable[[Block], Array]) -> Self:
        return self.masked(self.collect(keep))

    def masked(self, mask: Array) -> Self:
        if mask.all():
            return self
        return self._with(kept=np.flatnonzero(mask) if self.kept is None else self.kept[mask])

    def unfiltered(self) -> Self:
        return self._with(kept=None)

    def with_note(self, note: object) -> Self:
        return self._with(note=note)

    def with_timeline(self, timeline: Timeline) -> Self:
        return self._with(timeline=timeline)

    def holding_only(self, lags: Iterable[str]) -> Self:
        return self._with(lags_held=frozenset(lags))

    def with_column(self, name: str, compute: Callable[[Block], Array]) -> Self:
        return self.with_values(name, self.collect(compute))

    def with_values(self, name: str, values: Column) -> Self:
        if self.kept is not None:
            places = _places(self.kept, self.full_size)
            values = values[places] if self.size else np.zeros(self.full_size, np.int8)
        return self._with(added={**self.added, name: values})

    def with_added_of(self, part: "Table") -> Self:
        """With the added columns of some of these rows. The other rows get meaningless values."""
        return self._with(added=part.added)

    def without_added(self, prefix: str) -> Self:
        return self._with(added={k: v for k, v in self.added.items() if not k.startswith(prefix)})

    def numbered(self) -> tuple[Self, int]:
        return self, self.size

    def size_hint(self) -> float:
        return self.size

    def using_cores(self) -> AbstractContextManager[object]:
        return blas.single_threaded() if self.size > _BLAS_THREADS_FROM else nullcontext()

    def serve(self, request: Pass) -> Any:
        if request.merge is None:
            return request.summarise(self._sample())
        return self._fold(request.summarise, request.merge, request.width, request.is_tiled)

    def map(self, work: Callable[[Block], Result], width: int = 1) -> list[Result]:
        return self._fold(lambda block: [work(block)], list.__add__, width)

    def collect(self, work: Callable[[Block], Array], width: int = 1) -> Array:
        """Join the arrays that `work` gives for each block, along their last axis."""
        pieces = self.map(work, width)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)

    def whole(self, name: str) -> Column:
        """A column of the rows in use, in the type that it is stored in."""
        column = self.added[name] if name in self.added else self.select([name]).columns[name]
        return column if self.kept is None else column[self.kept]

    def block(self, start: int, stop: int) -> Block:
        rows = slice(start, stop) if self.kept is None else self.kept[start:stop]
        return self._block(rows, start, min(stop, self.size) - start)

    def record(self, names: Sequence[str], also: Array | None = None) -> dict[str, Any]:
        """These columns of these rows and no others, in plain pandas and NumPy objects.

        Rows at the positions `also` are held too, for lags to reach, but stay out of use.
        """
        weights = self.added.get(WEIGHTS)
        if also is not None and self.kept is not None:
            held = np.union1d(self.kept, also)
            record = self._with(kept=held).record(names)
            used = np.searchsorted(held, self.kept)
            return record | {"kept": None, "used": used, "has_index": True}
        return {
            "frame": export.without_unused_labels(self.to_pandas(names)),
            "has_index": self.given_index is not None,
            "weights": weights if weights is None or self.kept is None else weights[self.kept],
            "kept": self.kept,
            "full_size": self.full_size,
        }

    @staticmethod
    def restore(record: Mapping[str, Any]) -> "Table":
        frame, kept = record["frame"], record["kept"]
        if kept is not None:
            frame = frame.take(_places(kept, record["full_size"]))
        table = Table(frame)._with(kept=kept)
        if not record["has_index"]:
            table.given_index = None
        if record["weights"] is not None:
            table = table.with_values(WEIGHTS, record["weights"])
        return table._with(kept=record["used"]) if "used" in record else table

    def with_results(self, results: Mapping[str, Array], labels: Array | None = None) -> Any:
        """The user's own kind of frame with these columns added; a dict gives a pandas frame."""
        return export.with_results(self.given, results, labels)

    def to_pandas(self, names: Sequence[str], more: Mapping[str, Array] = {}) -> pd.DataFrame:
        """These columns as the user stored them, followed by the columns in `more`."""
        if isinstance(self.given, Snapshot):
            self.given.check_hashes()
            self.given.check_copies(names)
        columns = export.pandas_columns(self.given, names, self.kept)
        return pd.DataFrame({**columns, **more}, index=self.index)

    def _fold(
        self,
        work: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result],
        width: int,
        is_tiled: bool = False,
    ) -> Result:
        step = self._block_rows(max(width, vector_width(self.columns)), is_tiled)
        snapshot = self.given if isinstance(self.given, Snapshot) else None
        unhashed = snapshot.claim_unhashed(self.columns) if snapshot else {}

        def work_from(start: int) -> Result:
            block = self.block(start, start + step)
            if snapshot and unhashed:
                stored = slice(self._stored_position(start), self._stored_position(start + step))
                snapshot.hash_rows(unhashed, stored, block.columns if self.kept is None else {})
            return work(block)

        if self.size <= step:
            with self.using_cores():
                return work_from(0)
        starts = range(0, self.size, step)
        return fold_in_threads(work_from, merge, starts, len(starts))

    def _block_rows(self, width: int, is_tiled: bool) -> int:
        """Blocks are of one size and even in number, so that two threads finish together."""
        most = self.block_size or block_rows(width)
        is_thin = is_tiled and width <= _MOST_COLUMNS_IN_LONG_BLOCKS and not self.block_size
        if self.size <= most or (self.size <= 2 * most and self.size * width <= _THREADS_FROM):
            return max(self.size, 1)
        most *= 4 if is_thin else 1
        return math.ceil(self.size / (2 * math.ceil(self.size / (2 * most))))

    def _stored_position(self, row: int) -> int:
        """Where a block begins in the full columns. The first and last reach to their ends."""
        if row and row >= self.size:
            return self.full_size
        return row if self.kept is None or not row else int(self.kept[row])

    def _sample(self) -> Block:
        if self.is_light or self.size <= SAMPLE_ROWS:
            return self.block(0, self.size)
        # The sample takes short runs from all over, so that it also represents sorted data.
        runs = np.linspace(0, self.size - _SAMPLE_RUN, SAMPLE_ROWS // _SAMPLE_RUN).astype(np.intp)
        at = (runs[:, None] + np.arange(_SAMPLE_RUN)).ravel()
        return self._block(at if self.kept is None else self.kept[at], 0, len(at))

    def _block(self, rows: Array | slice, start: int, size: int) -> Block:
        def labels(at: Array) -> Iterable[Hashable]:
            positions = at + rows.start if isinstance(rows, slice) else rows[at]
            index = self.given_index
            return list((positions if index is None else index.take(positions)).tolist())

        if self.given.is_small and size == self.full_size and isinstance(rows, slice):
            columns = dict(self.columns)
        else:
            columns = {name: as_float64(column[rows]) for name, column in self.columns.items()}
        for name, values in self.added.items():
            columns[name] = values[rows]
        if self.timeline is None:
            return Block(columns, size, start, labels)
        columns[ROW] = np.arange(*rows.indices(self.full_size)) if isinstance(rows, slice) else rows
        return Block(columns, size, start, labels, Past(self.timeline, self._block_at))

    def _block_at(self, rows: Array, names: Sequence[str]) -> Block:
        table = self._with(columns={name: self.columns[name] for name in names}, added={})
        return table._block(rows, 0, len(rows))


def _places(kept: Array, full_size: int) -> Array:
    """Indexes that put the kept rows back at their positions, with the first as filler between."""
    places = np.zeros(full_size, np.intp)
    places[kept] = np.arange(len(kept))
    return places
