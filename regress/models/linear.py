"""`lm`: least squares."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, final

import numpy as np
import scipy

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.passes import ask, through
from regress.data.quantiles import quantiles
from regress.design.covariance_choice import CovarianceChoice
from regress.design.design import Design
from regress.design.model_data import FirstPass, ModelData
from regress.design.options import Options
from regress.errors import check_tolerance, checks_keywords, warn
from regress.formula.terms import Formula
from regress.inference.estimates import Estimates
from regress.inference.influence import WorkingRows
from regress.inference.tables import AnalysisOfVariance, step_criterion
from regress.linalg.least_squares import Solution, solve
from regress.linalg.triangle import Triangle, column_norms, merge_all
from regress.models.classical import ClassicalFit
from regress.models.estimator import Batch, Estimator
from regress.models.fit import fit_model
from regress.models.prediction import PredictOptions
from regress.models.shared_triangles import SharedTriangles, triangles_by_fold
from regress.report.summaries import QUARTILE_NAMES, FTest, LinearSummary, Residuals, decimals
from regress.transforms.variables import ModelFrame


@checks_keywords
def lm(
    formula: Any,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    vcov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    tol: float = 1e-7,
) -> "LinearFit":
    """Fit a linear model by least squares, as R's `lm` does.

    Parameters
    ----------
    formula : str
        An R formula, `response ~ terms`. `a + b` has both terms, `a:b` is their interaction and
        `a * b` all three. `.` is every other column, `- a` takes a term out and `- 1` the
        intercept. Arithmetic goes inside `I()`, as in `I(x^2)`, and functions such as `log`,
        `factor`, `poly` and `ns` are R's. An unusual column name goes in backticks.
    data : table, optional
        A pandas or polars frame, an Arrow table or a dict of columns; or, beyond memory, a polars
        `LazyFrame`, an Arrow dataset or a Dask frame. Text and categorical columns are factors.
        By default, rows with a missing value are dropped. Without data, the result is a template
        for `compare` and `cross_validate`.
    weights : str or array, optional
        A column's name, an expression such as "1 / age", or a value for each row.
    subset : str or array, optional
        The rows to use: an expression such as "age < 50", or a mask.
    offset : str or array, optional
        A term whose coefficient is fixed at 1, as `offset()` in the formula. Values for each row
        become a column named `.offset`, which new rows then need.
    missing : {"drop", "impute"}
        "impute" gives a missing number its column's training median, and a missing label a level
        `NA`. Rows without a response are still dropped.
    time, unit : str, optional
        The columns that order the rows for `lag`, `diff` and `past_mean`: time within unit.
    vcov : {"classical", "HC0", "HC1", "HC2", "HC3", "NW"}, optional
        The covariance that every test and interval of the fit uses. "HC1" and its like allow for
        unequal variances. "NW" is Newey and West's, for errors that persist over `time`.
    cluster : str, list of two, or array, optional
        Rows with the same label may have correlated errors. By itself it means "HC1".
    lags : int, optional
        How many periods "NW" looks across; by default, floor(4 (n / 100)^(2/9)).
    contrasts : dict, optional
        For a factor, one of "treatment", "sum", "helmert", "poly" and "SAS".
    env : dict, optional
        Your own functions and constants, by the names that the formula uses.
    tol : float, default 1e-7
        A column is aliased if the columns before it leave less than this share of its norm.

    Returns
    -------
    LinearFit
        Start with its `summary()`, `coef`, `confint()`, `predict(data)` and `plot()`. `tidy()`
        gives the tests as a DataFrame. `anova`, `drop1`, `vif` and `step` take the fit.

    Raises
    ------
    FormulaError
        If the formula cannot be read, or names something that does not exist.
    DataError
        If the data cannot give a trustworthy answer as it stands.

    Examples
    --------
    >>> from regress import datasets, lm
    >>> houses = datasets.saratoga()
    >>> fit = lm("price ~ livingArea + new", houses)
    >>> fit.coef.round(1).to_dict()
    {'(Intercept)': -3680.8, 'livingArea': 114.5, 'newNo': 15394.2}
    >>> fit.predict({"livingArea": 2000, "new": "Yes"}).round().tolist()
    [225354.0]
    """
    covariance = CovarianceChoice.of(vcov, cluster, lags)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit, covariance)
    return fit_model(LeastSquares(tol), formula, data, options, offset)


@dataclass(frozen=True)
class LeastSquares(Estimator["LinearFit"]):
    tol: float = 1e-7
    name = "lm"

    def __post_init__(self) -> None:
        check_tolerance(self.tol)

    @property
    def first_pass(self) -> FirstPass:
        return triangles_by_fold

    def fit(self, data: ModelData) -> "LinearFit":
        triangle = merge_all(data.run_first(triangles_by_fold))
        return LinearFit(data, self, solve(triangle, self.tol))

    def fit_many(self, data: ModelData, formulas: Sequence[Formula]) -> Batch["LinearFit"]:
        return SharedTriangles(
            data, formulas, self.tol, lambda own, found: LinearFit(own, self, found)
        )

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> "LinearFit":
        triangle = Triangle.restore(numbers["triangle"], data.design.layout.width + 1)
        fit = LinearFit(data, self, solve(triangle, self.tol))
        if numbers["residuals"] is not None:
            vars(fit)["_residual_summary"] = Residuals(**numbers["residuals"])
        return fit._with_saved_covariance(numbers)

    def arguments(self) -> list[str]:
        return []

    def label(self, formula: str) -> str:
        return formula


@final
class LinearFit(ClassicalFit):
    """What `lm` returns. It never changes, whatever happens to the data afterwards.

    Examples
    --------
    >>> round(fit.r_squared, 3), round(fit.sigma)
    (0.516, 68568)
    """

    _estimator: LeastSquares
    _estimates_dispersion = _has_normal_errors = True
    _cluster_kind = "HC1"
    _intervals = ("confidence", "prediction")

    def __init__(self, data: ModelData, estimator: LeastSquares, solution: Solution) -> None:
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
        if not len(self._effects):
            return 0.0
        explained = float(self._effects @ self._effects)
        return explained / (explained + self.deviance) if explained + self.deviance else math.nan

    @property
    def adj_r_squared(self) -> float:
        """R squared, adjusted for the number of coefficients.

        Examples
        --------
        >>> round(fit.adj_r_squared, 3)
        0.515
        """
        if not len(self._effects):
            return 0.0
        df = self.df_residual
        return 1 - (1 - self.r_squared) * (len(self._effects) + df) / df if df else math.nan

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
        robust = estimates.description
        return LinearSummary(
            call=self._call,
            names=estimates.names,
            headings=estimates.headings,
            table=estimates.tests(),
            omissions=self._omissions,
            notes=[f"Standard errors and F test: {robust}"] if robust else [],
            residuals=self._residual_summary,
            is_weighted=self._data.counts.weights_vary,
            sigma=self.sigma,
            df_residual=self.df_residual,
            r_squared=self.r_squared,
            adj_r_squared=self.adj_r_squared,
            f_statistic=self._f_test(estimates),
        )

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
        residuals = partial(_weighted_residuals, self._design, self._coefficients)
        if self.df_residual > 5:
            quartiles = data.run(through(residuals, quantiles((0, 0.25, 0.5, 0.75, 1))))
            return Residuals(QUARTILE_NAMES, quartiles.tolist())

        def labelled(frame: ModelFrame) -> list[tuple[str, float]]:
            labels = frame.block.labels(np.flatnonzero(frame.mask()))
            return list(zip(map(str, labels), residuals(frame).tolist()))

        return Residuals(*map(list, zip(*data.run(ask(labelled, list.__add__)))))

    def _working(self, frame: ModelFrame) -> WorkingRows:
        matrix = self._design.layout.matrix(frame).compacted()
        fitted = self._design.linear_predictor(frame, matrix, self._coefficients)
        residuals, weights = self._design.response(frame) - fitted, frame.weights
        scaled = residuals if weights is None else residuals * np.sqrt(weights)
        weights = np.ones(frame.size) if weights is None else weights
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
            submodels=partial(self._solution.submodels, tol=self._estimator.tol),
            fingerprint=float(column_norms(self._solution.triangle.root[:, -1:])[0]),
        )

    def _criterion(self, k: float) -> tuple[float, int]:
        return float(step_criterion(self.nobs, self.deviance, self.rank, k)), self.rank

    def _criterion_of(self, columns: list[int], k: float) -> tuple[float, int]:
        ((rss, rank),) = self._solution.submodels([columns], self._estimator.tol)
        return float(step_criterion(self.nobs, rss, rank, k)), rank

    def _reduced_to(self, data: ModelData, columns: list[int]) -> "LinearFit":
        triangle = self._solution.triangle.select(columns)
        return LinearFit(data, self._estimator, solve(triangle, self._estimator.tol))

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


def _weighted_residuals(design: Design, coefficients: Array, frame: ModelFrame) -> Array:
    residuals = design.response_less_offset(frame) - design.layout.matrix(frame).times(coefficients)
    return np.asarray(residuals if frame.weights is None else residuals * np.sqrt(frame.weights))
