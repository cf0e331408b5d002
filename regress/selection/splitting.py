"""`split`: a frame into training, validation and test rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regress.errors import checks_keywords
from regress.frames.block import PART
from regress.frames.intake import library_of
from regress.frames.parts import deal
from regress.frames.sources import in_memory, open_rows

DEFAULT_SIZES = (0.6, 0.2, 0.2)


@checks_keywords
def split(
    data: Any,
    sizes: Sequence[float] = DEFAULT_SIZES,
    *,
    seed: int = 0,
    shuffle: bool = True,
    groups: Any = None,
) -> tuple[Any, ...]:
    """One frame for each of the relative `sizes`, with its rows in their original order.

    `shuffle=False` cuts the rows in order, as for a time series. `groups`, a column's name or a
    label for each row, keeps each group in one part. A dict gives pandas frames.

    >>> [len(part) for part in split(houses)]
    [1037, 345, 346]
    """
    instead = "compare() and cross_validate() take a stream and split it themselves."
    table = in_memory(open_rows(data), "split()", instead)
    dealt: Any = deal(table, checked_sizes(sizes), seed, shuffle, groups)[0]
    if isinstance(data, Mapping):
        data = table.to_pandas(table.names)
    parts = [np.flatnonzero(dealt.added[PART] == part) for part in range(len(sizes))]
    if isinstance(data, pd.DataFrame):
        return tuple(data.take(rows) for rows in parts)
    return tuple(data[rows] if library_of(data) == "polars" else data.take(rows) for rows in parts)


def checked_sizes(sizes: Sequence[float]) -> list[float]:
    if np.ndim(sizes) != 1 or len(sizes) < 2 or not all(0 < size < math.inf for size in sizes):
        raise ValueError(
            f"sizes must be two or more numbers above 0, like (0.8, 0.2); got {sizes!r}."
        )
    return list(sizes)
