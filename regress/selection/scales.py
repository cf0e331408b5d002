"""Putting models of `y`, `log(y)` and `sqrt(y)` on one scale, so that their errors compare."""

from regress.errors import DataError
from regress.selection.candidates import Candidate, means_the_same
from regress.transforms.functions import r_name
from regress.transforms.inverses import INVERSES, Inverse, invertible, unwrapped


def common_scale(candidates: list[Candidate]) -> tuple[str, list[Inverse | None]]:
    """The response that every model is scored on, and the inverse that takes each to it."""
    reachable = list(map(_reachable_scales, candidates))
    for scale in reachable[0]:
        if all(scale in scales for scales in reachable) and means_the_same(scale, candidates):
            return scale, [scales[scale] for scales in reachable]
    responses = dict.fromkeys(candidate.formula.response_label for candidate in candidates)
    raise DataError(
        f"these responses are on scales that cannot be compared: {', '.join(responses)}. "
        f"Responses may differ only by {', '.join(INVERSES)}, each with one argument, "
        "and must take the same things from env."
    )


def _reachable_scales(candidate: Candidate) -> dict[str, Inverse | None]:
    """The response itself, and what it is a logarithm or a root of."""
    assert candidate.formula.response is not None
    found = invertible(candidate.formula.response, candidate.options.env)
    if found is None:
        node = unwrapped(candidate.formula.response)
        return {r_name(node.text) if node.kind == "call" else node.text: None}
    name, inner = found
    return {f"{name}({inner.text})": None, inner.text: INVERSES[name]}
