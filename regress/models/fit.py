"""`Fit`: what every model's result can do, however its coefficients were found.

Names without an underscore are the user's. Those with one are for the rest of this package, and a
subclass overrides them where its model differs from a plain linear predictor.
"""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import Rows
from regress.data.progress import counting_passes
from regress.data.sources import snapshot_of
from regress.design.covariance_choice import CovarianceChoice
from regress.design.model_data import ModelData
from regress.design.offsets import offset_term
from regress.design.options import Options
from regress.design.prepare import bars_refused
from regress.errors import NotApplicableError, checks_keywords
from regress.formula.parser import formula_text, parse_formula
from regress.formula.terms import Formula, read_formula, with_offset
from regress.formula.updating import update_with_history
from regress.inference.terms import TermTests
from regress.models import files, saving
from regress.models.estimator import Estimator
from regress.models.predicting_fit import PredictingFit
from regress.models.template import Template
from regress.report.summaries import CoefficientSummary, FitPrintout, Omissions, Summary
from regress.report.text import Printout, Verbatim
from regress.report.wrapping import wrap_each
from regress.spellings import ATTRIBUTES

AnyFit = TypeVar("AnyFit", bound="Fit")

_TEXT = pd.Index([""]).dtype  # Naming it spares pandas from working it out for each fit.
_NAMES_OF_SOME_FITS = {
    *("se", "confint", "vcov", "p_values", "test", "slopes", "means", "pairs", "plot_event_study"),
    *("influence", "display", "sigma", "r_squared", "adj_r_squared", "rmse", "rank", "df_residual"),
    *("loglik", "aic", "bic", "deviance", "null_deviance", "pearson_residuals", "theta"),
    *("penalty", "path", "confusion", "plot_roc"),
}
_NEEDS_A_BAR = {
    "fixed_effects": "absorbed effects, y ~ x | firm",
    "within_r_squared": "absorbed effects, y ~ x | firm",
    "first_stage": "instruments, y ~ x | d ~ z",
    "iv_tests": "instruments, y ~ x | d ~ z",
}
_FUNCTIONS_OF_FITS = {"anova", "drop1", "vif", "step"}


def fit_model(
    estimator: Estimator[AnyFit], formula: Any, data: Any, options: Options, offset: Any = None
) -> AnyFit:
    """What the public function of every model does. Without data, that is to make a template."""
    if data is None:
        if not isinstance(offset, str | None):
            raise TypeError("without data, offset takes a column's name or an expression.")
        if parse_formula(text := formula_text(formula)).after_bars and not estimator.takes_bars:
            raise bars_refused(text)
        # The annotations promise a fit, since that is what nearly every caller wants to be offered.
        return cast(AnyFit, Template(text, estimator, options, offset))
    term, data = offset_term(offset, data)
    options = replace(options, offset=term) if term else options
    rows = snapshot_of(data)
    columns = [name for name in rows.names_for_dot if name not in estimator.reserved_columns]
    parsed = read_formula(formula_text(formula), columns, term)
    return fit_checked(estimator, parsed, options.apply(rows), options)


def fit_checked(
    estimator: Estimator[AnyFit], formula: Formula, rows: Rows, options: Options
) -> AnyFit:
    """A fit that is handed to the user, with every refusal and warning that it calls for."""
    with rows.using_cores(), counting_passes():
        data = estimator.prepare([formula], rows, options)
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
        return estimator.fit(estimator.prepare([formula], rows, options, check_columns))


def require_fit(value: AnyFit, purpose: str) -> AnyFit:
    if isinstance(value, Template):
        raise value._needs_fit(purpose)
    if not isinstance(value, Fit):
        raise TypeError(f"{purpose} takes a fit, such as lm() returns, not {type(value).__name__}.")
    return value


class Fit(PredictingFit):
    """A fitted model. It never changes, whatever happens to the data afterwards."""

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
        keeps_formula = has_covariance and formula == "~ ."
        if data is None:
            own = self._data.with_rows_checked("update() without data")
            if keeps_formula:
                return self._with_covariance(replace(own, options=options))
            rows = own.training_rows()
        else:
            options.refuse_values("update(data=...)")
            rows = options.apply(snapshot_of(data))
        changed = self._design.formula
        if not keeps_formula:
            known = [*rows.names, *options.env] if data is None else None
            text = with_offset(formula_text(formula), options.offset)
            changed = update_with_history(changed, text, known)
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
        if exponentiate:
            with np.errstate(over="ignore"):
                for name in {"estimate", "conf.low", "conf.high"} & set(columns):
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

    @cached_property
    def _names(self) -> "pd.Index[str]":
        return pd.Index(self._design.layout.names, dtype=_TEXT)

    @property
    def _shown_coefficients(self) -> Array:
        return self._coefficients

    @property
    def _call(self) -> str:
        return self._estimator.call(self._design.formula.text, self._data.options)

    @property
    def _omissions(self) -> Omissions:
        counts, design = self._data.counts, self._design
        filled = {
            name: n for name, n in counts.filled.items() if n and name in design.variables.filled
        }
        return Omissions(counts.dropped, filled, design.long_terms)

    def _notes(self) -> list[str]:
        return []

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

    def _with_covariance(self, data: ModelData) -> Self:
        """The same estimates, under the covariance that the options of `data` ask for."""
        fit = self._with_data(data)
        fit._forget_covariance()
        with data.training_rows().using_cores():
            fit._settle_covariance()
        fit._warn()
        return fit

    def _forget_covariance(self) -> None:
        """Drop all that was found under the fit's own covariance."""

    def _settle_covariance(self) -> None:
        """Find a robust covariance now, so that a fault in its clusters is raised by the fit."""

    def _warn(self) -> None:
        """Give the warnings that were held back while fitting."""

    def _printout(self) -> Printout:
        return FitPrintout(
            self._call,
            self._design.layout.names,
            self._shown_coefficients.tolist(),
            self._omissions,
        )

    def __repr__(self) -> str:
        return repr(self._within_width())

    def _repr_html_(self) -> str:
        return self._within_width()._repr_html_()

    def _within_width(self) -> Printout:
        return Verbatim(wrap_each(self._printout().lines()))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _NEEDS_A_BAR:
                raise NotApplicableError(f"{name} needs an lm() fit with {_NEEDS_A_BAR[name]}.")
            if name in _NAMES_OF_SOME_FITS:
                raise self._not_applicable(name)
            advice = f". Call regress.{name}(fit)." if name in _FUNCTIONS_OF_FITS else ""
            advice = f". Here it is {ATTRIBUTES[name]}." if name in ATTRIBUTES else advice
            raise AttributeError(f"a fit has no attribute {name!r}{advice}", name=name, obj=self)

    def _numbers(self) -> dict[str, Any]:
        """What `Estimator.restore` needs, as plain values and arrays."""
        return {"coefficients": self._coefficients}

    def _as_if_loaded(self) -> Self:
        """The fit without its training rows, as `load` would give it."""
        self._numbers()  # This finds what the summary needs while the rows are still here.
        return self._with_data(
            replace(self._data, rows=None, options=self._data.options.without_values())
        )

    def __reduce__(self) -> tuple[object, ...]:
        return saving.for_pickle(self._data, self._estimator, self._numbers())

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self
