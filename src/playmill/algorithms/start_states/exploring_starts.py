"""Exploring starts (Sutton and Barto, 2018): rollouts that begin in states which play would seldom reach."""

import dataclasses

import numpy as np

from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.start_states.protocol import StartStates
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.simulator import Simulator
from playmill.utils.seeding import Purpose, derive_seeds


class ExploringStarts(StartStates):
    """Before every rollout, puts each of some envs into a new state from the game's `exploring_reset`."""

    def __init__(self, envs: Simulator, local: slice, config: AlgorithmSettings) -> None:
        game = envs.spec.compiled_game
        assert game is not None and game.exploring_reset is not None  # noqa: PT018 (`check_settings` saw to both)
        self._envs = envs
        self._config = config
        exploring = config.exploring_envs
        self._indices = np.arange(max(exploring.start, local.start), min(exploring.stop, local.stop))  # among all ranks
        self._rows = self._indices - local.start
        self._source = CompiledVecEnv(dataclasses.replace(game, reset=game.exploring_reset), max(len(self._rows), 1))

    def before_rollout(self, iteration: int) -> None:
        if not len(self._rows):
            return
        seeds = derive_seeds(self._config.seed, Purpose.EXPLORING_STARTS, self._config.num_envs, iteration)
        self._source.reset(seeds[self._indices])
        arrays = self._envs.state_arrays()
        for name, array in self._source.state_arrays().items():
            arrays[name][self._rows] = array[: len(self._rows)]
        self._envs.agent_memory[self._rows] = 0
