"""Least squares on awkward columns, through every kind of source, against one plain QR."""

import numpy as np
import pandas as pd
import pytest
from conftest import same

from regress import cross_validate, lm, model_matrix

ROWS = 9000


def awkward_column(kind, rng):
    time, noise = np.arange(ROWS), rng.normal(size=ROWS)
    start = rng.integers(ROWS - 200)
    return {
        "normal": noise,
        "ordered": np.sort(rng.lognormal(0, 3, ROWS)),
        "drifting": 10.0 ** rng.uniform(0, 5) + noise.cumsum(),
        "event": np.exp(-(((time - start) / 30) ** 2)),
        "spiky": np.where(rng.random(ROWS) < 0.001, 1e7, 1) * noise,
        "jump": np.where(time < start, 1e9, 0) + noise,
        "tiny": noise * 10.0 ** rng.choice([-130, -30]),
        "huge": noise * 10.0 ** rng.choice([30, 160]),
        "late": np.where(time > ROWS - 40, noise, 0),
    }[kind]


def awkward_table(seed):
    rng = np.random.default_rng(seed)
    kinds = ["normal", "ordered", "drifting", "event", "spiky", "jump", "tiny", "huge", "late"]
    chosen = rng.choice(kinds, 3, replace=False)
    data = pd.DataFrame({name: awkward_column(kind, rng) for name, kind in zip("abc", chosen)})
    levels = np.sort(rng.integers(rng.choice([3, 20]), size=ROWS))
    data["g"] = [f"level {level:02d}" for level in np.roll(levels, 1000)]
    data["w"] = [
        np.ones(ROWS),
        10.0 ** rng.uniform(-8, 8, ROWS),
        np.where(np.arange(ROWS) % 3000 < 2100, 1e-20, 1),
        1 / (1 + (data.a / abs(data.a).max() * 1e6) ** 2) * (rng.random(ROWS) < 0.8),
    ][seed % 4]
    signal = sum(data[name] / abs(data[name]).max() * rng.normal(0, 20) for name in "abc")
    return data.assign(y=10.0 ** rng.uniform(0, 4) + signal + levels + rng.normal(size=ROWS))


def as_source(kind, data, folder):
    if kind == "pandas":
        return data
    if kind == "dict":
        return {name: values.to_numpy() for name, values in data.items()}
    pa = pytest.importorskip("pyarrow")
    if kind == "arrow":
        return pa.table(data)
    if kind == "dataset":
        data.to_parquet(folder / "rows.parquet", row_group_size=2500)
        return pytest.importorskip("pyarrow.dataset").dataset(folder)
    if kind == "dask":
        return pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=4)
    frame = pytest.importorskip("polars").from_pandas(data)
    return frame.lazy() if kind == "lazy" else frame


def by_plain_qr(formula, data):
    """The coefficients, their standard errors, and how far rounding may be magnified in them."""
    roots = np.sqrt(data.w.to_numpy())
    x = model_matrix(formula, data).to_numpy() * roots[:, None]
    units = abs(x).max(axis=0)
    q, r = np.linalg.qr(x / units)
    y = data.y.to_numpy() * roots
    sigma = np.linalg.norm(y - q @ (q.T @ y)) / np.sqrt(np.count_nonzero(roots) - len(r))
    errors = sigma * np.linalg.norm(np.linalg.inv(r), axis=1)
    return np.linalg.solve(r, q.T @ y) / units, errors / units, np.linalg.cond(r)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("source", ["pandas", "dict", "arrow", "polars", "lazy", "dataset", "dask"])
def test_awkward_columns(source, seed, small_blocks, tmp_path):
    small_blocks(1024)
    data = awkward_table(seed + 12 * len(source))
    formula = ["y ~ a + b + c", "y ~ a + b + g + c", "y ~ 0 + g + a + b + c"][seed % 3]
    coefficients, errors, condition = by_plain_qr(formula, data)
    fit = lm(formula, as_source(source, data, tmp_path), weights="w", tol=1e-15)
    slack = 1e-9 + 1e-14 * condition
    same(fit.se, errors, rtol=slack, atol=0)
    same(fit.coef / errors, coefficients / errors, rtol=slack, atol=100 * slack)


def test_a_far_column_that_the_first_look_misses():
    rng = np.random.default_rng(0)
    is_looked_at = np.arange(ROWS) % (ROWS // 32 + 1) == 0
    x = rng.normal(size=ROWS) + np.where(is_looked_at, 0, 1e6)
    data = pd.DataFrame({"x": x, "z": rng.normal(size=(ROWS)), "w": 1.0 - is_looked_at})
    data["y"] = x + rng.normal(size=ROWS)
    formula = "y ~ x + poly(z, 8)"
    same(lm(formula, data, weights="w").se, by_plain_qr(formula, data)[1], rtol=1e-8, atol=0)


def test_folds_on_very_different_scales_keep_their_own_digits():
    rng, fold = np.random.default_rng(0), np.arange(60_000) % 3
    x = rng.normal(size=len(fold)) + np.where(fold == 0, 1e13, 0)
    data = pd.DataFrame({"x": x, "z": rng.normal(size=len(x)), "w": np.where(fold == 0, 1e-40, 1)})
    data["y"] = 2 * x + 1e-4 * rng.normal(size=len(x))
    table = cross_validate(["y ~ x + poly(z, 3)"], data, folds=fold, weights="w").table
    same(table.Validation, [1e-4], rtol=0.02)


@pytest.mark.parametrize(
    "terms", ["g", "x + far + g + z", "0 + g + x", "x + g + h + h:z", "x + g + size"]
)
@pytest.mark.parametrize("spread", [0, 5])
def test_a_large_factor_is_eliminated_as_a_diagonal_block(terms, spread):
    rng = np.random.default_rng(spread)
    codes = np.minimum(np.sort(rng.integers(260, size=5000)), rng.integers(200, 400, 5000))
    x, z, noise = rng.normal(size=(3, len(codes)))
    data = pd.DataFrame(
        {"g": pd.Categorical(codes), "h": pd.Categorical(rng.integers(15, size=len(x)))}
    )
    data = data.assign(
        x=x + codes / 50, z=z, far=1e6 + z * x, size=codes**0.5, y=x + noise + np.sin(codes)
    )
    data["w"] = 10 ** rng.uniform(0, spread, len(data))
    fit = lm(f"y ~ {terms}", data, weights="w")
    assert spread or (fit._solution.triangle.inverse is None) == ("size" in terms)
    columns, roots = fit.model_matrix()[fit.coef.dropna().index], np.sqrt(data.w.to_numpy())
    columns = columns.assign(far=columns.far - 1e6) if "far" in terms else columns
    basis, root = np.linalg.qr(columns.to_numpy() * roots[:, None])
    inverse = np.linalg.inv(root)
    same(fit.coef.dropna()[1:], (inverse @ (basis.T @ (data.y * roots)))[1:], 1e-8, atol=1e-9)
    same(fit.se.dropna()[1:], fit.sigma * np.linalg.norm(inverse, axis=1)[1:], 1e-9)
    same(fit.influence()["leverage"], (basis**2).sum(axis=1), 1e-8)
