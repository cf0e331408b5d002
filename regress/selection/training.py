"""Fitting a group of models to training rows: to all of them, and with each fold held out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.block import Rows
from regress.data.parts import outside_part
from regress.data.passes import ask, through
from regress.design.census import Scrutiny
from regress.design.design import Design
from regress.design.layout import code_terms
from regress.errors import DataError
from regress.linalg.aliasing import Aliasing
from regress.linalg.least_squares import Solution, solve
from regress.linalg.triangle import Triangle, each_left_out, merge_all
from regress.models.fit import Fit
from regress.models.linear import LeastSquares
from regress.models.predictor import Predictor
from regress.models.shared import SharedColumns, learn_variables, read_columns
from regress.selection.candidates import Candidate, Group
from regress.selection.stepwise import fit_afresh
from regress.transforms.expressions import depends_on_training_rows
from regress.transforms.variables import ModelFrame


class Placed(NamedTuple):
    """A predictor, and where its models are in the table."""

    places: list[int]
    predictor: Predictor


@dataclass(frozen=True)
class Trained:
    group: Group
    fits: list[Fit]
    placed: Placed
    columns: SharedColumns | None  # For least squares.

    def can_share(self) -> list[bool]:
        """Which models, fitted to a part of these rows, would span the same columns."""
        if self.columns is None:
            return [False]
        design = self.columns.design
        return [_learns_nothing_that_matters(design, member) for member in self.group.members]


def train(group: Group, rows: Rows, folds: int = 1) -> Trained:
    scrutiny = Scrutiny.LENIENT
    method = group.spec.method
    if not isinstance(method, LeastSquares) or group.spec.history:
        fit = fit_afresh(group.spec, group.members[0].terms, rows, scrutiny)
        return Trained(group, [fit], Placed(group.places, fit.predictor()), None)
    columns = _read(group.members, rows, scrutiny, folds)
    whole = merge_all(columns.triangles)
    fits = [
        method.finish(
            spec, columns.design_of(terms), columns, whole.select(columns.columns_of(terms))
        )
        for _, spec, terms in group.members
    ]
    predictor = _predictor(columns, group.members, [fit.solution for fit in fits])
    return Trained(group, list(fits), Placed(group.places, predictor), columns)


def held_out_predictors(trained: Trained, rows: Rows, folds: int) -> Iterator[list[Placed]]:
    """For each fold, the predictors that never saw it."""
    group, columns, can_share = trained.group, trained.columns, trained.can_share()
    rests: list[Triangle | None] = [None] * folds
    if columns is not None and any(can_share):
        keeps_levels = _keeps_every_level(columns, folds)
        rests = [
            r if keeps else None for r, keeps in zip(each_left_out(columns.triangles), keeps_levels)
        ]
    for fold, rest in enumerate(rests):
        solutions = {}
        if columns is not None and rest is not None:
            for at in np.flatnonzero(can_share).tolist():
                solution = _solve(group.members[at], columns, rest)
                # Which column is aliased, and so the prediction, can depend on what was learned.
                if solution.rank == len(solution.coefficients) or not _is_taught(
                    trained.fits[at].design
                ):
                    solutions[at] = solution
        placed = refit(
            group, [at for at in range(len(can_share)) if at not in solutions], rows, fold
        )
        if columns is not None and solutions:
            members = [group.members[at] for at in solutions]
            predictor = _predictor(columns, members, list(solutions.values()))
            placed.append(Placed([group.places[at] for at in solutions], predictor))
        yield placed


def refit(group: Group, ats: list[int], rows: Rows, fold: int) -> list[Placed]:
    """Learn everything afresh, for some of a group's models, from the rows outside a fold."""
    if not ats:
        return []
    try:
        return _refit(group, ats, rows.where(partial(outside_part, fold)))
    except DataError as error:
        raise DataError(
            f"with one fold held out, the remaining rows cannot be fitted: {error}"
        ) from None


def _refit(group: Group, ats: list[int], rows: Rows) -> list[Placed]:
    members, places = [group.members[at] for at in ats], [group.places[at] for at in ats]
    if not isinstance(group.spec.method, LeastSquares) or group.spec.history:
        fit = fit_afresh(group.spec, members[0].terms, rows, Scrutiny.NONE)
        return [Placed(places, fit.predictor())]
    columns = _read(members, rows, Scrutiny.NONE, 1)
    solutions = [_solve(member, columns, columns.triangles[0]) for member in members]
    return [Placed(places, _predictor(columns, members, solutions))]


def _read(members: list[Candidate], rows: Rows, scrutiny: Scrutiny, folds: int) -> SharedColumns:
    models = [member.terms for member in members]
    variables, rows = learn_variables(members[0].spec, models, rows)
    return read_columns(members[0].spec, models, variables, rows, scrutiny, folds)


def _solve(member: Candidate, columns: SharedColumns, triangle: Triangle) -> Solution:
    assert isinstance(member.spec.method, LeastSquares)
    return solve(triangle.select(columns.columns_of(member.terms)), member.spec.method.tol)


def _predictor(
    columns: SharedColumns, members: list[Candidate], solutions: list[Solution]
) -> Predictor:
    coefficients = np.zeros((columns.design.layout.width, len(members)))
    aliasings: list[Aliasing | None] = [None] * len(members)
    for at, (member, solution) in enumerate(zip(members, solutions)):
        own, found = columns.columns_of(member.terms), solution.coefficients
        if solution.rank < len(own):
            least_weight = columns.census.weights.least
            aliasing = Aliasing.of(
                solution.triangle, solution.kept, member.terms.intercept, least_weight
            )
            found, aliasings[at] = (
                aliasing.minimum_norm(found),
                aliasing.among(own, len(coefficients)),
            )
        coefficients[own, at] = found
    return Predictor(columns.design, coefficients, aliasings)


def _is_taught(design: Design) -> bool:
    variables = design.variables
    return any(
        depends_on_training_rows(e, variables.states) for e in variables.expressions.values()
    )


def _learns_nothing_that_matters(design: Design, member: Candidate) -> bool:
    """`poly` and `scale` learn a shift, which cannot matter beside the term that it adds to."""
    states, coded = design.variables.states, code_terms(member.terms, design.layout.shapes)
    for label in member.terms.variables:
        expression = design.variables.expressions[label]
        if not depends_on_training_rows(expression, states):
            continue
        is_shift = expression.function is not None and expression.function.keeps_span
        if not is_shift or label == design.response_label:
            return False
        if any(depends_on_training_rows(child, states) for child in expression.children()):
            return False
        rests = [tuple(use for use in term if use[0] != label) for term in coded]
        if not set(rests) <= set(coded):
            return False
    return True


def _keeps_every_level(columns: SharedColumns, folds: int) -> Array:
    """For each fold, whether the other folds still have every level."""
    layout = columns.design.layout
    sizes = [len(levels.names) for levels in layout.levels.values()]
    if not sizes:
        return np.ones(folds, bool)

    def count(frame: ModelFrame) -> Array:
        parts = np.asarray(frame.parts, np.intp)
        tables = [
            np.bincount(codes + size * parts, minlength=folds * size).reshape(folds, size)
            for codes, size in zip(layout.codes(frame).values(), sizes)
        ]
        return np.concatenate(tables, axis=1)

    counts = columns.rows.run(through(columns.design.variables.frame, ask(count, np.add)))
    return np.asarray(~((counts > 0) & (counts == counts.sum(axis=0))).any(axis=1))
