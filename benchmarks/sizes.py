"""`lm` and `glm` from a thousand rows to millions, each beside its fastest peer."""

import numpy as np
import polars as pl
import statsmodels.formula.api as smf

from benchmarks import frames, models
from benchmarks.frames import MIXED, additive
from benchmarks.harness import race
from benchmarks.peers import ours, with_glum, with_polars_ds
from regress import lm

WIDER = "y ~ x1 + x2 + x3 + x4 + x5 + log(size) + g + h + x1:h"


def wider(rows):
    """Sixteen model columns, with a number far from zero and factors of seven and three levels."""
    rng, data = np.random.default_rng(7), frames.numeric(rows, 5, 0.4, mean=3, seed=7)
    data["size"] = rng.lognormal(7, 0.4, rows)
    data["g"], data["h"] = frames.factor(rng, rows, 6, "g"), frames.factor(rng, rows, 3, "h")
    levels = [("g", f"g000{at}") for at in range(1, 6)] + [("h", "h0001"), ("h", "h0002")]
    dummies = [(pl.col(name) == level).cast(pl.Float64).alias(level) for name, level in levels]
    crossed = [(pl.col("x1") * each).alias(f"cross{at}") for at, each in enumerate(dummies[-2:])]
    numbers = [pl.col(f"x{at}") for at in range(1, 6)]
    return data, [*numbers, pl.col("size").log(), *dummies, *crossed]


def mixed(rows):
    shapes = {MIXED: (frames.mixed(rows), frames.mixed_expressions()), WIDER: wider(rows)}
    for formula, (data, columns) in shapes.items():
        contenders = {"regress": ours(formula, data), "polars-ds": with_polars_ds(columns, data)}
        race(f"{rows:,} rows, {len(columns) + 1} mixed columns", contenders)


def with_summary(rows):
    data = frames.mixed(rows)

    def printed(fit, coefficients):
        str(fit.summary())
        return (getattr(fit, coefficients),)

    contenders = {
        "regress": lambda: printed(lm(MIXED, data), "coef"),
        "statsmodels": lambda: printed(smf.ols(MIXED.replace("^", "**"), data).fit(), "params"),
    }
    race(f"{rows:,} rows, fit and printed summary", contenders)


def large_factor(rows, levels):
    data = frames.with_factors(rows, levels)
    contenders = {"regress": ours(additive(data), data), "glum": with_glum(additive(data), data)}
    race(f"{rows:,} rows, a {levels:,}-level factor", contenders, tolerance=1e-4)


def numbers(rows, columns):
    data = frames.numeric(rows, columns)
    peer = with_polars_ds(list(data)[:-1], data)
    race(
        f"{rows:,} rows, {columns} numbers",
        {"regress": ours(additive(data), data), "polars-ds": peer},
    )


def run():
    with_summary(1500)
    for rows in (12_000, 80_000, 4_000_000):
        mixed(rows)
    large_factor(300_000, 700)
    numbers(700_000, 64)
    models.logistic(800_000, 40)
