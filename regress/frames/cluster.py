"""A Dask frame: workers summarise the partitions, and only summaries reach the client."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial, reduce
from typing import Any

import pandas as pd

from regress import blas
from regress.frames.files import reading
from regress.frames.stream import Reading, Stream
from regress.frames.table import Table
from regress.frames.threads import progress

_FAN_IN = 8


class DaskStream(Stream):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame, list(frame.columns))

    def fold_chunks(
        self, read: Callable[[int, Any], Reading], merge: Callable[..., Reading]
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
                with _reading():  # It stays on its worker for the next glance.
                    self._glanced = self.needed, number, part.persist()
            content, answer = _compute(_task(look)(number, self._glanced[2]), [])
            if content:
                break
        return answer

    def map_lazily(self, work: Callable[[Table], pd.DataFrame], names: list[str]) -> Any:
        meta = pd.DataFrame(columns=names, dtype=float, index=self.data._meta.index)
        result = self._selected().map_partitions(lambda part: work(Table(part)), meta=meta)
        return result[names[0]] if len(names) == 1 else result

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

    client: Any = getattr(dask.base.get_scheduler(), "__self__", None)
    with progress(len(ticks), "partition") as bar, _reading():
        if not hasattr(client, "cancel"):

            def count(key: Any, result: Any, *_: Any) -> None:
                bar.update(key in keys)

            keys = {tick.key for tick in ticks}
            with blas.single_threaded(), Callback(posttask=count):
                return dask.compute(root, *ticks)[0]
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
