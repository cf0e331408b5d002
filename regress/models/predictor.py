"""From new rows to the linear predictor, for one model or for several that share columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.errors import DataError, did_you_mean, first_few
from regress.linalg.aliasing import Aliasing
from regress.transforms.variables import ModelFrame


class Request(NamedTuple):
    """The options of `predict`."""

    margin: Callable[[Matrix], Array] | None  # From model rows to the half-widths of intervals.
    new_levels: str
    aliased: str = "missing"
    scale: str = "response"


class Encoded(NamedTuple):
    matrix: Matrix
    unseen: Array | None  # The rows with a level that training never met.


def encode(design: Design, frame: ModelFrame, refuse_unseen: bool = False) -> Encoded:
    layout, unseen = design.layout, None
    codes = layout.codes(frame)
    for label, levels in layout.levels.items():
        given: Any = frame.values[label]
        if not levels.may_be_unseen(given) or not (rows := codes[label] == len(levels.names)).any():
            continue
        if refuse_unseen:
            new = given[rows].present()
            raise DataError(
                f"{label} has {first_few(new)}, which the training data did not; it had "
                f"{first_few(levels.names, 8)}.{did_you_mean(new[0], levels.names[:1000])} To go "
                'on, pass new_levels="average" or new_levels="missing".'
            )
        unseen = rows if unseen is None else unseen | rows
    return Encoded(layout.matrix(frame, codes), unseen)


def linear_predictor(
    design: Design, frame: ModelFrame, matrix: Matrix, coefficients: Array
) -> Array:
    product, offset = matrix.times(coefficients), design.offset(frame)
    return product if offset is None else product + offset


def observe_numbers(design: Design, frame: ModelFrame) -> tuple[Array, Array | None]:
    return design.numeric_response(frame), frame.weights


@dataclass(frozen=True)
class Predictor:
    """Enough to score models on held-out rows, and small enough to send to a worker."""

    design: Design
    coefficients: Array  # A column for each model.
    aliasing: list[Aliasing | None]  # For each model, on the columns of this design.
    mean: Callable[[Array], Array] = np.asarray
    observe: Callable[[Design, ModelFrame], tuple[Array, Array | None]] = observe_numbers
