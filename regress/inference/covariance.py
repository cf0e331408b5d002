"""Covariances that allow for unequal variances and for clusters, as R's sandwich package has them.

A model supplies the scores of its rows and the bread, which is the solution of its last
least-squares problem. Everything is summed in the basis in which the model's columns are
orthonormal, where the bread is the identity and nothing is ill-conditioned.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.groups import GroupSums, group_keys
from regress.data.passes import Plan, ask
from regress.data.sources import attached, in_memory
from regress.design.model_data import ModelData
from regress.errors import DataError, check_choice
from regress.inference.influence import WorkingRows
from regress.linalg.least_squares import Solution
from regress.linalg.triangle import column_norms
from regress.transforms.variables import ModelFrame

# The power of 1 - leverage by which each kind divides a residual.
_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
_NEAR_ZERO = 1e-10


class Covariance(NamedTuple):
    root: Array  # The row of a coefficient whose variance is only rounding error is NaN.
    scale: float
    clusters: int | None
    description: str


@dataclass(frozen=True)
class Sandwich:
    solution: Solution
    working: Callable[[ModelFrame], WorkingRows]
    typical_variance: float  # Of a weighted residual, which shows what counts as rounding error.

    def covariance(self, data: ModelData, kind: str, cluster: Any) -> Covariance:
        if not isinstance(kind, str):
            raise TypeError('name the kind of covariance, as in "HC1"; a matrix is not accepted.')
        check_choice("the type of covariance", kind, _POWERS)
        size, df, power = self.solution.triangle.size, self.solution.df_residual, _POWERS[kind]
        if not df:
            raise DataError(
                "robust errors need residual degrees of freedom, and this fit has none."
            )
        if cluster is None:
            sums = data.run(ask(partial(self._row_products, power), np.add))
            root = self._root(meat=sums[:-1], total=sums[-1])
            return Covariance(root, size / df if kind == "HC1" else 1, None, kind)

        is_one_for_each_used_row = np.shape(cluster) == (data.counts.complete,)
        rows = (
            data.complete_table("cluster given as an array")
            if is_one_for_each_used_row
            else data.training_rows()
        )
        rows, name = attached("cluster", cluster, rows)
        if power:
            in_memory(rows, f"clustered {kind}", 'Use "HC1".')
        scores, total = replace(data, rows=rows).run(self._cluster_scores(name, power))
        count = scores.shape[1]
        if count < 2:
            raise DataError("clustered errors need at least two clusters.")
        scale = 1 if power else count / (count - 1) * ((size - 1) / df if kind == "HC1" else 1)
        shown = cluster if isinstance(cluster, str) else "the given groups"
        description = f"{kind}, clustered by {shown} ({count:,} clusters)"
        return Covariance(self._root(scores @ scores.T, total), scale, count, description)

    def _root(self, meat: Array, total: Array) -> Array:
        values, vectors = np.linalg.eigh(meat)
        root: Array = self.solution.inverse @ (vectors * np.sqrt(np.maximum(values, 0)))
        # At an exact solution the scores add up to zero, so their total shows how inexact they are.
        noise = 3 * np.linalg.norm(total) + 1e-7 * np.sqrt(
            values.max(initial=self.typical_variance)
        )
        root[column_norms(root.T) < noise * column_norms(self.solution.inverse.T)] = np.nan
        return root

    def _row_products(self, power: float, frame: ModelFrame) -> Array:
        """The products of the rows' scores, and in a last row their plain total."""
        rows, rank = self.working(frame), self.solution.rank
        sums = np.zeros((rank + 1, rank))
        for strip, basis in rows.matrix.times_in_strips(self.solution.inverse):
            scores = rows.weights[strip] * rows.residuals[strip]
            sums[-1] += np.dot(basis, scores)
            if power:
                free = 1 - np.einsum("ij,ij->j", basis, basis) * rows.weights[strip]
                if (free < _NEAR_ZERO).any():
                    raise DataError(
                        "HC2 and HC3 are undefined here, because a row has leverage 1 (see "
                        'influence()). Use "HC1", or merge the levels that have a single row.'
                    )
                scores /= free**power
            basis *= scores
            sums[:-1] += np.dot(basis, basis.T)
        return sums

    def _cluster_scores(self, cluster: str, power: float) -> Plan[tuple[Array, Array]]:
        """Each cluster's score, and the total of the scores before any allowance for leverage."""

        def rows_of(frame: ModelFrame) -> tuple[Array, Array, Array]:
            """The cluster, orthonormal row and residual of each row that has weight."""
            rows = self.working(frame)
            keys = group_keys("cluster", frame.block.columns[cluster], frame.block, frame.mask())
            roots = np.sqrt(rows.weights)
            basis = rows.matrix.times(self.solution.inverse) * roots
            used = slice(None) if roots.all() else roots > 0
            return keys[used], basis[:, used], (roots * rows.residuals)[used]

        def sums(frame: ModelFrame) -> GroupSums:
            keys, basis, residuals = rows_of(frame)
            return GroupSums.of(keys, basis * residuals)

        if not power:
            by_cluster = (yield from ask(sums, GroupSums.merge, self.solution.rank)).sums
            return by_cluster, by_cluster.sum(axis=1)
        pieces = yield from ask(lambda frame: [rows_of(frame)], list.__add__)
        keys, basis, residuals = (np.concatenate(piece, axis=-1) for piece in zip(*pieces))
        order, scores = np.argsort(keys, kind="stable"), []
        for members in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            own = basis[:, members]
            leverages, vectors = np.linalg.eigh(own @ own.T)
            # A direction that the cluster alone determines has no residual to inflate.
            inflation = np.where(1 - leverages > _NEAR_ZERO, 1 - leverages, np.inf) ** -power
            scores.append(vectors @ (inflation * (vectors.T @ (own @ residuals[members]))))
        return np.transpose(scores), basis @ residuals
