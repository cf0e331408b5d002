"""Validation that goes forward in time."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, simulated

from regress import DataError, compare, cross_validate, glm, lm, ridge, split

BY = {"time": "t", "unit": "u"}


@pytest.fixture
def panel():
    d = simulated(180).assign(n=np.tile(range(60), 3), u=np.repeat(list("pqr"), 60))
    d["t"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(d.n, "D")
    d["y"] += d.n / 3
    d.loc[d.n == 41, "g"] = "late"
    return d.assign(last=d.groupby("u").y.shift()).sample(frac=1, random_state=1)


def forward(d, folds):
    splitter = pytest.importorskip("sklearn.model_selection").TimeSeriesSplit(folds)
    return [(d[d.n.isin(a)], d[d.n.isin(b)]) for a, b in splitter.split(range(60))]


@pytest.mark.parametrize("terms", ["x", "g + poly(x, 2)", "ns(n, 2)"])
@pytest.mark.parametrize("folds", [2, 7])
def test_folds_are_those_of_a_time_series_split(panel, terms, folds):
    errors = [
        held.y - lm(f"y ~ last + {terms}", train.dropna()).predict(held, new_levels="average")
        for train, held in forward(panel, folds)
    ]
    fit = glm(f"y ~ lag(y) + {terms}", panel, "gaussian", **BY)
    found = cross_validate([f"y ~ lag(y) + {terms}", fit], panel, folds=folds, **BY)
    same(found.table.Validation, [np.sqrt((pd.concat(errors) ** 2).mean())] * 2)
    assert "Dropped for all models: 3 rows" in str(found)
    assert "Time: first training 2020-01-01 to" in str(found)


def test_a_penalty_is_tuned_forward_in_time(panel):
    fit = ridge("y ~ lag(y) + x + z", panel, folds=3, **BY)
    errors = [
        held.y - ridge("y ~ last + x + z", train, fit.penalty).predict(held)
        for train, held in forward(panel, 3)
    ]
    assert f"RMSE: {np.sqrt((pd.concat(errors) ** 2).mean()):.4g}" in str(fit.summary())
    with pytest.raises(DataError, match="would flatter"):
        ridge("y ~ lag(y)", panel, folds="g", **BY)


def test_parts_follow_one_another_and_may_come_as_separate_frames(panel):
    parts = split(panel, time="t")
    assert [(part.n.min(), part.n.max()) for part in parts] == [(0, 35), (36, 47), (48, 59)]
    frames = dict(zip(["train", "validation", "test"], parts))
    expected = compare(["y ~ last + x"], **frames, weights="1 / w")
    for found in (
        compare(["y ~ lag(y) + x"], panel, weights="1 / w", **BY),
        compare(["y ~ lag(y) + x"], **frames, weights="1 / w", **BY),
    ):
        same(found.table, expected.table)
        assert "training 2020-01-01 to 2020-02-05; validation 2020-02-06 to" in str(found)


def test_a_stream_is_split_in_time(panel):
    lazy = pytest.importorskip("polars").from_pandas(panel).lazy()
    for comparison in (compare, cross_validate):
        same(
            comparison(["y ~ x"], lazy, time="t").table,
            comparison(["y ~ x"], panel, time="t").table,
        )


@pytest.mark.parametrize(
    "attempt",
    [
        lambda fit, d: compare([fit], d),
        lambda fit, d: compare([fit], d, time="k"),
        lambda fit, d: compare([fit], train=d[d.n > 30], validation=d[d.n <= 30]),
        lambda fit, d: cross_validate([fit], d),
        lambda fit, d: cross_validate([fit], d, folds=3, groups="g"),
        lambda fit, d: cross_validate([fit], d, folds="loo", **BY),
        lambda fit, d: cross_validate([fit], d, folds="g", **BY),
    ],
)
def test_a_lag_of_the_response_is_refused_where_it_would_leak(panel, attempt):
    with pytest.raises(DataError, match="would flatter"):
        attempt(lm("log(y) ~ past_mean(y, 2)", panel, **BY), panel)
    assert attempt(lm("y ~ lag(x)", panel, **BY), panel).table.notna().all(axis=None)


def test_whole_units_may_be_held_out(panel):
    found = cross_validate(["y ~ lag(y)"], panel, folds="u", **BY)
    same(found.table, cross_validate(["y ~ last"], panel, folds="u").table)


def test_every_row_needs_a_time(panel):
    with pytest.raises(DataError, match="time is missing in row"):
        split(panel.assign(t=panel.t.where(panel.k > 2)), time="t")


def test_a_penalty_is_tuned_on_fewer_folds_where_times_are_few(panel):
    found = cross_validate([ridge("y ~ lag(y)", panel, **BY)], panel, **BY)
    assert "2020-01-01 to 2020-01-10 (27 usable rows)" in str(found)


@pytest.mark.parametrize("run", [compare, cross_validate])
def test_the_footer_says_when_a_model_of_time_is_scored_on_shuffled_rows(run):
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"t": np.arange(60), "x": rng.normal(size=60), "y": rng.normal(size=60)})
    models = [lm("y ~ lag(x)", time="t")]
    assert "pass time='t'" in " ".join(run(models, d).footer)
    assert "Later rows" not in " ".join(run(models, d, time="t").footer)
