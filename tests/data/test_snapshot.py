"""Later edits to the user's data never change what a fit says."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit

from regress import DataError, lm

pa = pytest.importorskip("pyarrow")


@pytest.mark.parametrize("copies", [1, 100])
def test_later_edits_do_not_reach_a_fit(d, copies):
    d = pd.concat([d] * copies, ignore_index=True)
    expected = lm("y ~ x", d.copy(), weights="w")
    arrays = {name: d[name].to_numpy(copy=True) for name in "xyzw"}
    fits = lm("y ~ x", d, weights=d.w), lm("y ~ x", arrays, weights=arrays["w"])
    d.loc[:, ["x", "z", "w"]] = 1.0
    for values in arrays.values():
        values[:] = 1
    for fit in fits:
        for values in (fit.coef, fit.residuals):
            values.iloc[:] = 0
        same(fit.residuals, expected.residuals)
        same_fit(fit.update("~ . + z"), expected.update("~ . + z"))
        with pytest.raises(AttributeError):
            fit.sigma = 1


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize("subset", [None, "x > 1"])
@pytest.mark.parametrize(
    "overwrite",
    [lambda values: values.fill(7), lambda values: values.sort(), lambda values: values.put(-1, 3)],
)
def test_overwritten_data_never_gives_other_residuals(kind, subset, overwrite):
    values = np.random.default_rng(0).normal(size=(2, 150_000))
    columns = dict(zip("xy", values))
    if kind == "polars":
        data = pytest.importorskip("polars").DataFrame(columns)
    else:
        data = pa.table(columns) if kind == "arrow" else pd.DataFrame(columns, copy=False)
    values[0, -1] = 2
    fit, expected = lm("y ~ x", data, subset=subset), lm("y ~ x", columns, subset=subset).residuals
    overwrite(values)
    try:
        same(fit.residuals, expected)
    except DataError as error:
        message = str(error)
    else:
        message = "the rows were copied, so nothing has changed"
    assert "has changed" in message
