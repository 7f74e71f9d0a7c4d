"""Moves a run through a game's stages, on evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.start_states.sequential_test import Evidence
from playmill.evaluation.step_cap import DEFAULT_CAP
from playmill.kit.stages import Stage
from playmill.utils.array_types import BoolArray, Int64Array

_COLLAPSE = 0.5  # of a passed stage's threshold
_IGNORED = -1  # as the stage of an episode


@dataclass(frozen=True)
class StageChange:
    steps: int
    seconds: float
    passed: int
    """How many stages stood as passed from then on."""


@dataclass(frozen=True)
class CurriculumResult:
    stages: list[str]
    passed: int
    changes: list[StageChange]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class StartOrder:
    """Hands out the results of episodes in the order in which they began.

    In the order of their ends, short episodes would come first, and a streak of quick successes would prove nothing.
    An episode's ticket is the step at which it began × the number of games + its game.
    """

    def __init__(self, games: int) -> None:
        self.clock = np.zeros(1, np.int64)  # steps of the batch so far
        self.tickets = np.arange(games)  # of the episodes under way
        self.stages = np.full(games, _IGNORED)
        self.waiting = np.zeros((0, 3), np.int64)  # ticket, stage and success of ended episodes, by ticket

    def restart(self, stages: Int64Array) -> None:
        """All games begin new episodes now."""
        self.forget()
        self.tickets[:], self.stages[:] = self.clock * len(stages) + np.arange(len(stages)), stages

    def forget(self) -> None:
        """Count only the episodes that begin from now on."""
        self.stages[:], self.waiting = _IGNORED, self.waiting[:0]

    def add(self, ended: BoolArray, succeeded: BoolArray, dealt: Int64Array, patience: Int64Array) -> None:
        """From a rollout, shaped (steps, games), in which each game's new episodes got its `dealt` stage."""
        count = ended.shape[1]
        games, steps = np.nonzero(ended.T)
        following = (self.clock + steps + 1) * count + games
        is_first = np.diff(games, prepend=-1) != 0
        tickets = np.where(is_first, self.tickets[games], np.roll(following, 1))
        stages = np.where(is_first, self.stages[games], dealt[games])
        in_time = (following - tickets) // count <= patience[stages]
        results = [np.column_stack([tickets, stages, succeeded[steps, games] & in_time])]

        is_last = np.roll(is_first, -1)
        self.tickets[games[is_last]], self.stages[games] = following[is_last], dealt[games]
        self.clock += len(ended)
        overdue = self.clock - self.tickets // count >= patience[self.stages]
        results.append(np.column_stack([self.tickets, self.stages, np.zeros(count, np.int64)])[overdue])
        self.stages[overdue] = _IGNORED
        self.waiting = np.concatenate([self.waiting, *(rows[rows[:, 1] != _IGNORED] for rows in results)])

    def take(self, stage: int) -> BoolArray:
        """The results in one stage that no episode under way began before."""
        frontier = self.tickets[self.stages == stage].min(initial=np.iinfo(np.int64).max)
        ready = (self.waiting[:, 1] == stage) & (self.waiting[:, 0] < frontier)
        taken, self.waiting = self.waiting[ready], self.waiting[~ready]
        results: BoolArray = taken[np.argsort(taken[:, 0]), 2] != 0
        return results


class Curriculum:
    """Most games play the first stage that is not passed, and the rest the stages before it.

    That stage is passed on evidence that success exceeds its threshold. The one before it is lost again on evidence
    that success there is under half its threshold. A new stage that is merely hard thus demotes nobody.
    """

    def __init__(self, stages: Sequence[Stage], games: int, earlier_share: float) -> None:
        self.stages, self.passed = stages, 0
        self.changes: list[StageChange] = []
        self._earlier = min(games - 1, max(1, round(games * earlier_share))) if earlier_share else 0
        self._patience = np.array([stage.patience or DEFAULT_CAP for stage in stages])
        self._order = StartOrder(games)
        self._rising = [Evidence(stage.threshold) for stage in stages]
        self._falling = [Evidence(1 - _COLLAPSE * stage.threshold) for stage in stages]

    @property
    def current(self) -> int:
        return min(self.passed, len(self.stages) - 1)

    def dealt(self) -> Int64Array:
        """The stage for each game's next episodes. The nearest earlier stage gets the first of the earlier games."""
        stages = np.full(len(self._order.stages), self.current)
        if self.current:
            stages[: self._earlier] = self.current - 1 - np.arange(self._earlier) % self.current
        return stages

    def restarted(self) -> None:
        self._order.restart(self.dealt())

    def update(self, ended: BoolArray, succeeded: BoolArray, steps: int, seconds: float) -> dict[str, float]:
        """Weigh a rollout, shaped (steps, games), and perhaps change the stage. Returns metrics."""
        dealt, current, passed = self.dealt(), self.current, self.passed
        watched = (dealt >= passed - 1) & (dealt <= passed)
        self._order.add(ended, succeeded, np.where(watched, dealt, _IGNORED), self._patience)
        results = {stage: self._order.take(stage) for stage in (passed - 1, passed)}
        if passed > 0 and self._falling[passed - 1].add(~results[passed - 1]):
            self.passed -= 1
        elif passed < len(self.stages) and self._rising[passed].add(results[passed]):
            self.passed += 1
        if self.passed != passed:
            self.changes.append(StageChange(steps, seconds, self.passed))
            self._order.forget()
            for evidence in (*self._rising, *self._falling):
                evidence.forget()
        metrics = {
            "curriculum/stage": self.current + 1,
            "curriculum/passed": self.passed,
            "curriculum/evidence": self._rising[self.passed].strength if self.passed < len(self.stages) else 1.0,
        }
        if len(results[current]) and current == self.current:
            metrics |= {"curriculum/episodes": len(results[current]), "curriculum/success": results[current].mean()}
        return {name: float(value) for name, value in metrics.items()}

    def result(self) -> CurriculumResult:
        return CurriculumResult([stage.name for stage in self.stages], self.passed, list(self.changes))

    def to_json(self) -> dict[str, Any]:
        tests = {"rising": list(map(asdict, self._rising)), "falling": list(map(asdict, self._falling))}
        return self.result().to_json() | tests

    def arrays(self) -> dict[str, NDArray[Any]]:
        return dict(vars(self._order))

    def restore(self, values: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bool:
        """False, and no change, if the stages are no longer those that were stored."""
        rising, falling = ([Evidence(**each) for each in values[name]] for name in ("rising", "falling"))
        if (values["stages"], [each.level for each in rising]) != (
            [stage.name for stage in self.stages],
            [stage.threshold for stage in self.stages],
        ):
            return False
        self.passed, self._rising, self._falling = min(max(int(values["passed"]), 0), len(rising)), rising, falling
        self.changes = [StageChange(**change) for change in values["changes"]]
        for name, array in vars(self._order).items():
            setattr(
                self._order, name, arrays[name].reshape(-1, 3) if array.ndim == 2 else arrays[name].reshape(array.shape)
            )
        return True
