"""Two-stage least squares: its stages, its warnings and its refusals."""

import numpy as np
import pytest
from conftest import same, same_fit
from panels import panel

from regress import DataError, RegressWarning, anova, drop1, lm


@pytest.fixture
def p():
    return panel()


def test_the_second_stage_has_the_slopes_but_not_the_residuals(p):
    fit = lm("y ~ x | p ~ z + z2", p, weights="w")
    first = lm("p ~ x + z + z2", p, weights="w")
    same_fit(fit.first_stage["p"], first)
    second = lm("y ~ x + p", p.assign(p=first.fitted), weights="w")
    same(fit.coef, second.coef)
    same(fit.residuals, p.y - second.predict(p))
    same(fit.se, second.se * fit.sigma / second.sigma)
    same(fit.predict(p[["x", "p"]]), fit.fitted)


@pytest.mark.filterwarnings("ignore:the instruments are weak")
@pytest.mark.parametrize("options", [{"cluster": "worker"}, {"vcov": "HC3", "missing": "impute"}])
def test_each_first_stage_is_a_fit_with_the_same_rows_and_covariance(p, options):
    p.loc[:5, "y"], p.loc[10:15, "p"] = np.nan, np.nan
    fit = lm("y ~ x | firm | scale(p) + treated:x ~ z * z2 + g", p, **options)
    assert list(fit.first_stage) == ["scale(p)", "x:treatedTRUE"]
    for name, first in fit.first_stage.items():
        assert first.nobs == fit.nobs
        same(first.fitted + first.residuals, fit.model_matrix()[name])
        test = first.test("z", "z2", "g", "z:z2")
        same(fit.iv_tests.loc[f"Weak instruments ({name})"][2:], [test.statistic, test.p_value])


def test_weak_instruments(p):
    with pytest.warns(RegressWarning, match="instruments are weak: the first-stage F of 'p'"):
        fit = lm("y ~ x | p ~ w", p)
    assert "Warning: the instruments are weak" in str(fit.summary())
    with pytest.warns(RegressWarning, match="instruments are weak"):
        lm("y ~ x | p ~ factor(k)", p.assign(k=p.index % 15), cluster="firm")
    twins = p.assign(q=p.p + np.random.default_rng(0).normal(size=len(p)))
    with pytest.warns(RegressWarning, match="barely tell the endogenous columns apart"):
        lm("y ~ x | p + q ~ z + z2", twins)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ 1 | p + x ~ z", "1 for 2 endogenous columns.$"),
        ("y ~ x | g ~ z", "1 for 2 endogenous columns"),
        ("y ~ x | worker | p ~ treated", "0 for 1 endogenous column. Of the 1 given.*absorbed"),
        ("y ~ 1 | firm | p + x ~ z + I(z + firm)", "1 for 2"),
        ("y ~ x | p ~ I(2 * x)", "0 for 1"),
        ("y ~ x | p ~ useless", "predict nothing"),
    ],
)
def test_too_few_instruments(p, formula, message):
    p["useless"] = lm("z ~ x + p", p).residuals
    with pytest.raises(DataError, match=f"too few instruments.*{message}"):
        lm(formula, p)


def test_collinear_columns_are_aliased_and_spare_instruments_are_not_counted(p):
    fit = lm("y ~ x + I(2 * x) | worker | p + treated ~ z + z2 + I(z - z2)", p)
    want = lm("y ~ x | worker | p ~ z + z2", p)
    same(fit.coef.dropna(), want.coef)
    same(fit.iv_tests, want.iv_tests)


def test_an_endogenous_column_is_never_its_own_instrument(p):
    fit = lm("y ~ g * treated | policy ~ z", p.assign(policy=1 * (p.treated & (p.g == "b"))))
    same(fit.coef, [*lm("y ~ g * treated", p).coef, np.nan])


def test_tables_of_terms_are_wald_tests(p):
    fit = lm("y ~ x + g | p ~ z", p)
    want = fit.test("g").statistic
    same(
        [drop1(fit).F["g"], anova(fit, type=2).F["g"], anova(fit.update("~ . - g"), fit).F[2]],
        [want] * 3,
    )


def test_sargans_test_keeps_its_size_in_a_short_panel():
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(200):
        z, z2, shock, noise = rng.normal(size=(4, 200))
        data = {
            "z": z,
            "z2": z2,
            "p": z + z2 + shock,
            "y": shock + noise,
            "id": np.arange(200) // 2,
        }
        rejected += lm("y ~ 1 | id | p ~ z + z2", data).iv_tests["p-value"]["Sargan"] < 0.05
    assert 3 <= rejected <= 18
