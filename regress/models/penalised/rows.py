"""The rows of a penalised model that must be read again for each step of its solver."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import through
from regress.design.design import Design
from regress.design.held import HeldRows
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.linalg.factorise import Problem
from regress.linalg.standardise import Scales, Standardised
from regress.models.penalised.loss import merged, roots_by_part, usable_folds
from regress.transforms.variables import ModelFrame

Observe = Callable[[ModelFrame], tuple[Array, Array | None]]


class Piece(NamedTuple):
    """A block of rows in the form that the solvers read."""

    matrix: Matrix  # A constant and then the columns, less their shift.
    y: Array
    weights: Array
    offset: Array | float
    parts: Array | None

    def linear(self, coefficients: Array) -> Array:
        linear = self.matrix.times(coefficients)
        return linear + self.offset if isinstance(self.offset, np.ndarray) else linear

    def with_columns(self, columns: Array) -> "Piece":
        whole = self.matrix.to_array() if self.matrix.coded else self.matrix.stacked()
        return self._replace(matrix=Matrix.of_array(whole[columns]))

    def with_values(self, columns: Array) -> "Piece":
        return self._replace(matrix=Matrix.of_array(columns).after_constant().compacted())

    def in_fold(self, fold: int) -> "Piece":
        rows = np.flatnonzero(self.parts == fold)
        offset = self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset
        return Piece(self.matrix.take(rows), self.y[rows], self.weights[rows], offset, None)


class PenalisedRows:
    """The columns are centred once, so that one far from zero costs the steps no digits."""

    def __init__(self, data: ModelData, observe: Observe, is_scaled: bool) -> None:
        self.folds, self.has_intercept = data.folds, data.design.has_intercept
        self.size = data.counts.complete
        # The first column is a constant even in a model without an intercept.
        self.width = data.design.layout.width + (0 if self.has_intercept else 1)
        self._is_scaled, self.shift = is_scaled, np.zeros(self.width)
        as_given = partial(_piece, data.design, observe, self.shift.copy())
        plan = roots_by_part(self.width, self.size, data.folds.parts)
        self._roots = data.run(through(lambda frame: _problem(as_given(frame)), plan))
        self.standardised = Standardised.of([merged(self._roots)], self.has_intercept, is_scaled)
        dense = data.design.layout.dense_at[1:] if self.has_intercept else np.arange(0)
        self.shift[dense] = self.standardised.means[dense - 1]
        convert = partial(_piece, data.design, observe, self.shift)
        self.held = HeldRows(data, convert, data.design.layout.work_width + 2)

    def scales_by_fold(self) -> dict[int, Scales]:
        """Each fold that can be scored, with the scales of the rows that are fitted without it."""
        return {
            fold: Standardised.of(roots, self.has_intercept, self._is_scaled).scales
            for fold, roots in usable_folds(self.folds, self._roots).items()
        }

    def unshifted(self, coefficients: Array) -> Array:
        """The coefficients of the columns as they were given. They run along the first axis."""
        constant = coefficients[:1] - np.tensordot(self.shift, coefficients, axes=1)
        return np.asarray(np.concatenate([constant, coefficients[1:]]) + 0.0)


def _piece(design: Design, observe: Observe, shift: Array, frame: ModelFrame) -> Piece:
    matrix = design.layout.matrix(frame)
    matrix = matrix if design.has_intercept else matrix.after_constant()
    y, weights = observe(frame)
    matrix = matrix.with_dense(matrix.packed(), shift[matrix.dense_at], None)
    if matrix.coded and matrix.size < matrix.width:  # A few rows are quicker to use spelt out.
        matrix = Matrix.of_array(matrix.to_array())
    weights = np.ones(frame.size) if weights is None else weights
    return Piece(matrix, y, weights, design.offset(frame), frame.parts)


def _problem(piece: Piece) -> Problem:
    return Problem(piece.matrix.beside(np.zeros(len(piece.y))), piece.weights, piece.parts)
