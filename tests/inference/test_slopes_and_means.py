"""Slopes against differences of `predict`, and marginal means against a grid of predictions."""

import itertools

import numpy as np
import pandas as pd
import pytest
from conftest import same, sources
from scipy import stats

from regress import DataError, glm, lm
from regress.inference import tukey

FORMULAS = [
    "x * g + z",
    "ns(x, 3) * z + g",
    "poly(x, 2) + log(z):x + many",
    "x:many + scale(z) + I(x * z) + g",
]


def average(fit, data, change, weights):
    """A weighted mean of predictions, and its derivatives by the coefficients, by differences."""
    x, step = fit.model_matrix(data.assign(**change)).to_numpy(), 1e-6

    def mean(coefficients):
        return np.average(fit._mean(x @ coefficients), weights=weights)

    coef = fit.coef.to_numpy()
    return np.array(
        [
            mean(coef),
            *[(mean(coef + e) - mean(coef - e)) / 2 / step for e in step * np.eye(len(coef))],
        ]
    )


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("family", ["gaussian", "binomial", "Gamma"])
def test_slopes_go_through_every_term(d, formula, family, small_blocks):
    small_blocks(64)
    d["hit"], d["k"] = d.k > 20, d.k.where(d.index != 3)
    fit = glm(f"{'hit' if family == 'binomial' else 'y'} ~ {formula} + w", d, family, weights="k")
    used, factor = d.dropna(), "many" if "many" in formula else "g"
    first, second = sorted(d[factor].unique())[:2]
    for by, rows in (None, used), ("hit", used[~used.hit]):
        changes = {
            "x": [{"x": rows.x + 5e-4}, {"x": rows.x - 5e-4}],
            factor: [{factor: second}, {factor: first}],
        }
        for name, pair in changes.items():
            gap = np.subtract(*[average(fit, rows, each, rows.k) for each in pair]) / (
                1e-3 if name == "x" else 1
            )
            expected = [gap[0], (gap[1:] @ fit.vcov() @ gap[1:]) ** 0.5]
            same(fit.slopes(name, by)[["estimate", "std.error"]].iloc[0], expected, rtol=5e-4)


def test_steep_curves_corners_and_jumps(d):
    d["tiny"] = np.geomspace(1e-9, 1e3, len(d))
    fit = lm("y ~ log(tiny) + pmax(k - 20, 0) + I(k * (k > 10)) + floor(k / 5)", d)
    _, log, hinge, jump, _ = fit.coef
    expected = [
        log * (1 / d.tiny).mean(),
        hinge * ((d.k > 20) + (d.k == 20) / 2).mean() + jump * (d.k > 10).mean(),
    ]
    same(fit.slopes()["estimate"], expected, rtol=1e-3)
    with pytest.raises(DataError, match="no finite slope"):
        lm("y ~ sqrt(k - 1)", d).slopes()


def test_numbers_that_are_factors_get_differences(d):
    d = d.assign(
        flag=1 * d.hit,
        code=d.k % 3 + 7,
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(d.index, "D"),
    )
    fit = lm("y ~ flag + factor(code) + cut(z, c(0, 4, 9)) + relevel(g, 'c') + day", d)
    found = fit.slopes()
    assert found["contrast"].tolist() == [
        "1 - 0",
        "8 - 7",
        "9 - 7",
        "(4,9] - (0,4]",
        "a - c",
        "b - c",
        "dY/dX",
    ]
    same(found[["estimate", "std.error"]], np.c_[fit.coef, fit.se][1:])


def test_filled_lagged_and_undetermined_columns(d):
    d = d.assign(x=d.x.where(d.k > 15), t=d.index, twice=2 * d.z)
    fit = lm("y ~ x + lag(y) + z + twice", d, missing="impute", time="t")
    same(fit.slopes()["estimate"], [fit.coef["x"], np.nan, np.nan], rtol=1e-7)
    assert "y is left out, since it acts through lags" in str(fit.slopes())
    with pytest.raises(DataError, match="Did you mean 'twice'"):
        fit.slopes("twise")


@pytest.mark.parametrize(
    "formula", ["g * hit + log(z) * g + many", "g + factor(code):x + flag * x + offset(z)"]
)
def test_means_average_a_grid_of_predictions(d, formula, tmp_path):
    d = d.assign(code=d.k % 3, flag=3 + 2 * (d.w > 1))
    fit, other = lm(f"y ~ {formula}", d, weights="w"), "hit" if "hit" in formula else "code"
    names = ["g", "hit", "many", "code", "flag"]
    grid = pd.DataFrame(itertools.product(*[d[name].unique() for name in names]), columns=names)
    grid = grid.assign(x=d.x.mean(), z=d.z.mean())
    rows = fit.model_matrix(grid).groupby([grid[other], grid.g]).mean()
    for each in fit, fit.update(data=sources(d, tmp_path)[2]):
        found = each.means("g", by=other)
        assert list(zip(found[other], found["g"])) == list(rows.index)
        same(found["estimate"], fit.predict(grid).groupby([grid[other], grid.g]).mean())
        same(found["std.error"], np.diag(rows @ fit.vcov() @ rows.T) ** 0.5)
        same(each.slopes("g")["estimate"], fit.slopes("g")["estimate"])


def test_a_mean_that_rests_on_an_empty_cell_is_nan(d):
    d = d[(d.g != "a") | d.hit]
    for formula in "y ~ g * hit", "y ~ interaction(g, hit)":
        fit = lm(formula, d)
        same(
            fit.means("g")["estimate"],
            d.groupby(["g", "hit"]).y.mean().unstack().mean(axis=1, skipna=False),
        )
        assert fit.pairs("g")["p.value"].isna().tolist() == [True, True, False]
    assert lm("y ~ g + hit", d).means("g")["estimate"].notna().all()


def test_pairs_of_a_logit_are_those_of_emmeans(houses):
    fit = glm("centralAir ~ log(price) + heating + ns(age, 3)", houses)
    same(fit.means("heating", type="response")["estimate"], [0.461, 0.878, 0.773], rtol=1e-3)
    last = fit.pairs("heating", type="response").iloc[-1]
    same(
        last[["estimate", "std.error", "conf.low", "conf.high", "p.value"]],
        [2.113, 0.568, 1.125, 3.967, 0.0149],
        rtol=4e-3,
    )


def test_a_jump_at_a_single_value_is_no_slope(houses):
    for formula in (
        "age + as.numeric(age == 0)",
        "age + sign(age - 2)",
        "age + ifelse(age %in% c(0, 5), 1, 0)",
    ):
        fit = lm(f"price ~ {formula}", houses)
        same(fit.slopes()["estimate"], [fit.coef["age"]])
    with pytest.raises(DataError, match="only through jumps"):
        lm("price ~ as.numeric(age > 30)", houses).slopes("age")


@pytest.mark.parametrize(
    ("term", "slope"),
    [
        ("I(1/x)", lambda x: -(x**-2)),
        ("log(abs(x))", np.reciprocal),
        ("asinh(x)", lambda x: 1 / np.hypot(1, x)),
        ("scale(x)", lambda x: 1 / x.std(ddof=1)),
    ],
)
def test_a_column_that_spans_many_orders_of_magnitude(d, term, slope):
    d["x"] = np.geomspace(1e-4, 1e10, len(d))
    fit = lm(f"y ~ {term}", d)
    same(
        fit.slopes()["estimate"],
        [fit.coef.iloc[1] * np.mean(slope(d.x.to_numpy()))],
        rtol=1e-3,
        atol=0,
    )


@pytest.mark.filterwarnings("ignore:.*only rounding error")
@pytest.mark.parametrize("order", ["abc", "cba"])
def test_a_variance_of_rounding_error_is_nan_under_any_coding(order):
    data = {
        "g": pd.Categorical(list("aaaabbbbcccc"), list(order)),
        "y": [0] * 4 + [1, 1, 0, 1, 1, 0, 0, 1],
    }
    fit = lm("y ~ g", data, vcov="HC1")
    same(fit.means("g").set_index("g")["std.error"][list("abc")], [np.nan, 0.25, 12**-0.5])
    assert fit.predict({"g": list("ab")}, interval="confidence").lwr.isna().tolist() == [
        True,
        False,
    ]
    assert fit.test("g").df == 2


def test_an_interval_ends_where_an_inverse_link_breaks():
    fit = glm("y ~ g", {"g": list("aaabbb"), "y": [0.01, 0.02, 5, 1, 2, 9]}, "Gamma")
    found = fit.means("g", type="response")[["conf.low", "conf.high"]]
    same(found, [[0.51, np.inf], [1.21, np.inf]], rtol=0.01)
    same(fit.predict({"g": list("ab")}, interval="confidence").iloc[:, 1:], found)


@pytest.mark.parametrize("df", [1, 4, 37, 5000, np.inf])
def test_the_studentized_range(df):
    sizes = np.array([0.3, 2.5, 5.5])
    for means in (3, 11, 300):
        want = stats.studentized_range(means, df).sf(sizes)
        same(tukey.upper_tail(sizes, means, df), want, 1e-7, atol=1e-10)
        same(tukey.upper_tail(np.array([tukey.critical_range(0.9, means, df)]), means, df), [0.1])
    # The range of two means is a t statistic, which checks the far tail.
    far = np.array([0, 9, 15, 30])
    same(tukey.upper_tail(far, 2, df), 2 * stats.t.sf(far / 2**0.5, df), 1e-7, atol=0)
