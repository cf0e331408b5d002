"""Formulas inside scikit-learn: a transformer, a regressor and a classifier.

Each takes a one-sided formula, such as `"~ log(x) + g"`, and a table. The columns of a plain array
are named `x0`, `x1` and so on. This module needs the `sklearn` extra.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from regress.arrays import Array
from regress.data.intake import library_of
from regress.data.sources import in_memory, open_rows
from regress.data.table import Table
from regress.design.every_row import dense_rows, sparse_rows
from regress.design.model_data import ModelData
from regress.design.options import Options
from regress.design.prepare import prepare
from regress.errors import DataError, FormulaError, check_choice
from regress.formula.parser import formula_text, parse_formula
from regress.formula.terms import expand
from regress.models.estimator import Estimator
from regress.models.fit import Fit
from regress.models.glm.estimator import glm
from regress.models.linear.estimator import lm
from regress.models.multinom.estimator import multinom
from regress.models.penalised.calls import elastic_net
from regress.models.prediction import PredictOptions

_RESPONSE = ".y"


class _FormulaEstimator(BaseEstimator):
    formula: Any
    fit_: Any

    def _formula_text(self) -> str:
        text = formula_text(self.formula)
        text = text if "~" in text.partition("|")[0] else f"~ {text}"
        if parse_formula(text)[0] is not None:
            raise FormulaError('y is given to fit(), so the formula is one-sided, as in "~ x + g".')
        return text

    def _training_table(self, X: Any) -> Table:
        self.__dict__.pop("feature_names_in_", None)
        if not _is_table(X):
            x = _as_array(X)
            self.n_features_in_ = x.shape[1]
            return Table(self._named(x))
        table = _open_table(X, type(self).__name__)
        names = [name for name in table.names if name not in table.given.index_levels]
        self.n_features_in_, self.feature_names_in_ = len(names), np.array(names, dtype=object)
        return table

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self, "fit_")
        if _is_table(X) and hasattr(self, "feature_names_in_"):
            return X
        x = _as_array(X)
        if x.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {x.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._named(x)

    def _named(self, x: Any) -> dict[str, Any]:
        columns = [values.array for _, values in x.items()] if isinstance(x, pd.DataFrame) else x.T
        names = getattr(self, "feature_names_in_", map("x{}".format, range(x.shape[1])))
        return dict(zip(names, columns))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no training rows."""
        state = dict(super().__getstate__())
        return state | {"fit_": self.fit_._as_if_loaded()} if "fit_" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


@dataclass(frozen=True)
class _Columns(Estimator[Fit]):
    """A design alone, held as a fit so that it is pickled in the versioned format."""

    name = "FormulaTransformer"
    fit_type = Fit

    def fit(self, data: ModelData) -> Fit:
        return Fit(replace(data, rows=None), self, np.zeros(data.design.layout.width))


class FormulaTransformer(TransformerMixin, _FormulaEstimator):
    """Turn a table into a formula's columns, less the intercept, with a row for each row.

    Levels and statistics are learned by `fit`. A gap gives NaN in the terms that it is in.

    Parameters
    ----------
    formula : str, default "~ ."
        One-sided. With `0 +`, the first factor has a column for every level.
    sparse_output : bool, default False
        True gives a SciPy CSR matrix.
    missing : {"keep", "impute"}
        "impute" fills the gaps, as in `lm`.
    new_levels, contrasts, env
        As for `predict` and `lm`.

    Examples
    --------
    >>> from regress.sklearn import FormulaTransformer
    >>> columns = FormulaTransformer("~ scale(age) + new").fit(houses)
    >>> columns.get_feature_names_out().tolist(), columns.transform(houses).shape
    (['scale(age)', 'newNo'], (1728, 2))
    """

    def __init__(
        self,
        formula: Any = "~ .",
        *,
        sparse_output: bool = False,
        missing: str = "keep",
        new_levels: str = "error",
        contrasts: Mapping[str, str] | None = None,
        env: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.sparse_output, self.missing = formula, sparse_output, missing
        self.new_levels, self.contrasts, self.env = new_levels, contrasts, env

    def fit(self, X: Any, y: Any = None) -> Self:
        self.__dict__.pop("fit_", None)
        check_choice("missing", self.missing, ("keep", "impute"))
        table = self._training_table(X)
        formula = expand(self._formula_text(), table.names_for_dot).with_advice_given()
        if formula.offsets:
            raise FormulaError("an offset is not a column. Take it out of the formula.")
        missing = "drop" if self.missing == "keep" else self.missing
        options = Options.of(contrasts=self.contrasts, env=self.env, missing=missing)
        self.fit_ = _Columns().fit(prepare([formula], table, options, drops_rows=False))
        return self

    def transform(self, X: Any) -> Any:
        rows = _open_table(self._new_rows(X), "transform()")
        design = self.fit_._design
        new_levels = PredictOptions(new_levels=self.new_levels).new_levels
        encode = sparse_rows if self.sparse_output else dense_rows
        columns = encode(design, design.predictors.open(rows), new_levels)
        return columns[:, int(design.has_intercept) :]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self, "fit_")
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        return np.array(self.fit_._design.names_less_intercept, dtype=object)


class _FormulaModel(_FormulaEstimator):
    penalty: Any
    alpha: float
    missing: str
    new_levels: str
    aliased: str
    contrasts: Mapping[str, str] | None
    env: Mapping[str, Any] | None

    def _fit(self, X: Any, y: Array, sample_weight: Any, family: str) -> Self:
        self.__dict__.pop("fit_", None)  # If this fit fails, an earlier one must not answer.
        table = self._training_table(X)
        if _RESPONSE in table.names:
            raise DataError(f"a column of X may not be named {_RESPONSE!r}, which stands for y.")
        if len(y) != table.size:
            raise ValueError(f"X has {table.size:,} rows, and y has {len(y):,}.")
        formula, data = f"{_RESPONSE} {self._formula_text()}", table.with_results({_RESPONSE: y})
        options: dict[str, Any] = {
            "missing": self.missing,
            "contrasts": self.contrasts,
            "env": self.env,
        }
        # scikit-learn goes by position, whatever the index.
        if sample_weight is not None:
            weights = np.asarray(sample_weight)
            options["weights"] = weights if weights.ndim else np.full(len(y), weights)
        if self.penalty is not None:
            self.fit_ = elastic_net(
                formula, data, self.penalty, alpha=self.alpha, family=family, **options
            )
        elif family == "gaussian":
            self.fit_ = lm(formula, data, **options)
        elif family == "multinomial":
            self.fit_ = multinom(formula, data, **options)
        else:
            self.fit_ = glm(formula, data, family, **options)
        return self

    def _predict(self, X: Any, type: str = "response") -> Array:
        rows = _open_table(self._new_rows(X), "predict()")
        options = PredictOptions(new_levels=self.new_levels, aliased=self.aliased, type=type)
        values: Array = self.fit_._predict_table(
            options, self.fit_._design.for_prediction.open(rows)
        )
        return values

    def _checked_target(self, y: Any) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return np.asarray(column_or_1d(y, warn=True))


class FormulaRegressor(RegressorMixin, _FormulaModel):
    """`lm`, `glm` or a penalised model, as a scikit-learn regressor.

    Parameters
    ----------
    formula : str, default "~ ."
        One-sided.
    family : str, default "gaussian"
        As for `glm`.
    penalty : float, list or str, optional
        As for `elastic_net`. By default there is none.
    alpha : float, default 0
        As for `elastic_net`: 0 is ridge, and 1 the lasso.
    missing, contrasts, env
        As for `lm`. Unless gaps are imputed, a row with one is predicted as NaN.
    new_levels, aliased
        As for `predict`, except that `aliased` is "minimum_norm" by default.

    Attributes
    ----------
    fit_ : Fit
        With `coef`, `summary()` and the rest. Its response is named `.y`.

    Examples
    --------
    >>> from regress.sklearn import FormulaRegressor
    >>> model = FormulaRegressor("~ livingArea + heating").fit(houses, houses["price"])
    >>> round(model.score(houses, houses["price"]), 3)
    0.516
    """

    def __init__(
        self,
        formula: Any = "~ .",
        *,
        family: str = "gaussian",
        penalty: Any = None,
        alpha: float = 0,
        missing: str = "drop",
        new_levels: str = "error",
        aliased: str = "minimum_norm",
        contrasts: Mapping[str, str] | None = None,
        env: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.family, self.penalty, self.alpha = formula, family, penalty, alpha
        self.missing, self.new_levels, self.aliased = missing, new_levels, aliased
        self.contrasts, self.env = contrasts, env

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.family == "multinomial":
            raise ValueError("for classes, use FormulaClassifier.")
        y = check_array(self._checked_target(y), ensure_2d=False, dtype=np.float64, input_name="y")
        return self._fit(X, y, sample_weight, self.family)

    def predict(self, X: Any) -> Array:
        return np.asarray(self._predict(X)[0])


class FormulaClassifier(ClassifierMixin, _FormulaModel):
    """A logistic regression for any number of classes, as a scikit-learn classifier.

    Parameters
    ----------
    formula, penalty, alpha, missing, new_levels, aliased, contrasts, env
        As for `FormulaRegressor`. Classes that can be told apart perfectly need a penalty.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    fit_ : Fit
        From `glm`, `multinom` or `elastic_net`. Its classes are positions in `classes_`.

    Examples
    --------
    >>> from regress.sklearn import FormulaClassifier
    >>> model = FormulaClassifier("~ age + fuel", penalty=0.01).fit(houses, houses["heating"])
    >>> model.predict(houses.head(2)).tolist()
    ['electric', 'hot air']
    """

    def __init__(
        self,
        formula: Any = "~ .",
        *,
        penalty: Any = None,
        alpha: float = 0,
        missing: str = "drop",
        new_levels: str = "error",
        aliased: str = "minimum_norm",
        contrasts: Mapping[str, str] | None = None,
        env: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.penalty, self.alpha, self.missing = formula, penalty, alpha, missing
        self.new_levels, self.aliased = new_levels, aliased
        self.contrasts, self.env = contrasts, env

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = self._checked_target(y)
        if pd.isna(y).any():
            raise DataError("y has missing values (NaN). Leave those rows out.")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._fit(
            X, codes, sample_weight, "binomial" if len(self.classes_) == 2 else "multinomial"
        )

    def predict_proba(self, X: Any) -> Array:
        values = self._predict(X)
        if len(self.classes_) == 2:
            return np.column_stack([1 - values[0], values[0]])
        # A class whose rows were all dropped, or have no weight, is not among the fit's.
        # It gets probability zero, except in a row that has no prediction, where it gets NaN.
        probabilities = np.zeros((len(self.classes_), 1)) * values[0]
        probabilities[self.fit_._classes.labels] = values
        return np.asarray(probabilities.T)

    def predict(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        if lost := np.count_nonzero(np.isnan(probabilities[:, 0])):
            raise DataError(
                f"{lost:,} rows have a gap or an unseen level, and so no class. "
                'Pass missing="impute" and new_levels="average".'
            )
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])


def _open_table(X: Any, purpose: str) -> Table:
    return in_memory(open_rows(X), purpose, "Collect the rows first.")


def _is_table(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        # As in scikit-learn, columns that are only numbered have no names.
        return not (isinstance(X.columns, pd.RangeIndex) or X.columns.inferred_type == "integer")
    if library_of(X) == "scipy":  # One of its sparse matrices is a dict.
        return False
    is_known = isinstance(X, Mapping) or library_of(X) in ("polars", "pyarrow", "dask")
    return is_known or hasattr(X, "__arrow_c_stream__") and not isinstance(X, pd.Series)


def _as_array(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):  # Its columns keep their types.
        return X
    # A list of rows that mixes numbers and text must not have its numbers turned into text.
    X = pd.DataFrame(X) if isinstance(X, list) and np.ndim(X) == 2 else X
    return np.asarray(check_array(X, dtype=None, ensure_all_finite=False))
