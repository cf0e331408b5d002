"""`glm`: generalised linear models."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from regress.data.passes import Plan, on_sample
from regress.design.classes import ZERO_AND_ONE, Classes
from regress.design.covariance_choice import CovarianceChoice
from regress.design.model_data import ModelData
from regress.design.options import Options
from regress.errors import DataError, check_tolerance, checks_keywords
from regress.linalg.least_squares import with_coefficients
from regress.linalg.triangle import Triangle
from regress.models.estimator import Estimator
from regress.models.fit import fit_model
from regress.models.glm.families import resolve
from regress.models.glm.fit import Findings, GeneralizedFit
from regress.models.glm.likelihood import Likelihood, two_classes
from regress.models.glm.maximum import GoodnessOfFit, Maximiser, Maximum
from regress.models.glm.separation import Separation
from regress.models.glm.theta import Theta, fit_theta
from regress.models.glm.trouble import warnings_about
from regress.transforms.values import Basis


@checks_keywords
def glm(
    formula: Any,
    data: Any = None,
    family: str | None = None,
    link: str | None = None,
    *,
    theta: float | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    vcov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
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
    family : str, default "binomial"
        The distribution of the response: "binomial", "poisson", "negative_binomial", "Gamma",
        "inverse.gaussian", "gaussian", "quasibinomial" or "quasipoisson". Shares without weights
        need it to be given.
    link : str, optional
        One of R's links for the family, such as "probit" or "log".
    theta : float, optional
        Fixes the negative binomial's theta, which is otherwise estimated.
    weights, subset, offset, missing, time, unit, vcov, cluster, lags, contrasts, env, tol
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
    estimator = MaximumLikelihood(*resolve(family or "binomial", link), tol, family is None, theta)
    covariance = CovarianceChoice.of(vcov, cluster, lags)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit, covariance)
    return fit_model(estimator, formula, data, options, offset)


@dataclass(frozen=True)
class MaximumLikelihood(Estimator[GeneralizedFit]):
    family: str
    link: str
    tol: float = 1e-11
    needs_trials: bool = field(default=False, compare=False)
    theta: float | None = None
    name = "glm"

    def __post_init__(self) -> None:
        check_tolerance(self.tol)
        if self.theta is not None and self.family != "negative_binomial":
            raise ValueError('theta= belongs to family="negative_binomial".')
        if not (self.theta is None or isinstance(self.theta, Real) and 0 < self.theta < math.inf):
            raise ValueError(f"theta must be a number above 0; got {self.theta!r}.")

    @property
    def default_metric(self) -> str:
        return "log_loss" if self._is_binomial else "rmse"

    @property
    def _is_binomial(self) -> bool:
        return self.family in ("binomial", "quasibinomial")

    def with_default_family(self, family: str) -> Self:
        if not self.needs_trials:  # That is set only if no family was given.
            return self
        name, link = resolve(family, None if self.link == "logit" else self.link)
        return replace(self, family=name, link=link, needs_trials=False)

    def arguments(self) -> list[str]:
        settings = [] if self.theta is None else [f"theta = {self.theta:g}"]
        if self.link != resolve(self.family, None)[1]:
            settings.append(f'link = "{self.link}"')
        return [f"family = {self.family}" + (f"({', '.join(settings)})" if settings else "")]

    def fit(self, data: ModelData) -> GeneralizedFit:
        response, levels, classes, outcome = data.design.formula.response_label, [], None, None
        if self._is_binomial:
            classes = two_classes(data, allows_more=True)
            if data.classes is not None:
                levels = data.classes.names(unused=data.classes.factor.kind == "logical")
            # Counts of successes and failures speak for themselves.
            if levels or not data.run(
                on_sample(lambda frame: isinstance(frame.values[response], Basis))
            ):
                outcome = classes.outcome(response)
        theta = None if self.theta is None else Theta(self.theta, math.nan, is_estimated=False)
        likelihood = Likelihood(
            self.family, self.link, levels, self.needs_trials, self.theta or math.inf
        )
        maximiser = Maximiser.of(data, likelihood, self.tol)
        if not maximiser.totals.weight:
            raise DataError(f"{response} has no trials, so there is nothing to fit.")
        maximum = data.run(maximiser.maximise())
        if self.family == "negative_binomial" and theta is None:
            maximiser, maximum, theta = fit_theta(data, maximiser, maximum)
        maximum = data.run(_with_null_model(maximiser, maximum))
        is_aliased = maximum.solution.rank < data.design.layout.width
        findings = Findings(
            total_weight=maximiser.totals.weight,
            outcome=outcome,
            warnings=warnings_about(maximiser, maximum, theta),
            plain_triangle=data.run(maximiser.constant_problem(0)) if is_aliased else None,
            labels=classes,
            theta=theta,
        )
        return GeneralizedFit(data, self, maximiser.irls.likelihood, self.tol, maximum, findings)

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
        theta = numbers.get("theta") and Theta(**numbers["theta"])
        labels = numbers.get("labels") and Classes(**numbers["labels"])
        if self._is_binomial and not labels:
            labels = _classes_in_words(data.design.formula.response_label, numbers)
        findings = Findings(
            numbers["total_weight"], numbers["outcome"], numbers["warnings"], plain, labels, theta
        )
        likelihood = Likelihood(
            self.family, self.link, numbers["classes"], theta=theta.value if theta else math.inf
        )
        fit = GeneralizedFit(data, self, likelihood, self.tol, maximum, findings)
        return fit._with_saved_covariance(numbers)


def _with_null_model(maximiser: Maximiser, maximum: Maximum) -> Plan[Maximum]:
    design = maximiser.irls.design
    if not (design.has_intercept and design.formula.offsets):
        return maximum
    # Beside an offset, the null model's mean has no closed form.
    try:
        null_deviance = (yield from maximiser.maximise([0])).goodness.deviance
    except DataError:  # The full model can have a maximum where the null model has none.
        null_deviance = math.nan
    return maximum._replace(goodness=maximum.goodness._replace(null_deviance=null_deviance))


def _classes_in_words(response: str, numbers: dict[str, Any]) -> Classes:
    """Format version 1 kept the name of success only in the sentence on what is modelled."""
    if not numbers["classes"]:
        return ZERO_AND_ONE
    names = [numbers["classes"][0], numbers["outcome"].partition(f"{response} is ")[2]]
    return Classes(names, "logical" if names == ["FALSE", "TRUE"] else "text")
