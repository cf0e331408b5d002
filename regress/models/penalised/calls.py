"""`ridge`, `lasso` and `elastic_net`."""

from collections.abc import Mapping, Sequence
from typing import Any

from regress.design.options import Options
from regress.errors import checks_keywords, import_extra
from regress.models.fit import fit_model
from regress.models.penalised.estimator import ElasticNet, Lasso, Ridge
from regress.models.penalised.fit import PenalisedFit


@checks_keywords
def ridge(
    formula: Any,
    data: Any = None,
    penalty: float | str | Sequence[float] = "cv",
    *,
    family: str | None = None,
    folds: int | str = 10,
    seed: int = 0,
    standardize: bool = True,
    groups: str | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> PenalisedFit:
    """Minimise the mean loss + penalty * sum(b^2) / 2, over standardised columns.

    Parameters
    ----------
    formula, data
        As for `lm`.
    penalty : float, list, "cv" or "1se"
        A number, or a list from which cross-validation chooses. "cv" chooses from a wide range,
        and "1se" takes the largest that is within a standard error of that choice.
    family : {"gaussian", "binomial", "poisson", "multinomial"}, default "gaussian"
        The loss is half the squared error, or minus the log-likelihood.
    folds : int or str, default 10
        The number of folds, or the name of a column of fold labels. With `time`, the folds go
        forward in time. Otherwise each has every class in proportion.
    seed : int, default 0
        Sets which rows go into each fold.
    standardize : bool, default True
        False penalises the columns in their own units, which suits embeddings and spectra.
    groups : str, optional
        A column whose groups each stay in one fold.
    weights, subset, offset, missing, time, unit, contrasts, env
        As for `lm`.

    Returns
    -------
    PenalisedFit
        Its coefficients are in the original units.

    Examples
    --------
    >>> round(float(ridge("price ~ livingArea + age", houses, penalty=1).coef["livingArea"]), 1)
    55.7
    """
    estimator = Ridge(penalty, folds, seed, standardize, family, groups)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit)
    return fit_model(estimator, formula, data, options, offset)


@checks_keywords
def lasso(
    formula: Any,
    data: Any = None,
    penalty: float | str | Sequence[float] = "cv",
    *,
    family: str | None = None,
    folds: int | str = 10,
    seed: int = 0,
    standardize: bool = True,
    groups: str | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> PenalisedFit:
    """Minimise the mean loss + penalty * sum(|b|), over standardised columns, as glmnet does.

    Parameters
    ----------
    formula, data, penalty, folds, seed, standardize, groups
        As for `ridge`. This function needs the `lasso` extra.
    family : {"gaussian", "binomial", "poisson"}, default "gaussian"
        The loss is half the squared error, or minus the log-likelihood.
    weights, subset, offset, missing, time, unit, contrasts, env
        As for `lm`.

    Returns
    -------
    PenalisedFit
        Its coefficients are in the original units, and some are exactly zero.

    Examples
    --------
    >>> int((lasso("price ~ .", houses, penalty=3000).coef != 0).sum())
    11
    """
    import_extra("sklearn.linear_model", "lasso")
    estimator = Lasso(penalty, folds, seed, standardize, family, groups)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit)
    return fit_model(estimator, formula, data, options, offset)


@checks_keywords
def elastic_net(
    formula: Any,
    data: Any = None,
    penalty: float | str | Sequence[float] = "cv",
    *,
    alpha: float = 0.5,
    family: str | None = None,
    folds: int | str = 10,
    seed: int = 0,
    standardize: bool = True,
    groups: str | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    missing: str = "drop",
    time: str | None = None,
    unit: str | None = None,
    contrasts: Mapping[str, str] | None = None,
    env: Mapping[str, Any] | None = None,
) -> PenalisedFit:
    """Minimise the mean loss + penalty * (alpha * sum(|b|) + (1 - alpha) * sum(b^2) / 2).

    Parameters
    ----------
    formula, data, penalty, family, folds, seed, standardize, groups
        As for `lasso`.
    alpha : float, default 0.5
        From 0, which is `ridge`, to 1, which is `lasso`.
    weights, subset, offset, missing, time, unit, contrasts, env
        As for `lm`.

    Returns
    -------
    PenalisedFit
        Its coefficients are in the original units, and some may be exactly zero.

    Examples
    --------
    >>> fit = elastic_net("centralAir ~ .", houses, penalty=0.05, family="binomial")
    >>> int((fit.coef != 0).sum())
    10
    """
    import_extra("sklearn.linear_model", "lasso")
    estimator = ElasticNet(penalty, folds, seed, standardize, family, groups, alpha)
    options = Options.of(weights, subset, contrasts, env, missing, time, unit)
    return fit_model(estimator, formula, data, options, offset)
