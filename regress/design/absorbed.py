"""The levels of the absorbed effects, which get no columns, and the code of each row."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data.block import WEIGHTS, Rows
from regress.data.columns import Column
from regress.data.identifiers import Identifiers, are_exact_integers, stored_as
from regress.data.passes import ask, through, together
from regress.data.piles import Entries, Pile
from regress.data.table import Table
from regress.data.threads import map_if_long
from regress.design.checks import warn_of_twins
from regress.design.classes import Classes
from regress.design.counts import RowCounts
from regress.errors import DataError, first_few, warn
from regress.formula.bars import Effect
from regress.formula.terms import Formula
from regress.transforms.values import column
from regress.transforms.variables import ModelFrame, Variables

_CODES = "\0codes "
_FEWEST_ROWS_IN_A_BLOCK, _MOST_NUMBERS_IN_A_BLOCK = 2**18, 2**22


@dataclass(frozen=True, eq=False)
class AbsorbedEffect:
    name: str
    labels: list[str]  # Those of its variables.
    levels: Identifiers
    stored_as: list[str]
    # Training rows in memory are coded once, and carry their codes in a column of this name.
    column: str = field(default_factory=lambda: _CODES + uuid.uuid4().hex)

    def codes(self, frame: ModelFrame) -> Array:
        """Each row's level. One that had no weight in training gets the code after the last."""
        codes: Array | None = frame.carried(self.column)
        return self.levels.codes(_columns(self.labels, frame.values)) if codes is None else codes

    def refuse_unseen(self, frame: ModelFrame, unseen: Array) -> None:
        new, _ = Identifiers.coded([each[unseen] for each in _columns(self.labels, frame.values)])
        raise DataError(
            f"the absorbed effect {self.name} has {first_few(self.index_of(new))}, which the "
            'training data did not. To go on, pass new_levels="average" or new_levels="missing".'
        )

    def index_of(self, levels: Identifiers) -> "pd.Index[Any]":
        """Some levels under the user's own labels."""
        columns = list(map(_labels, levels.columns(), self.stored_as))
        if len(columns) > 1:
            return pd.MultiIndex.from_arrays(columns, names=self.name.split("^")[: len(columns)])
        index: pd.Index[Any] = pd.Index(columns[0], name=self.name)
        return index

    def record(self) -> dict[str, Any]:
        return {"levels": self.levels.record(), "stored_as": self.stored_as}

    @staticmethod
    def restore(effect: Effect, record: dict[str, Any]) -> "AbsorbedEffect":
        levels = Identifiers.restore(record["levels"])
        return AbsorbedEffect(effect.name, list(effect.variables), levels, record["stored_as"])


def learn_effects(
    formula: Formula, variables: Variables, rows: Rows, counts: RowCounts, width: int
) -> tuple[list[AbsorbedEffect], Rows]:
    """The effects, with the levels that have weight, and the rows made ready for them."""
    if isinstance(rows, Table):
        effects, rows = _learned_in_memory(formula, variables, rows, counts)
    else:
        plans = {
            at: ask(partial(_levels_in, list(effect.variables)), _merge)
            for at, effect in enumerate(formula.effects)
        }
        found = rows.run(through(variables.frame, together(plans))).values()
        effects = [
            AbsorbedEffect(e.name, list(e.variables), _levels_of(pile), kinds)
            for e, (pile, kinds) in zip(formula.effects, found)
        ]
    return effects, in_long_blocks(rows, effects, width)


def in_long_blocks(rows: Rows, effects: Sequence[AbsorbedEffect], width: int) -> Rows:
    """A block gives a sum for each level in its range, which only as many rows repay."""
    added, ranges = rows.added if isinstance(rows, Table) else {}, []
    for effect in effects:
        codes = np.asarray(added.get(effect.column, [0, len(effect.levels)]))
        ranges.append(int(np.ptp(codes[:_FEWEST_ROWS_IN_A_BLOCK])))
    size = max(_FEWEST_ROWS_IN_A_BLOCK, *ranges)
    return rows.in_blocks_of(max(min(size, _MOST_NUMBERS_IN_A_BLOCK // (width + 1)), 2048))


def without_effects(rows: Rows) -> Rows:
    """Rows as they were before an earlier fit made them ready for its effects."""
    if rows.block_size is None:
        return rows
    return (rows.without_added(_CODES) if isinstance(rows, Table) else rows).in_blocks_of(None)


def check_effects(formula: Formula, effects: Sequence[AbsorbedEffect]) -> None:
    """Refuse, or warn of, effects that are probably not what the user takes them for."""
    _check_not_instruments(formula, effects)
    for effect in effects:
        for values in effect.levels.values:
            if values.dtype == object and isinstance(values[0], str):
                warn_of_twins(effect.name, values.tolist())


def _check_not_instruments(formula: Formula, effects: Sequence[AbsorbedEffect]) -> None:
    """ivreg's `y ~ d | z` looks just like an absorbed effect, and only its values can tell."""
    is_binary = []
    for effect, written in zip(effects, formula.effects):
        for label, kind, values in zip(effect.labels, effect.stored_as, effect.levels.values):
            name, is_declared = (
                written.variables[label].children[0].text,
                written.is_declared_a_factor(label),
            )
            is_binary.append(len(effect.levels) == 2 and not is_declared and _is_yes_or_no(values))
            if (
                kind == "number"
                and values.dtype != object
                and not is_declared
                and (values != np.rint(values)).any()
            ):
                raise DataError(
                    f"{name} holds fractions such as {values[values % 1 != 0][0]:g}, so it is no "
                    f"column of labels to absorb. {_as_instrument(formula, name)}"
                )
    if 0 < len(formula.terms) <= len(effects) and not formula.endogenous and all(is_binary):
        warn(
            f"{effects[0].name} is absorbed, and is no instrument as it would be in ivreg. "
            + _as_instrument(formula, effects[0].name)
        )


def _is_yes_or_no(values: Array) -> bool:
    names = {
        f"{value:g}" if isinstance(value, float) else value.lower() for value in values.tolist()
    }
    return names in ({"0", "1"}, {"1", "2"}, {"false", "true"}, {"no", "yes"})


def _as_instrument(formula: Formula, name: str) -> str:
    return (
        f"For an instrument, write {formula.response_label} ~ x | d ~ {name}, with 1 for x "
        f"if there is no other predictor. To absorb it, write factor({name})."
    )


def _learned_in_memory(
    formula: Formula, variables: Variables, table: Table, counts: RowCounts
) -> tuple[list[AbsorbedEffect], Table]:
    complete = table.where(variables.complete) if counts.dropped else table

    def learn(effect: Effect) -> tuple[AbsorbedEffect, Array]:
        labels, own = list(effect.variables), variables.only(effect.variables)
        columns = _whole_columns(own, complete)
        if counts.weighted == counts.complete:
            levels, codes = Identifiers.coded(columns)
        else:
            has_weight = np.asarray(complete.whole(WEIGHTS)) > 0
            levels = Identifiers.coded([each[has_weight] for each in columns])[0]
            codes = levels.codes(columns)
        return AbsorbedEffect(effect.name, labels, levels, list(map(stored_as, columns))), codes

    found = map_if_long(learn, formula.effects, table.size)
    for effect, codes in found:
        complete = complete.with_values(effect.column, codes)
    return [effect for effect, _ in found], table.with_added_of(complete)


def _whole_columns(variables: Variables, table: Table) -> list[Column]:
    """Integers are taken as they are stored, which saves making floats of them and back."""
    names = [expression.column for expression in variables.expressions.values()]
    stored = [table.whole(name) for name in names if name is not None]
    if len(stored) == len(names) and all(map(are_exact_integers, stored)):
        return stored
    block = table.select(variables.needed).block(0, table.size)
    return _columns(list(variables.expressions), variables.evaluate(block))


def _columns(labels: Sequence[str], values: dict[str, Any]) -> list[Column]:
    return [column(values[label]) for label in labels]


def _levels_in(labels: list[str], frame: ModelFrame) -> tuple[Pile, list[str]]:
    columns, weights = _columns(labels, frame.values), frame.weights
    used = columns if weights is None else [each[weights > 0] for each in columns]
    return Pile.of(_distinct, Identifiers.coded(used)[0].columns()), list(map(stored_as, columns))


def _levels_of(pile: Pile) -> Identifiers:
    # A block without rows does not show whether its labels would have been numbers or text.
    pieces = [piece for piece in pile.pieces if len(piece[0])] or pile.pieces
    return Identifiers.coded(list(map(np.concatenate, zip(*pieces))))[0]


def _distinct(pile: Pile) -> Entries:
    return _levels_of(pile).columns()


def _merge(left: tuple[Pile, list[str]], right: tuple[Pile, list[str]]) -> tuple[Pile, list[str]]:
    return left[0].merge(right[0]), (left if left[0].size else right)[1]


def _labels(values: Array, kind: str) -> Any:
    if values.dtype == object:
        return Classes(values.tolist(), kind).labels
    if kind.startswith("date"):
        moments = pd.DatetimeIndex(np.rint(values * 86_400e6).astype("datetime64[us]"))
        zone = kind.partition(" ")[2]
        return moments.tz_localize("UTC").tz_convert(zone) if zone else moments
    return values if (values % 1).any() or abs(values).max() >= 2**53 else values.astype(np.int64)
