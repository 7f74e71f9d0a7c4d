"""From the episodes that Python envs report to `Results`. An env's metrics are whatever numbers it comes up with."""

import logging
import math
import statistics

import numpy as np

from playmill.envs.python.step_buffer import SUCCESS_KEY, Episode
from playmill.envs.vec_env import Results

MAX_METRICS = 256

_log = logging.getLogger("playmill")


def mean_episode(lives: list[Episode]) -> Episode:
    """The mean over the agents that played an episode together. One that reports no success has had none."""
    if len(lives) == 1:
        return lives[0]
    rows, rewards, lengths, capped, infos = zip(*_by_agent(lives), strict=True)
    names = dict.fromkeys(name for info in infos for name in info)
    numbers = {name: statistics.fmean(info[name] for info in infos if name in info) for name in names}
    if SUCCESS_KEY in numbers:
        numbers[SUCCESS_KEY] = statistics.fmean(map(_success, infos))
    return rows[0], statistics.fmean(rewards), statistics.fmean(lengths), any(capped), numbers


def _by_agent(lives: list[Episode]) -> list[Episode]:
    """Joins the lives of an agent that left and came back: its rewards and steps add up, and its last info counts."""
    agents: dict[int, Episode] = {}
    for row, reward, length, capped, numbers in lives:
        _, earlier_reward, earlier_length, _, earlier_numbers = agents.get(row, (row, 0.0, 0.0, False, {}))
        agents[row] = (row, earlier_reward + reward, earlier_length + length, capped, earlier_numbers | numbers)
    return list(agents.values())


def _success(numbers: dict[str, float]) -> float:
    return min(max(numbers.get(SUCCESS_KEY, 0.0), 0.0), 1.0)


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
        _, rewards, lengths, _, infos = zip(*episodes, strict=True) if episodes else [()] * 5
        seen = dict.fromkeys(name for info in infos for name in info)
        self._rates_success |= SUCCESS_KEY in seen
        return Results(
            episodes=np.ones(len(infos)),
            successes=np.array([*map(_success, infos)]) if self._rates_success else np.full(len(infos), math.nan),
            lengths=np.array(lengths, np.float64),
            channels={channel: np.array(rewards)},
            metrics={
                name: np.array([info.get(name, math.nan) for info in infos])
                for name in seen
                if name != SUCCESS_KEY and self._admits(name)
            },
        )

    def _admits(self, name: str) -> bool:
        if len(self._names) < MAX_METRICS:
            self._names[name] = None
        elif name not in self._names and not self._warned:
            self._warned = True
            _log.warning(f"Only the first {MAX_METRICS} numbers in the env's last infos become metrics.")
        return name in self._names
