"""The rows that every model of a comparison can use."""

from functools import partial

import numpy as np

from regress.arrays import Array
from regress.data.block import Block, Rows
from regress.data.passes import together
from regress.design.checks import check_complete_rows
from regress.design.prepare import bind_variables
from regress.selection.candidates import Candidate, batches_of
from regress.transforms.variables import Variables


class CommonRows:
    """Takes the subset, adds the weights, and drops the rows that any model lacks a value for."""

    def __init__(self, candidates: list[Candidate], rows: Rows) -> None:
        self.options = candidates[0].options  # All the models have the same subset and weights.
        self.variables: list[Variables] = []
        for indexes in batches_of(candidates):
            # A stepwise search needs rows that have its whole scope.
            formulas = [candidates[index].formula.scope() for index in indexes]
            self.variables.append(bind_variables(formulas, rows, candidates[indexes[0]].options))
        self.columns = list(dict.fromkeys(n for each in self.variables for n in each.columns()))

    def of(self, sources: list[Rows], training: Rows) -> list[Rows]:
        """Whether a term is missing can depend on its statistics, which come from `training`."""
        self.sources = [self.options.apply(rows, training) for rows in sources]
        self.count = sum(rows.count() for rows in self.sources)
        if isinstance(self.options.subset, str):
            training = self.options.apply_subset(training)
        plans = {at: variables.learned() for at, variables in enumerate(self.variables)}
        self.variables = list(training.run(together(plans)).values())
        is_complete = partial(_complete_for_all, self.variables)
        common = [rows.select(self.columns).where(is_complete) for rows in self.sources]
        if not common[0].size_hint():
            check_complete_rows(0, self.sources[0].count(), self.variables, self.sources[0])
        return common

    def dropped(self, complete: int) -> int:
        """How many rows were dropped, with a warning if that is most of them."""
        check_complete_rows(complete, self.count, self.variables, self.sources[0])
        return self.count - complete


def _complete_for_all(variables: list[Variables], block: Block) -> Array:
    return np.asarray(np.logical_and.reduce([each.complete(block) for each in variables]))
