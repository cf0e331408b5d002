"""`Estimates`: coefficients with a covariance, from which every test and interval is read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.linalg.triangle import column_norms


class Estimates(NamedTuple):
    """The covariance is `scale * cov_root @ cov_root.T`. The root keeps twice the digits."""

    names: Sequence[str]
    coef: Array  # NaN for an aliased column.
    cov_root: Array
    scale: float
    df: float  # The degrees of freedom of t tests, which are infinite for z tests.
    description: str | None = None  # How a robust covariance was found.

    @property
    def se(self) -> Array:
        errors = column_norms(self.cov_root.T) * math.sqrt(self.scale)
        return np.where(np.isnan(self.coef), np.nan, errors)

    @property
    def vcov(self) -> Array:
        root = np.where(np.isnan(self.coef)[:, None], np.nan, self.cov_root)
        return np.asarray(self.scale * root @ root.T)

    @property
    def headings(self) -> list[str]:
        letter = "z" if self.df == math.inf else "t"
        return ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]

    def tests(self) -> Array:
        """A row for each coefficient, under the headings."""
        errors = self.se
        with np.errstate(divide="ignore", invalid="ignore"):
            statistics = self.coef / errors
        if self.df == math.inf:
            tails = scipy.special.ndtr(-abs(statistics))
        else:
            tails = scipy.special.stdtr(self.df, -abs(statistics))
        return np.array([self.coef, errors, statistics, 2 * tails]).T

    def statistics(self) -> dict[str, Array]:
        """The tests under broom's headings."""
        return dict(zip(["std.error", "statistic", "p.value"], self.tests().T[1:]))

    def table_of_bounds(self, bounds: Array, level: float) -> pd.DataFrame:
        headings = [f"{50 * share:.10g} %" for share in (1 - level, 1 + level)]
        return pd.DataFrame(bounds.T, index=list(self.names), columns=headings)

    def intervals(self, level: float) -> Array:
        """A row of lower bounds and a row of upper bounds."""
        return np.asarray(self.coef + np.outer([-1, 1], critical_value(level, self.df) * self.se))


def critical_value(level: float, df: float) -> float:
    share = (1 + level) / 2
    return float(scipy.special.ndtri(share) if df == math.inf else scipy.special.stdtrit(df, share))
