"""One reading of the rows for any number of models that have the same response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from regress.data.block import Rows
from regress.data.passes import Plan, through
from regress.design.census import Census, Scrutiny, Shape
from regress.design.design import Design, learn_shapes, predictor_labels
from regress.design.layout import CodedTerm, Layout, code_terms
from regress.formula.terms import Formula
from regress.linalg.factorise import Problem, factorise
from regress.linalg.triangle import Triangle
from regress.models.spec import Spec
from regress.transforms.variables import ModelFrame, Variables

Source = TypeVar("Source", bound=Rows)


@dataclass(frozen=True)
class SharedColumns:
    design: Design  # Its layout has every column of every model.
    census: Census
    triangles: list[Triangle]  # One for each part of the rows.
    rows: Rows

    def columns_of(self, terms: Formula) -> list[int]:
        layout = self.design.layout
        return layout.columns_of(code_terms(terms, layout.shapes))

    def design_of(self, terms: Formula) -> Design:
        return Design.of(terms, self.design.variables, self.design.layout.shapes)


def learn_variables(
    spec: Spec, models: Sequence[Formula], rows: Source
) -> tuple[Variables, Source]:
    """The models' variables with their statistics frozen, and rows that hold their columns."""
    nodes = {label: node for terms in models for label, node in terms.variables.items()}
    Variables.bind([node for terms in models for node in terms.removed], rows.names, spec.env)
    variables = Variables.bind(nodes.values(), rows.names, spec.env)
    rows = rows.select(variables.columns())
    return rows.run(variables.learned()), rows


def read_columns(
    spec: Spec,
    models: Sequence[Formula],
    variables: Variables,
    rows: Rows,
    scrutiny: Scrutiny,
    parts: int = 1,
    with_constant: bool = False,
) -> SharedColumns:
    def design_for(shapes: dict[str, Shape]) -> Design:
        coded: dict[frozenset[object], CodedTerm] = {frozenset(): ()} if has_constant else {}
        for terms in models:
            for term in code_terms(terms, shapes):
                coded.setdefault(frozenset(term), term)
        return Design(models[0], variables, Layout(list(coded.values()), shapes))

    def work(shapes: dict[str, Shape]) -> Plan[tuple[Design, list[Triangle]]]:
        design = design_for(shapes)
        plan = factorise(design.layout.width, rows.size_hint(), has_constant, parts)
        triangles = yield from through(
            partial(_problem, design, parts > 1), plan, design.layout.work_width
        )
        return design, triangles

    has_constant = with_constant or any(terms.intercept for terms in models)
    labels = predictor_labels(models)
    contrasts, size = spec.contrasts or {}, rows.size_hint()
    plan = learn_shapes(variables, labels, contrasts, size, work, scrutiny)
    shapes, census, (design, triangles) = rows.run(plan)
    # The shapes of a sample have the right levels, but not yet their true shares.
    design = design if design.layout.shapes is shapes else design_for(shapes)
    return SharedColumns(design, census, triangles, rows)


def _problem(design: Design, by_part: bool, frame: ModelFrame) -> Problem:
    matrix = design.layout.matrix(frame).beside(design.target(frame))
    return Problem(matrix, frame.weights, frame.parts if by_part else None)
