"""`anova`, `drop1` and `vif`: tables that compare a model with smaller ones."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.table import Table
from regress.errors import DataError, check_choice, checks_keywords
from regress.inference.estimates import Estimates
from regress.inference.terms import TermTests
from regress.inference.wald import Wald, table_of_tests, wald_of_columns
from regress.models.fit import Fit, require_fit
from regress.models.inferential import InferentialFit
from regress.report.tables import ResultTable
from regress.transforms.variables import ModelFrame


@checks_keywords
def anova(*fits: Fit, type: int = 1) -> pd.DataFrame:
    """Analyse the variance (or deviance) of one fit, or compare nested fits.

    Parameters
    ----------
    *fits : Fit
        One fit from `lm` or `glm`, or several nested ones of the same rows.
    type : {1, 2, 3}
        Type 1 adds the terms in order. Type 2 tests each after all that do not contain it. Type 3
        tests each after all the others, with factors summing to zero whatever their contrasts.

    Returns
    -------
    DataFrame
        R's table, with a row for each term or for each fit. Under a robust covariance, it has
        Wald tests.

    Examples
    --------
    >>> anova(fit)["F value"].round(1).to_dict()
    {'livingArea': 1806.5, 'heating': 14.6, 'Residuals': nan}
    """
    check_choice("type", type, (1, 2, 3))
    tests = [require_fit(fit, "anova")._term_tests("anova") for fit in fits]
    if not fits or (len(fits) > 1 and type != 1):
        raise ValueError("anova takes one fit, or several nested fits and no type.")
    if len(fits) > 1:
        models = [f"Model {at}: {fit._design.formula.text}" for at, fit in enumerate(fits, 1)]
        table, estimates = _nested(fits, tests)
        return _headed(table, tests[0].title, models, estimates)
    title = tests[0].title + {1: "", 2: " (Type II tests)", 3: " (Type III tests)"}[type]
    if estimates := _robust_estimates(fits[0]):
        table = tests[0].wald_tests(estimates, type)
    elif type == 1:
        table = tests[0].sequential()
    else:
        losses = tests[0].type_2_losses() if type == 2 else tests[0].type_3_losses()
        table = tests[0].marginal(losses, type)
    return _headed(table, title, [f"Response: {fits[0]._design.formula.response_label}"], estimates)


@checks_keywords
def drop1(fit: Fit, k: float = 2) -> pd.DataFrame:
    """Show what is lost by dropping each term that no other term contains.

    Parameters
    ----------
    fit : Fit
        From `lm` or `glm`.
    k : float, default 2
        The cost of a coefficient in the AIC.

    Returns
    -------
    DataFrame
        R's table, with F tests or, for a `glm`, chi-squared tests.

    Examples
    --------
    >>> drop1(fit)["AIC"].round().to_dict()
    {'<none>': 38489.0, 'livingArea': 39633.0, 'heating': 38514.0}
    """
    tests, estimates = require_fit(fit, "drop1")._term_tests("drop1"), _robust_estimates(fit)
    table = tests.wald_tests(estimates, None) if estimates else tests.drop1(k)
    return _headed(table, "Single term deletions", ["Model:", fit._design.formula.text], estimates)


def vif(fit: Fit) -> pd.DataFrame:
    """Find how much collinearity inflates each term's variance, as R's `car::vif` does.

    Parameters
    ----------
    fit : Fit
        From `lm` or `glm`, with at least two terms and no aliased coefficient.

    Returns
    -------
    DataFrame
        A row for each term, with its factor generalised to terms of several columns.

    Examples
    --------
    >>> vif(fit)["GVIF"].round(3).to_dict()
    {'livingArea': 1.075, 'heating': 1.075}
    """
    return ResultTable.of(require_fit(fit, "vif")._term_tests("vif").variance_inflation())


def _robust_estimates(fit: Fit) -> Estimates | None:
    """The estimates, if sums of squares cannot make the tests."""
    needs_wald = fit._data.options.covariance.is_robust or fit._design.formula.endogenous
    return fit._estimates() if isinstance(fit, InferentialFit) and needs_wald else None


def _headed(
    table: pd.DataFrame, title: str, lines: list[str], robust: Estimates | None
) -> pd.DataFrame:
    footing = (
        [f"Wald tests. Standard errors: {robust.description or 'classical'}"] if robust else []
    )
    return ResultTable.of(table, [title, "", *lines], footing)


def _nested(
    fits: Sequence[Fit], tests: Sequence[TermTests]
) -> tuple[pd.DataFrame, Estimates | None]:
    kinds = {fit._estimator.label(fit._design.formula.response_label) for fit in fits}
    if len(kinds) > 1:
        raise DataError("anova compares fits of one response, family and link; these differ.")
    for fit, test in zip(fits[1:], tests[1:]):
        if not (_have_same_totals(fits[0], fit, tests[0], test) and _have_same_rows(fits[0], fit)):
            raise DataError(
                f"these models were fitted to different rows or weights ({fits[0].nobs:,} and "
                f"{fit.nobs:,} rows). Fit both to the rows that are complete for both."
            )
    residual_df = np.array([test.solution.df_residual for test in tests])
    largest = int(residual_df.argmin())
    if estimates := _robust_estimates(fits[largest]):
        return _nested_by_wald(fits, fits[largest], estimates), estimates
    if any(map(_robust_estimates, fits)):
        raise DataError(
            "the largest fit's covariance is the one used. Give it the robust one, and any "
            "instruments, too."
        )
    return tests[largest].nested(residual_df, np.array([test.misfit for test in tests])), None


def _nested_by_wald(fits: Sequence[Fit], largest: Fit, estimates: Estimates) -> pd.DataFrame:
    """Each step between two fits is what its columns add, in the largest fit, to the later ones."""
    design, tests = largest._design, []
    for fit in fits:
        terms = set(map(frozenset, fit._design.layout.spans))
        if (
            not terms <= set(design.layout.by_variables)
            or fit._design.formula.offsets != design.formula.offsets
            or _absorbed(fit) != _absorbed(largest)
        ):
            raise DataError(
                "with a robust covariance or instruments, each fit's terms must be among the "
                "largest one's, and any absorbed effects the same. "
                "Write the restrictions for fit.test() instead."
            )
        absent = [term for term in design.layout.spans if frozenset(term) not in terms]
        test = wald_of_columns(estimates, design.layout.columns_of(absent))
        tests.append(test if test.df else Wald(0, 0))
    steps = [Wald(abs(a.chi_squared - b.chi_squared), abs(a.df - b.df)) for a, b in pairwise(tests)]
    table = table_of_tests(estimates, dict(zip(map(str, range(len(steps))), steps)))
    return table.set_axis(range(2, len(fits) + 1)).reindex(range(1, len(fits) + 1))


def _absorbed(fit: Fit) -> set[frozenset[str]]:
    return {frozenset(effect.labels) for effect in fit._design.effects}


def _have_same_totals(first: Fit, other: Fit, mine: TermTests, theirs: TermTests) -> bool:
    """This is all that can be compared of streams and of loaded fits."""
    left, right = first._data.counts, other._data.counts
    pairs = [
        (left.total_weight, right.total_weight),
        (np.exp(left.total_log_weight / first.nobs), np.exp(right.total_log_weight / other.nobs)),
    ]
    if len({(t.design.has_intercept, *t.design.formula.offsets) for t in (mine, theirs)}) == 1:
        pairs.append((mine.fingerprint, theirs.fingerprint))
    are_close = [np.isclose(a, b, rtol=1e-9, atol=0, equal_nan=True) for a, b in pairs]
    return first.nobs == other.nobs and all(are_close)


def _have_same_rows(first: Fit, other: Fit) -> bool:
    if not (isinstance(first._data.rows, Table) and isinstance(other._data.rows, Table)):
        return True
    mine, theirs = _responses(first), _responses(other)
    if mine.index.is_unique and theirs.index.is_unique and not mine.index.equals(theirs.index):
        theirs = theirs.reindex(mine.index)
    return mine.equals(theirs)


def _responses(fit: Fit) -> "pd.Series[float]":
    """The responses of the rows that have weight, under their labels."""

    def observe(frame: ModelFrame) -> Array:
        y, weights = fit._observe(frame)
        return y if weights is None else np.where(weights > 0, y, np.nan)

    index, y = fit._data.for_each_row(observe, "anova")
    responses: pd.Series[float] = pd.Series(y, index=index).dropna()
    return responses
