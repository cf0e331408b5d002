"""The reference grid of marginal means, and the model matrix averaged over it."""

import math
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.block import Block
from regress.design.design import Design
from regress.errors import DataError
from regress.inference.reference import (
    Settings,
)
from regress.limits import MAX_EFFECTS
from regress.transforms.variables import ModelFrame

_MOST_GRID_NUMBERS = 2**28


class _Term(NamedTuple):
    labels: tuple[str, ...]  # Those of its variables.
    columns: range


def cell_labels(settings: list[Settings], as_text: bool = False) -> dict[str, Array]:
    """Under each factor's heading, its level in each cell of the grid of these factors."""
    return {
        each.heading: (np.array(each.names) if as_text else each.labels)[at]
        for each, at in zip(settings, _positions(settings))
    }


def averaged_rows(
    design: Design, grid: dict[str, Settings], held: dict[str, Any], focal: list[Settings]
) -> Array:
    """For each cell of the `focal` factors, the columns and the offset, averaged over the others.

    `grid` has the levels of every factor, and `held` the one value of every number.
    """
    layout, count = design.layout, _cell_count(focal)
    rows = np.empty((count, layout.width + 1))
    # A term depends only on its own factors, so it is averaged over a grid of just those.
    for others, terms in _terms_by_other_factors(design, grid, focal).items():
        crossed = [*focal, *(grid[name] for name in others)]
        size = _cell_count(crossed)
        if count > MAX_EFFECTS or size * layout.width > _MOST_GRID_NUMBERS:
            raise DataError(f"the grid for these means has {size:,} cells, which is too many.")
        frame = _grid_frame(design, grid, held, crossed)
        with np.errstate(all="ignore"):
            offset = np.zeros(size) + design.offset(frame)
            matrix = design.encode(frame)[0].beside(offset).to_array()
        codes = layout.codes(frame)
        for labels, columns in terms:
            own = matrix[columns.start : columns.stop]
            for label in set(labels) & set(codes):
                # A cell whose level is missing, or was not among the training rows, is empty.
                is_empty = (codes[label] < 0) | (codes[label] == len(layout.levels[label].names))
                own[:, is_empty] = np.nan
            rows[:, columns] = own.reshape(len(columns), -1, count).mean(axis=1).T
    return rows


def _terms_by_other_factors(
    design: Design, grid: dict[str, Settings], focal: list[Settings]
) -> dict[tuple[str, ...], list[_Term]]:
    """The terms, gathered by the factors that they use besides the focal ones."""
    layout, expressions = design.layout, design.predictors.expressions
    terms = [_Term(tuple(label for label, _ in term), span) for term, span in layout.spans.items()]
    # The offsets count as one more term, whose column follows all the others.
    terms.append(_Term(tuple(design.formula.offsets), range(layout.width, layout.width + 1)))
    focal_names = {each.name for each in focal}
    gathered: dict[tuple[str, ...], list[_Term]] = {}
    for term in terms:
        used = {
            name
            for label in term.labels
            for name in expressions[label].columns(with_statistics=False)
        }
        others = tuple(name for name in grid if name in used - focal_names)
        gathered.setdefault(others, []).append(term)
    return gathered


def _grid_frame(
    design: Design, grid: dict[str, Settings], held: dict[str, Any], crossed: list[Settings]
) -> ModelFrame:
    """A row for each cell of the `crossed` factors. Any other factor is at its first level."""
    size = _cell_count(crossed)
    positions = dict(zip([each.name for each in crossed], _positions(crossed)))
    first = np.zeros(size, np.intp)
    columns = {name: value[first] for name, value in held.items()}
    # A variable such as cut(x, 3) is set to its own levels, and is not computed from its column.
    set_directly = {}
    for name, settings in grid.items():
        values = settings.values[positions.get(name, first)]
        if settings.label is None:
            columns[name] = values
        else:
            set_directly[settings.label] = values
    variables, block = design.predictors, Block(columns, size, 0, list)
    computed = variables.only(label for label in variables.expressions if label not in set_directly)
    return ModelFrame(computed.evaluate(block) | set_directly, size, None, block)


def _cell_count(settings: list[Settings]) -> int:
    return math.prod(len(each.names) for each in settings)


def _positions(settings: list[Settings]) -> Array:
    """Every combination of the settings, a row for each of them. The first changes fastest."""
    sizes = [len(each.names) for each in settings]
    return np.indices(sizes[::-1]).reshape(len(sizes), math.prod(sizes))[::-1]
