"""Telling the user that a `glm` has no ordinary maximum, and which terms are the cause."""

import numpy as np

from regress.data.passes import Plan
from regress.design.layout import CodedTerm
from regress.errors import DataError, first_few, warn
from regress.linalg.triangle import column_norms
from regress.models.glm.maximum import Maximiser, Maximum

_MOST_REFITS = 30


def report_trouble(search: Maximiser, maximum: Maximum, is_strict: bool) -> Plan[list[str]]:
    """Refuse complete separation if strict; otherwise warn, and give notes for the summary."""
    messages, separation = [], maximum.separation
    if separation is not None:
        layout = search.irls.design.layout
        speeds = abs(separation.direction) * column_norms(search.first.triangle.root)[:-1]
        unbounded = set(separation.unbounded)
        terms = [term for term, span in layout.spans.items() if term and unbounded & set(span)]
        terms.sort(key=lambda term: -np.max(speeds[layout.spans[term]]))
        if separation.is_complete and is_strict:
            raise _complete_separation((yield from _fewest_that_separate(search, terms)))
        names = first_few([layout.names[at] for at in separation.unbounded], 8)
        messages.append(
            f"separation by {_listed(terms) or 'the intercept'}: some rows are predicted "
            f"perfectly. There are no finite estimates, and no meaningful tests, for {names}."
        )
    if maximum.is_on_edge:
        messages.append(
            "the likelihood is highest where some fitted means are at the edge of their range, "
            f"{search.irls.likelihood.edge:g}, so standard errors and tests are unreliable."
        )
    for message in messages:
        warn(message)
    return [f"Warning: {message}" for message in messages]


def _complete_separation(terms: list[CodedTerm]) -> DataError:
    if not terms:
        return DataError("the response never varies, so there is nothing to fit.")
    return DataError(
        f"complete separation: the response is predicted perfectly by {_listed(terms)}, so "
        "the coefficients have no finite estimates. Take out or coarsen what separates it."
    )


def _fewest_that_separate(search: Maximiser, terms: list[CodedTerm]) -> Plan[list[CodedTerm]]:
    """Under complete separation every coefficient runs off, also those that are not to blame."""
    layout = search.irls.design.layout
    constant: list[CodedTerm] = [()] if () in layout.spans else []
    for term in terms[::-1][:_MOST_REFITS]:
        rest = [other for other in terms if other != term]
        try:
            found = yield from search.maximise(sorted(layout.columns_of(constant + rest)))
        except DataError:
            continue
        if found.separation is not None and found.separation.is_complete:
            terms = rest
    return terms


def _listed(terms: list[CodedTerm]) -> str:
    labels = [":".join(label for label, _ in term) for term in terms]
    return ", ".join(labels[:10] + ["..."] * (len(labels) > 10))
