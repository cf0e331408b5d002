"""Degrees of freedom of robust tests, and covariances that are only rounding error."""

import numpy as np
import pytest
from conftest import same
from scipy import stats

from regress import RegressWarning, anova, glm, lm


def test_clustered_tests_and_intervals_have_one_df_fewer_than_clusters(d):
    fit = lm("y ~ x + w", d.assign(c=d.k % 6))
    summary = fit.summary(cluster="c")
    estimates, errors, statistics, p_values = summary.coefficients.to_numpy().T
    same(p_values, 2 * stats.t.sf(abs(statistics), 5))
    same(fit.confint(cluster="c")["97.5 %"], estimates + stats.t.ppf(0.975, 5) * errors)
    test = summary.f_statistic
    same([test.denominator_df, test.p_value], [5, stats.f.sf(test.value, 2, 5)])
    assert fit.summary("HC1").f_statistic.denominator_df == 197


@pytest.mark.parametrize("options", [{"vcov": "HC0"}, {"cluster": "many"}])
@pytest.mark.parametrize("family", ["poisson", "quasipoisson", "Gamma"])
def test_a_robust_glm_has_z_tests(d, family, options):
    fit = glm("k ~ x", d, family)
    table = fit.summary(**options).coefficients
    same(table["Pr(>|z|)"], 2 * stats.norm.sf(abs(table["z value"])))
    same(
        fit.confint(**options)["2.5 %"],
        table.Estimate - stats.norm.ppf(0.975) * table["Std. Error"],
    )


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC3"])
@pytest.mark.parametrize(
    "make",
    [
        lambda d: lm("y ~ g", d),
        lambda d: lm("I(y + 1e11) ~ g", d, weights="w"),
        lambda d: glm("hit ~ g", d, link="probit"),
        lambda d: glm("k ~ g", d, "poisson"),
    ],
)
def test_scores_that_cancel_in_every_cluster(d, make, kind):
    with pytest.warns(RegressWarning, match="only rounding error"):
        summary = make(d).summary(kind, cluster="g")
    assert summary.coefficients.iloc[:, 1:].isna().all().all()
    assert "*" not in str(summary)


def test_only_the_coefficients_without_residuals_lose_their_errors(d):
    d.loc[d.g == "c", "y"] = 7.3
    with pytest.warns(RegressWarning, match="of 'gc' is only rounding"):
        assert np.isnan(np.diag(lm("y ~ 0 + g", d).vcov("HC1"))).tolist() == [False, False, True]


@pytest.mark.parametrize("copies", [1, 500])
def test_a_perfect_fit_has_no_stars(d, copies):
    d = d.loc[d.index.repeat(copies)]
    fit = lm("I(3 + x / 7) ~ x + z", d)
    for ask in (
        lambda: fit.se,
        lambda: fit.summary().coefficients["Pr(>|t|)"],
        lambda: fit.summary("HC1").coefficients["Pr(>|t|)"],
        lambda: anova(fit)["Pr(>F)"],
        lambda: glm("I(3 + x / 7) ~ x + z", d, "gaussian").se,
    ):
        with pytest.warns(RegressWarning, match="perfect|rounding"):
            assert ask().isna().all()
    assert lm("I(3 + x / 7 + 1e-12 * w) ~ x + z", d).se.notna().all()


def test_a_row_of_weight_zero_has_no_standardised_residual(d):
    for fit in (lm("y ~ x", d, weights="k > 5"), glm("hit ~ x", d, weights="k > 5")):
        assert fit.augment()[".std.resid"].isna().equals(d.k <= 5)


@pytest.mark.parametrize("stored", ["datetime64[s]", "datetime64[us]", "timedelta64[us]"])
def test_dates_serve_as_clusters_and_units_in_a_large_table(d, monkeypatch, stored):
    monkeypatch.setattr("regress.data.user_data.SMALL_ROWS", 1)
    periods, numbers = np.divmod(np.arange(len(d)), 10)
    d = d.assign(t=periods, number=numbers, date=(numbers * 10**6).astype(stored))
    same(lm("y ~ x", d, cluster="date").se, lm("y ~ x", d, cluster="number").se)
    by_date, by_number = (lm("y ~ lag(x)", d, time="t", unit=unit) for unit in ("date", "number"))
    same(by_date.coef, by_number.coef)
