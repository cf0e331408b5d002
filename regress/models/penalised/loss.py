"""What the tuning and the fit need of each family's loss, and what they get back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.parts import Folds
from regress.data.passes import Plan, ask
from regress.design.classes import Classes
from regress.linalg.factorise import Problem, factorise
from regress.linalg.standardise import Scales
from regress.linalg.triangle import Triangle, householder
from regress.models.shared_triangles import training_triangles


class Path(NamedTuple):
    penalties: Array
    coefficients: Array  # For each penalty, those of the constant and then of each column.
    units: Array  # In which each slope is penalised.

    @staticmethod
    def of(penalties: Array, coefficients: Array, scales: Scales) -> "Path":
        units = np.ones(coefficients.shape[1] - 1)
        units[scales.varying] = scales.units
        return Path(penalties, coefficients, units)


class HeldOut(NamedTuple):
    """One fold's weight, and its mean error at each penalty."""

    weight: float
    errors: Array


class Loss(ABC):
    """A family's loss on the training rows, which may have been assigned to folds."""

    classes: Classes | None = None
    root: Array | None = None  # If the cross-products of this can stand in for the rows.
    tuned_path: Path | None = None  # That of all the rows, if scoring the folds has found it.
    is_degenerate = False  # Whether the response never leaves one class, or zero.

    @abstractmethod
    def grid(self) -> Array:
        """The falling penalties to choose from, unless the user gives some."""

    @abstractmethod
    def path(self, penalties: Array) -> Path: ...

    @abstractmethod
    def minimum(self, penalty: float) -> tuple[Array, float]:
        """The coefficients and the training error."""

    @abstractmethod
    def held_out(self, penalties: Array) -> list[HeldOut]:
        """The errors of each fold that can be scored, when the path is fitted without it."""


def approach(grid: Array, penalty: float) -> Array:
    """A few penalties that lead down to this one, each a good start for the next."""
    return np.append(grid[grid > penalty][::4], penalty)


def roots_by_part(width: int, size: float, parts: int) -> Plan[list[Array]]:
    """For each part, an array with the cross-products of its problems, whose first column is 1.

    That is their triangle or, if columns outnumber rows, just the weighted rows.
    """
    if size > width:
        return [each.root for each in (yield from factorise(width, size, True, parts))]

    def weighted_rows(problem: Problem) -> list[tuple[Array, Array]]:
        matrix, weights, own = problem
        rows = matrix.to_array().T
        own = np.zeros(len(rows)) if own is None or parts == 1 else own
        return [(rows if weights is None else rows * np.sqrt(weights)[:, None], own)]

    blocks = yield from ask(weighted_rows, list.__add__)
    return [np.concatenate([rows[own == part] for rows, own in blocks]) for part in range(parts)]


def merged(roots: Sequence[Array]) -> Array:
    rows = roots[0] if len(roots) == 1 else np.concatenate(roots)
    return householder(rows.T.copy()) if len(rows) > rows.shape[1] else rows


def usable_folds(folds: Folds, roots: list[Array]) -> dict[int, list[Array]]:
    """For each fold that has rows and leaves some, the roots of those."""
    sizes = np.array([root[:, 0].any() for root in roots], np.intp)

    def trained(fold: int) -> list[int]:
        return list(np.flatnonzero(folds.is_training(fold, np.arange(len(roots)))))

    usable = [fold for fold in folds.held_out if sizes[fold] and sizes[trained(fold)].any()]
    if sum(map(len, roots)) <= roots[0].shape[1]:
        return {fold: [roots[at] for at in trained(fold)] for fold in usable}
    triangles = training_triangles(folds, list(map(Triangle, roots, sizes)))
    return {fold: [triangles[fold].root] for fold in usable}


def training_weights(folds: Folds, fold: int | None, weights: Array, parts: Array | None) -> Array:
    if fold is None or parts is None:
        return weights
    return np.asarray(weights * folds.is_training(fold, parts))
