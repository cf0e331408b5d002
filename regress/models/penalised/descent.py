"""A penalised binomial or Poisson fit, by reweighted passes of the least-squares solver.

Each step minimises the penalty plus a quadratic that has the loss's exact slope. So the steps can
end only at the minimum, whatever curvature the quadratic has. The curvature is the costly part, and
is kept for as long as the steps shrink quickly: across a run of penalties, and from all the rows to
the folds.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.parts import Folds
from regress.data.passes import Plan, ask, through
from regress.errors import DataError
from regress.linalg.factorise import Problem
from regress.linalg.penalised import Quadratic
from regress.linalg.standardise import Scales, Standardised
from regress.models.penalised.families import CERTAIN, CanonicalFamily
from regress.models.penalised.loss import roots_by_part, training_weights
from regress.models.penalised.rows import Piece

_MAX_STEPS = 500


class Dimensions(NamedTuple):
    folds: Folds
    size: int
    width: int
    has_intercept: bool


class _Curvature(NamedTuple):
    root: Array  # Of the columns under the working weights, whose total is in its first column.
    problem: Standardised
    quadratic: Quadratic
    mean_weight: float


@dataclass(frozen=True)
class Descent:
    """The fit to the rows outside one fold, or to all the rows.

    Its methods that return a plan are run by `PenalisedRows.held`, whose blocks are `Piece`s.
    """

    family: CanonicalFamily
    alpha: float
    dimensions: Dimensions
    fold: int | None
    scales: Scales
    weight: float
    mean: float
    mean_offset: float

    @property
    def is_degenerate(self) -> bool:
        return not np.isfinite(self.family.link(self.mean))

    def start(self) -> Array:
        coefficients = np.zeros(self.dimensions.width)
        if self.dimensions.has_intercept:
            link = self.family.link(self.mean)
            coefficients[0] = (
                np.sign(link) * CERTAIN if self.is_degenerate else link - self.mean_offset
            )
        return coefficients

    def without_constant_columns(self, coefficients: Array) -> Array:
        kept, rows = np.zeros_like(coefficients), [0, *(1 + self.scales.varying)]
        kept[rows] = coefficients[rows]
        return kept

    def descend(
        self, start: Array, penalties: Array, curvature: _Curvature | None, tolerance: float
    ) -> Plan[tuple[Array, _Curvature | None]]:
        """From coefficients for each penalty to their minima, and the last curvature."""
        found = start.copy()
        if self.is_degenerate:
            return found, curvature
        values, scores = yield from self._penalised(found, penalties)
        lengths, last = np.ones(len(penalties)), np.zeros(len(penalties))
        waiting = np.arange(len(penalties))
        for _ in range(_MAX_STEPS):
            is_fresh = (waiting == waiting[0]) & (curvature is None)
            curvature = curvature or (yield from self.curvature(found[:, waiting[0]]))
            targets, sizes = self._step(
                curvature, found[:, waiting], scores[:, waiting], penalties[waiting]
            )
            # Each step is shorter than the last by about the same share, which tells what is left.
            shares = np.where(is_fresh, sizes, sizes / np.maximum(last[waiting], 1e-300))
            is_done = (shares < 0.5) & (2 * shares * sizes <= tolerance) | (sizes < tolerance / 100)
            found[:, waiting[is_done]] = targets[:, is_done]
            if is_done.all():
                return found, curvature
            waiting, targets, sizes = waiting[~is_done], targets[:, ~is_done], sizes[~is_done]
            trials = targets + (1 - lengths[waiting]) * (found[:, waiting] - targets)
            reached, trial_scores = yield from self._penalised(trials, penalties[waiting])
            rounding = 1e-13 * (abs(values[waiting]) + self.mean + 1)
            is_better = reached <= values[waiting] + rounding
            better = waiting[is_better]
            found[:, better], scores[:, better] = trials[:, is_better], trial_scores[:, is_better]
            values[better] = reached[is_better]
            lengths[waiting] = np.minimum(lengths[waiting] * np.where(is_better, 2, 0.5), 1)
            if not is_better[0] or sizes[0] > 0.2 * (last[waiting[0]] or np.inf):
                curvature = None
            last[waiting] = sizes
        raise DataError("the fit did not converge. Try a larger penalty.")

    def evaluate(self, coefficients: Array) -> Plan[tuple[Array, Array]]:
        """For each column of coefficients, the mean loss and its scores, or negative gradient."""
        sums = yield from ask(partial(self._sums, coefficients), np.add, 4 * coefficients.shape[1])
        return sums[0] / self.weight, sums[1:] / self.weight

    def standardised_scores(self, coefficients: Array) -> Plan[Array]:
        scores = (yield from self.evaluate(coefficients))[1]
        return np.asarray(scores[1 + self.scales.varying] / self.scales.units[:, None])

    def on_columns(self, scales: Scales) -> "Descent":
        """The same fit, for pieces that hold the constant and columns with these scales."""
        return replace(
            self, dimensions=self.dimensions._replace(width=len(scales.units) + 1), scales=scales
        )

    def curvature_of(self, root: Array) -> _Curvature:
        problem = Standardised.of([root], self.dimensions.has_intercept, self.scales)
        return _Curvature(
            root, problem, Quadratic(problem.x, self.alpha), float(root[:, 0] @ root[:, 0])
        )

    def _penalised(self, coefficients: Array, penalties: Array) -> Plan[tuple[Array, Array]]:
        losses, scores = yield from self.evaluate(coefficients)
        slopes = self._standardised(coefficients)
        sizes = self.alpha * abs(slopes) + (1 - self.alpha) / 2 * slopes**2
        return losses + penalties * sizes.sum(axis=0), scores

    def _standardised(self, coefficients: Array) -> Array:
        return np.asarray(coefficients[1 + self.scales.varying] * self.scales.units[:, None])

    def _step(
        self, curvature: _Curvature, current: Array, scores: Array, penalties: Array
    ) -> tuple[Array, Array]:
        """The minima of the quadratics, and how far the linear predictor is from each."""
        (varying, units, _), means = self.scales, curvature.problem.means[self.scales.varying]
        scores, penalties = scores / curvature.mean_weight, penalties / curvature.mean_weight
        # The intercept has no penalty, so the slopes are solved for with their columns centred.
        lift = scores[0] * self.dimensions.has_intercept
        centred = (scores[1 + varying] - means[:, None] * lift) / units[:, None]
        before = self._standardised(current)
        after = curvature.quadratic.step(before, centred, penalties)
        targets, change = np.zeros_like(current), after - before
        targets[1 + varying] = after / units[:, None]
        targets[0] = current[0] + lift - (means / units) @ change
        squares = ((curvature.problem.x @ change) ** 2).sum(axis=0) + lift**2
        return targets, np.sqrt(squares + (1 - self.alpha) * penalties * (change**2).sum(axis=0))

    def curvature(self, coefficients: Array) -> Plan[_Curvature]:
        plan = roots_by_part(self.dimensions.width, self.dimensions.size, 1)
        (root,) = yield from through(partial(self._working_problem, coefficients), plan)
        return self.curvature_of(root)

    def _working_problem(self, coefficients: Array, piece: Piece) -> Problem:
        linear = piece.matrix.times(coefficients) + piece.offset
        variances = self.family.variance(self.family.losses_and_means(piece.y, linear)[1])
        weights = self._weights(piece) * variances / self.weight
        return Problem(piece.matrix.beside(np.zeros(len(linear))), weights)

    def _sums(self, coefficients: Array, piece: Piece) -> Array:
        weights = self._weights(piece)
        losses, means = self.family.losses_and_means(piece.y, piece.linear(coefficients))
        means -= piece.y
        means *= weights
        return np.vstack([np.dot(losses, weights), -piece.matrix.transposed_times(means)])

    def _weights(self, piece: Piece) -> Array:
        return training_weights(self.dimensions.folds, self.fold, piece.weights, piece.parts)
