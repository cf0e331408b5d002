"""Exact quantiles of more numbers than fit in memory.

Up to a few million numbers are simply collected and ranked. If there are more, each pass counts
them by the next sixteen of their bits. That narrows down where each wanted number lies, until few
enough candidates are left to collect and sort.
"""

from collections.abc import Sequence
from functools import partial, reduce
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.passes import Plan, ask, together

_BITS = 16
_SIGN = np.uint64(1 << 63)
MAX_COLLECTED = 2**21


class _Histogram(NamedTuple):
    bins: Array  # Only the bins that hold numbers are listed.
    counts: Array
    lowest: float
    highest: float

    def merge(self, other: "_Histogram") -> "_Histogram":
        counts = np.zeros(2**_BITS, np.int64)
        counts[self.bins] = self.counts
        counts[other.bins] += other.counts
        bins = np.flatnonzero(counts)
        ends = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return _Histogram(bins, counts[bins], *ends)


def quantiles(probabilities: Sequence[float] | Array) -> Plan[Array]:
    """R's default quantiles, for a plan whose blocks are arrays without missing values."""
    seen = yield from ask(lambda values: [values], _collect_or_count)
    count = int(seen.counts.sum()) if isinstance(seen, _Histogram) else sum(map(len, seen))
    if not count:
        return np.full(len(probabilities), np.nan)
    # R works from one-based positions; doing the same gives the same last bit.
    positions = [1 + (count - 1) * float(probability) for probability in probabilities]
    ranks = [rounded(position) - 1 for position in positions for rounded in (floor, ceil)]
    if isinstance(seen, _Histogram):
        found = yield from _narrow(0, 0, seen, set(ranks))
        ends = [found[rank] for rank in ranks]
    else:
        values = np.concatenate(seen)
        values.partition(ranks)
        ends = values[ranks].tolist()
    return np.array(
        [
            below if below == above else (1 - position % 1) * below + position % 1 * above
            for position, below, above in zip(positions, ends[::2], ends[1::2])
        ]
    )


def _collect_or_count(*sides: list[Array] | _Histogram) -> list[Array] | _Histogram:
    """Keep the numbers while they are few enough, and after that count them by their first bits."""
    arrays = [values for side in sides if isinstance(side, list) for values in side]
    histograms = [side for side in sides if isinstance(side, _Histogram)]
    if not histograms and sum(map(len, arrays)) <= MAX_COLLECTED:
        return arrays
    return reduce(_Histogram.merge, histograms + [_histogram(0, 0, values) for values in arrays])


def _narrow(prefix: int, known: int, seen: _Histogram, ranks: set[int]) -> Plan[dict[int, float]]:
    """The values at these ranks among the numbers whose first `known` bits are `prefix`."""
    if seen.lowest == seen.highest:
        return dict.fromkeys(ranks, seen.lowest)
    starts = np.cumsum(seen.counts) - seen.counts
    plans = {}
    slots = {rank: int(np.searchsorted(starts, rank, side="right")) - 1 for rank in ranks}
    for slot in set(slots.values()):
        inner = {rank - int(starts[slot]) for rank in ranks if slots[rank] == slot}
        is_few = seen.counts[slot] <= MAX_COLLECTED // max(1, len(ranks) // 8)
        plans[slot] = _select(prefix << _BITS | int(seen.bins[slot]), known + _BITS, inner, is_few)
    found = yield from together(plans)
    return {rank: found[slot][rank - int(starts[slot])] for rank, slot in slots.items()}


def _select(prefix: int, known: int, ranks: set[int], is_few: bool) -> Plan[dict[int, float]]:
    """The same as `_narrow`, for numbers that have not been counted yet."""
    if known == 64:
        key = np.uint64(prefix)
        return dict.fromkeys(ranks, float((key ^ _SIGN if key & _SIGN else ~key).view(np.float64)))
    if is_few:
        values = yield from _collect(prefix, known)
        return {rank: float(values[rank]) for rank in ranks}
    histogram = yield from ask(partial(_histogram, prefix, known), _Histogram.merge)
    return (yield from _narrow(prefix, known, histogram, ranks))


def _collect(prefix: int, known: int) -> Plan[Array]:
    pieces = yield from ask(lambda values: [_matching(prefix, known, values)], list.__add__)
    values = np.concatenate(pieces)
    values.sort()
    return values


def _keys(values: Array) -> Array:
    """Unsigned integers that sort as the numbers do."""
    bits = np.ascontiguousarray(values).view(np.int64)
    keys: Array = (bits ^ (bits >> 63 | np.int64(-(2**63)))).view(np.uint64)
    return keys


def _matching(prefix: int, known: int, values: Array) -> Array:
    return values[_keys(values) >> np.uint64(64 - known) == np.uint64(prefix)] if known else values


def _histogram(prefix: int, known: int, values: Array) -> _Histogram:
    values = _matching(prefix, known, values)
    digits = _keys(values) >> np.uint64(64 - known - _BITS) & np.uint64(2**_BITS - 1)
    counts = np.bincount(digits.view(np.int64))
    bins = np.flatnonzero(counts)
    ends = values.min(initial=np.inf), values.max(initial=-np.inf)
    return _Histogram(bins, counts[bins], *ends)
