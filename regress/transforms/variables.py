"""A formula's variables, with what they learned. They turn a block into its model frame."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import PART, WEIGHTS, Block, Rows
from regress.data.passes import Plan, ask, on_sample, through, together
from regress.errors import DataError, warn
from regress.formula.syntax import Node
from regress.formula.terms import Formula
from regress.transforms.binding import Scope, missing_column_hint
from regress.transforms.clocks import check_times, learn_zones
from regress.transforms.expressions import (
    Expression,
    States,
    check_defined,
    evaluate,
    is_beyond_range,
    learn,
    missing_at_source,
    not_finite_rows,
)
from regress.transforms.imputation import filled_in, gaps_in, with_gaps_filled
from regress.transforms.schema import Schema, conform, learn_schema
from regress.transforms.timing import Timing, rows_left_out, timing_of
from regress.transforms.values import Value


class ModelFrame(NamedTuple):
    """The variables on the complete rows of a block: R's model frame."""

    values: dict[str, Value]
    size: int
    kept: Array | None  # The positions of these rows in the block, unless they are all of it.
    block: Block

    def carried(self, name: str) -> Any:
        """The complete rows of a column that is in the block but is no variable, or None."""
        column = self.block.columns.get(name)
        return column if column is None or self.kept is None else column[self.kept]

    @property
    def weights(self) -> Array | None:
        weights: Array | None = self.carried(WEIGHTS)
        return weights

    @property
    def parts(self) -> Array | None:
        parts: Array | None = self.carried(PART)
        return parts

    def mask(self) -> Array:
        mask = np.full(self.block.size, self.kept is None)
        if self.kept is not None:
            mask[self.kept] = True
        return mask

    def spread(self, values: Array) -> Array:
        """Values for the complete rows, with NaN put in for the others."""
        if self.kept is None:
            return values
        spread = np.full((*values.shape[:-1], self.block.size), np.nan)
        spread[..., self.kept] = values
        return spread


@dataclass(frozen=True)
class Variables:
    expressions: dict[str, Expression]
    env: dict[str, Any]  # Only what the expressions use.
    schema: Schema
    states: States
    is_version_1: bool = False  # Whether they keep the meaning that they had in that file format.
    timing: Timing | None = None

    @staticmethod
    def bind(
        nodes: Iterable[Node],
        columns: Sequence[str],
        env: Mapping[str, Any] | None,
        is_version_1: bool = False,
        timing: Timing | None = None,
    ) -> "Variables":
        scope = Scope(columns, env, is_version_1)
        expressions = {node.text: scope.bind(node) for node in nodes}
        for expression in expressions.values():
            if not expression.varies:
                raise expression.node.error(
                    "this uses no column, so it cannot be a variable. "
                    "Values for each row belong in the data."
                )
            if expression.looks_back and timing is None:
                raise expression.node.error(
                    "this needs to know which row comes before which. Name the column of times as "
                    "time=, and that of the series, if there are several, as unit=."
                )
        return Variables(expressions, scope.used_env, {}, {}, is_version_1, timing)

    def with_gaps_filled(self, formula: Formula) -> "Variables":
        """The same variables, all but the response and any absorbed effects filling their gaps."""
        response, identifiers = formula.response_label, formula.effect_labels
        spared = list(self.expressions[response].columns()) if response else []
        filled = {
            label: each if label in identifiers else with_gaps_filled(each, spared)
            for label, each in self.expressions.items()
        }
        return replace(self, expressions=filled)

    @cached_property
    def filled(self) -> dict[str, Expression]:
        """The columns, or their conversions, whose gaps are filled."""
        parts = (part for e in self.expressions.values() if e.learns for part in filled_in(e))
        return {part.node.text: part for part in parts if part.varies}

    def count_filled(self, frame: ModelFrame) -> dict[str, int]:
        counts = {}
        for label, expression in self.filled.items():
            gaps = gaps_in(expression, frame.block, self.states)
            counts[label] = int(np.count_nonzero(gaps if frame.kept is None else gaps[frame.kept]))
        return counts

    @property
    def looks_back(self) -> bool:
        return self.timing is not None and any(e.looks_back for e in self.expressions.values())

    @property
    def lags(self) -> list[str]:
        """The labels of the variables that read earlier rows."""
        return [label for label, each in self.expressions.items() if each.looks_back]

    def select(self, rows: Rows, names: Iterable[str]) -> Rows:
        """The rows with these columns and, if there are lags, with a timeline."""
        if self.timing and self.looks_back:
            rows = self.timing.attach(rows)
            if rows.lags_held is not None and (new := set(self.lags) - rows.lags_held):
                raise rows_left_out(f"for {min(new)}")
        return rows.select(names)

    def columns(self, with_statistics: bool = True) -> list[str]:
        names = (name for e in self.expressions.values() for name in e.columns(with_statistics))
        return list(dict.fromkeys(names))

    @cached_property
    def needed(self) -> list[str]:
        """The columns that are still read once the statistics are frozen."""
        return self.columns(with_statistics=False)

    def only(self, labels: Iterable[str]) -> "Variables":
        return replace(self, expressions={label: self.expressions[label] for label in labels})

    def learned(self) -> Plan["Variables"]:
        """The plan that freezes the columns' types and the statistics on the training rows."""
        schema, timing = (yield from learn_schema(self.columns())), self.timing
        if self.looks_back:
            timing = yield from on_sample(_timing_of)
        conformed = partial(conform, schema=schema)
        yield from through(conformed, check_times(self.expressions.values(), schema))
        states = learn_zones(self.expressions.values(), schema)
        plans = {k: learn(e, states) for k, e in self.expressions.items() if e.learns}
        if plans:
            yield from through(conformed, together(plans))
        learned = Variables(self.expressions, self.env, schema, states, timing=timing)
        # Boundary knots that were learned hold every training row, so only given ones are checked.
        if any("boundary_knots" in call.settings for call in learned._calls_with_range):
            warn_beyond_range((yield from ask(learned.beyond_range, set.union)))
        return learned

    def calls_that_learn(self) -> list[Node]:
        parts = (part for e in self.expressions.values() for part in e.walk())
        return [part.node for part in parts if part.function and part.function.learn]

    def beyond_range(self, block: Block) -> set[str]:
        """The calls, such as of `bs`, whose range does not hold all of these rows."""
        calls = self._calls_with_range
        if not calls:
            return set()
        block = self.conform(block)
        with np.errstate(all="ignore"):
            return {call.node.text for call in calls if is_beyond_range(call, block, self.states)}

    @cached_property
    def _calls_with_range(self) -> list[Expression]:
        waiting, calls = list(self.expressions.values()), []
        while waiting:
            expression = waiting.pop()
            if expression.learns and expression.varies:
                waiting += expression.inputs
                if expression.function and expression.function.is_beyond:
                    calls.append(expression)
        return calls

    def conform(self, block: Block) -> Block:
        return conform(block, self.schema, self.is_version_1)

    def open(self, rows: Rows) -> Rows:
        """New rows, with the columns that these variables need."""
        needed = self.needed
        ordering = self.timing.columns if self.timing and self.looks_back else []
        for name in {*needed, *ordering}.difference(rows.names):
            hint = missing_column_hint(name, list(rows.names)) if len(rows.names) > 1 else ""
            if ordering:
                hint += (
                    " Lags are looked up in the data that is given, so include the earlier rows."
                )
            raise DataError(f"the new data has no column named {name!r}.{hint}")
        return self.select(rows, needed)

    def evaluate(self, block: Block) -> dict[str, Value]:
        block = self.conform(block)
        with np.errstate(all="ignore"):
            return {k: evaluate(e, block, self.states) for k, e in self.expressions.items()}

    def frame(self, block: Block) -> ModelFrame:
        """Drop the rows with a missing value, and refuse those in which a term is undefined."""
        block = self.conform(block)
        with np.errstate(all="ignore"):
            values = {k: evaluate(e, block, self.states) for k, e in self.expressions.items()}
            gaps = {k: rows for k in values if (rows := not_finite_rows(values[k])) is not None}
            missing = [
                missing_at_source(self.expressions[k], block, self.states, values[k]) for k in gaps
            ]
            weights = block.columns.get(WEIGHTS)
            if weights is not None and (rows := not_finite_rows(weights)) is not None:
                missing.append(rows)
        if not missing:
            return ModelFrame(values, block.size, None, block)
        complete = ~np.logical_or.reduce(missing)
        for label, rows in gaps.items():
            check_defined(self.expressions[label], rows & complete, block)
        kept = np.flatnonzero(complete)
        return ModelFrame({label: v[kept] for label, v in values.items()}, len(kept), kept, block)

    def known_complete(self, block: Block) -> ModelFrame:
        """The frame of rows in which an earlier pass found nothing missing."""
        return ModelFrame(self.evaluate(block), block.size, None, block)

    def complete(self, block: Block) -> Array:
        return self.frame(block).mask()


def _timing_of(block: Block) -> Timing:
    assert block.past is not None
    return timing_of(block.past.timeline)


def warn_beyond_range(calls: set[str]) -> None:
    for call in sorted(calls):
        warn(
            f"some rows lie beyond the boundary knots of {call}, where it can swing wildly. "
            "ns() goes on in a straight line instead."
        )
