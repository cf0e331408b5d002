"""`LinearFit`: what `lm` returns."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
import scipy

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.passes import ask, through
from regress.data.quantiles import quantiles
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import checks_keywords, warn
from regress.inference.estimates import Estimates
from regress.inference.influence import WorkingRows
from regress.inference.tables import AnalysisOfVariance, step_criterion
from regress.linalg.least_squares import Solution, solve
from regress.models.classical import ClassicalFit
from regress.models.estimator import Estimator
from regress.models.prediction import PredictOptions
from regress.report.summaries import QUARTILE_NAMES, FTest, LinearSummary, Residuals, decimals
from regress.transforms.variables import ModelFrame


class LinearFit(ClassicalFit):
    """What `lm` returns. It never changes, whatever happens to the data afterwards.

    Examples
    --------
    >>> round(fit.r_squared, 3), round(fit.sigma)
    (0.516, 68568)
    """

    _explained_by_effects = 0.0  # The squares that any absorbed effects explain by themselves.
    _estimates_dispersion = _has_normal_errors = True
    _cluster_kind = "HC1"
    _intervals: tuple[str, ...] = ("confidence", "prediction")

    def __init__(self, data: ModelData, estimator: Estimator[Any], solution: Solution) -> None:
        super().__init__(data, estimator, solution)
        self._pearson_squares, self._plain_triangle = solution.rss, solution.triangle

    @property
    def deviance(self) -> float:
        """The weighted sum of squared residuals.

        Examples
        --------
        >>> f"{fit.deviance:.3e}"
        '8.105e+12'
        """
        return self._solution.rss

    @property
    def sigma(self) -> float:
        """The residual standard error.

        Examples
        --------
        >>> round(fit.sigma)
        68568
        """
        return math.sqrt(self._dispersion)

    @property
    def rmse(self) -> float:
        """The root of the (weighted) mean squared residual, on the training rows.

        Examples
        --------
        >>> round(fit.rmse)
        68488
        """
        return math.sqrt(self.deviance / self._data.counts.total_weight)

    @property
    def r_squared(self) -> float:
        """The share of variance explained; without an intercept, as in R, about zero.

        Examples
        --------
        >>> round(fit.r_squared, 3)
        0.516
        """
        if not self._model_df:
            return 0.0
        explained = self._explained_by_terms + self._explained_by_effects
        return explained / (explained + self.deviance) if explained + self.deviance else math.nan

    @property
    def adj_r_squared(self) -> float:
        """R squared, adjusted for the number of coefficients.

        Examples
        --------
        >>> round(fit.adj_r_squared, 3)
        0.515
        """
        if not self._model_df:
            return 0.0
        df = self.df_residual
        return 1 - (1 - self.r_squared) * (self._model_df + df) / df if df else math.nan

    @property
    def loglik(self) -> float:
        """The log-likelihood under normal errors.

        Examples
        --------
        >>> round(fit.loglik)
        -21692
        """
        if not self.deviance:
            return math.inf
        spread = math.log(2 * math.pi * self.deviance / self.nobs) + 1
        return (self._data.counts.total_log_weight - self.nobs * spread) / 2

    @checks_keywords
    def summary(self, vcov: str | None = None, cluster: Any = None) -> LinearSummary:
        """Summarise the fit as R does.

        Parameters
        ----------
        vcov, cluster : optional
            Another covariance than the fit's own, as for `vcov()`.

        Returns
        -------
        LinearSummary
            It prints as R's, and its `coefficients` is a DataFrame.

        Examples
        --------
        >>> fit.summary().coefficients.loc["livingArea"].round(2).to_dict()
        {'Estimate': 111.17, 'Std. Error': 2.76, 't value': 40.29, 'Pr(>|t|)': 0.0}
        """
        estimates = self._estimates(vcov, cluster)
        notes = self._summary_notes()
        if estimates.description:
            notes.append(f"Standard errors and F test: {estimates.description}")
        return LinearSummary(
            call=self._call,
            names=estimates.names,
            headings=estimates.headings,
            table=estimates.tests(),
            omissions=self._omissions,
            notes=notes,
            residuals=self._residual_summary,
            size=self.nobs,
            is_weighted=self._data.counts.weights_vary,
            sigma=self.sigma,
            df_residual=self.df_residual,
            r_squared=self.r_squared,
            adj_r_squared=self.adj_r_squared,
            f_statistic=self._f_test(estimates),
            ending=self._summary_ending(vcov, cluster),
        )

    def _summary_notes(self) -> list[str]:
        return []

    def _summary_ending(self, vcov: str | None, cluster: Any) -> list[str]:
        return []

    @property
    def _tol(self) -> float:
        return float(self._estimator.settings()["tol"])

    @property
    def _explained_by_terms(self) -> float:
        return float(self._effects @ self._effects)

    @property
    def _model_df(self) -> int:
        """The degrees of freedom that the model has besides a constant."""
        return len(self._effects) + max(self._solution.triangle.absorbed_rank - 1, 0)

    @property
    def _effects(self) -> Array:
        """What each column but the intercept adds to the fit. Their squares are those explained."""
        return self._solution.effects[int(self._design.has_intercept) :]

    def _f_test(self, estimates: Estimates) -> FTest | None:
        """The Wald test of all the slopes, made on the effects because those are well scaled."""
        effects, df = self._effects, len(self._effects)
        if not df:
            return None
        if estimates.description is not None:
            # Only under the classical covariance are the effects already uncorrelated.
            spread = (self._solution.root @ estimates.cov_root[self._solution.kept])[-df:]
            whitened, _, _, sizes = np.linalg.lstsq(spread, effects, rcond=None)
            is_sound = sizes[-1] > max(estimates.noise, 1e-7 * sizes[0])
            effects = whitened if is_sound else whitened * np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            value = float(effects @ effects / df / estimates.scale)
        return FTest(
            value, df, int(estimates.df), float(scipy.special.fdtrc(df, estimates.df, value))
        )

    @cached_property
    def _residual_summary(self) -> Residuals:
        if not self.df_residual:
            return Residuals([], [])
        data = self._data.with_rows_checked("summary()")
        residuals = self._for_passes()._weighted_residuals
        if self.df_residual > 5:
            quartiles = data.run(through(residuals, quantiles((0, 0.25, 0.5, 0.75, 1))))
            return Residuals(QUARTILE_NAMES, quartiles.tolist())

        def labelled(frame: ModelFrame) -> list[tuple[str, float]]:
            labels = frame.block.labels(np.flatnonzero(frame.mask()))
            return list(zip(map(str, labels), residuals(frame).tolist()))

        return Residuals(*map(list, zip(*data.run(ask(labelled, list.__add__)))))

    def _residuals_of(self, frame: ModelFrame) -> Array:
        fitted = self._design.layout.matrix(frame).times(self._coefficients)
        return np.asarray(self._design.response_less_offset(frame) - fitted)

    def _weighted_residuals(self, frame: ModelFrame) -> Array:
        residuals, weights = self._residuals_of(frame), frame.weights
        return residuals if weights is None else residuals * np.sqrt(weights)

    def _all_columns(self, frame: ModelFrame) -> Matrix:
        """[X Z y], as they were when their triangle was found."""
        return self._design.all_columns(frame)

    def _working(self, frame: ModelFrame) -> WorkingRows:
        matrix = self._design.layout.matrix(frame).compacted()
        fitted = self._design.linear_predictor(frame, matrix, self._coefficients)
        return self._working_rows(frame, matrix, self._design.response(frame) - fitted, fitted)

    def _working_rows(
        self, frame: ModelFrame, matrix: Matrix, residuals: Array, fitted: Array | None = None
    ) -> WorkingRows:
        fitted = self._design.response(frame) - residuals if fitted is None else fitted
        weights = frame.weights
        scaled = residuals if weights is None else residuals * np.sqrt(weights)
        weights = np.broadcast_to(1.0, frame.size) if weights is None else weights
        return WorkingRows(matrix, weights, residuals, fitted, pearson=scaled, deviance=scaled)

    def _check_interval(self, options: PredictOptions) -> None:
        if options.interval == "prediction" and self._data.options.weights is not None:
            warn("the prediction intervals of a weighted fit are for new rows of weight 1.")

    def _term_tests(self, purpose: str) -> AnalysisOfVariance:
        return AnalysisOfVariance(
            self._design,
            self._solution,
            self.deviance,
            self._test_dispersion,
            submodels=partial(self._solution.submodels, tol=self._tol),
            fingerprint=float(self._plain_triangle.norms[-1]),
        )

    def _criterion(self, k: float) -> tuple[float, int]:
        rank = self._solution.full_rank
        return float(step_criterion(self.nobs, self.deviance, rank, k)), rank

    def _criterion_of(self, columns: list[int], k: float) -> tuple[float, int]:
        ((rss, rank),) = self._solution.submodels([columns], self._tol)
        rank += self._solution.triangle.absorbed_rank
        return float(step_criterion(self.nobs, rss, rank, k)), rank

    def _reduced_to(self, data: ModelData, columns: list[int]) -> Self | None:
        triangle = self._solution.triangle.select(columns)
        return type(self)(data, self._estimator, solve(triangle, self._tol))

    def _model_statistics(self) -> dict[str, float]:
        test = self._f_test(self._estimates()) or FTest(math.nan, 0, 0, math.nan)
        own = {
            "r.squared": self.r_squared,
            "adj.r.squared": self.adj_r_squared,
            "sigma": self.sigma,
        }
        own |= {"statistic": test.value, "p.value": test.p_value, "df": test.numerator_df}
        return own | super()._model_statistics()

    def _table_rows(self) -> dict[str, float | str]:
        return {"R2": self.r_squared, "R2 Adj.": self.adj_r_squared} | super()._table_rows()

    def _display_footer(self, digits: int) -> list[str]:
        sigma, r_squared = decimals(self.sigma, digits), decimals(self.r_squared, 2)
        return [
            f"n = {self.nobs}, k = {self.rank}",
            f"residual sd = {sigma}, R-Squared = {r_squared}",
        ]

    def _numbers(self) -> dict[str, Any]:
        # A fit on its way to a worker has neither its rows nor any need of a summary.
        is_known = self._data.rows is not None or "_residual_summary" in vars(self)
        residuals = self._residual_summary._asdict() if is_known else None
        own = {"triangle": self._solution.triangle.record(), "residuals": residuals}
        return own | self._covariance_numbers()

    def _with_saved(self, numbers: dict[str, Any]) -> Self:
        if numbers["residuals"] is not None:
            vars(self)["_residual_summary"] = Residuals(**numbers["residuals"])
        return self._with_saved_covariance(numbers)
