"""Factors take memory in proportion to their columns."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import FormulaError, lm


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("contrast", ["treatment", "sum", "helmert"])
@pytest.mark.parametrize("sizes", [(14, 2, 2, 2, 2), (3, 3, 3, 3, 3), (15, 14), (13, 4, 5)])
def test_crossed_factors_take_memory_in_proportion_to_their_columns(sizes, contrast):
    rng = np.random.default_rng(0)
    data = {f"f{at}": pd.Categorical(rng.integers(n, size=4000)) for at, n in enumerate(sizes)}
    factors = list(data)
    data = pd.DataFrame(data).assign(y=rng.normal(size=4000))
    formula, fits = "y ~ " + " * ".join(factors), []
    contrasts = dict.fromkeys(factors, contrast)
    assert peak_megabytes(lambda: fits.append(lm(formula, data, contrasts=contrasts))) < 60
    same(fits[0].fitted, data.groupby(factors, observed=True).y.transform("mean"), atol=1e-9)


@pytest.mark.parametrize("contrast", ["helmert", "sum"])
def test_contrasts_are_not_built_past_the_limit_or_beyond_need(contrast):
    data = {
        "g": pd.Categorical(range(15_000)),
        "y": np.arange(15_000) % 7,
        "h": [True, False] * 7500,
    }

    def refused_then_fitted():
        with pytest.raises(FormulaError, match="the limit is 20,000"):
            lm(f"y ~ C(g, {contrast}) * h", data)
        assert lm(f"y ~ C(g, {contrast}, 2)", data).rank == 3

    assert peak_megabytes(refused_then_fitted) < 100
