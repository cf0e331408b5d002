"""What R's recorded answers do not cover: refusals, identities, and the penalised fits."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit, simulated

from regress import (
    DataError,
    RegressWarning,
    anova,
    cross_validate,
    glm,
    lasso,
    lm,
    model_matrix,
    ridge,
    step,
    vif,
)


@pytest.mark.parametrize(
    "formula", ["y ~ g * hit * x", "y ~ g / hit + z", "y ~ 0 + g + hit", "y ~ x + g:x"]
)
def test_type_3_is_dropping_each_terms_columns_under_sum_contrasts(d, formula):
    contrasts = {name: "sum" for name in ("g", "hit") if name in formula}
    summed = lm(formula, d, contrasts=contrasts)
    matrix = model_matrix(formula, d, contrasts=contrasts).to_numpy()
    losses = [
        np.linalg.lstsq(np.delete(matrix, span, axis=1), d.y, rcond=None)[1][0] - summed.deviance
        for span in summed.design.layout.spans.values()
    ]
    for kind in ("treatment", "helmert"):
        fit = lm(formula, d, contrasts=dict.fromkeys(contrasts, kind))
        same(anova(fit, type=3)["Sum Sq"][:-1], losses, rtol=1e-7)


def test_anova_refuses_different_rows_even_if_equally_many(d):
    d.loc[[0, 1], "y"] = 50.0
    d.loc[0, "x"] = d.loc[1, "z"] = np.nan
    for other in (lm("y ~ z", d), lm("y ~ x + z", d), lm("y ~ x", d.assign(y=d.y + 1))):
        with pytest.raises(DataError, match="different rows"):
            anova(lm("y ~ x", d), other)
    d["y"] = d.index % 2
    with pytest.raises(DataError, match="different rows"):
        anova(lm("y ~ k", d[:100]), lm("y ~ k + w", d[100:]))


def test_aliased_fits_have_no_vif_or_type_3(d):
    fit = lm("y ~ x + I(2 * x)", d)
    for table in (vif, lambda fit: anova(fit, type=3)):
        with pytest.raises(DataError, match=r"I\(2 \* x\)"):
            table(fit)


def test_step_keeps_its_rows_its_lower_scope_and_marginality(d):
    d.loc[::4, "w"] = np.nan
    chosen = step(lm("y ~ x + z + w + k", d), scope={"lower": "~ k"})
    assert chosen.formula == "y ~ x + z + k"
    same_fit(chosen, lm(chosen.formula, d.dropna()))
    assert chosen.residuals.index.equals(d.dropna().index)
    with pytest.warns(RegressWarning, match="150 rows"):
        assert step(lm("y ~ x", d), "~ . + w + z").nobs == 150
    assert step(lm("I(x * z + y / 999) ~ x * z", d)).rank == 4


def test_clusters_line_up_with_dropped_rows(d):
    d.loc[::6, "x"] = d.loc[::6, "many"] = np.nan
    expected = lm("y ~ x + g", d.dropna()).vcov(cluster="many")
    fit = lm("y ~ x + g", d)
    same(fit.vcov(cluster="many"), expected)
    same(fit.vcov("HC1", d.many.to_numpy()), expected)
    same(fit.vcov("HC1", d.many.dropna()), expected)
    same(lm("y ~ x + g", d, subset="!is.na(x)").vcov("HC1", d.many.to_numpy()), expected)
    assert "HC1, clustered by many (20 clusters)" in str(fit.summary(cluster="many"))
    with pytest.raises(DataError, match="cluster is missing in rows 0, 6"):
        lm("y ~ g", d).vcov(cluster="many")


def test_hc3_is_the_jackknife_even_on_ill_conditioned_columns(d):
    d = d[:40].assign(year=d.z + 2000)
    fit = lm("y ~ year + I(year^2)", d, tol=1e-12)
    moves = [lm(fit.formula, d.drop(row), tol=1e-12).coef - fit.coef for row in d.index]
    same(np.diag(fit.vcov("HC3")), np.square(moves).sum(axis=0), rtol=1e-6)


def test_broom_tables(d):
    d.loc[3, "x"] = np.nan
    fit = lm("log(y) ~ x + g", d)
    same(fit.tidy().iloc[:, 1:], fit.summary().coefficients)
    assert fit.glance().loc[0, ["AIC", "df", "nobs"]].tolist() == [fit.aic, 3, 199]
    rows = fit.augment()
    assert rows[["y", "x", "g"]].equals(d.dropna()[["y", "x", "g"]])
    same(rows[".fitted"] + rows[".resid"], np.log(rows.y))
    same(rows[".hat"].sum(), fit.rank)


def test_glm_on_many_blocks_and_codes(small_blocks):
    d = simulated(8000)
    spelt_out = model_matrix("~ x + many", d).iloc[:, 1:].assign(hit=d.hit)
    expected = glm("hit ~ .", spelt_out)
    small_blocks(1000)
    fit = glm("hit ~ x + many", d)
    same_fit(fit, expected)
    assert fit.iterations == expected.iterations
    same(fit.predict(d, type="link"), np.log(fit.fitted / (1 - fit.fitted)), atol=1e-9)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_names_its_terms(d, link):
    with pytest.raises(DataError, match="complete separation.* by x,"):
        glm("I(x > 4) ~ x + z", d, link=link)
    with pytest.warns(RegressWarning, match="separation by g: .*'gc'"):
        fit = glm("I(hit & g != 'c') ~ x + g", d, link=link)
    assert "no finite estimates" in str(fit.summary())
    same(fit.coef[:3], glm("hit ~ x + g", d[d.g != "c"], link=link).coef, rtol=1e-3)


def test_what_is_not_complete_separation(d):
    with pytest.warns(RegressWarning, match="separation by g"):
        saturated = glm("n ~ g", {"g": list("abc"), "n": [0, 5, 9]}, "poisson")
    same(saturated.fitted, [0, 5, 9], atol=1e-8)
    far_out = glm("y ~ x", {"x": [*range(10), 1e4], "y": [0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1]})
    assert len(far_out.summary().notes) == 1
    with pytest.raises(DataError, match="never varies"):
        glm("I(0 * x) ~ x", d)


def test_a_separated_fold_does_not_lose_the_table():
    data = {"x": list(range(12)), "y": [0] * 5 + [1, 0] + [1] * 5}
    assert cross_validate(
        [glm("y ~ x", data)], data, folds="loo", metric="zero_one"
    ).table.Validation.iloc[0] == pytest.approx(2 / 12)


def test_the_lasso_path_among_collinear_columns(houses):
    pytest.importorskip("sklearn")
    path = lasso("price ~ .^2", houses, 100).path[::9]
    x = model_matrix("price ~ .^2", houses)
    scales = x.std(ddof=0)
    pull = (
        (houses.price.to_numpy() - path @ x.T) @ x.loc[:, scales > 0] / len(x) / scales[scales > 0]
    )
    same(pull.abs().max(axis=1), path.index, rtol=1e-5)


def test_a_fit_that_has_not_converged_is_no_result(d, monkeypatch):
    monkeypatch.setattr("regress.models.glm.irls.MAX_ITERATIONS", 2)
    monkeypatch.setattr("regress.models.glm.maximum._R_ITERATIONS", 2)
    with pytest.raises(DataError, match="did not converge"):
        glm("hit ~ x", d)


@pytest.mark.parametrize(
    ("formula", "family", "cause"),
    [
        ("y ~ x", "binomial", "0 and 1"),
        ("g ~ x", "binomial", "more than two classes"),
        ("I(k - 5) ~ x", "poisson", "counts from 0"),
        ("I(k - 1) ~ x", "Gamma", "above 0"),
        ("y ~ x", "normal", "'gaussian'"),
    ],
)
def test_a_response_outside_the_family(d, formula, family, cause):
    with pytest.raises(ValueError, match=cause):
        glm(formula, d, family)


def test_a_verb_that_does_not_apply_says_so(d):
    shrunk, logit = ridge("y ~ x + z", d), glm("hit ~ x", d)
    for ask in (
        lambda: shrunk.se,
        lambda: shrunk.confint(),
        lambda: shrunk.predict(d, interval="confidence"),
        lambda: anova(shrunk),
        lambda: step(shrunk),
        lambda: logit.r_squared,
        lambda: logit.predict(d, interval="prediction"),
    ):
        with pytest.raises(ValueError, match="does not apply"):
            ask()


@pytest.mark.parametrize("seed", range(12))
def test_penalised_fits_are_at_their_minimum(seed):
    pytest.importorskip("sklearn")
    rng = np.random.default_rng(seed)
    rows = [15, 80][seed % 2]
    x = rng.normal(size=(rows, 25)) + rng.normal(size=(rows, 1)) * seed
    x[:, 3], x[:, 4], x[:, 5] = 0.1, x[:, 0], x[:, 1] - x[:, 2]
    y, w = x[:, :3].sum(axis=1) + rng.normal(size=rows), rng.uniform(0, 2, rows)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    centred = x - np.average(x, axis=0, weights=w)
    scales = np.sqrt(np.average(centred**2, axis=0, weights=w))
    varying, penalty = np.arange(25) != 3, 10.0 ** rng.uniform(-3, 0)
    for method in (ridge, lasso):
        fit = method("y ~ .", data, penalty, weights=w)
        slopes = (fit.coef.to_numpy()[1:] * scales)[varying]
        pull = (w * fit.residuals.to_numpy() @ centred)[varying] / w.sum() / scales[varying]
        assert fit.coef["x3"] == 0
        same(np.average(fit.residuals, weights=w), 0, atol=1e-9)
        if method is ridge:
            same(pull, penalty * slopes, atol=1e-9)
        else:
            same(pull[slopes != 0], penalty * np.sign(slopes[slopes != 0]), atol=1e-6)
            assert abs(pull).max() <= penalty + 1e-6


@pytest.mark.parametrize("method", [ridge, lasso])
def test_the_penalty_is_chosen_by_refitting_each_fold(d, method):
    pytest.importorskip("sklearn")
    d["fold"], formula = np.arange(len(d)) % 4, "y ~ x + z + k + w + g"
    best, cautious = (method(formula, d, rule, folds="fold") for rule in ("cv", "1se"))
    errors = [
        (d.y - method(formula, d[d.fold != f], best.penalty).predict(d))[d.fold == f]
        for f in range(4)
    ]
    same(min(best.tuning.errors), np.mean(pd.concat(errors) ** 2), rtol=1e-7)
    same(best.path.loc[best.penalty], best.coef, rtol=1e-7)
    assert cautious.penalty > best.penalty
    same(method(formula, d, 0).coef, lm(formula, d).coef, rtol=1e-7)
    assert "fold" not in method("y ~ .", d[["y", "x", "fold"]], folds="fold").coef
    assert "Pr(" not in str(best.summary())
