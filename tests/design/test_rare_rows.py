"""A level or a missing value that only a few rows have is never overlooked."""

import numpy as np
import pytest
from conftest import same, same_fit, simulated

from regress import lm, model_matrix


def test_a_level_that_the_sample_misses():
    data = simulated(50_000)
    data.loc[100, "g"] = "A first"
    data["k"] = np.where(data.index == 101, -1, data.k % 2)
    fit = lm("y ~ x + g + factor(k)", data)
    matrix = model_matrix("~ x + g + factor(k)", data)
    assert list(fit.coef.index)[2:] == ["gA first", "gb", "gc", "factor(k)0", "factor(k)1"]
    same(fit.coef, np.linalg.lstsq(matrix, data.y, rcond=None)[0], rtol=1e-8)


@pytest.mark.parametrize(
    "formula", ["y ~ x + z + g", "y ~ x + z + I(x + z)", "y ~ many + x + z + I(2 * z)"]
)
def test_a_missing_or_infinite_value_that_the_sample_misses(formula):
    data = simulated(140_000)
    data.loc[[100, 70_001], "x"] = data.loc[135_000, "z"] = np.nan
    fit = lm(formula, data)
    same_fit(fit, lm(formula, data.dropna()))
    assert len(fit.residuals) == 139_997
    data.loc[200, "x"] = np.inf
    with pytest.raises(ValueError, match="x is infinite or undefined in row 200"):
        lm(formula, data)


@pytest.mark.parametrize(
    "term", ['C(g, base = "rare")', 'C(g, Treatment(reference = "rare"))', "C(g, base = 4)"]
)
def test_a_baseline_that_the_sample_misses(term):
    g = np.array(["a", "b", "c"] * 17_000, dtype=object)
    g[100:140] = "rare"
    same(lm(f"y ~ {term}", {"g": g, "y": 9.0 * (g == "rare") + (g == "b")}).coef.iloc[0], 9)
