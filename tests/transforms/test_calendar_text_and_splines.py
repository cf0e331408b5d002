"""Text, calendars, rare levels, cubic splines and distributions inside formulas."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit
from hypothesis import given
from hypothesis import strategies as st

from regress import DataError, FormulaError, lm, load, model_matrix


def column(term, data):
    return model_matrix(f"~ 0 + {term}", data).iloc[:, 0]


@given(
    st.lists(st.integers(-2 * 10**9, 4 * 10**9), min_size=1, max_size=20),
    st.sampled_from([None, "Asia/Kathmandu", "Pacific/Honolulu"]),
)
def test_the_parts_of_a_date_are_those_of_its_own_clock(seconds, zone):
    t = pd.Series(pd.to_datetime(seconds, unit="s"))
    t = t.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else t
    found = model_matrix(
        "~ 0 + year(t) + quarter(t) + month(t) + day(t) + wday(t) + yday(t) + hour(t)", {"t": t}
    )
    parts = [t.dt.year, t.dt.quarter, t.dt.month, t.dt.day, (t.dt.day_of_week + 1) % 7 + 1]
    same(found.T, [*parts, t.dt.day_of_year, t.dt.hour])


def test_names_of_days_and_months_are_in_calendar_order():
    days = pd.date_range("2024-01-03", "2024-04-30")[::-1]
    for t in (days, days.strftime("%Y-%m-%d")):
        matrix = model_matrix("~ 0 + months(t, TRUE) + weekdays(t)", {"t": t})
        names = [name.partition(")")[2] for name in matrix]
        assert names[:6] == ["Jan", "Feb", "Mar", "Apr", "Tuesday", "Wednesday"]
        same(matrix["weekdays(t)Sunday"], days.day_name() == "Sunday")


@pytest.mark.parametrize("term", ["year(k)", "weekdays(k + 1)", "month(year(t))", "day(t * k - k)"])
def test_a_number_is_not_taken_for_a_date(d, term):
    d["t"] = pd.to_timedelta(d.k, "D") if "*" in term else pd.Timestamp("2020-01-01")
    with pytest.raises(DataError, match="needs dates"):
        lm(f"y ~ {term}", d)


def test_fourier_goes_by_the_local_clock_and_aliases_a_wave_that_is_always_zero(d):
    d["t"] = pd.date_range("2024-03-28", periods=len(d), freq="h", tz="Europe/Paris")
    fit = lm("y ~ fourier(t, 1, 12)", d)
    assert list(fit.coef[fit.coef.isna()].index) == ["fourier(t, 1, 12)sin12"]
    same(fit.fitted, lm("y ~ factor(hour(t))", d).fitted)
    same(column("fourier(k, 7.5, 2)", d), np.sin(2 * np.pi * d.k / 7.5))


@pytest.mark.parametrize("name", ["cr", "cc"])
@pytest.mark.parametrize("df", [2, 5])
def test_cubic_splines_are_formulaics(d, name, df, small_blocks, tmp_path):
    import formulaic

    small_blocks(17)
    d = d.assign(x=d.x.round(1)).sort_values("x")
    theirs = formulaic.model_matrix(f"{name}(x, df={df}, constraints='center')", d)
    same(model_matrix(f"~ {name}(x, {df})", d), theirs)
    fit, new = lm(f"y ~ {name}(x, {df})", d), pd.DataFrame({"x": [-9, 4, 30.0]})
    fit.save(tmp_path / "fit.json")
    expected = theirs.model_spec.get_model_matrix(new).to_numpy() @ fit.coef
    same(load(tmp_path / "fit.json").predict({"x": [*new.x, None]}), [*expected, np.nan])


def test_a_cyclic_spline_meets_itself_at_its_bounds(d):
    fit = lm("y ~ cc(k %% 24, 4, lower_bound = 0, upper_bound = 24)", d)
    same(*fit.predict({"k": [0, 24 - 1e-9]}))


def test_lump_counts_the_training_rows_and_takes_in_new_levels(d):
    d.loc[:7, "g"] = [*"pqrsts", "Other", None]
    fit = lm("y ~ lump(g, 3)", d)
    assert [name[10:] for name in fit.coef.index[1:]] == ["b", "c", "Other"]
    same(fit.predict({"g": ["p", "new", None]}), [d.y[:7].mean(), d.y[:7].mean(), np.nan])
    assert "lump(g, 2)s" in lm("y ~ lump(g, 2)", d).coef


def test_add_na_keeps_a_gap_apart_from_the_label_na(d):
    d["g"] = d.g.replace("a", "NA").where(d.k > 9)
    fit = lm("y ~ 0 + addNA(g)", d)
    assert [name[8:] for name in fit.coef.index] == ["b", "c", "NA", "<NA>"]
    same(fit.coef.iloc[-1], d.y[d.k <= 9].mean())


def test_text_made_by_a_formula(d):
    names = model_matrix("~ 0 + as.character(k)", d).columns.str.removeprefix("as.character(k)")
    assert list(names) == sorted(set(map(str, d.k)))
    same_fit(*[lm("y ~ as.numeric(as.character(k))", e) for e in (d, d.astype({"k": "category"}))])
    d["h"] = pd.Series(np.where(d.k > 20, "u", "v")).where(d.k > 5)
    assert list(model_matrix("~ 0 + paste0(g, ' ', h)", d))[0].endswith(")a NA")
    same(column("I(1 * (paste(g, k, sep = '-') == 'a-7'))", d), (d.g == "a") & (d.k == 7))
    with pytest.raises(DataError, match="cannot be read as TRUE or FALSE"):
        lm("y ~ as.logical(g)", d)


def test_contrasts_for_another_number_of_levels_are_refused(d):
    with pytest.raises(DataError, match="for 4 levels, but the rows used have 3"):
        lm("y ~ C(g, contr.treatment(4, base = 2))", d)
    with pytest.raises(FormulaError, match="base must be"):
        lm("y ~ C(g, contr.treatment(3, base = 4))", d)
