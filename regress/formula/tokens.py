"""Splitting a formula's text into names, numbers, strings and operators."""

import re
from itertools import islice
from typing import NamedTuple

from regress.errors import FormulaError
from regress.formula.syntax import NAME_PATTERN, error_at
from regress.limits import MAX_FORMULA_CHARACTERS, MAX_FORMULA_TOKENS

_TOKEN = re.compile(
    rf"""(?:\s|\#[^\n]*)*+
    (?: (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
      | (?P<name>{NAME_PATTERN}(?:::{NAME_PATTERN})?)
      | (?P<backticked>`(?:[^`\\]|\\.)++`)
      | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
      | (?P<operator>\*\*|%%|%/%|%in%|[<>=!]=|&&|\|\||[-+*/^:~<>!&|=(),])
      | (?P<end>\Z)
      | (?P<stray>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ADVICE = {
    "$": "Write the column's name alone.",
    "[": "Write the column's name alone, a list of values as c(1, 2), a slope for each level as "
    "i(firm, x), and instruments as y ~ x | d ~ z.",
    "%": "The operators with % are %in%, %% and %/%.",
    **dict.fromkeys("\"'`", "This quote is empty or never closed."),
    **dict.fromkeys("“”‘’", "Use straight quotes."),
    **dict.fromkeys("−–∼˜", "Type this operator again from the keyboard."),
}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int

    def unquoted(self) -> str:
        return _ESCAPE.sub(_unescape, self.text[1:-1])


def tokenize(source: str) -> list[Token]:
    if len(source) > MAX_FORMULA_CHARACTERS:
        raise FormulaError(f"a formula may have at most {MAX_FORMULA_CHARACTERS:,} characters.")
    tokens = []
    for match in islice(_TOKEN.finditer(source), MAX_FORMULA_TOKENS + 1):
        kind = str(match.lastgroup)
        tokens.append(Token(kind, match[kind], *match.span(kind)))
    if len(tokens) > MAX_FORMULA_TOKENS:
        raise FormulaError(
            f"a formula may have at most {MAX_FORMULA_TOKENS:,} names, numbers and operators."
        )
    for kind, text, start, end in tokens:
        if kind == "stray":
            advice = _ADVICE.get(text, "Put `backticks` around an unusual column name.")
            raise error_at(f"unexpected {text!r}. {advice}", source, start, end)
    return tokens


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t"}.get(code, code)
