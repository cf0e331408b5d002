"""Vectors, lags and gaps."""

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.harness import race
from regress import lm


def vectors(rows, width=384):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((rows, width), np.float32)
    y = matrix @ rng.normal(size=width) + 20 * rng.normal(size=rows)
    wide = pd.DataFrame(matrix).add_prefix("e").assign(y=y)
    lists = pa.FixedSizeListArray.from_arrays(matrix.ravel(), width)
    storages = {
        "a pandas column of arrays": pd.DataFrame({"y": y, "e": list(matrix)}),
        "a NumPy matrix": {"y": y, "e": matrix},
        "an Arrow list": pa.table({"y": y, "e": lists}),
    }
    for name, data in storages.items():
        contenders = {
            "regress": lambda data=data: (lm("y ~ e", data).coef,),
            "as separate columns": lambda: (lm("y ~ .", wide).coef,),
        }
        race(f"{rows:,} vectors of {width} float32, in {name}", contenders, rounds=2)


def lags(units, periods, is_shuffled):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"u": np.repeat(range(units), periods), "t": np.tile(range(periods), units)}
    )
    data["y"] = rng.normal(size=(units, periods)).cumsum(axis=1).ravel()
    data = data.sample(frac=1, random_state=0, ignore_index=True) if is_shuffled else data

    def by_hand():
        ordered = data.sort_values(["u", "t"]) if is_shuffled else data
        groups = ordered.groupby("u", sort=False).y
        shifted = ordered[["y"]].assign(**{f"y{k}": groups.shift(k) for k in range(1, 8)})
        return (lm("y ~ .", shifted).coef,)

    contenders = {
        "regress": lambda: (lm("y ~ lag(y, 1:7)", data, time="t", unit="u").coef,),
        "groupby.shift, then lm": by_hand,
    }
    order = "shuffled" if is_shuffled else "sorted"
    race(f"{len(data):,} {order} rows in {units:,} units, seven lags", contenders, rounds=3)


def gaps(rows):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, 24))).add_prefix("x")
    numeric, y = list(data), data.sum(axis=1) + rng.normal(size=rows)
    labels = [f"g{number}" for number in range(6)]
    data = data.assign(**{name: rng.choice(list("abcde"), rows) for name in labels})
    data = data.mask(rng.random(data.shape) < 0.1).assign(y=y)

    def theirs():
        columns = make_column_transformer(
            (SimpleImputer(strategy="median"), numeric),
            (OneHotEncoder(drop="first", sparse_output=False), labels),
        )
        return (make_pipeline(columns, LinearRegression()).fit(data, y)[-1].coef_,)

    contenders = {
        "regress": lambda: (lm("y ~ .", data, missing="impute").coef[1:],),
        "scikit-learn": theirs,
    }
    race(f"{rows:,} rows, 30 mixed columns, 10% gaps", contenders, rounds=2)


def run():
    for scale in (1, 100):
        vectors(200_000 // scale)
        lags(20_000 // scale, 100, is_shuffled=False)
        lags(20_000 // scale, 100, is_shuffled=True)
        gaps(1_000_000 // scale)
