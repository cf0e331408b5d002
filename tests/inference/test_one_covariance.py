"""A fit's own covariance: by hand, through every verb, and how often its intervals cover."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import same, simulated, sources

from regress import (
    DataError,
    RegressWarning,
    anova,
    coef_table,
    compare,
    drop1,
    glm,
    lm,
    load,
    model_matrix,
    multinom,
    ridge,
    step,
)

FORMULA = "y ~ x + z + g"
CHOICES = [{"vcov": "HC3"}, {"cluster": "many"}, {"cluster": ["many", "k"]}, {"vcov": "NW"}]


def by_hand(fit, data, weights_of_pairs, w=1):
    x = model_matrix(fit.formula, data).to_numpy()
    scores = x * (w * fit.residuals).to_numpy()[:, None]
    bread = np.linalg.inv(x.T @ (x * np.reshape(w, (-1, 1))))
    return bread @ scores.T @ weights_of_pairs @ scores @ bread


def sharing(*labels):
    cells = pd.MultiIndex.from_arrays(labels).factorize()[0]
    return (cells[:, None] == cells) * (cells.max() + 1) / cells.max()


@pytest.mark.parametrize("seed", range(6))
def test_two_way_clusters(seed, small_blocks, tmp_path):
    small_blocks(32)
    d = simulated(120, seed).assign(year=lambda d: d.k % [3, 11][seed % 2] * 1.5)
    fit = lm(FORMULA, d, weights="w", cluster=["many", "year"])
    pairs = sharing(d.many) + sharing(d.year) - sharing(d.many, d.year)
    values, vectors = np.linalg.eigh(by_hand(fit, d, pairs, d.w) * 119 / 115)
    same(fit.vcov(), vectors * np.maximum(values, 0) @ vectors.T, rtol=1e-7)
    assert fit.summary().f_statistic.denominator_df == d.year.nunique() - 1
    same(fit.update(cluster=[d.many, d.year.to_numpy()]).se, fit.se)
    same(fit.update(data=sources(d, tmp_path)[seed % 3]).se, fit.se)


@pytest.mark.parametrize("lags", [None, 0, 3, 70])
@pytest.mark.parametrize("units", [1, 4])
def test_newey_west_pairs_rows_by_their_distance_in_time_within_a_unit(d, lags, units):
    d = d.assign(t=2 * (d.index // units), u=d.index % units).sample(frac=0.8, random_state=0)
    d["x"] = d.x.where(d.k > 3)
    fit = lm(FORMULA, d, time="t", unit="u", vcov="NW", lags=lags, subset="z > 1.5")
    used, width = d.loc[fit.residuals.index], 1 + (4 if lags is None else lags)
    t, u = used.t.to_numpy() / 2, used.u.to_numpy()
    pairs = np.maximum(1 - abs(t[:, None] - t) / width, 0) * (u[:, None] == u)
    same(fit.vcov(), by_hand(fit, used, pairs) * fit.nobs / fit.df_residual, rtol=1e-7)


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_every_verb_reads_the_same_covariance(d, choice, tmp_path):
    d["t"] = d.index
    fit = lm(FORMULA, d, time="t", **choice)
    se, p = fit.se["x"], fit.p_values["x"]
    assert abs(se / lm(FORMULA, d).se["x"] - 1) > 0.005
    fit.save(tmp_path / "fit.json")
    bounds, origin = fit.confint().loc["x"], {"x": 0, "z": 0, "g": "a"}
    for each in (
        fit,
        load(tmp_path / "fit.json"),
        pickle.loads(pickle.dumps(fit)),
        fit.update(data=d),
        step(fit),
    ):
        same(each.summary().coefficients.loc["x"].iloc[[1, 3]], [se, p])
        same(each.tidy(conf_int=True).iloc[1, [2, 5, 6]], [se, *bounds])
        same(each.predict(origin, interval="confidence").iloc[0, 1:], fit.confint().iloc[0])
        same(np.log(each.test("x = 0").p_value), np.log(p))
        same(coef_table(each).estimates["std.error"], fit.se)
    same(fit.slopes("x").iloc[0, [3, 6, 7]], [se, *bounds])
    statistic = fit.test("g").statistic
    for table in anova(fit), anova(fit, type=2), anova(fit, type=3), drop1(fit):
        same(table.loc["g", "F"], statistic)
    same(anova(lm("y ~ x + z", d), fit).loc[2, "F"], statistic)
    same(fit.pairs("g")["std.error"][0], fit.se["gb"])
    same(fit.vcov("classical"), lm(FORMULA, d).vcov())
    (trained,) = compare([fit], d).fits.values()
    assert trained.summary().notes[0][:30] == fit.summary().notes[0][:30]


def test_multinom_has_the_robust_errors_of_the_logit(d):
    for choice in {"vcov": "HC1"}, {"cluster": "many"}:
        fit, logit = (model("hit ~ x + g", d, weights="w", **choice) for model in (multinom, glm))
        same(fit.se.iloc[0], logit.se, rtol=1e-4)
        same(fit.test("g").statistic, logit.test("g").statistic, rtol=1e-3)


def test_faults_in_the_choice_are_raised_by_the_fit(d):
    d["gap"], d["one"], d["t"] = d.many.where(d.index != 7), 1, d.index // 2
    for choice, message in [
        ({"cluster": "gap"}, "missing in row 7"),
        ({"cluster": ["many", "one"]}, "two clusters"),
        ({"cluster": ["many", "g", "k"]}, "list of two"),
        ({"vcov": "NW"}, "needs time="),
        ({"vcov": "NW", "time": "t"}, "repeated"),
        ({"vcov": "HC1", "lags": 2}, "belongs to"),
    ]:
        with pytest.raises(ValueError, match=message):
            lm(FORMULA, d, **choice)
    with pytest.raises(DataError, match="Put them in a column"):
        lm(FORMULA, d, cluster=d.many.to_numpy()).update(data=d[::-1])
    with pytest.raises(TypeError, match="does not apply"):
        ridge(FORMULA, d, 1).update(vcov="HC1")
    with pytest.warns(RegressWarning, match="leverage 1"):
        lm("y ~ x + I(t == 0 & k == k0)", d, vcov="HC1", env={"k0": int(d.k[0])}).summary()


def persistent(rng, size):
    return pd.Series(rng.normal(size=size)).ewm(alpha=0.5, adjust=False).mean().to_numpy()


@pytest.mark.parametrize("errors", ["clustered", "serial", "unequal", "slopes"])
def test_intervals_cover_95_times_in_100(errors):
    rng, size, covered, naive = np.random.default_rng(0), 1000, [], []
    for _ in range(400):
        t, x, noise = np.arange(size), *rng.normal(size=(2, size))
        if errors == "slopes":
            chance = 1 / (1 + np.exp(-x - 0.3 * x**2))
            truth = np.mean(chance * (1 - chance) * (1 + 0.6 * x))
            found = glm("y ~ poly(x, 2)", {"x": x, "y": rng.random(size) < chance}).slopes()
            covered.append(found["conf.low"][0] < truth < found["conf.high"][0])
            continue
        if errors == "clustered":
            x, noise = np.array([x, noise]) + rng.normal(size=(2, 100))[:, t // 10]
        elif errors == "serial":
            x, noise = persistent(rng, size), persistent(rng, size)
        choice = {
            "clustered": {"cluster": "g"},
            "serial": {"vcov": "NW"},
            "unequal": {"vcov": "HC3"},
        }
        data = {"x": x, "y": noise * (x if errors == "unequal" else 1), "t": t, "g": t // 10}
        fit = lm("y ~ x", data, time="t", **choice[errors])
        covered.append(fit.p_values["x"] > 0.05)
        naive.append(np.prod(fit.confint(vcov="classical").loc["x"]) < 0)
    assert 0.92 <= np.mean(covered) <= 0.975
    assert not naive or np.mean(naive) < np.mean(covered) - 0.02


def test_two_way_errors_survive_a_column_in_tiny_units(d):
    d["t"] = d.index % 12
    tiny, tinier = (
        lm("y ~ x + z + factor(t)", d.assign(z=d.z * units), cluster=["many", "t"])
        for units in (1e-9, 1e-13)
    )
    assert tiny.summary().notes[0].endswith("made positive")
    same(tiny.se["x"], tinier.se["x"], rtol=1e-6)
