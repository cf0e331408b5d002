"""What `lm` and `glm` share: standard errors, tests, intervals and influence."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.sources import attached
from regress.design.census import Weights
from regress.errors import checks_keywords, first_few, warn
from regress.linalg.aliasing import Aliasing
from regress.linalg.least_squares import Solution
from regress.linalg.triangle import Triangle, column_norms
from regress.models.fit import Fit, check_level
from regress.models.sandwich import Covariance, Working, robust_covariance
from regress.report.summaries import Display
from regress.transforms.variables import ModelFrame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class ClassicalFit(Fit):
    """A fit whose last step was a least-squares problem, which gives its standard errors."""

    solution: Solution
    weights: Weights

    @property
    @abstractmethod
    def dispersion(self) -> float:
        pass

    @property
    @abstractmethod
    def deviance(self) -> float:
        pass

    @property
    @abstractmethod
    def loglik(self) -> float:
        pass

    @property
    @abstractmethod
    def _pearson_squares(self) -> float:
        """The weighted squares of the working residuals."""

    @cached_property
    def is_perfect(self) -> bool:
        """Whether the residuals are nothing but rounding error."""
        if self.design.variables.is_version_1 or not self.df_residual:
            return False
        sizes = column_norms(self.solution.triangle.root[:, :-1]) @ abs(self.estimates)
        return bool(np.sqrt(self._pearson_squares) <= 4e-15 * sizes)

    @property
    def trusted_dispersion(self) -> float:
        """The dispersion for tests, which is NaN if it is only rounding error."""
        if not (self.estimates_dispersion and self.is_perfect):
            return self.dispersion
        warn("the fit is essentially perfect, so its standard errors and tests are given as NaN.")
        return np.nan

    @property
    def estimates_dispersion(self) -> bool:
        return True

    @abstractmethod
    def working(self, frame: ModelFrame) -> Working:
        pass

    @abstractmethod
    def deviances(self, models: list[list[int]]) -> list[tuple[float, int]]:
        """The deviance and the rank of each model made of some of the columns."""

    @abstractmethod
    def _display_footer(self, digits: int) -> list[str]:
        pass

    @property
    def estimates(self) -> Array:
        return self.solution.coefficients

    @property
    def nobs(self) -> int:
        """The number of rows used, without those of zero weight.

        >>> fit.nobs, fit.rank, fit.df_residual
        (1728, 4, 1724)
        """
        return self.solution.triangle.size

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased.

        >>> fit.rank
        4
        """
        return self.solution.rank

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom.

        >>> fit.df_residual
        1724
        """
        return self.solution.df_residual

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors of the coefficients.

        >>> round(float(fit.se["livingArea"]), 2)
        2.76
        """
        return self._by_column(self._errors)

    @property
    def aic(self) -> float:
        """Akaike's criterion, as R's `AIC`.

        >>> round(fit.aic)
        43394
        """
        return -2 * self.loglik + 2 * (self.rank + self.estimates_dispersion)

    @property
    def bic(self) -> float:
        """The Bayesian criterion, as R's `BIC`.

        >>> round(fit.bic)
        43422
        """
        return -2 * self.loglik + float(np.log(self.nobs)) * (self.rank + self.estimates_dispersion)

    @checks_keywords
    def vcov(self, type: str | None = None, cluster: Any = None) -> pd.DataFrame:
        """The covariance of the coefficients: classical, or robust with `type` "HC0" to "HC3".

        `cluster` is the column whose groups may have correlated errors.

        >>> round(float(fit.vcov("HC3").loc["livingArea", "livingArea"] ** 0.5), 2)
        3.61
        """
        root = self.covariance(type, cluster).root
        values = self.solution.with_gaps(root @ root.T)
        return pd.DataFrame(values, index=self._names.view(), columns=self._names.view())

    @checks_keywords
    def confint(
        self, level: float = 0.95, vcov: str | None = None, cluster: Any = None
    ) -> pd.DataFrame:
        """Confidence intervals; for `glm`, as in R, from the profile likelihood.

        With `vcov` or `cluster`, as for `vcov()`, they come from the robust standard errors.

        >>> fit.confint().loc["livingArea"].round(1).to_dict()
        {'2.5 %': 105.8, '97.5 %': 116.6}
        """
        tail = (1 - check_level(level)) / 2
        headings = [f"{100 * share:.10g} %" for share in (tail, 1 - tail)]
        if vcov is None and cluster is None:
            bounds = self._bounds(level)
        else:
            robust = self.covariance(vcov, cluster)
            critical = self.critical_value(level, robust)
            errors = self.solution.with_gaps(column_norms(robust.root.T))
            bounds = self.estimates + np.outer([-1, 1], critical * errors)
        return pd.DataFrame(bounds.T, index=self._names.view(), columns=headings)

    def influence(self) -> pd.DataFrame:
        """Leverage, standardised and studentised residuals and Cook's distance of each row.

        As in R, rows of zero weight are left out.

        >>> int(fit.influence()["cooks_distance"].idxmax())
        1201
        """
        index, (weights, *values) = self._influence
        names = ["leverage", "std_residual", "student_residual", "cooks_distance"]
        table = pd.DataFrame(dict(zip(names, values)), index=index)
        return table if weights.all() else table[weights > 0]

    def tidy(self) -> pd.DataFrame:
        """A row for each coefficient, under broom's headings.

        >>> list(fit.tidy())
        ['term', 'estimate', 'std.error', 'statistic', 'p.value']
        """
        _, errors, statistics, p_values = self._tests(self._errors, self._test_df(None)).T
        return (
            super()
            .tidy()
            .assign(**{"std.error": errors, "statistic": statistics, "p.value": p_values})
        )

    def _said_of_each_row(self) -> dict[str, Array]:
        _, leverage, standardised, _, cooks = self._influence[1]
        more = {".hat": leverage, ".cooksd": cooks, ".std.resid": standardised}
        return super()._said_of_each_row() | more

    def display(self, digits: int = 2) -> Display:
        """The short summary of R's `arm::display`.

        >>> lm("price ~ livingArea", houses).display()
        lm(formula = price ~ livingArea)
                    coef.est coef.se
        (Intercept) 13439.39  4992.35
        livingArea    113.12     2.68
        ---
        n = 1728, k = 2
        residual sd = 69104.56, R-Squared = 0.51
        """
        kept = self.solution.kept
        names = [self.design.layout.names[at] for at in kept]
        numbers = self.estimates[kept].tolist(), self._errors[kept].tolist()
        return Display(self.call, names, *numbers, digits, self._display_footer(digits))

    def plot(self) -> "Figure":
        """R's four diagnostic plots, with the most extreme rows labelled.

        >>> figure = fit.plot()
        """
        from regress.report.diagnostics import Diagnostics, draw_diagnostics

        def compute(frame: ModelFrame) -> Array:
            working = self.working(frame)
            return np.array([working.linear, working.plotted, working.pearson])

        index, (weights, leverage, standardised, _, cooks) = self._influence
        linear, plotted, pearson = self.per_row("plot()", compute)[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            pearson = pearson / np.sqrt(
                self.dispersion * np.where(leverage < 1, 1 - leverage, np.nan)
            )
        columns = linear, plotted, leverage, pearson, standardised, cooks
        used = slice(None) if weights.all() else weights > 0
        rows = [column[used] for column in columns]
        is_linear = self.spec.method.name == "lm"
        return draw_diagnostics(Diagnostics(self.formula, is_linear, self.rank, index[used], *rows))

    def covariance(self, kind: str | None, cluster: Any) -> Covariance:
        if kind is None and cluster is None:
            return Covariance(self.solution.inverse * np.sqrt(self.trusted_dispersion), None)
        rows, name = self.training("a robust covariance"), None
        if not isinstance(kind, str | None):
            raise TypeError('name the kind of covariance, as in "HC1"; a matrix is not accepted.')
        if cluster is not None:
            if np.shape(cluster) == (rows.size_hint() - self.dropped,):  # One for each row used.
                rows = self.used_rows("cluster given as an array")
            rows, name = attached("cluster", cluster, rows)
        kind = kind or ("HC1" if self.spec.method.name == "lm" else "HC0")
        shown = cluster if isinstance(cluster, str) else "the given groups"
        typical = self._pearson_squares / self.nobs
        working = self.detached().working
        plan = robust_covariance(self.solution, working, kind, name, shown, rows, typical)
        robust = self.run("a robust covariance", plan, rows)
        if self.is_perfect:
            robust.root[self.solution.kept] = np.nan
        if lost := [n for n, row in zip(self._names, robust.root) if np.isnan(row).any()]:
            warn(
                f"the robust variance of {first_few(lost)} is only rounding error, and is given "
                "as NaN. The residuals that it rests on are zero, or cancel within every cluster."
            )
        return robust

    def _test_df(self, robust: Covariance | None) -> float:
        """The degrees of freedom of t tests, which are infinite for z tests."""
        if robust is not None and self.spec.method.name == "lm":
            return self.df_residual if robust.clusters is None else robust.clusters - 1
        return self.df_residual if robust is None and self.estimates_dispersion else np.inf

    def critical_value(self, level: float, robust: Covariance | None = None) -> float:
        if (df := self._test_df(robust)) < np.inf:
            return float(scipy.special.stdtrit(df, (1 + level) / 2))
        return float(scipy.special.ndtri((1 + level) / 2))

    def _glance(self, own: dict[str, Any]) -> pd.DataFrame:
        shared = {
            "logLik": self.loglik,
            "AIC": self.aic,
            "BIC": self.bic,
            "deviance": self.deviance,
        }
        return pd.DataFrame([own | shared | {"df.residual": self.df_residual, "nobs": self.nobs}])

    @property
    def _errors(self) -> Array:
        unscaled = self.solution.with_gaps(column_norms(self.solution.inverse.T))
        return np.asarray(unscaled * np.sqrt(self.trusted_dispersion))

    def _bounds(self, level: float) -> Array:
        return np.asarray(
            self.estimates + np.outer([-1, 1], self.critical_value(level) * self._errors)
        )

    def _summary_table(
        self, vcov: str | None, cluster: Any
    ) -> tuple[list[str], Array, Covariance | None]:
        robust = None if vcov is None and cluster is None else self.covariance(vcov, cluster)
        df = self._test_df(robust)
        letter = "z" if df == np.inf else "t"
        headings = ["Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)"]
        errors = self.solution.with_gaps(column_norms(robust.root.T)) if robust else self._errors
        return headings, self._tests(errors, df), robust

    def _tests(self, errors: Array, df: float) -> Array:
        estimates = self._with_gaps(self.estimates)
        with np.errstate(divide="ignore", invalid="ignore"):
            statistics = estimates / errors
        if df < np.inf:
            tails = scipy.special.stdtr(df, -abs(statistics))
        else:
            tails = scipy.special.ndtr(-abs(statistics))
        return np.array([estimates, errors, statistics, 2 * tails]).T

    def _with_gaps(self, values: Array) -> Array:
        return self.solution.with_gaps(values)

    @property
    def _aliasing_triangle(self) -> Triangle:
        return self.solution.triangle

    @cached_property
    def aliasing(self) -> Aliasing | None:
        if self.rank == len(self.estimates):
            return None
        triangle, has_intercept = self._aliasing_triangle, self.design.terms.intercept
        return Aliasing.of(triangle, self.solution.kept, has_intercept, self.weights.least)

    @cached_property
    def _influence(self) -> tuple[Any, Array]:
        return self.per_row("influence()", self._influence_of)

    def _influence_of(self, frame: ModelFrame) -> Array:
        working = self.working(frame)
        leverage = self.solution.leverage(working.matrix) * working.weights
        leverage[leverage > 1 - 1e-12] = 1
        # A row that determines its own fitted value says nothing about the error.
        free = np.where(leverage < 1, 1 - leverage, np.nan)
        deviance, pearson = working.deviance, working.pearson
        dispersion = self.trusted_dispersion
        with np.errstate(divide="ignore", invalid="ignore"):
            standardised = deviance / np.sqrt(dispersion * free)
            student = np.sign(deviance) * np.sqrt(deviance**2 + leverage * pearson**2 / free)
            if self.estimates_dispersion:
                student /= np.sqrt((self.deviance - deviance**2 / free) / (self.df_residual - 1))
            cooks = (pearson / free) ** 2 * leverage / (dispersion * self.rank)
        weights = np.broadcast_to(working.weights, frame.size)
        standardised[weights == 0] = np.nan
        student[np.isnan(standardised)] = np.nan
        return np.array([weights, leverage, standardised, student, cooks])
