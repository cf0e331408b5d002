"""Counting a factor's levels across blocks, and putting them in R's order."""

import unicodedata
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regress.frames.columns import Factor
from regress.matrix import Array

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


def alphabetical(text: str) -> tuple[Any, ...]:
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


class Tally(NamedTuple):
    """How many rows, and how much weight, each level has."""

    factor: Factor  # Without its rows: the levels, and how to order and code them.
    counts: Array
    weights: Array

    @staticmethod
    def of(factor: Factor, weights: Array | None = None) -> "Tally":
        codes, count = factor.codes, len(factor.levels)
        if count <= 8 and len(codes) > 512 * count:  # Comparing bytes beats bincount's widening.
            counts = np.array([np.count_nonzero(codes == code) for code in range(count)], np.intp)
        else:
            counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=count + 1)[1:]
        if weights is None:
            return Tally(factor[_NO_ROWS], counts, counts)
        mass = np.bincount(np.add(codes, 1, dtype=np.intp), weights, count + 1)[1:]
        return Tally(factor[_NO_ROWS], counts, mass)

    def merge(self, other: "Tally") -> "Tally":
        if self.factor.levels == other.factor.levels:
            return Tally(self.factor, self.counts + other.counts, self.weights + other.weights)
        if not self.factor.levels:
            return other
        factor = replace(
            self.factor, levels=tuple(dict.fromkeys(self.factor.levels + other.factor.levels))
        )
        at = pd.Index(factor.levels, dtype=object).get_indexer(
            pd.Index(other.factor.levels, dtype=object)
        )
        padding = (0, len(factor.levels) - len(self.counts))
        counts, weights = np.pad(self.counts, padding), np.pad(self.weights.astype(float), padding)
        counts[at] += other.counts
        weights[at] += other.weights
        return Tally(factor, counts, weights)

    def in_order(self, unused: bool = False) -> list[int]:
        """The positions of the levels that occur, or with `unused` of all declared, in order."""
        levels, order = self.factor.levels, self.factor.order
        keep_all = unused and order == "given"
        used = [at for at, count in enumerate(self.counts.tolist()) if count or keep_all]
        if order not in ("alphabetical", "numeric"):
            return used
        key: Any = float if order == "numeric" else alphabetical
        return sorted(used, key=lambda at: key(levels[at]))

    def names(self, unused: bool = False) -> list[str]:
        return [self.factor.levels[at] for at in self.in_order(unused)]
