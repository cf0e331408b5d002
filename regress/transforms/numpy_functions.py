"""The functions that a formula can call under NumPy's names, such as `np.log`.

They have NumPy's arguments and meaning, except that they treat missing values as R's functions do.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan
from regress.errors import FormulaError
from regress.transforms import statistics
from regress.transforms.functions import ELEMENTWISE, FUNCTIONS, TRIGONOMETRIC, Function
from regress.transforms.statistics import Learner, State
from regress.transforms.values import Value, number, number_list, numbers


def _round(x: Array, decimals: float = 0) -> Array:
    return np.round(x, int(decimals))


def _learn_variance(power: float, axis: int = 0, ddof: float = 0) -> Plan[State]:
    """The variance to a power. NumPy divides by n, where R divides by n - 1."""
    moments = yield from statistics.learn_moments()
    variance = moments.squares / (moments.size - ddof) if moments.size > ddof else float("nan")
    return {"value": [variance**power]}


def _learn_quantile(whole: float, q: list[float]) -> Plan[State]:
    return statistics.learn_quantile([share / whole for share in q])


def _axis(value: Value) -> int:
    """NumPy's second argument is the axis, which is easily mistaken for the degrees of freedom."""
    if number(value) not in (0, -1):
        raise FormulaError("this is the axis. Give the degrees of freedom by name, as ddof = 1.")
    return 0


def _statistic(
    learn: Learner, required: int = 0, **settings: Callable[[Value], object]
) -> Function:
    return Function(statistics.frozen, {"a": numbers}, settings, required, learn, gives="statistic")


_FUNCTIONS: dict[str, Function] = {
    **{name: FUNCTIONS[name] for name in [*ELEMENTWISE, *TRIGONOMETRIC]},
    **{arc + name: FUNCTIONS[f"a{name}"] for name in TRIGONOMETRIC for arc in ("a", "arc")},
    **{name: Function(getattr(np, name)) for name in ["log", "ceil", "square", "absolute"]},
    **{
        name: Function(getattr(np, name), {"x1": numbers, "x2": numbers})
        for name in ["arctan2", "minimum", "maximum", "power"]
    },
    "clip": Function(np.clip, {"a": numbers, "a_min": numbers, "a_max": numbers}),
    "round": Function(_round, {"a": numbers}, {"decimals": number}),
    "where": FUNCTIONS["ifelse"],
    "isnan": FUNCTIONS["is.na"],
    "mean": _statistic(partial(statistics.learn_moment, "mean")),
    "min": _statistic(partial(statistics.learn_moment, "lowest")),
    "max": _statistic(partial(statistics.learn_moment, "highest")),
    "median": _statistic(statistics.learn_median),
    "var": _statistic(partial(_learn_variance, 1), axis=_axis, ddof=number),
    "std": _statistic(partial(_learn_variance, 0.5), axis=_axis, ddof=number),
    "quantile": _statistic(partial(_learn_quantile, 1), required=1, q=number_list),
    "percentile": _statistic(partial(_learn_quantile, 100), required=1, q=number_list),
}
NUMPY_FUNCTIONS = {f"np.{name}": function for name, function in _FUNCTIONS.items()}
