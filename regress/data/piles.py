"""A summary whose pieces are too costly to combine at every merge."""

from collections.abc import Callable
from typing import NamedTuple

from regress.arrays import Array

# Some arrays of one length. The entries at one position belong together.
Entries = list[Array]
_FEWEST_COMBINED = 2**22


class Pile(NamedTuple):
    """Pieces are combined only once they are twice the size that was left the last time.

    So the work grows in step with the rows, and the memory with what `combine` leaves.
    """

    # It merges the entries that are repeated. Those of rows that are in memory anyway need none.
    combine: Callable[["Pile"], Entries] | None
    pieces: tuple[Entries, ...]
    size: int
    combined_size: int = 0

    @staticmethod
    def of(combine: Callable[["Pile"], Entries] | None, entries: Entries) -> "Pile":
        return Pile(combine, (entries,), len(entries[0]))

    def merge(self, other: "Pile") -> "Pile":
        sizes = self.size + other.size, max(self.combined_size, other.combined_size)
        both = Pile(self.combine, self.pieces + other.pieces, *sizes)
        if self.combine is None or both.size <= max(2 * both.combined_size, _FEWEST_COMBINED):
            return both
        entries = self.combine(both)
        return Pile(self.combine, (entries,), len(entries[0]), len(entries[0]))
