"""`fit.test`, against the F tests of nested fits and the delta method by hand."""

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import DataError, FormulaError, anova, glm, lm


@pytest.mark.parametrize("units", [1, 1e-8, 1e9])
def test_linear_restrictions_give_the_f_test_of_the_smaller_model(d, units):
    d["k"] = d.k * units
    fit, smaller = lm("y ~ x + z + k + g", d), lm("y ~ I(x + z) + offset(z) + g", d)
    statistic = (smaller.deviance - fit.deviance) / 2 / fit.sigma**2
    for hypotheses in [
        ("z = x + 1", "k = 0"),
        ("z - x == 1", "k", "2*z = 2*x + 2 + k"),
        ["z - 1 = x = x + k"],
    ]:
        found = fit.test(*hypotheses)
        same([found.statistic, found.df, found.df_residual], [statistic, 2, 194], rtol=1e-6)


def test_awkward_names_and_terms(d):
    d["g"] = d.g.replace({"b": "b c"})
    fit = lm("y ~ log(z) * x + g + I(x^2)", d)
    found = fit.test("-log(z):x + I(x^2) = (Intercept) - `gb c`").estimates["estimate"]
    same(found, [fit.coef @ np.array([-1, 0, 0, 1, 0, 1, -1])])
    same(fit.test("g").p_value, anova(fit, type=2).loc["g", "Pr(>F)"])
    for typed, hint in (
        ("gC = 0", "'gc'"),
        ("`gb d` = 0", "`gb c`"),
        ("g = 0", "a term"),
        ("1 = 1", "any coef"),
    ):
        with pytest.raises(FormulaError, match=hint):
            fit.test(typed)


def test_a_nonlinear_restriction_goes_by_the_delta_method(d):
    fit = glm("hit ~ x + z", d, vcov="HC0")
    (_, x, z), found = fit.coef, fit.test("exp(x) / z^2 = 3")
    slopes = np.array([0, np.exp(x) / z**2, -2 * np.exp(x) / z**3])
    value, variance = np.exp(x) / z**2 - 3, slopes @ fit.vcov() @ slopes
    same(found.estimates.iloc[0, 1:3], [value, variance**0.5])
    same([found.statistic, found.df_residual], [value**2 / variance, np.inf])
    with pytest.raises(DataError, match="undefined"):
        fit.test("log(-x) = 0")


def test_what_the_fit_cannot_determine_is_refused(d):
    fit = lm("y ~ x + z + both", d.assign(both=d.x + d.z))
    for typed in "x = 0", "both", "x = z + both":
        with pytest.raises(DataError, match="cannot determine"):
            fit.test(typed)
    same(fit.test("x + both = 2").statistic, lm("y ~ x + z", d).test("x = 2").statistic)
    with pytest.raises(DataError, match="contradict"):
        lm("y ~ x", d).test("x = 0", "x = 1")
    with pytest.raises(DataError, match="too few clusters"):
        lm("y ~ x + z + k", d, cluster="g").test("x", "z", "k")


def test_a_term_with_an_empty_cell_is_tested_as_far_as_it_can_be(d):
    for cell in ("a", False), ("c", True):
        fit = lm("y ~ g * hit", d[(d.g != cell[0]) | (d.hit != cell[1])])
        found = fit.test("g:hit")
        same([found.df, found.statistic], anova(fit).loc["g:hit", ["Df", "F value"]])


def test_tables_print_as_those_of_r_and_are_frames(houses):
    table = anova(lm("price ~ livingArea + age + heating * new", houses))
    assert str(table).splitlines()[7:10] == [
        "new            1 4.4747e+10 4.4747e+10    9.6086  0.001968 ** ",
        "heating:new    2 2.1812e+08 1.0906e+08    0.0234  0.976854    ",
        "Residuals   1720 8.0101e+12 4.6570e+09                        ",
    ]
    assert isinstance(table, pd.DataFrame)
    assert type(table.round(2)) is pd.DataFrame
    assert (
        "&lt;b&gt;"
        in anova(lm("price ~ `<b>`", houses.rename(columns={"age": "<b>"})))._repr_html_()
    )


@pytest.mark.parametrize(
    ("call", "ours"),
    [
        (lambda d: lm("y ~ x", d, **{"na.action": "na.omit"}), 'missing="drop"'),
        (lambda d: lm("y ~ x", d, cov_type="HC1"), 'vcov="HC1"'),
        (lambda d: lm("y ~ x", d).params, "fit.coef"),
        (lambda d: lm("y ~ x", d).fit(), "already fitted"),
        (lambda d: glm("hit ~ x", d, "binomial(link=probit)"), 'family="binomial", link="probit"'),
        (lambda d: glm("k ~ x", d, "poisson()"), 'family="poisson".'),
    ],
)
def test_the_names_of_r_and_statsmodels_get_ours(d, call, ours):
    with pytest.raises((TypeError, AttributeError, ValueError), match=ours):
        call(d)
