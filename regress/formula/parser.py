"""Parsing a formula into a syntax tree, by precedence climbing with R's ranks of operators."""

from typing import Any

from regress.errors import FormulaError
from regress.formula.bars import Parts, divide
from regress.formula.syntax import CONSTANT_WORDS, Node, NodeKind, error_at, quote, quote_name
from regress.formula.tokens import Token, tokenize
from regress.limits import MAX_NESTING
from regress.numerals import format_number

_COMPARISON, _SIGN, _POWER = 4, 9, 10
_INFIX_RANK = {
    **dict.fromkeys(["|", "||"], 1),
    **dict.fromkeys(["&", "&&"], 2),
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], _COMPARISON),
    **dict.fromkeys(["+", "-"], 5),
    **dict.fromkeys(["*", "/"], 6),
    **dict.fromkeys(["%%", "%/%", "%in%"], 7),
    ":": 8,
    **dict.fromkeys(["^", "**"], _POWER),
}
_PREFIX_RANK = {"!": 3, "-": _SIGN, "+": _SIGN}
_WRITTEN_WITHOUT_SPACES = {"/", "^", ":", "%%", "%/%"}
_TOO_DEEP = f"a formula may be nested at most {MAX_NESTING} levels deep."


def formula_text(formula: object) -> str:
    """The text of a string or of a `formulaic.Formula`."""
    if isinstance(formula, str):
        return formula
    if not type(formula).__module__.startswith("formulaic."):
        raise TypeError(f"the formula must be a string like 'y ~ x', not {type(formula).__name__}.")
    given: Any = formula
    response = " + ".join(map(_formulaic_term, given.lhs)) if hasattr(given, "lhs") else ""
    predictors = getattr(given, "rhs", given)
    if isinstance(predictors, tuple):
        raise FormulaError("give a formula that has a bar as a string.")
    terms = [_formulaic_term(term) for term in predictors]
    # formulaic has already expanded the formula, so an absent intercept was removed on purpose.
    return f"{response} ~ {' + '.join(terms if '1' in terms else ['0', *terms])}".strip()


def _formulaic_term(term: Any) -> str:
    def written(factor: Any) -> str:
        if factor.eval_method.value == "lookup":
            return quote_name(factor.expr)
        is_bare = parse_expression(factor.expr).kind in ("call", "literal")
        return str(factor.expr) if is_bare else f"I({factor.expr})"

    return ":".join(map(written, term.factors))


def parse_formula(source: str) -> Parts:
    parser = _Parser(source)
    response = None if parser.next.text == "~" else parser.expression()
    parser.expect("~", "'~' between the response and the predictors")
    right, instruments = parser.expression(), None
    if parser.next.text == "~":
        parser.advance()
        instruments = parser.expression()
    parser.expect("", "an operator such as '+'")
    return divide(response, right, instruments)


def parse_expression(source: str) -> Node:
    parser = _Parser(source)
    node = parser.expression()
    parser.expect("", "an operator")
    return node


def parse_equation(source: str) -> list[Node]:
    """The sides of `a = b` or of `a = b = c`, or a lone expression."""
    parser = _Parser(source)
    sides = [parser.expression(_COMPARISON + 1)]
    while parser.next.text in ("=", "=="):
        parser.advance()
        sides.append(parser.expression(_COMPARISON + 1))
    parser.expect("", "'=', or an operator such as '+'")
    return sides


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = tokenize(source)
        self.position = 0
        self.next = self.tokens[0]
        self.nesting = 0

    def advance(self) -> Token:
        token = self.next
        self.position += 1
        self.next = self.tokens[self.position]
        return token

    def expect(self, text: str, wanted: str) -> Token:
        if self.next.text != text:
            raise self.unexpected(wanted)
        return self.advance() if text else self.next

    def unexpected(self, wanted: str) -> FormulaError:
        token = self.next
        found = "the end" if token.kind == "end" else repr(token.text[:30])
        advice = ""
        if token.text in ("and", "or", "not", "in"):
            advice = " R writes and, or, not and in as &, |, ! and %in%."
        elif token.text == "~":
            advice = " Instruments come last, without brackets, as in y ~ x | firm | d ~ z."
        elif token.text == "=":
            advice = " To compare two values, write '=='."
        elif token.kind in ("name", "number"):
            advice = " A column name with a space or a leading digit needs `backticks`."
        message = f"expected {wanted}, found {found}.{advice}"
        return error_at(message, self.source, token.start, token.end)

    def expression(self, lowest_rank: int = 0) -> Node:
        """Read on until an operator binds less tightly than `lowest_rank`."""
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise error_at(_TOO_DEEP, self.source, self.next.start, self.next.end)
        node = self.operand()
        while (rank := _INFIX_RANK.get(self.next.text, -1)) >= lowest_rank:
            node = self.chain(node, rank)
        self.nesting -= 1
        return node

    def chain(self, first: Node, rank: int) -> Node:
        operands, pieces = [first], [first.text]
        operators: list[str] = []
        while _INFIX_RANK.get(self.next.text) == rank:
            if operators and rank == _COMPARISON:
                raise self.unexpected("'&' between two comparisons")
            operator = self.advance().text.replace("**", "^")
            # Only the power groups from the right: 2^3^2 is 2^9.
            operand = self.expression(rank if rank == _POWER else rank + 1)
            operators.append(operator)
            operands.append(operand)
            spaced = operator if operator in _WRITTEN_WITHOUT_SPACES else f" {operator} "
            pieces += [spaced, operand.text]
        text = "".join(pieces)
        return self.branch("chain", tuple(operators), text, first.start, operands[-1].end, operands)

    def operand(self) -> Node:
        if self.next.text in _PREFIX_RANK:
            sign = self.advance()
            inner = self.expression(_PREFIX_RANK[sign.text])
            text = sign.text + inner.text
            return self.branch("unary", sign.text, text, sign.start, inner.end, [inner])
        if self.next.text == "(":
            start = self.advance().start
            inner = self.expression()
            end = self.expect(")", "')'").end
            return self.branch("parentheses", None, f"({inner.text})", start, end, [inner])
        if self.next.kind in ("operator", "end"):
            raise self.unexpected("a name or a value")
        token = self.advance()
        is_call = token.kind == "name" and self.next.text == "("
        return self.call(token) if is_call else self.leaf(token)

    def leaf(self, token: Token) -> Node:
        place = self.source, token.start, token.end
        if token.kind == "number":
            number = float(token.text.rstrip("L"))
            text = str(int(number)) if number < 1e5 and number.is_integer() else None
            return Node("literal", number, text or format_number(number), *place)
        if token.kind == "string":
            return Node("literal", token.unquoted(), quote(token.unquoted(), '"'), *place)
        if token.text in CONSTANT_WORDS:
            return Node("literal", CONSTANT_WORDS[token.text], token.text, *place)
        name = token.unquoted() if token.kind == "backticked" else token.text
        return Node("name", name, quote_name(name), *place)

    def call(self, function: Token) -> Node:
        self.advance()
        arguments: list[Node] = []
        keywords: list[str | None] = []
        while self.next.text != ")":
            if arguments:
                self.expect(",", "',' or ')'")
            keyword = None
            if self.next.kind == "name" and self.tokens[self.position + 1].text == "=":
                keyword = self.advance().text
                self.advance()
            keywords.append(keyword)
            arguments.append(self.expression())
        start, end = function.start, self.advance().end
        # Q("lot size") is how patsy and formulaic quote a name.
        if function.text == "Q" and len(arguments) == 1 and arguments[0].text[0] == '"':
            name = str(arguments[0].value)
            return Node("name", name, quote_name(name), self.source, start, end)
        written = [f"{k} = {a.text}" if k else a.text for k, a in zip(keywords, arguments)]
        text = f"{function.text}({', '.join(written)})"
        node = self.branch("call", function.text, text, start, end, arguments)
        return node._replace(keywords=tuple(keywords))

    def branch(
        self, kind: NodeKind, value: object, text: str, start: int, end: int, children: list[Node]
    ) -> Node:
        depth = 1 + max([child.depth for child in children], default=0)
        if depth > MAX_NESTING:
            raise error_at(_TOO_DEEP, self.source, start, end)
        return Node(kind, value, text, self.source, start, end, tuple(children), (), depth)
