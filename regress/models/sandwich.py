"""Covariances that allow for unequal variances and for clusters, as R's sandwich package has them.

Everything is summed in the basis in which the model's columns are orthonormal, where the "bread"
of the sandwich is the identity and nothing is ill-conditioned.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.block import Rows
from regress.data.groups import GroupSums, group_keys
from regress.data.passes import Plan, ask
from regress.data.sources import in_memory
from regress.design.matrix import Matrix
from regress.errors import DataError, check_choice
from regress.linalg.least_squares import Solution
from regress.linalg.triangle import column_norms
from regress.transforms.variables import ModelFrame

# The power of 1 - leverage by which each kind inflates a residual.
_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
_NEAR_ZERO = 1e-10


class Working(NamedTuple):
    """A frame's rows in the fit's last least-squares problem."""

    matrix: Matrix
    weights: Array | float
    residuals: Array
    linear: Array
    pearson: Array
    deviance: Array
    plotted: Array  # What R's first diagnostic plot shows.


class Covariance(NamedTuple):
    root: Array  # Its product with its own transpose is the covariance.
    description: str | None
    clusters: int | None = None


def robust_covariance(
    solution: Solution,
    working: Callable[[ModelFrame], Working],
    kind: str,
    cluster: str | None,
    cluster_name: str,
    rows: Rows,
    dispersion: float,
) -> Plan[Covariance]:
    check_choice("the type of covariance", kind, _POWERS)
    size, df, power = solution.triangle.size, solution.df_residual, _POWERS[kind]
    if not df:
        raise DataError("robust errors need residual degrees of freedom, and this fit has none.")
    if cluster is None:
        sums = yield from ask(partial(_meat, solution, working, power), np.add)
        meat, total, count = sums[:-1, :-1], sums[-1, :-1], None
        adjustment, description = size / df if kind == "HC1" else 1, kind
    else:
        if power:
            in_memory(rows, f"clustered {kind}", 'Use "HC1".')
        scores, total = yield from _cluster_scores(solution, working, cluster, power)
        meat, count = scores @ scores.T, scores.shape[1]
        if count < 2:
            raise DataError("clustered errors need at least two clusters.")
        adjustment = 1 if power else count / (count - 1) * ((size - 1) / df if kind == "HC1" else 1)
        description = f"{kind}, clustered by {cluster_name} ({count:,} clusters)"
    values, vectors = np.linalg.eigh(meat)
    root = solution.inverse @ (vectors * np.sqrt(np.maximum(values, 0)))
    # At an exact solution the scores add up to zero, so their total shows how inexact they are.
    noise = 3 * np.linalg.norm(total) + 1e-7 * np.sqrt(values.max(initial=dispersion))
    is_noise = column_norms(root.T) < noise * column_norms(solution.inverse.T)
    root[is_noise] = np.nan
    return Covariance(root * np.sqrt(adjustment), description, count)


def _meat(
    solution: Solution, working: Callable[[ModelFrame], Working], power: float, frame: ModelFrame
) -> Array:
    """The products of the rows' scores, and in a last row their plain total."""
    rows = working(frame)
    weights = np.broadcast_to(rows.weights, frame.size)
    sums = np.zeros((solution.rank + 1, solution.rank + 1))
    for strip, basis in solution.orthonormal(rows.matrix):
        scores = weights[strip] * rows.residuals[strip]
        sums[-1, :-1] += np.dot(basis, scores)
        if power:
            free = 1 - np.einsum("ij,ij->j", basis, basis) * weights[strip]
            if (free < _NEAR_ZERO).any():
                raise DataError(
                    "HC2 and HC3 are undefined here, because a row has leverage 1 (see "
                    'influence()). Use "HC1", or merge the levels that have a single row.'
                )
            scores /= free**power
        basis *= scores
        sums[:-1, :-1] += np.dot(basis, basis.T)
    return sums


def _cluster_scores(
    solution: Solution, working: Callable[[ModelFrame], Working], cluster: str, power: float
) -> Plan[tuple[Array, Array]]:
    """Each cluster's score, and the total of the scores before any inflation."""

    def rows_of(frame: ModelFrame) -> tuple[Array, Array, Array]:
        """Cluster, weighted orthonormal row and weighted residual of the rows with weight."""
        rows = working(frame)
        keys = group_keys("cluster", frame.block.columns[cluster], frame.block, frame.mask())
        roots = np.sqrt(np.broadcast_to(rows.weights, frame.size))
        basis = rows.matrix.times(solution.inverse) * roots
        used = slice(None) if roots.all() else roots > 0
        return keys[used], basis[:, used], (roots * rows.residuals)[used]

    def sums(frame: ModelFrame) -> GroupSums:
        keys, basis, residuals = rows_of(frame)
        return GroupSums.of(keys, basis * residuals)

    if not power:
        by_cluster = (yield from ask(sums, GroupSums.merge, solution.rank)).sums
        return by_cluster, by_cluster.sum(axis=1)
    pieces = yield from ask(lambda frame: [rows_of(frame)], list.__add__)
    keys, basis, residuals = (np.concatenate(piece, axis=-1) for piece in zip(*pieces))
    order = np.argsort(keys, kind="stable")
    scores = []
    for members in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        own = basis[:, members]
        leverages, vectors = np.linalg.eigh(own @ own.T)
        # A direction that the cluster alone determines has no residual to inflate.
        inflation = np.where(1 - leverages > _NEAR_ZERO, 1 - leverages, np.inf) ** -power
        scores.append(vectors @ (inflation * (vectors.T @ (own @ residuals[members]))))
    return np.transpose(scores), basis @ residuals
