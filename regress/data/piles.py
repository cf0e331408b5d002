"""A summary whose pieces are too costly to combine at every merge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regress.arrays import Array

# Some arrays of one length. The entries at one position belong together.
Entries = list[Array]
_FEWEST_COMBINED = 2**22


class Pile(NamedTuple):
    """Pieces are combined only once they are twice the size that was left the last time.

    So the work grows in step with the rows, and the memory with what `combine` leaves.
    """

    combine: Callable[[Entries], Entries]  # It merges the entries that are repeated.
    pieces: tuple[Entries, ...]
    size: int
    combined_size: int = 0

    @staticmethod
    def of(combine: Callable[[Entries], Entries], entries: Entries) -> "Pile":
        return Pile(combine, (entries,), len(entries[0]))

    def merge(self, other: "Pile") -> "Pile":
        sizes = self.size + other.size, max(self.combined_size, other.combined_size)
        both = Pile(self.combine, self.pieces + other.pieces, *sizes)
        if both.size <= max(2 * both.combined_size, _FEWEST_COMBINED):
            return both
        entries = self.combine(both.joined())
        return Pile(self.combine, (entries,), len(entries[0]), len(entries[0]))

    def joined(self) -> Entries:
        """All the entries, among which some may still be repeated."""
        filled = [piece for piece in self.pieces if len(piece[0])] or self.pieces[:1]
        return filled[0] if len(filled) == 1 else [np.concatenate(each) for each in zip(*filled)]
