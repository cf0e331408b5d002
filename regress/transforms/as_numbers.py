"""R's `as.numeric` and `as.integer`, of factors, text and times."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.columns import Column, Factor, as_factor
from regress.data.passes import Plan, on_sample
from regress.errors import DataError, first_few, warn
from regress.transforms.dates import in_units
from regress.transforms.factors import learn_levels
from regress.transforms.statistics import State
from regress.transforms.values import numbers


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
