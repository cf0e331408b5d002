"""Panels for the tests, and the fits with dummies that they must agree with."""

import numpy as np
import pandas as pd


def panel(rows=300, seed=0, workers=40, firms=9, movers=0.3):
    rng = np.random.default_rng(seed)
    worker = rng.integers(workers, size=rows)
    firm = np.where(rng.random(rows) < movers, rng.integers(firms, size=rows), worker % firms)
    data = pd.DataFrame({"worker": worker, "firm": firm, "year": rng.integers(2001, 2006, rows)})
    data["g"], data["w"] = rng.choice(["a", "b", "c"], rows), rng.uniform(0.3, 3, rows)
    data["z"], data["z2"], shock = rng.normal(size=(3, rows))
    data["x"] = rng.normal(size=rows) + np.sin(worker) + firm / firms
    data["p"] = data.z + data.z2 / 2 + shock + np.cos(firm)
    data["y"] = data.x - data.p + (data.g == "b") + np.cos(worker) + data.year % 3 + firm / firms
    return data.assign(y=data.y + shock + rng.normal(size=rows), treated=worker % 2 == 1)


def dummies(data, effects):
    """The indicators of every level of each effect, side by side."""
    codes = [data.groupby(effect.split("^")).ngroup().to_numpy() for effect in effects]
    return np.hstack([np.eye(each.max() + 1)[each] for each in codes])


def with_dummies(formula):
    """`y ~ x | a + b^c` as `y ~ factor(a) + interaction(b, c) + x`."""
    model, effects, *instruments = formula.split(" | ")
    response, terms = model.split(" ~ ")
    factors = [
        f"interaction({each.replace('^', ', ')})" if "^" in each else f"factor({each})"
        for each in effects.split(" + ")
    ]
    return " | ".join([f"{response} ~ {' + '.join(factors)} + {terms}", *instruments])
