"""Which levels the rows connect, and what that leaves undetermined.

Within a connected component of two effects, any amount can be added to the levels of one and taken
from those of the other. So each component makes one dummy redundant.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from regress.arrays import Array
from regress.data.passes import Plan, ask
from regress.linalg.levels.sums import ByLevel, CodedRows, LevelSums, merge_each, sum_by_level
from regress.linalg.levels.tables import PairTable, entries_of


class Link(NamedTuple):
    """Two effects, and the connected component of each level of each."""

    parent: int
    child: int
    of_parent: Array
    of_child: Array

    @staticmethod
    def of(parent: int, child: int, table: PairTable) -> "Link":
        """Each row of the table joins its columns. Its two ends alone often join them all."""
        if isinstance(table, np.ndarray):
            if table[0].all():  # One row joins them all, as in any balanced panel.
                return Link(parent, child, *[np.zeros(size, np.intp) for size in table.shape])
            is_filled = table > 0
            first = is_filled.argmax(axis=1)
            last = table.shape[1] - 1 - is_filled[:, ::-1].argmax(axis=1)
        else:
            first, last = table.indices[table.indptr[:-1]], table.indices[table.indptr[1:] - 1]
        if (components := _components(first, last, table.shape[1])).any():
            rows, columns, _ = entries_of(table)
            ends = components[first][rows], components[columns]
            components = _components(*ends, components.max() + 1)[components]
        return Link(parent, child, components[first], components)

    @property
    def size(self) -> int:
        return int(self.of_child.max()) + 1

    def reversed(self) -> "Link":
        return Link(self.child, self.parent, self.of_child, self.of_parent)

    def first_levels(self) -> Array:
        """The child's first level in each component."""
        return np.asarray(np.unique(self.of_child, return_index=True)[1])

    def move(self, values: ByLevel, amounts: Array) -> None:
        """Move an amount in each component from the child to the parent. No row's sum changes."""
        values[self.child] = values[self.child] - amounts[..., self.of_child]
        values[self.parent] = values[self.parent] + amounts[..., self.of_parent]


def spanning_tree(links: Sequence[Link], effects: Sequence[int]) -> list[Link]:
    """Links that join these effects, from the first outwards, with the most components in all.

    The redundancies along a tree are independent of one another, so they bound the rank.
    """
    links = [*links, *map(Link.reversed, links)]
    reached, tree = {effects[0]}, []
    while len(reached) < len(effects):
        others = set(effects) - reached
        outward = (link for link in links if link.parent in reached and link.child in others)
        tree.append(max(outward, key=lambda link: link.size))
        reached.add(tree[-1].child)
    return tree


def about_first_levels(values: ByLevel, tree: Sequence[Link]) -> ByLevel:
    """The same fit, in which each effect but the root is zero at each component's first level."""
    values = list(values)
    for link in tree[::-1]:
        link.move(values, values[link.child][..., link.first_levels()])
    return values


def about_means(values: ByLevel, tree: Sequence[Link], weights: ByLevel) -> ByLevel:
    """The same fit, in which each effect but the root averages zero within each component."""
    values = list(values)
    for link in tree[::-1]:
        own = weights[link.child]
        sums = [np.bincount(link.of_child, each * own) for each in values[link.child]]
        link.move(values, np.array(sums) / np.bincount(link.of_child, own))
    return values


def rank_among(links: Sequence[Link], effects: Collection[int], is_used: ByLevel) -> int:
    """The rank of the dummies of the used levels of some effects, or a bound on it from above."""
    if not effects:
        return 1
    used = [
        link._replace(
            of_child=np.unique(link.of_child[is_used[link.child]], return_inverse=True)[1]
        )
        for link in spanning_tree(links, list(effects))
    ]
    return sum(int(is_used[at].sum()) for at in effects) - sum(link.size for link in used)


def without_singletons(counts: ByLevel) -> Plan[ByLevel]:
    """Each level's rows once those alone in a level are gone, and those that this leaves alone.

    The rows are not kept. Instead each level has the sums of its rows' codes, which are the codes
    themselves once a single row is left. The plan's blocks are `CodedRows`.
    """
    waiting = [np.flatnonzero(each == 1) for each in counts]
    if not any(map(len, waiting)):
        return counts

    sizes = list(map(len, counts))

    def sum_codes(rows: CodedRows) -> list[LevelSums]:
        counted = rows._replace(weights=None if rows.weights is None else np.sign(rows.weights))
        return sum_by_level(sizes, counted, [each.astype(np.float64) for each in rows.codes])

    found = yield from ask(sum_codes, merge_each)
    counts, sums = [each.copy() for each in counts], [e.total().T.astype(np.int64) for e in found]
    while any(map(len, waiting)):
        for at in range(len(counts)):
            levels, waiting[at] = np.unique(waiting[at]), waiting[at][:0]
            rows = sums[at][levels[counts[at][levels] == 1]]
            for other, codes in enumerate(rows.T if len(rows) else ()):
                np.subtract.at(counts[other], codes, 1)
                np.subtract.at(sums[other], codes, rows)
                waiting[other] = np.append(waiting[other], codes[counts[other][codes] == 1])
    return counts


def _components(starts: Array, ends: Array, size: int) -> Array:
    is_edge = starts != ends
    edges = starts[is_edge].astype(np.int32), ends[is_edge].astype(np.int32)
    graph = scipy.sparse.csr_matrix((np.ones(len(edges[0])), edges), shape=(size, size))
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1], np.intp)
