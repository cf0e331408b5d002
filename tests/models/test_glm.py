"""`glm` in blocks, and what it refuses."""

import numpy as np
import pytest
from conftest import same, same_fit, simulated

from regress import DataError, RegressWarning, cross_validate, glm, model_matrix


def test_glm_on_many_blocks_and_codes(small_blocks):
    d = simulated(8000)
    spelt_out = model_matrix("~ x + many", d).iloc[:, 1:].assign(hit=d.hit)
    expected = glm("hit ~ .", spelt_out)
    small_blocks(1000)
    fit = glm("hit ~ x + many", d)
    same_fit(fit, expected)
    assert fit.iterations == expected.iterations
    same(fit.predict(d, type="link"), np.log(fit.fitted / (1 - fit.fitted)), atol=1e-9)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_names_its_terms(d, link):
    with pytest.raises(DataError, match="complete separation.* by x,"):
        glm("I(x > 4) ~ x + z", d, link=link)
    with pytest.warns(RegressWarning, match="separation by g: .*'gc'"):
        fit = glm("I(hit & g != 'c') ~ x + g", d, link=link)
    assert "no finite estimates" in str(fit.summary())
    same(fit.coef[:3], glm("hit ~ x + g", d[d.g != "c"], link=link).coef, rtol=1e-3)


def test_what_is_not_complete_separation(d):
    with pytest.warns(RegressWarning, match="separation by g"):
        saturated = glm("n ~ g", {"g": list("abc"), "n": [0, 5, 9]}, "poisson")
    same(saturated.fitted, [0, 5, 9], atol=1e-8)
    far_out = glm("y ~ x", {"x": [*range(10), 1e4], "y": [0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1]})
    assert len(far_out.summary().notes) == 1
    with pytest.raises(DataError, match="never varies"):
        glm("I(0 * x) ~ x", d)


def test_a_separated_fold_does_not_lose_the_table():
    data = {"x": list(range(12)), "y": [0] * 5 + [1, 0] + [1] * 5}
    assert cross_validate(
        [glm("y ~ x", data)], data, folds="loo", metric="zero_one"
    ).table.Validation.iloc[0] == pytest.approx(2 / 12)


def test_a_fit_that_has_not_converged_is_no_result(d, monkeypatch):
    monkeypatch.setattr("regress.models.glm.irls.MAX_ITERATIONS", 2)
    monkeypatch.setattr("regress.models.glm.maximum._R_ITERATIONS", 2)
    with pytest.raises(DataError, match="did not converge"):
        glm("hit ~ x", d)


@pytest.mark.parametrize(
    ("formula", "family", "cause"),
    [
        ("y ~ x", "binomial", "0 and 1"),
        ("g ~ x", "binomial", "more than two classes"),
        ("I(k - 5) ~ x", "poisson", "counts from 0"),
        ("I(k - 1) ~ x", "Gamma", "above 0"),
        ("y ~ x", "normal", "'gaussian'"),
    ],
)
def test_a_response_outside_the_family(d, formula, family, cause):
    with pytest.raises(ValueError, match=cause):
        glm(formula, d, family)
