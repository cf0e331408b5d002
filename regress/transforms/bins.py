"""R's `cut`, which puts numbers into bins."""

from dataclasses import replace

import numpy as np

from regress.arrays import Array
from regress.data.columns import Column, factor_of
from regress.data.passes import Plan
from regress.errors import DataError, FormulaError, first_few
from regress.limits import MAX_COLUMNS
from regress.numerals import format_as
from regress.transforms.contrasts import Contrast
from regress.transforms.statistics import State, learn_moments


def learn_cut(
    breaks: list[float],
    labels: bool | list[str] = True,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Plan[State]:
    is_count = len(breaks) == 1
    if not 2 <= (breaks[0] if is_count else len(breaks)) <= MAX_COLUMNS:
        raise FormulaError(f"cut() takes from 2 to {MAX_COLUMNS:,} intervals or break points.")
    if is_count:
        moments = yield from learn_moments()
        low, high = moments.lowest, moments.highest
        margin = (high - low or abs(low) or 1) / 1000
        spread = margin if low == high else 0.0
        inner = np.linspace(low - spread, high + spread, int(breaks[0]) + 1)[1:-1]
        breaks = [low - margin, *inner.tolist(), high + margin]
    breaks = sorted(breaks)
    if len(set(breaks)) < len(breaks):
        raise DataError(f"the break points are not distinct: {first_few(breaks, 12)}.")
    if labels is True:
        labels = _interval_names(breaks, include_lowest, right, dig_lab)
    if labels and len(labels) != len(breaks) - 1:
        raise FormulaError(f"there are {len(labels)} labels for {len(breaks) - 1} intervals.")
    # The outer bins of a counted cut stretch, so that new values always have one.
    edges = [-np.inf, *breaks[1:-1], np.inf] if is_count else breaks
    return {
        "edges": [repr(float(edge)) for edge in edges],  # JSON has no infinity.
        "labels": labels or None,
        "closed": include_lowest,
        "right": right,
        "ordered": ordered_result,
    }


def cut(
    x: Array, edges: list[str], labels: list[str] | None, closed: bool, right: bool, ordered: bool
) -> Column:
    points = np.array(edges, dtype=np.float64)
    codes = np.searchsorted(points, x, side="left" if right else "right") - 1
    if closed:
        codes[x == points[0 if right else -1]] = 0 if right else len(points) - 2
    codes[codes == len(points) - 1] = -1
    if labels is None:
        return np.where(codes < 0, np.nan, codes + 1.0)
    bins = factor_of(codes, labels, "factor")
    return replace(bins, kind="ordered", contrast=Contrast("poly")) if ordered else bins


def _interval_names(breaks: list[float], closed: bool, right: bool, digits: int) -> list[str]:
    """R's labels for the bins, with as many more digits as it takes to tell the breaks apart."""
    for shown in range(min(digits, 22), max(min(digits, 22), 12) + 1):
        ends = [format_as(point + 0.0, f".{shown}g") for point in breaks]
        if len(set(ends)) == len(ends):
            break
    else:
        return [f"Range_{number}" for number in range(1, len(breaks))]
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in zip(ends, ends[1:])]
    if closed:
        outer = 0 if right else -1
        names[outer] = f"[{names[outer][1:-1]}]"
    return names
