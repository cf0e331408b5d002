"""Everything that a formula can call. A new function is one entry in `FUNCTIONS`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from regress.design import bases, factors, operators, statistics
from regress.design.contrasts import contrast_named
from regress.design.values import (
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
    return Function(apply, {"x": column}, learn=factors.learn_as_numeric, gives_missing=True)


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
    "as.Date": Function(operators.as_date, {"x": column}),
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
    "bs": Function(bases.bs, settings={**_KNOTS, "degree": count, **_ENDS}, learn=bases.learn_bs),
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

_PREFIXES = ("splines::", "stats::", "base::", "np.", "numpy.")
_NUMPY_NAMES = {"ceil": "ceiling", "minimum": "pmin", "maximum": "pmax", "where": "ifelse"}


def r_name(written: str) -> str:
    """A function's name without its package, and R's name for one of NumPy's."""
    for prefix in _PREFIXES:
        if written.startswith(prefix):
            name = written.removeprefix(prefix)
            is_numpy = prefix.endswith(".")
            return _NUMPY_NAMES.get(name, name.replace("arc", "a")) if is_numpy else name
    return written
