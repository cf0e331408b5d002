"""The link functions, which take a mean to the linear predictor and back."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array

_EPSILON = 2.0**-52


class Tails(NamedTuple):
    """Both tails of a probability p, computed so that neither loses digits when it is tiny."""

    log_success: Array
    log_failure: Array
    success_rate: Array  # The derivative of log(p) by the linear predictor.
    failure_rate: Array  # The derivative of -log(1 - p).


class Link(NamedTuple):
    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    # The links of the binomial family have tails. Those of the other families have a slope, the
    # derivative of the mean, which is computed from the linear predictor and the mean.
    tails: Callable[[Array], Tails] | None = None
    slope: Callable[[Array, Array], Array] | None = None
    # Whether the linear predictor is a pure number, and not in some power of the response's units.
    is_unitless: bool = True
    is_falling: bool = False


def _probability(p: Array) -> Array:
    """As in R, a predicted probability stays short of 0 and 1."""
    return np.clip(p, _EPSILON, 1 - _EPSILON)


def _logit_tails(linear: Array) -> Tails:
    odds = np.exp(-abs(linear))
    shared, larger = np.log1p(odds), 1 / (1 + odds)
    smaller, is_likely = odds * larger, linear > 0
    return Tails(
        log_success=np.minimum(linear, 0) - shared,
        log_failure=np.minimum(-linear, 0) - shared,
        success_rate=np.maximum(smaller, larger * ~is_likely),
        failure_rate=np.maximum(smaller, larger * is_likely),
    )


def _probit_tails(linear: Array) -> Tails:
    log_ndtr, erfcx = scipy.special.log_ndtr, scipy.special.erfcx
    return Tails(
        log_success=log_ndtr(linear),
        log_failure=log_ndtr(-linear),
        success_rate=math.sqrt(2 / math.pi) / erfcx(-linear / math.sqrt(2)),
        failure_rate=math.sqrt(2 / math.pi) / erfcx(linear / math.sqrt(2)),
    )


def _cloglog_tails(linear: Array) -> Tails:
    hazard = np.exp(np.minimum(linear, 300))
    return Tails(
        log_success=np.where(linear < -40, linear, np.log(-np.expm1(-hazard))),
        log_failure=-hazard,
        success_rate=1 / scipy.special.exprel(hazard),
        failure_rate=hazard,
    )


def _cauchit_tails(linear: Array) -> Tails:
    success, failure = np.arctan2(1, -linear) / np.pi, np.arctan2(1, linear) / np.pi
    slope = 1 / (np.pi * (1 + linear * linear))
    return Tails(np.log(success), np.log(failure), slope / success, slope / failure)


def _log_tails(linear: Array) -> Tails:
    return Tails(linear, np.log(-np.expm1(linear)), np.ones_like(linear), 1 / np.expm1(-linear))


LINKS = {
    "identity": Link(
        np.asarray,
        np.asarray,
        lambda p: Tails(np.log(p), np.log1p(-p), 1 / p, 1 / (1 - p)),
        slope=lambda linear, mean: np.ones_like(mean),
        is_unitless=False,
    ),
    "1/mu^2": Link(
        lambda mean: mean**-2.0,
        lambda linear: linear**-0.5,
        slope=lambda linear, mean: -(mean**3) / 2,
        is_unitless=False,
        is_falling=True,
    ),
    "sqrt": Link(np.sqrt, np.square, slope=lambda linear, mean: 2 * linear, is_unitless=False),
    "inverse": Link(
        np.reciprocal,
        np.reciprocal,
        slope=lambda linear, mean: -mean * mean,
        is_unitless=False,
        is_falling=True,
    ),
    "log": Link(np.log, np.exp, _log_tails, slope=lambda linear, mean: mean),
    "logit": Link(
        lambda mean: np.log(mean / (1 - mean)),
        lambda linear: _probability(1 / (1 + np.exp(-linear))),
        _logit_tails,
    ),
    "probit": Link(
        lambda mean: scipy.special.ndtri(mean),
        lambda linear: _probability(scipy.special.ndtr(linear)),
        _probit_tails,
    ),
    "cloglog": Link(
        lambda mean: np.log(-np.log1p(-mean)),
        lambda linear: _probability(-np.expm1(-np.exp(linear))),
        _cloglog_tails,
    ),
    "cauchit": Link(
        lambda mean: np.tan(np.pi * (mean - 0.5)),
        lambda linear: _probability(0.5 + np.arctan(linear) / np.pi),
        _cauchit_tails,
    ),
}
