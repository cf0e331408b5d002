"""Newton's method for the multinomial likelihood.

The work is done in the basis in which the columns are orthonormal, so that their units and their
correlations cost no digits. Coefficients have a column for each class, and the first is zero.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.data.passes import Plan, add_each, ask
from regress.models.glm.irls import MAX_ITERATIONS, not_converged
from regress.models.multiclass import log_losses

_NUMBERS_AT_ONCE = 2**17
_ROWS_PER_COEFFICIENT = 150


class Piece(NamedTuple):
    """A block of rows in the form that the solver reads."""

    basis: Array  # A row for each orthonormal column.
    codes: Array
    weights: Array  # Those of all the pieces add up to 1.


class Iterate(NamedTuple):
    coefficients: Array
    loss: float  # Minus the mean log-likelihood.
    curvature: Array  # Of the classes after the first, one after another.
    step: Array
    gain: float  # Twice what the step would take off the loss, if that were quadratic.
    iteration: int


def evaluate(coefficients: Array, iteration: int = 0, stride: int = 1) -> Plan[Iterate]:
    """With a `stride`, the curvature is estimated from only every so many rows."""
    loss, scores, products = yield from ask(partial(_sums, coefficients, stride), add_each)
    curvature, score = curvature_of(products, coefficients.shape[1]), scores[1:].ravel()
    # The slight ridge carries the factorisation past directions in which the rows are separated.
    ridge = 1e-15 * curvature.trace() + 1e-300
    factor, failed = scipy.linalg.lapack.dpotrf(curvature + ridge * np.eye(len(score)))
    change = scipy.linalg.lapack.dpotrs(factor, score)[0]
    step = np.zeros_like(coefficients)
    step[:, 1:] = np.reshape(score if failed else change, scores[1:].shape).T
    return Iterate(coefficients, loss, curvature, step, float(np.sum(step.T * scores)), iteration)


def approach(start: Array, size: int) -> Plan[Iterate]:
    """Get near the maximum with rough curvatures, which cost a fraction, for as long as they serve.

    They only steer the steps: the loss and its slope are always those of all the rows.
    """
    stride = size // (_ROWS_PER_COEFFICIENT * start.size) | 1
    current = yield from evaluate(start, 0, stride)
    while stride > 1 and current.gain > 1e-11 * current.loss:
        trial = yield from evaluate(
            current.coefficients + current.step, current.iteration + 1, stride
        )
        if not (trial.loss < current.loss and trial.gain < current.gain / 3):
            return (yield from evaluate(current.coefficients, current.iteration))
        current = trial
    if stride == 1:
        return current
    return (yield from evaluate(current.coefficients + current.step, current.iteration + 1))


def descend(current: Iterate, tolerance: float, floor: float) -> Plan[Iterate]:
    """Step until the gain is below this share of the loss, or the loss is below the `floor`."""
    while current.gain > tolerance * current.loss and current.loss > floor:
        if current.iteration >= MAX_ITERATIONS:
            raise not_converged(current.iteration)
        for length in 0.5 ** np.arange(60):
            trial = yield from evaluate(
                current.coefficients + length * current.step, current.iteration + 1
            )
            if trial.loss <= current.loss * (1 + 1e-13) - 1e-4 * length * current.gain + 1e-16:
                break
        else:
            raise not_converged(current.iteration)
        if trial.gain >= current.gain and current.gain < 1e-14 * current.loss:
            return current  # Nothing is left to gain but rounding error.
        current = trial
    return current


def pair_products(basis: Array, left: Array, right: Array | None = None) -> Array:
    """For each pair of classes, the basis's cross-products under weights left[j] * right[k]."""
    width = len(left) * len(basis)
    products, step = np.zeros((width, width)), max(_NUMBERS_AT_ONCE // width, 256)
    for start in range(0, basis.shape[1], step):
        rows = slice(start, start + step)
        one = (left[:, None, rows] * basis[:, rows]).reshape(width, -1)
        other = one if right is None else (right[:, None, rows] * basis[:, rows]).reshape(width, -1)
        products += np.dot(one, other.T)
    return products


def curvature_of(products: Array, classes: int) -> Array:
    """Each pair of classes resists a change in the difference of their coefficients.

    Summing over pairs keeps the digits that p (1 - p) would lose when p is near 1.
    """
    rank = len(products) // classes
    blocks, own = -products.reshape(classes, rank, classes, rank), np.arange(classes)
    blocks[own, :, own] = 0
    blocks[own, :, own] = -blocks.sum(axis=2)
    return blocks.reshape(products.shape)[rank:, rank:]


def _sums(coefficients: Array, stride: int, piece: Piece) -> tuple[float, Array, Array]:
    basis, codes, weights = piece
    losses, probabilities = log_losses(np.dot(coefficients.T, basis), codes)
    some = slice(None, None, stride)
    shares = probabilities[:, some] * np.sqrt(weights[some] * stride)
    products = pair_products(np.ascontiguousarray(basis[:, some]), shares)
    own = codes, np.arange(len(codes))
    probabilities[own] = 0
    probabilities[own] = -probabilities.sum(axis=0)
    return float(losses @ weights), np.dot(probabilities * -weights, basis.T), products
