"""`ModelData`: a learned design together with its training rows. It is all an estimator gets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import Block, Rows
from regress.data.levels import LevelCounts
from regress.data.parts import NO_FOLDS, Folds
from regress.data.passes import Plan, Result, through
from regress.data.sources import in_memory
from regress.data.table import Table
from regress.design.counts import RowCounts
from regress.design.design import Design
from regress.design.kept_frame import kept_frame
from regress.design.options import Options
from regress.errors import DataError
from regress.formula.terms import Formula
from regress.transforms.variables import ModelFrame

# Makes the plan of an estimator's first pass over the model frames.
FirstPass = Callable[["ModelData"], Plan[Any]]


@dataclass(frozen=True)
class ModelData:
    """Where a method takes a `purpose`, that names the work in an error message."""

    design: Design
    options: Options
    counts: RowCounts
    rows: Rows | None  # After the subset, and with the weights. A loaded fit has none.
    classes: LevelCounts | None = None  # The levels of the response, if it is a factor.
    folds: Folds = NO_FOLDS  # Those that the rows have been assigned to.
    groups: str | None = None  # The column, in blocks, of the groups that a comparison keeps whole.
    # The result of the estimator's first pass, if `prepare` ran that while counting the rows.
    finished: Mapping[FirstPass, Any] = field(default_factory=dict)

    def run(self, plan: Plan[Result]) -> Result:
        """Run a plan whose blocks are the model frames of the training rows."""
        width = self.design.with_instruments.work_width
        return self.training_rows().run(through(self.to_frame, plan, width))

    def run_first(self, first_pass: Callable[["ModelData"], Plan[Result]]) -> Result:
        """Run an estimator's first pass, unless `prepare` ran it while counting the rows."""
        if first_pass not in self.finished:
            return self.run(first_pass(self))
        result: Result = self.finished[first_pass]
        return result

    @property
    def to_frame(self) -> Callable[[Block], ModelFrame]:
        variables = self.design.variables
        if kept := kept_frame(self.rows, variables):
            return kept.of
        return variables.frame if self.counts.dropped else variables.known_complete

    def by_codes(self) -> "ModelData":
        """For passes that need only the codes of the absorbed effects, if the rows carry those."""
        rows, design = self.rows, self.design
        if not isinstance(rows, Table) or design.effects[0].column not in rows.added:
            return self
        if self.counts.dropped:  # The identifiers then still say which rows are complete.
            return self
        labels = design.formula.effect_labels
        variables = design.variables.only(
            k for k in design.variables.expressions if k not in labels
        )
        design = replace(design, variables=variables)
        return replace(self, design=design, rows=rows.select(variables.columns()))

    def for_each_row(
        self, compute: Callable[[ModelFrame], Array], purpose: str
    ) -> tuple["pd.Index[Any]", Array]:
        """The index of the complete rows, and what `compute` gives along its last axis for them."""
        table, to_frame = self.table(purpose), self.to_frame

        def work(block: Block) -> tuple[Array, Array]:
            frame = to_frame(block)
            return frame.mask(), compute(frame)

        masks, values = zip(*table.map(work, self.design.layout.work_width))
        index = table.index[np.concatenate(masks)] if self.counts.dropped else table.index
        return index, np.concatenate(values, axis=-1)

    def training_rows(self, purpose: str = "this") -> Rows:
        if self.rows is None:
            raise DataError(
                f"{purpose} needs the training rows, and a loaded fit does not hold them. "
                "Fit again with fit.update(data=...), or call predict on the data."
            )
        return self.rows

    def with_rows_checked(self, purpose: str) -> "ModelData":
        """For use after the fit has returned: the rows must be there, and be what they were."""
        if isinstance(rows := self.training_rows(purpose), Table):
            rows.check_unchanged()
        return self

    def table(self, purpose: str) -> Table:
        instead = "predict() streams its result; or fit to a part that fits in memory."
        return in_memory(self.with_rows_checked(purpose).training_rows(), purpose, instead)

    def complete_table(self, purpose: str) -> Table:
        table = self.table(purpose)
        to_frame = self.to_frame
        return table.where(lambda block: to_frame(block).mask()) if self.counts.dropped else table

    def only(self, formula: Formula) -> "ModelData":
        """The same rows, for one of the formulas that the design was prepared for."""
        options = self.options.for_formula(formula)
        return replace(
            self, design=self.design.only(formula), options=options, folds=NO_FOLDS, finished={}
        )
