"""BLAS's thread count, which is one setting for the whole process.

Large jobs run their own threads and keep BLAS to one: even brief use of its threads leaves them
spinning, and taking cores from ours. Jobs may overlap, so they are counted; the user's setting
comes back when the last one ends. Nothing here waits for a job, since one may feed another.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

_LARGE_TRIANGLE = 1000
_lock = threading.RLock()
_running: dict[object, str] = {}  # The activity of each caller, under a token of its own.
_users_setting: list[int] = []


def single_threaded() -> AbstractContextManager[int]:
    """Keep BLAS to one thread. The context gives the number of threads that the job may start."""
    return _during("job")


def threads_for_triangle(columns: int) -> AbstractContextManager[object]:
    """Between passes, BLAS gets its threads back for the work on a large triangle."""
    return users_threads() if columns > _LARGE_TRIANGLE else nullcontext()


def users_threads() -> AbstractContextManager[object]:
    """Give BLAS the user's own setting, even inside a job."""
    return _during("other")


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _during(activity: str) -> Iterator[int]:
    token = object()
    try:
        with _lock:
            if not _running:
                _users_setting[:] = [library.num_threads for library in _libraries()]
            is_new = activity not in _running.values()  # Otherwise the setting is right already.
            _running[token] = activity
            if is_new:
                _set_threads()
        yield min([cores(), *_users_setting])
    finally:
        with _lock:
            # The token is gone if the process has forked since, and this is the child.
            if _running.pop(token, None) and activity not in _running.values():
                _set_threads()


def _set_threads() -> None:
    is_limited = set(_running.values()) == {"job"}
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


def _forget_parents_jobs() -> None:
    """A forked child has none of the threads that would end these jobs and lift the limit."""
    try:
        if _running:
            _running.clear()
            _set_threads()
    finally:
        _lock.release()


if hasattr(os, "register_at_fork"):
    # A fork waits for the lock, so that the child never inherits it from another thread.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_parents_jobs
    )
