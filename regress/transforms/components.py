"""`pca`: scores on the principal components of the centred training rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, through
from regress.errors import DataError, FormulaError
from regress.transforms.bases import stack_triangles
from regress.transforms.statistics import State
from regress.transforms.values import Basis, Value

# Cross-products leave eleven digits in a component with this share of the first one's variance.
_LEAST_SHARE = 1e-5


class _Scatter(NamedTuple):
    size: int
    centre: Array
    products: Array  # They are taken about the centre.

    @staticmethod
    def of(rows: Array) -> "_Scatter":
        centre = rows.sum(axis=0) / max(len(rows), 1)
        centred = rows - centre
        return _Scatter(len(rows), centre, np.dot(centred.T, centred))

    def merge(self, other: "_Scatter") -> "_Scatter":
        size, apart = self.size + other.size, other.centre - self.centre
        share = other.size / max(size, 1)
        between = np.outer(apart, apart) * (self.size * share)
        return _Scatter(size, self.centre + share * apart, self.products + other.products + between)


def several_columns(value: Value) -> Basis:
    if not isinstance(value, Basis):
        raise FormulaError("this needs a column of vectors, or several columns in cbind().")
    return value


def learn_pca(k: int) -> Plan[State]:
    """Components too faint for the cross-products come from a second pass, by QR."""
    scatter = yield from through(_complete_rows, ask(_Scatter.of, _Scatter.merge))
    variances, axes = np.linalg.eigh(scatter.products)
    variances, axes = variances[::-1], axes.T[::-1]
    if k <= len(variances) and not variances[k - 1] > _LEAST_SHARE * variances[0]:
        summarise = partial(_centred_triangle, scatter.centre)
        triangle = yield from through(_complete_rows, ask(summarise, stack_triangles))
        _, deviations, axes = np.linalg.svd(triangle, full_matrices=False)
        variances = deviations**2
    rounding = 1e-26 * (variances.sum() + scatter.size * scatter.centre @ scatter.centre)
    if k > (rank := np.count_nonzero(variances > rounding)):
        raise DataError(f"the training rows have only {rank} components, not {k}.")
    # The sign of a component is arbitrary, so its largest loading is made positive. Of loadings
    # that differ only by rounding, the first counts.
    sizes = abs(axes[:k])
    largest = np.argmax(sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-8), axis=1)
    loadings = axes[:k] * np.sign(axes[np.arange(k), largest])[:, None]
    return {"center": scatter.centre.tolist(), "loadings": loadings.tolist()}


def pca(x: Basis, center: list[float], loadings: list[list[float]]) -> Value:
    return Basis.numbered(np.dot(loadings, x.columns - np.array(center)[:, None]))


def _complete_rows(inputs: list[Basis]) -> Array:
    rows = inputs[0].columns.T
    is_missing = np.isnan(rows.sum(axis=1))
    return rows[~is_missing] if is_missing.any() else rows


def _centred_triangle(centre: Array, rows: Array) -> Array:
    return stack_triangles(rows - centre)
