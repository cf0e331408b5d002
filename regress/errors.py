"""The exceptions and the warning that users see, and helpers that word them."""

import difflib
import functools
import importlib
import inspect
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextvars import ContextVar
from itertools import islice
from numbers import Real
from types import ModuleType
from typing import ParamSpec, TypeVar

from regress.spellings import ARGUMENTS

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# What the current public call has warned of, since it may fit many models to the same columns.
_already_said: ContextVar[set[str]] = ContextVar("already_said")


class FormulaError(ValueError):
    """The formula cannot be read, or names something that does not exist.

    Examples
    --------
    >>> lm("price ~ livingarea", houses)
    Traceback (most recent call last):
    regress.errors.FormulaError: no column named 'livingarea'. Did you mean 'livingArea'?
        price ~ livingarea
                ^^^^^^^^^^
    """


class DataError(ValueError):
    """The data cannot give a trustworthy answer as it stands.

    Examples
    --------
    >>> lm("price ~ log(age)", houses)
    Traceback (most recent call last):
    regress.errors.DataError: log(age) is infinite or undefined in rows 1, ...
    """


class RegressWarning(UserWarning):
    """The result is well defined, but probably not the one that was meant.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", RegressWarning)
    >>> lm("price ~ age^2", houses)
    Traceback (most recent call last):
    regress.errors.RegressWarning: in a formula, age^2 means just age. For a power, write I(age^2).
    """


class NotApplicableError(TypeError, ValueError, AttributeError):
    """This kind of model has no such result. As an AttributeError, it keeps `hasattr` honest."""


def warn(message: str) -> None:
    """Warn from the line of the user's program that called into the package."""
    said = _already_said.get(set())
    if message in said:
        return
    said.add(message)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("regress."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RegressWarning, stacklevel=level)


def first_few(values: Iterable[object], limit: int = 5) -> str:
    shown = [repr(value) for value in islice(values, limit + 1)]
    return ", ".join([*shown[:limit], "..."] if len(shown) > limit else shown)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence with the close matches of a misspelt name, or nothing."""
    by_folded = {candidate.strip().casefold(): candidate for candidate in known}
    folded = name[:100].strip().casefold()
    close = [folded] if folded in by_folded else difflib.get_close_matches(folded, by_folded)
    options = " or ".join(repr(by_folded[match]) for match in close)
    return f" Did you mean {options}?" if close else ""


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    if not (isinstance(value, Hashable) and value in choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{argument} must be one of {listed}; got {value!r}.")


def check_tolerance(tol: float) -> None:
    if not (isinstance(tol, Real) and 0 <= tol < 1):
        raise ValueError(f"tol must be from 0 to below 1; got {tol!r}.")


def checks_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Answer a misspelt keyword with the ones that there are, and give each warning once."""
    code = function.__code__
    known = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if keywords:
            _check_keywords(function.__name__, keywords, [name for name in known if name != "self"])
        token = _already_said.set(_already_said.get(set()))
        try:
            return function(*arguments, **keywords)
        finally:
            _already_said.reset(token)

    return checked


def _check_keywords(function: str, given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            plain = name.replace(".", "_")
            hint = did_you_mean(name, known) or f" It takes {', '.join(known)}."
            if plain in ARGUMENTS and plain not in known:
                hint = f" Did you mean {ARGUMENTS[plain]}?"
            raise TypeError(f"{function}() has no argument {name!r}.{hint}")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs the '{extra}' extra, which brings {module.partition('.')[0]}. "
            f'In the folder of the regress source, run: pip install ".[{extra}]"'
        ) from error
