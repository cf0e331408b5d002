"""One pass that scores every model on the same rows, in the same units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.block import PART, Block
from regress.data.columns import Factor
from regress.data.groups import group_keys
from regress.data.parts import Folds
from regress.design.classes import Classes
from regress.design.design import Design
from regress.errors import DataError
from regress.models.prediction import Predictor
from regress.selection.metrics import Losses, Metric, Scoring
from regress.selection.splitters import Splits
from regress.transforms.inverses import Inverse
from regress.transforms.variables import ModelFrame

VALIDATION = 1
ALL_ROWS = -1  # The number under which a cross-validation scores the fits to all the rows.


class Scored(NamedTuple):
    """The losses of some rows, and what the footer of a comparison says about them."""

    losses: Losses
    complete: int  # The rows that every model predicts, even those whose weight is zero.
    unseen: int  # The rows with a level that some model had not met.
    undetermined: Array  # For each model, the rows that its collinear columns cannot determine.
    beyond_range: set[str]
    of_new_class: int  # The rows of a class that some model had not met.
    # These are by model. Another model's predictions stand in for those that failed.
    failures: dict[int, Exception]

    def merge(self, other: "Scored") -> "Scored":
        return Scored(
            self.losses.merge(other.losses),
            self.complete + other.complete,
            self.unseen + other.unseen,
            self.undetermined + other.undetermined,
            self.beyond_range | other.beyond_range,
            self.of_new_class + other.of_new_class,
            other.failures | self.failures,
        )


def merge_parts(left: dict[int, Scored], right: dict[int, Scored]) -> dict[int, Scored]:
    return left | {part: left[part].merge(s) if part in left else s for part, s in right.items()}


class _BlockPredictions:
    """Each model's predictions for a block, beside the responses, as predictors fill them in."""

    def __init__(self, inverses: list[Inverse | None], classes: Classes | None, size: int) -> None:
        self.inverses, self.classes = inverses, classes
        # With `classes`, each model has a row for each of them, and y is a position among them.
        shape = (len(classes.names), size) if classes else (size,)
        self.values, self.y = np.full((len(inverses), *shape), np.nan), np.empty(size)
        self.of_new_class = np.zeros(size, bool)
        self.weights: Array | None = None
        self.unseen = np.zeros(size, bool)
        self.undetermined = np.zeros((len(inverses), size), bool)
        self.beyond_range: set[str] = set()
        self.is_incomplete = np.zeros(size, bool)
        self.failures: dict[int, Exception] = {}

    def fill(self, predictors: list[Predictor], block: Block, start: int = 0) -> None:
        rows = slice(start, start + block.size)
        has_responses = False
        for members, design, predict, observe, own_classes in sorted(predictors, key=_first_member):
            try:
                frame = design.variables.frame(block)
                values, unseen, undetermined = predict(frame)
            except Exception as error:  # An outside estimator may raise anything.
                self.failures |= dict.fromkeys(members, error)
                continue
            if self.classes:
                self._fill_classes(members[0], own_classes, design, frame, values, rows)
            else:
                for member, own in zip(members, frame.spread(values)):
                    self.values[member, rows] = self._on_common_scale(member, own)
            if unseen is not None:
                self.unseen[rows] |= frame.spread(unseen) == 1
            if undetermined is not None:
                self.undetermined[members, rows] = frame.spread(undetermined) == 1
            self.beyond_range |= design.variables.beyond_range(block)
            if not has_responses:  # The first model says what the responses are.
                y, weights = observe(frame)
                if not self.classes:
                    self.y[rows] = frame.spread(self._on_common_scale(members[0], y))
                if weights is not None and self.weights is None:
                    self.weights = frame.spread(weights)
            has_responses = True
            if frame.kept is not None:
                self.is_incomplete[rows] |= ~frame.mask()

    def _fill_classes(
        self,
        member: int,
        own: Sequence[str],
        design: Design,
        frame: ModelFrame,
        values: Array,
        rows: slice,
    ) -> None:
        """A model gives no probability to a class that its training rows lacked."""
        assert self.classes is not None
        label, count = design.formula.response_label, len(self.classes.names)
        if len(values) < len(own):  # A binomial model gives only the second class's.
            if count > 2:
                raise DataError(
                    f"{label} has {count} classes, so a binomial model cannot be compared."
                )
            values = np.array([1 - values[0], values[0]])
        places = self.classes.codes(label, Factor(np.arange(len(own)), tuple(own), "text"))
        common = np.zeros((count + 1, frame.size))
        common[places] = values
        y = self.classes.codes(label, frame.values[label])
        if (y == count).any() and (frame.weights is None or frame.weights[y == count].any()):
            raise DataError(
                f"the classes of {label} differ between training parts. Make it a column."
            )
        self.values[member, :, rows], self.y[rows] = frame.spread(common[:-1]), frame.spread(y)
        self.of_new_class[rows] |= frame.spread(~np.isin(y, places)) == 1

    def _on_common_scale(self, member: int, values: Array) -> Array:
        if (inverse := self.inverses[member]) is None:
            return values
        with np.errstate(over="ignore"):
            return inverse(values)

    def score(
        self, metric: Metric, needs_errors: bool = False, groups: Array | None = None
    ) -> Scored:
        is_complete = ~self.is_incomplete
        is_used = is_complete if self.weights is None else is_complete & (self.weights > 0)
        used = slice(None) if is_used.all() else is_used
        values = (self.values[:, -1] if self.values.shape[1:-1] == (2,) else self.values)[..., used]
        # A model that cannot predict some rows fails, since leaving them out would flatter it.
        has_gaps = np.isnan(values.min(axis=tuple(range(1, values.ndim)), initial=0))
        for member in np.flatnonzero(has_gaps).tolist():
            self.failures.setdefault(member, DataError("its prediction is undefined in some rows."))
        if has_gaps.all():
            values, used = values[..., :0], slice(0)
        elif has_gaps.any():
            values = values[np.where(has_gaps, has_gaps.argmin(), np.arange(len(values)))]
        weights = None if self.weights is None else self.weights[used]
        rows = Scoring(self.y[used], weights, values, groups if groups is None else groups[used])
        return Scored(
            metric.summarise(rows, needs_errors),
            complete=int(np.count_nonzero(is_complete)),
            unseen=int(np.count_nonzero(self.unseen[used])),
            undetermined=np.array([np.count_nonzero(row) for row in self.undetermined[:, used]]),
            beyond_range=set(self.beyond_range),
            of_new_class=int(np.count_nonzero(self.of_new_class[used])),
            failures=dict(self.failures),
        )


@dataclass(frozen=True)
class Scorer:
    """Each method scores one block, by part. `final` are the fits to all the training rows."""

    metric: Metric
    inverses: list[Inverse | None]
    final: list[Predictor]
    classes: Classes | None

    def holdout(self, part: int | None, groups: str | None, block: Block) -> dict[int, Scored]:
        """The block is all of one part or, if none is given, has the part of each row."""
        scored = {}
        for at, rows in _by_part(block) if part is None else [(part, block)]:
            keys = None if groups is None else group_keys("groups", rows.columns[groups], rows)
            scored[at] = self._predict(self.final, rows).score(self.metric, at == VALIDATION, keys)
        return scored

    def folds(
        self, scheme: Folds | Splits, by_fold: Mapping[int, list[Predictor]], block: Block
    ) -> dict[int, Scored]:
        scored = self.holdout(ALL_ROWS, None, block)
        held_out = scheme.held_out_of(block) if isinstance(scheme, Splits) else _by_part(block)
        for fold, rows in held_out:
            if fold in by_fold:  # The earliest part of a series is never held out.
                scored[fold] = self._predict(by_fold[fold], rows).score(self.metric)
        return scored

    def leave_one_out(
        self, shortcuts: list[Predictor], by_row: Mapping[int, list[Predictor]], block: Block
    ) -> dict[int, Scored]:
        predictions = self._predict(self.final, block)
        in_training = predictions.score(self.metric)
        predictions.fill(shortcuts, block)
        numbers = np.asarray(block.columns[PART])
        for row in np.flatnonzero(np.isin(numbers, list(by_row))).tolist():
            predictions.fill(by_row[int(numbers[row])], block.slice(row, row + 1), start=row)
        return {ALL_ROWS: in_training, 0: predictions.score(self.metric, needs_errors=True)}

    def _predict(self, predictors: list[Predictor], block: Block) -> _BlockPredictions:
        predictions = _BlockPredictions(self.inverses, self.classes, block.size)
        predictions.fill(predictors, block)
        return predictions


def _first_member(predictor: Predictor) -> int:
    return predictor.members[0]


def _by_part(block: Block) -> Iterator[tuple[int, Block]]:
    parts = np.asarray(block.columns[PART])
    ordered, start = block.take(np.argsort(parts, kind="stable")), 0
    for part, count in enumerate(np.bincount(parts).tolist()):
        if count:
            yield part, ordered.slice(start, start + count)
            start += count
