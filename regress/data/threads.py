"""Work on every core, with the results in order."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

from regress.data import blas
from regress.data.progress import Progress

# These modules cannot be loaded once the main thread has ended. scikit-learn needs them, and a
# thread that outlives the main one may be the first to ask for scikit-learn.
with suppress(RuntimeError):
    import concurrent.futures.process
    import concurrent.futures.thread  # noqa: F401

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_FEWEST_FOR_THREADS = 100_000


class ThreadPool(Executor):
    """Threads for one job. `ThreadPoolExecutor` refuses work once the main thread has ended."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads: list[threading.Thread] = []
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], object]] | None] = SimpleQueue()
        self._is_cancelled = False

    def submit(
        self, work: Callable[Arguments, Result], /, *args: Arguments.args, **named: Arguments.kwargs
    ) -> Future[Result]:
        future: Future[Result] = Future()
        self._tasks.put((future, partial(work, *args, **named)))
        if len(self._threads) < self._size:
            thread = threading.Thread(target=self._serve, name="regress")
            thread.start()
            self._threads.append(thread)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_cancelled = cancel_futures
        self._tasks.put(None)
        if wait:
            for thread in self._threads:
                thread.join()

    def _serve(self) -> None:
        while task := self._tasks.get():
            self._run(*task)
            del task  # An idle thread would otherwise keep its last chunk in memory.
        self._tasks.put(None)  # Each thread passes the signal to stop on to the next.

    def _run(self, future: Future[Result], work: Callable[[], Result]) -> None:
        if self._is_cancelled:
            future.cancel()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)


def fold_in_threads(
    work: Callable[[Item], Result],
    merge: Callable[[Result, Result], Result],
    items: Iterable[Item],
    total: int | None,
) -> Result:
    """Merge `work(item)` from left to right, so that timing never changes the bits."""
    with blas.single_threaded() as threads, Progress(total, "block") as bar:
        pool = ThreadPool(threads)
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


def map_if_long(work: Callable[[Item], Result], items: Sequence[Item], size: float) -> list[Result]:
    """In threads, if the arrays that each item works on are of a `size` that repays them."""
    if len(items) > 1 and size > _FEWEST_FOR_THREADS:
        return map_in_threads(work, items)
    return list(map(work, items))


def _in_order(
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], window: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) >= window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
