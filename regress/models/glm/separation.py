"""Separation: a direction in which some rows are fitted ever better, and none any worse.

Nothing is concluded from the size of a coefficient or a deviance. The iterations only suggest a
direction; it counts once it has been checked against every row. Values that agree to eleven digits
count as tied.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, through
from regress.design.matrix import Matrix
from regress.linalg.aliasing import null_space
from regress.linalg.factorise import Problem
from regress.linalg.least_squares import solve
from regress.models.glm.irls import Irls, IrlsStep, Iterate
from regress.models.glm.likelihood import Point
from regress.transforms.variables import ModelFrame

_TIED = 1e-11


class Separation(NamedTuple):
    direction: Array
    unbounded: list[int]  # The columns whose coefficients the other rows do not determine.
    is_complete: bool  # Whether there are no other rows.


def margins(direction: Array, matrix: Matrix, open_ends: Array) -> Array:
    """For each row, 1 if the direction improves its fit for ever, -1 if it spoils it, or 0."""
    change = matrix.times(direction) * open_ends
    rounding = _TIED * matrix.magnitudes().times(abs(direction))
    return np.asarray(np.sign(change) * (abs(change) > rounding))


def count_margins(by_direction: list[Array]) -> Array:
    """For each direction, how many of its margins are spoiled, unmoved and improved."""
    return np.array([np.bincount((each + 1).astype(int), minlength=3) for each in by_direction])


def best_direction(counts: Array) -> int:
    """Of the directions that improve some rows, the one that spoils, then leaves, the fewest."""

    def rank(at: int) -> tuple[bool, int, int]:
        spoiled, unmoved, improved = counts[at].tolist()
        return not improved, spoiled, unmoved

    return min(range(len(counts)), key=rank)


def find_separation(
    irls: Irls, current: Iterate, step: IrlsStep, free: list[int], mean: float
) -> Plan[Separation | None]:
    """Look among the rows that are near the end of their range, or heading for it.

    A separating direction leaves all other rows as they are, so it lies in their null space. If
    the one tried spoils some of the suspects, they join the other rows and the search goes on.
    """
    likelihood, design = irls.likelihood, irls.design
    rejected: list[Array] = []

    def suspects(rejected: list[Array], frame: ModelFrame) -> tuple[Point, Array]:
        """The rows, and the open end of each suspect among them."""
        point = likelihood.at(design, frame, current.coefficients, weighting=current.weighting)
        ends, fitted = likelihood.open_ends(point.observed.y), likelihood.mean(point.linear)
        is_near = np.where(ends < 0, fitted < mean / 100, 1 - fitted < (1 - mean) / 100)
        is_leaving = (
            ends * point.matrix.times(step.change) > np.minimum(abs(point.residuals), 1) / 2
        )
        ends *= (is_near | is_leaving) & (point.observed.weights > 0)
        for direction in rejected:
            ends *= margins(direction, point.matrix, ends) >= 0
        return point, ends

    def other_rows(rejected: list[Array], frame: ModelFrame) -> Problem:
        point, ends = suspects(rejected, frame)
        is_other = (ends == 0) & (point.observed.weights > 0)
        return Problem(point.matrix.beside(np.zeros(frame.size)), 1.0 * is_other)

    def count(rejected: list[Array], directions: list[Array], frame: ModelFrame) -> Array:
        """For each direction, the suspects that it spoils, leaves alone and improves."""
        point, ends = suspects(rejected, frame)
        signs = [margins(direction, point.matrix, ends)[ends != 0] for direction in directions]
        return count_margins(signs)

    width = design.layout.work_width
    for _ in range(len(free) + 1):
        others = yield from through(partial(other_rows, rejected), irls.factorise(), width)
        others = others.select(free)
        kept = solve(others, _TIED).kept if others.size else np.arange(0)
        if len(kept) == len(free):
            break
        relations = np.zeros((design.layout.width, len(free) - len(kept)))
        relations[free] = null_space(others, kept)
        aliased = np.delete(free, kept)
        directions = [relations @ guess[aliased] for guess in (step.change, current.origin)]
        counts = yield from ask(partial(count, rejected, directions), np.add, width)
        best = best_direction(counts)
        spoiled, unmoved, improved = counts[best].tolist()
        if not improved:
            break
        if not spoiled:
            unbounded = np.flatnonzero(relations.any(axis=1)).tolist()
            return Separation(directions[best], unbounded, not (others.size or unmoved))
        rejected = [*rejected, directions[best]]
    return None
