"""The syntax tree. Each node carries its text as R would write it, which names its columns."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from regress.errors import FormulaError

NAME_PATTERN = r"(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*"
CONSTANT_WORDS = {"TRUE": True, "FALSE": False, "NA": None, "Inf": float("inf")}
_PLAIN_NAME = re.compile(NAME_PATTERN)
_EXCERPT_WIDTH = 100


NodeKind = Literal["literal", "name", "call", "unary", "chain", "parentheses"]


class Node(NamedTuple):
    """`value` is the literal, the name, the function's name or the operators.

    A run of operators of equal rank, as in `a + b - c`, is one "chain" node, so that a formula of
    thousands of terms is a shallow tree.
    """

    kind: NodeKind
    value: Any
    text: str
    source: str
    start: int
    end: int
    children: tuple["Node", ...] = ()
    keywords: tuple[str | None, ...] = ()
    depth: int = 1

    def error(self, message: str) -> FormulaError:
        return error_at(message, self.source, self.start, self.end)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def error_at(message: str, source: str, start: int, end: int) -> FormulaError:
    """An error that shows the line of the formula, with carets under the bad part."""
    left = max(source.rfind("\n", 0, start) + 1, start - _EXCERPT_WIDTH // 2)
    line = source[left : left + _EXCERPT_WIDTH].partition("\n")[0].replace("\t", " ")
    carets = "^" * max(1, min(end, left + len(line)) - start)
    return FormulaError(f"{message}\n    {line}\n    {' ' * (start - left)}{carets}")


def quote_name(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name) and name not in CONSTANT_WORDS and name[0] != "_":
        return name
    return quote(name, "`")


def quote(text: str, mark: str) -> str:
    for plain, escaped in (("\\", "\\\\"), (mark, "\\" + mark), ("\n", "\\n"), ("\t", "\\t")):
        text = text.replace(plain, escaped)
    return mark + text + mark
