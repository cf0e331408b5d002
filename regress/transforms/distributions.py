"""The normal and logistic distribution functions and their inverses, with R's arguments."""

import numpy as np
import scipy

from regress.arrays import Array
from regress.errors import FormulaError


def pnorm(q: Array, mean: float = 0, sd: float = 1, lower_tail: bool = True) -> Array:
    return np.asarray(scipy.special.ndtr((q - mean) / _signed(sd, lower_tail)))


def qnorm(p: Array, mean: float = 0, sd: float = 1, lower_tail: bool = True) -> Array:
    return np.asarray(mean + _signed(sd, lower_tail) * scipy.special.ndtri(p))


def plogis(q: Array, location: float = 0, scale: float = 1, lower_tail: bool = True) -> Array:
    return np.asarray(scipy.special.expit((q - location) / _signed(scale, lower_tail)))


def qlogis(p: Array, location: float = 0, scale: float = 1, lower_tail: bool = True) -> Array:
    return np.asarray(location + _signed(scale, lower_tail) * scipy.special.logit(p))


def _signed(scale: float, lower_tail: bool) -> float:
    """Both distributions are symmetric, so the upper tail is the lower one mirrored."""
    if scale <= 0:
        raise FormulaError("the scale of a distribution must be above 0.")
    return scale if lower_tail else -scale
