"""Episodes that start at a random point of a demonstration (Salimans and Chen, 2018)."""

import numpy as np

from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.start_states.protocol import RolloutOutcomes, StartStates
from playmill.envs.demonstrations import DemonstrationReplayer, Demonstrations
from playmill.envs.simulator import Simulator
from playmill.utils.seeding import Purpose, generator

_FIRST_STREAM = 2  # of `Purpose.DEMONSTRATIONS`; collecting demonstrations and imitating them use 0 and 1


class DemonstrationStarts(StartStates):
    """After a rollout, moves each of the last envs to a point of a demonstration, if it has finished an episode."""

    def __init__(
        self, demonstrations: Demonstrations, envs: Simulator, local: slice, config: AlgorithmSettings
    ) -> None:
        self._replayer = DemonstrationReplayer(envs, demonstrations, reseed=True)
        self._envs = envs
        self._local = local
        self._config = config
        self._is_managed = np.arange(config.num_envs) >= config.num_envs - config.num_demonstration_envs

    def after_rollout(self, outcomes: RolloutOutcomes) -> dict[str, float]:
        rng = generator(self._config.seed, Purpose.DEMONSTRATIONS, _FIRST_STREAM + outcomes.iteration)
        lengths = self._replayer.demonstrations.lengths
        chosen = rng.integers(len(lengths), size=self._config.num_envs)
        positions = rng.integers(lengths[chosen])

        should_move = self._is_managed & outcomes.ended.any(axis=0)
        rows = np.flatnonzero(should_move[self._local])
        self._replayer.assign(rows, chosen[self._local][rows])
        self._replayer.advance_to(rows, positions[self._local][rows])
        self._envs.agent_memory[rows] = 0
        return {}
