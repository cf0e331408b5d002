"""What `lm` and `glm` share: standard errors, tests, intervals and influence."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.design.covariance_choice import CovarianceChoice
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import warn
from regress.inference.covariance import Covariance, Sandwich
from regress.inference.estimates import Estimates, critical_value
from regress.inference.influence import Influence, WorkingRows, measure_influence
from regress.linalg.aliasing import Aliasing
from regress.linalg.least_squares import Solution
from regress.linalg.triangle import Triangle, column_norms
from regress.models.effects import FitWithEffects
from regress.models.estimator import Estimator
from regress.models.prediction import PredictOptions, Results
from regress.report.summaries import Display
from regress.transforms.variables import ModelFrame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ClassicalFit(FitWithEffects):
    """A fit whose last step was a least-squares problem, whose solution gives its covariance."""

    _estimates_dispersion: bool
    _pearson_squares: float  # The weighted squares of the working residuals.
    _plain_triangle: Triangle  # Under the user's own weights, which decide what is aliased.
    _has_normal_errors: bool
    _has_likelihood = True

    def __init__(self, data: ModelData, estimator: Estimator[Self], solution: Solution) -> None:
        super().__init__(data, estimator, solution.coefficients)
        self._solution = solution

    @abstractmethod
    def _working(self, frame: ModelFrame) -> WorkingRows: ...

    @abstractmethod
    def _display_footer(self, digits: int) -> list[str]: ...

    @property
    @abstractmethod
    def deviance(self) -> float: ...

    @property
    @abstractmethod
    def loglik(self) -> float: ...

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased.

        Examples
        --------
        >>> fit.rank
        4
        """
        return self._solution.rank

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom.

        Examples
        --------
        >>> fit.df_residual
        1724
        """
        return self._solution.df_residual

    @property
    def aic(self) -> float:
        """Akaike's criterion, as R's `AIC`.

        Examples
        --------
        >>> round(fit.aic)
        43394
        """
        return -2 * self.loglik + 2 * self._parameters

    @property
    def bic(self) -> float:
        """The Bayesian criterion, as R's `BIC`.

        Examples
        --------
        >>> round(fit.bic)
        43422
        """
        return -2 * self.loglik + math.log(self.nobs) * self._parameters

    def influence(self) -> pd.DataFrame:
        """Measure how much each row sways the fit. As in R, rows of zero weight are left out.

        Returns
        -------
        DataFrame
            `leverage`, `std_residual`, `student_residual` and `cooks_distance`, by row.

        Examples
        --------
        >>> int(fit.influence()["cooks_distance"].idxmax())
        1201
        """
        index, rows = self._influence
        names = ["leverage", "std_residual", "student_residual", "cooks_distance"]
        table = pd.DataFrame({name: getattr(rows, name) for name in names}, index=index)
        return table if rows.weights.all() else table[rows.weights > 0]

    def display(self, digits: int = 2) -> Display:
        """Summarise the fit briefly, as R's `arm::display` does.

        Parameters
        ----------
        digits : int, default 2
            The number of decimals.

        Returns
        -------
        Display
            It prints as text.

        Examples
        --------
        >>> lm("price ~ livingArea", houses).display()
        lm(formula = price ~ livingArea)
                    coef.est coef.se
        (Intercept) 13439.39  4992.35
        livingArea    113.12     2.68
        ---
        n = 1728, k = 2
        residual sd = 69104.56, R-Squared = 0.51
        """
        estimates, kept = self._estimates(), self._solution.kept
        names = [estimates.names[at] for at in kept]
        coef, se = estimates.coef[kept].tolist(), estimates.se[kept].tolist()
        return Display(self._call, names, coef, se, digits, self._display_footer(digits))

    def plot(self) -> "Figure":
        """Draw R's four diagnostic plots, with the most extreme rows labelled.

        Returns
        -------
        matplotlib Figure

        Examples
        --------
        >>> figure = fit.plot()
        """
        from regress.report.diagnostics import Diagnostics, draw_diagnostics

        def compute(frame: ModelFrame) -> Array:
            rows = self._working(frame)
            return np.array(
                [rows.linear, rows.residuals if self._has_normal_errors else rows.pearson]
            )

        index, rows = self._influence
        linear, residuals = self._data.for_each_row(compute, "plot()")[1]
        columns = (
            linear,
            residuals,
            rows.leverage,
            rows.std_pearson,
            rows.std_residual,
            rows.cooks_distance,
        )
        used = slice(None) if rows.weights.all() else rows.weights > 0
        heading = self.formula, self._has_normal_errors, self._solution.full_rank, index[used]
        return draw_diagnostics(Diagnostics(*heading, *[column[used] for column in columns]))

    # The covariance.

    def _classical_estimates(self) -> Estimates:
        return self._unscaled_estimates()._replace(scale=self._test_dispersion)

    def _unscaled_estimates(self) -> Estimates:
        return Estimates(
            names=self._design.layout.names,
            coef=self._shown_coefficients,
            cov_root=self._solution.inverse,
            scale=1.0,
            df=self._df,
            relations=self._aliasing and self._aliasing.relations,
            uses_f=self._has_normal_errors,
        )

    def _sandwich(self, kind: str) -> Sandwich:
        bread, working = self._solution.inverse, self._for_passes()._working
        variance = self._pearson_squares / self.nobs
        return Sandwich(bread, bread, working, self.nobs, self.df_residual, variance)

    def _robust(self, choice: CovarianceChoice) -> Covariance:
        robust = super()._robust(choice)
        return robust._replace(noise=math.inf) if self._is_perfect else robust

    def _results(self, options: PredictOptions) -> Results:
        if options.interval:  # The copy that predicts has no rows to find it from.
            self._settle_covariance()
        return super()._results(options)

    @property
    def _parameters(self) -> int:
        return self._solution.full_rank + self._estimates_dispersion

    @property
    def _df(self) -> float:
        return self.df_residual if self._estimates_dispersion else math.inf

    @property
    def _dispersion(self) -> float:
        if not self._estimates_dispersion:
            return 1.0
        return self._pearson_squares / self.df_residual if self.df_residual else math.nan

    @property
    def _test_dispersion(self) -> float:
        """The dispersion, or NaN if it is only rounding error and so cannot support a test."""
        if not (self._estimates_dispersion and self._is_perfect):
            return self._dispersion
        warn("the fit is essentially perfect, so its standard errors and tests are given as NaN.")
        return math.nan

    @cached_property
    def _is_perfect(self) -> bool:
        if self._design.variables.is_version_1 or not self.df_residual:
            return False
        sizes = column_norms(self._solution.triangle.root[:, :-1]) @ abs(self._coefficients)
        return bool(math.sqrt(self._pearson_squares) <= 4e-15 * sizes)

    def _margin(self, options: PredictOptions, matrix: Matrix) -> Array:
        is_robust = self._data.options.covariance.is_robust
        estimates = self._estimates() if is_robust else self._unscaled_estimates()
        root, scale = estimates.cov_root, estimates.scale if is_robust else self._dispersion
        if self._aliasing is not None and options.aliased == "minimum_norm":
            root = self._aliasing.minimum_norm(root)
        squares = matrix.squared_norms(root)
        if estimates.noise and options.interval == "confidence":
            classical = matrix.squared_norms(self._solution.inverse)
            is_rounding_error = squares / estimates.noise**2 < classical
            squares[is_rounding_error] = np.nan
        variance = scale * squares
        if options.interval == "prediction":  # A new row is taken, as in R, to have weight one.
            variance += self._dispersion
        return np.asarray(critical_value(options.level, estimates.df) * np.sqrt(variance))

    @cached_property
    def _aliasing(self) -> Aliasing | None:
        if self.rank == len(self._coefficients):
            return None
        has_intercept, least_weight = self._design.has_intercept, self._data.counts.least_weight
        return Aliasing.of(self._plain_triangle, self._solution.kept, has_intercept, least_weight)

    # Describing.

    @property
    def _shown_coefficients(self) -> Array:
        shown = np.full(len(self._coefficients), np.nan)
        shown[self._solution.kept] = self._coefficients[self._solution.kept]
        return shown

    @cached_property
    def _influence(self) -> tuple["pd.Index[Any]", Influence]:
        dispersion = self._test_dispersion
        deviance = self.deviance if self._estimates_dispersion else None

        working = self._working_with_leverage()

        def compute(frame: ModelFrame) -> Array:
            return np.array(measure_influence(working(frame), self._solution, dispersion, deviance))

        index, values = self._data.for_each_row(compute, "influence()")
        return index, Influence(*values)

    def _working_with_leverage(self) -> Callable[[ModelFrame], WorkingRows]:
        return self._working

    @property
    def _has_leverages(self) -> bool:
        return True

    def _row_statistics(self) -> dict[str, Array]:
        if not self._has_leverages:
            return super()._row_statistics()
        rows = self._influence[1]
        more = {
            ".hat": rows.leverage,
            ".cooksd": rows.cooks_distance,
            ".std.resid": rows.std_residual,
        }
        return super()._row_statistics() | more

    def _table_rows(self) -> dict[str, float | str]:
        return ({"AIC": self.aic} if self._has_likelihood else {}) | super()._table_rows()

    def _model_statistics(self) -> dict[str, float]:
        criteria = {}
        if self._has_likelihood:
            criteria = {"logLik": self.loglik, "AIC": self.aic, "BIC": self.bic}
        return criteria | {"deviance": self.deviance, "df.residual": self.df_residual}
