"""Keeping a fit's rows safe from what the user does to the data afterwards.

Edits made through a frame are kept out by holding a shallow copy of it. But a frame can also be
built on a NumPy array that the user still holds and overwrites. So the columns of a small frame are
copied when they are first read. Copying a large frame would take longer than the fit, so its
columns are hashed instead, and a later change is refused.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from xxhash import xxh3_64_intdigest

from regress.arrays import Array
from regress.data.columns import Column, Factor
from regress.data.threads import map_if_long
from regress.data.user_data import UserData
from regress.data.vectors import Vectors
from regress.errors import DataError

_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class Snapshot(UserData):
    def __init__(self, data: object) -> None:
        super().__init__(data)
        if isinstance(self.data, pd.DataFrame):
            self.data = self.data.copy(deep=not _COPY_ON_WRITE)
        elif isinstance(self.data, dict):
            self.data = {
                name: values if not self.is_small and _is_matrix(values) else copy.copy(values)
                for name, values in self.data.items()
            }
        elif self.library == "polars":
            self.data = self.data.clone()
        self._hashed: set[str] = set()
        self._hashes: list[tuple[str, Column, int]] = []  # A name, a block of it, and its hash.

    def read(self, name: str, stored: Any) -> Column:
        if not self.is_small:
            return super().read(name, stored)
        self.copies[name] = super().read(name, stored).copy()
        return self.copies[name]

    def read_floats(self, names: Sequence[str]) -> dict[str, Column]:
        found = super().read_floats(names)
        self.copies |= found
        return found

    def claim_unhashed(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        """The columns that the caller must now give to `hash_rows`, one block after another.

        Hashing a block just before it is used is nearly free, since it must be read anyway.
        """
        if self.is_small:
            return {}
        unhashed = {name: columns[name] for name in columns if name not in self._hashed}
        self._hashed.update(unhashed)
        return unhashed

    def hash_rows(
        self, columns: Mapping[str, Column], rows: slice, at_hand: Mapping[str, Column]
    ) -> None:
        """If the same rows are `at_hand` in a block, their vectors need not be stacked again."""
        for name, column in columns.items():
            block = column[rows]
            ready = at_hand.get(name, block) if isinstance(block, Vectors) else block
            self._hashes.append((name, block, _hash(ready)))

    def check_hashes(self) -> None:
        if hashes := list(self._hashes):
            # A thread is given several blocks at once, because each takes so little time.
            batches = [hashes[at : at + 8] for at in range(0, len(hashes), 8)]
            map_if_long(_check, batches, self.size / 8)

    def check_copies(self, names: Iterable[str]) -> None:
        """Refuse to go back to the user's own columns if they differ from the copies."""
        for name in names:
            if name in self.copies:
                then, now = self.copies[name], super().read(name, self.stored(name))
                if getattr(then, "levels", None) != getattr(now, "levels", None):
                    raise _changed(name)
                _check([(name, now, _hash(then))])


def _is_matrix(values: object) -> bool:
    return isinstance(values, np.ndarray) and values.ndim == 2


def _check(hashes: list[tuple[str, Column, int]]) -> None:
    for name, column, expected in hashes:
        if _hash(column) != expected:
            raise _changed(name)


def _hash(column: Column) -> int:
    column = column.stacked() if isinstance(column, Vectors) else column
    values: Array = column.codes if isinstance(column, Factor) else column
    return xxh3_64_intdigest(np.ascontiguousarray(values).view(np.uint8).data)


def _changed(name: str) -> DataError:
    return DataError(
        f"column {name!r} has changed since the fit, because the array behind the frame was "
        "overwritten. Fit again, or fit to a copy of the data."
    )
