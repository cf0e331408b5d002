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
from regress.transforms.values import column

_R_NAMES = {"ceil": "ceiling", "minimum": "pmin", "maximum": "pmax", "where": "ifelse"}


def function_named(written: str) -> Function | None:
    """A NumPy spelling stood for R's function, and `as.Date` went by UTC."""
    name = r_name(written)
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


# For each function that learns, the lists of keys that its state could have.
_STATE_KEYS: dict[str, list[tuple[str, ...]]] = {
    **dict.fromkeys(["factor", "ordered"], [("levels", "renamed", "ordered")]),
    "poly": [("degree",), ("degree", "center", "scale", "recurrence")],
}


def check_states(calls: Iterable[Node], states: States, schema: Schema) -> None:
    """Refuse a state that has lost a key for which its function has a default."""
    for call in calls:
        state, allowed = states[call.text], _STATE_KEYS.get(r_name(call.value))
        is_whole = allowed is None or set(state) in map(set, allowed)
        if r_name(call.value) in ("as.numeric", "as.integer") and call.children[0].kind == "name":
            kind = schema.get(call.children[0].value, [""])[0]
            is_whole = ("levels" in state) == (kind in ("factor", "ordered"))
        if not is_whole or set(state.get("recurrence", ["alpha", "norms2"])) != {"alpha", "norms2"}:
            raise ValueError(f"what {call.text} learned is incomplete")
