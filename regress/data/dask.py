"""A Dask frame: workers summarise the partitions, and only summaries reach the client."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from regress.arrays import Array
from regress.data import blas
from regress.data.export import result_column
from regress.data.passes import Result
from regress.data.progress import Progress
from regress.data.stream import ChunkWork, Stream, TableWork, reading
from regress.data.table import Table
from regress.data.threads import ThreadPool
from regress.data.user_data import column_labels

if TYPE_CHECKING:
    import dask.dataframe as dd
    from dask.delayed import Delayed
    from distributed import Client

_MERGED_AT_ONCE = 8


class DaskStream(Stream):
    def __init__(self, frame: dd.DataFrame) -> None:
        super().__init__(frame, column_labels(frame))

    def chunks(self) -> Generator[Delayed]:
        # Dask's full optimiser joins more files into a partition the fewer columns are read, which
        # would move rows between passes and mix the files' levels. `simplify` only skips columns.
        with _reading():
            partitions = self._needed_columns().simplify().to_delayed(optimize_graph=False)
        yield from partitions

    def fold_chunks(
        self, work: ChunkWork[Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        import dask

        tasks = [_task(work)(number, part) for number, part in enumerate(self.chunks())]
        # The progress bar waits for these tiny results, so that the summaries stay on the workers.
        ticks = [_task(bool)(task) for task in tasks]
        while len(tasks) > 1:
            starts = range(0, len(tasks), _MERGED_AT_ONCE)
            merge_several = dask.delayed(partial(reduce, merge))
            tasks = [merge_several(tasks[at : at + _MERGED_AT_ONCE]) for at in starts]
        merged: Result = _compute(tasks[0], ticks)
        return merged

    def on_chunk(
        self, work: ChunkWork[Result], number: int, chunk: Delayed
    ) -> tuple[Result, Delayed]:
        with _reading(), _thread_pool() as pool:
            on_worker = chunk.persist(scheduler=pool)
        return _compute(_task(work)(number, on_worker)), on_worker

    def map_lazily(
        self, work: TableWork, names: list[str], keep_columns: bool, labels: Array | None = None
    ) -> dd.DataFrame | dd.Series:
        from dask.dataframe.utils import make_meta

        source = self.data if keep_columns else self._needed_columns()
        replaced = [label for label in source.columns if not keep_columns or str(label) in names]

        def attach(part: pd.DataFrame, numbers: Array) -> pd.DataFrame:
            # Arrays go by position, whereas Series would be matched by labels that may repeat.
            columns = {n: result_column("dask", each, labels) for n, each in zip(names, numbers)}
            return part.drop(columns=replaced).assign(**columns)

        meta = attach(make_meta(source), np.zeros((len(names), 0)))
        result = source.map_partitions(lambda part: attach(part, work(Table(part))), meta=meta)
        return result if keep_columns or len(names) > 1 else result[names[0]]

    def _needed_columns(self) -> dd.DataFrame:
        labels = dict(zip(self.names, self.data.columns))
        return self.data[[labels[name] for name in self.needed]]


def _reading() -> AbstractContextManager[None]:
    import pyarrow as pa

    return reading(OSError, KeyError, pa.ArrowException)


def _task(function: Callable[..., object]) -> Delayed:
    import dask

    return dask.delayed(function, name=None, pure=False, traverse=False)


def _compute(root: Delayed, ticks: Sequence[Delayed] = ()) -> Any:
    """Compute on the user's client if there is one, with a bar that counts `ticks`."""
    import dask
    from dask.callbacks import Callback

    client = _client()
    with Progress(len(ticks), "partition") as bar, _reading():
        if client is None:

            def count(key: object, *_: object) -> None:
                bar.update(key in keys)

            keys = {tick.key for tick in ticks}
            with blas.single_threaded(), Callback(posttask=count), _thread_pool() as pool:
                return dask.compute(root, *ticks, scheduler=pool)[0]
        from distributed import as_completed

        futures = client.compute([root, *ticks])
        try:
            for future in as_completed(futures, loop=client.loop):
                if future.status == "error":
                    future.result()
                bar.update(future is not futures[0])
            return futures[0].result()
        finally:
            client.cancel(futures)


def _client() -> Client | None:
    """The `Client` that Dask would compute on, or None."""
    import dask

    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    chosen = dask.config.get("scheduler", None)
    if isinstance(chosen, distributed.Client):
        return chosen
    if chosen not in (None, "distributed", "dask.distributed"):
        return None
    try:
        return distributed.get_client()
    except ValueError:
        return None


@contextmanager
def _thread_pool() -> Iterator[Executor | None]:
    """Threads to use in place of Dask's own, or None if the user has chosen where to compute.

    Dask's pool lasts as long as the process. A forked child inherits it without its threads, and
    waits for them for ever. It also refuses work once the main thread has ended.
    """
    import dask

    is_threaded = dask.config.get("scheduler", None) in (None, "threads", "threading")
    if not is_threaded or dask.config.get("pool", None) or _client() is not None:
        yield None
        return
    pool = ThreadPool(dask.config.get("num_workers", None) or blas.cores())
    try:
        yield pool
    except BaseException:
        # A partition can take minutes, and Ctrl-C should not wait for it.
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()
