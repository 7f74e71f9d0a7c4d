"""A curriculum, which moves a run through a game's stages as the agent's success rate allows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.start_states.episode_queue import IGNORED, EpisodeQueue
from playmill.algorithms.start_states.protocol import RolloutOutcomes, StartStates
from playmill.algorithms.start_states.sequential_test import SequentialTest
from playmill.envs.vec_env import VecEnv
from playmill.evaluation.step_cap import DEFAULT_CAP
from playmill.kit.stages import Stage
from playmill.utils.array_types import Int64Array

_COLLAPSE = 0.5  # a passed stage is lost if its success rate falls below this fraction of its threshold


@dataclass(frozen=True)
class StageChange:
    """A promotion or a demotion.

    Attributes:
        steps: The steps of training at that time.
        seconds: The seconds of training at that time.
        passed: The number of stages that counted as passed from then on.
    """

    steps: int
    seconds: float
    passed: int


@dataclass(frozen=True)
class CurriculumResult:
    """How far a run got through its game's stages.

    Attributes:
        stages: The names of all the stages.
        passed: The number of stages that were passed at the end.
        changes: Every promotion and demotion, in order.
    """

    stages: list[str]
    passed: int
    changes: list[StageChange]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Curriculum(StartStates):
    """Makes most envs play the first stage that is not passed, and the others the stages before it.

    A stage is passed once a sequential test proves that its success rate is above its threshold. The run is demoted
    if a second test proves that the rate in the last passed stage is under half of that stage's threshold, so a new
    stage that is merely hard causes no demotion. The envs of level replay and demonstration starts play the current
    stage, and are left out of both tests.
    """

    def __init__(self, stages: Sequence[Stage], envs: VecEnv, local: slice, config: AlgorithmSettings) -> None:
        self.stages = stages
        self.passed = 0
        self.changes: list[StageChange] = []
        self._envs = envs
        self._local = local
        self._num_envs = config.num_envs
        self._num_regular = config.num_regular_envs
        self._num_earlier = 0  # the envs that play earlier stages
        if config.earlier_share:
            self._num_earlier = min(self._num_regular - 1, max(1, round(self._num_regular * config.earlier_share)))
        self._patience = np.array([stage.patience or DEFAULT_CAP for stage in stages])
        self._queue = EpisodeQueue(self._num_regular)
        self._promotion_tests = [SequentialTest(stage.threshold) for stage in stages]  # of the success rate
        self._demotion_tests = [SequentialTest(1 - _COLLAPSE * stage.threshold) for stage in stages]  # of failure

    @property
    def current(self) -> int:
        """The index of the stage that most envs play."""
        return min(self.passed, len(self.stages) - 1)

    def assigned_stages(self) -> Int64Array:
        """Return the stage of each env's next episodes. The first envs play the earlier stages, the latest first."""
        stages = np.full(self._num_envs, self.current)
        if self.current:
            stages[: self._num_earlier] = self.current - 1 - np.arange(self._num_earlier) % self.current
        return stages

    def before_reset(self) -> None:
        self._apply_stages()
        self._queue.restart(self.assigned_stages()[: self._num_regular])

    def after_rollout(self, outcomes: RolloutOutcomes) -> dict[str, float]:
        played = self.current
        passed = self.passed
        regular = slice(self._num_regular)
        stages = self.assigned_stages()[regular]
        is_tested = (stages == passed) | (stages == passed - 1)
        new_stages = np.where(is_tested, stages, IGNORED)
        self._queue.add(outcomes.ended[:, regular], outcomes.succeeded[:, regular], new_stages, self._patience)
        successes = {stage: self._queue.take(stage) for stage in (passed - 1, passed)}

        if passed > 0 and self._demotion_tests[passed - 1].add(~successes[passed - 1]):
            self._change_stage(passed - 1, outcomes)
        elif passed < len(self.stages) and self._promotion_tests[passed].add(successes[passed]):
            self._change_stage(passed + 1, outcomes)
        self._apply_stages()

        has_passed_all = self.passed == len(self.stages)
        metrics = {
            "curriculum/stage": float(self.current + 1),
            "curriculum/passed": float(self.passed),
            "curriculum/evidence": 1.0 if has_passed_all else self._promotion_tests[self.passed].evidence,
        }
        if played == self.current and len(successes[played]):
            metrics["curriculum/episodes"] = float(len(successes[played]))
            metrics["curriculum/success"] = float(successes[played].mean())
        return metrics

    def _change_stage(self, passed: int, outcomes: RolloutOutcomes) -> None:
        self.passed = passed
        self.changes.append(StageChange(outcomes.steps, outcomes.seconds, passed))
        self._queue.clear()
        for test in (*self._promotion_tests, *self._demotion_tests):
            test.reset()

    def _apply_stages(self) -> None:
        self._envs.set_stages(self.assigned_stages()[self._local])

    def result(self) -> CurriculumResult:
        return CurriculumResult([stage.name for stage in self.stages], self.passed, list(self.changes))

    def to_json(self) -> dict[str, Any]:
        """Return the part of the state that a checkpoint stores as JSON. `arrays` returns the rest."""
        return self.result().to_json() | {
            "rising": [asdict(test) for test in self._promotion_tests],
            "falling": [asdict(test) for test in self._demotion_tests],
        }

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self._queue.arrays()

    def restore(self, values: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bool:
        """Load a stored state and return True. If the game's stages have changed since, do nothing and return False."""
        promotion_tests = [SequentialTest(**test) for test in values["rising"]]
        demotion_tests = [SequentialTest(**test) for test in values["falling"]]
        has_same_names = values["stages"] == [stage.name for stage in self.stages]
        has_same_thresholds = [test.level for test in promotion_tests] == [stage.threshold for stage in self.stages]
        if not (has_same_names and has_same_thresholds):
            return False
        self.passed = min(max(int(values["passed"]), 0), len(self.stages))
        self.changes = [StageChange(**change) for change in values["changes"]]
        self._promotion_tests = promotion_tests
        self._demotion_tests = demotion_tests
        self._queue.restore(arrays)
        self._apply_stages()
        return True
