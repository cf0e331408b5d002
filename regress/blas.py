"""BLAS's thread count, which is one setting for the whole process.

Large jobs run their own threads and keep BLAS to one: even brief use of its threads leaves them
spinning, and taking cores from ours. Jobs may overlap, so they are counted; the user's setting
comes back when the last one ends. Nothing here waits for a job, since one may feed another.
"""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

_LARGE_TRIANGLE = 1000
_lock = threading.Lock()
_running: Counter[str] = Counter()
_users_setting: list[int] = []


def single_threaded() -> AbstractContextManager[int]:
    """Gives the number of threads to run instead, which respects the user's own BLAS limit."""
    return _during("job")


def threads_for_triangle(columns: int) -> AbstractContextManager[object]:
    """Between passes, BLAS gets its threads back for the work on a large triangle."""
    return _during("triangle") if columns > _LARGE_TRIANGLE else nullcontext()


@contextmanager
def _during(activity: str) -> Iterator[int]:
    _count(activity, 1)
    try:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        yield min([cores or 1, *_users_setting])
    finally:
        _count(activity, -1)


def _count(activity: str, change: int) -> None:
    with _lock:
        if not _running.total():
            _users_setting[:] = [library.num_threads for library in _libraries()]
        _running[activity] += change
        is_limited = _running["job"] and not _running["triangle"]
        for library, threads in zip(_libraries(), _users_setting):
            library.set_num_threads(1 if is_limited else threads)
            # From 3.8, threadpoolctl heeds only the first thread to ask, until that one lets go.
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, found only once loaded.)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
