"""Wald tests, of any restrictions and of the terms of a model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.errors import DataError
from regress.inference.estimates import Estimates

_ROUNDING = 1e-9


class Wald(NamedTuple):
    chi_squared: float  # NaN if the covariance cannot test so many restrictions at once.
    df: int

    def statistic(self, estimates: Estimates) -> float:
        if not self.df:
            return math.nan
        return self.chi_squared / self.df if estimates.uses_f else self.chi_squared

    def p_value(self, estimates: Estimates) -> float:
        statistic = self.statistic(estimates)
        if estimates.uses_f:
            return float(scipy.special.fdtrc(self.df, estimates.df, statistic))
        return float(scipy.special.chdtrc(self.df, statistic))


def wald(estimates: Estimates, values: Array, slopes: Array) -> Wald:
    """The test that functions with these values and derivatives are zero. Repeats count once."""
    # In the basis of the classical covariance, the units of the columns play no part.
    plain = slopes @ (estimates.cov_root if estimates.bread is None else estimates.bread)
    if not plain.any():
        return Wald(math.nan, 0)
    lengths = np.linalg.norm(plain, axis=1)
    lengths[lengths == 0] = 1
    left, sizes, _ = np.linalg.svd(plain / lengths[:, None], full_matrices=False)
    df = int(np.count_nonzero(sizes > _ROUNDING * sizes[0]))
    left, scaled = left[:, :df], values / lengths
    sizes_involved = (abs(values) + abs(slopes) @ abs(np.nan_to_num(estimates.coef))) / lengths
    if np.linalg.norm(scaled - left @ (left.T @ scaled)) > 1e-7 * np.linalg.norm(sizes_involved):
        raise DataError(
            "these restrictions contradict one another, or a nonlinear one repeats the others."
        )
    whitening = left.T / sizes[:df, None] / lengths
    axes, errors, _ = np.linalg.svd(whitening @ slopes @ estimates.cov_root, full_matrices=False)
    if errors[-1] <= max(estimates.noise, 1e-7 * errors[0]):
        return Wald(math.nan, df)
    whitened = axes.T @ (whitening @ values) / errors
    return Wald(float(whitened @ whitened) / estimates.scale, df)


def determined_part(estimates: Estimates, combinations: Array) -> Array:
    """Those combinations of these combinations that collinear columns leave determined."""
    if estimates.relations is None or estimates.determines(combinations).all():
        return combinations
    violations = combinations @ estimates.relations
    violations = violations[:, violations.any(axis=0)]
    lengths = np.linalg.norm(violations, axis=1, keepdims=True)
    lengths[lengths == 0] = 1
    violations /= lengths
    violations /= np.linalg.norm(violations, axis=0)
    return np.asarray(scipy.linalg.null_space(violations.T, _ROUNDING).T @ (combinations / lengths))


def wald_of_zero(estimates: Estimates, combinations: Array) -> Wald:
    combinations = determined_part(estimates, combinations)
    return wald(estimates, combinations @ np.nan_to_num(estimates.coef), combinations)


def wald_of_columns(estimates: Estimates, columns: Sequence[int]) -> Wald:
    combinations = np.zeros((len(columns), len(estimates.coef)))
    combinations[np.arange(len(columns)), list(columns)] = 1
    return wald_of_zero(estimates, combinations)


def table_of_tests(estimates: Estimates, tests: dict[str, Wald]) -> pd.DataFrame:
    name = "F" if estimates.uses_f else "Chisq"
    rows = [
        (each.df, each.statistic(estimates), each.p_value(estimates)) for each in tests.values()
    ]
    return pd.DataFrame(rows, list(tests), ["Df", name, f"Pr(>{name})"])
