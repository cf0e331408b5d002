"""The normal equations of the effects' dummies, with the largest effect eliminated exactly.

Given the other effects, a level of the largest is just the mean of what they leave in its rows.
Putting that back gives a reduced system among the other levels: the Schur complement.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.threads import map_if_long
from regress.linalg.levels.graph import Link, about_means, spanning_tree
from regress.linalg.levels.solvers import conjugate_gradients, factor_size, factorised
from regress.linalg.levels.tables import ByLevel, LevelTables, PairTable, by_size, entries_of

MOST_DENSE_LEVELS = 2_000
_ALWAYS_FACTORISED = 300
_FIRST_STEPS, _MOST_STEPS = 60, 20_000
_MOST_ENTRIES = 2e8  # Of the reduced system, and of its factor.


class LevelSystem:
    def __init__(self, tables: LevelTables) -> None:
        self.weights, self._pairs = tables.weights, tables.pairs
        sizes = list(map(len, self.weights))
        self.largest, *self.others = order = by_size(sizes)
        self.links = [Link.of(*pair, table) for pair, table in tables.pairs.items()]
        self.tree = spanning_tree(self.links, order)
        stops = np.cumsum([sizes[at] for at in self.others], dtype=int).tolist()
        self._spans = {at: slice(stop - sizes[at], stop) for at, stop in zip(self.others, stops)}
        self.size = sum(sizes) - sizes[self.largest]  # That of the reduced system.
        self._inverse = 1 / self.weights[self.largest]
        self._crossed = {at: tables.pairs[self.largest, at] for at in self.others}
        self._cells = sum(table.size for table in tables.pairs.values())
        self._direct: Callable[[Array], Array] | None = None

    def solve(self, sums: ByLevel, tolerances: Array) -> ByLevel:
        """The effects for each column, from its sums by level. The caller must check them."""
        means = sums[self.largest] * self._inverse
        if not self.others:
            return [means]
        right = np.hstack([sums[at] - _times(self._crossed[at].T, means) for at in self.others])
        return self._with_largest(means, self._solve_reduced(right, tolerances))

    def hidden_redundancy(self) -> tuple[int, ByLevel | None]:
        """How many dummies are redundant besides those of the components, as age is beside year
        and cohort; and if any are, random values for the levels that add up to zero in every row.

        Above `MOST_DENSE_LEVELS` the number is only known to be at least one.
        """
        if len(self.others) < 2:
            return 0, None
        start = np.random.default_rng(0).standard_normal(self.size)
        tolerance = 1e-13 * np.sqrt([self._reduced_weights.sum()])
        left = start - self._solve_reduced(self._times(start)[None], tolerance)
        values = self._with_largest(np.zeros((1, len(self._inverse))), left)
        values = about_means(values, self.tree, self.weights)
        if max(abs(each).max() for each in values) < 1e-5:
            return 0, None
        count = 1
        if self.size <= MOST_DENSE_LEVELS:
            count = max(int(np.count_nonzero(np.linalg.eigvalsh(self._scaled()[0]) < 1e-11)), 1)
        return count, [each[0] for each in values]

    def leverages(self, rank: int) -> Callable[[list[Array]], Array]:
        """From the codes of some rows, the leverage that the effects give a row of weight one."""
        if not self.others:
            return lambda codes: self._inverse[codes[0]]
        scaled, free, scales = self._scaled()
        values, vectors = np.linalg.eigh(scaled)
        kept = slice(len(free) - (rank - len(self._inverse)), None)
        root = np.zeros((self.size, len(values[kept])))
        root[free] = vectors[:, kept] / np.sqrt(values[kept]) * scales[:, None]

        def of_strip(codes: list[Array]) -> Array:
            own, basis = codes[self.largest], 0.0
            for at, span in self._spans.items():
                means = self._crossed[at][own] @ root[span] * self._inverse[own, None]
                basis = basis + root[span][codes[at]] - means
            return np.asarray(self._inverse[own] + np.einsum("ij,ij->i", basis, basis))

        step = 2**20 // self.size
        return lambda codes: np.concatenate(
            [
                of_strip([each[start : start + step] for each in codes])
                for start in range(0, max(len(codes[0]), 1), step)
            ]
        )

    def _with_largest(self, means: Array, reduced: Array) -> ByLevel:
        values = {at: reduced[:, span] for at, span in self._spans.items()}
        taken = sum(_times(self._crossed[at], own) for at, own in values.items())
        values[self.largest] = means - taken * self._inverse
        return [values[at] for at in range(len(values))]

    def _solve_reduced(self, right: Array, tolerances: Array) -> Array:
        """Conjugate gradients get as long as a factorisation would take, and then it takes over."""
        solution = np.zeros_like(right)
        if not self._is_free.any():
            return solution
        if self._direct is None and self.size > _ALWAYS_FACTORISED:
            if self._iterate(right, solution, tolerances, _FIRST_STEPS):
                return solution
            work, entries = np.inf, np.inf
            if self._work_to_form <= _MOST_ENTRIES:
                work, entries = factor_size(self._matrix)
                self._is_formed = True
            is_possible = entries <= _MOST_ENTRIES
            steps = work / (4 * self._matrix.nnz * len(right)) if is_possible else np.inf
            is_done = self._iterate(right, solution, tolerances, int(min(steps, _MOST_STEPS)))
            if is_done or not is_possible:
                return solution
        if self._direct is None:
            ridge = self._reduced_weights * (1e-12 if len(self.others) > 1 else 0)
            self._direct = factorised(self._matrix, self._is_free, ridge)
        return self._direct(right)

    def _iterate(self, right: Array, solution: Array, tolerances: Array, steps: int) -> bool:
        """Improve the solution in place, and say whether it is finished."""
        inverse_diagonal = self._inverse_diagonal

        def improve(at: int) -> bool:
            solution[at], is_done = conjugate_gradients(
                self._times, inverse_diagonal, right[at], solution[at], tolerances[at], steps
            )
            return is_done

        cells = self._matrix.nnz if self._is_formed else self._cells
        return all(map_if_long(improve, range(len(right)), cells))

    def _times(self, vector: Array) -> Array:
        if self._is_formed:
            return np.asarray(self._matrix @ vector)
        own = {at: vector[span] for at, span in self._spans.items()}
        means = sum(_dot(self._crossed[at], own[at]) for at in own) * self._inverse
        image = self._reduced_weights * vector
        for at, span in self._spans.items():
            image[span] -= _dot(self._crossed[at].T, means)
        for (first, second), table in self._pairs.items():
            if first != self.largest:
                image[self._spans[first]] += _dot(table, own[second])
                image[self._spans[second]] += _dot(table.T, own[first])
        return image

    @cached_property
    def _is_formed(self) -> bool:
        """Whether to use the reduced system's own entries. If many rows link levels, it is
        quicker to multiply by each of the tables that it is made of."""
        return self._work_to_form <= 2 * self._cells + 1e5

    @cached_property
    def _work_to_form(self) -> float:
        work = 0.0
        for pair in combinations_with_replacement(self._crossed.values(), 2):
            widths = [
                np.full(len(t), t.shape[1] / 4) if isinstance(t, np.ndarray) else np.diff(t.indptr)
                for t in pair  # Dense products are several times quicker.
            ]
            work += float(np.dot(widths[0].astype(float), widths[1]))
        return work

    @cached_property
    def _matrix(self) -> Any:
        pieces = []
        for first, second in combinations_with_replacement(self.others, 2):
            left, right = self._crossed[first], self._crossed[second]
            block = -(left.T @ _scale_rows(right, self._inverse))
            if first != second:
                block = block + self._pairs[first, second]
            rows, columns, values = entries_of(block)
            starts = self._spans[first].start, self._spans[second].start
            if first == second:
                # Each row adds up to zero. Taking the diagonal from that spares a subtraction
                # that would lose the weak links.
                rows, columns, values = (each[rows != columns] for each in (rows, columns, values))
                levels = np.arange(block.shape[0]) + starts[0]
                pieces.append((levels, levels, -np.bincount(rows, values, len(levels))))
            else:
                pieces.append((columns + starts[1], rows + starts[0], values))
            pieces.append((rows + starts[0], columns + starts[1], values))
        rows, columns, values = map(np.concatenate, zip(*pieces))
        places = rows.astype(np.int32), columns.astype(np.int32)
        return scipy.sparse.csr_array((values, places), (self.size, self.size), np.float64)

    @cached_property
    def _inverse_diagonal(self) -> Array:
        if self._is_formed:
            diagonal = self._matrix.diagonal()
        else:
            own = [_dot(_squared(table).T, self._inverse) for table in self._crossed.values()]
            diagonal = self._reduced_weights - np.concatenate(own)
        # A level that is a component by itself has an empty row.
        return np.asarray(1 / np.where(diagonal > 1e-13 * self._reduced_weights, diagonal, np.inf))

    @cached_property
    def _reduced_weights(self) -> Array:
        return np.concatenate([self.weights[at] for at in self.others])

    @cached_property
    def _is_free(self) -> Array:
        """All but the heaviest level of each component, which is redundant."""
        is_free = np.ones(self.size, bool)
        for link in self.tree:
            order = np.argsort(-self.weights[link.child], kind="stable")
            heaviest = order[link._replace(of_child=link.of_child[order]).first_levels()]
            is_free[self._spans[link.child].start + heaviest] = False
        return is_free

    def _scaled(self) -> tuple[Array, Array, Array]:
        """The dense system among the free levels, as if each had weight one."""
        free = np.flatnonzero(self._is_free)
        scales = 1 / np.sqrt(self._reduced_weights[free])
        return self._matrix[free][:, free].toarray() * np.outer(scales, scales), free, scales


def _dot(table: PairTable, vector: Array) -> Array:
    # Unlike `@`, np.dot releases the interpreter lock however small the result is.
    return np.asarray(np.dot(table, vector) if isinstance(table, np.ndarray) else table @ vector)


def _times(table: PairTable, vectors: Array) -> Array:
    if isinstance(table, np.ndarray):
        return np.asarray(vectors @ table.T)
    return np.array([table @ vector for vector in vectors])


def _scale_rows(table: PairTable, scales: Array) -> PairTable:
    if isinstance(table, np.ndarray):
        return table * scales[:, None]
    return _with_values(table, table.data * np.repeat(scales, np.diff(table.indptr)))


def _squared(table: PairTable) -> PairTable:
    return table**2 if isinstance(table, np.ndarray) else _with_values(table, table.data**2)


def _with_values(table: PairTable, values: Array) -> PairTable:
    return scipy.sparse.csr_array((values, table.indices, table.indptr), shape=table.shape)
