"""Least squares from a triangle, with aliased columns chosen as R chooses them."""

import sys
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import scipy

from regress.arrays import Array
from regress.caching import cached_property
from regress.data import blas
from regress.errors import DataError
from regress.linalg.triangle import Triangle, back_substitute, householder, invert


@dataclass(frozen=True)
class Solution:
    triangle: Triangle
    kept: Array  # The columns that are not aliased.
    root: Array  # The square triangle of those columns.
    effects: Array  # Q'y, whose squares are what each kept column adds to the fit in turn.
    rss: float
    coefficients: Array  # Zero where aliased.

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def full_rank(self) -> int:
        """The rank with that of any absorbed effects."""
        return self.rank + self.triangle.absorbed_rank

    @property
    def df_residual(self) -> int:
        return self.triangle.size - self.full_rank

    @cached_property
    def inverse(self) -> Array:
        """W, with a row for every column, such that XW is orthonormal and WW' inverts X'X."""
        known = self.triangle.inverse
        if known is not None and self.rank == len(self.coefficients):
            return known[:-1, :-1]
        # A fixed thread count keeps the last bits from depending on what other threads are doing.
        with blas.single_threaded() if self.rank > 64 else nullcontext():
            square = invert(self.root)
        if self.rank == len(self.coefficients):
            return square
        inverse = np.zeros((len(self.coefficients), self.rank))
        inverse[self.kept] = square
        return inverse

    def submodels(self, models: list[list[int]], tol: float) -> list[tuple[float, int]]:
        """The residual sum of squares and the rank of each model made of some of the columns."""
        width, results = len(self.coefficients), []
        for columns in models:
            if self.rank == width and len(columns) >= width - 1 - width // 2:
                absent = sorted(set(range(width)).difference(columns))
                results.append((self.rss + self.lost_without(absent), len(columns)))
            else:
                smaller = solve(self.triangle.select(columns), tol)
                results.append((smaller.rss, smaller.rank))
        return results

    def lost_without(self, absent: list[int]) -> float:
        """How much the residual sum of squares grows when these coefficients are set to zero."""
        return self.lost_under(self.inverse[absent], self.coefficients[absent])

    @staticmethod
    def lost_under(spread: Array, estimates: Array) -> float:
        """The same for any linear hypothesis L: `spread` is LW and `estimates` is Lb."""
        whitened = back_substitute(householder(spread.copy()), estimates, transposed=True)
        return float(whitened @ whitened)


def with_coefficients(triangle: Triangle, kept: Array, coefficients: Array) -> Solution:
    """The solution for coefficients that were found some other way, on these columns."""
    rank = len(kept)
    root = triangle.root if rank == len(coefficients) else triangle.select(kept.tolist()).root
    square = np.asfortranarray(root[:rank, :rank])
    return Solution(triangle, kept, square, square @ coefficients[kept], 0.0, coefficients)


def solve(triangle: Triangle, tol: float) -> Solution:
    """A column is aliased if those before it leave less than `tol` of its own norm."""
    width = triangle.root.shape[1] - 1
    norms, most = triangle.norms, max(triangle.size - triangle.absorbed_rank, 0)
    # The response's sum of squares must be a number too.
    if not norms.sum() < np.inf or not (1e-130 < norms[-1] < 1e150 or norms[-1] == 0):
        raise DataError("these values are too large or small for floating point. Rescale them.")
    root = triangle.root
    if len(root) <= width:
        root = np.zeros((width + 1, width + 1))
        root[: len(triangle.root)] = triangle.root
    floors = np.maximum(tol * norms[:width], sys.float_info.min)
    suspects = (abs(root.diagonal()[:width]) < floors).nonzero()[0]
    kept = np.arange(width)
    if len(suspects) or most < width:
        kept, root = _drop_aliased(root, suspects, floors, most)
    rank = len(kept)
    coefficients, square = np.zeros(width), np.asfortranarray(root[:rank, :rank])
    coefficients[kept] = back_substitute(square, root[:rank, rank])
    rss = float(root[rank, rank]) ** 2 if rank < most else 0.0
    return Solution(triangle, kept, square, root[:rank, rank], rss, coefficients)


def _drop_aliased(root: Array, suspects: Array, floors: Array, most: int) -> tuple[Array, Array]:
    """The columns that stay, and the triangle of those and y.

    An aliased column leaves its row without a pivot. Such spare rows are rotated into the rows
    below, which can only lengthen their pivots; so none but the suspects need a second look.
    """
    width = len(floors)
    rows: list[Array] = []
    kept: list[int] = []
    spare = np.zeros((0, width + 1))
    start = 0
    for stop in [*suspects.tolist(), width + 1]:
        if start < stop:
            panel, spare = _rotate_in(root[start:stop], spare, start)
            rows += list(panel)
            kept += range(start, stop)
        start = stop
        if stop > width:
            break
        pivot = np.hypot.reduce(spare[:, stop], initial=abs(root[stop, stop]))
        if pivot < floors[stop] or len(kept) >= most:
            if root[stop].any():
                spare = np.concatenate([spare, root[stop : stop + 1]])
            start += 1
    kept, rows = kept[:-1][:most] + kept[-1:], rows[:-1][:most] + rows[-1:]
    return np.array(kept[:-1], dtype=np.intp), np.array(rows)[:, kept]


def _rotate_in(panel: Array, spare: Array, start: int) -> tuple[Array, Array]:
    """Rotate the spare rows into a panel of rows whose pivots begin at column `start`."""
    if not len(spare):
        return panel, spare
    lapack, stop = scipy.linalg.lapack, start + len(panel)
    panel, spare = panel.copy(), spare.copy()
    panel[:, start:stop], reflectors, factors, _ = lapack.dtpqrt(
        0, min(len(panel), 32), panel[:, start:stop], spare[:, start:stop]
    )
    if stop < panel.shape[1]:
        panel[:, stop:], spare[:, stop:], _ = lapack.dtpmqrt(
            0, reflectors, factors, panel[:, stop:], spare[:, stop:], trans="T"
        )
    return panel, spare
