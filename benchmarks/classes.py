"""Tuned penalties, on wide and tall data, and models of several classes."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import PredefinedSplit
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.harness import race
from regress import glm, lasso, multinom, ridge


def sparse_signal(rows, columns, family="gaussian", seed=0):
    """Correlated columns, of which ten matter, and a column of folds."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.3 * rng.normal(size=(rows, 1))
    signal = x[:, :10] @ np.linspace(-1, 1.5, 10)
    y = {
        "gaussian": signal + rng.normal(size=rows),
        "binomial": 1.0 * (signal > rng.logistic(size=rows)),
        "negative_binomial": rng.negative_binomial(2, 2 / (2 + np.exp(signal / 4))),
    }[family]
    return pd.DataFrame(x).add_prefix("x").assign(y=y, fold=np.arange(rows) % 10 + 1)


def tuned_lasso(rows, columns, family):
    data = sparse_signal(rows, columns, family)
    contenders = {"regress": lambda: (lasso("y ~ .", data, family=family, folds="fold").coef,)}
    if peers.send_to_r(data) and peers.ask_r("requireNamespace('glmnet', quietly = TRUE) + 0")[0]:
        peers.ask_r(f"x <- as.matrix(d[1:{columns}]); 0")
        fit = f"glmnet::cv.glmnet(x, d$y, family = '{family}', foldid = d$fold)"
        contenders["R cv.glmnet"] = peers.InR(f"as.vector(coef({fit}, s = 'lambda.min'))", 1)
    race(f"Tuned {family} lasso, {rows:,} x {columns:,}", contenders, tolerance=1e-2, rounds=3)


def tuned_ridge(rows, columns):
    """RidgeCV leaves out one row at a time, so the answers are compared at its penalty."""
    data = sparse_signal(rows, columns).drop(columns="fold")
    penalties = ridge("y ~ .", data, 1).path.index.to_numpy()

    def theirs():
        x = data.drop(columns="y").to_numpy()
        scales = x.std(axis=0)
        model = RidgeCV(alphas=rows * penalties).fit(x / scales, data.y)
        return model.coef_ / scales, model.alpha_ / rows

    chosen = ridge("y ~ .", data, theirs()[1]).coef.iloc[1:]
    contenders = {"regress": lambda: ridge("y ~ .", data) and (chosen,), "RidgeCV": theirs}
    race(f"Tuned ridge, {rows:,} x {columns:,}", contenders)


def several_classes(rows, columns, classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    y = (x @ rng.normal(size=(columns, classes)) / 3 + rng.gumbel(size=(rows, classes))).argmax(1)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)

    def theirs(solver):
        model = LogisticRegression(C=np.inf, solver=solver, tol=1e-6, max_iter=1000)
        model.fit(data.drop(columns="y"), data.y)
        return (model.coef_[1:] - model.coef_[0],)

    contenders = {
        "regress": lambda: (multinom("y ~ .", data).coef.iloc[:, 1:],),
        "scikit-learn, lbfgs": lambda: theirs("lbfgs"),
        "scikit-learn, Newton": lambda: theirs("newton-cholesky"),
    }
    race(f"multinom, {rows:,} x {columns}, {classes} classes", contenders, tolerance=1e-3)


def digits():
    data = load_digits(as_frame=True).frame.assign(fold=lambda d: d.index % 10)
    x, penalties = data.iloc[:, :64], np.geomspace(10, 1e-4, 11)

    def ours():
        settings = {"family": "multinomial", "folds": "fold", "standardize": False}
        return (ridge("target ~ .", data, penalties, **settings).predict(data, type="class"),)

    def theirs():
        settings = {"cv": PredefinedSplit(data.fold), "scoring": "neg_log_loss", "max_iter": 1000}
        model = LogisticRegressionCV(Cs=1 / (len(x) * penalties), **settings)
        with threadpool_limits(1):  # On so few rows, threads slow it down many times over.
            return (model.fit(x, data.target).predict(x),)

    race("Tuned multinomial ridge, digits", {"regress": ours, "scikit-learn": theirs}, rounds=1)


def negative_binomial(rows):
    data = sparse_signal(rows, 10, "negative_binomial").drop(columns="fold")
    contenders = {
        "regress": lambda: (glm("y ~ .", data, "negative_binomial").coef,),
        "R glm.nb": peers.send_to_r(data) and peers.InR("coef(MASS::glm.nb(y ~ ., d))", 1),
    }
    race(f"Negative binomial, {rows:,} x 10", contenders, tolerance=1e-4, rounds=2)


def run():
    tuned_lasso(200, 5000, "gaussian")
    tuned_lasso(120, 900, "gaussian")
    tuned_ridge(200, 5000)
    tuned_lasso(100_000, 50, "binomial")
    tuned_lasso(1000, 30, "binomial")
    tuned_lasso(200, 5000, "binomial")
    several_classes(200_000, 20, 5)
    several_classes(2000, 8, 3)
    digits()
    negative_binomial(200_000)
