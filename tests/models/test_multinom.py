"""`multinom` against R's nnet, the conditions for its maximum, and a linear program."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import same, sources
from scipy.optimize import linprog

from regress import DataError, RegressWarning, glm, load, model_matrix, multinom, step

SUMMARY = """Call:
multinom(formula = heating ~ age + new)

Coefficients:
                (Intercept)         age    newNo
hot water/steam   -4.383800  0.01802878 2.516692
electric          -4.360312 -0.01223373 3.417134

Std. Errors:
                (Intercept)         age    newNo
hot water/steam    1.006319 0.001980316 1.011106
electric           1.006315 0.003573778 1.011304

Residual Deviance: 2903.027\x20
AIC: 2915.027\x20"""


def test_the_summary_is_that_of_nnet(houses):
    assert str(multinom("heating ~ age + new", houses).summary()) == SUMMARY


@pytest.mark.parametrize("rows", [300, 9000])
@pytest.mark.parametrize("seed", range(3))
def test_the_scores_vanish_and_the_covariance_inverts_the_information(seed, rows, small_blocks):
    small_blocks(2048)
    rng = np.random.default_rng(seed)
    x, w = np.sort(rng.normal(size=rows)), rng.exponential(size=rows) ** 3
    y = (np.outer(x, [0, 1, -1]) + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    y[1:4] = 0, 1, 2
    data = pd.DataFrame({"y": y, "x": 1e-6 * x + seed, "rare": np.isin(range(rows), [1, 2, 3])})
    fit, columns = (
        multinom("y ~ x + rare", data, weights=w, tol=1e-9),
        np.c_[np.ones(rows), x, data.rare],
    )
    same(columns.T @ (w[:, None] * fit.residuals.to_numpy()) / w.sum(), np.zeros((3, 3)), atol=1e-8)
    p = fit.fitted.to_numpy()[:, 1:]
    among = w[:, None, None] * (p[:, :, None] * np.eye(2) - p[:, :, None] * p[:, None])
    information = np.einsum("ijk,ia,ib->jakb", among, columns, columns).reshape(6, 6)
    same(fit.se["x"] * 1e-6, np.sqrt(np.diag(np.linalg.inv(information)))[[1, 4]], rtol=1e-4)


def test_two_classes_are_the_logit(d):
    fit, logit = multinom("hit ~ x + g + I(2 * x)", d), glm("hit ~ x + g + I(2 * x)", d)
    same(fit.coef.loc[True], logit.coef, rtol=1e-6)
    same(fit.se.loc[True], logit.se, rtol=1e-4)
    same([fit.aic, fit.bic, fit.null_deviance], [logit.aic, logit.bic, logit.null_deviance])
    assert fit.predict(d, type="class").equals(logit.predict(d, type="class"))
    assert step(multinom("hit ~ x + k", d)).formula == step(glm("hit ~ x + k", d)).formula


def separation_by_linear_program(x, y, classes):
    """The share of pairs of a row and another class that one direction can improve for ever."""
    pairs = np.array(
        [
            np.kron(np.eye(classes)[own] - np.eye(classes)[k], row)
            for row, own in zip(x, y)
            for k in range(classes)
            if k != own
        ]
    )
    count, width = pairs.shape
    bounds = [(None, None)] * width + [(0, 1)] * count
    costs = np.r_[np.zeros(width), -np.ones(count)]
    return (
        round(-linprog(costs, np.c_[-pairs, np.eye(count)], np.zeros(count), bounds=bounds).fun)
        / count
    )


@pytest.mark.parametrize("seed", range(60))
def test_separation_is_decided_as_a_linear_program_decides_it(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(8, 30))
    data = pd.DataFrame({"x": rng.normal(size=rows).round(1), "g": rng.choice(list("ab"), rows)})
    data.loc[0, "x"] *= [1, 300][seed % 2]
    noise = rng.gumbel(size=(rows, 3)) * [0.1, 1, 4][seed % 3]
    data["y"] = pd.factorize((np.outer(data.x, [0, 1, -1]) + noise).argmax(axis=1))[0]
    share = separation_by_linear_program(
        model_matrix("y ~ x + g", data).to_numpy(), data.y, data.y.nunique()
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            multinom("y ~ x + g", data)
            found = "some" if caught else "none"
        except DataError as error:
            found = (
                "all"
                if 'ridge(family="multinomial")' in str(error) and "complete" in str(error)
                else error
            )
    assert found == {0: "none", 1: "all"}.get(share, "some")


def test_separation_names_its_cause(d):
    d["size"] = pd.cut(d.x, [-9, 3, 5, 99], labels=list("sml")).astype(str)
    with pytest.raises(DataError, match="perfectly by x, so"):
        multinom("size ~ z + x + g", d)
    with pytest.warns(RegressWarning, match="separation by flag: .* for 'c:flagTRUE'.$"):
        multinom("g ~ x + flag", d.assign(flag=(d.k > 20) & (d.g != "c")))


def test_streams_files_and_pickles_give_the_same_fit(d, tmp_path):
    d.loc[0, ["g", "w"]] = "unweighted", 0
    fit = multinom("g ~ x + hit", d, weights="w")
    fit.save(tmp_path / "fit.json")
    others = [multinom("g ~ x + hit", source, weights="w") for source in sources(d, tmp_path)]
    for other in [*others, load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))]:
        assert str(other.summary()) == str(fit.summary())
        pd.testing.assert_frame_equal(other.predict(d), fit.predict(d))
        pd.testing.assert_frame_equal(other.tidy(), fit.tidy())
    assert list(fit.predict(d)) == ["a", "b", "c"]
