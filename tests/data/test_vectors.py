"""A column of vectors is one term, however it is stored."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import same
from hypothesis import given, settings
from hypothesis import strategies as st

from regress import DataError, anova, cross_validate, lasso, lm, model_matrix, ridge

pa = pytest.importorskip("pyarrow")
KINDS = ["arrays", "lists", "matrix", "list", "fixed", "polars", "array", "lazy", "files", "dask"]


def stored(kind, y, rows, folder):
    """`rows` has an array or None for each row."""
    if kind == "matrix":
        return {"y": y, "e": np.array([np.full(3, np.nan) if r is None else r for r in rows])}
    if kind in ("arrays", "lists"):
        return pd.DataFrame(
            {"y": y, "e": [r if r is None or kind == "arrays" else r.tolist() for r in rows]}
        )
    column = pa.array(rows, pa.list_(pa.float32(), 3 if kind in ("fixed", "array") else -1))
    table = pa.table({"y": y, "e": column})
    if kind in ("list", "fixed"):
        return pa.concat_tables([table[:7], table[7:]])
    if kind in ("polars", "array", "lazy"):
        frame = pytest.importorskip("polars").from_arrow(table)
        return frame.lazy() if kind == "lazy" else frame
    for number, part in enumerate([table[:2], table[2:50], table[50:]]):
        pytest.importorskip("pyarrow.parquet").write_table(part, folder / f"{number}.parquet")
    if kind == "dask":
        return pytest.importorskip("dask.dataframe").read_parquet(folder)
    return pytest.importorskip("pyarrow.dataset").dataset(folder)


@pytest.mark.parametrize("is_small", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_every_storage_gives_the_fit_of_separate_columns(
    d, kind, is_small, tmp_path, monkeypatch, small_blocks
):
    if not is_small:
        monkeypatch.setattr("regress.data.user_data.SMALL_ROWS", 1)
        small_blocks(33)
    vectors = d[["x", "z", "k"]].to_numpy("float32")
    rows = [None if at in (0, 1, 60) else row for at, row in enumerate(vectors)]
    data = stored(kind, d.y.to_numpy(), rows, tmp_path)
    wide = pd.DataFrame(vectors, columns=["e1", "e2", "e3"]).assign(y=d.y).drop([0, 1, 60])
    fit, expected = lm("y ~ .", data), lm("y ~ .", wide)
    assert list(fit.coef.index) == list(expected.coef.index)
    same([fit.coef, fit.se], [expected.coef, expected.se])
    assert anova(fit).Df.to_dict() == {"e": 3, "Residuals": 193}
    again = pickle.loads(pickle.dumps(fit))
    same(again.predict({"e": [vectors[2], None]}), [expected.fitted.iloc[0], np.nan])
    if kind not in ("lazy", "files", "dask"):
        same(again.residuals, expected.residuals)
        same(np.stack(fit.augment().e), wide.iloc[:, :3])
    assert cross_validate([fit], data, folds=3).table.notna().all(axis=None)


@pytest.mark.parametrize("kind", ["arrays", "lists", "list", "polars", "files"])
def test_a_ragged_vector_is_named(d, kind, tmp_path):
    rows = list(d[["x", "z", "k"]].to_numpy("float32"))
    rows[5] = rows[5][:2]
    where = r"chunk \d, row 3" if kind == "files" else "row 5"
    with pytest.raises(DataError, match=f"{where} of column 'e' has 2 numbers, .* have 3"):
        lm("y ~ e", stored(kind, d.y.to_numpy(), rows, tmp_path))


def test_vectors_in_interactions_and_in_new_rows(d):
    d["e"] = list(d[["x", "z"]].to_numpy())
    fit = lm("y ~ e * g", d)
    same(fit.coef, lm("y ~ cbind(x, z) * g", d).coef)
    same(fit.predict(d.iloc[3]), fit.fitted[3:4])
    with pytest.raises(DataError, match=r"vectors of 2 numbers.*vectors of 3"):
        fit.predict({"e": np.ones((1, 3)), "g": "a"})
    with pytest.raises(DataError, match="put its vector in a list"):
        fit.predict({"e": np.ones(2), "g": "a"})


@pytest.mark.parametrize("values", [[["a"], ["b"]], [[[1]], [[2]]], [[1], 2], [[], []]])
def test_lists_that_are_not_vectors_are_refused(values):
    with pytest.raises(DataError, match="column 'e' cannot be used"):
        lm("y ~ e", pd.DataFrame({"y": [1, 2], "e": values}))


def test_an_overwritten_matrix_is_noticed(d, monkeypatch):
    monkeypatch.setattr("regress.data.user_data.SMALL_ROWS", 1)
    vectors = d[["x", "z"]].to_numpy(copy=True)
    fits = [lm("y ~ e", {"y": d.y, "e": e}) for e in (vectors, list(vectors))]
    vectors[9] += 1
    for fit in fits:
        with pytest.raises(DataError, match="'e' has changed"):
            fit.summary()


@settings(max_examples=30)
@given(
    st.integers(0, 99),
    st.sampled_from([6, 90]),
    st.sampled_from([0, 1, 3]),
    st.sampled_from([0, 1e3]),
)
def test_pca_is_the_svd_of_the_centred_rows(seed, size, fading, mean):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    x = mean + (rng.normal(size=(size, 8)) * 10.0 ** (-fading * np.arange(8) / 2)) @ turn
    axes = np.linalg.svd(x - x.mean(0), full_matrices=False)[2][:4]
    axes *= np.sign(axes[range(4), abs(axes).argmax(1)])[:, None]
    expected = (x - x.mean(0)) @ axes.T
    found = model_matrix("~ 0 + pca(e, 4)", {"e": [None, *x]})
    same(found / expected.std(0), expected / expected.std(0), atol=1e-6)


def test_pca_merges_blocks_and_refuses_components_that_are_not_there(d, small_blocks):
    data = {"y": d.y, "e": d.sort_values("x").eval("both = x + z")[["x", "z", "both"]].to_numpy()}
    expected = lm("y ~ pca(e, 2)", data)
    small_blocks(9)
    same(lm("y ~ pca(e, 2)", data).coef, expected.coef)
    with pytest.raises(DataError, match="only 2 components, not 3"):
        lm("y ~ pca(e, 3)", data)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_penalties_in_the_columns_own_units(d, unit):
    x = d[["x", "z", "k"]].to_numpy() * [1, 1e-2, 30] * unit
    data, centred, y = {"y": d.y, "e": x}, x - x.mean(0), (d.y - d.y.mean()).to_numpy()
    penalty = 1e-4 * unit**2
    expected = np.linalg.solve(centred.T @ centred / 200 + penalty * np.eye(3), centred.T @ y / 200)
    same(ridge("y ~ e", data, penalty, standardize=False).coef[1:], expected, atol=0)
    fit = lasso("y ~ e", data, 1e-3 * unit, standardize=False)
    same(centred.T @ fit.residuals / 200, 1e-3 * unit * np.sign(fit.coef[1:]), 1e-5, atol=0)
    same(ridge("y ~ e", data, standardize=False).rmse, lm("y ~ e", data).rmse, 0.01)


def test_a_long_vector_is_printed_in_brief(d):
    data = {"y": d.y, "x": d.x, "e": np.random.default_rng(1).normal(size=(200, 60))}
    for fit in (lm("y ~ e + x", data), ridge("y ~ e + x", data)):
        for text in (str(fit), str(fit.summary())):
            assert "55 more coefficients of e" in text
            assert "e5" in text
            assert "e6" not in text
        assert len(fit.summary().coefficients) == len(fit.tidy()) == 62
