"""Seeded data for the benchmarks."""

import numpy as np
import pandas as pd
import polars as pl

MIXED = "y ~ x1 + x2 + x3 + I(x1^2) + g + h + x2:h"


def factor(rng, rows, levels, prefix):
    names = [f"{prefix}{level:04d}" for level in range(levels)]
    return pd.Categorical.from_codes(rng.integers(levels, size=rows), names)


def numeric(rows, columns, correlation=0.0, mean=0.0, seed=0):
    rng = np.random.default_rng(seed)
    common = rng.normal(size=rows) * np.sqrt(correlation) + mean
    data = {
        f"x{at + 1}": common + np.sqrt(1 - correlation) * rng.normal(size=rows)
        for at in range(columns)
    }
    data["y"] = sum(rng.normal() * column for column in data.values()) + rng.normal(size=rows)
    return pd.DataFrame(data)


def additive(data):
    return "y ~ " + " + ".join(name for name in data if name != "y")


def mixed(rows, seed=0):
    """Ten model columns: numbers, two factors, a square and an interaction."""
    rng = np.random.default_rng(seed + 1)
    data = numeric(rows, 3, seed=seed)
    data["g"], data["h"] = factor(rng, rows, 4, "g"), factor(rng, rows, 2, "h")
    data["y"] += data.g.cat.codes + 0.3 * data.x1**2
    return data


def mixed_expressions():
    x1, x2, x3 = (pl.col(name).cast(pl.Float64) for name in ("x1", "x2", "x3"))
    levels = [("g", "g0001"), ("g", "g0002"), ("g", "g0003"), ("h", "h0001")]
    dummies = [(pl.col(name) == level).cast(pl.Float64).alias(level) for name, level in levels]
    return [x1, x2, x3, (x1**2).alias("square"), *dummies, (x2 * dummies[-1]).alias("cross")]


def with_factors(rows, *levels):
    rng = np.random.default_rng(2)
    data = numeric(rows, 5)
    for name, count in zip("gh", levels):
        data[name] = factor(rng, rows, count, name)
        data["y"] += rng.normal(size=count)[data[name].cat.codes]
    return data
