"""The formula functions that make text, or read it."""

import numpy as np

from regress.data.columns import Column, Factor, as_factor, factor_of, logical
from regress.errors import DataError, first_few
from regress.transforms.factors import combine
from regress.transforms.values import truth

_TRUTHS = dict.fromkeys(["TRUE", "True", "true", "T"], 1)
_TRUTHS |= dict.fromkeys(["FALSE", "False", "false", "F"], 0)


def as_character(x: Column) -> Factor:
    """As in R, the labels then sort as text, so that "10" comes before "9"."""
    given = as_factor(x)
    return Factor(given.codes, given.levels, "character", "alphabetical")


def paste(*parts: Column, sep: str = " ") -> Factor:
    """As in R, a missing value is pasted as "NA"."""
    return as_character(combine([_with_gaps_spelt_out(as_factor(part)) for part in parts], sep))


def _with_gaps_spelt_out(given: Factor) -> Factor:
    codes = np.where(given.codes < 0, len(given.levels), given.codes.astype(np.intp))
    return factor_of(codes, [*given.levels, "NA"], "character")


def as_logical(x: Column) -> Factor:
    if not isinstance(x, Factor) or x.kind == "logical":
        return truth(x)
    if unreadable := [name for name in x.present() if name not in _TRUTHS]:
        raise DataError(
            f"{first_few(unreadable)} cannot be read as TRUE or FALSE. "
            f"Compare with a label instead, as in x == {unreadable[0]!r}."
        )
    return logical(x.per_row([_TRUTHS.get(name, 0) for name in x.levels], 0, bool), x.codes < 0)
