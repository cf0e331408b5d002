"""The choice of a factor's contrasts, as a formula or `contrasts=` gives it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from regress.errors import DataError, FormulaError, did_you_mean, first_few
from regress.transforms.values import Value, word

KINDS = ("treatment", "sum", "helmert", "poly", "sas")
# The coding of a factor that has one level: a constant column, which is then aliased.
CONSTANT = "constant"
_PANDAS_INTERVAL = re.compile(r"[(\[][^,]+, [^,]+[)\]]")


class Contrast(NamedTuple):
    kind: str = "treatment"
    base: str | int = 1  # The baseline of treatment coding: a level, or its number from one.
    how_many: int | None = None
    # Given in contr.treatment(3). R then names the columns by the levels' numbers.
    level_count: int | None = None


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
