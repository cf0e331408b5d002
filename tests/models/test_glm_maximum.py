"""`glm` on awkward data: the maximum, separation and profile intervals against SciPy's solvers."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import same
from scipy import optimize, special, stats

from regress import DataError, RegressWarning, glm, model_matrix

SEEDS = range(int(os.environ.get("GLM_SEEDS", 40)))
MODELS = [
    *[("binomial", link) for link in ("logit", "probit", "cloglog", "log", "identity")],
    *[("poisson", link) for link in ("log", "identity", "sqrt")],
    *[("Gamma", link) for link in ("log", "inverse", "identity")],
    ("gaussian", "log"),
    ("inverse.gaussian", "1/mu^2"),
]


def deviance(family, link, y, w, linear):
    """Written out plainly, and infinite outside the family's range."""
    with np.errstate(all="ignore"):
        if family == "binomial":
            log_p, log_q = {
                "logit": (special.log_expit(linear), special.log_expit(-linear)),
                "probit": (special.log_ndtr(linear), special.log_ndtr(-linear)),
                "cloglog": (np.log(-np.expm1(-np.exp(linear))), -np.exp(linear)),
                "log": (np.where(linear <= 0, linear, np.nan), np.log(-np.expm1(linear))),
                "identity": (np.log(linear), np.log1p(-linear)) + 0 * np.sqrt(linear - linear**2),
            }[link]
            rows = -2 * np.where(y == 1, log_p, log_q)
        else:
            means = {"log": np.exp(linear), "sqrt": linear * abs(linear), "inverse": 1 / linear}
            mean = (means | {"1/mu^2": linear**-0.5}).get(link, linear)
            rows = {
                "poisson": 2 * special.kl_div(y, mean),
                "Gamma": 2 * (y / mean - 1 - np.log(y / mean)),
                "gaussian": (y - mean) ** 2,
                "inverse.gaussian": (y / mean - 1) ** 2 / y,
            }[family]
        return np.nan_to_num(w @ rows, nan=np.inf, posinf=np.inf)


def awkward_rows(family, link, rng):
    size = rng.choice([8, 15, 60])
    x, z = rng.normal(size=size), rng.integers(0, 3, size)
    signal = rng.choice([0.3, 2]) * x + 0.5 * z - 0.5
    y = {
        "binomial": 1.0 * (rng.random(size) < special.expit(signal)),
        "poisson": 1.0 * rng.poisson(np.exp(signal)),
        "Gamma": rng.gamma(rng.choice([0.2, 3]), np.exp(signal / 2)),
        "gaussian": np.exp(signal / 2) + rng.normal(0, 0.4, size),
    }[family.replace("inverse.gaussian", "Gamma")]
    # A far row can give these two likelihoods several maxima, and only a local one is promised.
    if rng.random() < 0.3 and (family, link) not in [("gaussian", "log"), ("Gamma", "identity")]:
        x[rng.integers(size)] = rng.choice([-1, 1]) * 10.0 ** rng.uniform(1, 9)
    w = [1, 10.0 ** rng.uniform(-9, 9), 10.0 ** rng.uniform(1, 4, size)][rng.integers(3)]
    units = 1 if family == "binomial" or rng.random() < 0.5 else 10.0 ** rng.uniform(-12, 9)
    return pd.DataFrame({"x": x, "z": z, "y": y * units, "w": w})


def separated_rows(x, ends):
    """By linear programming: the most rows that one direction improves without spoiling any."""
    size, width = x.shape
    x = x / np.linalg.norm(x, axis=1, keepdims=True)
    is_open = ends != 0
    found = optimize.linprog(
        np.r_[np.zeros(width), -1.0 * is_open],
        A_ub=np.c_[-x * ends[:, None], np.eye(size)],
        b_ub=np.zeros(size),
        A_eq=np.c_[x * ~is_open[:, None], np.zeros((size, size))],
        b_eq=np.zeros(size),
        bounds=[(None, None)] * width + [(0, 1)] * size,
    )
    return found.x[width:] > 0.5


def outcome(*arguments, **options):
    """The fit, if there is one, and what it said about separation."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RegressWarning)
        try:
            fit = glm(*arguments, **options)
        except DataError as error:
            if "complete separation" not in str(error) and "never varies" not in str(error):
                raise
            return None, "complete"
    return fit, "partial" if any("separation" in str(w.message) for w in caught) else "none"


@pytest.mark.parametrize("seed", SEEDS)
def test_no_nearby_point_has_a_lower_deviance(seed):
    rng = np.random.default_rng(seed)
    family, link = MODELS[seed % len(MODELS)]
    data = awkward_rows(family, link, rng)
    fit, _ = outcome("y ~ x + z", data, family, link, weights="w")
    if fit is None:
        assert family != "Gamma"
        return
    x, y, w = model_matrix("~ x + z", data).to_numpy(), data.y.to_numpy(), data.w.to_numpy()
    best = fit.coef.fillna(0).to_numpy()
    reached = deviance(family, link, y, w, x @ best)
    same(fit.deviance, reached, rtol=1e-7, atol=1e-12 * fit.null_deviance)
    units = abs(x @ best).mean() / np.array([1, np.median(abs(data.x)), 1])
    for size in (1e-1, 1e-4):
        simplex = size * np.r_[np.zeros((1, 3)), rng.normal(size=(3, 3))]
        with np.errstate(all="ignore"):
            found = optimize.minimize(
                lambda move: deviance(family, link, y, w, x @ (best + units * move)) / reached,
                np.zeros(3),
                method="Nelder-Mead",
                options={"initial_simplex": simplex, "fatol": 1e-10, "xatol": 1e-7, "maxfev": 300},
            )
        assert reached * (1 - found.fun) < 1e-6 * fit.null_deviance


@pytest.mark.parametrize("seed", SEEDS)
def test_separation_is_what_linear_programming_finds(seed):
    rng = np.random.default_rng(seed)
    size, width = rng.choice([8, 20, 50]), rng.choice([1, 2, 4, 9])
    x = rng.normal(size=(size, width)) if seed % 2 else rng.integers(0, 3, (size, width))
    data = pd.DataFrame(x).add_prefix("x").assign(g=rng.choice(list("abcd"), size))
    signal = x @ rng.normal(size=width) * rng.choice([0.2, 1, 3]) - 1
    if seed % 5 == 0:
        family, link = "poisson", "log"
        data["y"] = rng.poisson(np.exp(np.minimum(signal, 3)))
        ends = -1.0 * (data.y == 0)
    else:
        family, link = "binomial", ["logit", "probit", "cloglog", "logit"][seed % 4]
        data["y"] = 1 * (rng.random(size) < special.expit(signal - signal.mean()))
        ends = 2.0 * data.y - 1
    rows = separated_rows(model_matrix("y ~ .", data).to_numpy(), ends.to_numpy())
    data["x0"] = data.x0 * 10.0 ** rng.integers(-6, 7) * 2
    weights = np.full(size, rng.choice([1, 1e-6, 1e4])) * rng.uniform(1, 3, size)
    _, found = outcome("y ~ .", data, family, link, weights=weights)
    assert found == ("complete" if rows.all() else "partial" if rows.any() else "none")


EIGHT = {"x": np.arange(1, 9), "b": [0, 1, 0, 0, 1, 0, 1, 1]}


@pytest.mark.parametrize("weight", [1e-30, 1e-8, 300, 1e6, 1e30])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_the_scale_of_the_weights(weight, link):
    weighted = glm("b ~ x", EIGHT, link=link, weights=[weight] * 8)
    same(weighted.coef, glm("b ~ x", EIGHT, link=link).coef, rtol=1e-6 if link == "logit" else 1e-3)


@pytest.mark.parametrize("unit", [1e-60, 1e-6, 1e6, 1e60])
@pytest.mark.parametrize(
    ("family", "slope"),
    [("gaussian", 0.4815284), ("quasipoisson", 0.4027381), ("Gamma", 0.3431060)],
)
def test_the_units_of_the_response(unit, family, slope):
    data = {"x": np.arange(1, 7), "y": np.array([3, 1, 6, 2, 9, 14]) * unit}
    same(glm("y ~ x", data, family, "log").coef["x"], slope, rtol=1e-4)


@pytest.mark.parametrize(
    ("y", "family", "coefficients"),
    [
        ([0, 0, 1, 0, 1, 1, 0, 1, 1, 0], "binomial", [-1.04101, 0.05946]),
        ([2, 1e-6, 5, 1, 9, 3, 20, 8], "Gamma", [-0.02021, 0.34157]),
        ([0, 1.5, 2, 4.5, 7, 12], "gaussian", [-0.81859, 0.55188]),
    ],
)
def test_a_maximum_for_which_r_needs_a_start(y, family, coefficients):
    fit = glm("y ~ x", {"x": np.arange(len(y)) + 1, "y": y}, family, "log")
    same(fit.coef, coefficients, atol=2e-4)


def test_a_maximum_on_the_edge_is_found_and_named():
    data = {"g": list("aaaabbb"), "y": [0, 1, 0, 0, 1, 1, 1]}
    with pytest.warns(RegressWarning, match="edge of their range"):
        same(glm("y ~ g", data, link="log").fitted, [0.25] * 4 + [1] * 3, rtol=1e-6)


@pytest.mark.parametrize("far", [1e2, 1e6, 1e10, 1e14])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_far_row_that_agrees_changes_nothing(far, link):
    fit = glm("b ~ x", {"x": [*EIGHT["x"], far], "b": [*EIGHT["b"], 1]}, link=link)
    same(fit.coef, glm("b ~ x", EIGHT, link=link).coef, rtol=1e-3)


def test_a_far_row_that_disagrees_costs_its_whole_deviance():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=50_000), 2000)
    y = np.append(rng.random(50_000) < special.expit(x[:-1]), False)
    fit = glm("y ~ x", {"x": x, "y": y})
    linear = fit.coef.iloc[0] + fit.coef["x"] * x
    assert linear[-1] > 1000
    same(np.c_[x**0, x].T @ (y - special.expit(linear)), [0, 0], atol=1e-3)
    same([fit.deviance, -2 * fit.loglik], [deviance("binomial", "logit", y, x**0, linear)] * 2)


def test_rows_that_hardly_count_still_get_their_own_level():
    data = {"g": list("aaaabbbbb"), "y": [0, 9, 1, 30, 0, 0, 0, 0, 7], "w": [1e12] * 4 + [1] * 5}
    same(glm("y ~ g", data, "poisson", weights="w").fitted, [10] * 4 + [1.4] * 5, rtol=1e-2)


def test_separation_by_many_columns():
    cancer = pytest.importorskip("sklearn.datasets").load_breast_cancer(as_frame=True).frame
    with pytest.raises(DataError, match="complete separation"):
        glm("target ~ .", cancer)


@pytest.mark.parametrize("far", [9, 20, 1e3, 1e7])
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_profile_intervals_beside_a_far_row(far, link):
    x, y = np.array([1, 2, 3, 4, 5, 6, 7, far]), np.array([1, 1, 0, 1, 0, 1, 0, 0])
    fit = glm("y ~ x", {"x": x, "y": y}, link=link)
    columns = [x**0, x]
    for at, bounds in enumerate(fit.confint().to_numpy()):
        assert bounds[0] < fit.coef.iloc[at] < bounds[1]
        for bound in bounds:
            profile = optimize.minimize_scalar(
                lambda other, fixed=bound * columns[at], at=at: deviance(
                    "binomial", link, y, x**0, fixed + other * columns[1 - at]
                ),
                bracket=(-1, 0),
                tol=1e-12,
            )
            same(profile.fun - fit.deviance, stats.chi2.ppf(0.95, 1), rtol=1e-4)


def test_a_separated_coefficient_has_one_infinite_bound():
    data = {"g": list("aaaaaabbbb"), "y": [0, 1, 0, 1, 1, 0, 0, 0, 0, 0]}
    with pytest.warns(RegressWarning, match="separation by g"):
        low, high = glm("y ~ g", data).confint().loc["gb"]
    assert low == -np.inf
    assert -1 < high < 0


def test_a_null_model_without_a_maximum_does_not_lose_the_fit():
    data = {"x": [1, 2, 3, 4, 5, 6], "t": [0, 0, 0, 0, 0, 0], "y": [-4, -3, 0.2, 0.6, 1.5, 4]}
    fit = glm("y ~ x + offset(t)", data, "gaussian", "log")
    same(fit.coef, glm("y ~ x", data, "gaussian", "log").coef)
    assert np.isnan(fit.null_deviance)
    assert "Null deviance" in str(fit.summary())


def test_shares_need_their_trials_or_a_family(d):
    d["share"] = d.k / 40
    with pytest.raises(DataError, match="family="):
        glm("share ~ x", d)
    same(glm("share ~ x", d, "binomial").coef, glm("share ~ x", d, weights=[40] * 200).coef, 1e-6)
