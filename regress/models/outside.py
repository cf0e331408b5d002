"""A scikit-learn estimator as a model: it is cloned, and fitted to the formula's columns.

scikit-learn is optional and slow to load. So neither it nor `pipelines`, which subclasses one of
its classes, is imported until the user has handed over an estimator.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np

from regress.arrays import Array
from regress.data import blas
from regress.data.block import Rows
from regress.data.sources import in_memory
from regress.design.classes import Classes
from regress.design.design import Design
from regress.design.model_data import ModelData
from regress.design.options import Options
from regress.errors import DataError, FormulaError, NotApplicableError, import_extra
from regress.models.classifier import Classifier
from regress.models.estimator import Estimator
from regress.models.fit import Fit
from regress.models.multiclass import ProbabilityFit, class_codes, learn_classes
from regress.models.prediction import (
    FOR_SCORING,
    Predictions,
    PredictOptions,
    Predictor,
    in_original_units,
)
from regress.report.text import Lines, Printout
from regress.transforms.variables import ModelFrame


def is_outside(value: object) -> bool:
    return not isinstance(value, Fit) and hasattr(value, "fit") and hasattr(value, "get_params")


@dataclass(frozen=True, eq=False)
class Outside(Estimator["OutsideFit"]):
    model: Any  # A clone that is never fitted itself.
    scored_by: tuple[str, ...] = ("predict",)  # The methods that can serve the metric, best first.
    name = "scikit-learn"

    @staticmethod
    def of(model: Any) -> "Outside":
        clone = import_extra("sklearn.base", "sklearn").clone(model)
        if not (hasattr(clone, "predict") or _may_gain_methods(clone)):
            raise TypeError(f"{_described(clone)} has no predict method, so it is not a model.")
        return Outside(clone)

    @property
    def is_multiclass(self) -> bool:
        return bool(import_extra("sklearn.base", "sklearn").is_classifier(self.model))

    @property
    def default_metric(self) -> str:
        return "log_loss" if self.is_multiclass else "rmse"

    def checked_for(self, metric: str | None, rows: Rows, options: Options) -> Self:
        from regress.models.pipelines import weights_argument

        shown = _described(self.model)
        in_memory(rows, shown, "Collect the rows, or leave this model out.")
        if options.weights is not None and weights_argument(self.model) is None:
            raise DataError(f"these models have weights, and {shown} cannot take them.")
        methods = {"zero_one": ["predict"], "auc": ["predict_proba", "decision_function"]}
        wanted = methods.get(metric or "", ["predict_proba"]) if self.is_multiclass else ["predict"]
        if _may_gain_methods(self.model) or any(hasattr(self.model, each) for each in wanted):
            return replace(self, scored_by=tuple(wanted))
        raise DataError(
            f"{shown} gives no probabilities, which this metric needs. Choose "
            'metric="zero_one" or "auc", or wrap it in CalibratedClassifierCV.'
        )

    def label(self, formula: str) -> str:
        return f"{_described(self.model)}: {formula}"

    def call(self, formula: str, options: Options) -> str:
        return self.label(", ".join([formula, *options.arguments()]))

    def fit(self, data: ModelData) -> "OutsideFit":
        design = data.design
        if design.formula.offsets:  # `update` can add one.
            raise FormulaError(f"{_described(self.model)} cannot take an offset.")
        classes = learn_classes(data)[0] if self.is_multiclass else None
        _, columns = data.for_each_row(partial(_training_columns, design, classes), self.name)
        columns = columns if columns[-1].all() else columns[:, columns[-1] > 0]
        x, y, weights = columns[:-2].T, columns[-2], columns[-1]
        if classes:
            y = classes.plain_labels[y.astype(np.intp)]
        model = Outside.of(self.model).model  # A fresh clone.
        with blas.users_threads():
            if data.options.weights is None:
                model.fit(x, y)
            else:
                from regress.models.pipelines import fit_with_weights

                fit_with_weights(model, x, y, weights)
        return self.restore(data, {"fitted": model, "classes": classes and classes._asdict()})

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> "OutsideFit":
        classes = numbers["classes"] and Classes(**numbers["classes"])
        fit_type = OutsideClassifierFit if classes else OutsideFit
        return fit_type(data, self, numbers["fitted"], classes)


class OutsideFit(Classifier):
    """A fitted scikit-learn estimator that predicts from a raw table, as any other fit does."""

    _estimator: Outside

    def __init__(
        self, data: ModelData, estimator: Outside, fitted: Any, classes: Classes | None
    ) -> None:
        super().__init__(data, estimator, np.zeros(data.design.layout.width))
        self._fitted, self._classes = fitted, classes

    @property
    def estimator(self) -> Any:
        """The fitted clone. It was given an array of the `columns`."""
        return self._fitted

    @property
    def columns(self) -> list[str]:
        """The names of the formula's columns, less the intercept."""
        return self._design.names_less_intercept

    def save(self, path: object) -> NoReturn:
        """A file holds no code, so it cannot hold a scikit-learn estimator. Pickle the fit."""
        raise NotApplicableError("a file cannot hold a scikit-learn estimator. Pickle the fit.")

    @property
    def _shown_coefficients(self) -> NoReturn:
        raise TypeError("this fit has no coefficients of ours. Look at its .estimator instead.")

    def _predict(self, options: PredictOptions, frame: ModelFrame) -> Predictions:
        return self._call_on(self._method_for(options), options, frame)

    def _method_for(self, options: PredictOptions) -> str:
        return "predict"

    def _call_on(self, method: str, options: PredictOptions, frame: ModelFrame) -> Predictions:
        matrix, unseen = self._design.encode(frame, refuse_unseen=options.new_levels == "error")
        if options.type == "link":
            raise self._not_applicable('type="link"')
        x = matrix.to_array()[self._design.has_intercept :].T
        count = len(self._classes.names) if self._classes else 1
        values = self._values(method, x) if frame.size else np.zeros((count, 0))
        if not np.isfinite(values).all():
            raise DataError("some of its predictions are missing or infinite.")
        is_original = options.type == "original"
        return Predictions(
            in_original_units(self._design, values) if is_original else values, unseen
        )

    def _values(self, method: str, x: Array) -> Array:
        return np.array(self._fitted.predict(x), np.float64).reshape(1, len(x))

    def _numbers(self) -> dict[str, Any]:
        return {"fitted": self._fitted, "classes": self._classes and self._classes._asdict()}

    def _printout(self) -> Printout:
        return Lines(
            [self._call, f"Fitted to {self.nobs:,} rows and {len(self.columns):,} columns."]
        )


class OutsideClassifierFit(ProbabilityFit, OutsideFit):
    """The same for a classifier. Its own `predict` names the class, unless there is a threshold."""

    def _predictor(self, member: int) -> Predictor:
        predict = partial(self._detached._scored_by, self._estimator.scored_by)
        return super()._predictor(member)._replace(predict=predict)

    def _ranking(self, frame: ModelFrame) -> Array:
        return self._scored_by(("predict_proba", "decision_function"), frame).values

    def _scored_by(self, methods: tuple[str, ...], frame: ModelFrame) -> Predictions:
        method = next((each for each in methods if hasattr(self._fitted, each)), methods[0])
        return self._call_on(method, FOR_SCORING, frame)

    def _method_for(self, options: PredictOptions) -> str:
        return (
            "predict" if options.type == "class" and options.threshold is None else "predict_proba"
        )

    def _values(self, method: str, x: Array) -> Array:
        labels = self._classes.plain_labels
        if not hasattr(self._fitted, method):
            raise NotApplicableError('this classifier gives no probabilities. Pass type="class".')
        found = np.asarray(getattr(self._fitted, method)(x))
        if method == "predict":
            return np.asarray(1.0 * (labels[:, None] == found.ravel()))
        by_class = np.array([-found, found]) if found.ndim == 1 else found.T
        places = {label: at for at, label in enumerate(self._fitted.classes_.tolist())}
        return np.asarray(by_class[[places[label] for label in labels.tolist()]], np.float64)


def _training_columns(design: Design, classes: Classes | None, frame: ModelFrame) -> Array:
    """The columns less the intercept, then the response, then the weights."""
    label = design.formula.response_label
    y, weights = (
        class_codes(classes, label, frame) if classes else design.response_and_weights(frame)
    )
    weights = np.ones(frame.size) if weights is None else weights
    return design.layout.matrix(frame).beside(y).beside(weights).to_array()[design.has_intercept :]


def _may_gain_methods(model: Any) -> bool:
    """A search or a stack knows what it can do only once it is fitted."""
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    return any(hasattr(last, name) for name in ("refit", "final_estimator"))


def _described(model: Any) -> str:
    if hasattr(model, "steps"):
        return " + ".join(_described(step) for _, step in model.steps)
    return " ".join(repr(model).split())
