"""missing="impute" gives what filling the table by hand would, and learns only from training."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit, simulated
from hypothesis import given, settings
from hypothesis import strategies as st

from regress import DataError, compare, cross_validate, glm, lasso, lm, load, model_matrix, step


def holed(seed=0, rows=120):
    d, rng = simulated(rows, seed), np.random.default_rng(seed)
    d["x"] += d.index / 10  # A drift makes the median depend on the rows.
    return d.assign(**{name: d[name].where(rng.random(rows) > 0.2) for name in "xzgy"})


def by_hand(rows, training):
    rows = rows.fillna({"x": training.x.median(), "z": training.z.median(), "g": "NA"})
    return rows.assign(g=pd.Categorical(rows.g, ["a", "b", "c", "NA"]))


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from(
        ["x * g + log(z)", "poly(x, 2) + I(z - mean(z))", "ifelse(g == 'a', x, z)", "cut(z, 3) + g"]
    ),
)
def test_it_is_the_fit_to_a_table_filled_by_hand(seed, terms):
    d, new = holed(seed), holed(seed + 1, 30)
    fit, expected = lm(f"y ~ {terms}", d, missing="impute"), lm(f"y ~ {terms}", by_hand(d, d))
    same_fit(fit, expected)
    same(fit.predict(new), expected.predict(by_hand(new, d)))
    assert fit.nobs == d.y.count()


@pytest.mark.parametrize("folds", ["k", "loo"])
def test_each_fold_has_its_own_medians(folds):
    d = holed(rows=60).dropna(subset="y").assign(k=lambda d: d.index // 15)
    labels, errors = d.k if folds == "k" else d.index, []
    for fold in np.unique(labels):
        train, held = d[labels != fold], d[labels == fold]
        errors.append(held.y - lm("y ~ x + g", by_hand(train, train)).predict(by_hand(held, train)))
    found = cross_validate(["y ~ x + g"], d, folds=folds, missing="impute")
    same(found.table.Validation.iloc[0], np.sqrt((pd.concat(errors) ** 2).mean()))
    assert "Gaps were filled" in str(found)


def test_streams_blocks_and_files_fill_alike(small_blocks, tmp_path):
    ds = pytest.importorskip("pyarrow.dataset")
    d, formula = holed().sort_values("g"), "y ~ x + g + is.na(x)"
    expected = lm(formula, d, missing="impute")
    d.to_parquet(tmp_path / "d.parquet", row_group_size=20)
    small_blocks(7)
    fit = lm(formula, ds.dataset(tmp_path / "d.parquet"), missing="impute")
    same_fit(fit, expected)
    fit.save(tmp_path / "fit.json")
    for again in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(expected))):
        same(again.predict(d), expected.predict(d))
        assert str(again.summary()) == str(expected.summary())
        same_fit(again.update(data=d[:90]), lm(formula, d[:90], missing="impute"))


def test_the_summary_counts_the_gaps_of_the_rows_used():
    d = holed()
    used = d[d.y.notna()]
    x, g = used.x.isna().sum(), used.g.isna().sum()
    for fit in (lm, lasso, lambda *given, **more: glm(*given, "Gamma", **more)):
        text = str(fit("y ~ x + I(x^2) + g", d, missing="impute").summary())
        assert f"({x + g} missing values imputed" in text
        assert f"{x} in x" in text
    searched = step(lm("y ~ x + z + g", d.assign(z=d.z[::-1].to_numpy()), missing="impute"))
    assert "z" not in searched.formula
    assert " in z" not in str(searched.summary())


def test_the_type_that_a_formula_gives_a_column_decides_its_filling(d):
    gap = d.k < 8
    d["month"] = (d.k % 3).where(~gap)
    d["size"] = pd.Categorical(d.g.where(~gap), ["c", "b", "a"], ordered=True)
    d["flag"] = (d.z > 3).astype("boolean").where(~gap)
    terms = "factor(month) + as.numeric(size) + flag + I(x * flag) + is.na(month)"
    matrix = model_matrix(f"~ {terms}", d, missing="impute")
    for name in ("factor(month)NA", "flagNA", "is.na(month)TRUE"):
        same(matrix[name], gap)
    assert set(matrix["as.numeric(size)"][gap]) == {2}
    same(matrix["I(x * flag)"][gap], d.x[gap])
    with pytest.raises(DataError, match="no place in the order"):
        lm("y ~ I(size > 'b')", d, missing="impute")


@pytest.mark.parametrize("column", ["g", "hit"])
def test_a_gap_is_an_unseen_level_if_training_had_none(d, column):
    fit = lm(f"y ~ {column}", d, missing="impute")
    with pytest.raises(DataError, match="has 'NA', which the training data did not"):
        fit.predict({column: [None]})
    same(fit.predict({column: [None]}, new_levels="average"), [d.y.mean()])


def test_empty_and_constant_columns_are_aliased(d):
    d = d[["y", "x"]].assign(empty=np.nan, one="same", rare=["r"] + [None] * 199)
    fit = lm("y ~ . - rare", d, missing="impute")
    assert list(fit.coef[fit.coef.isna()].index) == ["empty", "onesame"]
    same(fit.predict(d), lm("y ~ x", d).fitted)
    assert compare(["y ~ ."], d, missing="impute").table.notna().all(axis=None)
    with pytest.raises(DataError, match=r'empty is missing in 200.*missing="impute"'):
        lm("y ~ .", d)


def test_a_factor_with_one_level_is_aliased_and_saved(d, tmp_path):
    fit = lm("y ~ x * g", d, subset="g == 'a'", contrasts={"g": "sum"})
    assert fit.coef.isna().to_dict() == {"(Intercept)": False, "x": False, "ga": True, "x:ga": True}
    fit.save(tmp_path / "fit.json")
    same(load(tmp_path / "fit.json").predict(d[d.g == "a"]), lm("y ~ x", d[d.g == "a"]).fitted)
