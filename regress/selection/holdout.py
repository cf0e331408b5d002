"""`compare`: fit on the training rows, choose by validation, report test."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from regress.data.block import Rows
from regress.data.parts import assign_parts, in_part
from regress.data.passes import ask
from regress.data.sources import snapshot_of
from regress.errors import DataError, checks_keywords
from regress.models.spec import Spec
from regress.selection.comparison import Comparison
from regress.selection.contest import Contest
from regress.selection.judging import Verdicts, merge_verdicts
from regress.selection.splitting import DEFAULT_SIZES, checked_sizes
from regress.selection.training import train as train_group

_PARTS = ["Training", "Validation", "Test"]


@checks_keywords
def compare(
    models: Any,
    data: Any = None,
    *,
    train: Any = None,
    validation: Any = None,
    test: Any = None,
    metric: Any = None,
    higher_is_better: bool | None = None,
    sizes: Sequence[float] = DEFAULT_SIZES,
    seed: int = 0,
    shuffle: bool = True,
    groups: Any = None,
    weights: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Comparison:
    """Fit each model to the training rows, choose by the validation rows, and report the test.

    `models` is a list of formulas or fits, or a dict of them by name; a fit is refitted with its
    own settings. Give `data` with the options of `split`, or else `train`, `validation` and
    perhaps `test`. `metric` is "rmse" (the default), "mse", "mae", "r2", "zero_one", "log_loss"
    (the default if every model is binomial) or a function of the responses and the predictions.
    A function's direction is found by scoring perfect predictions or by `higher_is_better`.

    >>> compare(["price ~ 1", "price ~ livingArea", "price ~ ."], houses).best
    'price ~ .'
    """
    frames = [frame for frame in (train, validation, test) if frame is not None]
    if (data is None and (train is None or validation is None)) or (data is not None and frames):
        raise ValueError("give either data, or train and validation (and perhaps test).")
    if frames and (sizes is not DEFAULT_SIZES or seed or not shuffle or groups is not None):
        raise ValueError("sizes, seed, shuffle and groups are for splitting data; these are split.")
    if len(checked_sizes(sizes)) > len(_PARTS):
        raise ValueError("sizes takes training, validation and perhaps test: at most three.")
    sources = [snapshot_of(frame) for frame in frames or [data]]
    contest = Contest(models, sources[0], metric, higher_is_better, weights, env)
    if frames and contest.spec.per_row_values() and not _labels_tell_apart(sources, contest.spec):
        contest.spec.check_portable("compare")
    sources = [rows.select(contest.columns) for rows in sources]
    with sources[0].using_cores():
        if frames:
            sources, count = contest.common_rows(sources, sources[0])
            training = sources[0]
        else:
            dealt = assign_parts(sources[0], sizes, seed, shuffle, groups)[0]
            sources, count = contest.common_rows([dealt], dealt.where(partial(in_part, 0)))
            training = sources[0].where(partial(in_part, 0))
        trained = [train_group(group, training) for group in contest.groups]
        judge = contest.judge(trained)
        verdicts: Verdicts = {}
        for part, rows in enumerate(sources):
            judging = partial(judge.as_part, part if frames else None)
            verdicts |= rows.run(ask(judging, merge_verdicts, contest.width))
    scores, counts = {}, {}
    for part, name in enumerate(_PARTS[: len(frames or sizes)]):
        if part not in verdicts or not verdicts[part].losses.size:
            raise DataError(f"no {name.lower()} row is complete for every model.")
        scores[name] = contest.metric.score(verdicts[part].losses)
        counts[name.lower()] = verdicts[part].losses.size
    contest.metric = contest.metric.with_direction(verdicts[0].losses)
    headline = [
        f"{contest.metric.label} of {contest.scale}; the best is chosen by validation.",
        f"Rows: {', '.join(f'{size:,} {name}' for name, size in counts.items())}.",
    ]
    dropped = count - sum(verdict.complete for verdict in verdicts.values())
    return contest.result(scores, trained, headline, dropped, verdicts)


def _labels_tell_apart(sources: list[Rows], spec: Spec) -> bool:
    """Values for each row can follow the rows into separate frames only by unique labels."""
    indexes: list[Any] = [getattr(rows, "given_index", None) for rows in sources]
    are_labelled = all(isinstance(values, pd.Series) for values in spec.per_row_values().values())
    has_labels = all(index is not None for index in indexes)
    return bool(are_labelled and has_labels and indexes[0].append(indexes[1:]).is_unique)
