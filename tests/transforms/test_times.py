"""Dates, times and durations in a formula: their units and their time zones."""

import datetime

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit

from regress import DataError, FormulaError, lm, load, model_matrix


@pytest.fixture
def times(d):
    naive = pd.Timestamp("2021-03-01") + pd.to_timedelta(d.k, unit="h")
    day = pd.Timestamp("2021-03-01") + pd.to_timedelta(d.k, unit="D")
    return d.assign(t=naive, day=day, zoned=naive.dt.tz_localize("Asia/Tokyo"), wait=day - naive)


@pytest.mark.parametrize("value", ["t", "zoned", "wait", "day - t", "I(t - min(t))"])
def test_a_time_of_day_as_a_number_needs_its_units(times, value):
    with pytest.raises(FormulaError, match="units"):
        lm(f"y ~ as.numeric({value})", times)


def test_times_in_given_units(times):
    columns = model_matrix(
        "~ 0 + as.numeric(t, units = 'secs') + as.integer(day - t, 'hours') + as.numeric(day)"
        " + as.numeric(t > '2021-03-02')",
        times,
    )
    expected = [1614556800 + 3600 * times.k, 23 * times.k, 18687 + times.k, times.k > 24]
    assert columns.to_numpy().T.tolist() == np.array(expected).tolist()
    with pytest.raises(FormulaError, match="neither"):
        lm("y ~ as.numeric(x, units = 'secs')", times)


@pytest.mark.parametrize(
    "term",
    [
        "I(zoned - t)",
        "I(zoned > mean(t))",
        "pmin(t, zoned)",
        "I(zoned > as.Date('2021-03-02'))",
        "I(t > '2021-03-02T00:00+01:00')",
    ],
)
def test_zoned_and_naive_times_never_mix(times, term):
    with pytest.raises(DataError, match="zone"):
        lm(f"y ~ {term}", times)


def test_zones_never_mix_between_training_and_new_rows_or_in_one_column(times):
    swapped = times.assign(t=times.zoned, zoned=times.t)
    mixed = times.assign(t=[*times.t[:100], *times.zoned[100:]])
    for name, new in (("t", swapped), ("zoned", swapped), ("t", mixed)):
        with pytest.raises(DataError, match="zone"):
            lm(f"y ~ {name}", times).predict(new)


@pytest.mark.parametrize(
    "zone",
    ["Asia/Tokyo", "dateutil/America/St_Johns", datetime.timezone(-datetime.timedelta(hours=3.5))],
)
def test_dates_are_named_on_their_own_clock(times, zone, tmp_path):
    formula = "y ~ factor(day) + I(x * as.numeric(as.Date(t)))"
    zoned = times.assign(day=times.day.dt.tz_localize(zone), t=times.t.dt.tz_localize(zone))
    zoned, times = zoned[times.k < 13], times[times.k < 13]
    fit = lm(formula, zoned)
    same_fit(fit, lm(formula, times))
    fit.save(tmp_path / "fit.json")
    in_utc = zoned.assign(day=zoned.day.dt.tz_convert("UTC"), t=zoned.t.dt.tz_convert("UTC"))
    same(load(tmp_path / "fit.json").predict(in_utc), fit.fitted)
    written = model_matrix("~ 0 + as.Date(t)", {"t": ["1970-01-02T23:59:59.9-05:00"]})
    assert written.iloc[0, 0] == 1


@pytest.mark.parametrize(
    "value", ["t - 4/24", "t + 1", "pmax(t, u)", "ifelse(k > 9, t, u)", "min(t) + k/24"]
)
def test_a_computed_time_keeps_the_clock_of_its_column(times, value, tmp_path):
    naive = times.assign(u=times.t[::-1].to_numpy())
    zoned = naive.assign(t=naive.zoned, u=naive.u.dt.tz_localize("Asia/Tokyo"))
    formula = f"y ~ as.Date({value})"
    fit = lm(formula, zoned)
    same_fit(fit, lm(formula, naive))
    fit.save(tmp_path / "fit.json")
    in_utc = zoned.assign(t=zoned.t.dt.tz_convert("UTC"), u=zoned.u.dt.tz_convert("UTC"))
    same(load(tmp_path / "fit.json").predict(in_utc), fit.fitted)
