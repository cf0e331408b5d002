"""Separation: a direction in which some rows' classes gain for ever on others, and none loses.

As for `glm`, the iterations only suggest a direction, which counts once it has been checked against
every row. Here a row is paired with each class but its own, and values that agree to seven digits
count as tied.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask
from regress.models.glm.separation import best_direction, count_margins
from regress.models.multinom.newton import Iterate, Piece, curvature_of, pair_products

_TIED = 1e-7


class Separation(NamedTuple):
    direction: Array
    free: Array  # The changes in the coefficients that the other pairs do not resist, stacked.
    is_complete: bool  # Whether there are no other pairs.


def count_suspects(current: Iterate) -> Plan[Array]:
    """How many pairs are suspects, and how many of those the next step would still move."""

    def count(piece: Piece) -> Array:
        moving = _leads(current.step, piece) > 0.1
        suspects = _suspects(current, [], piece)
        return np.array([suspects.sum(), (suspects & moving).sum()])

    return ask(count, np.add)


def find_separation(current: Iterate) -> Plan[Separation | None]:
    """A separating direction leaves the pairs that are not suspects as they are.

    If the one tried spoils some suspects, they join the other pairs and the search goes on.
    """
    rank, classes = current.coefficients.shape
    rejected: list[Array] = []
    for _ in range(min(len(current.curvature), 50) + 1):
        products = yield from ask(partial(_other_products, current, rejected), np.add)
        values, vectors = np.linalg.eigh(curvature_of(products + products.T, classes))
        free = vectors[:, values <= 1e-13 * values[-1]]
        if not free.size:
            break
        # Each free direction is laid out as the coefficients are, with zeros for the first class.
        free = free.T.reshape(-1, classes - 1, rank)
        free = np.pad(free, ((0, 0), (1, 0), (0, 0))).swapaxes(1, 2)
        guesses = current.step, current.coefficients
        directions = [np.tensordot(np.tensordot(free, guess), free, axes=1) for guess in guesses]
        counts = yield from ask(partial(_count, directions), np.add)
        best = best_direction(counts)
        spoiled, unmoved, improved = counts[best].tolist()
        if not improved:
            break
        if not spoiled:
            return Separation(directions[best], free, not unmoved)
        rejected = [*rejected, directions[best]]
    return None


def _leads(coefficients: Array, piece: Piece) -> Array:
    """How far the linear predictor of each row's own class is above that of each class."""
    linear = np.dot(coefficients.T, piece.basis)
    return np.asarray(np.take_along_axis(linear, piece.codes[None], axis=0) - linear)


def _margins(direction: Array, piece: Piece) -> Array:
    """For each pair, 1 if the direction improves it for ever, -1 if it spoils it, or 0."""
    leads = _leads(direction, piece)
    rounding = _TIED * np.linalg.norm(direction) * np.linalg.norm(piece.basis, axis=0)
    return np.asarray(np.sign(leads) * (abs(leads) > rounding))


def _pairs(classes: int, piece: Piece) -> Array:
    return np.asarray((np.arange(classes)[:, None] != piece.codes) & (piece.weights > 0))


def _suspects(current: Iterate, rejected: list[Array], piece: Piece) -> Array:
    """The pairs whose other class is all but ruled out, or is on its way to that."""
    is_suspect = (_leads(current.coefficients, piece) > 16) | (_leads(current.step, piece) > 0.1)
    for direction in rejected:
        is_suspect &= _margins(direction, piece) >= 0
    return np.asarray(is_suspect & _pairs(len(is_suspect), piece))


def _other_products(current: Iterate, rejected: list[Array], piece: Piece) -> Array:
    classes = current.coefficients.shape[1]
    is_other = _pairs(classes, piece) & ~_suspects(current, rejected, piece)
    directions = piece.basis / np.maximum(np.linalg.norm(piece.basis, axis=0), 1e-300)
    return pair_products(directions, np.arange(classes)[:, None] == piece.codes, is_other)


def _count(directions: list[Array], piece: Piece) -> Array:
    """For each direction, the pairs that it spoils, leaves alone and improves."""
    pairs = _pairs(directions[0].shape[1], piece)
    signs = [_margins(direction, piece)[pairs] for direction in directions]
    return count_margins(signs)
