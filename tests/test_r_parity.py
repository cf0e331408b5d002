"""R's own answers, as recorded by `r/record.R`. Set R_ANSWERS to replay another recording."""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regress
from regress import anova, drop1, glm, lm, step, vif
from regress.data.levels import alphabetical

PATH = Path(os.environ.get("R_ANSWERS", Path(__file__).parent / "r" / "answers.json.gz"))
ANSWERS = json.loads(gzip.decompress(PATH.read_bytes()))
CASES = ANSWERS["cases"]

pytestmark = pytest.mark.filterwarnings("ignore::regress.RegressWarning")


def column(spec):
    if "levels" in spec:
        return pd.Categorical(spec["values"], spec["levels"], ordered=spec["type"] == "ordered")
    return np.array(spec["values"], dtype=float) if spec["type"] == "double" else spec["values"]


FRAMES = {
    name: pd.DataFrame({key: column(spec) for key, spec in columns.items()}).rename(lambda i: i + 1)
    for name, columns in ANSWERS["frames"].items()
}


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.get("formula"))


def fitted(case):
    data, weights = FRAMES[case["frame"]], case["weights"]
    if case["family"]:
        return glm(case["formula"], data, case["family"], case["link"], weights=weights)
    return lm(case["formula"], data, weights=weights)


def agree(got, want, rtol=1e-6, atol=0.0):
    got, want = np.asarray(got, dtype=float), np.asarray(want, dtype=float)
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)


def below_the_call(lines):
    lines = [line.rstrip() for line in lines if not line.startswith("Modelled:")]
    call = next(at for at, line in enumerate(lines) if line.endswith(")"))
    return "\n".join(lines[call + 1 :]).strip()


@each(CASES)
def test_numbers(case):
    fit = fitted(case)
    assert list(fit.coef.index) == case["names"]
    assert (fit.rank, fit.nobs) == (case["rank"], case["nobs"])
    errors = np.nan_to_num(np.array(case["se"], dtype=float))
    units = np.where(errors > 0, errors, 1)
    agree(fit.coef / units, np.array(case["coef"], dtype=float) / units, atol=1e-6)
    agree(fit.se, case["se"])
    size = np.abs(case["fitted"]).max() + np.abs(case["residuals"]).max()
    agree(fit.fitted.head(), case["fitted"], atol=1e-8 * size)
    agree(fit.residuals.head(), case["residuals"], atol=1e-8 * size)
    agree(fit.predict(FRAMES[case["frame"]]).loc[fit.fitted.index], fit.fitted, atol=1e-9 * size)
    if fit.df_residual:
        agree([fit.aic, fit.deviance], [case["aic"], case["deviance"]])


@each(CASES)
def test_printed_text(case, monkeypatch):
    # R's answers were recorded on a console so wide that nothing wraps.
    monkeypatch.setattr("regress.report.summaries.LINE_WIDTH", 10_000)
    monkeypatch.setattr("regress.report.summaries.wrap_each", list)
    fit = fitted(case)
    texts = {"summary": fit.summary(), "print": fit._printout(), "display": fit.display()}
    for name, text in texts.items():
        if case[name]:
            assert below_the_call(str(text).splitlines()) == below_the_call(case[name]), name


def same_table(got, want):
    assert list(got.index.astype(str)) == want["rows"]
    assert list(got) == list(want["columns"])
    for heading, values in want["columns"].items():
        agree(got[heading], values, rtol=1e-5, atol=1e-12)


@each([case for case in CASES if "anova" in case])
def test_tables(case):
    fit = fitted(case)
    same_table(anova(fit), case["anova"])
    same_table(drop1(fit), case["drop1"])
    same_table(anova(fit, type=2), case["type2"])
    same_table(anova(fit, type=3), case["type3"])
    same_table(anova(fit.update(". ~ 1"), fit), case["nested"])
    agree(vif(fit)["GVIF"], case["vif"])


@each([case for case in CASES if "anova" in case])
def test_inference(case):
    fit = fitted(case)
    agree(fit.influence().head(8).T, case["influence"])
    for kind, errors in case["robust"].items():
        agree(np.sqrt(np.diag(fit.vcov(kind))), errors)
    for kind, errors in case["clustered"].items():
        agree(np.sqrt(np.diag(fit.vcov(kind, cluster="k"))), errors)
    if case["robust_f"]:
        assert fit.summary("HC1").f_statistic.value == pytest.approx(case["robust_f"])
    # R interpolates a glm's profile between a few points.
    units = fit.se.to_numpy()[:, None]
    agree(fit.confint(0.9) / units, case["confint"] / units, atol=2e-3 if case["family"] else 0)


@each(ANSWERS["steps"])
def test_step(case):
    start = fitted(
        {"formula": case["start"], "frame": "main", "weights": None, "link": None} | case
    )
    chosen = step(start, case["scope"], case["direction"], case["k"])
    assert list(chosen.coef.index) == case["names"]
    assert chosen.aic == pytest.approx(case["aic"], rel=1e-9)


@each(ANSWERS["penalised"])
def test_glmnet(case):
    if case["kind"] == "lasso":
        pytest.importorskip("sklearn")
    fit = getattr(regress, case["kind"])(
        "y ~ x * g + z + far + t", FRAMES["main"], case["penalty"], weights=case["weights"]
    )
    agree(fit.coef, case["coef"], rtol=1e-5)


def test_levels_sort_as_in_an_english_session():
    words = ANSWERS["sorted_words"]
    shuffled = np.random.default_rng(0).permutation(words).tolist()
    assert sorted(shuffled, key=alphabetical) == words
