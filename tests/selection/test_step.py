"""The rows, the scope and the marginality of a stepwise search."""

import numpy as np
import pytest
from conftest import same_fit

from regress import DataError, RegressWarning, compare, cross_validate, lm, step


def test_step_keeps_its_rows_its_lower_scope_and_marginality(d):
    d.loc[::4, "w"] = np.nan
    chosen = step(lm("y ~ x + z + w + k", d), scope={"lower": "~ k"})
    assert chosen.formula == "y ~ x + z + k"
    same_fit(chosen, lm(chosen.formula, d.dropna()))
    assert chosen.residuals.index.equals(d.dropna().index)
    with pytest.warns(RegressWarning, match="150 rows"):
        assert step(lm("y ~ x", d), "~ . + w + z").nobs == 150
    assert step(lm("I(x * z + y / 999) ~ x * z", d)).rank == 4


@pytest.mark.parametrize("comparison", [compare, cross_validate])
def test_a_repeated_search_checks_the_columns_of_its_whole_scope(d, comparison):
    d["noise"] = np.random.default_rng(5).normal(size=len(d)).round(1)
    searched = step(lm("y ~ x + noise", d), k="bic")
    assert searched.formula == "y ~ x"
    with pytest.raises(DataError, match="noise is text, but looks like numbers"):
        comparison([searched], d.assign(noise=d.noise.astype(str)))
