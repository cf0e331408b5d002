"""Confidence bounds from the profile likelihood."""

import math

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, together
from regress.errors import DataError
from regress.linalg.triangle import back_substitute
from regress.models.glm.irls import NEWTON, Iterate
from regress.models.glm.maximum import Maximiser, Maximum

_MAX_STEPS = 200


def profile_intervals(
    maximiser: Maximiser, maximum: Maximum, rise: float
) -> Plan[tuple[Array, list[int]]]:
    """A row of lower and a row of upper bounds, and the column of each bound that was not found.

    At a bound, the deviance is `rise` above its minimum.
    """
    coefficients, separation = maximum.solution.coefficients, maximum.separation
    bounds = np.full((2, len(coefficients)), np.nan)
    if not rise > 0:  # The dispersion of a perfect fit is NaN.
        return bounds, []
    best = yield from maximiser.irls.evaluate(coefficients, weighting=NEWTON)
    kept, plans = maximum.solution.kept.tolist(), {}
    for column in kept:
        for row, side in enumerate((-1, 1)):
            if separation is not None and side * separation.direction[column] > 0:
                bounds[row, column] = side * math.inf
            else:
                plans[row, column] = _profile_bound(maximiser, best, kept, column, side, rise)
    for place, bound in (yield from together(plans)).items():
        bounds[place] = bound
    return bounds, [column for row, column in plans if np.isnan(bounds[row, column])]


def _profile_bound(
    maximiser: Maximiser, best: Iterate, kept: list[int], column: int, side: int, rise: float
) -> Plan[float]:
    """How far a coefficient can go to one side, if the others adjust and the deviance may rise.

    This is Newton's method on the profile, with bisection once the bound is bracketed. It gives NaN
    if the deviance never rises so far.
    """
    irls, others = maximiser.irls, [other for other in kept if other != column]
    goal, current = best.deviance + rise, best
    tolerance = 1e-9 * rise / (abs(best.deviance) + maximiser.scale + rise)
    inside, outside = best.origin[column], side * math.inf
    for _ in range(_MAX_STEPS):
        # With this column last, the triangle gives the profile's slope and its curvature, and the
        # path along which the other coefficients follow.
        root = current.triangle.select([*others, column]).root
        count, here = len(others), float(current.origin[column])
        pivot, effect = float(root[count, count]), float(root[count, -1])
        path = np.zeros(len(current.origin))
        path[others], path[column] = -back_substitute(root[:count, :count], root[:count, count]), 1
        room = max(effect**2 + goal - current.deviance, 0)
        there = here + effect / pivot + side * math.sqrt(room) / abs(pivot) if pivot else math.nan
        if abs(goal - current.deviance) < 1e-5 * rise + irls.rounding(current):
            return there
        if not side * inside < side * there < side * outside:
            there = (inside + outside) / 2
        if not (math.isfinite(there) and np.isfinite(path).all()):
            break

        # The path holds only nearby, so a move that lands far above the goal is shortened.
        move = there - here
        while here + move != here:
            trial = yield from irls.evaluate(current.origin + move * path, weighting=NEWTON)
            if trial.deviance <= max(goal, current.deviance) + 10 * rise:
                break
            move /= 4
        else:
            break
        try:
            if irls.step(trial, others).gain > 1e-9 * rise:
                trial = yield from maximiser.descend(trial, others, tolerance)
        except DataError:
            break
        if trial.weighting.barrier:  # The barrier shapes the path, but is no part of the deviance.
            trial = trial._replace(deviance=(yield from irls.evaluate(trial.origin)).deviance)
        current = trial
        if current.deviance < goal:
            inside = here + move
        else:
            outside = here + move
    return math.nan
