"""The answers of fixest and ivreg, from tests/r/record_panels.R."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import lm

ANSWERS = json.loads(gzip.decompress((Path(__file__).parents[1] / "r/panels.json.gz").read_bytes()))
DATA = pd.DataFrame(ANSWERS["data"])


def name(case):
    return f"{case['formula']} {case['options']}"


def fit_and_check(case, rtol):
    fit = lm(case["formula"], DATA, **case["options"])
    table = fit.summary().coefficients
    assert sorted(table.index) == sorted(case["names"])
    same(table.loc[case["names"]].iloc[:, [0, 1, 3]], case["table"], rtol, atol=1e-9)
    return fit


@pytest.mark.parametrize("case", ANSWERS["absorbed"], ids=name)
def test_fixest(case):
    fit_and_check(case, 1e-6)


@pytest.mark.filterwarnings("ignore:the instruments are weak")
@pytest.mark.parametrize("case", ANSWERS["instrumented"], ids=name)
def test_ivreg(case):
    fit = fit_and_check(case, 1e-9)
    assert list(fit.iv_tests.index) == case["test_names"]
    same(fit.iv_tests, np.array(case["tests"], float), 1e-8)
    figures = [fit.sigma, fit.r_squared, fit.adj_r_squared, fit.summary().f_statistic.value]
    same(figures, case["figures"])
    same(fit.residuals[:6], case["residuals"])
