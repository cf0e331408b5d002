"""Solving the normal equations of the effects' dummies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.threads import map_if_long
from regress.linalg.levels.graph import Link, about_means, spanning_tree
from regress.linalg.levels.reduced import ReducedSystem
from regress.linalg.levels.solvers import conjugate_gradients, factor_size, factorised
from regress.linalg.levels.sums import ByLevel
from regress.linalg.levels.tables import PairTables, by_size
from regress.linalg.triangle import column_norms

MOST_DENSE_LEVELS = 2_000
_ALWAYS_FACTORISED = 300
_FIRST_STEPS, _MOST_STEPS = 40, 20_000
_MOST_ENTRIES = 2e8  # Neither the reduced system nor its factor may have more.


class LevelSystem:
    def __init__(self, weights: ByLevel, pairs: PairTables) -> None:
        self.weights, self._reduced = weights, ReducedSystem(weights, pairs)
        self.links = [Link.of(*pair, table) for pair, table in pairs.items()]
        self.tree = spanning_tree(self.links, by_size(list(map(len, weights))))
        self._direct: Callable[[Array], Array] | None = None
        # Set once conjugate gradients have proved slow, to how many steps a factorisation is worth.
        self._steps_allowed: float | None = None

    def norms(self, sums: ByLevel) -> Array:
        """For each column, the norm of its means by level, spread over the rows."""
        each = [column_norms((own / roots).T) for own, roots in zip(sums, self._roots)]
        return np.asarray(np.hypot.reduce(each))

    def solve(self, sums: ByLevel, tolerances: Array) -> ByLevel:
        """The effects for each column, from its sums by level. The caller must check them."""
        reduced = self._reduced
        if not reduced.size:
            return [sums[0] * reduced.inverse]
        # Each column is solved for in units of its tolerance, so that no square can overflow.
        units = np.where(tolerances > 0, tolerances, 1)[:, None]
        solution = self._solve_reduced(reduced.right_side(sums) / units) * units
        return reduced.with_largest(sums[reduced.largest], solution)

    def hidden_redundancy(self) -> tuple[int, ByLevel | None]:
        """How many dummies are redundant besides those of the components, as age is beside year
        and cohort; and if any are, random values for the levels that add up to zero in every row.

        Above `MOST_DENSE_LEVELS` the number is only known to be at least one.
        """
        reduced = self._reduced
        if len(self.weights) < 3:
            return 0, None
        # Whatever the rows can tell of some random values is taken off them.
        left = np.random.default_rng(0).standard_normal((1, reduced.size))
        for accuracy in (1e-8, 1e-13):
            unit = accuracy * np.sqrt(reduced.weights.sum())
            left -= self._solve_reduced(reduced.operator[0](left[0])[None] / unit) * unit
            values = reduced.with_largest(np.zeros((1, len(reduced.inverse))), left)
            values = about_means(values, self.tree, self.weights)
            if max(abs(each).max() for each in values) < 1e-5:
                return 0, None
        count = 1
        if reduced.size <= MOST_DENSE_LEVELS:
            count = max(int(np.count_nonzero(np.linalg.eigvalsh(self._dense()[0]) < 1e-11)), 1)
        return count, [each[0] for each in values]

    def leverages(self, rank: int) -> Callable[[list[Array]], Array]:
        """From the codes of some rows, the leverage that the effects give a row of weight one."""
        reduced, inverse = self._reduced, self._reduced.inverse
        if not reduced.size:
            return lambda codes: inverse[codes[0]]
        matrix, free, scales = self._dense()
        values, vectors = np.linalg.eigh(matrix)
        kept = slice(len(free) - (rank - len(inverse)), None)
        root = np.zeros((reduced.size, len(values[kept])))
        root[free] = vectors[:, kept] / np.sqrt(values[kept]) * scales[:, None]

        def of_strip(codes: list[Array]) -> Array:
            own = codes[reduced.largest]
            basis: Any = sum(
                root[span][codes[at]] - reduced.crossed[at][own] @ root[span] * inverse[own, None]
                for at, span in reduced.spans.items()
            )
            return np.asarray(inverse[own] + np.einsum("ij,ij->i", basis, basis))

        step = 2**20 // reduced.size
        return lambda codes: np.concatenate(
            [
                of_strip([each[start : start + step] for each in codes])
                for start in range(0, max(len(codes[0]), 1), step)
            ]
        )

    def _solve_reduced(self, right: Array) -> Array:
        """Conjugate gradients get as long as a factorisation would take, and then it takes over."""
        reduced, solution = self._reduced, np.zeros_like(right)
        if not self._is_free.any():
            return solution
        if self._direct is None and reduced.size > _ALWAYS_FACTORISED:
            if self._steps_allowed is None:
                if self._iterate(right, solution, _FIRST_STEPS):
                    return solution
                self._steps_allowed = self._steps_worth_a_factorisation()
            steps = int(min(self._steps_allowed / len(right), _MOST_STEPS))
            if self._iterate(right, solution, steps) or self._steps_allowed == np.inf:
                return solution
        if self._direct is None:
            ridge = reduced.weights * (1e-12 if len(self.weights) > 2 else 0)
            self._direct = factorised(reduced.matrix, self._is_free, ridge)
        return self._direct(right)

    def _steps_worth_a_factorisation(self) -> float:
        if sum(self._reduced.work_to_form.values()) > _MOST_ENTRIES:
            return np.inf
        work, entries = factor_size(self._reduced.matrix)
        return work / (4 * self._reduced.operator[2]) if entries <= _MOST_ENTRIES else np.inf

    def _iterate(self, right: Array, solution: Array, steps: int) -> bool:
        """Improve the solution in place, and say whether it is finished."""
        times, diagonal, entries = self._reduced.operator
        # A level that is a component by itself has an empty row.
        scales = 1 / np.where(diagonal > 1e-13 * self._reduced.weights, diagonal, np.inf)

        def improve(at: int) -> bool:
            solution[at], is_done = conjugate_gradients(
                times, scales, right[at], solution[at], steps
            )
            return is_done

        return all(map_if_long(improve, range(len(right)), entries))

    @cached_property
    def _roots(self) -> ByLevel:
        return list(map(np.sqrt, self.weights))

    @cached_property
    def _is_free(self) -> Array:
        """All but the heaviest level of each component, which is redundant."""
        is_free = np.ones(self._reduced.size, bool)
        for link in self.tree:
            order = np.argsort(-self.weights[link.child], kind="stable")
            heaviest = order[link._replace(of_child=link.of_child[order]).first_levels()]
            is_free[self._reduced.spans[link.child].start + heaviest] = False
        return is_free

    def _dense(self) -> tuple[Array, Array, Array]:
        """The system among the free levels, as if each had weight one."""
        free = np.flatnonzero(self._is_free)
        scales = 1 / np.sqrt(self._reduced.weights[free])
        return (
            self._reduced.matrix[free][:, free].toarray() * np.outer(scales, scales),
            free,
            scales,
        )
