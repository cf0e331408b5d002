"""Centring and scaling the columns of a penalised model, from its triangle or from its rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.linalg.triangle import column_norms

_NEGLIGIBLE = 1e-12  # As a share of the median variance.
PATH_LENGTH = 100
_CONSTANT = 1e-10  # A column counts as constant if it varies by less than this share of its size.


class Scales(NamedTuple):
    """The units in which slopes are penalised."""

    varying: Array  # The columns, after the constant, that are not constant too.
    units: Array  # For each of those, its deviation or, if columns keep their own units, 1.
    deviations: Array


class Standardised(NamedTuple):
    """A small problem with the same solutions: minimise |y - xb|^2 / 2 plus the penalty."""

    x: Array
    y: Array
    scales: Scales
    means: Array  # Of every column and of y; zero without an intercept.

    @staticmethod
    def of(roots: Sequence[Array], has_intercept: bool, scales: Scales | bool) -> "Standardised":
        """Stacked, the `roots` have the cross-products of [1 X y], as its triangle or its rows do.

        `scales` may just say whether the columns are to be divided by their deviations.
        """
        constant, x, y = (
            np.concatenate([root[:, part] for root in roots]) for part in (0, slice(1, -1), -1)
        )
        x, length = np.ascontiguousarray(x), float(np.linalg.norm(constant))
        shares = constant / length**2
        means = np.append(shares @ x, shares @ y)
        centred = x
        if x.size:  # Wide rows are large, so they are centred and scaled where they lie.
            subtract = partial(scipy.linalg.blas.dger, -1.0, overwrite_a=has_intercept)
            centred = subtract(means[:-1], constant, a=x.T).T
        if not isinstance(scales, Scales):
            deviations = column_norms(centred) / length
            varying = np.flatnonzero(deviations > _CONSTANT * abs(means[:-1]))
            units = deviations[varying] if scales else np.ones(len(varying))
            scales = Scales(varying, units, deviations[varying])
        if has_intercept:
            x, y = centred, y - means[-1] * constant
        x = x if len(scales.varying) == x.shape[1] else x.take(scales.varying, axis=1)
        x *= 1 / (length * scales.units)
        return Standardised(x, y / length, scales, means * has_intercept)

    def rows_of(self, root: Array) -> tuple[Array, Array]:
        """The x and y of other rows, in the same centres and units."""
        varying, units, _ = self.scales
        x = root[:, 1 + varying] - np.outer(root[:, 0], self.means[varying])
        return x / units, root[:, -1] - root[:, 0] * self.means[-1]

    def in_original_units(self, standardised: Array) -> Array:
        """From columns of standardised slopes to columns of coefficients, the constant first."""
        coefficients = np.zeros((len(self.means), standardised.shape[1]))
        coefficients[1 + self.scales.varying] = standardised / self.scales.units[:, None]
        coefficients[0] = self.means[-1] - self.means[:-1] @ coefficients[1:]
        return coefficients + 0.0  # Adding zero turns -0.0 into 0.0.

    def penalties(self, alpha: float, size: int, scores: Array, curvature: float = 1) -> Array:
        """A grid from a penalty that shrinks the slopes to about zero to one that barely acts.

        `scores` is how fast each slope lowers the loss when all are zero, and `curvature` is that
        of the loss of an average row.
        """
        count = len(self.scales.varying)
        variances = curvature * (self.scales.deviations / self.scales.units if count else 1) ** 2
        top = 1e3 * max(count, 1) * float(np.mean(variances))
        # A column that is only rounding error, as some of an embedding's are, must not stretch the
        # grid down to penalties that act on nothing else.
        variances = np.atleast_1d(variances)
        least = float(variances[variances >= _NEGLIGIBLE * np.median(variances)].min())
        if not alpha:
            return np.geomspace(top, min(1e-4, 0.1 / size) * least, PATH_LENGTH)
        share = 1e-4 if size > count else 1e-2
        largest = float(abs(scores).max(initial=0)) or 1.0
        high, low = largest / max(alpha, 1e-3), share * largest / max(alpha, 1e-3)
        if alpha < 1:  # The squares' part of the penalty is not in the units of the response.
            low = min(low, share * least / (1 - alpha))
        return np.geomspace(high, low, PATH_LENGTH)
