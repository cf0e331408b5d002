"""The linear relations among a fit's columns, and what they leave undetermined."""

from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.design.matrix import Matrix
from regress.linalg.triangle import Triangle, back_substitute, column_norms, householder

# Relative to the sizes involved, anything smaller is taken to be rounding error.
_ROUNDING = 1e-9
_ROUNDING_OF_EFFECTS = 1e-7  # A weakly linked level has fewer digits than the fit as a whole.


def null_space(triangle: Triangle, kept: Array) -> Array:
    """For each column not kept, coefficients with a 1 there that give zero in every row."""
    width, rank = triangle.root.shape[1] - 1, len(kept)
    aliased = np.setdiff1d(np.arange(width), kept)
    relations = np.zeros((width, len(aliased)))
    if rank:
        root = householder(triangle.root.T[[*kept, *aliased]])
        relations[kept] = -back_substitute(root[:rank, :rank], root[:rank, rank:])
        sizes = abs(relations) * column_norms(triangle.root[:, :-1])[:, None]
        absorbed = np.broadcast_to(triangle.absorbed_norms, width + 1)[aliased]
        relations[sizes < 1e-13 * np.maximum(sizes.max(axis=0), absorbed)] = 0
    relations[aliased, np.arange(len(aliased))] = 1
    return relations


class Aliasing(NamedTuple):
    relations: Array  # Adding any of these columns to the coefficients leaves the fit as it is.
    slack: Array  # How far from each relation a training row can be.
    to_minimum: Array  # It gives how much of each relation to take off a set of coefficients.

    @staticmethod
    def of(triangle: Triangle, kept: Array, has_intercept: bool, least_weight: float) -> "Aliasing":
        """`least_weight` is the smallest weight above zero among the triangle's rows."""
        columns, relations = triangle.root[:, :-1], null_space(triangle, kept)
        norms = triangle.norms[:-1]
        # No training row can be further from a relation than all of them together.
        typical = norms @ abs(relations) / np.sqrt(triangle.size)
        rounding = _ROUNDING_OF_EFFECTS if triangle.absorbed_rank else _ROUNDING
        slack = 2 * column_norms(columns @ relations) + rounding * typical
        # Below the intercept's row, the triangle is that of the centred columns.
        scales = column_norms(columns[int(has_intercept) :])
        # A constant column has no standardised form, and its coefficient stays zero.
        aliased = np.setdiff1d(np.arange(len(norms)), kept)
        varies = scales[aliased] > 1e-7 * norms[aliased]
        to_minimum = np.zeros(relations.T.shape)
        if varies.any():
            basis, root = np.linalg.qr(scales[:, None] * relations[:, varies])
            to_minimum[varies] = back_substitute(root, basis.T * scales)
        return Aliasing(relations, slack / np.sqrt(least_weight), to_minimum)

    def among(self, columns: list[int], width: int) -> "Aliasing":
        """The same relations, for a wider matrix in which the fit's columns are these."""
        relations, to_minimum = np.zeros((2, width, len(self.slack)))
        relations[columns], to_minimum[columns] = self.relations, self.to_minimum.T
        return Aliasing(relations, self.slack, to_minimum.T)

    def undetermined(self, matrix: Matrix, absorbed: Array | float = 0.0) -> Array:
        """The rows that break a relation which held among the training rows.

        With absorbed effects, a relation says that some columns add up to what is `absorbed`.
        """
        rounding = _ROUNDING * matrix.magnitudes().times(abs(self.relations))
        is_off = abs(matrix.times(self.relations) - absorbed) > self.slack[:, None] + rounding
        return np.asarray(is_off.any(axis=0))

    def minimum_norm(self, coefficients: Array) -> Array:
        """Of all coefficients that give the same fit, the smallest on standardised columns.

        Unlike a zero for each aliased column, this does not depend on the order of the columns.
        """
        return np.asarray(coefficients - self.relations @ (self.to_minimum @ coefficients))
