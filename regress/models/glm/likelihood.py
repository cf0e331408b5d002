"""A generalised linear model on one frame: its response, and the least squares of one step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.columns import Factor
from regress.design.classes import ZERO_AND_ONE, Classes
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import DataError, FormulaError, first_few
from regress.inference.influence import WorkingRows
from regress.models.glm.families import FAMILIES, Family, negative_binomial
from regress.models.glm.links import LINKS, Link
from regress.transforms.values import Basis
from regress.transforms.variables import ModelFrame

# A row far on the wrong side has almost no weight and an enormous working residual. Their product,
# which is all that decides the maximum, is kept when the residual is held to this.
_LARGEST_RESIDUAL = 1e12


class Observed(NamedTuple):
    y: Array  # For a binomial, the share of successes.
    weights: Array
    trials: Array  # For a binomial without counts of failures, the weights again.


class Weighting(NamedTuple):
    """How the working weights are found. By default they are R's: the expected information."""

    is_observed: bool = False  # The actual curvature makes each step one of Newton's method.
    barrier: float = 0  # The strength of a deviance that rises without end near the edge.


EXPECTED = Weighting()


class Point(NamedTuple):
    """The rows at one value of the coefficients."""

    matrix: Matrix
    observed: Observed
    linear: Array
    deviances: Array
    weights: Array  # The working weights.
    residuals: Array  # The working residuals.


@dataclass(frozen=True)
class Likelihood:
    family_name: str
    link_name: str
    classes: Sequence[str] = ()  # Of a factor response. The first is failure, and the rest success.
    needs_trials: bool = False  # Whether shares are refused unless they come with weights.
    theta: float = math.inf  # Of the negative binomial family.

    @staticmethod
    def canonical(family: str, classes: Classes | None) -> "Likelihood":
        names = list(classes.names) if classes else []
        if names and names[1] == f"not {names[0]}":  # Training met only the first class.
            names.pop()
        return Likelihood(family, FAMILIES[family].links[0], names)

    @property
    def family(self) -> Family:
        return (
            FAMILIES[self.family_name] if self.theta == math.inf else negative_binomial(self.theta)
        )

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def is_binomial(self) -> bool:
        return self.family.bounds == (0, 1)

    def mean(self, linear: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.link.mean(linear)

    def mean_and_bounds(self, linear: Array) -> Array:
        """From three rows, of linear predictors and their two bounds, the same rows of means."""
        if not self.link.is_unitless and self.link_name != "identity":
            # These links turn back or break at zero, so an interval ends there.
            linear = np.where(linear * linear[0] < 0, np.copysign(0, linear[0]), linear)
        means = self.mean(linear)
        if self.link.is_falling:
            return means[[0, 2, 1]]
        return np.vstack([means[:1], np.sort(means[1:], axis=0)])

    def mean_derivatives(self, linear: Array) -> tuple[Array, Array]:
        """The first and the second derivative of the mean, by central differences."""
        step = 1e-4 * (1 if self.link.is_unitless else np.maximum(abs(linear), 1e-300))
        below, at, above = (self.mean(linear + side * step) for side in (-1, 0, 1))
        return (above - below) / (2 * step), (above - 2 * at + below) / step**2

    def observe(self, design: Design, frame: ModelFrame) -> Observed:
        label = design.formula.response_label
        value = frame.values[label]
        weights = np.ones(frame.size) if frame.weights is None else frame.weights
        if self.is_binomial and isinstance(value, Basis):
            value = value.in_float64()
            if len(value.suffixes) != 2:
                raise FormulaError(f"{label} must be two columns: cbind(successes, failures).")
            self._refuse(label, frame, value.columns.min(axis=0) < 0, "counts from 0")
            trials = value.columns.sum(axis=0)
            return Observed(
                value.columns[0] / np.where(trials, trials, 1), weights * trials, trials
            )
        if isinstance(value, Factor) and self.classes:
            self._refuse_other_labels(label, value)
            successes = [level != self.classes[0] for level in value.levels]
            return Observed(value.per_row(successes, 0, np.float64), weights, weights)
        y, (low, high) = design.response(frame), self.family.bounds
        if self.family_name in ("Gamma", "inverse.gaussian"):
            self._refuse(label, frame, y <= 0, "values above 0")
        wanted = (
            "0 and 1, shares, two classes (multinom() takes more) or cbind(successes, failures)"
        )
        self._refuse(label, frame, (y < low) | (y > high), wanted if high == 1 else "counts from 0")
        if self.needs_trials and frame.weights is None and y.dot(1 - y):
            raise DataError(
                f"{label} holds shares, and the binomial family would take each for one trial. "
                'Give the numbers of trials as weights=, or choose family="quasibinomial".'
            )
        return Observed(y, weights, weights)

    def scored(self, design: Design, frame: ModelFrame) -> tuple[Array, Array | None]:
        y, weights, _ = self.observe(design, frame)
        has_trials = isinstance(frame.values[design.formula.response_label], Basis)
        return y, weights if has_trials else frame.weights

    def at(
        self,
        design: Design,
        frame: ModelFrame,
        coefficients: Array | None,
        matrix: Matrix | None = None,
        weighting: Weighting = EXPECTED,
    ) -> Point:
        """Without coefficients, R's starting point: means close to the responses themselves."""
        matrix = matrix or design.layout.matrix(frame).compacted()
        observed = self.observe(design, frame)
        if coefficients is not None:
            linear = design.linear_predictor(frame, matrix, coefficients)
            return self.point(matrix, observed, linear, weighting)
        with np.errstate(all="ignore"):
            linear = self.link.link(self.family.start(observed.y, observed.trials))
        return self.point(matrix, observed, linear)

    def point(
        self, matrix: Matrix, observed: Observed, linear: Array, weighting: Weighting = EXPECTED
    ) -> Point:
        with np.errstate(all="ignore"):
            deviances, score, information = self.family.terms(self.link, observed.y, linear)
            is_canonical = self.link_name == self.family.links[0] and self.theta == math.inf
            if weighting.is_observed and not is_canonical:
                # The two agree for a canonical link. Otherwise a difference of scores will do,
                # since the curvature only steers the steps. Least squares needs it to be positive.
                is_scaled = self.edges or not self.link.is_unitless
                nudge = 1e-6 * (self.room(linear) if is_scaled else 1)
                below = self.family.terms(self.link, observed.y, linear - nudge).score
                information = np.fmax((below - score) / nudge, information / 100)
            if weighting.barrier:
                strength = weighting.barrier * self.can_reach_edge(observed.y)
                distance = self.from_edge(observed.y, linear)
                deviances -= 2 * strength * np.log(abs(distance))
                score += strength / distance
                information += strength / distance**2
            if self.link.is_unitless:
                information = np.maximum(information, abs(score) / _LARGEST_RESIDUAL)
            rows = [
                observed.weights * deviances,
                observed.weights * information,
                score / information,
            ]
        if not observed.weights.all():  # A row without weight may have any mean.
            rows = [np.where(observed.weights > 0, values, 0) for values in rows]
        return Point(matrix, observed, linear, *rows)

    def working_rows(
        self, design: Design, frame: ModelFrame, coefficients: Array, weighted_at: Array | None
    ) -> WorkingRows:
        """As in R, the weights are those of the last step, which started from `weighted_at`."""
        point = self.at(design, frame, coefficients)
        weights = self.at(design, frame, weighted_at, point.matrix).weights
        # A falling link turns the working residual round.
        signs = np.sign(point.residuals) * (-1 if self.link.is_falling else 1)
        pearson = signs * abs(point.residuals) * np.sqrt(point.weights)
        deviance = signs * np.sqrt(np.maximum(point.deviances, 0))
        return WorkingRows(point.matrix, weights, point.residuals, point.linear, pearson, deviance)

    def open_ends(self, y: Array) -> Array:
        """The way, -1 or 1, in which a row's fit improves for ever; 0 if it has a best mean."""
        if not self.link.is_unitless:
            return np.zeros(len(y))
        has_upper_end = self.is_binomial and self.link_name != "log"
        return np.asarray(1.0 * ((y == 1) & has_upper_end) - (y <= 0))

    @property
    def edges(self) -> tuple[int, ...]:
        """The bounds of the mean that a response can take, and that the link reaches."""
        if self.is_binomial:
            return {"log": (1,), "identity": (0, 1)}.get(self.link_name, ())
        is_count = "poisson" in self.family_name or self.family_name == "negative_binomial"
        return (0,) if is_count and self.link_name != "log" else ()

    def can_reach_edge(self, y: Array) -> Array:
        return np.isin(y, self.edges)

    def from_edge(self, y: Array, linear: Array) -> Array:
        """The linear predictor, less its value at the edge that the row can reach."""
        return linear - (y == 1) if len(self.edges) > 1 else linear

    def room(self, linear: Array) -> Array:
        """How far the linear predictor is from zero, or from the nearer edge."""
        return np.minimum(linear, 1 - linear) if len(self.edges) > 1 else abs(linear)

    def _refuse_other_labels(self, label: str, response: Factor) -> None:
        """A label that training never met must not pass for a success.

        A training part can lack a rare class, though. So a new label is let through if there was
        only one before, or if it is a declared level beside the first.
        """
        is_declared = response.order != "alphabetical" and self.classes[0] in response.levels
        if len(self.classes) < 2 or is_declared or set(response.levels) <= set(self.classes):
            return
        if new := [name for name in response.present() if name not in self.classes]:
            raise DataError(
                f"the response {label} has {first_few(new)}, but in the training rows its classes "
                f"were {first_few(self.classes)}. Write the classes alike in all the rows."
            )

    def _refuse(self, label: str, frame: ModelFrame, bad: Array, wanted: str) -> None:
        if bad.any():
            where = frame.block.describe(frame.spread(bad.astype(np.float64)) == 1)
            raise DataError(
                f"the {self.family_name} family takes {wanted}, but {label} is out of range in "
                f"{where}. Is family= the one that you meant?"
            )


def two_classes(data: ModelData, allows_more: bool) -> Classes:
    """Failure and success. R's `glm` takes every declared level after the first for a success."""
    response, counts = data.design.formula.response_label, data.classes
    if counts is None:
        return ZERO_AND_ONE
    names = counts.names(unused=counts.factor.kind == "logical")
    if len(names) > 2 and (counts.factor.kind in ("text", "character") or not allows_more):
        raise DataError(
            f"the response {response} has more than two classes: {first_few(names)}. Use "
            'multinom() or ridge(family="multinomial"), or say which one to model, as in '
            f"I({response} == {names[1]!r})."
        )
    if len(names) == 2:
        return Classes.of(names, counts.factor)
    return Classes([names[0], f"not {names[0]}"], "text")
