"""The named metrics, each a mean loss that is summed a block at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.errors import DataError


class Losses(NamedTuple):
    """Weighted sums over some rows. The arrays have an entry for each model."""

    size: int
    weight: float
    total: Array
    mean: float  # Of the response.
    spread: float  # The response's squares about its mean.
    # For leave-one-out, the sums of squared weights times the loss to the powers 0, 1 and 2.
    moments: Array
    rows: list[tuple[Array, Array | None, Array]]  # Kept only for a function of the user's.

    def merge(self, other: "Losses") -> "Losses":
        if not (self.size and other.size):
            return self if self.size else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        return Losses(
            size=self.size + other.size,
            weight=weight,
            total=self.total + other.total,
            mean=self.mean + gap * other.weight / weight,
            spread=self.spread + other.spread + gap**2 * self.weight * other.weight / weight,
            moments=self.moments + other.moments,
            rows=self.rows + other.rows,
        )


class Validation(NamedTuple):
    scores: Array
    standard_errors: Array
    notes: list[str]


@dataclass(frozen=True)
class Metric:
    label: str
    loss: Callable[[Array, Array], Array]  # Of each row, from the responses and the predictions.
    finish: Callable[[Array, Losses], Array] = lambda mean_loss, losses: mean_loss
    higher_is_better: bool | None = False

    def summarise(
        self, y: Array, weights: Array | None, predicted: Array, each_row_is_a_fold: bool
    ) -> Losses:
        """`predicted` has a row for each model or, with over two classes, a matrix."""
        weights = np.ones(len(y)) if weights is None else weights
        weight = float(weights.sum())
        mean = float(weights @ y / weight) if weight else 0.0
        with np.errstate(all="ignore"):
            losses = self.loss(y, predicted)
            powers = range(3 if each_row_is_a_fold else 0)
            moments = np.array([losses**power @ weights**2 for power in powers])
            total, spread = np.dot(losses, weights), float(weights @ (y - mean) ** 2)
        return Losses(len(y), weight, total, mean, spread, moments, [])

    def score(self, losses: Losses) -> Array:
        with np.errstate(all="ignore"):
            return self.finish(losses.total / losses.weight, losses)

    def across_folds(self, folds: Sequence[Losses]) -> Validation:
        """The score of all the held-out rows together."""
        errors = standard_error(np.array(list(map(self.score, folds))))
        return Validation(self.score(reduce(Losses.merge, folds)), errors, [])

    def across_rows(self, losses: Losses) -> Validation:
        """The same when each row is a fold, with the standard error by the delta method."""
        mean, (constant, linear, square) = losses.total / losses.weight, losses.moments
        with np.errstate(all="ignore"):
            variance = np.maximum(square - 2 * mean * linear + mean**2 * constant, 0)
            error = np.sqrt(variance * losses.size / (losses.size - 1)) / losses.weight
            nudged = self.finish(mean + error * 1e-6, losses) - self.finish(mean, losses)
        return Validation(self.score(losses), abs(nudged) * 1e6, [])

    def with_direction(self, training: Losses) -> "Metric":
        """The metric, once it is known whether higher is better."""
        return self


def standard_error(by_fold: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(by_fold.std(axis=0, ddof=1) / np.sqrt(len(by_fold)))


def _errors(y: Array, predicted: Array) -> Array:
    if predicted.ndim > 2:
        raise DataError('over two classes are scored by "log_loss", "brier" or "zero_one".')
    return np.asarray(predicted - y)


def _squared(y: Array, predicted: Array) -> Array:
    errors = _errors(y, predicted)
    return np.asarray(np.square(errors, out=errors))


def _absolute(y: Array, predicted: Array) -> Array:
    return np.asarray(abs(_errors(y, predicted)))


def _zero_one(y: Array, predicted: Array) -> Array:
    if predicted.ndim > 2:
        return np.asarray(1.0 * (predicted.argmax(axis=1) != y))
    check_two_classes(y)
    return np.where(predicted > 0.5, 1 - y, y)


def _log_loss(y: Array, predicted: Array) -> Array:
    if predicted.ndim > 2:
        return np.asarray(-np.log(np.maximum(_of_own_class(y, predicted), 2.0**-52)))
    check_two_classes(y)
    p = np.clip(predicted, 2.0**-52, 1 - 2.0**-52)
    return np.asarray(-y * np.log(p) - (1 - y) * np.log1p(-p))


def _brier(y: Array, predicted: Array) -> Array:
    """As in scikit-learn, two classes count one squared error, and more count one for each."""
    if predicted.ndim > 2:
        return np.asarray((predicted**2).sum(axis=1) - 2 * _of_own_class(y, predicted) + 1)
    check_two_classes(y)
    return np.asarray(y * (1 - predicted) ** 2 + (1 - y) * predicted**2)


def _of_own_class(y: Array, predicted: Array) -> Array:
    return predicted[:, y.astype(np.intp), np.arange(len(y))]


def check_two_classes(y: Array) -> None:
    if ((y < 0) | (y > 1)).any():
        raise DataError(
            "this metric scores classes, and the response is a number. If those numbers are "
            'classes, pass family="multinomial".'
        )


def _r_squared(mean_loss: Array, losses: Losses) -> Array:
    return 1 - mean_loss * losses.weight / (losses.spread or np.nan)


METRICS = {
    "rmse": Metric("RMSE", _squared, lambda mean_loss, losses: np.sqrt(mean_loss)),
    "mse": Metric("MSE", _squared),
    "mae": Metric("MAE", _absolute),
    "r2": Metric("R-squared", _squared, _r_squared, higher_is_better=True),
    "zero_one": Metric("0-1 loss", _zero_one),
    "log_loss": Metric("Log loss", _log_loss),
    "brier": Metric("Brier score", _brier),
}
