"""`multinom`, and the steps from the rows to its fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from regress.data import blas
from regress.data.passes import through
from regress.design.classes import Classes
from regress.design.covariance_choice import CovarianceChoice
from regress.design.design import Design
from regress.design.model_data import ModelData
from regress.design.options import Options
from regress.errors import DataError, check_tolerance, checks_keywords
from regress.limits import MAX_MULTINOMIAL_COEFFICIENTS
from regress.linalg.factorise import Problem, factorise
from regress.linalg.triangle import Triangle
from regress.models.estimator import Estimator
from regress.models.fit import fit_model
from regress.models.multiclass import learn_classes
from regress.models.multinom.fit import MultinomialFit
from regress.models.multinom.maximum import Maximiser, Maximum
from regress.transforms.variables import ModelFrame


@checks_keywords
def multinom(
    formula: Any,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    vcov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    tol: float = 1e-7,
) -> MultinomialFit:
    """Fit a logistic regression for any number of classes, as R's `nnet::multinom` does.

    Parameters
    ----------
    formula, data
        As for `lm`. The response is text, a factor or whole numbers, and its first class is the
        baseline.
    weights, subset, missing, time, unit, vcov, cluster, lags, contrasts, env, tol
        As for `lm`. A weight counts as that many rows.

    Returns
    -------
    MultinomialFit
        It predicts the probability of each class or, with `type="class"`, the likeliest.

    Examples
    --------
    >>> multinom("heating ~ age", houses).predict({"age": 100}).round(2)
       hot air  hot water/steam  electric
    0     0.47             0.46      0.07
    """
    covariance = CovarianceChoice.of(vcov, cluster, lags)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit, covariance)
    return fit_model(Multinomial(tol), formula, data, options)


@dataclass(frozen=True)
class Multinomial(Estimator[MultinomialFit]):
    tol: float = 1e-7
    name = "multinom"

    def __post_init__(self) -> None:
        check_tolerance(self.tol)

    @property
    def default_metric(self) -> str:
        return "log_loss"

    @property
    def is_multiclass(self) -> bool:
        return True

    def arguments(self) -> list[str]:
        return []

    def fit(self, data: ModelData) -> MultinomialFit:
        design, (classes, shares) = data.design, learn_classes(data)
        if (count := design.layout.width * (len(shares) - 1)) > MAX_MULTINOMIAL_COEFFICIENTS:
            raise DataError(
                f"this model has {count:,} coefficients; the limit is "
                f'{MAX_MULTINOMIAL_COEFFICIENTS:,}. Use ridge(family="multinomial").'
            )
        plan = factorise(design.layout.width, data.counts.complete, design.has_intercept)
        (triangle,) = data.run(through(partial(_columns, design), plan))
        with blas.single_threaded():
            maximiser = Maximiser(data, classes, shares, triangle, self.tol)
            return MultinomialFit(data, self, maximiser.maximum())

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> MultinomialFit:
        classes, width = Classes(**numbers["classes"]), data.design.layout.width
        count, kept = len(classes.names), np.array(numbers["kept"], np.intp)
        arrays: dict[str, Any] = {
            "classes": classes,
            "coefficients": np.reshape(numbers["coefficients"], (width, count)),
            "kept": kept,
            "runs_off": np.array(numbers["runs_off"]),
            "cov_root": np.reshape(
                numbers["cov_root"], (width * (count - 1), len(kept) * (count - 1))
            ),
            "triangle": Triangle.restore(numbers["triangle"], width + 1),
        }
        maximum = Maximum(*map(numbers.__getitem__, Maximum._fields))._replace(**arrays)
        return MultinomialFit(data, self, maximum)._with_saved_covariance(numbers)


def _columns(design: Design, frame: ModelFrame) -> Problem:
    return Problem(design.layout.matrix(frame).beside(np.zeros(frame.size)), frame.weights)
