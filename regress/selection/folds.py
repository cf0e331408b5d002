"""`cross_validate`: every row is predicted by models that never saw it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from regress.data.block import Rows
from regress.data.parts import NO_FOLDS, Folds, number_rows
from regress.data.passes import ask
from regress.data.sources import in_memory, snapshot_of
from regress.data.strata import strata_named
from regress.design.offsets import offset_term
from regress.design.options import Options
from regress.design.time_parts import choose_folds
from regress.errors import DataError, checks_keywords
from regress.limits import check_refits
from regress.selection.candidates import read_candidates
from regress.selection.common_rows import CommonRows
from regress.selection.comparison import Comparison, conclude
from regress.selection.metric_choice import choose_metric
from regress.selection.own_metrics import MetricFunction
from regress.selection.scales import common_scale
from regress.selection.scoring import ALL_ROWS, Scored, Scorer, merge_parts
from regress.selection.splitters import Splits, apply_splitter, has_fixed_positions, is_splitter
from regress.selection.splitting import check_stratify
from regress.selection.training import Training
from regress.transforms.timing import Timing


@checks_keywords
def cross_validate(
    models: Any,
    data: Any,
    *,
    folds: Any = 10,
    seed: int = 0,
    groups: Any = None,
    stratify: Any = None,
    family: str | None = None,
    metric: str | MetricFunction | None = None,
    higher_is_better: bool | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    env: Mapping[str, Any] | None = None,
) -> Comparison:
    """Compare models by cross-validation.

    Parameters
    ----------
    models, data, family, metric, higher_is_better, weights, subset, offset, missing, unit, env
        As for `compare`.
    folds : int, str, array or splitter, default 10
        A count, "loo" for leave-one-out, a column's name, a label for each row, or a scikit-learn
        splitter. That is given the response and any groups; with `time`, `TimeSeriesSplit`
        is given the distinct times.
    seed : int, default 0
        Sets which rows go into each fold.
    groups : str or array, optional
        A column's name or a label for each row. Each group stays in one fold.
    stratify : str or array, optional
        A column's name or a class for each row. Each fold gets every class in proportion.
    time : str, optional
        A column of numbers or dates. A count of folds then cuts the distinct times as
        scikit-learn's `TimeSeriesSplit` does, and each fold is predicted from those before it.

    Returns
    -------
    Comparison
        Validation pools the held-out errors, but averages "auc" or a function of your own over the
        folds. SE is the standard error of the folds' scores. Training and `fits` use all the rows.

    Examples
    --------
    >>> cross_validate(["price ~ livingArea + age + heating"], houses, folds="loo").table.round()
                                        Training  Validation      SE
    price ~ livingArea + age + heating   68275.0     68522.0  2629.0
    """
    fold_column = folds if isinstance(folds, str) else None
    leaves_one_out = fold_column in ("loo", "LOO")
    _check_arguments(folds, leaves_one_out, groups, stratify, time)
    options = Options.of(weights, subset, env=env, missing=missing, time=time, unit=unit)
    term, data = offset_term(offset, data)
    rows = snapshot_of(data)
    columns = [name for name in rows.names_for_dot if name != fold_column]
    candidates = read_candidates(models, columns, replace(options, offset=term), family)
    common = CommonRows(candidates, rows)
    inverses = common_scale(candidates)[1]
    chosen_metric, candidates = choose_metric(metric, higher_is_better, candidates, rows)

    rows = common.select(rows)
    with rows.using_cores():
        if leaves_one_out:
            assigned = _Assigned(number_rows(rows), NO_FOLDS, spans=[])
        else:
            assigned = _in_folds(rows, common, folds, seed, groups, stratify, options.timing)
        rows, scheme, spans = assigned
        common.refuse_leak(time if scheme.is_forward else None, fold_column or groups)
        (rows,) = common.of([rows], training=rows)
        training = Training(candidates, rows, common.failures, scheme, groups)
        scorer = Scorer(
            chosen_metric, inverses, training.predictors(), training.common_classes([rows])
        )
        if leaves_one_out:
            score = partial(scorer.leave_one_out, *training.without_each_row())
        else:
            score = partial(scorer.folds, scheme, training.without_each_fold())
        scored = rows.run(ask(score, merge_parts, (len(common.columns) + len(candidates)) // 2))

    training.note_failures(reduce(Scored.merge, scored.values()).failures)
    all_rows = scored.pop(ALL_ROWS)
    in_training = all_rows.losses
    by_fold = [scored[fold] for fold in sorted(scored) if scored[fold].losses.size]
    if (in_training.size if leaves_one_out else len(by_fold)) < 2:
        raise DataError("fewer than two folds have rows that are complete for every model.")
    held_out = reduce(Scored.merge, by_fold)
    repeats = scheme.repeats if isinstance(scheme, Splits) else 1
    if leaves_one_out:
        method, validation = "leave-one-out", chosen_metric.across_left_out_rows(held_out.losses)
    else:
        method = f"{len(by_fold)}-fold"
        validation = chosen_metric.across_folds([fold.losses for fold in by_fold], repeats)
    method += " cross-validation, forward in time" if scheme.is_forward else " cross-validation"
    scores = {
        "Training": chosen_metric.score(in_training),
        "Validation": validation.scores,
        "SE": validation.standard_errors,
    }
    notes = _notes_on_rows(in_training.size, held_out.losses.size, repeats, spans)
    return conclude(
        training,
        chosen_metric.with_direction(in_training),
        scores,
        validation,
        method=method,
        is_shuffled=time is None and not scheme.is_forward,
        notes=notes + validation.notes,
        dropped=common.dropped(all_rows.complete),
        held_out=held_out,
    )


class _Assigned(NamedTuple):
    rows: Rows  # They have a column of parts.
    scheme: Folds | Splits
    spans: list[str]  # The first and last time of each part, if a count of folds went by time.


def _check_arguments(
    folds: Any, leaves_one_out: bool, groups: Any, stratify: Any, time: str | None
) -> None:
    if leaves_one_out and groups is not None:
        raise ValueError("to leave out one group at a time, pass the groups as folds=.")
    if stratify is not None:
        check_stratify(groups, time)
        if not isinstance(folds, int | np.integer):
            raise ValueError("stratify= needs folds to be a count.")


def _in_folds(
    rows: Rows,
    common: CommonRows,
    folds: Any,
    seed: int,
    groups: Any,
    stratify: Any,
    timing: Timing | None,
) -> _Assigned:
    # Folds that cut the rows in their order could otherwise fall outside the subset.
    is_in_order = timing is not None and isinstance(folds, int | np.integer)
    if is_in_order or (is_splitter(folds) and not has_fixed_positions(folds)):
        rows = common.within_subset(rows)
    if is_splitter(folds):
        table = in_memory(rows, "a splitter", "Give a count of folds.")
        time = timing.time if timing else None
        rows, splits = apply_splitter(table, folds, common.response(table), groups, time)
        return _Assigned(rows, splits, spans=[])
    strata = None
    if stratify is not None:
        rows, strata = strata_named(stratify, rows)
    rows, scheme, spans = choose_folds(rows, folds, seed, groups, timing, strata)
    check_refits(scheme.parts)
    return _Assigned(rows, scheme, spans)


def _notes_on_rows(total: int, held_out: int, repeats: float, spans: list[str]) -> list[str]:
    counted = f"Rows: {held_out:,}"
    if repeats != 1:
        counted += f", counting each about {repeats:.3g} times; SE allows for that"
    notes = [f"{counted}."]
    if spans:
        first = f"{spans[0]} ({total - held_out:,} usable rows)"
        folds = spans[1:] if len(spans) <= 13 else [*spans[1:4], "...", spans[-1]]
        notes.append(f"Time: first training {first}; folds {', '.join(folds)}.")
    return notes
