"""`glm`: generalised linear models."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regress.data.passes import Plan, on_sample
from regress.design.model_data import ModelData
from regress.design.options import Options
from regress.errors import DataError, check_tolerance, checks_keywords, first_few
from regress.linalg.least_squares import with_coefficients
from regress.linalg.triangle import Triangle
from regress.models.estimator import Estimator
from regress.models.fit import fit_model
from regress.models.glm.families import resolve
from regress.models.glm.fit import Findings, GeneralizedFit
from regress.models.glm.likelihood import Likelihood
from regress.models.glm.maximum import GoodnessOfFit, Maximiser, Maximum
from regress.models.glm.separation import Separation
from regress.models.glm.trouble import warnings_about
from regress.transforms.values import Basis


@checks_keywords
def glm(
    formula: Any,
    data: Any,
    family: str | None = None,
    link: str | None = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    tol: float = 1e-11,
) -> GeneralizedFit:
    """Fit a generalised linear model, as R's `glm` does; by default a logistic regression.

    Parameters
    ----------
    formula, data
        As for `lm`. A binomial response is 0 or 1, a boolean, a factor whose first level is
        failure, a share with its trials as `weights`, or `cbind(successes, failures)`.
    family : {"binomial", "poisson", "Gamma", "gaussian", "quasibinomial", "quasipoisson"}
        The distribution of the response. Shares without weights need it to be given.
    link : str, optional
        One of R's links for the family, such as "probit" or "log".
    weights, subset, offset, missing, time, unit, contrasts, env, tol
        As for `lm`.

    Returns
    -------
    GeneralizedFit
        Its predictions are on the scale of the response.

    Examples
    --------
    >>> logit = glm("I(centralAir == 'Yes') ~ log(price)", houses)
    >>> logit.predict({"price": 300_000}).round(2).tolist()
    [0.54]
    """
    estimator = MaximumLikelihood(*resolve(family or "binomial", link), tol, family is None)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit)
    return fit_model(estimator, formula, data, options, offset)


@dataclass(frozen=True)
class MaximumLikelihood(Estimator[GeneralizedFit]):
    family: str
    link: str
    tol: float
    needs_trials: bool = field(default=False, compare=False)
    name = "glm"

    def __post_init__(self) -> None:
        check_tolerance(self.tol)

    @property
    def default_metric(self) -> str:
        return "log_loss" if "binomial" in self.family else "rmse"

    def arguments(self) -> list[str]:
        if self.link == resolve(self.family, None)[1]:
            return [f"family = {self.family}"]
        return [f'family = {self.family}(link = "{self.link}")']

    def fit(self, data: ModelData) -> GeneralizedFit:
        response = data.design.formula.response_label
        classes, outcome = _classes_and_outcome(data) if "binomial" in self.family else ([], None)
        likelihood = Likelihood(self.family, self.link, classes, self.needs_trials)
        maximiser = Maximiser.of(data, likelihood, self.tol)
        if not maximiser.totals.weight:
            raise DataError(f"{response} has no trials, so there is nothing to fit.")
        maximum = data.run(_with_null_model(maximiser))
        is_aliased = maximum.solution.rank < data.design.layout.width
        findings = Findings(
            total_weight=maximiser.totals.weight,
            outcome=outcome,
            warnings=warnings_about(maximiser, maximum),
            plain_triangle=data.run(maximiser.constant_problem(0)) if is_aliased else None,
        )
        return GeneralizedFit(data, self, likelihood, self.tol, maximum, findings)

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> GeneralizedFit:
        width, separation = data.design.layout.width, numbers["separation"]
        maximum = Maximum(
            with_coefficients(
                Triangle.restore(numbers["triangle"], width + 1),
                np.array(numbers["kept"], np.intp),
                np.reshape(numbers["coefficients"], width),
            ),
            weighted_at=None
            if numbers["weighted_at"] is None
            else np.array(numbers["weighted_at"]),
            goodness=GoodnessOfFit(**numbers["goodness"]),
            iterations=numbers["iterations"],
            separation=separation and Separation(**separation),
        )
        plain = numbers["plain_triangle"] and Triangle.restore(numbers["plain_triangle"], width + 1)
        findings = Findings(numbers["total_weight"], numbers["outcome"], numbers["warnings"], plain)
        likelihood = Likelihood(self.family, self.link, numbers["classes"])
        return GeneralizedFit(data, self, likelihood, self.tol, maximum, findings)


def _with_null_model(maximiser: Maximiser) -> Plan[Maximum]:
    maximum, design = (yield from maximiser.maximise()), maximiser.irls.design
    if not (design.has_intercept and design.formula.offsets):
        return maximum
    # Beside an offset, the null model's mean has no closed form.
    try:
        null_deviance = (yield from maximiser.maximise([0])).goodness.deviance
    except DataError:  # The full model can have a maximum where the null model has none.
        null_deviance = math.nan
    return maximum._replace(goodness=maximum.goodness._replace(null_deviance=null_deviance))


def _classes_and_outcome(data: ModelData) -> tuple[list[str], str | None]:
    """The levels of a binomial response that is a factor, and a sentence on what is modelled."""
    response, counts = data.design.formula.response_label, data.classes
    classes, success = [], "1"
    if counts is not None:
        classes = counts.names(unused=counts.factor.kind == "logical")
        if len(classes) > 2 and counts.factor.kind in ("text", "character"):
            raise DataError(
                f"the response {response} has more than two classes: {first_few(classes)}. "
                f"Say which one to model, as in I({response} == {classes[1]!r})."
            )
        success = classes[1] if len(classes) == 2 else f"not {classes[0]}"
    elif data.run(on_sample(lambda frame: isinstance(frame.values[response], Basis))):
        return [], None  # Counts of successes and failures speak for themselves.
    return classes, f"Modelled: the probability that {response} is {success}"
