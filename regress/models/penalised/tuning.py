"""Choosing a penalty by cross-validation."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regress.data.block import Block
from regress.data.columns import Column, Factor
from regress.data.parts import count_groups
from regress.design.model_data import ModelData
from regress.design.time_parts import choose_folds, refuse_leak
from regress.errors import DataError
from regress.models.penalised.loss import HeldOut
from regress.transforms.lag_reach import lags_of_response
from regress.transforms.values import Basis
from regress.transforms.variables import Variables

RULES = {"cv": "the least error in", "1se": "the one-standard-error rule in"}


class Tuning(NamedTuple):
    """The cross-validated error at each penalty of the path. For least squares it is the MSE."""

    folds: int
    errors: list[float]
    standard_errors: list[float]

    @staticmethod
    def of(folds: list[HeldOut]) -> "Tuning":
        if len(folds) < 2:
            raise DataError(
                "too few complete rows, or too few of some class, to choose a penalty. "
                "Give it as a number."
            )
        weights, errors = map(np.array, zip(*folds))
        means = np.average(errors, axis=0, weights=weights)
        variances = np.average((errors - means) ** 2, axis=0, weights=weights) / (len(folds) - 1)
        return Tuning(len(folds), means.tolist(), np.sqrt(variances).tolist())

    def choice(self, rule: str) -> int:
        best = int(np.argmin(self.errors))
        allowed = self.errors[best] + (self.standard_errors[best] if rule == "1se" else 0)
        return int(np.argmax(np.array(self.errors) <= allowed * (1 + 1e-12)))


def in_folds(
    data: ModelData, folds: int | str, seed: int, groups: str | None, is_of_classes: bool
) -> ModelData:
    """The rows in folds, which go by a column, by time, by groups, by class or at random."""
    rows, timing, strata = data.training_rows(), data.options.timing, None
    variables, response = data.design.variables, data.design.formula.response_label
    if not isinstance(folds, str):
        if groups is None and timing is None and data.groups is not None:
            groups = data.groups if count_groups(rows, data.groups) > 1 else None
        if groups is not None:
            folds = max(min(folds, count_groups(rows, groups)), min(folds, 2))
        elif timing is None and is_of_classes:
            strata = partial(_classes, variables.only([response]), response)
    # Whole series can be held out instead of later times.
    order = None if timing and timing.is_unit(groups) else timing
    rows, scheme, _ = choose_folds(rows, folds, seed, groups, order, strata, may_be_fewer=True)
    if order and not (scheme.is_forward or order.is_unit(folds)):
        refuse_leak(lags_of_response(variables, response))
    return replace(data, rows=rows, folds=scheme)


def _classes(variables: Variables, response: str, block: Block) -> Column:
    value = variables.evaluate(block)[response]
    if isinstance(value, Basis):  # Counts of successes and failures go with the larger.
        return np.asarray(np.sign(value.columns[0] - value.columns[-1]), np.float64)
    return value if isinstance(value, Factor) else np.rint(np.asarray(value))
