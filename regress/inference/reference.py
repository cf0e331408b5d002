"""What slopes and marginal means need to know of each column: its levels, or its mean and range."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.columns import Column, Factor, as_factor, is_missing
from regress.data.levels import LevelCounts
from regress.data.passes import ask, together
from regress.design.classes import Classes
from regress.design.design import Design
from regress.design.model_data import ModelData
from regress.errors import DataError, did_you_mean
from regress.transforms.functions import r_name
from regress.transforms.variables import ModelFrame

_HEADINGS = {"term", "contrast", "estimate", "std.error", "statistic", "p.value"}
_HEADINGS |= {"conf.low", "conf.high"}
_MAKE_LEVELS = {"factor", "as.factor", "ordered", "as.ordered", "C", "lump", "addNA", "relevel"}
_MAKE_LEVELS |= {"as.character", "droplevels", "i", "interaction", "paste", "paste0"}


class Response(NamedTuple):
    """How a fit's linear predictor becomes the mean of its response."""

    link: str
    mean: Callable[[Array], Array]
    mean_and_bounds: Callable[[Array], Array]
    derivatives: Callable[[Array], tuple[Array, Array]]
    observe: Callable[[ModelFrame], tuple[Array, Array | None]]


class Settings(NamedTuple):
    """The values that a column can be set to or, if it has a `label`, that variable can."""

    name: str
    label: str | None
    values: Column
    names: Sequence[str]
    labels: Array  # In the column's own type.

    @property
    def heading(self) -> str:
        """Its name in a table, whose own headings must stay apart."""
        return f"{self.name} (level)" if self.name in _HEADINGS else self.name


class Numbers(NamedTuple):
    size: int
    total: Array
    lowest: float
    highest: float
    has_more_than_two: bool  # Whether the column takes more than two distinct values.
    example: Array  # It has no rows, and is kept for its type.

    def merge(self, other: "Numbers") -> "Numbers":
        if not (self.size and other.size):
            return self if self.size else other
        ends = {self.lowest, self.highest, other.lowest, other.highest}
        has_more = self.has_more_than_two or other.has_more_than_two or len(ends) > 2
        count, total = self.size + other.size, self.total + other.total
        return Numbers(count, total, min(ends), max(ends), has_more, self.example)

    def typed(self, values: Array) -> Array:
        """The values as dates, whole numbers or vectors, if that is what the column holds."""
        typed = np.empty_like(self.example, np.float64, shape=np.shape(values))
        typed[...] = values
        return typed


def users_of(design: Design, name: str) -> list[str]:
    """The labels of the predictors and offsets that are computed from a column."""
    expressions = design.predictors.expressions.items()
    return [label for label, each in expressions if name in each.columns(with_statistics=False)]


def check_predictor(design: Design, name: str) -> None:
    if name in design.absorbed_columns:
        raise DataError(
            f"{name} is absorbed, so its effect has no estimate of error. See fixed_effects, or "
            "add it to the formula as a factor instead."
        )
    if name not in (needed := design.predictors.needed):
        hint = did_you_mean(name, needed) or f" Its columns are {', '.join(needed[:20])}."
        raise DataError(f"{name!r} is not a column among the predictors of this fit.{hint}")


def describe(
    data: ModelData, names: Sequence[str], as_levels: Sequence[str] = ()
) -> dict[str, Settings | Numbers]:
    """Each column on the rows used: its levels if it is used as a factor, or else its numbers."""
    design, plans = data.design, {}
    for name in names:
        kind = design.variables.schema.get(name, [""])[0]
        is_factor = kind in ("text", "factor", "ordered", "logical")
        if is_factor or name in as_levels or _is_made_a_factor(design, name):
            plans[name] = ask(partial(_count_levels, name), LevelCounts.merge)
        else:
            plans[name] = ask(partial(_numbers, name), Numbers.merge)  # type: ignore[arg-type]
    found = data.run(together(plans)) if plans else {}
    return {
        name: _levels(design, name, each, name not in as_levels)
        if isinstance(each, LevelCounts)
        else each
        for name, each in found.items()
    }


def two_values(name: str, numbers: Numbers) -> Settings:
    values = numbers.typed(np.array([numbers.lowest, numbers.highest]))
    factor = as_factor(values)
    return Settings(name, None, values, factor.levels, Classes.of(factor.levels, factor).labels)


def own_levels(design: Design, name: str, stored_as: str = "text") -> Settings | None:
    """If a column is used only in one factor, such as cut(x, 3), the levels of that."""
    users = users_of(design, name)
    if len(users) != 1 or users[0] not in design.layout.levels:
        return None
    if set(design.predictors.expressions[users[0]].columns(with_statistics=False)) != {name}:
        return None
    names = design.layout.levels[users[0]].names
    values = Factor(np.arange(len(names)), names, "factor")
    return Settings(name, users[0], values, names, Classes(names, stored_as).labels)


def _is_made_a_factor(design: Design, name: str) -> bool:
    parts = (
        part
        for label in users_of(design, name)
        for part in design.predictors.expressions[label].walk()
    )
    calls = (
        part
        for part in parts
        if part.node.kind == "call" and r_name(part.node.value) in _MAKE_LEVELS
    )
    return any(given.column == name for call in calls for given in call.inputs)


def _used(name: str, frame: ModelFrame) -> Column:
    column: Column = frame.carried(name)
    is_used = ~is_missing(column)
    is_used = is_used if frame.weights is None else is_used & (frame.weights > 0)
    return column if is_used.all() else column[is_used]


def _count_levels(name: str, frame: ModelFrame) -> LevelCounts:
    return LevelCounts.of(as_factor(_used(name, frame)).trimmed())


def _numbers(name: str, frame: ModelFrame) -> Numbers:
    column = _used(name, frame)
    assert not isinstance(column, Factor)
    values = np.asarray(column)
    lowest, highest = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    has_more = values.ndim > 1 or bool(((values > lowest) & (values < highest)).any())
    total = values.sum(axis=0, dtype=np.float64)
    return Numbers(len(values), total, lowest, highest, has_more, column[:0].copy())


def _levels(design: Design, name: str, counts: LevelCounts, may_be_own: bool) -> Settings:
    classes = Classes.of(counts.names(), counts.factor)
    values: Column = replace(counts.factor, codes=np.array(counts.in_order(), np.intp))
    kind = design.variables.schema.get(name, ["factor"])[0]
    if kind in ("number", "integer"):
        values = np.array(classes.labels, np.float64)
    elif kind == "date":  # Conforming reads the dates back from their names.
        values = Factor(np.arange(len(classes.names)), tuple(classes.names), "text")
    own = own_levels(design, name, classes.stored_as) if may_be_own else None
    return own or Settings(name, None, values, classes.names, classes.labels)
