"""`cross_validate` and `compare`, on twenty nested formulas."""

import formulaic
import numpy as np
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks import frames
from benchmarks.harness import race
from regress import compare, cross_validate, datasets, split


def rmse(errors):
    return np.sqrt(np.mean(np.square(np.asarray(errors))))


def by_scikit_learn(formulas, data, folds):
    scores = []
    for formula in formulas:
        y, x = (np.asarray(side) for side in formulaic.model_matrix(formula, data))
        model = LinearRegression(fit_intercept=False, tol=1e-12)
        scores.append(rmse(y - cross_val_predict(model, x, y, cv=PredefinedSplit(folds))))
    return (scores,)


def by_statsmodels(formulas, parts, response):
    fits = (smf.ols(formula, parts[0]).fit() for formula in formulas)
    return ([[rmse(part[response] - fit.predict(part)) for part in parts] for fit in fits],)


def both(title, data, response):
    names = [name for name in data if name != response]
    formulas = [f"{response} ~ {' + '.join(names[: at + 1])}" for at in range(len(names))]
    folds, parts = np.random.default_rng(0).permutation(len(data)) % 10, split(data)
    contenders = {
        "regress": lambda: (cross_validate(formulas, data, folds=folds).table["Validation"],),
        "scikit-learn": lambda: by_scikit_learn(formulas, data, folds),
    }
    race(f"10-fold cross-validation, {title}", contenders)
    contenders = {
        "regress": lambda: (compare(formulas, data).table,),
        "statsmodels": lambda: by_statsmodels(formulas, parts, response),
    }
    race(f"compare, {title}", contenders)


def run():
    both("1,000,000 rows, 20 formulas", frames.numeric(1_000_000, 20, 0.3), "y")
    both("Saratoga, 15 formulas", datasets.saratoga(), "price")
