"""The negative binomial family. The numbers for the houses are those of R's MASS 7.3."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit, sources
from scipy import optimize, stats

from regress import RegressWarning, anova, glm, load

FORMULA = "age ~ rooms + new + offset(log(bedrooms))"


def test_a_weighted_fit_with_an_offset_is_that_of_glm_nb(houses, tmp_path):
    houses = houses[houses.bathrooms > 0]
    fit = glm(FORMULA, houses, "negative_binomial", weights="bathrooms")
    same(fit.coef, [-0.6201255434, -0.1000287796, 3.4603568807], rtol=1e-5)
    same(fit.se, [0.117731536974, 0.006919484086, 0.101262172907], rtol=1e-5)
    figures = [fit.theta, fit.aic, fit.deviance, fit.null_deviance]
    same(figures, [1.254982787, 26713.52723, 3716.389071, 5076.516090], rtol=1e-6)
    same(fit.pearson_residuals[:2], [1.112565776, -1.733117595], rtol=1e-5)
    same(fit.confint(method="wald").loc["newNo"], [3.2618866688, 3.6588270926], rtol=1e-5)
    same(anova(fit.update("~ . - rooms"), fit).loc[2, "LR stat."], 206.1399593, rtol=1e-7)
    assert "Theta:  1.2550 \n          Std. Err.:  0.0322" in str(fit.summary())
    fit.save(tmp_path / "fit.json")
    assert str(load(tmp_path / "fit.json").summary()) == str(fit.summary())


def test_another_link_and_a_given_theta(houses):
    fit = glm("age ~ new", houses, "negative_binomial", "sqrt")
    same([*fit.coef, fit.theta], [0.8748897638, 4.5335634458, 1.3546662994], rtol=1e-5)
    fit = glm("age ~ rooms", houses, "negative_binomial", theta=2)
    same([*fit.coef, fit.aic], [3.592369123, -0.03791189813, 15335.20554], rtol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_no_theta_and_coefficients_nearby_are_more_likely(seed):
    rng = np.random.default_rng(seed)
    theta, x = [0.05, 1, 30][seed % 3], np.sort(rng.normal(size=[40, 400][seed % 2]))
    y = rng.negative_binomial(theta, theta / (theta + np.exp(x + seed)))
    y[-1] += 20
    fit = glm("y ~ x", pd.DataFrame({"x": x, "y": y}), "negative_binomial")

    def loss(at):
        size, mean = np.exp(at[2]), np.exp(at[0] + at[1] * x)
        return -stats.nbinom.logpmf(y, size, size / (size + mean)).sum()

    best = [*fit.coef, np.log(fit.theta)]
    same(-fit.loglik, loss(best), rtol=1e-8)
    assert optimize.minimize(loss, best, method="Nelder-Mead").fun > -fit.loglik - 1e-6


def test_counts_that_vary_too_little_give_the_poisson_fit(houses):
    with pytest.warns(RegressWarning, match="theta is infinite"):
        fit = glm("rooms ~ bedrooms", houses, "negative_binomial")
    assert fit.theta == np.inf
    same_fit(fit, glm("rooms ~ bedrooms", houses, "poisson"))


def test_a_stream_gives_the_same_fit(d, tmp_path):
    fit, stream = glm("k ~ x", d, "negative_binomial"), sources(d, tmp_path)[0]
    same_fit(glm("k ~ x", stream, "negative_binomial"), fit, rtol=1e-6)


def test_one_huge_count_does_not_hide_the_spread_of_the_others():
    y = [0, 0, 0, 1, 0, 12, 0, 25, 3, 0, 0, 9, 1, 0, 18, 0, 2, 0, 7, 0, 200_000]
    fit = glm("y ~ offset(log(e))", {"y": y, "e": [1] * 20 + [50_000]}, "negative_binomial")
    same([fit.theta, fit.loglik, *fit.se], [0.234, -55.78, 0.464], rtol=3e-3)


def test_exposures_of_very_different_sizes():
    rng = np.random.default_rng(62)
    e, x = 5 * np.exp(3 * rng.normal(size=30)), rng.normal(size=30)
    data = {"e": e, "x": x, "y": rng.negative_binomial(2, 2 / (2 + e))}
    fit = glm("y ~ x + offset(log(e))", data, "negative_binomial")
    same([fit.theta, *fit.coef], [2.8639, 0.21525, -0.15777], rtol=1e-4)
