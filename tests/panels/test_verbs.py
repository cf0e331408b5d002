"""Everything that a fit can do, with absorbed effects and with instruments."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import as_pandas, same, same_fit, sources
from panels import panel, with_dummies

import regress
from regress import DataError, RegressWarning, anova, compare, cross_validate, drop1, lm, step

ABSORBED, INSTRUMENTED = "y ~ x * g | firm + year", "y ~ x + g | p ~ z + z2"
BOTH = "y ~ x + g | worker + firm^year | p ~ z + z2"


@pytest.fixture
def p():
    return panel()


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"vcov": "HC3"}, {"cluster": "worker"}])
@pytest.mark.parametrize(
    "formula", [ABSORBED, "y ~ x * g | firm", "y ~ x * g | year + firm + treated"]
)
def test_the_verbs_answer_as_with_dummies(p, formula, options):
    p.loc[3, "x"], p.loc[5, "firm"] = np.nan, np.nan
    if "cluster" in options and "treated" in formula:
        options = {"vcov": "HC0"}
    fit, want = lm(formula, p, **options), lm(with_dummies(formula), p, **options)
    names = list(fit.coef.index)
    same(fit.vcov(), want.vcov().loc[names, names])
    same(fit.confint(), want.confint().loc[names])
    same(fit.influence(), want.influence())
    same(fit.augment().iloc[:, -5:], want.augment().iloc[:, -5:])
    figures = ["r.squared", "adj.r.squared", "sigma", "logLik", "AIC", "BIC", "df.residual", "nobs"]
    same(fit.glance()[figures], want.glance()[figures])
    same(fit.summary().residuals.values, want.summary().residuals.values)
    same(fit.test("gb = 2 * gc").p_value, want.test("gb = 2 * gc").p_value)
    for verb in ("means", "pairs", "slopes"):
        same(*[getattr(each, verb)("g").iloc[:, -6:] for each in (fit, want)], 1e-7)
    same(fit.slopes("x", by="year").iloc[:, -6:], want.slopes("x", by="year").iloc[:, -6:])
    for table in (anova, drop1, lambda each: anova(each, type=2)):
        same(table(fit), table(want).loc[table(fit).index])


def test_means_that_the_effects_leave_undetermined_still_have_differences():
    data = panel(movers=0, workers=41)
    fit = lm("y ~ g | worker + firm", data, vcov="HC1")
    assert fit.means("g")["estimate"].isna().all()
    same(fit.pairs("g").iloc[0, 1:3], [-fit.coef["gb"], fit.se["gb"]])


def test_an_absorbed_column_has_no_slope_or_mean(p):
    fit = lm("y ~ i(year, treated, ref = 2003) + x | worker + year", p)
    assert "year is left out, since it is absorbed" in repr(fit.slopes())
    for call in (fit.means, fit.slopes, fit.plot_fit):
        with pytest.raises(DataError, match="year is absorbed"):
            call("year")


def test_effects_can_be_tested(p):
    small, large = lm("y ~ x | firm", p), lm("y ~ x | firm + year", p)
    dummies = [lm(with_dummies(each.formula), p) for each in (small, large)]
    same(anova(lm("y ~ x", p), small, large), anova(lm("y ~ x", p), *dummies))
    with pytest.raises(DataError, match="absorbed effects the same"):
        anova(small, large.update(vcov="HC1"))


def test_fixed_effects_add_up_to_the_fit_under_the_users_labels(p):
    p["day"], p["g"] = (
        pd.to_datetime(p.year.astype(str)).dt.tz_localize("Asia/Tokyo"),
        p.g.astype("category"),
    )
    fit = lm("y ~ x | g + day + firm^treated", p)
    g, day, both = fit.fixed_effects.values()
    cells = both.loc[list(zip(p.firm, p.treated))].to_numpy()
    same(fit.coef["x"] * p.x + g[p.g].to_numpy() + day[p.day].to_numpy() + cells, fit.fitted)
    assert (day.iloc[0], both.iloc[0], both.index.names) == (0, 0, ["firm", "treated"])
    want = lm("y ~ 0 + g + factor(year) + x", p).coef
    same(pd.concat(lm("y ~ x | g + year", p).fixed_effects.values()).drop(2001), want[:-1])


def test_new_levels(p):
    fit, want = lm(ABSORBED, p, weights="w"), lm(with_dummies(ABSORBED), p, weights="w")
    new = p[:4].assign(firm=[0, 77, 2, 77], year=[2001, 2002, np.nan, 1990])
    with pytest.raises(DataError, match="absorbed effect firm has 77, which"):
        fit.predict(new)
    for choice in ("average", "missing"):
        same(fit.predict(new, new_levels=choice), want.predict(new, new_levels=choice))


def test_combinations_that_the_fit_cannot_determine():
    data = panel(movers=0).eval("size = firm ** 2")
    fit = lm("y ~ x | worker + firm", data)
    new = pd.DataFrame({"x": 0, "worker": 1, "firm": [1, 2], "size": [1, 5]})
    with pytest.warns(RegressWarning, match="not all linked.*1 of these rows"):
        assert fit.predict(new).isna().tolist() == [False, True]
    effects = fit.fixed_effects
    same(fit.predict(new, aliased="zero"), effects["worker"][1] + effects["firm"][[1, 2]])
    same(fit.predict(new, aliased="minimum_norm"), [fit.predict(new[:1])[0]] * 2)
    sized = lm("y ~ x + size | firm", data)
    with pytest.warns(RegressWarning, match="1 of these rows"):
        assert sized.predict(new).isna().tolist() == [False, True]


def test_the_minimum_norm_does_not_depend_on_the_order_of_collinear_columns(p):
    new, p = p.assign(twin=0), p.assign(twin=p.x + p.firm)
    found = [lm(f"y ~ {terms} | firm", p) for terms in ("x + twin", "twin + x")]
    same(*[fit.predict(new, aliased="minimum_norm") for fit in found])


def test_what_is_refused_says_why(p):
    with pytest.raises(TypeError, match="errors of its absorbed effects"):
        lm(ABSORBED, p).predict(p, interval="confidence")
    with pytest.raises(DataError, match="every pair of rows"):
        lm(ABSORBED, p, vcov="HC2", cluster="worker")
    large = lm("y ~ x | worker + firm", panel(20_000, workers=3000, firms=2100))
    for call in (large.influence, large.plot, lambda: large.vcov("HC3")):
        with pytest.raises(DataError, match="needs each row's leverage"):
            call()
    assert list(large.augment())[-2:] == [".fitted", ".resid"]
    fit = lm(INSTRUMENTED, p)
    for call in (fit.influence, fit.plot, lambda: step(fit)):
        with pytest.raises(ValueError, match="does not minimise"):
            call()
    assert not hasattr(fit, "aic")
    with pytest.raises(TypeError, match="needs an lm.. fit with absorbed effects"):
        _ = fit.fixed_effects


def test_update_and_offsets(p):
    fit = lm("y ~ x | firm | p ~ z", p, offset="w")
    for change, want in {
        ". ~ . + g": "y ~ x + g + offset(w) | firm | p ~ z",
        ". ~ . | . + year": "y ~ x + offset(w) | firm + year | p ~ z",
        ". ~ . | . - firm": "y ~ x + offset(w) | p ~ z",
        ". ~ 1 | . ~ . + z2": "y ~ offset(w) | firm | p ~ z + z2",
        ". ~ . | 0 | 0 ~ 0": "y ~ x + offset(w)",
    }.items():
        assert fit.update(change).formula == want
        same_fit(fit.update(change), lm(want, p))
    same_fit(fit.update(data=p[50:]), lm("I(y - w) ~ x | firm | p ~ z", p[50:]))
    for change in (". ~ . - p", ". ~ . - firm", ". ~ . - z"):
        with pytest.raises(regress.FormulaError, match="stands after a bar"):
            fit.update(change)


def test_gaps_in_identifiers_are_never_filled(p):
    p.loc[:9, "year"], p.loc[20:29, "x"] = np.nan, np.nan
    fit = lm("y ~ x + g:year | firm + year", p, missing="impute")
    same_fit(fit, lm(fit.formula, p.fillna({"x": p.x.median()})))


def test_step_keeps_the_effects_and_is_repeated_in_a_comparison(p):
    chosen = step(lm("y ~ w | firm + year", p), "~ . + x + p + g")
    want = step(
        lm(with_dummies("y ~ w | firm + year"), p),
        ["~ factor(firm) + factor(year)", "~ . + x + p + g"],
    )
    with pytest.raises(regress.FormulaError, match="a scope has no bar"):
        step(chosen, "~ . | worker")
    assert chosen.formula.endswith("| firm + year")
    same(chosen.fitted, want.fitted)
    same(*cross_validate([chosen, want], p, folds=3).table.to_numpy())


@pytest.mark.parametrize("formula", [ABSORBED, "y ~ x | firm | p ~ z", "y ~ x | worker"])
def test_comparisons(p, formula):
    models = [formula, with_dummies(formula)]
    same(*compare(models, p).table.to_numpy())
    same(*cross_validate(models, p, folds=3, groups="worker", weights="w").table.to_numpy())
    same(*cross_validate([lm(each) for each in models], p[:60], folds="loo").table.to_numpy())


@pytest.mark.parametrize(
    "formula", [ABSORBED, INSTRUMENTED, BOTH, "y ~ i(year, x, ref = 2002) | g"]
)
def test_files_and_pickles(p, formula, tmp_path):
    p = p.assign(worker=p.worker.map("w{}".format)).drop(index=7)
    fit = lm(formula, p, cluster="firm", weights="w", subset="x > -2")
    fit.save(tmp_path / "fit.json")
    loaded, unpickled = regress.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))
    choices = {"new_levels": "average", "aliased": "minimum_norm"}
    for other in (loaded, unpickled):
        assert str(other.summary()) == str(fit.summary())
        assert other.predict(p, **choices).equals(fit.predict(p, **choices))
        same(other.glance(), fit.glance())
        same_fit(other.update(data=p), fit)
    same(unpickled.vcov("HC1"), fit.vcov("HC1"))
    same(unpickled.residuals, fit.residuals)


@pytest.mark.parametrize("kind", range(3), ids=["arrow", "polars", "dask"])
def test_streams(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("regress.data.piles._FEWEST_COMBINED", 10)
    data = panel(workers=120).sort_values("firm", ignore_index=True)
    data = data.assign(worker=data.worker.map("w{}".format), site=data.firm // 2)
    data.loc[4, "w"], data.loc[9, "year"] = 0, np.nan
    source = sources(data, tmp_path)[kind]
    fit, want = (lm(BOTH, each, weights="w", cluster="site") for each in (source, data))
    assert str(fit.summary()) == str(want.summary())
    same_fit(fit, want)
    for name, values in want.fixed_effects.items():
        pd.testing.assert_series_equal(fit.fixed_effects[name], values)
    choices = {"new_levels": "average", "aliased": "minimum_norm"}
    same(as_pandas(fit.predict(source, **choices))["fit"], want.predict(data, **choices))


def test_blocks_do_not_matter(monkeypatch):
    data = panel(7000, workers=2500, firms=50).eval("site = worker // 3")
    want = lm(BOTH, data, cluster=["site", "year"])
    monkeypatch.setattr("regress.design.absorbed._MOST_NUMBERS_IN_A_BLOCK", 1)
    same_fit(lm(BOTH, data, cluster=["site", "year"]), want)


def test_more_levels_than_a_factor_may_have():
    data = panel(60_000, workers=30_000)
    fit = lm("y ~ x | factor(worker)", data)
    within = data[["x", "y"]] - data.groupby("worker")[["x", "y"]].transform("mean")
    same(fit.coef, lm("y ~ 0 + x", within).coef)
    same(fit.within_r_squared, lm("y ~ 0 + x", within).r_squared)


def test_the_summary_and_the_table_name_each_effect(p):
    fit = lm("y ~ x | worker + firm^year", p)
    assert "Absorbed effects: worker (40 levels), firm^year (45 levels)" in str(fit.summary())
    table = regress.coef_table([lm("y ~ x", p), lm("y ~ x | worker | p ~ z", p), fit]).table
    assert table.loc["Absorbed: worker"].tolist() == ["", "Yes", "Yes"]
    assert table.loc["Absorbed: firm^year"].tolist() == ["", "", "Yes"]


def test_the_event_study_has_each_period_and_its_interval(p):
    fit = lm("y ~ x + i(year, treated, ref = 2003) | worker + year", p, cluster="worker")
    points, _, (bars,) = fit.plot_event_study().axes[0].containers[0]
    same(points.get_xydata(), np.column_stack([[2001, 2002, 2004, 2005], fit.coef[1:]]))
    same(np.array(bars.get_segments())[:, :, 1], fit.confint()[1:])
    with pytest.raises(DataError, match="needs a term"):
        lm("y ~ x", p).plot_event_study()
    with pytest.raises(DataError, match="name the term"):
        lm("y ~ i(g) + i(year)", p).plot_event_study()


def test_an_event_study_shows_no_period_that_it_cannot_estimate_and_no_far_code(p):
    p = p.assign(since=np.where(p.treated, p.year - 2003, -1000), dose=p.w * (p.year < 2005))
    ax = lm("y ~ i(since, dose, ref = c(-1, -1000)) | worker", p).plot_event_study().axes[0]
    drawn = [line.get_xdata() for line in ax.lines if line.get_marker() == "o"]
    assert sorted(np.concatenate(drawn)) == [-2, -1, 0, 1]
    assert ax.get_title().endswith("not estimated: 2")


def test_curves_are_at_the_average_effect_or_at_their_own(p):
    fit = lm("y ~ x | g + firm", p)
    curves = [line.get_xydata() for line in fit.plot_fit("x", by="g").axes[0].lines]
    for name, curve in zip(p.g.drop_duplicates().sort_values(), curves):
        rows = {"x": curve[:, 0], "g": name, "firm": -1}
        same(curve[:, 1], fit.predict(rows, new_levels="average"))


def test_an_event_study_warns_of_units_without_a_period():
    d = pd.DataFrame({"unit": np.repeat(np.arange(9), 4), "t": np.tile(np.arange(4), 9)})
    d["since"] = d.t - d.unit.map(dict(enumerate([1, 1, 1, 2, 2, 2, 2])))
    d["y"] = np.random.default_rng(0).normal(size=36)
    with pytest.warns(RegressWarning, match="missing in 8 rows, which were dropped"):
        lm("y ~ i(since, ref = -1) | unit", d)
    assert lm("y ~ i(since, ref = c(-1, -1000)) | unit + t", d.fillna(-1000)).nobs == 36


@pytest.mark.parametrize("twin", ["firm a", "Firm\N{NO-BREAK SPACE}A", "Firm  A"])
@pytest.mark.parametrize("formula", ["y ~ x | firm", "y ~ x + firm"])
def test_levels_that_differ_only_in_case_or_spacing_warn(formula, twin):
    d = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 2)), columns=["x", "y"])
    d["firm"] = ["Firm A"] * 4 + ["Firm B"] * 4 + [twin]
    with pytest.warns(RegressWarning, match="firm has levels that differ only in case or spacing"):
        lm(formula, d)
