"""The parts of a date, and seasonal waves. All go by the clock of the column's own time zone."""

from collections.abc import Callable

import numpy as np

from regress.arrays import Array
from regress.data.columns import Column, Factor, Integers, factor_of
from regress.errors import FormulaError
from regress.limits import MAX_SPLINE_COLUMNS
from regress.transforms.dates import clock_seconds
from regress.transforms.values import Basis, numbers

_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"


def _whole(unit: str, within: str | None = None) -> Callable[[Array], Array]:
    """How many whole units have passed since 1970, or since the start of a larger unit."""

    def passed(moments: Array) -> Array:
        units = moments.astype(f"datetime64[{unit}]")
        return (units - moments.astype(f"datetime64[{within}]") if within else units).view(np.int64)

    return passed


# The numbers are lubridate's, in which Sunday is day 1 of the week. 1970 began on a Thursday.
PARTS: dict[str, Callable[[Array], Array]] = {
    "year": lambda moments: _whole("Y")(moments) + 1970,
    "quarter": lambda moments: _whole("M", "Y")(moments) // 3 + 1,
    "month": lambda moments: _whole("M", "Y")(moments) + 1,
    "day": lambda moments: _whole("D", "M")(moments) + 1,
    "wday": lambda moments: (_whole("D")(moments) + 4) % 7 + 1,
    "yday": lambda moments: _whole("D", "Y")(moments) + 1,
    "hour": _whole("h", "D"),
}


def part(name: str, x: Column, zone: str | None = None) -> Array:
    seconds = clock_seconds(x, zone)
    found = PARTS[name](np.nan_to_num(seconds).astype(np.int64).view("datetime64[s]"))
    return np.where(np.isnan(seconds), np.nan, found).view(Integers)


def weekdays(x: Column, zone: str | None = None, abbreviate: bool = False) -> Factor:
    return _named((part("wday", x, zone) - 2) % 7, _DAYS, abbreviate)


def months(x: Column, zone: str | None = None, abbreviate: bool = False) -> Factor:
    return _named(part("month", x, zone) - 1, _MONTHS, abbreviate)


def _named(codes: Array, names: str, abbreviate: bool) -> Factor:
    levels = [name[:3] if abbreviate else name for name in names.split()]
    return factor_of(np.nan_to_num(np.asarray(codes), nan=-1), levels, "factor", "used")


def fourier(t: Column, period: float, k: int = 1, zone: str | None = None) -> Basis:
    """The sine and the cosine of each of the first `k` multiples of a frequency."""
    if period <= 0 or 2 * k > MAX_SPLINE_COLUMNS:
        raise FormulaError(f"this needs a period above 0, and k up to {MAX_SPLINE_COLUMNS // 2}.")
    is_text = isinstance(t, Factor) and t.kind != "logical"
    times = clock_seconds(t, zone) / 86_400 if zone or is_text else numbers(t)
    angles = np.outer(np.arange(1, k + 1), 2 * np.pi * (times % period / period))
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(2 * k, len(times))
    # The sixth sine of monthly data is zero throughout. Left as rounding error, it would be fitted.
    waves[abs(waves) < 1e-8] = 0
    return Basis(waves, tuple([f"{wave}{n + 1}" for n in range(k) for wave in ("sin", "cos")]))
