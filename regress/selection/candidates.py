"""The models of a comparison, whether they were given as formulas or as fits."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.data.table import Table
from regress.design.options import Options
from regress.errors import DataError
from regress.formula.parser import formula_text
from regress.formula.terms import Formula, read_formula
from regress.models.estimator import Estimator
from regress.models.fit import Fit
from regress.models.linear import LeastSquares


class Candidate(NamedTuple):
    name: Hashable
    formula: Formula
    estimator: Estimator[Fit]
    options: Options


def read_candidates(models: Any, columns: Sequence[str], options: Options) -> list[Candidate]:
    """`.` stands for the `columns`. A bare formula gets the `options`."""
    if isinstance(models, str | Fit) or type(models).__module__.startswith("formulaic."):
        models = [models]
    named = models.items() if isinstance(models, Mapping) else [(None, each) for each in models]
    candidates = []
    for name, model in named:
        if isinstance(model, Fit):
            formula, estimator = model._design.formula, model._estimator
            text, own = formula.source, _options_of(model, options)
        else:
            text, own = formula_text(model), options
            formula, estimator = read_formula(text + options.offset, columns), LeastSquares()
        name = estimator.label(text) if name is None else name
        candidates.append(Candidate(name, formula, estimator, own))
    _check_comparable(candidates)
    return candidates


def _options_of(fit: Fit, given: Options) -> Options:
    fit._data.options.refuse_marks()
    rows = fit._data.rows
    options = fit._data.options.labelled_by(rows.given_index if isinstance(rows, Table) else None)
    if options.weights is None:
        return replace(options, weights=given.weights)
    if given.weights is not None and not _is_same(given.weights, options.weights):
        raise DataError("a fit has different weights from those given as weights=.")
    return options


def _check_comparable(candidates: list[Candidate]) -> None:
    if not candidates:
        raise ValueError("there are no models to compare.")
    names = [candidate.name for candidate in candidates]
    if len(set(names)) < len(names):
        raise ValueError(
            f"two models are named {max(names, key=names.count)!r}. Pass a dict to name them."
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
        key = key, options.missing, options.timing
        batches.setdefault(index if formula.history else key, []).append(index)
    return list(batches.values())
