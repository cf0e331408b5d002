"""Metrics that need all the rows at once, as AUC and the user's own do."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from regress.arrays import Array
from regress.errors import DataError
from regress.inference.roc import Roc, influence_on_area
from regress.selection.metrics import (
    Losses,
    Metric,
    Scoring,
    Validation,
    check_two_classes,
    covariance_of_mean,
)

MetricFunction = Callable[..., float]
_JACKKNIFE_SHARES = 40


@dataclass(frozen=True)
class OwnMetric(Metric):
    """Nothing is known of the function, so the rows are kept, and it is tried out on them."""

    function: MetricFunction = field(kw_only=True)
    refused: dict[int, Exception] = field(default_factory=dict, kw_only=True)

    @property
    def failures(self) -> dict[int, Exception]:
        return self.refused

    def summarise(self, rows: Scoring, needs_errors: bool) -> Losses:
        kept = rows._replace(y=rows.y.copy(), predicted=rows.predicted.copy())
        return super().summarise(rows, needs_errors=False)._replace(rows=[kept])

    def score(self, losses: Losses) -> Array:
        y, weights, predicted = _joined(losses)
        scores = np.full(len(predicted), np.nan)
        for model, own in enumerate(predicted):
            try:
                scores[model] = self._call(y, weights, own)
            except DataError:
                raise
            except ValueError as error:
                error.add_note(
                    "The metric was given the responses and their predicted means, which for "
                    'classes are probabilities. To score the likeliest class, use "zero_one".'
                )
                self.refused.setdefault(model, error)
        if len(self.refused) == len(predicted):
            raise self.refused[0]
        return scores

    def across_folds(self, folds: Sequence[Losses], repeats: float) -> Validation:
        """The folds are averaged. Pooling predictions of different fits would spoil their ranks."""
        scores = np.array(list(map(self.score, folds)))
        scores = scores[~np.isnan(scores).all(axis=1)]
        if len(scores) < 2:
            raise DataError("the metric is undefined in nearly every fold. Use fewer folds.")
        note = f"The metric is undefined in {len(folds) - len(scores)} of the folds, left out here."
        notes = [note] if len(scores) < len(folds) else []
        return Validation(scores.mean(axis=0), covariance_of_mean(scores) * repeats, notes)

    def across_rows(self, losses: Losses) -> Validation:
        """The covariance is the jackknife's, which leaves out a share of the rows at a time."""
        y, weights, predicted = _joined(losses)
        units = _units(losses)
        if units is None:  # Sorted, so that the shares do not depend on the order of the rows.
            units = np.lexsort([predicted.reshape(-1, len(y)).sum(axis=0), y]).argsort()
        shares = np.random.default_rng(0).permutation(units.max() + 1)[units] % _JACKKNIFE_SHARES
        scores = []
        for share in range(shares.max() + 1):
            rest = shares != share
            own_weights = None if weights is None else weights[rest]
            scores.append([self._try(y[rest], own_weights, own[..., rest]) for own in predicted])
        covariance = covariance_of_mean(np.array(scores)) * (len(scores) - 1) ** 2
        return Validation(self.score(losses), covariance, [])

    def across_left_out_rows(self, losses: Losses) -> Validation:
        """Rows must be pooled, which is fair only if a row by itself can be scored well or ill."""
        y, weights, predicted = _joined(losses)
        if predicted.ndim > 2:
            raise DataError("leave-one-out of over two classes needs one of the named metrics.")
        low, high = y.min(keepdims=True), y.max(keepdims=True)
        weight = None if weights is None else weights[:1]
        near_low, near_high = low + (high - low) / 10, high - (high - low) / 10
        trials = np.array(
            [[self._try(one, weight, p) for p in (near_low, near_high)] for one in (low, high)]
        )
        if np.isnan(trials).any() or (low < high and (trials[:, 0] == trials[:, 1]).all()):
            raise DataError(
                "leave-one-out needs a metric that can score one row, and this one cannot. "
                "Use larger folds, such as folds=10."
            )
        return Validation(self.score(losses), np.full((len(predicted),) * 2, np.nan), [])

    def with_direction(self, training: Losses) -> Metric:
        is_higher = self.higher_is_better
        if is_higher is None:
            is_higher = self._rises_with_quality(training)
        label = f"{self.label} ({'higher' if is_higher else 'lower'} is better)"
        return replace(self, label=label, higher_is_better=is_higher)

    def _rises_with_quality(self, training: Losses) -> bool:
        y, weights, predicted = _joined(training)
        y, weights = np.sort(y), None if weights is None else np.ones(len(y))
        best = y if predicted.ndim == 2 else 1.0 * (np.arange(predicted.shape[1])[:, None] == y)
        mean, shift = best.mean(axis=-1, keepdims=True) + np.zeros(len(y)), np.ptp(best) / 2
        perfect = self._try(y, weights, best)
        if np.isnan(perfect):  # The function may take the logarithm of a probability of zero.
            perfect = self._try(y, weights, best + (mean - best) / 1e6)
        poor = [mean, best[..., ::-1] + (mean - best[..., ::-1]) / 10, best + shift, best - shift]
        gains = np.array([perfect - self._try(y, weights, predicted) for predicted in poor])
        rounding = 1e-9 * abs(gains).max(initial=0, where=np.isfinite(gains))
        signs = np.where(abs(gains) > rounding, np.sign(gains), 0)
        # Shifted predictions count only if the others cannot tell: some losses favour a shift.
        found = set(signs[:2]) - {0} or set(signs) - {0}
        if len(found) != 1:
            raise ValueError(
                "perfect predictions score neither clearly higher nor clearly lower than poor "
                "ones under this metric. Pass higher_is_better=True or False."
            )
        return found == {1}

    def _call(self, y: Array, weights: Array | None, predicted: Array) -> float:
        options = {} if weights is None else {_weights_argument(self.function): weights}
        y = y.copy() if predicted.ndim == 1 else y.astype(np.intp)
        return float(self.function(y, predicted.T.copy(), **options))

    def _try(self, y: Array, weights: Array | None, predicted: Array) -> float:
        """The score of made-up predictions, which the function is free to reject."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                return self._call(y, weights, predicted)
            except Exception:
                return np.nan


class _Auc(OwnMetric):
    def across_rows(self, losses: Losses) -> Validation:
        """DeLong's covariance, from how far each row moves the area."""
        scores, (y, weights, predicted), units = self.score(losses), _joined(losses), _units(losses)
        weights = np.ones(len(y)) if weights is None else weights
        moves = np.array(
            [influence_on_area(own, weights * y, weights * (1 - y)) for own in predicted]
        )
        if units is not None:
            moves = np.array([np.bincount(units, own) for own in moves])
        count = moves.shape[1]
        return Validation(scores, moves @ moves.T * (count / (count - 1 or np.nan)), [])

    def with_direction(self, training: Losses) -> Metric:
        return self


def _area_under_roc(y: Array, predicted: Array, weights: Array | float = 1.0) -> float:
    if predicted.ndim > 1:
        raise DataError(
            '"auc" is for two classes. For more, use "log_loss", "brier" or "zero_one".'
        )
    check_two_classes(y)
    return Roc.of(predicted, weights * y, weights * (1 - y)).area


def _no_loss(y: Array, predicted: Array) -> Array:
    return np.zeros((0, len(y)))


def auc_metric() -> Metric:
    """Each comparison needs its own, since the metric keeps a record of the models that failed."""
    return _Auc("AUC", _no_loss, higher_is_better=True, function=_area_under_roc)


def metric_of_function(function: MetricFunction, higher_is_better: bool | None) -> Metric:
    """The metric is labelled with the function's name, unless that is a lambda or has none."""
    name = getattr(getattr(function, "func", function), "__name__", None)
    label = "Your metric" if name is None or name.startswith("<") else name
    return OwnMetric(label, _no_loss, higher_is_better=higher_is_better, function=function)


def _joined(losses: Losses) -> tuple[Array, Array | None, Array]:
    """The responses, the weights and each model's predictions."""
    y, weights, predicted, _ = zip(*losses.rows)
    all_weights = None if weights[0] is None else np.concatenate(weights)
    return np.concatenate(y), all_weights, np.concatenate(predicted, axis=-1)


def _units(losses: Losses) -> Array | None:
    """If the rows are in groups, the number of each row's."""
    keys = [rows.groups for rows in losses.rows if rows.groups is not None]
    return np.unique(np.concatenate(keys), return_inverse=True)[1] if keys else None


def _weights_argument(function: MetricFunction) -> str:
    for name in ("sample_weight", "weights"):
        if name in inspect.signature(function).parameters:
            return name
    raise DataError("these models have weights, so the metric needs an argument named 'weights'.")
