"""The cross-products of a model matrix, and the part of them that is safe to factorise."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.data import blas
from regress.design.matrix import CodedColumns, Matrix, shift_and_scale
from regress.linalg.diagonal_block import FEWEST_LEVELS, MOST_COLUMNS_BEFORE, factorise_around
from regress.linalg.gram import MOST_THIN_COLUMNS, gram
from regress.linalg.triangle import back_substitute, rows_with_weight

_PROBES = 64
_NUMBERS_IN_A_TILE, _FEWEST_ROWS_IN_A_TILE = 2**18, 8192


class CrossProducts(NamedTuple):
    """The sums that make up X'X.

    Dense columns are summed after `shift` is taken off them. The columns of a factor with many
    levels are summed by its codes, and its contrasts are applied only once, after the merge.
    """

    layout: Matrix  # It has no rows, and says which columns are dense and which are coded.
    size: int  # The number of rows whose weight is above zero.
    shift: Array  # This is zero unless the first column is the intercept.
    dense: Array
    by_code: list[Array]  # For each coded term, the sums of the dense columns by code.
    pairs: list[Array]  # Each pair of coded terms has a table, or its diagonal if they share codes.

    @staticmethod
    def of(has_intercept: bool, matrix: Matrix, weights: Array | None) -> "CrossProducts":
        """The sums of one block, in which a column far from zero is centred to keep its digits.

        A few rows suggest those columns and their means. The guess is checked against the sums of
        all the rows, which are taken again if any column is still far from zero.
        """
        size, shift = rows_with_weight(matrix.size, weights), np.zeros(len(matrix.dense_at))
        with np.errstate(over="ignore", invalid="ignore"):
            if not (has_intercept and size):
                return _sum_products(matrix, weights, size, shift)
            few = matrix.packed(rows=slice(None, None, matrix.size // 32 + 1))
            shift = _far_means(few @ few[0], np.einsum("ij,ij->i", few, few), share=0.9)
            sums = _sum_products(matrix, weights, size, shift)
            missed = _far_means(sums.dense[0], sums.dense.diagonal(), share=0.99)
            if np.count_nonzero(missed):
                return _sum_products(matrix, weights, size, shift + missed)
            return sums

    def merge(self, other: "CrossProducts") -> "CrossProducts":
        if not (self.size and other.size):
            return self if self.size else other
        with np.errstate(over="ignore", invalid="ignore"):
            if self.shift.any() or other.shift.any():
                weights = np.array([self.dense[0, 0], other.dense[0, 0]])
                shift = weights / weights.sum() @ [self.shift, other.shift]
                self, other = self._about(shift), other._about(shift)
            return self._replace(
                size=self.size + other.size,
                dense=self.dense + other.dense,
                by_code=list(map(np.add, self.by_code, other.by_code)),
                pairs=list(map(np.add, self.pairs, other.pairs)),
            )

    def _about(self, shift: Array) -> "CrossProducts":
        """The same sums about another shift, which adds a multiple of the intercept to a column."""
        change = (self.shift - shift)[:, None]
        dense = self.dense + change * self.dense[0]
        dense += dense[:, :1] * change.T
        by_code = [sums + change * sums[0] for sums in self.by_code]
        return self._replace(shift=shift, dense=dense, by_code=by_code)

    def matrix(self) -> Array:
        """X'X, for the shifted columns."""
        terms, dense_at = self.layout.coded, self.layout.dense_at
        if not terms:
            return self.dense
        sparse = scipy.sparse
        starts = np.cumsum([0, *[term.coding.shape[0] for term in terms]])
        cells = []
        positions = combinations_with_replacement(range(len(terms)), 2)
        for (left, right), table in zip(positions, self.pairs):
            filled = table.nonzero()
            rows, columns = starts[left] + filled[0], starts[right] + filled[-1]
            cells.append((table[filled], rows, columns))
            if left != right:
                cells.append((table[filled], columns, rows))
        values, rows, columns = map(np.concatenate, zip(*cells))
        table = sparse.csr_array((values, (rows, columns)), shape=(starts[-1], starts[-1]))

        # This matrix takes the codes of all the terms to the columns of the model.
        stacked = sparse.block_diag([term.coding for term in terms], format="coo")
        at = np.concatenate([term.at for term in terms])
        shape = starts[-1], self.layout.width
        coding = sparse.csr_array((stacked.data, (stacked.row, at[stacked.col])), shape=shape)
        if coding.nnz > 16 * starts[-1]:  # Helmert contrasts, for one, are not sparse.
            coding = coding.toarray()
        product = coding.T @ (table @ coding)
        whole: Array = product if isinstance(product, np.ndarray) else product.toarray(order="C")
        if len(dense_at):
            whole[:, dense_at] = coding.T @ np.concatenate(self.by_code, axis=1).T
            whole[dense_at] = whole[:, dense_at].T
            whole[np.ix_(dense_at, dense_at)] = self.dense
        return whole


def _far_means(sums: Array, squares: Array, share: float) -> Array:
    """The means of the columns that owe them this share of their squares, and zero for others."""
    means = sums / sums[0]
    means[0] = 0  # The first column is the intercept.
    return np.where(means * sums > share * squares, means, 0.0)


def _sum_products(matrix: Matrix, weights: Array | None, size: int, shift: Array) -> CrossProducts:
    if not matrix.coded:
        return CrossProducts(
            matrix.without_rows(), size, shift, _products_by_tile(matrix, weights, shift), [], []
        )
    dense = matrix.packed()
    matrix = matrix.with_dense(dense, shift, weights)
    return CrossProducts(
        matrix.without_rows(),
        size,
        shift,
        gram(dense),
        by_code=[term.sums(dense) for term in matrix.coded],
        pairs=[_table(*pair) for pair in combinations_with_replacement(matrix.coded, 2)],
    )


def _products_by_tile(matrix: Matrix, weights: Array | None, shift: Array) -> Array:
    """Some rows are packed at a time, so that they are multiplied while in the cache."""
    width, size = len(shift), max(matrix.size, 1)
    step = max(_NUMBERS_IN_A_TILE // width // 512 * 512, _FEWEST_ROWS_IN_A_TILE)
    step = min(step, size) if width <= MOST_THIN_COLUMNS else size
    # Columns that lie a power of two apart would compete for the same lines of the cache.
    padding = 8 if width <= MOST_THIN_COLUMNS else 0
    tile = np.empty((width, step + padding))
    products = np.zeros((width, width))
    for start in range(0, size, step):
        rows = slice(start, start + step)
        packed = matrix.packed(tile[:, : min(step, matrix.size - start)], rows)
        shift_and_scale(packed, shift, None if weights is None else np.sqrt(weights[rows]))
        products += gram(packed)
    return products


def _table(left: CodedColumns, right: CodedColumns) -> Array:
    values = [term.values for term in (left, right) if term.values is not None]
    products = values[0] * values[1] if len(values) == 2 else values[0] if values else None
    rows, columns = left.coding.shape[0], right.coding.shape[0]
    if left.codes is right.codes:
        return np.bincount(left.codes, products, rows).astype(np.float64, copy=False)
    cells = np.bincount(left.codes * columns + right.codes, products, rows * columns)
    return cells.astype(np.float64, copy=False).reshape(rows, columns)


def safe_with_large_factor(
    sums: CrossProducts, products: Array, limit: float
) -> tuple[Array, Array] | None:
    """The triangle and its inverse, if a large factor makes them cheap and every column is safe."""
    at = max([term.at for term in sums.layout.coded], key=len, default=np.arange(0))
    if len(at) < FEWEST_LEVELS or at[0] > MOST_COLUMNS_BEFORE or (np.diff(at) != 1).any():
        return None
    squares = products.diagonal()
    if not _is_in_range(squares).all():
        return None
    found = factorise_around(products, slice(int(at[0]), int(at[-1]) + 1))
    if found is None:
        return None
    magnification = np.einsum("i,ij,ij->j", squares, found[1], found[1])
    return found if (_with_response_raised(magnification) <= limit).all() else None


def _is_in_range(squares: Array) -> Array:
    return np.asarray((squares > 1e-100) & (squares < 1e100))


def _with_response_raised(magnification: Array) -> Array:
    """The coefficients suffer both from a close fit and from collinear predictors."""
    magnification[-1] *= max(1, magnification[:-1].max(initial=0) / 10)
    return magnification


def safe_cholesky(products: Array, limit: float) -> tuple[Array, Array]:
    """The columns whose Cholesky factor can be trusted, and that factor.

    Rounding in X'X reaches a column's pivot magnified by the squared norm of that column of the
    inverse factor, with X scaled to unit columns. A column is safe if this is at most `limit`.
    The last column is the response.
    """
    squares = products.diagonal()
    safe = np.flatnonzero(_is_in_range(squares))
    ridge = 0.0
    while len(safe):
        chosen = products.copy() if len(safe) == len(products) else products[np.ix_(safe, safe)]
        chosen.flat[:: len(safe) + 1] *= 1 + ridge
        with blas.threads_for_triangle(len(safe)):
            root, failed = scipy.linalg.lapack.dpotrf(chosen.T, clean=True, overwrite_a=True)
        if failed and not ridge:
            # A slight ridge carries the factorisation past dependent columns, to find them all.
            ridge = 1e-4 / limit
            continue
        if failed:
            break
        magnification = _magnification(root, np.sqrt(squares[safe]))
        if safe[-1] == len(products) - 1:
            magnification = _with_response_raised(magnification)
        is_safe = magnification <= limit
        count = np.count_nonzero(is_safe)
        # If the unsafe columns all come last, they have not touched the factor of the others.
        if is_safe[:count].all() and not ridge:
            return safe[:count], root[:count, :count]
        if is_safe.all():
            break
        safe, ridge = safe[is_safe], 0.0
    return safe[:0], np.zeros((0, 0))


def _magnification(root: Array, norms: Array) -> Array:
    """This is exact for a few columns. For many, fixed random vectors estimate it well enough."""
    if len(root) <= 2 * _PROBES:
        probes = np.eye(len(root))
    else:
        probes = np.random.default_rng(0).standard_normal((len(root), _PROBES)) / np.sqrt(_PROBES)
    images = back_substitute(root, probes * norms[:, None], transposed=True)
    return np.asarray(np.einsum("ij,ij->i", images, images))
