"""Decides how many steps each part of a check plays."""

import itertools
import time
from collections.abc import Iterator

from playmill.diagnostics.check.findings import Finding

MIN_STEPS = 500  # per env; with a minimum in steps, a busy machine finds the same faults as an idle one

_GRACE_SECONDS = 5.0  # how far a part may overrun the check's time to reach its number of steps


class StepBudget:
    """Hands out steps to the parts of a check, and notices when the game is too slow for them or has hung."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._fewest_steps = MIN_STEPS  # of the parts that ran out of time
        self._last_step_time = time.perf_counter()

    def steps(self, count: int = MIN_STEPS, *, fill_time: bool = False) -> Iterator[int]:
        """Yield `count` step numbers, or fewer if the game is very slow. With `fill_time`, go on for `seconds`."""
        deadline = time.perf_counter() + self.seconds
        for step in itertools.count():
            self._last_step_time = time.perf_counter()
            yield step
            played = step + 1
            now = time.perf_counter()
            if played >= count and (now >= deadline or not fill_time):
                return
            if now >= deadline + _GRACE_SECONDS:
                self._fewest_steps = min(self._fewest_steps, played)
                return

    @property
    def seconds_since_last_step(self) -> float:
        return time.perf_counter() - self._last_step_time

    def findings(self) -> Iterator[Finding]:
        """Yield a note if a part of the check was cut short."""
        if self._fewest_steps < MIN_STEPS:
            yield Finding(
                "slow",
                "note",
                f"The game is so slow that a part of the check played only {self._fewest_steps} steps of each env, "
                f"instead of {MIN_STEPS}. To check more, raise --seconds.",
            )
