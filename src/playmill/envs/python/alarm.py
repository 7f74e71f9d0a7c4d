"""Interrupts an env that does not return, so that its traceback shows where it was stuck."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

TICKS = 10  # in a time limit


class Hang(BaseException):
    """Not an `Exception`, so that an env's own `except` does not swallow it."""


@contextlib.contextmanager
def time_limit(seconds: float | None, pulse: Any) -> Iterator[None]:
    """Raise `Hang` once `pulse[0]` has stood still for this long.

    It needs the main thread, a free interval timer and a system that has one. Without them it does nothing.
    """
    if (
        seconds is None
        or not hasattr(signal, "setitimer")
        or threading.current_thread() is not threading.main_thread()
        or signal.getitimer(signal.ITIMER_REAL)[0]
    ):
        yield
        return
    seen, ticks = None, 0

    def on_tick(number: int, frame: object) -> None:
        nonlocal seen, ticks
        seen, ticks = pulse[0], ticks + 1 if pulse[0] == seen else 0
        if ticks >= TICKS:
            ticks = 0
            raise Hang

    before = signal.signal(signal.SIGALRM, on_tick)
    signal.setitimer(signal.ITIMER_REAL, seconds / TICKS, seconds / TICKS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before or signal.SIG_DFL)
