"""Paired differences from the best model: by hand, and how often their intervals cover."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, sources
from scipy import stats

from regress import compare, cross_validate, lm, split

MODELS = ["y ~ x", "y ~ x + z + g"]


@pytest.mark.parametrize("groups", [None, "many"])
def test_the_error_is_that_of_a_weighted_mean_over_rows_or_groups(
    d, groups, small_blocks, tmp_path
):
    small_blocks(16)
    train, held, _ = split(d, groups=groups)
    losses = [abs(held.y - lm(model, train, weights="w").predict(held)) for model in MODELS]
    gaps = held.assign(gap=losses[0] - losses[1])
    by_hand = lm("gap ~ 1", gaps, weights="w")
    expected = [by_hand.coef.item(), by_hand.vcov("HC1", groups).iloc[0, 0] ** 0.5]
    for source in d, sources(d, tmp_path)[0]:
        found = compare(MODELS, source, weights="w", groups=groups, metric="mae")
        same(found.differences, [expected, [0, 0]])


def test_folds_are_paired(d):
    d["fold"] = d.index % 5
    scores = [
        [
            compare([model], train=d[d.fold != f], validation=d[d.fold == f]).table.iloc[0, 1]
            for model in MODELS
        ]
        for f in range(5)
    ]
    found = cross_validate(MODELS, d, folds="fold")
    same(
        found.differences.iloc[0],
        [-np.diff(found.table["Validation"]).item(), stats.sem(np.diff(scores)).item()],
    )


def test_a_fold_of_no_weight_adds_nothing_to_the_paired_error(d):
    d = d.assign(fold=d.index // 10, x=d.x.where(d.index >= 10, 1e3))
    slight, none = (
        cross_validate(MODELS, d, folds="fold", weights=np.where(d.fold, 1, w)) for w in (1e-15, 0)
    )
    same(slight.differences, none.differences, rtol=0.01)


def test_the_footer_names_the_models_that_are_as_good(d):
    found = compare({"same": "y ~ x + z", "again": "y ~ z + x", "poor": "y ~ z"}, d)
    assert "Within one paired standard error of the best: 'again'." in found.footer


def rows(rng, size, is_grouped):
    """Two equally good predictors, with errors that may be shared within groups."""
    g = np.arange(size) // 5
    x, z, noise = rng.normal(size=(3, size)) + 2 * is_grouped * rng.normal(size=(3, size))[:, g]
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": x + z + noise, "hit": x + z > noise})


def mean_error(actual, predicted):
    return np.mean(abs(actual - predicted))


@pytest.mark.parametrize(
    ("metric", "how"),
    [
        ("rmse", "rows"),
        ("r2", "rows"),
        ("auc", "rows"),
        (mean_error, "rows"),
        ("mse", "groups"),
        ("auc", "groups"),
        ("rmse", "folds"),
    ],
)
def test_intervals_cover_a_true_difference_of_zero(metric, how):
    rng, hits = np.random.default_rng(0), []
    settings = {"metric": metric, "family": "binomial" if metric == "auc" else None}
    models = [f"{'hit' if metric == 'auc' else 'y'} ~ {name}" for name in "xz"]
    for _ in range(100):
        data = rows(rng, 800, how == "groups")
        if how == "folds":
            found = cross_validate(models, data, **settings)
        else:
            found = compare(
                models, data, groups="g" if how == "groups" else None, sizes=(1, 1), **settings
            )
        worse = found.differences.drop(found.best).iloc[0]
        hits.append(abs(worse.Difference) / worse.SE)
    assert np.mean(np.array(hits) < 2.1) >= 0.88
    assert 0.56 <= np.mean(np.array(hits) < 1) <= 0.8


def test_errors_are_drawn_along_a_number_with_their_band(d):
    pytest.importorskip("matplotlib")
    found = cross_validate({degree: f"y ~ poly(x, {degree})" for degree in (3, 1, 2)}, d)
    (ax,), table = found.plot(x={1: 1, 2: 2, 3: 3}, xlabel="Degree").axes, found.table.sort_index()
    same(ax.lines[1].get_ydata(), table["Validation"])
    same(ax.collections[0].get_paths()[0].vertices[:, 1].max(), (table.Validation + table.SE).max())
    with pytest.raises(ValueError, match="each of the 3 models"):
        found.plot(x=[1, 2])
