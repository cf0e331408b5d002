"""The minimum of a quadratic loss plus an elastic-net penalty, at each of a run of penalties."""

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.linalg.coordinate_descent import Lasso
from regress.linalg.triangle import column_norms

# The ridge penalty may leave the products of wide rows this ill-conditioned.
_MOST_CONDITION = 1e8


class Quadratic:
    """The loss |xb|^2 / 2 - b'c, for any `products` c. That of least squares has c = x'y."""

    def __init__(self, x: Array, alpha: float) -> None:
        self.x, self.alpha = x, alpha

    def least_squares(self, y: Array, penalties: Array, rows: Array | None = None) -> Array:
        """A column of slopes for each of these falling penalties or, given rows, their product."""
        found = [np.zeros((self.x.shape[1] if rows is None else len(rows), 0))]
        if not (self.x.size and y.any()):
            return np.zeros((len(found[0]), len(penalties)))
        if count := np.count_nonzero(penalties * self.alpha):
            slopes = self._lasso.path(self.x.T @ y, float(np.linalg.norm(y)), penalties[:count])
            found.append(slopes if rows is None else np.dot(rows, slopes))
        if count < len(penalties):
            left, squares, right = self._decomposed(penalties.min())
            shrunk = (left.T @ y)[:, None] / (squares[:, None] + penalties[count:])
            if right is None:
                basis, amounts = self.x.T, left @ shrunk
            else:
                basis, amounts = right.T, np.sqrt(squares)[:, None] * shrunk
            found.append(np.dot(basis if rows is None else np.dot(rows, basis), amounts))
        return np.hstack(found)

    def step(self, slopes: Array, scores: Array, penalties: Array) -> Array:
        """The minimum, if the loss falls at the rates `scores` from each column of `slopes`.

        The response is taken to be a linear predictor, in which a change of 1 is a long way.
        """
        if not self.x.size:
            return slopes
        if self.alpha and penalties.all():
            fitted = self.x @ slopes
            products, sizes = scores + self.x.T @ fitted, 1 + 2 * column_norms(fitted)
            found = list(map(self._lasso.near, slopes.T, products.T, sizes, penalties))
            return np.transpose(found)
        left, squares, right = self._decomposed(penalties.min())
        scores = scores - penalties * slopes
        if right is None:
            shrunk = left.T @ (self.x @ scores) / (squares[:, None] + penalties)
            return np.asarray(slopes + (scores - self.x.T @ (left @ shrunk)) / penalties)
        along = right @ scores
        change = right.T @ (along / (squares[:, None] + penalties))
        if len(right) < len(slopes) and penalties.all():  # There the penalty acts alone.
            change += (scores - right.T @ along) / penalties
        return np.asarray(slopes + change)

    @cached_property
    def _lasso(self) -> Lasso:
        return Lasso(self.x, self.alpha)

    def _decomposed(self, least_penalty: float) -> tuple[Array, Array, Array | None]:
        """The singular value decomposition of x, with the values squared.

        If columns outnumber rows, it is far quicker to find only the left vectors, from xx'.
        """
        if self.x.shape[1] > len(self.x):
            squares, left = self._of_row_products
            if squares[-1] < _MOST_CONDITION * least_penalty:
                return left, squares, None
        return self._svd

    @cached_property
    def _of_row_products(self) -> tuple[Array, Array]:
        squares, left = np.linalg.eigh(np.dot(self.x, self.x.T))
        return np.maximum(squares, 0), left

    @cached_property
    def _svd(self) -> tuple[Array, Array, Array]:
        left, values, right = np.linalg.svd(self.x, full_matrices=False)
        real = values > 1e-12 * values[0]
        return left[:, real], values[real] ** 2, right[real]
