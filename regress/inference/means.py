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
from regress.design.design import Design
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.inference import tukey
from regress.inference.estimates import Estimates
from regress.inference.grid import averaged_rows, cell_labels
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

# What a difference on the scale of each of these links is on that of the response.
_RATIOS = {"log": "ratios", "logit": "odds ratios"}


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
        rows = averaged_rows(design, grid, held, focal)
        if design.effects:  # The estimates then end with the average of those.
            rows = np.insert(rows, -1, 1, axis=1)
        return MarginalMeans(
            estimates, response, focal[: len(factors)], focal[len(factors) :], rows, title
        )

    def means(self, level: float, as_response: bool) -> pd.DataFrame:
        table = self._of_rows(self.rows).table(level)
        if as_response:
            slopes, _ = self.response.derivatives(table["estimate"])
            table["std.error"] = table["std.error"] * abs(slopes)
            names = "estimate", "conf.low", "conf.high"
            table |= zip(names, self.response.mean_and_bounds(np.array([table[n] for n in names])))
        return self._shown(
            cell_labels([*self.factors, *self.by]), table, self.title, as_response, []
        )

    def pairs(self, level: float, as_response: bool) -> pd.DataFrame:
        cells = zip(*cell_labels(self.factors, as_text=True).values())
        names = [" ".join(map(str, cell)) for cell in cells]
        groups = len(self.rows) // len(names)
        if not 0 < groups * math.comb(len(names), 2) <= MAX_EFFECTS:
            raise DataError(
                f"pairs need at least two levels, and can number {MAX_EFFECTS:,} at most."
            )
        first, second = np.transpose(list(combinations(range(len(names)), 2)))
        rows = self.rows.reshape(groups, len(names), -1)
        found = self._of_rows((rows[:, first] - rows[:, second]).reshape(-1, rows.shape[-1]))
        table = _tukey_table(found, first, second, level)
        kind, sign, link = "differences", "-", self.response.link
        if as_response and link != "identity":
            if link not in _RATIOS:
                raise DataError(f"differences under the {link} link are no ratios. Use slopes().")
            kind, sign = _RATIOS[link], "/"
            table |= {name: np.exp(table[name]) for name in ("estimate", "conf.low", "conf.high")}
            table["std.error"] = table["std.error"] * table["estimate"]
        contrasts = [f"{names[a]} {sign} {names[b]}" for a, b in zip(first, second)]
        by = {heading: each.repeat(len(first)) for heading, each in cell_labels(self.by).items()}
        labels = {"contrast": contrasts * groups, **by}
        notes = []
        if len(names) > 2:
            notes.append(f"P-values and intervals: Tukey's, for {len(names)} means.")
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


def _tukey_table(pairs: Estimates, first: Array, second: Array, level: float) -> dict[str, Array]:
    """The table of the differences between the means `first` and `second`, group after group."""
    table = pairs.table(level)
    # The allowance is for the means that have some difference which the fit determines.
    is_known = ~np.isnan(pairs.coef).reshape(-1, len(first))
    counts = np.repeat([len({*first[own], *second[own]}) for own in is_known], len(first))
    for count in set(counts.tolist()) - {0, 2}:  # A single pair needs no allowance.
        at = counts == count
        ranges = abs(table["statistic"][at]) * math.sqrt(2)
        table["p.value"][at] = tukey.upper_tail(ranges, count, pairs.df)
        critical = tukey.critical_range(level, count, pairs.df) / math.sqrt(2)
        table["conf.low"][at] = pairs.coef[at] - critical * table["std.error"][at]
        table["conf.high"][at] = pairs.coef[at] + critical * table["std.error"][at]
    return table


def _bins(design: Design, name: str) -> Settings:
    if (levels := own_levels(design, name)) is None:
        raise DataError(f"{name} is a number, not a factor. Use slopes(), or write factor({name}).")
    return levels
