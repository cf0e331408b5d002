"""What `ridge`, `lasso` and `elastic_net` return."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.design.classes import Classes
from regress.design.model_data import ModelData
from regress.errors import DataError, warn
from regress.linalg.triangle import Triangle, householder
from regress.models.classifier import Classifier
from regress.models.estimator import Estimator
from regress.models.glm.likelihood import Likelihood
from regress.models.multiclass import MulticlassFit, one_class
from regress.models.penalised.loss import Path
from regress.models.penalised.tuning import RULES, Tuning
from regress.report.text import significant
from regress.transforms.variables import ModelFrame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METRICS = {"gaussian": "RMSE", "poisson": "mean deviance"}


class PenalisedSolution(NamedTuple):
    with_constant: Array  # The coefficients, with a first for the constant even if that is zero.
    penalty: float
    error: float  # On the training rows, as the tuning measures it.
    tuning: Tuning | None
    path: Path | None  # If it was needed to choose the penalty.
    root: Array | None  # For least squares, this stands in for the rows.
    classes: Classes | None
    is_degenerate: bool = False


class PenalisedFit(Classifier):
    """What `ridge`, `lasso` and `elastic_net` return. It never changes.

    Examples
    --------
    >>> list(ridge("price ~ .", houses).glance())
    ['penalty', 'rmse', 'nobs']
    """

    def __init__(
        self,
        data: ModelData,
        estimator: Estimator[Self],
        found: PenalisedSolution,
        trace: Callable[[ModelData, Array | None], Path],
    ) -> None:
        """`trace` finds the path from the data and any root, when that is first asked for."""
        super().__init__(data, estimator, found.with_constant[not data.design.has_intercept :])
        self._found, self._trace, self._classes = found, trace, found.classes
        self._settings = estimator.settings()
        self._family = self._settings["family"]
        self._likelihood = None
        if self._family in ("binomial", "poisson"):
            self._likelihood = Likelihood.canonical(self._family, found.classes)
        if self._family == "binomial" and found.classes:
            self._outcome = found.classes.outcome(data.design.formula.response_label)

    @property
    def penalty(self) -> float:
        """The penalty that was given or chosen.

        Examples
        --------
        >>> ridge("price ~ .", houses, penalty=0.5).penalty
        0.5
        """
        return self._found.penalty

    @property
    def rmse(self) -> float:
        """The root of the (weighted) mean squared residual of a gaussian fit, on the training rows.

        Examples
        --------
        >>> round(ridge("price ~ .", houses, penalty=0.5).rmse, -3)
        61000.0
        """
        if self._family != "gaussian":
            raise self._not_applicable("rmse")
        return math.sqrt(self._found.error)

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients along a falling sequence of penalties, a row for each.

        Examples
        --------
        >>> lasso("price ~ livingArea + age", houses, penalty=100).path.shape
        (100, 3)
        """
        values = self._path.coefficients[:, not self._design.has_intercept :]
        index = pd.Index(self._path.penalties, name="penalty")
        columns = self._path_columns(list(self._names))
        return pd.DataFrame(_flat(values), index, columns, copy=True)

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

        penalties, coefficients, units = self._path
        columns = self._path_columns(self._design.names_less_intercept)
        names = [name if isinstance(name, str) else f"{name[0]}: {name[1]}" for name in columns]
        slopes = _flat((coefficients[:, 1:].swapaxes(1, -1) * units).swapaxes(1, -1)).T
        curve, metric = None, self._metric[0].upper() + self._metric[1:]
        if tuning := self._found.tuning:
            bands = np.outer([0, -1, 1], tuning.standard_errors)
            curve = self._as_reported(np.maximum(tuning.errors + bands, 0))
        return draw_path(self._call, names, penalties, slopes, self.penalty, curve, metric)

    @cached_property
    def _path(self) -> Path:
        return self._found.path or self._trace(self._data, self._found.root)

    def _path_columns(self, names: list[str]) -> "pd.Index[Any]":
        return pd.Index(names)

    @property
    def _metric(self) -> str:
        return _METRICS.get(self._family, "log loss")

    def _as_reported(self, errors: Any) -> Any:
        return np.sqrt(errors) if self._family == "gaussian" else errors

    def _mean(self, linear: Array) -> Array:
        return self._likelihood.mean(linear) if self._likelihood else linear

    def _observe(self, frame: ModelFrame) -> tuple[Array, Array | None]:
        if self._likelihood is None:
            return super()._observe(frame)
        return self._likelihood.scored(self._design, frame)

    def _refuse_if_meaningless(self) -> None:
        response, classes = self._design.formula.response_label, self._classes
        if self._found.is_degenerate and classes is None:
            raise DataError(f"{response} is zero in every row, so there is nothing to fit.")
        if self._found.is_degenerate and classes is not None:
            is_second = self._family == "binomial" and self._found.with_constant[0] > 0
            raise DataError(one_class(response, classes.names[int(is_second)]))

    def _warn(self) -> None:
        tuning = self._found.tuning
        if tuning is None or len(tuning.errors) < 3 or np.ptp(tuning.errors) == 0:
            return
        if 0 < (best := tuning.choice("cv")) < len(tuning.errors) - 1:
            return
        penalties = self._path.penalties
        if best == 0:
            warn(
                f"the best penalty is the largest that was tried, {significant(penalties[0])}: "
                "the predictors may be of no use, or a larger penalty may do better."
            )
        elif penalties[-1]:
            warn(
                f"the best penalty is the smallest that was tried, {significant(penalties[-1])}: "
                "a smaller one, or none, may do better. penalty= takes a list to choose from."
            )

    def _notes(self) -> list[str]:
        notes = [f"Penalty: {significant(self.penalty)}"]
        rule = "1se" if self._settings["penalty"] == "1se" else "cv"
        if tuning := self._found.tuning:
            error = self._as_reported(tuning.errors[tuning.choice(rule)])
            notes[0] += f", by {RULES[rule]} {tuning.folds}-fold cross-validation"
            is_by_label = isinstance(self._settings["folds"], str) or self._settings["groups"]
            if self._data.options.timing and not is_by_label:
                notes[0] += ", forward in time"
            notes.append(f"Cross-validated {self._metric}: {significant(error)}")
        slopes, error = self._found.with_constant[1:], self._as_reported(self._found.error)
        notes.append(f"Training {self._metric}: {significant(error)} on {self.nobs} rows")
        notes.append(f"Non-zero slopes: {np.count_nonzero(slopes)} of {slopes.size}")
        return [self._outcome, *notes] if self._outcome else notes

    def _table_rows(self) -> dict[str, float | str]:
        return {"Penalty": significant(self.penalty)}

    def _model_statistics(self) -> dict[str, float]:
        name = self._metric.lower().replace(" ", "_")
        return {"penalty": self.penalty, name: float(self._as_reported(self._found.error))}

    def _numbers(self) -> dict[str, Any]:
        found, root = self._found, self._found.root
        # Least squares can find its path again, from a triangle that is no larger.
        path = None if root is not None else vars(self).get("_path", found.path)
        triangle = None if root is None else Triangle(householder(root.T.copy()), self.nobs)
        return {
            "triangle": triangle and triangle.record(),
            "penalty": self.penalty,
            "coefficients": found.with_constant,
            "error": found.error,
            "tuning": found.tuning and found.tuning._asdict(),
            "path": path and path._asdict(),
            "classes": found.classes and found.classes._asdict(),
        }


class PenalisedMulticlassFit(MulticlassFit, PenalisedFit):
    """What `ridge` returns for the multinomial family. It has coefficients for every class."""

    def _path_columns(self, names: list[str]) -> "pd.Index[Any]":
        labels = self._classes.labels.tolist()
        return pd.MultiIndex.from_product([labels, names], names=["class", "term"])


def _flat(path: Array) -> Array:
    """A row for each penalty, with the coefficients of one class after those of another."""
    return path.swapaxes(1, -1).reshape(len(path), -1)
