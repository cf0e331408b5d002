"""The coefficients of an `i()` term, level by level."""

import numpy as np

from regress.design.design import Design
from regress.design.layout import term_label
from regress.errors import DataError, first_few
from regress.formula import indicators
from regress.formula.parser import parse_expression
from regress.inference.estimates import Estimates
from regress.report.figures import EventStudy


def event_study(design: Design, estimates: Estimates, name: str | None, level: float) -> EventStudy:
    layout, terms = design.layout, {}
    for term, span in layout.spans.items():
        for use in term:
            is_factor = use in layout.codings and indicators.is_indicators(use[0])
            if is_factor and len(span) == len(layout.suffixes(use)):
                terms[term_label(term)] = use, span
    if not terms:
        raise DataError(
            "an event study needs a term with one coefficient for each period, such as "
            "i(period, treated, ref = 5)."
        )
    chosen = list(terms) if name is None else [parse_expression(name).text]
    if len(chosen) > 1 or chosen[0] not in terms:
        raise DataError(f"name the term to draw, which is one of {first_few(terms)}.")
    use, span = terms[chosen[0]]
    levels, shown = layout.levels[use[0]].names, layout.codings[use].indicated
    values, is_reference = np.zeros((3, len(levels))), np.ones(len(levels), bool)
    values[:, shown] = np.vstack([estimates.coef, estimates.intervals(level)])[:, span]
    is_reference[shown] = False
    factor = indicators.name_prefix(use[0], is_factor=True).removesuffix("::")
    return EventStudy(design.formula.response_label, factor, levels, is_reference, values, level)
