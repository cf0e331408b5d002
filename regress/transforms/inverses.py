"""Undoing the logarithm or the root in a response, to get back to its own units."""

from collections.abc import Callable, Container
from functools import partial

import numpy as np

from regress.arrays import Array
from regress.formula.syntax import Node
from regress.transforms.functions import r_name

Inverse = Callable[[Array], Array]

INVERSES: dict[str, Inverse] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": partial(np.power, 10.0),
    "log1p": np.expm1,
    "sqrt": np.square,
}


def invertible(response: Node, env: Container[str]) -> tuple[str, Node] | None:
    """The name in `INVERSES` of the function around a response, and its argument."""
    node = unwrapped(response)
    if node.kind != "call" or len(node.children) != 1 or node.value in env:
        return None
    name = r_name(node.value).removeprefix("np.")
    return (name, unwrapped(node.children[0])) if name in INVERSES else None


def unwrapped(node: Node) -> Node:
    is_wrapper = node.kind == "parentheses" or (node.kind == "call" and node.value == "I")
    return unwrapped(node.children[0]) if is_wrapper and len(node.children) == 1 else node
