"""One column of pandas, polars, Arrow, NumPy or plain Python values to numbers or a factor.

Numbers come out in their own storage type and are widened a block at a time, so that a large
frame is never copied whole.
"""

from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from regress.errors import DataError
from regress.frames.columns import (
    Column,
    Days,
    Durations,
    Factor,
    Instants,
    Whole,
    code_type,
    labelled,
    logical,
)
from regress.matrix import Array

_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "integer-na", "empty"}


def library_of(value: object) -> str:
    """The package that defines a value's type, found without importing any package."""
    return type(value).__module__.partition(".")[0]


def read_column(name: str, values: Any) -> Column:
    try:
        if isinstance(values, np.ndarray):
            return _from_numpy(values)
        if isinstance(values, list):
            return _from_list(values)
        if isinstance(values, ExtensionArray):
            return _from_pandas(values)
        if isinstance(values, pd.Series | pd.Index):
            return _from_pandas(values.array)
        if library_of(values) == "polars" and not hasattr(values, "columns"):
            return _from_polars(values)
        if library_of(values) == "pyarrow" and hasattr(values, "type"):
            return _from_arrow(values)
        raise TypeError(f"it is a {type(values).__name__}, not one column of values")
    except TypeError as error:
        raise DataError(
            f"column {name!r} cannot be used ({error}). "
            "Convert it to numbers, text, logicals or dates, or leave it out."
        ) from error


def labels_of(index: "pd.Index[Any]") -> list[Any]:
    stored = index.array
    if isinstance(stored, pd.arrays.ArrowStringArray):  # Several times quicker than `tolist`.
        return list(stored.__arrow_array__().to_pylist())
    return index.tolist()


def widened(column: Column) -> Column:
    if isinstance(column, Factor) or column.dtype == np.float64:
        return column
    if column.dtype.kind in "iu":
        return column.astype(np.float64).view(Whole)
    if column.dtype.kind == "M":
        days = _days(np.asarray(column) - np.datetime64(0, "D"))
        return days.view(Instants if isinstance(column, Instants) else Days)
    return _days(column).view(Durations) if column.dtype.kind == "m" else column.astype(np.float64)


def _days(durations: Array) -> Array:
    # Whole days are split off first, so that every stored resolution gives the same bits.
    with np.errstate(invalid="ignore"):
        whole, rest = np.divmod(durations, np.timedelta64(1, "D"))
    days: Array = whole + rest / np.timedelta64(1, "D")
    return days


def _from_numpy(values: Array) -> Column:
    if values.ndim != 1:
        raise TypeError(f"it has shape {values.shape}")
    if isinstance(values, np.ma.MaskedArray):
        return _from_list(values.tolist())
    if values.dtype.kind in "fiuMm":
        return values
    if values.dtype.kind == "b":
        return logical(values)
    return _from_objects(values.astype(object, copy=False))


def _from_list(values: list[Any]) -> Column:
    if len(values) == 1:  # One row at a time is how a service predicts.
        if type(values[0]) in (float, int):
            return np.array(values, dtype=float).view(
                Whole if type(values[0]) is int else np.ndarray
            )
        if type(values[0]) is str:
            return Factor(np.zeros(1, np.int8), (values[0],), "text", "alphabetical")
    return _from_objects(np.fromiter(values, dtype=object, count=len(values)))


def _from_objects(values: Array) -> Column:
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind in ("string", "mixed", "mixed-integer", "interval", "time"):
        codes, distinct = pd.factorize(values)
        is_number = kind != "string" and all(isinstance(v, Number | np.bool_) for v in distinct)
        if is_number and pd.api.types.infer_dtype(values[codes >= 0]) != "boolean":
            # Of several types, such as decimals with an integer zero among them.
            return np.append(distinct.astype(np.float64), np.nan)[codes]
        # A missing-value marker of another type, such as NaN among dates, also reads as mixed.
        if kind == "string" or pd.api.types.infer_dtype(distinct) == kind:
            return labelled(codes, distinct.tolist(), "text", "alphabetical")
        return _from_objects(np.append(distinct, [None]))[codes]
    missing = pd.isna(values)
    if kind in _NUMBER_OBJECTS or missing.all():
        numbers = np.where(missing, np.nan, values).astype(np.float64)
        return numbers.view(Whole) if kind.startswith("integer") else numbers
    if kind == "boolean":
        return logical(np.where(missing, False, values).astype(bool), missing)
    if kind in ("date", "datetime", "datetime64"):
        moments = pd.to_datetime(values, utc=True).array
        is_zoned = getattr(values[~missing][0], "tzinfo", None) is not None
        return _from_pandas(moments if is_zoned else moments.tz_convert(None))
    if kind in ("timedelta", "timedelta64"):
        return _from_pandas(pd.to_timedelta(values).array)
    raise TypeError(f"it holds {kind} values")


def _from_pandas(values: Any) -> Column:
    if isinstance(values, pd.Categorical):
        kind = "ordered" if values.ordered else "factor"
        return labelled(values.codes, labels_of(values.categories), kind)
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return _from_arrow(values.__arrow_array__())
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return np.asarray(values.tz_convert(None)).view(Instants)
    if isinstance(values, pd.arrays.PeriodArray):
        values = values.to_timestamp()
    if isinstance(values, pd.arrays.BooleanArray):
        return logical(values.to_numpy(bool, na_value=False), values.isna())
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        numbers: Array = values.to_numpy(np.float64, na_value=np.nan)
        return numbers.view(Whole) if values.dtype.kind in "iu" else numbers
    return _from_numpy(np.asarray(values))


def _from_arrow(values: Any) -> Column:
    import pyarrow as pa

    kind, order = "text", "alphabetical"
    if pa.types.is_dictionary(values.type):
        kind, order = "ordered" if values.type.ordered else "factor", "given"
    elif "string" in str(values.type) and not pa.types.is_nested(values.type):
        values = values.dictionary_encode()
    else:
        return _nullable(
            values.to_numpy(zero_copy_only=False),
            pa.types.is_integer(values.type),
            getattr(values.type, "tz", None),
        )
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if values.dictionary.null_count:
        return _from_arrow(values.dictionary_decode())
    codes = values.indices.cast(pa.int32()).fill_null(-1) if values.null_count else values.indices
    return labelled(codes.to_numpy(), values.dictionary.to_pylist(), kind, order)


def _from_polars(values: Any) -> Column:
    import polars as pl

    if values.dtype == pl.String:
        names = values.drop_nulls().unique().sort()
        return labelled(
            _physical(values.cast(pl.Enum(names))), names.to_list(), "text", "alphabetical"
        )
    if values.dtype == pl.Enum:
        return labelled(_physical(values), values.dtype.categories.to_list(), "factor")
    if values.dtype == pl.Categorical:
        # Its codes belong to the whole program, so they give its levels no order.
        used = values.unique().drop_nulls().sort()
        places = np.full(int(_physical(used).max(initial=0)) + 2, -1, code_type(len(used)))
        places[_physical(used)] = np.arange(len(used))
        return labelled(places[_physical(values)], used.to_list(), "factor", "alphabetical")
    is_too_wide = values.dtype == pl.Decimal or "Int128" in str(values.dtype)
    stored = (values.cast(pl.Float64) if is_too_wide else values).to_numpy()
    return _nullable(stored, values.dtype.is_integer(), getattr(values.dtype, "time_zone", None))


def _physical(values: Any) -> Array:
    codes = values.to_physical()
    return np.asarray((codes.cast(int).fill_null(-1) if values.null_count() else codes).to_numpy())


def _nullable(values: Array, is_integer: bool, zone: str | None) -> Column:
    """Arrow and polars hand over integers as floats when some are missing, and drop zones."""
    if zone:
        return values.view(Instants)
    if is_integer and values.dtype.kind == "f":
        return values.astype(np.float64, copy=False).view(Whole)
    return _from_numpy(values)
