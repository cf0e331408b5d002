"""The user's own constants and functions, which come in through `env=`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from regress.data.columns import Column, Factor
from regress.data.intake import as_float64, read_column
from regress.data.passes import Plan, on_sample
from regress.errors import DataError, FormulaError
from regress.formula.syntax import Node
from regress.transforms.functions import Function
from regress.transforms.statistics import State
from regress.transforms.values import Basis, Value, column, numbers

_NOT_ROW_WISE = (
    "a function from env= must give one value for each row, from that row alone: a statistic "
    "inside it could not be frozen at training. Pass the statistic in, as in f(x, mean(x))."
)


def supplied_constant(name: str, value: object) -> object:
    """A plain copy, which later edits cannot reach and JSON can hold."""
    array = np.asarray(value)
    if array.ndim > 1 or array.dtype.kind not in "biufU":
        raise FormulaError(
            f"env[{name!r}] must be a function, a number, a string, a logical or a list of those."
        )
    return array.tolist()


def supplied_function(function: Callable[..., Any], call: Node) -> Function:
    apply = partial(_call, function, call.keywords)
    return Function(apply, {"...": column}, learn=partial(_check_row_wise, apply))


def _call(function: Callable[..., Any], keywords: tuple[str | None, ...], *inputs: Column) -> Value:
    size = max(map(len, inputs)) if all(map(len, inputs)) else 0
    # The first argument stays an array even for a single row; a later lone value is a setting.
    arguments = [_plain(value, at > 0 and len(value) == 1) for at, value in enumerate(inputs)]
    result = function(
        *[value for key, value in zip(keywords, arguments) if key is None],
        **{key: value for key, value in zip(keywords, arguments) if key is not None},
    )
    if np.shape(result)[:1] != (size,) or np.ndim(result) > 2:
        raise DataError(_NOT_ROW_WISE)
    if np.ndim(result) == 2:
        return Basis.numbered(np.array(np.transpose(result), dtype=np.float64, order="C"))
    return as_float64(read_column("the function's result", result))


def _plain(value: Column, as_scalar: bool) -> object:
    """A column as the plain NumPy array, or the Python scalar, that a user's function expects."""
    if isinstance(value, Factor) and (value.kind != "logical" or (value.codes >= 0).all()):
        is_logical = value.kind == "logical"
        array = value.codes > 0 if is_logical else value.per_row(value.levels, None, object)
    else:
        array = numbers(value).copy()
    if not as_scalar:
        return array
    scalar = array.tolist()[0]
    return int(scalar) if isinstance(scalar, float) and scalar.is_integer() else scalar


def _check_row_wise(apply: Callable[..., Value]) -> Plan[State]:
    if not (yield from on_sample(partial(_is_row_wise, apply))):
        raise DataError(_NOT_ROW_WISE)
    return {}


def _is_row_wise(apply: Callable[..., Value], inputs: list[Column]) -> bool:
    """Whether parts of the rows, in other orders, get the values that they had among them all."""
    size = max(map(len, inputs))
    with np.errstate(all="ignore"):
        whole = apply(*inputs)
        for rows in (np.arange(size // 2), np.arange(size // 2, size)[::-1], np.arange(size)[:2]):
            part = apply(*[value[rows] if len(value) == size else value for value in inputs])
            if len(rows) > 1 and not _agree(whole[rows], part):
                return False
    return True


def _agree(left: Value, right: Value) -> bool:
    if isinstance(left, Factor) and isinstance(right, Factor):
        return bool(np.array_equal(left.codes, right.with_levels_first(left.levels).codes))
    first, second = (np.asarray(getattr(side, "columns", side)) for side in (left, right))
    return bool(np.allclose(first, second, rtol=1e-12, atol=0, equal_nan=True))
