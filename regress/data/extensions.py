"""The periods and intervals of pandas, when they are stored in Arrow or polars.

Both are stored as plain integers or structs with a note of what they stand for. Without the note,
a month would be read as the number of months since 1970.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import pandas as pd
from pandas.api.extensions import ExtensionArray

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

_PERIOD, _INTERVAL = "pandas.period", "pandas.interval"


def pandas_type(field: pa.Field) -> dict[str, Any] | None:
    """The name and the parameters of the pandas type that a field stands for, if there is one."""
    if hasattr(field.type, "__arrow_ext_serialize__"):
        name, parameters = field.type.extension_name, field.type.__arrow_ext_serialize__()
    else:  # Until pandas has registered its types, Arrow leaves the note in the field's metadata.
        note = field.metadata or {}
        name = note.get(b"ARROW:extension:name", b"").decode()
        parameters = note.get(b"ARROW:extension:metadata")
    return {"name": name, **json.loads(parameters)} if name in (_PERIOD, _INTERVAL) else None


def from_arrow(values: pa.Array, field: pa.Field | None = None) -> pa.Array | ExtensionArray:
    """Periods and intervals as pandas holds them. Any other column is given back as it is."""
    import pyarrow as pa

    found = pandas_type(field or pa.field("", values.type))
    if found is None:
        return values
    storage = values.cast(getattr(values.type, "storage_type", values.type))
    if found["name"] == _PERIOD:
        ordinals = storage.fill_null(pd.NaT.value).to_numpy()
        return pd.arrays.PeriodArray(ordinals, dtype=pd.PeriodDtype(found["freq"]))
    left, right = (ends.to_pandas() for ends in storage.flatten())
    return pd.IntervalIndex.from_arrays(left, right, found["closed"]).array


def from_polars(values: pl.Series) -> pl.Series | ExtensionArray:
    if hasattr(values.dtype, "ext_name") and values.dtype.ext_name() in (_PERIOD, _INTERVAL):
        table = values.to_frame().to_arrow()
        return from_arrow(table.column(0), table.field(0))
    return values
