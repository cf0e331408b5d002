"""The formula functions that make, reorder or unmake factors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.columns import Column, Factor, as_factor, factor_of
from regress.data.levels import LevelCounts
from regress.data.passes import Plan, ask, on_sample, together
from regress.errors import DataError, FormulaError, first_few, warn
from regress.limits import MAX_COLUMNS
from regress.numerals import format_as
from regress.transforms.contrasts import INDICATORS, Contrast, are_bins, position_of
from regress.transforms.dates import in_units
from regress.transforms.statistics import State, learn_moments
from regress.transforms.values import numbers

_JOINT = "\0"  # No level holds this character, so names that it joins can be split again.


def learn_levels(at: int = 0, unused: bool = True) -> Plan[list[str]]:
    """The levels of one of a call's inputs."""
    counts = yield from ask(lambda inputs: LevelCounts.of(as_factor(inputs[at])), LevelCounts.merge)
    return counts.names(unused)


def learn_factor(
    levels: list[str] | None = None, labels: list[str] | None = None, ordered: bool | None = None
) -> Plan[State]:
    renamed = None
    if labels is not None:
        known = (yield from learn_levels(unused=False)) if levels is None else levels
        if len(labels) == 1 != len(known):
            labels = [f"{labels[0]}{number + 1}" for number in range(len(known))]
        if len(labels) != len(known):
            raise FormulaError(f"there are {len(labels)} labels for {len(known)} levels.")
        renamed = [known, labels]
    state = {"levels": levels, "renamed": renamed, "ordered": ordered}
    if ordered and levels is None and labels is None:
        # A categorical's order must hold for new rows, however they store their labels.
        kind = yield from on_sample(lambda inputs: getattr(inputs[0], "order", None))
        if kind in ("given", "used"):
            state["order"] = yield from learn_levels()
    return state


def factor(
    x: Column,
    levels: list[str] | None = None,
    renamed: list[list[str]] | None = None,
    ordered: bool | None = None,
    order: list[str] | None = None,
) -> Factor:
    made = as_factor(x)
    is_ordered = made.kind == "ordered" if ordered is None else ordered
    made = replace(made, order="used" if made.order == "given" else made.order, contrast=None)
    if levels is not None:
        positions = {name: at for at, name in enumerate(dict.fromkeys(levels))}
        chosen = factor_of(made.codes_in(positions, -1), list(positions), "factor")
        made = replace(chosen, stored_as=made.stored_as)
    if renamed is not None:
        known, labels = renamed
        made = made.with_levels_first(known)
        made = factor_of(made.codes, [*labels, *made.levels[len(known) :]], "factor")
    if order is not None:
        made = made.with_levels_first(order)
        made.order = "extended" if (made.codes >= len(order)).any() else "used"
    # Asking for an order asks for its contrasts, so they need no warning.
    contrast = Contrast("poly") if ordered else None
    return replace(made, kind="ordered" if is_ordered else "factor", contrast=contrast)


def learn_relevel(ref: str | int) -> Plan[State]:
    levels = yield from learn_levels()
    return {"levels": [levels.pop(position_of(ref, levels)), *levels]}


def relevel(x: Column, levels: list[str]) -> Factor:
    if not isinstance(x, Factor) or (x.kind == "ordered" and not are_bins(x.levels)):
        raise DataError("relevel() needs an unordered factor. Write factor(x, ordered = FALSE).")
    return replace(x.with_levels_first(levels), kind="factor")


def learn_interaction(sep: str = ".", drop: bool = True) -> Plan[State]:
    arity = yield from on_sample(len)
    joint = ask(lambda inputs: LevelCounts.of(combine(inputs, _JOINT)), LevelCounts.merge)
    plans: dict[int | str, Plan[Any]] = {at: learn_levels(at) for at in range(arity)}
    found = yield from together(plans | {"joint": joint})
    ranks = [{name: rank for rank, name in enumerate(found[at])} for at in range(arity)]
    seen = [name.split(_JOINT) for name in found["joint"].factor.levels]
    # As in R, the first factor varies fastest.
    seen.sort(key=lambda names: [rank[name] for rank, name in zip(ranks, names)][::-1])
    return {"levels": [sep.join(names) for names in seen], "sep": sep}


def interaction(*columns: Column, levels: list[str], sep: str) -> Factor:
    return combine(list(columns), sep).with_levels_first(levels)


def combine(columns: list[Column], sep: str) -> Factor:
    combined = as_factor(columns[0])
    for other in map(as_factor, columns[1:]):
        count = len(other.levels)
        is_missing = (combined.codes < 0) | (other.codes < 0)
        cells = combined.codes * np.float64(count) + other.codes
        codes, seen = pd.factorize(np.where(is_missing, np.nan, cells))
        pairs = [divmod(int(cell), count) for cell in seen]
        names = [combined.levels[first] + sep + other.levels[second] for first, second in pairs]
        combined = factor_of(codes, names, "factor")
    return replace(combined, kind="factor")


def with_contrast(
    x: Column,
    contr: Contrast | None = None,
    how_many: int | None = None,
    base: str | int | None = None,
) -> Factor:
    made = factor(x)
    if contr is None and how_many is None and base is None:
        return made
    is_polynomial = made.kind == "ordered" and base is None and not are_bins(made.levels)
    contrast = contr or Contrast("poly" if is_polynomial else "treatment")
    if base is not None and contrast.kind != "treatment":
        raise FormulaError("only treatment contrasts have a base level.")
    return replace(made, contrast=contrast._replace(base=base or contrast.base, how_many=how_many))


def indicators(x: Column, ref: list[str] | None = None) -> Factor:
    """The factor of fixest's `i()`. Unlike in `C()`, a number in `ref` is a level's name."""
    return replace(
        factor(x, ordered=False), contrast=Contrast(INDICATORS, tuple(ref) if ref else 1)
    )


def multiplier(x: Column) -> Column:
    """The second variable of `i()`, in which a logical counts as 0 or 1."""
    return numbers(x) if isinstance(x, Factor) and x.kind == "logical" else x


def contrasts_for(kind: str, n: int, base: int = 1) -> Contrast:
    """R's `contr.treatment(n, base)` and its like, for a factor of `n` levels."""
    if base > n:
        raise FormulaError(f"base must be one of the {n} levels' numbers.")
    return Contrast(kind, base, level_count=n)


def treatment(reference: str | int = 1) -> Contrast:
    if not isinstance(reference, str) and reference != 1:
        raise FormulaError('give the level by name, as in Treatment(reference = "b").')
    return Contrast(base=reference)


def learn_as_numeric(units: str | None = None) -> Plan[State]:
    if units is not None:
        return {"units": units}
    kind = yield from on_sample(lambda inputs: getattr(inputs[0], "kind", "logical"))
    if kind == "logical":
        return {}
    levels = yield from learn_levels()
    if kind not in ("text", "character"):
        return {"levels": levels}
    unreadable = [name for name, value in zip(levels, _parse(levels)) if np.isnan(value)]
    if any(character.isdigit() for name in unreadable for character in name):
        raise DataError(
            f"{first_few(unreadable)} cannot be read as plain numbers. Convert the column first, "
            "for example with the decimal= and thousands= options of pd.read_csv."
        )
    if unreadable:
        warn(f"as.numeric() treats {first_few(unreadable)} as missing.")
    return {}


def as_numeric(x: Column, levels: list[str] | None = None, units: str | None = None) -> Array:
    if units is not None:
        return in_units(numbers(x), units)
    if levels is not None:
        given = as_factor(x)
        codes = given.codes_in({name: at for at, name in enumerate(levels)}, len(levels))
        if (codes == len(levels)).any():
            unseen = given[codes == len(levels)].present()
            raise DataError(f"{first_few(unseen)} was not a level in the training data.")
        return np.where(codes < 0, np.nan, codes + 1.0)
    if isinstance(x, Factor) and x.kind != "logical":
        return x.per_row(_parse(x.levels), np.nan, np.float64)
    return numbers(x)


def as_integer(x: Column, levels: list[str] | None = None, units: str | None = None) -> Array:
    return np.asarray(np.trunc(as_numeric(x, levels, units)))


def _parse(names: Sequence[str]) -> Array:
    return np.asarray(pd.to_numeric(np.array(names, dtype=object), errors="coerce"), np.float64)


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
        spread = margin * (low == high)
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
