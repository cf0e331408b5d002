"""Dates in formulas: reading them from text, and turning them into numbers."""

import re

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.columns import Column, Days, Factor, in_zone, on_own_clock
from regress.data.intake import as_float64, read_column
from regress.errors import DataError, FormulaError, first_few
from regress.transforms.values import Value, word

SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_OFFSET = re.compile(r"([T ][0-9:.]+) ?(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)$")


def as_date(x: Column, zone: str | None = None) -> Array:
    """The day that a moment falls on."""
    return np.asarray(clock_seconds(x, zone) // 86_400).view(Days)


def clock_seconds(x: Column, zone: str | None = None) -> Array:
    """Whole seconds since 1970, on a moment's own clock or else on that of `zone`."""
    if isinstance(x, Factor):
        x = dates_in_utc(x, [_OFFSET.sub(r"\1", name) for name in x.levels])
    elif zone is not None:
        x = in_zone(x, zone)
    # Rounding to the second must not carry the last instant of a day into the next.
    seconds = np.asarray(x) * 86_400
    whole = np.floor(seconds + np.maximum(9e-7, 3e-16 * abs(seconds)))
    return np.asarray(whole + np.rint(on_own_clock(x) * 86_400) - np.rint(seconds))


def parse_dates(text: Factor, zone: str | None) -> Array:
    """Text as dates, to go with others that have this time zone or none."""
    dates = dates_in_utc(text, list(text.levels))
    misfits = [name for name in text.levels if has_offset(name) != bool(zone)]
    if misfits and zone:
        raise DataError(
            f"{first_few(misfits)} is ambiguous beside dates that have a time zone. Add its "
            "offset, as in 2024-12-31T00:00+01:00, or take the zone off with .dt.tz_localize(None)."
        )
    if misfits:
        raise DataError(
            f"{first_few(misfits)} is ambiguous beside dates that have no time zone. Take its "
            "offset off, or give the dates their zone with .dt.tz_localize()."
        )
    return in_zone(dates, zone)


def has_offset(text: str) -> bool:
    return bool(_OFFSET.search(text))


def dates_in_utc(text: Factor, spellings: list[str]) -> Array:
    """The dates of a factor's rows, from a spelling for each of its levels."""
    moments = pd.to_datetime(pd.Index(spellings), format="ISO8601", utc=True, errors="coerce")
    if moments.hasnans:
        bad = [name for name, failed in zip(text.levels, moments.isna()) if failed]
        raise DataError(f"{first_few(bad)} cannot be read as a date. Write it as 2024-12-31.")
    days = np.asarray(as_float64(read_column("date", moments)))
    return text.per_row(days, np.nan, np.float64).view(Days)


def time_unit(value: Value) -> str:
    """One of R's units of time, which may be abbreviated."""
    matches = [unit for unit in SECONDS_IN if unit.startswith(word(value))]
    if len(matches) != 1:
        raise FormulaError(f"units must be one of {first_few(SECONDS_IN)}.")
    return matches[0]


def in_units(days: Array, units: str) -> Array:
    # A fraction of a day is not exact in binary, so this rounds to the microsecond.
    return np.asarray(np.rint(days * 86_400e6) / 1e6 / SECONDS_IN[units])
