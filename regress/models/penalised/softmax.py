"""The multinomial family with a ridge penalty, by L-BFGS.

Its exact curvature has a row for every class and column, which is too large to factorise for each
penalty and fold. The search runs instead in a basis in which an estimate of it is the identity: the
columns' cross-products, times the average curvature among the classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from regress.arrays import Array
from regress.data.parts import Folds
from regress.data.passes import ask
from regress.data.progress import Progress
from regress.design.classes import Classes
from regress.errors import DataError
from regress.linalg.standardise import Scales
from regress.models.multiclass import log_losses
from regress.models.penalised.loss import HeldOut, Loss, Path, training_weights
from regress.models.penalised.rows import PenalisedRows, Piece

PATH_LENGTH = 25
# A search ends when the slope of the loss, in that basis, is below this.
_FINAL, _ALONG_PATH, _IN_FOLDS = 1e-9, 1e-6, 3e-5


class Softmax(Loss):
    classes: Classes

    def __init__(self, rows: PenalisedRows, classes: Classes) -> None:
        self._rows, self.classes = rows, classes
        self.is_degenerate = len(classes.names) < 2
        x = rows.standardised.x
        _, values, self._directions = np.linalg.svd(x, full_matrices=False)
        self._variances = values**2
        self._whole = self._training_part(None, rows.standardised.scales)
        self._shifted: list[Array] = []  # The coefficients of the last path.

    def grid(self) -> Array:
        ends = self._rows.standardised.penalties(0, self._rows.size, np.zeros(0), 0.1)[[0, -1]]
        return np.geomspace(ends[0] / 100, ends[1], PATH_LENGTH)

    def path(self, penalties: Array) -> Path:
        self._shifted = self._walk(self._whole, penalties, _ALONG_PATH)
        coefficients = np.array(list(map(self._rows.unshifted, self._shifted)))
        return Path.of(penalties, coefficients, self._whole.scales)

    def minimum(self, penalty: float) -> tuple[Array, float]:
        path = self.tuned_path or self.path(np.array([100 * penalty, 10 * penalty, penalty]))
        start = self._shifted[int(np.argmax(path.penalties == penalty))]
        found = self._minimise(self._whole, start, penalty, _FINAL)
        coefficients = self._rows.unshifted(found)
        coefficients[0] -= coefficients[0].mean()  # As in glmnet, the intercepts add up to zero.
        return coefficients, self._evaluate(self._whole, found)[0]

    def held_out(self, penalties: Array) -> list[HeldOut]:
        self.tuned_path = self.path(penalties)
        scored, folds = [], self._rows.scales_by_fold()
        with Progress(len(folds), "fold") as bar:
            for fold, scales in folds.items():
                part = self._training_part(fold, scales)
                errors = partial(
                    _errors, fold, part.shares > 0, self._walk(part, penalties, _IN_FOLDS)
                )
                weight, *sums = self._rows.held.run(ask(errors, np.add))
                if weight and np.count_nonzero(part.shares) > 1:
                    scored.append(HeldOut(weight, np.array(sums) / weight))
                bar.update()
        return scored

    def _training_part(self, fold: int | None, scales: Scales) -> "_TrainingPart":
        count, folds = len(self.classes.names), self._rows.folds

        def weights_by_class(piece: Piece) -> Array:
            return np.bincount(
                piece.y, training_weights(folds, fold, piece.weights, piece.parts), count
            )

        weights = self._rows.held.run(ask(weights_by_class, np.add))
        return _TrainingPart(folds, fold, scales, weights.sum(), weights / weights.sum())

    def _walk(self, part: "_TrainingPart", penalties: Array, tolerance: float) -> list[Array]:
        start = np.zeros((self._rows.width, len(part.shares)))
        start[0] = np.log(np.maximum(part.shares, 1e-300)) * self._rows.has_intercept
        found = [start]
        for at, penalty in enumerate(penalties):
            # On a regular grid, the coefficients move by about as much as they last did.
            is_regular = len(found) > 2 and np.isclose(
                penalties[at - 1] ** 2, penalty * penalties[at - 2], atol=0
            )
            guess = 2 * found[-1] - found[-2] if is_regular else found[-1]
            found.append(self._minimise(part, guess, penalty, tolerance))
        return found[1:]

    def _evaluate(self, part: "_TrainingPart", coefficients: Array) -> tuple[float, Array]:
        sums = self._rows.held.run(ask(partial(part.sums, coefficients), np.add)) / part.weight
        return float(sums[0, 0]), sums[1:]

    def _minimise(
        self, part: "_TrainingPart", start: Array, penalty: float, tolerance: float
    ) -> Array:
        if self.is_degenerate:
            return start
        basis = self._preconditioner(part, start, penalty)
        varying, units, _ = part.scales
        penalised = np.zeros((self._rows.width, 1))
        penalised[1 + varying, 0] = penalty * units**2

        def value_and_slope(point: Array) -> tuple[float, Array]:
            coefficients = start + basis.change_at(point)
            loss, slope = self._evaluate(part, coefficients)
            value = loss + float((penalised * coefficients**2).sum()) / 2
            return value, basis.gradient_of(slope + penalised * coefficients)

        options = {"gtol": tolerance, "ftol": 0, "maxiter": 10_000}
        found = scipy.optimize.minimize(
            value_and_slope, basis.origin(), jac=True, method="L-BFGS-B", options=options
        )
        if not abs(found.jac).max() <= max(tolerance, 1e-6):
            raise DataError("the fit did not converge. Try a larger penalty.")
        point = found.x
        if tolerance <= _FINAL:
            point = _polished(point, lambda at: value_and_slope(at)[1])
        return np.asarray(start + basis.change_at(point))

    def _preconditioner(
        self, part: "_TrainingPart", start: Array, penalty: float
    ) -> "_Preconditioner":
        rows, whole = self._rows, self._rows.standardised.scales
        among_classes = rows.held.run(ask(partial(part.class_curvature, start), np.add))
        curvatures, class_axes = np.linalg.eigh(among_classes / part.weight)
        # Adding the same to every class changes nothing, so that direction is left out.
        curvatures, class_axes = np.maximum(curvatures[1:], 1e-12), class_axes[:, 1:]
        # If columns outnumber rows, the penalty is all the curvature outside the rows' span.
        is_wide = len(self._variances) < len(whole.varying)
        outside = 1 / np.sqrt(penalty) if is_wide else 0.0
        return _Preconditioner(
            column_axes=self._directions,
            class_axes=class_axes,
            scale_on_axes=1 / np.sqrt(np.outer(self._variances, curvatures) + penalty) - outside,
            scale_everywhere=outside,
            intercept_scales=rows.has_intercept / np.sqrt(curvatures),
            width=rows.width,
            varying=whole.varying,
            # A column that is constant outside the fold keeps a coefficient of zero.
            per_unit=(np.isin(whole.varying, part.scales.varying) / whole.units)[:, None],
            means=(rows.standardised.means[:-1] - rows.shift[1:])[whole.varying],
        )


@dataclass(frozen=True)
class _Preconditioner:
    """The basis in which L-BFGS searches. A point in it is a change of the coefficients."""

    column_axes: Array  # The right singular vectors of the standardised columns.
    class_axes: Array  # The eigenvectors of the curvature among the classes.
    # These two scales add up to the inverse square root of the estimated curvature.
    scale_on_axes: Array
    scale_everywhere: float
    intercept_scales: Array
    width: int
    varying: Array  # The columns that are not constant. The next two have an entry for each.
    per_unit: Array
    means: Array

    def origin(self) -> Array:
        return np.zeros((1 + len(self.varying)) * len(self.intercept_scales))

    def change_at(self, point: Array) -> Array:
        point = point.reshape(-1, len(self.intercept_scales))
        slopes = self.per_unit * self._scaled(point[1:])
        change = np.zeros((self.width, point.shape[1]))
        change[0] = self.intercept_scales * point[0] - self.means @ slopes
        change[1 + self.varying] = slopes
        return np.asarray(change @ self.class_axes.T)

    def gradient_of(self, by_coefficient: Array) -> Array:
        """The gradient in this basis, from that in the coefficients, by the chain rule."""
        gradient = by_coefficient @ self.class_axes
        centred = gradient[1 + self.varying] - np.outer(self.means, gradient[0])
        return np.append(self.intercept_scales * gradient[0], self._scaled(self.per_unit * centred))

    def _scaled(self, slopes: Array) -> Array:
        on_axes = self.column_axes.T @ (self.scale_on_axes * (self.column_axes @ slopes))
        return np.asarray(on_axes + self.scale_everywhere * slopes)


@dataclass(frozen=True)
class _TrainingPart:
    """The rows outside one fold, or all of them."""

    folds: Folds
    fold: int | None
    scales: Scales
    weight: float
    shares: Array  # Of that weight, by class.

    def sums(self, coefficients: Array, piece: Piece) -> Array:
        """A row that starts with the loss, above its slope in each coefficient."""
        losses, probabilities, weights = self._at(coefficients, piece)
        probabilities[piece.y, np.arange(len(weights))] -= 1
        probabilities *= weights
        total = np.full(len(probabilities), losses @ weights)
        return np.vstack([total, piece.matrix.transposed_times(probabilities)])

    def class_curvature(self, coefficients: Array, piece: Piece) -> Array:
        _, probabilities, weights = self._at(coefficients, piece)
        pairs = np.dot(probabilities * weights, probabilities.T)
        np.fill_diagonal(pairs, 0)
        return np.asarray(np.diag(pairs.sum(axis=0)) - pairs)

    def _at(self, coefficients: Array, piece: Piece) -> tuple[Array, Array, Array]:
        weights = training_weights(self.folds, self.fold, piece.weights, piece.parts)
        return *log_losses(piece.matrix.times(coefficients), piece.y), weights


def _polished(point: Array, slope_at: Callable[[Array], Array]) -> Array:
    """One step of Newton's method, which goes by the slope alone.

    L-BFGS stops once the loss no longer falls by a visible amount, with only half the digits right.
    """
    slope = slope_at(point)

    def curvature_times(direction: Array) -> Array:
        step = 1e-6 / (np.linalg.norm(direction) or 1)
        return np.asarray((slope_at(point + step * direction) - slope) / step)

    shape = len(point), len(point)
    curvature = scipy.sparse.linalg.LinearOperator(shape, curvature_times, dtype=np.float64)
    better = point - scipy.sparse.linalg.cg(curvature, slope, rtol=1e-4, maxiter=100)[0]
    return np.asarray(better) if abs(slope_at(better)).max() < abs(slope).max() else point


def _errors(fold: int, is_known: Array, path: list[Array], piece: Piece) -> Array:
    """A fold's weight and its losses. No penalty helps with a class that training lacked."""
    piece = piece.in_fold(fold)
    weights = piece.weights * is_known[piece.y]
    losses = [log_losses(piece.matrix.times(each), piece.y)[0] @ weights for each in path]
    return np.array([weights.sum(), *losses])
