"""From a function that predicts one model frame to predictions for any table, lazy or not."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import Block, Rows
from regress.data.export import result_column
from regress.data.stream import Stream
from regress.data.table import Table
from regress.design.design import Design
from regress.errors import DataError, check_choice, warn
from regress.transforms.inverses import INVERSES, invertible, unwrapped
from regress.transforms.variables import ModelFrame, warn_beyond_range


@dataclass(frozen=True)
class PredictOptions:
    """The options of `Fit.predict`, checked."""

    interval: str | None = None
    level: float = 0.95
    new_levels: str = "error"
    aliased: str = "missing"
    type: str = "response"
    threshold: float | None = None

    def __post_init__(self) -> None:
        check_choice("interval", self.interval, (None, "confidence", "prediction"))
        check_choice("new_levels", self.new_levels, ("error", "average", "missing"))
        check_choice("aliased", self.aliased, ("missing", "minimum_norm", "zero"))
        check_choice("type", self.type, ("response", "link", "original", "class"))
        if self.type == "class" and self.interval:
            raise ValueError("a class has no interval. Ask for the interval of its probability.")
        if self.threshold is not None and self.type != "class":
            raise ValueError('threshold= chooses between two classes, so it needs type="class".')
        is_share = isinstance(self.threshold, Real) and 0 <= self.threshold <= 1
        if self.threshold is not None and not is_share:
            raise ValueError(f"threshold must be from 0 to 1; got {self.threshold!r}.")
        if self.interval:
            check_level(self.level)


# A comparison must score every row. So an unseen level gets the average of the known ones, and a
# row that collinear columns cannot determine gets the minimum-norm prediction.
FOR_SCORING = PredictOptions(new_levels="average", aliased="minimum_norm")


def check_level(level: float) -> None:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must lie between 0 and 1, as in 0.95; got {level!r}.")


class Predictions(NamedTuple):
    """Each array has a column for each row of a model frame."""

    values: Array  # A row of predictions and any bounds; or a row for each model, or each class.
    unseen: Array | None = None  # Which rows have a level that training never met.
    undetermined: Array | None = None  # For each model, the rows that it cannot determine.


Predict = Callable[[ModelFrame], Predictions]


class Predictor(NamedTuple):
    """What a comparison needs of some fits. It holds no rows, so it can be sent to a worker."""

    members: Sequence[int]  # The numbers of the models whose predictions it gives, in order.
    design: Design
    predict: Predict
    # The response on the scale of the predictions, and any weights.
    observe: Callable[[ModelFrame], tuple[Array, Array | None]]
    classes: Sequence[str] = ()  # Those of a single model, if it predicts their probabilities.


class Results(NamedTuple):
    """What `predict` and `augment` call their columns."""

    alone: Sequence[Hashable] = ("fit",)
    beside_data: Sequence[str] = (".fitted",)
    labels: Array | None = None  # If the numbers are positions among these.


WITH_BOUNDS = Results(("fit", "lwr", "upr"), (".fitted", ".lower", ".upper"))


def in_original_units(design: Design, values: Array) -> Array:
    """A row of predictions, and any two of bounds, through the inverse of the response."""
    assert design.formula.response is not None
    found = invertible(design.formula.response, design.variables.env)
    inner = found[1] if found else unwrapped(design.formula.response)
    if inner.kind != "name":
        raise DataError(
            f'type="original" cannot undo {design.formula.response_label}. The response must be '
            f"a column, or one of {', '.join(INVERSES)} of a column."
        )
    if found is None:
        return values
    with np.errstate(over="ignore"):
        original = INVERSES[found[0]](values)
    if found[0] == "sqrt" and len(values) > 1:  # The squares of an interval around zero start at 0.
        original[1:].sort(axis=0)
        original[1, (values[1] < 0) & (values[2] > 0)] = 0
    return original


def predict_table(design: Design, predict: Predict, options: PredictOptions, table: Table) -> Array:
    """A column for each row of the table, with NaN where there is no prediction."""

    def predict_block(block: Block) -> tuple[Array, int, int, set[str]]:
        frame = design.for_prediction.frame(block)
        values, unseen, undetermined = predict(frame)
        undefined = int(np.count_nonzero(np.isnan(values[0])))
        if unseen is not None and options.new_levels == "missing":
            values[:, unseen] = np.nan
        lost = 0
        if undetermined is not None and options.aliased == "missing":
            lost = int(np.count_nonzero(undetermined[0] & ~np.isnan(values[0])))
            values[:, undetermined[0]] = np.nan
        return frame.spread(values), lost, undefined, design.predictors.beyond_range(block)

    values, lost, undefined, beyond_range = zip(*table.map(predict_block, design.layout.work_width))
    warn_beyond_range(set().union(*beyond_range))
    if sum(undefined):
        warn(
            f"the link gives no mean for {sum(undefined):,} of these rows, which are given as NaN."
        )
    if sum(lost):
        cause = "the fit's columns are collinear and"
        if design.effects:
            cause = "the fit's levels are not all linked, or its columns are collinear, so it"
        warn(
            f"{cause} cannot determine {sum(lost):,} of these rows, "
            'which are given as NaN. Pass aliased="minimum_norm" for the most cautious number, or '
            'aliased="zero" for the one that R gives.'
        )
    joined = np.asarray(values[0] if len(values) == 1 else np.concatenate(values, axis=1))
    if design.predictors.looks_back and table.size and np.isnan(joined[0]).all():
        warn(
            "no row has all its lags, so every prediction is NaN. Lags are looked up in the data "
            "that is given: put the new rows together with the earlier ones that they need."
        )
    return joined


def lazily(
    needed: list[str],
    compute: Callable[[Table], Array],
    names: list[str],
    rows: Stream,
    keep_columns: bool,
    labels: Array | None = None,
) -> Any:
    """A lazy frame of the stream's own kind, with what `compute` gives for each chunk."""
    return rows.map_lazily(lambda chunk: compute(chunk.select(needed)), names, keep_columns, labels)


def encode_rows(design: Design, new_levels: str, rows: Rows) -> Any:
    """The model matrix, with NaN throughout a row that has a missing value."""

    def encode_block(block: Block) -> Array:
        frame = design.predictors.frame(block)
        matrix, unseen = design.encode(frame, refuse_unseen=new_levels == "error")
        columns = matrix.to_array()
        if unseen is not None and new_levels == "missing":
            columns[:, unseen] = np.nan
        return frame.spread(columns)

    def encode(table: Table) -> Array:
        return table.collect(encode_block, design.layout.width)

    if isinstance(rows, Stream):
        return lazily(
            design.predictors.needed, encode, design.layout.names, rows, keep_columns=False
        )
    assert isinstance(rows, Table)
    return pd.DataFrame(encode(rows).T, index=rows.index, columns=design.layout.names, copy=False)


def predict_rows(
    design: Design,
    compute: Callable[[Table], Array],
    results: Results,
    rows: Rows,
    keep_columns: bool,
) -> Any:
    """The result of `predict` or, if it keeps the data's columns, of `augment`."""
    names, labels = results.beside_data if keep_columns else results.alone, results.labels
    if isinstance(rows, Stream):
        return lazily(
            design.for_prediction.needed, compute, list(map(str, names)), rows, keep_columns, labels
        )
    assert isinstance(rows, Table)
    values = compute(rows)
    if keep_columns:
        return rows.with_results(dict(zip(results.beside_data, values)), labels)
    if len(names) > 1:
        return pd.DataFrame(values.T, index=rows.index, columns=list(names), copy=False)
    column = result_column("pandas", values[0], labels)
    return pd.Series(column, index=rows.index, name=names[0], copy=False)
