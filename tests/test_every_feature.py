"""Each feature in each place where a fit can go: it gives the right answer, or says why not."""

import pickle
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from conftest import as_pandas, same, simulated

import regress
from regress import compare, cross_validate, elastic_net, glm, lasso, lm, multinom, ridge, split


def above(x, knot):
    return np.maximum(x - knot, 0)


def stepwise(formula, data, **options):
    return regress.step(lm(formula, data, **options), "~ x + z + g + k + noise + slight")


ENV = {"above": above, "knot": 4}
PANEL = {"time": "t", "unit": "firm"}
TUNED = {"penalty": [1, 0.1, 0.01], "folds": "inner"}

FEATURES = {
    "plain": (lm, "y ~ x * g + log(z)", {}),
    "offset, dropped rows": (lm, "y ~ gappy + holed + offset(z)", {"offset": "k / 10"}),
    "subset": (lm, "y ~ scale(x) + g", {"subset": "z > 2"}),
    "contrasts": (lm, "y ~ x * g + C(kind, helmert)", {"contrasts": {"g": "sum"}}),
    "scale, poly, cut": (lm, "y ~ scale(z) + poly(x, 2) + cut(k, 3)", {}),
    "bs, ns": (lm, "y ~ bs(z, 4, Boundary.knots = c(0, 9)) + ns(x, 3)", {}),
    "cr, cc": (lm, "y ~ cr(x, 3) + cc(z, 3)", {}),
    "impute": (lm, "y ~ gappy + is.na(gappy) + holed", {"missing": "impute"}),
    "addNA, lump": (lm, "y ~ x + addNA(holed) + lump(rare, 12)", {}),
    "vectors": (lm, "y ~ x + emb", {}),
    "pca": (lm, "y ~ x + pca(emb, 2)", {}),
    "lags": (lm, "y ~ lag(y) + diff(x) + past_mean(z, 2)", PANEL),
    "calendar": (lm, "y ~ x + weekdays(date) + month(date) + fourier(date, 30, 1)", {}),
    "env": (lm, "y ~ x + above(x, knot) + above(z, mean(z))", {"env": ENV}),
    "binomial": (glm, "hit ~ x + g", {"family": "binomial"}),
    "poisson": (glm, "count ~ x + offset(log(z))", {"family": "poisson"}),
    "Gamma": (glm, "y ~ x + g", {"family": "Gamma", "link": "log"}),
    "negative binomial": (glm, "count ~ x + log(z)", {"family": "negative_binomial"}),
    "multinom": (multinom, "kind ~ x + g", {}),
    "ridge": (ridge, "y ~ x + z + g", {"penalty": 0.1}),
    "lasso": (lasso, "y ~ x + noise + g", {"penalty": 0.3}),
    "tuned elastic net": (elastic_net, "y ~ x + noise + many", TUNED),
    "binomial lasso": (lasso, "hit ~ x + g", {"penalty": 0.02, "family": "binomial"}),
    "multinomial ridge": (ridge, "kind ~ x + g", {"penalty": 0.1, "family": "multinomial"}),
    "step": (stepwise, "y ~ x + noise", {}),
    "HC3": (lm, "y ~ x + g", {"vcov": "HC3"}),
    "clustered": (lm, "y ~ x + g", {"cluster": "firm"}),
    "two-way": (lm, "y ~ x + z", {"cluster": ["firm", "t"]}),
    "Newey-West": (lm, "y ~ x + g", {"vcov": "NW", "lags": 2, **PANEL}),
    "absorbed": (lm, "y ~ x + g | firm + t", {"cluster": "firm"}),
    "instruments": (lm, "y ~ g | x ~ lever + z", {"vcov": "HC1"}),
    "absorbed, instruments": (lm, "y ~ z | firm | x ~ lever", {}),
    "i()": (lm, "y ~ x + i(t, treated, ref = 5) | firm + t", {}),
}

STREAMS = ["arrow", "polars", "dask"]

# The cells that are refused, and what the message must say. Every other cell must work.
REFUSED = {
    **{("lags", stream): "a lag would need all the rows in memory" for stream in STREAMS},
    **{("Newey-West", stream): '"NW" would need all the rows in memory' for stream in STREAMS},
}

# These count each row once, whatever its weight, when they learn their columns.
LEARNED_WITHOUT_WEIGHTS = {"subset", "scale, poly, cut", "bs, ns", "cr, cc", "impute"}
LEARNED_WITHOUT_WEIGHTS |= {"addNA, lump", "pca", "env"}
# A unit has one row at each time, and the AIC of `lm` counts rows.
NOT_REPEATABLE = {"lags", "Newey-West", "step"}


@cache
def table():
    """Twenty firms over twelve periods, in no order, under an index that is not the positions."""
    rng, d = np.random.default_rng(1), simulated(240)
    d["firm"], d["t"] = np.divmod(rng.permutation(240), 12)
    d["treated"] = d.firm < 10
    d["noise"], d["slight"], d["lever"] = rng.normal(size=(3, 240))
    d["lever"] += d.x
    d["y"] += d.firm / 10 + d.slight / 7
    d["count"] = rng.poisson(d.z * np.exp(d.x / 5) * rng.gamma(2, 0.5, 240))
    d["kind"] = np.array(["p", "q", "r"])[np.digitize(d.x + rng.normal(0, 2, 240), [3, 5])]
    d["gappy"], d["holed"] = d.x.mask(rng.random(240) < 0.1), d.g.mask(rng.random(240) < 0.1)
    d["rare"] = [f"r{level}" for level in rng.geometric(0.35, 240)]
    d["emb"] = list(rng.normal(size=(240, 3)) * [3, 2, 1])
    d["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, 240), "D")
    d["times"], d["inner"] = rng.integers(0, 3, (2, 240))
    d["fold"] = rng.integers(0, 2, 240)
    return d.set_axis(rng.permutation(240) + 1000)


class Feature(NamedTuple):
    name: str
    model: Callable
    formula: str
    options: dict

    def fit(self, data, **more):
        return self.model(self.formula, data, **self.options | more)

    def in_subset(self, data):
        return data.query(self.options["subset"]) if "subset" in self.options else data


def feature(name):
    model = FEATURES[name][0]
    if model in (lasso, elastic_net):
        pytest.importorskip("sklearn")
    return Feature(name, *FEATURES[name])


@cache
def whole_fit(name, **more):
    return feature(name).fit(table(), **more)


def agree(got, want, errors=True):
    assert list(got.coef.index) == list(want.coef.index)
    close(got.coef, want.coef)
    if errors:
        assert got.nobs == want.nobs
        if hasattr(want, "se"):
            close(got.se, want.se)


close = partial(same, rtol=1e-6, atol=1e-8)


def check_predict(f):
    """A few rows, in another order and without the response, get their fitted values."""
    fit = whole_fit(f.name)
    if f.name == "lags":
        few = table().query("firm == 3").iloc[::-1]
    else:
        few = table().iloc[:-8:-1].drop(columns=f.formula.split()[0])
    predicted, used = fit.predict(few), few.index.intersection(fit.fitted.index)
    assert predicted.index.equals(few.index)
    assert len(used) > 3
    close(predicted.loc[used], fit.fitted.loc[used])


def check_update(f):
    """Other rows, or another term, give what a fresh fit does."""
    fit, other = whole_fit(f.name), table().query("firm > 3")
    if f.name == "step":  # The terms that were chosen stay.
        f = f._replace(model=lm, formula=fit.formula)
    agree(fit.update(data=other), f.fit(other))
    before, bar, after = f.formula.partition("|")
    longer = f._replace(formula=f"{before} + w {bar}{after}")
    agree(fit.update(". ~ . + w"), longer.fit(table()))


def check_copy(copy, fit):
    assert str(copy.summary()) == str(fit.summary())
    agree(copy, fit)
    new = table().assign(x=table().x * 0.9, z=table().z * 0.9).query("firm < 9")
    close(copy.predict(new), fit.predict(new))


def check_save(f, folder):
    whole_fit(f.name).save(folder / "fit.json")
    env = {"above": above} if "env" in f.options else None
    check_copy(regress.load(folder / "fit.json", env=env), whole_fit(f.name))


def check_pickle(f):
    fit = whole_fit(f.name)
    copy = pickle.loads(pickle.dumps(fit))
    check_copy(copy, fit)
    pd.testing.assert_index_equal(copy.residuals.index, fit.residuals.index)
    close(copy.residuals, fit.residuals)


def losses_by_hand(f, train, held):
    """The squared error, or the log loss, of each held-out row. Lags may use all of the past."""
    fit, held = f.fit(train, weights="w"), f.in_subset(held)
    predicted = fit.predict(table() if f.name == "lags" else held).loc[held.index]
    actual = held[f.formula.split()[0]]
    if actual.name == "kind":
        loss = -np.log((predicted * pd.get_dummies(actual)).sum(axis=1))
    elif actual.name == "hit":
        loss = -np.log(predicted.where(actual, 1 - predicted))
    else:
        loss = (actual - predicted) ** 2
    return pd.DataFrame({"loss": loss, "w": held.w}).dropna()


def check_score(f, run, parts, **options):
    """The model is a fit to all the rows, so whatever it failed to learn again would show."""
    if f.formula.split()[0] not in ("kind", "hit"):
        options["metric"] = "mse"
    result = run([whole_fit(f.name, weights="w")], table(), **options)
    by_hand = pd.concat([losses_by_hand(f, train, held) for train, held in parts])
    close(result.table["Validation"], [np.average(by_hand.loss, weights=by_hand.w)])


def check_compare(f):
    options = {"sizes": (3, 1), **({"time": "t"} if f.name == "lags" else {"seed": 2})}
    check_score(f, compare, [split(table(), **options)], **options)


def check_cross_validate(f):
    d = table()
    if f.name == "lags":
        parts = [(d[d.t < start], d[d.t.between(start, start + 3)]) for start in (4, 8)]
        check_score(f, cross_validate, parts, time="t", folds=2)
    else:
        parts = [(d[d.fold != fold], d[d.fold == fold]) for fold in (0, 1)]
        check_score(f, cross_validate, parts, folds="fold")


def check_weights(f):
    """Weights of 0, 1 and 2 are so many rows, and their scale does not matter."""
    d = table()
    fit, scaled = f.fit(d, weights="times"), f.fit(d, weights="times * 1000")
    # Where a weight is a count of cases, more of them give smaller errors.
    is_count = f.name in ("binomial", "poisson", "negative binomial", "multinom")
    agree(scaled, fit, errors=not is_count)
    if f.name in NOT_REPEATABLE | LEARNED_WITHOUT_WEIGHTS:
        # So solve the weighted equations by hand, on the fit's own columns.
        rows = fit.fitted.index
        columns, root = fit.model_matrix(d).loc[rows].to_numpy(), np.sqrt(d.times[rows].to_numpy())
        close(fit.coef, np.linalg.lstsq(columns * root[:, None], d.y[rows] * root, rcond=None)[0])
    else:
        repeated = f.fit(d.loc[d.index.repeat(d.times)])
        agree(fit, repeated, errors=False)
        if is_count:
            close(fit.se, repeated.se, rtol=1e-3)  # As in R, they lag one step behind.


def check_stream(f, source):
    fit, want = f.fit(source), whole_fit(f.name)
    agree(fit, want)
    predicted = want.predict(table())
    close(as_pandas(fit.predict(source)), pd.DataFrame(predicted))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    pytest.importorskip("pyarrow")
    folder = tmp_path_factory.mktemp("rows")
    table()[:100].to_parquet(folder / "0.parquet", index=False)
    table()[100:].to_parquet(folder / "1.parquet", index=False)
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def arrow(files):
    return pytest.importorskip("pyarrow.dataset").dataset(files)


@pytest.fixture(scope="module")
def polars(files):
    return pytest.importorskip("polars").scan_parquet(files)


@pytest.fixture(scope="module")
def dask():
    frames = pytest.importorskip("dask.dataframe")
    # By default, Dask would turn the vectors into text.
    settings = {"dataframe.convert-string": False, "scheduler": "synchronous"}
    with pytest.importorskip("dask").config.set(settings):
        yield frames.from_pandas(table().reset_index(drop=True), 2)


CELLS = {
    "predict": check_predict,
    "update": check_update,
    "save": check_save,
    "pickle": check_pickle,
    "compare": check_compare,
    "cross_validate": check_cross_validate,
    "weights": check_weights,
    **dict.fromkeys(STREAMS, check_stream),
}


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("name", FEATURES)
def test_cell(name, cell, request):
    check = partial(CELLS[cell], feature(name))
    if cell in STREAMS:
        check = partial(check, request.getfixturevalue(cell))
    elif cell == "save":
        check = partial(check, request.getfixturevalue("tmp_path"))
    if (name, cell) in REFUSED:
        with pytest.raises(regress.DataError, match=REFUSED[name, cell]):
            check()
    else:
        check()


# Two features at once.


def test_another_covariance_keeps_the_estimates_of_a_stepwise_fit():
    fit = regress.step(lm("y ~ cut(z, 3) + I(x > median(x)) + holed:noise", table()))
    close(fit.update(vcov="HC1").fitted, fit.fitted)


def test_update_keeps_the_constants_that_the_fit_was_given():
    knots = [3, 5]
    fit = lm("y ~ ns(x, knots = inner_knots)", table(), env={"inner_knots": knots})
    knots[0] = 1
    close(fit.update(". ~ .").coef, fit.coef)


def test_a_pickled_subset_refuses_what_needs_the_rows_that_it_left_out():
    lagged = lm("y ~ x + lag(z)", table(), subset="t > 5", **PANEL)
    copy = pickle.loads(pickle.dumps(lagged))
    agree(copy.update(". ~ . - x"), lagged.update(". ~ . - x"))
    with pytest.raises(regress.DataError, match=r"left out the rows .* for lag\(z, 3\)"):
        copy.update(". ~ . + lag(z, 3)")
    serial = lm("y ~ x + z", table(), subset="t > 5", vcov="NW", **PANEL)
    copy = pickle.loads(pickle.dumps(serial))
    with pytest.raises(regress.DataError, match=r"left out the rows .* in time"):
        copy.update(". ~ . - z")
    agree(copy.update(". ~ . - z", table()), serial.update(". ~ . - z"))
