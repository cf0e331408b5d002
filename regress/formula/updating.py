"""Changing a formula, as R's `update` does: each `.` stands for what that part was before."""

from collections.abc import Sequence

from regress.errors import did_you_mean
from regress.formula.parser import parse_formula
from regress.formula.syntax import Node
from regress.formula.terms import Formula, expand


def update(old: Formula, change: str, names: Sequence[str] | None = None) -> Formula:
    """A part after a bar stays as it was, unless the change has that part too."""
    parts, left = parse_formula(change), old.response_label
    if parts.response:
        is_compound = old.response is not None and old.response.kind in ("chain", "unary")
        needs_parentheses = is_compound and parts.response.kind in ("chain", "unary")
        left = _replace_dots(parts.response, f"({left})" if needs_parentheses else left)
    text = f"{left} ~ {_replace_dots(parts.predictors, f'({old.written_predictors()})')}"
    if parts.effects or old.effects:
        text += f" | {_changed(parts.effects, old.written_effects())}"
    if parts.endogenous or old.endogenous:
        endogenous = _changed(parts.endogenous, old.written_sum(old.endogenous))
        text += f" | {endogenous} ~ {_changed(parts.instruments, old.written_sum(old.instruments))}"
    changed = expand(text, [])
    for node in changed.removed:  # A misspelt removal would otherwise go unnoticed.
        if names is not None and node.kind == "name" and node.value not in names:
            raise node.error(f"no column named {node.value!r}.{did_you_mean(node.value, names)}")
    if changed.has_bars:
        _refuse_idle_removal(parts.predictors, old, changed)
    return expand(changed.written_out(), [])._replace(advice=changed.advice)


def update_with_history(old: Formula, change: str, names: Sequence[str] | None) -> Formula:
    """As `update`. If the new terms build on terms that `step` chose, the change is recorded."""
    new = update(old, change, names).with_advice_given()
    if old.history and any(node.text == "." for node in parse_formula(change).predictors.walk()):
        return new._replace(history=old.history.then({"formula": change}, new))
    return new


def _changed(part: Node | None, before: str) -> str:
    return before if part is None else _replace_dots(part, f"({before or 0})")


def _replace_dots(side: Node, text: str) -> str:
    dots = [node for node in side.walk() if node.kind == "name" and node.value == "."]
    edges = [side.start, *[edge for dot in dots for edge in (dot.start, dot.end)], side.end]
    return text.join(side.source[start:end] for start, end in zip(edges[::2], edges[1::2]))


def _refuse_idle_removal(predictors: Node, old: Formula, changed: Formula) -> None:
    """Taking a term from the predictors leaves it in the model, if it stands after a bar."""
    after_bars = [effect.name for effect in changed.effects]
    after_bars += [changed.variables[label].children[0].text for label in changed.effect_labels]
    after_bars += map(changed.written, [*changed.endogenous, *changed.instruments])
    before = [old.written(term) for term in old.exogenous]
    signs = predictors.value if predictors.kind == "chain" else ()
    for sign, node in zip(signs, predictors.children[1:]):
        if sign == "-" and node.text in after_bars and node.text not in before:
            raise node.error(
                f"{node.text} stands after a bar, so take it out there, as in "
                '". ~ . | . - year" or ". ~ . | . - d ~ . - z".'
            )
