"""Finding the row that comes some periods before another, in whatever order the rows are stored."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.columns import with_hash_table
from regress.errors import DataError


class Timeline:
    """Each row has a place: its period, along a line of its own for each series.

    The lines lie end to end, each after an empty stretch of the same length. So going back is a
    subtraction, which can never reach another series.
    """

    def __init__(self, series: Array, periods: Array, source: Hashable) -> None:
        """Both count from zero, and a row without a place is in series -1.

        `source` is for the caller to recognise what they were made from.
        """
        self.source, self._span = source, int(periods.max(initial=0)) + 1
        length = 2 * self._span * (int(series.max(initial=0)) + 2)
        if length >= 2**62:
            raise DataError("the times span too many periods. Round them to a coarser unit.")
        self._places = series * (2 * self._span)
        self._places += periods
        self._places += 3 * self._span
        is_placed = series >= 0
        rows = np.arange(len(series), dtype=np.int32 if len(series) < 2**31 else np.int64)
        rows, places = (
            (rows, self._places) if is_placed.all() else (rows[is_placed], self._places[is_placed])
        )
        # If most places are empty, a hash table takes less memory than an entry for each.
        self._index = pd.Index(places) if length > 16 * len(rows) else None
        if self._index is None:
            self._rows: Array = np.full(length, -1, rows.dtype)
            self._rows[places] = rows
            has_repeats = bool(np.count_nonzero(self._rows != -1) < len(rows))
        else:
            self._rows, has_repeats = np.append(rows, -1), not self._index.is_unique
            if not has_repeats:
                self._index = with_hash_table(self._index)
        # The positions of some rows that share a place, if any do.
        self.repeated = rows[:0]
        if has_repeats:
            self.repeated = rows[places == places[pd.Index(places).duplicated().argmax()]]

    def rows_before(self, rows: Array, lags: Sequence[int]) -> Iterator[Array]:
        """For each lag, the position of each row's predecessor, or -1 if it has none."""
        places = self._places.take(rows)
        for lag in lags:
            wanted = places - min(lag, self._span)
            if self._index is not None:
                wanted = self._index.get_indexer(pd.Index(wanted))
            yield self._rows.take(wanted).astype(np.intp) if lag else rows.copy()

    def gaps(self, rows: Array, most: int) -> tuple[Array | slice, Array] | None:
        """The order of these rows in time, and each one's periods since the last, up to `most`.

        The first row of a series gets the most. This is None if some row has no place.
        """
        places = self._places.take(rows)
        order = slice(None) if (places[1:] > places[:-1]).all() else np.argsort(places)
        places = places[order]
        if places[0] < 2 * self._span:
            return None
        gaps = np.diff(places, prepend=0)
        return order, np.where(gaps >= self._span, most, np.minimum(gaps, most))

    def is_rising(self, values: Array) -> bool:
        """Whether these values, one for each row, never fall as time passes within a series."""
        order = np.argsort(self._places)
        lines = self._places[order] // (2 * self._span)
        return not ((np.diff(values[order]) < 0) & (np.diff(lines) == 0) & (lines[1:] > 0)).any()
