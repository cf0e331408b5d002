"""`glm`: generalised linear models."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from regress.design.census import Census, Scrutiny, Shape, Weights
from regress.design.contrasts import Levels
from regress.design.design import Design, learn_shapes, predictor_labels
from regress.design.variables import Frame
from regress.errors import DataError, checks_keywords, first_few, warn
from regress.formula.terms import Terms
from regress.frames.block import Rows
from regress.matrix import Array, Matrix
from regress.models.families import resolve
from regress.models.inference import ClassicalFit
from regress.models.likelihood import Likelihood
from regress.models.linear import half_width
from regress.models.predictor import Predictor
from regress.models.sandwich import Working
from regress.models.scoring import Maximum, Review, Scoring, Step
from regress.models.separation import report_separation
from regress.models.shared import learn_variables
from regress.models.spec import Method, Spec, check_tolerance
from regress.passes import Plan, through, together
from regress.report.summaries import GeneralizedSummary, coefficient_lines, decimals, missingness
from regress.report.text import significant
from regress.solve.least_squares import solve
from regress.solve.triangle import Triangle

_SAVED_SUMS = ("deviance", "null_deviance", "pearson", "log_density")


@checks_keywords
def glm(
    formula: Any,
    data: Any,
    family: str = "binomial",
    link: str | None = None,
    *,
    weights: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    tol: float = 1e-11,
) -> "GeneralizedFit":
    """Fit a generalised linear model, as R's `glm` does; by default a logistic regression.

    `family` is "binomial", "poisson", "Gamma", "gaussian", "quasibinomial" or "quasipoisson", and
    `link` one of R's links for it. The other arguments are those of `lm`.

    >>> logit = glm("I(centralAir == 'Yes') ~ log(price)", houses)
    >>> logit.predict({"price": 300_000}).round(2).tolist()
    [0.54]
    """
    method = Reweighting(*resolve(family, link), tol)
    fit: GeneralizedFit = Spec.of(formula, method, weights, subset, contrasts, env).fit(data)
    return fit


@dataclass(frozen=True)
class Reweighting(Method):
    family: str
    link: str
    tol: float
    name = "glm"

    def __post_init__(self) -> None:
        check_tolerance(self.tol)

    def arguments(self) -> list[str]:
        is_default = resolve(self.family, None)[1] == self.link
        return [f"family = {self.family}" + f'(link = "{self.link}")' * (not is_default)]

    def fit(
        self, spec: Spec, terms: Terms, rows: Rows, scrutiny: Scrutiny = Scrutiny.FULL
    ) -> "GeneralizedFit":
        variables, rows = learn_variables(spec, [terms], rows)
        response = terms.sides()[0]
        is_binomial = Likelihood(self.family, self.link).is_binomial

        def scoring_for(shapes: dict[str, Shape]) -> Scoring:
            classes = shapes.get(response) if is_binomial else None
            failure = classes.names[0] if isinstance(classes, Levels) else None
            likelihood = Likelihood(self.family, self.link, failure)
            return Scoring(
                likelihood, Design.of(terms, variables, shapes), rows.size_hint(), self.tol
            )

        labels = list(dict.fromkeys(predictor_labels([terms]) + [response] * is_binomial))
        contrasts, size = spec.contrasts or {}, rows.size_hint()
        shapes, census, first = rows.run(
            learn_shapes(
                variables, labels, contrasts, size, lambda s: scoring_for(s).step(None), scrutiny
            )
        )
        scoring = scoring_for(shapes)
        notes = _name_the_class(response, census) if is_binomial else []
        frame_of = variables.frame if census.dropped else variables.known_complete
        maximum = rows.run(through(frame_of, _with_null_model(scoring, first)))
        if scrutiny is not Scrutiny.NONE:
            is_strict = scrutiny is Scrutiny.FULL
            notes += rows.run(
                through(variables.frame, report_separation(scoring, first, maximum, is_strict))
            )
            if maximum.review.log_density == -math.inf:
                warn(f"{response} is not all whole numbers, so there is no AIC; try quasipoisson.")
        solution, previous, review, iterations, _ = maximum
        return GeneralizedFit(
            *(spec, scoring.design, rows, census.dropped, solution, census.weights),
            *(scoring.likelihood, previous, review, iterations, first.total_weight, notes),
        )

    def restore(
        self, spec: Spec, design: Design, dropped: int, record: dict[str, Any]
    ) -> "GeneralizedFit":
        solution = solve(Triangle.restore(record["triangle"], design.layout.width + 1), self.tol)
        return GeneralizedFit(
            *(spec, design, None, dropped, solution, Weights(**record["weights"])),
            *(
                Likelihood(self.family, self.link, record["failure"]),
                None,
                Review(**record["review"]),
            ),
            *(record["iterations"], record["total_weight"], record["notes"]),
        )


def _with_null_model(scoring: Scoring, first: Step) -> Plan[Maximum]:
    terms = scoring.design.terms
    if not (terms.intercept and terms.offsets):
        return (yield from scoring.maximise(first))
    # Beside an offset, the null model's mean has no closed form.
    found = yield from together(
        {"full": scoring.maximise(first), "null": scoring.maximise(first, [0])}
    )
    review = found["full"].review._replace(null_deviance=found["null"].review.deviance)
    return found["full"]._replace(review=review)


def _name_the_class(response: str, census: Census) -> list[str]:
    tally = census.tallies().get(response)
    if tally is None:
        return (
            []
            if len(census.shapes[response]) > 1
            else [f"Modelled: the probability that {response} is 1"]
        )
    first, *others = tally.names(unused=tally.factor.kind == "logical")
    if len(others) > 1 and tally.factor.kind == "text":
        raise DataError(
            f"the response {response} has more than two classes: {first_few([first, *others])}. "
            f"Say which one to model, as in I({response} == {others[0]!r})."
        )
    outcome = others[0] if len(others) == 1 else f"not {first}"
    return [f"Modelled: the probability that {response} is {outcome}"]


@dataclass(frozen=True, repr=False, eq=False)
class GeneralizedFit(ClassicalFit):
    """What `glm` returns.

    >>> counts = glm("fireplaces ~ rooms", houses, "poisson")
    >>> round(counts.deviance), round(counts.null_deviance)
    (1119, 1208)
    """

    likelihood: Likelihood
    previous: Array | None
    review: Review
    iterations: int
    total_weight: float
    notes: list[str]

    @property
    def deviance(self) -> float:
        """The residual deviance.

        >>> round(glm("fireplaces ~ rooms", houses, "poisson").deviance)
        1119
        """
        return self.review.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset.

        >>> round(glm("fireplaces ~ rooms", houses, "poisson").null_deviance)
        1208
        """
        return self.review.null_deviance

    @property
    def df_null(self) -> int:
        return self.nobs - self.design.terms.intercept

    @property
    def estimates_dispersion(self) -> bool:
        return self.likelihood.family.estimates_dispersion

    @property
    def dispersion(self) -> float:
        if not self.estimates_dispersion:
            return 1.0
        return self.review.pearson / self.df_residual if self.df_residual else math.nan

    @property
    def loglik(self) -> float:
        """The log-likelihood; NaN for the quasi families, which have none.

        >>> round(glm("fireplaces ~ rooms", houses, "poisson").loglik)
        -1563
        """
        rest = self.likelihood.family.dispersion_loglik
        if rest is None:
            return self.review.log_density
        if self.deviance <= 0:
            return math.inf
        return self.review.log_density + rest(self.deviance, self.total_weight, self.nobs)

    @checks_keywords
    def summary(self, vcov: str | None = None, cluster: Any = None) -> GeneralizedSummary:
        """R's `summary`, which here also names the class that is modelled.

        >>> glm("centralAir ~ age", houses).summary().notes[0]
        'Modelled: the probability that centralAir is No'
        """
        headings, table, robust = self._summary_table(vcov, cluster)
        notes = self.notes + ([f"Standard errors: {robust.description}"] if robust else [])
        return GeneralizedSummary(
            *(self.call, self.design.layout.names, headings, table, self.dropped, notes),
            *(self.likelihood.family_name, self.dispersion, self.null_deviance, self.df_null),
            *(self.deviance, self.df_residual, self.aic, self.iterations),
        )

    def glance(self) -> pd.DataFrame:
        """One row of figures about the whole model, under broom's headings.

        >>> list(glm("fireplaces ~ rooms", houses, "poisson").glance())[:2]
        ['null.deviance', 'df.null']
        """
        return self._glance({"null.deviance": self.null_deviance, "df.null": self.df_null})

    def lines(self) -> list[str]:
        return [
            *["", f"Call:  {self.call}", "", *self.notes, *[""] * bool(self.notes)],
            *coefficient_lines(self.design.layout.names, self.coef.tolist()),
            "",
            f"Degrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df_residual} Residual",
            *missingness(self.dropped),
            f"Null Deviance:\t    {significant(self.null_deviance)} ",
            f"Residual Deviance: {significant(self.deviance)} \t"
            f"AIC: {significant(self.aic).replace('NaN', 'NA')}",
        ]

    def record(self) -> dict[str, Any]:
        return {
            "triangle": self.solution.triangle.record(),
            "weights": self.weights._asdict(),
            "failure": self.likelihood.failure,
            "review": {name: getattr(self.review, name) for name in _SAVED_SUMS},
            "iterations": self.iterations,
            "total_weight": self.total_weight,
            "notes": self.notes,
        }

    def predictor(self) -> Predictor:
        return replace(
            super().predictor(), mean=self.likelihood.mean, observe=self.likelihood.scored
        )

    def _observe(self, frame: Frame) -> tuple[Array, Array | None]:
        return self.likelihood.scored(self.design, frame)

    def fitted_and_residuals(self, frame: Frame) -> Array:
        working = self.working(frame)
        return np.array([self.likelihood.mean(working.linear), working.deviance])

    def working(self, frame: Frame) -> Working:
        likelihood = self.likelihood
        point = likelihood.at(self.design, frame, self.estimates)
        weights = likelihood.at(self.design, frame, self.previous, point.matrix).weights
        errors = point.observed.y - point.mean
        pearson = errors * np.sqrt(point.observed.weights / likelihood.family.variance(point.mean))
        squares = np.maximum(likelihood.deviances(point.observed, point.mean), 0)
        deviance = np.sign(errors) * np.sqrt(squares)
        return Working(
            point.matrix, weights, point.residuals, point.linear, pearson, deviance, pearson
        )

    def deviances(self, models: list[list[int]]) -> list[tuple[float, int]]:
        what = "refitting a glm"
        scoring = self._scoring(what)
        first = self.run(what, scoring.step(None))
        width = self.design.layout.width
        plans = {at: scoring.maximise(first, m) for at, m in enumerate(models) if len(m) < width}
        found = self.run(what, together(plans))
        return [
            (found[at].review.deviance, found[at].solution.rank)
            if at in found
            else (self.deviance, self.rank)
            for at in range(len(models))
        ]

    def _scoring(self, what: str) -> Scoring:
        assert isinstance(self.spec.method, Reweighting)
        size = self.training(what).size_hint()
        return Scoring(self.likelihood, self.design, size, self.spec.method.tol)

    def _bounds(self, level: float) -> Array:
        what = "confint() of a glm"
        scoring = self._scoring(what)
        rise = float(scipy.special.ndtri((1 + level) / 2)) ** 2 * self.dispersion
        plans = {
            (side, at): scoring.profile_bound(self.solution, at, 2 * side - 1, self.deviance, rise)
            for side in (0, 1)
            for at in self.solution.kept.tolist()
        }
        bounds = np.full((2, len(self.estimates)), np.nan)
        for place, bound in self.run(what, together(plans)).items():
            bounds[place] = bound
        return bounds

    def _mean(self, linear: Array) -> Array:
        values = self.likelihood.mean(linear)
        # A falling link swaps the ends of an interval.
        return (
            values[[0, 2, 1]]
            if len(values) == 3 and self.likelihood.link_name == "inverse"
            else values
        )

    def margin(self, interval: str, level: float) -> Callable[[Matrix], Array]:
        if interval == "prediction":
            raise self.not_applicable("a prediction interval")
        return partial(
            half_width, self.solution, self.critical_value(level) * math.sqrt(self.dispersion), 0.0
        )

    def _display_footer(self, digits: int) -> list[str]:
        deviances = self.deviance, self.null_deviance, self.null_deviance - self.deviance
        residual, null, difference = (decimals(value, 1) for value in deviances)
        lines = [
            f"  n = {self.nobs}, k = {self.rank}",
            f"  residual deviance = {residual}, null deviance = {null} (difference = {difference})",
        ]
        if self.dispersion != 1:
            lines.append(f"  overdispersion parameter = {decimals(self.dispersion, 1)}")
        if self.likelihood.family_name == "gaussian":
            sigma = decimals(math.sqrt(self.dispersion), digits)
            lines.append(f"  residual sd is sqrt(overdispersion) = {sigma}")
        return lines
