"""A column that holds a vector of numbers in each row, such as the embedding of a text."""

from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array


class Vectors(np.ndarray[Any, Any]):
    """A row of `width` numbers for each row of the table, with NaN for a missing vector.

    If the user's vectors are separate objects, this is an array of those objects until `stacked`.
    That is left to each block, so that they are never all copied at once.
    """

    width: int

    def __array_finalize__(self, source: object) -> None:
        self.width = getattr(source, "width", 0)

    def stacked(self) -> "Vectors":
        if self.ndim == 2:
            return self
        return from_matrix(np.array(self.tolist()).reshape(len(self), self.width))


class RaggedError(TypeError):
    """A vector is not as long as the others. The caller knows the row's label."""

    def __init__(self, position: int, length: int, usual: int) -> None:
        super().__init__(f"has {length} numbers, where the other vectors have {usual}")
        self.position = position


def from_matrix(numbers: Array) -> Vectors:
    """float32 stays as it is stored, which halves the memory, until a block is evaluated."""
    if numbers.dtype.kind == "O" and not any(isinstance(each, str) for each in numbers.flat):
        numbers = np.where(pd.isna(numbers), np.nan, numbers).astype(np.float64)
    if numbers.dtype.kind not in "fiub" or not numbers.shape[1]:
        raise TypeError("its lists do not hold numbers")
    vectors = numbers.astype(np.float32 if numbers.dtype == np.float32 else np.float64, copy=False)
    return _with_width(vectors, numbers.shape[1])


def from_flat(numbers: Array, lengths: Array) -> Array:
    """From all the vectors end to end, as Arrow and polars hold them. A gap has length -1."""
    is_present = lengths >= 0
    if not is_present.any():
        return np.full(len(lengths), np.nan)
    count, width = np.count_nonzero(is_present), _common_length(lengths)
    vectors = from_matrix(numbers[: count * width].reshape(count, width))
    if is_present.all():
        return vectors
    with_gaps = np.full((len(lengths), vectors.width), np.nan, vectors.dtype)
    with_gaps[is_present] = vectors
    return from_matrix(with_gaps)


def from_objects(values: Array, is_missing: Array) -> Vectors:
    lengths = np.full(len(values), -1)
    try:
        lengths[~is_missing] = list(map(len, values[~is_missing]))
    except TypeError:
        raise TypeError("it holds both lists and single values") from None
    width, first = _common_length(lengths), np.asarray(values[lengths.argmax()])
    if first.ndim > 1:
        raise TypeError("it holds lists of lists")
    values, gap = values.copy(), np.empty(1, object)
    gap[0] = np.full(width, np.nan, from_matrix(first[None]).dtype)
    values[is_missing] = gap
    return _with_width(values, width)


def as_objects(vectors: Vectors) -> Array:
    """An array for each row, which is how pandas holds vectors."""
    return np.fromiter(np.asarray(vectors), object, len(vectors))


def _common_length(lengths: Array) -> int:
    usual = int(np.bincount(lengths[lengths >= 0]).argmax())
    if len(odd := np.flatnonzero((lengths >= 0) & (lengths != usual))):
        raise RaggedError(int(odd[0]), int(lengths[odd[0]]), usual)
    return usual


def _with_width(values: Array, width: int) -> Vectors:
    vectors = values.view(Vectors)
    vectors.width = width
    return vectors
