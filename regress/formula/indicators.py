"""fixest's `i(period, treated, ref = 5)`: an indicator of each level, times another variable.

It is an interaction with a coding and names of its own. So it becomes a term of two variables: the
factor, under the call's own text, and the multiplier, under a label that is never shown.
"""

from collections.abc import Iterable

from regress.formula.parser import parse_expression
from regress.formula.syntax import Node

_MULTIPLIER = "the second variable of "


def is_indicators(label: str) -> bool:
    return label.startswith("i(") and label.endswith(")") and parse_expression(label).kind == "call"


def is_multiplier(label: str) -> bool:
    return label.startswith(_MULTIPLIER)


def shown(labels: Iterable[str]) -> list[str]:
    return [label for label in labels if not is_multiplier(label)]


def variables_of(call: Node) -> list[Node]:
    """The factor of a call of `i` and, if it has one, the multiplier."""
    given = _arguments(call)
    if "f" not in given:
        raise call.error("i() needs a column, as in i(period, treated, ref = 5).")
    if "var" in given and given["var"].kind == "literal":
        raise given["var"].error(f"for a reference level, write ref = {given['var'].text}.")
    own = {name: node for name, node in given.items() if name != "var"}
    keywords = tuple(None if name == "f" else name for name in own)
    variables = [call._replace(children=tuple(own.values()), keywords=keywords)]
    if "var" in given:
        text, children = _MULTIPLIER + call.text, (given["var"],)
        variables.append(
            call._replace(value="i multiplier", text=text, children=children, keywords=(None,))
        )
    return variables


def has_every_level(label: str) -> bool | None:
    """Whether a factor has a column for each level, or None if that is left to R's rule."""
    if is_multiplier(label):
        return True
    given = _arguments(parse_expression(label)) if is_indicators(label) else {}
    return "ref" not in given if "ref" in given or "var" in given else None


def name_prefix(label: str, is_factor: bool) -> str:
    """What the names of a variable's columns start with: `period::`, or else the label."""
    if is_multiplier(label):
        multiplier = _arguments(parse_expression(label.removeprefix(_MULTIPLIER)))["var"]
        return multiplier.text + ("::" if is_factor else "")
    if is_factor and is_indicators(label):
        return f"{_arguments(parse_expression(label))['f'].text}::"
    return label


def _arguments(call: Node) -> dict[str, Node]:
    given = {key: child for key, child in zip(call.keywords, call.children) if key}
    unnamed = [child for key, child in zip(call.keywords, call.children) if not key]
    free = [name for name in ("f", "var", "ref") if name not in given]
    if len(unnamed) > len(free) or not given.keys() <= {"f", "var", "ref"}:
        raise call.error("i() takes only a factor, a second variable and ref.")
    return given | dict(zip(free, unnamed))
