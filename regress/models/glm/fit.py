"""What `glm` returns."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.data.passes import together
from regress.design.classes import Classes
from regress.design.model_data import ModelData
from regress.errors import checks_keywords, first_few, warn
from regress.inference.influence import WorkingRows
from regress.inference.tables import AnalysisOfDeviance
from regress.linalg.triangle import Triangle
from regress.models.classical import ClassicalFit
from regress.models.classifier import Classifier
from regress.models.estimator import Estimator
from regress.models.glm.likelihood import Likelihood
from regress.models.glm.maximum import Maximiser, Maximum
from regress.models.glm.profile import profile_intervals
from regress.models.glm.theta import Theta
from regress.models.glm.trouble import complete_separation_error
from regress.report.summaries import GeneralizedPrintout, GeneralizedSummary, decimals
from regress.transforms.variables import ModelFrame


class Findings(NamedTuple):
    """What the fit learned of its rows, besides the maximum."""

    total_weight: float
    outcome: str | None
    warnings: list[str]
    plain_triangle: Triangle | None  # Under the user's own weights; kept if columns are aliased.
    labels: Classes | None  # Of failure and success, for a binomial family.
    theta: Theta | None


class GeneralizedFit(ClassicalFit, Classifier):
    """What `glm` returns. It never changes, whatever happens to the data afterwards.

    Examples
    --------
    >>> counts = glm("fireplaces ~ rooms", houses, "poisson")
    >>> round(counts.deviance), round(counts.null_deviance)
    (1119, 1208)
    """

    _has_normal_errors = False
    _intervals = ("confidence",)

    def __init__(
        self,
        data: ModelData,
        estimator: Estimator[Self],
        likelihood: Likelihood,
        tol: float,
        maximum: Maximum,
        findings: Findings,
    ) -> None:
        super().__init__(data, estimator, maximum.solution)
        self._likelihood, self._tol = likelihood, tol
        self._maximum, self._findings = maximum, findings
        self._estimates_dispersion = likelihood.family.estimates_dispersion
        self._pearson_squares = maximum.goodness.pearson
        self._plain_triangle = findings.plain_triangle or maximum.solution.triangle
        self._outcome, self._classes = findings.outcome, findings.labels

    @property
    def nobs(self) -> int:
        """The number of rows used, without those of zero weight or without trials.

        Examples
        --------
        >>> glm("fireplaces ~ rooms", houses, "poisson").nobs
        1728
        """
        return self._solution.triangle.size

    @property
    def deviance(self) -> float:
        """The residual deviance.

        Examples
        --------
        >>> round(glm("fireplaces ~ rooms", houses, "poisson").deviance)
        1119
        """
        return self._maximum.goodness.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset.

        Examples
        --------
        >>> round(glm("fireplaces ~ rooms", houses, "poisson").null_deviance)
        1208
        """
        return self._maximum.goodness.null_deviance

    @property
    def iterations(self) -> int:
        """The number of iterations that the fit took.

        Examples
        --------
        >>> glm("fireplaces ~ rooms", houses, "poisson").iterations
        5
        """
        return self._maximum.iterations

    @property
    def loglik(self) -> float:
        """The log-likelihood; NaN for the quasi families, which have none.

        Examples
        --------
        >>> round(glm("fireplaces ~ rooms", houses, "poisson").loglik)
        -1563
        """
        known, rest = self._maximum.goodness.log_density, self._likelihood.family.dispersion_loglik
        if rest is None:
            return known
        if self.deviance <= 0:
            return math.inf
        return known + rest(self.deviance, self._findings.total_weight, self.nobs)

    @property
    def theta(self) -> float:
        """The negative binomial's theta. A count's variance is its mean plus mean^2 / theta.

        Examples
        --------
        >>> round(glm("age ~ rooms", houses, "negative_binomial").theta, 2)
        1.11
        """
        if self._findings.theta is None:
            raise self._not_applicable("theta")
        return self._findings.theta.value

    @property
    def pearson_residuals(self) -> "pd.Series[float]":
        """Each row's response less its mean, over the deviation that the family gives it.

        Examples
        --------
        >>> glm("fireplaces ~ rooms", houses, "poisson").pearson_residuals.head(2).round(2).tolist()
        [0.82, -0.71]
        """
        index, values = self._data.for_each_row(
            lambda frame: self._working(frame).pearson, "pearson_residuals"
        )
        return pd.Series(values, index=index, name="pearson_residuals")

    @checks_keywords
    def summary(self, vcov: str | None = None, cluster: Any = None) -> GeneralizedSummary:
        """Summarise the fit as R does, and name the class that is modelled.

        Parameters
        ----------
        vcov, cluster : optional
            Another covariance than the fit's own, as for `vcov()`. Robust tests are z tests.

        Returns
        -------
        GeneralizedSummary
            It prints as R's, and its `coefficients` is a DataFrame.

        Examples
        --------
        >>> glm("centralAir ~ age", houses).summary().notes[0]
        'Modelled: the probability that centralAir is No'
        """
        estimates, notes = self._estimates(vcov, cluster), self._notes()
        if estimates.description:
            notes.append(f"Standard errors: {estimates.description}")
        family = self._likelihood.family_name
        if self._findings.theta:
            family = f"Negative Binomial({round(self.theta, 4):.10g})"
        theta = self._estimated_theta
        return GeneralizedSummary(
            call=self._call,
            names=estimates.names,
            headings=estimates.headings,
            table=estimates.tests(),
            omissions=self._omissions,
            notes=notes,
            family=family,
            dispersion=self._dispersion,
            null_deviance=self.null_deviance,
            df_null=self._df_null,
            deviance=self.deviance,
            df_residual=self.df_residual,
            aic=self.aic,
            iterations=self.iterations,
            theta=(theta.value, theta.se, 2 * self.loglik) if theta else None,
        )

    @property
    def _estimated_theta(self) -> Theta | None:
        theta = self._findings.theta
        return theta if theta and theta.is_estimated else None

    @property
    def _df_null(self) -> int:
        return self.nobs - self._design.has_intercept

    @property
    def _parameters(self) -> int:
        return super()._parameters + (1 if self._estimated_theta else 0)

    def _mean(self, linear: Array) -> Array:
        return self._likelihood.mean(linear)

    def _mean_and_bounds(self, linear: Array) -> Array:
        return self._likelihood.mean_and_bounds(linear)

    def _mean_derivatives(self, linear: Array) -> tuple[Array, Array]:
        if self._link_name == "identity":
            return super()._mean_derivatives(linear)
        return self._likelihood.mean_derivatives(linear)

    @property
    def _link_name(self) -> str:
        return self._likelihood.link_name

    def _observe(self, frame: ModelFrame) -> tuple[Array, Array | None]:
        return self._likelihood.scored(self._design, frame)

    def _fit_rows(self, frame: ModelFrame) -> Array:
        rows = self._working(frame)
        return np.array([self._mean(rows.linear), rows.deviance])

    def _working(self, frame: ModelFrame) -> WorkingRows:
        return self._likelihood.working_rows(
            self._design, frame, self._coefficients, self._maximum.weighted_at
        )

    def _maximiser(self, purpose: str) -> Maximiser:
        return Maximiser.of(self._data.with_rows_checked(purpose), self._likelihood, self._tol)

    def _classical_intervals(self, level: float) -> Array:
        maximiser = self._maximiser("confint() of a glm")
        rise = float(scipy.special.ndtri((1 + level) / 2)) ** 2 * self._test_dispersion
        bounds, failed = self._data.run(profile_intervals(maximiser, self._maximum, rise))
        if lost := [self._names[column] for column in failed]:
            warn(f"the profile likelihood gives no bound on one side for {first_few(lost)}.")
        return bounds

    def _submodels(self, models: list[list[int]]) -> list[tuple[float, int]]:
        maximiser, width = self._maximiser("refitting a glm"), len(self._coefficients)
        plans = {at: maximiser.maximise(m) for at, m in enumerate(models) if len(m) < width}
        found = self._data.run(together(plans))
        maxima = [found.get(at, self._maximum) for at in range(len(models))]
        return [(maximum.goodness.deviance, maximum.solution.rank) for maximum in maxima]

    def _term_tests(self, purpose: str) -> AnalysisOfDeviance:
        is_estimated = self._estimated_theta is not None
        return AnalysisOfDeviance(
            self._design,
            self._solution,
            self.deviance,
            self._test_dispersion,
            submodels=self._submodels,
            fingerprint=math.nan if is_estimated else self.null_deviance,
            null_deviance=self.null_deviance,
            aic=self.aic,
            estimates_dispersion=self._estimates_dispersion,
            is_gaussian=self._likelihood.family_name == "gaussian",
            loglik=self.loglik if is_estimated else None,
        )

    def _criterion(self, k: float) -> tuple[float, int]:
        return self.aic + (k - 2) * self.rank, self.rank

    def _refuse_if_meaningless(self) -> None:
        if (separation := self._maximum.separation) is not None and separation.is_complete:
            raise self._data.run(complete_separation_error(self._maximiser("glm"), separation))

    def _warn(self) -> None:
        for message in self._findings.warnings:
            warn(message)
        if self.loglik == -math.inf:
            response = self._design.formula.response_label
            warn(f"{response} is not all whole numbers, so there is no AIC; try quasipoisson.")

    def _notes(self) -> list[str]:
        warnings = [f"Warning: {message}" for message in self._findings.warnings]
        return [self._outcome, *warnings] if self._outcome else warnings

    def _printout(self) -> GeneralizedPrintout:
        return GeneralizedPrintout(self.summary())

    def _model_statistics(self) -> dict[str, float]:
        null = {"null.deviance": self.null_deviance, "df.null": self._df_null}
        return null | super()._model_statistics()

    def _display_footer(self, digits: int) -> list[str]:
        deviances = self.deviance, self.null_deviance, self.null_deviance - self.deviance
        residual, null, difference = (decimals(value, 1) for value in deviances)
        lines = [
            f"  n = {self.nobs}, k = {self.rank}",
            f"  residual deviance = {residual}, null deviance = {null} (difference = {difference})",
        ]
        if self._dispersion != 1:
            lines.append(f"  overdispersion parameter = {decimals(self._dispersion, 1)}")
        if self._likelihood.family_name == "gaussian":
            sigma = decimals(math.sqrt(self._dispersion), digits)
            lines.append(f"  residual sd is sqrt(overdispersion) = {sigma}")
        return lines

    def _numbers(self) -> dict[str, Any]:
        maximum, plain = self._maximum, self._findings.plain_triangle
        own = {
            "plain_triangle": plain and plain.record(),
            "triangle": self._solution.triangle.record(),
            "kept": self._solution.kept,
            "coefficients": self._coefficients,
            "weighted_at": maximum.weighted_at,
            "goodness": maximum.goodness._asdict(),
            "iterations": maximum.iterations,
            "separation": maximum.separation and maximum.separation._asdict(),
            "classes": self._likelihood.classes,
            "labels": self._classes and self._classes._asdict(),
            "theta": self._findings.theta and self._findings.theta._asdict(),
        }
        return self._findings._asdict() | self._covariance_numbers() | own
