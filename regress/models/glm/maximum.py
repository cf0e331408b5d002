"""The search for the maximum of the likelihood, and the proof that it has been reached.

It follows R's route while that is sound, because R's standard errors come from the weights of its
last step, and any other route would print other digits. When a step of R's would raise the
deviance or stop too early, a safeguarded descent takes over and converges further than R does.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.passes import Plan, ask, through
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.linalg.factorise import Problem
from regress.linalg.least_squares import Solution, solve, with_coefficients
from regress.linalg.triangle import Triangle, column_norms
from regress.models.glm.irls import Irls, IrlsStep, Iterate, Totals
from regress.models.glm.likelihood import Likelihood, Point, Weighting
from regress.models.glm.separation import Separation, find_separation, margins
from regress.transforms.variables import ModelFrame

_R_ITERATIONS = 25
_R_TOLERANCE = 1e-8
_FINE_TOLERANCE = 1e-15


class GoodnessOfFit(NamedTuple):
    """Sums over the rows that say how well the model fits."""

    deviance: float
    null_deviance: float
    pearson: float
    log_density: float


class Maximum(NamedTuple):
    solution: Solution
    weighted_at: Array | None  # The coefficients whose working weights the solution has.
    goodness: GoodnessOfFit
    iterations: int
    separation: Separation | None
    is_on_edge: bool = False  # Whether some fitted mean is at a bound of the family's range.


class _Check(NamedTuple):
    goodness: GoodnessOfFit
    # Whether the rows that the last step still moves have next to no leverage. Since the others
    # then pull in every direction and balance, this proves that there is no further separation.
    is_settled: bool
    is_on_edge: bool


@dataclass(frozen=True)
class Maximiser:
    """It maximises the likelihood from R's starting point. `ModelData.run` runs its plans."""

    irls: Irls
    first: Iterate
    totals: Totals

    @staticmethod
    def of(data: ModelData, likelihood: Likelihood, tol: float) -> "Maximiser":
        irls = Irls(likelihood, data.design, data.training_rows().size_hint(), tol)
        return Maximiser(irls, *data.run(irls.start()))

    @cached_property
    def mean(self) -> float:
        """A constant mean that the family and the link allow, near the average response."""
        weight, response, absolute, _ = self.totals
        family = self.irls.likelihood.family
        if absolute / weight in family.bounds:
            return float(family.start(np.array(absolute / weight), np.array(1.0)))
        is_signed = not self.irls.likelihood.link.is_unitless
        return math.copysign(absolute / weight, response if is_signed else 1)

    @cached_property
    def scale(self) -> float:
        """R adds 0.1 to the deviance in its test, which is too much if the data is in small units.

        So it shrinks with the spread of the working response, which is near the null deviance.
        """
        spread = column_norms(self.first.triangle.root[self.irls.design.has_intercept :, -1:])[0]
        return 0.1 * min(1.0, self.totals.weight if self._never_varies else 10 * float(spread) ** 2)

    @property
    def _never_varies(self) -> bool:
        """Whether every response is at the same bound of the family's range."""
        return self.totals.response / self.totals.weight in self.irls.likelihood.family.bounds

    def maximise(self, columns: list[int] | None = None) -> Plan[Maximum]:
        """With `columns`, for the model that has only those."""
        irls = self.irls
        columns = list(range(irls.design.layout.width)) if columns is None else columns
        free, current = (yield from self._without_aliased(columns)), self.first
        separation = None
        while current.deviance < math.inf and current.iteration < _R_ITERATIONS:
            step = irls.step(current, free)
            target = current.origin + step.change
            # From R's starting point, the step ends at about the residual sum of squares.
            expected = step.gain if current.iteration else step.solution.rss + current.deviance
            if expected <= 10 * self._negligible(current, current.deviance):
                check, separation = yield from self._check(current, step, target, free, separation)
                reached = check.goodness.deviance
                if abs(reached - current.deviance) <= self._negligible(current, reached):
                    if check.is_settled and not check.is_on_edge:
                        return self._result(current, target, free, check, separation, extra=1)
                    if current.iteration:
                        break
            following = yield from irls.evaluate(target, current.iteration + 1)
            if current.iteration and following.deviance > current.deviance + irls.rounding(current):
                break
            current = following

        current = yield from self._start_of_descent(current, free)
        return (yield from self.refine(current, free, separation))

    def refine(
        self, current: Iterate, free: list[int], separation: Separation | None
    ) -> Plan[Maximum]:
        """The safeguarded descent, from any coefficients at which the deviance is finite."""
        irls, tolerance = self.irls, _R_TOLERANCE
        while True:
            current = yield from self.descend(current, free, tolerance)
            step, target = irls.step(current, free), current.origin
            check, separation = yield from self._check(current, step, target, free, separation)
            if check.is_settled and (separation or tolerance == _FINE_TOLERANCE):
                break
            tolerance = _R_TOLERANCE if separation else _FINE_TOLERANCE
        if step.solution.rank < len(free) and not (separation or check.is_on_edge):
            raise DataError(
                "the likelihood is flat to the last digit in some direction, because the rows "
                "that decide it are fitted almost perfectly. Take out a term, or try another link."
            )
        current = yield from irls.evaluate(target, current.iteration)
        return self._result(current, target, free, check, separation, extra=0)

    def descend(self, current: Iterate, free: list[int], tolerance: float) -> Plan[Iterate]:
        return self.irls.descend(current, free, tolerance, self.scale, self.mean)

    def constant_problem(self, linear: float) -> Plan[Triangle]:
        """The columns beside a constant linear predictor, under the user's own weights."""
        likelihood, design = self.irls.likelihood, self.irls.design

        def problem(frame: ModelFrame) -> Problem:
            target = np.full(frame.size, linear) - design.offset(frame)
            weights = likelihood.observe(design, frame).weights
            return Problem(design.layout.matrix(frame).beside(target), weights)

        return through(problem, self.irls.factorise(), design.layout.work_width)

    @property
    def _constant_linear(self) -> float:
        with np.errstate(all="ignore"):
            return float(self.irls.likelihood.link.link(np.array(self.mean)))

    def _without_aliased(self, columns: list[int]) -> Plan[list[int]]:
        first, irls = self.first, self.irls
        if first.deviance != math.inf and irls.step(first, columns).solution.rank == len(columns):
            return columns
        # The working weights can be so uneven as to hide a column, so they do not decide this.
        kept = solve((yield from self.constant_problem(0)).select(columns), irls.tol).kept
        return [columns[at] for at in kept]

    def _start_of_descent(self, current: Iterate, free: list[int]) -> Plan[Iterate]:
        """Where R's route ended, or a constant mean if that is the better start."""
        restart = yield from self._constant_start(free, current.iteration)
        # R's route can end pressed against an edge, from where it is slow to get away.
        is_safer = self.irls.likelihood.edges and restart.deviance < math.inf
        if is_safer or not current.iteration or restart.deviance < current.deviance:
            current = restart
        if current.deviance == math.inf:
            raise DataError(
                "no coefficients were found at which this link gives means that the family can "
                "have. Add an intercept, or try another link."
            )
        return current

    def _constant_start(self, free: list[int], count: int) -> Plan[Iterate]:
        """The coefficients nearest to a constant mean; a more extreme one if an offset needs it."""
        linear = self._constant_linear
        for power in range(12 if math.isfinite(linear) else 0):
            triangle = yield from self.constant_problem(linear * 4**power)
            coefficients = self.irls.step(Iterate(None, 0, triangle), free).change
            start = yield from self.irls.evaluate(coefficients, count)
            if start.deviance < math.inf:
                return start
        return self.first._replace(deviance=math.inf)

    def _negligible(self, current: Iterate, deviance: float) -> float:
        """R's test of convergence, which a perfect fit in large units could never pass."""
        return _R_TOLERANCE * (abs(deviance) + self.scale) + 1e-28 * current.magnitude

    def _result(
        self,
        current: Iterate,
        coefficients: Array,
        free: list[int],
        check: _Check,
        separation: Separation | None,
        extra: int,
    ) -> Maximum:
        triangle = current.triangle._replace(size=self.totals.size)
        return Maximum(
            with_coefficients(triangle, np.array(free, np.intp), coefficients),
            weighted_at=current.coefficients,
            goodness=check.goodness,
            iterations=current.iteration + extra,
            separation=separation,
            is_on_edge=check.is_on_edge,
        )

    def _check(
        self,
        current: Iterate,
        step: IrlsStep,
        target: Array,
        free: list[int],
        known: Separation | None,
    ) -> Plan[tuple[_Check, Separation | None]]:
        """The fit at `target`, and any separation that keeps the step from settling."""
        check = yield from self._measure(current, step, target, free, known)
        root = step.solution.root
        # Leverages prove nothing if the working weights have made the columns nearly collinear.
        is_proof = (
            len(root) == len(free) and (abs(root.diagonal()) > 1e-7 * column_norms(root)).all()
        )
        can_separate = current.iteration and self.irls.likelihood.link.is_unitless
        if can_separate and not (check.is_settled and (is_proof or known)):
            found = yield from find_separation(self.irls, current, step, free, self.mean)
            if found is not None:
                return (yield from self._measure(current, step, target, free, found)), found
        return check, known

    def _measure(
        self,
        current: Iterate,
        step: IrlsStep,
        target: Array,
        free: list[int],
        known: Separation | None,
    ) -> Plan[_Check]:
        stepped = np.array(free, np.intp)[step.solution.kept]
        solution = with_coefficients(current.triangle, stepped, step.change)
        sums = partial(self._sums, current.coefficients, current.weighting, solution, target, known)
        found = yield from ask(sums, np.add, self.irls.design.layout.work_width)
        *goodness, moving_leverage, on_edge = found.tolist()
        return _Check(GoodnessOfFit(*goodness), moving_leverage < 1e-3, on_edge > 0)

    def _sums(
        self,
        coefficients: Array | None,
        weighting: Weighting,
        step: Solution,
        target: Array,
        separation: Separation | None,
        frame: ModelFrame,
    ) -> Array:
        likelihood, design = self.irls.likelihood, self.irls.design
        before = likelihood.at(design, frame, coefficients, weighting=weighting)
        matrix, observed = before.matrix, before.observed
        after = likelihood.at(design, frame, target, matrix)
        used = observed.weights > 0

        density = likelihood.family.log_density
        with np.errstate(all="ignore"):
            log_density = math.nan
            if density is not None:
                densities = density(likelihood.link, observed.y, after.linear, *observed[1:])
                log_density = densities.sum(where=used)
            pearson = (after if weighting.is_observed else before).weights @ after.residuals**2

        change = (
            after.linear - before.linear
            if coefficients is None
            else matrix.times(step.coefficients)
        )
        is_on_edge = likelihood.can_reach_edge(observed.y) & used
        usual_room = likelihood.room(np.array(self._constant_linear))
        is_on_edge &= abs(likelihood.from_edge(observed.y, after.linear)) < 1e-4 * usual_room
        moving = self._still_moving(before, change) & used & ~is_on_edge
        if separation is not None:
            moving &= margins(separation.direction, matrix, likelihood.open_ends(observed.y)) <= 0
        rows = np.flatnonzero(moving)
        leverage = matrix.take(rows).squared_norms(step.inverse) if len(rows) else rows
        return np.array(
            [
                after.deviances.sum(),
                self._null_deviance(frame, after),
                pearson,
                log_density,
                leverage @ before.weights[rows],
                np.count_nonzero(is_on_edge),
            ]
        )

    def _null_deviance(self, frame: ModelFrame, point: Point) -> float:
        """The deviance at the average response or, without an intercept, at the offset."""
        likelihood, design = self.irls.likelihood, self.irls.design
        if not design.has_intercept:
            linear = np.zeros(frame.size) + design.offset(frame)
        elif self._never_varies:
            return 0.0
        else:
            # The model's own link may be unable to reach the average.
            link = "logit" if likelihood.is_binomial else "identity"
            likelihood = replace(likelihood, link_name=link)
            average = np.array(self.totals.response / self.totals.weight)
            linear = np.full(frame.size, likelihood.link.link(average))
        return float(likelihood.point(point.matrix, point.observed, linear).deviances.sum())

    def _still_moving(self, point: Point, change: Array) -> Array:
        """The rows that a step moves by over a tenth of what is a long way for them."""
        likelihood, y = self.irls.likelihood, point.observed.y
        if likelihood.link.is_unitless:
            is_at_bound = (likelihood.open_ends(y) != 0) | likelihood.can_reach_edge(y)
            long_way = np.where(is_at_bound, np.minimum(abs(point.residuals), 1), 1)
        elif (likelihood.family_name, likelihood.link_name) == ("gaussian", "identity"):
            long_way = np.full(len(y), np.inf)  # One step is exact.
        else:
            long_way = likelihood.room(point.linear)
        return np.asarray(abs(change) > long_way / 10)
