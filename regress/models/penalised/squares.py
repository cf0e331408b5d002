"""The gaussian family, whose whole path and every fold come from one reading of the rows."""

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, through
from regress.data.threads import map_in_threads
from regress.design.model_data import ModelData
from regress.linalg.factorise import Problem
from regress.linalg.penalised import Quadratic
from regress.linalg.standardise import Standardised
from regress.models.penalised.loss import (
    HeldOut,
    Loss,
    Path,
    approach,
    merged,
    roots_by_part,
    usable_folds,
)
from regress.transforms.variables import ModelFrame

# Below this many numbers in a root, threads would only queue for the interpreter.
_LARGE_ROOT = 40_000


def read_roots(data: ModelData) -> Plan[list[Array]]:
    """Standardising needs the columns' means, so a constant leads even a model without one."""
    design = data.design
    # While the rows are still being counted, the counts are those of a sample.
    size = data.training_rows().size_hint()

    def problem(frame: ModelFrame) -> Problem:
        matrix = design.layout.matrix(frame).beside(design.response_less_offset(frame))
        matrix = matrix if design.has_intercept else matrix.after_constant()
        return Problem(matrix, frame.weights, frame.parts)

    return through(problem, roots_by_part(design.layout.width + 1, size, data.folds.parts))


class SquaredError(Loss):
    root: Array

    def __init__(self, data: ModelData, roots: list[Array], alpha: float, is_scaled: bool) -> None:
        self._data, self._roots, self._alpha, self._is_scaled = data, roots, alpha, is_scaled
        self.root = merged(roots)
        self._problem = self._standardised([self.root])

    def grid(self) -> Array:
        problem = self._problem
        return problem.penalties(self._alpha, self._data.counts.weighted, problem.x.T @ problem.y)

    def path(self, penalties: Array) -> Path:
        problem = self._problem
        slopes = Quadratic(problem.x, self._alpha).least_squares(problem.y, penalties)
        return Path.of(penalties, problem.in_original_units(slopes).T, problem.scales)

    def minimum(self, penalty: float) -> tuple[Array, float]:
        path = self.path(approach(self.grid(), penalty) if self._alpha else np.array([penalty]))
        coefficients = path.coefficients[-1]
        return coefficients, float(mean_squares(self.root, coefficients[:, None])[0])

    def held_out(self, penalties: Array) -> list[HeldOut]:
        folds = usable_folds(self._data.folds, self._roots)

        def score(fold: int) -> HeldOut:
            root, training = self._roots[fold], self._standardised(folds[fold])
            (x, y), weight = training.rows_of(root), float(root[:, 0] @ root[:, 0])
            quadratic = Quadratic(training.x, self._alpha)
            errors = y[:, None] - quadratic.least_squares(training.y, penalties, x)
            return HeldOut(weight, (errors**2).sum(axis=0) / weight)

        is_large = self.root.size > _LARGE_ROOT and len(folds) > 1
        return map_in_threads(score, folds) if is_large else list(map(score, folds))

    def _standardised(self, roots: list[Array]) -> Standardised:
        return Standardised.of(roots, self._data.design.has_intercept, self._is_scaled)


def mean_squares(root: Array, coefficients: Array) -> Array:
    """The mean squared error of each column of coefficients, on the rows behind a root."""
    errors = root[:, -1:] - np.dot(root[:, :-1], coefficients)
    return np.asarray((errors**2).sum(axis=0) / (root[:, 0] @ root[:, 0]))
