"""`lm`: least squares."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import Rows
from regress.data.passes import ask, through
from regress.data.quantiles import quantiles
from regress.data.table import Table
from regress.design.census import Scrutiny, Weights
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.errors import checks_keywords, warn
from regress.formula.terms import Formula
from regress.linalg.least_squares import Solution, solve
from regress.linalg.triangle import Triangle
from regress.models.inference import ClassicalFit
from regress.models.sandwich import Covariance, Working
from regress.models.shared import SharedColumns, learn_variables, read_columns
from regress.models.spec import Method, Spec, check_tolerance
from regress.report.summaries import QUARTILE_NAMES, FTest, LinearSummary, Residuals, decimals
from regress.transforms.variables import ModelFrame


@checks_keywords
def lm(
    formula: Any,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    tol: float = 1e-7,
) -> "LinearFit":
    """Fit a linear model by least squares, as R's `lm` does.

    `weights` is a column's name, an expression or a value for each row; `subset` an expression
    such as "age < 50", or a mask. `contrasts` names a coding for a factor, as in
    `{"heating": "sum"}`. `env` holds further functions and constants by name. A column counts as
    aliased if the columns before it leave less than `tol` of its norm.

    >>> lm("price ~ livingArea + new", houses)
    <BLANKLINE>
    Call:
    lm(formula = price ~ livingArea + new)
    <BLANKLINE>
    Coefficients:
    (Intercept)   livingArea        newNo
        -3680.8        114.5      15394.2
    <BLANKLINE>
    """
    fit: LinearFit = Spec.of(formula, LeastSquares(tol), weights, subset, contrasts, env).fit(data)
    return fit


@dataclass(frozen=True)
class LeastSquares(Method):
    tol: float = 1e-7
    name = "lm"

    def __post_init__(self) -> None:
        check_tolerance(self.tol)

    def fit(
        self, spec: Spec, terms: Formula, rows: Rows, scrutiny: Scrutiny = Scrutiny.FULL
    ) -> "LinearFit":
        variables, rows = learn_variables(spec, [terms], rows)
        columns = read_columns(spec, [terms], variables, rows, scrutiny)
        return self.finish(spec, columns.design, columns, columns.triangles[0])

    def finish(
        self, spec: Spec, design: Design, columns: SharedColumns, triangle: Triangle
    ) -> "LinearFit":
        census, solution = columns.census, solve(triangle, self.tol)
        return LinearFit(spec, design, columns.rows, census.dropped, solution, census.weights)

    def restore(
        self, spec: Spec, design: Design, dropped: int, record: dict[str, Any]
    ) -> "LinearFit":
        solution = solve(Triangle.restore(record["triangle"], design.layout.width + 1), self.tol)
        weights, residuals = (
            Weights(**record["weights"]),
            record["residuals"] and Residuals(**record["residuals"]),
        )
        return LinearFit(spec, design, None, dropped, solution, weights, residuals)


@dataclass(frozen=True, repr=False, eq=False)
class LinearFit(ClassicalFit):
    """What `lm` returns. It never changes, whatever happens to the data afterwards.

    >>> round(fit.r_squared, 3), round(fit.sigma)
    (0.516, 68568)
    """

    saved_residuals: Residuals | None = None

    @property
    def deviance(self) -> float:
        """The weighted sum of squared residuals.

        >>> f"{fit.deviance:.3e}"
        '8.105e+12'
        """
        return self.solution.rss

    @property
    def dispersion(self) -> float:
        return self.deviance / self.df_residual if self.df_residual else math.nan

    @property
    def sigma(self) -> float:
        """The residual standard error.

        >>> round(fit.sigma)
        68568
        """
        return math.sqrt(self.dispersion)

    @property
    def rmse(self) -> float:
        """The root of the (weighted) mean squared residual, on the training rows.

        >>> round(fit.rmse)
        68488
        """
        return math.sqrt(self.deviance / self.weights.total)

    @property
    def r_squared(self) -> float:
        """The share of variance explained; without an intercept, as in R, about zero.

        >>> round(fit.r_squared, 3)
        0.516
        """
        if not self._model_df:
            return 0.0
        total = self._explained + self.deviance
        return self._explained / total if total else math.nan

    @property
    def adj_r_squared(self) -> float:
        """R squared, adjusted for the number of coefficients.

        >>> round(fit.adj_r_squared, 3)
        0.515
        """
        if not (self._model_df and self.df_residual):
            return math.nan if self._model_df else 0.0
        return 1 - (1 - self.r_squared) * (self._model_df + self.df_residual) / self.df_residual

    @property
    def loglik(self) -> float:
        """The log-likelihood under normal errors.

        >>> round(fit.loglik)
        -21692
        """
        if not self.deviance:
            return math.inf
        spread = math.log(2 * math.pi * self.deviance / self.nobs) + 1
        return (self.weights.total_log - self.nobs * spread) / 2

    @checks_keywords
    def summary(self, vcov: str | None = None, cluster: Any = None) -> LinearSummary:
        """R's `summary`. With `vcov` or `cluster`, as for `vcov()`, every test is robust.

        >>> fit.summary().coefficients.loc["livingArea"].round(2).to_dict()
        {'Estimate': 111.17, 'Std. Error': 2.76, 't value': 40.29, 'Pr(>|t|)': 0.0}
        """
        headings, table, robust = self._summary_table(vcov, cluster)
        notes = [f"Standard errors and F test: {robust.description}"] if robust else []
        return LinearSummary(
            *(self.call, self.design.layout.names, headings, table, self.dropped, notes),
            residuals=self._residual_summary,
            is_weighted=self.weights.vary,
            sigma=self.sigma,
            df_residual=self.df_residual,
            r_squared=self.r_squared,
            adj_r_squared=self.adj_r_squared,
            f_statistic=self._f_test(robust),
        )

    def glance(self) -> pd.DataFrame:
        """One row of figures about the whole model, under broom's headings.

        >>> fit.glance()[["r.squared", "nobs"]].round(3)
           r.squared  nobs
        0      0.516  1728
        """
        test = self._f_test(None) or FTest(math.nan, 0, 0, math.nan)
        row = {
            "r.squared": self.r_squared,
            "adj.r.squared": self.adj_r_squared,
            "sigma": self.sigma,
        }
        row |= {"statistic": test.value, "p.value": test.p_value, "df": test.numerator_df}
        return self._glance(row)

    def record(self) -> dict[str, Any]:
        is_known = self.rows is not None or self.saved_residuals is not None
        return {
            "triangle": self.solution.triangle.record(),
            "weights": self.weights._asdict(),
            # A fit on its way to a worker has neither its rows nor any need of a summary.
            "residuals": self._residual_summary._asdict() if is_known else None,
        }

    def working(self, frame: ModelFrame) -> Working:
        matrix = self.design.layout.matrix(frame).compacted()
        fitted, weights = self.linear_predictor(frame, matrix), frame.weights
        residuals = self.design.numeric_response(frame) - fitted
        scaled = residuals if weights is None else residuals * np.sqrt(weights)
        given = 1.0 if weights is None else weights
        return Working(matrix, given, residuals, fitted, scaled, scaled, residuals)

    def deviances(self, models: list[list[int]]) -> list[tuple[float, int]]:
        assert isinstance(self.spec.method, LeastSquares)
        return self.solution.submodels(models, self.spec.method.tol)

    @property
    def _model_df(self) -> int:
        return self.rank - self.design.terms.intercept

    @cached_property
    def _explained(self) -> float:
        effects = self.solution.effects[int(self.design.terms.intercept) :]
        return float(effects @ effects)

    def _f_test(self, robust: Covariance | None) -> FTest | None:
        df = self._model_df
        if not df:
            return None
        if robust is None:
            explained, noise = self._explained / df, self.trusted_dispersion
            value = explained / noise if noise else math.inf if explained else math.nan
        elif np.isnan(robust.root).any():
            value = math.nan
        else:
            # The same Wald test, on the effects: their robust covariance is well scaled.
            first = int(self.design.terms.intercept)
            root = (self.solution.root @ robust.root[self.solution.kept])[first:]
            whitened, _, rank, _ = np.linalg.lstsq(root, self.solution.effects[first:], rcond=1e-7)
            value = float(whitened @ whitened) / df if rank == df else math.nan
        denominator = int(self._test_df(robust))
        return FTest(value, df, denominator, float(scipy.special.fdtrc(df, denominator, value)))

    @property
    def _pearson_squares(self) -> float:
        return self.deviance

    @cached_property
    def _residual_summary(self) -> Residuals:
        if self.saved_residuals is not None:
            return self.saved_residuals
        if not self.df_residual:
            return Residuals([], [])
        in_memory = isinstance(self.rows, Table)
        fit = self if in_memory else self.detached()
        if self.df_residual <= 5:
            pairs = self.run("summary()", ask(partial(_labelled_residuals, fit), list.__add__))
            return Residuals([name for name, _ in pairs], [value for _, value in pairs])
        plan = through(partial(_scaled_residuals, fit), quantiles((0, 0.25, 0.5, 0.75, 1)))
        return Residuals(QUARTILE_NAMES, self.run("summary()", plan).tolist())

    def margin(self, interval: str, level: float) -> Callable[[Matrix], Array]:
        # A new row of a weighted fit is taken, as in R, to have weight one.
        if interval == "prediction" and self.spec.weights is not None:
            warn("the prediction intervals of a weighted fit are for new rows of weight 1.")
        scale = self.critical_value(level) * self.sigma
        return partial(half_width, self.solution, scale, float(interval == "prediction"))

    def _display_footer(self, digits: int) -> list[str]:
        return [
            f"n = {self.nobs}, k = {self.rank}",
            f"residual sd = {decimals(self.sigma, digits)}, "
            f"R-Squared = {decimals(self.r_squared, 2)}",
        ]


def half_width(solution: Solution, scale: float, noise: float, matrix: Matrix) -> Array:
    return np.asarray(scale * np.sqrt(solution.leverage(matrix) + noise))


def _scaled_residuals(fit: LinearFit, frame: ModelFrame) -> Array:
    residuals = fit.design.target(frame) - fit.design.layout.matrix(frame).times(fit.estimates)
    return np.asarray(residuals if frame.weights is None else residuals * np.sqrt(frame.weights))


def _labelled_residuals(fit: LinearFit, frame: ModelFrame) -> list[tuple[str, float]]:
    labels = frame.block.labels(np.flatnonzero(frame.mask()))
    return list(zip(map(str, labels), _scaled_residuals(fit, frame).tolist()))
