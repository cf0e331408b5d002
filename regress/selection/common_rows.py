"""The rows that every model of a comparison can use."""

from dataclasses import replace
from functools import partial

import numpy as np

from regress.arrays import Array
from regress.data.block import Block, Rows
from regress.data.columns import Column
from regress.data.passes import together
from regress.data.table import Table
from regress.design.checks import check_complete_rows
from regress.design.prepare import bind_variables
from regress.design.time_parts import refuse_leak
from regress.errors import DataError
from regress.selection.candidates import Candidate, batches_of
from regress.transforms.lag_reach import lags_of_response
from regress.transforms.values import Basis
from regress.transforms.variables import Variables


class CommonRows:
    """Takes the subset, adds the weights, and drops the rows that any model lacks a value for."""

    def __init__(self, candidates: list[Candidate], rows: Rows) -> None:
        self.options = candidates[0].options  # All the models have the same subset and weights.
        self.candidates = candidates
        self.failures: dict[int, Exception] = {}  # Of the models that cannot learn their terms.
        self.variables: list[Variables] = []
        for indexes in batches_of(candidates):
            # A stepwise search needs rows that have its whole scope.
            formulas = [candidates[index].formula.scope() for index in indexes]
            self.variables.append(bind_variables(formulas, rows, candidates[indexes[0]].options))
        self.columns = list(dict.fromkeys(n for each in self.variables for n in each.columns()))
        self.responses = [
            candidates[indexes[0]].formula.response_label for indexes in batches_of(candidates)
        ]
        timings = {each.timing for each in self.variables if each.looks_back}
        if len(timings) > 1:
            raise DataError("these models have lags by different time= or unit=. Make them agree.")
        self.timing = timings.pop() if timings else None  # That of the lags, if there are any.

    @property
    def lags_of_response(self) -> list[str]:
        pairs = zip(self.variables, self.responses)
        return [label for each, response in pairs for label in lags_of_response(each, response)]

    def refuse_leak(self, forward_in: str | None, kept_whole: object) -> None:
        """Lags of the response need parts that go forward in their time, or keep units whole."""
        if self.timing and self.timing.time != forward_in and not self.timing.is_unit(kept_whole):
            refuse_leak(self.lags_of_response)

    def select(self, rows: Rows) -> Rows:
        return (self.timing.attach(rows) if self.timing else rows).select(self.columns)

    def within_subset(self, rows: Rows) -> Rows:
        """Take the subset before the rows are cut into folds, and not afterwards."""
        rows, self.options = self.options.apply_subset(rows), replace(self.options, subset=None)
        return rows

    def of(self, sources: list[Rows], training: Rows) -> list[Rows]:
        """Whether a term is missing can depend on its statistics, which come from `training`."""
        self.sources = [self.options.apply(rows, training) for rows in sources]
        self.count = sum(rows.count() for rows in self.sources)
        if isinstance(self.options.subset, str):
            training = self.options.apply_subset(training)
        training = training.select(self.columns)
        plans = {at: variables.learned() for at, variables in enumerate(self.variables)}
        try:
            self.variables = list(training.run(together(plans)).values())
        except DataError:
            self.variables = self._learned_one_by_one(training)
        is_complete = partial(_complete_for_all, self.variables)
        common = [rows.select(self.columns).where(is_complete) for rows in self.sources]
        if not common[0].size_hint():
            check_complete_rows(0, self.sources[0].count(), self.variables, self.sources[0])
        return common

    def response(self, rows: Table) -> Column:
        """The first model's response, with any statistic in it learned from all these rows."""
        label = self.responses[0]
        variables = rows.run(self.variables[0].only([label]).learned())
        value = variables.evaluate(rows.block(0, rows.size))[label]
        return np.sign(value.columns[0] - value.columns[-1]) if isinstance(value, Basis) else value

    def _learned_one_by_one(self, training: Rows) -> list[Variables]:
        learned = []
        for index, (_, formula, _, options) in enumerate(self.candidates):
            try:
                learned.append(
                    training.run(bind_variables([formula.scope()], training, options).learned())
                )
            except DataError as error:
                self.failures[index] = error
        if not learned:
            raise self.failures[0] from None
        return learned

    def dropped(self, complete: int) -> int:
        """How many rows were dropped, with a warning if that is most of them."""
        check_complete_rows(complete, self.count, self.variables, self.sources[0])
        return self.count - complete


def _complete_for_all(variables: list[Variables], block: Block) -> Array:
    return np.asarray(np.logical_and.reduce([each.complete(block) for each in variables]))
