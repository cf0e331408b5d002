"""The sums of the rows' scores within each cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.groups import GroupSums, group_keys, label_codes
from regress.data.passes import ask
from regress.data.sources import aligned, attached
from regress.data.table import Table
from regress.design.model_data import ModelData
from regress.errors import DataError
from regress.formula.syntax import quote_name
from regress.transforms.variables import ModelFrame

# A row of ones for the rows that have weight, above a row for each part of their scores.
Scores = Callable[[ModelFrame], Array]


@dataclass(frozen=True)
class Clusters:
    data: ModelData  # Its blocks hold the clusters.
    names: list[str]  # The user's columns, if the clusters were given by name.
    # For rows in memory, the columns that hold codes, and how many codes each may have.
    sizes: dict[str, int]

    @staticmethod
    def of(data: ModelData, clusters: tuple[Any, ...]) -> "Clusters":
        names, rows = [each for each in clusters if isinstance(each, str)], data.training_rows()
        if isinstance(rows, Table):
            table, sizes = _with_codes(data, clusters)
            return Clusters(replace(data, rows=table), names, sizes)
        for cluster in clusters:
            rows = attached("cluster", cluster, rows)[0]
        return Clusters(replace(data, rows=rows), names, {})

    @property
    def keys(self) -> Callable[[ModelFrame], list[Array]]:
        """It gives a frame's clusters for each way, and then for the cells of two ways."""
        names, coded = self.names, list(self.sizes)
        if coded:
            return lambda frame: [_codes_in(frame, name) for name in coded]
        return lambda frame: _hashed_keys(frame, names)

    def sums(self, scores: Scores) -> list[Array]:
        """For each kind of key, a column for each cluster."""
        totals = self._added_by_code(scores) if self.sizes else self._merged_by_key(scores)
        return [sums[1:] if sums[0].all() else sums[1:, sums[0] > 0] for sums in totals]

    def _merged_by_key(self, scores: Scores) -> list[Array]:
        keys = self.keys

        def summarise(frame: ModelFrame) -> list[GroupSums]:
            values = scores(frame)
            return [GroupSums.of(each, values) for each in keys(frame)]

        plan = ask(summarise, lambda left, right: list(map(GroupSums.merge, left, right)))
        return [each.sums for each in self.data.run(plan)]

    def _added_by_code(self, scores: Scores) -> list[Array]:
        """Blocks add into one table, however many clusters there are."""
        keys = self.keys
        totals: list[Array] = []

        def add(block: tuple[Array, list[Array]] | None) -> None:
            if block is None:
                return
            values, all_codes = block
            totals[:] = totals or [np.zeros((len(values), size)) for size in self.sizes.values()]
            for sums, codes in zip(totals, all_codes):
                for total, own in zip(sums, values):
                    np.add.at(total, codes, own)

        # A table merges from left to right, so only the first block ever comes as `first`.
        def merge(first: Any, following: Any) -> None:
            add(first)
            add(following)

        add(self.data.run(ask(lambda frame: (scores(frame), keys(frame)), merge)))
        return totals


def _with_codes(data: ModelData, clusters: tuple[Any, ...]) -> tuple[Table, dict[str, int]]:
    is_for_used_rows = any(
        np.shape(each) == (data.counts.complete,) for each in clusters if not isinstance(each, str)
    )
    table = data.complete_table("cluster") if is_for_used_rows else data.training_rows()
    assert isinstance(table, Table)
    columns = []
    coded = {e.name: e.column for e in data.design.effects if e.column in table.added}
    for cluster in clusters:
        if isinstance(cluster, str) and quote_name(cluster) in coded:  # It is an absorbed effect.
            columns.append(np.asarray(table.whole(coded[quote_name(cluster)])))
            continue
        if isinstance(cluster, str):
            column = table.whole(cluster)
        else:
            column = aligned("cluster", cluster, table)
        columns.append(label_codes("cluster", column))
    if len(columns) == 2:
        columns.append(pd.factorize(columns[0] * (columns[1].max() + 2) + columns[1])[0])
    sizes = {f"\0cluster {at}": int(codes.max()) + 1 for at, codes in enumerate(columns)}
    for name, codes in zip(sizes, columns):
        table = table.with_values(name, codes)
    return table, sizes


def _codes_in(frame: ModelFrame, name: str) -> Array:
    codes: Array = frame.carried(name)
    if codes.min(initial=0) < 0:
        where = frame.block.describe(frame.spread(1.0 * codes) < 0)
        raise DataError(f"cluster is missing in {where}; every row needs one.")
    return codes


def _hashed_keys(frame: ModelFrame, names: list[str]) -> list[Array]:
    keys = [group_keys("cluster", frame.block.columns[n], frame.block, frame.mask()) for n in names]
    if len(keys) == 2:
        keys.append(pd.util.hash_array(pd.util.hash_array(keys[0]) + keys[1]))
    return keys
