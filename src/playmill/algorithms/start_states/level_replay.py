"""Prioritised level replay (Jiang and others, 2021), which the setting `focus` turns on.

A "case" is one of a game's numbered levels.
"""

import numpy as np

from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.start_states.protocol import RolloutOutcomes, StartStates
from playmill.envs.vec_env import VecEnv
from playmill.utils.seeding import Purpose, generator

UNKNOWN_CASE = -1  # the game chooses the case itself

_DECAY = 0.95  # a case's counts are multiplied by this for each new episode of that case


class LevelReplay(StartStates):
    """Makes some envs play mostly the cases that the agent still loses.

    A case with the recent success rate p is sampled in proportion to (1 − p) × √p, which peaks at p = 1/3. A case that
    is never won is thus still played, but less often than one that is within the agent's reach.

    Only an env's first new episode in a rollout is assigned a case.

    Attributes:
        counts: The decayed numbers of failures and of successes, with shape (2, cases).
        current_cases: The case of each env's episode in progress, if it was assigned.
    """

    def __init__(self, envs: VecEnv, local: slice, config: AlgorithmSettings) -> None:
        self.counts = np.zeros((2, envs.spec.cases))
        self.current_cases = np.full(config.num_envs, UNKNOWN_CASE)
        self._next_cases = np.full(config.num_envs, UNKNOWN_CASE)
        self._envs = envs
        self._local = local
        self._config = config

    def before_rollout(self, iteration: int) -> None:
        success_rates = (self.counts[1] + 0.5) / (self.counts.sum(axis=0) + 1)  # a case that is unplayed gets 0.5
        weights = (1 - success_rates) * np.sqrt(success_rates)
        rng = generator(self._config.seed, Purpose.FOCUS, iteration)
        managed = self._next_cases[self._config.focus_envs]  # a view
        managed[:] = rng.choice(len(weights), len(managed), p=weights / weights.sum())
        self._envs.set_cases(self._next_cases[self._local])

    def after_rollout(self, outcomes: RolloutOutcomes) -> dict[str, float]:
        # An env's first episode to end played its current case, and the second its next case.
        ends_so_far = np.cumsum(outcomes.ended, axis=0)
        new_counts = np.zeros_like(self.counts)
        for nth, cases in ((1, self.current_cases), (2, self._next_cases)):
            steps, envs = np.nonzero(outcomes.ended & (ends_so_far == nth) & (cases != UNKNOWN_CASE))
            np.add.at(new_counts, (outcomes.succeeded[steps, envs].astype(np.int64), cases[envs]), 1)
        self.counts[:] = self.counts * _DECAY ** new_counts.sum(axis=0) + new_counts

        num_ends = ends_so_far[-1]
        self.current_cases[num_ends == 1] = self._next_cases[num_ends == 1]
        self.current_cases[num_ends > 1] = UNKNOWN_CASE
        return {}
