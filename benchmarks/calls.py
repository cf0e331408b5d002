"""Every public call, through each kind of input, beside the fastest peer that has it.

The data has a text factor, missing values and weights, and the formula a spline. Peers get pandas.
Each call gives the numbers that must agree. One that draws, or chooses at random, gives none.
"""

import tempfile
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pyarrow as pa

import regress
from benchmarks import frames, harness
from benchmarks.peer_calls import ABSORBED, FULL, INSTRUMENTED, LOGIT, SMALL, PeerCalls, drawn
from regress.sklearn import FormulaTransformer

INPUTS = {
    "pandas": lambda data: data,
    "polars": pl.from_pandas,
    "Arrow": pa.table,
    "dict": lambda data: {name: column.to_numpy() for name, column in data.items()},
}


def messy(rows):
    rng = np.random.default_rng(0)
    data = frames.mixed(rows).drop(columns="h").astype({"g": "str"})
    return data.assign(
        x2=data.x2.where(rng.random(rows) > 0.02),
        x3=data.x3.clip(-2, 2),  # statsmodels' splines refuse new values beyond their ends.
        z=data.x1 + rng.normal(size=rows),
        w=rng.uniform(0.5, 2, rows),
        school=rng.integers(100, size=rows),
        hit=(data.y + rng.logistic(size=rows) > 2) * 1.0,
        t=np.arange(rows),
    )


def unused(fit):
    """A copy that has not yet computed anything on demand."""
    copy = fit._with_data(fit._data)
    for name in ("_influence", "_fitted_and_residuals", "_residual_summary"):
        vars(copy).pop(name, None)
    return copy


def our_calls(data, folder):
    lm, weighted = regress.lm, {"weights": "w"}
    fit, small = (lm(formula, data, **weighted) for formula in (FULL, SMALL))
    logit, path = regress.glm("hit ~ x1 + x3", data), Path(folder, "fit.json")
    study = lm("y ~ i(g, x1) | school", data)
    return {
        "lm": lambda: lm(FULL, data, **weighted).se,
        "lm, residuals": lambda: lm(FULL, data, **weighted).residuals,
        "lm, imputed": lambda: lm("y ~ x1 + x2", data, missing="impute").coef,
        "lm, lags": lambda: lm("y ~ lag(x1, 1:2)", data, time="t").coef,
        "lm, absorbed": lambda: lm(ABSORBED, data, cluster="school").se,
        "lm, instruments": lambda: lm(INSTRUMENTED, data).se,
        "summary": lambda: str(unused(fit).summary()) and fit.se,
        "predict": lambda: fit.predict(data).dropna(),
        "predict, interval": lambda: fit.predict(data, interval="confidence").dropna()["lwr"],
        "confint, tidy, glance, display": lambda: (
            fit.confint(),
            fit.tidy(),
            fit.glance(),
            str(fit.display()),
        )[0],
        "influence": lambda: unused(fit).influence()["leverage"],
        "augment": lambda: unused(fit).augment()[".hat"],
        "vcov, HC3": lambda: fit.vcov("HC3"),
        "vcov, clustered": lambda: fit.vcov(cluster="school"),
        "test": lambda: fit.test("x1 = x2").statistic,
        "slopes": lambda: logit.slopes()["estimate"],
        "means": lambda: small.means("g")["estimate"],
        "pairs": lambda: small.pairs("g")["std.error"],
        "coef_table": lambda: str(regress.coef_table([small, fit])) and fit.coef,
        "anova": lambda: regress.anova(fit, type=2)["Sum Sq"],
        "anova, nested": lambda: regress.anova(lm(SMALL, data), lm(SMALL + " + x3", data))["RSS"],
        "drop1": lambda: regress.drop1(fit)["RSS"],
        "vif": lambda: regress.vif(fit)["GVIF"],
        "step": lambda: regress.step(fit).coef,
        "update": lambda: small.update("~ . + x2").coef,
        "save, load": lambda: unused(fit).save(path) or regress.load(path).coef,
        "model_matrix": lambda: regress.model_matrix(FULL, data).iloc[0, :3],
        "FormulaTransformer": lambda: FormulaTransformer("x1 + g").fit_transform(data)[0],
        "split": lambda: regress.split(data) and None,
        "compare": lambda: regress.compare([SMALL, FULL], data, **weighted) and None,
        "cross_validate": lambda: regress.cross_validate([SMALL, FULL], data, **weighted) and None,
        "glm": lambda: regress.glm(LOGIT, data, "quasibinomial", **weighted).coef,
        "confusion": lambda: logit.confusion(data),
        "multinom": lambda: regress.multinom("g ~ x1 + y", data).coef,
        "ridge": lambda: regress.ridge(FULL, data, **weighted) and None,
        "lasso": lambda: regress.lasso(FULL, data, **weighted) and None,
        "elastic_net": lambda: regress.elastic_net(
            "y ~ x1 + x3 + z", data, 0.1, standardize=False
        ).coef[1:],
        "plot": lambda: drawn(unused(fit).plot()),
        "plot_fit": lambda: drawn(fit.plot_fit("x1")),
        "plot_roc": lambda: drawn(logit.plot_roc()),
        "plot_event_study": lambda: drawn(study.plot_event_study()),
    }


def run(sizes=(1000, 50_000, 1_000_000), only=None):
    matplotlib.use("agg")
    harness.SETTLING_SECONDS, harness.SECONDS_EACH = 0.02, 0.4
    for rows in sizes:
        data = messy(rows)
        print(f"\n{rows:,} rows, ms".ljust(32) + "".join(f"{kind:>9}" for kind in INPUTS))
        peer_calls = PeerCalls(data).by_name()
        with tempfile.TemporaryDirectory() as folder:
            ours = {kind: our_calls(convert(data), folder) for kind, convert in INPUTS.items()}
            for call in only or ours["pandas"]:
                peer, theirs = peer_calls[call]
                contenders = {kind: calls[call] for kind, calls in ours.items()}
                answers, times, _ = harness.measure(
                    contenders | ({peer: theirs} if theirs else {}), 2
                )
                line = f"{call:<31}" + "".join(f"{times[kind] * 1e3:>9,.1f}" for kind in INPUTS)
                if theirs:
                    line += f"  {peer} {times[peer] / times['pandas']:.1f}x"
                mine = answers["pandas"]
                if mine is not None and not all(
                    harness.same_numbers([mine], [each], 1e-3) for each in answers.values()
                ):
                    line += "  ANSWERS DIFFER"
                print(line, flush=True)
