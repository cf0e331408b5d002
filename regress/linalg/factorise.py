"""From blocks of [X y] to their triangle, by the quickest route that loses no accuracy.

Small problems go through Householder QR. Large ones sum cross-products, which is several times
quicker but squares the condition number. So a bound on the rounding error is checked on the sums of
all the rows, and the columns that fail it go through Householder QR in a second pass.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask
from regress.design.matrix import Matrix
from regress.linalg.cross_products import CrossProducts, safe_cholesky, safe_with_large_factor
from regress.linalg.triangle import (
    Triangle,
    back_substitute,
    householder,
    rows_with_weight,
    weighted_means,
)

# Rounding may be magnified this much, which leaves eleven digits in the worst standard error.
MAGNIFICATION_LIMIT = 1e5
# Below this many multiplications, QR takes no longer than checking the cross-products would.
SMALL_WORK = 5e5


class Problem(NamedTuple):
    matrix: Matrix  # [X y]
    weights: Array | None = None
    parts: Array | None = None  # Each part gets a triangle of its own.


class _Summary(Protocol):
    def merge(self, other: Self) -> Self: ...


Summary = TypeVar("Summary", bound=_Summary)


def factorise(width: int, size: float, has_intercept: bool, parts: int = 1) -> Plan[list[Triangle]]:
    """A plan whose blocks are problems, with about `size` rows and `width` columns in all."""
    if size * width**2 <= SMALL_WORK or size < 1.2 * width:
        return (yield from _by_part([partial(_householder, has_intercept)] * parts))
    summarisers: list[Any] = [partial(CrossProducts.of, has_intercept)] * parts
    sums: list[CrossProducts] = yield from _by_part(summarisers, is_tiled=parts == 1)
    factors = [_PartialCholesky.of(part) for part in sums]
    if not any(len(factor.unsafe) for factor in factors):
        return [factor.triangle(None) for factor in factors]
    most_unsafe = max(len(factor.unsafe) for factor in factors)
    residuals = yield from _by_part([factor.residuals for factor in factors], most_unsafe)
    return [factor.triangle(rest) for factor, rest in zip(factors, residuals)]


def _by_part(
    summarisers: list[Callable[[Matrix, Array | None], Summary]],
    width: int = 1,
    is_tiled: bool = False,
) -> Plan[list[Summary]]:
    """One pass in which each function summarises the matrix and the weights of its own part."""

    def summarise(problem: Problem) -> list[Summary]:
        matrix, weights, parts = problem
        if len(summarisers) == 1 or parts is None:
            return [summarisers[0](matrix, weights)]
        matrix = matrix.compacted()
        ends = np.cumsum(np.bincount(parts, minlength=len(summarisers)))
        rows_by_part = np.split(np.argsort(parts, kind="stable"), ends[:-1])
        return [
            summariser(matrix.take(rows), None if weights is None else weights[rows])
            for summariser, rows in zip(summarisers, rows_by_part)
        ]

    def merge(left: list[Summary], right: list[Summary]) -> list[Summary]:
        return [mine.merge(theirs) for mine, theirs in zip(left, right)]

    return ask(summarise, merge, width, is_tiled)


def _householder(has_intercept: bool, matrix: Matrix, weights: Array | None) -> Triangle:
    columns = matrix.to_array()
    size, means = rows_with_weight(matrix.size, weights), None
    if has_intercept and size:
        # Centring first keeps the digits of a column, such as a year, that is far from zero.
        means = weighted_means(columns[1:], weights)
        columns[1:] -= means[:, None]
    if weights is not None:
        columns *= np.sqrt(weights)
    root = householder(columns)
    if means is not None:
        root[0, 1:] += root[0, 0] * means
    return Triangle(root, size)


class _Residuals(NamedTuple):
    """The unsafe columns' residuals on the safe ones, as a triangle and as products with those."""

    triangle: Triangle
    products: Array

    def merge(self, other: "_Residuals") -> "_Residuals":
        return _Residuals(self.triangle.merge(other.triangle), self.products + other.products)


class _PartialCholesky(NamedTuple):
    """The safe columns' triangle, and each other column as a rough combination of those."""

    sums: CrossProducts
    safe: Array
    root: Array
    unsafe: Array
    combinations: Array
    inverse: Array | None = None

    @staticmethod
    def of(sums: CrossProducts) -> "_PartialCholesky":
        gram = sums.matrix()
        if found := safe_with_large_factor(sums, gram, MAGNIFICATION_LIMIT):
            root, every = found[0], np.arange(len(gram))
            return _PartialCholesky(sums, every, root, every[:0], root[:, :0], found[1])
        safe, root = safe_cholesky(gram, MAGNIFICATION_LIMIT)
        if len(safe) == len(gram):
            return _PartialCholesky(sums, safe, root, safe[:0], root[:, :0])
        # A column of zeros needs no second pass. The squares of tiny numbers also round to zero,
        # but their products with the response do not, unless the response is tiny too.
        is_unsafe = gram.any(axis=0) | (gram[-1, -1] < 1e-100)
        is_unsafe[safe] = False
        unsafe = np.flatnonzero(is_unsafe)
        products = np.nan_to_num(gram[np.ix_(safe, unsafe)], posinf=0, neginf=0)
        combinations = back_substitute(root, back_substitute(root, products, transposed=True))
        return _PartialCholesky(sums, safe, root, unsafe, combinations)

    def residuals(self, matrix: Matrix, weights: Array | None) -> _Residuals:
        size = rows_with_weight(matrix.size, weights)
        matrix = matrix.with_dense(matrix.packed(), self.sums.shift, weights)
        combination = np.zeros((matrix.width, len(self.unsafe)))
        combination[self.safe] = -self.combinations
        combination[self.unsafe, np.arange(len(self.unsafe))] = 1
        residuals = np.ascontiguousarray(matrix.times(combination))
        with np.errstate(over="ignore", invalid="ignore"):  # Only the unsafe products can overflow.
            products = matrix.transposed_times(residuals)[self.safe]
        return _Residuals(Triangle(householder(residuals), size), products)

    def triangle(self, residuals: _Residuals | None) -> Triangle:
        root, layout = self.root, self.sums.layout
        if len(self.safe) < layout.width:
            root = np.zeros((layout.width, layout.width))
            root[np.ix_(self.safe, self.safe)] = self.root
        if residuals is not None and len(self.unsafe):
            correction = back_substitute(self.root, residuals.products, transposed=True)
            root[np.ix_(self.safe, self.unsafe)] = self.root @ self.combinations + correction
            left_over = residuals.triangle.root
            root[np.ix_(self.unsafe[: len(left_over)], self.unsafe)] = left_over
            first = self.unsafe[0]  # The columns before this one are already triangular.
            root[first:, first:] = householder(root[first:, first:].T.copy())
        root[0, layout.dense_at] += root[0, 0] * self.sums.shift
        if self.inverse is not None:
            self.inverse[0] -= self.sums.shift @ self.inverse[layout.dense_at]
        return Triangle(root, self.sums.size, inverse=self.inverse)
