"""`Estimates`: coefficients with a covariance, from which every test and interval is read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.errors import warn
from regress.linalg.triangle import column_norms


class Estimates(NamedTuple):
    """The covariance is `scale * cov_root @ cov_root.T`. The root keeps twice the digits."""

    names: Sequence[str]
    coef: Array  # NaN for an aliased column.
    cov_root: Array
    scale: float
    df: float  # The degrees of freedom of t tests, which are infinite for z tests.
    description: str | None = None  # How a robust covariance was found.
    bread: Array | None = None  # The root of the classical covariance, if this is another.
    relations: Array | None = None  # Adding any of these to the coefficients changes no fit.
    noise: float = 0  # An error below this share of the bread's is only rounding error.
    uses_f: bool = False  # Whether joint tests are F tests, and not chi-squared.

    @property
    def se(self) -> Array:
        errors = column_norms(self.cov_root.T) * math.sqrt(self.scale)
        return np.where(np.isnan(self.coef) | self.is_lost, np.nan, errors)

    @property
    def is_lost(self) -> Array:
        """Which variances are only rounding error."""
        if not self.noise or self.bread is None:
            return np.zeros(len(self.coef), bool)
        return np.asarray(column_norms(self.cov_root.T) / self.noise < column_norms(self.bread.T))

    @property
    def vcov(self) -> Array:
        root = np.where((np.isnan(self.coef) | self.is_lost)[:, None], np.nan, self.cov_root)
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

    def combined(self, names: Sequence[str], values: Array, slopes: Array) -> "Estimates":
        """Functions of the coefficients with these derivatives, by the delta method.

        One that the fit cannot determine is NaN.
        """
        values = np.where(self.determines(slopes), values, np.nan)
        bread = None if self.bread is None else slopes @ self.bread
        found = self._replace(
            names=names, coef=values, cov_root=slopes @ self.cov_root, bread=bread, relations=None
        )
        if (found.is_lost & ~np.isnan(values)).any():
            warn("some robust variances are only rounding error, and are given as NaN.")
        return found

    def determines(self, slopes: Array) -> Array:
        if self.relations is None:
            return np.ones(len(slopes), bool)
        rounding = 1e-7 * (abs(slopes) @ abs(self.relations))
        return np.asarray((abs(slopes @ self.relations) <= rounding).all(axis=1))

    def table(self, level: float) -> dict[str, Array]:
        """The estimates, their tests and their intervals, under broom's headings."""
        low, high = self.intervals(level)
        return {"estimate": self.coef, **self.statistics(), "conf.low": low, "conf.high": high}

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
