"""Turning a syntax tree into an expression, by looking up names and matching arguments as in R."""

import keyword
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from regress.data.block import OFFSET
from regress.data.columns import Factor, logical
from regress.data.intake import as_float64, read_column
from regress.errors import did_you_mean
from regress.formula.syntax import Node, quote_name
from regress.transforms import version_1
from regress.transforms.contrasts import contrast_named
from regress.transforms.expressions import Expression, single
from regress.transforms.functions import (
    FUNCTIONS,
    INFIX_OPERATORS,
    PREFIX_OPERATORS,
    Function,
    r_name,
)
from regress.transforms.numpy_functions import NUMPY_FUNCTIONS
from regress.transforms.supplied import supplied_constant, supplied_function
from regress.transforms.values import anything

_CONSTANTS = {"T": True, "F": False, "True": True, "False": False, "pi": np.pi, "np.pi": np.pi}
_SINGLE = Function(single, {"x": anything})
_BUILT_IN = ChainMap(FUNCTIONS, NUMPY_FUNCTIONS)


class Scope:
    """The names that a formula may use. The caller's variables are never among them."""

    def __init__(
        self, columns: Sequence[str], env: Mapping[str, Any] | None, is_version_1: bool = False
    ) -> None:
        self.is_version_1 = is_version_1
        self.columns = dict.fromkeys(columns)
        self.env = env or {}
        self.used_env: dict[str, Any] = {}

    def bind(self, node: Node) -> Expression:
        if node.kind in ("name", "literal"):
            leaf = self._leaf(node)
            # Text loses its outer spaces, as the levels that it will be matched to do.
            if isinstance(leaf.constant, Factor) and not self.is_version_1:
                leaf.constant = leaf.constant.trimmed()
            return leaf
        if node.kind == "parentheses":
            return self.bind(node.children[0])
        if node.kind == "call":
            return self._call(node, self._function(node))
        inputs = tuple(self.bind(child) for child in node.children)
        if node.kind == "unary":
            return _checked(Expression(node, inputs=inputs, function=PREFIX_OPERATORS[node.value]))
        if not set(node.value) <= set(INFIX_OPERATORS):
            raise node.error("write & and |, which work row by row, instead of && and ||.")
        table = version_1.OPERATORS if self.is_version_1 else INFIX_OPERATORS
        operators = tuple(table[sign] for sign in node.value)
        return _checked(Expression(node, inputs=inputs, operators=operators))

    def _verbatim(self, node: Node) -> Expression:
        """The same as `bind`, except that a string keeps its outer spaces."""
        return self._leaf(node) if node.kind in ("name", "literal") else self.bind(node)

    def _leaf(self, node: Node) -> Expression:
        if node.kind == "literal":
            return _constant(node, node.value)
        name = node.value
        if name in self.columns:
            return Expression(node, column=name, varies=True)
        if name in self.env and not callable(self.env[name]):
            self.used_env[name] = supplied_constant(name, self.env[name])
            return _constant(node, self.used_env[name])
        if name in _CONSTANTS:
            return _constant(node, _CONSTANTS[name])
        hint = missing_column_hint(name, list(self.columns))
        raise node.error(f"no column named {name!r}.{hint}")

    def _function(self, node: Node) -> Function:
        if node.value == "i multiplier" and callable(self.env.get("i")):
            raise node.error("i() is built in. Give your own function another name.")
        if callable(self.env.get(node.value)):
            self.used_env[node.value] = self.env[node.value]
            return supplied_function(self.env[node.value], node)
        name = r_name(node.value)
        function = version_1.function_named(name) if self.is_version_1 else _BUILT_IN.get(name)
        if function is None:
            if name == "sunab":
                raise node.error("sunab() is not here. Give each cohort an i() term of its own.")
            hint = did_you_mean(node.value, [*_BUILT_IN, *self.env]) or " Pass your own with env=."
            raise node.error(f"no function named {node.value!r}.{hint}")
        return function

    def _count_columns(self, call: Node) -> int:
        """How many of a call's unnamed arguments differ by row."""
        unnamed = [child for key, child in zip(call.keywords, call.children) if key is None]
        return sum(self.bind(child).varies for child in unnamed) if len(unnamed) > 1 else 1

    def _call(self, node: Node, function: Function) -> Expression:
        if function == FUNCTIONS["poly"] and self._count_columns(node) > 1:
            function = FUNCTIONS["polym"]
        given, extra = _match_arguments(node, function)
        inputs = [self.bind(given[name]) for name in function.inputs if name != "..."]
        keeps_spaces = r_name(node.value) in ("paste", "paste0") or node.value in self.used_env
        bind_extra = self._verbatim if keeps_spaces else self.bind
        inputs += [bind_extra(child) for _, child in extra]
        settings = {}
        for name, convert in function.settings.items():
            if child := given.get(name):
                if convert is contrast_named and child.kind == "name":
                    setting = _constant(child, child.value)  # R takes a bare word, as in C(g, sum).
                else:
                    setting = self._verbatim(child) if name == "sep" else self.bind(child)
                if setting.varies:
                    raise setting.node.error(
                        f"{node.value}() takes no further column: {name!r} must be a constant."
                    )
                settings[_python_name(name)] = convert, setting
        if function == FUNCTIONS["cbind"]:
            names = [key or (child.value if child.kind == "name" else "") for key, child in extra]
            function = function._replace(apply=partial(function.apply, names=names))
        return _checked(
            Expression(node, inputs=tuple(inputs), function=function, settings=settings)
        )


def missing_column_hint(name: str, columns: list[str]) -> str:
    """A sentence on why a column may be absent. Most often a CSV file was read wrongly."""
    if name == OFFSET:
        return " It stands for the values given as offset=. Add a column of that name."
    for mark in ";\t|,":
        if len(columns) <= 2 and any(name in header and mark in header for header in columns):
            return f" The header was not split into columns: read the file with sep={mark!r}."
    for column in columns:
        if column.strip() == name:
            return f" There is {column!r}, with stray spaces: data.columns.str.strip() drops them."
        is_start = column.startswith(name) and not column[len(name)].isalnum()
        if is_start and column != quote_name(column):
            return f" Did you mean {quote_name(column)}, in backticks?"
    unnamed = sum(column.startswith("Unnamed: ") for column in columns)
    if len(columns) == 1 or 2 * unnamed >= max(len(columns), 1):
        return (
            f" The data's first column is {columns[0]!r}; if the file has a title above its "
            f"header, read it with skiprows=.{did_you_mean(name, columns)}"
        )
    return did_you_mean(name, columns)


def _constant(node: Node, value: object) -> Expression:
    if value is None:
        return Expression(node, constant=logical(np.zeros(1, bool), np.ones(1, bool)))
    values = value if isinstance(value, list) else [value]
    return Expression(node, constant=as_float64(read_column(node.text, values)))


def _checked(expression: Expression) -> Expression:
    """Work out whether a call varies and learns, and check the kinds of its inputs."""
    function = expression.function or expression.operators[0]
    varying = [given for given in expression.inputs if given.varies]
    if varying and function.gives == "constant":
        raise varying[0].node.error("this must be a constant, not a column.")
    expression.varies = bool(varying) and function.gives == "rows"
    expression.learns = bool(function.learn) or any(c.learns for c in expression.children())
    expression.looks_back = bool(function.looks_back) or any(
        child.looks_back for child in expression.children()
    )
    if function.looks_back and not varying:
        raise expression.node.error("this needs a column.")
    if expression.varies:
        lists = {at + 1 for at, operator in enumerate(expression.operators) if operator.takes_list}
        inputs = list(expression.inputs)
        for at, given in enumerate(inputs):
            if at in lists and given.varies:
                raise given.node.error("this must be a list such as c(1, 2), not a column.")
            if at not in lists and not given.varies and given.node.kind != "literal":
                # A constant beside a column must be a single value, which only evaluating shows.
                inputs[at] = Expression(
                    given.node,
                    function=_SINGLE,
                    inputs=(given,),
                    learns=given.learns,
                    looks_back=given.looks_back,
                )
        expression.inputs = tuple(inputs)
    return expression


def _match_arguments(
    node: Node, function: Function
) -> tuple[dict[str, Node], list[tuple[str | None, Node]]]:
    """The argument for each parameter, and those left for "...".

    As in R, arguments are matched first by name or the start of a name, and then by position.
    """
    is_variadic = "..." in function.inputs
    names = [name for name in (*function.inputs, *function.settings) if name != "..."]
    given: dict[str, Node] = {}
    rest: list[tuple[str | None, Node]] = []
    for key, child in zip(node.keywords, node.children):
        if key is None or (is_variadic and not function.settings):
            rest.append((key, child))
            continue
        matches = [key] if key in names else [name for name in names if name.startswith(key)]
        if len(matches) != 1:
            raise child.error(
                f"{node.value}() has no argument {key!r}; it takes {', '.join(names) or 'none'}."
                + did_you_mean(key, names)
            )
        if given.setdefault(matches[0], child) is not child:
            raise child.error(f"{matches[0]!r} is given twice.")
    if not is_variadic:
        free = [name for name in names if name not in given]
        if len(rest) > len(free):
            raise rest[len(free)][1].error(f"{node.value}() takes only {', '.join(names)}.")
        given.update(zip(free, [child for _, child in rest]))
        rest = []
    for name in [*function.inputs, *list(function.settings)[: function.required]]:
        if not (rest if name == "..." else name in given):
            raise node.error(f"{node.value}() needs {'a value' if name == '...' else repr(name)}.")
    return given, rest


def _python_name(name: str) -> str:
    name = name.lower().replace(".", "_")
    return f"{name}_" if keyword.iskeyword(name) else name
