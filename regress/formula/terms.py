"""A formula's text to the list of terms that it stands for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from regress.errors import FormulaError, warn
from regress.formula.algebra import Algebra, TermSet
from regress.formula.bars import Effect, Parts, read_effects, refuse_ivreg
from regress.formula.indicators import shown
from regress.formula.parser import parse_formula
from regress.formula.syntax import Node

# A term is the text of each variable that it multiplies, in order of first mention.
Term = tuple[str, ...]
_DOT = re.compile(r"(?<!\w)\.(?!\w)")  # One that is no part of a name or a number.
_LONGEST_REMEMBERED = 2000


class History(NamedTuple):
    """How `step` came to a formula, so that a comparison can search again on its training rows."""

    start: str  # The formula that the first search began from.
    moves: list[dict[str, Any]]  # The arguments of each `step`, or the "formula" of an `update`.
    variables: list[str]  # Every variable that any of the moves could bring in.

    def then(self, move: dict[str, Any], reach: "Formula") -> "History":
        labels = shown([reach.response_label, *reach.predictor_labels, *reach.offsets])
        variables = [*self.variables, *[reach.written((label,)) for label in labels]]
        return History(self.start, [*self.moves, move], list(dict.fromkeys(variables)))


class Formula(NamedTuple):
    """A formula with its operators multiplied out. A variable's label is its text."""

    source: str  # As it was typed.
    text: str  # As R would print it.
    response: Node | None
    intercept: bool
    terms: list[Term]
    offsets: list[str]
    variables: dict[str, Node]
    removed: list[Node]  # Variables that no term is left with. They are checked, but never read.
    dot: list[str]  # The columns that `.` stood for.
    advice: list[str]  # Warnings about likely slips.
    effects: Sequence[Effect] = ()  # Those that are absorbed. They take the intercept's place.
    endogenous: Sequence[Term] = ()  # These are among the terms too.
    instruments: Sequence[Term] = ()
    history: History | None = None

    @property
    def response_label(self) -> str:
        return self.response.text if self.response else ""

    @property
    def predictor_labels(self) -> list[str]:
        """The variables of the terms, and of any instruments."""
        terms = [*self.terms, *self.instruments]
        return list(dict.fromkeys(label for term in terms for label in term))

    @property
    def effect_labels(self) -> list[str]:
        return list(dict.fromkeys(label for effect in self.effects for label in effect.variables))

    @property
    def exogenous(self) -> list[Term]:
        return [term for term in self.terms if term not in self.endogenous]

    @property
    def has_bars(self) -> bool:
        return bool(self.effects or self.endogenous)

    def scope(self) -> "Formula":
        """The formula with a term for each variable that its stepwise search could bring in."""
        if self.history is None:
            return self
        scope = expand(f"{self.response_label} ~ {' + '.join(self.history.variables)}", [])
        identifiers = {label: self.variables[label] for label in self.effect_labels}
        return scope._replace(effects=self.effects, variables=scope.variables | identifiers)

    def with_advice_given(self) -> "Formula":
        for advice in self.advice:
            warn(advice)
        return self

    def written(self, term: Term) -> str:
        needs_parentheses = ("chain", "unary")
        return ":".join(
            f"({v})" if self.variables[v].kind in needs_parentheses else v for v in shown(term)
        )

    def written_sum(self, terms: Iterable[Term]) -> str:
        return " + ".join(map(self.written, terms))

    def written_predictors(self) -> str:
        """What comes between `~` and any bar, with each term spelt out."""
        parts = [*map(self.written, self.exogenous), *self.offsets]
        return " + ".join(parts or ["1"]) + ("" if self.intercept else " - 1")

    def written_effects(self) -> str:
        return " + ".join(effect.name for effect in self.effects)

    def written_out(self) -> str:
        parts = [f"{self.response_label} ~ {self.written_predictors()}", self.written_effects()]
        if self.endogenous:
            parts.append(" ~ ".join(map(self.written_sum, [self.endogenous, self.instruments])))
        return " | ".join(filter(None, parts)).strip()


def label(term: Iterable[str]) -> str:
    return ":".join(shown(term))


def read_formula(source: str, columns: Sequence[str], offset: str = "") -> Formula:
    """The formula of a model that the user asks for, which must have a response."""
    formula = expand(with_offset(source, offset), columns)
    if formula.response is None:
        raise FormulaError("the formula needs a response to the left of '~', as in 'y ~ x'.")
    return formula.with_advice_given()


def with_offset(source: str, offset: str) -> str:
    """The formula with a text such as " + offset(z)" after its predictors, and before any bar."""
    if not offset:
        return source
    end = parse_formula(source).predictors.end
    return source[:end] + offset + source[end:]


def expand(source: str, columns: Sequence[str], has_own_i: bool = False) -> Formula:
    """The terms of a formula, in R's order; `.` stands for the columns that no other part uses.

    In a saved fit, `i` may be a function of the user's own, which is then an ordinary call.
    """
    if has_own_i or len(source) > _LONGEST_REMEMBERED or _DOT.search(source):
        return _expand(source, columns, has_own_i)
    return _expand_without_dot(source)


@lru_cache(maxsize=256)
def _expand_without_dot(source: str) -> Formula:
    """Such a formula depends on its text alone. Every caller shares it, so none may change it."""
    return _expand(source, [])


def _expand(source: str, columns: Sequence[str], has_own_i: bool = False) -> Formula:
    parts = parse_formula(source)
    response, algebra = parts.response, Algebra(_unused_elsewhere(parts, columns), has_own_i)
    if response:
        algebra.variable(response)
    expanded, intercept = algebra.expand(parts.predictors), algebra.intercept
    response_term = frozenset([0])  # The response is the first variable to be numbered.
    if response and response_term in expanded:
        del expanded[response_term]
        algebra.advice.append(
            f"{response.text} is the response, so it was dropped from the predictors."
        )
    endogenous, instruments = _expand_instruments(parts, algebra, expanded)
    variables = list(algebra.variables.values())
    offsets = {at for at, node in enumerate(variables) if _is_offset(node)}

    def in_order(numbered: TermSet) -> list[Term]:
        return [
            tuple([variables[number].text for number in sorted(term)])
            for term in sorted(numbered, key=algebra.order_of)
            if offsets.isdisjoint(term)
        ]

    terms, instrument_terms = in_order(expanded | endogenous), in_order(instruments)
    refuse_ivreg(parts, map(label, terms))
    effects = read_effects(parts)
    used = {text for term in [*terms, *instrument_terms] for text in term}
    used |= {variables[at].text for at in offsets} | ({response.text} if response else set())
    used_variables = {text: node for text, node in algebra.variables.items() if text in used}
    for effect in effects:
        used_variables |= effect.variables
    return Formula(
        source=source,
        text=parts.text,
        response=response,
        intercept=intercept or bool(effects),
        terms=terms,
        offsets=[variables[number].text for number in sorted(offsets)],
        variables=used_variables,
        removed=[node for node in variables if node.text not in used],
        dot=algebra.dot,
        advice=algebra.advice,
        effects=effects,
        endogenous=in_order(endogenous),
        instruments=instrument_terms,
    )


def columns_in(node: Node | None) -> set[str]:
    return {part.value for part in node.walk() if part.kind == "name"} if node else set()


def _expand_instruments(
    parts: Parts, algebra: Algebra, exogenous: TermSet
) -> tuple[TermSet, TermSet]:
    """The endogenous terms, and the instruments that are not predictors as well."""
    left, right = parts.endogenous, parts.instruments
    if left is None or right is None:
        return {}, {}
    for node in [*left.walk(), *right.walk()]:
        if _is_offset(node) or node.text == ".":
            raise node.error(f"{node.text} belongs before the first bar.")
    endogenous, instruments = algebra.expand(left), algebra.expand(right)
    if endogenous.keys() & (exogenous.keys() | instruments.keys()):
        raise left.error("an endogenous term is named only here, and not in another part too.")
    if parts.response and any(0 in term for term in endogenous | instruments):
        raise right.error("the response cannot be endogenous, or an instrument.")
    instruments = {term: None for term in instruments if term not in exogenous}
    if instruments and not endogenous:
        raise left.error("name the endogenous terms here, as d is in y ~ x | d ~ z.")
    if endogenous and not instruments:
        raise right.error("there are too few instruments: none, besides the other predictors.")
    nodes = list(algebra.variables.values())
    elsewhere = [columns_in(nodes[at]) for term in exogenous | instruments for at in term]
    for node in [nodes[min(term)] for term in endogenous if len(term) == 1]:
        if node.kind == "name" and any(node.value in columns for columns in elsewhere):
            algebra.advice.append(
                f"{node.text} is endogenous, yet another term that uses it is taken to be "
                "exogenous. Unless that is a lag, name it among the endogenous terms too."
            )
    return endogenous, instruments


def _unused_elsewhere(parts: Parts, columns: Sequence[str]) -> Iterator[str]:
    used = columns_in(parts.response).union(*map(columns_in, parts.after_bars))
    yield from (name for name in columns if name not in used)


def _is_offset(node: Node) -> bool:
    return node.kind == "call" and node.value in ("offset", "stats::offset")
