"""A queue that gives the results of episodes in the order in which they started.

If results came in the order in which episodes end, short episodes would come first and bias the curriculum's tests.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.utils.array_types import BoolArray, Int64Array

IGNORED = -1  # as the stage of an episode whose result does not count

_TICKET, _STAGE, _SUCCESS = range(3)  # the columns of a result


class EpisodeQueue:
    """Holds back each episode's result until all earlier episodes of its stage have ended.

    Episodes are ordered by their ticket, which is the step at which they started × num_envs + their env.
    """

    def __init__(self, num_envs: int) -> None:
        self._clock = np.zeros(1, np.int64)  # the steps that each env has taken
        self._tickets = np.arange(num_envs)  # of the episodes in progress
        self._stages = np.full(num_envs, IGNORED)  # of the episodes in progress
        self._waiting = np.zeros((0, 3), np.int64)  # the results that have not been taken

    def restart(self, stages: Int64Array) -> None:
        """Note that all envs start new episodes now, in these stages."""
        self.clear()
        self._tickets[:] = self._clock * len(stages) + np.arange(len(stages))
        self._stages[:] = stages

    def clear(self) -> None:
        """Count only the episodes that start from now on."""
        self._stages[:] = IGNORED
        self._waiting = self._waiting[:0]

    def add(self, ended: BoolArray, succeeded: BoolArray, new_stages: Int64Array, patience: Int64Array) -> None:
        """Add the episodes that ended in a rollout.

        Args:
            ended: Where an episode ended, with shape (num_steps, num_envs).
            succeeded: Whether it was a success, with the same shape.
            new_stages: For each env, the stage of the episodes that it started during the rollout.
            patience: For each stage, the steps after which an episode counts as a failure, ended or not.
        """
        num_steps, num_envs = ended.shape
        envs, steps = np.nonzero(ended.T)  # sorted by env, and then by step
        next_tickets = (self._clock + steps + 1) * num_envs + envs  # of the episode that follows each
        is_first_of_env = np.diff(envs, prepend=-1) != 0
        tickets = np.where(is_first_of_env, self._tickets[envs], np.roll(next_tickets, 1))
        stages = np.where(is_first_of_env, self._stages[envs], new_stages[envs])
        in_time = (next_tickets - tickets) // num_envs <= patience[stages]
        finished = np.column_stack([tickets, stages, succeeded[steps, envs] & in_time])

        is_last_of_env = np.roll(is_first_of_env, -1)
        self._tickets[envs[is_last_of_env]] = next_tickets[is_last_of_env]
        self._stages[envs] = new_stages[envs]
        self._clock += num_steps

        is_overdue = self._clock - self._tickets // num_envs >= patience[self._stages]
        overdue = np.column_stack([self._tickets, self._stages, np.zeros(num_envs, np.int64)])[is_overdue]
        self._stages[is_overdue] = IGNORED

        results = np.concatenate([finished, overdue])
        self._waiting = np.concatenate([self._waiting, results[results[:, _STAGE] != IGNORED]])

    def take(self, stage: int) -> BoolArray:
        """Remove the stage's results that wait for no earlier episode, and return in order whether each succeeded."""
        oldest_in_progress = self._tickets[self._stages == stage].min(initial=np.iinfo(np.int64).max)
        is_ready = (self._waiting[:, _STAGE] == stage) & (self._waiting[:, _TICKET] < oldest_in_progress)
        ready = self._waiting[is_ready]
        self._waiting = self._waiting[~is_ready]
        successes: BoolArray = ready[np.argsort(ready[:, _TICKET]), _SUCCESS] != 0
        return successes

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the state, under the names that checkpoints store it by."""
        return {"clock": self._clock, "tickets": self._tickets, "stages": self._stages, "waiting": self._waiting}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._clock = arrays["clock"].reshape(self._clock.shape)
        self._tickets = arrays["tickets"].reshape(self._tickets.shape)
        self._stages = arrays["stages"].reshape(self._stages.shape)
        self._waiting = arrays["waiting"].reshape(-1, 3)
