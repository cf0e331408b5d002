"""Data beyond memory gives the in-memory answer, or a clear error."""

import os
import pickle
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit, simulated

from regress import DataError, compare, cross_validate, glm, lm, model_matrix, ridge, split
from regress.frames.stream import Stream

pa = pytest.importorskip("pyarrow")
ds = pytest.importorskip("pyarrow.dataset")
pq = pytest.importorskip("pyarrow.parquet")


@pytest.fixture
def data():
    data = simulated(900)
    data.loc[:299, "x"] = np.nan
    data.loc[850:, "g"] = "(first)"
    data.loc[:699, "g"] = data.g.replace("a", "b")
    return data


@pytest.fixture
def files(data, tmp_path):
    """An empty file, one without a complete row, and the baseline level only in the last."""
    table, paths = pa.Table.from_pandas(data, preserve_index=False), []
    for start, stop in [(0, 0), (0, 300), (300, 700), (700, 900)]:
        paths.append(str(tmp_path / f"{len(paths)}.parquet"))
        pq.write_table(table.slice(start, stop - start), paths[-1], row_group_size=250)
    return paths


@pytest.fixture(params=["arrow", "polars", "dask"])
def scan(request):
    if request.param == "polars":
        return pytest.importorskip("polars").scan_parquet
    if request.param == "dask":
        return pytest.importorskip("dask.dataframe").read_parquet
    return ds.dataset


def gathered(lazy):
    if hasattr(lazy, "read_pandas"):
        return lazy.read_pandas()
    return lazy.compute() if hasattr(lazy, "compute") else lazy.collect().to_pandas()


def test_lm_summary_and_predict(data, files, scan):
    formula = "log(y) ~ g * poly(x, 2) + ns(z, 3) + many + I(k > median(k))"
    options = {"weights": "w", "subset": "k > mean(k) - 15"}
    fit, expected = lm(formula, scan(files), **options), lm(formula, data, **options)
    same_fit(fit, expected)
    assert str(fit.summary()) == str(expected.summary())
    same(fit.vcov("HC1", "k"), expected.vcov("HC1", "k"), rtol=1e-7)
    bands = fit.predict(scan(files), interval="confidence")
    assert not isinstance(bands, pd.DataFrame)
    same(gathered(bands), expected.predict(data, interval="confidence"))
    same(pickle.loads(pickle.dumps(fit)).coef, fit.coef)


def test_other_models(data, files, scan):
    same_fit(glm("hit ~ x + g", scan(files)), glm("hit ~ x + g", data))
    same_fit(ridge("y ~ x + many", scan(files)), ridge("y ~ x + many", data))


@pytest.mark.parametrize(
    ("verb", "options"),
    [
        (compare, {"seed": 3}),
        (compare, {"groups": "k", "metric": "mae"}),
        (cross_validate, {"folds": 3, "weights": "w"}),
        (cross_validate, {"folds": "loo"}),
    ],
)
def test_comparisons(data, files, scan, verb, options):
    models = ["y ~ x + g", "log(y) ~ z"]
    if options.get("folds") != "loo":
        models += ["y ~ ns(z, 2)", ridge("y ~ x + z", data, folds=3)]
    result, expected = verb(models, scan(files), **options), verb(models, data, **options)
    same(result.table, expected.table, rtol=1e-7)
    assert result.footer == expected.footer


def test_a_plain_formula_reads_its_own_columns_once(data, tmp_path, monkeypatch):
    data.dropna().to_parquet(tmp_path / "all.parquet")
    passes, read = [], Stream._read
    monkeypatch.setattr(Stream, "_read", lambda s, r: passes.append(s.needed) or read(s, r))
    lm("y ~ x * g + log(z)", ds.dataset(tmp_path))
    assert passes == [["y", "x", "g", "z"]]


def test_row_sized_results_are_refused(files, scan):
    fit = lm("y ~ x", scan(files))
    for ask in (
        lambda: fit.residuals,
        fit.influence,
        fit.augment,
        lambda: split(scan(files)),
        lambda: model_matrix("~ x", scan(files)),
        lambda: lm("y ~ x", scan(files), weights=np.ones(900)),
        lambda: compare(["y ~ x"], scan(files), metric=max),
    ):
        with pytest.raises(DataError, match="is a stream"):
            ask()


def test_a_source_that_changes_between_passes(data, files, scan):
    pq.write_table(pa.table(data[700:]).select(list(data)), files[-1], compression="none")
    fit = lm("y ~ x", scan(files))
    changed = data[700:].assign(y=data.y + 1)
    pq.write_table(pa.table(changed).select(list(data)), files[-1], compression="none")
    with pytest.raises(DataError, match="source"):
        fit.summary()


@pytest.mark.parametrize("fault", ["corrupt", "absent column", "other type"])
def test_a_bad_file_never_gives_a_fit(data, files, scan, fault):
    if fault == "corrupt":
        Path(files[-1]).write_bytes(Path(files[-1]).read_bytes()[:2000])
    else:
        last = (
            data[700:].drop(columns="x") if fault == "absent column" else data[700:].assign(x="n/a")
        )
        last.to_parquet(files[-1], index=False)
    with pytest.raises(DataError, match="schema|x is text"):
        lm("y ~ x + g", scan(files))


def test_an_interrupt_leaves_nothing_running(files):
    calls, running = [], threading.active_count()

    def interrupted(x):
        calls.append(len(x))
        if np.nanmax(x, initial=0) > 0:
            raise KeyboardInterrupt
        return x

    with pytest.raises(KeyboardInterrupt):
        lm("y ~ f(x)", ds.dataset(files * 50), env={"f": interrupted})
    assert threading.active_count() == running
    assert len(calls) < 30


def test_a_cluster_that_loses_a_worker(data, files, tmp_path):
    distributed = pytest.importorskip("distributed")
    flag, client_process = tmp_path / "a worker died", os.getpid()

    last_value = data.z.iloc[-1]

    def fatal_once(x):
        assert os.getpid() != client_process, "rows reached the client"
        if last_value in x and not flag.exists():
            flag.touch()
            os._exit(1)
        return x

    frame = pytest.importorskip("dask.dataframe").read_parquet(files)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster):
        fit = lm("y ~ f(z) + g", frame, env={"f": fatal_once})
        assert flag.exists()
        same(fit.coef, lm("y ~ z + g", data).coef)
        assert fit.summary().residuals.values == pytest.approx(
            lm("y ~ z + g", data).summary().residuals.values
        )
        same(cross_validate(["y ~ x"], frame).table, cross_validate(["y ~ x"], data).table)
        with pytest.raises(DataError, match="undefined"):
            lm("y ~ log(z - 2)", frame)


@pytest.mark.parametrize("file_format", ["parquet", "feather", "csv"])
def test_a_partitioned_and_filtered_dataset(data, tmp_path, file_format):
    options = {"format": file_format, "partitioning": ["hit"], "partitioning_flavor": "hive"}
    ds.write_dataset(pa.table(data.astype({"hit": int})), tmp_path, **options)
    dataset = ds.dataset(tmp_path, format=file_format, partitioning="hive")
    fit = lm("y ~ z + hit + many", dataset.filter(ds.field("k") > 9))
    same(fit.coef, lm("y ~ z + hit + many", data, subset="k > 9").coef)
    same(lm("y ~ z", ds.dataset(pa.table(data))).coef, lm("y ~ z", data).coef)
