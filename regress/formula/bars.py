"""The parts after a formula's bars, as fixest writes them: `y ~ x | firm + year | d ~ z`.

Other packages give the bar other meanings. Those are recognised and refused, so that none is ever
fitted as something else.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regress.formula.syntax import Node

MIXED_MODELS = (
    "mixed models, such as lme4's (1 | g), are not here. To absorb a fixed effect for each group, "
    "write y ~ x | g; and for a logical or, I(a | b)."
)
EFFECT_PREFIX = "the effect "  # It starts the label of each variable of an absorbed effect.
_FACTOR_CALLS = {"factor", "as.factor", "C", "ordered", "as.character"}


class Parts(NamedTuple):
    """The syntax tree of each part of a formula, or None for one that it lacks."""

    response: Node | None
    predictors: Node
    effects: Node | None = None
    endogenous: Node | None = None
    instruments: Node | None = None

    @property
    def text(self) -> str:
        text = f"{self.response.text if self.response else ''} ~ {self.predictors.text}"
        if self.effects:
            text += f" | {self.effects.text}"
        if self.endogenous and self.instruments:
            text += f" | {self.endogenous.text} ~ {self.instruments.text}"
        return text

    @property
    def after_bars(self) -> list[Node]:
        return [part for part in (self.effects, self.endogenous, self.instruments) if part]


class Effect(NamedTuple):
    """An absorbed effect, which has a level for each combination of its variables' values."""

    name: str
    # The variables have labels of their own, since a column may be a predictor too, whose gaps
    # are filled whereas those of an identifier never are.
    variables: dict[str, Node]

    def is_declared_a_factor(self, label: str) -> bool:
        return self.variables[label].value is not None


def divide(response: Node | None, right: Node, instruments: Node | None) -> Parts:
    """The parts of `response ~ right`, or of `response ~ right ~ instruments`."""
    predictors, *others = _between_bars(right)
    if instruments is None:
        if len(others) > 2:
            raise others[2].error("a fourth part is how lfe gives clusters. Here, pass cluster=.")
        if len(others) > 1:
            raise others[1].error(
                "a third part is how ivreg and lfe give instruments. Here they follow a second "
                f"'~': y ~ {predictors.text} | {others[0].text} ~ {others[1].text}, with any "
                "absorbed effects before them, as in y ~ x | firm | d ~ z."
            )
        return Parts(response, predictors, *others)
    if len(others) not in (1, 2) or len(_between_bars(instruments)) > 1:
        raise instruments.error(
            "instruments come last, after a bar: y ~ x | d ~ z, or with absorbed effects "
            "y ~ x | firm | d ~ z. Without other predictors, write y ~ 1 | d ~ z."
        )
    return Parts(response, predictors, others[0] if others[1:] else None, others[-1], instruments)


def read_effects(parts: Parts) -> list[Effect]:
    if parts.effects is None:
        return []
    effects: dict[frozenset[str], Effect] = {}
    for sign, node in _summands(parts.effects):
        if node.kind == "literal" and node.value in (0, 1):
            continue
        is_combined = node.kind == "chain" and node.value[0] == "^"
        variables = map(_identifier, _combined(node) if is_combined else [node])
        effect = Effect(node.text, {variable.text: variable for variable in variables})
        if sign == "+":
            effects.setdefault(frozenset(effect.variables), effect)
        elif effects.pop(frozenset(effect.variables), None) is None:
            raise node.error(f"{node.text} is not among the absorbed effects.")
    return list(effects.values())


def refuse_ivreg(parts: Parts, labels: Iterable[str]) -> None:
    """ivreg repeats the exogenous terms after the bar, beside the instruments."""
    if parts.effects is None or parts.instruments is not None:
        return
    terms = list(labels)
    after = [node.text for sign, node in _summands(parts.effects) if sign == "+"]
    if "." in after:
        removed = [node.text for sign, node in _summands(parts.effects) if sign == "-"]
        after += [term for term in terms if term not in removed]
    repeated = [term for term in terms if term in after]
    instruments = [text for text in after if text not in (*terms, ".", "0", "1")]
    if "." in after or (repeated and instruments):
        endogenous = " + ".join(term for term in terms if term not in after) or "d"
        raise parts.effects.error(
            "this is how ivreg gives instruments, but here what follows a bar is absorbed. For "
            f"instruments, write {parts.response.text if parts.response else 'y'} ~ "
            f"{' + '.join(repeated) or 1} | {endogenous} ~ {' + '.join(instruments) or 'z'}. "
            "To absorb a column, name it only after the bar."
        )


def _between_bars(node: Node) -> tuple[Node, ...]:
    if node.kind != "chain" or node.value[0] not in ("|", "||"):
        return (node,)
    if "||" in node.value:
        raise node.error(MIXED_MODELS)
    return node.children


def _summands(node: Node) -> Iterator[tuple[str, Node]]:
    if node.kind == "parentheses":
        yield from _summands(node.children[0])
    elif node.kind == "chain" and node.value[0] in ("+", "-"):
        for outer, child in zip(["+", *node.value], node.children):
            yield from (("+" if outer == sign else "-", each) for sign, each in _summands(child))
    else:
        yield "+", node


def _combined(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield from _combined(child) if child.kind == "chain" and child.value[0] == "^" else [child]


def _identifier(node: Node) -> Node:
    """The variable behind an effect. Its `value` is the name of any factor() that was around it."""
    if node.kind not in ("name", "call") or node.value in (".", "offset", "i"):
        is_mixed = any(part.kind == "chain" and "|" in part.value for part in node.walk())
        raise node.error(
            MIXED_MODELS
            if is_mixed
            else "an absorbed effect is a column, or several joined by '^', as in "
            "y ~ x | firm + state^year. Instruments follow a second '~', as in y ~ x | d ~ z, "
            "and a logical or goes inside I()."
        )
    # An effect is a factor already, and has no limit on its levels as factor() has.
    is_declared = node.kind == "call" and node.value in _FACTOR_CALLS and len(node.children) == 1
    inner = node.children[0] if is_declared else node
    return node._replace(
        kind="parentheses",
        value=node.value if is_declared else None,
        text=EFFECT_PREFIX + inner.text,
        children=(inner,),
        keywords=(),
    )
