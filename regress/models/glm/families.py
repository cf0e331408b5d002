"""The distributions of the response: what each says of a row at a given linear predictor."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.errors import check_choice
from regress.models.glm.links import Link

# Far in a tail, a mean is held at this. It counts for nothing, yet its row keeps a direction.
_TINY = 1e-150


class RowTerms(NamedTuple):
    """For rows of weight one. The deviance is NaN where the mean is outside the family's range."""

    deviance: Array
    score: Array  # The derivative of the log-likelihood by the linear predictor.
    information: Array  # The variance of the score.


class Family(NamedTuple):
    links: tuple[str, ...]  # The default comes first.
    bounds: tuple[float, float]  # The mean lies strictly between them.
    terms: Callable[[Link, Array, Array], RowTerms]  # From the link, y and the linear predictor.
    start: Callable[[Array, Array], Array]  # R's first mean, from y and the trials.
    # Each row's log-likelihood from the link, y, the linear predictor, the weights and the trials.
    # If the dispersion is estimated, this is only the part that does not depend on it.
    log_density: Callable[[Link, Array, Array, Array, Array], Array] | None
    # The other part, from the deviance, the total weight and the number of rows.
    dispersion_loglik: Callable[[float, float, int], float] | None = None

    @property
    def estimates_dispersion(self) -> bool:
        return self.log_density is None or self.dispersion_loglik is not None


def _binomial_terms(link: Link, y: Array, linear: Array) -> RowTerms:
    assert link.tails is not None
    tails, failures = link.tails(linear), 1 - y
    loglik = y * tails.log_success + failures * tails.log_failure
    if y.dot(failures):  # The best that zeros and ones can do is zero, so they skip this.
        loglik += scipy.special.entr(y) + scipy.special.entr(failures)
    up, down = tails.success_rate, tails.failure_rate
    score = y * np.maximum(up, _TINY) - failures * np.maximum(down, _TINY)
    return RowTerms(-2 * loglik, score, np.maximum(up * down, _TINY))


def _terms_from_variance(
    variance: Callable[[Array], Array], deviance: Callable[[Array, Array], Array]
) -> Callable[[Link, Array, Array], RowTerms]:
    def terms(link: Link, y: Array, linear: Array) -> RowTerms:
        assert link.slope is not None
        mean = np.maximum(link.mean(linear), _TINY) if link.is_unitless else link.mean(linear)
        slope = link.slope(linear, mean)
        ratio = slope / variance(mean)
        return RowTerms(deviance(y, mean), (y - mean) * ratio, slope * ratio)

    return terms


def _count_terms(theta: float, link: Link, y: Array, linear: Array) -> RowTerms:
    """The negative binomial family, of which Poisson's is the limit as `theta` grows."""

    def deviance(y: Array, mean: Array) -> Array:
        if theta == math.inf:
            return np.asarray(2 * scipy.special.kl_div(y, mean))
        # Written so that a large count leaves no large terms to cancel.
        own = scipy.special.xlog1py(y, theta / (y + theta) * (y - mean) / mean)
        spread = np.log1p((y - mean) / (mean + theta))
        if (is_far := y + theta < mean / 2).any():
            y, mean = y[is_far], mean[is_far]
            spread[is_far] = np.log((y + theta) / (mean + theta))
            own[is_far] = scipy.special.xlogy(y, y / mean * (mean + theta) / (y + theta))
        return np.asarray(2 * (own - theta * spread))

    def variance(mean: Array) -> Array:
        return mean if theta == math.inf else mean + mean * mean / theta

    deviances, score, information = _terms_from_variance(variance, deviance)(link, y, linear)
    if link.is_unitless:  # Below the least mean, the deviance goes on rising in a straight line.
        deviances += 2 * y * np.maximum(math.log(_TINY) - linear, 0)
    else:
        deviances[linear <= 0] = np.nan
    return RowTerms(deviances, score, information)


def _negative_binomial_density(
    theta: float, link: Link, y: Array, linear: Array, weights: Array, trials: Array
) -> Array:
    mean = link.mean(linear)
    # Written with the beta function, which keeps its digits however large theta is.
    ways = -np.log(theta + y) - scipy.special.betaln(theta, y + 1)
    density = ways + scipy.special.xlogy(y, mean / (mean + theta)) - theta * np.log1p(mean / theta)
    return np.asarray(weights * density)


def _inverse_gaussian_deviance(y: Array, mean: Array) -> Array:
    return np.where(mean > 0, (y / mean - 1) ** 2 / y, np.nan)


def _binomial_density(link: Link, y: Array, linear: Array, weights: Array, trials: Array) -> Array:
    """As in R, the counts of successes and of trials are rounded to whole numbers."""
    assert link.tails is not None
    tails, gammaln = link.tails(linear), scipy.special.gammaln
    n, k = np.rint(trials), np.rint(trials * y)
    density = k * tails.log_success + (n - k) * tails.log_failure
    if k.dot(n - k):
        density += gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return np.asarray(weights / np.where(trials > 0, trials, 1) * density)


def _poisson_density(link: Link, y: Array, linear: Array, weights: Array, trials: Array) -> Array:
    mean = link.mean(linear)
    log_mean = linear if link.is_unitless else np.log(mean)
    density = weights * (y * log_mean - mean - scipy.special.gammaln(y + 1))
    return np.where(y == np.rint(y), density, -np.inf)


def _gamma_loglik(deviance: float, weight: float, size: int) -> float:
    shape = weight / deviance
    return weight * (shape * math.log(shape) - math.lgamma(shape) - shape - 0.5)


_BINOMIAL = Family(
    links=("logit", "probit", "cloglog", "cauchit", "log", "identity"),
    bounds=(0, 1),
    terms=_binomial_terms,
    start=lambda y, trials: (trials * y + 0.5) / (trials + 1),
    log_density=_binomial_density,
)
_POISSON = Family(
    links=("log", "identity", "sqrt"),
    bounds=(0, np.inf),
    terms=partial(_count_terms, math.inf),
    start=lambda y, trials: y + 0.1,
    log_density=_poisson_density,
)
FAMILIES = {
    "binomial": _BINOMIAL,
    "quasibinomial": _BINOMIAL._replace(log_density=None),
    "poisson": _POISSON,
    "quasipoisson": _POISSON._replace(log_density=None),
    "Gamma": Family(
        links=("inverse", "identity", "log"),
        bounds=(0, np.inf),
        terms=_terms_from_variance(
            np.square, lambda y, mean: 2 * ((y - mean) / mean - np.log(y / mean))
        ),
        start=lambda y, trials: y,
        log_density=lambda link, y, linear, weights, trials: -weights * np.log(y),
        dispersion_loglik=_gamma_loglik,
    ),
    "negative_binomial": _POISSON,  # Until it is given a theta.
    "inverse.gaussian": Family(
        links=("1/mu^2", "inverse", "identity", "log"),
        bounds=(0, np.inf),
        terms=_terms_from_variance(lambda mean: mean**3, _inverse_gaussian_deviance),
        start=lambda y, trials: y,
        log_density=lambda link, y, linear, weights, trials: -1.5 * weights * np.log(y),
        dispersion_loglik=lambda deviance, weight, size: (
            -weight * (math.log(2 * math.pi * deviance / weight) + 1) / 2
        ),
    ),
    "gaussian": Family(
        links=("identity", "log", "inverse"),
        bounds=(-np.inf, np.inf),
        terms=_terms_from_variance(np.ones_like, lambda y, mean: (y - mean) ** 2),
        start=lambda y, trials: y,
        log_density=lambda link, y, linear, weights, trials: np.log(weights) / 2,
        dispersion_loglik=lambda deviance, weight, size: (
            -size * (math.log(2 * math.pi * deviance / size) + 1) / 2
        ),
    ),
}


def negative_binomial(theta: float) -> Family:
    return _POISSON._replace(
        terms=partial(_count_terms, theta), log_density=partial(_negative_binomial_density, theta)
    )


def resolve(family: str, link: str | None) -> tuple[str, str]:
    """R's names for a family and its link, checked."""
    if not isinstance(family, str):
        raise TypeError('the order is glm(formula, data, family), with a name such as "poisson".')
    if called := re.fullmatch(
        r"\s*([\w.]+)\s*\((?:\s*link\s*=)?[\s'\"]*(.*?)[\s'\"]*\)\s*", family
    ):
        ours = f'family="{called[1]}"' + (f', link="{called[2]}"' if called[2] else "")
        raise ValueError(f"here a family is only its name, and its link comes apart: {ours}.")
    by_spelling = {name.lower().replace(".", "_"): name for name in FAMILIES}
    family = by_spelling.get(family.lower().replace(".", "_"), family)
    if family == "multinomial":
        raise ValueError(
            'for more than two classes, use multinom() or ridge(family="multinomial").'
        )
    check_choice("family", family, FAMILIES)
    link = link or FAMILIES[family].links[0]
    check_choice(f"the link of the {family} family", link, FAMILIES[family].links)
    return family, link
