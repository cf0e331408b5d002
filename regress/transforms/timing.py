"""`time=` and `unit=`: what one period is, and where each row lies in time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import Rows
from regress.data.columns import (
    Column,
    Days,
    Factor,
    check_exact,
    in_zone,
    offsets_from_least,
    on_own_clock,
    without_unused,
)
from regress.data.groups import label_codes
from regress.data.intake import as_float64
from regress.data.sources import in_memory
from regress.data.table import Table
from regress.data.timeline import Timeline
from regress.errors import DataError, first_few
from regress.transforms.dates import has_offset, parse_dates

_MICROSECONDS_A_DAY = 86_400_000_000


class Period(NamedTuple):
    """`scale` is "number", "months", or microseconds either "on the clock" or "elapsed"."""

    scale: str
    length: float


class Timing(NamedTuple):
    time: str
    unit: str | None = None
    period: Period | None = None  # It is learned from the data that a model is fitted to.

    def is_unit(self, labels: object) -> bool:
        """Whether these groups or folds keep each series whole."""
        return isinstance(labels, str) and labels == self.unit

    @property
    def columns(self) -> list[str]:
        return [self.time] if self.unit is None else [self.time, self.unit]

    def attach(self, rows: Rows) -> Table:
        """The rows with a timeline, which covers even those that a subset or a fold left out."""
        table = in_memory(
            rows,
            "a lag",
            "Its chunks come in no order of time, so a row cannot reach the ones before it. "
            "Collect the columns that you need, or compute the lags in the source.",
        )
        known = table.timeline and timing_of(table.timeline)
        if known and self in (known, known._replace(period=None)):
            return table
        if table.lags_held is not None:
            raise rows_left_out("to place them in time")
        columns = table.select(self.columns).columns
        codes, distinct = _codes_of_times(self.time, columns[self.time])
        period = self.period or _smallest_period(self.time, distinct)
        numbers, phases = _periods(self.time, distinct, period)
        series = (
            np.zeros_like(codes) if self.unit is None else label_codes("unit", columns[self.unit])
        )
        if phases.any():  # Times that are no whole number of periods apart never meet.
            is_placed = series >= 0
            series[is_placed] = pd.factorize(
                (series * len(phases) + phases.take(codes))[is_placed]
            )[0]
        series[codes < 0] = -1
        timeline = Timeline(series, np.append(numbers, 0).take(codes), self._replace(period=period))
        if len(timeline.repeated):
            raise self._repeated(table, timeline.repeated)
        return table.with_timeline(timeline)

    def _repeated(self, table: Table, rows: Array) -> DataError:
        within = f" within one {self.unit}" if self.unit else ""
        labels = table.unfiltered().index[rows[:6]].tolist()
        advice = "" if self.unit else " If there are several series, name their column as unit=."
        return DataError(
            f"{self.time} is repeated{within}, in rows "
            f"{first_few(labels)}, so a lag is ambiguous.{advice}"
        )


def rows_left_out(purpose: str) -> DataError:
    return DataError(
        f"this fit's pickle left out the rows beyond its subset, which are needed {purpose}. "
        "Pass the whole table again: fit.update(..., data=data)."
    )


def timing_of(timeline: Timeline) -> Timing:
    assert isinstance(timeline.source, Timing)
    return timeline.source


def read_times(name: str, column: Column) -> Array:
    """A column of times as numbers or dates, even if it is stored as text."""
    if isinstance(column, Factor):
        column = column.trimmed()
        numbers = np.asarray(pd.to_numeric(np.array(column.levels, object), errors="coerce"), float)
        if not np.isnan(numbers).any():
            return column.per_row(numbers, np.nan, np.float64)
        try:
            return parse_dates(column, "UTC" if has_offset(column.levels[0]) else None)
        except DataError as error:
            raise DataError(f"time= needs numbers or dates, and in {name}, {error}") from None
    if column.ndim > 1 or np.isinf(column).any():
        raise DataError(f"time= needs one finite number or date for each row, which {name} lacks.")
    check_exact(column)
    return column


def _codes_of_times(name: str, column: Column) -> tuple[Array, Array]:
    """Each row's number among the distinct times, or -1 if it has none, and those times."""
    if not isinstance(column, Factor) and column.dtype.kind == "i":
        offsets = offsets_from_least(column)
        if offsets is not None:
            # Only the gaps between times matter, and offsets are exact even above 2^53.
            codes, used = without_unused(offsets.codes, offsets.span)
            return codes, used.astype(np.float64)
    times = read_times(name, as_float64(column))
    codes, distinct = pd.factorize(np.asarray(times))
    is_dates = isinstance(times, Days)
    return codes, in_zone(distinct, getattr(times, "zone", None)) if is_dates else distinct


def _smallest_period(name: str, distinct: Array) -> Period:
    """The smallest gap between these times, on the scale on which they are regular."""
    scale = _scale_of_dates(distinct) if isinstance(distinct, Days) else "number"
    ticks = np.sort(_ticks(distinct, scale), kind="stable")  # They are often sorted already.
    gaps = np.diff(ticks)
    if not len(gaps := gaps[gaps > 0]):
        raise DataError(f"{name} has fewer than two different times, so nothing can be lagged.")
    length = float(gaps.min())
    slack = _slack(ticks, length)
    if scale == "number" and not length.is_integer():
        # A gap between large numbers has lost digits, which the whole span gives back.
        steps = np.rint(gaps / length)
        if (abs(gaps / length - steps) < slack * steps).all():
            length = float(gaps.sum() / steps.sum())
    is_off = gaps > length * (1 + slack)
    if (is_off & (gaps < length * 1.02)).any() or (is_off & (gaps < length * 1.25)).mean() > 0.5:
        raise DataError(
            f"the times in {name} are nearly, but not exactly, regular, so most lags would be "
            "lost. Round them, give them their local time zone, or number the periods."
        )
    return Period(scale, length)


def _scale_of_dates(distinct: Array) -> str:
    on_clock = _ticks(distinct, "on the clock")
    days = np.sort(on_clock // _MICROSECONDS_A_DAY).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    # The first or the last working day of a month wanders by up to three days.
    is_monthly = (
        len(days) > 1
        and np.diff(months).all()
        and any(np.ptp((days - edge).view(np.int64)) <= 3 for edge in (months, months + 1))
    )
    if is_monthly:
        return "months"
    # When the clocks change, some series keep their hours, and others their distance.
    by_clock, elapsed = np.diff(np.sort(on_clock)), np.diff(np.sort(_ticks(distinct, "elapsed")))
    if not len(by_clock) or not by_clock.all():
        return "elapsed"
    clock_lead = int((by_clock == by_clock.min()).sum() - (elapsed == elapsed.min()).sum())
    is_daily = not (by_clock % _MICROSECONDS_A_DAY).any()
    return "on the clock" if is_daily or clock_lead > 0 else "elapsed"


def _slack(ticks: Array, length: float) -> float:
    """The share of a period by which rounding may have moved a time such as 2020 + 1/12."""
    if _are_whole(ticks):
        return 1e-6
    return max(1e-6, 4 * float(np.spacing(abs(ticks).max())) / length)


def _are_whole(ticks: Array) -> bool:
    return ticks.dtype.kind == "i" or bool((ticks == np.rint(ticks)).all())


def _ticks(times: Array, scale: str) -> Array:
    if scale == "number":
        return np.asarray(times)
    has_zone = scale != "elapsed" and hasattr(times, "zone")
    days = on_own_clock(times) if has_zone else np.asarray(times)
    ticks: Array = np.rint(days * _MICROSECONDS_A_DAY).astype(np.int64)
    if scale == "months":
        return ticks.view("datetime64[us]").astype("datetime64[M]").view(np.int64)
    return ticks


def _periods(name: str, distinct: Array, period: Period) -> tuple[Array, Array]:
    """For each time, the whole periods since the first, and a code for the part left over."""
    if len(distinct) and isinstance(distinct, Days) == (period.scale == "number"):
        raise DataError(f"{name} must hold dates, or numbers, as it did in the training rows.")
    ticks = _ticks(distinct, period.scale)
    slack = _slack(ticks, period.length)
    ticks = ticks - ticks.min() if len(ticks) else ticks
    if period.scale != "number" or (period.length.is_integer() and _are_whole(ticks)):
        is_exact = ticks.max(initial=0) < 2**62  # Integers divide far more quickly than floats.
        ticks = ticks.astype(np.int64) if is_exact else ticks
        whole = ticks // int(period.length)
        rest = ticks - whole * int(period.length)
    else:
        whole = np.floor(ticks / period.length + slack)
        rest = np.rint((ticks / period.length - whole) / (2 * slack)) + 0.0
    if whole.max(initial=0) >= 2**60:
        raise DataError(f"the times in {name} span too many periods. Round them.")
    phases = pd.factorize(rest)[0] if rest.any() else np.zeros(len(rest), np.intp)
    return whole.astype(np.int64), np.asarray(phases)
