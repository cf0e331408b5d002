"""The cross-products of a model matrix, and the part of them that is safe to factorise."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.data import blas
from regress.design.matrix import CodedColumns, Matrix
from regress.linalg.triangle import back_substitute, rows_with_weight, weighted_means

_PROBES = 64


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

        A few rows suggest which columns those are. The guess is checked against the sums of all
        the rows, which are taken again if a column was missed.
        """
        size = rows_with_weight(matrix.size, weights)
        dense = matrix.packed()
        with np.errstate(over="ignore", invalid="ignore"):
            if not (has_intercept and size):
                return _sum_products(matrix, dense, weights, size, np.zeros(len(dense), bool))
            few = dense[:, :: matrix.size // 32 + 1]
            is_far = _is_near_its_mean(few.sum(axis=1), (few * few).sum(axis=1), share=0.9)
            sums = _sum_products(matrix, dense, weights, size, is_far)
            is_missed = _is_near_its_mean(sums.dense[0], sums.dense.diagonal(), share=0.99)
            if (is_missed & ~is_far).any():
                return _sum_products(matrix, matrix.packed(), weights, size, is_far | is_missed)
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

    def gram(self) -> Array:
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
        gram: Array = product if isinstance(product, np.ndarray) else product.toarray(order="C")
        if len(dense_at):
            gram[:, dense_at] = coding.T @ np.concatenate(self.by_code, axis=1).T
            gram[dense_at] = gram[:, dense_at].T
            gram[np.ix_(dense_at, dense_at)] = self.dense
        return gram


def _is_near_its_mean(sums: Array, squares: Array, share: float) -> Array:
    """Which columns after the intercept owe this share of their sum of squares to their mean."""
    is_near: Array = sums / sums[0] * sums > share * squares
    is_near[0] = False
    return is_near


def _sum_products(
    matrix: Matrix, dense: Array, weights: Array | None, size: int, is_centred: Array
) -> CrossProducts:
    """`dense` holds the matrix's dense columns, and is overwritten."""
    shift = np.zeros(len(dense))
    if len(centred := is_centred.nonzero()[0]):
        span = slice(centred[0], centred[-1] + 1)
        shift[span] = weighted_means(dense[span], weights)
    matrix = matrix.with_dense(dense, shift, weights)
    return CrossProducts(
        matrix.without_rows(),
        size,
        shift,
        matrix.dense_products(),
        by_code=[term.sums(dense) for term in matrix.coded],
        pairs=[_table(*pair) for pair in combinations_with_replacement(matrix.coded, 2)],
    )


def _table(left: CodedColumns, right: CodedColumns) -> Array:
    values = [term.values for term in (left, right) if term.values is not None]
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
    The last column is the response.
    """
    squares = gram.diagonal()
    safe = np.flatnonzero((squares > 1e-100) & (squares < 1e100))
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
        magnification = _magnification(root, np.sqrt(squares[safe]))
        if safe[-1] == len(gram) - 1:
            # The coefficients suffer both from a close fit and from collinear predictors.
            magnification[-1] *= max(1, magnification[:-1].max(initial=0) / 10)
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
