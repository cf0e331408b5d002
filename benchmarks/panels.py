"""Absorbed effects and instruments, with errors clustered by worker."""

import numpy as np
import pandas as pd
import pyfixest

from benchmarks import peers
from benchmarks.harness import race

TWO, THREE = "y ~ x + x2 | worker + year", "y ~ x + x2 | worker + firm + year"


def panel(rows, movers=0.5, reach=None, years=10, per_firm=20, seed=0):
    """Each year this share of the workers moves: at most `reach` firms along, or to any firm."""
    rng, workers = np.random.default_rng(seed), rows // years
    firms, shape = max(workers // per_firm, 2), (workers, years)
    steps = rng.integers(-reach, reach + 1, shape) if reach else rng.integers(firms, size=shape)
    steps *= rng.random(shape) < movers
    firm = ((rng.integers(firms, size=(workers, 1)) + steps.cumsum(axis=1)) % firms).ravel()
    worker, year = np.indices(shape).reshape(2, -1)
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm] + year / years
    x, x2, z, z2, noise = rng.normal(size=(5, len(firm)))
    columns = {"x": x + effects / 2, "x2": x2 + z + z2, "z": z, "z2": z2}
    data = pd.DataFrame({"worker": worker, "firm": firm, "year": 2000 + year, **columns})
    return data.assign(y=data.x - data.x2 / 2 + effects + noise)


def with_pyfixest(formula, data, demeaner):
    def run():
        options = {"copy_data": False, "store_data": False, "lean": True, "demeaner": demeaner}
        fit = pyfixest.feols(formula, data, vcov={"CRV1": "worker"}, **options)
        return fit.coef(), fit.se()

    return run


def contest(title, formula, data, solvers=("LSMR", "MAP"), as_text=()):
    given = data.assign(**{name: data[name].map("id{}".format) for name in as_text})
    contenders = {"regress": peers.ours(formula, given, cluster="worker")}
    if peers.send_to_r(data) and peers.ask_r("requireNamespace('fixest', quietly = TRUE) + 0")[0]:
        for name in ("worker", "firm", "year"):
            prefix = "paste0('id', " if name in as_text else "("
            peers.ask_r(f"d${name} <- {prefix}as.integer(d${name})); 0")
        fit = f"fixest::feols({formula}, d, cluster = ~worker, nthreads = 2, notes = FALSE)"
        code = f"fit <- {fit}; cbind(coef(fit), fixest::se(fit))"
        contenders["R fixest"] = peers.InR(code, repeats=20 if len(data) < 10**4 else 1)
    demeaners = {"LSMR": pyfixest.LsmrDemeaner(), "MAP": pyfixest.MapDemeaner()}
    for name in solvers:
        contenders[f"pyfixest, {name}"] = with_pyfixest(formula, given, demeaners[name])
    # The peers stop iterating early, and count disconnected levels a little differently.
    race(f"{title}, {len(data):,} rows", contenders, tolerance=1e-3, rounds=3)


def run(rows=2_000_000):
    data = panel(rows)
    contest("Worker and year", TWO, data)
    contest("Worker, firm and year; many move", THREE, data)
    contest("The same; 3% move to nearby firms", THREE, panel(rows, 0.03, reach=3), ["LSMR"])
    contest("The same; 3% move to any firm", THREE, panel(rows, 0.03), ["LSMR"])


def neighbours(rows=2_000_000):
    data = panel(rows, 0.15, seed=1)
    contest("0.3% move to any firm", THREE, panel(rows, 0.003), ["LSMR"])
    contest("0.3% move to nearby firms", THREE, panel(rows, 0.003, reach=10), ["LSMR"])
    unbalanced = panel(3 * rows, 0.1, years=30).sample(frac=1 / 3, random_state=0).sort_index()
    contest("Unbalanced", THREE, unbalanced)
    contest("Text identifiers", THREE, data, as_text=["worker", "firm"])
    contest("Shuffled", THREE, data.sample(frac=1, random_state=0))
    contest("Instruments", "y ~ x | worker + year | x2 ~ z + z2", data)
    contest("Event study", "y ~ x + i(year, z, ref = 2005) | worker + year", data)
    contest("Small", TWO, panel(1000))
    contest("Small, three effects", THREE, panel(1000))
    contest("Middling", THREE, panel(50_000, 0.1))


def large():
    data = panel(20_000_000)
    contest("Worker and year", TWO, data, [])
    contest("Worker, firm and year; many move", THREE, data, [])
