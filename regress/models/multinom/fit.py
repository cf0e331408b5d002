"""What `multinom` returns."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.design.classes import Classes
from regress.design.model_data import ModelData
from regress.errors import DataError, checks_keywords, warn
from regress.inference.estimates import Estimates
from regress.linalg.aliasing import Aliasing
from regress.linalg.triangle import Triangle
from regress.models.estimator import Estimator
from regress.models.multiclass import MulticlassFit
from regress.models.prediction import check_level
from regress.numerals import format_number
from regress.report.summaries import Summary


class Maximum(NamedTuple):
    classes: Classes
    coefficients: Array  # A column for each class, of which the first is zero.
    kept: Array  # The columns that are not aliased.
    cov_root: Array  # A row for each coefficient of the classes after the first.
    triangle: Triangle  # Of the columns, under the user's weights.
    deviance: float
    null_deviance: float
    iterations: int
    runs_off: Array  # The way, -1 or 1, in which separation lets each of those go for ever; or 0.
    warnings: list[str]
    refusal: str | None  # Why the coefficients mean nothing, though the predictions can be scored.


class MultinomialFit(MulticlassFit):
    """What `multinom` returns. Its coefficients compare each class with the first.

    Examples
    --------
    >>> fit = multinom("heating ~ age", houses)
    >>> round(fit.deviance), round(fit.aic)
    (2953, 2961)
    """

    _first_shown = 1

    def __init__(self, data: ModelData, estimator: Estimator[Self], maximum: Maximum) -> None:
        super().__init__(data, estimator, maximum.coefficients)
        self._maximum, self._classes = maximum, maximum.classes

    @property
    def se(self) -> pd.DataFrame:
        """The standard errors, laid out as the coefficients are.

        Examples
        --------
        >>> multinom("heating ~ age", houses).se.shape
        (2, 2)
        """
        return self._by_class(self._estimates().se.reshape(self._shown_coefficients.shape))

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased.

        Examples
        --------
        >>> multinom("heating ~ age", houses).rank
        4
        """
        return len(self._maximum.kept) * (len(self._classes.names) - 1)

    @property
    def deviance(self) -> float:
        """The residual deviance, which is minus twice the log-likelihood.

        Examples
        --------
        >>> round(multinom("heating ~ age", houses).deviance)
        2953
        """
        return self._maximum.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercepts or, in a model without them, with equal classes.

        Examples
        --------
        >>> round(multinom("heating ~ age", houses).null_deviance)
        3082
        """
        return self._maximum.null_deviance

    @property
    def loglik(self) -> float:
        """The log-likelihood.

        Examples
        --------
        >>> round(multinom("heating ~ age", houses).loglik)
        -1477
        """
        return -self.deviance / 2

    @property
    def aic(self) -> float:
        """Akaike's criterion.

        Examples
        --------
        >>> round(multinom("heating ~ age", houses).aic)
        2961
        """
        return self._criterion(2)[0]

    @property
    def bic(self) -> float:
        """The Bayesian criterion.

        Examples
        --------
        >>> round(multinom("heating ~ age", houses).bic)
        2983
        """
        return self._criterion(math.log(self.nobs))[0]

    def summary(self) -> Summary:
        """Summarise the fit, as R's nnet does.

        Returns
        -------
        Summary
            It prints as text, and its `coefficients` is a DataFrame.

        Examples
        --------
        >>> multinom("heating ~ age", houses).summary().coefficients.shape
        (2, 2)
        """
        return self._summary(self.se.to_numpy())

    def vcov(self) -> pd.DataFrame:
        """Estimate the covariance of the coefficients, which are named `class:term`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> list(multinom("heating ~ age", houses).vcov())[-1]
        'electric:age'
        """
        estimates = self._estimates()
        return pd.DataFrame(estimates.vcov, list(estimates.names), list(estimates.names))

    @checks_keywords
    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Find Wald intervals, as R's nnet does.

        Parameters
        ----------
        level : float, default 0.95
            The coverage.

        Returns
        -------
        DataFrame
            A row for each coefficient, with its lower and its upper bound.

        Examples
        --------
        >>> multinom("heating ~ age", houses).confint().shape
        (4, 2)
        """
        check_level(level)
        estimates = self._estimates()
        sides = np.array([[-1], [1]])
        is_open = self._maximum.runs_off == sides
        bounds = np.where(is_open, sides * np.inf, estimates.intervals(level))
        return estimates.table_of_bounds(bounds, level)

    def _estimates(self) -> Estimates:
        terms = self._design.layout.names
        names = [f"{name}:{term}" for name in self._classes.names[1:] for term in terms]
        coefficients = self._shown_coefficients.ravel()
        return Estimates(names, coefficients, self._maximum.cov_root, 1.0, math.inf)

    @property
    def _shown_coefficients(self) -> Array:
        is_kept = np.isin(np.arange(len(self._coefficients)), self._maximum.kept)
        return np.where(is_kept, self._coefficients.T[1:], np.nan)

    @cached_property
    def _aliasing(self) -> Aliasing | None:
        kept, least_weight = self._maximum.kept, self._data.counts.least_weight
        if len(kept) == len(self._coefficients):
            return None
        return Aliasing.of(self._maximum.triangle, kept, self._design.has_intercept, least_weight)

    def _criterion(self, k: float) -> tuple[float, int]:
        return self.deviance + k * self.rank, self.rank

    def _refuse_if_meaningless(self) -> None:
        if self._maximum.refusal:
            raise DataError(self._maximum.refusal)

    def _warn(self) -> None:
        for message in self._maximum.warnings:
            warn(message)

    def _notes(self) -> list[str]:
        return [
            f"Residual Deviance: {format_number(self.deviance, 7)} ",
            f"AIC: {format_number(self.aic, 7)} ",
            *[f"Warning: {message}" for message in self._maximum.warnings],
        ]

    def _coefficient_statistics(self) -> dict[str, Array]:
        return self._estimates().statistics()

    def _model_statistics(self) -> dict[str, float]:
        return {"edf": self.rank, "deviance": self.deviance, "AIC": self.aic}

    def _numbers(self) -> dict[str, Any]:
        maximum = self._maximum
        plain = {"classes": maximum.classes._asdict(), "triangle": maximum.triangle.record()}
        return maximum._asdict() | plain
