"""The sums of the rows' scores within each cluster."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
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
from regress.transforms.variables import ModelFrame

# A row of ones for the rows that have weight, above a row for each part of their scores.
Scores = Callable[[ModelFrame], Array]


def cluster_sums(data: ModelData, clusters: tuple[Any, ...], scores: Scores) -> list[Array]:
    """For each way of clustering, and then for the cells of two, a column for each cluster."""
    if isinstance(data.rows, Table):
        totals = _in_memory(data, clusters, scores)
    else:
        rows = data.training_rows()
        for cluster in clusters:
            rows = attached("cluster", cluster, rows)[0]
        plan = ask(partial(_by_keys, clusters, scores), _merge_each)
        totals = [each.sums for each in replace(data, rows=rows).run(plan)]
    return [sums[1:] if sums[0].all() else sums[1:, sums[0] > 0] for sums in totals]


def with_codes(data: ModelData, clusters: tuple[Any, ...]) -> tuple[ModelData, dict[str, int]]:
    """The data with columns of codes for `frame.carried`, and how many codes each may have."""
    is_for_used_rows = any(
        np.shape(each) == (data.counts.complete,) for each in clusters if not isinstance(each, str)
    )
    table = (
        data.complete_table("cluster") if is_for_used_rows else data.table("clustered HC2 and HC3")
    )
    columns = []
    for cluster in clusters:
        if isinstance(cluster, str):
            column = table.select([cluster]).columns[cluster]
            column = column if table.kept is None else column[table.kept]
        else:
            column = aligned("cluster", cluster, table)
        columns.append(label_codes("cluster", column))
    if len(columns) == 2:
        columns.append(pd.factorize(columns[0] * (columns[1].max() + 2) + columns[1])[0])
    counts = {f"\0cluster {at}": int(codes.max()) + 1 for at, codes in enumerate(columns)}
    for name, codes in zip(counts, columns):
        table = table.with_values(name, codes)
    return replace(data, rows=table), counts


def codes_in(frame: ModelFrame, name: str) -> Array:
    codes: Array = frame.carried(name)
    if codes.min(initial=0) < 0:
        where = frame.block.describe(frame.spread(1.0 * codes) < 0)
        raise DataError(f"cluster is missing in {where}; every row needs one.")
    return codes


def _in_memory(data: ModelData, clusters: tuple[Any, ...], scores: Scores) -> list[Array]:
    """With a code for each cluster, blocks add into one table, however many clusters there are."""
    data, counts = with_codes(data, clusters)
    totals: list[Array] = []

    def add(block: tuple[Array, list[Array]] | None) -> None:
        if block is None:
            return
        values, all_codes = block
        totals[:] = totals or [np.zeros((len(values), count)) for count in counts.values()]
        for sums, codes in zip(totals, all_codes):
            for total, own in zip(sums, values):
                np.add.at(total, codes, own)

    # A table merges from left to right, so only the first block ever comes as `first`.
    def merge(first: Any, following: Any) -> None:
        add(first)
        add(following)

    add(data.run(ask(lambda frame: (scores(frame), [codes_in(frame, n) for n in counts]), merge)))
    return totals


def _by_keys(names: tuple[str, ...], scores: Scores, frame: ModelFrame) -> list[GroupSums]:
    keys = [group_keys("cluster", frame.block.columns[n], frame.block, frame.mask()) for n in names]
    if len(keys) == 2:
        keys.append(pd.util.hash_array(pd.util.hash_array(keys[0]) + keys[1]))
    values = scores(frame)
    return [GroupSums.of(each, values) for each in keys]


def _merge_each(left: list[GroupSums], right: list[GroupSums]) -> list[GroupSums]:
    return list(map(GroupSums.merge, left, right))
