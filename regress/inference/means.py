"""Marginal means and their pairwise differences, as R's emmeans has them.

A mean is the model's prediction averaged over a grid, in which each other factor has all its levels
equally often, and each number is at its mean.
"""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import Block
from regress.design.design import Design
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.inference import tukey
from regress.inference.estimates import Estimates
from regress.inference.reference import (
    Response,
    Settings,
    check_predictor,
    describe,
    own_levels,
    two_values,
)
from regress.limits import MAX_EFFECTS
from regress.report.tables import ResultTable
from regress.transforms.variables import ModelFrame

_MOST_GRID_NUMBERS = 2**28


@dataclass(frozen=True)
class MarginalMeans:
    estimates: Estimates
    response: Response
    factors: list[Settings]
    by: list[Settings]
    # A row for each mean, in which the first factor changes fastest: its columns, then its offset.
    rows: Array
    title: str

    @staticmethod
    def of(
        data: ModelData, estimates: Estimates, response: Response, factors: list[str], by: list[str]
    ) -> "MarginalMeans":
        design = data.design
        if design.predictors.looks_back:
            raise DataError("a fit with lags has no marginal means. Use test() or slopes().")
        if not factors or set(factors) & set(by):
            raise ValueError("name a factor, and any other ones as by.")
        for name in [*factors, *by]:
            check_predictor(design, name)
        grid: dict[str, Settings] = {}
        held: dict[str, Any] = {}
        for name, found in describe(data, design.predictors.needed).items():
            if isinstance(found, Settings):
                grid[name] = found
            elif not found.has_more_than_two and found.lowest < found.highest:
                grid[name] = two_values(name, found)
            else:
                held[name] = found.typed(found.total[None] / found.size)
                if name in [*factors, *by]:
                    grid[name] = _bins(design, name)
        focal = [grid[name] for name in [*factors, *by]]
        title = f"Marginal means of {design.formula.response_label}"
        rows = _averaged_rows(design, grid, held, focal)
        if design.effects:  # The estimates then end with the average of those.
            rows = np.insert(rows, -1, 1, axis=1)
        return MarginalMeans(
            estimates, response, focal[: len(factors)], focal[len(factors) :], rows, title
        )

    def means(self, level: float, as_response: bool) -> pd.DataFrame:
        table = self._of_rows(self.rows).table(level)
        if as_response:
            table["std.error"] = table["std.error"] * abs(
                self.response.derivatives(table["estimate"])[0]
            )
            names = "estimate", "conf.low", "conf.high"
            table |= zip(names, self.response.mean_and_bounds(np.array([table[n] for n in names])))
        return self._shown(_cells([*self.factors, *self.by]), table, self.title, as_response, [])

    def pairs(self, level: float, as_response: bool) -> pd.DataFrame:
        names = [
            " ".join(map(str, cell)) for cell in zip(*_cells(self.factors, as_text=True).values())
        ]
        groups = len(self.rows) // len(names)
        if not 0 < groups * math.comb(len(names), 2) <= MAX_EFFECTS:
            raise DataError(
                f"pairs need at least two levels, and can number {MAX_EFFECTS:,} at most."
            )
        first, second = np.transpose(list(combinations(range(len(names)), 2)))
        rows = self.rows.reshape(groups, len(names), -1)
        found = self._of_rows((rows[:, first] - rows[:, second]).reshape(-1, rows.shape[-1]))
        table = found.table(level)
        # The allowance is for the means that have some difference which the fit determines.
        is_known = ~np.isnan(found.coef).reshape(groups, -1)
        counts = np.repeat([len({*first[own], *second[own]}) for own in is_known], len(first))
        for count in set(counts.tolist()) - {0, 2}:
            at = counts == count
            sizes = abs(table["statistic"][at]) * math.sqrt(2)
            table["p.value"][at] = tukey.upper_tail(sizes, count, found.df)
            critical = tukey.critical_range(level, count, found.df) / math.sqrt(2)
            table["conf.low"][at] = found.coef[at] - critical * table["std.error"][at]
            table["conf.high"][at] = found.coef[at] + critical * table["std.error"][at]
        is_ratio = as_response and self.response.link != "identity"
        if is_ratio and self.response.link not in ("log", "logit"):
            raise DataError(
                f"differences under the {self.response.link} link are no ratios. Use slopes()."
            )
        if is_ratio:
            table |= {name: np.exp(table[name]) for name in ("estimate", "conf.low", "conf.high")}
            table["std.error"] = table["std.error"] * table["estimate"]
        contrasts = [
            f"{names[a]} {'/' if is_ratio else '-'} {names[b]}" for a, b in zip(first, second)
        ]
        labels = {"contrast": contrasts * groups} | {
            n: v.repeat(len(first)) for n, v in _cells(self.by).items()
        }
        notes = [f"P-values and intervals: Tukey's, for {len(names)} means."] * (len(names) > 2)
        kind = (
            {"log": "ratios", "logit": "odds ratios"}[self.response.link]
            if is_ratio
            else "differences"
        )
        return self._shown(labels, table, f"{self.title}: {kind}", as_response, notes)

    def _of_rows(self, rows: Array) -> Estimates:
        values = rows[:, :-1] @ np.nan_to_num(self.estimates.coef) + rows[:, -1]
        return self.estimates.combined([""] * len(rows), values, np.nan_to_num(rows[:, :-1]))

    def _shown(
        self,
        labels: dict[str, Any],
        table: dict[str, Array],
        title: str,
        as_response: bool,
        notes: list[str],
    ) -> pd.DataFrame:
        if self.response.link != "identity":
            on_link = "The tests" if as_response else "These"
            advice = "." if as_response else '. For that of the response, pass type="response".'
            notes = [f"{on_link} are on the {self.response.link} scale{advice}", *notes]
        if self.estimates.description:
            notes = [*notes, f"Standard errors: {self.estimates.description}"]
        frame = pd.DataFrame(labels | table, copy=False)
        return ResultTable.of(frame, [title, ""], notes)


def _bins(design: Design, name: str) -> Settings:
    if (levels := own_levels(design, name)) is None:
        raise DataError(f"{name} is a number, not a factor. Use slopes(), or write factor({name}).")
    return levels


def _positions(settings: list[Settings]) -> Array:
    """Every combination of the settings, a row for each of them. The first changes fastest."""
    sizes = [len(each.names) for each in settings]
    return np.indices(sizes[::-1]).reshape(len(sizes), math.prod(sizes))[::-1]


def _cells(settings: list[Settings], as_text: bool = False) -> dict[str, Array]:
    return {
        each.heading: (np.array(each.names) if as_text else each.labels)[at]
        for each, at in zip(settings, _positions(settings))
    }


def _averaged_rows(
    design: Design, grid: dict[str, Settings], held: dict[str, Any], focal: list[Settings]
) -> Array:
    """A term depends only on its own factors, so it is averaged over a grid of just those."""
    variables, layout = design.predictors, design.layout
    count, focal_names = math.prod(len(each.names) for each in focal), {each.name for each in focal}
    spans = {tuple(label for label, _ in term): span for term, span in layout.spans.items()}
    by_factors: dict[tuple[str, ...], list[tuple[tuple[str, ...], range]]] = {}
    for labels, span in [
        *spans.items(),
        (tuple(design.formula.offsets), range(layout.width, layout.width + 1)),
    ]:
        used = {name for label in labels for name in variables.expressions[label].columns(False)}
        others = tuple(name for name in grid if name in used - focal_names)
        by_factors.setdefault(others, []).append((labels, span))
    rows = np.empty((count, layout.width + 1))
    for others, terms in by_factors.items():
        settings = [*focal, *map(grid.__getitem__, others)]
        size = math.prod(len(each.names) for each in settings)
        if count > MAX_EFFECTS or size * layout.width > _MOST_GRID_NUMBERS:
            raise DataError(f"the grid for these means has {size:,} cells, which is too many.")
        places = dict(zip([each.name for each in settings], _positions(settings)))
        first = np.zeros(size, np.intp)
        columns = {name: value[first] for name, value in held.items()}
        chosen = {name: each.values[places.get(name, first)] for name, each in grid.items()}
        columns |= {name: value for name, value in chosen.items() if grid[name].label is None}
        direct = {
            str(grid[name].label): value for name, value in chosen.items() if grid[name].label
        }
        rest = variables.only(label for label in variables.expressions if label not in direct)
        block = Block(columns, size, 0, list)
        frame = ModelFrame(rest.evaluate(block) | direct, size, None, block)
        with np.errstate(all="ignore"):
            matrix = (
                design.encode(frame)[0].beside(np.zeros(size) + design.offset(frame)).to_array()
            )
        codes = layout.codes(frame)
        for labels, span in terms:
            own = matrix[span.start : span.stop]
            for label in set(labels) & set(codes):  # A cell without a level of its own is empty.
                own[:, (codes[label] < 0) | (codes[label] == len(layout.levels[label].names))] = (
                    np.nan
                )
            rows[:, span] = own.reshape(len(span), -1, count).mean(axis=1).T
    return rows
