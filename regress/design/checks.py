"""Refusing, or warning of, columns that are probably not what the user takes them for."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from regress.data.block import WEIGHTS, Block, Rows
from regress.data.levels import LevelCounts
from regress.data.passes import ask
from regress.design.layout import Layout
from regress.errors import DataError, first_few, warn
from regress.formula.bars import EFFECT_PREFIX
from regress.formula.indicators import is_indicators
from regress.limits import MAX_COLUMNS
from regress.transforms.values import missing_in
from regress.transforms.variables import Variables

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


def check_complete_rows(complete: int, total: int, variables: list[Variables], rows: Rows) -> None:
    """Refuse data without a complete row, and warn if most rows are incomplete."""
    if not total:
        raise DataError("there are no rows to fit: the data is empty, or none passes the subset.")
    if complete == total:
        return
    periods = [label for each in variables for label in each.expressions if is_indicators(label)]
    is_mostly_complete = 2 * complete >= total
    if is_mostly_complete and not periods:
        return
    missing = rows.run(ask(partial(_count_missing, variables), Counter.__add__))
    causes = ", ".join(f"{label} is missing in {n:,}" for label, n in missing.most_common(5) if n)
    advice = _advice_on_gaps(variables, missing.most_common(1)[0][0] if missing else "")
    if not complete:
        raise DataError(f"there are no complete rows: of {total:,}, {causes}. {advice}")
    if gapped := [label for label in periods if missing[label]]:
        warn(
            f"{gapped[0]} is missing in {missing[gapped[0]]:,} rows, which were dropped. If they "
            "are the units that were never treated, give them a period of their own, and add it "
            "to ref, as in ref = c(-1, -1000)."
        )
    elif not is_mostly_complete:
        warn(
            f"{total - complete:,} of the {total:,} rows were dropped for missing values: "
            f"{causes}. {advice}"
        )


def _advice_on_gaps(variables: list[Variables], worst: str) -> str:
    if any(each.looks_back for each in variables):
        return "A lag is missing where no row lies exactly that many periods before."
    if all(each.filled for each in variables) or worst.startswith(EFFECT_PREFIX):
        return "A response, a weight or an absorbed effect is never filled in."
    return 'Pass missing="impute" to fill the gaps in the predictors, or do without them.'


def _count_missing(variables: list[Variables], block: Block) -> Counter[str]:
    values = {label: value for each in variables for label, value in each.evaluate(block).items()}
    if WEIGHTS in block.columns:
        values["the weight"] = block.columns[WEIGHTS]
    return Counter({label: int(missing_in(value).sum()) for label, value in values.items()})


def check_level_limit(label: str, counts: LevelCounts) -> LevelCounts:
    if len(counts.counts) > MAX_COLUMNS and len(names := _seen(counts)) > MAX_COLUMNS:
        check_levels(label, counts)  # It may have a better explanation.
        raise DataError(
            f"{label} has at least {len(names):,} levels; a model may have {MAX_COLUMNS:,} columns."
        )
    return counts


def check_levels(label: str, counts: LevelCounts) -> None:
    names = _seen(counts)
    if counts.factor.kind == "text":
        _check_text(label, names, int(counts.counts.sum()))
    warn_of_twins(label, names)


def warn_of_trends(
    layout: Layout, factors: Mapping[str, LevelCounts], chosen: Collection[str]
) -> None:
    """Polynomial contrasts that nobody asked for are easily read as differences between groups."""
    for label, levels in layout.levels.items():
        is_default = label not in chosen and factors[label].factor.contrast is None
        if is_default and levels.contrast.kind == "poly" and (label, False) in layout.codings:
            warn(
                f"{label} is ordered, so as in R its coefficients .L, .Q and so on are trends "
                "across its levels, not differences between groups. For differences write "
                f"C({label}, treatment), and to keep the trends C({label}, poly)."
            )


def _seen(counts: LevelCounts) -> list[str]:
    return [counts.factor.levels[at] for at in np.flatnonzero(counts.counts)]


def _check_text(label: str, names: list[str], rows: int) -> None:
    """Refuse text that is really numbers, dates or identifiers."""
    sample = [name.strip()[:60] for name in names[:: len(names) // 1000 + 1]]
    is_many = len(names) > _MOST_WHOLE_NUMBER_LEVELS
    # A few labels such as "10mg" are a factor, but many of them are numbers with a unit.
    patterns = [_NUMBER_OR_DATE, _NUMBER_WITH_UNIT] if is_many else [_NUMBER_OR_DATE]
    numeric = [name for name in sample if any(pattern.fullmatch(name) for pattern in patterns)]
    if 2 * len(numeric) > len(sample) and (is_many or not all(map(_PLAIN_WHOLE.fullmatch, sample))):
        others = [name for name in names if not _NUMBER_OR_DATE.fullmatch(name.strip()[:60])]
        others.sort(key=lambda name: name == "NA")  # That is most likely a gap that was filled.
        odd = f", and also {first_few(others, 3)}" if 0 < len(others) <= len(names) // 2 else ""
        raise DataError(
            f"{label} is text, but looks like numbers or dates: {first_few(numeric, 4)}{odd}. "
            "Either convert it (with pd.to_numeric or pd.to_datetime, or the decimal=, thousands= "
            f"and na_values= options of pd.read_csv), leave it out, as in 'y ~ . - {label}', "
            f"or write factor({label}) to make it a factor."
        )
    if len(names) >= _FEWEST_IDENTIFIERS and 2 * len(names) > rows:
        raise DataError(
            f"{label} looks like an identifier: it has {len(names):,} values in {rows:,} rows, "
            f"such as {first_few([name[:40] for name in names[:4]], 3)}. Leave it out, as in "
            f"'y ~ . - {label}', pool its rare values with lump({label}, 10), or write "
            f"factor({label}) to make it a factor."
        )


def warn_of_twins(label: str, names: list[str]) -> None:
    plain = [" ".join(name.casefold().split()) for name in names]
    if len(set(plain)) == len(names):
        return
    spellings = defaultdict(list)
    for key, name in zip(plain, names):
        spellings[key].append(name)
    twins = first_few(group for group in spellings.values() if len(group) > 1)
    warn(f"{label} has levels that differ only in case or spacing: {twins}.")
