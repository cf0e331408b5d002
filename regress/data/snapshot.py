"""Noticing that the memory behind a fit's rows has been overwritten.

A frame can be built on a NumPy array that the user still holds, and nothing tells such a frame from
any other. Copying a large one would take longer than the fit, so its columns are hashed instead,
a block at a time as the fit first reads them.
"""

from collections.abc import Mapping

import numpy as np
from xxhash import xxh3_64_intdigest

from regress.arrays import Array
from regress.data.columns import Column, Factor
from regress.data.threads import map_in_threads
from regress.errors import DataError


class Fingerprints:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._blocks: list[tuple[dict[str, Array], slice, list[int]]] = []

    def claim(self, columns: Mapping[str, Column]) -> dict[str, Array]:
        """The arrays of the columns that are new, which the caller must now `record` in full."""
        arrays = {
            name: column.codes if isinstance(column, Factor) else column
            for name, column in columns.items()
            if name not in self._names
        }
        self._names.update(arrays)
        return arrays

    def record(self, arrays: dict[str, Array], rows: slice) -> None:
        self._blocks.append((arrays, rows, _hashes(arrays, rows)))

    def check(self) -> None:
        blocks = list(self._blocks)
        found = map_in_threads(lambda block: _hashes(*block[:2]), blocks) if blocks else []
        for (arrays, _, recorded), hashes in zip(blocks, found):
            for name, before, now in zip(arrays, recorded, hashes):
                if before != now:
                    raise DataError(
                        f"column {name!r} has changed since the fit, because the array behind the "
                        "frame was overwritten. Fit again, or fit to a copy of the data."
                    )


def _hashes(arrays: dict[str, Array], rows: slice) -> list[int]:
    return [
        xxh3_64_intdigest(np.ascontiguousarray(array[rows]).view(np.uint8).data)
        for array in arrays.values()
    ]
