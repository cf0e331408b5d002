"""Least squares for many formulas, and for many folds, from one reading of the rows.

The triangle of all the formulas' columns holds the fit of each, and the folds' triangles merge into
that of any training part. A shortcut is taken only where it gives exactly what a refit would.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.parts import Folds
from regress.data.passes import Plan, ask, through
from regress.design.design import Design
from regress.design.layout import code_terms
from regress.design.model_data import ModelData
from regress.formula.terms import Formula
from regress.linalg.aliasing import Aliasing
from regress.linalg.factorise import Problem, factorise
from regress.linalg.least_squares import Solution, solve
from regress.linalg.triangle import Triangle, each_before, each_left_out, merge_all
from regress.models.estimator import Batch, FitType
from regress.models.prediction import Predictions, Predictor
from regress.transforms.expressions import depends_on_training_rows
from regress.transforms.variables import ModelFrame


def triangles_by_fold(data: ModelData) -> Plan[list[Triangle]]:
    """The triangle of the columns and the response in each fold, or just one if there are none."""
    design, size = data.design, data.training_rows().size_hint()

    def problem(frame: ModelFrame) -> Problem:
        return Problem(design.all_columns(frame), frame.weights, frame.parts)

    return through(
        problem,
        factorise(design.with_instruments.width, size, design.has_intercept, data.folds.parts),
    )


def training_triangles(folds: Folds, triangles: list[Triangle]) -> list[Triangle]:
    """For each part, the triangle of the rows that are fitted while it is held out."""
    return each_before(triangles) if folds.is_forward else each_left_out(triangles)


class _Models(NamedTuple):
    """Several models on the columns of one design, with zeros for the columns that one lacks."""

    design: Design
    coefficients: Array  # A column for each model.
    aliasing: list[Aliasing | None]

    def predict(self, frame: ModelFrame) -> Predictions:
        matrix, unseen = self.design.encode(frame)
        values, undetermined = self.design.linear_predictor(frame, matrix, self.coefficients), None
        if any(self.aliasing):
            none = np.zeros(frame.size, bool)
            undetermined = np.array([a.undetermined(matrix) if a else none for a in self.aliasing])
        return Predictions(values, unseen, undetermined)

    def leverages(self, inverses: list[Array], frame: ModelFrame) -> Array:
        matrix = self.design.layout.matrix(frame).compacted()
        leverages = np.array([matrix.squared_norms(inverse) for inverse in inverses])
        return leverages if frame.weights is None else leverages * frame.weights

    def predict_left_out(self, inverses: list[Array], frame: ModelFrame) -> Predictions:
        """Leaving a row out divides its residual by one less its leverage."""
        y, fitted = self.design.response(frame), self.predict(frame).values
        with np.errstate(all="ignore"):
            return Predictions(y - (y - fitted) / (1 - self.leverages(inverses, frame)))


class SharedTriangles(Batch[FitType]):
    def __init__(
        self,
        data: ModelData,
        formulas: Sequence[Formula],
        tol: float,
        make_fit: Callable[[ModelData, Solution], FitType],
    ) -> None:
        self.data, self.formulas, self.tol, self.make_fit = data, formulas, tol, make_fit
        self.columns = [data.design.columns_of(formula) for formula in formulas]
        self.triangles = data.run_first(triangles_by_fold)
        whole = merge_all(self.triangles)
        self.solutions = {at: solve(whole.select(own), tol) for at, own in enumerate(self.columns)}

    def fits(self) -> list[FitType]:
        return [
            self.make_fit(self.data.only(formula), solution)
            for formula, solution in zip(self.formulas, self.solutions.values())
        ]

    def predictors(self) -> list[Predictor]:
        return self._predictors(self.solutions)

    def without_fold(self, fold: int) -> list[Predictor]:
        if not self._same_span or (rest := self._other_folds[fold]) is None:
            return []
        solutions = {}
        for member in self._same_span:
            solution = solve(rest.select(self.columns[member]), self.tol)
            # The minimum-norm solution depends on the columns themselves, not only on their span.
            if solution.rank == len(self.columns[member]) or not self._learned_labels(member):
                solutions[member] = solution
        return self._predictors(solutions)

    def without_each_row(self) -> tuple[list[Predictor], dict[int, list[int]]]:
        if not (members := self._same_span):
            return [], {}
        design, inverses = self.data.design, []
        for member in members:
            inverses.append(np.zeros((design.layout.width, self.solutions[member].rank)))
            inverses[-1][self.columns[member]] = self.solutions[member].inverse
        models = self._models({member: self.solutions[member] for member in members})

        def pivotal_rows(frame: ModelFrame) -> list[tuple[int, int]]:
            """Without a row whose leverage is one, the model has fewer columns."""
            which, rows = np.nonzero(models.leverages(inverses, frame) > 1 - 1e-6)
            return list(zip(which.tolist(), np.asarray(frame.parts)[rows].tolist()))

        exceptions: dict[int, list[int]] = {member: [] for member in members}
        for which, row in self.data.run(ask(pivotal_rows, list.__add__)):
            exceptions[members[which]].append(row)
        predict = partial(models.predict_left_out, inverses)
        return [Predictor(members, design, predict, design.response_and_weights)], exceptions

    def _predictors(self, solutions: Mapping[int, Solution]) -> list[Predictor]:
        if not solutions:
            return []
        design, predict = self.data.design, self._models(solutions).predict
        return [Predictor(list(solutions), design, predict, design.response_and_weights)]

    def _models(self, solutions: Mapping[int, Solution]) -> _Models:
        width, least_weight = self.data.design.layout.width, self.data.counts.least_weight
        models = _Models(
            self.data.design, np.zeros((width, len(solutions))), [None] * len(solutions)
        )
        for at, (member, solution) in enumerate(solutions.items()):
            own, coefficients = self.columns[member], solution.coefficients
            if solution.rank < len(own):
                has_intercept = self.formulas[member].intercept
                aliasing = Aliasing.of(
                    solution.triangle, solution.kept, has_intercept, least_weight
                )
                coefficients = aliasing.minimum_norm(coefficients)
                models.aliasing[at] = aliasing.among(own, width)
            models.coefficients[own, at] = coefficients
        return models

    @cached_property
    def _other_folds(self) -> list[Triangle | None]:
        """For each fold, the triangle of its training rows, unless they lack some level."""
        layout, folds = self.data.design.layout, self.data.folds.parts
        sizes = [len(levels.names) for levels in layout.levels.values()]

        def count(frame: ModelFrame) -> Array:
            parts = np.asarray(frame.parts, np.intp)
            tables = [
                np.bincount(codes + size * parts, minlength=folds * size).reshape(folds, size)
                for codes, size in zip(layout.codes(frame).values(), sizes)
            ]
            return np.concatenate(tables, axis=1)

        counts = self.data.run(ask(count, np.add)) if sizes else np.zeros((folds, 0))
        is_forward = self.data.folds.is_forward
        trained = (counts.cumsum(axis=0) if is_forward else counts.sum(axis=0)) - counts
        lacks_a_level = ((trained == 0) & counts.any(axis=0)).any(axis=1)
        return [
            None if lacks or not rest.size else rest
            for lacks, rest in zip(
                lacks_a_level, training_triangles(self.data.folds, self.triangles)
            )
        ]

    @cached_property
    def _same_span(self) -> list[int]:
        """The members whose columns would span the same space if learned from fewer rows."""
        return [
            member
            for member, formula in enumerate(self.formulas)
            if all(self._keeps_span(formula, label) for label in self._learned_labels(member))
        ]

    def _learned_labels(self, member: int) -> list[str]:
        variables = self.data.design.variables
        expressions, states = variables.expressions, variables.states
        labels = self.formulas[member].variables
        return [label for label in labels if depends_on_training_rows(expressions[label], states)]

    def _keeps_span(self, formula: Formula, label: str) -> bool:
        """Recentring `poly` or `scale` changes no prediction if the lower-order terms are in."""
        design = self.data.design
        expression = design.variables.expressions[label]
        coded = code_terms(formula, design.layout.shapes)
        if expression.function is None or not expression.function.keeps_span:
            return False
        if any(depends_on_training_rows(e, design.variables.states) for e in expression.children()):
            return False
        remainders = {tuple(use for use in term if use[0] != label) for term in coded}
        return label != formula.response_label and remainders <= set(coded)
