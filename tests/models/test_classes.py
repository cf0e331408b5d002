"""Labels, confusion tables and ROC curves, from every model of classes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from conftest import as_pandas, same, sources

from regress import DataError, glm, lm, load, multinom, ridge
from regress.inference.roc import Roc

MODELS = [
    glm,
    multinom,
    *[partial(ridge, penalty=0.01, family=f) for f in ("binomial", "multinomial")],
]
STORAGES = {
    "logical": lambda hit: hit,
    "integers": lambda hit: hit.astype(int),
    "text": lambda hit: hit.map({False: "no", True: "yes"}),
    "digits": lambda hit: hit.map({False: "0", True: "1"}).astype("category"),
    "bins": lambda hit: pd.cut(hit * 1.5, [-0.25, 0.75, 2]),
    "single": lambda hit: (0.2 + hit).astype("float32").astype("category"),
    "categories": lambda hit: pd.Categorical(hit.map({False: 7, True: 3}), [7, 3]),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("storage", STORAGES)
def test_classes_come_under_the_labels_of_the_response(d, model, storage, tmp_path):
    d["c"] = STORAGES[storage](d.hit)
    fit = model("c ~ x", d)
    fit.save(tmp_path / "fit.json")
    second = pd.DataFrame(fit.predict(d)).iloc[:, -1]
    for each, threshold in (fit, None), (load(tmp_path / "fit.json"), 0.8):
        is_right = each.predict(d, type="class", threshold=threshold) == d.c
        assert is_right.equals((second > (threshold or 0.5)) == d.hit)
        table = each.confusion(d, threshold=threshold)
        assert (
            table.to_numpy().tolist()
            == pd.crosstab(d.hit, second > (threshold or 0.5)).to_numpy().tolist()
        )
        assert table.index[1] == table.columns[1] == d.c[d.hit].iloc[0]
    assert fit.predict({"x": [np.nan, 9]}, type="class").isna().tolist() == [True, False]
    assert fit.confusion().equals(fit.confusion(d))


@pytest.mark.parametrize("response", ["g", "hit", "I(k %% 3)"])
def test_lazy_data_gets_lazy_classes(d, response, tmp_path):
    fit = multinom(f"{response} ~ x + z", d)
    d.loc[3, "x"] = np.nan
    expected = fit.predict(d, type="class")
    for source in sources(d, tmp_path):
        found = as_pandas(fit.augment(source, type="class"))[".fitted"]
        assert found.isna().tolist() == expected.isna().tolist()
        assert found.dropna().tolist() == expected.dropna().tolist()
        same(as_pandas(fit.predict(source)), fit.predict(d))
        assert fit.confusion(source).equals(fit.confusion(d))


def test_confusion_counts_rows_trials_or_weights(d):
    fit = multinom("g ~ x", d, weights="w")
    assert fit.confusion().to_numpy().sum() == len(d)
    same(fit.confusion(weights="w").sum(axis=1), d.groupby("g").w.sum())
    assert list(fit.confusion(d.replace({"g": {"a": "new"}})).index) == ["a", "b", "c", "new"]
    assert glm("cbind(k, 40 - k) ~ x", d).confusion().sum(axis=1).tolist() == [
        (40 - d.k).sum(),
        d.k.sum(),
    ]
    with pytest.raises(DataError, match="shares"):
        glm("I(k / 40) ~ x", d, "quasibinomial").confusion()


def test_the_area_under_the_curve_counts_pairs_and_half_of_each_tie():
    rng = np.random.default_rng(0)
    scores, (positives, negatives) = rng.integers(6, size=40), rng.exponential(size=(2, 40))
    wins = (np.sign(scores[:, None] - scores) + 1) / 2
    same(
        Roc.of(scores, positives, negatives).area,
        positives @ wins @ negatives / positives.sum() / negatives.sum(),
    )


def test_the_roc_plot_has_a_curve_for_each_class(d):
    pytest.importorskip("matplotlib")
    ranks, count = d.x.rank()[d.hit].sum(), d.hit.sum()
    area = (ranks - count * (count + 1) / 2) / count / (len(d) - count)
    (label,) = glm("hit ~ x", d).plot_roc(d).axes[0].get_legend().texts
    assert label.get_text() == f"TRUE (AUC {area:.3f})"
    assert len(multinom("g ~ x", d).plot_roc().axes[0].get_legend().texts) == 3


def test_what_has_no_meaning_is_refused(d):
    for fit in lm("y ~ x", d), glm("k ~ x", d, "poisson"), ridge("y ~ x", d, 1):
        with pytest.raises(ValueError, match="class"):
            fit.predict(d, type="class")
    with pytest.raises(ValueError, match="two classes"):
        multinom("g ~ x", d).predict(d, type="class", threshold=0.3)
    with pytest.raises(ValueError, match='needs type="class"'):
        glm("hit ~ x", d).predict(d, threshold=0.3)
    with pytest.raises(DataError, match=r"multinom\(\)"):
        glm("g ~ x", d)
