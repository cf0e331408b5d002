"""A bar is never misread, and `i()` has fixest's columns."""

import numpy as np
import pytest
from conftest import same, same_fit
from panels import panel

import regress
from regress import DataError, FormulaError, RegressWarning, lm, model_matrix


@pytest.fixture
def p():
    return panel()


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ x + p | x + z", "write y ~ x | p ~ z."),
        ("y ~ g + firm | g + year + worker", "write y ~ g | firm ~ year + worker."),
        ("y ~ log(w) + p | . - p + z", "write y ~ log(w) | p ~ z."),
        ("y ~ x | p | z", "y ~ x | p ~ z"),
        ("y ~ p | z", "write y ~ x | d ~ z"),
        ("y ~ x | firm | (p ~ z) | firm", "without brackets"),
        ("y ~ x + [p ~ z]", "y ~ x | d ~ z"),
        ("y ~ x | p ~ z | firm", "instruments come last"),
        ("y ~ p ~ z", "y ~ 1 | d ~ z"),
        ("y ~ x + (1 | g)", "mixed models"),
        ("y ~ (1 | g)", "mixed models"),
        ("y ~ x + (x || g)", "mixed models"),
        ("y ~ x || g", "mixed models"),
        ("y ~ x | firm + (1 | g)", "mixed models"),
        ("y ~ x + (1 | g) | p ~ z", "mixed models"),
        ("y ~ x > 0 | z > 0", "inside I()"),
        ("y ~ x | firm:year", "state^year"),
        ("y ~ x | firm[x]", "i(firm, x)"),
        ("y ~ x + p | p ~ z", "named only here"),
        ("y ~ x | p ~ x", "too few instruments"),
        ("y ~ x | p ~ y", "the response cannot"),
        ("y ~ x | p ~ .", "before the first bar"),
        ("y ~ x | firm^w", "w holds fractions"),
        ("y ~ x | firm | 0 | worker", "pass cluster="),
        ("y ~ i(year, 2003)", "write ref = 2003"),
        ("y ~ x | frim", "Did you mean 'firm'"),
        ("y ~ i(year, treated, keep = 1)", "takes only"),
        ("y ~ i(year, treated, ref = 5)", "there is no level '5'"),
    ],
)
def test_refusals(p, formula, advice):
    with pytest.raises((FormulaError, DataError)) as caught:
        lm(formula, p)
    assert advice in str(caught.value)


def test_a_binary_column_could_have_been_meant_as_an_instrument(p):
    with pytest.warns(RegressWarning, match="is no instrument"):
        fit = lm("y ~ p | treated", p.replace({"treated": {True: "Yes", False: "No"}}))
    same_fit(fit, lm("y ~ p | factor(treated)", p))


def test_a_term_of_an_endogenous_column_is_pointed_out(p):
    with pytest.warns(RegressWarning, match="p is endogenous, yet"):
        lm("y ~ x + p:x | p ~ z", p)


def test_a_bar_inside_a_call_is_or(p):
    fit = lm("y ~ I(x > 0 | z > 0) | firm", p)
    same(fit.coef, lm("y ~ either | firm", p.eval("either = x > 0 or z > 0")).coef)


def test_a_dot_leaves_out_what_follows_the_bars(p):
    fit = lm("y ~ . | firm^year | p ~ z", p[["y", "x", "g", "firm", "year", "p", "z"]])
    assert list(fit.coef.index) == ["x", "gb", "gc", "p"]
    same_fit(lm("y ~ 0 + g | firm + firm", p), lm("y ~ g | firm", p))


@pytest.mark.parametrize("formula", ["treated ~ x | firm", "treated ~ x | p ~ z"])
def test_only_lm_takes_a_bar(p, formula):
    from sklearn.linear_model import Ridge

    from regress.sklearn import FormulaTransformer

    models = regress.glm, regress.ridge, regress.lasso, regress.elastic_net, regress.multinom
    for call in [
        *[lambda model=model: model(formula, p) for model in (*models, model_matrix)],
        lambda: regress.lasso(formula),
        lambda: regress.glm("treated ~ x", p).update(formula),
        lambda: regress.compare(["treated ~ x", formula], p, family="binomial"),
        lambda: regress.compare([(formula, Ridge())], p),
        lambda: FormulaTransformer(formula.removeprefix("treated ~")).fit(p),
    ]:
        with pytest.raises(FormulaError, match="only lm.. takes"):
            call()


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("i(g)", ["(Intercept)", "g::b", "g::c"]),
        ("i(g):x", ["(Intercept)", "g::a:x", "g::b:x", "g::c:x"]),
        ("0 + i(g)", ["g::a", "g::b", "g::c"]),
        ("0 + i(g, ref = 'b')", ["g::a", "g::c"]),
        ("i(g, x) + z", ["(Intercept)", "g::a:x", "g::b:x", "g::c:x", "z"]),
        ("0 + x + i(var = x, g, c('a', 'c'))", ["x", "g::b:x"]),
        ("0 + i(year - 2003, treated, ref = -2:1)", ["year - 2003::2:treated"]),
    ],
)
def test_the_names_of_indicators(p, terms, names):
    assert list(model_matrix(f"~ {terms}", p)) == names


def test_indicators_are_one_term_in_every_model(p):
    term = "i(year, treated, ref = 2003)"
    fit = lm(f"y ~ x + {term}", p)
    same(fit.model_matrix()["year::2005:treated"], (p.year == 2005) * p.treated)
    assert list(regress.anova(fit).index) == ["x", term, "Residuals"]
    assert fit.test(term).df == 4
    assert fit.update(f". ~ . - {term}").formula == "y ~ x"
    same(regress.glm(fit.formula, p, "gaussian").coef, fit.coef)
    with pytest.raises(DataError, match="has '2009'"):
        fit.predict(p.assign(year=2009))
    gaps = p.assign(
        year=p.year.mask(p.index < 30), treated=p.treated.astype("boolean").mask(p.index > 290)
    )
    filled = lm(fit.formula, gaps, missing="impute")
    assert list(filled.coef.index) == [*fit.coef.index, "year::NA:treated"]
    assert np.isfinite(filled.predict(gaps)).all()
