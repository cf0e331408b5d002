"""The upper triangle R of the QR factorisation of [X y], which stands in for the rows.

It has the same cross-products as the rows, so it gives the same least-squares fit. Stacking the
triangles of two blocks and factorising again gives the triangle of both.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.data import blas


class Triangle(NamedTuple):
    root: Array  # It has fewer rows than columns when the data has.
    size: int  # The number of rows behind it whose weight is above zero.
    # The rank of any effects that were taken out of the columns, and the norms of what they took.
    absorbed_rank: int = 0
    absorbed_norms: Array | float = 0.0
    inverse: Array | None = None  # That of the root, if it was found along with it.

    @property
    def norms(self) -> Array:
        """Those of the columns, as they were before anything was absorbed."""
        return np.asarray(np.hypot(column_norms(self.root), self.absorbed_norms))

    def merge(self, other: "Triangle") -> "Triangle":
        if not (self.size and other.size):
            return self if self.size else other
        stacked = np.concatenate([self.root.T, other.root.T], axis=1)
        return Triangle(householder(stacked), self.size + other.size)

    def select(self, columns: Sequence[int]) -> "Triangle":
        """The triangle of a model with only these columns of X."""
        chosen, norms = [*columns, -1], self.absorbed_norms
        norms = norms[chosen] if isinstance(norms, np.ndarray) else norms
        return Triangle(householder(self.root.T[chosen]), self.size, self.absorbed_rank, norms)

    def record(self) -> dict[str, Any]:
        record = {"size": self.size, "rows": [row[at:] for at, row in enumerate(self.root)]}
        return record | (
            {"absorbed": [self.absorbed_rank, self.absorbed_norms]} if self.absorbed_rank else {}
        )

    @staticmethod
    def restore(record: dict[str, Any], width: int) -> "Triangle":
        root = np.zeros((len(record["rows"]), width))
        for at, row in enumerate(record["rows"]):
            root[at, at:] = np.reshape(row, width - at)
        if "absorbed" not in record:
            return Triangle(root, int(record["size"]))
        rank, norms = record["absorbed"]
        return Triangle(root, int(record["size"]), int(rank), np.reshape(norms, width))


def rows_with_weight(size: int, weights: Array | None) -> int:
    return size if weights is None else int(np.count_nonzero(weights))


def weighted_means(columns: Array, weights: Array | None) -> Array:
    size = columns.shape[1]
    shares = np.full(size, 1 / size) if weights is None else weights / weights.sum()
    return np.asarray(np.dot(columns, shares))


def merge_all(triangles: Sequence[Triangle]) -> Triangle:
    return reduce(Triangle.merge, triangles)


def each_before(triangles: Sequence[Triangle]) -> list[Triangle]:
    """For each triangle, the merge of those before it."""
    nothing = Triangle(triangles[0].root[:0], 0)
    return list(accumulate(triangles[:-1], Triangle.merge, initial=nothing))


def each_left_out(triangles: Sequence[Triangle]) -> list[Triangle]:
    """For each triangle, the merge of all the others."""
    return list(map(Triangle.merge, each_before(triangles), each_before(triangles[::-1])[::-1]))


def householder(columns: Array) -> Array:
    """The R of the QR factorisation of `columns.T`. Overwrites `columns`."""
    width, size = columns.shape
    if not (width and size):
        return np.zeros((0, width))
    # Of LAPACK's QR routines, this is the one for which SciPy releases the interpreter lock.
    with blas.threads_for_triangle(width if size <= 2 * width else 0):
        factored = scipy.linalg.lapack.dgeqrf(columns.T, lwork=64 * width, overwrite_a=True)[0]
    top = factored[:width]
    return np.where(np.arange(len(top))[:, None] <= np.arange(width), top, 0.0)


def invert(triangle: Array) -> Array:
    with blas.threads_for_triangle(len(triangle)):
        return np.asarray(scipy.linalg.lapack.dtrtri(triangle)[0]) if len(triangle) else triangle


def back_substitute(triangle: Array, right: Array, transposed: bool = False) -> Array:
    if not right.size:
        return right
    return np.asarray(scipy.linalg.lapack.dtrtrs(triangle, right, trans=transposed)[0])


def column_norms(array: Array) -> Array:
    if array.size < 400:
        return np.asarray(np.hypot.reduce(array, axis=0, initial=0.0))
    # Squaring is far quicker than `hypot`, but can overflow or vanish.
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->j", array, array)
    norms: Array = np.sqrt(squares)
    extreme = ~((squares > 1e-280) & (squares < np.inf))
    if extreme.any():
        norms[extreme] = np.hypot.reduce(array[:, extreme], axis=0, initial=0.0)
    return norms
