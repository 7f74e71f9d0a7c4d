"""How long each part of a check plays."""

import itertools
import time
from collections.abc import Iterator

from playmill.diagnostics.check.findings import Finding

STEPS = 500  # of each game. Counting them, and not seconds, gives a busy machine the same verdict as an idle one.

_PATIENCE = 5.0  # seconds that a part may overrun for those steps


class Pace:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._fewest, self._last_step = STEPS, time.perf_counter()

    def steps(self, least: int = STEPS, *, fill_time: bool = False) -> Iterator[int]:
        """`least` of them, unless the game is very slow. With `fill_time`, more while the check's time lasts."""
        deadline = time.perf_counter() + self.seconds
        for step in itertools.count():
            self._last_step = time.perf_counter()
            yield step
            now = time.perf_counter()
            if step + 1 >= least and (now >= deadline or not fill_time):
                return
            if now >= deadline + _PATIENCE:
                self._fewest = min(self._fewest, step + 1)
                return

    @property
    def stalled(self) -> float:
        """Seconds since a step last began."""
        return time.perf_counter() - self._last_step

    def findings(self) -> Iterator[Finding]:
        if self._fewest < STEPS:
            yield Finding(
                "slow",
                "note",
                f"It is so slow that a part of the check saw only {self._fewest} steps of each game, and not {STEPS}. "
                "To look further, raise --seconds.",
            )
