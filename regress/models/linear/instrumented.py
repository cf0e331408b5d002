"""The fit of `y ~ x | d ~ z`, by two-stage least squares, with its first stages and diagnostics."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from regress.caching import cached_property
from regress.design.covariance_choice import CovarianceChoice
from regress.design.model_data import ModelData
from regress.errors import DataError, NotApplicableError, warn
from regress.inference.covariance import Covariance, Sandwich
from regress.inference.influence import Influence, WorkingRows
from regress.inference.instruments import (
    Diagnostic,
    Robust,
    diagnostics,
    first_stage_tests,
    table_of,
)
from regress.linalg.triangle import column_norms
from regress.linalg.two_stage import Regression, TwoStages
from regress.models.estimator import Estimator
from regress.models.linear.absorbed import AbsorbedFit
from regress.models.linear.first_stage import first_stage_data
from regress.models.linear.fit import LinearFit
from regress.transforms.variables import ModelFrame

_WEAK_BELOW = 10  # Staiger and Stock's rule of thumb for the first-stage F.
_IS_NO_MINIMUM = "a fit with instruments lacks, since it does not minimise its residuals."


class InstrumentedFit(LinearFit):
    _has_likelihood = False

    def __init__(self, data: ModelData, estimator: Estimator[Any], stages: TwoStages) -> None:
        super().__init__(data, estimator, stages.solution)
        self._stages, self._plain_triangle = stages, stages.ordinary.triangle

    @property
    def first_stage(self) -> dict[str, LinearFit]:
        """For each endogenous column, its fit on the instruments and the other predictors.

        Examples
        --------
        >>> lm("price ~ age | livingArea ~ rooms", houses).first_stage["livingArea"].formula
        'livingArea ~ age + rooms'
        """
        data, names = self._data.with_rows_checked("first_stage"), self._design.layout.names
        return {
            names[column]: self._estimator.fit(first_stage_data(data, column))
            for column in self._stages.endogenous
        }

    @property
    def iv_tests(self) -> pd.DataFrame:
        """The diagnostics of R's ivreg, under the fit's own covariance.

        "Weak instruments" is the first stage's F. "Wu-Hausman" tests whether plain least squares
        would do. "Sargan" tests whether spare instruments agree, and takes the errors to be
        independent and of equal variance.

        Examples
        --------
        >>> lm("price ~ age | livingArea ~ rooms", houses).iv_tests["statistic"].round(1).to_dict()
        {'Weak instruments': 2002.9, 'Wu-Hausman': 1.0, 'Sargan': nan}
        """
        return table_of(self._diagnostics)

    @property
    def loglik(self) -> float:
        """Two-stage least squares has no likelihood, so this is refused, as are AIC and BIC.

        Examples
        --------
        >>> hasattr(lm("price ~ age | livingArea ~ rooms", houses), "loglik")
        False
        """
        raise self._not_applicable("loglik")

    def _not_applicable(self, name: str) -> NotApplicableError:
        if name not in ("loglik", "aic", "bic", "step"):
            return super()._not_applicable(name)
        return NotApplicableError(f"{name} needs a likelihood, which {_IS_NO_MINIMUM}")

    def _criterion(self, k: float) -> tuple[float, int]:
        raise self._not_applicable("step")

    @property
    def _has_leverages(self) -> bool:
        return False

    @cached_property
    def _influence(self) -> tuple["pd.Index[Any]", Influence]:
        raise DataError(f"this needs each row's leverage, which {_IS_NO_MINIMUM}")

    @property
    def _explained_by_terms(self) -> float:
        """This may be negative, since two-stage least squares does not minimise its residuals."""
        response = self._plain_triangle.root[int(self._design.has_intercept) :, -1:]
        return float(column_norms(response)[0]) ** 2 - self.deviance

    # The covariance.

    def _working(self, frame: ModelFrame) -> WorkingRows:
        return self._working_of(self._stages.residual_combination, frame)

    def _working_of(self, combination: Any, frame: ModelFrame) -> WorkingRows:
        """The matrix is [X Z y], and the residuals are a combination of its columns."""
        matrix = self._all_columns(frame).compacted()
        return self._working_rows(frame, matrix, matrix.times(combination))

    def _sandwich(self, kind: str) -> Sandwich:
        # The scores are those of the second stage's columns, times the actual residuals.
        basis = self._stages.first_stage @ self._solution.inverse
        return replace(super()._sandwich(kind), basis=basis)

    def _covariance_of(self, choice: CovarianceChoice, regression: Regression) -> Covariance:
        solution, choice = regression.solution, choice._replace(kind=self._kind_of(choice))
        sandwich = replace(
            self._sandwich(str(choice.kind)),
            bread=solution.inverse,
            basis=regression.combination[:, :-1] @ solution.inverse,
            working=partial(self._for_passes()._working_of, regression.residual_combination),
            df=solution.df_residual,
            typical_variance=solution.rss / self.nobs,
        )
        return sandwich.covariance(self._data.with_rows_checked("iv_tests"), choice)

    # The diagnostics.

    def _robust_under(self, choice: CovarianceChoice) -> Robust:
        return partial(self._covariance_of, choice) if choice.is_robust else None

    def _first_stage_tests_under(self, choice: CovarianceChoice) -> list[Diagnostic]:
        names = self._design.layout.names
        return first_stage_tests(self._stages, names, self._robust_under(choice))

    def _other_tests_under(self, choice: CovarianceChoice) -> list[Diagnostic]:
        return diagnostics(self._stages, self._robust_under(choice))

    @cached_property
    def _first_stage_tests(self) -> list[Diagnostic]:
        return self._first_stage_tests_under(self._data.options.covariance)

    @cached_property
    def _diagnostics(self) -> list[Diagnostic]:
        return self._first_stage_tests + self._other_tests_under(self._data.options.covariance)

    def _weakness(self, first_stages: list[Diagnostic]) -> str | None:
        names = [self._design.layout.names[at] for at in self._stages.endogenous]
        values = [test.statistic for test in first_stages[: len(names)]]
        if any(map(math.isnan, values)):  # There are too few clusters to test so many instruments.
            classical = first_stage_tests(self._stages, self._design.layout.names, None)
            values = np.fmin(values, [test.statistic for test in classical]).tolist()
        weak = {name: value for name, value in zip(names, values) if value < _WEAK_BELOW}
        if weak:
            each = [f"of {name!r} is {value:.3g}" for name, value in weak.items()]
            finding = f"the first-stage F {', and that '.join(each[:5])}"
        elif len(names) > 1 and (joint := self._stages.weakest_combination()) < _WEAK_BELOW:
            finding = f"they barely tell the endogenous columns apart, with an F of {joint:.3g}"
        else:
            return None
        return f"the instruments are weak: {finding}. Below {_WEAK_BELOW}, the tests can mislead."

    def _forget_covariance(self) -> None:
        super()._forget_covariance()
        vars(self).pop("_first_stage_tests", None)
        vars(self).pop("_diagnostics", None)

    def _settle_covariance(self) -> None:
        super()._settle_covariance()
        _ = self._first_stage_tests

    def _warn(self) -> None:
        # A comparison uses no standard errors, and has not found these.
        if "_first_stage_tests" in vars(self) and (text := self._weakness(self._first_stage_tests)):
            warn(text)

    def _summary_ending(self, vcov: str | None, cluster: Any) -> list[str]:
        choice = self._choice(vcov, cluster)
        if choice is self._data.options.covariance:
            tests = self._diagnostics
        else:
            tests = self._first_stage_tests_under(choice) + self._other_tests_under(choice)
        lines = ["", "Diagnostic tests:", *repr(table_of(tests)).splitlines()]
        if text := self._weakness(tests):
            lines.append(f"Warning: {text}")
        return super()._summary_ending(vcov, cluster) + lines

    def _table_rows(self) -> dict[str, float | str]:
        weakest = min([test.statistic for test in self._first_stage_tests], default=math.nan)
        label = "First-stage F" if len(self._first_stage_tests) == 1 else "First-stage F (least)"
        return super()._table_rows() | {label: weakest}

    def _numbers(self) -> dict[str, Any]:
        is_known = self._data.rows is not None or "_diagnostics" in vars(self)
        tests = list(map(list, self._diagnostics)) if is_known else None
        return super()._numbers() | {"triangle": self._stages.triangle.record(), "tests": tests}

    def _with_saved(self, numbers: dict[str, Any]) -> Self:
        if numbers["tests"] is not None:
            tests = [Diagnostic(*each) for each in numbers["tests"]]
            vars(self).update(_diagnostics=tests, _first_stage_tests=tests[:-2])
        return super()._with_saved(numbers)


class AbsorbedInstrumentedFit(InstrumentedFit, AbsorbedFit):
    """Both stages are fitted to the columns less their effects."""
