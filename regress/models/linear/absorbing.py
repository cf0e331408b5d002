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
from regress.data.stream import Stream
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.linalg.factorise import Problem, factorise
from regress.linalg.levels.graph import Link, rank_among, without_singletons
from regress.linalg.levels.sums import (
    ByLevel,
    CodedRows,
    LevelSums,
    merge_each,
    sum_by_level,
    totals,
)
from regress.linalg.levels.system import LevelSystem
from regress.linalg.levels.tables import by_size, tabulate
from regress.linalg.triangle import Triangle, column_norms
from regress.transforms.variables import ModelFrame

# What the levels may still explain of a column, as a share of what is left of it. The error in the
# slopes is of the order of its square.
_ACCURACY = 1e-10
_ROUNDING = 4e-15
_MOST_ROUNDS = 8
_SHORT_SUM = 100


class Projection(NamedTuple):
    """The effects that best fit each of the columns [X Z y]."""

    design: Design
    values: ByLevel  # A row for each column. The last entry is for rows of no level, and is zero.

    def within(self, frame: ModelFrame, rows: CodedRows | None = None) -> Matrix:
        """The columns less their effects."""
        raw = self.design.all_columns(frame).columns()
        first, *others = (rows or coded_rows(self.design, frame)).codes
        columns, effects = np.empty((len(raw), frame.size)), np.empty(frame.size)
        for at, column in enumerate(columns):  # With "clip", `take` writes straight into `out`.
            np.subtract(raw[at], self.values[0][at].take(first, out=effects, mode="clip"), column)
            for values, codes in zip(self.values[1:], others):
                column -= values[at].take(codes, out=effects, mode="clip")
        return Matrix.of_array(columns)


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
    return data.by_codes().run(_system(data, partial(coded_rows, data.design)))


def absorb(data: ModelData, tol: float) -> Absorption:
    design, size, data = data.design, data.counts.weighted, data.by_codes()
    sizes = design.effect_sizes
    system, unweighted, counts, sums = _first_pass(data, design)
    redundant, hidden = unweighted.hidden_redundancy()
    rank = rank_among(system.links, range(len(sizes)), [each > 0 for each in counts]) - redundant

    # The largest effect is eliminated exactly. Only the rounding of long sums can spoil that.
    largest = by_size(sizes)[0]
    checked = [at for at in range(len(sizes)) if at != largest or counts[at].max() > _SHORT_SUM]
    within = partial(_less_effects, data, checked)
    projection, triangle, spreads = _project(design, system, sums, within, tol)
    shared = data.run(through(partial(coded_rows, design), without_singletons(counts)))
    singletons = size - int(shared[0].sum())
    if singletons == size:  # Every row then has a dummy of its own, whatever the bound says.
        rank = size
    return Absorption(
        projection=projection,
        triangle=triangle._replace(absorbed_rank=min(rank, size)),
        explained=float(spreads[-1]) ** 2,
        weights=system.weights,
        links=system.links,
        hidden=hidden,
        is_shared=[each > 0 for each in shared],
        singletons=singletons,
    )


class _LevelTotals(NamedTuple):
    system: LevelSystem
    unweighted: LevelSystem  # The system by which the rank is judged, which may be the same one.
    counts: ByLevel  # The number of rows that have weight.
    sums: ByLevel  # A row for each of the columns [X Z y].


def _first_pass(data: ModelData, design: Design) -> _LevelTotals:
    """The first pass, which sums the columns by level and tabulates the pairs of levels."""
    sizes, to_rows = design.effect_sizes, partial(coded_rows, design)

    def sum_columns(frame: ModelFrame) -> list[LevelSums]:
        columns = design.all_columns(frame).columns()
        return sum_by_level(sizes, to_rows(frame), [None, *columns])

    plans: dict[str, Plan[Any]] = {
        "pairs": through(to_rows, tabulate(sizes, isinstance(data.rows, Stream))),
        "sums": ask(sum_columns, merge_each),
    }
    to_counted_rows = partial(_as_if_unweighted, design)
    if is_weighted := data.options.weights is not None:
        plans["counts"] = through(to_counted_rows, _weights_by_level(sizes))
    if len(sizes) > 2 and data.counts.weights_vary:
        # A very light row links levels as surely as any, so the rank is judged without weights.
        plans["unweighted"] = _system(data, to_counted_rows)
    found = data.run(together(plans))
    sums = totals(found["sums"])
    system = LevelSystem([each[0].copy() for each in sums], found["pairs"])
    counts = [each.astype(np.intp) for each in (found["counts"] if is_weighted else system.weights)]
    unweighted = found.get("unweighted", system)
    return _LevelTotals(system, unweighted, counts, [each[1:] for each in sums])


def _system(data: ModelData, to_rows: Callable[[ModelFrame], CodedRows]) -> Plan[LevelSystem]:
    sizes = data.design.effect_sizes
    plans: dict[str, Plan[Any]] = {
        "weights": _weights_by_level(sizes),
        "pairs": tabulate(sizes, isinstance(data.rows, Stream)),
    }
    return LevelSystem(**(yield from through(to_rows, together(plans))))


def _weights_by_level(sizes: list[int]) -> Plan[ByLevel]:
    def summarise(rows: CodedRows) -> list[LevelSums]:
        return sum_by_level(sizes, rows, [None])

    return [each[0] for each in totals((yield from ask(summarise, merge_each)))]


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
    if not np.isfinite(sizes := system.norms(centred) + constants).all():
        raise DataError("these values are too large or small for floating point. Rescale them.")
    values = system.solve(centred, 1e-12 * (sizes - constants) + 1e-15 * constants)
    for _ in range(_MOST_ROUNDS):
        padded = [np.concatenate([each, np.zeros((len(each), 1))], axis=1) for each in values]
        padded[0][:, :-1] += means[:, None]
        projection = Projection(design, padded)
        triangle, left_over = within(projection)
        spreads, remaining = _spreads(values, centred, sizes), column_norms(triangle.root)
        triangle = triangle._replace(absorbed_norms=np.hypot(spreads, constants))
        rounding = system.norms([own * each for own, each in zip(values, weights)]) + constants
        allowed = _ACCURACY * remaining + _ROUNDING * rounding
        # A predictor of which so little is left will be aliased, and needs no more digits.
        allowed[:-1][(remaining < tol / 100 * triangle.norms)[:-1]] = np.inf
        if (system.norms(left_over) <= allowed).all():
            return projection, triangle, spreads
        values = list(
            map(np.add, values, system.solve(left_over, np.minimum(allowed / 100, sizes)))
        )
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
    data: ModelData, checked: list[int], projection: Projection
) -> tuple[Triangle, ByLevel]:
    """The triangle of the columns less their effects, and their sums by the checked effects."""
    design, sizes = data.design, data.design.effect_sizes

    def sum_columns(both: tuple[CodedRows, Matrix]) -> list[LevelSums]:
        (codes, weights), columns = both[0], both[1].columns()
        return [LevelSums.of(sizes[at], codes[at], weights, columns) for at in checked]

    def convert(frame: ModelFrame) -> tuple[CodedRows, Matrix]:
        rows = coded_rows(design, frame)
        return rows, projection.within(frame, rows)

    triangles = factorise(design.with_instruments.width, data.counts.complete, has_intercept=False)
    plans: dict[str, Plan[Any]] = {
        "triangles": through(lambda both: Problem(both[1], both[0].weights), triangles),
        "sums": ask(sum_columns, merge_each),
    }
    found = data.run(through(convert, together(plans)))
    sums = dict(zip(checked, totals(found["sums"])))
    zeros = [np.broadcast_to(0.0, (len(projection.values[0]), size)) for size in sizes]
    return found["triangles"][0], [sums.get(at, none) for at, none in enumerate(zeros)]


def _as_if_unweighted(design: Design, frame: ModelFrame) -> CodedRows:
    codes, weights = coded_rows(design, frame)
    return CodedRows(codes, None if weights is None else np.sign(weights))
