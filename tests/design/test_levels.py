"""Columns whose meaning is easy to get wrong: labels, bins and ordered levels."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit

from regress import (
    DataError,
    FormulaError,
    RegressWarning,
    compare,
    cross_validate,
    glm,
    lm,
    model_matrix,
    split,
)


def test_a_removed_column_drops_no_rows_but_must_exist(d):
    d = d[["y", "x", "z"]].assign(note=[None, ["a list"]] * 100)
    assert lm("y ~ . - note", d).nobs == 200
    assert "Rows: 120 training, 40 validation, 40 test." in str(compare(["y ~ . - note"], d))
    with pytest.raises(FormulaError, match="Did you mean 'note'"):
        lm("y ~ . - notes", d)


def test_losing_most_rows_names_the_columns(d):
    d = d.assign(z=d.z.where(d.index < 90), w=d.w.where(d.index % 10 > 0))
    cause = "119 of the 200 rows .* z is missing in 110, the weight is missing in 20"
    for verb in (lm, compare, cross_validate):
        with pytest.warns(RegressWarning, match=cause):
            verb("y ~ x + z", d, weights="w")


@pytest.mark.parametrize("store", [str, object, "category"])
@pytest.mark.parametrize("term", ["g", "I(g == 'b')", "I(g %in% c('b ', 'c'))", "relevel(g, ' b')"])
def test_outer_spaces_do_not_make_a_level(d, store, term):
    spaces = np.resize(["", " ", "\xa0", "\t", ""], 200)
    typed = d.assign(g=(spaces[::-1] + d.g.astype(object) + np.roll(spaces, 2)).astype(store))
    fit = lm(f"y ~ {term}", typed)
    same_fit(fit, lm(f"y ~ {term}", d))
    same(lm(f"y ~ {term}", d).predict(typed), fit.fitted)


def test_outer_spaces_do_not_make_a_group(d):
    typed = d.assign(many=d.many.where(d.index % 2 > 0, d.many + " "))
    same(lm("y ~ x", typed).vcov(cluster="many"), lm("y ~ x", d).vcov(cluster="many"))
    assert split(typed, groups="many")[0].index.equals(split(d, groups="many")[0].index)
    assert "a - TRUE" in model_matrix("~ interaction(g, hit, sep = ' - ')", d).columns[3]


@pytest.mark.parametrize("term", ["bin", "factor(bin)", "C(bin)"])
def test_bins_from_pandas_are_coded_as_those_from_cut(d, term):
    expected = lm("y ~ cut(z, c(0, 3, 6, 9))", d).coef
    same(lm(f"y ~ {term}", d.assign(bin=pd.cut(d.z, [0, 3, 6, 9]))).coef, expected)
    quartiles = lm("y ~ cut(z, quantile(z), include.lowest = TRUE)", d).coef
    same(lm(f"y ~ {term}", d.assign(bin=pd.qcut(d.z, 4))).coef, quartiles)


def test_other_ordered_levels_keep_their_trends_and_warn_once(d):
    d["g"] = pd.Categorical(d.g, ordered=True)
    for call in (
        lambda: lm("y ~ g * x", d),
        lambda: cross_validate(["y ~ g + ns(x, 2)", "log(y) ~ g"], d).fits["log(y) ~ g"],
    ):
        with pytest.warns(RegressWarning, match="not differences between groups") as caught:
            assert "g.Q" in call().coef
        assert len(caught) == 1
    assert "g.Q" in lm("y ~ g", d, contrasts={"g": "poly"}).coef
    assert glm("g ~ x", d[d.g != "c"]).rank == 2


def test_ordered_labels_are_not_numbers(d):
    d = d.assign(g=pd.Categorical(d.g, ordered=True), n=pd.Categorical(d.k % 3, ordered=True))
    for subset in ("g != 1", "g > 1", "2 <= g", "g == k", "g %in% 1:2"):
        with pytest.raises(DataError, match="compared with a number"):
            lm("y ~ x", d, subset=subset)
    assert lm("y ~ x", d, subset="n > 0").nobs == (d.k % 3 > 0).sum()


def test_a_categoricals_order_holds_for_new_text(d):
    fit = lm("y ~ I(ordered(g) > 'c')", d.assign(g=pd.Categorical(d.g, list("bca"))))
    same(fit.predict(d), fit.fitted)
