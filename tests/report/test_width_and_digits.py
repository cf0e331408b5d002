"""What is printed fits in 80 columns, with as many digits as its size calls for."""

import re

import numpy as np
import pytest

from regress import anova, coef_table, compare, cross_validate, drop1, glm, lasso, lm, multinom
from regress.report.text import width_of


@pytest.mark.parametrize("name", ["x_", "a_rather_long_name_" * 2, "long_" * 25, "面積" * 15])
def test_results_fit_in_80_columns(d, name):
    d = d.rename(columns={"x": name, "many": f"{name}2"})
    terms = f"{name} * g + poly(z, 3) + log(w) + I(k^2) + sqrt(k) + I({name} > 3) + log1p(k * z)"
    fit = lm(f"y ~ {terms}", d, cluster=f"{name}2", weights="w")
    results = [fit, glm(f"hit ~ {terms}", d), multinom(f"g ~ {name} + z + w + k", d)]
    results += [lasso(fit.formula, d, 0.1), lasso(fit.formula), lm(f"y ~ {terms} | {name}2", d)]
    results += [anova(fit), drop1(lm(fit.formula, d)), fit.slopes(by="hit"), fit.pairs("g")]
    results += [fit.test("poly(z, 3)"), coef_table([fit] * 2), coef_table([fit] * 9)]
    results += [compare([fit.formula, "y ~ 1", f"log(y) ~ {terms}"], d)]
    for result in results:
        assert max(map(width_of, repr(result).splitlines())) <= 80
    assert fit.formula in str(fit.summary())


def test_wrapping_loses_no_name_or_number(d):
    formula = "y ~ x * g + poly(z, 3) + log(w) + I(k^2) + sqrt(k) + I(x > 3) + many"
    fit = lm(formula, d)
    assert all(name in repr(fit) for name in fit.coef.index)
    assert set(formula.split()) <= set(repr(compare(formula, d)).split())
    table = coef_table([fit] * 9)
    assert repr(table).split().count(table.table.iloc[0, 0]) == 9


@pytest.mark.parametrize("scale", 10.0 ** np.arange(-14, 15, 2))
def test_scores_show_from_three_to_seven_digits(d, scale):
    result = cross_validate(["y ~ 1", "y ~ x + z + g"], d.assign(y=d.y * scale))
    cells = re.findall(r"(?<= )\d[\d.]*(?:e[-+]\d+)?(?=\s)", repr(result).partition("\n\n")[0])[1:]
    np.testing.assert_allclose(list(map(float, cells)), result.table.to_numpy().ravel(), rtol=0.05)
    assert all(
        len(cell.partition("e")[0].replace(".", "").lstrip("0")) <= 6
        for cell in cells
        if "." in cell
    )


def test_a_small_error_is_not_shown_as_zero(d):
    shown = repr(cross_validate(["y ~ 1", "y ~ x", "y ~ copy"], d.assign(copy=d.y + 1e-7 * d.z)))
    assert not re.search(r" 0\.0+\s", shown)


def test_many_quick_passes_show_one_bar(d, monkeypatch, capsys):
    monkeypatch.setattr("regress.data.progress.DELAY_SECONDS", 0)
    glm("hit ~ x", d)
    assert " pass" in capsys.readouterr().err
    cross_validate("hit ~ x", d, family="binomial", folds=3)
    shown = capsys.readouterr().err
    assert " fold" in shown
    assert "\x1b" not in shown  # A notebook cannot move its cursor up to a second bar.
