"""Later edits to the user's data never change what a fit says."""

import pickle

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


@pytest.mark.parametrize("kind", ["pandas", "arrow"])
def test_a_small_fit_outlives_its_array_but_never_shows_the_new_values(kind):
    values = np.random.default_rng(0).normal(size=(2, 120))
    columns = dict(zip("xy", values))
    data = pa.table(columns) if kind == "arrow" else pd.DataFrame(columns, copy=False)
    fit, expected = lm("y ~ x", data), lm("y ~ x", columns)
    same(fit.augment().x, values[0])
    values[0] *= 10
    same(fit.residuals, expected.residuals)
    if kind == "pandas" and pd.__version__ < "3":  # Without copy-on-write, the frame is copied.
        same(fit.augment().x, values[0] / 10)
        return
    for ask in (fit.augment, lambda: pickle.dumps(fit)):
        with pytest.raises(DataError, match="'x' has changed"):
            ask()


@pytest.mark.parametrize(
    "store",
    [
        lambda d: d.set_index(["label", "k"]),
        lambda d: d.astype({"label": "category"}).set_index(["label", "k"]),
        lambda d: d.astype({"label": "category"}).set_index("label"),
        lambda d: d.assign(g=d.label.astype("category")),
        lambda d: pa.table(d.assign(g=d.label.astype("category"))),
        lambda d: pa.table(d.assign(g=d.label.astype("category"))).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ],
)
def test_a_pickle_holds_no_label_of_a_row_that_was_left_out(d, store):
    fit = lm("y ~ g", store(d.assign(label=d.g.where(d.z < 6, "SECRET"))), subset="z < 6")
    stored = pickle.dumps(fit)
    assert b"SECRET" not in stored
    restored = pickle.loads(stored).residuals
    same(restored, fit.residuals)
    assert list(restored.index) == list(fit.residuals.index)
