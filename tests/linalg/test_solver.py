"""Identities that a least-squares fit must keep, and the quick route against the stable one."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from conftest import same, same_fit, simulated

from regress import lm, model_matrix
from regress.linalg import factorise
from regress.linalg.least_squares import solve
from regress.linalg.triangle import Triangle, householder

FORMULAS = [
    "y ~ x * g + z",
    "y ~ 0 + many + x + offset(z)",
    "y ~ poly(x, 3) + ns(z, 3) + cut(k, 3) + I(x > median(x))",
    "y ~ many * x + C(factor(k %% 14), sum) + I(2 * x)",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_block_size_do_not_matter(formula, seed, small_blocks):
    data = simulated(400, seed)
    data.loc[::9, "z"] = np.nan
    whole = lm(formula, data, weights="w")
    small_blocks([7, 64, 150][seed])
    blocked = lm(formula, data.sample(frac=1, random_state=seed), weights="w")
    same_fit(blocked, whole)
    same(blocked.residuals.sort_index(), whole.residuals, atol=1e-9)


@pytest.mark.parametrize("rows", [200, 60_000])
@pytest.mark.parametrize("unit", [1e-200, 1e-12, 1e12, 1e200])
def test_units_do_not_matter(rows, unit):
    data = simulated(rows)
    plain, scaled = (
        lm("y ~ x * g + z + I(x + x)", d) for d in (data, data.assign(x=data.x * unit))
    )
    units = np.where(plain.coef.index.str.contains("x"), unit, 1)
    same(scaled.coef * units, plain.coef, rtol=1e-8)
    same(scaled.se * units, plain.se, rtol=1e-8)


def test_a_zero_weight_is_a_dropped_row_and_two_is_a_repeated_one(d):
    counts = np.arange(len(d)) % 3
    weighted = lm("y ~ x * g", d, weights=counts)
    same(weighted.coef, lm("y ~ x * g", d.loc[d.index.repeat(counts)]).coef)
    dropped = lm("y ~ x * g", d[counts > 0], weights=counts[counts > 0])
    same_fit(weighted, dropped)
    same(weighted.vcov("HC1", "k"), dropped.vcov("HC1", "k"))
    same(weighted.influence(), dropped.influence())
    assert len(weighted.fitted) == len(d)


def awkward(kind, rng, rows=6000):
    data = simulated(rows, int(rng.integers(1000)))
    noise = rng.normal(size=rows)
    if kind == "nearly collinear":
        data["z"] = data.x + 10.0 ** -rng.uniform(1, 5) * noise
    if kind == "collinear":
        data["z"] = 3 * data.x - 2
    if kind == "constant within levels":
        data["z"] = data.many.str[1:].astype(float) * 0.37
    if kind == "far from zero":
        data["x"] += 10.0 ** rng.uniform(2, 5)
    if kind == "sorted":
        data = data.assign(x=np.exp(2 * data.x)).sort_values(["g", "x"])
    if kind == "nearly perfect":
        data["y"] = 3 + 2 * data.x + (data.many == "m03") + 1e-7 * noise
    if kind == "outlier that the sample misses":
        data.loc[50, ["x", "z", "y"]] = 1e6
    if kind == "uneven weights":
        data["w"] = 10.0 ** rng.uniform(-6, 6, rows) * (noise > -1)
    return data


@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ 0 + g + x + z", "y ~ x + many + z + g"])
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "nearly collinear",
        "collinear",
        "constant within levels",
        "far from zero",
        "sorted",
        "nearly perfect",
        "outlier that the sample misses",
        "uneven weights",
    ],
)
def test_the_quick_route_equals_the_stable_one(formula, kind, monkeypatch, small_blocks):
    small_blocks(2048)
    for seed in range(3):
        data = awkward(kind, np.random.default_rng(seed))
        monkeypatch.setattr(factorise, "SMALL_WORK", np.inf)
        stable = lm(formula, data, weights="w")
        monkeypatch.setattr(factorise, "SMALL_WORK", 0)
        quick = lm(formula, data, weights="w")
        is_tiny = kind == "nearly perfect"
        same(quick.se, stable.se, rtol=1e-7 if is_tiny else 1e-9, atol=0)
        same(quick.coef / stable.se, stable.coef / stable.se, 1e-11, atol=1e-3 if is_tiny else 1e-8)


def test_well_conditioned_data_takes_the_quick_route(monkeypatch):
    monkeypatch.setattr(factorise, "householder", None)
    data = simulated(80_000)
    fit = lm("I(y + 10 * x) ~ I(x + 1e4) + z + many", data)
    matrix = model_matrix("~ I(x + 1e4) + z + many", data)
    same(fit.coef, np.linalg.lstsq(matrix, data.y + 10 * data.x, rcond=None)[0], rtol=1e-5)


@pytest.mark.parametrize("copies", [1, 5000])
def test_digits_against_exact_arithmetic(copies):
    rng = np.random.default_rng(1)
    year = np.arange(1990, 2010)
    columns = [year, 300 * year + rng.integers(0, 99, 20), rng.integers(5000, 5100, 20)]
    y = sum(columns) + rng.integers(0, 50, 20)
    rows = np.array([[Fraction(int(v)) for v in column] for column in [year**0, *columns, y]])
    system = (rows @ rows.T)[:-1]
    for at in range(4):
        system[at] /= system[at, at]
        for other in set(range(4)) - {at}:
            system[other] -= system[other, at] * system[at]
    data = pd.DataFrame(np.tile([*columns, y], copies).T, columns=list("abcy"))
    same(lm("y ~ .", data).coef, system[:, -1], rtol=1e-10, atol=0)


@pytest.mark.parametrize("seed", range(30))
def test_aliased_columns_are_chosen_from_left_to_right(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(2, 14), []
    for _ in range(rng.integers(1, 14)):
        mixed = sum((rng.integers(-1, 2) * column for column in columns), np.zeros(rows))
        columns.append(mixed if rng.random() < 0.4 else rng.integers(-9, 9, rows) * 1.0)
    x, y = np.array(columns), rng.normal(size=rows)
    ranks = [np.linalg.matrix_rank(x[: at + 1]) for at in range(len(x))]
    solution = solve(Triangle(householder(np.vstack([x, y])), rows), 1e-7)
    assert list(solution.kept) == list(np.flatnonzero(np.diff(ranks, prepend=0)))
    fitted = x.T @ np.linalg.lstsq(x.T, y, rcond=None)[0]
    same(solution.coefficients @ x, fitted, atol=1e-8)
    same(solution.rss, np.sum((y - fitted) ** 2), atol=1e-8)
