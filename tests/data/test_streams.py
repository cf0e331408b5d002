"""Data beyond memory gives the in-memory answer, or a clear error."""

import os
import pickle
import threading
from decimal import Decimal
from pathlib import Path

import conftest
import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit, simulated

from regress import DataError, compare, cross_validate, glm, lm, model_matrix, ridge, split
from regress.data.sources import open_rows
from regress.data.stream import Stream

pa = pytest.importorskip("pyarrow")
ds = pytest.importorskip("pyarrow.dataset")
csv = pytest.importorskip("pyarrow.csv")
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
    assert str(result) == str(expected)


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
        printed = [str(each.summary()) for each in (fit, lm("y ~ z + g", data))]
        assert len({text.split("Residuals:")[1].split("Coefficients")[0] for text in printed}) == 1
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


def written(folder, *tables, **options):
    paths = [str(folder / f"part{number}.parquet") for number in range(len(tables))]
    for table, path in zip(tables, paths):
        pq.write_table(pa.table(table), path, **options)
    return paths


def with_response(*columns):
    """A table for each column, which becomes its `x`."""
    return [pa.table({"x": x, "y": np.sin(np.arange(len(x))), "z": [1] * len(x)}) for x in columns]


NARROW_THEN_WIDE = {
    "float32, float64": (pa.array([1.7e9], pa.float32()), pa.array(1.7e9 + np.arange(600))),
    "float32, int64": (pa.array([2.0**30], pa.float32()), pa.array(2**30 + np.arange(600))),
    "float32, huge int64": (pa.array([1], pa.float32()), pa.array(2**55 * np.arange(9) + 1)),
    "float16, float64": (pa.array(np.float16([1])), pa.array(np.arange(9) / 7)),
    "int64, float64": (pa.array([1]), pa.array(np.arange(9) / 7)),
    "int8, int64": (pa.array([1], pa.int8()), pa.array(np.arange(9) * 1000)),
    "decimal, float64": (pa.array([Decimal("1.5")]), pa.array(np.arange(9) / 7)),
    "decimals": (pa.array([Decimal("1.5")]), pa.array([Decimal(k) / 8 for k in range(99)])),
    "times": (pa.array([0], pa.timestamp("ms")), pa.array(range(9), pa.timestamp("us"))),
    "nulls, float64": (pa.nulls(1), pa.array(np.arange(9) / 7)),
}


@pytest.mark.parametrize("case", NARROW_THEN_WIDE)
@pytest.mark.parametrize("source", ["arrow", "filtered arrow", "union", "polars", "dask"])
def test_a_narrow_first_file_does_not_round_the_others(tmp_path, source, case):
    tables = with_response(*NARROW_THEN_WIDE[case])
    paths = written(tmp_path, *tables)
    rows = pd.DataFrame([row for table in tables for row in table.to_pylist()])
    expected = lm("y ~ x", rows if case == "times" else rows.astype(float))
    if source == "polars":
        stream = pytest.importorskip("polars").scan_parquet(paths)
    elif source == "dask":
        stream = pytest.importorskip("dask.dataframe").read_parquet(paths)
    elif source == "union":
        stream = ds.dataset([ds.dataset(paths), ds.dataset(paths).replace_schema(tables[0].schema)])
        expected = expected.update(data=pd.concat([rows, rows]).infer_objects())
    else:
        stream = ds.dataset(paths)
    if source == "filtered arrow":
        stream = stream.filter(ds.field("z") > 0)
    if source == "polars" or (source == "filtered arrow" and not hasattr(ds, "FilteredDataset")):
        with pytest.raises(DataError, match="column '?x"):
            lm("y ~ x", stream)
    else:
        same_fit(lm("y ~ x", stream), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (pa.array([True]), pa.array([0.5]), "'x' is bool in the dataset but float64"),
        (pa.array(["a"]), pa.array([1]), "'x' is string in the dataset but int64"),
        (pa.array([1], pa.timestamp("ms", "UTC")), pa.array([1], pa.timestamp("ms")), "tz=UTC"),
    ],
)
def test_files_that_store_different_kinds(tmp_path, first, later, message):
    dataset = ds.dataset(written(tmp_path, *with_response(first, later)))
    for stream in (dataset, dataset.filter(ds.field("z") > 0)):
        with pytest.raises(DataError, match=message):
            lm("y ~ x", stream)


def test_a_file_that_lacks_a_column_gives_nulls_only_under_the_users_schema(d, tmp_path):
    paths = written(tmp_path, d[:50].drop(columns="x"), d[50:150], d[150:].drop(columns="z"))
    schema = pa.unify_schemas([pq.read_schema(path) for path in paths])
    own = ds.dataset(paths, schema=schema)
    for stream in (own, own.filter(ds.field("k") > 0), ds.dataset([*map(ds.dataset, paths)])):
        same_fit(lm("y ~ x + z", stream), lm("y ~ x + z", d[50:150]))
    with pytest.raises(DataError, match="'z' is float64 in the dataset but absent"):
        lm("y ~ z", ds.dataset(paths))


def test_a_partitioning_is_not_the_users_schema(d, tmp_path):
    for year, rows in enumerate([d, d, d.drop(columns="x")]):
        (tmp_path / f"year={year}").mkdir()
        written(tmp_path / f"year={year}", rows)
    dataset = ds.dataset(tmp_path, partitioning="hive")
    for stream in (dataset, dataset.filter(ds.field("year") > 0)):
        with pytest.raises(DataError, match="absent"):
            lm("y ~ x", stream)
    (tmp_path / "year=2" / "part0.parquet").write_text("corrupt, but filtered out")
    dataset = ds.dataset(tmp_path, partitioning="hive")
    same_fit(lm("y ~ x", dataset.filter(ds.field("year") == 1)), lm("y ~ x", d))


def test_the_users_types_are_used(d, tmp_path):
    paths = written(tmp_path, d[:100], d[100:])
    schema = pa.schema({"y": pa.float64(), "k": pa.string(), "x": pa.float32()})
    dataset = ds.dataset(paths, schema=schema)
    formula = "y ~ factor(k) + x"
    same_fit(lm(formula, dataset), lm(formula, dataset.to_table()), rtol=1e-10)


@pytest.mark.parametrize("first_code", ["00501", "K1A"])
def test_csv_options_and_schema(tmp_path, first_code):
    (tmp_path / "a.csv").write_text(
        f"a;title;line\ny;zip;x\n1;{first_code};1\n2;02134;2\n4;02134;-\n"
    )
    (tmp_path / "b.csv").write_text("a;title;line\ny;zip;x\n3;02134;2.5\n7;10001;4\n5;10001;7\n")
    rows = {
        "y": [1, 2, 4, 3, 7, 5],
        "zip": [first_code, "02134", "02134", "02134", "10001", "10001"],
        "x": [1, 2, None, 2.5, 4, 7],
    }
    for types, schema in [
        ({"zip": pa.string()}, None),
        ({}, pa.schema({"y": pa.float64(), "zip": pa.string(), "x": pa.float64()})),
    ]:
        file_format = ds.CsvFileFormat(
            parse_options=csv.ParseOptions(delimiter=";"),
            read_options=csv.ReadOptions(skip_rows=1),
            convert_options=csv.ConvertOptions(column_types=types, null_values=["-"]),
        )
        dataset = ds.dataset(tmp_path, format=file_format, schema=schema)
        same_fit(lm("y ~ factor(zip) + x", dataset), lm("y ~ factor(zip) + x", rows))


def test_parquet_options(d, tmp_path):
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    [path] = written(tmp_path, d.sort_values("g", ascending=False), **options)
    coded = ds.dataset(path, format=ds.ParquetFileFormat(dictionary_columns=["g"]))
    assert list(lm("y ~ g", coded).coef.index) == ["(Intercept)", "gb", "ga"]

    stored = Path(path).read_bytes()
    Path(path).write_bytes(stored.replace(d.x[7].tobytes(), np.float64(1).tobytes()))
    checked = ds.ParquetFragmentScanOptions(page_checksum_verification=True)
    dataset = ds.dataset(path, format=ds.ParquetFileFormat(default_fragment_scan_options=checked))
    for stream in (dataset, dataset.filter(ds.field("k") > 0)):
        with pytest.raises(DataError, match="checksum"):
            lm("y ~ x", stream)


def test_a_union_of_files_and_a_table(d, tmp_path):
    stored = ds.dataset(written(tmp_path, d[:100]))
    union = ds.dataset([stored, ds.dataset(pa.table(d[100:]).cast(stored.schema))])
    same_fit(lm("y ~ x + g", union), lm("y ~ x + g", d))
    same_fit(lm("y ~ x", union.filter(ds.field("k") > 9)), lm("y ~ x", d, subset="k > 9"))


def doubled(table):
    x = table.to_pandas(["x"]).x
    return np.array([2 * x, -x])


def with_doubled(source):
    return open_rows(source).select(["x"]).map_lazily(doubled, ["twice", "w"], keep_columns=True)


def test_lazy_numbers_follow_all_the_columns(data, files, scan):
    source = scan(files)
    stored = source.to_table().to_pandas() if scan is ds.dataset else gathered(source)
    expected = stored.drop(columns="w").assign(twice=2 * stored.x, w=-stored.x)
    pd.testing.assert_frame_equal(gathered(with_doubled(source)), expected)


def test_lazy_arrow_columns_keep_their_types(tmp_path):
    tables = with_response(pa.array([1, None], pa.float32()), pa.array([0.1, 3]))
    tags = pa.array([["a"], None])
    paths = written(tmp_path, *(table.append_column("tags", tags) for table in tables))
    result = with_doubled(ds.dataset(paths)).read_all()
    assert result.column_names == ["x", "y", "z", "tags", "twice", "w"]
    assert result["x"].to_pylist() == [1, None, 0.1, 3]
    assert result["twice"].to_pylist() == [2, None, 0.2, 6]
    assert result["tags"].to_pylist() == tags.to_pylist() * 2


def test_lazy_polars_numbers_stay_with_their_rows():
    pl = pytest.importorskip("polars")
    ids = np.random.default_rng(0).permutation(300_000)
    rows = pl.DataFrame({"id": ids, "x": ids / 2, "w": ids}).with_columns(
        pl.col("id").cast(pl.Int32)
    )
    lazy = with_doubled(rows.lazy().unique("id"))
    for query, size in [
        (lazy, 300_000),
        (lazy.filter(pl.col("w") > -5), 10),
        (lazy.filter(pl.col("id") < 0), 0),
        (lazy.select("twice", "id"), 300_000),
        (lazy.slice(200_000, 7), 7),
        (lazy.tail(7), 7),
        (lazy.sort("twice").head(7), 7),
        (lazy.select("id").join(lazy.drop("x"), on="id"), 300_000),
    ]:
        for engine in ("in-memory", "streaming"):
            result = query.collect(engine=engine)
            assert result["id"].dtype == pl.Int32
            assert len(result) == size
            same(result["twice"], result["id"])
    missing = with_doubled(pl.LazyFrame({"x": [1.0, None]})).collect()
    assert missing["twice"].to_list() == [2, None]


def test_lazy_dask_numbers_stay_with_their_rows():
    dd = pytest.importorskip("dask.dataframe")
    rows = pd.DataFrame({"id": range(60), "x": np.arange(60) / 2, "w": 1}, index=[3, 3, 1] * 20)
    source = dd.from_pandas(rows, npartitions=4, sort=False)
    lazy = with_doubled(source)
    for query, size in [
        (lazy, 60),
        (lazy[lazy.w > -5], 10),
        (lazy[["twice", "id"]], 60),
        (lazy.partitions[2], 15),
        (lazy.sort_values("twice", ascending=False), 60),
        (source[["id"]].merge(lazy, on="id"), 60),
    ]:
        result = query.compute()
        assert len(result) == size
        same(result.twice, result.id)
    alone = open_rows(source).select(["x"]).map_lazily(doubled, ["twice"], keep_columns=True)
    assert list(alone.columns) == ["id", "x", "w", "twice"]


def test_the_users_dask_scheduler_is_used(d):
    dask = pytest.importorskip("dask")
    frame, threads = pytest.importorskip("dask.dataframe").from_pandas(d, npartitions=3), set()

    def watched(x):
        threads.add(threading.get_ident())
        return x

    with dask.config.set(scheduler="synchronous"):
        lm("y ~ f(x)", frame, env={"f": watched})
    assert threads == {threading.get_ident()}


def test_a_polars_too_old_for_lazy_frames(d, monkeypatch):
    pl = pytest.importorskip("polars")
    monkeypatch.setattr(pl, "__version__", "1.9.0")
    with pytest.raises(ImportError, match=r"needs polars 1\.\d+ or later, and this is 1\.9\.0"):
        lm("y ~ x", pl.LazyFrame({"x": d.x.to_numpy(), "y": d.y.to_numpy()}))


@pytest.mark.parametrize("rows", [192, 200])
def test_a_plain_polars_scan_is_read_in_slices(d, rows, tmp_path, monkeypatch):
    monkeypatch.setattr("regress.data.polars.CHUNK_ROWS", 16)
    monkeypatch.setattr("regress.data.polars._NUMBERS_IN_A_SLICE", 100)
    scan = conftest.sources(d[:rows], tmp_path)[1]
    monkeypatch.setattr(type(scan), "collect_batches", None)
    same_fit(lm("y ~ x + g", scan), lm("y ~ x + g", d[:rows]))
