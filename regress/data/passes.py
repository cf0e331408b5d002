"""The one shape of all work on rows: summarise each block, merge the summaries, finish.

A *plan* is a generator that yields the passes it needs and is sent each merged summary. It does
not know who runs the blocks, so the same plan serves a small frame, threads, a stream and Dask;
and plans that run `together` share each reading of the rows.
"""

from collections.abc import Callable, Generator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from regress.data.progress import count_pass

Key = TypeVar("Key")
Result = TypeVar("Result")


class Pass(NamedTuple):
    summarise: Callable[[Any], Any]
    # A merge must not change its arguments, since Dask may repeat it after losing a worker.
    # A pass without one sees only a small sample of the rows, as a single block.
    merge: Callable[[Any, Any], Any] | None
    width: int = 1  # How many columns the work holds at once, which sets the size of the blocks.
    # Work that itself goes a tile of rows at a time can take longer blocks, with less overhead.
    is_tiled: bool = False


Plan = Generator[Pass, Any, Result]


def ask(
    summarise: Callable[[Any], Result],
    merge: Callable[[Any, Any], Any],
    width: int = 1,
    is_tiled: bool = False,
) -> Plan[Result]:
    """The plan of a single pass."""
    summary: Result = yield Pass(summarise, merge, width, is_tiled)
    return summary


def add_each(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    """The merge of summaries that are each several sums."""
    return tuple(mine + theirs for mine, theirs in zip(left, right))


def add_by_key(left: dict[Key, Any], right: dict[Key, Any]) -> dict[Key, Any]:
    """The merge of summaries that hold a sum for each key that their blocks met."""
    return left | {key: left.get(key, 0) + sums for key, sums in right.items()}


def on_sample(summarise: Callable[[Any], Result]) -> Plan[Result]:
    """The plan that summarises a sample. The result may steer the work, but never the answer."""
    summary: Result = yield Pass(summarise, None)
    return summary


def run_plan(plan: Plan[Result], serve: Callable[[Pass], Any]) -> Result:
    summary = None
    while True:
        try:
            request = plan.send(summary)
        except StopIteration as finished:
            result: Result = finished.value
            return result
        summary = serve(request)
        count_pass()


def through(convert: Callable[[Any], Any], plan: Plan[Result], width: int = 1) -> Plan[Result]:
    """Let a plan that is written for `convert(block)` run on blocks."""
    summary = None
    while True:
        try:
            request = plan.send(summary)
        except StopIteration as finished:
            result: Result = finished.value
            return result
        summarise = partial(_compose, convert, request.summarise)
        summary = yield Pass(summarise, request.merge, max(width, request.width), request.is_tiled)


def together(plans: Mapping[Key, Plan[Result]]) -> Plan[dict[Key, Result]]:
    """Run several plans in as many passes as the longest of them needs."""
    if len(plans) == 1:
        ((key, plan),) = plans.items()
        return {key: (yield from plan)}
    results: dict[Key, Result] = {}
    waiting: dict[Key, Pass] = {}
    summaries: dict[Key, Any] = dict.fromkeys(plans)
    while True:
        for key, summary in summaries.items():
            try:
                waiting[key] = plans[key].send(summary)
            except StopIteration as finished:
                results[key] = finished.value
                waiting.pop(key, None)
        if not waiting:
            return {key: results[key] for key in plans}
        # Samples go first, so that the plans which start with one can share the next full pass.
        on_samples = {key: request for key, request in waiting.items() if request.merge is None}
        batch = on_samples or dict(waiting)
        merge = None if on_samples else partial(_merge_each, batch)
        is_tiled = any(request.is_tiled for request in batch.values())
        width = max([request.width for request in batch.values()])
        summaries = yield Pass(partial(_summarise_each, batch), merge, width, is_tiled)


def _compose(
    convert: Callable[[Any], Any], summarise: Callable[[Any], Result], block: object
) -> Result:
    return summarise(convert(block))


def _summarise_each(batch: dict[Key, Pass], block: object) -> dict[Key, Any]:
    return {key: request.summarise(block) for key, request in batch.items()}


def _merge_each(
    batch: dict[Key, Pass], left: dict[Key, Any], right: dict[Key, Any]
) -> dict[Key, Any]:
    return {
        key: request.merge(left[key], right[key]) for key, request in batch.items() if request.merge
    }
