"""The dashboard as plain lines of text."""

import contextlib
from typing import TextIO

from playmill.evaluation.result import Evaluation
from playmill.ui.dashboard.base import LEARNING_METRICS, Dashboard

_PLAIN_LEARNING_LABELS = ("entropy", "approx. KL", "explained var.")  # those that a plain line has room for


class PlainDashboard(Dashboard):
    """Prints a line of progress now and then, as suits a log file or a notebook."""

    refresh_seconds = 2.0

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def _show_evaluation(self, steps: int, evaluation: Evaluation, is_best: bool) -> None:
        super()._show_evaluation(steps, evaluation, is_best)
        self._print(self._last_evaluation)

    def _print(self, line: str) -> None:
        with contextlib.suppress(OSError):  # training goes on if the reader closes the pipe
            print(line, file=self._stream, flush=True)

    def _refresh(self) -> None:
        stats = self._episode_stats() | self._curriculum_stats() | self._model_stats()
        for label in _PLAIN_LEARNING_LABELS:
            stats[label] = f"{self._recent_mean(LEARNING_METRICS[label]):.3g}"
        self._print("  ".join([self._progress_line(), *(f"{label} {text}" for label, text in stats.items())]))
