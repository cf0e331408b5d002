"""Templates, strata and the scores of classes, against the same work done by hand."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import same, sources

from regress import DataError, anova, compare, cross_validate, glm, lm, multinom, ridge, split

metrics = pytest.importorskip("sklearn.metrics")


@pytest.mark.parametrize("seed", range(8))
def test_each_part_has_every_class_in_proportion(seed, small_blocks):
    small_blocks(37)
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"c": np.sort(rng.geometric(0.25, 300)) * 1.0})
    data.loc[rng.random(300) < 0.05, "c"] = np.nan
    shares, totals = np.array([0.5, 0.3, 0.2]), data.c.value_counts(dropna=False)
    parts = split(data, shares, stratify="c", seed=seed)
    for part, share in zip(parts, shares):
        assert abs(part.c.value_counts(dropna=False).sub(share * totals, fill_value=0)).max() < 1
        assert abs(len(part) - 300 * share) < 2
    assert sorted(pd.concat(parts).index) == list(data.index)
    assert not parts[0].equals(split(data, shares, stratify="c", seed=seed + 1)[0])


def test_a_stream_is_stratified_as_a_frame_is(d, tmp_path):
    settings = {"family": "multinomial", "stratify": "g", "weights": "w"}
    train, validation, test = split(d, stratify="g")
    by_hand = compare(
        ["g ~ x"], train=train, validation=validation, test=test, family="multinomial", weights="w"
    )
    for source in [d, *sources(d, tmp_path)]:
        same(compare(["g ~ x"], source, **settings).table, by_hand.table, rtol=1e-7)
    same(
        cross_validate(
            ["hit ~ x"], source, folds=3, family="binomial", metric="auc", stratify="hit"
        ).table,
        cross_validate(
            ["hit ~ x"], d, folds=3, family="binomial", metric="auc", stratify="hit"
        ).table,
    )


@pytest.mark.parametrize("response", ["g", "hit"])
def test_scores_of_classes_are_those_of_scikit_learn(d, response):
    train, held = d.iloc[:140], d.iloc[140:]
    fit, w = multinom(f"{response} ~ x + z", train, weights="w"), held.w.to_numpy()
    p, own = fit.predict(held).to_numpy(), pd.get_dummies(held[response]).to_numpy()
    expected = {
        "log_loss": metrics.log_loss(held[response], p, sample_weight=w),
        "brier": np.average(((p - own) ** 2).sum(axis=1), weights=w)
        / (2 if response == "hit" else 1),
        "zero_one": metrics.zero_one_loss(
            held[response], fit.predict(held, type="class"), sample_weight=w
        ),
    }
    expected[metrics.log_loss] = expected["log_loss"]
    models = [multinom(fit.formula)]
    if response == "hit":
        expected["auc"] = metrics.roc_auc_score(held.hit, p[:, 1], sample_weight=w)
        models.append(glm(fit.formula))
    for metric, value in expected.items():
        found = compare(models, train=train, validation=held, metric=metric, weights="w")
        same(found.table["Validation"], [value] * len(models), rtol=1e-6)


def test_auc_is_averaged_over_the_folds_and_the_highest_wins(d):
    d["fold"] = d.index % 3
    found = cross_validate(["hit ~ k", "hit ~ x"], d, folds="fold", family="binomial", metric="auc")
    areas = [metrics.roc_auc_score(part.hit, part.x) for _, part in d.groupby("fold")]
    same(found.table.loc[found.best, "Validation"], np.mean(areas))
    with pytest.raises(DataError, match="two classes"):
        compare(["g ~ x"], d, family="multinomial", metric="auc")


def test_a_class_that_a_training_part_lacks_does_not_lose_the_table(d):
    d.loc[0, "g"], d["fold"] = "A rare one", d.index % 4
    models = {
        "plain": multinom("g ~ x"),
        "ridge": ridge("g ~ x", penalty=[1, 0.1], family="multinomial", folds=3),
    }
    found = cross_validate(models, d, folds="fold", metric="zero_one")
    wrong = [
        multinom("g ~ x", d[d.fold != f]).predict(p, type="class") != p.g
        for f, p in d.groupby("fold")
    ]
    same(found.table.loc["plain", "Validation"], pd.concat(wrong).mean())
    assert "A class that training lacked got probability 0 in 1 row." in found.footer
    d["lone"] = np.where(d.index == 0, "no", "yes")
    models = [
        glm("lone ~ x"),
        ridge("lone ~ x", penalty=1, family="binomial"),
        multinom("lone ~ x"),
    ]
    for some in models, models[1:2]:
        with warnings.catch_warnings(action="ignore"):
            table = cross_validate(some, d, folds="fold", metric="zero_one").table
        same(table["Validation"], [1 / len(d)] * len(some))


def test_a_template_takes_what_it_leaves_unsaid_from_the_comparison(d):
    d["t"], d["x"] = d.index, d.x.where(d.k > 5)
    settings = {"weights": "w", "missing": "impute", "time": "t", "offset": "z", "subset": "k < 38"}
    template = pickle.loads(pickle.dumps(ridge("y ~ x + many", folds=4)))
    (fit,) = compare([template], d, **settings).fits.values()
    by_hand = ridge("y ~ x + many", split(d, time="t")[0], folds=4, **settings)
    assert str(fit.summary()) == str(by_hand.summary())


def test_tuning_inside_a_comparison_keeps_its_groups_whole(d):
    for groups in "many", d.many.to_numpy():
        (fit,) = compare([ridge("y ~ x + z")], d, groups=groups).fits.values()
        by_hand = ridge("y ~ x + z", split(d, groups="many")[0], groups="many")
        assert fit._found.tuning == by_hand._found.tuning


def test_a_template_prints_as_its_call_and_says_that_it_is_no_fit():
    template = glm("y ~ x", family="poisson", weights="w")
    assert repr(template) == "glm(formula = y ~ x, family = poisson, weights = w)"
    for verb in (
        lambda: template.coef,
        lambda: template.predict({"x": 1}),
        lambda: anova(lm("y ~ x")),
    ):
        with pytest.raises(TypeError, match="needs a fit.* is a template"):
            verb()


def test_numbers_and_classes_do_not_share_a_table(d):
    with pytest.raises(DataError, match="predicts a number"):
        compare(["k ~ x", multinom("k ~ x")], d)
    with pytest.raises(ValueError, match="stratify= deals out single rows"):
        split(d, stratify="g", groups="many")


def test_a_template_without_a_family_takes_that_of_the_comparison(d):
    models = [ridge("k ~ x", penalty=1), glm("k ~ x"), ridge("k ~ z", penalty=1, family="gaussian")]
    fits = compare(models, d, family="poisson").fits.values()
    assert [fit._estimator.family for fit in fits] == ["poisson", "poisson", "gaussian"]
