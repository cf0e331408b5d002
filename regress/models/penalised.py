"""`ridge` and `lasso`: least squares with a penalty on the standardised coefficients."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.parts import Folds
from regress.data.passes import Plan, through
from regress.design.model_data import FirstPass, ModelData
from regress.design.options import Options
from regress.design.time_parts import choose_folds, refuse_leak
from regress.errors import DataError, check_choice, checks_keywords, import_extra
from regress.linalg.factorise import Problem, factorise
from regress.linalg.penalised import Standardised
from regress.linalg.triangle import Triangle, merge_all
from regress.models.estimator import Estimator
from regress.models.fit import Fit, fit_model
from regress.models.shared_triangles import training_triangles
from regress.report.text import significant
from regress.transforms.lag_reach import lags_of_response
from regress.transforms.variables import ModelFrame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RULES = {"cv": "the least error in", "1se": "the one-standard-error rule in"}


@checks_keywords
def ridge(
    formula: Any,
    data: Any,
    penalty: float | str = "cv",
    *,
    folds: int | str = 10,
    seed: int = 0,
    standardize: bool = True,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> "PenalisedFit":
    """Minimise RSS / (2n) + penalty * sum(b^2) / 2, over standardised columns.

    Parameters
    ----------
    formula, data
        As for `lm`.
    penalty : float, "cv" or "1se"
        A number, the one with the least cross-validated error, or the largest one within a
        standard error of that.
    folds : int or str, default 10
        The number of folds, or the name of a column of fold labels. With `time`, the folds go
        forward in time.
    seed : int, default 0
        Sets which rows go into each fold.
    standardize : bool, default True
        False penalises the columns in their own units, which suits embeddings and spectra.
    weights, subset, offset, missing, time, unit, contrasts, env
        As for `lm`.

    Returns
    -------
    PenalisedFit
        Its coefficients are in the original units.

    Examples
    --------
    >>> round(float(ridge("price ~ livingArea + age", houses, penalty=1).coef["livingArea"]), 1)
    55.7
    """
    options = Options.of(weights, subset, contrasts, env, missing, time, unit)
    return fit_model(Ridge(penalty, folds, seed, standardize), formula, data, options, offset)


@checks_keywords
def lasso(
    formula: Any,
    data: Any,
    penalty: float | str = "cv",
    *,
    folds: int | str = 10,
    seed: int = 0,
    standardize: bool = True,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> "PenalisedFit":
    """Minimise RSS / (2n) + penalty * sum(|b|), over standardised columns, as glmnet does.

    Parameters
    ----------
    formula, data, penalty, folds, seed, standardize
        As for `ridge`. This function needs the `lasso` extra.
    weights, subset, offset, missing, time, unit, contrasts, env
        As for `lm`.

    Returns
    -------
    PenalisedFit
        Its coefficients are in the original units, and some are exactly zero.

    Examples
    --------
    >>> int((lasso("price ~ .", houses, penalty=3000).coef != 0).sum())
    11
    """
    import_extra("sklearn.linear_model", "lasso")
    options = Options.of(weights, subset, contrasts, env, missing, time, unit)
    return fit_model(Lasso(penalty, folds, seed, standardize), formula, data, options, offset)


class Tuning(NamedTuple):
    """The cross-validated mean squared error at each penalty of the path."""

    folds: int
    errors: list[float]
    standard_errors: list[float]

    def choice(self, rule: str) -> int:
        best = int(np.argmin(self.errors))
        allowed = self.errors[best] + (self.standard_errors[best] if rule == "1se" else 0)
        return int(np.argmax(np.array(self.errors) <= allowed))


@dataclass(frozen=True)
class Penalised(Estimator["PenalisedFit"]):
    penalty: float | str
    folds: int | str
    seed: int
    standardize: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.penalty, str):
            check_choice("penalty, if it is not a number,", self.penalty, _RULES)
        elif not (isinstance(self.penalty, Real) and 0 <= self.penalty < math.inf):
            raise ValueError(f"penalty must be one number, 0 or more; got {self.penalty!r}.")
        if not isinstance(self.folds, int | np.integer | str) or self.folds == "loo":
            raise TypeError("folds must be a count or the name of a column of fold labels.")

    @property
    def first_pass(self) -> FirstPass | None:
        return None if isinstance(self.penalty, str) else _triangles

    @property
    def reserved_columns(self) -> list[str]:
        return [self.folds] if isinstance(self.folds, str) else []

    def arguments(self) -> list[str]:
        is_rule = isinstance(self.penalty, str)
        penalty = f'penalty = "{self.penalty}"' if is_rule else f"penalty = {self.penalty:g}"
        return [penalty] if self.standardize else [penalty, "standardize = FALSE"]

    def fit(self, data: ModelData) -> "PenalisedFit":
        penalty, tuning, has_intercept = self.penalty, None, data.design.has_intercept
        in_folds = data
        if isinstance(penalty, str):
            timing = data.options.timing
            # The first training part of a comparison in time can have very few times.
            rows, folds, _ = choose_folds(
                data.training_rows(), self.folds, self.seed, None, timing, may_be_fewer=True
            )
            if timing and not (folds.is_forward or timing.is_unit(self.folds)):
                refuse_leak(
                    lags_of_response(data.design.variables, data.design.formula.response_label)
                )
            in_folds = replace(data, rows=rows, folds=folds)
        triangles = in_folds.run_first(_triangles)
        triangle = merge_all(triangles)
        problem = Standardised.of(triangle, has_intercept, self.standardize)
        if isinstance(penalty, str):
            penalties = problem.penalties(self.name, triangle.size)
            tuning = self._tune(in_folds.folds, triangles, has_intercept, penalties)
            penalty = penalties[tuning.choice(penalty)]
        coefficients = problem.solve(self.name, np.array([penalty], np.float64))[:, 0]
        return PenalisedFit(data, self, coefficients, triangle, float(penalty), tuning)

    def _tune(
        self, folds: Folds, triangles: list[Triangle], has_intercept: bool, penalties: Array
    ) -> Tuning:
        pairs = zip(triangles, training_triangles(folds, triangles))
        usable = [(held_out, rest) for held_out, rest in pairs if held_out.size and rest.size]
        if len(usable) < 2:
            raise DataError("too few complete rows to choose a penalty. Give it as a number.")
        errors = [
            _mean_squares(
                held_out,
                Standardised.of(rest, has_intercept, self.standardize).solve(self.name, penalties),
            )
            for held_out, rest in usable
        ]
        weights = [triangle.root[0, 0] ** 2 for triangle, _ in usable]
        means = np.average(errors, axis=0, weights=weights)
        variances = np.average((errors - means) ** 2, axis=0, weights=weights) / (len(weights) - 1)
        return Tuning(len(weights), means.tolist(), np.sqrt(variances).tolist())

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> "PenalisedFit":
        width = data.design.layout.width + (not data.design.has_intercept)
        triangle = Triangle.restore(numbers["triangle"], width + 1)
        coefficients = np.reshape(numbers["coefficients"], width)
        tuning = numbers["tuning"] and Tuning(**numbers["tuning"])
        return PenalisedFit(data, self, coefficients, triangle, numbers["penalty"], tuning)


class Ridge(Penalised):
    name = "ridge"


class Lasso(Penalised):
    name = "lasso"


def _triangles(data: ModelData) -> Plan[list[Triangle]]:
    """Standardising needs the columns' means, so a constant leads even a model without one."""
    design, size = data.design, data.training_rows().size_hint()

    def problem(frame: ModelFrame) -> Problem:
        matrix = design.layout.matrix(frame).beside(design.response_less_offset(frame))
        matrix = matrix if design.has_intercept else matrix.after_constant()
        return Problem(matrix, frame.weights, frame.parts)

    return through(problem, factorise(design.layout.width + 1, size, True, data.folds.parts))


def _mean_squares(triangle: Triangle, coefficients: Array) -> Array:
    """The mean squared error of each column of coefficients, on the rows of a triangle."""
    errors = triangle.root[:, -1:] - triangle.root[:, :-1] @ coefficients
    return np.asarray((errors**2).sum(axis=0) / triangle.root[0, 0] ** 2)


class PenalisedFit(Fit):
    """What `ridge` and `lasso` return. It never changes, whatever happens to the data afterwards.

    Examples
    --------
    >>> list(ridge("price ~ .", houses).glance())
    ['penalty', 'rmse', 'nobs']
    """

    _estimator: Penalised

    def __init__(
        self,
        data: ModelData,
        estimator: Penalised,
        with_constant: Array,
        triangle: Triangle,
        penalty: float,
        tuning: Tuning | None,
    ) -> None:
        super().__init__(data, estimator, with_constant[0 if data.design.has_intercept else 1 :])
        self._with_constant, self._triangle = with_constant, triangle
        self._penalty, self._tuning = penalty, tuning

    @property
    def penalty(self) -> float:
        """The penalty that was given or chosen.

        Examples
        --------
        >>> ridge("price ~ .", houses, penalty=0.5).penalty
        0.5
        """
        return self._penalty

    @property
    def rmse(self) -> float:
        """The root of the (weighted) mean squared residual, on the training rows.

        Examples
        --------
        >>> round(ridge("price ~ .", houses, penalty=0.5).rmse, -3)
        61000.0
        """
        return math.sqrt(_mean_squares(self._triangle, self._with_constant[:, None])[0])

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients along a falling sequence of penalties, a row for each.

        Examples
        --------
        >>> lasso("price ~ livingArea + age", houses).path.shape
        (100, 3)
        """
        _, penalties, coefficients = self._path
        values = coefficients[0 if self._design.has_intercept else 1 :].T
        index = pd.Index(penalties, name="penalty")
        return pd.DataFrame(values, index, self._names.view(), copy=True)

    def plot(self) -> "Figure":
        """Draw the standardised coefficients along the path, and any cross-validated error.

        Returns
        -------
        matplotlib Figure

        Examples
        --------
        >>> figure = lasso("price ~ .", houses).plot()
        """
        from regress.report.figures import draw_path

        problem, penalties, coefficients = self._path
        names = self._design.layout.names[int(self._design.has_intercept) :]
        slopes = coefficients[1:] * problem.scales[:, None]
        curve = np.array(self._tuning[1:]) if self._tuning else None
        return draw_path(self._call, names, penalties, slopes, self.penalty, curve)

    @cached_property
    def _path(self) -> tuple[Standardised, Array, Array]:
        problem = Standardised.of(
            self._triangle, self._design.has_intercept, self._estimator.standardize
        )
        penalties = problem.penalties(self._estimator.name, self.nobs)
        return problem, penalties, problem.solve(self._estimator.name, penalties)

    def _notes(self) -> list[str]:
        notes, rule = [f"Penalty: {significant(self.penalty)}"], str(self._estimator.penalty)
        if tuning := self._tuning:
            error = math.sqrt(tuning.errors[tuning.choice(rule)])
            notes[0] += f", by {_RULES[rule]} {tuning.folds}-fold cross-validation"
            if self._data.options.timing and not isinstance(self._estimator.folds, str):
                notes[0] += ", forward in time"
            notes.append(f"Cross-validated RMSE: {significant(error)}")
        slopes = self._with_constant[1:]
        notes.append(f"Training RMSE: {significant(self.rmse)} on {self.nobs} rows")
        return [*notes, f"Non-zero slopes: {np.count_nonzero(slopes)} of {len(slopes)}"]

    def _model_statistics(self) -> dict[str, float]:
        return {"penalty": self.penalty, "rmse": self.rmse}

    def _numbers(self) -> dict[str, Any]:
        return {
            "triangle": self._triangle.record(),
            "penalty": self.penalty,
            "coefficients": self._with_constant,
            "tuning": self._tuning and self._tuning._asdict(),
        }
