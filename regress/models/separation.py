"""Telling the user which terms send a `glm`'s coefficients to infinity."""

from regress.design.layout import CodedTerm
from regress.errors import DataError, first_few, warn
from regress.models.scoring import Maximum, Scoring, Step
from regress.passes import Plan

_MOST_REFITS = 30


def report_separation(
    scoring: Scoring, first: Step, maximum: Maximum, is_strict: bool
) -> Plan[list[str]]:
    """Refuse complete separation if strict; otherwise warn, and give a note for the summary."""
    if not maximum.unbounded:
        return []
    layout = scoring.design.layout
    speeds = {
        term: max(maximum.unbounded.get(at, 0) for at in span)
        for term, span in layout.spans.items()
        if term and span
    }
    terms = sorted(filter(speeds.get, speeds), key=lambda term: -speeds[term])
    if maximum.review.is_perfect and is_strict:
        terms = yield from _fewest_that_separate(scoring, first, terms)
        if not terms:
            raise DataError("the response never varies, so there is nothing to fit.")
        raise DataError(
            f"complete separation: the response is predicted perfectly by {_listed(terms)}, so "
            "the coefficients have no finite estimates. Take out or coarsen what separates it."
        )
    names = first_few([layout.names[at] for at in maximum.unbounded], 8)
    message = (
        f"separation by {_listed(terms) or 'the intercept'}: some rows are predicted perfectly. "
        f"There are no finite estimates, and no meaningful tests, for {names}."
    )
    warn(message)
    return [f"Warning: {message}"]


def _fewest_that_separate(
    scoring: Scoring, first: Step, terms: list[CodedTerm]
) -> Plan[list[CodedTerm]]:
    """Under complete separation every coefficient runs off, also those that are not to blame."""
    layout = scoring.design.layout
    constant: list[CodedTerm] = [()] if () in layout.spans else []
    for term in terms[::-1][:_MOST_REFITS]:
        rest = [other for other in terms if other != term]
        try:
            found = yield from scoring.maximise(first, layout.columns_of(constant + rest))
        except DataError:
            continue
        terms = rest if found.review.is_perfect else terms
    return terms


def _listed(terms: list[CodedTerm]) -> str:
    labels = [":".join(label for label, _ in term) for term in terms]
    return ", ".join(labels[:10] + ["..."] * (len(labels) > 10))
