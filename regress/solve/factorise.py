"""From blocks of [X y] to their triangle, by the quickest route that loses no accuracy.

Cross-products are the quickest, but they square the condition number. So the columns are first
moved near zero and y is replaced by a rough residual, both guessed from a sample and undone
afterwards; then a bound is checked, and whatever fails it goes through Householder QR.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regress.matrix import Array, Grouped, Matrix, NotFinite
from regress.passes import Plan, ask, glance
from regress.solve.cross_products import CrossProducts, safe_cholesky
from regress.solve.triangle import Triangle, back_substitute, householder

# Rounding may be magnified this much, which leaves eleven digits in the worst standard error.
MAGNIFICATION_LIMIT = 1e5
# Below this many multiplications, QR is over before a sample could be studied.
SMALL_WORK = 4e6


class Problem(NamedTuple):
    matrix: Matrix  # [X y]
    weights: Array | None = None
    parts: Array | None = None  # Each part gets a triangle of its own.
    is_searched: bool = True  # If not, a missing value in a dense column raises `NotFinite`.


class _Guess(NamedTuple):
    shift: Array | None = None  # Of each dense column; the first is then the intercept.
    slopes: Array | None = None  # Of y on the other dense columns.
    shape: Matrix | None = None  # A matrix without rows, if cross-products are worth trying.


def factorise(width: int, size: float, has_intercept: bool, parts: int = 1) -> Plan[list[Triangle]]:
    """A plan whose blocks are problems, with about `size` rows and `width` columns in all."""
    guess = _Guess()
    if size * width**2 > SMALL_WORK and size > width:
        guess = yield from glance(partial(_study, has_intercept))
    if guess.shape is None:
        triangles = yield from _by_part(
            guess, parts, partial(_householder, has_intercept), Triangle.merge
        )
    else:
        triangles = yield from _from_cross_products(guess, guess.shape, parts)
    return (
        triangles
        if guess.shift is None and guess.slopes is None
        else [_restored(triangle, guess) for triangle in triangles]
    )


def _study(has_intercept: bool, sample: Problem) -> _Guess:
    matrix = sample.matrix
    dense = matrix.packed()
    if sample.weights is not None:
        dense = dense[:, sample.weights > 0]
    largest = abs(dense).max(axis=1, initial=0)
    is_extreme = ((largest > 1e90) | ((largest < 1e-90) & (largest > 0))).any()
    if is_extreme or (dense.shape[1] < 1.2 * len(dense) and not matrix.grouped):
        return _Guess()
    shift, slopes = None, None
    if has_intercept and dense.shape[1]:
        means = dense.mean(axis=1)
        shift = np.where(abs(means) > 2 * dense.std(axis=1), means, 0.0)
        shift[0] = 0
        dense -= shift[:, None]
    gram = np.dot(dense, dense.T)
    safe, root = safe_cholesky(gram[:-1, :-1], MAGNIFICATION_LIMIT / 10)
    if not matrix.grouped and len(safe) < np.count_nonzero(gram.diagonal()[:-1]):
        return _Guess()
    effects = back_substitute(root, gram[safe, -1], transposed=True)
    if effects @ effects > 0.99 * gram[-1, -1]:
        slopes = np.zeros(len(dense) - 1)
        slopes[safe] = back_substitute(root, effects)
    return _Guess(shift, slopes, matrix.take(np.arange(0)))


def _prepared(guess: _Guess, problem: Problem) -> Matrix:
    """The matrix less the guess, with each row times the root of its weight."""
    matrix = problem.matrix
    dense, grouped = matrix.packed(guess.shift), matrix.grouped
    if guess.slopes is not None:
        dense[-1] -= np.dot(guess.slopes, dense[:-1])
    if problem.weights is not None:
        roots = np.sqrt(problem.weights)
        dense *= roots
        grouped = [
            Grouped(codes, roots if values is None else values * roots, coding, at)
            for codes, values, coding, at in grouped
        ]
    return Matrix(matrix.size, matrix.width, [dense], matrix.dense_at, grouped)


def _restored(triangle: Triangle, guess: _Guess) -> Triangle:
    assert guess.shape is not None
    root, at = triangle.root, guess.shape.dense_at
    if guess.slopes is not None:
        root[:, -1] += root[:, at[:-1]] @ guess.slopes
    if guess.shift is not None:
        root[:, at] += root[:, :1] * guess.shift
    return Triangle(root, triangle.size)


def _by_part(guess: _Guess, parts: int, summarise: Any, merge: Any) -> Plan[list[Any]]:
    """One pass that gives `summarise(matrix, rows with weight, part)` for each part."""

    def each(problem: Problem) -> list[Any]:
        matrix, weights = _prepared(guess, problem), problem.weights
        if parts == 1 or problem.parts is None:
            return [summarise(matrix, matrix.size if weights is None else _count(weights), 0)]
        order = np.argsort(problem.parts, kind="stable")
        ends = np.cumsum(np.bincount(problem.parts, minlength=parts))
        return [
            summarise(
                matrix.take(rows), len(rows) if weights is None else _count(weights[rows]), at
            )
            for at, rows in enumerate(np.split(order, ends[:-1]))
        ]

    def checked(problem: Problem) -> list[Any]:
        summaries = each(problem)
        if not (problem.is_searched or all(summary.is_finite() for summary in summaries)):
            raise NotFinite
        return summaries

    return ask(checked, lambda left, right: list(map(merge, left, right)))


def _count(weights: Array) -> int:
    return int(np.count_nonzero(weights))


def _householder(has_intercept: bool, matrix: Matrix, size: int, part: int) -> Triangle:
    columns = matrix.to_array() if matrix.grouped else matrix.stacked()
    if not (has_intercept and size):
        return Triangle(householder(columns), size)
    # Centring first keeps the digits of a column, such as a year, that is far from zero.
    constant = columns[0]
    products = np.dot(columns, constant)
    means = products[1:] / products[0]
    columns[1:] -= np.outer(means, constant) if np.count_nonzero(constant != 1) else means[:, None]
    root = householder(columns)
    root[0, 1:] += root[0, 0] * means
    return Triangle(root, size)


class _Leftovers(NamedTuple):
    """What rough combinations miss: its triangle, and its products with the safe columns."""

    triangle: Triangle
    products: Array

    def merge(self, other: "_Leftovers") -> "_Leftovers":
        return _Leftovers(self.triangle.merge(other.triangle), self.products + other.products)

    def is_finite(self) -> bool:
        return self.triangle.is_finite() and bool(np.isfinite(self.products).all())


class _Attempt(NamedTuple):
    """The safe columns' triangle, and each other column as a rough combination of those."""

    size: int
    safe: Array
    root: Array
    unsafe: Array
    combinations: Array

    @staticmethod
    def of(sums: CrossProducts, shape: Matrix) -> "_Attempt":
        gram = sums.gram(shape)
        safe, root = safe_cholesky(gram, MAGNIFICATION_LIMIT)
        is_unsafe = gram.diagonal() != 0
        is_unsafe[safe] = False
        unsafe = np.flatnonzero(is_unsafe)
        products = np.nan_to_num(gram[np.ix_(safe, unsafe)], posinf=0, neginf=0)
        combinations = back_substitute(root, back_substitute(root, products, transposed=True))
        return _Attempt(sums.size, safe, root, unsafe, combinations)

    def leftovers(self, matrix: Matrix, size: int) -> _Leftovers:
        recipe = np.zeros((matrix.width, len(self.unsafe)))
        recipe[self.safe] = -self.combinations
        recipe[self.unsafe, np.arange(len(self.unsafe))] = 1
        missed = np.ascontiguousarray(matrix.times(recipe))
        products = matrix.transposed_times(missed)[self.safe]
        return _Leftovers(Triangle(householder(missed), size), products)

    def triangle(self, width: int, leftovers: _Leftovers | None) -> Triangle:
        if len(self.safe) == width:
            return Triangle(self.root, self.size)
        root = np.zeros((width, width))
        root[np.ix_(self.safe, self.safe)] = self.root
        if leftovers is None or not len(self.unsafe):
            return Triangle(root, self.size)
        missed, products = leftovers
        correction = back_substitute(self.root, products, transposed=True)
        root[np.ix_(self.safe, self.unsafe)] = self.root @ self.combinations + correction
        root[np.ix_(self.unsafe[: len(missed.root)], self.unsafe)] = missed.root
        first = self.unsafe[0]  # Up to here it is still a triangle.
        root[first:, first:] = householder(root[first:, first:].T.copy())
        return Triangle(root, self.size)


def _from_cross_products(guess: _Guess, shape: Matrix, parts: int) -> Plan[list[Triangle]]:
    sums = yield from _by_part(
        guess, parts, lambda matrix, size, _: CrossProducts.of(matrix, size), CrossProducts.merge
    )
    attempts = [_Attempt.of(part, shape) for part in sums]
    leftovers: list[Any] = [None] * parts
    if any(len(attempt.unsafe) for attempt in attempts):
        leftovers = yield from _by_part(
            guess,
            parts,
            lambda matrix, size, part: attempts[part].leftovers(matrix, size),
            _Leftovers.merge,
        )
    return [attempt.triangle(shape.width, rest) for attempt, rest in zip(attempts, leftovers)]
