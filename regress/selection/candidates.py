"""The models of a comparison, whether they were given as formulas or as fits."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.data.table import Table
from regress.design.offsets import term_for
from regress.design.options import Options
from regress.errors import DataError, FormulaError
from regress.formula.parser import formula_text
from regress.formula.terms import Formula, read_formula
from regress.models.estimator import Estimator
from regress.models.fit import Fit
from regress.models.glm.estimator import MaximumLikelihood
from regress.models.glm.families import resolve
from regress.models.linear.estimator import LeastSquares
from regress.models.multinom.estimator import Multinomial
from regress.models.outside import Outside, is_outside
from regress.models.template import Template


class Candidate(NamedTuple):
    name: Hashable
    formula: Formula
    estimator: Estimator[Fit]
    options: Options


def read_candidates(
    models: Any, columns: Sequence[str], options: Options, family: str | None
) -> list[Candidate]:
    """`.` stands for the `columns`. A bare formula gets the `options` and the `family`."""
    is_one = isinstance(models, str | Fit | Template) or _is_pair(models) or is_outside(models)
    if is_one or type(models).__module__.startswith("formulaic."):
        models = [models]
    named = models.items() if isinstance(models, Mapping) else [(None, each) for each in models]
    candidates, for_formulas = [], _estimator_of(family)
    for name, model in named:
        if isinstance(model, Fit):
            formula, estimator = model._design.formula, model._estimator
            label, own = estimator.label(formula.source), _options_of_fit(model, options)
        elif isinstance(model, Template):
            estimator, own = model._estimator, _options_of_template(model, options, columns)
            estimator = estimator.with_default_family(family) if family else estimator
            for_dot = [each for each in columns if each not in estimator.reserved_columns]
            formula = read_formula(model._formula, for_dot, own.offset)
            label = estimator.label(model._formula)
        elif _is_pair(model):
            text, estimator, own = formula_text(model[0]), Outside.of(model[1]), options
            label, formula = estimator.label(text), read_formula(text, columns, options.offset)
            if formula.offsets:
                raise FormulaError(
                    f"{label!r} has an offset, which an outside estimator cannot take."
                )
        elif is_outside(model):
            raise TypeError(
                'an estimator needs a formula, as in ("y ~ .", RandomForestRegressor()).'
            )
        else:
            label, estimator, own = formula_text(model), for_formulas, options
            formula = read_formula(label, columns, options.offset)
        candidates.append(Candidate(label if name is None else name, formula, estimator, own))
    _check_comparable(candidates)
    return candidates


def _is_pair(model: object) -> bool:
    return isinstance(model, tuple) and len(model) == 2 and is_outside(model[1])


def _estimator_of(family: str | None) -> Estimator[Fit]:
    if family is None:
        return LeastSquares()
    return Multinomial() if family == "multinomial" else MaximumLikelihood(*resolve(family, None))


def _options_of_fit(fit: Fit, given: Options) -> Options:
    fit._data.options.refuse_marks()
    rows = fit._data.rows
    options = fit._data.options.labelled_by(rows.given_index if isinstance(rows, Table) else None)
    return _with_weights_and_time(options, given)


def _options_of_template(template: Template, given: Options, columns: Sequence[str]) -> Options:
    """What a template leaves unsaid, it takes from the comparison."""
    own = template._options
    return replace(
        _with_weights_and_time(own, given),
        subset=_own_or_given("subset", own.subset, given.subset),
        env={**given.env, **own.env},
        missing=given.missing if own.missing == "drop" else own.missing,
        offset=term_for(template._offset, columns) if template._offset else given.offset,
    )


def _with_weights_and_time(own: Options, given: Options) -> Options:
    weights = _own_or_given("weights", own.weights, given.weights)
    covariance = own.covariance.without_values()
    return replace(own, weights=weights, timing=own.timing or given.timing, covariance=covariance)


def _own_or_given(name: str, own: Any, given: Any) -> Any:
    if own is not None and given is not None and not _is_same(given, own):
        raise DataError(f"a model has different {name} from those given as {name}=.")
    return given if own is None else own


def _check_comparable(candidates: list[Candidate]) -> None:
    if not candidates:
        raise ValueError("there are no models to compare.")
    names = [candidate.name for candidate in candidates]
    if len(set(names)) < len(names):
        raise ValueError(
            f"two models are named {max(names, key=names.count)!r}. Pass a dict to name them."
        )
    if any(each.estimator.is_multiclass for each in candidates):
        for each in candidates:
            if each.estimator.default_metric != "log_loss":
                raise DataError(
                    f"{each.name!r} predicts a number, and other models predict classes. "
                    'For formulas, pass family="binomial" or "multinomial".'
                )
    for option in ("weights", "subset"):
        first, *others = (getattr(candidate.options, option) for candidate in candidates)
        if not (
            all(_is_same(first, other) for other in others) and means_the_same(first, candidates)
        ):
            raise DataError(
                f"these models have different {option}, so their errors cannot be compared. "
                f"Give every model the same {option}."
            )


def _is_same(left: Any, right: Any) -> bool:
    """Whether two models' weights, or their subsets, are the same expression or the same values."""
    if isinstance(left, str | None) or isinstance(right, str | None):
        return type(left) is type(right) and left == right
    return left is right or pd.Series(left).astype(float).equals(pd.Series(right).astype(float))


def means_the_same(expression: object, candidates: list[Candidate]) -> bool:
    """Whether an expression takes the same things from every model's `env`."""
    first, *others = (candidate.options.env_named_in(expression) for candidate in candidates)
    return all(
        other.keys() == first.keys() and all(np.array_equal(other[n], first[n]) for n in first)
        for other in others
    )


def batches_of(candidates: list[Candidate]) -> list[list[int]]:
    """The indexes of the models, gathered into those that can be prepared and fitted together."""
    batches: dict[Hashable, list[int]] = {}
    for index, (_, formula, estimator, options) in enumerate(candidates):
        env = [(name, id(value)) for name, value in options.env.items()]
        key: Hashable = (
            estimator,
            formula.response_label,
            *formula.offsets,
            *options.contrasts.items(),
            *env,
        )
        key = key, options.missing, options.timing, options.covariance
        batches.setdefault(index if formula.history or formula.has_bars else key, []).append(index)
    return list(batches.values())
