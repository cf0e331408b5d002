"""What the functions in a formula meant when it was saved in format version 1."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from regress.arrays import Array
from regress.data.columns import Column, Days, Factor, as_factor
from regress.formula.syntax import Node
from regress.transforms.dates import dates_in_utc
from regress.transforms.expressions import States
from regress.transforms.functions import FUNCTIONS, INFIX_OPERATORS, Function, r_name
from regress.transforms.schema import Schema
from regress.transforms.statistics import State
from regress.transforms.values import column

_R_NAMES = {"ceil": "ceiling", "minimum": "pmin", "maximum": "pmax", "where": "ifelse"}


def function_named(name: str) -> Function | None:
    """A NumPy spelling stood for R's function, and `as.Date` went by UTC."""
    if name.startswith("np."):
        name = name.removeprefix("np.")
        name = _R_NAMES.get(name, name.replace("arc", "a"))
    return Function(_as_date, {"x": column}) if name == "as.Date" else FUNCTIONS.get(name)


def _as_date(x: Column) -> Array:
    if isinstance(x, Factor):
        return dates_in_utc(x, list(x.levels))
    return np.asarray(np.floor(x)).view(Days)


def _leniently(compare: Callable[[Column, Column], Column], left: Column, right: Column) -> Column:
    return compare(_beside(left, right), _beside(right, left))


def _beside(value: Column, other: Column) -> Column:
    """Text beside dates could have any offset, and a number beside ordered labels was a label."""
    if isinstance(value, Factor) and value.kind != "logical":
        return _as_date(value) if isinstance(other, Days) else value
    if isinstance(other, Factor) and other.kind == "ordered":
        labels = as_factor(value)
        return Factor(labels.codes, labels.levels, "text")
    return value


OPERATORS = INFIX_OPERATORS | {
    sign: INFIX_OPERATORS[sign]._replace(apply=partial(_leniently, INFIX_OPERATORS[sign].apply))
    for sign in ("==", "!=", "<", "<=", ">", ">=", "%in%")
}


def check_states(calls: Iterable[Node], states: States, schema: Schema) -> None:
    """Refuse a state that has lost a key, since a version 1 file has no checksum to show it.

    Only keys that have a default need a check. The loss of any other fails when the call is made.
    """
    for call in calls:
        if not _is_complete(call, states[call.text], schema):
            raise ValueError(f"what {call.text} learned is incomplete")


def _is_complete(call: Node, state: State, schema: Schema) -> bool:
    name = r_name(call.value)
    if name in ("factor", "ordered"):
        return set(state) == {"levels", "renamed", "ordered"}
    if name == "poly" and set(state) != {"degree"}:  # A raw polynomial has only its degree.
        has_all = set(state) == {"degree", "center", "scale", "recurrence"}
        return has_all and set(state["recurrence"]) == {"alpha", "norms2"}
    if name in ("as.numeric", "as.integer") and call.children[0].kind == "name":
        kind = schema.get(call.children[0].value, [""])[0]
        return ("levels" in state) == (kind in ("factor", "ordered"))
    return True
