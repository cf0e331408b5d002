"""New rows, and fits that are saved or sent elsewhere."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import DataError, RegressWarning, anova, glm, lm, load, ridge, step

SAVED = Path(__file__).parent / "saved"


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


FITS = {
    "lm": lambda d: lm("log(y) ~ poly(x, 2) * g + cut(z, c(0, 4, Inf)) + ns(w, 2)", d, weights=d.w),
    "tiny": lambda d: lm("y ~ . - 1", d[["y", "x", "z"]][:6]),
    "wide": lambda d: lm("y ~ x + z + w", d[:3]),
    "glm": lambda d: glm("factor(hit) ~ x + C(g, sum) + offset(z / 9)", d, link="probit"),
    "ridge": lambda d: ridge("y ~ scale(x) + many", d),
}


@pytest.mark.parametrize("kind", FITS)
def test_a_saved_or_pickled_fit_says_the_same(d, kind, tmp_path):
    fit = FITS[kind](d)
    fit.save(tmp_path / "fit.json")
    options = {"aliased": "zero", "interval": None if kind == "ridge" else "confidence"}
    for other in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(other.summary()) == str(fit.summary())
        same(other.predict(d, **options), fit.predict(d, **options))
    assert [path.name for path in tmp_path.iterdir()] == ["fit.json"]


@pytest.mark.parametrize("name", ["lm", "glm", "ridge"])
def test_files_of_version_1_still_load(name):
    expected = json.loads((SAVED / "expected.json").read_text())
    fit = load(SAVED / f"{name}-version-1.json")
    assert str(fit.summary()) == expected[name]["summary"]
    same(fit.predict(expected["rows"]), expected[name]["predictions"])


def test_a_file_loads_in_a_new_process_and_holds_no_rows(d, tmp_path):
    fit, path = lm("y ~ f(x, k0) + g", d, env={"f": np.maximum, "k0": 3}), tmp_path / "fit.json"
    fit.save(path)
    assert not any(repr(value) in path.read_text() for value in [*d.x.tolist(), *d.y.tolist()])
    with pytest.raises(DataError, match="env="):
        load(path)
    code = (
        f"import numpy, regress; fit = regress.load({str(path)!r}, env={{'f': numpy.maximum}});"
        "print(fit.predict({'x': 1, 'g': 'b'})[0])"
    )
    same(
        [float(subprocess.check_output([sys.executable, "-c", code]))],
        fit.predict({"x": 1, "g": "b"}),
    )


def test_a_loaded_fit_works_from_its_triangle_and_refuses_the_rest(d, tmp_path):
    fit = lm("y ~ x + g + k", d)
    fit.save(tmp_path / "fit.json")
    loaded = load(tmp_path / "fit.json")
    same(anova(loaded, type=3), anova(fit, type=3))
    same(step(loaded).coef, step(fit).coef)
    same(loaded.update(data=d).residuals, fit.residuals)
    for ask in (
        lambda: loaded.residuals,
        loaded.influence,
        lambda: loaded.vcov("HC1"),
        loaded.update,
    ):
        with pytest.raises(DataError, match="loaded fit"):
            ask()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[1, 2]", "not a fit"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer"),
        (lambda text: text.replace('"triangle"', '"square"'), "damaged"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, spoil, cause):
    (tmp_path / "bad.json").write_text(spoil((SAVED / "lm-version-1.json").read_text()))
    with pytest.raises(DataError, match=cause):
        load(tmp_path / "bad.json")


def test_a_failed_save_leaves_the_earlier_file(d, tmp_path, monkeypatch):
    (tmp_path / "fit.json").write_text("earlier")

    def full_disk(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        lm("y ~ x", d).save(tmp_path / "fit.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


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
