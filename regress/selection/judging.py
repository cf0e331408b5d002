"""One pass that scores every model on the same rows, in the same units."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.block import PART, Block
from regress.models.linear import LinearFit
from regress.models.predictor import encode, linear_predictor
from regress.selection.metrics import Losses, Metric
from regress.selection.training import Placed


class Verdict(NamedTuple):
    losses: Losses
    averaged: int  # Rows with a level that some model had not seen.
    complete: int  # Rows for which every model has a prediction, even if their weight is zero.
    undetermined: Array  # For each model, the rows that its collinear columns cannot determine.

    def merge(self, other: "Verdict") -> "Verdict":
        counts = self.averaged + other.averaged, self.complete + other.complete
        return Verdict(
            self.losses.merge(other.losses), *counts, self.undetermined + other.undetermined
        )


Verdicts = dict[int, Verdict]
TRAINING = -1


def merge_verdicts(left: Verdicts, right: Verdicts) -> Verdicts:
    return left | {part: left[part].merge(v) if part in left else v for part, v in right.items()}


@dataclass
class _Sheet:
    """Each model's predictions for a block, beside the responses."""

    predicted: Array
    y: Array
    weights: Array | None
    averaged: Array
    undetermined: Array  # A row for each model.

    def __getitem__(self, rows: Array) -> "_Sheet":
        weights = None if self.weights is None else self.weights[rows]
        return _Sheet(
            self.predicted[:, rows],
            self.y[rows],
            weights,
            self.averaged[rows],
            self.undetermined[:, rows],
        )


@dataclass(frozen=True)
class Judge:
    metric: Metric
    inverses: list[Callable[[Array], Array] | None]
    final: list[Placed]
    by_fold: Mapping[int, list[Placed]] = field(default_factory=dict)
    # For leave-one-out: the fits, by place, whose held-out errors follow from their leverages.
    shortcuts: Mapping[int, LinearFit] = field(default_factory=dict)

    def as_part(self, part: int | None, block: Block) -> Verdicts:
        """The final fits on a block of one part or, if none is given, on each part that it has."""
        pieces = _by_part(block) if part is None else [(part, block)]
        return {at: self._verdict(self._sheet(self.final, rows)) for at, rows in pieces}

    def folds(self, block: Block) -> Verdicts:
        verdicts = self.as_part(TRAINING, block)
        for fold, rows in _by_part(block):
            verdicts[fold] = self._verdict(self._sheet(self.by_fold[fold], rows))
        return verdicts

    def leave_one_out(self, block: Block) -> Verdicts:
        sheet = self._sheet(self.final, block)
        training = self._verdict(
            _Sheet(
                sheet.predicted.copy(), sheet.y, sheet.weights, sheet.averaged, sheet.undetermined
            )
        )
        for place, fit in self.shortcuts.items():
            frame = fit.design.variables.frame(block)
            rows = fit.working(frame)
            leverage = fit.solution.leverage(rows.matrix) * rows.weights
            with np.errstate(all="ignore"):
                left_out = rows.linear - rows.residuals * leverage / (1 - leverage)
            sheet.predicted[place] = frame.spread(self._back(place, left_out))
        parts = np.asarray(block.columns[PART])
        for row in np.flatnonzero(np.isin(parts, list(self.by_fold))).tolist():
            placed = self.by_fold[int(parts[row])]
            own = self._sheet(placed, block.slice(row, row + 1))
            places = [place for each in placed for place in each.places]
            sheet.predicted[places, row] = own.predicted[places, 0]
            sheet.averaged[row] = own.averaged[0]
            sheet.undetermined[places, row] = own.undetermined[places, 0]
            if 0 in places:
                sheet.y[row] = own.y[0]
        return {TRAINING: training, 0: self._verdict(sheet, row_spread=True)}

    def _sheet(self, placed: list[Placed], block: Block) -> _Sheet:
        count = len(self.inverses)
        sheet = _Sheet(
            np.empty((count, block.size)),
            np.zeros(0),
            None,
            np.zeros(block.size, bool),
            np.zeros((count, block.size), bool),
        )
        for places, predictor in placed:
            design = predictor.design
            frame = design.variables.frame(block)
            matrix, unseen = encode(design, frame)
            linear = linear_predictor(design, frame, matrix, predictor.coefficients)
            values = frame.spread(predictor.mean(linear))
            for place, row in zip(places, values):
                if self.inverses[place]:
                    row[:] = self._back(place, row)
            if places == list(range(count)):
                sheet.predicted = values
            else:
                sheet.predicted[places] = values
            for place, aliasing in zip(places, predictor.aliasing):
                if aliasing is not None:
                    sheet.undetermined[place] = frame.spread(aliasing.undetermined(matrix)) == 1
            if unseen is not None:
                sheet.averaged |= frame.spread(unseen) == 1
            if 0 in places:
                y, weights = predictor.observe(design, frame)
                sheet.y = np.array(frame.spread(self._back(0, y)))
                sheet.weights = None if weights is None else frame.spread(weights)
        return sheet

    def _back(self, place: int, values: Array) -> Array:
        inverse = self.inverses[place]
        with np.errstate(over="ignore"):
            return values if inverse is None else inverse(values)

    def _verdict(self, sheet: _Sheet, row_spread: bool = False) -> Verdict:
        unscored = np.isnan(sheet.predicted.min(axis=0))
        used = ~unscored if sheet.weights is None else ~unscored & (sheet.weights > 0)
        if not used.all():
            sheet = sheet[np.flatnonzero(used)]
        losses = self.metric.summarise(sheet.y, sheet.weights, sheet.predicted, row_spread)
        return Verdict(
            losses,
            int(sheet.averaged.sum()),
            int((~unscored).sum()),
            np.array([np.count_nonzero(row) for row in sheet.undetermined]),
        )


def _by_part(block: Block) -> Iterator[tuple[int, Block]]:
    parts = np.asarray(block.columns[PART])
    order = np.argsort(parts, kind="stable")
    ordered, start = block.take(order), 0
    for part, count in enumerate(np.bincount(parts).tolist()):
        if count:
            yield part, ordered.slice(start, start + count)
            start += count
