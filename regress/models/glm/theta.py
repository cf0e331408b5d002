"""The negative binomial's theta, found in turns with the coefficients as `MASS::glm.nb` does."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.data.passes import ask
from regress.design.design import Design
from regress.design.model_data import ModelData
from regress.models.glm.irls import NEWTON, not_converged
from regress.models.glm.likelihood import Likelihood
from regress.models.glm.maximum import Maximiser, Maximum
from regress.transforms.variables import ModelFrame

_MAX_TURNS = 100
# A theta this many times the mean count adds a millionth to its variance, and is taken as infinite.
_LARGEST = 1e6


class Theta(NamedTuple):
    value: float
    se: float  # NaN if the value was given, or is infinite.
    is_estimated: bool = True


Found = tuple[Maximiser, Maximum, Theta]


def fit_theta(data: ModelData, maximiser: Maximiser, maximum: Maximum) -> Found:
    """From the Poisson fit, which is the answer if the counts vary no more than it allows.

    A huge count that is fitted closely gives the likelihood a second maximum, at a large theta. So
    the search starts from a small one, and also from a large one if it did no better than Poisson.
    """
    best = maximiser, maximum, Theta(math.inf, math.nan)
    for start in (0.1, 10 * max(maximiser.mean, 1)):
        found = _take_turns(data, maximiser, maximum, start)
        if found is None or found[1].goodness.log_density >= maximum.goodness.log_density:
            return found or best
    return best


def _take_turns(
    data: ModelData, maximiser: Maximiser, maximum: Maximum, theta: float
) -> Found | None:
    """The nearest maximum, or None if theta grows without end."""
    step, limit = 1.0, math.log(_LARGEST * max(maximiser.mean, 1))
    for _ in range(_MAX_TURNS):
        irls = replace(maximiser.irls, likelihood=replace(maximiser.irls.likelihood, theta=theta))
        maximiser, kept = replace(maximiser, irls=irls), maximum.solution.kept.tolist()
        start = data.run(irls.evaluate(maximum.solution.coefficients, weighting=NEWTON))
        maximum = data.run(maximiser.refine(start, kept, maximum.separation))
        sums = partial(_derivatives, data.design, irls.likelihood, maximum.solution.coefficients)

        def score(log_theta: float, sums: "partial[Array]" = sums) -> float:
            return float(data.run(ask(partial(sums, math.exp(log_theta), False), np.add)))

        found = _root(cache(score), math.log(theta), min(step, 1), limit)
        if found == math.inf:
            return None
        step = abs(found - math.log(theta))
        if step < 1e-7 * max(1, theta / maximiser.mean):
            information = data.run(ask(partial(sums, theta, True), np.add))
            return maximiser, maximum, Theta(theta, float(information) ** -0.5)
        theta = math.exp(found)
    raise not_converged(_MAX_TURNS)


def _root(score: Callable[[float], float], start: float, step: float, limit: float) -> float:
    """Where the score falls through zero, or infinity if it is still above that at the limit."""
    side = 1 if score(start) > 0 else -1
    near, far = start, start + side * step
    while side * score(far) > 0:
        if far > limit:
            return math.inf
        step = min(2 * step, 1)  # A longer one could jump over a maximum.
        near, far = far, min(far + side * step, limit + 0.1)
    return float(scipy.optimize.brentq(score, near, far, xtol=1e-10))


def _derivatives(
    design: Design,
    likelihood: Likelihood,
    coefficients: Array,
    theta: float,
    is_second: bool,
    frame: ModelFrame,
) -> Array:
    """The log-likelihood's slope in theta, or minus its second derivative."""
    y, weights, _ = likelihood.observe(design, frame)
    mean = likelihood.mean(
        design.linear_predictor(frame, design.layout.matrix(frame), coefficients)
    )
    y, weights, mean = y[weights > 0], weights[weights > 0], mean[weights > 0]
    if is_second:
        trigamma = partial(scipy.special.polygamma, 1)
        rest = mean / (theta * (theta + mean)) + (y - mean) / (theta + mean) ** 2
        return np.asarray(weights @ (trigamma(theta) - trigamma(theta + y) - rest))
    # Each part is about y / theta, and they cancel to about 1 / theta^2. So what they share is
    # taken out of both before they are rounded.
    change = (y - mean) / (theta + mean)
    return np.asarray(
        weights
        @ (
            _digamma_less_log(theta + y)
            - _digamma_less_log(np.array(theta))
            + np.log1p(change)
            - change
        )
    )


def _digamma_less_log(x: Array) -> Array:
    series = -1 / (2 * x) - 1 / (12 * x**2) + 1 / (120 * x**4)
    return np.asarray(np.where(x > 200, series, scipy.special.digamma(x) - np.log(x)))
