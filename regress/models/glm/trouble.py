"""The words for a `glm` that has no ordinary maximum, and for the terms that are the cause."""

import math

import numpy as np

from regress.data.passes import Plan
from regress.design.layout import CodedTerm, term_label
from regress.errors import DataError, first_few
from regress.linalg.triangle import column_norms
from regress.models.glm.maximum import Maximiser, Maximum
from regress.models.glm.separation import Separation
from regress.models.glm.theta import Theta

_MOST_REFITS = 30


def warnings_about(maximiser: Maximiser, maximum: Maximum, theta: Theta | None) -> list[str]:
    messages, irls = [], maximiser.irls
    if (separation := maximum.separation) is not None:
        names = [irls.design.layout.names[at] for at in separation.unbounded]
        messages.append(partial_separation(_separating_terms(maximiser, separation), names))
    if maximum.is_on_edge:
        messages.append(
            "the likelihood is highest where some fitted means are at the edge of their range, "
            f"{' or '.join(map(str, irls.likelihood.edges))}, so standard errors and tests are "
            "unreliable."
        )
    if theta is not None and theta.value == math.inf:
        messages.append(
            "the counts vary no more than the Poisson family allows, so theta is infinite and "
            "this is the Poisson fit."
        )
    return messages


def complete_separation_error(maximiser: Maximiser, separation: Separation) -> Plan[DataError]:
    """Every coefficient runs off, so terms are taken out for as long as the rest still separate."""
    layout, terms = maximiser.irls.design.layout, _separating_terms(maximiser, separation)
    constant: list[CodedTerm] = [()] if () in layout.spans else []
    for term in terms[::-1][:_MOST_REFITS]:
        rest = [other for other in terms if other != term]
        try:
            found = yield from maximiser.maximise(sorted(layout.columns_of(constant + rest)))
        except DataError:
            continue
        if found.separation is not None and found.separation.is_complete:
            terms = rest
    if not terms:
        return DataError("the response never varies, so there is nothing to fit.")
    family = "binomial" if maximiser.irls.likelihood.is_binomial else "poisson"
    return DataError(complete_separation(terms, f'ridge(family="{family}")'))


def partial_separation(terms: list[CodedTerm], unbounded: list[str]) -> str:
    return (
        f"separation by {_listed(terms) or 'the intercept'}: some rows are predicted perfectly. "
        f"There are no finite estimates, and no meaningful tests, for {first_few(unbounded, 8)}."
    )


def complete_separation(terms: list[CodedTerm], penalised: str) -> str:
    return (
        f"complete separation: the response is predicted perfectly by {_listed(terms)}, so the "
        "coefficients have no finite estimates. Take out or coarsen what separates it, or add a "
        f"penalty with {penalised}."
    )


def _separating_terms(maximiser: Maximiser, separation: Separation) -> list[CodedTerm]:
    """The terms with a coefficient that has no finite estimate, the fastest growing first."""
    spans, unbounded = maximiser.irls.design.layout.spans, set(separation.unbounded)
    speeds = abs(separation.direction) * column_norms(maximiser.first.triangle.root)[:-1]
    terms = [term for term, span in spans.items() if term and unbounded.intersection(span)]
    return sorted(terms, key=lambda term: -np.max(speeds[spans[term]]))


def _listed(terms: list[CodedTerm]) -> str:
    labels = list(map(term_label, terms))
    return ", ".join([*labels[:10], "..."] if len(labels) > 10 else labels)
