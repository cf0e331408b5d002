"""The diagnostics of a fit with instruments, under the names that R's ivreg gives them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd
import scipy

from regress.inference.covariance import Covariance
from regress.inference.estimates import Estimates
from regress.inference.wald import wald_of_columns
from regress.linalg.two_stage import Regression, TwoStages
from regress.report.tables import ResultTable

# It gives the robust covariance of a regression. None stands for the classical one.
Robust = Callable[[Regression], Covariance] | None


class Diagnostic(NamedTuple):
    name: str
    df1: int
    df2: float
    statistic: float
    p_value: float


def first_stage_tests(stages: TwoStages, names: Sequence[str], robust: Robust) -> list[Diagnostic]:
    tests = []
    for at in stages.endogenous:
        name = (
            f"Weak instruments ({names[at]})" if len(stages.endogenous) > 1 else "Weak instruments"
        )
        tests.append(_f_test(name, stages.on_instruments(stages.columns([at])), robust))
    return tests


def diagnostics(stages: TwoStages, robust: Robust) -> list[Diagnostic]:
    return [_f_test("Wu-Hausman", stages.with_controls(), robust), _sargan(stages)]


def table_of(tests: Sequence[Diagnostic]) -> pd.DataFrame:
    names, headings = [test.name for test in tests], ["df1", "df2", "statistic", "p-value"]
    return ResultTable.of(pd.DataFrame([test[1:] for test in tests], names, headings))


def _f_test(name: str, regression: Regression, robust: Robust) -> Diagnostic:
    solution, count = regression.solution, len(regression.tested)
    if not (count and solution.df_residual):
        return Diagnostic(name, count, solution.df_residual, math.nan, math.nan)
    if math.sqrt(solution.rss) <= 1e-13 * solution.triangle.norms[-1]:
        return Diagnostic(name, count, solution.df_residual, math.inf, 0.0)
    dispersion, df = solution.rss / solution.df_residual, solution.df_residual
    estimates = Estimates([], solution.coefficients, solution.inverse, dispersion, df, uses_f=True)
    if robust is not None:
        estimates = robust(regression).applied_to(estimates)
    test = wald_of_columns(estimates, regression.tested.tolist())
    return Diagnostic(name, count, estimates.df, test.statistic(estimates), test.p_value(estimates))


def _sargan(stages: TwoStages) -> Diagnostic:
    """The number of rows, times the share of the residuals that the instruments explain."""
    spare, rss = len(stages.instruments) - len(stages.endogenous), stages.solution.rss
    if not (spare and rss):
        return Diagnostic("Sargan", spare, math.nan, math.nan, math.nan)
    effects = stages.on_instruments(stages.residual_combination).solution.effects
    triangle = stages.triangle
    share = float(effects @ effects) / rss
    # Absorbed levels use up rows. Counting those too, as R does, would reject far too often.
    p_value = scipy.special.chdtrc(spare, (triangle.size - triangle.absorbed_rank) * share)
    return Diagnostic("Sargan", spare, math.nan, triangle.size * share, float(p_value))
