"""Lags go by time, whatever the order of the rows, their gaps, and what a subset leaves out."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit
from hypothesis import given, settings
from hypothesis import strategies as st

from regress import DataError, FormulaError, RegressWarning, lm, load, model_matrix

CLOCKS = {
    "whole": lambda n: 3 * n + 1990,
    "fractions": lambda n: 2000 + n / 12,
    "days": lambda n: pd.Timestamp("2020-02-20") + pd.to_timedelta(n, "D"),
    "text": lambda n: CLOCKS["days"](7 * n).dt.strftime("%Y-%m-%d"),
    "month ends": lambda n: pd.date_range("2019-11-30", periods=400, freq="ME")[n],
    "quarters": lambda n: pd.period_range("2019Q3", periods=400, freq="Q")[n],
    "working month ends": lambda n: pd.date_range("2019-11-01", periods=400, freq="BME")[n],
    "years": lambda n: pd.date_range("1800-01-01", periods=400, freq="YS")[n],
    "local days": lambda n: pd.date_range("2021-03-20", periods=400, tz="Europe/Paris")[n],
    "hours": lambda n: pd.date_range("2021-10-30 20:00", periods=400, freq="h", tz="CET")[n],
    "local watches": lambda n: pd.date_range("2020-03-06", periods=400, freq="6h")[n].tz_localize(
        "US/Eastern"
    ),
    "tenths": lambda n: 1.7e9 + n / 10,
    "milliseconds": lambda n: pd.Timestamp("2024-05-06 07:08") + pd.to_timedelta(n, "ms"),
}


def panel(seed=0, units=3, periods=30, share=0.85):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(
        {"n": np.tile(np.arange(periods), units), "u": np.repeat(range(units), periods)}
    )
    d = d.assign(x=rng.uniform(1, 5, len(d)), y=rng.normal(size=len(d)).cumsum(), t=d.n)
    d["g"] = rng.choice(["a", "b"], len(d))
    return d[(rng.random(len(d)) < share) | (d.n < 2)].sample(frac=1, random_state=seed)


def before(d, name, k):
    return d.set_index(["u", "n"])[name].reindex(list(zip(d.u, d.n - k))).set_axis(d.index)


@pytest.mark.filterwarnings("ignore:.*rows were dropped")
@settings(max_examples=60)
@given(st.integers(0, 999), st.sampled_from(list(CLOCKS)), st.booleans())
def test_lags_match_a_join_on_unit_and_period(seed, clock, is_sparse):
    d = panel(seed, share=0.9)
    d["n"] += is_sparse * 350 * (d.u == 2)
    d["t"] = CLOCKS[clock](d.n)
    terms = "lag(x, c(1, 3)) + diff(log(x), 2) + past_mean(x, 2) + lag(diff(x))"
    terms += " + I(1 * (lag(g) == 'a'))"
    one, two, three = (before(d, "x", k) for k in (1, 2, 3))
    columns = [one, three, np.log(d.x / two), (one + two) / 2, one - two, before(d, "g", 1) == "a"]
    expected = pd.concat(columns, axis=1).dropna()
    found = model_matrix(f"~ 0 + {terms}", d, time="t", unit="u")
    assert found.index.equals(expected.index)
    same(found, expected)


def test_lags_come_before_the_subset_and_the_blocks(small_blocks):
    d = panel()
    small_blocks(8)
    fit = lm("y ~ scale(lag(y))", d, subset="n %% 2 == 0 & diff(x) < 2", time="t", unit="u")
    d = d.assign(last=before(d, "y", 1), change=d.x - before(d, "x", 1))
    same(fit.coef, lm("y ~ scale(last)", d, subset="n %% 2 == 0 & change < 2").coef)


def test_a_future_row_gets_its_forecast_with_the_period_of_training(tmp_path):
    d = panel(share=1)
    fit = lm("y ~ lag(y)", d, time="t", unit="u", missing="impute")
    fit.save(tmp_path / "fit.json")
    new = pd.DataFrame({"u": [7, 7, 7, 8, 8], "t": [51, 50, 52, 0, 2], "y": [None, 3, None, 1, 1]})
    for each in (fit, load(tmp_path / "fit.json")):
        same(each.predict(new), [fit.coef @ [1, 3], *[np.nan] * 4])
        with pytest.warns(RegressWarning, match="no row has all its lags"):
            each.predict(new[3:])
        with pytest.raises(DataError, match="no column named 'u'"):
            each.predict(new[["t", "y"]])
        with pytest.raises(DataError, match="must hold dates, or numbers"):
            each.predict(new.assign(t=CLOCKS["days"](new.t)))


@pytest.mark.filterwarnings("ignore:.*rows were dropped")
def test_times_between_the_periods_meet_only_their_own_kind():
    found = model_matrix(
        "~ 0 + lag(x)", {"t": [0, 2, 5, 7, None], "x": [1, 2, 3, 4, 5]}, time="t", missing="impute"
    )
    assert found["lag(x)"].to_dict() == {1: 1, 3: 3}


def test_a_pickle_holds_the_rows_that_its_lags_reach_and_no_others():
    d = panel(share=1).sort_index()
    d.index = [f"{'private' if n < 17 else 'row'} {at}" for at, n in enumerate(d.n)]
    fit = lm("y ~ lag(diff(y), 2)", d, subset="n >= 20", weights=d.x, time="t", unit="u")
    assert b"private" not in pickle.dumps(fit)
    again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
    assert again.residuals.equals(fit.residuals)
    same_fit(again.update("~ . + lag(y)"), fit.update("~ . + lag(y)"))


def test_time_may_be_a_named_index():
    d = panel()
    expected = lm("y ~ lag(y) + x", d, time="t", unit="u")
    indexed = d.set_index(["u", "t"])[["y", "x"]]
    fit = lm("y ~ lag(y) + .", indexed, time="t", unit="u")
    same_fit(fit, expected)
    same(pickle.loads(pickle.dumps(fit)).residuals, expected.residuals)
    same(fit.augment(indexed)[".fitted"], expected.predict(d))


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("y ~ lag(y)", {}, FormulaError, "time="),
        ("y ~ lag(x, -1)", {"time": "t", "unit": "u"}, FormulaError, "negative lag"),
        ("y ~ lag(y, 0:2)", {"time": "t", "unit": "u"}, FormulaError, "present value of y"),
        ("log(y + 99) ~ diff(y)", {"time": "t", "unit": "u"}, FormulaError, "present value of y"),
        ("y ~ past_mean(x, 0)", {"time": "t", "unit": "u"}, FormulaError, "1 to 1,000"),
        ("y ~ lag(y)", {"time": "t"}, DataError, "t is repeated, in rows .* unit="),
        ("y ~ lag(y)", {"time": "t", "unit": "g"}, DataError, "repeated within one g"),
        ("y ~ lag(y)", {"time": "g"}, DataError, "needs numbers or dates"),
        ("y ~ lag(y)", {"time": "rounded", "unit": "u"}, DataError, "nearly, but not exactly"),
        ("y ~ lag(log(x - 2))", {"time": "t", "unit": "u"}, DataError, "undefined"),
        ("y ~ x", {"unit": "u"}, ValueError, "needs time="),
        ("y ~ x", {"time": "date"}, DataError, "no column 'date'"),
    ],
)
def test_refusals(formula, options, error, message):
    with pytest.raises(error, match=message):
        lm(formula, panel().assign(rounded=lambda d: (d.n / 12).round(3)), **options)


def test_a_stream_is_refused_with_the_reason():
    lazy = pytest.importorskip("polars").from_pandas(panel()).lazy()
    with pytest.raises(DataError, match="no order of time"):
        lm("y ~ lag(y)", lazy, time="t", unit="u")


def test_local_days_that_have_lost_their_zone_are_refused():
    days = pd.date_range("2021-03-20", periods=20, tz="Europe/London").tz_convert(None)
    with pytest.raises(DataError, match="local time zone"):
        lm("y ~ lag(y)", {"t": days, "y": np.arange(20) ** 2}, time="t")
