"""Iteratively reweighted least squares: one step, and a descent that never goes uphill."""

import math
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, through, together
from regress.design.design import Design
from regress.errors import DataError
from regress.linalg.factorise import Problem, factorise
from regress.linalg.least_squares import Solution, solve
from regress.linalg.triangle import Triangle, column_norms
from regress.models.glm.likelihood import EXPECTED, Likelihood, Weighting
from regress.transforms.variables import ModelFrame

MAX_ITERATIONS = 300
NEWTON = Weighting(is_observed=True)
_MAX_HALVINGS = 100
_BARRIERS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


class Iterate(NamedTuple):
    """One value of the coefficients, with what a pass over the rows found there."""

    coefficients: Array | None  # R's starting point has means, but no coefficients.
    deviance: float  # Infinite if a mean is outside the family's range.
    triangle: Triangle  # Of the columns and the working residual, under the working weights.
    iteration: int = 0
    weighting: Weighting = EXPECTED

    @property
    def origin(self) -> Array:
        """The coefficients to which a step from here is added."""
        width = self.triangle.root.shape[1] - 1
        return np.zeros(width) if self.coefficients is None else self.coefficients

    @property
    def magnitude(self) -> float:
        """The weighted squares of the numbers in the linear predictor, which set its rounding."""
        sizes = column_norms(self.triangle.root[:, :-1]) * self.origin
        return float(sizes @ sizes)


class IrlsStep(NamedTuple):
    change: Array  # In every coefficient; zero for those that are held fixed.
    gain: float  # The fall in deviance, if the deviance were quadratic.
    solution: Solution  # On the free columns.


class Totals(NamedTuple):
    """Weighted sums over the rows."""

    weight: float
    response: float
    absolute_response: float
    size: int  # The rows that have weight.


@dataclass(frozen=True)
class Irls:
    """The steps of IRLS for one design. Give the plans that it returns to `ModelData.run`."""

    likelihood: Likelihood
    design: Design
    size: float
    tol: float

    def start(self) -> Plan[tuple[Iterate, Totals]]:
        """R's starting point, and the sums that the same pass gives."""

        def totals(frame: ModelFrame) -> Array:
            y, weights, _ = self.likelihood.observe(self.design, frame)
            # Summed alike, so that the mean of a response that is always 1 is exactly 1.
            sums = (weights * y).sum(), (weights * abs(y)).sum()
            return np.array([weights.sum(), *sums, np.count_nonzero(weights)])

        plans: dict[str, Plan[Any]] = {"start": self.evaluate(None), "sums": ask(totals, np.add)}
        found = yield from together(plans)
        weight, response, absolute, size = found["sums"].tolist()
        return found["start"], Totals(weight, response, absolute, int(size))

    def evaluate(
        self, coefficients: Array | None, count: int = 0, weighting: Weighting = EXPECTED
    ) -> Plan[Iterate]:
        plans: dict[str, Plan[Any]] = {
            "triangle": through(itemgetter(0), self.factorise()),
            "deviance": ask(itemgetter(1), float.__add__),
        }
        problem = partial(self._working_problem, coefficients, weighting)
        found = yield from through(problem, together(plans), self.design.layout.work_width)
        return Iterate(coefficients, found["deviance"], found["triangle"], count, weighting)

    def factorise(self) -> Plan[Triangle]:
        """The triangle of problems on this design's columns."""
        layout = self.design.layout
        return (yield from factorise(layout.width, self.size, self.design.has_intercept))[0]

    def step(self, current: Iterate, free: list[int]) -> IrlsStep:
        change = np.zeros(self.design.layout.width)
        is_whole = len(free) == len(change)
        solution = solve(current.triangle if is_whole else current.triangle.select(free), self.tol)
        change[free] = solution.coefficients
        return IrlsStep(change, float(solution.effects @ solution.effects), solution)

    def rounding(self, current: Iterate) -> float:
        """A change in deviance below this may be nothing but rounding error."""
        if current.weighting.barrier:  # Its huge weights say nothing of the deviance's digits.
            return 1e-12 * abs(current.deviance)
        magnitude = current.magnitude
        if self.likelihood.link.is_unitless:
            magnitude += float(current.triangle.root[0, 0] ** 2)
        return 1e-14 * (magnitude + abs(current.deviance))

    def descend(
        self, current: Iterate, free: list[int], tolerance: float, scale: float, mean: float
    ) -> Plan[Iterate]:
        """Step until the expected gain is below `tolerance` times (the deviance plus `scale`).

        Steps stall against an edge of the family's range. If they meet one, a barrier, in
        proportion to the `mean` response, keeps them off it and is then lowered to nearly nothing.
        """
        if not current.weighting.is_observed:
            current = yield from self.evaluate(current.origin, current.iteration, NEWTON)
        found = yield from self._descend(current, free, tolerance, scale)
        if found is not None:
            return found
        for strength in _BARRIERS:
            with_barrier = NEWTON._replace(barrier=strength * mean)
            current = yield from self.evaluate(current.origin, current.iteration, with_barrier)
            closeness = max(tolerance, 1e-12) if strength == _BARRIERS[-1] else strength / 100
            current = (yield from self._descend(current, free, closeness, scale)) or current
        return current

    def _descend(
        self, current: Iterate, free: list[int], tolerance: float, scale: float
    ) -> Plan[Iterate | None]:
        """The descent, or None if it meets an edge without a barrier."""
        step, length = self.step(current, free), 1.0
        while current.iteration < MAX_ITERATIONS:
            rounding = self.rounding(current)
            for _ in range(_MAX_HALVINGS):
                coefficients = current.origin + length * step.change
                trial = yield from self.evaluate(
                    coefficients, current.iteration + 1, current.weighting
                )
                if trial.deviance <= current.deviance - 1e-4 * length * step.gain + rounding:
                    break
                is_past_edge = trial.deviance == math.inf and self.likelihood.edges
                if is_past_edge and not current.weighting.barrier:
                    return None
                length /= 2
            else:
                break
            following = self.step(trial, free)
            if following.gain <= tolerance * (abs(trial.deviance) + scale):
                return trial
            if step.gain <= following.gain <= 1e-6 * rounding:
                return trial  # Nothing is left to gain but rounding error.
            length = _next_length(length, step, trial)
            current, step = trial, following
        raise not_converged(current.iteration)

    def _working_problem(
        self, coefficients: Array | None, weighting: Weighting, frame: ModelFrame
    ) -> tuple[Problem, float]:
        point = self.likelihood.at(self.design, frame, coefficients, weighting=weighting)
        target = point.residuals
        if coefficients is None:
            with np.errstate(invalid="ignore"):
                target = point.linear + target - self.design.offset(frame)
            target = np.where(point.observed.weights > 0, target, 0)
        with np.errstate(all="ignore"):
            deviance, squares = float(point.deviances.sum()), (point.weights * target) @ target
            is_valid = math.isfinite(deviance) and squares + point.weights.sum() < 1e290
        if not is_valid:  # Its triangle will not be used, but must merge with the others.
            y, weights, _ = point.observed
            return Problem(point.matrix.beside(y), weights), math.inf
        return Problem(point.matrix.beside(target), point.weights), deviance


def _next_length(length: float, step: IrlsStep, reached: Iterate) -> float:
    """The length that would have been best for the last step, from the slope at its two ends.

    Whole steps creep where the working weights overstate the curvature, as they do far in a tail
    and for rows whose own curvature is negative.
    """
    root = reached.triangle.root
    flattening = step.gain - float((root[:, :-1] @ step.change) @ root[:, -1])
    return min(max(length * step.gain / flattening, 0.01), 10) if flattening > 0 else 1.0


def not_converged(iterations: int) -> DataError:
    return DataError(
        f"the fit did not converge in {iterations} iterations, so the likelihood may have no "
        "maximum. Look for nearly collinear terms, or a link that does not suit the data."
    )
