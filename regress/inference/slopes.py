"""Average slopes: how the mean moves with one column of the data, averaged over the rows used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.columns import as_factor, is_missing
from regress.data.passes import add_by_key, ask
from regress.design.design import Design
from regress.design.layout import Layout
from regress.design.matrix import Matrix
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.inference.derivatives import derivative, has_jumps_in, is_smooth_in
from regress.inference.estimates import Estimates
from regress.inference.reference import (
    Numbers,
    Response,
    Settings,
    check_predictor,
    describe,
    own_levels,
    two_values,
    users_of,
)
from regress.limits import MAX_EFFECTS
from regress.report.tables import ResultTable
from regress.transforms.expressions import evaluate
from regress.transforms.values import Basis, missing_in
from regress.transforms.variables import ModelFrame


class _Slope(NamedTuple):
    name: str
    step: float
    # For each numeric variable that uses the column: the terms that it is in, and their columns.
    terms: dict[str, tuple[Layout, list[int]]]


def average_slopes(
    data: ModelData,
    estimates: Estimates,
    response: Response,
    names: list[str] | None,
    by: list[str],
    level: float,
) -> pd.DataFrame:
    design, rows = data.design, data.training_rows()
    data = replace(data, rows=rows.select([*rows.selected, *by]))
    effects, notes = _effects(data, names)
    groups = [
        each for each in describe(data, by, as_levels=by).values() if isinstance(each, Settings)
    ]
    labels = [(effect.name, contrast) for effect in effects for contrast in _contrasts(effect)]
    if len(labels) * np.prod([len(each.names) for each in groups], dtype=float) > MAX_EFFECTS:
        raise DataError(
            f"that would be more than {MAX_EFFECTS:,} effects, the limit. "
            "Name fewer variables, or bin by=."
        )
    averager = _Averager(design, np.nan_to_num(estimates.coef), response, effects)
    sums = data.run(ask(partial(averager.sums_by_group, groups), add_by_key))
    cells = sorted(sums)
    # The effects come one after another, each in every group.
    stacked = np.reshape(
        np.stack([sums[cell] for cell in cells], axis=1), (-1, 2 + design.layout.width)
    )
    with np.errstate(invalid="ignore"):
        means = stacked[:, 1:] / stacked[:, :1]
    columns: dict[str, Any] = {
        heading: [label[at] for label in labels for _ in cells]
        for at, heading in enumerate(["term", "contrast"])
    }
    for at, each in enumerate(groups):
        columns[each.heading] = np.tile(each.labels[[cell[at] for cell in cells]], len(labels))
    found = estimates.combined(columns["term"], means[:, 0], means[:, 1:])
    if estimates.description:
        notes.append(f"Standard errors: {estimates.description}")
    title = f"Average effects on the mean of {design.formula.response_label}"
    table = pd.DataFrame(columns | found.table(level), copy=False)
    return ResultTable.of(table, [title, ""], notes)


def _effects(data: ModelData, names: list[str] | None) -> tuple[list[_Slope | Settings], list[str]]:
    """How each column is to be moved, and notes on those that cannot be."""
    design, notes = data.design, []
    for name in names or []:
        check_predictor(design, name)
    in_terms = [
        name
        for name in design.predictors.needed
        if any(label in design.layout.shapes for label in users_of(design, name))
    ]
    effects: list[_Slope | Settings] = []
    for name, found in describe(data, in_terms if names is None else names).items():
        effect = _effect_of(design, name, found)
        if isinstance(effect, str):
            if names is not None:
                raise DataError(f"{name} has no slope, since {effect}.")
            notes.append(f"{name} is left out, since {effect}.")
            continue
        effects.append(effect)
        if isinstance(effect, _Slope) and _leaves_out_jumps(design, effect):
            notes.append(f"The slope of {name} leaves out the jumps in its terms.")
    if not any(map(_contrasts, effects)):
        raise DataError(" ".join(["this fit has no column with a slope.", *notes]))
    return effects, notes


def _effect_of(design: Design, name: str, found: Settings | Numbers) -> _Slope | Settings | str:
    """A column's slope, or the values to set it to, or else the reason why it has neither."""
    users = {label: design.predictors.expressions[label] for label in users_of(design, name)}
    parts = (part for expression in users.values() for part in expression.walk())
    if any(part.function and part.function.looks_back and name in part.columns() for part in parts):
        return "it acts through lags; add up their coefficients with test()"
    if name in design.absorbed_columns:
        return "it is absorbed"
    if isinstance(found, Settings):
        return found
    if found.example.ndim > 1:
        return "it is a column of vectors"
    if (found.lowest, found.highest) == (0, 1) and not found.has_more_than_two:
        return two_values(name, found)
    numeric = [label for label in users if label not in design.layout.levels]
    if smooth := [label for label in numeric if is_smooth_in(name, users[label])]:
        return _slope(design, name, found, smooth)
    if levels := own_levels(design, name):
        return levels
    return "it acts only through jumps; make a column of each, or use test()"


def _leaves_out_jumps(design: Design, slope: _Slope) -> bool:
    expressions = design.predictors.expressions
    return any(
        label not in slope.terms or has_jumps_in(slope.name, expressions[label])
        for label in users_of(design, slope.name)
    )


def _slope(design: Design, name: str, found: Numbers, labels: list[str]) -> _Slope:
    layout, terms = design.layout, {}
    for label in labels:
        own = [term for term in layout.spans if label in dict(term)]
        shapes = {each: layout.shapes[each] for term in own for each, _ in term}
        terms[label] = Layout(own, shapes), layout.columns_of(own)
    return _Slope(name, 1e-6 * (found.highest - found.lowest or abs(found.lowest) or 1), terms)


def _contrasts(effect: _Slope | Settings) -> list[str]:
    if isinstance(effect, _Slope):
        return ["dY/dX"]
    return [f"{name} - {effect.names[0]}" for name in effect.names[1:]]


@dataclass(frozen=True)
class _Averager:
    """It sums a row for each effect: the weight, the effect, and the effect's derivatives."""

    design: Design
    coefficients: Array
    response: Response
    effects: Sequence[_Slope | Settings]

    def sums_by_group(
        self, groups: list[Settings], frame: ModelFrame
    ) -> dict[tuple[int, ...], Array]:
        weights = self.response.observe(frame)[1]
        is_used = np.ones(frame.size, bool) if weights is None else weights > 0
        cells, sizes = np.zeros(frame.size, np.intp), [len(each.names) for each in groups]
        for each, size in zip(groups, sizes):
            positions = {name: at for at, name in enumerate(each.names)}
            codes = as_factor(frame.carried(each.name)).trimmed().codes_in(positions, -1)
            cells, is_used = cells * size + codes, is_used & (codes >= 0)
        if not is_used.any():
            return {}
        sums = {}
        for cell in np.unique(cells[is_used]) if groups else [0]:
            rows = np.flatnonzero(is_used & (cells == cell))
            own_weights = np.ones(len(rows)) if weights is None else weights[rows]
            found = self._sums(_rows_of(frame, rows), own_weights)
            sums[tuple(map(int, np.unravel_index(cell, sizes)))] = np.array(list(found))
        return sums

    def _sums(self, frame: ModelFrame, weights: Array) -> Iterator[Array]:
        matrix = self.design.layout.matrix(frame).compacted()
        linear = self.design.linear_predictor(frame, matrix, self.coefficients)
        rates = self.response.derivatives(linear)
        for effect in self.effects:
            if isinstance(effect, _Slope):
                yield self._slope_sums(effect, frame, matrix, weights, rates)
                continue
            first, *others = (
                self._set_to(effect, at, frame, weights) for at in range(len(effect.names))
            )
            yield from (np.append(weights.sum(), other - first) for other in others)

    def _slope_sums(
        self,
        slope: _Slope,
        frame: ModelFrame,
        matrix: Matrix,
        weights: Array,
        rates: tuple[Array, Array],
    ) -> Array:
        variables, is_filled = self.design.predictors, is_missing(frame.block.columns[slope.name])
        weights = weights * ~is_filled  # A value that was imputed does not move with the column.
        change, derivatives = np.zeros(frame.size), np.zeros(len(self.coefficients))
        for label, (layout, columns) in slope.terms.items():
            expression, value = variables.expressions[label], frame.values[label]
            moved = np.ones((1, frame.size))
            if expression.column is None:
                moved = derivative(
                    expression, variables.states, slope.name, frame.block, slope.step
                )
                moved[:, is_filled] = 0
                if (is_infinite := ~np.isfinite(moved).all(axis=0)).any():
                    where = frame.block.describe(np.asarray(is_infinite))
                    raise DataError(f"{label} has no finite slope in {where}.")
            if label in self.design.formula.offsets:
                change += moved[0]
                continue
            # By the product rule, the variable's derivative takes its place in each of its terms.
            own = Basis(moved, value.suffixes) if isinstance(value, Basis) else moved[0]
            terms = layout.matrix(frame._replace(values=frame.values | {label: own})).compacted()
            change += terms.times(self.coefficients[columns])
            derivatives[columns] += terms.transposed_times((weights * rates[0])[None])[:, 0]
        change *= weights
        derivatives += matrix.transposed_times((change * rates[1])[None])[:, 0]
        return np.concatenate([[weights.sum(), change @ rates[0]], derivatives])

    def _set_to(self, settings: Settings, at: int, frame: ModelFrame, weights: Array) -> Array:
        """The sum of the means, and its derivatives, if every row had this one of the values."""
        variables, constant = self.design.predictors, settings.values[np.full(frame.size, at)]
        changed: dict[str, Any] = {str(settings.label): constant}
        with np.errstate(all="ignore"):
            if settings.label is None:
                block = variables.conform(frame.block.with_columns({settings.name: constant}))
                labels = users_of(self.design, settings.name)
                changed = {
                    k: evaluate(variables.expressions[k], block, variables.states) for k in labels
                }
            frame = frame._replace(values=frame.values | changed)
            matrix, unseen = self.design.encode(frame)
            matrix = matrix.compacted()
            linear = self.design.linear_predictor(frame, matrix, self.coefficients)
            rates = weights * self.response.derivatives(linear)[0]
            is_known = unseen is None and not any(
                missing_in(each).any() for each in changed.values()
            )
            total = weights @ self.response.mean(linear) if is_known else np.nan
            return np.append(total, matrix.transposed_times(rates[None]))


def _rows_of(frame: ModelFrame, rows: Array) -> ModelFrame:
    """A frame whose block holds just these of its rows."""
    if len(rows) == frame.block.size:
        return frame
    block = frame.block.take(rows if frame.kept is None else frame.kept[rows])
    return ModelFrame(
        {label: value[rows] for label, value in frame.values.items()}, len(rows), None, block
    )
