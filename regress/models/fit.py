"""`Fit`: what every model's result can do, however its coefficients were found.

Names without an underscore are the user's. Those with one are for the rest of this package, and a
subclass overrides them where its model differs from a plain linear predictor.
"""

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import Rows
from regress.data.export import result_column
from regress.data.sources import open_rows, snapshot_of
from regress.data.table import Table
from regress.design.covariance_choice import CovarianceChoice
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.design.offsets import offset_term
from regress.design.options import Options
from regress.design.prepare import prepare
from regress.errors import NotApplicableError, checks_keywords
from regress.formula.parser import formula_text, parse_formula
from regress.formula.terms import Formula, read_formula, update_with_history
from regress.inference.terms import TermTests
from regress.linalg.aliasing import Aliasing
from regress.models import curves, files, saving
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
from regress.models.template import Template
from regress.report.summaries import CoefficientSummary, FitPrintout, Omissions, Summary
from regress.report.text import Printout
from regress.spellings import ATTRIBUTES
from regress.transforms.variables import ModelFrame

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

AnyFit = TypeVar("AnyFit", bound="Fit")

_NAMES_OF_SOME_FITS = {"se", "confint", "vcov", "influence", "display", "sigma", "r_squared"}
_NAMES_OF_SOME_FITS |= {"adj_r_squared", "loglik", "aic", "bic", "rank", "df_residual"}
_NAMES_OF_SOME_FITS |= {"deviance", "null_deviance", "penalty", "path", "rmse", "theta"}
_NAMES_OF_SOME_FITS |= {"confusion", "plot_roc", "pearson_residuals", "p_values", "test"}
_NAMES_OF_SOME_FITS |= {"slopes", "means", "pairs"}
_FUNCTIONS_OF_FITS = {"anova", "drop1", "vif", "step"}


def fit_model(
    estimator: Estimator[AnyFit], formula: Any, data: Any, options: Options, offset: Any = None
) -> AnyFit:
    """What the public function of every model does. Without data, that is to make a template."""
    if data is None:
        if not isinstance(offset, str | None):
            raise TypeError("without data, offset takes a column's name or an expression.")
        parse_formula(text := formula_text(formula))
        # The annotations promise a fit, since that is what nearly every caller wants to be offered.
        return cast(AnyFit, Template(text, estimator, options, offset))
    term, data = offset_term(offset, data)
    options = replace(options, offset=term) if term else options
    rows = snapshot_of(data)
    columns = [name for name in rows.names_for_dot if name not in estimator.reserved_columns]
    parsed = read_formula(formula_text(formula) + term, columns)
    return fit_checked(estimator, parsed, options.apply(rows), options)


def fit_checked(
    estimator: Estimator[AnyFit], formula: Formula, rows: Rows, options: Options
) -> AnyFit:
    """A fit that is handed to the user, with every refusal and warning that it calls for."""
    with rows.using_cores():
        data = prepare([formula], rows, options, first_pass=estimator.first_pass)
        fit = estimator.fit(data)
        fit._refuse_if_meaningless()
        fit._settle_covariance()
    fit._warn()
    return fit


def fit_quietly(
    estimator: Estimator[AnyFit],
    formula: Formula,
    rows: Rows,
    options: Options,
    check_columns: bool = False,
) -> AnyFit:
    """One of many fits that the user does not see, as in a stepwise search."""
    with rows.using_cores():
        data = prepare(
            [formula], rows, options, first_pass=estimator.first_pass, check_columns=check_columns
        )
        return estimator.fit(data)


def require_fit(value: AnyFit, purpose: str) -> AnyFit:
    if isinstance(value, Template):
        raise value._needs_fit(purpose)
    if not isinstance(value, Fit):
        raise TypeError(f"{purpose} takes a fit, such as lm() returns, not {type(value).__name__}.")
    return value


class Fit:
    """A fitted model. It never changes, whatever happens to the data afterwards."""

    _outcome: str | None = None  # For a model of classes, which one's probability it gives.

    def __init__(self, data: ModelData, estimator: Estimator[Self], coefficients: Array) -> None:
        if len(coefficients) != data.design.layout.width:
            raise ValueError("a fit needs one coefficient for each column of its design.")
        self._data = data
        self._estimator = estimator
        self._coefficients = coefficients  # Zero for an aliased column.

    @property
    def formula(self) -> str:
        """The formula as it was typed.

        Examples
        --------
        >>> fit.formula
        'price ~ livingArea + heating'
        """
        return self._design.formula.source

    @property
    def coef(self) -> "pd.Series[float]":
        """The coefficients under R's names, with NaN for an aliased one.

        Examples
        --------
        >>> round(float(fit.coef["livingArea"]), 2)
        111.17
        """
        return pd.Series(self._shown_coefficients, index=self._names.view(), copy=True)

    @property
    def nobs(self) -> int:
        """The number of rows used, without those of zero weight.

        Examples
        --------
        >>> fit.nobs
        1728
        """
        return self._data.counts.weighted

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
        return encode_rows(self._design, new_levels, self._rows_to_predict(data, "model_matrix()"))

    @checks_keywords
    def update(
        self,
        formula: Any = "~ .",
        data: Any = None,
        *,
        vcov: str | None = None,
        cluster: Any = None,
        lags: int | None = None,
    ) -> Self:
        """Fit again with the same settings, to another formula or other data.

        Parameters
        ----------
        formula : str, optional
            The new formula, in which `.` stands for what that side was before.
        data : table, optional
            Other rows. The weights and the subset must then have been given by name.
        vcov, cluster, lags : optional
            As for `lm`. If any is given, they replace the fit's covariance as a whole.

        Returns
        -------
        Fit
            A new fit of the same kind.

        Examples
        --------
        >>> fit.update(". ~ . - heating + age").formula
        'price ~ livingArea + age'
        """
        options = self._data.options
        if has_covariance := vcov is not None or cluster is not None or lags is not None:
            if not hasattr(type(self), "vcov"):
                raise self._not_applicable("a covariance")
            options = replace(options, covariance=CovarianceChoice.of(vcov, cluster, lags))
        elif data is not None:
            options.covariance.without_values().refuse_marks()
        if data is None:
            rows = self._data.with_rows_checked("update() without data").training_rows()
        else:
            options.refuse_values("update(data=...)")
            rows = options.apply(snapshot_of(data))
        known = [*rows.names, *options.env] if data is None else None
        changed = update_with_history(
            self._design.formula, formula_text(formula) + options.offset, known
        )
        if has_covariance and formula == "~ .":
            changed = self._design.formula
        return fit_checked(self._estimator, changed, rows, options.for_formula(changed))

    def summary(self) -> Summary:
        """Describe the coefficients of a model that has no standard errors, such as the lasso.

        Returns
        -------
        Summary
            It prints as text, and its `coefficients` is a DataFrame.

        Examples
        --------
        >>> list(lasso("price ~ .", houses).summary().coefficients)
        ['Estimate']
        """
        names, table = self._design.layout.names, self._shown_coefficients[:, None]
        return CoefficientSummary(
            self._call, names, ["Estimate"], table, self._omissions, self._notes()
        )

    @checks_keywords
    def tidy(
        self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
    ) -> pd.DataFrame:
        """Tabulate the coefficients.

        Parameters
        ----------
        conf_int : bool, default False
            Adds the bounds of `confint`.
        conf_level : float, default 0.95
            Their coverage.
        exponentiate : bool, default False
            Turns the estimates and the bounds into ratios, such as odds ratios. As in broom, the
            standard errors stay as they are.

        Returns
        -------
        DataFrame
            A row for each coefficient, under broom's headings.

        Examples
        --------
        >>> list(fit.tidy())
        ['term', 'estimate', 'std.error', 'statistic', 'p.value']
        """
        columns = self._coefficient_labels() | {"estimate": self._shown_coefficients.ravel()}
        columns |= self._coefficient_statistics()
        if conf_int:
            columns["conf.low"], columns["conf.high"] = self.confint(conf_level).to_numpy().T  # type: ignore[attr-defined]
        for name in {"estimate", "conf.low", "conf.high"} & set(columns) if exponentiate else ():
            with np.errstate(over="ignore"):
                columns[name] = np.exp(columns[name])
        return pd.DataFrame(columns)

    def glance(self) -> pd.DataFrame:
        """Tabulate the figures about the whole model.

        Returns
        -------
        DataFrame
            One row, under broom's headings.

        Examples
        --------
        >>> fit.glance()[["r.squared", "nobs"]].round(3)
           r.squared  nobs
        0      0.516  1728
        """
        return pd.DataFrame([self._model_statistics() | {"nobs": self.nobs}])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to a small JSON file, for `load`. It holds no training rows and no code.

        Parameters
        ----------
        path : str or path
            The file. An earlier one is replaced only once the new one is whole.

        Examples
        --------
        >>> fit.save(folder / "fit.json")
        """
        files.write(path, saving.record_of(self._data, self._estimator, self._numbers()))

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

    # Predicting.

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
            values = self._mean(values)
        if options.interval:
            values[1:].sort(axis=0)  # A falling link swaps the ends of an interval.
        if options.type == "original":
            values = in_original_units(self._design, values)
        return Predictions(values, unseen, undetermined)

    def _mean(self, linear: Array) -> Array:
        return linear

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

    def _rows_to_predict(self, data: Any, purpose: str) -> Rows:
        if data is None:
            return self._data.complete_table(f"{purpose} without data")
        return self._design.predictors.open(open_rows(data))

    def _predict_rows(self, data: Any, options: PredictOptions, keep_columns: bool) -> Any:
        results, rows = self._results(options), self._rows_to_predict(data, "predict()")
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

    # Describing.

    @property
    def _design(self) -> Design:
        return self._data.design

    @cached_property
    def _names(self) -> "pd.Index[str]":
        return pd.Index(self._design.layout.names)

    @property
    def _shown_coefficients(self) -> Array:
        return self._coefficients

    @property
    def _call(self) -> str:
        return self._estimator.call(self._design.formula.text, self._data.options)

    @cached_property
    def _fitted_and_residuals(self) -> tuple["pd.Index[Any]", Array]:
        return self._data.for_each_row(self._fit_rows, "a value for each row")

    def _fit_rows(self, frame: ModelFrame) -> Array:
        """The fitted values and the residuals of training rows."""
        fitted = self._predict(PredictOptions(aliased="zero"), frame).values[0]
        return np.array([fitted, self._observe(frame)[0] - fitted])

    @property
    def _omissions(self) -> Omissions:
        counts, design = self._data.counts, self._design
        filled = {
            name: n for name, n in counts.filled.items() if n and name in design.variables.filled
        }
        return Omissions(counts.dropped, filled, design.long_terms)

    def _notes(self) -> list[str]:
        return []

    def _row_statistics(self) -> dict[str, Array]:
        return dict(zip([".fitted", ".resid"], self._fitted_and_residuals[1]))

    def _coefficient_labels(self) -> dict[str, Any]:
        return {"term": self._design.layout.names}

    def _table_rows(self) -> dict[str, float | str]:
        """What `coef_table` shows below the coefficients and the number of rows."""
        return {}

    def _coefficient_statistics(self) -> dict[str, Array]:
        return {}

    def _model_statistics(self) -> dict[str, float]:
        return {}

    def _term_tests(self, purpose: str) -> TermTests:
        raise self._not_applicable(purpose)

    def _criterion(self, k: float) -> tuple[float, int]:
        """What `step` minimises, at a cost of `k` for each coefficient, and their number."""
        raise self._not_applicable("step")

    def _criterion_of(self, columns: list[int], k: float) -> tuple[float, int] | None:
        """The same for the model of only these columns, if it can be had without the rows."""
        return None

    def _reduced_to(self, data: ModelData, columns: list[int]) -> Self | None:
        """The fit of a design with only these columns, if it can be had without the rows."""
        return None

    def _refuse_if_meaningless(self) -> None:
        """Raise an error if the coefficients mean nothing, though the predictions can be scored."""

    def _settle_covariance(self) -> None:
        """Find a robust covariance now, so that a fault in its clusters is raised by the fit."""

    def _warn(self) -> None:
        """Give the warnings that were held back while fitting."""

    def _not_applicable(self, name: str) -> NotApplicableError:
        return NotApplicableError(f"{name} does not apply to a {self._estimator.name}() fit.")

    def _printout(self) -> Printout:
        return FitPrintout(
            self._call,
            self._design.layout.names,
            self._shown_coefficients.tolist(),
            self._omissions,
        )

    def __repr__(self) -> str:
        return repr(self._printout())

    def _repr_html_(self) -> str:
        return self._printout()._repr_html_()

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _NAMES_OF_SOME_FITS:
                raise self._not_applicable(name)
            advice = f". Call regress.{name}(fit)." if name in _FUNCTIONS_OF_FITS else ""
            advice = f". Here it is {ATTRIBUTES[name]}." if name in ATTRIBUTES else advice
            raise AttributeError(f"a fit has no attribute {name!r}{advice}", name=name, obj=self)

    # Saving.

    def _numbers(self) -> dict[str, Any]:
        """What `Estimator.restore` needs, as plain values and arrays."""
        return {"coefficients": self._coefficients}

    def _with_data(self, data: ModelData) -> Self:
        fit = object.__new__(type(self))
        vars(fit).update(vars(self), _data=data)
        vars(fit).pop("_detached", None)
        return fit

    @cached_property
    def _detached(self) -> Self:
        """The fit without its rows, to be sent to the workers that hold them."""
        return self._with_data(replace(self._data, rows=None))

    def _as_if_loaded(self) -> Self:
        """The same, with all that its summary needs from them."""
        self._numbers()
        return self._with_data(
            replace(self._data, rows=None, options=self._data.options.without_values())
        )

    def __reduce__(self) -> tuple[object, ...]:
        return saving.for_pickle(self._data, self._estimator, self._numbers())

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self
