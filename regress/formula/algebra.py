"""R's formula algebra, which multiplies a syntax tree out into terms."""

from collections.abc import Iterable

from regress.errors import FormulaError
from regress.formula import indicators
from regress.formula.bars import MIXED_MODELS
from regress.formula.syntax import Node, quote_name
from regress.limits import MAX_CROSSINGS, MAX_TERMS

# While expanding, a term is a set of variable numbers, and a dict is an ordered set of terms.
TermSet = dict[frozenset[int], None]
_NOT_FORMULA_OPERATORS = {"!", "&", "&&", "<", "<=", ">", ">=", "==", "!=", "%%", "%/%"}


class Algebra:
    def __init__(self, dot_columns: Iterable[str], has_own_i: bool = False) -> None:
        self.unread_dot, self.has_own_i = dot_columns, has_own_i
        self.dot: list[str] = []
        self.variables: dict[str, Node] = {}
        self.numbers: dict[str, int] = {}
        self.multipliers: set[int] = set()  # The numbers of the second variables of `i()`.
        self.intercept = True
        self.subtracting = False
        self.crossings = 0
        self.advice: list[str] = []

    def variable(self, node: Node) -> frozenset[int]:
        self.variables.setdefault(node.text, node)
        return frozenset([self.numbers.setdefault(node.text, len(self.numbers))])

    def order_of(self, term: frozenset[int]) -> int:
        """The number of variables that a term shows, by which R sorts the terms."""
        return len(term - self.multipliers)

    def expand(self, node: Node) -> TermSet:
        if node.kind == "name" and node.value == ".":
            self.dot += self.unread_dot
            self.spend(len(self.dot), node)
            named = [node._replace(value=name, text=quote_name(name)) for name in self.dot]
            return self.within_limit(dict.fromkeys(map(self.variable, named)), node)
        if node.kind == "call" and node.value == "i" and not self.has_own_i:
            factor, *multiplier = map(self.variable, indicators.variables_of(node))
            self.multipliers.update(*multiplier)
            return {factor.union(*multiplier): None}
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
            raise node.error(MIXED_MODELS)
        terms = self.expand(node.children[0])
        for operator, operand in zip(node.value, node.children[1:]):
            terms = self.within_limit(self.combine(terms, operator, operand, node), node)
        return terms

    def combine(self, left: TermSet, operator: str, operand: Node, whole: Node) -> TermSet:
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

    def power(self, base: TermSet, exponent: Node, whole: Node) -> TermSet:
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

    def cross(self, left: TermSet, right: TermSet, whole: Node) -> TermSet:
        crossed: TermSet = {}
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

    def within_limit(self, terms: TermSet, node: Node) -> TermSet:
        if len(terms) > MAX_TERMS:
            raise self.too_large(node)
        return terms

    def too_large(self, node: Node) -> FormulaError:
        return node.error(
            f"this formula is too large to expand; the limit is {MAX_TERMS:,} terms. "
            "Cross fewer variables, or lower the power."
        )
