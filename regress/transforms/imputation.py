"""`missing="impute"`: rewriting a variable so that it fills its gaps from the training rows.

Each column in the variable is wrapped in a call that learns what to fill it with. So the filling is
frozen, saved and learned again in each fold, like any other statistic.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from regress.arrays import Array
from regress.data.block import Block
from regress.data.columns import LOGICAL_LEVELS, Factor, logical
from regress.data.passes import Plan, ask, on_sample, through, together
from regress.data.quantiles import quantiles
from regress.transforms.expressions import Expression, States, evaluate
from regress.transforms.functions import Conversion, Function, r_name
from regress.transforms.gaps import add_na, learn_add_na
from regress.transforms.statistics import State
from regress.transforms.values import Basis, Value, anything, missing_in, numbers, truth

# These are about the gaps themselves, so they must see them.
_SEES_GAPS = {"is.na", "np.isnan", "addNA"}
# These change a column's type, and it is the new type that says what a gap becomes. A median would
# be no level of factor(month), and a level NA would be no rank in as.numeric(quality).
_FILLED_AFTERWARDS = {"factor", "as.factor", "ordered", "as.ordered", "C", "i", "as.character"}
_FILLED_AFTERWARDS |= {"as.numeric", "as.integer", "as.logical"}


def with_gaps_filled(
    expression: Expression, spared: Collection[str], needs_numbers: bool = False
) -> Expression:
    """The columns in `spared`, which are those of the response, are never made up."""
    name = r_name(expression.node.value) if expression.node.kind == "call" else ""
    columns = set(expression.columns())
    if name in _SEES_GAPS or columns <= set(spared):
        return expression
    is_converted = name in _FILLED_AFTERWARDS and not expression.looks_back
    if expression.column is not None or (is_converted and columns.isdisjoint(spared)):
        node = expression.node._replace(
            kind="call", value="impute", text=f"impute({expression.node.text})"
        )
        function = _FILL_NUMBERS if needs_numbers else _FILL
        return Expression(
            node, function=function, inputs=(expression,), varies=expression.varies, learns=True
        )
    # Operators, and parameters that take numbers, have no use for a third level of a logical.
    conversions: list[Conversion] = [numbers]
    if expression.function and name != "i multiplier":
        conversions = list(expression.function.inputs.values())
    inputs = [
        with_gaps_filled(
            given, spared, conversions[min(at, len(conversions) - 1)] in (numbers, truth)
        )
        for at, given in enumerate(expression.inputs)
    ]
    return replace(expression, inputs=tuple(inputs), learns=True)


def filled_in(expression: Expression) -> Iterator[Expression]:
    """The parts of a variable whose gaps are filled."""
    for part in expression.walk():
        if part.function in (_FILL, _FILL_NUMBERS):
            yield part.inputs[0]


def gaps_in(expression: Expression, block: Block, states: States) -> Array:
    with np.errstate(all="ignore"):
        return missing_in(evaluate(expression, block, states))


def _learn() -> Plan[State]:
    kind, width = yield from on_sample(_kind_and_width)
    plans: dict[str | int, Plan[Any]] = {"gaps": ask(_count_gaps, int.__add__)}
    if kind in ("number", "logical"):
        plans |= {at: through(partial(_present, at), quantiles([0.5])) for at in range(width)}
    else:
        plans["labels"] = learn_add_na()
    found = yield from together(plans)
    state = {"gaps": found["gaps"], **found.get("labels", {})}
    if "labels" not in found:
        # A column without any value becomes a constant, which is then aliased. 1 has a logarithm.
        state["medians"] = [float(np.nan_to_num(found[at][0], nan=1)) for at in range(width)]
    return state


def _kind_and_width(inputs: list[Value]) -> tuple[str, int]:
    (x,) = inputs
    return getattr(x, "kind", "number"), len(x.suffixes) if isinstance(x, Basis) else 1


def _count_gaps(inputs: list[Value]) -> int:
    return int(np.count_nonzero(missing_in(inputs[0])))


def _present(at: int, inputs: list[Value]) -> Array:
    values = inputs[0].columns[at] if isinstance(inputs[0], Basis) else numbers(inputs[0])
    return np.compress(~np.isnan(values), values)


def _fill(
    needs_numbers: bool,
    x: Value,
    gaps: int,
    medians: list[float] | None = None,
    levels: list[str] | None = None,
) -> Value:
    if isinstance(x, Basis):
        return Basis(
            np.where(np.isnan(x.columns), np.array(medians)[:, None], x.columns), x.suffixes
        )
    if not isinstance(x, Factor):
        filled = x.copy()  # The copy is still of dates, if `x` is.
        np.putmask(filled, np.isnan(x), medians or np.nan)
        return filled
    if medians and needs_numbers:
        return logical(np.where(x.codes < 0, medians[0] >= 0.5, x.codes > 0))
    if not gaps and not missing_in(x).any():
        return x
    return add_na(x, levels or [*LOGICAL_LEVELS, "NA"])


def _is_the_same_on_any_rows(state: State) -> bool:
    return not state["gaps"] or "medians" not in state


_FILL = Function(
    partial(_fill, False), {"x": anything}, learn=_learn, is_fixed=_is_the_same_on_any_rows
)
_FILL_NUMBERS = _FILL._replace(apply=partial(_fill, True))
