"""The one door through which the user's data, and arrays that go with it, come in."""

from collections.abc import Mapping, Set, Sized
from typing import Any

import numpy as np
import pandas as pd

from regress.data.arrow import ArrowStream
from regress.data.block import Rows
from regress.data.columns import Column
from regress.data.dask import DaskStream
from regress.data.intake import as_float64, library_of, read_column
from regress.data.polars import PolarsStream
from regress.data.table import Table
from regress.errors import DataError


def open_rows(data: Any) -> Rows:
    library = library_of(data)
    if library in ("dask", "dask_expr") and hasattr(data, "columns"):
        return DaskStream(data)
    if library == "polars" and hasattr(data, "collect"):
        return PolarsStream(data)
    if library == "pyarrow" and hasattr(data, "get_fragments"):
        return ArrowStream(data)
    return Table(data)


def snapshot_of(data: Any) -> Rows:
    """Rows that later edits to the user's object cannot change."""
    rows = open_rows(data)
    if isinstance(rows, Table):
        rows.snapshot()
    return rows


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
    if (
        table.kept is not None
        and not isinstance(values, pd.Series)
        and _length(values) == table.full_size
    ):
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
    return column[np.arange(table.size)]  # Indexing copies, so that later edits do not reach it.


def _length(values: Any) -> int | None:
    return len(values) if isinstance(values, Sized) and not isinstance(values, Set) else None


def attached(argument: str, given: Any, rows: Rows) -> tuple[Rows, str]:
    """Rows that also hold `given`, a column's name or a value a row, and its name in a block."""
    if isinstance(given, str):
        return rows.select([*rows.selected, given]), given
    column, name = aligned(argument, given, rows), f"\0{argument}"
    assert isinstance(rows, Table)
    return rows.with_values(name, column), name
