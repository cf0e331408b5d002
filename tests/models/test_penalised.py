"""`ridge` and `lasso` against the conditions for their minimum."""

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import lasso, lm, model_matrix, ridge


def test_the_lasso_path_among_collinear_columns(houses):
    pytest.importorskip("sklearn")
    path = lasso("price ~ .^2", houses, 100).path[::9]
    x = model_matrix("price ~ .^2", houses)
    scales = x.std(ddof=0)
    pull = (
        (houses.price.to_numpy() - path @ x.T) @ x.loc[:, scales > 0] / len(x) / scales[scales > 0]
    )
    same(pull.abs().max(axis=1), path.index, rtol=1e-5)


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
    same(min(best._tuning.errors), np.mean(pd.concat(errors) ** 2), rtol=1e-7)
    same(best.path.loc[best.penalty], best.coef, rtol=1e-7)
    assert cautious.penalty > best.penalty
    same(method(formula, d, 0).coef, lm(formula, d).coef, rtol=1e-7)
    assert "fold" not in method("y ~ .", d[["y", "x", "fold"]], folds="fold").coef
    assert "Pr(" not in str(best.summary())
