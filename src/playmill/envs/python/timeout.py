"""Interrupts an env that does not return, so that its traceback shows where it was stuck."""

import signal
import threading
from typing import Any

TICKS = 10  # in a time limit


class Hang(BaseException):
    """Not an `Exception`, so that an env's own `except` does not swallow it."""


class Alarm:
    """Between `arm` and `disarm`, raises `Hang` once `pulse[0]` has stood still for `seconds`.

    It needs the main thread, a free interval timer and a system that has one. Without them it does nothing.
    """

    _armed: "Alarm | None" = None
    _open = 0  # how many share the signal's handler
    _handler_before: Any = None

    def __init__(self, seconds: float | None, pulse: Any) -> None:
        self.pulse, self._seen, self._ticks = pulse, None, 0
        self._tick = 0.0
        if (
            seconds is not None
            and hasattr(signal, "setitimer")
            and threading.current_thread() is threading.main_thread()
            and not signal.getitimer(signal.ITIMER_REAL)[0]
        ):
            self._tick = seconds / TICKS
            if Alarm._open == 0:
                Alarm._handler_before = signal.signal(signal.SIGALRM, Alarm._on_tick)
            Alarm._open += 1

    def arm(self) -> None:
        if self._tick:
            Alarm._armed, self._seen = self, None
            signal.setitimer(signal.ITIMER_REAL, self._tick, self._tick)

    def disarm(self) -> None:
        if self._tick:
            Alarm._armed = None
            signal.setitimer(signal.ITIMER_REAL, 0)

    def close(self) -> None:
        if self._tick:
            self._tick = 0.0
            Alarm._open -= 1
            if Alarm._open == 0:
                signal.signal(signal.SIGALRM, Alarm._handler_before or signal.SIG_DFL)

    @staticmethod
    def _on_tick(number: int, frame: object) -> None:
        if (alarm := Alarm._armed) is not None:
            alarm._ticks = alarm._ticks + 1 if alarm.pulse[0] == alarm._seen else 0
            alarm._seen = alarm.pulse[0]
            if alarm._ticks >= TICKS:
                alarm._seen = None
                raise Hang
