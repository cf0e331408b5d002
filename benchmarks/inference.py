"""Slopes, and fits with clustered and Newey-West errors."""

import numpy as np
import statsmodels.formula.api as smf

from benchmarks import frames, peers
from benchmarks.frames import additive
from benchmarks.harness import race
from regress import glm, lm


def slopes(rows):
    data = frames.numeric(rows, 6)
    data["y"] = 1.0 * (data.y / data.y.std() > np.random.default_rng(1).logistic(size=rows))
    fit, peer = glm(additive(data), data), smf.logit(additive(data), data).fit(disp=False)

    def theirs():
        found = peer.get_margeff()
        return found.margeff, found.margeff_se

    contenders = {
        "regress": lambda: fit.slopes()[["estimate", "std.error"]].to_numpy().T,
        "statsmodels": theirs,
    }
    race(f"Slopes of a logit, {rows:,} rows, six columns", contenders, tolerance=1e-4)


def clustered(rows, clusters):
    data = frames.numeric(rows, 5)
    formula = additive(data)
    data["id"] = np.random.default_rng(1).integers(clusters, size=rows)
    contenders = {"regress": lambda: (lm(formula, data, cluster="id").se,)}
    if peers.send_to_r(data) and peers.ask_r("requireNamespace('fixest', quietly = TRUE) + 0")[0]:
        peers.ask_r("d$id <- as.integer(d$id); 0")
        fit = f"fixest::feols({formula}, d, cluster = ~id, nthreads = 0)"
        contenders["R fixest"] = peers.InR(f"fixest::se({fit})", 1)
    race(f"Clustered fit, {rows:,} rows, {clusters:,} clusters", contenders)


def newey_west(rows):
    data = frames.numeric(rows, 5)
    formula, lags = additive(data), int(4 * (rows / 100) ** (2 / 9))
    data["t"], settings = range(rows), {"maxlags": lags, "use_correction": True}
    contenders = {
        "regress": lambda: (lm(formula, data, time="t", vcov="NW").se,),
        "statsmodels": lambda: (smf.ols(formula, data).fit(cov_type="HAC", cov_kwds=settings).bse,),
    }
    race(f"Newey-West fit, {rows:,} rows", contenders)


def run():
    for scale in (1, 200):
        slopes(300_000 // scale)
        clustered(2_000_000 // scale, 1000)
        clustered(2_000_000 // scale, 1_000_000 // scale)
        newey_west(1_000_000 // scale)
