"""The choice of a factor's contrasts, as a formula or `contrasts=` gives it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from regress.data.columns import respelt
from regress.errors import DataError, FormulaError, did_you_mean, first_few
from regress.transforms.values import Value, word

KINDS = ("treatment", "sum", "helmert", "poly", "sas")
# The coding of a factor that has one level: a constant column, which is then aliased.
CONSTANT = "constant"
# The coding of i(): an indicator for each level but those in `base`, which is then a list.
INDICATORS = "indicators"
_PANDAS_INTERVAL = re.compile(r"[(\[][^,]+, [^,]+[)\]]")


class Contrast(NamedTuple):
    kind: str = "treatment"
    # The baseline of treatment coding: a level, or its number from one.
    base: str | int | Sequence[str] = 1
    how_many: int | None = None
    # Given in contr.treatment(3). R then names the columns by the levels' numbers.
    level_count: int | None = None

    def baselines(self, names: Sequence[str]) -> set[int]:
        """The positions of the levels that get no column of their own."""
        if self.kind == "sas":
            return {len(names) - 1}
        if isinstance(self.base, str | int):
            return {position_of(self.base, names)}
        return {position_of(n if n in names else respelt(n), names) for n in self.base}


def contrast_named(name: Contrast | str | Value) -> Contrast:
    if isinstance(name, Contrast):
        return name
    text = name if isinstance(name, str) else word(name)
    kind = text.lower().removeprefix("contr.")
    if kind not in KINDS:
        raise FormulaError(f"unknown contrast {text!r}; the choices are {', '.join(KINDS)}.")
    return Contrast(kind)


def are_bins(levels: Sequence[str]) -> bool:
    """Whether these came from `pd.cut` or `pd.qcut`, whose bins are ordered though R's are not."""
    return all(name == "NA" or _PANDAS_INTERVAL.fullmatch(name) for name in levels)


def position_of(level: str | int, names: Sequence[str]) -> int:
    if level in names:
        return names.index(str(level))
    if isinstance(level, int) and level <= len(names):
        return level - 1
    hint = (
        did_you_mean(level, names) if isinstance(level, str) else " Put a level's name in quotes."
    )
    raise DataError(f"there is no level {level!r} among {first_few(names, 8)}.{hint}")
