"""R's tables of tests: the analysis of variance, and the analysis of deviance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.design.layout import term_label
from regress.inference.terms import TermLosses, TermTests


def step_criterion(size: int, rss: Array | float, rank: Array | int, k: float) -> Array:
    """The AIC that R's `step` and `drop1` use for least squares. It lacks a constant of `AIC`."""
    with np.errstate(divide="ignore"):
        return np.asarray(size * np.log(rss / size) + k * rank)


class AnalysisOfVariance(TermTests):
    title = "Analysis of Variance Table"

    def sequential(self) -> pd.DataFrame:
        losses = {}
        for term in self.terms:
            span = self.design.layout.spans[term]
            start, stop = np.searchsorted(self.solution.kept, [span.start, span.stop])
            if len(effects := self.solution.effects[start:stop]):  # R omits a term that is aliased.
                losses[term] = float(effects @ effects), len(effects)
        return self._with_residuals(TermLosses.of(losses))

    def marginal(self, losses: TermLosses, type: int) -> pd.DataFrame:
        losses = losses._replace(deviance=np.where(losses.df > 0, losses.deviance, np.nan))
        return self._with_residuals(losses)[["Sum Sq", "Df", "F value", "Pr(>F)"]]

    def drop1(self, k: float) -> pd.DataFrame:
        names, lost, df = self.losses_when_dropped()
        rss = self.deviance + np.nan_to_num(lost)
        ranks = self.solution.full_rank - np.nan_to_num(df)
        aic = step_criterion(self.solution.triangle.size, rss, ranks, k)
        columns = {"Df": df, "Sum of Sq": lost, "RSS": rss, "AIC": aic}
        columns["F value"], columns["Pr(>F)"] = self.f_tests(lost, df)
        return pd.DataFrame(columns, index=names)

    def nested(self, residual_df: Array, deviances: Array) -> pd.DataFrame:
        df, lost = _falls(residual_df), _falls(deviances)
        columns = {"Res.Df": residual_df, "RSS": deviances, "Df": df, "Sum of Sq": lost}
        columns["F"], columns["Pr(>F)"] = self.f_tests(lost, df)
        return pd.DataFrame(columns, index=range(1, len(df) + 1))

    def _with_residuals(self, losses: TermLosses) -> pd.DataFrame:
        values, p_values = self.f_tests(losses.deviance, losses.df)
        sums = np.append(losses.deviance, self.deviance)
        df = np.append(losses.df, self.solution.df_residual).astype(int)
        columns = {"Df": df, "Sum Sq": sums, "Mean Sq": sums / np.where(df > 0, df, np.nan)}
        columns |= {"F value": np.append(values, np.nan), "Pr(>F)": np.append(p_values, np.nan)}
        return pd.DataFrame(columns, index=[*losses.names, "Residuals"])


@dataclass(frozen=True)
class AnalysisOfDeviance(TermTests):
    null_deviance: float
    aic: float
    estimates_dispersion: bool
    is_gaussian: bool
    loglik: float | None  # Given if each fit has its own theta, so that deviances do not compare.
    title = "Analysis of Deviance Table"

    @property
    def misfit(self) -> float:
        return self.deviance if self.loglik is None else -2 * self.loglik

    def sequential(self) -> pd.DataFrame:
        stops = [self.design.layout.spans[term].stop for term in self.terms]
        null = self.null_deviance, int(self.design.has_intercept)
        deviances, ranks = np.array([null, *self.submodels([list(range(n)) for n in stops])]).T
        residual_df = (self.solution.triangle.size - ranks).astype(int)
        df, lost = _falls(residual_df), np.maximum(_falls(deviances), 0)
        columns = {"Df": df, "Deviance": lost, "Resid. Df": residual_df, "Resid. Dev": deviances}
        names = ["NULL", *map(term_label, self.terms)]
        return pd.DataFrame(columns | self._tests(lost, df), index=names)

    def marginal(self, losses: TermLosses, type: int) -> pd.DataFrame:
        statistics, df = losses.deviance / self.dispersion, losses.df.astype(int)
        columns = (
            {"LR Chisq": statistics, "Df": df} if type == 2 else {"Df": df, "Chisq": statistics}
        )
        return pd.DataFrame(columns | {"Pr(>Chisq)": _chi_square(statistics, df)}, losses.names)

    def drop1(self, k: float) -> pd.DataFrame:
        names, lost, df = self.losses_when_dropped()
        size, rank = self.solution.triangle.size, self.solution.rank
        scaled = (
            size * np.log1p(lost / self.deviance) if self.is_gaussian else lost / self.dispersion
        )
        aic = self.aic + np.nan_to_num(scaled) + k * (rank - np.nan_to_num(df)) - 2 * rank
        columns = {"Df": df, "Deviance": self.deviance + np.nan_to_num(lost), "AIC": aic}
        columns["scaled dev." if self.estimates_dispersion else "LRT"] = scaled
        return pd.DataFrame(columns | {"Pr(>Chi)": _chi_square(scaled, df)}, index=names)

    def nested(self, residual_df: Array, deviances: Array) -> pd.DataFrame:
        df, lost = _falls(residual_df), _falls(deviances)
        columns = {"Resid. Df": residual_df, "Resid. Dev": deviances, "Df": df, "Deviance": lost}
        if self.loglik is not None:
            columns = {
                "Resid. Df": residual_df,
                "2 x log-lik.": -deviances,
                "Df": df,
                "LR stat.": lost,
            }
        return pd.DataFrame(columns | self._tests(lost, df), index=range(1, len(df) + 1))

    def _tests(self, lost: Array, df: Array) -> dict[str, Array]:
        if self.estimates_dispersion:
            return dict(zip(["F", "Pr(>F)"], self.f_tests(lost, df)))
        return {"Pr(>Chi)": _chi_square(lost, df)}


def _falls(values: Array) -> Array:
    """How far each value is below the one before it."""
    return -np.diff(values, prepend=np.nan)


def _chi_square(statistics: Array, df: Array) -> Array:
    is_test = (abs(df) > 0) & (statistics * df >= 0)
    return np.where(is_test, scipy.special.chdtrc(abs(df), abs(statistics)), np.nan)
