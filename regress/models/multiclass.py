"""What the fits with a probability, and perhaps coefficients, for each class share."""

from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.design.classes import Classes, count_classes
from regress.design.model_data import ModelData
from regress.errors import FormulaError
from regress.models.classifier import Classifier
from regress.models.prediction import PredictOptions, Results
from regress.report.classes import ClassSummary
from regress.report.summaries import Summary
from regress.report.text import Printout
from regress.transforms.variables import ModelFrame


def learn_classes(data: ModelData) -> tuple[Classes, Array]:
    """The classes that have weight in the training rows, and their shares of it."""
    formula = data.design.formula
    if formula.offsets:
        raise FormulaError("an offset would add the same to every class, and so change nothing.")
    counts = data.run(count_classes(formula.response_label))
    weights = counts.weights[counts.in_order()]
    return Classes.of(counts.names(), counts.factor), weights / weights.sum()


def softmax(linear: Array) -> Array:
    """Probabilities from linear predictors, with a row for each class. Overwrites `linear`."""
    linear -= linear.max(axis=0)
    np.exp(linear, out=linear)
    linear /= linear.sum(axis=0)
    return linear


def log_losses(linear: Array, codes: Array) -> tuple[Array, Array]:
    """Minus the log of the probability of each row's own class, and all the probabilities."""
    linear = linear - linear.max(axis=0)
    own = linear[codes, np.arange(len(codes))]
    np.exp(linear, out=linear)
    totals = linear.sum(axis=0)
    linear /= totals
    return np.log(totals) - own, linear


def class_codes(classes: Classes, label: str, frame: ModelFrame) -> tuple[Array, Array | None]:
    """A training row without weight may be of a class that the fit lacks, and gets the last."""
    codes = classes.codes(label, frame.values[label])
    return np.minimum(codes, len(classes.names) - 1, dtype=np.intp), frame.weights


def one_class(response: str, name: str) -> str:
    return f"the response {response} has only one class, {name!r}, so there is nothing to fit."


class ProbabilityFit(Classifier):
    """A fit that predicts a probability for each class."""

    _classes: Classes

    @property
    def fitted(self) -> pd.DataFrame:  # type: ignore[override]
        """Each class's probability in the rows used.

        Examples
        --------
        >>> multinom("heating ~ age", houses).fitted.shape
        (1728, 3)
        """
        index, (fitted, _) = self._fitted_and_residuals
        return pd.DataFrame(fitted.T, index, self._classes.labels.tolist(), copy=True)

    @property
    def residuals(self) -> pd.DataFrame:  # type: ignore[override]
        """For each class, 1 if the row is of it or else 0, less its probability.

        Examples
        --------
        >>> multinom("heating ~ age", houses).residuals.shape
        (1728, 3)
        """
        index, (_, residuals) = self._fitted_and_residuals
        return pd.DataFrame(residuals.T, index, self._classes.labels.tolist(), copy=True)

    def _results(self, options: PredictOptions) -> Results:
        if options.type == "original":
            raise self._not_applicable('type="original"')
        if options.type == "class":
            return super()._results(options)
        self._check_interval(options)
        names = [f".fitted.{name}" for name in self._classes.names]
        return Results(self._classes.labels.tolist(), names)

    def _observe(self, frame: ModelFrame) -> tuple[Array, Array | None]:
        label = self._design.formula.response_label
        return self._classes.codes(label, frame.values[label]), frame.weights

    def _fit_rows(self, frame: ModelFrame) -> Array:
        fitted = self._predict(PredictOptions(aliased="zero"), frame).values
        is_own = np.arange(len(fitted))[:, None] == self._observe(frame)[0]
        return np.array([fitted, is_own - fitted])

    def _row_statistics(self) -> dict[str, Array]:
        names = self._results(PredictOptions()).beside_data
        return dict(zip(names, self._fitted_and_residuals[1][0]))


class MulticlassFit(ProbabilityFit):
    """Its `_coefficients` have a column for each class."""

    _first_shown = 0  # The classes before this one are a baseline, whose coefficients are zero.

    @property
    def coef(self) -> pd.DataFrame:  # type: ignore[override]
        """The coefficients under R's names, with a row for each class.

        Examples
        --------
        >>> multinom("heating ~ age", houses).coef.round(2)
                         (Intercept)   age
        hot water/steam        -1.97  0.02
        electric               -1.13 -0.01
        """
        return self._by_class(self._shown_coefficients)

    def summary(self) -> Summary:
        """Summarise the fit, as R's nnet does.

        Returns
        -------
        Summary
            It prints as text, and its `coefficients` is a DataFrame.

        Examples
        --------
        >>> multinom("heating ~ age", houses).summary().coefficients.shape
        (2, 2)
        """
        return self._summary(None)

    def _coefficient_labels(self) -> dict[str, Any]:
        labels, names = self._classes.labels[self._first_shown :], self._design.layout.names
        return {"y.level": labels.repeat(len(names)), "term": names * len(labels)}

    @property
    def _shown_coefficients(self) -> Array:
        return self._coefficients.T[self._first_shown :]

    def _by_class(self, values: Array) -> pd.DataFrame:
        labels = self._classes.labels[self._first_shown :].tolist()
        return pd.DataFrame(values, labels, self._names.view(), copy=True)

    def _summary(self, errors: Array | None) -> ClassSummary:
        classes = self._classes.labels[self._first_shown :].tolist()
        names, table = self._design.layout.names, self._shown_coefficients
        return ClassSummary(
            self._call, names, classes, table, self._omissions, self._notes(), errors
        )

    def _printout(self) -> Printout:
        return self._summary(None)

    def _mean(self, linear: Array) -> Array:
        return softmax(linear)
