"""Scores of predictions, from sums that merge over blocks."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regress.errors import DataError, check_choice
from regress.matrix import Array


class Losses(NamedTuple):
    """For some rows. `total` and `squares` have an entry for each model."""

    size: int
    weight: float
    total: Array  # Of weight times loss.
    squares: Array  # The sums of (weight times loss) squared and of weight squared times loss.
    weight_squares: float
    mean: float  # Of the response,
    spread: float  # and its weighted squares about that.
    rows: list[tuple[Array, Array | None, Array]]  # Kept only for the user's own metric.

    def merge(self, other: "Losses") -> "Losses":
        if not (self.size and other.size):
            return self if self.size else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        return Losses(
            self.size + other.size,
            weight,
            self.total + other.total,
            self.squares + other.squares,
            self.weight_squares + other.weight_squares,
            self.mean + gap * other.weight / weight,
            self.spread + other.spread + gap**2 * self.weight * other.weight / weight,
            self.rows + other.rows,
        )


class Metric(NamedTuple):
    label: str
    loss: Callable[[Array, Array], Array] | None  # Of each row, from responses and predictions.
    finish: Callable[[Array, Losses], Array] = lambda mean, losses: mean
    higher_is_better: bool = False
    own: Callable[..., float] | None = None

    def summarise(
        self, y: Array, weights: Array | None, predicted: Array, row_spread: bool
    ) -> Losses:
        """`predicted` has a row for each model."""
        given = np.ones(len(y)) if weights is None else weights
        weight = float(given.sum())
        mean = float(given @ y / weight) if weight else 0.0
        response = float(given @ given), mean, float(given @ (y - mean) ** 2)
        if self.loss is None:
            return Losses(
                len(y), weight, np.zeros(0), np.zeros(0), *response, [(y, weights, predicted)]
            )
        with np.errstate(all="ignore"):
            losses = self.loss(y, predicted)
            squares = np.array([losses**2 @ given**2, losses @ given**2] if row_spread else 0.0)
            return Losses(len(y), weight, np.dot(losses, given), squares, *response, [])

    def score(self, losses: Losses) -> Array:
        if self.own is None:
            with np.errstate(all="ignore"):
                scores: Array = self.finish(losses.total / losses.weight, losses)
            return scores
        y, weights, predicted = zip(*losses.rows)
        options = (
            {} if weights[0] is None else {_weights_argument(self.own): np.concatenate(weights)}
        )
        by_model = np.concatenate(predicted, axis=1)
        return np.array([float(self.own(np.concatenate(y), row, **options)) for row in by_model])

    def error_across_rows(self, losses: Losses) -> Array:
        """The score's standard error when each row is a fold, by the delta method."""
        if self.own is not None:
            return np.array([np.nan] * len(losses.rows[0][2]))
        mean, (squared, crossed) = losses.total / losses.weight, losses.squares
        variance = squared - 2 * mean * crossed + mean**2 * losses.weight_squares
        error = np.sqrt(np.maximum(variance, 0) * losses.size / (losses.size - 1)) / losses.weight
        with np.errstate(all="ignore"):
            nudge = self.finish(mean + error * 1e-6, losses) - self.finish(mean, losses)
        return np.asarray(abs(nudge) * 1e6)


def _squared(y: Array, predicted: Array) -> Array:
    errors = predicted - y
    return np.asarray(np.square(errors, out=errors))


def _absolute(y: Array, predicted: Array) -> Array:
    return np.asarray(abs(predicted - y))


def _zero_one(y: Array, predicted: Array) -> Array:
    _check_classes(y)
    return np.where(predicted > 0.5, 1 - y, y)


def _log_loss(y: Array, predicted: Array) -> Array:
    _check_classes(y)
    p = np.clip(predicted, 2.0**-52, 1 - 2.0**-52)
    return np.asarray(-y * np.log(p) - (1 - y) * np.log1p(-p))


def _check_classes(y: Array) -> None:
    if ((y < 0) | (y > 1)).any():
        raise DataError("zero_one and log_loss score two classes, and this response is a number.")


METRICS = {
    "rmse": Metric("RMSE", _squared, lambda mean, losses: np.sqrt(mean)),
    "mse": Metric("MSE", _squared),
    "mae": Metric("MAE", _absolute),
    "r2": Metric(
        "R-squared", _squared, lambda mean, s: 1 - mean * s.weight / (s.spread or np.nan), True
    ),
    "zero_one": Metric("0-1 loss", _zero_one),
    "log_loss": Metric("Log loss", _log_loss),
}


def metric_named(metric: Any) -> Metric:
    if callable(metric):
        name = getattr(getattr(metric, "func", metric), "__name__", "<")
        # scikit-learn's convention: a score rises with quality, and an error or a loss falls.
        is_score, shown = name.endswith("_score"), "Your metric" if name.startswith("<") else name
        label = f"{shown} ({'higher' if is_score else 'lower'} is better)"
        return Metric(label, None, higher_is_better=is_score, own=metric)
    check_choice("metric, if it is not a function,", metric, METRICS)
    return METRICS[metric]


def _weights_argument(function: Callable[..., float]) -> str:
    for name in ("sample_weight", "weights"):
        if name in inspect.signature(function).parameters:
            return name
    raise DataError("these models have weights, so the metric needs an argument named 'weights'.")
