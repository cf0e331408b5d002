"""The cross-products of a model matrix, and the part of them that is safe to factorise."""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import scipy

from regress import blas
from regress.matrix import Array, Grouped, Matrix
from regress.solve.triangle import back_substitute

_PROBES = 64


class CrossProducts(NamedTuple):
    """Sums by code, before any contrasts: those are applied once, after the merge."""

    size: int
    dense: Array
    by_code: list[Array]  # For each group, its sums of the dense columns.
    pairs: list[Array]  # For each pair of groups, a table; only its diagonal if they share codes.

    @staticmethod
    def of(matrix: Matrix, size: int) -> "CrossProducts":
        dense = matrix.stacked()
        pairs = [_table(*pair) for pair in combinations_with_replacement(matrix.grouped, 2)]
        by_code = [group.sums(dense) for group in matrix.grouped]
        return CrossProducts(size, matrix.dense_products(), by_code, pairs)

    def merge(self, other: "CrossProducts") -> "CrossProducts":
        by_code = list(map(np.add, self.by_code, other.by_code))
        pairs = list(map(np.add, self.pairs, other.pairs))
        return CrossProducts(self.size + other.size, self.dense + other.dense, by_code, pairs)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.dense.trace()))

    def gram(self, shape: Matrix) -> Array:
        """X'X, for any matrix `shape` of the design that these sums came from."""
        if not shape.grouped:
            return self.dense
        gram = np.zeros((shape.width, shape.width))

        def put(rows: Array, columns: Array, values: Any) -> None:
            if isinstance(values, np.ndarray):
                rows, columns = rows[:, None], columns[None]
            else:
                values = values.tocoo()
                rows, columns, values = rows[values.row], columns[values.col], values.data
            gram[rows, columns] = gram[columns, rows] = values

        put(shape.dense_at, shape.dense_at, self.dense)
        for group, sums in zip(shape.grouped, self.by_code):
            put(group.at, shape.dense_at, group.coding.T @ sums.T)
        for (left, right), table in zip(
            combinations_with_replacement(shape.grouped, 2), self.pairs
        ):
            if table.ndim == 1:
                table = scipy.sparse.dia_array((table[None], [0]), shape=(len(table),) * 2).tocsr()
            put(left.at, right.at, left.coding.T @ table @ right.coding)
        return gram


def _table(left: Grouped, right: Grouped) -> Array:
    values = [group.values for group in (left, right) if group.values is not None]
    products = values[0] * values[1] if len(values) == 2 else values[0] if values else None
    rows, columns = left.coding.shape[0], right.coding.shape[0]
    if left.codes is right.codes:
        return np.bincount(left.codes, products, rows).astype(np.float64, copy=False)
    cells = np.bincount(left.codes * columns + right.codes, products, rows * columns)
    return cells.astype(np.float64, copy=False).reshape(rows, columns)


def safe_cholesky(gram: Array, limit: float) -> tuple[Array, Array]:
    """The columns whose Cholesky factor can be trusted, and that factor.

    Rounding in X'X reaches a column's pivot magnified by the squared norm of that column of the
    inverse factor, with X scaled to unit columns. A column is safe if this is at most `limit`.
    Columns of zeros are neither safe nor in need of anything better.
    """
    squares = gram.diagonal()
    safe = np.flatnonzero((squares > 1e-200) & (squares < 1e200))
    ridge = 0.0
    while len(safe):
        chosen = gram.copy() if len(safe) == len(gram) else gram[np.ix_(safe, safe)]
        chosen.flat[:: len(safe) + 1] *= 1 + ridge
        with blas.threads_for_triangle(len(safe)):
            root, failed = scipy.linalg.lapack.dpotrf(chosen.T, clean=True, overwrite_a=True)
        if failed and not ridge:
            # A slight ridge carries the factorisation past dependent columns, to find them all.
            ridge = 1e-4 / limit
            continue
        if failed:
            break
        is_safe = _magnification(root, np.sqrt(squares[safe])) <= limit
        if is_safe.all() and not ridge:
            return safe, root
        if is_safe.all():
            break
        safe, ridge = safe[is_safe], 0.0
    return safe[:0], np.zeros((0, 0))


def _magnification(root: Array, norms: Array) -> Array:
    """Exact for a few columns. For many, fixed random probes give it within a small factor."""
    if len(root) <= 2 * _PROBES:
        probes = np.eye(len(root))
    else:
        probes = np.random.default_rng(0).standard_normal((len(root), _PROBES)) / np.sqrt(_PROBES)
    images = back_substitute(root, probes * norms[:, None], transposed=True)
    return np.asarray(np.einsum("ij,ij->i", images, images))
