"""A progress bar that appears only if the work lasts.

There is one line at a time, which a notebook can redraw as a terminal does. So work inside other
work that already has a bar shows its count at the end of that.
"""

import threading
import time
from contextvars import ContextVar
from typing import TYPE_CHECKING, NoReturn, Self

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY_SECONDS = 2.0
_OPEN_ENDED = "pass"
_enclosing: ContextVar[tuple["Progress", ...]] = ContextVar("enclosing", default=())


class Progress:
    """A context that counts finished steps."""

    def __init__(self, total: int | None, unit: str) -> None:
        self._total = total
        self._unit = unit
        self._done = 0
        self._started = time.monotonic()
        self._bar: tqdm[NoReturn] | None = None

    def __enter__(self) -> Self:
        self._outer = _enclosing.get()
        self._token = _enclosing.set((*self._outer, self))
        return self

    def __exit__(self, *_: object) -> None:
        _enclosing.reset(self._token)
        if self._bar is not None:
            self._bar.close()

    def update(self, steps: int = 1) -> None:
        self._done += steps
        if self._bar is not None:
            self._bar.set_postfix_str("", refresh=False)
            self._bar.update(steps)
        elif time.monotonic() - self._started >= DELAY_SECONDS:
            shown = next((each._bar for each in self._outer if each._bar is not None), None)
            if shown is None:
                self._bar = self._open_bar()
            else:
                total = "" if self._total is None else f" of {self._total}"
                shown.set_postfix_str(f"{self._unit} {self._done}{total}", refresh=False)
                shown.update(0)

    def _open_bar(self) -> "tqdm[NoReturn]":
        from tqdm import tqdm

        # tqdm's monitor is a thread that would outlive the work.
        bar_type: type[tqdm[NoReturn]] = type("Bar", (tqdm,), {"monitor_interval": 0})
        # tqdm's own lock would fix the start method of multiprocessing. Each bar has a new one,
        # so that a forked child never waits for a lock that a thread of its parent held.
        bar_type.set_lock(threading.RLock())
        return bar_type(
            total=self._total, initial=self._done, unit=f" {self._unit}", leave=False, miniters=0
        )


def counting_passes() -> Progress:
    """For a fit or a search, whose passes may each be quick and whose end is not known."""
    return Progress(None, _OPEN_ENDED)


def count_pass() -> None:
    enclosing = _enclosing.get()
    if enclosing and enclosing[-1]._unit == _OPEN_ENDED:
        enclosing[-1].update()
