"""Work on every core, with the results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from regress import blas

Item = TypeVar("Item")
Result = TypeVar("Result")

PROGRESS_DELAY_SECONDS = 2.0


def fold_in_threads(
    work: Callable[[Item], Result],
    merge: Callable[[Result, Result], Result],
    items: Iterable[Item],
    total: int | None,
) -> Result:
    """Merge `work(item)` from left to right, so that timing never changes the bits."""
    with blas.single_threaded() as threads, progress(total, "block") as bar:
        pool = ThreadPoolExecutor(threads, "regress")
        try:
            results = _in_order(pool, work, items, window=2 * threads)
            merged = next(results)
            for result in results:
                merged = merge(merged, result)
                bar.update()
            return merged
        finally:
            pool.shutdown(cancel_futures=True)


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return fold_in_threads(lambda item: [work(item)], list.__add__, items, None)


def _in_order(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item], window: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) >= window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def progress(total: int | None, unit: str) -> Any:
    """A progress bar that shows only if the work lasts."""
    return _bar_type()(total=total, unit=unit, delay=PROGRESS_DELAY_SECONDS, leave=False)


@cache
def _bar_type() -> Any:
    from tqdm import tqdm

    # tqdm's monitor is a thread that would outlive the work.
    return type("Bar", (tqdm,), {"monitor_interval": 0})
