"""`regress.sklearn` against our own functions, and against scikit-learn's conventions."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import DataError, FormulaError, glm, lm, model_matrix, multinom

pytest.importorskip("sklearn")
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from regress.sklearn import FormulaClassifier, FormulaRegressor, FormulaTransformer


@pytest.mark.parametrize(
    "estimator",
    [FormulaTransformer(), FormulaRegressor(), FormulaClassifier(penalty=0.01, missing="impute")],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_estimator_checks(estimator):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(estimator, on_fail=None)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert len(results) > 40
    assert failed == {}


def test_a_plain_classifier_fails_only_the_checks_whose_data_it_refuses():
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(FormulaClassifier(), on_fail=None)
    for error in (each["exception"] for each in results if each["status"] == "failed"):
        assert re.search("complete separation|never varies", f"{error} {error.__cause__}")


@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_transformer_gives_every_row_and_confines_a_gap_to_its_terms(
    d, is_sparse, small_blocks
):
    small_blocks(64)
    formula = "~ z + many * x + g + poly(k, 2)"
    expected = model_matrix(formula, d).iloc[:, 1:]
    gappy = d.assign(
        x=d.x.where(d.index != 3), many=d.many.where(d.index != 70), g=d.g.where(d.index != 4)
    )
    expected.loc[3, expected.columns.str.contains("x")] = np.nan
    expected.loc[70, expected.columns.str.contains("many")] = np.nan
    expected.loc[4, ["gb", "gc"]] = np.nan
    transformer = pickle.loads(
        pickle.dumps(FormulaTransformer(formula, sparse_output=is_sparse).fit(gappy))
    )
    found = transformer.transform(gappy[gappy.columns[::-1]])
    same(found.toarray() if is_sparse else found, expected)
    assert list(transformer.get_feature_names_out()) == list(expected)


def test_levels_come_from_every_training_row_and_statistics_are_frozen(d):
    d.loc[0, ["g", "x"]] = "only here", np.nan
    d.index += 1000
    transformer = FormulaTransformer("~ g + scale(x)").set_output(transform="pandas")
    whole = transformer.fit_transform(d)
    assert whole.loc[1000, "gonly here"] == 1
    pd.testing.assert_frame_equal(transformer.transform(d[5:6]), whole[5:6])
    new = d[1:2].assign(g="new")
    with pytest.raises(DataError, match="new_levels"):
        transformer.transform(new)
    assert (
        transformer.set_params(new_levels="missing").transform(new).isna().sum(axis=1).item() == 3
    )


def test_the_models_are_our_own_with_rows_matched_by_position(d):
    x, w = d.sample(frac=1, random_state=0), d.w
    for model, fit in (
        (FormulaRegressor("~ x + g"), lm("k ~ x + g", x, weights=w.to_numpy())),
        (
            FormulaRegressor("x + g", family="poisson"),
            glm("k ~ x + g", x, "poisson", weights=w.to_numpy()),
        ),
    ):
        same(
            clone(model).fit(x, x.k.reset_index(drop=True), sample_weight=w).predict(x), fit.fitted
        )
    for response in "g", "hit":
        model, fit = (
            FormulaClassifier("~ x").fit(d, d[response], w),
            multinom(f"{response} ~ x", d, weights="w"),
        )
        same(model.predict_proba(d), fit.fitted, rtol=1e-6)
        assert list(model.classes_) == list(fit.fitted)
        assert list(model.predict(d)) == list(fit.predict(d, type="class"))


def test_a_pickle_holds_no_rows_and_workers_agree(d):
    model = FormulaRegressor("~ x").fit(d, d.y, sample_weight=d.w)
    stored = pickle.dumps(model)
    assert not any(d[name].to_numpy()[7:8].tobytes() in stored for name in ("x", "y", "w"))
    assert str(pickle.loads(stored).fit_.summary()) == str(model.fit_.summary())
    same(cross_val_score(model, d, d.y, cv=2, n_jobs=2), cross_val_score(model, d, d.y, cv=2))


def test_a_formula_with_a_response_is_refused(d):
    with pytest.raises(FormulaError, match="one-sided"):
        FormulaRegressor("y ~ x").fit(d, d.y)
