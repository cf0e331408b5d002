"""`split`, `compare` and `cross_validate` against doing the same by hand."""

import numpy as np
import pandas as pd
import pytest
from conftest import same, simulated

from regress import DataError, compare, cross_validate, glm, lm, ridge, split

LENIENT = {"new_levels": "average", "aliased": "minimum_norm"}
FORMULAS = [
    "y ~ 1",
    "y ~ x * g",
    "y ~ g:x + g",
    "y ~ 0 + many + z",
    "y ~ poly(x, 3) * g + scale(z)",
    "y ~ 0 + poly(x, 2)",
    "y ~ scale(x):g",
    "y ~ ns(x, 3) + cut(z, 3)",
    "y ~ x + I(2 * x) + offset(z)",
    "y ~ x + factor(k)",
]


def rmse(errors, weights=None):
    return np.sqrt(np.average(np.square(errors), weights=weights))


def held_out(fit_to, data, folds):
    parts = [
        fit_to(data[folds != f]).predict(data[folds == f], **LENIENT) for f in np.unique(folds)
    ]
    return pd.concat(parts).loc[data.index]


@pytest.mark.parametrize("rows", [10, 301, 140_001])
def test_split_is_exact_disjoint_and_seeded(rows, small_blocks):
    data = pd.DataFrame({"row": range(rows)})
    parts = split(data, (7, 2, 1), seed=4)
    assert [len(part) for part in parts] == pytest.approx(
        [0.7 * rows, 0.2 * rows, 0.1 * rows], abs=0.99
    )
    assert np.array_equal(np.sort(pd.concat(parts).row), data.row)
    assert not parts[0].equals(split(data, (7, 2, 1), seed=5)[0])
    small_blocks(rows // 7)
    assert all(map(pd.DataFrame.equals, parts, split(data, (7, 2, 1), seed=4)))


def test_split_in_order_and_by_group(d):
    assert pd.concat(split(d, shuffle=False)).equals(d)
    parts = split(d, groups="k")
    assert sum(part.k.nunique() for part in parts) == d.k.nunique()
    assert [len(part) for part in parts] == pytest.approx([120, 40, 40], abs=10)
    assert [part.g.nunique() for part in split(d, (98, 1, 1), groups=d.g.to_numpy())] == [1, 1, 1]
    with pytest.raises(DataError, match="too few"):
        split(d, groups="hit")


@pytest.mark.parametrize("weights", [None, "w"])
def test_compare_equals_fitting_by_hand(d, weights, small_blocks):
    small_blocks(64)
    parts, result = split(d, seed=2), compare(FORMULAS, d, seed=2, weights=weights)
    for formula in FORMULAS:
        fit = lm(formula, parts[0], weights=weights)
        errors = [rmse(p.y - fit.predict(p, **LENIENT), weights and p.w) for p in parts]
        same(result.table.loc[formula], errors)
        assert str(result.fits[formula].summary()) == str(fit.summary())
    assert result.best == result.table.Validation.idxmin()
    given = dict(zip(["train", "validation", "test"], parts))
    assert str(compare(FORMULAS, **given, weights=weights)) == str(result)


@pytest.mark.parametrize(("rows", "weights"), [(120, None), (120, "w"), (9000, "w")])
def test_cross_validation_equals_refitting_each_fold(rows, weights):
    d, folds = simulated(rows), np.arange(rows) % 4
    table = cross_validate(FORMULAS, d, folds=folds, weights=weights).table
    w = d.w if weights else d.w * 0 + 1
    for formula in FORMULAS:
        errors = d.y - held_out(lambda part, f=formula: lm(f, part, weights=weights), d, folds)
        by_fold = [rmse(errors[folds == f], w[folds == f]) for f in range(4)]
        whole = lm(formula, d, weights=weights)
        same(table.loc[formula], [whole.rmse, rmse(errors, w), np.std(by_fold, ddof=1) / 2])


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_leave_one_out_equals_a_fold_for_each_row(metric):
    d = simulated(36)
    options = {"weights": "w", "metric": metric}
    models = [*FORMULAS[:-1], "log(y) ~ x + g", glm("y ~ x", d, "Gamma")]
    quick = cross_validate(models, d, folds="loo", **options).table
    same(
        quick.Validation, cross_validate(models, d, folds=d.index, **options).table.Validation, 1e-8
    )


def test_leave_one_out_standard_error(d):
    fit = lm("y ~ x", d)
    squares = (fit.residuals / (1 - fit.influence().leverage)) ** 2
    table = cross_validate(["y ~ x"], d, folds="loo", metric="mse").table
    same(table[["Validation", "SE"]], [[squares.mean(), squares.sem()]], rtol=1e-6)


def test_groups_stay_in_one_fold(d):
    by_group = cross_validate(["y ~ x"], d, folds=3, groups="g").table
    same(by_group, cross_validate(["y ~ x"], d, folds="g").table)


def test_metrics(d):
    train, validation = d[:150], d[150:]
    errors = validation.y - lm("y ~ k", train).predict(validation)
    expected = {
        "mse": np.mean(errors**2),
        "mae": np.mean(abs(errors)),
        "r2": 1 - np.mean(errors**2) / validation.y.var(ddof=0),
        lambda actual, predicted: np.max(actual - predicted): errors.max(),
    }
    for metric, value in expected.items():
        result = compare(["y ~ k", "y ~ x"], train=train, validation=validation, metric=metric)
        same(result.table.Validation.iloc[0], value)
        assert result.best == "y ~ x"


def test_classifiers_are_scored_by_log_loss(d):
    d["answer"] = d.hit.map({True: "yes", False: "no"})
    folds = np.arange(len(d)) % 3
    p = held_out(lambda part: glm("answer ~ x", part), d, folds)
    models = {"logit": glm("answer ~ x", d)}
    loss = -np.log(np.where(d.hit, p, 1 - p)).mean()
    same(cross_validate(models, d, folds=folds).table.Validation, [loss])
    table = cross_validate(models, d, folds=folds, metric="zero_one").table
    same(table.Validation, [((p > 0.5) != d.hit).mean()])


def test_a_penalty_is_tuned_on_the_training_rows_alone(d):
    train, validation = split(d, (1, 1))
    result = compare({"ridge": ridge("y ~ x + many", d)}, d, sizes=(1, 1))
    by_hand = ridge("y ~ x + many", train)
    assert result.fits["ridge"].penalty == pytest.approx(by_hand.penalty)
    same(result.table.Validation, [rmse(validation.y - by_hand.predict(validation, **LENIENT))])


def test_the_footer_reports_each_event(d):
    d.loc[::10, "z"] = np.nan
    d.loc[199, "g"] = "rare"
    models = ["y ~ g", "sqrt(y) ~ z", "y ~ x + I(-x)"]
    result = compare(models, d, shuffle=False)
    complete = dict(
        zip(["train", "validation", "test"], (p.dropna() for p in split(d, shuffle=False)))
    )
    same(result.table, compare(models, **complete).table)
    errors = complete["test"].y - lm(models[1], complete["train"]).predict(complete["test"]) ** 2
    same(result.table.Test.iloc[1], rmse(errors))
    assert result.footer[1:] == [
        "Rows: 108 training, 36 validation, 36 test.",
        "Dropped for all models: 20 rows with missing values.",
        "Unseen levels were averaged in 1 row.",
        "Back-transformed to the scale of y: 'sqrt(y) ~ z'.",
    ]


def test_a_factor_with_one_training_level_does_not_abort_the_table(d):
    d["g"] = np.where(d.index == 199, "rare", "usual")
    for result in (
        compare(["y ~ x", "y ~ x + g"], d, shuffle=False),
        cross_validate(["y ~ x", "y ~ x + g"], d),
    ):
        assert np.isfinite(result.table).all().all()


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        (lambda d: ["y ~ x", "I(1 / y) ~ x"], "scales"),
        (lambda d: {"a": lm("y ~ x", d, weights="w"), "b": "y ~ z"}, "different weights"),
        (
            lambda d: {"a": lm("y ~ x", d, weights=d.w), "b": lm("y ~ x", d, weights=d.z)},
            "different weights",
        ),
        (lambda d: {"a": lm("y ~ x", d, subset="k > 3"), "b": "y ~ z"}, "different subset"),
        (lambda d: {p: lm("I(y^p) ~ x", d, env={"p": p}) for p in (1, 2)}, "scales"),
        (lambda d: {p: lm("y ~ x", d, weights="z^p", env={"p": p}) for p in (1, 2)}, "weights"),
        (lambda d: ["y ~ x", "y ~ I(z + NA)"], r"I\(z \+ NA\) is missing in 200"),
        (lambda d: ["y ~ x", "y ~ x"], "two models are named"),
    ],
)
def test_unfair_comparisons_are_refused(d, models, cause):
    with pytest.raises(ValueError, match=cause):
        compare(models(d), d)


def test_a_templates_weights_follow_its_rows(d):
    template = lm("y ~ x", d, weights=d.w.to_numpy(), subset="k > 3")
    train, validation = split(d, (1, 1))
    by_name = compare(
        ["y ~ x"], train=train[train.k > 3], validation=validation[validation.k > 3], weights="w"
    )
    same(compare([template], train=train, validation=validation).table, by_name.table)
    same(compare([template], d, sizes=(1, 1)).table, by_name.table)
    with pytest.raises(DataError, match="Put them in a column"):
        compare([template], train=train.reset_index(), validation=validation.reset_index())


def test_users_text_stays_text(d):
    result = compare({"<b>a_1</b> | $x^2$ & 5%": "y ~ x", "007": "y ~ 1"}, d)
    assert "&lt;b&gt;a_1&lt;/b&gt; | $x^2$ &amp; 5%" in result._repr_html_()
    assert r"&lt;b&gt;a\_1&lt;/b&gt; \| \$x\^2\$ &amp; 5%" in result.to_markdown()
    assert (
        r"a\_1\textless{}/b\textgreater{} \textbar{} \$x\textasciicircum{}2\$ \& 5\%"
        in result.to_latex()
    )
    assert "007" in str(result)
    assert "<i>" not in lm("y ~ g", d.assign(g="<i>" + d.g)).summary()._repr_html_()


def test_small_scores_get_more_decimals(d):
    result = compare(["I(y / 1e5) ~ x"], d)
    assert f"{result.table.Test.iloc[0]:.7f}" in str(result)


def test_long_work_shows_progress(d, monkeypatch, capsys):
    cross_validate(["y ~ x"], d)
    assert not capsys.readouterr().err
    monkeypatch.setattr("regress.data.progress.DELAY_SECONDS", 0)
    cross_validate(["y ~ x"], d)
    assert "fold" in capsys.readouterr().err
