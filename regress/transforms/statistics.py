"""Whole-column statistics. Each `learn_` function is a plan that gives what must be frozen."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, through
from regress.data.quantiles import quantiles
from regress.errors import DataError, FormulaError

# What a function learned, as plain JSON values. They are passed back to it as keyword arguments.
State = dict[str, Any]
Learner = Callable[..., Plan[State]]


class Moments(NamedTuple):
    size: int
    total: np.longdouble  # R sums in this precision too, so `x > mean(x)` breaks ties alike.
    squares: float  # The squares are taken about the mean.
    lowest: float
    highest: float

    @staticmethod
    def of(values: Array) -> "Moments":
        total = values.sum(dtype=np.longdouble)
        centred = values - float(total / max(len(values), 1))
        ends = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        return Moments(len(values), total, float(centred @ centred), *ends)

    def merge(self, other: "Moments") -> "Moments":
        if not (self.size and other.size):
            return self if self.size else other
        size = self.size + other.size
        between = (self.mean - other.mean) ** 2 * self.size * other.size / size
        ends = min(self.lowest, other.lowest), max(self.highest, other.highest)
        squares = self.squares + other.squares + between
        return Moments(size, self.total + other.total, squares, *ends)

    @property
    def mean(self) -> float:
        return float(self.total / self.size)

    @property
    def variance(self) -> float:
        return self.squares / (self.size - 1) if self.size > 1 else float("nan")

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.variance))


def observed(inputs: list[Array]) -> Array:
    values = inputs[0] if len(inputs) == 1 else np.concatenate(inputs)
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def learn_moments() -> Plan[Moments]:
    moments = yield from through(observed, ask(Moments.of, Moments.merge))
    if not moments.size:
        raise DataError("there is nothing to learn from: every value is missing.")
    return moments


def learn_moment(name: str, na_rm: bool = True) -> Plan[State]:
    return {"value": [getattr((yield from learn_moments()), name)]}


def learn_quantile(
    probs: list[float] | None = None, na_rm: bool = True, names: bool = True
) -> Plan[State]:
    probs = [0, 0.25, 0.5, 0.75, 1] if probs is None else probs
    if not all(0 <= probability <= 1 for probability in probs):
        raise FormulaError("probabilities must lie between 0 and 1.")
    return {"value": (yield from through(observed, quantiles(probs))).tolist()}


def learn_median(na_rm: bool = True) -> Plan[State]:
    return learn_quantile([0.5])


def learn_iqr(na_rm: bool = True) -> Plan[State]:
    lower, upper = (yield from learn_quantile([0.25, 0.75]))["value"]
    return {"value": [upper - lower]}


def frozen(value: list[float]) -> Array:
    return np.array(value)


def learn_scale(center: bool | float = True, scale: bool | float = True) -> Plan[State]:
    if center is True or scale is True:
        moments = yield from learn_moments()
        center = moments.mean if center is True else center
        if scale is True:
            squares = moments.squares + moments.size * (moments.mean - center) ** 2
            scale = float(np.sqrt(squares / max(moments.size - 1, 1)))
    if scale == 0 and scale is not False:
        raise DataError("a constant column cannot be scaled.")
    return {"center": float(center), "scale": float(scale or 1)}


def rescale(x: Array, center: float, scale: float) -> Array:
    return (x - center) / scale
