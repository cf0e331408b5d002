"""What `multinom` returns."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import DataError, warn
from regress.inference.covariance import Sandwich
from regress.inference.estimates import Estimates
from regress.inference.influence import WorkingRows
from regress.linalg.aliasing import Aliasing
from regress.models.estimator import Estimator
from regress.models.inferential import InferentialFit
from regress.models.multiclass import MulticlassFit
from regress.models.multinom.maximum import Maximum
from regress.numerals import format_number
from regress.report.summaries import Summary
from regress.transforms.variables import ModelFrame


class MultinomialFit(MulticlassFit, InferentialFit):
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
        """Summarise the fit as R's nnet does, with its standard errors.

        Returns
        -------
        Summary

        Examples
        --------
        >>> "Std. Errors:" in str(multinom("heating ~ age", houses).summary())
        True
        """
        return self._summary(self.se.to_numpy())

    def _like_coef(self, values: Array) -> pd.DataFrame:
        return self._by_class(values.reshape(self._shown_coefficients.shape))

    def _classical_estimates(self) -> Estimates:
        terms, classes = self._design.layout.names, self._classes.names[1:]
        names = [f"{name}:{term}" for name in classes for term in terms]
        relations = self._aliasing and np.kron(np.eye(len(classes)), self._aliasing.relations)
        coefficients, root = self._shown_coefficients.ravel(), self._maximum.cov_root
        return Estimates(names, coefficients, root, 1.0, math.inf, relations=relations)

    def _classical_intervals(self, level: float) -> Array:
        sides = np.array([[-1], [1]])
        is_open = self._maximum.runs_off == sides
        return np.where(is_open, sides * np.inf, super()._classical_intervals(level))

    def _sandwich(self, kind: str) -> Sandwich:
        if kind in ("HC2", "HC3"):
            raise self._not_applicable(kind)
        size = self.nobs
        bread, scores = self._maximum.cov_root, self._for_passes()._scores
        return Sandwich(bread, bread, scores, size, size - self.rank, 1 / size)

    def _scores(self, frame: ModelFrame) -> WorkingRows:
        """Each row's columns times its residual in each class, in the place of a model matrix."""
        columns, residuals = self._design.layout.matrix(frame).to_array(), self._fit_rows(frame)[1]
        width = (len(residuals) - 1) * len(columns)
        scores = (residuals[1:, None] * columns).reshape(width, frame.size)
        ones = np.ones(frame.size)
        weights = ones if frame.weights is None else frame.weights
        return WorkingRows(
            Matrix.of_array(scores),
            weights,
            residuals=ones,
            linear=ones,
            pearson=ones,
            deviance=ones,
        )

    def _table_rows(self) -> dict[str, float | str]:
        return {"AIC": self.aic} | super()._table_rows()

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
        robust = self._own_covariance
        return [
            *([f"Standard errors: {robust.description}"] if robust else []),
            f"Residual Deviance: {format_number(self.deviance, 7)} ",
            f"AIC: {format_number(self.aic, 7)} ",
            *[f"Warning: {message}" for message in self._maximum.warnings],
        ]

    def _model_statistics(self) -> dict[str, float]:
        return {"edf": self.rank, "deviance": self.deviance, "AIC": self.aic}

    def _numbers(self) -> dict[str, Any]:
        maximum = self._maximum
        plain = {"classes": maximum.classes._asdict(), "triangle": maximum.triangle.record()}
        return maximum._asdict() | plain | self._covariance_numbers()
