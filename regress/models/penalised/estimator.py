"""The penalised model: its settings, and the steps from the rows to a fit."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from regress.arrays import Array
from regress.data import blas
from regress.design.classes import Classes
from regress.design.model_data import FirstPass, ModelData
from regress.errors import check_choice
from regress.linalg.coordinate_descent import quietly
from regress.linalg.triangle import Triangle
from regress.models.estimator import Estimator
from regress.models.glm.likelihood import Likelihood, two_classes
from regress.models.multiclass import class_codes, learn_classes
from regress.models.penalised.families import CANONICAL_FAMILIES
from regress.models.penalised.fit import PenalisedFit, PenalisedMulticlassFit, PenalisedSolution
from regress.models.penalised.loss import Loss, Path
from regress.models.penalised.reweighted import Reweighted
from regress.models.penalised.rows import PenalisedRows
from regress.models.penalised.softmax import Softmax
from regress.models.penalised.squares import SquaredError, mean_squares, read_roots
from regress.models.penalised.tuning import RULES, Tuning, in_folds

_FAMILIES = ("gaussian", "binomial", "poisson", "multinomial")


@dataclass(frozen=True)
class Penalised(Estimator[PenalisedFit]):
    penalty: Any  # A number, a rule, or falling numbers to choose from.
    folds: int | str
    seed: int
    standardize: bool = True
    family: Any = None
    groups: str | None = None
    alpha: float = 0.5
    is_family_given: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        if self.family is None:
            vars(self).update(family="gaussian", is_family_given=False)
        check_choice("family", self.family, _FAMILIES)
        check_choice("standardize", self.standardize, (True, False))
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha <= 1):
            raise ValueError(f"alpha must be from 0 (ridge) to 1 (the lasso); got {self.alpha!r}.")
        if self.alpha and self.is_multiclass:
            raise ValueError('only ridge() takes family="multinomial".')
        if isinstance(self.penalty, str):
            check_choice("penalty, if it is not a number,", self.penalty, RULES)
        else:
            vars(self).update(penalty=_checked_penalty(self.penalty, self.family))
        if not isinstance(self.folds, int | np.integer | str) or self.folds == "loo":
            raise TypeError("folds must be a count or the name of a column of fold labels.")
        if not isinstance(self.groups, str | None):
            raise TypeError("groups takes the name of a column.")

    @property
    def is_tuned(self) -> bool:
        return isinstance(self.penalty, str | tuple)

    @property
    def is_multiclass(self) -> bool:
        return bool(self.family == "multinomial")

    @property
    def default_metric(self) -> str:
        return "log_loss" if self.family in ("binomial", "multinomial") else "rmse"

    @property
    def first_pass(self) -> FirstPass | None:
        return read_roots if self.family == "gaussian" and not self.is_tuned else None

    @property
    def reserved_columns(self) -> list[str]:
        return [name for name in (self.folds, self.groups) if isinstance(name, str)]

    def with_default_family(self, family: str) -> Self:
        return self if self.is_family_given else replace(self, family=family, is_family_given=True)

    def arguments(self) -> list[str]:
        if isinstance(self.penalty, tuple):
            shown = [f"{each:g}" for each in self.penalty]
            penalty = f"c({', '.join(shown if len(shown) < 5 else [shown[0], '...', shown[-1]])})"
        else:
            penalty = f'"{self.penalty}"' if self.is_tuned else f"{self.penalty:g}"
        arguments = [f"penalty = {penalty}"]
        if self.name == "elastic_net":
            arguments.append(f"alpha = {self.alpha:g}")
        if self.family != "gaussian":
            arguments.append(f"family = {self.family}")
        return arguments if self.standardize else [*arguments, "standardize = FALSE"]

    def fit(self, data: ModelData) -> PenalisedFit:
        penalty, tuning, rows = self.penalty, None, data
        if self.is_tuned:
            is_of_classes = self.default_metric == "log_loss"
            rows = in_folds(data, self.folds, self.seed, self.groups, is_of_classes)
        with blas.single_threaded(), quietly():
            loss = self._loss(rows, None)
            if self.is_tuned:
                penalties = self._penalties(loss)
                tuning = None if loss.is_degenerate else Tuning.of(loss.held_out(penalties))
                penalty = penalties[tuning.choice(penalty) if tuning else 0]
            coefficients, error = loss.minimum(penalty)
        found = PenalisedSolution(
            with_constant=coefficients,
            penalty=float(penalty),
            error=error,
            tuning=tuning,
            path=loss.tuned_path,
            root=loss.root,
            classes=loss.classes,
            is_degenerate=loss.is_degenerate,
        )
        return self._fit_of(data, found)

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> PenalisedFit:
        width = data.design.layout.width + (not data.design.has_intercept)
        classes = numbers.get("classes") and Classes(**numbers["classes"])
        shape = (width, len(classes.names)) if classes and self.is_multiclass else (width,)
        coefficients, path = np.reshape(numbers["coefficients"], shape), numbers.get("path")
        root = numbers["triangle"] and Triangle.restore(numbers["triangle"], width + 1).root
        if "error" in numbers:
            error = numbers["error"]
        else:  # Format version 1 had only least squares, whose error follows from the triangle.
            error = float(mean_squares(root, coefficients[:, None])[0])
        found = PenalisedSolution(
            with_constant=coefficients,
            penalty=numbers["penalty"],
            error=error,
            tuning=numbers["tuning"] and Tuning(**numbers["tuning"]),
            path=path and Path(**{name: np.array(values) for name, values in path.items()}),
            root=root,
            classes=classes,
        )
        return self._fit_of(data, found)

    def _fit_of(self, data: ModelData, found: PenalisedSolution) -> PenalisedFit:
        fit_type: type[PenalisedFit] = (
            PenalisedMulticlassFit if self.is_multiclass else PenalisedFit
        )
        return fit_type(data, self, found, self._trace)

    def _trace(self, data: ModelData, root: Array | None) -> Path:
        with blas.single_threaded(), quietly():
            loss = self._loss(data.with_rows_checked("the path") if root is None else data, root)
            return loss.path(self._penalties(loss))

    def _penalties(self, loss: Loss) -> Array:
        return np.array(self.penalty) if isinstance(self.penalty, tuple) else loss.grid()

    def _loss(self, data: ModelData, root: Array | None) -> Loss:
        if self.family == "gaussian":
            roots = data.run_first(read_roots) if root is None else [root]
            return SquaredError(data, roots, self.alpha, self.standardize)
        if self.is_multiclass:
            classes = learn_classes(data)[0]
            observe = partial(class_codes, classes, data.design.formula.response_label)
            return Softmax(PenalisedRows(data, observe, self.standardize), classes)
        pair = two_classes(data, allows_more=False) if self.family == "binomial" else None
        observe = partial(Likelihood.canonical(self.family, pair).scored, data.design)
        loss = Reweighted(
            PenalisedRows(data, observe, self.standardize),
            CANONICAL_FAMILIES[self.family],
            self.alpha,
        )
        loss.classes = pair
        return loss


@dataclass(frozen=True)
class Ridge(Penalised):
    alpha: float = 0
    name = "ridge"


@dataclass(frozen=True)
class Lasso(Penalised):
    alpha: float = 1
    name = "lasso"


class ElasticNet(Penalised):
    name = "elastic_net"


def _checked_penalty(given: Any, family: str) -> float | tuple[float, ...]:
    """One number, or several in falling order."""
    values = list(given) if np.ndim(given) == 1 else [given]
    if not values or not all(isinstance(v, Real) and 0 <= float(v) < math.inf for v in values):
        raise ValueError(f"penalty must be a number, 0 or more, or a list of them; got {given!r}.")
    if family != "gaussian" and not all(values):
        model = "multinom()" if family == "multinomial" else "glm()"
        raise ValueError(f"the {family} family needs a penalty above 0. For none, use {model}.")
    distinct = sorted(set(map(float, values)), reverse=True)
    return tuple(distinct) if len(distinct) > 1 else distinct[0]
