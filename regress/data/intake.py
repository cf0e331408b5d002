"""Reading one column of pandas, polars, Arrow, NumPy or Python values as numbers or a factor.

Numbers keep the type that they are stored in. `as_float64` converts them later, a block at a time,
so that a large frame is never copied whole.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from datetime import tzinfo
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from regress.arrays import Array
from regress.data import extensions, vectors
from regress.data.columns import (
    Column,
    Durations,
    Factor,
    FactorKind,
    Integers,
    LevelOrder,
    code_type,
    factor_of,
    in_zone,
    logical,
)
from regress.data.levels import joined
from regress.errors import DataError

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa

_PANDAS_COLUMNS = (pd.Series, pd.Index)
_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "integer-na", "empty"}


def library_of(value: object) -> str:
    """The package that defines a value's type, found without importing any package."""
    return type(value).__module__.partition(".")[0]


def read_column(name: str, values: Any) -> Column:
    try:
        if isinstance(values, _PANDAS_COLUMNS):
            return _from_pandas(values.array)
        if isinstance(values, np.ndarray):
            return _from_numpy(values)
        if isinstance(values, list):
            return _from_list(values)
        if isinstance(values, ExtensionArray):
            return _from_pandas(values)
        if library_of(values) == "polars" and not hasattr(values, "columns"):
            return _from_polars(values)
        if library_of(values) == "pyarrow" and hasattr(values, "type"):
            return _from_arrow(values)
        raise TypeError(f"it is a {type(values).__name__}, not one column of values")
    except vectors.RaggedError as error:
        at = error.position
        row = values.index[at : at + 1].tolist()[0] if isinstance(values, pd.Series) else at
        raise DataError(f"row {row!r} of column {name!r} {error}.") from None
    except TypeError as error:
        raise DataError(
            f"column {name!r} cannot be used ({error}). "
            "Convert it to numbers, text, logicals or dates, or leave it out."
        ) from error


def labels_of(index: pd.Index[Any]) -> list[Hashable]:
    stored = index.array
    if isinstance(stored, pd.arrays.ArrowStringArray):  # This is much quicker than `tolist`.
        return list(stored.__arrow_array__().to_pylist())
    return index.tolist()


def as_float64(column: Column) -> Column:
    if isinstance(column, Factor) or column.dtype == np.float64:
        return column
    if isinstance(column, vectors.Vectors):
        try:
            return column.stacked()
        except (TypeError, ValueError):
            raise DataError("a column of vectors holds something other than numbers.") from None
    if column.dtype.kind in "iu":
        return column.astype(np.float64).view(Integers)
    if column.dtype.kind == "M":
        days = _days(np.asarray(column) - np.datetime64(0, "D"))
        return in_zone(days, getattr(column, "zone", None))
    return _days(column).view(Durations) if column.dtype.kind == "m" else column.astype(np.float64)


def _days(durations: Array) -> Array:
    # Whole days are split off first, so that every stored resolution gives the same bits.
    with np.errstate(invalid="ignore"):
        whole, rest = np.divmod(durations, np.timedelta64(1, "D"))
    days: Array = whole + rest / np.timedelta64(1, "D")
    return days


def _from_numpy(values: Array) -> Column:
    if values.ndim == 2:
        is_masked = isinstance(values, np.ma.MaskedArray)
        return vectors.from_matrix(
            np.asarray(np.ma.filled(1.0 * values, np.nan) if is_masked else values)
        )
    if values.ndim != 1:
        raise TypeError(f"it has shape {values.shape}")
    if isinstance(values, np.ma.MaskedArray):
        return _from_list(values.tolist())
    values = np.asarray(values)  # Subclasses, such as a memory map, would be taken for ours.
    if values.dtype.kind in "fiuMm":
        return values
    if values.dtype.kind == "b":
        return logical(values)
    return _from_objects(values.astype(object, copy=False))


def _from_list(values: list[object]) -> Column:
    if len(values) == 1:  # A service predicts one row at a time, so that case has a shortcut.
        if type(values[0]) is float:
            return np.array(values)
        if type(values[0]) is int:
            return np.array(values, dtype=float).view(Integers)
        if type(values[0]) is str:
            return Factor(np.zeros(1, np.int8), (values[0],), "text", "alphabetical")
    return _from_objects(np.fromiter(values, dtype=object, count=len(values)))


def _from_objects(values: Array) -> Column:
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind in ("mixed", "mixed-integer"):
        missing = pd.isna(values)
        if isinstance(values[missing.argmin()], np.ndarray | list):
            return vectors.from_objects(values, missing)
    if kind in ("string", "mixed", "mixed-integer", "interval", "time"):
        codes, distinct = pd.factorize(values)
        is_number = kind != "string" and all(isinstance(v, Number | np.bool_) for v in distinct)
        if is_number and pd.api.types.infer_dtype(values[codes >= 0]) != "boolean":
            # These are numbers of several types, such as decimals with an integer zero among them.
            return np.append(distinct.astype(np.float64), np.nan)[codes]
        # A missing-value marker of another type, such as NaN among dates, also reads as mixed.
        if kind == "string" or pd.api.types.infer_dtype(distinct) == kind:
            return factor_of(codes, distinct.tolist(), "text", "alphabetical")
        return _from_objects(np.append(distinct, [None]))[codes]
    missing = pd.isna(values)
    if kind in _NUMBER_OBJECTS or missing.all():
        numbers = np.where(missing, np.nan, values).astype(np.float64)
        return numbers.view(Integers) if kind.startswith("integer") else numbers
    if kind == "boolean":
        return logical(np.where(missing, False, values).astype(bool), missing)
    if kind in ("date", "datetime", "datetime64"):
        zones = {_zone_name(getattr(value, "tzinfo", None)) for value in values[~missing]}
        if None in zones and len(zones) > 1:
            raise TypeError("some of its times have a time zone and some do not")
        moments = np.asarray(pd.to_datetime(values, utc=True).tz_convert(None))
        return _zoned(moments, zones.pop() if len(zones) == 1 else "UTC")
    if kind in ("timedelta", "timedelta64"):
        return _from_pandas(pd.to_timedelta(values).array)
    raise TypeError(f"it holds {kind} values")


def _zone_name(zone: tzinfo | None) -> str | None:
    """A name under which pandas finds the zone again."""
    if zone is None:
        return None
    if (offset := zone.utcoffset(None)) is not None:
        minutes = int(offset.total_seconds()) // 60
        return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02d}:{abs(minutes) % 60:02d}"
    return re.sub(r"tzfile\('(.*)'\)", r"dateutil/\1", str(zone))


def _zoned(moments: Array, zone: str | None) -> Array:
    return moments if zone is None else in_zone(moments, zone)


def _from_pandas(values: Any) -> Column:
    if isinstance(values, pd.arrays.NumpyExtensionArray):
        return _from_numpy(np.asarray(values))
    if isinstance(values, pd.Categorical):
        kind: FactorKind = "ordered" if values.ordered else "factor"
        return factor_of(values.codes, labels_of(values.categories), kind)
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return _from_arrow(values.__arrow_array__())
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return _zoned(np.asarray(values.tz_convert(None)), _zone_name(values.tz))
    if isinstance(values, pd.arrays.PeriodArray):
        values = values.to_timestamp()
    if isinstance(values, pd.arrays.BooleanArray):
        return logical(values.to_numpy(bool, na_value=False), values.isna())
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        numbers: Array = values.to_numpy(np.float64, na_value=np.nan)
        return numbers.view(Integers) if values.dtype.kind in "iu" else numbers
    return _from_numpy(np.asarray(values))


def _from_arrow(values: pa.Array | pa.ChunkedArray) -> Column:
    import pyarrow as pa

    if isinstance(restored := extensions.from_arrow(values), ExtensionArray):
        return _from_pandas(restored)
    if pa.types.is_dictionary(values.type):
        kind: FactorKind = "ordered" if values.type.ordered else "factor"
        chunks = getattr(values, "chunks", [values]) or [pa.array([], values.type)]
        return joined([_from_dictionary(chunk, kind, "given") for chunk in chunks])
    if str(values.type).partition("<")[0].endswith("list"):
        import pyarrow.compute as pc

        lengths = pc.list_value_length(values).fill_null(-1).to_numpy()
        return vectors.from_flat(pc.list_flatten(values).to_numpy(zero_copy_only=False), lengths)
    if "string" in str(values.type) and not pa.types.is_nested(values.type):
        if not len(values):
            return factor_of(np.empty(0, np.int8), [], "text", "alphabetical")
        if str(values.type) == "string_view":
            values = values.cast(pa.large_string())
        coded = values.dictionary_encode()
        if isinstance(coded, pa.ChunkedArray):
            coded = coded.chunk(0) if coded.num_chunks == 1 else coded.combine_chunks()
        return _from_dictionary(coded, "text", "alphabetical")
    return _nullable(
        values.to_numpy(zero_copy_only=False),
        pa.types.is_integer(values.type),
        getattr(values.type, "tz", None),
    )


def _from_dictionary(values: pa.DictionaryArray, kind: FactorKind, order: LevelOrder) -> Factor:
    import pyarrow as pa

    indices, dictionary = values.indices, extensions.from_arrow(values.dictionary)
    levels = list(dictionary) if isinstance(dictionary, ExtensionArray) else dictionary.tolist()
    codes = (indices.cast(pa.int32()).fill_null(-1) if indices.null_count else indices).to_numpy()
    if values.dictionary.null_count or pa.types.is_floating(values.dictionary.type):
        is_level = ~pd.isna(np.array(levels, dtype=object))
        codes = np.append(np.where(is_level, np.cumsum(is_level) - 1, -1), -1)[codes]
        levels = [level for level, is_kept in zip(levels, is_level) if is_kept]
    return factor_of(codes, levels, kind, order)


def _from_polars(values: pl.Series) -> Column:
    import polars as pl

    if isinstance(restored := extensions.from_polars(values), ExtensionArray):
        return _from_pandas(restored)
    if values.dtype == pl.String:
        names = values.drop_nulls().unique().sort()
        codes = _physical(values.cast(pl.Enum(names)))
        return factor_of(codes, names.to_list(), "text", "alphabetical")
    if values.dtype == pl.Enum:
        return factor_of(_physical(values), values.dtype.categories.to_list(), "factor")
    if values.dtype == pl.Categorical:
        # All of a program's categoricals share one set of codes, so these imply no order.
        used = values.unique().drop_nulls().sort()
        places = np.full(int(_physical(used).max(initial=0)) + 2, -1, code_type(len(used)))
        places[_physical(used)] = np.arange(len(used))
        return factor_of(places[_physical(values)], used.to_list(), "factor", "alphabetical")
    if values.dtype in (pl.Array, pl.List):
        lengths = (values.arr if values.dtype == pl.Array else values.list).len().cast(int)
        present = values.drop_nulls() if values.null_count() else values
        inner = present.arr if values.dtype == pl.Array else present.list
        return vectors.from_flat(inner.explode().to_numpy(), lengths.fill_null(-1).to_numpy())
    is_too_wide = values.dtype == pl.Decimal or "Int128" in str(values.dtype)
    stored = (values.cast(pl.Float64) if is_too_wide else values).to_numpy()
    return _nullable(stored, values.dtype.is_integer(), getattr(values.dtype, "time_zone", None))


def _physical(values: pl.Series) -> Array:
    codes = values.to_physical()
    return np.asarray((codes.cast(int).fill_null(-1) if values.null_count() else codes).to_numpy())


def _nullable(values: Array, is_integer: bool, zone: str | None) -> Column:
    """Arrow and polars hand over integers as floats when some are missing, and drop zones."""
    if zone:
        return in_zone(values, zone)
    if is_integer and values.dtype.kind == "f":
        return values.astype(np.float64, copy=False).view(Integers)
    return _from_numpy(values)
