"""The functions that a formula can call: R's, NumPy's and the user's own."""

import numpy as np
import pytest
from conftest import same

from regress import DataError, FormulaError, RegressWarning, lm, model_matrix


@pytest.mark.parametrize(
    "call",
    [
        "np.var(x)",
        "np.var(x, ddof=1)",
        "np.std(x)",
        "np.percentile(x, 30)",
        "np.round(k / 20, 1)",
        "np.clip(x, 2, 5)",
        "np.power(z, 3)",
        "np.arctan2(x, z)",
    ],
)
def test_numpy_spellings_have_numpys_meaning(d, call):
    expected = d.w * eval(call, {"np": np} | {name: d[name].to_numpy() for name in "xzk"})
    same(model_matrix(f"~ 0 + I(w * {call})", d).iloc[:, 0], expected)


@pytest.mark.parametrize("call", ["np.log(x, 2)", "np.max(x, 0)", "np.sd(x)", "np.poly(x, 2)"])
def test_a_numpy_spelling_never_has_rs_meaning(d, call):
    with pytest.raises(FormulaError):
        lm(f"y ~ I(w * {call})", d)


def test_bs_warns_beyond_its_boundary_knots(d):
    fit = lm("y ~ bs(z, 4) + ns(x, 2)", d)
    assert fit.predict(d.assign(x=99)).notna().all()
    with pytest.warns(RegressWarning, match=r"beyond the boundary knots of bs\(z, 4\)"):
        fit.predict({"z": 9, "x": 1})
    with pytest.warns(RegressWarning, match="beyond the boundary knots"):
        lm("y ~ bs(z, Boundary.knots = c(2, 7))", d)


def test_callers_variables_are_not_read(d):
    knot = 3
    with pytest.raises(FormulaError, match="no column named 'knot'"):
        lm("y ~ I(x > knot)", d)
    same(lm("y ~ I(x > knot)", d, env={"knot": knot}).coef, lm("y ~ I(x > 3)", d).coef)


def test_own_functions_must_work_row_by_row(d):
    env = {"power": lambda x, n=2: x**n, "centre": lambda x: x - x.mean(), "order": np.cumsum}
    same(lm("y ~ power(x, n = 3)", d, env=env).coef, lm("y ~ I(x^3)", d).coef)
    for name in ("centre", "order"):
        with pytest.raises(DataError, match="that row alone"):
            lm(f"y ~ {name}(x)", d, env=env)


def test_python_spellings(d):
    renamed = d.rename(columns={"z": "lot size", "x": "lambda", "k": "T"})
    python = "y ~ I(lambda**2) + np.log(Q('lot size')) + C(g, Treatment(reference='b'))"
    python += " + poly(T, 2, raw=True)"
    same(lm(python, renamed).coef, lm("y ~ I(x^2) + log(z) + relevel(g, 'b') + k + I(k^2)", d).coef)


def test_statistics_come_after_the_subset_and_before_dropping(d):
    d.loc[d.x > 6, "y"] = np.nan
    centred = d[d.z > 3].assign(c=lambda part: part.x - part.x.mean())
    same(lm("y ~ I(x - mean(x))", d, subset="z > 3").coef, lm("y ~ c", centred).coef)
