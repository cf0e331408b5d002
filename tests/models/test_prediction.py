"""Predicting new rows."""

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import DataError, RegressWarning, compare, glm, lm, load


@pytest.mark.parametrize(
    "term",
    [
        "I(scale(x - median(z))^2)",
        "cut(x, quantile(x), include.lowest = TRUE)",
        "bs(x, 5):g",
        "as.numeric(factor(g))",
        "factor(g, labels = c('p', 'q', 'r'))",
        "interaction(g, hit) + relevel(many, 'm07')",
        "I(ordered(g) > 'a') + ordered(k %% 4)",
    ],
)
def test_a_training_row_alone_predicts_to_its_fitted_value(d, term):
    fit = lm(f"y ~ {term}", d)
    for row in (0, 5, 17):
        same(fit.predict(d.loc[row].to_dict()), [fit.fitted[row]])


def test_new_data_needs_only_the_terms_columns_in_any_storage(d):
    d["g"] = pd.Categorical(d.g, ["c", "a", "b"], ordered=True)
    fit = lm(
        "y ~ C(g, poly) + I(g > 'c'):x + factor(k) + hit + I(w - mean(z)) + many - many",
        d,
        weights="z",
    )
    new = pd.DataFrame({"w": d.w, "hit": d.hit * 1, "k": d.k * 1.0, "x": d.x, "g": d.g.astype(str)})
    same(fit.predict(new), fit.fitted)
    same(fit.predict(new.astype({"g": "category", "k": "Int8"})), fit.fitted)
    with pytest.raises(DataError, match="no column named 'x'"):
        fit.predict(new.drop(columns="x"))
    with pytest.raises(DataError, match="'x' held numbers"):
        fit.predict(new.assign(x="4,5"))


def test_one_row_out_for_each_row_in(d):
    fit, new = lm("y ~ x + g", d), d[:3].assign(x=[1, None, 2]).set_axis(list("qqp"))
    bands = fit.predict(new, interval="confidence")
    assert list(bands.index) == list("qqp")
    assert bands.isna().sum(axis=1).tolist() == [0, 3, 0]
    assert fit.predict(d[:0]).empty


def test_counted_bins_stretch_and_given_ones_do_not(d):
    new = {"z": [-100.0, d.z.min(), 100.0, d.z.max()]}
    stretched = lm("y ~ cut(z, 4)", d).predict(new)
    assert (stretched[0], stretched[2]) == (stretched[1], stretched[3])
    assert lm("y ~ cut(z, c(0, 4, 9))", d).predict(new).isna().tolist() == [True, False] * 2


@pytest.mark.parametrize("factor", ["g", "many", "C(many, sum)"])
def test_an_unseen_level(d, factor):
    name = "g" if factor == "g" else "many"
    fit, new = lm(f"y ~ x * {factor}", d, weights="w"), {"x": 2.0, name: "other"}
    with pytest.raises(DataError, match="'other'"):
        fit.predict(new)
    assert fit.predict(new, new_levels="missing").isna().all()
    each = fit.predict(d.assign(x=2.0))
    same(fit.predict(new, new_levels="average"), [np.average(each, weights=d.w)])


def test_rows_that_a_collinear_fit_cannot_determine(d):
    d = d[~((d.g == "c") & d.hit)].assign(near=lambda d: d.x * 3 + 1e-9 * d.z)
    fit = lm("y ~ g * hit + x + near", d)
    same(fit.predict(d), fit.fitted)
    new = {"g": ["c", "a", "a", "a"], "hit": True, "x": [1, 1, 1, 1e9], "near": [3, 3, 3.001, 3e9]}
    with pytest.warns(RegressWarning, match="2 of these rows"):
        assert fit.predict(new).isna().tolist() == [True, False, True, False]
    assert fit.predict(new, aliased="zero").notna().all()


def test_intervals_are_rs(houses):
    fit = lm("price ~ livingArea + age + heating", houses)
    new = {"livingArea": 2000, "age": 10, "heating": "electric"}
    same(fit.predict(new, interval="prediction"), [[229327.5117, 94963.0032, 363692.0202]])
    with pytest.raises(ValueError, match="'confidence'"):
        fit.predict(new, interval="conf")
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit.predict(new, interval="confidence", level=95)


@pytest.mark.parametrize("trained_as", [int, float])
@pytest.mark.parametrize("term", ["factor(c)", "relevel(factor(c), 2)", "category"])
def test_a_numeric_level_is_matched_by_value(d, term, trained_as):
    d["c"] = ((d.k % 3 + 1) * 100_000).astype(trained_as)
    fit = lm(f"y ~ {term}", d.assign(category=d.c.astype("category")))
    expected = d.y[d.c == 100_000].mean()
    for values in ([100_000], [100_000.0, 0.5], [100_000.0, np.nan]):
        same(fit.predict({"c": values, "category": values}, new_levels="missing")[0], expected)


def test_a_row_as_a_series(d):
    fit = lm("y ~ x + g + hit", d)
    assert fit.predict(d.iloc[3]).to_dict() == pytest.approx({3: fit.fitted[3]})


def test_what_cannot_be_placed_on_the_training_scale_is_refused(d):
    d = d.assign(o=pd.Categorical(d.g, ordered=True), t=pd.to_timedelta(d.k, unit="h"))
    with pytest.raises(DataError, match="'zz' has no place"):
        lm("y ~ I(o > 'a')", d).predict({"o": "zz"})
    with pytest.raises(DataError, match="held durations"):
        lm("y ~ t", d).predict({"t": 2})


def test_update_refuses_what_it_would_get_wrong(d):
    with pytest.raises(DataError, match="Put them in a column"):
        lm("y ~ x", d, weights=d.w.to_numpy()).update(data=d[::-1])
    with pytest.raises(ValueError, match="Did you mean 'g'"):
        lm("y ~ x + g", d).update("~ . - G")


@pytest.mark.parametrize(("name", "inverse"), [("log", np.exp), ("np.log1p", np.expm1), ("I", abs)])
def test_predictions_in_the_original_units(d, name, inverse):
    fit = lm(f"{name}(y) ~ x", d)
    expected = inverse(fit.predict(d, interval="prediction"))
    same(fit.predict(d, interval="prediction", type="original"), expected)
    same(fit.augment(type="original")[".fitted"], expected.fit)


def test_the_square_of_an_interval_around_zero_starts_at_zero(d):
    fit = lm("sqrt(k) ~ I(k + z)", d)
    new = {"k": [-fit.coef.iloc[0] / fit.coef.iloc[1]], "z": 0.5}
    root = fit.predict(new, interval="prediction").iloc[0]
    assert root.lwr < 0 < root.upr
    found = fit.predict(new, interval="prediction", type="original").iloc[0]
    same(found, [root.fit**2, 0, max(root.lwr**2, root.upr**2)])


@pytest.mark.parametrize("response", ["log(y + 1)", "I(y / 2)", "log(y, 2)"])
def test_a_response_without_a_known_inverse_is_refused(d, response):
    with pytest.raises(DataError, match="cannot undo"):
        lm(f"{response} ~ x", d).predict(d, type="original")


def test_the_model_matrix_of_new_rows_gives_their_predictions(d):
    fit, new = lm("y ~ scale(x) * g + many", d), d[5:9].assign(x=[1, None, 3, 4], g=list("abbq"))
    matrix = fit.model_matrix(new, new_levels="average")
    assert matrix.index.equals(new.index)
    same(matrix.to_numpy() @ fit.coef, fit.predict(new, new_levels="average"))
    same(fit.model_matrix() @ fit.coef, fit.fitted)
    lazy = pytest.importorskip("polars").from_pandas(new).lazy()
    same(fit.model_matrix(lazy, new_levels="average").collect().to_numpy(), matrix)


def test_an_offset_as_an_argument(d):
    expected = glm("k ~ x + offset(log(z))", d, "poisson")
    same(glm("k ~ x", d, "poisson", offset="log(z)").predict(d), expected.fitted)
    by_values = glm("k ~ .", d[["k", "x"]], "poisson", offset=np.log(d.z)[::-1])
    same(by_values.predict(d.assign(**{".offset": np.log(d.z)})), expected.fitted)
    with pytest.raises(DataError, match=r"no column named '.offset'"):
        by_values.predict(d)
    same(compare(["y ~ x"], d, offset=d.z).table, compare(["y ~ x + offset(z)"], d).table)


def test_an_offset_given_as_an_argument_outlives_an_update(d, tmp_path):
    fit = lm("y ~ x", d, offset="w")
    fit.save(tmp_path / "fit.json")
    for each in (fit, load(tmp_path / "fit.json")):
        same(each.update("y ~ z", d).coef, lm("y ~ z + offset(w)", d).coef)
        same(each.update("~ . + z", d).coef, lm("y ~ x + z + offset(w)", d).coef)


def test_a_fit_without_residual_degrees_of_freedom_has_a_mean_but_no_bounds():
    found = lm("y ~ x", {"x": [0, 1], "y": [1, 3]}).predict({"x": 2}, interval="confidence")
    same(found, [[5, np.nan, np.nan]])
