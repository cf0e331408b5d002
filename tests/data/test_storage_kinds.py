"""The same rows give the same fit, however they are stored or divided."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit

from regress import DataError, compare, lm, split

pa = pytest.importorskip("pyarrow")
ds = pytest.importorskip("pyarrow.dataset")


def written(folder, *frames):
    paths = [str(folder / f"{number}.parquet") for number in range(len(frames))]
    for frame, path in zip(frames, paths):
        frame.to_parquet(path)
    return paths


def divided(kind, folder, frames):
    if kind == "chunks":
        return pa.concat_tables([pa.table(frame.reset_index(drop=True)) for frame in frames])
    if kind == "dataset":
        return ds.dataset(written(folder, *frames))
    dd = pytest.importorskip("dask.dataframe")
    meta = dd.utils.clear_known_categories(frames[0][:0])
    return dd.from_map(lambda at: frames[at], range(len(frames)), meta=meta, enforce_metadata=False)


@pytest.mark.parametrize("index_name", [None, "id"])
def test_a_stored_index_is_no_predictor(d, index_name, tmp_path):
    d = d[["y", "x", "g"]].sample(frac=1, random_state=0).rename_axis(index_name)
    for stored in (pa.table(d), ds.dataset(written(tmp_path, d))):
        same_fit(lm("y ~ .", stored), lm("y ~ .", d))
        same(compare(["y ~ ."], stored).table, compare(["y ~ ."], d).table)


@pytest.mark.parametrize("kind", ["chunks", "dataset", "dask"])
@pytest.mark.parametrize("seed", range(4))
def test_levels_do_not_depend_on_how_the_rows_are_divided(d, kind, seed, tmp_path):
    order = np.random.default_rng(seed).permutation(["a", "b", "c"])
    d = d[["y", "g"]].set_index("g").loc[order].reset_index()
    parts = [d[start : start + 50].astype({"g": "category"}) for start in range(0, 200, 50)]
    for formula in ("y ~ g", "y ~ as.numeric(g)"):
        expected = lm(formula, d.astype({"g": "category"}))
        same_fit(lm(formula, divided(kind, tmp_path, parts)), expected)


def sizes(*levels):
    g = pd.Categorical(levels * 9, levels, ordered=True)
    return pd.DataFrame({"g": g, "y": [["low", "mid", "high"].index(level) * 1.0 for level in g]})


@pytest.mark.parametrize("kind", ["chunks", "dataset", "dask"])
def test_ordered_levels_merge_in_their_order(kind, tmp_path):
    data = divided(
        kind, tmp_path, [sizes("low", "high"), sizes("mid", "high"), sizes("low", "mid")]
    )
    same(lm("y ~ C(g, poly)", data).coef, [1, 2**0.5, 0])
    same(lm("y ~ 1", data, subset="g > 'low'").coef, [1.5])
    for other in (sizes("low", "mid"), sizes("high", "low")):
        with pytest.raises(DataError, match="no single order"):
            lm("y ~ g", divided(kind, tmp_path, [sizes("low", "high"), other]))


@pytest.mark.parametrize(
    "values", [[5, 1, 9, None], ["c", "a", "b", None], [5.0, 1.0, 9.0, np.nan]]
)
def test_a_null_in_a_dictionary_is_missing(values):
    g = pa.array(values * 3).dictionary_encode(null_encoding="encode")
    fit = lm("y ~ g", pa.table({"g": g, "y": np.tile([1.0, 2, 4, 99], 3)}))
    assert fit.nobs == 9
    same(fit.coef, [1, 1, 3])


def test_unusual_storage(d, tmp_path):
    pl = pytest.importorskip("polars")
    expected = lm("y ~ k + g", d)
    np.save(tmp_path / "y.npy", d.y)
    mapped = np.load(tmp_path / "y.npy", mmap_mode="r")
    wide = pl.from_pandas(d).with_columns(pl.col("k").cast(pl.Int128))
    for data in (
        {"y": mapped, "k": d.k, "g": d.g},
        pd.DataFrame({"y": mapped, "k": d.k, "g": d.g}, copy=False),
        wide,
    ):
        same_fit(lm("y ~ k + g", data), expected)
        same(lm("y ~ k + g", data).augment()["k"], d.k)
    with pytest.raises(DataError, match="MultiIndex"):
        lm("y ~ x", d.groupby("k")[["x", "y"]].agg(["mean", "max"]))


def test_text_stored_as_views(d):
    views = pa.table(d).drop_columns("g").append_column("g", pa.array(list(d.g), pa.string_view()))
    same_fit(lm("y ~ g", views), lm("y ~ g", d))
    assert split(views)[1]["g"].to_pylist() == split(d)[1].g.tolist()


@pytest.mark.parametrize("kind", ["pandas", "dict", "arrow", "polars", "lazy", "dataset", "dask"])
def test_augment_keeps_predictions_with_their_rows(d, kind):
    d = d.assign(x=d.x.where(d.k > 3), id=d.index)
    fit = lm("y ~ x + g", d)
    if kind in ("polars", "lazy"):
        frame = pytest.importorskip("polars").from_pandas(d)
        scored = fit.augment(
            frame.lazy().unique("id") if kind == "lazy" else frame, interval="confidence"
        )
        scored = scored.lazy().collect().to_pandas()
    elif kind == "dask":
        frame = pytest.importorskip("dask.dataframe").from_pandas(d, npartitions=3)
        scored = fit.augment(frame, interval="confidence").compute()
    elif kind == "dataset":
        scored = fit.augment(ds.dataset(pa.table(d)), interval="confidence").read_pandas()
    elif kind == "arrow":
        scored = fit.augment(pa.table(d), interval="confidence").to_pandas()
    else:
        scored = fit.augment(d if kind == "pandas" else dict(d.items()), interval="confidence")
    assert list(scored) == [*d, ".fitted", ".lower", ".upper"]
    same(scored.sort_values("id").iloc[:, -3:], fit.predict(d, interval="confidence"))


@pytest.mark.parametrize("ordered", [True, False])
def test_dask_keeps_the_files_apart_when_few_columns_are_read(ordered, tmp_path):
    parts = [sizes("mid", "high"), sizes("low", "mid")]
    parts = [
        part.assign(g=part.g.cat.set_categories(part.g.cat.categories, ordered)) for part in parts
    ]
    paths = written(tmp_path, *[part.assign(p=1.0, q=2.0, r=3.0, s=4.0) for part in parts])
    fit = lm("y ~ C(g, treatment)", pytest.importorskip("dask.dataframe").read_parquet(paths))
    same(fit.coef, [0, 1, 2])


@pytest.fixture
def periods(d):
    month = pd.Series(pd.period_range("2010-01", periods=len(d), freq="M"))
    bins = pd.cut(d.z.where(d.k > 2), [0.0, 3, 6, 9])
    span = pd.arrays.IntervalArray(bins.astype(object))
    return d[["y"]].assign(month=month.where(d.k > 3), bin=bins, span=span)


@pytest.mark.parametrize("kind", ["table", "dataset", "polars", "lazy"])
def test_periods_and_intervals_mean_what_they_do_in_pandas(periods, kind, tmp_path):
    paths = written(tmp_path, periods.drop(columns="bin"))
    if kind in ("table", "dataset"):
        data = pa.table(periods) if kind == "table" else ds.dataset(paths)
    else:
        data = pytest.importorskip("polars").scan_parquet(paths)
        if not hasattr(data.collect_schema()["month"], "ext_name"):
            pytest.skip("this polars does not show extension types")
        data = data if kind == "lazy" else data.collect()
    for formula in (
        ["y ~ month", "y ~ span", "y ~ bin"] if kind == "table" else ["y ~ month + span"]
    ):
        fit, expected = lm(formula, data), lm(formula, periods)
        same_fit(fit, expected)
        if kind in ("table", "polars"):
            same(expected.predict(data), expected.predict(periods))
            same(pickle.loads(pickle.dumps(fit)).residuals, expected.residuals)


def test_periods_in_a_process_where_pandas_has_not_registered_them(periods, tmp_path):
    periods = periods.drop(columns="bin")
    paths = written(tmp_path, periods, periods.assign(month=periods.month.dt.asfreq("D")))
    script = "import sys, regress, pyarrow.dataset as ds; data = ds.dataset(sys.argv[1:]);"
    command = [sys.executable, "-c", script + "print(*regress.lm('y ~ .', data).coef)"]
    same(subprocess.check_output([*command, paths[0]]).split(), lm("y ~ .", periods).coef)
    refusal = subprocess.run([*command, *paths], capture_output=True, text=True).stderr
    assert "'month' differ between files" in refusal


def test_any_table_with_arrows_stream_protocol(d):
    class Result:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table(d).__arrow_c_stream__(requested_schema)

    fit = lm("y ~ x + g", Result())
    same_fit(fit, lm("y ~ x + g", d))
    same(fit.augment(Result())[".fitted"], fit.fitted)
    assert [len(part) for part in split(Result())] == [120, 40, 40]
    same_fit(lm("y ~ x + g", pa.table(d).to_reader()), fit)
