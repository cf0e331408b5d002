import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from regress import datasets

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def simulated(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(4, 2, rows),
            "z": rng.uniform(1, 8, rows),
            "k": rng.integers(1, 40, rows),
            "g": rng.choice(["a", "b", "c"], rows),
            "many": rng.choice([f"m{level:02d}" for level in range(20)], rows),
            "w": rng.uniform(0.5, 2, rows),
        }
    )
    data["y"] = 40 + 2 * data.x + data.z + 3 * (data.g == "b") + rng.normal(size=rows)
    data["hit"] = rng.random(rows) < 1 / (1 + np.exp(4 - data.x))
    return data


def same(got, want, rtol=1e-9, atol=1e-11):
    got, want = np.asarray(got, dtype=float), np.asarray(want, dtype=float)
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)


def same_fit(got, want, rtol=1e-8):
    assert list(got.coef.index) == list(want.coef.index)
    assert got.nobs == want.nobs
    same(got.coef, want.coef, rtol)
    if hasattr(want, "se"):
        same(got.se, want.se, rtol, atol=0)


@pytest.fixture
def d():
    return simulated()


@pytest.fixture
def houses():
    return datasets.saratoga()


@pytest.fixture
def small_blocks(monkeypatch):
    """Call it with a number of rows, to make a small frame go through many blocks."""

    def use(rows):
        for module in ("table", "stream"):
            monkeypatch.setattr(f"regress.data.{module}.block_rows", lambda width: rows)

    return use


def sources(data, folder):
    """The same rows as an Arrow dataset of several files, a LazyFrame and a Dask frame."""
    pl, dd = pytest.importorskip("polars"), pytest.importorskip("dask.dataframe")
    import pyarrow.dataset

    for number, rows in enumerate(np.array_split(np.arange(len(data)), 3)):
        data.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False)
    files = sorted(folder.glob("*.parquet"))
    return [pyarrow.dataset.dataset(files), pl.scan_parquet(files), dd.from_pandas(data, 3)]


def as_pandas(lazy):
    if hasattr(lazy, "compute"):
        return pd.DataFrame(lazy.compute())
    return (lazy.collect() if hasattr(lazy, "collect") else lazy.read_all()).to_pandas()
