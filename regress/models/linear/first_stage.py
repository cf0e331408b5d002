"""A first stage as a model of its own, whose formula the user could have typed."""

from dataclasses import replace

import numpy as np

from regress.design.design import Design
from regress.design.layout import Layout
from regress.design.model_data import ModelData
from regress.design.prepare import bind_variables
from regress.errors import DataError
from regress.formula import indicators
from regress.formula.syntax import quote
from regress.formula.terms import Formula, columns_in, expand
from regress.transforms.variables import Variables


def first_stage_data(data: ModelData, column: int) -> ModelData:
    """The same rows, statistics and levels, with an endogenous column as the response."""
    design, rows = data.design, data.training_rows()
    formula = design.formula
    terms = formula.written_sum([*formula.exogenous, *formula.instruments])
    text = f"{_written(formula, design.layout, column)} ~ {terms}"
    if not formula.intercept:
        text += " - 1"
    own = expand(" | ".join(filter(None, [text, formula.written_effects()])), [])
    variables = bind_variables([own], rows, data.options)
    if any(data.counts.filled.get(name) for name in columns_in(own.response)):
        # The response is bound as a predictor is, so that its gaps are filled as they were.
        variables = bind_variables([own._replace(response=None)], rows, data.options)
        parts = variables.expressions[own.response_label].walk()
        if any(
            p.node.value == "impute" and p.node.text not in design.variables.states for p in parts
        ):
            raise DataError(
                "an endogenous factor whose gaps were filled has no first stage to show."
            )
    variables = _frozen_as(variables, design.variables)
    first = Design.of([own], variables, design.with_instruments.shapes)
    rows = rows.where(design.variables.complete) if data.counts.dropped else rows
    options = replace(data.options.for_formula(own), offset="")
    first = replace(first, effects=design.effects)
    return replace(data, design=first, options=options, rows=rows, finished={})


def _frozen_as(variables: Variables, learned: Variables) -> Variables:
    return replace(variables, schema=learned.schema, states=learned.states, timing=learned.timing)


def _written(formula: Formula, layout: Layout, column: int) -> str:
    """A column of the model matrix as an expression."""
    term, span = next((term, span) for term, span in layout.spans.items() if column in span)
    places = np.unravel_index(column - span.start, layout.sizes(term), order="F")
    factors = []
    for use, at in zip(term, places):
        label, coding = use[0], layout.codings.get(use)
        node = formula.variables[label]
        is_call = indicators.is_multiplier(label) or indicators.is_indicators(label)
        text = node.children[0].text if is_call else formula.written((label,))
        if coding is not None and coding.indicated is not None:
            level = layout.levels[label].names[coding.indicated[at]]
            quoted = quote(level, '"')
            factors.append(f"(as.character({text}) == {quoted})")
        elif coding is None and layout.shapes[label] == ("",):
            factors.append(text)
        else:
            raise DataError(
                f"no formula has {layout.names[column]} as its response, so it has no first stage "
                "to show. iv_tests has its F. Give the endogenous terms one column each."
            )
    is_plain = len(term) == 1 and term[0] not in layout.codings
    return factors[0] if is_plain else f"I({' * '.join(factors)})"
