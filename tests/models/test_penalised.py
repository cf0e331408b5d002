"""The penalised models against the conditions for their minimum, and their tuning by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import same, sources
from scipy.special import expit, softmax, xlogy

from regress import DataError, RegressWarning, elastic_net, lasso, lm, load, model_matrix, ridge


def test_the_lasso_path_among_collinear_columns(houses):
    pytest.importorskip("sklearn")
    path = lasso("price ~ .^2", houses, 100).path[::9]
    x = model_matrix("price ~ .^2", houses)
    scales = x.std(ddof=0)
    pull = (
        (houses.price.to_numpy() - path @ x.T) @ x.loc[:, scales > 0] / len(x) / scales[scales > 0]
    )
    same(pull.abs().max(axis=1), path.index, rtol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_penalised_fits_are_at_their_minimum(seed):
    pytest.importorskip("sklearn")
    rng = np.random.default_rng(seed)
    rows = [15, 80][seed % 2]
    x = rng.normal(size=(rows, 25)) + rng.normal(size=(rows, 1)) * seed
    x[:, 3], x[:, 4], x[:, 5] = 0.1, x[:, 0], x[:, 1] - x[:, 2]
    y, w = x[:, :3].sum(axis=1) + rng.normal(size=rows), rng.uniform(0, 2, rows)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    centred = x - np.average(x, axis=0, weights=w)
    scales = np.sqrt(np.average(centred**2, axis=0, weights=w))
    varying, penalty = np.arange(25) != 3, 10.0 ** rng.uniform(-3, 0)
    for method in (ridge, lasso):
        fit = method("y ~ .", data, penalty, weights=w)
        slopes = (fit.coef.to_numpy()[1:] * scales)[varying]
        pull = (w * fit.residuals.to_numpy() @ centred)[varying] / w.sum() / scales[varying]
        assert fit.coef["x3"] == 0
        same(np.average(fit.residuals, weights=w), 0, atol=1e-9)
        if method is ridge:
            same(pull, penalty * slopes, atol=1e-9)
        else:
            same(pull[slopes != 0], penalty * np.sign(slopes[slopes != 0]), atol=1e-6)
            assert abs(pull).max() <= penalty + 1e-6


@pytest.mark.parametrize("method", [ridge, lasso])
def test_the_penalty_is_chosen_by_refitting_each_fold(d, method):
    pytest.importorskip("sklearn")
    d["fold"], formula = np.arange(len(d)) % 4, "y ~ x + z + k + w + g"
    best, cautious = (method(formula, d, rule, folds="fold") for rule in ("cv", "1se"))
    errors = [
        (d.y - method(formula, d[d.fold != f], best.penalty).predict(d))[d.fold == f]
        for f in range(4)
    ]
    same(min(best._found.tuning.errors), np.mean(pd.concat(errors) ** 2), rtol=1e-7)
    same(best.path.loc[best.penalty], best.coef, rtol=1e-7)
    assert cautious.penalty > best.penalty
    same(method(formula, d, 0).coef, lm(formula, d).coef, rtol=1e-7)
    assert "fold" not in method("y ~ .", d[["y", "x", "fold"]], folds="fold").coef
    assert "Pr(" not in str(best.summary())


def awkward(seed, family, rows, columns):
    """Columns that are correlated, far from zero, spiky, tiny, constant, copied and coded."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) * (seed % 3)
    signal = (x[:, 0] - x[:, 1]) / 1.5 + (seed % 2) * np.linspace(-1, 1, rows)
    x[:, 0] += 1e5
    x[:, 1] *= 1e-7
    x[:, 2], x[:, 3], x[:, 4] = np.arange(rows) == 3, 7, -2 * x[:, 5]
    y = {
        "gaussian": 100 * (signal + rng.normal(size=rows)),
        "binomial": 1.0 * (signal > rng.logistic(size=rows)),
        "poisson": rng.poisson(np.exp(signal + seed % 4)),
        "multinomial": np.digitize(signal + rng.logistic(size=rows), [-0.7, 0.7]),
    }[family]
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, g=rng.choice(list("abcdefghijklmno"), rows))
    return data, rng.exponential(size=rows) ** 2 * (np.arange(rows) != 1) * 10.0 ** (3 * seed - 6)


def distance_from_minimum(coefficients, penalty, alpha, family, x, y, w, offset=0, is_scaled=True):
    """The worst breach of the conditions for the minimum, as a share of the penalty."""
    linear, w = (x.to_numpy() @ np.transpose(coefficients)).T + offset, w / w.sum()
    if family == "multinomial":
        residuals = np.eye(3)[y].T - softmax(linear, axis=0)
    else:
        residuals = y - {"gaussian": np.asarray, "binomial": expit, "poisson": np.exp}[family](
            linear
        )
    centred = x.to_numpy() - w @ x.to_numpy()
    scales = np.sqrt(w @ centred**2)
    varying = scales > 1e-10 * abs(w @ x.to_numpy())
    units = scales[varying] if is_scaled else 1
    has_intercept = "(Intercept)" in x
    pulls = (w * residuals) @ (centred if has_intercept else x.to_numpy())[:, varying] / units
    slopes = np.asarray(coefficients)[..., varying] * units
    pulls -= (1 - alpha) * penalty * slopes
    excess = abs(pulls - alpha * penalty * np.sign(slopes)) - alpha * penalty * (slopes == 0)
    return max(excess.max(), np.max(abs(residuals @ w)) * has_intercept) / penalty


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("rows", "columns"), [(150, 8), (40, 130)])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multinomial"])
def test_every_family_reaches_its_minimum(family, rows, columns, seed):
    pytest.importorskip("sklearn")
    data, w = awkward(seed, family, rows, columns)
    formula, offset = ["y ~ .", "y ~ . - 1 - x0"][seed == 3], None
    if seed == 4 and family != "multinomial":
        offset = np.linspace(-1, 2, rows)
    x, penalty = model_matrix(formula, data), 0.1 / 4**seed
    for alpha in [0] if family == "multinomial" else [0, 0.3, 1]:
        own = penalty * (100 if family == "gaussian" and alpha == 1 else 1)
        fit = elastic_net(formula, data, own, alpha=alpha, family=family, weights=w, offset=offset)
        rest = x, data.y.to_numpy(), w, 0 if offset is None else offset
        assert distance_from_minimum(fit.coef.to_numpy(), own, alpha, family, *rest) < 1e-4


@pytest.mark.parametrize(("rows", "columns"), [(9000, 12), (120, 8), (40, 130)])
@pytest.mark.parametrize(
    ("family", "alpha"), [("binomial", 1), ("poisson", 0.5), ("binomial", 0), ("multinomial", 0)]
)
def test_tuning_scores_each_fold_as_a_refit_would(family, alpha, rows, columns):
    pytest.importorskip("sklearn")
    data, w = awkward(1, family, rows, columns)
    data = data.drop(columns="g").assign(w=w)
    data[[f"n{at}" for at in range(12)]] = np.random.default_rng(0).normal(size=(rows, 12))
    data["fold"], penalties = np.arange(rows) % 3, np.geomspace(0.3, 0.003, 12)
    model = {"alpha": alpha, "family": family, "weights": "w"}
    fit = elastic_net("y ~ . - w", data, penalties, folds="fold", **model)
    for at in (2, 11):
        total = 0
        for fold in range(3):
            held = data[data.fold == fold]
            refit = elastic_net("y ~ . - w - fold", data.drop(held.index), penalties[at], **model)
            p, y = refit.predict(held).to_numpy(), held.y.to_numpy()
            if family == "poisson":
                total += 2 * (xlogy(y, y / p) - y + p) @ held.w
            else:
                p = p if p.ndim == 2 else np.column_stack([1 - p, p])
                total -= np.log(p[np.arange(len(y)), y.astype(int)]) @ held.w
        same(fit._found.tuning.errors[at], total / w.sum(), rtol=2e-3 if rows < 200 else 2e-5)
    assert fit.penalty == penalties[np.argmin(fit._found.tuning.errors)]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_a_tuned_fit_is_the_same_from_any_source_and_scale_of_weights(
    family, tmp_path, monkeypatch
):
    data, w = awkward(2, family, 240, 6)
    data = data.assign(w=w, big=w * 1e9)
    settings = {"penalty": [3, 0.3, 0.03], "family": family, "folds": 3}
    fit = ridge("y ~ x0 + x1 + x5", data, weights="w", **settings)
    for source in [data, *sources(data, tmp_path)]:
        other = ridge("y ~ x0 + x1 + x5", source, weights="big", **settings)
        same(other._found.tuning.errors, fit._found.tuning.errors, rtol=1e-4)
        same(other.coef, fit.coef, rtol=1e-5)
    monkeypatch.setattr("regress.design.held._MOST_HELD_NUMBERS", 0)
    same(fit.update().coef, fit.coef, rtol=1e-5)
    fit.save(tmp_path / "fit.json")
    for copy in load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
        assert str(copy.summary()) == str(fit.summary())
        same(copy.predict(data), fit.predict(data))
        same(copy.path, fit.path, rtol=1e-6)


def test_copies_of_a_column_share_its_slope_in_any_order(d):
    pytest.importorskip("sklearn")
    d["copy"] = -3 * d.x
    one, other = lasso("y ~ x + copy + z", d, 0.1).coef, lasso("y ~ z + copy + x", d, 0.1).coef
    same(one, other[one.index])
    same(2 * one["x"], lasso("y ~ x + z", d, 0.1).coef["x"])


def test_folds_keep_groups_whole_and_classes_in_proportion():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(30, 41))).add_prefix("x").rename(columns={"x0": "y"})
    twins = people.assign(person=range(30)).loc[np.repeat(range(30), 4)]
    # A copy of a held-out row in training rewards a penalty that learns the noise by heart.
    assert (
        ridge("y ~ . - person", twins).penalty
        < 0.01
        < 1
        < ridge("y ~ .", twins, groups="person").penalty
    )
    rare = people.assign(y=np.arange(30) < 2)
    assert all(
        ridge("y ~ x1", rare, [1, 2], family="binomial", folds=2, seed=seed)._found.tuning.folds
        == 2
        for seed in range(8)
    )


def test_a_best_penalty_at_an_end_is_warned_of(d):
    with pytest.warns(RegressWarning, match="smallest that was tried, 10"):
        ridge("y ~ x + z", d, [10, 20, 30])
    with pytest.warns(RegressWarning, match="largest that was tried"):
        ridge("w ~ many", d, [0.001, 0.01, 0.1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: elastic_net("y ~ x", d, alpha=1.5), "alpha must be from 0"),
        (lambda d: ridge("y ~ x", d, [1, -1]), "0 or more"),
        (lambda d: ridge("y ~ x", d, []), "0 or more"),
        (lambda d: ridge("hit ~ x", d, 0, family="binomial"), "use glm"),
        (lambda d: lasso("g ~ x", d, family="multinomial"), "only ridge"),
        (lambda d: ridge("g ~ x", d, family="binomial"), "multinom"),
        (lambda d: ridge("g ~ x", d[d.g == "b"], family="binomial"), "only one class, 'b'"),
        (lambda d: ridge("g ~ x", d[d.g == "b"], family="multinomial"), "only one class, 'b'"),
        (lambda d: ridge("I(k > 0) ~ x", d, family="binomial"), "only one class, 'TRUE'"),
        (lambda d: ridge("I(k - 5) ~ x", d, family="poisson"), "counts from 0"),
        (lambda d: ridge("I(0 * k) ~ x", d, family="poisson"), "zero in every row"),
        (lambda d: ridge("y ~ x", d, family="multinomial"), "not whole"),
        (lambda d: ridge("g ~ x", d), "family="),
    ],
)
def test_bad_input_is_refused_with_its_cause(d, call, message):
    pytest.importorskip("sklearn")
    with pytest.raises((ValueError, DataError), match=message):
        call(d)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_a_slope_that_has_barely_begun_is_found(family):
    pytest.importorskip("sklearn")
    data, w = awkward(1, family, 60, 6)
    top = lasso("y ~ x0 + x1", data, 1, family=family, weights=w).path.index[0]
    for share, count in (1 - 1e-8, 2), (1 + 1e-8, 1):
        assert (
            lasso("y ~ x0 + x1", data, top * share, family=family, weights=w).coef != 0
        ).sum() == count


def test_a_column_of_rounding_error_does_not_stretch_the_path():
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(80, 5)), columns=list("abcde"))
    d["y"] = d.a + rng.normal(size=80) > 0
    options = {"family": "binomial", "standardize": False}
    want = ridge("y ~ .", d, **options)
    got = ridge("y ~ .", d.assign(dust=rng.normal(size=80) * 1e-33), **options)
    assert got.penalty == pytest.approx(want.penalty, rel=0.3)
    assert got.coef["a"] == pytest.approx(want.coef["a"], rel=0.05)
