"""Metrics that need all the rows at once, as AUC and the user's own do; and the choice of one."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from regress.arrays import Array
from regress.data.block import Rows
from regress.data.sources import in_memory
from regress.errors import DataError, check_choice
from regress.inference.roc import Roc
from regress.selection.candidates import Candidate
from regress.selection.metrics import (
    METRICS,
    Losses,
    Metric,
    Validation,
    check_two_classes,
    standard_error,
)

MetricFunction = Callable[..., float]


def choose_metric(
    given: str | MetricFunction | None,
    higher_is_better: bool | None,
    candidates: list[Candidate],
    rows: Rows,
) -> Metric:
    check_choice("higher_is_better", higher_is_better, (None, True, False))
    if callable(given):
        in_memory(rows, "a function as the metric", "Use one of the named metrics.")
        name = getattr(getattr(given, "func", given), "__name__", "<")
        label = "Your metric" if name.startswith("<") else name
        return OwnMetric(label, _no_loss, higher_is_better=higher_is_better, function=given)
    if given is None:
        defaults = {candidate.estimator.default_metric for candidate in candidates}
        given = defaults.pop() if len(defaults) == 1 else "rmse"
    check_choice("metric, if it is not a function,", given, named := METRICS | {"auc": _AUC})
    if higher_is_better not in (None, named[given].higher_is_better):
        raise ValueError(f"higher_is_better={higher_is_better} contradicts the metric {given!r}.")
    return named[given]


@dataclass(frozen=True)
class OwnMetric(Metric):
    """Nothing is known of the function, so the rows are kept, and it is tried out on them."""

    function: MetricFunction = field(kw_only=True)

    def summarise(
        self, y: Array, weights: Array | None, predicted: Array, each_row_is_a_fold: bool
    ) -> Losses:
        losses = super().summarise(y, weights, predicted[:0], each_row_is_a_fold=False)
        return losses._replace(rows=[(y.copy(), weights, predicted.copy())])

    def score(self, losses: Losses) -> Array:
        y, weights, predicted = _joined(losses)
        return np.array([self._call(y, weights, row) for row in predicted])

    def across_folds(self, folds: Sequence[Losses]) -> Validation:
        """The folds are averaged. Pooling predictions of different fits would spoil their ranks."""
        scores = np.array(list(map(self.score, folds)))
        scores = scores[~np.isnan(scores).all(axis=1)]
        if len(scores) < 2:
            raise DataError("the metric is undefined in nearly every fold. Use fewer folds.")
        note = f"The metric is undefined in {len(folds) - len(scores)} of the folds, left out here."
        notes = [note] if len(scores) < len(folds) else []
        return Validation(scores.mean(axis=0), standard_error(scores), notes)

    def across_rows(self, losses: Losses) -> Validation:
        """Rows must be pooled, which is fair only if a row by itself can be scored well or ill."""
        y, weights, predicted = _joined(losses)
        if predicted.ndim > 2:
            raise DataError("leave-one-out of over two classes needs one of the named metrics.")
        low, high, weight = (
            y.min(keepdims=True),
            y.max(keepdims=True),
            weights if weights is None else weights[:1],
        )
        near_low, near_high = low + (high - low) / 10, high - (high - low) / 10
        trials = np.array(
            [[self._try(one, weight, p) for p in (near_low, near_high)] for one in (low, high)]
        )
        if np.isnan(trials).any() or (low < high and (trials[:, 0] == trials[:, 1]).all()):
            raise DataError(
                "leave-one-out needs a metric that can score one row, and this one cannot. "
                "Use larger folds, such as folds=10."
            )
        return Validation(self.score(losses), np.full(len(predicted), np.nan), [])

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


_AUC = _Auc("AUC", _no_loss, higher_is_better=True, function=_area_under_roc)


def _joined(losses: Losses) -> tuple[Array, Array | None, Array]:
    """The responses, the weights and each model's predictions."""
    y, weights, predicted = zip(*losses.rows)
    all_weights = None if weights[0] is None else np.concatenate(weights)
    return np.concatenate(y), all_weights, np.concatenate(predicted, axis=-1)


def _weights_argument(function: MetricFunction) -> str:
    for name in ("sample_weight", "weights"):
        if name in inspect.signature(function).parameters:
            return name
    raise DataError("these models have weights, so the metric needs an argument named 'weights'.")
