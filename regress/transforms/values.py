"""What an expression gives, and the conversions that functions apply to their arguments."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from regress.arrays import Array
from regress.data.columns import Column, Factor, is_missing, label_of, logical
from regress.errors import DataError, FormulaError, first_few


@dataclass(slots=True, eq=False)
class Basis:
    """Several columns from one call, such as `poly(x, 3)`, each a row of `columns`."""

    columns: Array
    suffixes: tuple[str, ...]

    @staticmethod
    def numbered(columns: Array) -> "Basis | Array":
        if len(columns) == 1:  # R adds no suffix to a lone column.
            return np.asarray(columns[0], np.float64)
        return Basis(columns, tuple([str(number + 1) for number in range(len(columns))]))

    def in_float64(self) -> "Basis":
        """A column of vectors may still be float32, which no arithmetic must be done in."""
        return Basis(self.columns.astype(np.float64, copy=False), self.suffixes)

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    def __getitem__(self, rows: Array) -> "Basis":
        return Basis(
            self.columns[:, rows]
            if self.columns.flags.f_contiguous
            else self.columns.take(rows, axis=1),
            self.suffixes,
        )


# A constant is a column too, of length one or, like `c(1, 2)`, of its own length.
Value = Column | Basis


def missing_in(value: Value) -> Array:
    if isinstance(value, Basis):
        return np.asarray(np.isnan(value.columns).any(axis=0))
    return is_missing(value)


def with_missing(value: Value, rows: Array) -> Value:
    """A copy in which these rows are missing."""
    if isinstance(value, Factor):
        return replace(value, codes=np.where(rows, value.codes.dtype.type(-1), value.codes))
    if isinstance(value, Basis):
        return Basis(np.where(rows, np.nan, value.columns), value.suffixes)
    value = value.copy()
    value[rows] = np.nan
    return value


def anything(value: Value) -> Value:
    return value


def column(value: Value) -> Column:
    if not isinstance(value, Factor) and getattr(value, "ndim", 0) != 1:
        raise FormulaError("this takes a single column, not several.")
    return cast(Column, value)


def numbers(value: Value) -> Array:
    value = column(value)
    if not isinstance(value, Factor):
        return np.asarray(value)
    if value.kind == "logical":
        return np.where(value.codes < 0, np.nan, value.codes.astype(np.float64))
    if not value.levels:
        return np.full(len(value), np.nan)
    raise DataError(
        f"this needs numbers, but got {'text' if value.kind == 'text' else 'a factor'} such as "
        f"{first_few(value.present(), 3)}. Convert the column to numbers first."
    )


def truth(value: Value) -> Factor:
    if isinstance(value, Factor) and value.kind == "logical":
        return value
    given = numbers(value)
    return logical(given != 0, np.isnan(given))


def number_list(value: Value) -> list[float]:
    given = numbers(value)
    if np.isnan(given).any():
        raise FormulaError("this needs numbers that are not missing.")
    return list(given.tolist())


def number(value: Value) -> float:
    given = number_list(value)
    if len(given) != 1 or not np.isfinite(given[0]):
        raise FormulaError("this needs a single finite number.")
    return given[0]


def count(value: Value) -> int:
    given = number(value)
    if given < 1 or not given.is_integer():
        raise FormulaError("this needs a whole number from 1.")
    return int(given)


def flag(value: Value) -> bool:
    return bool(number(value))


def words(value: Value) -> list[str]:
    value = column(value)
    if isinstance(value, Factor):
        return [value.levels[code] for code in value.codes.tolist() if code >= 0]
    return [label_of(entry) for entry in value.tolist()]


def word(value: Value) -> str:
    given = words(value)
    if len(given) != 1:
        raise FormulaError("this needs a single value.")
    return given[0]


def level(value: Value) -> str | int:
    """A level by its name or, as in R, by its number."""
    return word(value) if isinstance(value, Factor) else count(value)


def flag_or_number(value: Value) -> bool | float:
    return flag(value) if isinstance(value, Factor) else number(value)


def flag_or_words(value: Value) -> bool | list[str]:
    return flag(value) if isinstance(value, Factor) and value.kind == "logical" else words(value)
