"""Taking absorbed effects out of the columns, which leaves an ordinary least-squares problem.

By the theorem of Frisch, Waugh and Lovell, the slopes and the residuals are then those of the fit
with a dummy for each level. One pass sums by level, and the effects are solved for among the
levels. A second pass takes them out, and checks that no level's rows are left with any sum.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, through, together
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.linalg.factorise import Problem, factorise
from regress.linalg.levels.graph import Link, rank_among, without_singletons
from regress.linalg.levels.system import LevelSystem
from regress.linalg.levels.tables import (
    ByLevel,
    CodedRows,
    add_by_level,
    level_sums,
    tabulate,
)
from regress.linalg.triangle import Triangle, column_norms
from regress.transforms.variables import ModelFrame

# What the levels may still explain of a column, as a share of what is left of it. The error in the
# slopes is of the order of its square.
_ACCURACY = 1e-10
_ROUNDING = 4e-15
_MOST_ROUNDS = 8


class Projection(NamedTuple):
    """The effects that best fit each of the columns [X Z y]."""

    design: Design
    values: ByLevel  # A row for each column. The last entry is for rows of no level, and is zero.

    def within(self, frame: ModelFrame, rows: CodedRows | None = None) -> Matrix:
        """The columns less their effects."""
        columns = self.design.all_columns(frame).to_array()
        for values, codes in zip(self.values, (rows or coded_rows(self.design, frame)).codes):
            for column, own in zip(columns, values):
                column -= own.take(codes, mode="clip")  # That mode is the quickest.
        return Matrix(frame.size, len(columns), [columns], np.arange(len(columns)))


class Absorption(NamedTuple):
    projection: Projection
    triangle: Triangle  # Of the columns less their effects.
    explained: float  # The squares of the response, about its mean, that the effects explain.
    weights: ByLevel
    links: list[Link]
    hidden: ByLevel | None  # See `LevelSystem.hidden_redundancy`.
    is_shared: ByLevel  # Which levels have rows that are not singletons.
    singletons: int


def coded_rows(design: Design, frame: ModelFrame) -> CodedRows:
    return CodedRows([effect.codes(frame) for effect in design.effects], frame.weights)


def level_system(data: ModelData) -> LevelSystem:
    sizes = [len(effect.levels) for effect in data.design.effects]
    return LevelSystem(data.run(through(partial(coded_rows, data.design), tabulate(sizes))))


def absorb(data: ModelData, tol: float) -> Absorption:
    design, size = data.design, data.counts.weighted
    sizes, to_rows = [len(e.levels) for e in design.effects], partial(coded_rows, design)

    def sum_columns(frame: ModelFrame) -> ByLevel:
        return level_sums(sizes, to_rows(frame), design.all_columns(frame).to_array())

    plans: dict[str, Plan[Any]] = {
        "tables": through(to_rows, tabulate(sizes)),
        "sums": ask(sum_columns, add_by_level),
    }
    if len(sizes) > 2 and data.counts.weights_vary:
        # A very light row links levels as surely as any, so the rank is judged without weights.
        plans["unweighted"] = through(partial(_as_if_unweighted, design), tabulate(sizes))
    found = data.run(together(plans))
    counts, system = found["tables"].counts, LevelSystem(found["tables"])
    unweighted = LevelSystem(found["unweighted"]) if "unweighted" in found else system
    redundant, hidden = unweighted.hidden_redundancy()
    rank = rank_among(system.links, range(len(sizes)), [each > 0 for each in counts]) - redundant

    within = partial(_less_effects, data, sizes)
    projection, triangle, spreads = _project(design, system, found["sums"], within, tol)
    shared = data.run(through(to_rows, without_singletons(counts)))
    singletons = size - int(shared[0].sum())
    if singletons == size:  # Every row then has a dummy of its own, whatever the bound says.
        rank = size
    return Absorption(
        projection,
        triangle._replace(absorbed_rank=min(rank, size)),
        float(spreads[-1]) ** 2,
        system.weights,
        system.links,
        hidden,
        [each > 0 for each in shared],
        singletons,
    )


def solve_levels(system: LevelSystem, sums: ByLevel, tolerances: Array) -> ByLevel:
    """Each column is solved for at a size of one, so that no square can overflow or vanish."""
    sizes = sizes_of(sums, system.weights)
    sizes[sizes == 0] = 1
    solved = system.solve([each / sizes[:, None] for each in sums], tolerances / sizes)
    return [each * sizes[:, None] for each in solved]


def sizes_of(sums: ByLevel, weights: ByLevel) -> Array:
    """For each column, the norm of its means by level, spread over the rows."""
    norms = [column_norms((own / np.sqrt(each)).T) for own, each in zip(sums, weights)]
    return np.asarray(np.hypot.reduce(norms))


def _project(
    design: Design,
    system: LevelSystem,
    sums: ByLevel,
    within: Callable[[Projection], tuple[Triangle, ByLevel]],
    tol: float,
) -> tuple[Projection, Triangle, Array]:
    """The effects, the triangle of what they leave, and their norms about the columns' means."""
    weights, total = system.weights, system.weights[0].sum()
    means = sums[0].sum(axis=1) / total
    constants = abs(means) * np.sqrt(total)
    centred = [own - np.outer(means, each) for own, each in zip(sums, weights)]
    if not np.isfinite(sizes := sizes_of(centred, weights) + constants).all():
        raise DataError("these values are too large or small for floating point. Rescale them.")
    values = solve_levels(system, centred, 1e-12 * (sizes - constants) + 1e-15 * constants)
    for _ in range(_MOST_ROUNDS):
        padded = [np.concatenate([each, np.zeros((len(each), 1))], axis=1) for each in values]
        padded[0][:, :-1] += means[:, None]
        projection = Projection(design, padded)
        triangle, left_over = within(projection)
        spreads, remaining = _spreads(values, centred, sizes), column_norms(triangle.root)
        triangle = triangle._replace(absorbed_norms=np.hypot(spreads, constants))
        rounding = sizes_of([own * each for own, each in zip(values, weights)], weights) + constants
        allowed = _ACCURACY * remaining + _ROUNDING * rounding
        # A predictor of which so little is left will be aliased, and needs no more digits.
        allowed[:-1][(remaining < tol / 100 * triangle.norms)[:-1]] = np.inf
        if (sizes_of(left_over, weights) <= allowed).all():
            return projection, triangle, spreads
        values = add_by_level(values, solve_levels(system, left_over, allowed / 100))
    raise DataError(
        "the absorbed effects did not converge, so there is no result. Their levels are linked by "
        "too few rows, or by rows of too little weight. Absorb fewer effects, or fit to the "
        "well-connected levels."
    )


def _spreads(values: ByLevel, sums: ByLevel, sizes: Array) -> Array:
    scales = np.where(sizes > 0, sizes, 1)[:, None]
    shares = sum(np.einsum("ij,ij->i", a / scales, b / scales) for a, b in zip(values, sums))
    return np.asarray(np.sqrt(np.maximum(shares, 0)) * sizes)


def _less_effects(
    data: ModelData, sizes: list[int], projection: Projection
) -> tuple[Triangle, ByLevel]:
    """The triangle of the columns less their effects, and their sums by level."""
    design = data.design

    def convert(frame: ModelFrame) -> tuple[CodedRows, Matrix]:
        rows = coded_rows(design, frame)
        return rows, projection.within(frame, rows)

    triangles = factorise(design.with_instruments.width, data.counts.complete, has_intercept=False)
    plans: dict[str, Plan[Any]] = {
        "triangles": through(lambda both: Problem(both[1], both[0].weights), triangles),
        "sums": ask(lambda both: level_sums(sizes, both[0], both[1].stacked()), add_by_level),
    }
    found = data.run(through(convert, together(plans)))
    return found["triangles"][0], found["sums"]


def _as_if_unweighted(design: Design, frame: ModelFrame) -> CodedRows:
    codes, weights = coded_rows(design, frame)
    return CodedRows(codes, None if weights is None else np.sign(weights))
