"""The receiver operating characteristic: how well scores rank positives above negatives."""

from typing import NamedTuple

import numpy as np

from regress.arrays import Array


class Roc(NamedTuple):
    """The shares of negatives and of positives above each threshold, from the highest down."""

    false_alarms: Array
    hits: Array

    @staticmethod
    def of(scores: Array, positives: Array, negatives: Array) -> "Roc":
        """Each row has some weight as a positive, and some as a negative."""
        order = np.argsort(-scores)
        last_of_ties = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
        sums = [
            np.append(0, np.cumsum(each[order])[last_of_ties]) for each in (negatives, positives)
        ]
        with np.errstate(invalid="ignore"):
            return Roc(*[each / each[-1] for each in sums])

    @property
    def area(self) -> float:
        """The chance that a positive outranks a negative, with a tie counting as half."""
        return float(np.diff(self.false_alarms) @ (self.hits[1:] + self.hits[:-1]) / 2)


def influence_on_area(scores: Array, positives: Array, negatives: Array) -> Array:
    """How much each row adds to the area under the curve, beyond its average."""
    ranks = np.unique(scores, return_inverse=True)[1]
    with np.errstate(invalid="ignore"):
        positives, negatives = positives / positives.sum(), negatives / negatives.sum()
    # The share of each class that lies below each row, with half of those that tie with it.
    sums = np.bincount(ranks, positives), np.bincount(ranks, negatives)
    positives_below, negatives_below = ((each.cumsum() - each / 2)[ranks] for each in sums)
    area = positives @ negatives_below
    return np.asarray(
        positives * (negatives_below - area) + negatives * (1 - positives_below - area)
    )
