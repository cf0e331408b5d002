"""Rows held in memory."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data import blas
from regress.data.block import SAMPLE_ROWS, WEIGHTS, Block, Rows, block_rows
from regress.data.columns import Column, Factor
from regress.data.intake import as_float64, labels_of, library_of, read_column
from regress.data.levels import LevelCounts
from regress.data.passes import Pass, Result
from regress.data.snapshot import Fingerprints
from regress.data.threads import fold_in_threads, map_in_threads
from regress.errors import DataError, did_you_mean, first_few

_SMALL_ROWS = 16_384
_SAMPLED_FROM = 2 * SAMPLE_ROWS
_SAMPLE_RUN = 32
_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class Table(Rows):
    """A pandas or polars frame, an Arrow table or a dict of columns."""

    def __init__(self, data: Any) -> None:
        is_columns = not isinstance(data, pd.DataFrame) and isinstance(data, Mapping | pd.Series)
        self.data = _columns_of(data) if is_columns else data
        self.given_index: pd.Index[Any] | None = None
        if isinstance(self.data, dict):
            labels, self.full_size = list(self.data), len(next(iter(self.data.values()), ()))
            is_named_row = isinstance(data, pd.Series) and data.name is not None
            self.given_index = pd.Index([data.name]) if is_named_row else _shared_index(self.data)
        elif isinstance(data, pd.DataFrame):
            labels, self.full_size, self.given_index = column_labels(data), len(data), data.index
        elif library_of(data) == "pyarrow" and hasattr(data, "column_names"):
            labels, self.full_size = data.column_names, len(data)
        elif library_of(data) == "polars" and hasattr(data, "columns"):
            labels, self.full_size = data.columns, len(data)
        else:
            raise TypeError(
                "data must be a pandas or polars frame, an Arrow table or dataset, a Dask frame "
                f"or a dict of columns, not {type(data).__name__}."
            )
        self.names = list(map(str, labels))
        self.labels = labels
        self.positions = dict(zip(self.names, range(len(labels))))
        self.columns: dict[str, Column] = {}
        self.added: dict[str, Column] = {}
        self.kept: Array | None = None
        self.fingerprints: Fingerprints | None = None  # Shared by all tables derived from this one.

    @property
    def size(self) -> int:
        return self.full_size if self.kept is None else len(self.kept)

    @property
    def index(self) -> "pd.Index[Any]":
        index = pd.RangeIndex(self.full_size) if self.given_index is None else self.given_index
        return index if self.kept is None else index.take(self.kept)

    @property
    def selected(self) -> list[str]:
        return list(self.columns)

    def snapshot(self) -> None:
        """Make a newly opened table safe from later edits to the user's object."""
        if self.full_size > _SMALL_ROWS:
            self.fingerprints = Fingerprints()
        if isinstance(self.data, pd.DataFrame):
            self.data = self.data.copy(deep=not _COPY_ON_WRITE)
        elif isinstance(self.data, dict):
            self.data = {name: copy.copy(values) for name, values in self.data.items()}
        elif library_of(self.data) == "polars":
            self.data = self.data.clone()

    def check_unchanged(self) -> None:
        if self.fingerprints is not None:
            self.fingerprints.check()

    def raw(self, name: str) -> Any:
        if name not in self.positions:
            raise DataError(f"the data has no column {name!r}.{did_you_mean(name, self.names)}")
        check_unique(name, self.names, len(self.positions))
        return self.data[self.labels[self.positions[name]]]

    def select(self, names: Iterable[str]) -> Self:
        columns = {name: self.columns.get(name) for name in names if name not in self.added}
        fresh = [name for name, column in columns.items() if column is None]
        # Coding text is slow, and Arrow and polars let go of the interpreter while they do it.
        is_slow = self.full_size > _SMALL_ROWS and sum(_is_coded(self.raw(n)) for n in fresh) > 1
        columns.update(
            zip(fresh, map_in_threads(self._read, fresh) if is_slow else map(self._read, fresh))
        )
        return self._with(columns=columns)

    def _read(self, name: str) -> Column:
        column = read_column(name, self.raw(name))
        if self.full_size > _SMALL_ROWS:
            return column
        # A frame may share memory with an array that the user can edit; a small one is copied.
        wide = as_float64(column)
        return column.copy() if wide is column else wide

    def where(self, keep: Callable[[Block], Array]) -> Self:
        return self.masked(self.collect(keep))

    def masked(self, mask: Array) -> Self:
        if mask.all():
            return self
        return self._with(kept=np.flatnonzero(mask) if self.kept is None else self.kept[mask])

    def unfiltered(self) -> Self:
        return self._with(kept=None)

    def with_column(self, name: str, compute: Callable[[Block], Array]) -> Self:
        return self.with_values(name, self.collect(compute))

    def with_values(self, name: str, values: Column) -> Self:
        if self.kept is not None:  # Stored at full length, like the user's own columns.
            places = np.zeros(self.full_size, np.intp)
            places[self.kept] = np.arange(self.size)
            values = values[places] if self.size else np.zeros(self.full_size, np.int8)
        return self._with(added={**self.added, name: values})

    def numbered(self) -> tuple[Self, int]:
        return self, self.size

    def size_hint(self) -> float:
        return self.size

    def using_cores(self) -> AbstractContextManager[object]:
        return blas.single_threaded() if self.size > _SAMPLED_FROM else nullcontext()

    def serve(self, request: Pass) -> Any:
        if request.merge is None:
            return request.summarise(self._sample())
        return self._fold(request.summarise, request.merge, request.width)

    def map(self, work: Callable[[Block], Result], width: int = 1) -> list[Result]:
        return self._fold(lambda block: [work(block)], list.__add__, width)

    def collect(self, work: Callable[[Block], Array], width: int = 1) -> Array:
        """Join the arrays that `work` gives for each block, along their last axis."""
        pieces = self.map(work, width)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)

    def block(self, start: int, stop: int) -> Block:
        rows = slice(start, stop) if self.kept is None else self.kept[start:stop]
        return self._block(rows, start, min(stop, self.size) - start)

    def record(self, names: Sequence[str]) -> dict[str, Any]:
        """These columns of these rows and no others, in plain pandas and NumPy objects."""
        weights = self.added.get(WEIGHTS)
        return {
            "frame": self.to_pandas(list(dict.fromkeys(names))),
            "has_index": self.given_index is not None,
            "weights": weights if weights is None or self.kept is None else weights[self.kept],
            "kept": self.kept,
            "full_size": self.full_size,
        }

    @staticmethod
    def restore(record: Mapping[str, Any]) -> "Table":
        frame, kept = record["frame"], record["kept"]
        if kept is not None:  # The rows go back to their positions, with filler between them.
            places = np.zeros(record["full_size"], np.intp)
            places[kept] = np.arange(len(kept))
            frame = frame.take(places)
        table = Table(frame)._with(kept=kept)
        if not record["has_index"]:
            table.given_index = None
        return table if record["weights"] is None else table.with_values(WEIGHTS, record["weights"])

    def with_results(self, results: Mapping[str, Array]) -> Any:
        """The user's own kind of frame with these columns added; a dict gives a pandas frame."""
        data = self.data
        if library_of(data) == "polars":
            import polars as pl

            return data.with_columns(pl.Series(k, v, nan_to_null=True) for k, v in results.items())
        if library_of(data) == "pyarrow":
            import pyarrow as pa

            data = data.select([at for at, name in enumerate(self.names) if name not in results])
            for name, values in results.items():
                data = data.append_column(name, pa.array(values, from_pandas=True))
            return data
        return (self.to_pandas(self.names) if isinstance(data, dict) else data).assign(**results)

    def to_pandas(self, names: Sequence[str], more: Mapping[str, Array] = {}) -> pd.DataFrame:
        """These columns as the user stored them, and some more."""
        columns = {name: _as_pandas(self.raw(name)) for name in names}
        if self.kept is not None:
            columns = {name: values[self.kept] for name, values in columns.items()}
        return pd.DataFrame({**columns, **more}, index=self.index)

    def _fold(
        self, work: Callable[[Block], Result], merge: Callable[[Result, Result], Result], width: int
    ) -> Result:
        step = block_rows(width)
        unrecorded = self.fingerprints.claim(self.columns) if self.fingerprints else {}

        def work_from(start: int) -> Result:
            if self.fingerprints and unrecorded:
                stored = slice(self._stored_position(start), self._stored_position(start + step))
                self.fingerprints.record(unrecorded, stored)
            return work(self.block(start, start + step))

        if self.size <= step:
            with self.using_cores():
                return work_from(0)
        starts = range(0, self.size, step)
        return fold_in_threads(work_from, merge, starts, len(starts))

    def _stored_position(self, row: int) -> int:
        """Where a block that starts at this row starts, so that the blocks cover all the data."""
        if row and row >= self.size:
            return self.full_size
        return row if self.kept is None or not row else int(self.kept[row])

    def _sample(self) -> Block:
        if self.size <= _SAMPLED_FROM:
            return self.block(0, self.size)
        # Short runs from all over, so that sorted data is still represented.
        runs = np.linspace(0, self.size - _SAMPLE_RUN, SAMPLE_ROWS // _SAMPLE_RUN).astype(np.intp)
        at = (runs[:, None] + np.arange(_SAMPLE_RUN)).ravel()
        return self._block(at if self.kept is None else self.kept[at], 0, len(at))

    def _block(self, rows: Array | slice, start: int, size: int) -> Block:
        def labels(at: Array) -> Iterable[Any]:
            positions = at + rows.start if isinstance(rows, slice) else rows[at]
            index = self.given_index
            return list((positions if index is None else index.take(positions)).tolist())

        if size == self.full_size <= _SMALL_ROWS and isinstance(rows, slice):
            columns = dict(self.columns)
        else:
            columns = {name: as_float64(column[rows]) for name, column in self.columns.items()}
        for name, values in self.added.items():
            columns[name] = values[rows]
        return Block(columns, size, start, labels)

    def _with(self, **changes: Any) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed


def column_labels(frame: Any) -> list[Any]:
    """The labels of the columns of a pandas or Dask frame."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise DataError(
            "the columns are a MultiIndex, which a formula cannot name. Flatten them first, as in "
            'data.columns = ["_".join(map(str, label)) for label in data.columns].'
        )
    return labels_of(frame.columns)


def check_unique(name: str, names: Sequence[str], distinct: int) -> None:
    if distinct < len(names) and Counter(names)[name] > 1:
        raise DataError(
            f"the data has duplicate columns named {name!r}. Rename or drop all but one of them."
        )


def _is_coded(values: Any) -> bool:
    stored = str(getattr(values, "dtype", getattr(values, "type", "")))
    return "str" in stored.lower() or stored == "Categorical"


def _as_pandas(values: Any) -> Any:
    if library_of(values) in ("pyarrow", "polars"):
        column = read_column("", values)
        if isinstance(column, Factor) and column.kind in ("factor", "ordered"):
            column = column.with_levels_first(LevelCounts.of(column).names(unused=True))
            levels = pd.Index(column.levels)
            return pd.Categorical.from_codes(column.codes, levels, column.kind == "ordered")
        if zone := getattr(column, "zone", None):
            return pd.DatetimeIndex(np.asarray(column), tz="UTC").tz_convert(zone).array
        values = values.to_pandas() if library_of(values) == "pyarrow" else _numpy(values, column)
    is_ready = isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray)
    return values if is_ready else pd.Series(values, copy=False).array


def _numpy(series: Any, column: Column) -> Array:
    """polars cannot give its widest integers to NumPy."""
    return np.asarray(column if series.dtype.is_numeric() else series.to_numpy())


def _columns_of(mapping: Any) -> dict[Any, Any]:
    """A dict of equally long columns; a single value stands for a column of that value."""
    if all(type(value) in (float, int, str) for _, value in mapping.items()):
        return {name: [value] for name, value in mapping.items()}
    columns = {name: _as_column(values) for name, values in mapping.items()}
    lengths = {
        name: len(values)
        for name, values in columns.items()
        if not isinstance(values, str | float | int) and pd.api.types.is_list_like(values)
    }
    if len(set(lengths.values())) > 1:
        raise DataError(f"the columns differ in length: {first_few(lengths.items())}.")
    size = next(iter(lengths.values()), 1)
    return {
        name: values if name in lengths else [values] * size for name, values in columns.items()
    }


def _as_column(values: Any) -> Any:
    if isinstance(values, Mapping):
        return pd.Series(values)
    return list(values) if isinstance(values, tuple | range) else values


def _shared_index(columns: dict[Any, Any]) -> "pd.Index[Any] | None":
    indexes = [values.index for values in columns.values() if isinstance(values, pd.Series)]
    if any(not index.equals(indexes[0]) for index in indexes[1:]):
        raise DataError(
            "the Series in this dict have different indexes. Align them with pd.DataFrame(data)."
        )
    return indexes[0] if indexes else None
