"""The formula functions that make factors, reorder their levels or set their contrasts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import Column, Factor, as_factor, factor_of
from regress.data.levels import LevelCounts
from regress.data.passes import Plan, ask, on_sample, together
from regress.errors import DataError, FormulaError
from regress.transforms.contrasts import INDICATORS, Contrast, are_bins, position_of
from regress.transforms.statistics import State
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
        if len(labels) == 1 and len(known) != 1:  # As in R, a single label gets numbered.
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
