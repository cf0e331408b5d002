"""What the complete rows hold: their number, their weights and the levels of each factor."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from regress.data.columns import Factor
from regress.data.levels import LevelCounts
from regress.design.checks import check_level_limit
from regress.design.coding import Levels, Shape
from regress.transforms.contrasts import CONSTANT, Contrast, are_bins
from regress.transforms.values import Basis
from regress.transforms.variables import ModelFrame, Variables


class RowCounts(NamedTuple):
    complete: int
    dropped: int
    # The rest are about the complete rows whose weight is above zero.
    weighted: int
    total_weight: float
    total_log_weight: float
    least_weight: float
    greatest_weight: float
    filled: Mapping[str, int] = {}  # How many gaps of the complete rows were filled, by column.

    @staticmethod
    def of(frame: ModelFrame) -> "RowCounts":
        size, dropped, weights = frame.size, frame.block.size - frame.size, frame.weights
        if weights is None:
            return RowCounts(size, dropped, size, size, 0.0, 1.0, 1.0)
        positive = weights if weights.all() else weights[weights > 0]
        sums = float(positive.sum()), float(np.log(positive).sum())
        ends = float(positive.min(initial=np.inf)), float(positive.max(initial=0))
        return RowCounts(size, dropped, len(positive), *sums, *ends)

    def merge(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.complete + other.complete,
            self.dropped + other.dropped,
            self.weighted + other.weighted,
            self.total_weight + other.total_weight,
            self.total_log_weight + other.total_log_weight,
            min(self.least_weight, other.least_weight),
            max(self.greatest_weight, other.greatest_weight),
            {name: count + other.filled[name] for name, count in self.filled.items()},
        )

    @property
    def weights_vary(self) -> bool:
        return self.weighted < self.complete or self.least_weight < self.greatest_weight


class Counts(NamedTuple):
    rows: RowCounts
    factors: dict[str, LevelCounts]
    suffixes: dict[str, tuple[str, ...]]  # Those of the columns of each numeric variable.

    @staticmethod
    def of(variables: Variables, labels: Collection[str], frame: ModelFrame) -> "Counts":
        factors, suffixes, weights = {}, {}, frame.weights
        for label in labels:
            value = frame.values[label]
            if isinstance(value, Factor):
                factors[label] = check_level_limit(label, LevelCounts.of(value, weights))
            else:
                suffixes[label] = value.suffixes if isinstance(value, Basis) else ("",)
        rows = RowCounts.of(frame)
        if variables.filled:
            rows = rows._replace(filled=variables.count_filled(frame))
        return Counts(rows, factors, suffixes)

    def merge(self, other: "Counts") -> "Counts":
        factors = {
            label: check_level_limit(label, counts.merge(other.factors[label]))
            if label in other.factors
            else counts
            for label, counts in self.factors.items()
        }
        return Counts(self.rows.merge(other.rows), factors, self.suffixes)

    def shapes(self, contrasts: Mapping[str, Contrast]) -> dict[str, Shape]:
        """The levels in order, each factor with the contrasts chosen for it or else its default."""
        levels = {
            label: _levels(seen, contrasts.get(label)) for label, seen in self.factors.items()
        }
        return {**levels, **self.suffixes}


def _levels(counts: LevelCounts, chosen: Contrast | None) -> Levels:
    factor = counts.factor
    # R keeps both levels of a logical, so one that never varies is aliased and not an error.
    positions = counts.in_order(unused=factor.kind == "logical")
    names = tuple([factor.levels[at] for at in positions])
    weights = counts.weights.take(positions)
    shares = (weights / (weights.sum() or 1.0)).tolist()
    if len(names) == 1:
        return Levels(names, shares, Contrast(CONSTANT))
    default = "poly" if factor.kind == "ordered" and not are_bins(names) else "treatment"
    return Levels(names, shares, chosen or factor.contrast or Contrast(default))
