"""A syntax tree to an expression: each name is looked up, and each argument matched as in R."""

import keyword
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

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
    function_named,
    function_names,
)
from regress.transforms.supplied import supplied_constant, supplied_function
from regress.transforms.values import anything

_CONSTANTS = {"T": True, "F": False, "True": True, "False": False, "pi": np.pi, "np.pi": np.pi}
_SINGLE = Function(single, {"x": anything})


class Scope:
    """The names that a formula may use. The caller's variables are never among them."""

    def __init__(
        self, columns: Sequence[str], env: Mapping[str, Any] | None, is_version_1: bool = False
    ) -> None:
        self.is_version_1 = is_version_1
        self.trims_text = not is_version_1
        self.columns = dict.fromkeys(columns)
        self.env = env or {}
        self.used_env: dict[str, Any] = {}

    def bind(self, node: Node) -> Expression:
        if node.kind == "name":
            return self._name(node)
        if node.kind == "literal":
            return self._trimmed(_constant(node, node.value))
        if node.kind == "parentheses":
            return self.bind(node.children[0])
        if node.kind == "call":
            return self._call(node, self._function(node))
        inputs = [self.bind(child) for child in node.children]
        if node.kind == "unary":
            return _branch(node, inputs, function=PREFIX_OPERATORS[node.value])
        if node.value[0] in ("&&", "||") or not set(node.value) <= set(INFIX_OPERATORS):
            raise node.error("write & and |, which work row by row, instead of && and ||.")
        operators = version_1.OPERATORS if self.is_version_1 else INFIX_OPERATORS
        return _branch(node, inputs, operators=tuple(operators[sign] for sign in node.value))

    def _trimmed(self, text: Expression) -> Expression:
        """Text loses its outer spaces, as the levels that it is matched to do."""
        if isinstance(text.constant, Factor) and self.trims_text:
            text.constant = text.constant.trimmed()
        return text

    def _verbatim(self, node: Node) -> Expression:
        trims_text, self.trims_text = self.trims_text, False
        try:
            return self.bind(node)
        finally:
            self.trims_text = trims_text

    def _name(self, node: Node) -> Expression:
        name = node.value
        if name in self.columns:
            return Expression(node, column=name, varies=True)
        if name in self.env and not callable(self.env[name]):
            self.used_env[name] = supplied_constant(name, self.env[name])
            return self._trimmed(_constant(node, self.used_env[name]))
        if name in _CONSTANTS:
            return _constant(node, _CONSTANTS[name])
        raise node.error(
            f"no column named {name!r}.{missing_column_hint(name, list(self.columns))}"
        )

    def _function(self, node: Node) -> Function:
        if callable(self.env.get(node.value)):
            self.used_env[node.value] = self.env[node.value]
            return supplied_function(self.env[node.value], node)
        function = (version_1.function_named if self.is_version_1 else function_named)(node.value)
        if function is None:
            hint = (
                did_you_mean(node.value, [*function_names(), *self.env])
                or " Pass your own with env=."
            )
            raise node.error(f"no function named {node.value!r}.{hint}")
        return function

    def _call(self, node: Node, function: Function) -> Expression:
        given, extra = _match_arguments(node, function)
        inputs = [self.bind(given[name]) for name in function.inputs if name != "..."]
        is_own = callable(self.env.get(node.value))
        inputs += [
            self._verbatim(child)
            if is_own and child.kind in ("literal", "name")
            else self.bind(child)
            for _, child in extra
        ]
        settings: dict[str, tuple[Callable[[Any], Any], Expression]] = {}
        for name, convert in function.settings.items():
            if name in given:
                # R names a contrast with a bare word, as in C(g, sum).
                is_word = convert is contrast_named and given[name].kind == "name"
                setting = _constant(given[name], given[name].value) if is_word else None
                setting = setting or (self._verbatim if name == "sep" else self.bind)(given[name])
                if setting.varies:
                    raise setting.node.error(
                        f"{node.value}() takes no further column: {name!r} must be a constant."
                    )
                settings[_python_name(name)] = convert, setting
        if function == FUNCTIONS["cbind"]:
            names = [key or (child.value if child.kind == "name" else "") for key, child in extra]
            function = function._replace(apply=partial(function.apply, names=names))
        return _branch(node, inputs, function=function, settings=settings)


def missing_column_hint(name: str, columns: list[str]) -> str:
    for mark in ";\t|,":
        if len(columns) <= 2 and any(name in header and mark in header for header in columns):
            return f" The header was not split into columns: read the file with sep={mark!r}."
    for column in columns:
        if column.strip() == name:
            return f" There is {column!r}, with stray spaces: data.columns.str.strip() drops them."
        if (
            column.startswith(name)
            and not column[len(name)].isalnum()
            and column != quote_name(column)
        ):
            return f" Did you mean {quote_name(column)}, in backticks?"
    if sum(column.startswith("Unnamed: ") for column in columns) * 2 >= max(len(columns), 1) or (
        len(columns) == 1
    ):
        return (
            f" The data's first column is {columns[0]!r}; if the file has a title above its "
            f"header, read it with skiprows=.{did_you_mean(name, columns)}"
        )
    return did_you_mean(name, columns)


def _constant(node: Node, value: Any) -> Expression:
    if value is None:
        return Expression(node, constant=logical(np.zeros(1, bool), np.ones(1, bool)))
    values = value if isinstance(value, list) else [value]
    return Expression(node, constant=as_float64(read_column(node.text, values)))


def _branch(node: Node, inputs: list[Expression], **details: Any) -> Expression:
    expression = Expression(node, inputs=tuple(inputs), **details)
    functions = expression.operators or (details["function"],)
    gives = functions[0].gives
    varying = [given for given in inputs if given.varies]
    if varying and gives == "constant":
        raise varying[0].node.error("this must be a constant, not a column.")
    expression.varies = bool(varying) and gives == "rows"
    expression.learns = bool(functions[0].learn) or any(c.learns for c in expression.children())
    if expression.varies:
        is_list = [False, *[function.takes_list for function in expression.operators]]
        checked = []
        for given, takes_list in zip(inputs, is_list + [False] * len(inputs)):
            if takes_list and given.varies:
                raise given.node.error("this must be a list such as c(1, 2), not a column.")
            checked.append(given if takes_list else as_rows(given))
        expression.inputs = tuple(checked)
    return expression


def as_rows(expression: Expression) -> Expression:
    """An expression that is known to give either a value for each row or a single one."""
    if expression.varies or expression.node.kind == "literal":
        return expression
    return Expression(
        expression.node, function=_SINGLE, inputs=(expression,), learns=expression.learns
    )


def _match_arguments(
    node: Node, function: Function
) -> tuple[dict[str, Node], list[tuple[str | None, Node]]]:
    """Arguments by parameter, and those left for "...": first by name or prefix, then in order."""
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
    return name + "_" * keyword.iskeyword(name)
