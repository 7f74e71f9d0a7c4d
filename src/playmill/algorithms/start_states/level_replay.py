"""Some games keep to the cases that the policy still loses, after prioritised level replay (Jiang and others, 2021)."""

import numpy as np

from playmill.algorithms.settings import AlgorithmSettings
from playmill.utils.array_types import BoolArray, Int64Array
from playmill.utils.seeding import Purpose, generator

_MEMORY = 0.95  # of a case's record, with each new episode


class Focus:
    """A case is drawn by (1 − p) × √p, for its recent success rate p. So one that is never won counts, but less.

    Its arrays are of the games of all ranks. Only a game's first new episode in a rollout has a case dealt.
    """

    def __init__(self, cases: int, config: AlgorithmSettings, own: slice) -> None:
        self._config, self._own = config, own
        self.record = np.zeros((2, cases))  # losses and wins
        self.playing, self._dealt = np.full((2, config.num_envs), -1)

    def deal(self, iteration: int) -> Int64Array:
        """For this rank's games, with -1 where the game chooses."""
        rates, rows = (self.record[1] + 0.5) / (self.record.sum(axis=0) + 1), self._config.focus_envs
        weights, rng = (1 - rates) * np.sqrt(rates), generator(self._config.seed, Purpose.FOCUS, iteration)
        self._dealt[rows] = rng.choice(len(weights), len(self._dealt[rows]), p=weights / weights.sum())
        dealt: Int64Array = self._dealt[self._own]
        return dealt

    def weigh(self, ended: BoolArray, succeeded: BoolArray) -> None:
        """From a rollout of all games, shaped (steps, games)."""
        number, news = np.cumsum(ended, axis=0), np.zeros_like(self.record)
        for count, cases in enumerate((self.playing, self._dealt), start=1):
            steps, games = np.nonzero(ended & (number == count) & (cases >= 0))
            np.add.at(news, (succeeded[steps, games].astype(np.int64), cases[games]), 1)
        self.record[:] = self.record * _MEMORY ** news.sum(axis=0) + news
        self.playing[:] = np.select([number[-1] == 0, number[-1] == 1], [self.playing, self._dealt], -1)
