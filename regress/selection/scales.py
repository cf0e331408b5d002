"""Putting models of `y`, `log(y)` and `sqrt(y)` on one scale, so that their errors compare."""

from collections.abc import Callable
from functools import partial

import numpy as np

from regress.arrays import Array
from regress.errors import DataError
from regress.formula.syntax import Node
from regress.selection.candidates import Candidate, means_the_same
from regress.transforms.functions import r_name

Inverse = Callable[[Array], Array]

_INVERSES: dict[str, Inverse] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": partial(np.power, 10.0),
    "log1p": np.expm1,
    "sqrt": np.square,
}


def common_scale(candidates: list[Candidate]) -> tuple[str, list[Inverse | None]]:
    """The response that every model is scored on, and the inverse that takes each to it."""
    reachable = list(map(_reachable_scales, candidates))
    for scale in reachable[0]:
        if all(scale in scales for scales in reachable) and means_the_same(scale, candidates):
            return scale, [scales[scale] for scales in reachable]
    responses = dict.fromkeys(candidate.formula.response_label for candidate in candidates)
    raise DataError(
        f"these responses are on scales that cannot be compared: {', '.join(responses)}. "
        f"Responses may differ only by {', '.join(_INVERSES)}, each with one argument, "
        "and must take the same things from env."
    )


def _reachable_scales(candidate: Candidate) -> dict[str, Inverse | None]:
    """The response itself, and what it is a logarithm or a root of."""
    assert candidate.formula.response is not None
    node = _unwrapped(candidate.formula.response)
    if node.kind != "call":
        return {node.text: None}
    name = r_name(node.value).removeprefix("np.")
    if name not in _INVERSES or len(node.children) > 1 or node.value in candidate.options.env:
        return {r_name(node.text): None}
    inner = _unwrapped(node.children[0]).text
    return {f"{name}({inner})": None, inner: _INVERSES[name]}


def _unwrapped(node: Node) -> Node:
    is_wrapper = node.kind == "parentheses" or (node.kind == "call" and node.value == "I")
    return _unwrapped(node.children[0]) if is_wrapper and len(node.children) == 1 else node
