"""`cross_validate`: every row is predicted by models that never saw it."""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from regress.data.block import Rows
from regress.data.parts import assign_folds, number_rows
from regress.data.passes import ask
from regress.data.sources import snapshot_of
from regress.data.threads import progress
from regress.errors import DataError, checks_keywords
from regress.limits import MAX_REFITS
from regress.models.linear import LinearFit
from regress.selection.comparison import Comparison
from regress.selection.contest import Contest
from regress.selection.judging import TRAINING, Judge, Verdict, merge_verdicts
from regress.selection.training import Placed, Trained, held_out_predictors, refit, train
from regress.transforms.variables import ModelFrame


@checks_keywords
def cross_validate(
    models: Any,
    data: Any,
    *,
    folds: Any = 10,
    seed: int = 0,
    groups: Any = None,
    metric: Any = None,
    higher_is_better: bool | None = None,
    weights: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Comparison:
    """Compare models by cross-validation; `models` and `metric` are as for `compare`.

    `folds` is a count, "loo" for leave-one-out, a column's name or a label for each row. `groups`
    keeps each group in one fold. Validation pools all the held-out errors, but averages a
    function of your own over the folds. SE is the standard
    error of the folds' scores. Training, and `fits`, are those of all the rows.

    >>> cross_validate(["price ~ livingArea + age + heating"], houses, folds="loo").table.round()
                                        Training  Validation      SE
    price ~ livingArea + age + heating   68275.0     68522.0  2629.0
    """
    is_loo = isinstance(folds, str) and folds in ("loo", "LOO")
    if is_loo and groups is not None:
        raise ValueError("to leave out one group at a time, pass the groups as folds=.")
    rows = snapshot_of(data)
    contest = Contest(
        models,
        rows,
        metric,
        higher_is_better,
        weights,
        env,
        folds if isinstance(folds, str) else None,
    )
    rows = rows.select(contest.columns)
    with rows.using_cores():
        dealt, _, parts = (
            (*number_rows(rows), 1) if is_loo else assign_folds(rows, folds, seed, groups)
        )
        _check_refits(parts)
        (rows,), count = contest.common_rows([dealt], dealt)
        trained = [train(group, rows, parts) for group in contest.groups]
        judge = (
            _loo_judge(contest, trained, rows, count)
            if is_loo
            else _fold_judge(contest, trained, rows, parts)
        )
        judging = judge.leave_one_out if is_loo else judge.folds
        verdicts = rows.run(ask(judging, merge_verdicts, contest.width // 2))
    training, metric = verdicts.pop(TRAINING), contest.metric
    verdicts = {fold: verdict for fold, verdict in sorted(verdicts.items()) if verdict.losses.size}
    if (verdicts[0].losses.size if is_loo and verdicts else len(verdicts)) < 2:
        raise DataError("fewer than two folds have rows that are complete for every model.")
    pooled = reduce(Verdict.merge, verdicts.values())
    scores = {"Training": metric.score(training.losses), "Validation": metric.score(pooled.losses)}
    notes = []
    if is_loo:
        if metric.own is not None:
            metric.check_scores_one_row(pooled.losses)
        scores["SE"] = metric.error_across_rows(pooled.losses)
    else:
        by_fold = np.array([metric.score(verdict.losses) for verdict in verdicts.values()])
        if metric.own is not None:
            # Pooling would mix predictions from different fits, which spoils a score of ranks.
            is_defined = ~np.isnan(by_fold).all(axis=1)
            if np.count_nonzero(is_defined) < 2:
                raise DataError("the metric is undefined in nearly every fold. Use fewer folds.")
            if not is_defined.all():
                notes.append(
                    f"The metric is undefined in {np.count_nonzero(~is_defined)} of the folds, "
                    "which are left out."
                )
            by_fold = by_fold[is_defined]
            scores["Validation"] = by_fold.mean(axis=0)
        with np.errstate(invalid="ignore"):
            scores["SE"] = by_fold.std(axis=0, ddof=1) / np.sqrt(len(by_fold))
    contest.metric = metric = metric.with_direction(training.losses)
    method = "leave-one-out" if is_loo else f"{len(verdicts)}-fold"
    headline = [
        f"{metric.label} of {contest.scale}; the best is chosen by {method} cross-validation.",
        f"Rows: {pooled.losses.size:,}.",
        *notes,
    ]
    return contest.result(scores, trained, headline, count - pooled.complete, verdicts)


def _fold_judge(contest: Contest, trained: list[Trained], rows: Rows, folds: int) -> Judge:
    by_fold: dict[int, list[Placed]] = {fold: [] for fold in range(folds)}
    with progress(folds * len(trained), "fold") as bar:
        for each in trained:
            for fold, placed in enumerate(held_out_predictors(each, rows, folds)):
                by_fold[fold] += placed
                bar.update()
    return contest.judge(trained, by_fold=by_fold)


def _loo_judge(contest: Contest, trained: list[Trained], rows: Rows, count: int) -> Judge:
    shortcuts: dict[int, LinearFit] = {}
    refits: dict[tuple[int, int], list[int]] = {}  # By row and group, the members to refit.
    for number, each in enumerate(trained):
        for at, (fit, can_share) in enumerate(zip(each.fits, each.can_share())):
            if can_share and isinstance(fit, LinearFit):
                shortcuts[each.group.places[at]] = detached = fit.detached()
                alone = fit.run(
                    "leave-one-out", ask(partial(_self_determined, detached), list.__add__)
                )
            else:
                _check_refits(count)
                alone = fit.run("leave-one-out", ask(_every_row, list.__add__))
            for row in alone:
                refits.setdefault((row, number), []).append(at)
    _check_refits(len({row for row, _ in refits}))
    by_row: dict[int, list[Placed]] = {}
    with progress(len(refits), "fit") as bar:
        for (row, number), ats in refits.items():
            by_row.setdefault(row, []).extend(refit(trained[number].group, ats, rows, row))
            bar.update()
    return contest.judge(trained, by_fold=by_row, shortcuts=shortcuts)


def _self_determined(fit: LinearFit, frame: ModelFrame) -> list[int]:
    """The rows whose leverage is too near one for the shortcut: without them the model changes."""
    rows = fit.working(frame)
    leverage = fit.solution.leverage(rows.matrix) * rows.weights
    return list(np.asarray(frame.parts)[leverage > 1 - 1e-6].tolist())


def _every_row(frame: ModelFrame) -> list[int]:
    return list(np.asarray(frame.parts).tolist())


def _check_refits(count: int) -> None:
    if count > MAX_REFITS:
        raise DataError(
            f"this would refit a model {count:,} times; the limit is {MAX_REFITS:,}. "
            "Use fewer folds, such as folds=10."
        )
