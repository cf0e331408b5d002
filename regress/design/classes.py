"""The classes of a response: their names as levels, and the labels that the user gave them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.columns import LOGICAL_LEVELS, Factor, Integers, as_factor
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
        if self.stored_as == "logical" and set(self.names) <= set(LOGICAL_LEVELS):
            return np.array([name == "TRUE" for name in self.names])
        try:
            if self.stored_as in ("integer", "number"):
                whole = self.stored_as == "integer"
                return np.array(
                    [int(n) if whole and "e" not in n else float(n) for n in self.names]
                )
        except ValueError:  # A formula has added a level, such as NA or Other.
            pass
        return np.array(self.names, dtype=object)

    def outcome(self, response: str) -> str:
        return f"Modelled: the probability that {response} is {self.names[1]}"

    def codes(self, label: str, response: Value) -> Array:
        """Each row's position among the classes, or their number if it is of none of them."""
        positions = {name: at for at, name in enumerate(self.names)}
        return as_classes(label, response).codes_in(positions, len(positions))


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
        f"the response {label} holds numbers that are not whole, so it is no set of classes. "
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
