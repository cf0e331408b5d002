"""The fit of `y ~ x | firm + year`. It answers as the fit with a dummy for each level would."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.caching import cached_property
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import DataError, NotApplicableError
from regress.inference.covariance import Sandwich
from regress.inference.estimates import Estimates
from regress.inference.influence import WorkingRows
from regress.linalg.levels.sums import for_each_row
from regress.linalg.levels.system import MOST_DENSE_LEVELS
from regress.linalg.triangle import column_norms
from regress.models.linear.absorbed_sandwich import AbsorbedSandwich
from regress.models.linear.absorbing import (
    Absorption,
    absorb,
    coded_rows,
    level_system,
)
from regress.models.linear.fit import LinearFit
from regress.models.linear.level_values import LevelValues
from regress.models.prediction import Predictions, PredictOptions, in_original_units
from regress.report.text import general, one_line
from regress.transforms.variables import ModelFrame


class AbsorbedFit(LinearFit):
    _intervals = ()
    _levels: LevelValues
    _singletons: int

    @property
    def fixed_effects(self) -> dict[str, "pd.Series[float]"]:
        """For each absorbed effect, the value of each of its levels.

        As in fixest, the first effect holds the constant. Each of the others is zero at its first
        level in each connected set of levels, so only differences within such a set mean anything.

        Examples
        --------
        >>> lm("price ~ livingArea | heating", houses).fixed_effects["heating"].round().to_dict()
        {'electric': 6004.0, 'hot air': 23458.0, 'hot water/steam': 3394.0}
        """
        return {
            effect.name: pd.Series(values[0, :-1], effect.index_of(effect.levels), copy=True)
            for effect, values in zip(self._design.effects, self._levels.about_first_levels)
        }

    @property
    def within_r_squared(self) -> float:
        """The share that the terms explain of the variance that the absorbed effects leave.

        Examples
        --------
        >>> round(lm("price ~ livingArea | heating", houses).within_r_squared, 3)
        0.485
        """
        explained = self._explained_by_terms
        return explained / (explained + self.deviance) if explained + self.deviance else math.nan

    def _with_absorption(self, absorption: Absorption) -> Self:
        vars(self)["_absorption"] = absorption
        self._explained_by_effects, self._singletons = absorption.explained, absorption.singletons
        width, aliasing = len(self._coefficients), self._aliasing
        combinations = np.zeros((1 + width - self.rank, len(absorption.projection.values[0])))
        combinations[0, :width], combinations[0, -1] = -self._coefficients, 1
        combinations[1:, :width] = aliasing.relations.T if aliasing else 0
        values = [combinations @ each[:, :-1] for each in absorption.projection.values]
        self._levels = LevelValues(values, absorption.weights, absorption.links, absorption.hidden)
        return self

    @cached_property
    def _absorption(self) -> Absorption:
        """A pickle does not hold it, and finds it again from the rows."""
        return absorb(self._data.with_rows_checked("this"), self._tol)

    # Predicting.

    def _predict(self, options: PredictOptions, frame: ModelFrame) -> Predictions:
        design, aliasing, levels = self._design, self._aliasing, self._levels
        matrix, unseen = design.encode(frame, refuse_unseen=options.new_levels == "error")
        matrix, codes = matrix.compacted(), []
        for effect in design.effects:
            if not frame.values.keys() >= set(effect.labels):  # A curve is at the average effect.
                codes.append(np.full(frame.size, len(effect.levels)))
                continue
            codes.append(effect.codes(frame))
            if (is_new := codes[-1] == len(effect.levels)).any():
                if options.new_levels == "error":
                    effect.refuse_unseen(frame, is_new)
                unseen = is_new if unseen is None else unseen | is_new
        by_level = levels.about_first_levels if options.aliased == "zero" else levels.about_means
        effects, undetermined = for_each_row(by_level, codes), None
        values = effects[:1] + design.linear_predictor(frame, matrix, self._coefficients)
        if options.aliased != "zero":
            undetermined = levels.undetermined(codes)[None]
            if aliasing is not None:
                undetermined |= aliasing.undetermined(matrix, effects[1:])
            if aliasing is not None and options.aliased == "minimum_norm":
                violations = matrix.times(aliasing.relations) - effects[1:]
                values -= aliasing.to_minimum @ self._coefficients @ violations
        if options.type == "original":
            values = in_original_units(design, values)
        return Predictions(values, unseen, undetermined)

    def _check_interval(self, options: PredictOptions) -> None:
        if options.interval:
            raise NotApplicableError(
                "an interval for a row needs the errors of its absorbed effects, which are not "
                "estimated. Use means(), or add the effects to the formula as factors."
            )

    def _fit_rows(self, frame: ModelFrame) -> Array:
        """A row without weight may be of a level that has no value, and gets the average."""
        options = PredictOptions(new_levels="average", aliased="zero")
        fitted = self._predict(options, frame).values[0]
        return np.array([fitted, self._design.response(frame) - fitted])

    def _residuals_of(self, frame: ModelFrame) -> Array:
        by_level = [each[0] for each in self._levels.about_first_levels]
        effects = for_each_row(by_level, coded_rows(self._design, frame).codes)
        return np.asarray(super()._residuals_of(frame) - effects)

    # The covariance.

    def _all_columns(self, frame: ModelFrame) -> Matrix:
        return self._absorption.projection.within(frame)

    def _working(self, frame: ModelFrame) -> WorkingRows:
        columns = self._all_columns(frame).stacked()
        matrix = Matrix.of_array(columns[:-1])
        return self._working_rows(frame, matrix, columns[-1] - matrix.times(self._coefficients))

    def _for_passes(self) -> Self:
        _ = self._absorption  # The copy will have no rows to find it from.
        return super()._for_passes()

    def _sandwich(self, kind: str) -> Sandwich:
        plain = super()._sandwich(kind)
        leverage = self._leverage_of_effects if kind in ("HC2", "HC3") else None
        counts: dict[str, Any] = vars(plain) | {"size": plain.size - self._singletons}
        return AbsorbedSandwich(**counts, absorption=self._absorption, leverage=leverage)

    def _working_with_leverage(self) -> Callable[[ModelFrame], WorkingRows]:
        leverage = self._leverage_of_effects
        return lambda frame: self._working(frame)._replace(absorbed_leverage=leverage(frame))

    @property
    def _has_leverages(self) -> bool:
        return self._has_few_other_levels

    @property
    def _has_few_other_levels(self) -> bool:
        sizes = self._design.effect_sizes
        return sum(sizes) - max(sizes) <= MOST_DENSE_LEVELS

    @cached_property
    def _leverage_of_effects(self) -> Callable[[ModelFrame], Array]:
        if not self._has_few_other_levels:
            raise DataError(
                "this needs each row's leverage, which is found only if the absorbed effects other "
                f"than the largest have at most {MOST_DENSE_LEVELS:,} levels in all. For robust "
                'errors, use "HC1" or clusters.'
            )
        system = level_system(self._data.with_rows_checked("a leverage"))
        of_codes = system.leverages(self._solution.triangle.absorbed_rank)
        return partial(_leverage, self._data.design, of_codes)

    def _estimates_for_means(self) -> Estimates:
        """With a last coefficient for the constant, which is the even average of the levels.

        It is that of the response, less those of the columns times their coefficients.
        """
        estimates, width = self._estimates(), len(self._coefficients)
        shares = [np.full(len(each), 1 / len(each)) for each in self._levels.weights]
        of_columns = zip(self._absorption.projection.values, shares)
        averages = np.sum([own[:, :-1] @ each for own, each in of_columns], axis=0)
        relations = np.zeros((width, 0)) if estimates.relations is None else estimates.relations
        relations = np.vstack([relations, -averages[:width] @ relations])
        combination = np.eye(width + 1)
        combination[-1, :-1] = -averages[:width]
        root = scipy.linalg.block_diag(self._solution.inverse, 0)
        choice = self._data.options.covariance
        sandwich = self._sandwich(self._kind_of(choice)) if choice.is_robust else None
        if self._levels.determines_mean(shares):
            error, sandwich = self._with_average(shares, sandwich)
            root[-1, -1] = error
        else:  # Only differences of means can then be told.
            relations = np.column_stack([relations, np.eye(width + 1)[-1]])
            root = root[:, :-1]
        constant = averages[-1] - averages[:width] @ self._coefficients
        plain = self._classical_estimates()._replace(
            names=[*estimates.names, "(Intercept)"],
            coef=np.append(estimates.coef, constant),
            cov_root=combination @ root,
            relations=relations if relations.size else None,
        )
        if sandwich is None:
            return plain
        sandwich = replace(sandwich, bread=plain.cov_root)
        choice = choice._replace(kind=self._kind_of(choice))
        return sandwich.covariance(self._data, choice).applied_to(plain)

    def _with_average(
        self, shares: list[Array], sandwich: Sandwich | None
    ) -> tuple[float, Sandwich | None]:
        """The error of the response's average effect, and a sandwich that has its scores too.

        That average is a weighted sum of the responses, whose multipliers are effects themselves.
        """
        system, sums = level_system(self._data), [each[None] for each in shares]
        solved = system.solve(sums, 1e-12 * system.norms(sums))
        error = math.sqrt(sum(own[0] @ each for own, each in zip(solved, shares)))
        if sandwich is None:
            return error, None
        design, working = self._design, sandwich.working
        multipliers = [np.append(own[0], 0) for own in solved]

        def extended(frame: ModelFrame) -> WorkingRows:
            rows, codes = working(frame), coded_rows(design, frame).codes
            return rows._replace(matrix=rows.matrix.beside(for_each_row(multipliers, codes)))

        basis = scipy.linalg.block_diag(sandwich.basis, 1 / error)
        return error, replace(sandwich, working=extended, basis=basis, own_columns=self.rank)

    @cached_property
    def _is_perfect(self) -> bool:
        """The effects are solved for to fewer digits than the slopes."""
        triangle, multipliers = self._plain_triangle, np.append(abs(self._coefficients), 1)
        rounding = (1e-10 * column_norms(triangle.root) + 2e-14 * triangle.norms) @ multipliers
        return bool(self.df_residual and math.sqrt(self.deviance) <= rounding)

    # Describing.

    def _summary_notes(self) -> list[str]:
        listed = []
        for effect in self._design.effects:
            size = len(effect.levels)
            listed.append(f"{one_line(effect.name)} ({size:,} {'levels' if size > 1 else 'level'})")
        notes = [f"Absorbed effects: {', '.join(listed)}"]
        if count := self._singletons:
            rows = "rows are singletons" if count > 1 else "row is a singleton"
            notes.append(f"  ({count:,} {rows}, which the effects fit exactly)")
        return notes + super()._summary_notes()

    def _summary_ending(self, vcov: str | None, cluster: Any) -> list[str]:
        within = [f"Within R-squared:  {general(self.within_r_squared)}"] if self.rank else []
        return within + super()._summary_ending(vcov, cluster)

    def _model_statistics(self) -> dict[str, float]:
        return super()._model_statistics() | {"within.r.squared": self.within_r_squared}

    def _table_rows(self) -> dict[str, float | str]:
        rows = super()._table_rows() | {"R2 Within": self.within_r_squared}
        return rows | {f"Absorbed: {effect.name}": "Yes" for effect in self._design.effects}

    def _reduced_to(self, data: ModelData, columns: list[int]) -> None:
        return None

    def _numbers(self) -> dict[str, Any]:
        return super()._numbers() | {
            "levels": self._levels.record(),
            "explained": self._explained_by_effects,
            "singletons": self._singletons,
        }

    def _with_saved(self, numbers: dict[str, Any]) -> Self:
        self._levels = LevelValues.restore(numbers["levels"])
        self._explained_by_effects, self._singletons = numbers["explained"], numbers["singletons"]
        return super()._with_saved(numbers)


def _leverage(design: Design, of_codes: Callable[[list[Array]], Array], frame: ModelFrame) -> Array:
    codes, weights = coded_rows(design, frame)
    if weights is None:
        leverage = of_codes(codes)
    else:  # A row without weight may have no level.
        leverage = of_codes([np.where(weights > 0, each, 0) for each in codes]) * weights
    return np.where(leverage > 1 - 1e-9, 1, leverage)
