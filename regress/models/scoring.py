"""Fisher scoring: maximum likelihood by repeated passes of weighted least squares.

It starts, steps and stops where R does. R's standard errors come from the weights of its last
step, so any other route would print other digits.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regress.design.design import Design
from regress.design.variables import Frame
from regress.errors import DataError
from regress.matrix import Array
from regress.models.likelihood import Likelihood, Point
from regress.passes import Plan, ask, through, together
from regress.solve.factorise import Problem, factorise
from regress.solve.least_squares import Solution, solve
from regress.solve.triangle import Triangle, column_norms

MOST_ITERATIONS = 100
_CONVERGED = 1e-8
_MOST_HALVINGS = 30


class Step(NamedTuple):
    """The least-squares problem at one point, and what else its pass found."""

    triangle: Triangle
    deviance: float  # NaN if the point is outside the family's range.
    total_weight: float
    total_response: float


class Review(NamedTuple):
    """What a pass without least squares finds at the end of a step."""

    deviance: float
    null_deviance: float
    pearson: float
    log_density: float
    interior: float = 0  # The weight of the rows whose response is not at a bound.
    # The furthest that the step moved a row towards a response at its bound, and any other way.
    moved_out: float = 0
    moved_otherwise: float = 0

    def merge(self, other: "Review") -> "Review":
        sums = [mine + theirs for mine, theirs in zip(self[:5], other[:5])]
        return Review(*sums, *map(max, self[5:], other[5:]))

    @property
    def is_perfect(self) -> bool:
        return not self.interior and self.deviance < 1e-4

    @property
    def is_separating(self) -> bool:
        """The step only improved rows that it can go on improving for ever."""
        return self.moved_out > 1e-2 and self.moved_otherwise < 1e-3 * self.moved_out


class Maximum(NamedTuple):
    solution: Solution
    previous: Array | None  # The point whose weights the solution has.
    review: Review
    iterations: int
    unbounded: dict[int, float]  # The columns that are heading for infinity, and how fast.


@dataclass(frozen=True)
class Scoring:
    """Its plans run on frames."""

    likelihood: Likelihood
    design: Design
    size: float
    tol: float

    def step(self, coefficients: Array | None) -> Plan[Step]:
        layout = self.design.layout
        plans: dict[str, Plan[Any]] = {
            "triangle": through(
                _problem, factorise(layout.width, self.size, self.design.terms.intercept)
            ),
            "sums": ask(_sums, np.add),
        }
        found = yield from through(
            partial(self._at, coefficients), together(plans), layout.work_width
        )
        return Step(found["triangle"][0], *found["sums"].tolist())

    def maximise(self, first: Step, columns: list[int] | None = None) -> Plan[Maximum]:
        """From the step at the starting point; with `columns`, for a model of only those."""
        if math.isnan(first.deviance):
            raise DataError("this link cannot reach some of the responses. Choose another link.")
        step, previous = first, None
        null_mean = first.total_response / first.total_weight
        for iteration in range(1, MOST_ITERATIONS + 1):
            solution, coefficients = self._solved(step.triangle, columns)
            reviewing = partial(self._review, null_mean, previous, coefficients)
            review = ask(reviewing, Review.merge, self.design.layout.work_width)
            # The least squares at the end of the last step would go unused; skip it if foreseen.
            gain = _expected_gain(step.triangle, previous, coefficients)
            found = (yield from review) if _is_small(gain / 2, step.deviance) else None
            if found is None or not _is_small(found.deviance - step.deviance, found.deviance):
                reached, following = yield from self._valid_step(previous, coefficients)
                is_done = _is_small(following.deviance - step.deviance, following.deviance)
                if reached is not coefficients or found is not None or not is_done:
                    step, previous = following, reached
                    continue
                found = yield from review
            is_suspect = found.is_separating or found.is_perfect
            moved = (yield from self._unbounded(first, coefficients, columns)) if is_suspect else {}
            return Maximum(solution, previous, found, iteration, moved)
        raise DataError(
            f"the fit did not converge in {MOST_ITERATIONS} iterations. Look for separation, "
            "nearly collinear terms or a link that does not suit the data."
        )

    def profile_bound(
        self, best: Solution, column: int, sign: int, deviance: float, rise: float
    ) -> Plan[float]:
        """Where a coefficient ends up if the others adjust and the deviance may rise so much."""
        kept, at = best.kept.tolist(), int(np.searchsorted(best.kept, column))
        solution, room, point = solve(best.triangle.select(kept), self.tol), rise, best.coefficients
        for _ in range(MOST_ITERATIONS):
            # On the quadratic approximation, the bound is a known distance along a known line.
            spread = solution.inverse[at]
            line = solution.inverse @ spread / np.linalg.norm(spread)
            target = solution.coefficients + sign * math.sqrt(max(room, 0)) * line
            last = point[column]
            point, step = yield from self._valid_step(point, self._spread(target, kept))
            if abs(point[column] - last) < 1e-7 * np.linalg.norm(spread) * math.sqrt(rise):
                return float(point[column]) if room > 0 else math.nan
            solution = solve(step.triangle.select(kept), self.tol)
            if solution.rank < len(kept):
                break
            gain = _expected_gain(step.triangle, point, self._spread(solution.coefficients, kept))
            room = deviance + rise - step.deviance + gain
        return math.nan

    def _valid_step(self, previous: Array | None, coefficients: Array) -> Plan[tuple[Array, Step]]:
        for _ in range(_MOST_HALVINGS):
            step = yield from self.step(coefficients)
            if math.isfinite(step.deviance):
                return coefficients, step
            if previous is None:
                break
            coefficients = (coefficients + previous) / 2
        raise DataError(
            "the fit did not converge: this link gives means that the family cannot have. "
            "Try another link."
        )

    def _spread(self, coefficients: Array, columns: list[int] | None) -> Array:
        if columns is None:
            return coefficients
        spread = np.zeros(self.design.layout.width)
        spread[columns] = coefficients
        return spread

    def _at(self, coefficients: Array | None, frame: Frame) -> tuple[Problem, Array]:
        point = self.likelihood.at(self.design, frame, coefficients)
        y, weights, _ = point.observed
        offset = self.design.offset(frame)
        deviance = self.likelihood.deviances(point.observed, point.mean).sum()
        if self.likelihood.is_valid(point) and np.isfinite(deviance):
            target = point.linear + point.residuals - (0 if offset is None else offset)
            problem = Problem(point.matrix.beside(target), point.weights)
        else:
            deviance, problem = np.nan, Problem(point.matrix.beside(y), weights)
        return problem, np.array([deviance, weights.sum(), weights @ y])

    def _review(
        self, null_mean: float, previous: Array | None, coefficients: Array, frame: Frame
    ) -> Review:
        likelihood, design = self.likelihood, self.design
        before = likelihood.at(design, frame, previous)
        after = likelihood.at(design, frame, coefficients, before.matrix)
        observed, density = after.observed, likelihood.family.log_density
        offset = design.offset(frame)
        null = np.full(frame.size, null_mean)
        if not design.terms.intercept:
            null = likelihood.mean(np.zeros(frame.size) if offset is None else offset)
        with np.errstate(all="ignore"):
            log_density = (
                density(observed.y, after.mean, *observed[1:]).sum() if density else np.nan
            )
        return Review(
            float(likelihood.deviances(observed, after.mean).sum()),
            float(likelihood.deviances(observed, null).sum()),
            float(before.weights @ after.residuals**2),
            float(log_density),
            float(observed.weights @ ~np.isin(observed.y, likelihood.family.bounds)),
            *_movement(likelihood, before, after),
        )

    def _unbounded(
        self, first: Step, point: Array, columns: list[int] | None
    ) -> Plan[dict[int, float]]:
        """Take two more steps: a far-out row then comes to rest, and a separated one does not."""
        for _ in range(2):
            triangle = (yield from self.step(point)).triangle
            previous, point = point, self._solved(triangle, columns)[1]
        review = yield from ask(partial(self._review, 0.5, previous, point), Review.merge)
        speeds = abs(point - previous) * column_norms(first.triangle.root)[:-1]
        moving = np.flatnonzero(speeds > 1e-3 * speeds.max(initial=0)).tolist()
        return {at: float(speeds[at]) for at in moving if review.is_separating or review.is_perfect}

    def _solved(self, triangle: Triangle, columns: list[int] | None) -> tuple[Solution, Array]:
        solution = solve(triangle if columns is None else triangle.select(columns), self.tol)
        return solution, self._spread(solution.coefficients, columns)


def _problem(pair: tuple[Problem, Array]) -> Problem:
    return pair[0]


def _sums(pair: tuple[Problem, Array]) -> Array:
    return pair[1]


def _is_small(change: float, deviance: float) -> bool:
    return abs(change) < _CONVERGED * (abs(deviance) + 0.1)


def _expected_gain(triangle: Triangle, start: Array | None, end: Array) -> float:
    """The fall in deviance from `start` to the least-squares solution `end`, were it quadratic."""
    return (
        math.inf if start is None else float(np.sum((triangle.root[:, :-1] @ (end - start)) ** 2))
    )


def _movement(likelihood: Likelihood, before: Point, after: Point) -> tuple[float, float]:
    y, weights, _ = after.observed
    low, high = likelihood.family.bounds
    change = (after.linear - before.linear) * (weights > 0)
    is_out = ((y == low) & (change < 0)) | ((y == high) & (change > 0))
    out = abs(change) * is_out
    return float(out.max(initial=0)), float((abs(change) - out).max(initial=0))
