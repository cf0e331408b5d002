"""Keeping the model frame of a small table, as R does, so that each verb need not evaluate it."""

from typing import NamedTuple

from regress.arrays import Array
from regress.data.block import Block, Rows
from regress.data.table import Table
from regress.transforms.variables import ModelFrame, Variables


class KeptFrame(NamedTuple):
    """It travels with the table, and so is gone from any copy of a fit that has no rows."""

    variables: Variables
    positions: Array | None  # The table's rows in use.
    frame: ModelFrame

    def of(self, block: Block) -> ModelFrame:
        """The block may have gained columns, such as those of clusters."""
        if block.size != self.frame.block.size:
            return self.variables.frame(block)
        return self.frame._replace(block=self.variables.conform(block))


def is_worth_keeping(rows: Rows) -> bool:
    return isinstance(rows, Table) and rows.is_light


def with_frame_kept(rows: Rows, variables: Variables, frame: ModelFrame) -> Rows:
    assert isinstance(rows, Table)
    return rows.with_note(KeptFrame(variables, rows.kept, frame))


def kept_frame(rows: Rows | None, variables: Variables) -> KeptFrame | None:
    """The frame that these very rows and variables gave, if it was kept."""
    if not (isinstance(rows, Table) and isinstance(kept := rows.note, KeptFrame)):
        return None
    return kept if kept.variables is variables and kept.positions is rows.kept else None
