"""Opening the user's data, and lining up with it the arrays that give a value for each row."""

from collections.abc import Mapping, Set, Sized
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from regress.data.arrow import ArrowStream
from regress.data.block import Rows
from regress.data.columns import Column
from regress.data.dask import DaskStream
from regress.data.intake import as_float64, library_of, read_column
from regress.data.polars import PolarsStream
from regress.data.snapshot import Snapshot
from regress.data.stream import Stream
from regress.data.table import Table
from regress.data.vectors import Vectors
from regress.errors import DataError

AnyRows = TypeVar("AnyRows", bound=Rows)


def open_rows(data: Any) -> Rows:
    return _as_stream(data) or Table(data)


def snapshot_of(data: Any) -> Rows:
    """Rows that later edits to the user's object cannot change."""
    return _as_stream(data) or Table(Snapshot(data))


def _as_stream(data: Any) -> Stream | None:
    library = library_of(data)
    if library in ("dask", "dask_expr") and hasattr(data, "columns"):
        return DaskStream(data)
    if library == "polars" and hasattr(data, "collect"):
        return PolarsStream(data)
    if library == "pyarrow" and hasattr(data, "get_fragments"):
        return ArrowStream(data)
    return None


def in_memory(rows: Rows, what: str, instead: str) -> Table:
    if not isinstance(rows, Table):
        raise DataError(
            f"{what} would need all the rows in memory, and this data is a stream. {instead}"
        )
    return rows


def aligned(argument: str, values: Any, rows: Rows) -> Column:
    """One value for each row: a pandas Series goes by its labels, all else by position."""
    table = in_memory(rows, f"{argument} given as an array", "Give the name of a column instead.")
    values = pd.Series(values) if isinstance(values, Mapping) else values
    is_for_all_rows = not isinstance(values, pd.Series) and _length(values) == table.full_size
    if table.kept is not None and is_for_all_rows:
        return aligned(argument, values, table.unfiltered())[table.kept]
    if isinstance(values, pd.Series) and table.given_index is not None:
        index = table.index
        if not values.index.equals(index):
            if not values.index.is_unique or not index.isin(values.index).all():
                raise DataError(
                    f"the index of {argument} does not match the data's. "
                    "To go by position, pass its .to_numpy()."
                )
            values = values.reindex(index)
    if _length(values) != table.size:
        raise DataError(
            f"{argument} must be a column's name or have one value for each of the "
            f"{table.size:,} rows."
        )
    if library_of(values) not in ("pandas", "polars", "pyarrow", "numpy"):
        values = list(values)
    column = as_float64(read_column(argument, values))
    if isinstance(column, Vectors):
        raise DataError(f"{argument} must be one value for each row, but has shape {column.shape}.")
    return column[np.arange(table.size)]  # Indexing copies, so that later edits do not reach it.


def _length(values: object) -> int | None:
    return len(values) if isinstance(values, Sized) and not isinstance(values, Set) else None


def attached(argument: str, given: Any, rows: AnyRows) -> tuple[AnyRows, str]:
    """Rows that also hold `given`, which is a column's name or an array, and its name in blocks."""
    if isinstance(given, str):
        return rows.select([*rows.selected, given]), given
    column, name = aligned(argument, given, rows), name_in_blocks(argument, given)
    assert isinstance(rows, Table)
    return rows.with_values(name, column), name


def name_in_blocks(argument: str, given: Any) -> str:
    return given if isinstance(given, str) else f"\0{argument}"
