"""A block of rows of a model matrix, in which factors with many levels stay codes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from regress.arrays import Array

_NO_ROWS, _ALL_ROWS = np.arange(0), slice(None)


class CodedColumns(NamedTuple):
    """The model columns `at`, whose row i is `coding[codes[i]] * values[i]`."""

    codes: Array
    values: Array | None
    coding: Any  # A SciPy sparse array with a row for each code.
    at: Array

    def sums(self, columns: Array) -> Array:
        """For each of the columns and each code, the sum of column times value."""
        count = self.coding.shape[0]
        weighted = columns if self.values is None else columns * self.values
        sums = [np.bincount(self.codes, column, count) for column in weighted]
        return np.reshape(sums, (len(columns), count))


class Matrix(NamedTuple):
    """Arrays are laid out a model column to a row, so that each column is contiguous."""

    size: int
    width: int
    dense: Sequence[Array]  # Single columns, or stacks of them; often the user's own memory.
    dense_at: Array  # Which model columns those are.
    coded: Sequence[CodedColumns] = ()

    @staticmethod
    def of_array(columns: Array) -> "Matrix":
        """A matrix without coded columns, from an array with a row for each column."""
        width, size = columns.shape
        return Matrix(size, width, [columns], np.arange(width))

    def after_constant(self) -> "Matrix":
        """The matrix with a first column of ones."""
        coded = [columns._replace(at=columns.at + 1) for columns in self.coded]
        dense, at = [np.ones(self.size), *self.dense], np.append(0, self.dense_at + 1)
        return Matrix(self.size, self.width + 1, dense, at, coded)

    def beside(self, column: Array) -> "Matrix":
        """The matrix with one more column, last."""
        at = np.concatenate([self.dense_at, [self.width]])
        return Matrix(self.size, self.width + 1, [*self.dense, column], at, self.coded)

    def packed(self, out: Array | None = None, rows: slice = _ALL_ROWS) -> Array:
        """Some rows of the dense columns in one new array, or in `out`."""
        if out is None:
            out = np.empty((len(self.dense_at), len(range(self.size)[rows])))
        if out.size:  # One call for all the columns: threads queue for the interpreter less.
            pieces = [each[None, rows] if each.ndim == 1 else each[:, rows] for each in self.dense]
            np.concatenate(pieces, out=out)
        return out

    def with_dense(self, packed: Array, shift: Array, weights: Array | None) -> "Matrix":
        """The matrix less the shift, times the roots of the weights. This overwrites `packed`."""
        coded, roots = self.coded, None if weights is None else np.sqrt(weights)
        shift_and_scale(packed, shift, roots)
        if roots is not None:
            coded = [
                CodedColumns(codes, roots if values is None else values * roots, coding, at)
                for codes, values, coding, at in coded
            ]
        return Matrix(self.size, self.width, [packed], self.dense_at, coded)

    def without_rows(self) -> "Matrix":
        coded = [CodedColumns(_NO_ROWS, None, coding, at) for _, _, coding, at in self.coded]
        return Matrix(0, self.width, [], self.dense_at, coded)

    def stacked(self) -> Array:
        """The dense columns in one array, which may be shared."""
        only = self.dense[0] if len(self.dense) == 1 else None
        return (
            only if only is not None and only.ndim == 2 and only.dtype == float else self.packed()
        )

    def compacted(self) -> "Matrix":
        """The same matrix, quicker to use more than once."""
        return self._replace(dense=[self.stacked()])

    def times(self, coefficients: Array) -> Array:
        """The transpose of `X @ coefficients`, for a vector or a matrix of coefficients."""
        product: Array = np.dot(coefficients[self.dense_at].T, self.stacked())
        for codes, values, coding, at in self.coded:
            effects = (coding @ coefficients[at]).take(codes, axis=0).T
            product += effects if values is None else effects * values
        return product

    def transposed_times(self, columns: Array) -> Array:
        """`X.T @ columns.T`."""
        product = np.empty((self.width, len(columns)))
        product[self.dense_at] = np.dot(columns, self.stacked().T).T
        for coded in self.coded:
            product[coded.at] = coded.coding.T @ coded.sums(columns).T
        return product

    def times_in_strips(self, right: Array) -> Iterator[tuple[slice, Array]]:
        """`times(right)` for some rows at a time, since it spells out a factor's many columns."""
        step, whole = max(2**20 // max(right.shape[1], 1), 256), self.compacted()
        for start in range(0, max(self.size, 1), step):
            rows = slice(start, start + step)
            yield rows, (whole if self.size <= step else whole.take(rows)).times(right)

    def squared_norms(self, right: Array) -> Array:
        """The squared length of each row of `X @ right`."""
        return np.concatenate([np.einsum("ij,ij->j", q, q) for _, q in self.times_in_strips(right)])

    def magnitudes(self) -> "Matrix":
        """The absolute values, which bound the rounding error of a product."""
        coded = [
            CodedColumns(codes, None if values is None else abs(values), abs(coding), at)
            for codes, values, coding, at in self.coded
        ]
        return self._replace(dense=[abs(self.stacked())], coded=coded)

    def take(self, rows: Array | slice) -> "Matrix":
        dense = self.stacked()
        dense = dense[:, rows] if isinstance(rows, slice) else dense.take(rows, axis=1)
        # Shared codes must stay one array, since that is how their product is seen to be diagonal.
        taken = {id(columns.codes): columns.codes[rows] for columns in self.coded}
        coded = [
            CodedColumns(taken[id(codes)], None if values is None else values[rows], coding, at)
            for codes, values, coding, at in self.coded
        ]
        return Matrix(dense.shape[1], self.width, [dense], self.dense_at, coded)

    def to_array(self, out: Array | None = None) -> Array:
        """Every column, spelt out in a new array or in `out`."""
        if not self.coded:
            return self.packed(out)
        array = np.empty((self.width, self.size)) if out is None else out
        array[self.dense_at] = self.stacked()
        for codes, values, coding, at in self.coded:
            columns = coding[codes].toarray().T
            array[at] = columns if values is None else columns * values
        return array

    def columns(self) -> list[Array]:
        """Every column as an array of floats. Unlike `to_array`, this spares any copy it can."""
        if self.coded:
            return list(self.to_array())
        return [row for each in self.dense for row in np.atleast_2d(np.asarray(each, np.float64))]

    def to_sparse(self) -> Any:
        """As SciPy's CSR matrix, with a row for each row. No factor's columns are spelt out."""
        sparse = scipy.sparse
        pieces = [sparse.csr_matrix(self.stacked().T)]
        for codes, values, coding, _ in self.coded:
            rows = sparse.csr_matrix(coding)[codes]
            pieces.append(rows if values is None else sparse.diags(values) @ rows)
        places = np.concatenate([self.dense_at, *[columns.at for columns in self.coded]])
        return sparse.hstack(pieces, format="csr")[:, np.argsort(places)]


def shift_and_scale(columns: Array, shift: Array, scales: Array | None) -> None:
    """In place, take an amount off each column, and then multiply each row."""
    if len(moved := shift.nonzero()[0]):
        span = slice(moved[0], moved[-1] + 1)
        columns[span] -= shift[span, None]
    if scales is not None:
        columns *= scales
