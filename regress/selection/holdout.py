"""`compare`: fit on the training rows, choose by validation, report test."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import pandas as pd

from regress.data.block import Rows
from regress.data.parts import in_part
from regress.data.passes import ask
from regress.data.sources import snapshot_of
from regress.data.table import Table
from regress.design.offsets import offset_term
from regress.design.options import Options
from regress.design.time_parts import Times
from regress.errors import DataError, checks_keywords
from regress.selection.candidates import read_candidates
from regress.selection.common_rows import CommonRows
from regress.selection.comparison import Comparison, conclude
from regress.selection.joining import joined
from regress.selection.metric_choice import choose_metric
from regress.selection.own_metrics import MetricFunction
from regress.selection.scales import common_scale
from regress.selection.scoring import VALIDATION, Scored, Scorer, merge_parts
from regress.selection.splitting import DEFAULT_SIZES, assign, checked_sizes
from regress.selection.training import Training

_PARTS = ["Training", "Validation", "Test"]


@checks_keywords
def compare(
    models: Any,
    data: Any = None,
    *,
    train: Any = None,
    validation: Any = None,
    test: Any = None,
    family: str | None = None,
    metric: str | MetricFunction | None = None,
    higher_is_better: bool | None = None,
    sizes: Sequence[float] = DEFAULT_SIZES,
    seed: int = 0,
    shuffle: bool = True,
    groups: Any = None,
    stratify: Any = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    env: Mapping[str, Any] | None = None,
) -> Comparison:
    """Fit each model to the training rows, choose by the validation rows, and report the test.

    Parameters
    ----------
    models : list or dict
        Formulas, templates such as `ridge("y ~ .")`, fits, or pairs of a formula and a
        scikit-learn estimator; perhaps by name. A fit is fitted again with its own settings.
    data : table, optional
        The rows to split.
    train, validation, test : table, optional
        Rows that are already split, instead of `data`. The test may be left out.
    family : str, optional
        Formulas are fitted by `glm` with this family, or by `multinom` if it is "multinomial".
    metric : str or function, optional
        "rmse" (the default), "mse", "mae" or "r2". For classes, "log_loss" (their default),
        "brier", "zero_one" or "auc". Or a function of the responses and the predictions.
    higher_is_better : bool, optional
        The direction of a function. By default it is found by scoring perfect predictions.
    sizes, seed, shuffle, groups, stratify, time
        As for `split`. With `time`, a held-out row may use the observed past in its lags.
    weights, subset, offset, missing, unit, env
        As for `lm`, for the models that are given as formulas or templates.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> compare(["price ~ 1", "price ~ livingArea", "price ~ ."], houses).best
    'price ~ .'
    """
    given = [frame for frame in (train, validation, test) if frame is not None]
    if (data is None and (train is None or validation is None)) or (data is not None and given):
        raise ValueError("give either data, or train and validation (and perhaps test).")
    is_splitting = seed or not shuffle or groups is not None or stratify is not None
    if given and (sizes is not DEFAULT_SIZES or is_splitting):
        raise ValueError(
            "sizes, seed, shuffle, groups and stratify are for splitting data; these are split."
        )
    if len(checked_sizes(sizes)) > len(_PARTS):
        raise ValueError("sizes takes training, validation and perhaps test: at most three.")
    options = Options.of(weights, subset, env=env, missing=missing, time=time, unit=unit)
    if given and not isinstance(offset, str | None):
        raise DataError("with separate frames, put the offset in a column and pass its name.")
    term, first = offset_term(offset, (given or [data])[0])
    sources = [snapshot_of(frame) for frame in [first, *given[1:]]]
    candidates = read_candidates(
        models, sources[0].names_for_dot, replace(options, offset=term), family
    )
    common = CommonRows(candidates, sources[0])
    inverses = common_scale(candidates)[1]
    chosen_metric, candidates = choose_metric(metric, higher_is_better, candidates, sources[0])
    if given and not _values_can_follow_labels(common.options, sources):
        common.options.refuse_values("compare")

    with sources[0].using_cores():
        if not given:
            common.refuse_leak(time, groups)
            in_parts, spans = assign(
                common.select(sources[0]), sizes, seed, shuffle, groups, stratify, time
            )
            sources = [in_parts]
        else:
            spans = [Times.of(time, rows).span() for rows in sources] if time else []
            if common.timing:  # The lags of a held-out row must reach the earlier frames.
                sources = [joined(sources, common)]
            else:
                sources = list(map(common.select, sources))
        sources = common.of(sources, training=_training_part(sources))
        if isinstance(groups, str):
            sources = [sources[0].select([*sources[0].selected, groups])]
        first_part = _training_part(sources)
        if not first_part.size_hint():
            raise _no_training_rows(has_lags=common.timing is not None)
        training = Training(candidates, first_part, common.failures, groups=groups)
        scorer = Scorer(
            chosen_metric, inverses, training.predictors(), training.common_classes(sources)
        )
        width = len(common.columns) + len(candidates)
        scored = _score_parts(scorer, sources, training.groups, width)

    training.note_failures(reduce(Scored.merge, scored.values()).failures if scored else {})
    parts = dict(enumerate(_PARTS[: len(given or sizes)]))
    for part, name in parts.items():
        if part not in scored or not scored[part].losses.size:
            raise DataError(f"no {name.lower()} row is complete for every model.")
    scores = {name: chosen_metric.score(scored[part].losses) for part, name in parts.items()}
    return conclude(
        training,
        chosen_metric.with_direction(scored[0].losses),
        scores,
        chosen_metric.across_rows(scored[VALIDATION].losses),
        method="validation",
        is_shuffled=time is None and not given and shuffle,
        notes=_notes_on_rows([scored[part].losses.size for part in parts], spans),
        dropped=common.dropped(sum(each.complete for each in scored.values())),
        held_out=reduce(Scored.merge, [scored[part] for part in parts if part]),
    )


def _training_part(sources: list[Rows]) -> Rows:
    """There is either a source for each part, or one source with a column of parts."""
    return sources[0].where(partial(in_part, 0)) if len(sources) == 1 else sources[0]


def _no_training_rows(has_lags: bool) -> DataError:
    message = "no training row is complete for every model."
    if has_lags:
        message += " Its lags may all be missing: one period is the smallest gap in all the data."
    return DataError(message)


def _score_parts(
    scorer: Scorer, sources: list[Rows], groups: str | None, width: int
) -> dict[int, Scored]:
    scored: dict[int, Scored] = {}
    for part, rows in enumerate(sources):
        score = partial(scorer.holdout, None if len(sources) == 1 else part, groups)
        scored |= rows.run(ask(score, merge_parts, width))
    return scored


def _notes_on_rows(sizes: list[int], spans: list[str]) -> list[str]:
    names = [name.lower() for name in _PARTS]
    counts = ", ".join(f"{size:,} {name}" for name, size in zip(names, sizes))
    times = "; ".join(f"{name} {span}" for name, span in zip(names, spans))
    return [f"Rows: {counts}.", f"Time: {times}."] if times else [f"Rows: {counts}."]


def _values_can_follow_labels(options: Options, sources: list[Rows]) -> bool:
    """Values for each row can be found for separate frames only if every row has its own label."""
    indexes = [r.index for r in sources if isinstance(r, Table) and r.given_index is not None]
    values = options.given_as_values().values()
    are_labelled = len(indexes) == len(sources) and all(isinstance(v, pd.Series) for v in values)
    return not values or bool(are_labelled and indexes[0].append(indexes[1:]).is_unique)
