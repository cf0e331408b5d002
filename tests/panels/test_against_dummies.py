"""Absorbed effects give what dummies give, however small, awkward or disconnected the panel."""

import numpy as np
import pandas as pd
import pytest
from conftest import same
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import dummies, panel, with_dummies

from regress import DataError, RegressWarning, lm

pytestmark = pytest.mark.filterwarnings("ignore::regress.RegressWarning")
EFFECTS = [["a"], ["a", "b"], ["b", "a"], ["a^b", "c"], ["a", "b", "c"], ["a", "c", "age", "b"]]


@st.composite
def awkward_panels(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows, islands = draw(st.integers(3, 90)), draw(st.integers(1, 5))
    island = rng.integers(islands, size=rows)
    a = rng.integers(draw(st.integers(1, 14)), size=rows)
    b = np.where(
        rng.random(rows) < draw(st.sampled_from([0, 0.1, 1])), rng.integers(5, size=rows), a // 3
    )
    data = pd.DataFrame(
        {"a": a + 20 * island, "b": b + 1000 * island, "c": rng.integers(4, size=rows)}
    )
    data["age"] = data.c - data.a % 3
    data["x"] = rng.standard_t(2, rows) + draw(st.sampled_from([0, 1e4])) + np.sin(data.a)
    data["drift"] = np.arange(rows) * draw(st.sampled_from([1e-6, 1, 1e8]))
    data["fixed"] = np.exp(data.a / 50)
    data["y"] = data.x + rng.normal(size=rows) + draw(st.sampled_from([1, 1e3])) * np.cos(data.b)
    data["w"] = draw(st.sampled_from([1, 1e-30])) * 10 ** rng.uniform(
        0, draw(st.sampled_from([0, 6])), rows
    )
    data.loc[rng.random(rows) < draw(st.sampled_from([0, 0.2])) * (data.index > 0), "w"] = 0
    return data, draw(st.sampled_from(EFFECTS))


def remainder(columns, basis, rank):
    left = np.linalg.svd(basis / np.linalg.norm(basis, axis=0), full_matrices=False)[0][:, :rank]
    for _ in range(2):
        columns = columns - left @ (left.T @ columns)
    return columns


@settings(max_examples=150)
@given(awkward_panels())
def test_slopes_residuals_and_counts(drawn):
    data, effects = drawn
    fit = lm(f"y ~ x + fixed + drift | {' + '.join(effects)}", data, weights="w")
    used = data[data.w > 0]
    indicators, roots = dummies(used, effects), np.sqrt(used[["w"]].to_numpy() / used.w.max())
    rank = np.linalg.matrix_rank(indicators)
    names = list(fit.coef.dropna().index)
    raw = used[["x", "drift"]].to_numpy() - used[["x", "drift"]].to_numpy()[0]
    with_slopes = np.linalg.matrix_rank(
        np.hstack([indicators, raw / (1e-300 + abs(raw).max(axis=0))])
    )
    assert "fixed" not in names
    assert (fit.nobs, fit.df_residual) == (len(used), len(used) - with_slopes)
    columns = used[[*names, "y"]].to_numpy()
    within = remainder((columns - columns[0]) * roots, indicators * roots, rank)
    inverse = np.linalg.pinv(within[:, :-1] / np.linalg.norm(within[:, :-1], axis=0))
    inverse /= np.linalg.norm(within[:, :-1], axis=0)[:, None]
    slopes = inverse @ within[:, -1]
    residuals = within[:, -1] - within[:, :-1] @ slopes
    same(fit.coef[names], slopes, 1e-8, atol=0)
    same(
        fit.residuals[used.index] * roots[:, 0],
        residuals,
        atol=1e-8 + 1e-10 * abs(columns[:, :-1] @ slopes).max(),
    )
    if fit.df_residual:
        sigma = np.linalg.norm(residuals) / fit.df_residual**0.5
        same(fit.se[names], sigma * np.linalg.norm(inverse, axis=1), 1e-7, atol=0)


@settings(max_examples=80)
@given(awkward_panels())
def test_just_the_combinations_that_follow_from_the_rows_are_predicted(drawn):
    data, effects = drawn
    fit = lm(f"y ~ 1 | {' + '.join(effects)}", data, weights="w")
    used = data[data.w > 0]
    rng = np.random.default_rng(0)
    new = pd.DataFrame({name: rng.choice(used[name], 40) for name in ["a", "b", "c", "age"]})
    both = dummies(pd.concat([used, new]), effects)
    old, rows = both[: len(used)], both[len(used) :]
    is_known = abs(rows - rows @ np.linalg.pinv(old, 1e-10) @ old).max(axis=1) < 1e-8
    found = fit.predict(new, new_levels="missing")
    assert found.notna().tolist() == is_known.tolist()
    values = np.linalg.pinv(old, 1e-10) @ fit.fitted[used.index]
    same(found[is_known], (rows @ values)[is_known], 1e-7, atol=1e-6)


@settings(max_examples=50)
@given(awkward_panels())
def test_the_order_of_rows_and_effects_and_the_kind_of_label_do_not_matter(drawn):
    data, effects = drawn
    other = data.sample(frac=1, random_state=0)
    other = other.assign(a=other.a.map("id {}".format), b=pd.Categorical(other.b), c=other.c * 1e12)
    one = lm(f"y ~ x | {' + '.join(effects)}", data, weights="w")
    two = lm(f"y ~ x | {' + '.join(effects[::-1])}", other, weights="w")
    same(one.coef, two.coef, 1e-8)
    if one.df_residual > 3:
        same(one.update(vcov="HC1").se, two.update(vcov="HC1").se, 1e-6)


@settings(max_examples=60)
@given(awkward_panels())
def test_singletons_change_no_robust_error(drawn):
    data, effects = drawn
    kept = data[data.w > 0]
    while (sizes := [kept.groupby(e.split("^")).y.transform("size") for e in effects]) and (
        is_alone := np.min(sizes, axis=0) == 1
    ).any():
        kept = kept[~is_alone]
    formula = f"y ~ x | {' + '.join(effects)}"
    whole = lm(formula, data, weights="w")
    assert whole._singletons == whole.nobs - len(kept)
    if whole.df_residual > 2 and whole.rank and kept.c.nunique() > 1:
        for options in ({"vcov": "HC1"}, {"cluster": "c"}):
            same(whole.update(**options).se, lm(formula, kept, weights="w", **options).se, 1e-6)


def chain(firms, per_firm=2, seed=0):
    """Each firm is linked to the next by a single worker."""
    rng = np.random.default_rng(seed)
    worker = np.repeat(np.arange(firms * per_firm), 3)
    firm = worker // per_firm + ((worker % per_firm == 0) & (np.arange(len(worker)) % 3 == 0))
    data = pd.DataFrame({"worker": worker, "firm": firm, "year": rng.integers(4, size=len(firm))})
    data["x"] = rng.normal(size=len(data)) + firm / 10
    return data.assign(y=data.x + np.sqrt(firm) + rng.normal(size=len(data)))


def test_a_chain_of_firms_with_no_cycle_adds_nothing_to_its_stayers():
    """Each move is the only link across it, so the slope is that within each job."""
    data = chain(5000)
    fit, jobs = lm("y ~ x | worker + firm", data), lm("y ~ x | worker^firm", data)
    same(fit.coef, jobs.coef, 1e-11)
    same(fit.fitted, jobs.fitted, 1e-9, atol=1e-8)
    assert fit.df_residual == jobs.df_residual
    with_years = lm("y ~ x | worker + firm + year", data)
    same(with_years.fitted, lm("y ~ x | worker^firm + year", data).fitted, 1e-9, atol=1e-8)


@pytest.mark.parametrize("movers", [0.03, 0.2, 1])
@pytest.mark.parametrize("effects", ["worker + firm", "firm + year + worker"])
def test_systems_that_are_solved_by_iteration(movers, effects):
    data = panel(12_000, workers=1500, firms=400, movers=movers)
    fit = lm(f"y ~ x + p | {effects}", data, weights="w")
    others = " + ".join(f"factor({name})" for name in effects.split(" + ") if name != "worker")
    want = lm(f"y ~ {others} + x + p | worker", data, weights="w")
    same([fit.coef, fit.se], [want.coef[-2:], want.se[-2:]], 1e-10)
    same(fit.residuals, want.residuals, atol=1e-8)
    assert fit.df_residual == want.df_residual


def test_a_hidden_redundancy_in_a_system_that_is_solved_by_iteration():
    data = panel(9000, workers=900, firms=400, movers=1).eval("age = year - worker % 30")
    fit = lm("y ~ x | worker + firm + year + age", data)
    want = lm("y ~ factor(year) + factor(age) + x | worker + firm", data)
    same([fit.coef["x"], fit.se["x"]], [want.coef["x"], want.se["x"]], 1e-10)


def test_no_convergence_is_an_error(monkeypatch):
    monkeypatch.setattr("regress.linalg.levels.system._MOST_ENTRIES", 0)
    monkeypatch.setattr("regress.linalg.levels.system._MOST_STEPS", 20)
    with pytest.raises(DataError, match="did not converge"):
        lm("y ~ x | worker + firm", chain(3000))


@pytest.mark.parametrize(("scale", "shift"), [(1e-100, 0), (1e100, 0), (1, 1e6), (1e-3, 1.7e2)])
def test_units_do_not_matter(scale, shift):
    data = panel()
    moved = data.assign(x=data.x * scale + shift, y=data.y * scale + 1e3 * shift)
    fit, want = (lm("y ~ x | worker + firm", each, cluster="firm") for each in (moved, data))
    same([fit.coef, fit.se, [fit.r_squared]], [want.coef, want.se, [want.r_squared]], 1e-7)


def test_effects_that_dwarf_the_noise():
    data = panel(6000, workers=900, firms=350)
    large = data.assign(x=data.x + 1e5 * np.sin(data.firm), y=data.y + 1e6 * np.cos(data.firm))
    same(*[lm("y ~ x | worker + firm", each).coef for each in (large, data)], 1e-9)


@pytest.mark.filterwarnings("default::regress.RegressWarning")
def test_a_perfect_fit_has_no_tests():
    data = panel(6000, workers=900, firms=350).eval("y = x / 3 + sin(firm) + worker / 7")
    with pytest.warns(RegressWarning, match="essentially perfect"):
        assert lm("y ~ x | worker + firm", data).se.isna().all()


@pytest.mark.parametrize("options", [{}, {"vcov": "HC1"}, {"cluster": "g"}, {"weights": "w"}])
def test_instruments_with_effects(options):
    formula, data = "y ~ x | firm + year | p ~ z + z2", panel()
    fit, want = lm(formula, data, **options), lm(with_dummies(formula), data, **options)
    same([fit.coef, fit.se], [want.coef[-2:], want.se[-2:]])
    same(fit.iv_tests.iloc[:, :3], want.iv_tests.iloc[:, :3])
    same([fit.residuals, fit.predict(data)], [want.residuals, want.predict(data)])
    same([fit.r_squared, fit.adj_r_squared], [want.r_squared, want.adj_r_squared])
