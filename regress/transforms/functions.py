"""Everything that a formula can call. A new function is one entry in `FUNCTIONS`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from regress.errors import FormulaError
from regress.transforms import bases, dates, factors, operators, statistics
from regress.transforms.contrasts import contrast_named
from regress.transforms.values import (
    anything,
    column,
    count,
    flag,
    flag_or_number,
    flag_or_words,
    level,
    number,
    number_list,
    numbers,
    truth,
    word,
    words,
)

# R's name for each argument, in R's order, with the conversion that its value goes through.
Parameters = Mapping[str, Callable[[Any], Any]]


class Function(NamedTuple):
    """Called as `apply(*inputs, **settings)` or, if it learns, as `apply(*inputs, **state)`."""

    apply: Callable[..., Any]
    inputs: Parameters = {"x": numbers}  # These may differ by row; "..." takes any number.
    settings: Parameters = {}  # These are constants.
    required: int = 0  # How many of the settings must be given.
    learn: statistics.Learner | None = None  # From settings and training rows to the state.
    gives: Literal["rows", "statistic", "constant"] = "rows"
    # Whether a missing result from present inputs is intended. If not, it is a mistake: log(-1).
    gives_missing: bool = False
    # Whether learning on other rows could only shift and mix the columns, leaving the fit alone.
    keeps_span: bool = False
    takes_list: bool = False  # Whether the last input is a list of constants, as for %in%.
    # From the inputs and the state, whether any row lies beyond where the function can be trusted.
    is_beyond: Callable[..., bool] | None = None


def _statistic(learn: statistics.Learner, name: str = "x", **settings: Any) -> Function:
    settings["na.rm"] = flag
    return Function(statistics.frozen, {name: numbers}, settings, learn=learn, gives="statistic")


def _moment(attribute: str, name: str = "x") -> Function:
    return _statistic(partial(statistics.learn_moment, attribute), name)


def _binary(apply: Callable[..., Any], convert: Callable[[Any], Any] = numbers) -> Function:
    return Function(apply, {"x": convert, "y": convert})


def _extreme(pick: Any, skipping_pick: Any) -> Function:
    return Function(
        partial(operators.extreme, pick, skipping_pick), {"...": numbers}, {"na.rm": flag}
    )


def _factor(learn: statistics.Learner, **more: Any) -> Function:
    settings = {"levels": words, "labels": words, **more}
    return Function(factors.factor, {"x": column}, settings, learn=learn, gives_missing=True)


def _as_number(apply: Callable[..., Any]) -> Function:
    return Function(
        apply,
        {"x": column},
        {"units": dates.time_unit},
        learn=factors.learn_as_numeric,
        gives_missing=True,
    )


_KNOTS: Parameters = {"df": count, "knots": number_list}
_ENDS: Parameters = {"intercept": flag, "Boundary.knots": number_list}
_CUT: Parameters = {
    "breaks": number_list,
    "labels": flag_or_words,
    "include.lowest": flag,
    "right": flag,
    "dig.lab": count,
    "ordered_result": flag,
}
_SEQUENCE: Parameters = {"from": number, "to": number, "by": number, "length.out": count}

FUNCTIONS: dict[str, Function] = {
    "I": Function(anything, {"x": anything}),
    "offset": Function(anything),
    "log": Function(operators.log, settings={"base": number}),
    **{
        name: Function(getattr(np, name))
        for name in [
            "log2",
            "log10",
            "log1p",
            "exp",
            "expm1",
            "sqrt",
            "abs",
            "sign",
            "floor",
            "trunc",
        ]
        + ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    **{
        f"a{name}": Function(getattr(np, f"arc{name}"))
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    "atan2": Function(np.arctan2, {"y": numbers, "x": numbers}),
    "ceiling": Function(np.ceil),
    "round": Function(operators.round_to, settings={"digits": number}),
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "ifelse": Function(operators.if_else, {"test": truth, "yes": column, "no": column}),
    "is.na": Function(operators.is_na, {"x": anything}),
    "as.numeric": _as_number(factors.as_numeric),
    "as.integer": _as_number(factors.as_integer),
    "as.Date": Function(dates.as_date, {"x": column}),
    "factor": _factor(factors.learn_factor, ordered=flag),
    "ordered": _factor(partial(factors.learn_factor, ordered=True)),
    "as.factor": Function(factors.factor, {"x": column}),
    "relevel": Function(factors.relevel, {"x": column}, {"ref": level}, 1, factors.learn_relevel),
    "interaction": Function(
        factors.interaction,
        {"...": column},
        {"drop": flag, "sep": word},
        0,
        factors.learn_interaction,
    ),
    "cut": Function(factors.cut, {"x": numbers}, _CUT, 1, factors.learn_cut, gives_missing=True),
    "C": Function(
        factors.with_contrast,
        {"object": column},
        {"contr": contrast_named, "how.many": count, "base": level},
    ),
    "Treatment": Function(factors.treatment, {}, {"reference": level}, gives="constant"),
    "c": Function(operators.concatenate, {"...": column}, gives="constant"),
    "seq": Function(operators.sequence, {}, _SEQUENCE, gives="constant"),
    "scale": Function(
        statistics.rescale,
        settings={"center": flag_or_number, "scale": flag_or_number},
        learn=statistics.learn_scale,
        keeps_span=True,
    ),
    "poly": Function(
        bases.poly, settings={"degree": count, "raw": flag}, learn=bases.learn_poly, keeps_span=True
    ),
    "bs": Function(
        bases.bs,
        settings={**_KNOTS, "degree": count, **_ENDS},
        learn=bases.learn_bs,
        is_beyond=bases.is_beyond_knots,
    ),
    "ns": Function(bases.ns, settings={**_KNOTS, **_ENDS}, learn=bases.learn_ns),
    "cbind": Function(bases.cbind, {"...": anything}),
    "mean": _moment("mean"),
    "sd": _moment("deviation"),
    "var": _moment("variance"),
    "min": _moment("lowest", "..."),
    "max": _moment("highest", "..."),
    "median": _statistic(statistics.learn_median),
    "quantile": _statistic(statistics.learn_quantile, probs=number_list, names=flag),
}

PREFIX_OPERATORS = {
    "-": Function(np.negative),
    "+": Function(anything),
    "!": Function(operators.negate, {"x": truth}),
}

INFIX_OPERATORS = {
    "+": _binary(np.add),
    "-": _binary(np.subtract),
    "*": _binary(np.multiply),
    "/": _binary(np.divide),
    "^": _binary(operators.power),
    "%%": _binary(np.mod),
    "%/%": _binary(np.floor_divide),
    "%in%": Function(operators.is_in, {"x": column, "table": column}, takes_list=True),
    ":": Function(operators.sequence, {"from": number, "to": number}, gives="constant"),
    "&": _binary(operators.both, truth),
    "|": _binary(operators.either, truth),
    **{
        sign: _binary(partial(operators.compare, test), column)
        for sign, test in zip(
            ["==", "!=", "<", "<=", ">", ">="],
            [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal],
        )
    },
}


def _axis(value: Any) -> int:
    """NumPy's second argument is the axis, which a column has only one of."""
    if number(value) not in (0, -1):
        raise FormulaError("this is the axis. Give the degrees of freedom by name, as ddof = 1.")
    return 0


def _numpy_statistic(learn: statistics.Learner, required: int = 0, **settings: Any) -> Function:
    return Function(statistics.frozen, {"a": numbers}, settings, required, learn, "statistic")


_SAME_IN_NUMPY = ["log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "trunc"]
_TRIGONOMETRY = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
# These have NumPy's arguments and meaning, except that missing values are treated as elsewhere.
NUMPY_FUNCTIONS: dict[str, Function] = {
    **{name: FUNCTIONS[name] for name in [*_SAME_IN_NUMPY, *_TRIGONOMETRY]},
    **{arc + name: FUNCTIONS[f"a{name}"] for name in _TRIGONOMETRY for arc in ("a", "arc")},
    **{name: Function(getattr(np, name)) for name in ["log", "ceil", "square", "absolute"]},
    **{
        name: Function(getattr(np, name), {"x1": numbers, "x2": numbers})
        for name in ["arctan2", "minimum", "maximum", "power"]
    },
    "clip": Function(np.clip, {"a": numbers, "a_min": numbers, "a_max": numbers}),
    "round": Function(operators.numpy_round, {"a": numbers}, {"decimals": number}),
    "where": FUNCTIONS["ifelse"],
    "isnan": FUNCTIONS["is.na"],
    "mean": _numpy_statistic(partial(statistics.learn_moment, "mean")),
    "min": _numpy_statistic(partial(statistics.learn_moment, "lowest")),
    "max": _numpy_statistic(partial(statistics.learn_moment, "highest")),
    "median": _numpy_statistic(statistics.learn_median),
    "var": _numpy_statistic(partial(statistics.learn_numpy_variance, 1), axis=_axis, ddof=number),
    "std": _numpy_statistic(partial(statistics.learn_numpy_variance, 0.5), axis=_axis, ddof=number),
    "quantile": _numpy_statistic(partial(statistics.learn_numpy_quantile, 1), 1, q=number_list),
    "percentile": _numpy_statistic(partial(statistics.learn_numpy_quantile, 100), 1, q=number_list),
}
_BY_FULL_NAME = {f"np.{name}": function for name, function in NUMPY_FUNCTIONS.items()}


def r_name(written: str) -> str:
    """A function's name without its R package, or with `np.` for either of NumPy's prefixes."""
    for prefix in ("splines::", "stats::", "base::"):
        written = written.removeprefix(prefix)
    return f"np.{written.removeprefix('numpy.')}" if written.startswith("numpy.") else written


def function_named(written: str) -> Function | None:
    return FUNCTIONS.get(r_name(written)) or _BY_FULL_NAME.get(r_name(written))


def function_names() -> list[str]:
    return [*FUNCTIONS, *_BY_FULL_NAME]
