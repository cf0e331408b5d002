"""Counting a factor's levels across blocks, and putting them in R's order."""

import heapq
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.columns import Factor
from regress.errors import DataError, first_few

# English collation, as measured from R: these sort first, in this order, then digits and letters.
_PUNCTUATION = "\t\n\r \xa0_-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^+<=>|~$£€"
_PUNCTUATION_RANK = {mark: rank - len(_PUNCTUATION) for rank, mark in enumerate(_PUNCTUATION)}
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
# Letters that Unicode does not decompose, though English sorts them with plain ones.
_PLAIN_LETTERS = str.maketrans(
    {"ß": "ss\u0304", "æ": "ae\u0304", "œ": "oe\u0304", "ø": "o\u0338", "ł": "l\u0338"}
    | {"đ": "d\u0338", "ð": "d\u0304"}
)
_NO_ROWS = np.arange(0)


def alphabetical(text: str) -> tuple[list[int], list[int], list[bool], str]:
    """A sort key: letters decide first, then accents, then case (`a A b B e é f`)."""
    letters: list[int] = []
    accents: list[int] = []
    for character in unicodedata.normalize("NFKD", text.lower()).translate(_PLAIN_LETTERS):
        if not unicodedata.combining(character) or not accents:
            letters.append(_PUNCTUATION_RANK.get(character, ord(character)))
            accents.append(0)
        else:
            accents[-1] = 1 + _ACCENTS.find(character) % (len(_ACCENTS) + 1)
    return letters, accents, [character.isupper() for character in text], text


def merged_order(
    names: Collection[str], pairs: Collection[tuple[str, str]], is_ordered: bool
) -> list[str]:
    """One order for levels that files or partitions declare differently.

    Each pair is two levels that some of them list side by side. Where the pairs leave a choice or
    disagree, unordered levels are sorted as pandas sorts them, so the result does not depend on
    how the rows were divided.
    """
    numbers = pd.to_numeric(np.array(list(names), dtype=object), errors="coerce")
    is_numeric = not np.isnan(numbers).any()
    key: Callable[[str], float | str] = float if is_numeric else str
    followers, waiting_for = defaultdict(list), Counter(later for _, later in pairs)
    for earlier, later in pairs:
        followers[earlier].append(later)
    ready = sorted((key(name), name) for name in names if not waiting_for[name])
    order, is_certain = [], True
    while ready:
        is_certain &= len(ready) == 1
        order.append(heapq.heappop(ready)[1])
        for later in followers[order[-1]]:
            waiting_for[later] -= 1
            if not waiting_for[later]:
                heapq.heappush(ready, (key(later), later))
    is_certain |= is_numeric and order == sorted(order, key=key)
    if is_ordered and not (is_certain and len(order) == len(names)):
        raise DataError(
            f"the ordered levels {first_few(sorted(names), 8)} differ between files or partitions "
            "in a way that gives them no single order. Give every part the same list of levels."
        )
    return order if len(order) == len(names) else sorted(names, key=key)


def joined(factors: Sequence[Factor]) -> Factor:
    """The rows of several factors, one after another."""
    if len(factors) == 1:
        return factors[0]
    if len(lists := {factor.levels for factor in factors}) > 1:
        pairs = {pair for levels in lists for pair in pairwise(levels)}
        order = merged_order(set().union(*lists), pairs, factors[0].kind == "ordered")
        factors = [factor.with_levels_first(order) for factor in factors]
    return replace(factors[0], codes=np.concatenate([factor.codes for factor in factors]))


class LevelCounts(NamedTuple):
    """How many rows, and how much weight, each level has."""

    factor: Factor  # It has no rows, and is kept for its levels, their order and its contrast.
    counts: Array
    weights: Array
    # If blocks declare different levels, these are the neighbours in any of their lists.
    pairs: frozenset[tuple[str, str]] | None = None

    @staticmethod
    def of(factor: Factor, weights: Array | None = None) -> "LevelCounts":
        codes, count = factor.codes, len(factor.levels)
        # For a few levels, comparing bytes is quicker than bincount, which needs wide integers.
        if count <= 8 and len(codes) > 512 * count:
            counts = np.array([np.count_nonzero(codes == code) for code in range(count)], np.intp)
        else:
            counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=count + 1)[1:]
        if weights is None:
            return LevelCounts(factor[_NO_ROWS], counts, counts)
        mass = np.bincount(np.add(codes, 1, dtype=np.intp), weights, count + 1)[1:]
        return LevelCounts(factor[_NO_ROWS], counts, mass)

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        if (self.factor.levels, self.pairs) == (other.factor.levels, other.pairs):
            counts, weights = self.counts + other.counts, self.weights + other.weights
            return LevelCounts(self.factor, counts, weights, self.pairs)
        if not (self.factor.levels and other.factor.levels):
            return self if self.factor.levels else other
        levels = tuple(dict.fromkeys(self.factor.levels + other.factor.levels))
        at = pd.Index(levels, dtype=object).get_indexer(pd.Index(other.factor.levels, dtype=object))
        padding = (0, len(levels) - len(self.counts))
        counts, weights = np.pad(self.counts, padding), np.pad(self.weights.astype(float), padding)
        counts[at] += other.counts
        weights[at] += other.weights
        pairs = self._declared_pairs() | other._declared_pairs()
        return LevelCounts(replace(self.factor, levels=levels), counts, weights, pairs)

    def _declared_pairs(self) -> frozenset[tuple[str, str]]:
        if self.factor.order in ("alphabetical", "numeric"):
            return frozenset()
        return frozenset(pairwise(self.factor.levels)) if self.pairs is None else self.pairs

    def in_order(self, unused: bool = False) -> list[int]:
        """The positions of the levels in R's order. `unused` keeps declared levels without rows."""
        levels, order = self.factor.levels, self.factor.order
        keep_all = unused and order == "given"
        used = [at for at, count in enumerate(self.counts.tolist()) if count or keep_all]
        if order not in ("alphabetical", "numeric"):
            if self.pairs is None:
                return used
            merged = merged_order(levels, self.pairs, self.factor.kind == "ordered")
            ranks = {name: rank for rank, name in enumerate(merged)}
            return sorted(used, key=lambda at: ranks[levels[at]])
        if order == "numeric":
            return sorted(used, key=lambda at: float(levels[at]))
        return sorted(used, key=lambda at: alphabetical(levels[at]))

    def names(self, unused: bool = False) -> list[str]:
        return [self.factor.levels[at] for at in self.in_order(unused)]
