"""`anova`, `drop1` and `vif`: tables that compare a model with smaller ones."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import scipy

from regress.arrays import Array
from regress.data.table import Table
from regress.design.design import Design
from regress.design.layout import CodedTerm, Layout
from regress.errors import DataError, check_choice, checks_keywords
from regress.linalg.triangle import column_norms, householder
from regress.models.fit import Fit
from regress.models.glm.fit import GeneralizedFit
from regress.models.inference import ClassicalFit

_NAN = float("nan")


@checks_keywords
def anova(*fits: Fit, type: int = 1) -> pd.DataFrame:
    """The analysis of variance (or deviance) of one fit, or the comparison of nested fits.

    Type 1 adds the terms in order; type 2 tests each after all that do not contain it; type 3
    tests each after all the others, with factors summing to zero whatever the fit's contrasts.

    >>> anova(fit)["F value"].round(1).to_dict()
    {'livingArea': 1806.5, 'heating': 14.6, 'Residuals': nan}
    """
    check_choice("type", type, (1, 2, 3))
    checked = [classical(fit, "anova") for fit in fits]
    if not checked or (len(checked) > 1 and type != 1):
        raise ValueError("anova takes one fit, or several nested fits and no type.")
    if len(checked) > 1:
        return _nested(checked)
    fit = checked[0]
    if type == 1:
        return _sequential_deviance(fit) if isinstance(fit, GeneralizedFit) else _sequential(fit)
    tests = _after_the_rest(fit) if type == 2 else _on_marginal_means(fit)
    names, (losses, df) = list(tests), np.reshape(list(tests.values()), (-1, 2)).T
    if isinstance(fit, GeneralizedFit):
        statistic = losses / fit.trusted_dispersion
        heading = "LR Chisq" if type == 2 else "Chisq"
        columns = {
            heading: statistic,
            "Df": df.astype(int),
            "Pr(>Chisq)": _chi_square(statistic, df),
        }
        table = pd.DataFrame(columns, index=names)
        return table if type == 2 else table[["Df", "Chisq", "Pr(>Chisq)"]]
    return _variance_table(fit, names, np.where(df > 0, losses, _NAN), df)[
        ["Sum Sq", "Df", "F value", "Pr(>F)"]
    ]


@checks_keywords
def drop1(fit: Fit, k: float = 2) -> pd.DataFrame:
    """What is lost by dropping each term that no other term contains.

    >>> drop1(fit)["AIC"].round().to_dict()
    {'<none>': 38489.0, 'livingArea': 39633.0, 'heating': 38514.0}
    """
    fit = classical(fit, "drop1")
    layout, terms = fit.design.layout, _terms(fit)
    loose = [term for term in terms if not _containing(term, terms)]
    found = fit.deviances([_without(layout, [term]) for term in loose])
    deviances, ranks = np.array([(fit.deviance, fit.rank), *found]).T
    df, losses = fit.rank - ranks, deviances - fit.deviance
    df[0] = losses[0] = _NAN
    index = ["<none>", *map(_label, loose)]
    if not isinstance(fit, GeneralizedFit):
        columns = {"Df": df, "Sum of Sq": losses, "RSS": deviances}
        columns["AIC"] = information(fit.nobs, deviances, ranks, k)
        columns["F value"], columns["Pr(>F)"] = _f_tests(fit, losses, df)
        return pd.DataFrame(columns, index=index)
    is_gaussian = fit.likelihood.family_name == "gaussian"
    scaled = (
        fit.nobs * np.log(deviances / fit.deviance)
        if is_gaussian
        else losses / fit.trusted_dispersion
    )
    aic = fit.aic + np.nan_to_num(scaled) + k * ranks - 2 * fit.rank
    columns = {"Df": df, "Deviance": deviances, "AIC": aic}
    columns["scaled dev." if fit.estimates_dispersion else "LRT"] = scaled + 0 * df
    return pd.DataFrame(columns | {"Pr(>Chi)": _chi_square(scaled, df)}, index=index)


def vif(fit: Fit) -> pd.DataFrame:
    """Variance inflation factors, generalised for terms of several columns, as in R's car.

    >>> vif(fit)["GVIF"].round(3).to_dict()
    {'livingArea': 1.075, 'heating': 1.075}
    """
    fit = classical(fit, "vif")
    terms, first = _terms(fit), int(fit.design.terms.intercept)
    _refuse_aliased(fit, "vif")
    if len(terms) < 2:
        raise DataError("vif needs a model with at least two terms.")
    # Below the intercept's row, the triangle is that of the centred columns.
    centred, inverse = fit.solution.root[first:], fit.solution.inverse.T
    spans = [fit.design.layout.spans[term] for term in terms]
    halves = [_log_volume(centred[:, span]) + _log_volume(inverse[:, span]) for span in spans]
    factors, df = np.exp(2 * np.array(halves)), np.array([len(span) for span in spans])
    columns = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}
    return pd.DataFrame(columns, index=list(map(_label, terms)))


def classical(fit: Fit, verb: str) -> ClassicalFit:
    if not isinstance(fit, Fit):
        raise TypeError(f"{verb} takes a fit, such as lm() returns, not {type(fit).__name__}.")
    if not isinstance(fit, ClassicalFit):
        raise fit.not_applicable(verb)
    return fit


def information(size: int, rss: Any, rank: Any, k: float) -> Any:
    """The AIC of R's `step` and `drop1`, which differs from `AIC` by a constant."""
    with np.errstate(divide="ignore"):
        return size * np.log(rss / size) + k * rank


def _terms(fit: Fit) -> list[CodedTerm]:
    return [term for term in fit.design.layout.spans if term]


def _label(term: CodedTerm) -> str:
    return ":".join(label for label, _ in term) or "(Intercept)"


def _containing(term: CodedTerm, terms: list[CodedTerm]) -> list[CodedTerm]:
    labels = dict(term).keys()
    return [other for other in terms if len(other) > len(term) and labels < dict(other).keys()]


def _without(layout: Layout, terms: list[CodedTerm]) -> list[int]:
    return layout.columns_of([term for term in layout.spans if term not in terms])


def _log_volume(columns: Array) -> float:
    return float(np.log(abs(householder(columns.T.copy()).diagonal())).sum())


def _refuse_aliased(fit: ClassicalFit, what: str) -> None:
    if fit.rank < fit.design.layout.width:
        names = ", ".join(fit.coef.index[fit.coef.isna()][:5])
        raise DataError(f"{what} is undefined with aliased coefficients ({names}). Drop a term.")


def _f_tests(fit: ClassicalFit, losses: Array, df: Array) -> tuple[Array, Array]:
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.where(abs(df) > 0, losses / df / np.float64(fit.trusted_dispersion), _NAN)
    values[values < 0] = _NAN
    return values, scipy.special.fdtrc(abs(df), fit.df_residual, values)


def _chi_square(statistics: Array, df: Array) -> Array:
    is_test = (abs(df) > 0) & (statistics * df >= 0)
    return np.where(is_test, scipy.special.chdtrc(abs(df), abs(statistics)), _NAN)


def _deviance_tests(fit: ClassicalFit, losses: Array, df: Array) -> dict[str, Array]:
    if fit.estimates_dispersion:
        return dict(zip(["F", "Pr(>F)"], _f_tests(fit, losses, df)))
    return {"Pr(>Chi)": _chi_square(losses, df)}


def _variance_table(fit: ClassicalFit, names: list[str], losses: Array, df: Array) -> pd.DataFrame:
    values, p_values = _f_tests(fit, losses, df)
    sums, df = np.append(losses, fit.deviance), np.append(df, fit.df_residual).astype(int)
    columns = {"Df": df, "Sum Sq": sums, "Mean Sq": sums / np.where(df > 0, df, _NAN)}
    columns |= {"F value": np.append(values, _NAN), "Pr(>F)": np.append(p_values, _NAN)}
    return pd.DataFrame(columns, index=[*names, "Residuals"])


def _sequential(fit: ClassicalFit) -> pd.DataFrame:
    names, losses, df = [], [], []
    for term in _terms(fit):
        span = fit.design.layout.spans[term]
        effects = fit.solution.effects[
            slice(*np.searchsorted(fit.solution.kept, [span.start, span.stop]))
        ]
        if len(effects):  # As in R, a wholly aliased term has no row.
            names.append(_label(term))
            losses.append(effects @ effects)
            df.append(len(effects))
    return _variance_table(fit, names, np.array(losses), np.array(df))


def _sequential_deviance(fit: GeneralizedFit) -> pd.DataFrame:
    terms = _terms(fit)
    smaller = fit.deviances([list(range(fit.design.layout.spans[t].stop)) for t in terms[:-1]])
    ends = [(fit.null_deviance, fit.nobs - fit.df_null)], [(fit.deviance, fit.rank)] * bool(terms)
    deviances, ranks = np.array(ends[0] + smaller + ends[1]).T
    df, losses = np.diff(ranks, prepend=_NAN), np.maximum(-np.diff(deviances, prepend=_NAN), 0)
    columns = {"Df": df, "Deviance": losses, "Resid. Df": (fit.nobs - ranks).astype(int)}
    columns |= {"Resid. Dev": deviances} | _deviance_tests(fit, losses, df)
    return pd.DataFrame(columns, index=["NULL", *map(_label, terms)])


def _after_the_rest(fit: ClassicalFit) -> dict[str, tuple[float, int]]:
    layout, terms = fit.design.layout, _terms(fit)
    above = {term: _containing(term, terms) for term in terms}
    models = [_without(layout, above[term] + own) for term in terms for own in ([term], [])]
    distinct = list(dict.fromkeys(map(tuple, models)))
    found = dict(zip(distinct, fit.deviances(list(map(list, distinct)))))
    pairs = [found[tuple(model)] for model in models]
    return {
        _label(term): (max(without[0] - with_term[0], 0), with_term[1] - without[1])
        for term, without, with_term in zip(terms, pairs[::2], pairs[1::2])
    }


def _on_marginal_means(fit: ClassicalFit) -> dict[str, tuple[float, int]]:
    """Test each term's effect averaged evenly over the factors that it does not hold."""
    _refuse_aliased(fit, "a type 3 test")
    layout, solution, tests = fit.design.layout, fit.solution, {}
    for term in layout.spans:
        blocks = {other: _averaged(fit.design, term, other) for other in layout.spans}
        hypothesis = np.zeros((len(blocks[term]), layout.width))  # type: ignore[arg-type]
        for other, block in blocks.items():
            if block is not None:
                hypothesis[:, layout.spans[other]] = block
        if len(hypothesis) > len(layout.spans[term]):  # Fewer contrasts than the levels allow.
            hypothesis = np.linalg.pinv(hypothesis[:, layout.spans[term]]) @ hypothesis
        loss = solution.lost_under(hypothesis @ solution.inverse, hypothesis @ fit.estimates)
        tests[_label(term)] = loss, len(hypothesis)
    return tests


def _averaged(design: Design, term: CodedTerm, other: CodedTerm) -> Array | None:
    """What the columns of `other` add to the effect of `term`, if anything."""
    layout, mine, theirs = design.layout, dict(term), dict(other)
    if any(label not in layout.levels for label in mine.keys() ^ theirs.keys()):
        return None
    if any(not full and label not in theirs for label, full in term):
        return None  # Differences between levels cancel whatever does not depend on them.
    pieces: list[Array] = [np.ones((1, 1))]
    for label in [name for name in design.terms.variables if name in mine or name in theirs]:
        if label not in layout.levels:
            pieces.append(np.eye(len(layout.suffixes((label, False)))))
            continue
        levels = layout.levels[label]
        coding = np.ones((len(levels.names), 1))
        if label in theirs:
            every = np.arange(len(levels.names))
            coding = levels.dense(layout.codings[label, theirs[label]], every, False).T * 1.0
        if label not in mine:
            coding = coding.mean(axis=0, keepdims=True)
        pieces.append(coding if mine.get(label, True) else coding[1:] - coding[0])
    return reduce(lambda fast, slow: np.kron(slow, fast), pieces)


def _nested(fits: list[ClassicalFit]) -> pd.DataFrame:
    for fit in fits[1:]:
        _check_comparable(fits[0], fit)
    residual_df = np.array([fit.df_residual for fit in fits])
    deviances = np.array([fit.deviance for fit in fits])
    df, losses = -np.diff(residual_df, prepend=_NAN), -np.diff(deviances, prepend=_NAN)
    is_glm = isinstance(fits[0], GeneralizedFit)
    names = (
        ["Resid. Df", "Resid. Dev", "Df", "Deviance"]
        if is_glm
        else ["Res.Df", "RSS", "Df", "Sum of Sq"]
    )
    tests = _deviance_tests(fits[int(residual_df.argmin())], losses, df)
    columns = dict(zip(names, [residual_df, deviances, df, losses])) | tests
    return pd.DataFrame(columns, index=range(1, len(fits) + 1))


def _check_comparable(first: ClassicalFit, other: ClassicalFit) -> None:
    kinds = [
        (f.design.response_label, f.spec.method.name, f.spec.method.arguments())
        for f in (first, other)
    ]
    if kinds[0] != kinds[1]:
        raise DataError("anova compares fits of one response, family and link; these differ.")
    is_same = first.nobs == other.nobs and np.allclose(first.weights, other.weights, 1e-9, 1e-9)
    if is_same and first.design.terms.offsets == other.design.terms.offsets:
        if isinstance(first, GeneralizedFit) and isinstance(other, GeneralizedFit):
            totals = [
                first.null_deviance,
                other.null_deviance if first.df_null == other.df_null else first.null_deviance,
            ]
        else:
            totals = [column_norms(fit.solution.triangle.root[:, -1:])[0] for fit in (first, other)]
        is_same = bool(np.isclose(totals[0], totals[1], rtol=1e-9, atol=0))
    if is_same and isinstance(first.rows, Table) and isinstance(other.rows, Table):
        mine, theirs = _responses(first), _responses(other)
        if mine.index.is_unique and theirs.index.is_unique and not mine.index.equals(theirs.index):
            theirs = theirs.reindex(mine.index)
        is_same = mine.equals(theirs)
    if not is_same:
        raise DataError(
            f"these models were fitted to different rows or weights ({first.nobs:,} and "
            f"{other.nobs:,} rows). Fit both to the rows that are complete for both."
        )


def _responses(fit: ClassicalFit) -> "pd.Series[float]":
    """Of the rows that count, under their labels."""
    index, (y, weights) = fit.per_row("anova", fit.observed)
    responses: pd.Series[float] = pd.Series(y[weights > 0], index=index[weights > 0])
    return responses
