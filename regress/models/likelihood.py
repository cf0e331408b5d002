"""A generalised linear model on one frame: its response, and the least squares of one step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regress.design.design import Design
from regress.design.values import Basis
from regress.design.variables import Frame
from regress.errors import DataError, FormulaError
from regress.frames.columns import Factor
from regress.matrix import Array, Matrix
from regress.models.families import FAMILIES, LINKS, Family, Link
from regress.models.predictor import linear_predictor


class Observed(NamedTuple):
    y: Array  # For a binomial, the share of successes.
    weights: Array
    trials: Array  # For a binomial without counts of failures, the weights again.


class Point(NamedTuple):
    """The rows at one value of the coefficients."""

    matrix: Matrix
    observed: Observed
    linear: Array
    mean: Array
    weights: Array  # The working weights.
    residuals: Array  # The working residuals.


@dataclass(frozen=True)
class Likelihood:
    family_name: str
    link_name: str
    failure: str | None = None  # Of a factor response: its first level.

    @property
    def family(self) -> Family:
        return FAMILIES[self.family_name]

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def is_binomial(self) -> bool:
        return self.family.bounds == (0, 1)

    def mean(self, linear: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.link.mean(linear)

    def observe(self, design: Design, frame: Frame) -> Observed:
        label = design.response_label
        value = frame.values[label]
        weights = np.ones(frame.size) if frame.weights is None else frame.weights
        if self.is_binomial and isinstance(value, Basis):
            if len(value.suffixes) != 2:
                raise FormulaError(f"{label} must be two columns: cbind(successes, failures).")
            self._refuse(label, frame, value.columns.min(axis=0) < 0, "counts from 0")
            trials = value.columns.sum(axis=0)
            return Observed(
                value.columns[0] / np.where(trials, trials, 1), weights * trials, trials
            )
        if isinstance(value, Factor) and self.failure is not None:
            successes = [level != self.failure for level in value.levels]
            return Observed(value.per_row(successes, 0, np.float64), weights, weights)
        y, (low, high) = design.numeric_response(frame), self.family.bounds
        if self.family_name == "Gamma":
            self._refuse(label, frame, y <= 0, "values above 0")
        wanted = "0 and 1, shares, two classes or cbind(successes, failures)"
        self._refuse(label, frame, (y < low) | (y > high), wanted if high == 1 else "counts from 0")
        return Observed(y, weights, weights)

    def scored(self, design: Design, frame: Frame) -> tuple[Array, Array | None]:
        y, weights, _ = self.observe(design, frame)
        has_trials = isinstance(frame.values[design.response_label], Basis)
        return y, weights if has_trials else frame.weights

    def at(
        self, design: Design, frame: Frame, coefficients: Array | None, matrix: Matrix | None = None
    ) -> Point:
        """Without coefficients, the starting point: means close to the responses themselves."""
        matrix = matrix or design.layout.matrix(frame).compacted()
        observed = self.observe(design, frame)
        with np.errstate(all="ignore"):
            if coefficients is None:
                linear = self.link.link(self.family.start(observed.y, observed.trials))
            else:
                linear = linear_predictor(design, frame, matrix, coefficients)
            mean = self.link.mean(linear)
            slope = self.link.slope(linear, mean)
            weights = observed.weights * slope * slope / self.family.variance(mean)
            return Point(matrix, observed, linear, mean, weights, (observed.y - mean) / slope)

    def deviances(self, observed: Observed, mean: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(observed.weights * self.family.deviance(observed.y, mean))

    def is_valid(self, point: Point) -> bool:
        low, high = self.family.bounds
        extremes = point.mean.min(initial=np.inf), point.mean.max(initial=-np.inf)
        lowest_linear = 0 if self.link_name == "sqrt" else -np.inf
        is_inside = low < extremes[0] and extremes[1] < high
        return bool(is_inside and point.linear.min(initial=np.inf) > lowest_linear)

    def _refuse(self, label: str, frame: Frame, bad: Array, wanted: str) -> None:
        if bad.any():
            where = frame.block.describe(frame.spread(bad.astype(np.float64)) == 1)
            raise DataError(
                f"the {self.family_name} family takes {wanted}, but {label} is out of range in "
                f"{where}. Is family= the one that you meant?"
            )
