"""`ridge` and `lasso`: least squares with a penalty on the standardised coefficients."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import Rows
from regress.data.parts import assign_folds
from regress.design.census import Scrutiny
from regress.design.design import Design
from regress.errors import DataError, check_choice, checks_keywords, import_extra
from regress.formula.terms import Formula
from regress.linalg.penalised import Standardised
from regress.linalg.triangle import Triangle, each_left_out, merge_all
from regress.models.fit import Fit
from regress.models.shared import learn_variables, read_columns
from regress.models.spec import Method, Spec
from regress.report.summaries import PenalisedSummary
from regress.report.text import significant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RULES = {"cv": "the least error in", "1se": "the one-standard-error rule in"}


@checks_keywords
def ridge(
    formula: Any,
    data: Any,
    penalty: float | str = "cv",
    *,
    folds: Any = 10,
    seed: int = 0,
    weights: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> "PenalisedFit":
    """Minimise RSS / (2n) + penalty * sum(b^2) / 2, over standardised columns.

    `penalty` is a number, "cv" for the least cross-validated error, or "1se" for the largest
    penalty within one standard error of that. `folds` is a count or a column's name. `weights`,
    `subset`, `contrasts` and `env` are as for `lm`.

    >>> round(float(ridge("price ~ livingArea + age", houses, penalty=1).coef["livingArea"]), 1)
    55.7
    """
    fit: PenalisedFit = Spec.of(
        formula, Penalty("ridge", penalty, folds, seed), weights, subset, contrasts, env
    ).fit(data)
    return fit


@checks_keywords
def lasso(
    formula: Any,
    data: Any,
    penalty: float | str = "cv",
    *,
    folds: Any = 10,
    seed: int = 0,
    weights: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> "PenalisedFit":
    """Minimise RSS / (2n) + penalty * sum(|b|), over standardised columns, as glmnet does.

    The arguments are those of `ridge`. It needs the `lasso` extra.

    >>> int((lasso("price ~ .", houses, penalty=3000).coef != 0).sum())
    11
    """
    import_extra("sklearn.linear_model", "lasso")
    fit: PenalisedFit = Spec.of(
        formula, Penalty("lasso", penalty, folds, seed), weights, subset, contrasts, env
    ).fit(data)
    return fit


class Tuning(NamedTuple):
    """The cross-validated mean squared error at each penalty of the path."""

    folds: int
    errors: list[float]
    standard_errors: list[float]

    def choice(self, rule: str) -> int:
        best = int(np.argmin(self.errors))
        if rule == "cv":
            return best
        return int(
            np.argmax(np.array(self.errors) <= self.errors[best] + self.standard_errors[best])
        )


@dataclass(frozen=True)
class Penalty(Method):
    name: str
    penalty: float | str
    folds: Any
    seed: int

    def __post_init__(self) -> None:
        if isinstance(self.penalty, str):
            check_choice("penalty, if it is not a number,", self.penalty, _RULES)
        elif not (isinstance(self.penalty, Real) and 0 <= self.penalty < math.inf):
            raise ValueError(f"penalty must be one number, 0 or more; got {self.penalty!r}.")
        if not isinstance(self.folds, int | np.integer | str) or self.folds == "loo":
            raise TypeError("folds must be a count or the name of a column of fold labels.")

    def reserved_column(self) -> str | None:
        return self.folds if isinstance(self.folds, str) else None

    def options(self) -> dict[str, Any]:
        penalty = self.penalty if isinstance(self.penalty, str) else float(self.penalty)
        return super().options() | {"penalty": penalty, "seed": int(self.seed)}

    def arguments(self) -> list[str]:
        is_rule = isinstance(self.penalty, str)
        return [f'penalty = "{self.penalty}"' if is_rule else f"penalty = {self.penalty:g}"]

    def fit(
        self, spec: Spec, terms: Formula, rows: Rows, scrutiny: Scrutiny = Scrutiny.FULL
    ) -> "PenalisedFit":
        variables, rows = learn_variables(spec, [terms], rows)
        dealt, folds = rows, 1
        if isinstance(self.penalty, str):
            dealt, _, folds = assign_folds(rows, self.folds, self.seed)
        columns = read_columns(spec, [terms], variables, dealt, scrutiny, folds, with_constant=True)
        triangle = merge_all(columns.triangles)
        problem = Standardised.of(triangle, terms.intercept)
        penalty, tuning = self.penalty, None
        if isinstance(penalty, str):
            penalties = problem.penalties(self.name, triangle.size)
            tuning = self._tune(columns.triangles, terms.intercept, penalties)
            penalty = penalties[tuning.choice(penalty)]
        coefficients = problem.solve(self.name, np.array([penalty], np.float64))[:, 0]
        design, dropped = columns.design_of(terms), columns.census.dropped
        return PenalisedFit(
            spec, design, rows, dropped, triangle, float(penalty), coefficients, tuning
        )

    def _tune(self, triangles: list[Triangle], has_intercept: bool, penalties: Array) -> Tuning:
        triangles = [triangle for triangle in triangles if triangle.size]
        if len(triangles) < 2:
            raise DataError("too few complete rows to choose a penalty. Give it as a number.")
        weights = np.array([triangle.root[0, 0] ** 2 for triangle in triangles])
        squares = [
            _squared_errors(
                held_out, Standardised.of(rest, has_intercept).solve(self.name, penalties)
            )
            for held_out, rest in zip(triangles, each_left_out(triangles))
        ]
        errors = np.array(squares) / weights[:, None]
        means = np.average(errors, axis=0, weights=weights)
        variances = np.average((errors - means) ** 2, axis=0, weights=weights) / (len(weights) - 1)
        return Tuning(len(weights), means.tolist(), np.sqrt(variances).tolist())

    def restore(
        self, spec: Spec, design: Design, dropped: int, record: dict[str, Any]
    ) -> "PenalisedFit":
        width = design.layout.width + (not design.terms.intercept)
        triangle = Triangle.restore(record["triangle"], width + 1)
        coefficients = np.array(record["coefficients"], np.float64).reshape(width)
        tuning = record["tuning"] and Tuning(**record["tuning"])
        return PenalisedFit(
            spec, design, None, dropped, triangle, record["penalty"], coefficients, tuning
        )


def _squared_errors(triangle: Triangle, coefficients: Array) -> Array:
    errors = triangle.root[:, -1:] - triangle.root[:, :-1] @ coefficients
    return np.asarray((errors**2).sum(axis=0))


@dataclass(frozen=True, repr=False, eq=False)
class PenalisedFit(Fit):
    """What `ridge` and `lasso` return. `penalty` is the one that was given or chosen.

    >>> ridge("price ~ .", houses, penalty=0.5).penalty
    0.5
    """

    triangle: Triangle
    penalty: float
    with_constant: Array  # The coefficients, led by a constant even if the model has none.
    tuning: Tuning | None

    @property
    def estimates(self) -> Array:
        return self.with_constant[0 if self.design.terms.intercept else 1 :]

    @property
    def nobs(self) -> int:
        """The number of rows used, without those of zero weight.

        >>> ridge("price ~ .", houses).nobs
        1728
        """
        return self.triangle.size

    @property
    def rmse(self) -> float:
        """The root of the (weighted) mean squared residual, on the training rows.

        >>> round(ridge("price ~ .", houses, penalty=0.5).rmse, -3)
        61000.0
        """
        squares = _squared_errors(self.triangle, self.with_constant[:, None])[0]
        return float(np.sqrt(squares) / abs(self.triangle.root[0, 0]))

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients along a falling sequence of penalties, a row for each.

        >>> lasso("price ~ livingArea + age", houses).path.shape
        (100, 3)
        """
        _, penalties, coefficients = self._path
        values = coefficients[0 if self.design.terms.intercept else 1 :].T
        return pd.DataFrame(
            values, pd.Index(penalties, name="penalty"), self._names.view(), copy=True
        )

    def summary(self) -> PenalisedSummary:
        """The coefficients and how the penalty was chosen. Shrunken estimates have no p-values.

        >>> list(lasso("price ~ .", houses).summary().coefficients)
        ['Estimate']
        """
        method: Any = self.spec.method
        notes = [f"Penalty: {significant(self.penalty)}"]
        if self.tuning:
            error = math.sqrt(self.tuning.errors[self.tuning.choice(method.penalty)])
            notes[0] += f", by {_RULES[method.penalty]} {self.tuning.folds}-fold cross-validation"
            notes.append(f"Cross-validated RMSE: {significant(error)}")
        slopes = self.with_constant[1:]
        notes.append(f"Training RMSE: {significant(self.rmse)} on {self.nobs} rows")
        notes.append(f"Non-zero slopes: {np.count_nonzero(slopes)} of {len(slopes)}")
        table = self.estimates[:, None]
        names = self.design.layout.names
        return PenalisedSummary(self.call, names, ["Estimate"], table, self.dropped, notes)

    def glance(self) -> pd.DataFrame:
        """One row of figures about the whole model.

        >>> list(ridge("price ~ .", houses).glance())
        ['penalty', 'rmse', 'nobs']
        """
        return pd.DataFrame([{"penalty": self.penalty, "rmse": self.rmse, "nobs": self.nobs}])

    def plot(self) -> "Figure":
        """The standardised coefficients along the path, and the cross-validated error.

        >>> figure = lasso("price ~ .", houses).plot()
        """
        from regress.report.figures import draw_path

        problem, penalties, coefficients = self._path
        names = self.design.layout.names[int(self.design.terms.intercept) :]
        slopes = coefficients[1:] * problem.scales[:, None]
        curve = np.array(self.tuning[1:]) if self.tuning else None
        return draw_path(self.call, names, penalties, slopes, self.penalty, curve)

    def record(self) -> dict[str, Any]:
        return {
            "triangle": self.triangle.record(),
            "penalty": self.penalty,
            "coefficients": self.with_constant.tolist(),
            "tuning": self.tuning and self.tuning._asdict(),
        }

    @cached_property
    def _path(self) -> tuple[Standardised, Array, Array]:
        problem, kind = (
            Standardised.of(self.triangle, self.design.terms.intercept),
            self.spec.method.name,
        )
        penalties = problem.penalties(kind, self.nobs)
        return problem, penalties, problem.solve(kind, penalties)
