"""Fitting large data in one pass, by starting with the levels that a sample has.

The levels of a factor are known only once every row has been seen, so a fit would take one pass to
count them and another to sum. But a sample nearly always has them all. The sums therefore go ahead
with the sample's levels while all the rows are counted, and are thrown away if those were wrong.
"""

from collections.abc import Callable
from typing import Any

from regress.data.block import SAMPLED_FROM
from regress.data.passes import Plan, ask, on_sample, through, together
from regress.design.counts import Counts
from regress.design.model_data import FirstPass, ModelData
from regress.errors import DataError, FormulaError
from regress.transforms.variables import ModelFrame


def count_with_first_pass(
    count: Callable[[ModelFrame], Counts],
    model_data: Callable[[Counts], ModelData],
    first_pass: FirstPass | None,
    size: float,
) -> Plan[tuple[Counts, dict[FirstPass, Any]]]:
    """The counts of all the rows and, if the sample's levels held, the first pass's result."""
    sample = (yield from on_sample(count)) if first_pass and size > SAMPLED_FROM else None
    if first_pass is None or sample is None or not _has_every_level(sample):
        return (yield from ask(count, Counts.merge)), {}

    def attempt() -> Plan[Any]:
        try:
            data = model_data(sample)
            width = data.design.with_instruments.work_width
            return (yield from through(lambda frame: frame, first_pass(data), width))
        except (DataError, FormulaError):
            return None  # The sample may lack a baseline, say. A true fault will come up again.

    found = yield from together({"counts": ask(count, Counts.merge), "result": attempt()})
    counts, result = found["counts"], found["result"]
    has_held = result is not None and _level_names(counts) == _level_names(sample)
    return counts, {first_pass: result} if has_held else {}


def _has_every_level(sample: Counts) -> bool:
    """Whether that seems so. A level that occurs only once suggests others that were missed."""
    factors = [each for each in sample.factors.values() if each.factor.kind != "logical"]
    return sample.rows.complete > 0 and all(
        len(each.counts) > 1 and each.counts.min() > 1 for each in factors
    )


def _level_names(counts: Counts) -> list[list[str]]:
    return [each.names(unused=each.factor.kind == "logical") for each in counts.factors.values()]
