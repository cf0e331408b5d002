"""Saved files and pickles: those of every earlier format, damaged ones, and what they hold."""

import copy
import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit

from regress import DataError, compare, cross_validate, glm, lm, load, read_old_pickle, ridge, step
from regress.models import files
from regress.models.estimator import ESTIMATORS

SAVED = Path(__file__).parents[1] / "saved"
pytestmark = pytest.mark.filterwarnings("ignore::regress.RegressWarning")
RECORDED = [
    pytest.param(folder, name, expected, id=f"{folder.name}-{name}")
    for folder in sorted(SAVED.glob("version-*"))
    for name, expected in json.loads((folder / "expected.json").read_text()).items()
]


@pytest.fixture(scope="module")
def rows():
    pytest.importorskip("pyarrow")
    return runpy.run_path(str(SAVED / "record.py"))["training_rows"]()


def gives(fit, expected, rows):
    assert str(fit.summary()) == expected["summary"]
    same(fit.predict(rows[:12], aliased="zero"), expected["predictions"], atol=1e-9)


@pytest.mark.parametrize(("folder", "name", "expected"), RECORDED)
def test_a_saved_file_keeps_its_meaning(folder, name, expected, rows, tmp_path):
    env = {"above": np.maximum}
    fit = load(folder / f"{name}.json", env=env)
    gives(fit, expected, rows)
    fit.save(tmp_path / "again.json")
    gives(load(tmp_path / "again.json", env=env), expected, rows)


@pytest.mark.parametrize(("folder", "name", "expected"), RECORDED)
def test_a_pickle_keeps_its_meaning_and_its_rows(folder, name, expected, rows):
    path = folder / f"{name}.pickle"
    fit = read_old_pickle(path) if folder.name == "version-1" else pickle.loads(path.read_bytes())
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        gives(each, expected, rows)
        if expected["residuals"]:
            same(each.residuals.head(5), expected["residuals"], atol=1e-9)


def test_what_is_not_an_old_pickle(tmp_path):
    for content in (b"", pickle.dumps([1]), (SAVED / "version-1/dict.pickle").read_bytes()[:900]):
        (tmp_path / "fit").write_bytes(content)
        with pytest.raises(DataError, match="not a pickled fit"):
            read_old_pickle(tmp_path / "fit")


def without_each_key(record):
    for key, value in record.items():
        yield {name: record[name] for name in record if name != key}
        if isinstance(value, dict):
            yield from (record | {key: rest} for rest in without_each_key(value))


@pytest.mark.parametrize(
    "path",
    [*SAVED.glob("*-version-1.json"), *SAVED.glob("version-*/dict.json")],
    ids=lambda path: str(path.relative_to(SAVED)),
)
def test_a_file_that_has_lost_a_part_is_refused_or_harmless(path, rows, tmp_path):
    new = rows if path.stem == "dict" else json.loads((SAVED / "expected.json").read_text())["rows"]
    whole = load(path)
    for damaged in without_each_key(json.loads(path.read_text())):
        (tmp_path / "fit.json").write_text(json.dumps(damaged))
        try:
            fit = load(tmp_path / "fit.json")
        except DataError:
            continue
        same(fit.predict(new), whole.predict(new))
        assert str(fit.summary()) == str(whole.summary())


def test_a_changed_digit_is_noticed(d, tmp_path):
    lm("y ~ x", d).save(tmp_path / "fit.json")
    record = json.loads((tmp_path / "fit.json").read_text())
    (tmp_path / "fit.json").write_text(json.dumps(record, indent=2, sort_keys=True))
    assert load(tmp_path / "fit.json").nobs == 200
    record["numbers"]["triangle"]["rows"][0][1] += 1e-6
    (tmp_path / "fit.json").write_text(json.dumps(record))
    with pytest.raises(DataError, match="damaged"):
        load(tmp_path / "fit.json")


@pytest.mark.parametrize(
    "make",
    [
        lambda d: glm("k ~ x", d, "quasipoisson"),
        lambda d: glm("z ~ x", d, "poisson"),
        lambda d: lm("y ~ pmin(x, top)", d, env={"top": np.inf}),
    ],
)
def test_a_file_is_strict_json(d, make, tmp_path):
    make(d).save(tmp_path / "fit.json")
    json.loads((tmp_path / "fit.json").read_text(), parse_constant=pytest.fail)
    assert str(load(tmp_path / "fit.json").summary()) == str(make(d).summary())


@pytest.mark.parametrize("kind", ["pandas", "dict", "arrow", "polars", "lazy", "dask"])
def test_a_pickle_holds_only_the_columns_and_rows_used(d, kind):
    d = d.assign(note="private note", g=d.g.where(d.k > 3, "private level"))
    d.attrs["owner"] = "private name"
    convert = {
        "pandas": lambda: d,
        "dict": lambda: d.to_dict("list"),
        "arrow": lambda: pytest.importorskip("pyarrow").table(d),
        "polars": lambda: pytest.importorskip("polars").from_pandas(d),
        "lazy": lambda: pytest.importorskip("polars").from_pandas(d).lazy(),
        "dask": lambda: pytest.importorskip("dask.dataframe").from_pandas(d, npartitions=2),
    }
    data, options = convert[kind](), {"weights": "w", "env": {"key": "private key"}}
    fit = lm("y ~ x + g - note", data, subset="k > 3", **options)
    for holder in (fit, step(fit), compare([fit], data), cross_validate([fit], data, folds=2)):
        assert b"private" not in pickle.dumps(holder)
    assert str(pickle.loads(pickle.dumps(fit)).summary()) == str(fit.summary())


def test_a_pickled_fit_works_on_its_own_columns(d):
    d.loc[::9, "x"] = np.nan
    options = {"weights": d.w.to_numpy(), "subset": "k > 3"}
    for fit in (lm("y ~ x + g", d, **options), glm("hit ~ x + I(-x) + g", d, **options)):
        other = pickle.loads(pickle.dumps(fit))
        pd.testing.assert_frame_equal(other.augment(), fit.augment())
        same(other.confint(), fit.confint())
        same(other.vcov(cluster=d.many.to_numpy()), fit.vcov(cluster="many"))
        same_fit(other.update("~ . - g"), fit.update("~ . - g"))
        same(compare([other], d).table, compare([fit], d).table)
        assert copy.deepcopy(fit).update("~ . + z").nobs == fit.nobs
    tuned = ridge("y ~ x + z", d, folds="g")
    assert pickle.loads(pickle.dumps(tuned)).update().penalty == tuned.penalty


def test_a_pickle_holds_no_label_of_a_row_that_was_left_out(d):
    d.index = [f"{'private' if k <= 3 else 'row'} {at}" for at, k in enumerate(d.k)]
    assert b"private" not in pickle.dumps(lm("y ~ x", d, weights=d.w, subset=d.k > 3))


def test_a_pickle_without_its_values_for_each_row_pickles_again_and_says_what_it_lacks(d):
    d.index = [f"row {at}" for at in range(len(d))]
    fit = lm("y ~ x", d, subset=d.k > 3)
    twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
    assert twice.residuals.equals(fit.residuals)
    with pytest.raises(DataError, match="values given as subset were left out"):
        compare([twice], d)


def test_a_pickle_keeps_values_for_each_row_that_have_no_labels(d):
    columns = {name: d[name].to_numpy() for name in ("y", "x")}
    fit = lm("y ~ x", columns, subset=d.k.to_numpy() > 3)
    again = pickle.loads(pickle.dumps(fit))
    assert cross_validate([again], columns).table.equals(cross_validate([fit], columns).table)


def test_a_file_of_an_unknown_model_is_not_called_damaged(d, tmp_path, monkeypatch):
    ridge("y ~ x", d, 1).save(tmp_path / "fit.json")
    monkeypatch.delitem(ESTIMATORS, "ridge")
    with pytest.raises(DataError, match="model named 'ridge', which is not known"):
        load(tmp_path / "fit.json")


def test_a_saved_fit_whose_own_function_is_named_i_opens(tmp_path):
    d = pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "z": [2.0, 1, 4, 3, 7], "y": [1.0, 3, 2, 6, 9]})
    fit, path = lm("y ~ times(x, z)", d, env={"times": np.multiply}), tmp_path / "fit.json"
    fit.save(path)
    renamed = json.loads(path.read_text().replace("times", "i"))
    del renamed["checksum"]
    files.write(path, renamed)
    loaded = load(path, env={"i": np.multiply})
    assert list(loaded.coef.index) == ["(Intercept)", "i(x, z)"]
    assert loaded.predict(d).equals(fit.predict(d))
