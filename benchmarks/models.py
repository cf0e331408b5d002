"""`step`, robust errors, the lasso and logistic regression."""

import numpy as np
import statsmodels.formula.api as smf
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit

from benchmarks import frames, peers
from benchmarks.frames import additive
from benchmarks.harness import race
from regress import glm, lasso, lm, step


def stepwise(rows):
    data = frames.numeric(rows, 30)
    noise = frames.numeric(rows, 10, seed=1).drop(columns="y").add_prefix("noise_")
    data = data.join(noise)
    contenders = {
        "regress": lambda: (step(lm("y ~ .", data)).coef,),
        "R step": peers.send_to_r(data) and peers.InR("coef(step(lm(y ~ ., d), trace = 0))", 1),
    }
    race(f"step, {rows:,} rows, 40 terms", contenders)


def robust(rows):
    data = frames.numeric(rows, 19)

    def ours():
        fit = lm(additive(data), data)
        return fit.influence()["leverage"], np.diag(fit.vcov("HC3"))

    def theirs():
        fit = smf.ols(additive(data), data).fit()
        return fit.get_influence().hat_matrix_diag, np.diag(fit.cov_HC3)

    title = f"Fit, leverage and HC3, {rows:,} rows, 20 columns"
    race(title, {"regress": ours, "statsmodels": theirs})


def cross_validated_lasso(rows):
    data = frames.numeric(rows, 50, 0.3)
    formula, x = additive(data), data.drop(columns="y")
    data["fold"] = np.arange(rows) % 10

    def theirs():
        scales = x.std(ddof=0).to_numpy()
        model = LassoCV(cv=PredefinedSplit(data.fold), eps=1e-4).fit(x.to_numpy() / scales, data.y)
        return (model.coef_ / scales,)

    contenders = {
        "regress": lambda: (lasso(formula, data, folds="fold").coef.iloc[1:],),
        "scikit-learn": theirs,
    }
    title = f"Cross-validated lasso, {rows:,} rows, 50 columns"
    race(title, contenders, tolerance=1e-2)


def logistic(rows, columns=50):
    data = frames.numeric(rows, columns)
    chance = 1 / (1 + np.exp(-data.y / data.y.std()))
    data["y"] = (np.random.default_rng(3).random(rows) < chance).astype(float)
    contenders = {
        "regress": lambda: (glm(additive(data), data).coef,),
        "glum": peers.with_glum(additive(data), data, "binomial"),
    }
    title = f"Logistic regression, {rows:,} rows, {columns} columns"
    race(title, contenders, tolerance=1e-3)


def run():
    for case, rows in (
        (stepwise, 100_000),
        (robust, 1_000_000),
        (cross_validated_lasso, 1_000_000),
        (logistic, 1_000_000),
    ):
        case(rows)
        case(1000)
