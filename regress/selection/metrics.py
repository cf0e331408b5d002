"""The named metrics, each a mean loss that is summed a block at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.groups import GroupSums
from regress.errors import DataError


class Losses(NamedTuple):
    """Weighted sums over some rows. The arrays have an entry for each model."""

    size: int
    weight: float
    total: Array
    mean: float  # Of the response.
    spread: float  # The response's squares about its mean.
    # If the scores need standard errors: the cross-products of each row's weight and its weighted
    # losses or, if the rows are in groups, each group's sums of those.
    products: Array
    groups: GroupSums | None
    rows: list["Scoring"]  # Kept only for a metric that is no mean of losses.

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
            products=self.products + other.products
            if self.products.size and other.products.size
            else np.zeros(0),
            groups=self.groups and other.groups and self.groups.merge(other.groups),
            rows=self.rows + other.rows,
        )


class Scoring(NamedTuple):
    """Some rows to score."""

    y: Array
    weights: Array | None
    predicted: Array  # A row for each model or, with over two classes, a matrix.
    groups: Array | None = None  # A key for each row, if rows are not independent within these.


class Validation(NamedTuple):
    scores: Array
    covariance: Array  # Among the models' scores.
    notes: list[str]
    by_weight: Array | None = None  # The covariance when each fold counts by its weight.

    @property
    def standard_errors(self) -> Array:
        return np.asarray(np.sqrt(np.maximum(self.covariance.diagonal(), 0)))

    def paired_errors(self, other: int) -> Array:
        """The standard error of each score's difference from another's."""
        covariance = self.covariance if self.by_weight is None else self.by_weight
        variances = covariance.diagonal()
        with np.errstate(invalid="ignore"):
            of_differences = variances + variances[other] - 2 * covariance[other]
        return np.asarray(np.sqrt(np.maximum(of_differences, 0)))


@dataclass(frozen=True)
class Metric:
    label: str
    loss: Callable[[Array, Array], Array]  # Of each row, from the responses and the predictions.
    finish: Callable[[Array, Losses], Array] = lambda mean_loss, losses: mean_loss
    # The derivative of that by the mean loss.
    slope: Callable[[Array, Losses], Array] = lambda mean_loss, losses: np.ones_like(mean_loss)
    higher_is_better: bool | None = False

    def summarise(self, rows: Scoring, needs_errors: bool) -> Losses:
        y, weights = rows.y, np.ones(len(rows.y)) if rows.weights is None else rows.weights
        weight, products, groups = float(weights.sum()), np.zeros(0), None
        mean = float(weights @ y / weight) if weight else 0.0
        with np.errstate(all="ignore"):
            losses = self.loss(y, rows.predicted)
            total, spread = np.dot(losses, weights), float(weights @ (y - mean) ** 2)
            if needs_errors:
                weighted = np.vstack(
                    [weights, losses if rows.weights is None else losses * weights]
                )
                if rows.groups is None:
                    products = np.dot(weighted, weighted.T)
                else:
                    groups = GroupSums.of(rows.groups, weighted)
        return Losses(len(y), weight, total, mean, spread, products, groups, [])

    def score(self, losses: Losses) -> Array:
        with np.errstate(all="ignore"):
            return self.finish(losses.total / losses.weight, losses)

    def across_folds(self, folds: Sequence[Losses], repeats: float) -> Validation:
        """The score of all the held-out rows, each of which is in `repeats` folds on average."""
        scores, weights = np.array(list(map(self.score, folds))), [fold.weight for fold in folds]
        plain, by_weight = (covariance_of_mean(scores, each) * repeats for each in (None, weights))
        return Validation(self.score(reduce(Losses.merge, folds)), plain, [], by_weight)

    def across_rows(self, losses: Losses) -> Validation:
        """The same for independent rows or groups, with the covariance by the delta method."""
        mean, products, count = losses.total / losses.weight, losses.products, losses.size
        with np.errstate(all="ignore"):
            if losses.groups is not None:
                sums = losses.groups.sums
                products, count = np.dot(sums, sums.T), sums.shape[1]
            # Written out by entry, so that one model's infinite loss spoils no other's.
            crossed = np.outer(mean, products[0, 1:])
            centred = products[1:, 1:] - crossed - crossed.T + np.outer(mean, mean) * products[0, 0]
            slopes = self.slope(mean, losses) / losses.weight
            covariance = centred * np.outer(slopes, slopes) * (count / (count - 1 or np.nan))
        return Validation(self.score(losses), covariance, [])

    def across_left_out_rows(self, losses: Losses) -> Validation:
        return self.across_rows(losses)

    @property
    def failures(self) -> dict[int, Exception]:
        """By model, why its predictions could not be scored."""
        return {}

    def with_direction(self, training: Losses) -> "Metric":
        """The metric, once it is known whether higher is better."""
        return self


def covariance_of_mean(scores: Array, weights: Sequence[float] | None = None) -> Array:
    """From a row of scores for each fold."""
    shares = np.ones(len(scores)) if weights is None else np.array(weights)
    shares /= shares.sum()
    with np.errstate(all="ignore"):
        centred = (scores - shares @ scores) * shares[:, None]
        return np.asarray(centred.T @ centred * (len(scores) / (len(scores) - 1)))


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
    "rmse": Metric(
        "RMSE",
        _squared,
        finish=lambda mean_loss, losses: np.sqrt(mean_loss),
        slope=lambda mean_loss, losses: np.where(mean_loss, 0.5 / np.sqrt(mean_loss), 0),
    ),
    "mse": Metric("MSE", _squared),
    "mae": Metric("MAE", _absolute),
    "r2": Metric(
        "R-squared",
        _squared,
        finish=_r_squared,
        slope=lambda mean_loss, losses: _r_squared(np.ones_like(mean_loss), losses) - 1,
        higher_is_better=True,
    ),
    "zero_one": Metric("0-1 loss", _zero_one),
    "log_loss": Metric("Log loss", _log_loss),
    "brier": Metric("Brier score", _brier),
}
