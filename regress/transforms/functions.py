"""R's functions and operators. A new function is one entry in `FUNCTIONS`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from regress.transforms import (
    as_numbers,
    bases,
    bins,
    calendar,
    components,
    cubic_splines,
    dates,
    distributions,
    factors,
    gaps,
    lags,
    operators,
    statistics,
    text,
)
from regress.transforms.contrasts import contrast_named
from regress.transforms.values import (
    Value,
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

Conversion = Callable[[Value], object]
# These are R's names for the arguments, in R's order, each with the conversion of its value.
Parameters = Mapping[str, Conversion]


class Function(NamedTuple):
    """Called as `apply(*inputs, **settings)` or, if it learns, as `apply(*inputs, **state)`."""

    apply: Callable[..., Any]
    inputs: Parameters = {"x": numbers}  # These may differ by row; "..." takes any number.
    settings: Parameters = {}  # These are constants.
    required: int = 0  # How many of the settings must be given.
    learn: statistics.Learner | None = None  # It takes the settings, and its plan gives the state.
    gives: Literal["rows", "statistic", "constant"] = "rows"
    # Whether present inputs may give a missing result, as in cut(). For log(-1) it is an error.
    gives_missing: bool = False
    # Whether learning on other rows would only shift and mix the columns, leaving the fit alone.
    keeps_span: bool = False
    takes_list: bool = False  # Whether the last input is a list of constants, as for %in%.
    takes_zone: bool = False  # Whether `apply` is told the time zone of the columns in its input.
    # It is called like `apply`, and says whether a row lies where the function cannot be trusted.
    is_beyond: Callable[..., bool] | None = None
    # It takes the state, and says whether fewer training rows would give the same values.
    is_fixed: Callable[[statistics.State], bool] | None = None
    # It takes the settings and lists some lags. `apply` is then given its input at each of those.
    looks_back: Callable[..., lags.Lags] | None = None


def _statistic(learn: statistics.Learner, name: str = "x", **settings: Conversion) -> Function:
    settings["na.rm"] = flag
    return Function(statistics.frozen, {name: numbers}, settings, learn=learn, gives="statistic")


def _moment(attribute: str, name: str = "x") -> Function:
    return _statistic(partial(statistics.learn_moment, attribute), name)


def _comparison(test: np.ufunc) -> Function:
    return _binary(partial(operators.compare, test), column)


def _binary(apply: Callable[..., Any], convert: Conversion = numbers) -> Function:
    return Function(apply, {"x": convert, "y": convert})


def _extreme(pick: np.ufunc, skipping_pick: np.ufunc) -> Function:
    apply = partial(operators.extreme, pick, skipping_pick)
    return Function(apply, {"...": numbers}, {"na.rm": flag})


def _factor(learn: statistics.Learner, **more: Conversion) -> Function:
    settings = {"levels": words, "labels": words, **more}
    return Function(factors.factor, {"x": column}, settings, learn=learn, gives_missing=True)


def _as_number(apply: Callable[..., Any]) -> Function:
    settings, learn = {"units": dates.time_unit}, as_numbers.learn_as_numeric
    return Function(apply, {"x": column}, settings, learn=learn, gives_missing=True)


def _distribution(apply: Callable[..., Any], argument: str, centre: str, spread: str) -> Function:
    return Function(
        apply, {argument: numbers}, {centre: number, spread: number, "lower.tail": flag}
    )


def _on_clock(apply: Callable[..., Any], **settings: Conversion) -> Function:
    return Function(apply, {"x": column}, settings, takes_zone=True)


def _cubic_spline(name: str) -> Function:
    settings = {**_KNOTS, "lower_bound": number, "upper_bound": number}
    learn = partial(cubic_splines.learn_cubic_spline, name)
    return Function(partial(cubic_splines.cubic_spline, name), settings=settings, learn=learn)


def _looking_back(apply: Callable[..., Any], needs: Callable[..., lags.Lags]) -> Function:
    return Function(apply, {"x": anything}, {"k": lags.lag_list}, looks_back=needs)


def _contrasts(kind: str, **more: Conversion) -> Function:
    apply = partial(factors.contrasts_for, kind)
    return Function(apply, {}, {"n": count, **more}, required=1, gives="constant")


ELEMENTWISE = ["log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "trunc"]
TRIGONOMETRIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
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
_CONTRAST: Parameters = {"contr": contrast_named, "how.many": count, "base": level}
_JOINING: Parameters = {"drop": flag, "sep": word}
_SEQUENCE: Parameters = {"from": number, "to": number, "by": number, "length.out": count}

FUNCTIONS: dict[str, Function] = {
    "I": Function(anything, {"x": anything}),
    "offset": Function(anything),
    "log": Function(operators.log, settings={"base": number}),
    **{name: Function(getattr(np, name)) for name in [*ELEMENTWISE, *TRIGONOMETRIC]},
    **{f"a{name}": Function(getattr(np, f"arc{name}")) for name in TRIGONOMETRIC},
    "atan2": Function(np.arctan2, {"y": numbers, "x": numbers}),
    "ceiling": Function(np.ceil),
    "round": Function(operators.round_to, settings={"digits": number}),
    "pnorm": _distribution(distributions.pnorm, "q", "mean", "sd"),
    "qnorm": _distribution(distributions.qnorm, "p", "mean", "sd"),
    "plogis": _distribution(distributions.plogis, "q", "location", "scale"),
    "qlogis": _distribution(distributions.qlogis, "p", "location", "scale"),
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "ifelse": Function(operators.if_else, {"test": truth, "yes": column, "no": column}),
    "is.na": Function(operators.is_na, {"x": anything}),
    "as.numeric": _as_number(as_numbers.as_numeric),
    "as.integer": _as_number(as_numbers.as_integer),
    "as.logical": Function(text.as_logical, {"x": column}),
    "as.character": Function(text.as_character, {"x": column}),
    "paste": Function(text.paste, {"...": column}, {"sep": word}),
    "paste0": Function(partial(text.paste, sep=""), {"...": column}),
    "as.Date": _on_clock(dates.as_date),
    **{name: _on_clock(partial(calendar.part, name)) for name in calendar.PARTS},
    "weekdays": _on_clock(calendar.weekdays, abbreviate=flag),
    "months": _on_clock(calendar.months, abbreviate=flag),
    "fourier": Function(
        calendar.fourier, {"t": column}, {"period": number, "k": count}, 1, takes_zone=True
    ),
    "factor": _factor(factors.learn_factor, ordered=flag),
    "ordered": _factor(partial(factors.learn_factor, ordered=True)),
    "as.factor": Function(factors.factor, {"x": column}),
    "as.ordered": _factor(partial(factors.learn_factor, ordered=True))._replace(settings={}),
    "droplevels": Function(factors.factor, {"x": column}),
    "addNA": Function(gaps.add_na, {"x": column}, {"ifany": flag}, learn=gaps.learn_add_na),
    "lump": Function(gaps.lump, {"x": column}, {"min": count}, required=1, learn=gaps.learn_lump),
    "relevel": Function(
        factors.relevel, {"x": column}, {"ref": level}, required=1, learn=factors.learn_relevel
    ),
    "interaction": Function(
        factors.interaction, {"...": column}, _JOINING, learn=factors.learn_interaction
    ),
    "cut": Function(bins.cut, settings=_CUT, required=1, learn=bins.learn_cut, gives_missing=True),
    "C": Function(factors.with_contrast, {"object": column}, _CONTRAST),
    "i": Function(factors.indicators, {"f": column}, {"ref": words}),
    "i multiplier": Function(factors.multiplier, {"var": column}),
    "contr.treatment": _contrasts("treatment", base=count),
    **{f"contr.{kind}": _contrasts(kind.lower()) for kind in ("sum", "helmert", "poly", "SAS")},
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
    "polym": Function(
        bases.polym,
        {"...": numbers},
        {"degree": count, "raw": flag},
        learn=bases.learn_polym,
        keeps_span=True,
    ),
    "bs": Function(
        bases.bs,
        settings={**_KNOTS, "degree": count, **_ENDS},
        learn=bases.learn_bs,
        is_beyond=bases.is_beyond_knots,
    ),
    "ns": Function(bases.ns, settings={**_KNOTS, **_ENDS}, learn=bases.learn_ns),
    "cr": _cubic_spline("cr"),
    "cc": _cubic_spline("cc"),
    "pca": Function(
        components.pca, {"x": components.several_columns}, {"k": count}, 1, components.learn_pca
    ),
    "lag": _looking_back(lags.lag, lags.lags_of_lag),
    "diff": _looking_back(lags.diff, lags.lags_of_diff),
    "past_mean": _looking_back(lags.past_mean, lags.lags_of_past_mean),
    "cbind": Function(bases.cbind, {"...": anything}),
    "mean": _moment("mean"),
    "sd": _moment("deviation"),
    "var": _moment("variance"),
    "min": _moment("lowest", "..."),
    "max": _moment("highest", "..."),
    "median": _statistic(statistics.learn_median),
    "IQR": _statistic(statistics.learn_iqr),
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
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
}


def r_name(written: str) -> str:
    """A function's name without its R package, or with `np.` for either of NumPy's prefixes."""
    for prefix in ("splines::", "stats::", "base::", "lubridate::", "dplyr::", "plm::"):
        written = written.removeprefix(prefix)
    return f"np.{written.removeprefix('numpy.')}" if written.startswith("numpy.") else written
