"""The distributions and links of generalised linear models."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from regress.errors import check_choice
from regress.matrix import Array

_EPSILON = 2.0**-52


class Link(NamedTuple):
    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]  # Of the mean, from the linear predictor and the mean.


def _probability(p: Array) -> Array:
    """Short of 0 and 1, so that no row's weight or deviance is undefined."""
    return np.clip(p, _EPSILON, 1 - _EPSILON)


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(eta)),
    "log": Link(np.log, lambda eta: np.maximum(np.exp(eta), _EPSILON), lambda eta, mu: mu),
    "sqrt": Link(np.sqrt, np.square, lambda eta, mu: 2 * eta),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta, mu: -mu * mu),
    "logit": Link(
        lambda mu: np.log(mu / (1 - mu)),
        lambda eta: _probability(1 / (1 + np.exp(-eta))),
        lambda eta, mu: mu * (1 - mu),
    ),
    "probit": Link(
        lambda mu: scipy.special.ndtri(mu),
        lambda eta: _probability(scipy.special.ndtr(eta)),
        lambda eta, mu: np.maximum(np.exp(-eta * eta / 2) / math.sqrt(2 * math.pi), _EPSILON),
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: _probability(-np.expm1(-np.exp(eta))),
        lambda eta, mu: np.maximum(np.exp(eta - np.exp(np.minimum(eta, 700))), _EPSILON),
    ),
    "cauchit": Link(
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: _probability(0.5 + np.arctan(eta) / np.pi),
        lambda eta, mu: np.maximum(1 / (np.pi * (1 + eta * eta)), _EPSILON),
    ),
}


class Family(NamedTuple):
    links: tuple[str, ...]  # The default first.
    bounds: tuple[float, float]  # The mean lies strictly between them.
    variance: Callable[[Array], Array]
    deviance: Callable[[Array, Array], Array]  # Of each row with weight one, from y and the mean.
    start: Callable[[Array, Array], Array]  # A first mean, from y and the weights.
    # Each row's log-likelihood from y, mean, weights and trials; or the part free of dispersion.
    log_density: Callable[[Array, Array, Array, Array], Array] | None
    # The rest, from the deviance, the total weight and the rows; None if dispersion is one.
    dispersion_loglik: Callable[[float, float, int], float] | None = None

    @property
    def estimates_dispersion(self) -> bool:
        return self.log_density is None or self.dispersion_loglik is not None


def _binomial_deviance(y: Array, mu: Array) -> Array:
    if not (y * (1 - y)).any():  # Zeros and ones need one logarithm, not two.
        return np.asarray(-2 * np.log(abs(1 - y - mu)))
    return np.asarray(2 * (scipy.special.rel_entr(y, mu) + scipy.special.rel_entr(1 - y, 1 - mu)))


def _binomial_density(y: Array, mu: Array, weights: Array, trials: Array) -> Array:
    if (trials == 1).all():
        return np.asarray(weights * np.log(abs(1 - np.rint(y) - mu)))
    n, k, gammaln = np.rint(trials), np.rint(trials * y), scipy.special.gammaln
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    share = weights / np.where(trials > 0, trials, 1)
    return np.asarray(share * (ways + k * np.log(mu) + (n - k) * np.log1p(-mu)))


def _poisson_density(y: Array, mu: Array, weights: Array, trials: Array) -> Array:
    density = weights * (y * np.log(mu) - mu - scipy.special.gammaln(y + 1))
    return np.where((y == np.rint(y)) | (weights == 0), density, -np.inf)


def _gamma_loglik(deviance: float, weight: float, size: int) -> float:
    shape = weight / deviance
    return weight * (shape * math.log(shape) - math.lgamma(shape) - shape - 0.5)


_BINOMIAL = Family(
    ("logit", "probit", "cloglog", "cauchit", "log"),
    (0, 1),
    lambda mu: mu * (1 - mu),
    _binomial_deviance,
    lambda y, trials: (trials * y + 0.5) / (trials + 1),
    _binomial_density,
)
_POISSON = Family(
    ("log", "identity", "sqrt"),
    (0, np.inf),
    lambda mu: mu,
    lambda y, mu: 2 * scipy.special.kl_div(y, mu),
    lambda y, trials: y + 0.1,
    _poisson_density,
)
FAMILIES = {
    "binomial": _BINOMIAL,
    "quasibinomial": _BINOMIAL._replace(log_density=None),
    "poisson": _POISSON,
    "quasipoisson": _POISSON._replace(log_density=None),
    "Gamma": Family(
        ("inverse", "identity", "log"),
        (0, np.inf),
        np.square,
        lambda y, mu: 2 * ((y - mu) / mu - np.log(y / mu)),
        lambda y, trials: y,
        lambda y, mu, weights, trials: -weights * np.log(y),
        _gamma_loglik,
    ),
    "gaussian": Family(
        ("identity", "log", "inverse"),
        (-np.inf, np.inf),
        np.ones_like,
        lambda y, mu: (y - mu) ** 2,
        lambda y, trials: y,
        lambda y, mu, weights, trials: np.log(np.where(weights > 0, weights, 1)) / 2,
        lambda deviance, weight, size: -size * (math.log(2 * math.pi * deviance / size) + 1) / 2,
    ),
}


def resolve(family: str, link: str | None) -> tuple[str, str]:
    """R's names for a family and its link, checked."""
    if not isinstance(family, str):
        raise TypeError('the order is glm(formula, data, family), with a name such as "poisson".')
    family = {name.lower(): name for name in FAMILIES}.get(family.lower(), family)
    check_choice("family", family, FAMILIES)
    link = link or FAMILIES[family].links[0]
    check_choice(f"the link of the {family} family", link, FAMILIES[family].links)
    return family, link
