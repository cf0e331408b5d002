"""The options that every model takes, and the rows that its subset and weights leave."""

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import WEIGHTS, Block, Rows, column_named
from regress.data.columns import Factor
from regress.data.intake import library_of
from regress.data.sources import attached
from regress.design.covariance_choice import CLASSICAL, CovarianceChoice
from regress.errors import DataError, FormulaError, check_choice, did_you_mean
from regress.formula.parser import parse_expression
from regress.formula.syntax import quote_name
from regress.formula.terms import Formula
from regress.transforms.binding import missing_column_hint
from regress.transforms.contrasts import KINDS, Contrast, contrast_named
from regress.transforms.timing import Timing
from regress.transforms.values import Value, numbers
from regress.transforms.variables import Variables

_ForEachRow = Callable[[Block], Value]


@dataclass(frozen=True)
class Options:
    """The weights and the subset are each None, an expression, or a value for each row."""

    weights: Any = None
    subset: Any = None
    contrasts: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, Any] = field(default_factory=dict)
    missing: str = "drop"
    timing: Timing | None = None
    offset: str = ""  # What offset= added to the formula, and will add to any update of it.
    covariance: CovarianceChoice = CLASSICAL

    @staticmethod
    def of(
        weights: Any = None,
        subset: Any = None,
        contrasts: Mapping[str, str] | None = None,
        env: Mapping[str, Any] | None = None,
        missing: str = "drop",
        time: str | None = None,
        unit: str | None = None,
        covariance: CovarianceChoice = CLASSICAL,
    ) -> "Options":
        """From the user's arguments, copied so that later edits cannot reach them."""
        for name, given in (("contrasts", contrasts), ("env", env)):
            if not isinstance(given, Mapping | None):
                raise TypeError(f"{name} must be a dict, keyed by name.")
        check_choice("missing", missing, ("drop", "impute"))
        if not (isinstance(time, str | None) and isinstance(unit, str | None)):
            raise TypeError("time and unit each take the name of a column.")
        if unit is not None and time is None:
            raise ValueError("unit= says which rows form one series in time, so it needs time=.")
        timing = None if time is None else Timing(time, unit)
        return Options(
            weights=_copied(weights),
            subset=_copied(subset),
            contrasts=dict(contrasts or {}),
            env={name: _copied_constant(value) for name, value in (env or {}).items()},
            missing=missing,
            timing=timing,
            covariance=covariance,
        )

    def apply(self, rows: Rows, training: Rows | None = None) -> Rows:
        """The rows that pass the subset, with their weights.

        Any statistic in the subset or the weights is learned from `training`, if that is given.
        """
        ordering = self.timing.columns if self.timing else []
        for name in ordering:
            if name not in rows.names:
                raise DataError(
                    f"the data has no column {name!r}.{missing_column_hint(name, list(rows.names))}"
                )
        if not isinstance(self.weights, str | None):
            # Values go by position, so they are attached before the subset moves the rows.
            rows = attached("weights", self.weights, rows)[0]
        rows = self.apply_subset(rows, training)
        if self.weights is None:
            return rows
        compute: _ForEachRow = partial(column_named, WEIGHTS)
        if isinstance(self.weights, str):
            rows, compute = self._expression("weights", self.weights, rows, training)
        return rows.with_column(WEIGHTS, partial(_checked_weights, compute))

    def apply_subset(self, rows: Rows, training: Rows | None = None) -> Rows:
        if self.subset is None:
            return rows
        if isinstance(self.subset, str):
            rows, compute = self._expression("subset", self.subset, rows, training)
        else:
            rows, name = attached("subset", self.subset, rows)
            compute = partial(column_named, name)
        return rows.where(partial(_checked_subset, compute))

    def _expression(
        self, argument: str, text: str, rows: Rows, training: Rows | None
    ) -> tuple[Rows, _ForEachRow]:
        """Rows that hold the columns of an expression, and the function that evaluates it."""
        if text not in rows.names and text.replace(".", "_").isidentifier():
            hint = did_you_mean(text, rows.names)
            raise DataError(f"{argument} names {text!r}, which is not a column.{hint}")
        node = parse_expression(quote_name(text) if text in rows.names else text)
        variables = Variables.bind([node], rows.names, self.env, timing=self.timing)
        rows = variables.select(rows, [*rows.selected, *variables.columns()])
        training = rows if training is None else variables.select(training, variables.columns())
        learned = training.run(variables.learned())
        return rows, lambda block: learned.evaluate(block)[node.text]

    def chosen_contrasts(self, factors: Mapping[str, object]) -> dict[str, Contrast]:
        """The contrasts under the labels of the factors, each of which must be in the formula."""
        chosen = {}
        for name, kind in self.contrasts.items():
            if (label := _label_named(name, factors)) not in factors:
                raise FormulaError(
                    f"contrasts= names {name!r}, which is not a factor in the formula."
                    + did_you_mean(name, factors)
                )
            if not isinstance(kind, str):
                raise TypeError(f"contrasts= takes the name of a coding: {', '.join(KINDS)}.")
            chosen[label] = contrast_named(kind)
        return chosen

    def for_formula(self, formula: Formula) -> "Options":
        """The same options, less the contrasts of any factor that this formula lacks."""
        used = formula.predictor_labels
        kept = {n: kind for n, kind in self.contrasts.items() if _label_named(n, used) in used}
        return replace(self, contrasts=kept)

    def arguments(self) -> list[str]:
        """The options that a printed call shows."""
        given = {"subset": self.subset, "weights": self.weights}
        given |= dict.fromkeys(self.given_as_values(), "<values>")
        given["missing"] = '"impute"' if self.missing == "impute" else None
        given |= dict(zip(["time", "unit"], self.timing or ()))
        own = [f"{name} = {text}" for name, text in given.items() if text is not None]
        return own + self.covariance.arguments()

    def env_named_in(self, *texts: object) -> dict[str, Any]:
        """What these expressions take from `env`. Anything but text takes nothing."""
        names = set(re.findall(r"[\w.]+", " ".join(t for t in texts if isinstance(t, str))))
        return {name: value for name, value in self.env.items() if name in names}

    def given_as_values(self) -> dict[str, Any]:
        """The subset and the weights, where they are a value for each row."""
        given = {"subset": self.subset, "weights": self.weights}
        return {name: value for name, value in given.items() if not isinstance(value, str | None)}

    def refuse_values(self, purpose: str) -> None:
        for name in self.given_as_values():
            raise DataError(
                f"{purpose} cannot match the values given as {name} to other rows. "
                f"Put them in a column, and pass its name as {name}."
            )

    def without_values(self) -> "Options":
        """For a file: values for each row leave only an empty mark that they were given."""
        marks: dict[str, Any] = dict.fromkeys(self.given_as_values(), ())
        return replace(self, covariance=self.covariance.without_values(), **marks)

    def labelled_by(self, index: "pd.Index[Any] | None") -> "Options":
        """Values for each row are put under their rows' labels, so that they can follow them."""
        labelled: dict[str, Any] = {
            name: pd.Series(np.asarray(given), index=index)
            for name, given in self.given_as_values().items()
            if index is not None and not isinstance(given, pd.Series) and not _is_mark(given)
        }
        return replace(self, **labelled)

    def refuse_marks(self) -> None:
        for name, given in self.given_as_values().items():
            if _is_mark(given):
                raise DataError(
                    f"the values given as {name} were left out when this fit was saved or pickled. "
                    f"Put them in a column, and fit again with its name as {name}."
                )


def _is_mark(values: object) -> bool:
    """Whether this is the empty placeholder that `without_values` leaves."""
    return isinstance(values, tuple | list) and not values


def _copied(values: Any) -> Any:
    # Even a copy of a polars or Arrow column can share memory with the user's NumPy array.
    if library_of(values) in ("polars", "pyarrow") and not hasattr(values, "columns"):
        return np.array(values)
    return values.copy() if hasattr(values, "copy") else values


def _copied_constant(value: Any) -> Any:
    # `env` may be a whole namespace, so its tables and modules are left alone.
    is_vector = isinstance(value, np.ndarray | pd.Series) and value.ndim <= 1
    return value.copy() if is_vector or isinstance(value, list) else value


def _label_named(name: str, labels: Container[str]) -> str:
    """The label of a variable that is given as a column's name, or as it was typed."""
    is_call = "(" in name and name.partition("(")[0].replace(".", "").isidentifier()
    if name in labels:
        return name
    if is_call and quote_name(name) not in labels:
        return parse_expression(name).text
    return quote_name(name)


def _checked_subset(compute: _ForEachRow, block: Block) -> Array:
    mask = compute(block)
    if not isinstance(mask, Factor) or mask.kind != "logical":
        raise DataError('subset must be true or false for each row, as in subset="age < 50".')
    return mask.codes > 0


def _checked_weights(compute: _ForEachRow, block: Block) -> Array:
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
