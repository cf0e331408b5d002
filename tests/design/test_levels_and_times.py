"""Columns whose meaning is easy to get wrong: labels, ordered levels, times and NumPy's names."""

import datetime

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit

from regress import (
    DataError,
    FormulaError,
    RegressWarning,
    compare,
    cross_validate,
    glm,
    lm,
    load,
    model_matrix,
    split,
)


def test_a_removed_column_drops_no_rows_but_must_exist(d):
    d = d[["y", "x", "z"]].assign(note=[None, ["a list"]] * 100)
    assert lm("y ~ . - note", d).nobs == 200
    assert compare(["y ~ . - note"], d).footer[1] == "Rows: 120 training, 40 validation, 40 test."
    with pytest.raises(FormulaError, match="Did you mean 'note'"):
        lm("y ~ . - notes", d)


def test_losing_most_rows_names_the_columns(d):
    d = d.assign(z=d.z.where(d.index < 90), w=d.w.where(d.index % 10 > 0))
    cause = "119 of the 200 rows .* z is missing in 110, the weight is missing in 20"
    for verb in (lm, compare, cross_validate):
        with pytest.warns(RegressWarning, match=cause):
            verb("y ~ x + z", d, weights="w")


@pytest.mark.parametrize("store", [str, object, "category"])
@pytest.mark.parametrize("term", ["g", "I(g == 'b')", "I(g %in% c('b ', 'c'))", "relevel(g, ' b')"])
def test_outer_spaces_do_not_make_a_level(d, store, term):
    spaces = np.resize(["", " ", "\xa0", "\t", ""], 200)
    typed = d.assign(g=(spaces[::-1] + d.g.astype(object) + np.roll(spaces, 2)).astype(store))
    fit = lm(f"y ~ {term}", typed)
    same_fit(fit, lm(f"y ~ {term}", d))
    same(lm(f"y ~ {term}", d).predict(typed), fit.fitted)


def test_outer_spaces_do_not_make_a_group(d):
    typed = d.assign(many=d.many.where(d.index % 2 > 0, d.many + " "))
    same(lm("y ~ x", typed).vcov(cluster="many"), lm("y ~ x", d).vcov(cluster="many"))
    assert split(typed, groups="many")[0].index.equals(split(d, groups="many")[0].index)
    assert "a - TRUE" in model_matrix("~ interaction(g, hit, sep = ' - ')", d).columns[3]


@pytest.mark.parametrize("term", ["bin", "factor(bin)", "C(bin)"])
def test_bins_from_pandas_are_coded_as_those_from_cut(d, term):
    expected = lm("y ~ cut(z, c(0, 3, 6, 9))", d).coef
    same(lm(f"y ~ {term}", d.assign(bin=pd.cut(d.z, [0, 3, 6, 9]))).coef, expected)
    quartiles = lm("y ~ cut(z, quantile(z), include.lowest = TRUE)", d).coef
    same(lm(f"y ~ {term}", d.assign(bin=pd.qcut(d.z, 4))).coef, quartiles)


def test_other_ordered_levels_keep_their_trends_and_warn_once(d):
    d["g"] = pd.Categorical(d.g, ordered=True)
    for call in (
        lambda: lm("y ~ g * x", d),
        lambda: cross_validate(["y ~ g + ns(x, 2)", "log(y) ~ g"], d).fits["log(y) ~ g"],
    ):
        with pytest.warns(RegressWarning, match="not differences between groups") as caught:
            assert "g.Q" in call().coef
        assert len(caught) == 1
    assert "g.Q" in lm("y ~ g", d, contrasts={"g": "poly"}).coef
    assert glm("g ~ x", d[d.g != "c"]).rank == 2


def test_ordered_labels_are_not_numbers(d):
    d = d.assign(g=pd.Categorical(d.g, ordered=True), n=pd.Categorical(d.k % 3, ordered=True))
    for subset in ("g != 1", "g > 1", "2 <= g", "g == k", "g %in% 1:2"):
        with pytest.raises(DataError, match="compared with a number"):
            lm("y ~ x", d, subset=subset)
    assert lm("y ~ x", d, subset="n > 0").nobs == (d.k % 3 > 0).sum()


def test_a_categoricals_order_holds_for_new_text(d):
    fit = lm("y ~ I(ordered(g) > 'c')", d.assign(g=pd.Categorical(d.g, list("bca"))))
    same(fit.predict(d), fit.fitted)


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


def test_nor_do_they_between_training_and_new_rows_or_in_one_column(times):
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
    "call",
    [
        "np.var(x)",
        "np.var(x, ddof=1)",
        "np.std(x)",
        "np.percentile(x, 30)",
        "np.round(k / 20, 1)",
        "np.clip(x, 2, 5)",
        "np.power(z, 3)",
        "np.arctan2(x, z)",
    ],
)
def test_numpy_spellings_have_numpys_meaning(d, call):
    expected = d.w * eval(call, {"np": np} | {name: d[name].to_numpy() for name in "xzk"})
    same(model_matrix(f"~ 0 + I(w * {call})", d).iloc[:, 0], expected)


@pytest.mark.parametrize("call", ["np.log(x, 2)", "np.max(x, 0)", "np.sd(x)", "np.poly(x, 2)"])
def test_a_numpy_spelling_never_has_rs_meaning(d, call):
    with pytest.raises(FormulaError):
        lm(f"y ~ I(w * {call})", d)


def test_bs_warns_beyond_its_boundary_knots(d):
    fit = lm("y ~ bs(z, 4) + ns(x, 2)", d)
    assert fit.predict(d.assign(x=99)).notna().all()
    with pytest.warns(RegressWarning, match=r"beyond the boundary knots of bs\(z, 4\)"):
        fit.predict({"z": 9, "x": 1})
    with pytest.warns(RegressWarning, match="beyond the boundary knots"):
        lm("y ~ bs(z, Boundary.knots = c(2, 7))", d)
