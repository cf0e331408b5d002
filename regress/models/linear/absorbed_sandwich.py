"""Robust errors with absorbed effects, which count rows and parameters as fixest does.

A singleton has no residual, so it is no evidence and is not counted. An effect that is nested in
the clusters is not counted among the parameters, since the number of clusters allows for it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regress.arrays import Array
from regress.data.passes import ask
from regress.design.covariance_choice import CovarianceChoice
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.inference.clusters import Clusters
from regress.inference.covariance import Covariance, Sandwich
from regress.inference.influence import WorkingRows
from regress.linalg.levels.graph import rank_among
from regress.models.linear.absorbing import Absorption, coded_rows
from regress.transforms.variables import ModelFrame

# The key of each level's cluster, and which levels have been seen. None once a level has two.
_ClusterOfLevel = tuple[Array, Array] | None


@dataclass(frozen=True, kw_only=True)
class AbsorbedSandwich(Sandwich):
    absorption: Absorption
    leverage: Callable[[ModelFrame], Array] | None  # That of the effects, if it is needed.

    def covariance(self, data: ModelData, choice: CovarianceChoice) -> Covariance:
        if choice.clusters and choice.kind in ("HC2", "HC3"):
            raise DataError(
                f"clustered {choice.kind} needs the leverages of every pair of rows in a cluster, "
                'which absorbed effects do not give. Use "HC1", or add the effects as factors.'
            )
        return super().covariance(data.by_codes(), choice)

    def _rows(self, frame: ModelFrame) -> WorkingRows:
        rows = self.working(frame)
        leverage = self.leverage(frame) if self.leverage else None
        if not self.absorption.singletons:
            return rows._replace(absorbed_leverage=leverage)
        is_counted = self._is_counted(frame)
        leverage = None if leverage is None else leverage * is_counted
        return rows._replace(weights=rows.weights * is_counted, absorbed_leverage=leverage)

    def _corrections(self, clusters: Clusters, counts: list[int]) -> tuple[list[float], int]:
        absorption, nested = self.absorption, self._nested(clusters)
        df, fewest = self.df, min(counts)
        if any(nested):
            others = [at for at, is_nested in enumerate(nested) if not is_nested]
            every = absorption.triangle.absorbed_rank - absorption.singletons
            df += max(every - rank_among(absorption.links, others, absorption.is_shared), 0)
        return [fewest / (fewest - 1)] * len(counts), df

    def _nested(self, clusters: Clusters) -> list[bool]:
        """For each effect, whether each of its levels lies within one cluster, of either way."""
        design = self.absorption.projection.design
        # An effect that is made with the cluster's own column is nested in it.
        expressions = design.variables.expressions
        nested = [
            any(expressions[label].column in clusters.names for label in effect.labels)
            for effect in design.effects
        ]
        unknown = [design.effects[at] for at, is_nested in enumerate(nested) if not is_nested]

        keys_of = clusters.keys

        def clusters_of_levels(frame: ModelFrame) -> list[_ClusterOfLevel]:
            is_whole = frame.weights is None and not self.absorption.singletons
            used = slice(None) if is_whole else self._is_counted(frame)
            return [
                _cluster_of_level(effect.codes(frame)[used], keys[used], len(effect.levels))
                for keys in keys_of(frame)[:2]
                for effect in unknown
            ]

        if unknown:
            found = clusters.data.run(
                ask(clusters_of_levels, lambda a, b: list(map(_merged, a, b)))
            )
            is_nested = np.reshape([each is not None for each in found], (-1, len(unknown)))
            for effect, answer in zip(unknown, is_nested.T):
                nested[design.effects.index(effect)] = bool(answer.any())
        return nested

    def _is_counted(self, frame: ModelFrame) -> Array:
        codes, weights = coded_rows(self.absorption.projection.design, frame)
        is_counted = np.ones(frame.size, bool) if weights is None else weights > 0
        for is_shared, own in zip(self.absorption.is_shared, codes):
            is_counted &= is_shared.take(own, mode="clip")
        return is_counted


def _cluster_of_level(codes: Array, keys: Array, size: int) -> _ClusterOfLevel:
    by_level, is_seen = np.zeros(size, keys.dtype), np.zeros(size, bool)
    # The first rows are tried alone, since they are usually enough to show that it is not nested.
    for rows in (slice(4096), slice(None)):
        by_level[codes[rows]] = keys[rows]
        if (by_level[codes[rows]] != keys[rows]).any():
            return None
    is_seen[codes] = True
    return by_level, is_seen


def _merged(left: _ClusterOfLevel, right: _ClusterOfLevel) -> _ClusterOfLevel:
    if left is None or right is None or ((left[0] != right[0]) & left[1] & right[1]).any():
        return None
    return np.where(left[1], left[0], right[0]), left[1] | right[1]
