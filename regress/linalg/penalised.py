"""Ridge and lasso coefficients from a triangle whose first column is the constant."""

import warnings
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.errors import DataError, import_extra
from regress.linalg.triangle import Triangle, column_norms

PATH_LENGTH = 100
_TOLERANCE = 1e-10
# LARS stops within a fixed distance of the penalty, so the problem is scaled up to make that small.
_LARS_SCALE = 1e6
_CONSTANT = 1e-10  # A column counts as constant if it varies by less than this share of its size.


class Standardised(NamedTuple):
    """A small problem with the same solutions: minimise |y - xb|^2 / 2 plus the penalty."""

    x: Array
    y: Array
    varying: Array  # The columns, after the constant, that `x` holds.
    scales: Array
    means: Array  # Of every column and of y; zero without an intercept.
    is_scaled: bool  # Otherwise the columns keep their units, and are only centred.

    @staticmethod
    def of(triangle: Triangle, has_intercept: bool, is_scaled: bool) -> "Standardised":
        root = triangle.root / abs(triangle.root[0, 0])
        # Below its first row, the triangle is that of the centred columns.
        scales = column_norms(root[1:, 1:-1])
        varying = np.flatnonzero(scales > _CONSTANT * abs(root[0, 1:-1]))
        scales = scales if is_scaled else np.ones(len(scales))
        means = root[0, 1:] / root[0, 0] * has_intercept
        rows = root[int(has_intercept) :]
        x = rows[:, 1 + varying] / scales[varying]
        return Standardised(x, rows[:, -1], varying, scales, means, is_scaled)

    def penalties(self, kind: str, size: int) -> Array:
        """A grid from a penalty that shrinks the slopes to about zero to one that barely acts."""
        if kind == "ridge":
            high, low = 1e3 * max(len(self.varying), 1), min(1e-4, 0.1 / size)
            if self.x.size and not self.is_scaled:
                variances = column_norms(self.x) ** 2
                high, low = high * variances.mean(), low * variances.min()
            return np.geomspace(high, low, PATH_LENGTH)
        top = abs(self.x.T @ self.y).max(initial=0) or 1.0
        return np.geomspace(top, top * (1e-4 if size > len(self.varying) else 1e-2), PATH_LENGTH)

    def solve(self, kind: str, penalties: Array) -> Array:
        """A column of coefficients in the original units, constant first, for each penalty."""
        slopes = np.zeros((len(self.scales), len(penalties)))
        if self.x.size and self.y.any():
            solver = _ridge if kind == "ridge" else _lasso
            standardised = solver(self.x, self.y, penalties)
            slopes[self.varying] = standardised / self.scales[self.varying, None]
        return np.vstack([self.means[-1] - self.means[:-1] @ slopes, slopes]) + 0.0


def _ridge(x: Array, y: Array, penalties: Array) -> Array:
    left, values, right = np.linalg.svd(x, full_matrices=False)
    real = values > 1e-12 * values[0]
    shrunk = values[real, None] / (values[real, None] ** 2 + penalties)
    return np.asarray(right[real].T @ (shrunk * (left.T @ y)[real, None]))


def _lasso(x: Array, y: Array, penalties: Array) -> Array:
    solvers = import_extra("sklearn.linear_model", "lasso")
    # The solver's thresholds are absolute, so y and the largest column are given length one.
    unit, largest = float(np.linalg.norm(y)), column_norms(x).max()
    x, penalties = x / largest, penalties / largest
    gram, products = x.T @ x, x.T @ y / unit
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The result is checked below instead.
        knots, _, path = solvers.lars_path_gram(
            products * _LARS_SCALE, gram, n_samples=1, method="lasso",
            alpha_min=penalties.min() / unit * _LARS_SCALE, max_iter=10 * len(gram) + 100,
        )  # fmt: skip
    # Between its knots, the path is exactly linear.
    wanted = penalties / unit
    slopes = np.array([np.interp(-wanted, -knots / _LARS_SCALE, row / _LARS_SCALE) for row in path])
    slopes[abs(slopes) < 1e-13] = 0
    # LARS can lose its way among collinear columns; those points are put right one by one.
    for at in np.flatnonzero(_excess(gram, products, slopes, wanted).max(axis=0) > _TOLERANCE):
        slopes[:, at] = _repaired(gram, products, wanted[at], slopes[:, at - 1] * (at > 0))
    return np.asarray(slopes * unit / largest)


def _excess(gram: Array, products: Array, slopes: Array, penalties: Array) -> Array:
    """How far each slope is from the condition that it meets at the minimum."""
    pull = products[:, None] - gram @ slopes
    imbalance: Array = abs(pull - penalties * np.sign(slopes))
    excess = np.where(slopes == 0, imbalance - penalties, imbalance)
    return np.asarray(excess / np.sqrt(gram.diagonal())[:, None])


def _repaired(gram: Array, products: Array, penalty: float, slopes: Array) -> Array:
    """Find the lasso's minimum from nearby slopes, by an active-set method.

    With their signs fixed, the slopes solve a linear system. Each step moves towards that solution,
    and stops early if a slope reaches zero.
    """
    for _ in range(100 * len(gram) + 100):
        excess = _excess(gram, products, slopes[:, None], np.array([penalty]))[:, 0]
        if excess.max() <= _TOLERANCE:
            return slopes
        pull, signs = products - gram @ slopes, np.sign(slopes)
        if excess[signs != 0].max(initial=0) <= _TOLERANCE:
            signs[excess.argmax()] = np.sign(pull[excess.argmax()])
        active = np.flatnonzero(signs)
        system = gram[active][:, active] + 1e-13 * np.diag(gram.diagonal()[active])
        step = np.linalg.solve(system, pull[active] - penalty * signs[active])
        with np.errstate(divide="ignore", invalid="ignore"):
            room = np.where(step * signs[active] < 0, -slopes[active] / step, np.inf)
        slopes[active] += min(room.min(), 1) * step
        slopes[active[room <= min(room.min(), 1)]] = 0
    raise DataError("the lasso did not converge. Take out nearly collinear terms.")
