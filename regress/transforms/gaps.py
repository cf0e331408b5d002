"""The formula functions that give missing values and rare levels a level of their own."""

from dataclasses import replace

import numpy as np

from regress.data.columns import Column, Factor, as_factor, code_type
from regress.data.levels import LevelCounts
from regress.data.passes import Plan, ask
from regress.transforms.factors import learn_levels
from regress.transforms.statistics import State

_OTHER = "Other"


def learn_add_na(ifany: bool = True) -> Plan[State]:
    levels = yield from learn_levels(unused=False)
    # "NA" is also a real label, of Namibia for one, and must not absorb the gaps.
    return {"levels": [*levels, "<NA>" if "NA" in levels else "NA"]}


def add_na(x: Column, levels: list[str]) -> Factor:
    """The last of the levels is the one for a missing value."""
    made = as_factor(x).with_levels_first(levels)
    codes = np.where(made.codes < 0, made.codes.dtype.type(len(levels) - 1), made.codes)
    # A gap has no rank, so that a comparison such as size > "small" refuses it.
    is_unranked = made.kind == "ordered" and (codes >= len(levels) - 1).any()
    kind = "factor" if made.kind == "logical" else made.kind
    return replace(made, codes=codes, kind=kind, order="extended" if is_unranked else "used")


def learn_lump(min: int) -> Plan[State]:
    seen = yield from ask(lambda inputs: LevelCounts.of(as_factor(inputs[0])), LevelCounts.merge)
    common = [seen.factor.levels[at] for at in seen.in_order() if seen.counts[at] >= min]
    return {"levels": [name for name in common if name != _OTHER]}


def lump(x: Column, levels: list[str]) -> Factor:
    codes = as_factor(x).codes_in({name: at for at, name in enumerate(levels)}, len(levels))
    return Factor(codes.astype(code_type(len(levels) + 1)), (*levels, _OTHER), "factor", "used")
