"""What the complete rows hold: their number, their weights and the levels of each factor."""

import re
from collections import defaultdict
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from regress.arrays import Array
from regress.data.columns import Factor
from regress.data.levels import LevelCounts
from regress.design.coding import Levels
from regress.errors import DataError, first_few, warn
from regress.limits import MAX_COLUMNS
from regress.transforms.contrasts import Contrast, are_bins
from regress.transforms.values import Basis
from regress.transforms.variables import ModelFrame

# What a variable contributes: a factor's levels, or a suffix for each numeric column.
Shape = Levels | tuple[str, ...]

_MOST_WHOLE_NUMBER_LEVELS = 20
_FEWEST_IDENTIFIERS = 51
_PLAIN_WHOLE = re.compile(r"-?[0-9]+")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONEY = r"(?:[$€£¥₹₩₽]|[A-Z]{0,2}\$|usd|eur|gbp|chf|kr\.?|zł)"
_DIGITS = r"[.,]?\d[\d.,'’_\s]*(?:e[-+]?\d+)?"
_NUMBER_OR_DATE = re.compile(
    rf"""['(]?[-+−]?\s*{_MONEY}?\s*[-+−(]?{_DIGITS}(?:{_MONEY}|%)?[-)]?
    | (?:\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}} | \d{{4}}[-/](?:0[1-9]|1[0-2]) | \d\d?/\d{{4}}
       | (?:\w+,\s)?(?:\d{{1,2}}\.?[-\s]{_MONTH}|{_MONTH}(?:\s\d{{1,2}},?)?)[-\s]\d{{2,4}})
      (?:[T,\s]+\d\d?:\d\d.*)?
    | \d+:\d\d(?::\d\d[.\d]*)?(?:\s?[ap]m)?""",
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER_WITH_UNIT = re.compile(rf"[-+−<>~]?{_DIGITS}[^\d]{{0,8}}")


class Scrutiny(Enum):
    FULL = auto()
    # In a comparison, one poor model is no reason to lose the table.
    LENIENT = auto()
    # For a refit to part of the rows that were already looked at.
    NONE = auto()


class Weights(NamedTuple):
    total: float
    total_log: float  # Of those above zero.
    least: float  # Of those above zero.
    greatest: float
    any_zero: bool

    @staticmethod
    def of(weights: Array | None, size: int) -> "Weights":
        if weights is None:
            return Weights(size, 0.0, 1.0, 1.0, False)
        positive = weights if weights.all() else weights[weights > 0]
        sums = positive.sum(), np.log(positive).sum()
        ends = positive.min(initial=np.inf), positive.max(initial=0)
        total, total_log, least, greatest = map(float, (*sums, *ends))
        return Weights(total, total_log, least, greatest, len(positive) < size)

    def merge(self, other: "Weights") -> "Weights":
        sums = self.total + other.total, self.total_log + other.total_log
        ends = min(self.least, other.least), max(self.greatest, other.greatest)
        return Weights(*sums, *ends, self.any_zero or other.any_zero)

    @property
    def vary(self) -> bool:
        return self.any_zero or self.least < self.greatest


class Census(NamedTuple):
    complete: int
    dropped: int
    shapes: dict[str, LevelCounts | tuple[str, ...]]
    weights: Weights

    @staticmethod
    def of(labels: Collection[str], frame: ModelFrame) -> "Census":
        weights = frame.weights
        shapes: dict[str, LevelCounts | tuple[str, ...]] = {}
        for label in labels:
            value = frame.values[label]
            if isinstance(value, Factor):
                shapes[label] = _within_limit(label, LevelCounts.of(value, weights))
            else:
                shapes[label] = value.suffixes if isinstance(value, Basis) else ("",)
        dropped = frame.block.size - frame.size
        return Census(frame.size, dropped, shapes, Weights.of(weights, frame.size))

    def merge(self, other: "Census") -> "Census":
        shapes = dict(self.shapes)
        for label, shape in other.shapes.items():
            mine = shapes[label]
            if isinstance(shape, LevelCounts) and isinstance(mine, LevelCounts):
                shapes[label] = _within_limit(label, mine.merge(shape))
        return Census(
            self.complete + other.complete,
            self.dropped + other.dropped,
            shapes,
            self.weights.merge(other.weights),
        )

    def tallies(self) -> dict[str, LevelCounts]:
        return {
            label: shape for label, shape in self.shapes.items() if isinstance(shape, LevelCounts)
        }

    def looks_whole(self) -> bool:
        """Whether a sample seems to have met every level: a rare one suggests rarer ones."""
        counts = [t.counts for t in self.tallies().values() if t.factor.kind != "logical"]
        return self.complete > 0 and all(len(seen) > 1 and seen.min() > 1 for seen in counts)

    def frozen(self, contrasts: dict[str, Contrast]) -> dict[str, Shape]:
        return {
            label: _levels(shape, contrasts.get(label)) if isinstance(shape, LevelCounts) else shape
            for label, shape in self.shapes.items()
        }

    def check(self, scrutiny: Scrutiny, contrasts: Collection[str]) -> None:
        if scrutiny is Scrutiny.NONE:
            return
        for label, tally in self.tallies().items():
            names = [name for name, n in zip(tally.factor.levels, tally.counts.tolist()) if n]
            if len(names) < 2 and tally.factor.kind != "logical" and scrutiny is Scrutiny.FULL:
                raise DataError(
                    f"{label} has only one level, {names[0]!r}, in the rows used. "
                    "Take it out of the formula, or use rows with more than one."
                )
            if tally.factor.kind == "text":
                _check_text(label, names, self.complete)
            _warn_of_twins(label, names)
            if _is_polynomial_by_default(tally.factor) and label not in contrasts:
                warn(
                    f"{label} is ordered, so as in R its coefficients .L, .Q and so on are trends "
                    "across its levels, not differences between groups. For differences write "
                    f"C({label}, treatment), and to keep the trends C({label}, poly)."
                )


def _levels(tally: LevelCounts, chosen: Contrast | None) -> Levels:
    factor = tally.factor
    # R keeps both levels of a logical, so one that never varies is aliased and not an error.
    at = tally.in_order(unused=factor.kind == "logical")
    weights = tally.weights.take(at).tolist()
    total = sum(weights) or 1.0
    default = Contrast("poly" if _is_polynomial_by_default(factor) else "treatment")
    names = tuple([factor.levels[position] for position in at])
    return Levels(
        names, [weight / total for weight in weights], chosen or factor.contrast or default
    )


def _is_polynomial_by_default(factor: Factor) -> bool:
    return factor.kind == "ordered" and factor.contrast is None and not are_bins(factor.levels)


def _within_limit(label: str, tally: LevelCounts) -> LevelCounts:
    if len(tally.counts) > MAX_COLUMNS and (count := np.count_nonzero(tally.counts)) > MAX_COLUMNS:
        if tally.factor.kind == "text":
            names = [tally.factor.levels[at] for at in np.flatnonzero(tally.counts)]
            _check_text(label, names, int(tally.counts.sum()))
        raise DataError(
            f"{label} has at least {count:,} levels; a model may have {MAX_COLUMNS:,} columns."
        )
    return tally


def _check_text(label: str, names: list[str], rows: int) -> None:
    sample = [name.strip()[:60] for name in names[:: len(names) // 1000 + 1]]
    is_many = len(names) > _MOST_WHOLE_NUMBER_LEVELS
    patterns = [_NUMBER_OR_DATE, *[_NUMBER_WITH_UNIT] * is_many]
    numeric = [name for name in sample if any(pattern.fullmatch(name) for pattern in patterns)]
    if 2 * len(numeric) > len(sample) and (is_many or not all(map(_PLAIN_WHOLE.fullmatch, sample))):
        others = [name for name in names if not _NUMBER_OR_DATE.fullmatch(name.strip()[:60])]
        odd = f", and also {first_few(others, 3)}" if 0 < len(others) <= len(names) // 2 else ""
        raise DataError(
            f"{label} is text, but looks like numbers or dates: {first_few(numeric, 4)}{odd}. "
            "Either convert it (with pd.to_numeric or pd.to_datetime, or the decimal=, thousands= "
            f"and na_values= options of pd.read_csv), or write "
            f"factor({label}) to make it a factor."
        )
    if len(names) >= _FEWEST_IDENTIFIERS and 2 * len(names) > rows:
        raise DataError(
            f"{label} looks like an identifier: it has {len(names):,} values in {rows:,} rows, "
            f"such as {first_few(names, 3)}. Either leave it out, as in 'y ~ . - {label}', or "
            f"convert it, or write factor({label}) to make it a factor."
        )


def _warn_of_twins(label: str, names: list[str]) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[name.casefold()].append(name)
    if len(spellings) < len(names):
        twins = first_few(group for group in spellings.values() if len(group) > 1)
        warn(f"{label} has levels that differ only in case: {twins}.")
