"""Saving a fit and loading it again."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import same

from regress import DataError, anova, glm, lm, load, ridge, step

SAVED = Path(__file__).parents[1] / "saved"


FITS = {
    "lm": lambda d: lm("log(y) ~ poly(x, 2) * g + cut(z, c(0, 4, Inf)) + ns(w, 2)", d, weights=d.w),
    "tiny": lambda d: lm("y ~ . - 1", d[["y", "x", "z"]][:6]),
    "wide": lambda d: lm("y ~ x + z + w", d[:3]),
    "glm": lambda d: glm("factor(hit) ~ x + C(g, sum) + offset(z / 9)", d, link="probit"),
    "ridge": lambda d: ridge("y ~ scale(x) + many", d),
}


@pytest.mark.parametrize("kind", FITS)
def test_a_saved_or_pickled_fit_says_the_same(d, kind, tmp_path):
    fit = FITS[kind](d)
    fit.save(tmp_path / "fit.json")
    options = {"aliased": "zero", "interval": None if kind == "ridge" else "confidence"}
    for other in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(other.summary()) == str(fit.summary())
        same(other.predict(d, **options), fit.predict(d, **options))
    assert [path.name for path in tmp_path.iterdir()] == ["fit.json"]


@pytest.mark.parametrize("name", ["lm", "glm", "ridge"])
def test_files_of_version_1_still_load(name):
    expected = json.loads((SAVED / "expected.json").read_text())
    fit = load(SAVED / f"{name}-version-1.json")
    assert str(fit.summary()) == expected[name]["summary"]
    same(fit.predict(expected["rows"]), expected[name]["predictions"])


def test_a_file_loads_in_a_new_process_and_holds_no_rows(d, tmp_path):
    fit, path = lm("y ~ f(x, k0) + g", d, env={"f": np.maximum, "k0": 3}), tmp_path / "fit.json"
    fit.save(path)
    assert not any(repr(value) in path.read_text() for value in [*d.x.tolist(), *d.y.tolist()])
    with pytest.raises(DataError, match="env="):
        load(path)
    code = (
        f"import numpy, regress; fit = regress.load({str(path)!r}, env={{'f': numpy.maximum}});"
        "print(fit.predict({'x': 1, 'g': 'b'})[0])"
    )
    same(
        [float(subprocess.check_output([sys.executable, "-c", code]))],
        fit.predict({"x": 1, "g": "b"}),
    )


def test_a_loaded_fit_works_from_its_triangle_and_refuses_the_rest(d, tmp_path):
    fit = lm("y ~ x + g + k", d)
    fit.save(tmp_path / "fit.json")
    loaded = load(tmp_path / "fit.json")
    same(anova(loaded, type=3), anova(fit, type=3))
    same(step(loaded).coef, step(fit).coef)
    same(loaded.update(data=d).residuals, fit.residuals)
    for ask in (
        lambda: loaded.residuals,
        loaded.influence,
        lambda: loaded.vcov("HC1"),
        loaded.update,
    ):
        with pytest.raises(DataError, match="loaded fit"):
            ask()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[1, 2]", "not a fit"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer"),
        (lambda text: text.replace('"triangle"', '"square"'), "damaged"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, spoil, cause):
    (tmp_path / "bad.json").write_text(spoil((SAVED / "lm-version-1.json").read_text()))
    with pytest.raises(DataError, match=cause):
        load(tmp_path / "bad.json")


def test_a_failed_save_leaves_the_earlier_file(d, tmp_path, monkeypatch):
    (tmp_path / "fit.json").write_text("earlier")

    def full_disk(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        lm("y ~ x", d).save(tmp_path / "fit.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
