"""scikit-learn's estimators and splitters in a comparison, against the same work done by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import same, sources

from regress import DataError, FormulaError, compare, cross_validate, glm, lm, split

pytest.importorskip("sklearn")
from sklearn import model_selection as selection
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


@pytest.mark.parametrize(
    "estimator",
    [
        LinearRegression(),
        make_pipeline(StandardScaler(), LinearRegression()),
        selection.GridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [1e-9]}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring")
def test_it_gets_the_same_rows_scale_weights_and_folds(d, estimator):
    d["x"], d.loc[:3, "w"], before = d.x.where(d.k > 4), 0, pickle.dumps(estimator)
    formula = "log(y) ~ ns(x, 3) + g"
    models = {"plain": "y ~ z", "ours": formula, "theirs": (formula, estimator)}
    for call in compare, lambda *given, **named: cross_validate(*given, folds=3, **named):
        found = call(models, d, weights="w", groups="many")
        same(found.table.loc["theirs"], found.table.loc["ours"], rtol=1e-6)
    theirs = pickle.loads(pickle.dumps(found.fits["theirs"]))
    same(
        theirs.predict(d, type="original"),
        found.fits["ours"].predict(d, type="original"),
        rtol=1e-6,
    )
    assert theirs.columns == list(found.fits["ours"].coef.index[1:])
    assert pickle.dumps(estimator) == before


@pytest.mark.parametrize("response", ["g", "hit"])
def test_a_classifier_is_scored_by_its_own_probabilities_and_labels(d, response):
    d["g"] = pd.Categorical(d.g, ["c", "a", "b"])
    train, held = split(d, (2, 1))
    tree = DecisionTreeClassifier(max_depth=2, class_weight={d[response][0]: 3})
    found = compare((f"{response} ~ x + z", tree), train=train, validation=held)
    (fit,), x = found.fits.values(), held[["x", "z"]].to_numpy()
    tree.fit(train[["x", "z"]].to_numpy(), train[response])
    same(found.table["Validation"], [log_loss(held[response], tree.predict_proba(x))])
    same(fit.predict(held).reindex(columns=tree.classes_), tree.predict_proba(x))
    assert fit.predict(held, type="class").tolist() == tree.predict(x).tolist()
    assert np.trace(fit.confusion(held)) == (tree.predict(x) == held[response]).sum()


def test_a_classifier_without_probabilities_takes_the_metrics_that_need_none(d):
    train, held = split(d, (2, 1))
    machine, x = SVC().fit(train[["x"]].to_numpy(), train.hit), held[["x"]].to_numpy()
    expected = {
        "zero_one": (machine.predict(x) != held.hit).mean(),
        "auc": roc_auc_score(held.hit, machine.decision_function(x)),
    }
    models = [("hit ~ x", SVC()), "hit ~ z", ("hit ~ z", LogisticRegression(C=1e9, tol=1e-9))]
    for metric, value in expected.items():
        scores = compare(
            models, train=train, validation=held, family="binomial", metric=metric
        ).table["Validation"]
        same(scores.iloc[[0, 1]], [value, scores.iloc[2]])
    with pytest.raises(DataError, match="gives no probabilities"):
        compare(models, d, family="binomial")


def test_what_an_estimator_cannot_do_is_refused(d, tmp_path):
    for estimator in KNeighborsRegressor(), make_pipeline(StandardScaler(), KNeighborsRegressor()):
        with pytest.raises(DataError, match="cannot take them"):
            compare(["y ~ x", ("y ~ x", estimator)], d, weights="w")
    with pytest.raises(FormulaError, match="offset"):
        compare(["y ~ x", ("y ~ x", Ridge())], d, offset="z")
    with pytest.raises(TypeError, match="needs a formula"):
        compare([Ridge()], d)
    with pytest.raises(DataError, match="in memory"):
        compare(("y ~ x", Ridge()), sources(d, tmp_path)[0])
    (fit,) = compare(("y ~ x", Ridge()), d).fits.values()
    with pytest.raises(TypeError, match="estimator"):
        fit.summary()
    with pytest.raises(TypeError, match="Pickle"):
        fit.save(tmp_path / "fit.json")


class FailsOnFewRows(DummyRegressor):
    def fit(self, X, y):
        if len(y) < 200:
            raise RuntimeError("too few <rows>")
        return super().fit(X, y)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (("y ~ x", FailsOnFewRows()), "RuntimeError: too few <rows>"),
        (("y ~ x", KNeighborsRegressor(190)), "n_neighbors"),
        ("y ~ poly(few, 2)", "distinct"),
        ("y ~ poly(few, 5)", "distinct"),
        (glm("y ~ far", family="inverse.gaussian"), "undefined in some rows"),
    ],
)
def test_a_model_that_fails_leaves_the_others_their_scores(d, model, reason):
    d["few"], d["far"] = np.where(d.index == 199, 2, d.index % 2), d.x.where(d.index < 199, 1e3)
    halves = {"train": d[:150], "validation": d[150:]}
    for call in (lambda m: cross_validate(m, d, folds=4), lambda m: compare(m, **halves)):
        found, alone = (
            call({"bad": model, "good": "y ~ x", "poor": "y ~ z"}),
            call(["y ~ x", "y ~ z"]),
        )
        assert found.table.loc["bad"].isna().all()
        assert found.differences.loc["bad"].isna().all()
        same(found.table[1:], alone.table)
        same(found.differences[1:], alone.differences, atol=1e-7)
        assert any(line.startswith("'bad' failed") and reason in line for line in found.footer)
        with pytest.raises((ValueError, RuntimeError), match=reason.split(": ")[-1]):
            call([model])


@pytest.mark.parametrize(
    "splitter",
    [
        selection.KFold(3),
        selection.StratifiedKFold(3, shuffle=True, random_state=0),
        selection.GroupKFold(3),
        selection.TimeSeriesSplit(3, gap=5, max_train_size=60),
        selection.ShuffleSplit(4, test_size=0.4, train_size=0.5, random_state=0),
    ],
)
def test_a_splitter_gives_the_folds_that_it_gives_by_hand(d, splitter, small_blocks):
    small_blocks(64)
    d["c"], groups = d.k % 3, "many" if isinstance(splitter, selection.GroupKFold) else None
    d.loc[5, "x"], errors = np.nan, {"lm": [], "tree": []}
    pairs, tree = (
        list(splitter.split(d, d.c, groups and d[groups])),
        DecisionTreeRegressor(max_depth=2, random_state=0),
    )
    for train, held in ((d.iloc[a].dropna(), d.iloc[b].dropna()) for a, b in pairs):
        errors["lm"] += list(held.c - lm("c ~ x + g", train).predict(held))
        errors["tree"] += list(held.c - tree.fit(train[["x"]], train.c).predict(held[["x"]]))
    for folds in splitter, pairs:
        found = cross_validate(
            ["c ~ x + g", ("c ~ x", tree)], d, folds=folds, groups=groups, metric="mse"
        )
        same(found.table["Validation"], [np.mean(np.square(each)) for each in errors.values()])


def test_a_search_over_a_pipeline_tunes_by_the_weights_as_a_plain_one_does(d):
    d = d.assign(w=np.where(d.index % 4, 1e-3, 1), y=np.where(d.index % 4, -3, 3) * (d.x - 4))
    plain = selection.GridSearchCV(Ridge(), {"alpha": [0.01, 1e6]})
    piped = selection.GridSearchCV(make_pipeline(Ridge()), {"ridge__alpha": [0.01, 1e6]})
    stack = StackingRegressor([("only", Ridge())])
    table = compare([("y ~ x", each) for each in (plain, piped, stack)], d, weights="w").table
    same(table.iloc[1], table.iloc[0])
    assert table.notna().all(axis=None)


def test_a_metric_that_rejects_one_model_scores_the_others(d):
    found = cross_validate(
        ["y ~ 1", "y ~ x"], d.assign(y=np.exp(d.x)), metric=mean_poisson_deviance
    )
    assert found.table["Validation"].isna().tolist() == [False, True]


def test_splitters_meet_subsets_times_and_repeats(d):
    d = d.assign(t=d.index)[::-1]
    for folds in selection.KFold(4), 4:
        whole = cross_validate("y ~ x", d, folds=folds, time="t", subset="t > median(t)")
        same(whole.table, cross_validate("y ~ x", d[d.t > 99], folds=folds, time="t").table)
    fixed = selection.PredefinedSplit(np.where(d.t < 100, -1, d.t // 50))
    same(
        *(cross_validate("y ~ x", d, folds=f, time="t").table for f in (fixed, list(fixed.split())))
    )
    with pytest.raises(DataError, match="twice"):
        cross_validate("y ~ x", d, folds=[([0, 1, 1, 2], [3]), ([1, 2, 3], [0])])


def test_repeating_the_folds_does_not_shrink_the_standard_error(d):
    pairs = list(selection.KFold(5).split(d))
    once, often = (cross_validate(["y ~ x"], d, folds=pairs * times).table for times in (1, 20))
    assert 0.85 < (often.SE / once.SE).item() < 1


def test_a_splitter_goes_by_time_and_may_not_leak(d):
    shuffled = d.assign(t=d.index // 4, u=d.index % 4).sample(frac=1, random_state=0)
    settings = {"models": "y ~ lag(y) + x", "data": shuffled, "time": "t", "unit": "u"}
    same(
        cross_validate(folds=selection.TimeSeriesSplit(3), **settings).table,
        cross_validate(folds=3, **settings).table,
    )
    same(
        cross_validate(folds=selection.GroupKFold(4), groups="u", **settings).table,
        cross_validate(folds="u", **settings).table,
    )
    with pytest.raises(DataError, match="would flatter"):
        cross_validate(folds=selection.KFold(3), **settings)
    with (
        pytest.raises(DataError, match="divides a group"),
        pytest.warns(UserWarning, match="groups"),
    ):
        cross_validate("y ~ x", d, folds=selection.KFold(3), groups="many")
