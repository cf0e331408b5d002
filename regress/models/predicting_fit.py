"""The half of `Fit` that gives a value for each row: predictions, residuals and curves."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import Rows
from regress.data.export import result_column
from regress.data.sources import open_rows
from regress.data.table import Table
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import NotApplicableError, checks_keywords
from regress.linalg.aliasing import Aliasing
from regress.models import curves
from regress.models.estimator import Estimator
from regress.models.prediction import (
    FOR_SCORING,
    WITH_BOUNDS,
    Predictions,
    PredictOptions,
    Predictor,
    Results,
    encode_rows,
    in_original_units,
    predict_rows,
    predict_table,
)
from regress.transforms.variables import ModelFrame, Variables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class PredictingFit:
    _outcome: str | None = None  # For a model of classes, which one's probability it gives.

    def __init__(self, data: ModelData, estimator: Estimator[Self], coefficients: Array) -> None:
        if len(coefficients) != data.design.layout.width:
            raise ValueError("a fit needs one coefficient for each column of its design.")
        self._data = data
        self._estimator = estimator
        self._coefficients = coefficients  # Zero for an aliased column.

    @property
    def fitted(self) -> "pd.Series[float]":
        """The fitted values of the rows used, under the data's index.

        Examples
        --------
        >>> fit.fitted.head(2).round().tolist()
        [106722.0, 220504.0]
        """
        index, (fitted, _) = self._fitted_and_residuals
        return pd.Series(fitted, index=index, name="fitted", copy=True)

    @property
    def residuals(self) -> "pd.Series[float]":
        """The residuals of the rows used; for `glm`, as in R, the deviance residuals.

        Examples
        --------
        >>> fit.residuals.head(2).round().tolist()
        [25778.0, -39389.0]
        """
        index, (_, residuals) = self._fitted_and_residuals
        return pd.Series(residuals, index=index, name="residuals", copy=True)

    @checks_keywords
    def predict(
        self,
        data: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        new_levels: str = "error",
        aliased: str = "missing",
        type: str = "response",
        threshold: float | None = None,
    ) -> Any:
        """Predict each row of a table.

        Parameters
        ----------
        data : table, optional
            Any table that `lm` takes, or a dict of single values. By default, the rows used.
            For a fit with lags, it must also hold the earlier rows that those need.
        interval : {"confidence", "prediction"}, optional
            Adds bounds for the mean, or for a new row.
        level : float, default 0.95
            The coverage of the interval.
        new_levels : {"error", "average", "missing"}
            What a level unseen in training gives.
        aliased : {"missing", "minimum_norm", "zero"}
            What a row gives that a collinear fit cannot determine. R's number is "zero".
        type : {"response", "link", "original", "class"}
            "link" gives a `glm`'s linear predictor. "original" undoes a logarithm or a square root
            of the response, which for `log(y)` gives a median rather than a mean. "class" gives the
            likeliest class, under the response's own labels.
        threshold : float, optional
            With two classes, the second is predicted if its probability is above this, and not 0.5.

        Returns
        -------
        Series or DataFrame
            Under the data's index, with NaN for a row that has a missing value. With an interval,
            the columns are `fit`, `lwr` and `upr`. A multinomial fit has a column for each class.
            Lazy data gives a lazy result.

        Examples
        --------
        >>> fit.predict({"livingArea": 2000, "heating": "electric"}, interval="prediction").round()
                fit      lwr       upr
        0  228339.0  93595.0  363083.0
        """
        options = PredictOptions(interval, level, new_levels, aliased, type, threshold)
        return self._predict_rows(data, options, keep_columns=False)

    @checks_keywords
    def augment(
        self,
        data: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        new_levels: str = "error",
        aliased: str = "missing",
        type: str = "response",
        threshold: float | None = None,
    ) -> Any:
        """Put the predictions beside the rows that they are for.

        Parameters
        ----------
        data : table, optional
            The rows to predict. By default, the formula's columns on the rows used.
        interval, level, new_levels, aliased, type, threshold
            As for `predict`.

        Returns
        -------
        table
            The same kind of frame, lazy or not, with all its columns and `.fitted`. An interval
            adds `.lower` and `.upper`. The rows used also get their residuals and influence.

        Examples
        --------
        >>> list(fit.augment(houses[["livingArea", "heating", "age"]]))
        ['livingArea', 'heating', 'age', '.fitted']
        >>> list(fit.augment())[3:]
        ['.fitted', '.resid', '.hat', '.cooksd', '.std.resid']
        """
        options = PredictOptions(interval, level, new_levels, aliased, type, threshold)
        if data is not None:
            return self._predict_rows(data, options, keep_columns=True)
        table, added = self._data.complete_table("augment()"), self._row_statistics()
        if interval or type != "response":
            results = self._results(options)
            for name, values in zip(results.beside_data, self._predict_table(options, table)):
                added[name] = result_column("pandas", values, results.labels)
        return table.to_pandas(self._design.variables.columns(), added)

    @checks_keywords
    def model_matrix(self, data: Any = None, *, new_levels: str = "error") -> Any:
        """Build the model's columns for any rows, with the levels and statistics of the fit.

        Parameters
        ----------
        data, new_levels
            As for `predict`.

        Returns
        -------
        DataFrame
            A row for each row of the data, with NaN throughout one that has a missing value. Lazy
            data gives a lazy result.

        Examples
        --------
        >>> fit.model_matrix({"livingArea": 2000, "heating": "electric"}).iloc[0].tolist()
        [1.0, 2000.0, 0.0, 1.0]
        """
        new_levels = PredictOptions(new_levels=new_levels).new_levels
        rows = self._rows_to_predict(data, self._design.predictors, "model_matrix()")
        return encode_rows(self._design, new_levels, rows)

    @checks_keywords
    def plot_fit(
        self, x: str, by: str | None = None, bins: float | None = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the data and the fitted curve, with other predictors at their median or mode.

        Parameters
        ----------
        x : str
            The column along the horizontal axis.
        by : str, optional
            A column of up to eight values, each of which gets a curve.
        bins : float, optional
            Adds the mean response in bins of this width.
        ax : matplotlib Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib Figure

        Examples
        --------
        >>> figure = fit.plot_fit("livingArea", by="heating", bins=200)
        """
        if self._estimator.is_multiclass:
            raise NotApplicableError("a multinomial fit has no one curve. Draw those of augment().")
        interval = "confidence" if "confidence" in self._intervals else None
        predict = partial(self._predict, PredictOptions(interval, new_levels="missing"))
        return curves.plot_fit(self._data, predict, self._observe, x, by, bins, ax)

    _intervals: tuple[str, ...] = ()  # The kinds of interval that `_margin` can give.

    def _predict(self, options: PredictOptions, frame: ModelFrame) -> Predictions:
        matrix, unseen = self._design.encode(frame, refuse_unseen=options.new_levels == "error")
        matrix, aliasing = matrix.compacted(), self._aliasing
        coefficients, undetermined = self._coefficients, None
        if aliasing is not None and options.aliased != "zero":
            undetermined = aliasing.undetermined(matrix)[None]
            if options.aliased == "minimum_norm":
                coefficients = aliasing.minimum_norm(coefficients)
        values = np.atleast_2d(self._design.linear_predictor(frame, matrix, coefficients))
        if options.interval:
            margin = self._margin(options, matrix)
            values = np.concatenate([values, values - margin, values + margin])
        if options.type != "link":
            values = self._mean_and_bounds(values) if options.interval else self._mean(values)
        if options.type == "original":
            values = in_original_units(self._design, values)
        return Predictions(values, unseen, undetermined)

    def _mean(self, linear: Array) -> Array:
        return linear

    def _mean_and_bounds(self, linear: Array) -> Array:
        """From a row of linear predictors and two of their bounds."""
        return self._mean(linear)

    def _margin(self, options: PredictOptions, matrix: Matrix) -> Array:
        """Half the width of each row's interval, on the scale of the linear predictor."""
        raise NotImplementedError

    def _check_interval(self, options: PredictOptions) -> None:
        if options.interval not in (None, *self._intervals):
            raise self._not_applicable(f"a {options.interval} interval")

    @cached_property
    def _aliasing(self) -> Aliasing | None:
        return None

    def _observe(self, frame: ModelFrame) -> tuple[Array, Array | None]:
        """The response on the scale of the predictions, and any weights."""
        return self._design.response_and_weights(frame)

    def _rows_to_predict(self, data: Any, variables: Variables, purpose: str) -> Rows:
        if data is None:
            return self._data.complete_table(f"{purpose} without data")
        return variables.open(open_rows(data))

    def _predict_rows(self, data: Any, options: PredictOptions, keep_columns: bool) -> Any:
        results = self._results(options)
        rows = self._rows_to_predict(data, self._design.for_prediction, "predict()")
        compute = partial(self._detached._predict_table, options)
        return predict_rows(self._design, compute, results, rows, keep_columns)

    def _predict_table(self, options: PredictOptions, table: Table) -> Array:
        return predict_table(self._design, partial(self._predict, options), options, table)

    def _results(self, options: PredictOptions) -> Results:
        """The columns that these options give, if this fit can take them."""
        if options.type == "class":
            raise self._not_applicable('type="class"')
        self._check_interval(options)
        return WITH_BOUNDS if options.interval else Results()

    def _predictor(self, member: int) -> Predictor:
        fit = self._detached
        return Predictor([member], self._design, partial(fit._predict, FOR_SCORING), fit._observe)

    @cached_property
    def _fitted_and_residuals(self) -> tuple["pd.Index[Any]", Array]:
        return self._data.for_each_row(self._fit_rows, "a value for each row")

    def _fit_rows(self, frame: ModelFrame) -> Array:
        """The fitted values and the residuals of training rows."""
        fitted = self._predict(PredictOptions(aliased="zero"), frame).values[0]
        return np.array([fitted, self._observe(frame)[0] - fitted])

    def _row_statistics(self) -> dict[str, Array]:
        return dict(zip([".fitted", ".resid"], self._fitted_and_residuals[1]))

    @property
    def _design(self) -> Design:
        return self._data.design

    def _not_applicable(self, name: str) -> NotApplicableError:
        return NotApplicableError(f"{name} does not apply to a {self._estimator.name}() fit.")

    def _with_data(self, data: ModelData) -> Self:
        fit = object.__new__(type(self))
        vars(fit).update(vars(self), _data=data)
        vars(fit).pop("_detached", None)
        return fit

    @cached_property
    def _detached(self) -> Self:
        """The fit without its rows, to be sent to the workers that hold them."""
        return self._with_data(replace(self._data, rows=None))
