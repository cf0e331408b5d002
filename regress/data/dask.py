"""A Dask frame: workers summarise the partitions, and only summaries reach the client."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from functools import partial, reduce
from typing import Any

import pandas as pd

from regress.data import blas
from regress.data.files import reading
from regress.data.stream import ChunkSummary, Stream
from regress.data.table import Table, column_labels
from regress.data.threads import ThreadPool, progress

_FAN_IN = 8


class DaskStream(Stream):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame, column_labels(frame))

    def fold_chunks(
        self, read: Callable[[int, Any], ChunkSummary], merge: Callable[..., ChunkSummary]
    ) -> Any:
        import dask

        self._glanced = None
        level = [_task(read)(number, part) for number, part in enumerate(self._partitions())]
        ticks = [_task(bool)(leaf) for leaf in level]
        while len(level) > 1:
            groups = [level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN)]
            level = [dask.delayed(partial(reduce, merge))(group) for group in groups]
        return _compute(level[0], ticks)

    def first_answer(self, look: Callable[[int, Any], tuple[bool, Any]]) -> Any:
        for number, part in enumerate(self._partitions()):
            if not self._glanced or self._glanced[:2] != (self.needed, number):
                # It stays on its worker for the next glance.
                with _reading(), _thread_pool() as pool:
                    self._glanced = self.needed, number, part.persist(scheduler=pool)
            content, answer = _compute(_task(look)(number, self._glanced[2]), [])
            if content:
                break
        return answer

    def map_lazily(
        self, work: Callable[[Table], pd.DataFrame], names: list[str], keep_columns: bool = False
    ) -> Any:
        from dask.dataframe.utils import make_meta

        source = self.data if keep_columns else self._selected()
        replaced = [label for label in source.columns if not keep_columns or str(label) in names]

        def attach(part: pd.DataFrame, numbers: pd.DataFrame) -> pd.DataFrame:
            # Arrays go by position, whereas Series would be matched by labels that may repeat.
            columns = {name: numbers[name].to_numpy(float) for name in names}
            return part.drop(columns=replaced).assign(**columns)

        meta = attach(make_meta(source), pd.DataFrame(columns=names))
        result = source.map_partitions(lambda part: attach(part, work(Table(part))), meta=meta)
        return result if keep_columns or len(names) > 1 else result[names[0]]

    def _selected(self) -> Any:
        labels = dict(zip(self.names, self.data.columns))
        return self.data[[labels[name] for name in self.needed]]

    def _partitions(self) -> list[Any]:
        with _reading():
            return list(self._selected().to_delayed())

    def numbered(self) -> tuple[Any, int]:
        # Dask joins more files into a partition the fewer columns are read, so partitions keep
        # their rows from pass to pass only if the same columns are read each time.
        return Stream.numbered(self._with(staged=self.needed))


def _reading() -> AbstractContextManager[None]:
    import pyarrow as pa

    return reading(OSError, KeyError, pa.ArrowException)


def _task(function: Callable[..., Any]) -> Any:
    import dask

    return dask.delayed(function, name=None, pure=False, traverse=False)


def _compute(root: Any, ticks: list[Any]) -> Any:
    """Compute on the user's client if there is one, with a bar that counts `ticks`."""
    import dask
    from dask.callbacks import Callback

    client = _client()
    with progress(len(ticks), "partition") as bar, _reading():
        if client is None:

            def count(key: Any, result: Any, *_: Any) -> None:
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


def _client() -> Any:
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
