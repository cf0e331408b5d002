"""Training rows for a solver that reads them hundreds of times."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from regress.data.block import Block
from regress.data.passes import Pass, Plan, Result, ask, run_plan, through
from regress.data.threads import fold_in_threads
from regress.design.model_data import ModelData
from regress.transforms.variables import ModelFrame

Piece = TypeVar("Piece")
_MOST_HELD_NUMBERS = 2**25  # 256 MB
_NUMBERS_IN_CACHE = 400_000


class HeldRows(Generic[Piece]):
    """Runs plans whose blocks are what `convert` makes of model frames, `width` numbers a row.

    Those are made once and kept if they are small enough. Otherwise each pass makes them again.
    """

    def __init__(self, data: ModelData, convert: Callable[[ModelFrame], Piece], width: int) -> None:
        self._data, self._convert, self._width = data, convert, width
        self.pieces: list[Piece] = []
        if data.counts.complete * width <= _MOST_HELD_NUMBERS:
            self.pieces = data.training_rows().run(ask(self._cut, list.__add__, width))

    def run(self, plan: Plan[Result]) -> Result:
        if not self.pieces:
            return self._data.run(through(self._convert, plan, self._width))
        return run_plan(plan, self._serve)

    def _cut(self, block: Block) -> list[Piece]:
        step = max(_NUMBERS_IN_CACHE // self._width, 2000)
        frames = (
            self._data.to_frame(block.slice(at, at + step)) for at in range(0, block.size, step)
        )
        return [self._convert(frame) for frame in frames if frame.size]

    def _serve(self, request: Pass) -> Any:
        if len(self.pieces) == 1 or request.merge is None:
            return request.summarise(self.pieces[0])
        return fold_in_threads(request.summarise, request.merge, self.pieces, len(self.pieces))
