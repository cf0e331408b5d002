"""The studentized range, which gives Tukey's p-values and intervals.

SciPy integrates each value adaptively, which takes about ten milliseconds. Both integrands are
smooth and die away quickly, so the trapezoid rule on an even grid has ten digits far sooner.
"""

import math

import numpy as np
import scipy

from regress.arrays import Array


def upper_tail(ranges: Array, means: int, df: float) -> Array:
    """The chance that the range of so many means is more than this many standard errors."""
    return np.array([_upper_tail(size, means, df) for size in ranges.tolist()])


def critical_range(level: float, means: int, df: float) -> float:
    """It lies between that of a single pair and Bonferroni's."""
    tails = (1 - level) / 2, (1 - level) / (means * (means - 1))
    low, high = (-math.sqrt(2) * scipy.special.stdtrit(df, tail) for tail in tails)

    def excess(size: float) -> float:
        return math.log(_upper_tail(size, means, df) / (1 - level))

    return float(scipy.optimize.brentq(excess, low, 1.01 * high, xtol=1e-11))


def _upper_tail(size: float, means: int, df: float) -> float:
    if not 0 < size < math.inf:
        return 1.0 if size == 0 else 0.0 if size > 0 else math.nan
    if df == math.inf:
        return float(_with_known_deviation(np.array([size]), means)[0])
    # The integral is over the logarithm of the estimated deviation, as a share of the true one.
    # A large range is likeliest when that is small.
    spread = 1 / math.sqrt(2 * df)
    step = min(0.7 * spread, 0.25 / math.log(2 * means))
    lowest = -0.5 * math.log1p(size**2 / (2 * df)) - 7 * spread - 25 / df
    highest = min(7.5 * spread, math.log(55 / size))
    if highest <= lowest:
        return 0.0
    logs = np.arange(lowest, highest + step, step)
    everywhere = np.arange(-7 * spread - 25 / df, 7.5 * spread + step, step)
    density, whole = (np.exp(df * (at - np.expm1(2 * at) / 2)) for at in (logs, everywhere))
    return min(float(density @ _with_known_deviation(size * np.exp(logs), means) / whole.sum()), 1)


def _with_known_deviation(sizes: Array, means: int) -> Array:
    """The integral is over the largest mean, of the chance that some other is too far below it."""
    step = 0.55 / math.log(2 * means)
    largest = np.arange(-6, sizes.max() / 2 + 8, step)
    below = scipy.special.ndtr(largest)
    density = (
        means * step * np.exp(-(largest**2) / 2) / math.sqrt(2 * math.pi) * below ** (means - 1)
    )
    too_far = np.minimum(scipy.special.ndtr(largest - sizes[:, None]) / below, 1 - 1e-16)
    return np.asarray(-np.expm1((means - 1) * np.log1p(-too_far)) @ density)
