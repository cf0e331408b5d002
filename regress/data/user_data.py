"""The user's own object in memory: its column names, its row labels and its columns."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regress.data import extensions
from regress.data.columns import Column
from regress.data.intake import as_float64, labels_of, library_of, read_column
from regress.errors import DataError, did_you_mean, first_few, import_extra

SMALL_ROWS = 16_384
_MANY_COLUMNS = 30


class UserData:
    """A pandas or polars frame, an Arrow table, a dict of columns, or one row as a Series.

    Any other table that speaks Arrow's stream protocol, such as a DuckDB result, is read as Arrow.
    """

    def __init__(self, data: Any) -> None:
        if _is_arrow_stream(data):
            data = import_extra("pyarrow", "arrow").table(data)
        is_columns = not isinstance(data, pd.DataFrame) and isinstance(data, Mapping | pd.Series)
        self.data: Any = _columns_of(data) if is_columns else data
        self.library = library_of(self.data)
        self.index: pd.Index[Any] | None = None
        if is_columns:
            labels, self.size = list(self.data), len(next(iter(self.data.values()), ()))
            is_named_row = isinstance(data, pd.Series) and data.name is not None
            self.index = pd.Index([data.name]) if is_named_row else _shared_index(self.data)
        elif isinstance(data, pd.DataFrame):
            labels, self.size, self.index = column_labels(data), len(data), data.index
        elif self.library == "pyarrow" and hasattr(data, "column_names"):
            labels, self.size = data.column_names, len(data)
        elif self.library == "polars" and hasattr(data, "columns"):
            labels, self.size = data.columns, len(data)
        else:
            raise TypeError(
                "data must be a pandas or polars frame, an Arrow table or dataset, a Dask frame, "
                f"a DuckDB relation or a dict of columns, not {type(data).__name__}."
            )
        self.copies: dict[str, Column] = {}  # Columns that are never read again.
        self.is_small = self.size <= SMALL_ROWS
        # A formula names a column by text, whereas its label may be a number.
        self.names = list(map(str, labels))
        self._labels = dict(zip(self.names, labels))
        self.index_levels = _named_levels(self.index, self.names)
        self._labels |= self.index_levels
        self.names += self.index_levels

    def stored(self, name: str) -> Any:
        """A column as the user's library holds it."""
        if name not in self._labels or len(self._labels) < len(self.names):
            check_column(name, self.names)
        if self.index is not None and name in self.index_levels:
            return self.index.get_level_values(self.index_levels[name])
        values = self.data[self._labels[name]]
        if self.library == "pyarrow":
            return extensions.from_arrow(values, self.data.schema.field(name))
        return extensions.from_polars(values) if self.library == "polars" else values

    def read(self, name: str, stored: Any) -> Column:
        """A small column becomes float64 at once. A large one does so a block at a time."""
        column = read_column(name, stored)
        return as_float64(column) if self.is_small else column

    def read_floats(self, names: Sequence[str]) -> dict[str, Column]:
        """Copies of those of these columns that a small, wide pandas frame holds as float64.

        pandas takes longer to hand over a column than a fit takes to use a short one.
        """
        is_wide = self.is_small and len(names) > _MANY_COLUMNS
        has_repeated_names = len(self._labels) < len(self.names)
        if has_repeated_names or not (is_wide and isinstance(self.data, pd.DataFrame)):
            return {}
        wanted, is_float = set(names), (self.data.dtypes == np.float64).tolist()
        places = [
            at
            for at, name in enumerate(self.names[: len(is_float)])
            if is_float[at] and name in wanted
        ]
        columns = np.array(self.data.iloc[:, places].to_numpy().T, order="C")
        return dict(zip([self.names[at] for at in places], columns))


def _is_arrow_stream(data: Any) -> bool:
    """Whether this is a reader of Arrow batches, or another library's table that can give them."""
    is_known = isinstance(data, pd.DataFrame | pd.Series) or library_of(data) in (
        "polars",
        "pyarrow",
    )
    is_reader = hasattr(type(data), "read_all")
    return (is_reader or not is_known) and hasattr(data, "__arrow_c_stream__")


def holds_text(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype | pd.CategoricalDtype):
        return False
    name = str(getattr(values, "type", "") if dtype is None else dtype)
    return "str" in name.lower() or name == "Categorical"


def column_labels(frame: pd.DataFrame) -> list[Hashable]:
    """The labels of the columns of a pandas or Dask frame."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise DataError(
            "the columns are a MultiIndex, which a formula cannot name. Flatten them first, as in "
            'data.columns = ["_".join(map(str, label)) for label in data.columns].'
        )
    return labels_of(frame.columns)


def _named_levels(index: pd.Index[Any] | None, columns: list[str]) -> dict[str, int]:
    """The levels of an index that can serve as columns, since they have names of their own."""
    names = [] if index is None else [None if name is None else str(name) for name in index.names]
    return {
        name: at
        for at, name in enumerate(names)
        if name is not None and name not in columns and names.count(name) == 1
    }


def check_column(name: str, names: Sequence[str]) -> None:
    if name not in names:
        raise DataError(f"the data has no column {name!r}.{did_you_mean(name, names)}")
    if names.count(name) > 1:
        raise DataError(
            f"the data has duplicate columns named {name!r}. Rename or drop all but one of them."
        )


def _columns_of(mapping: Any) -> dict[Hashable, Any]:
    """A dict of equally long columns; a single value stands for a column of that value."""
    is_row = isinstance(mapping, pd.Series) and not all(map(pd.api.types.is_list_like, mapping))
    if is_row or all(type(value) in (float, int, str) for _, value in mapping.items()):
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


def _as_column(values: object) -> Any:
    if isinstance(values, Mapping):
        return pd.Series(values)
    return list(values) if isinstance(values, tuple | range) else values


def _shared_index(columns: dict[Hashable, Any]) -> pd.Index[Any] | None:
    indexes = [values.index for values in columns.values() if isinstance(values, pd.Series)]
    if any(not index.equals(indexes[0]) for index in indexes[1:]):
        raise DataError(
            "the Series in this dict have different indexes. Align them with pd.DataFrame(data)."
        )
    return indexes[0] if indexes else None
