"""`split`: a frame into training, validation and test rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regress.data.block import PART, Rows
from regress.data.intake import library_of
from regress.data.parts import assign_parts
from regress.data.sources import in_memory, open_rows
from regress.data.strata import assign_strata, strata_named
from regress.design.time_parts import parts_in_time, refuse_groups
from regress.errors import checks_keywords

DEFAULT_SIZES = (0.6, 0.2, 0.2)


@checks_keywords
def split(
    data: Any,
    sizes: Sequence[float] = DEFAULT_SIZES,
    *,
    seed: int = 0,
    shuffle: bool = True,
    groups: Any = None,
    stratify: Any = None,
    time: str | None = None,
) -> tuple[Any, ...]:
    """Split the rows, at random or in time, into training, validation and test frames.

    Parameters
    ----------
    data : table
        A frame in memory, or a dict of columns.
    sizes : sequence of float, default (0.6, 0.2, 0.2)
        The relative size of each part.
    seed : int, default 0
        The same seed gives the same parts, from any kind of frame.
    shuffle : bool, default True
        False cuts the rows in their order.
    groups : str or array, optional
        A column's name or a label for each row. Each group stays in one part.
    stratify : str or array, optional
        A column's name or a class for each row. Each part gets every class in proportion.
    time : str, optional
        A column of numbers or dates. The parts are then in order of time, and never divide one.

    Returns
    -------
    tuple of tables
        Of the same kind as `data`, with rows in their original order. A dict gives pandas frames.

    Examples
    --------
    >>> [len(part) for part in split(houses)]
    [1037, 345, 346]
    """
    instead = "compare() and cross_validate() take a stream and split it themselves."
    table = in_memory(open_rows(data), "split()", instead)
    assigned: Any = assign(table, checked_sizes(sizes), seed, shuffle, groups, stratify, time)[0]
    data = table.to_pandas(list(map(str, data))) if isinstance(data, Mapping) else table.data
    parts = [np.flatnonzero(assigned.added[PART] == part) for part in range(len(sizes))]
    if isinstance(data, pd.DataFrame):
        return tuple(data.take(rows) for rows in parts)
    if library_of(data) == "polars":
        return tuple(data[rows] for rows in parts)
    return tuple(_take_from_arrow(data, rows) for rows in parts)


def assign(
    rows: Rows,
    sizes: Sequence[float],
    seed: int,
    shuffle: bool,
    groups: Any,
    stratify: Any,
    time: str | None,
) -> tuple[Rows, list[str]]:
    """The rows with a column of parts and, if those go by time, the span of each."""
    if stratify is not None:
        check_stratify(groups, time)
        rows, strata = strata_named(stratify, rows)
        return assign_strata(rows, sizes, seed if shuffle else None, strata), []
    if time is None:
        return assign_parts(rows, sizes, seed, shuffle, groups), []
    if not isinstance(time, str):
        raise TypeError("time takes the name of a column.")
    refuse_groups(groups)
    return parts_in_time(rows, time, sizes)


def check_stratify(groups: Any, time: str | None) -> None:
    if groups is not None or time is not None:
        raise ValueError(
            "stratify= deals out single rows, so it cannot also keep groups= whole or go forward "
            "in time=. Give one of them."
        )


def _take_from_arrow(table: Any, rows: Any) -> Any:
    """Arrow cannot take rows from a column of views, which is how polars hands over its text."""
    import pyarrow as pa

    def plain(stored: Any) -> Any:
        if pa.types.is_large_list(stored):
            return pa.large_list(plain(stored.value_type))
        views = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
        return views.get(str(stored), stored)

    fields = [field.with_type(plain(field.type)) for field in table.schema]
    return table.cast(pa.schema(fields, table.schema.metadata)).take(rows)


def checked_sizes(sizes: Sequence[float]) -> list[float]:
    if np.ndim(sizes) != 1 or len(sizes) < 2 or not all(0 < size < math.inf for size in sizes):
        raise ValueError(
            f"sizes must be two or more numbers above 0, like (0.8, 0.2); got {sizes!r}."
        )
    return list(sizes)
