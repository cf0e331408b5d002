"""A score depends on the data and the model alone, and never on the rows that it is taken from."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import (
    DataError,
    RegressWarning,
    compare,
    cross_validate,
    glm,
    lm,
    load,
    model_matrix,
    split,
    step,
)


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_undetermined_rows_get_the_minimum_norm_solution(houses):
    train, validation, _ = split(houses)
    x = model_matrix("price ~ .^2", houses).iloc[:, 1:]
    x = (x - x.loc[train.index].mean()) / x.loc[train.index].std().replace(0, np.inf)
    slopes = np.linalg.lstsq(x.loc[train.index], train.price - train.price.mean(), rcond=1e-9)[0]
    expected = train.price.mean() + x.loc[validation.index] @ slopes
    for data in (houses, houses[houses.columns[::-1]].assign(age=houses.age * 1e6)):
        result = compare(["price ~ .^2", "price ~ 0 + age"], data)
        same(result.table.Validation.iloc[0], rmse(validation.price - expected))
        fit = result.fits["price ~ .^2"]
        same(fit.predict(data.loc[validation.index], aliased="minimum_norm"), expected, rtol=1e-7)
        with pytest.warns(RegressWarning, match="cannot determine"):
            count = fit.predict(data).isna().sum()
        assert f"minimum-norm solution scored {count} rows of 'price ~ .^2'." in result.footer[-1]


@pytest.mark.parametrize("folds", [3, "loo"])
def test_the_order_of_terms_does_not_change_a_cross_validation(d, folds):
    d = d[:60].assign(twin=lambda d: 2 * d.x + (d.index == 7))
    models = [
        *["y ~ x + twin + z", "y ~ z + twin + x"],
        *[glm(f"y ~ {terms}", d, "Gamma", "log") for terms in ("x + twin", "twin + x")],
    ]
    scores = cross_validate(models, d, folds=folds).table.Validation.to_numpy()
    same(scores[::2], scores[1::2], rtol=1e-7)


SEARCHES = {
    "forward": lambda d: step(lm("v0 ~ 1", d), scope="~ ."),
    "twice": lambda d: step(step(lm("v0 ~ .", d), k=1), scope="~ .^2", k="bic"),
    "updated": lambda d: step(lm("v0 ~ .", d), k=1).update("exp(.) ~ . + I(v1^2)"),
    "glm": lambda d: step(glm("v0 ~ v1 + v2 + v3 + v4", d, "gaussian"), k=1),
}


@pytest.mark.parametrize("kind", SEARCHES)
def test_a_stepwise_search_is_redone_in_each_fold(kind, tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 9))).add_prefix("v")
    folds, search = np.arange(80) % 3, SEARCHES[kind]
    y = np.exp(noise.v0) if kind == "updated" else noise.v0
    errors = [(y - search(noise[folds != f]).predict(noise))[folds == f] for f in range(3)]
    search(noise).save(tmp_path / "fit.json")
    for fit in (
        search(noise),
        load(tmp_path / "fit.json"),
        pickle.loads(pickle.dumps(search(noise))),
    ):
        result = cross_validate({"step": fit}, noise, folds=folds)
        same(result.table.Validation, [rmse(pd.concat(errors))])
        assert result.footer[-1] == "Terms were chosen again in each training part: 'step'."
    held = compare({"step": fit}, train=noise[:50], validation=noise[50:])
    assert held.fits["step"].formula == search(noise[:50]).formula


def auc(actual, predicted):
    ranks, hits = pd.Series(predicted).rank().to_numpy(), actual.sum()
    with np.errstate(invalid="ignore"):
        return (ranks @ actual - hits * (hits + 1) / 2) / (hits * (len(actual) - hits))


def brier_score(actual, predicted):
    return np.mean((actual - predicted) ** 2)


@pytest.mark.parametrize(
    "metric",
    [
        lambda y, p: auc(y, p),
        lambda y, p: 1 - auc(y, p),
        brier_score,
        lambda y, p: -brier_score(y, p),
        lambda y, p: np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)),
        lambda y, p: np.mean(y == (p > 0.5)),
        lambda y, p: np.corrcoef(y, p)[0, 1],
    ],
)
def test_a_metrics_direction_is_found_by_trial(d, metric):
    models = {"useless": glm("hit ~ k", d), "useful": glm("hit ~ x", d)}
    for verb in (compare, cross_validate):
        result = verb(models, d, metric=metric)
        assert result.best == "useful"
        assert "Modelled: the probability that hit is TRUE." in result.footer


def test_a_metric_without_a_direction_must_be_given_one(d):
    def bias(actual, predicted):
        return np.mean(actual - predicted)

    with pytest.raises(ValueError, match="higher_is_better"):
        compare(["y ~ 1", "y ~ x"], d, metric=bias)
    high, low = (
        compare(["y ~ 1", "y ~ x"], d, metric=bias, higher_is_better=b) for b in (True, False)
    )
    assert (high.best, low.best) == (high.table.Validation.idxmax(), low.table.Validation.idxmin())
    with pytest.raises(ValueError, match="contradicts"):
        compare(["y ~ x"], d, higher_is_better=True)


def test_a_function_is_averaged_over_the_folds(d):
    constant = [glm("hit ~ 1", d)]
    same(cross_validate(constant, d, metric=auc).table.Validation, [0.5])
    folds = np.where(d.hit & (d.k < 9), 2, d.index % 2)
    result = cross_validate(constant, d, metric=auc, folds=folds)
    assert "undefined in 1 of the folds" in str(result)
    with pytest.raises(DataError, match="can score one row"):
        cross_validate(constant, d[:30], metric=auc, folds="loo")
    with pytest.raises(DataError, match="can score one row"):
        cross_validate(constant, d[:30], metric=lambda y, p: np.nan_to_num(auc(y, p)), folds="loo")
    pooled = cross_validate(["y ~ x"], d, metric=lambda y, p: brier_score(y, p) ** 0.5, folds="loo")
    same(pooled.table.Validation, cross_validate(["y ~ x"], d, folds="loo").table.Validation)


@pytest.mark.parametrize("store", [object, "category"])
@pytest.mark.parametrize("labels", [("No", "Yes"), (0, 1), ("no", "unknown")])
def test_a_held_out_label_that_training_never_met_is_no_success(d, labels, store):
    d["answer"] = pd.Series(np.where(d.hit, "yes", "no")).astype(store)
    held_out = d.assign(answer=np.where(d.hit, labels[1], labels[0]))[100:]
    with pytest.raises(DataError, match="its classes were 'no', 'yes'"):
        compare([glm("answer ~ x", d)], train=d[:100], validation=held_out)


def test_the_footer_says_when_a_spline_is_extrapolated(d):
    result = compare(["y ~ bs(x, 4)", "y ~ ns(x, 4)"], d.sort_values("x"), shuffle=False)
    assert result.footer[-1] == "Some held-out rows lie beyond the boundary knots of bs(x, 4)."


def test_overwritten_weights_do_not_reach_a_template(d):
    weights = d.w.to_numpy(copy=True)
    fit = lm("y ~ x", d, weights=pd.Series(weights, copy=False))
    weights[:] = 1
    same(compare([fit], d).table, compare(["y ~ x"], d, weights="w").table)
