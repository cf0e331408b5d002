"""The classes of a response: their names as levels, and the labels that the user gave them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.columns import LOGICAL_LEVELS, Factor, Integers, as_factor, label_of
from regress.data.levels import LevelCounts
from regress.data.passes import Plan, ask
from regress.errors import DataError, FormulaError, first_few
from regress.limits import MAX_CLASSES
from regress.transforms.values import Basis, Value
from regress.transforms.variables import ModelFrame


class Classes(NamedTuple):
    names: Sequence[str]
    stored_as: str  # As in a `Factor`.

    @staticmethod
    def of(names: Sequence[str], factor: Factor) -> "Classes":
        return Classes(names, "logical" if factor.kind == "logical" else factor.stored_as)

    @property
    def labels(self) -> Array:
        """The classes in the response's own type, so that they compare equal to its values."""
        read = _READERS.get(self.stored_as)
        try:
            return self.plain_labels if read is None else np.array(list(map(read, self.names)))
        except ValueError:  # A formula has added a level, such as NA or Other.
            return np.array(self.names, dtype=object)

    @property
    def plain_labels(self) -> Array:
        """The same as booleans or whole numbers, or else as text, which every library takes."""
        if self.stored_as == "logical" and set(self.names) <= set(LOGICAL_LEVELS):
            return np.array([name == "TRUE" for name in self.names])
        if self.stored_as == "integer" and all(name.lstrip("-").isdigit() for name in self.names):
            return np.array(list(map(int, self.names)))
        return np.array(self.names, dtype=object)

    def outcome(self, response: str) -> str:
        return f"Modelled: the probability that {response} is {self.names[1]}"

    def codes(self, label: str, response: Value) -> Array:
        """Each row's position among the classes, or their number if it is of none of them."""
        positions = {name: at for at, name in enumerate(self.names)}
        return as_classes(label, response).codes_in(positions, len(positions))


def _number(name: str) -> float:
    """A level has fifteen digits, and a float32 has more when it is written out."""
    single = float(np.float32(name)) if abs(float(name)) < 1e38 else math.nan
    return single if label_of(single) == name else float(name)


def _interval(name: str) -> "pd.Interval[float]":
    left, right = map(float, name[1:-1].split(","))
    closed: Any = {"(]": "right", "[)": "left", "[]": "both"}.get(name[0] + name[-1], "neither")
    return pd.Interval(left, right, closed)


_READERS: dict[str, Callable[[str], object]] = {
    "number": _number,
    "interval": _interval,
    "date": pd.Timestamp,
}
ZERO_AND_ONE = Classes(("0", "1"), "integer")


def as_classes(label: str, response: Value) -> Factor:
    """As in R's nnet, whole numbers are taken for classes."""
    if isinstance(response, Basis):
        raise FormulaError(
            f"{label} has several columns. Give a row to each class, with its count as weights=."
        )
    if isinstance(response, Factor):
        return response
    if type(response) in (np.ndarray, Integers) and (response == np.rint(response)).all():
        return as_factor(response.view(Integers))
    raise DataError(
        f"the response {label} is not labels, and not whole numbers either. "
        f"If each value is a class, write factor({label})."
    )


def count_classes(label: str) -> Plan[LevelCounts]:
    """A plan whose blocks are model frames. Rows without weight do not count."""
    counts = yield from ask(partial(_count, label), LevelCounts.merge)
    if len(names := counts.names()) > MAX_CLASSES:
        raise DataError(
            f"the response {label} has {len(names):,} classes, such as {first_few(names, 3)}; "
            f"the limit is {MAX_CLASSES:,}."
        )
    return counts


def _count(label: str, frame: ModelFrame) -> LevelCounts:
    classes, weights = as_classes(label, frame.values[label]), frame.weights
    if weights is None or weights.all():
        return LevelCounts.of(classes, weights)
    return LevelCounts.of(classes[weights > 0], weights[weights > 0])
