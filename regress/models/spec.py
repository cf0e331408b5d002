"""What the user asked for, and the rows that it leaves to be fitted."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import WEIGHTS, Block, Rows
from regress.data.columns import Column, Factor
from regress.data.sources import attached, snapshot_of
from regress.design.census import Scrutiny
from regress.design.design import label_named, predictor_labels
from regress.errors import DataError, FormulaError, did_you_mean, warn
from regress.formula.parser import formula_text, parse_expression
from regress.formula.syntax import quote_name
from regress.formula.terms import Formula, expand
from regress.transforms.values import numbers
from regress.transforms.variables import Variables

if TYPE_CHECKING:
    from regress.models.fit import Fit


class Method(ABC):
    """A way of fitting, with its options."""

    name: str

    @abstractmethod
    def fit(
        self, spec: "Spec", terms: Formula, rows: Rows, scrutiny: Scrutiny = Scrutiny.FULL
    ) -> "Fit":
        """Fit to rows that already have the subset and the weights applied."""

    def options(self) -> dict[str, Any]:
        """As plain JSON values, from which the method can be made again."""
        return dict(vars(self))

    def reserved_column(self) -> str | None:
        """A column that steers the fit, and that `.` therefore leaves out."""
        return None

    def arguments(self) -> list[str]:
        """The options worth showing in the call."""
        return []


class History(NamedTuple):
    """How `step` came to a model's terms, so that a comparison can search again without leaking."""

    start: str  # The formula that the first search began from.
    moves: list[dict[str, Any]]  # The arguments of each `step`, or the "formula" of an `update`.
    variables: list[str]  # Every variable that any move could bring in.

    def then(self, move: dict[str, Any], reach: Formula) -> "History":
        variables = [reach.written((label,)) for label in reach.variables]
        return History(
            self.start, [*self.moves, move], list(dict.fromkeys(self.variables + variables))
        )


@dataclass(frozen=True)
class Spec:
    formula: str
    method: Method
    weights: Any = None
    subset: Any = None
    contrasts: Mapping[str, str] | None = None
    env: Mapping[str, Any] | None = None
    history: History | None = None

    @staticmethod
    def of(
        formula: object,
        method: Method,
        weights: Any = None,
        subset: Any = None,
        contrasts: Mapping[str, str] | None = None,
        env: Mapping[str, Any] | None = None,
    ) -> "Spec":
        """From the user's arguments, copied so that later edits cannot reach them."""
        for name, given in (("contrasts", contrasts), ("env", env)):
            if given is not None and not isinstance(given, Mapping):
                raise TypeError(f"{name} must be a dict, keyed by name.")
        weights, subset, contrasts, env = map(copy.copy, (weights, subset, contrasts, env))
        return Spec(formula_text(formula), method, weights, subset, contrasts, env)

    def fit(self, data: Any) -> Any:
        rows = snapshot_of(data)
        terms = self.terms(rows.names_for_dot, self.method.reserved_column())
        with rows.using_cores():
            return self.method.fit(self, terms, self.weighted(self.subsetted(rows)))

    def terms(self, columns: Sequence[str], reserved: str | None) -> Formula:
        terms = expand(self.formula, [name for name in columns if name != reserved])
        if terms.response is None:
            raise FormulaError("the formula needs a response to the left of '~', as in 'y ~ x'.")
        for advice in terms.advice:
            warn(advice)
        return terms

    def subsetted(self, rows: Rows, teacher: Rows | None = None) -> Rows:
        if self.weights is not None and not isinstance(self.weights, str):
            rows = attached("weights", self.weights, rows)[0]  # While positions still line up.
        if self.subset is None:
            return rows
        opened, compute = self._per_row("subset", rows, teacher)
        return opened.where(partial(_checked_subset, compute))

    def weighted(self, rows: Rows, teacher: Rows | None = None) -> Rows:
        if self.weights is None:
            return rows
        if isinstance(self.weights, str):
            rows, compute = self._per_row("weights", rows, teacher)
        else:
            compute = partial(_column, WEIGHTS)
        return rows.with_column(WEIGHTS, partial(_checked_weights, compute))

    def _per_row(
        self, argument: str, rows: Rows, teacher: Rows | None
    ) -> tuple[Rows, Callable[[Block], Column]]:
        given = getattr(self, argument)
        if not isinstance(given, str):
            rows, name = attached(argument, given, rows)
            return rows, partial(_column, name)
        if given not in rows.names and given.replace(".", "_").isidentifier():
            hint = did_you_mean(given, rows.names)
            raise DataError(f"{argument} names {given!r}, which is not a column.{hint}")
        node = parse_expression(quote_name(given) if given in rows.names else given)
        variables = Variables.bind([node], rows.names, self.env)
        rows = rows.select([*rows.selected, *variables.columns()])
        teacher = rows if teacher is None else teacher.select(variables.columns())
        return rows, partial(_only_value, teacher.run(variables.learned()))

    def call(self, terms: Formula) -> str:
        arguments = [f"formula = {terms.text}"]
        arguments += self.method.arguments()
        for name in ("subset", "weights"):
            if (given := getattr(self, name)) is not None:
                arguments.append(f"{name} = {given if isinstance(given, str) else '<values>'}")
        return f"{self.method.name}({', '.join(arguments)})"

    def per_row_values(self) -> dict[str, Any]:
        """The subset and the weights, where they were given as values and not by name."""
        given = {"subset": self.subset, "weights": self.weights}
        return {name: value for name, value in given.items() if not isinstance(value, str | None)}

    def check_portable(self, what: str) -> None:
        for name in self.per_row_values():
            raise DataError(
                f"{what} cannot match the values given as {name} to other rows. "
                f"Put them in a column, and pass its name as {name}."
            )

    def env_for(self, text: str) -> dict[str, Any]:
        """What an expression takes from `env`."""
        names = set(re.findall(r"[\w.]+", text))
        return {name: value for name, value in (self.env or {}).items() if name in names}

    def env_outside_formula(self) -> dict[str, Any]:
        """What the subset, the weights and a stepwise search take from `env`."""
        texts = [self.subset, self.weights, *(self.history.variables if self.history else [])]
        return self.env_for(" ".join(text for text in texts if isinstance(text, str)))

    def short_call(self) -> str:
        return f"{self.method.name}({', '.join([self.formula, *self.method.arguments()])})"

    def with_terms(self, terms: Formula) -> "Spec":
        """The same settings for another formula, less the contrasts of factors that it lacks."""
        used = predictor_labels([terms])
        kept = {n: c for n, c in (self.contrasts or {}).items() if label_named(n, used) in used}
        return replace(self, formula=terms.source, contrasts=kept)

    def without_data(self) -> "Spec":
        """For a file or a worker: per-row values become an empty mark that some were given."""
        marks: dict[str, Any] = dict.fromkeys(self.per_row_values(), ())
        return replace(self, env=None, **marks)

    def labelled_by(self, index: "pd.Index[Any] | None") -> "Spec":
        """Per-row values under the labels of the rows that they were given for."""
        labelled: dict[str, Any] = {
            name: pd.Series(np.asarray(given), index=index)
            for name, given in self.per_row_values().items()
            if index is not None and not isinstance(given, pd.Series)
        }
        return replace(self, **labelled)


def check_tolerance(tol: float) -> None:
    if not (isinstance(tol, Real) and 0 <= tol < 1):
        raise ValueError(f"tol must be from 0 to below 1; got {tol!r}.")


def _column(name: str, block: Block) -> Column:
    return block.columns[name]


def _only_value(variables: Variables, block: Block) -> Any:
    return next(iter(variables.evaluate(block).values()))


def _checked_subset(compute: Callable[[Block], Column], block: Block) -> Array:
    mask = compute(block)
    if not isinstance(mask, Factor) or mask.kind != "logical":
        raise DataError('subset must be true or false for each row, as in subset="age < 50".')
    return mask.codes > 0


def _checked_weights(compute: Callable[[Block], Column], block: Block) -> Array:
    try:
        weights = numbers(compute(block))
    except DataError as error:
        raise DataError(f"weights: {error}") from None
    if (bad := (weights < 0) | (weights == np.inf)).any():
        raise DataError(
            f"weights are negative or infinite in {block.describe(bad)}. "
            "Use zero to leave a row out."
        )
    return weights
