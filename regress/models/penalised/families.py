"""The binomial and Poisson families with their canonical links, as the penalised solver needs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array

CERTAIN = 36.0  # The linear predictor at which a probability is within rounding of 1.


class CanonicalFamily(NamedTuple):
    """A family with its canonical link, as functions of y and the linear predictor."""

    losses_and_means: Callable[[Array, Array], tuple[Array, Array]]
    variance: Callable[[Array], Array]
    link: Callable[[float], float]
    error: Callable[[Array, Array], Array]  # What is reported, from y and the loss.


def _logistic(y: Array, linear: Array) -> tuple[Array, Array]:
    odds = np.exp(np.minimum(linear, CERTAIN))
    total = odds + 1
    losses = np.log(total)
    losses += np.maximum(linear - CERTAIN, 0)
    losses -= y * linear
    odds /= total
    return losses, odds


def _poisson(y: Array, linear: Array) -> tuple[Array, Array]:
    means = np.exp(np.minimum(linear, 300))
    return means - y * linear, means


CANONICAL_FAMILIES = {
    "binomial": CanonicalFamily(
        _logistic,
        variance=lambda mean: np.maximum(mean * (1 - mean), 1e-16),
        link=lambda mean: float(scipy.special.logit(mean)),
        error=lambda y, losses: losses,
    ),
    "poisson": CanonicalFamily(
        _poisson,
        variance=lambda mean: np.maximum(mean, 1e-150),
        link=lambda mean: float(scipy.special.xlogy(1, mean)),
        error=lambda y, losses: 2 * (losses + scipy.special.xlogy(y, y) - y),
    ),
}
