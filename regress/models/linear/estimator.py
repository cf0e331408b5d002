"""`lm`, and the estimator behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from regress.design.covariance_choice import CovarianceChoice
from regress.design.model_data import FirstPass, ModelData
from regress.design.options import Options
from regress.errors import check_tolerance, checks_keywords
from regress.formula.terms import Formula
from regress.linalg.least_squares import solve
from regress.linalg.triangle import Triangle, merge_all
from regress.linalg.two_stage import TwoStages
from regress.models.estimator import Batch, Estimator
from regress.models.fit import fit_model
from regress.models.linear.absorbed import AbsorbedFit
from regress.models.linear.absorbing import absorb
from regress.models.linear.fit import LinearFit
from regress.models.linear.instrumented import AbsorbedInstrumentedFit, InstrumentedFit
from regress.models.shared_triangles import SharedTriangles, triangles_by_fold


@checks_keywords
def lm(
    formula: Any,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    vcov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
    tol: float = 1e-7,
) -> LinearFit:
    """Fit a linear model by least squares, as R's `lm` does.

    Parameters
    ----------
    formula : str
        An R formula, `response ~ terms`. `a + b` has both terms, `a:b` is their interaction and
        `a * b` all three. `.` is every other column, `- a` takes a term out and `- 1` the
        intercept. Arithmetic goes inside `I()`, as in `I(x^2)`, and functions such as `log`,
        `factor`, `poly` and `ns` are R's. An unusual column name goes in backticks.
        As in fixest, `y ~ x | firm + year` absorbs an effect for each firm and each year, and
        `y ~ x | d ~ z` takes `z` as an instrument for `d`.
    data : table, optional
        A pandas or polars frame, an Arrow table or a dict of columns; or, beyond memory, a polars
        `LazyFrame`, an Arrow dataset or a Dask frame. Text and categorical columns are factors.
        By default, rows with a missing value are dropped. Without data, the result is a template
        for `compare` and `cross_validate`.
    weights : str or array, optional
        A column's name, an expression such as "1 / age", or a value for each row.
    subset : str or array, optional
        The rows to use: an expression such as "age < 50", or a mask.
    offset : str or array, optional
        A term whose coefficient is fixed at 1, as `offset()` in the formula. Values for each row
        become a column named `.offset`, which new rows then need.
    missing : {"drop", "impute"}
        "impute" gives a missing number its column's training median, and a missing label a level
        `NA`. Rows without a response are still dropped.
    time, unit : str, optional
        The columns that order the rows for `lag`, `diff` and `past_mean`: time within unit.
    vcov : {"classical", "HC0", "HC1", "HC2", "HC3", "NW"}, optional
        The covariance that every test and interval of the fit uses. "HC1" and its like allow for
        unequal variances. "NW" is Newey and West's, for errors that persist over `time`.
    cluster : str, list of two, or array, optional
        Rows with the same label may have correlated errors. By itself it means "HC1".
    lags : int, optional
        How many periods "NW" looks across; by default, floor(4 (n / 100)^(2/9)).
    contrasts : dict, optional
        For a factor, one of "treatment", "sum", "helmert", "poly" and "SAS".
    env : dict, optional
        Your own functions and constants, by the names that the formula uses.
    tol : float, default 1e-7
        A column is aliased if the columns before it leave less than this share of its norm.

    Returns
    -------
    LinearFit
        Start with its `summary()`, `coef`, `confint()`, `predict(data)` and `plot()`. `tidy()`
        gives the tests as a DataFrame. `anova`, `drop1`, `vif` and `step` take the fit.

    Raises
    ------
    FormulaError
        If the formula cannot be read, or names something that does not exist.
    DataError
        If the data cannot give a trustworthy answer as it stands.

    Examples
    --------
    >>> from regress import datasets, lm
    >>> houses = datasets.saratoga()
    >>> fit = lm("price ~ livingArea + new", houses)
    >>> fit.coef.round(1).to_dict()
    {'(Intercept)': -3680.8, 'livingArea': 114.5, 'newNo': 15394.2}
    >>> fit.predict({"livingArea": 2000, "new": "Yes"}).round().tolist()
    [225354.0]
    """
    covariance = CovarianceChoice.of(vcov, cluster, lags)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit, covariance)
    return fit_model(LeastSquares(tol), formula, data, options, offset)


@dataclass(frozen=True)
class LeastSquares(Estimator[LinearFit]):
    tol: float = 1e-7
    name = "lm"
    takes_bars = True

    def __post_init__(self) -> None:
        check_tolerance(self.tol)

    @property
    def first_pass(self) -> FirstPass:
        return triangles_by_fold

    def fit(self, data: ModelData) -> LinearFit:
        if not data.design.effects:
            return self._solved(data, merge_all(data.run_first(triangles_by_fold)))
        absorption = absorb(data, self.tol)
        fit = self._solved(data, absorption.triangle)
        assert isinstance(fit, AbsorbedFit)
        return fit._with_absorption(absorption)

    def fit_many(self, data: ModelData, formulas: Sequence[Formula]) -> Batch[LinearFit]:
        if data.design.formula.has_bars:  # Such a formula is prepared by itself.
            return Batch([self.fit(data)])
        return SharedTriangles(
            data, formulas, self.tol, lambda own, found: LinearFit(own, self, found)
        )

    def restore(self, data: ModelData, numbers: dict[str, Any]) -> LinearFit:
        triangle = Triangle.restore(numbers["triangle"], data.design.with_instruments.width + 1)
        return self._solved(data, triangle)._with_saved(numbers)

    def _solved(self, data: ModelData, triangle: Triangle) -> LinearFit:
        design = data.design
        if not design.formula.endogenous:
            fit_type = AbsorbedFit if design.effects else LinearFit
            return fit_type(data, self, solve(triangle, self.tol))
        stages = TwoStages.of(triangle, design.layout.width, design.endogenous_columns, self.tol)
        return (AbsorbedInstrumentedFit if design.effects else InstrumentedFit)(data, self, stages)

    def arguments(self) -> list[str]:
        return []

    def label(self, formula: str) -> str:
        return formula
