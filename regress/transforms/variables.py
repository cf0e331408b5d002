"""A formula's variables with their statistics frozen: from a block to its complete rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.data.block import PART, WEIGHTS, Block, Rows
from regress.data.passes import Plan, ask, through, together
from regress.errors import DataError, warn
from regress.formula.syntax import Node
from regress.transforms.binding import Scope, missing_column_hint
from regress.transforms.clocks import check_times
from regress.transforms.expressions import (
    Expression,
    States,
    beyond_range,
    check_defined,
    evaluate,
    learn,
    missing_at_source,
    not_finite_rows,
)
from regress.transforms.schema import Schema, conform, learn_schema
from regress.transforms.values import Value


class ModelFrame(NamedTuple):
    """The variables on the complete rows of a block: R's model frame."""

    values: dict[str, Value]
    size: int
    kept: Array | None  # The positions of these rows in the block, unless they are all of it.
    block: Block

    def carried(self, name: str) -> Any:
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

    @staticmethod
    def bind(
        nodes: Iterable[Node],
        columns: Sequence[str],
        env: Mapping[str, Any] | None,
        is_version_1: bool = False,
    ) -> "Variables":
        scope = Scope(columns, env, is_version_1)
        expressions = {node.text: scope.bind(node) for node in nodes}
        for expression in expressions.values():
            if not expression.varies:
                raise expression.node.error(
                    "this uses no column, so it cannot be a variable. "
                    "Values for each row belong in the data."
                )
        return Variables(expressions, scope.used_env, {}, {}, is_version_1)

    def columns(self, with_statistics: bool = True) -> list[str]:
        names = (name for e in self.expressions.values() for name in e.columns(with_statistics))
        return list(dict.fromkeys(names))

    @cached_property
    def needed(self) -> list[str]:
        """The columns that are still read once the statistics are frozen."""
        return self.columns(with_statistics=False)

    def only(self, labels: Iterable[str]) -> "Variables":
        return replace(self, expressions={label: self.expressions[label] for label in labels})

    def learned(
        self,
    ) -> Plan["Variables"]:
        schema = yield from learn_schema(self.columns())
        conformed = partial(conform, schema=schema)
        yield from through(conformed, check_times(self.expressions.values(), schema))
        states: States = {}
        plans = {k: learn(e, states) for k, e in self.expressions.items() if e.learns}
        if plans:
            yield from through(conformed, together(plans))
        learned = Variables(self.expressions, self.env, schema, states)
        # Knots that were learned hold every training row, so only given ones need a look.
        if any("boundary_knots" in each.settings for each in self._all_expressions()):
            warn_beyond_range((yield from ask(learned.beyond_range, set.union)))
        return learned

    def _all_expressions(self) -> Iterator[Expression]:
        waiting = [expression for expression in self.expressions.values() if expression.learns]
        while waiting:
            yield waiting[-1]
            waiting += waiting.pop().children()

    def calls_that_learn(self) -> list[Node]:
        return [e.node for e in self._all_expressions() if e.function and e.function.learn]

    def beyond_range(self, block: Block) -> set[str]:
        """The calls, such as of `bs`, that some of these rows lie beyond the range of."""
        if not self._has_range:
            return set()
        block = self.conform(block)
        with np.errstate(all="ignore"):
            found = [beyond_range(e, block, self.states) for e in self.expressions.values()]
        return set().union(*found)

    @cached_property
    def _has_range(self) -> bool:
        return any(each.function and each.function.is_beyond for each in self._all_expressions())

    def conform(self, block: Block) -> Block:
        return conform(block, self.schema, self.is_version_1)

    def open(self, rows: Rows) -> Rows:
        """New rows, with the columns that these variables need."""
        needed = self.needed
        for name in set(needed).difference(rows.names):
            hint = missing_column_hint(name, list(rows.names)) if len(rows.names) > 1 else ""
            raise DataError(f"the new data has no column named {name!r}.{hint}")
        return rows.select(needed)

    def evaluate(self, block: Block) -> dict[str, Value]:
        block = self.conform(block)
        with np.errstate(all="ignore"):
            return {k: evaluate(e, block, self.states) for k, e in self.expressions.items()}

    def frame(self, block: Block) -> ModelFrame:
        block = self.conform(block)
        with np.errstate(all="ignore"):
            values = {k: evaluate(e, block, self.states) for k, e in self.expressions.items()}
            gaps = {k: rows for k in values if (rows := not_finite_rows(values[k])) is not None}
            missing = [missing_at_source(self.expressions[k], block, self.states) for k in gaps]
            if (
                WEIGHTS in block.columns
                and (rows := not_finite_rows(block.columns[WEIGHTS])) is not None
            ):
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


def warn_beyond_range(calls: set[str]) -> None:
    for call in sorted(calls):
        warn(
            f"some rows lie beyond the boundary knots of {call}, where it can swing wildly. "
            "ns() goes on in a straight line instead."
        )
