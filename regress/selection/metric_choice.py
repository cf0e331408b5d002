"""From a comparison's `metric=` to the metric that scores its models."""

from regress.data.block import Rows
from regress.data.sources import in_memory
from regress.errors import check_choice
from regress.selection.candidates import Candidate
from regress.selection.metrics import METRICS, Metric
from regress.selection.own_metrics import MetricFunction, auc_metric, metric_of_function


def choose_metric(
    given: str | MetricFunction | None,
    higher_is_better: bool | None,
    candidates: list[Candidate],
    rows: Rows,
) -> tuple[Metric, list[Candidate]]:
    """The metric, and the models once each has been checked against it and the rows."""
    check_choice("higher_is_better", higher_is_better, (None, True, False))
    if callable(given):
        in_memory(rows, "a function as the metric", "Use one of the named metrics.")
        name, metric = None, metric_of_function(given, higher_is_better)
    else:
        name = _default_name(candidates) if given is None else given
        metric = _named_metric(name, higher_is_better)
    checked = [
        each._replace(estimator=each.estimator.checked_for(name, rows, each.options))
        for each in candidates
    ]
    return metric, checked


def _default_name(candidates: list[Candidate]) -> str:
    defaults = {candidate.estimator.default_metric for candidate in candidates}
    return defaults.pop() if len(defaults) == 1 else "rmse"


def _named_metric(name: str, higher_is_better: bool | None) -> Metric:
    metrics = METRICS | {"auc": auc_metric()}
    if name == "accuracy":
        raise ValueError('for accuracy, pass metric="zero_one": the share of wrong classes.')
    check_choice("metric, if it is not a function,", name, metrics)
    if higher_is_better not in (None, metrics[name].higher_is_better):
        raise ValueError(f"higher_is_better={higher_is_better} contradicts the metric {name!r}.")
    return metrics[name]
