"""From the episodes that Python envs report to `Results`. An env's metrics are whatever numbers it comes up with."""

import logging
import math
import statistics

import numpy as np

from playmill.envs.batch import Results
from playmill.envs.python.ledger import SUCCESS_KEY, Episode

MOST_METRICS = 256

_log = logging.getLogger("playmill")


def mean_episode(lives: list[Episode]) -> Episode:
    """One episode from those of the agents that played it together. One that reports no success has had none."""
    if len(lives) == 1:
        return lives[0]
    names = dict.fromkeys(name for life in lives for name in life.numbers)
    numbers = {name: statistics.fmean(life.numbers[name] for life in lives if name in life.numbers) for name in names}
    if SUCCESS_KEY in numbers:
        numbers[SUCCESS_KEY] = statistics.fmean(map(_success, lives))
    reward, length = statistics.fmean(life.reward for life in lives), statistics.fmean(life.length for life in lives)
    return Episode(lives[0].row, reward, length, any(life.capped for life in lives), numbers)


def _success(episode: Episode) -> float:
    return min(max(episode.numbers.get(SUCCESS_KEY, 0.0), 0.0), 1.0)


class Tally:
    def __init__(self) -> None:
        self._episodes: list[Episode] = []
        self._names: dict[str, None] = {}  # of all metrics so far, in order
        self._rates_success = False
        self._warned = False

    def add(self, episodes: list[Episode]) -> None:
        self._episodes += episodes

    def take_totals(self, channel: str) -> Results:
        """An episode that lacks a metric counts as the mean of those that have it."""
        each, self._episodes = self.tabulate(self._episodes, channel), []
        return Results(
            each.episodes.sum(),
            each.successes.sum(),
            each.lengths.sum(),
            {channel: each.channels[channel].sum()},
            {name: np.nanmean(values) * len(values) for name, values in each.metrics.items()},
        )

    def tabulate(self, episodes: list[Episode], channel: str) -> Results:
        seen = dict.fromkeys(name for episode in episodes for name in episode.numbers)
        self._rates_success |= SUCCESS_KEY in seen
        return Results(
            episodes=np.ones(len(episodes)),
            successes=np.array([_success(episode) if self._rates_success else math.nan for episode in episodes]),
            lengths=np.array([episode.length for episode in episodes], np.float64),
            channels={channel: np.array([episode.reward for episode in episodes])},
            metrics={
                name: np.array([episode.numbers.get(name, math.nan) for episode in episodes])
                for name in seen
                if name != SUCCESS_KEY and self._admits(name)
            },
        )

    def _admits(self, name: str) -> bool:
        if len(self._names) < MOST_METRICS:
            self._names[name] = None
        elif name not in self._names and not self._warned:
            self._warned = True
            _log.warning(f"Only the first {MOST_METRICS} numbers in the env's last infos become metrics.")
        return name in self._names
