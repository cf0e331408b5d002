"""The two kinds of column that everything above this layer sees: numbers and factors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from regress.arrays import Array
from regress.errors import DataError
from regress.limits import MAX_COLUMNS
from regress.numerals import format_number

LOGICAL_LEVELS = ("FALSE", "TRUE")
_LARGEST_EXACT_INTEGER = 2.0**53
_STORED_AS = {"integer": "integer", "floating": "number", "boolean": "logical"}
_STORED_AS |= {"interval": "interval", "datetime": "date"}

# Only "text" is checked for being numbers in disguise, because the user declared the others.
# "character" is text that a formula asked for, as with paste().
FactorKind = Literal["text", "character", "logical", "factor", "ordered"]
# Blocks may hold different levels, so a factor carries the rule that will order them all in the
# end. "used" is the given order without the levels that no row has. "extended" is the given order
# followed by levels that have no place in it.
LevelOrder = Literal["given", "used", "extended", "alphabetical", "numeric"]


class Integers(np.ndarray[Any, Any]):
    """Numbers that were stored as integers; R labels those 100000, not 1e+05."""


class Days(np.ndarray[Any, Any]):
    """Dates, as days since 1970-01-01."""


class Instants(Days):
    """Dates that have a time zone. They are counted in UTC, and named on the zone's clock."""

    zone: str

    def __array_finalize__(self, source: object) -> None:
        self.zone = getattr(source, "zone", "UTC")


def in_zone(dates: Array, zone: str | None) -> Array:
    if zone is None:
        return dates.view(Days)
    instants = dates.view(Instants)
    instants.zone = zone
    return instants


def on_own_clock(days: Array) -> Array:
    """Days since 1970-01-01 as a clock on the wall shows them, to the second."""
    seconds = np.rint(np.asarray(days) * 86_400)
    if isinstance(days, Instants):
        moments = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC")
        shown = moments.tz_convert(days.zone).tz_localize(None).to_numpy()
        seconds = np.where(np.isnan(seconds), np.nan, shown.astype(np.int64))
    return np.asarray(seconds / 86_400)


class Durations(np.ndarray[Any, Any]):
    """Lengths of time, in days."""


class _Trimmed(tuple[str, ...]):
    """Levels that are known to have no outer spaces, so that no block need look at each again."""


@dataclass(slots=True, eq=False)
class Factor:
    """Codes into `levels`, with -1 for a missing value. Logicals are factors too."""

    codes: Array
    levels: tuple[str, ...]
    kind: FactorKind
    order: LevelOrder = "given"
    contrast: Any = None  # A formula may choose a `Contrast`, which this layer only carries along.
    stored_as: str = "text"  # Or a value of `_STORED_AS`: what the levels were made from.

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Factor":
        return self._with_codes(self.codes[rows])

    def copy(self) -> "Factor":
        return self._with_codes(self.codes.copy())

    def _with_codes(self, codes: Array) -> "Factor":
        return Factor(codes, self.levels, self.kind, self.order, self.contrast, self.stored_as)

    def per_row(
        self, per_level: Sequence[object] | Array, missing: object, dtype: DTypeLike
    ) -> Array:
        """Spread one value for each level over the rows."""
        return np.array([*per_level, missing], dtype=dtype).take(self.codes)

    def codes_in(self, positions: dict[str, int], unknown: int) -> Array:
        """The rows' codes under another numbering, in which absent levels get `unknown`."""
        codes = [
            positions[level] if level in positions else positions.get(respelt(level), unknown)
            for level in self.levels
        ]
        return self.per_row(codes, -1, code_type(max(unknown, len(positions))))

    def with_levels_first(self, levels: Sequence[str]) -> "Factor":
        """The same values, with these levels first."""
        known = dict.fromkeys(levels)
        extra = [name for name in self.levels if name not in known and respelt(name) not in known]
        positions = {name: at for at, name in enumerate(known | dict.fromkeys(extra))}
        codes = self.codes_in(positions, -1)
        return replace(self, codes=codes, levels=tuple(positions), order="given")

    def trimmed(self) -> "Factor":
        """The same values, without the spaces around their levels."""
        if type(self.levels) is _Trimmed:
            return self
        names = tuple(map(str.strip, self.levels))
        if names == self.levels:
            return self
        trimmed = factor_of(self.codes, names, self.kind, self.order)
        # Levels that pandas sorted were put out of order by their spaces.
        if self.kind == "factor" and list(self.levels) == sorted(self.levels):
            return replace(trimmed.with_levels_first(sorted(trimmed.levels)), order=self.order)
        return trimmed

    def present(self) -> list[str]:
        return [self.levels[code] for code in np.unique(self.codes) if code >= 0]


# Numbers are float64, with NaN for a missing value.
Column = Array | Factor


def code_type(levels: int) -> DTypeLike:
    return np.int8 if levels < 127 else np.int16 if levels < 32_767 else np.int32


def logical(truth: Array, missing: Array | None = None) -> Factor:
    codes = truth.view(np.int8)
    if missing is not None and missing.any():
        codes = np.where(missing, np.int8(-1), codes)
    return Factor(codes, LOGICAL_LEVELS, "logical")


def is_missing(column: Column) -> Array:
    if isinstance(column, Factor):
        return column.codes < 0
    missing: Array = np.isnan(np.asarray(column))
    return missing if missing.ndim == 1 else np.asarray(missing.any(axis=1))


def factor_of(
    codes: Array, values: Sequence[object], kind: FactorKind, order: LevelOrder = "given"
) -> Factor:
    """A factor whose levels are the labels of `values`; values with equal labels merge."""
    names = tuple([value if type(value) is str else label_of(value) for value in values])
    if len(names) > 100 and names == tuple(map(str.strip, names)):
        names = _Trimmed(names)
    factor = Factor(codes.astype(code_type(len(names)), copy=False), names, kind, order)
    if len(values) and type(values[0]) is not str:
        factor.stored_as = _STORED_AS.get(pd.api.types.infer_dtype(values), "text")
    if len(set(names)) < len(names):
        return replace(factor.with_levels_first(()), order=order)
    return factor


def label_of(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[bool(value)]
    if isinstance(value, float | np.floating):
        # Fifteen digits would run long identifiers together.
        is_long = 1e15 <= abs(float(value)) < _LARGEST_EXACT_INTEGER
        return f"{value:.0f}" if is_long else format_number(float(value))
    return str(value).removesuffix(" 00:00:00")


def respelt(level: str) -> str:
    """R labels an integer 100000 and the same float 1e+05. This turns each into the other."""
    if re.fullmatch(r"-?[1-9][0-9.]*e\+(0[0-9]|1[0-4])", level):
        return f"{float(level):.0f}"
    return label_of(float(level)) if re.fullmatch(r"-?[1-9][0-9]*000", level) else level


def as_factor(column: Column) -> Factor:
    """A factor with a level for each distinct value."""
    if isinstance(column, Factor):
        return column
    if column.ndim > 1:
        raise DataError("a column of vectors cannot be used as labels.")
    check_exact(column)
    codes, values = _coded(column)
    if len(values) > MAX_COLUMNS:
        raise DataError(f"these numbers would make more than {MAX_COLUMNS:,} levels, the limit.")
    is_whole = isinstance(column, Integers)
    if isinstance(column, Days):
        days = on_own_clock(in_zone(values, getattr(column, "zone", None)))
        moments = np.datetime_as_string(np.rint(days * 86_400).astype("datetime64[s]"))
        names = [moment.replace("T", " ").removesuffix(" 00:00:00") for moment in moments.tolist()]
        return factor_of(codes, names, "factor", "alphabetical")
    numbers = [int(v) if is_whole and v.is_integer() else v for v in values.tolist()]
    return factor_of(codes, numbers, "factor", "numeric")


def _coded(numbers: Array) -> tuple[Array, Array]:
    """Each row's code, and the distinct values."""
    found = close_whole_numbers(numbers) if len(numbers) > 2000 else None
    codes, values = found or pd.factorize(np.asarray(numbers) + 0.0)  # -0.0 becomes 0.0.
    return codes, np.asarray(values)


class Offsets(NamedTuple):
    """Whole numbers less the least of them. They serve as codes, of which some may be unused."""

    codes: Array
    least: float
    span: int  # One more than the greatest code.


def offsets_from_least(column: Array) -> Offsets | None:
    """The offsets, if the numbers are all whole and span no more values than there are rows.

    Coding by subtraction spares the hashing, which takes several times as long.
    """
    numbers = np.asarray(column)
    if numbers.dtype.kind not in "iuf" or not len(numbers):
        return None
    least, greatest = numbers.min().item(), numbers.max().item()  # A gap makes these NaN.
    if not (greatest - least < len(numbers) and least % 1 == 0):
        return None
    offsets = np.subtract(numbers, least, dtype=np.intp if numbers.dtype.kind == "i" else None)
    codes = offsets.astype(np.intp, copy=False)
    if codes is not offsets and not (codes + least == numbers).all():
        return None
    return Offsets(codes, float(least), int(greatest - least) + 1)


def close_whole_numbers(column: Array) -> tuple[Array, Array] | None:
    """If the numbers have offsets, each row's code among the distinct values, and those values."""
    if (offsets := offsets_from_least(column)) is None:
        return None
    codes, used = without_unused(offsets.codes, offsets.span)
    return codes, used + offsets.least


def without_unused(codes: Array, count: int) -> tuple[Array, Array]:
    """The codes renumbered without those that no row has, and the old codes that stay."""
    is_used = np.zeros(count, bool)
    is_used[codes] = True
    return codes if is_used.all() else (is_used.cumsum() - 1).take(codes), np.flatnonzero(is_used)


def with_hash_table(index: "pd.Index[Any]") -> "pd.Index[Any]":
    """pandas builds its hash table at the first look-up, which two threads must not do at once."""
    index.get_indexer(index[:1])
    return index


def check_exact(numbers: Array) -> None:
    if isinstance(numbers, Integers) and (abs(numbers) >= _LARGEST_EXACT_INTEGER).any():
        raise DataError(
            "whole numbers above 2^53 cannot be told apart as levels or groups. "
            "Convert the column to text or to a categorical."
        )
