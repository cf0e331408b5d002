"""The system that is left among the other effects' levels once the largest effect is eliminated.

Given the other effects, a level of the largest is just the mean of what they leave in its rows.
Putting that back into the normal equations gives this system, the Schur complement.
"""

from collections.abc import Callable, Collection
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy

from regress.arrays import Array
from regress.caching import cached_property
from regress.linalg.levels.sums import ByLevel
from regress.linalg.levels.tables import PairTable, PairTables, by_size, entries_of


class ReducedSystem:
    def __init__(self, weights: ByLevel, pairs: PairTables) -> None:
        sizes, self._pairs = list(map(len, weights)), pairs
        self.largest, *others = by_size(sizes)
        stops = np.cumsum([sizes[at] for at in others], dtype=int).tolist()
        self.spans = {at: slice(stop - sizes[at], stop) for at, stop in zip(others, stops)}
        self.weights = np.concatenate([np.zeros(0), *[weights[at] for at in others]])
        self.size = len(self.weights)
        self.inverse = 1 / weights[self.largest]
        self.crossed = {at: pairs[self.largest, at] for at in others}

    def right_side(self, sums: ByLevel) -> Array:
        means = sums[self.largest] * self.inverse
        return np.hstack([sums[at] - _times(table.T, means) for at, table in self.crossed.items()])

    def with_largest(self, sums: Array, solution: Array) -> ByLevel:
        """All the effects, from the sums of the largest and the solution for the others."""
        values = {at: solution[:, span] for at, span in self.spans.items()}
        taken = sum(_times(self.crossed[at], own) for at, own in values.items())
        values[self.largest] = (sums - taken) * self.inverse
        return [values[at] for at in range(len(values))]

    @cached_property
    def matrix(self) -> Any:
        return self._formed_without(())

    @cached_property
    def work_to_form(self) -> dict[int, float]:
        """For each effect, the multiplications that its own block of the matrix takes."""
        return {
            at: table.size * table.shape[1] / 16  # Dense products are that much quicker.
            if isinstance(table, np.ndarray)
            else float(np.square(np.diff(table.indptr), dtype=float).sum())
            for at, table in self.crossed.items()
        }

    @cached_property
    def operator(self) -> tuple[Callable[[Array], Array], Array, int]:
        """The product with a vector, the diagonal, and the entries that a product reads.

        If many rows link an effect's levels, its block has far more entries than the table that it
        is made from. It is then never formed, and the vector is multiplied by that table instead.
        """
        linked = [
            at for at, work in self.work_to_form.items() if work > 2.5 * self.crossed[at].size + 1e5
        ]
        if not linked:
            return self.matrix.dot, self.matrix.diagonal(), self.matrix.nnz
        matrix, inverse = self._formed_without(linked), self.inverse
        tables = [(self.spans[at], self.crossed[at], self.crossed[at].T) for at in linked]
        diagonal = matrix.diagonal()
        for span, table, _ in tables:
            diagonal[span] -= _squared(table).T @ inverse

        def times(vector: Array) -> Array:
            means = sum(table.dot(vector[span]) for span, table, _ in tables) * inverse
            image: Array = matrix @ vector
            for span, _, transposed in tables:
                image[span] -= transposed.dot(means)
            return image

        return times, diagonal, matrix.nnz + 2 * sum(table.size for _, table, _ in tables)

    def _formed_without(self, linked: Collection[int]) -> Any:
        """The matrix, but for what the largest effect adds among the `linked` ones."""
        pieces = []
        for first, second in combinations_with_replacement(self.spans, 2):
            down, across = self.spans[first], self.spans[second]
            levels = np.arange(down.start, down.stop)
            block = 0 if first == second else self._pairs[first, second]
            if first not in linked or second not in linked:
                block = block - self.crossed[first].T @ self._scaled[second]
            elif first == second:
                pieces.append((levels, levels, self.weights[down]))
                continue
            rows, columns, values = entries_of(block)
            if first == second:
                # Each row adds up to zero. Taking the diagonal from that spares a subtraction
                # that would lose the weak links.
                rows, columns, values = (each[rows != columns] for each in (rows, columns, values))
                pieces.append((levels, levels, -np.bincount(rows, values, len(levels))))
            else:
                pieces.append((columns + across.start, rows + down.start, values))
            pieces.append((rows + down.start, columns + across.start, values))
        rows, columns, values = map(np.concatenate, zip(*pieces))
        places = rows.astype(np.int32), columns.astype(np.int32)
        return scipy.sparse.csr_array((values, places), (self.size, self.size), np.float64)

    @cached_property
    def _scaled(self) -> dict[int, PairTable]:
        """Each table with its rows divided by their weights."""
        return {
            at: table * self.inverse[:, None]
            if isinstance(table, np.ndarray)
            else _with_values(table, table.data * np.repeat(self.inverse, np.diff(table.indptr)))
            for at, table in self.crossed.items()
        }


def _times(table: PairTable, vectors: Array) -> Array:
    if isinstance(table, np.ndarray):
        return np.asarray(vectors @ table.T)
    return np.asarray(table @ vectors.T).T


def _squared(table: PairTable) -> PairTable:
    return table**2 if isinstance(table, np.ndarray) else _with_values(table, table.data**2)


def _with_values(table: PairTable, values: Array) -> PairTable:
    return scipy.sparse.csr_array((values, table.indices, table.indptr), shape=table.shape)
