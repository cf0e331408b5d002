"""Scores of predictions, from sums that merge over blocks."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.errors import DataError, check_choice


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

    def joined_rows(self) -> tuple[Array, Array | None, Array]:
        """The responses, the weights and each model's predictions."""
        y, weights, predicted = zip(*self.rows)
        all_weights = None if weights[0] is None else np.concatenate(weights)
        return np.concatenate(y), all_weights, np.concatenate(predicted, axis=1)


class Metric(NamedTuple):
    label: str
    loss: Callable[[Array, Array], Array] | None  # Of each row, from responses and predictions.
    finish: Callable[[Array, Losses], Array] = lambda mean, losses: mean
    higher_is_better: bool | None = False  # None until it has been found by trial.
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
        y, weights, predicted = losses.joined_rows()
        return np.array([self._own_score(y, weights, row) for row in predicted])

    def _own_score(self, y: Array, weights: Array | None, predicted: Array) -> float:
        assert self.own is not None
        options = {} if weights is None else {_weights_argument(self.own): weights}
        return float(self.own(y.copy(), predicted.copy(), **options))

    def _trial_score(self, y: Array, weights: Array | None, predicted: Array) -> float:
        """The user's function on made-up predictions, which it is free to reject."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                return self._own_score(y, weights, predicted)
            except Exception:
                return np.nan

    def with_direction(self, losses: Losses) -> "Metric":
        """Find whether a function rises or falls with quality, by scoring perfect predictions."""
        if self.own is None:
            return self
        is_higher = self.higher_is_better
        if is_higher is None:
            y = np.sort(losses.joined_rows()[0])
            weights = None if losses.rows[0][1] is None else np.ones(len(y))
            mean, span = np.full(len(y), y.mean()), np.ptp(y)
            perfect = self._trial_score(y, weights, y)
            if np.isnan(perfect):  # It may take the logarithm of a probability of zero.
                perfect = self._trial_score(y, weights, y + (mean - y) / 1e6)
            spoilt = [mean, y[::-1] + (mean - y[::-1]) / 10, y + span / 2, y - span / 2]
            gains = np.array([perfect - self._trial_score(y, weights, each) for each in spoilt])
            gains[abs(gains) < 1e-9 * abs(gains).max(initial=0, where=np.isfinite(gains))] = 0
            # Shifted predictions are asked only if need be, since one-sided losses favour some.
            signs = {*np.sign(np.nan_to_num(gains[:2]))} - {0} or {
                *np.sign(np.nan_to_num(gains))
            } - {0}
            if len(signs) != 1:
                raise ValueError(
                    "perfect predictions score neither clearly higher nor clearly lower than poor "
                    "ones under this metric. Pass higher_is_better=True or False."
                )
            is_higher = signs == {1}
        label = f"{self.label} ({'higher' if is_higher else 'lower'} is better)"
        return self._replace(label=label, higher_is_better=is_higher)

    def check_scores_one_row(self, losses: Losses) -> None:
        y, weights, predicted = losses.joined_rows()
        for row in (int(y.argmin()), int(y.argmax())):
            one = slice(row, row + 1)
            if np.isnan(
                self._trial_score(
                    y[one], None if weights is None else weights[one], predicted[0, one]
                )
            ):
                raise DataError(
                    "leave-one-out needs a metric that can score one row, and this one cannot. "
                    "Use larger folds, such as folds=10."
                )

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


def metric_named(metric: Any, higher_is_better: bool | None) -> Metric:
    check_choice("higher_is_better", higher_is_better, (None, True, False))
    if callable(metric):
        name = getattr(getattr(metric, "func", metric), "__name__", "<")
        label = "Your metric" if name.startswith("<") else name
        return Metric(label, None, higher_is_better=higher_is_better, own=metric)
    check_choice("metric, if it is not a function,", metric, METRICS)
    if higher_is_better not in (None, METRICS[metric].higher_is_better):
        raise ValueError(f"higher_is_better={higher_is_better} contradicts the metric {metric!r}.")
    return METRICS[metric]


def _weights_argument(function: Callable[..., float]) -> str:
    for name in ("sample_weight", "weights"):
        if name in inspect.signature(function).parameters:
            return name
    raise DataError("these models have weights, so the metric needs an argument named 'weights'.")
