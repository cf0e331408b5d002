"""Robust errors against the same sums done by hand."""

import numpy as np
import pytest
from conftest import same

from regress import DataError, lm


def test_clusters_line_up_with_dropped_rows(d):
    d.loc[::6, "x"] = d.loc[::6, "many"] = np.nan
    expected = lm("y ~ x + g", d.dropna()).vcov(cluster="many")
    fit = lm("y ~ x + g", d)
    same(fit.vcov(cluster="many"), expected)
    same(fit.vcov("HC1", d.many.to_numpy()), expected)
    same(fit.vcov("HC1", d.many.dropna()), expected)
    same(lm("y ~ x + g", d, subset="!is.na(x)").vcov("HC1", d.many.to_numpy()), expected)
    assert "HC1, clustered by many (20 clusters)" in str(fit.summary(cluster="many"))
    with pytest.raises(DataError, match="cluster is missing in rows 0, 6"):
        lm("y ~ g", d).vcov(cluster="many")


def test_hc3_is_the_jackknife_even_on_ill_conditioned_columns(d):
    d = d[:40].assign(year=d.z + 2000)
    fit = lm("y ~ year + I(year^2)", d, tol=1e-12)
    moves = [lm(fit.formula, d.drop(row), tol=1e-12).coef - fit.coef for row in d.index]
    same(np.diag(fit.vcov("HC3")), np.square(moves).sum(axis=0), rtol=1e-6)
