"""Every public call, through each kind of input, beside the fastest peer that has it.

The data has a text factor, missing values and weights, and the formula a spline. Peers get pandas.
"""

import copy
import io
import pickle
import tempfile
from functools import cache
from pathlib import Path

import formulaic
import glum
import matplotlib
import matplotlib.pyplot as pyplot
import numpy as np
import polars as pl
import pyarrow as pa
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import cross_val_predict, train_test_split
from statsmodels.stats.outliers_influence import variance_inflation_factor

import regress
from benchmarks import frames, harness, peers

SMALL, FULL = "y ~ x1 + g", "y ~ x1 + x2 + bs(x3, df=5) + g"
LOGIT = FULL.replace("y ~", "hit ~")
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
        w=rng.uniform(0.5, 2, rows),
        school=rng.integers(100, size=rows),
        hit=(data.y + rng.logistic(size=rows) > 2) * 1.0,
    )


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


def unused(fit):
    """A copy that has not yet computed anything on demand."""
    copy = fit._with_data(fit._data)
    for name in ("_influence", "_fitted_and_residuals", "_residual_summary"):
        vars(copy).pop(name, None)
    return copy


def our_calls(data, folder):
    fit, small = (regress.lm(formula, data, weights="w") for formula in (FULL, SMALL))
    path = Path(folder, "fit.json")
    return {
        "lm": lambda: regress.lm(FULL, data, weights="w").se,
        "summary": lambda: str(unused(fit).summary()),
        "predict": lambda: fit.predict(data),
        "predict, interval": lambda: fit.predict(data, interval="confidence"),
        "lm, residuals": lambda: regress.lm(FULL, data, weights="w").residuals,
        "confint, tidy, glance, display": lambda: (
            fit.confint(),
            fit.tidy(),
            fit.glance(),
            str(fit.display()),
        ),
        "influence": lambda: unused(fit).influence(),
        "augment": lambda: unused(fit).augment(),
        "vcov, HC3": lambda: fit.vcov("HC3"),
        "vcov, clustered": lambda: fit.vcov(cluster="school"),
        "anova": lambda: regress.anova(fit, type=2),
        "anova, nested": lambda: regress.anova(
            regress.lm(SMALL, data), regress.lm(SMALL + " + x3", data)
        ),
        "drop1": lambda: regress.drop1(fit),
        "vif": lambda: regress.vif(fit),
        "step": lambda: regress.step(fit),
        "update": lambda: small.update("~ . + x2"),
        "save, load": lambda: (unused(fit).save(path), regress.load(path)),
        "model_matrix": lambda: regress.model_matrix(FULL, data),
        "split": lambda: regress.split(data),
        "compare": lambda: regress.compare([SMALL, FULL], data, weights="w"),
        "cross_validate": lambda: regress.cross_validate([SMALL, FULL], data, weights="w"),
        "glm": lambda: regress.glm(LOGIT, data, "quasibinomial", weights="w").se,
        "ridge": lambda: regress.ridge(FULL, data, weights="w"),
        "lasso": lambda: regress.lasso(FULL, data, weights="w"),
        "plot": lambda: drawn(unused(fit).plot()),
        "plot_fit": lambda: drawn(fit.plot_fit("x3", by="g", bins=0.5)),
    }


def peer_calls(data):
    def wls(formula=FULL, rows=data):
        return smf.wls(formula, rows, weights=rows.w).fit()

    def fresh():
        """Results with nothing cached but the model's pseudo-inverse."""
        return copy.copy(model).fit()

    def arrays(formula=FULL):
        y, x = formulaic.model_matrix(formula, data)
        return np.asarray(x), np.asarray(y)[:, 0], data.w.to_numpy()[x.index]

    def penalised(estimator):
        x, y, w = arrays()
        return estimator.fit(x[:, 1:] / x[:, 1:].std(axis=0), y, sample_weight=w)

    def three_parts():
        train, rest = train_test_split(data, train_size=0.6, random_state=0)
        return train, *train_test_split(rest, train_size=0.5, random_state=0)

    def compared():
        parts = three_parts()
        return [
            [other.predict(part) for part in parts]
            for other in (wls(f, parts[0]) for f in (SMALL, FULL))
        ]

    def folds():
        for x, y, w in map(arrays, (SMALL, FULL)):
            cross_val_predict(LinearRegression(), x, y, cv=10, params={"sample_weight": w})

    def influence():
        found = sm.OLS(model.wendog, model.wexog).fit().get_influence()
        return found.hat_matrix_diag, found.resid_studentized_internal, found.cooks_distance

    def logistic():
        options = {"family": "binomial", "alpha": 0, "formula": LOGIT, "drop_first": True}
        rows = data.dropna()
        return glum.GeneralizedLinearRegressor(**options).fit(rows, sample_weight=rows.w)

    fit = wls()
    model, clusters = fit.model, data.school[fit.fittedvalues.index]
    in_r = cache(lambda: peers.send_to_r(data.astype({"g": "category"})) and len(peers.ask_r(
        f"library(splines); fit <- lm({FULL}, d, weights = w); png(tempfile()); 0"
    )))  # fmt: skip

    def r(code):
        return ("R", in_r() and peers.InR(f"{code}; 0", 1, 1 + 20_000 // len(data)))

    return {
        "lm": ("statsmodels", lambda: wls().bse),
        "summary": r("capture.output(summary(fit))"),
        "predict": r("predict(fit, d)"),
        "predict, interval": r("predict(fit, d, interval = 'confidence')"),
        "lm, residuals": ("statsmodels", lambda: wls().resid),
        "confint, tidy, glance, display": ("statsmodels", lambda: fresh().summary2()),
        "influence": ("statsmodels", influence),
        "augment": ("statsmodels", lambda: data.dropna().assign(**dict(zip("ab", influence())))),
        "vcov, HC3": ("statsmodels", lambda: fresh().cov_HC3),
        "vcov, clustered": (
            "statsmodels",
            lambda: fresh().get_robustcov_results("cluster", groups=clusters),
        ),
        "anova": ("statsmodels", lambda: sm.stats.anova_lm(fit, typ=2)),
        "anova, nested": (
            "statsmodels",
            lambda: sm.stats.anova_lm(*[smf.ols(f, data).fit() for f in (SMALL, SMALL + " + x3")]),
        ),
        "drop1": r("drop1(fit, test = 'F')"),
        "vif": (
            "statsmodels",
            lambda: [variance_inflation_factor(model.wexog, at) for at in (1, 2, 3, 4)],
        ),
        "step": r("step(fit, trace = 0)"),
        "update": ("statsmodels", lambda: wls(SMALL + " + x2")),
        "save, load": ("statsmodels", lambda: pickle.loads(pickle.dumps(fit))),
        "model_matrix": ("formulaic", lambda: formulaic.model_matrix(FULL, data)),
        "split": ("scikit-learn", three_parts),
        "compare": ("statsmodels", compared),
        "cross_validate": ("scikit-learn", folds),
        "glm": ("glum", logistic),
        "ridge": ("scikit-learn", lambda: penalised(RidgeCV(np.geomspace(1e-3, 1e6, 100)))),
        "lasso": ("scikit-learn", lambda: penalised(LassoCV(cv=10))),
        "plot": r("plot(fit, ask = FALSE)") if len(data) < 100_000 else ("R", None),
        "plot_fit": ("statsmodels", lambda: drawn(sm.graphics.plot_fit(fit, "x1", vlines=False))),
    }


def run():
    matplotlib.use("agg")
    harness.SETTLING_SECONDS, harness.SECONDS_EACH = 0.02, 0.5
    for rows in (1000, 1_000_000):
        data = messy(rows)
        print(f"\n| {rows:,} rows, ms | {' | '.join(INPUTS)} | Peer | Its ms | Ratio to pandas |")
        print("|---|" + "--:|" * len(INPUTS) + "---|--:|--:|")
        with tempfile.TemporaryDirectory() as folder:
            ours = {kind: our_calls(convert(data), folder) for kind, convert in INPUTS.items()}
            for call, (peer, theirs) in peer_calls(data).items():
                contenders = {kind: calls[call] for kind, calls in ours.items()}
                times = harness.measure(contenders | ({peer: theirs} if theirs else {}), 2)[1]
                cells = [f"{times[kind] * 1e3:,.1f}" for kind in INPUTS]
                if theirs:
                    cells += [
                        peer,
                        f"{times[peer] * 1e3:,.1f}",
                        f"{times[peer] / times['pandas']:.1f}x",
                    ]
                print(
                    f"| {call} | {' | '.join(cells if theirs else cells + [''] * 3)} |", flush=True
                )
