"""A syntax tree to the list of terms that it stands for, by R's formula algebra."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from regress.errors import FormulaError, did_you_mean, warn
from regress.formula.parser import parse_formula
from regress.formula.syntax import Node, quote_name
from regress.limits import MAX_CROSSINGS, MAX_TERMS

# A term is the text of each variable that it multiplies, in order of first mention.
Term = tuple[str, ...]
# While expanding, a term is a set of variable numbers, and a dict is an ordered set of terms.
_TermSet = dict[frozenset[int], None]
_NOT_FORMULA_OPERATORS = {"!", "&", "&&", "<", "<=", ">", ">=", "==", "!=", "%%", "%/%"}


class History(NamedTuple):
    """How `step` came to a formula, so that a comparison can search again on its training rows."""

    start: str  # The formula that the first search began from.
    moves: list[dict[str, Any]]  # The arguments of each `step`, or the "formula" of an `update`.
    variables: list[str]  # Every variable that any of the moves could bring in.

    def then(self, move: dict[str, Any], reach: "Formula") -> "History":
        variables = [*self.variables, *[reach.written((label,)) for label in reach.variables]]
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
    history: History | None = None

    @property
    def response_label(self) -> str:
        return self.response.text if self.response else ""

    @property
    def predictor_labels(self) -> list[str]:
        return list(dict.fromkeys(label for term in self.terms for label in term))

    def scope(self) -> "Formula":
        """The formula with a term for each variable that its stepwise search could bring in."""
        if self.history is None:
            return self
        return expand(f"{self.response_label} ~ {' + '.join(self.history.variables)}", [])

    def with_advice_given(self) -> "Formula":
        for advice in self.advice:
            warn(advice)
        return self

    def sides(self) -> tuple[str, str]:
        """The two sides of the formula, with each term spelt out."""
        parts = [*map(self.written, self.terms), *self.offsets]
        right = " + ".join(parts or ["1"]) + ("" if self.intercept else " - 1")
        return self.response_label, right

    def written(self, term: Term) -> str:
        needs_parentheses = ("chain", "unary")
        return ":".join(
            f"({v})" if self.variables[v].kind in needs_parentheses else v for v in term
        )

    def written_out(self) -> str:
        return " ~ ".join(self.sides()).strip()


def label(term: Term) -> str:
    return ":".join(term)


def read_formula(source: str, columns: Sequence[str]) -> Formula:
    """The formula of a model that the user asks for, which must have a response."""
    formula = expand(source, columns)
    if formula.response is None:
        raise FormulaError("the formula needs a response to the left of '~', as in 'y ~ x'.")
    return formula.with_advice_given()


def expand(source: str, columns: Sequence[str]) -> Formula:
    """The terms of a formula, in R's order; `.` stands for the columns outside the response."""
    response, predictors = parse_formula(source)
    algebra = _Algebra(_outside(response, columns))
    if response:
        algebra.variable(response)
    expanded = algebra.expand(predictors)
    variables = list(algebra.variables.values())
    offsets = {i for i, node in enumerate(variables) if node.kind == "call" and _is_offset(node)}
    if response and expanded.pop(frozenset([0]), True) is None:
        algebra.advice.append(
            f"{response.text} is the response, so it was dropped from the predictors."
        )
    terms = [
        tuple([variables[number].text for number in sorted(term)])
        for term in sorted(expanded, key=len)
        if offsets.isdisjoint(term)
    ]
    used = {text for term in terms for text in term} | {variables[at].text for at in offsets}
    used |= {response.text} if response else set()
    return Formula(
        source,
        f"{response.text if response else ''} ~ {predictors.text}",
        response,
        algebra.intercept,
        terms,
        [variables[number].text for number in sorted(offsets)],
        {text: node for text, node in algebra.variables.items() if text in used},
        [node for node in variables if node.text not in used],
        algebra.dot,
        algebra.advice,
    )


def update(old: Formula, change: str, names: Sequence[str] | None = None) -> Formula:
    """The model that results when each `.` of `change` stands for that side of `old`."""
    response, predictors = parse_formula(change)
    left, right = old.sides()
    if response:
        is_compound = old.response is not None and old.response.kind in ("chain", "unary")
        needs_parentheses = is_compound and response.kind in ("chain", "unary")
        left = _replace_dots(response, f"({left})" if needs_parentheses else left)
    changed = expand(f"{left} ~ {_replace_dots(predictors, f'({right})')}", [])
    for node in changed.removed:  # A misspelt removal would otherwise go unnoticed.
        if names is not None and node.kind == "name" and node.value not in names:
            raise node.error(f"no column named {node.value!r}.{did_you_mean(node.value, names)}")
    return expand(changed.written_out(), [])._replace(advice=changed.advice)


def update_with_history(old: Formula, change: str, names: Sequence[str] | None) -> Formula:
    """As `update`. If the new terms build on terms that `step` chose, the change is recorded."""
    new = update(old, change, names).with_advice_given()
    if old.history and any(node.text == "." for node in parse_formula(change)[1].walk()):
        return new._replace(history=old.history.then({"formula": change}, new))
    return new


def _outside(response: Node | None, columns: Sequence[str]) -> Iterator[str]:
    used = {node.value for node in response.walk() if node.kind == "name"} if response else set()
    yield from (name for name in columns if name not in used)


def _replace_dots(side: Node, text: str) -> str:
    dots = [node for node in side.walk() if node.kind == "name" and node.value == "."]
    edges = [side.start, *[edge for dot in dots for edge in (dot.start, dot.end)], side.end]
    return text.join(side.source[start:end] for start, end in zip(edges[::2], edges[1::2]))


def _is_offset(call: Node) -> bool:
    return call.value in ("offset", "stats::offset")


class _Algebra:
    def __init__(self, dot_columns: Iterable[str]) -> None:
        self.unread_dot = dot_columns
        self.dot: list[str] = []
        self.variables: dict[str, Node] = {}
        self.numbers: dict[str, int] = {}
        self.intercept = True
        self.subtracting = False
        self.crossings = 0
        self.advice: list[str] = []

    def variable(self, node: Node) -> frozenset[int]:
        self.variables.setdefault(node.text, node)
        return frozenset([self.numbers.setdefault(node.text, len(self.numbers))])

    def expand(self, node: Node) -> _TermSet:
        if node.kind == "name" and node.value == ".":
            self.dot += self.unread_dot
            self.spend(len(self.dot), node)
            named = [node._replace(value=name, text=quote_name(name)) for name in self.dot]
            return self.within_limit(dict.fromkeys(map(self.variable, named)), node)
        if node.kind in ("name", "call"):
            return {self.variable(node): None}
        if node.kind == "literal":
            if node.value not in (0, 1):
                raise node.error(
                    f"{node.text} is not a term. Arithmetic goes inside I(), as in I(2 * x), "
                    "and an unusual column name inside `backticks`."
                )
            self.intercept = bool(node.value) != self.subtracting
            return {}
        if node.kind == "parentheses" or node.value == "+":
            return self.expand(node.children[0])
        if node.value == "-":
            return self.combine({}, "-", node.children[0], node)
        if node.value[0] in _NOT_FORMULA_OPERATORS:
            return {self.variable(node): None}
        if node.value[0] in ("|", "||"):
            raise node.error(
                "'|' marks random or absorbed effects in other packages. Add a factor with '+', "
                "or write I(a | b) for a logical or."
            )
        terms = self.expand(node.children[0])
        for operator, operand in zip(node.value, node.children[1:]):
            terms = self.within_limit(self.combine(terms, operator, operand, node), node)
        return terms

    def combine(self, left: _TermSet, operator: str, operand: Node, whole: Node) -> _TermSet:
        if operator == "^":
            return self.power(left, operand, whole)
        self.subtracting ^= operator == "-"
        right = self.expand(operand)
        self.subtracting ^= operator == "-"
        if operator == "+":
            left.update(right)
            return left
        if operator == "-":
            for term in right:
                left.pop(term, None)
            return left
        if operator == ":":
            return self.cross(left, right, whole)
        if operator == "%in%":
            return self.cross(left, {frozenset().union(*right): None}, whole)
        if not left:
            self.advice.append(f"in a formula, {whole.text} is no term. Write I({whole.text}).")
            return left
        self.spend(len(left), whole)
        if operator == "*":
            return left | right | self.cross(left, right, whole)
        if operator == "/":
            return left | self.cross({frozenset().union(*left): None}, right, whole)
        raise whole.error(f"arithmetic goes inside I(), as in I({whole.text}).")

    def power(self, base: _TermSet, exponent: Node, whole: Node) -> _TermSet:
        if not isinstance(exponent.value, float) or not 1 <= exponent.value < float("inf"):
            raise whole.error(
                "in a formula, '^' crosses terms and takes a whole number from 1. "
                f"For a power, write I({whole.text})."
            )
        if len(base) == 1:
            meaning = f"{whole.text} means just {whole.children[0].text}"
            self.advice.append(f"in a formula, {meaning}. For a power, write I({whole.text}).")
        terms = base
        for _ in range(min(int(exponent.value), len(base)) - 1):
            terms = self.cross(base, terms, whole)
        return terms

    def cross(self, left: _TermSet, right: _TermSet, whole: Node) -> _TermSet:
        crossed: _TermSet = {}
        # Joining two terms costs in proportion to their variables.
        cost = len(right) + sum(map(len, right)) // 4
        for term in left:
            self.spend(cost + len(right) * len(term) // 4, whole)
            crossed.update(dict.fromkeys([term | other for other in right]))
            self.within_limit(crossed, whole)
        return crossed

    def spend(self, crossings: int, node: Node) -> None:
        self.crossings += crossings
        if self.crossings > MAX_CROSSINGS:
            raise self.too_large(node)

    def within_limit(self, terms: _TermSet, node: Node) -> _TermSet:
        if len(terms) > MAX_TERMS:
            raise self.too_large(node)
        return terms

    def too_large(self, node: Node) -> FormulaError:
        return node.error(
            f"this formula is too large to expand; the limit is {MAX_TERMS:,} terms. "
            "Cross fewer variables, or lower the power."
        )
