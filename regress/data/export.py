"""Giving rows back to the user, as a pandas frame or as the kind of frame that came in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from regress.arrays import Array
from regress.data.columns import Factor, label_of
from regress.data.intake import library_of, read_column
from regress.data.levels import LevelCounts
from regress.data.user_data import UserData
from regress.data.vectors import Vectors, as_objects, from_matrix


def pandas_columns(
    given: UserData, names: Sequence[str], rows: Array | None = None
) -> dict[str, Array | ExtensionArray]:
    """These columns in the types that the user gave them, or the nearest that pandas has."""
    columns = {name: _as_pandas(given.stored(name)) for name in names}
    return columns if rows is None else {name: values[rows] for name, values in columns.items()}


def result_column(library: str, numbers: Array, labels: Array | None = None) -> Any:
    """Numbers as a column of this library or, if they are positions among `labels`, those."""
    if labels is not None and labels.dtype == object and library in ("polars", "pyarrow"):
        labels = np.array(list(map(label_of, labels)), dtype=object)  # They hold no intervals.
    if library == "polars":
        import polars as pl

        column = pl.Series(numbers, nan_to_null=True)
        return column if labels is None else pl.Series(labels.tolist()).gather(column.cast(int))
    if library == "pyarrow":
        import pyarrow as pa

        array = pa.array(numbers, from_pandas=True)
        return array if labels is None else pa.array(labels).take(array.cast(pa.int64()))
    if labels is None:
        return numbers
    codes = np.nan_to_num(numbers, nan=-1).astype(np.intp)
    # Every partition must have the same type, whether or not it has a gap.
    stored = pd.array(labels) if library == "dask" else labels
    return pd.api.extensions.take(stored, codes, allow_fill=True)


def with_results(given: UserData, results: Mapping[str, Array], labels: Array | None) -> Any:
    data = given.data
    columns = {name: result_column(given.library, each, labels) for name, each in results.items()}
    if given.library == "polars":
        return data.with_columns(**columns)
    if given.library == "pyarrow":
        data = data.select([at for at, name in enumerate(given.names) if name not in results])
        for name, values in columns.items():
            data = data.append_column(name, values)
        return data
    if isinstance(data, dict):
        data = pd.DataFrame(pandas_columns(given, list(map(str, data))), index=given.index)
    return data.assign(**columns)


def without_unused_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """A MultiIndex or a categorical remembers the labels of rows that were taken out of it."""
    index = rows.index
    if isinstance(index, pd.MultiIndex):
        index = index.remove_unused_levels()
        index = index.set_levels([_used_categories(level.array) for level in index.levels])
    elif isinstance(index, pd.CategoricalIndex):
        index = index.remove_unused_categories()
    columns = {name: _used_categories(values.array) for name, values in rows.items()}
    return pd.DataFrame(columns, index=index, copy=False)


def _used_categories(values: Any) -> Any:
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.name.startswith("dictionary"):
        values = _as_pandas(values.__arrow_array__())
    # Ordered levels are a scale. A comparison such as size > "small" needs even its unused points.
    if isinstance(values, pd.Categorical) and not values.ordered:
        return values.remove_unused_categories()
    return values


def _as_pandas(values: Any) -> Array | ExtensionArray:
    if library_of(values) in ("pyarrow", "polars"):
        column = read_column("", values)
        if isinstance(column, Factor) and column.kind in ("factor", "ordered"):
            column = column.with_levels_first(LevelCounts.of(column).names(unused=True))
            levels = pd.Index(column.levels)
            return pd.Categorical.from_codes(column.codes, levels, column.kind == "ordered")
        if isinstance(column, Vectors):
            return as_objects(column)
        if zone := getattr(column, "zone", None):
            return pd.DatetimeIndex(np.asarray(column), tz="UTC").tz_convert(zone).array
        if library_of(values) == "pyarrow":
            values = values.to_pandas()
        else:  # polars cannot give its widest integers to NumPy, so the column as read is used.
            values = np.asarray(column if values.dtype.is_numeric() else values.to_numpy())
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return as_objects(from_matrix(values))
    if isinstance(values, np.ndarray | ExtensionArray):
        return values
    return pd.Series(values, copy=False).array
