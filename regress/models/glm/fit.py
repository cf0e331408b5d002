"""`glm`: generalised linear models."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.data.block import Rows
from regress.data.passes import Plan, through, together
from regress.design.census import Census, Scrutiny, Shape, Weights
from regress.design.coding import Levels
from regress.design.design import Design, learn_shapes, predictor_labels
from regress.design.matrix import Matrix
from regress.errors import DataError, checks_keywords, first_few, warn
from regress.formula.terms import Formula
from regress.linalg.least_squares import solve, with_coefficients
from regress.linalg.triangle import Triangle
from regress.models.glm.families import resolve
from regress.models.glm.irls import NEWTON, Irls
from regress.models.glm.likelihood import Likelihood
from regress.models.glm.maximum import Goodness, Maximiser, Maximum
from regress.models.glm.profile import profile_bound
from regress.models.glm.trouble import report_trouble
from regress.models.inference import ClassicalFit
from regress.models.linear import half_width
from regress.models.predictor import Predictor
from regress.models.sandwich import Working
from regress.models.shared import learn_variables
from regress.models.spec import Method, Spec, check_tolerance
from regress.report.summaries import GeneralizedSummary, coefficient_lines, decimals, missingness
from regress.report.text import significant
from regress.transforms.variables import ModelFrame


@checks_keywords
def glm(
    formula: Any,
    data: Any,
    family: str | None = None,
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
    `link` one of R's links for it. Shares without weights need `family` to be given. The other
    arguments are those of `lm`.

    >>> logit = glm("I(centralAir == 'Yes') ~ log(price)", houses)
    >>> logit.predict({"price": 300_000}).round(2).tolist()
    [0.54]
    """
    method = Reweighting(*resolve(family or "binomial", link), tol, needs_trials=family is None)
    fit: GeneralizedFit = Spec.of(formula, method, weights, subset, contrasts, env).fit(data)
    return fit


@dataclass(frozen=True)
class Reweighting(Method):
    family: str
    link: str
    tol: float
    needs_trials: bool = field(default=False, compare=False)
    name = "glm"

    def __post_init__(self) -> None:
        check_tolerance(self.tol)

    def options(self) -> dict[str, Any]:
        return {"family": self.family, "link": self.link, "tol": self.tol}

    def arguments(self) -> list[str]:
        is_default = resolve(self.family, None)[1] == self.link
        return [f"family = {self.family}" + f'(link = "{self.link}")' * (not is_default)]

    def fit(
        self, spec: Spec, terms: Formula, rows: Rows, scrutiny: Scrutiny = Scrutiny.FULL
    ) -> "GeneralizedFit":
        variables, rows = learn_variables(spec, [terms], rows)
        response = terms.sides()[0]
        is_binomial = Likelihood(self.family, self.link).is_binomial

        def irls_for(shapes: dict[str, Shape]) -> Irls:
            classes = shapes.get(response) if is_binomial else None
            failure = classes.names[0] if isinstance(classes, Levels) else None
            likelihood = Likelihood(self.family, self.link, failure, self.needs_trials)
            return Irls(likelihood, Design.of(terms, variables, shapes), rows.size_hint(), self.tol)

        labels = list(dict.fromkeys(predictor_labels([terms]) + [response] * is_binomial))
        contrasts, size = spec.contrasts or {}, rows.size_hint()
        shapes, census, (first, totals) = rows.run(
            learn_shapes(
                variables,
                labels,
                contrasts,
                size,
                lambda s: irls_for(s).start(),
                scrutiny,
                without_contrasts=[response],
            )
        )
        if not totals.weight:
            raise DataError(f"{response} has no trials, so there is nothing to fit.")
        search = Maximiser(irls_for(shapes), first, totals)
        notes = _name_the_class(response, census) if is_binomial else []
        frame_of = variables.frame if census.dropped else variables.known_complete
        maximum = rows.run(through(frame_of, _with_null_model(search)))
        if scrutiny is not Scrutiny.NONE:
            is_strict = scrutiny is Scrutiny.FULL
            notes += rows.run(through(frame_of, report_trouble(search, maximum, is_strict)))
            if maximum.goodness.log_density == -math.inf:
                warn(f"{response} is not all whole numbers, so there is no AIC; try quasipoisson.")
        plain_triangle = None
        if maximum.solution.rank < search.irls.design.layout.width:
            plain_triangle = rows.run(through(frame_of, search.constant_problem(0)))
        return GeneralizedFit(
            *(spec, search.irls.design, rows, census.dropped, maximum.solution, census.weights),
            likelihood=search.irls.likelihood,
            weighted_at=maximum.weighted_at,
            goodness=maximum.goodness,
            iterations=maximum.iterations,
            total_weight=totals.weight,
            notes=notes,
            plain_triangle=plain_triangle,
            runaway=None if maximum.separation is None else np.sign(maximum.separation.direction),
        )

    def restore(
        self, spec: Spec, design: Design, dropped: int, record: dict[str, Any]
    ) -> "GeneralizedFit":
        width = design.layout.width
        triangle = Triangle.restore(record["triangle"], width + 1)
        if "coefficients" not in record:  # Version 1 files hold the last least-squares problem.
            solution = solve(triangle, self.tol)
            record = dict.fromkeys(["weighted_at", "plain_triangle", "runaway"]) | record
        else:
            kept, coefficients = np.array(record["kept"], np.intp), np.array(record["coefficients"])
            solution = with_coefficients(triangle, kept, coefficients)
        plain = record["plain_triangle"]
        return GeneralizedFit(
            *(spec, design, None, dropped, solution, Weights(**record["weights"])),
            likelihood=Likelihood(self.family, self.link, record["failure"]),
            weighted_at=None if record["weighted_at"] is None else np.array(record["weighted_at"]),
            goodness=Goodness(**record["review"]),
            iterations=record["iterations"],
            total_weight=record["total_weight"],
            notes=record["notes"],
            plain_triangle=plain and Triangle.restore(plain, width + 1),
            runaway=None if record["runaway"] is None else np.array(record["runaway"]),
        )


def _with_null_model(search: Maximiser) -> Plan[Maximum]:
    def null_deviance() -> Plan[float]:
        try:
            return (yield from search.maximise([0])).goodness.deviance
        except DataError:  # The full model can have a maximum where the null model has none.
            return math.nan

    terms = search.irls.design.terms
    if not (terms.intercept and terms.offsets):
        return (yield from search.maximise())
    # Beside an offset, the null model's mean has no closed form.
    plans: dict[str, Plan[Any]] = {"full": search.maximise(), "null": null_deviance()}
    found = yield from together(plans)
    maximum: Maximum = found["full"]
    return maximum._replace(goodness=maximum.goodness._replace(null_deviance=found["null"]))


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
    weighted_at: Array | None  # The coefficients whose working weights give the covariance.
    goodness: Goodness
    iterations: int
    total_weight: float
    notes: list[str]
    plain_triangle: Triangle | None  # Under the user's own weights; kept if columns are aliased.
    runaway: Array | None  # Under separation, the way in which each coefficient grows for ever.

    @property
    def deviance(self) -> float:
        """The residual deviance.

        >>> round(glm("fireplaces ~ rooms", houses, "poisson").deviance)
        1119
        """
        return self.goodness.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset.

        >>> round(glm("fireplaces ~ rooms", houses, "poisson").null_deviance)
        1208
        """
        return self.goodness.null_deviance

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
        return self.goodness.pearson / self.df_residual if self.df_residual else math.nan

    @property
    def loglik(self) -> float:
        """The log-likelihood; NaN for the quasi families, which have none.

        >>> round(glm("fireplaces ~ rooms", houses, "poisson").loglik)
        -1563
        """
        rest = self.likelihood.family.dispersion_loglik
        if rest is None:
            return self.goodness.log_density
        if self.deviance <= 0:
            return math.inf
        return self.goodness.log_density + rest(self.deviance, self.total_weight, self.nobs)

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
            "kept": self.solution.kept,
            "coefficients": self.estimates,
            "weighted_at": self.weighted_at,
            "plain_triangle": self.plain_triangle and self.plain_triangle.record(),
            "runaway": self.runaway,
            "review": self.goodness._asdict(),
            "iterations": self.iterations,
            "total_weight": self.total_weight,
            "notes": self.notes,
        }

    def predictor(self) -> Predictor:
        return replace(
            super().predictor(), mean=self.likelihood.mean, observe=self.likelihood.scored
        )

    def _observe(self, frame: ModelFrame) -> tuple[Array, Array | None]:
        return self.likelihood.scored(self.design, frame)

    def fitted_and_residuals(self, frame: ModelFrame) -> Array:
        working = self.working(frame)
        return np.array([self.likelihood.mean(working.linear), working.deviance])

    def working(self, frame: ModelFrame) -> Working:
        likelihood = self.likelihood
        point = likelihood.at(self.design, frame, self.estimates)
        weights = likelihood.at(self.design, frame, self.weighted_at, point.matrix).weights
        # A falling link turns the working residual round.
        signs = np.sign(point.residuals) * (-1 if likelihood.link_name == "inverse" else 1)
        pearson = signs * abs(point.residuals) * np.sqrt(point.weights)
        deviance = signs * np.sqrt(np.maximum(point.deviances, 0))
        return Working(
            point.matrix, weights, point.residuals, point.linear, pearson, deviance, pearson
        )

    def deviances(self, models: list[list[int]]) -> list[tuple[float, int]]:
        what = "refitting a glm"
        search, width = self._search(what), self.design.layout.width
        plans = {at: search.maximise(m) for at, m in enumerate(models) if len(m) < width}
        found = self.run(what, together(plans))
        return [
            (found[at].goodness.deviance, found[at].solution.rank)
            if at in found
            else (self.deviance, self.rank)
            for at in range(len(models))
        ]

    def _search(self, what: str) -> Maximiser:
        assert isinstance(self.spec.method, Reweighting)
        size = self.training(what).size_hint()
        irls = Irls(self.likelihood, self.design, size, self.spec.method.tol)
        return Maximiser(irls, *self.run(what, irls.start()))

    def _bounds(self, level: float) -> Array:
        what = "confint() of a glm"
        search, kept = self._search(what), self.solution.kept.tolist()
        best = self.run(what, search.irls.evaluate(self.estimates, weighting=NEWTON))
        rise = float(scipy.special.ndtri((1 + level) / 2)) ** 2 * self.trusted_dispersion
        bounds, plans = np.full((2, len(self.estimates)), np.nan), {}
        for at in kept if rise > 0 else []:
            for row, side in enumerate((-1, 1)):
                if self.runaway is not None and self.runaway[at] == side:
                    bounds[row, at] = side * math.inf
                else:
                    plans[row, at] = profile_bound(search, best, kept, at, side, rise)
        for place, bound in self.run(what, together(plans)).items():
            bounds[place] = bound
        if lost := [self.design.layout.names[at] for row, at in plans if np.isnan(bounds[row, at])]:
            warn(f"the profile likelihood gives no bound on one side for {first_few(lost)}.")
        return bounds

    @property
    def _pearson_squares(self) -> float:
        return self.goodness.pearson

    @property
    def _aliasing_triangle(self) -> Triangle:
        return self.plain_triangle or self.solution.triangle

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
