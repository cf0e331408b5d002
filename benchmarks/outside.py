"""Formulas inside scikit-learn, and its estimators inside a comparison."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks import frames
from benchmarks.harness import race
from regress import cross_validate, model_matrix
from regress.sklearn import FormulaTransformer


def transformer(rows, levels, is_sparse):
    rng = np.random.default_rng(0)
    data = frames.numeric(rows, 4).drop(columns="y").assign(size=rng.lognormal(size=rows))
    data["g"], data["h"] = frames.factor(rng, rows, levels, "g"), rng.choice(list("abcd"), rows)
    ours = FormulaTransformer(
        "~ scale(x1) + scale(x2) + x3 + x4 + log(size) + g + h", sparse_output=is_sparse
    )
    theirs = make_column_transformer(
        (StandardScaler(), ["x1", "x2"]),
        ("passthrough", ["x3", "x4"]),
        (FunctionTransformer(np.log), ["size"]),
        (OneHotEncoder(drop="first", sparse_output=is_sparse), ["g", "h"]),
        sparse_threshold=float(is_sparse),
    )
    pair, one = {"regress": ours, "ColumnTransformer": theirs}, data.iloc[:1]

    def first_row(columns):
        return (columns[:1].toarray() if is_sparse else columns[:1],)

    kind = f"{levels} levels, {'sparse' if is_sparse else 'dense'}"
    # scale() divides by n - 1 and StandardScaler by n.
    for title, call in {
        f"fit_transform, {rows:,} rows, {kind}": lambda each: each.fit_transform(data),
        f"transform, {rows:,} rows, {kind}": lambda each: each.transform(data),
        f"transform, one row, {kind}": lambda each: each.transform(one),
    }.items():
        contenders = {
            n: lambda each=each, call=call: first_row(call(each)) for n, each in pair.items()
        }
        race(title, contenders, tolerance=1 / rows, rounds=2)


def in_the_table(rows, estimator):
    """The table also has the fit to all the rows and its error, so that work is timed too."""
    data = frames.mixed(rows)
    x, folds = model_matrix(frames.MIXED, data).to_numpy()[:, 1:], KFold(10)

    def scores():
        errors = cross_val_score(estimator, x, data.y, cv=folds, scoring="neg_mean_squared_error")
        return (-errors.mean(),)

    def ours():
        found = cross_validate((frames.MIXED, estimator), data, folds=folds, metric="mse")
        return (found.table["Validation"],)

    contenders = {
        "regress": ours,
        "cross_val_score": scores,
        "the same, fit and predict": lambda: (estimator.fit(x, data.y).predict(x), scores())[1],
    }
    race(f"{type(estimator).__name__}, {rows:,} rows, 10 folds", contenders, rounds=2)


def run():
    transformer(1_000_000, 8, is_sparse=False)
    transformer(1_000_000, 500, is_sparse=True)
    transformer(2000, 5, is_sparse=False)
    in_the_table(50_000, HistGradientBoostingRegressor(random_state=0))
    in_the_table(2000, RandomForestRegressor(30, random_state=0))
    in_the_table(200_000, Ridge())
