"""Turns the episodes that Python envs finish into `EpisodeResults`. The metrics are the numbers in the last info."""

import logging
import math
import statistics

import numpy as np

from playmill.envs.python.step_buffer import SUCCESS_KEY, FinishedEpisode
from playmill.envs.vec_env import EpisodeResults

REWARD_CHANNEL = "reward"  # the only one that a Python env has
MAX_METRICS = 256

_log = logging.getLogger("playmill")


def mean_over_agents(episodes: list[FinishedEpisode]) -> FinishedEpisode:
    """Average the episodes of the agents that played together. A missing `is_success` counts as a failure."""
    if len(episodes) == 1:
        return episodes[0]
    rows, returns, lengths, capped, all_metrics = zip(*_merge_by_agent(episodes), strict=True)
    names = dict.fromkeys(name for metrics in all_metrics for name in metrics)
    means = {name: statistics.fmean(metrics[name] for metrics in all_metrics if name in metrics) for name in names}
    if SUCCESS_KEY in means:
        means[SUCCESS_KEY] = statistics.fmean(map(_success, all_metrics))
    return rows[0], statistics.fmean(returns), statistics.fmean(lengths), any(capped), means


def _merge_by_agent(episodes: list[FinishedEpisode]) -> list[FinishedEpisode]:
    """Join the episodes of an agent that left and came back. Returns and lengths add up, and the last info counts."""
    merged: dict[int, FinishedEpisode] = {}
    for row, episode_return, length, capped, metrics in episodes:
        _, earlier_return, earlier_length, _, earlier_metrics = merged.get(row, (row, 0.0, 0.0, False, {}))
        merged[row] = (row, earlier_return + episode_return, earlier_length + length, capped, earlier_metrics | metrics)
    return list(merged.values())


def _success(metrics: dict[str, float]) -> float:
    return min(max(metrics.get(SUCCESS_KEY, 0.0), 0.0), 1.0)


class EpisodeTabulator:
    """Tabulates lists of episodes. It remembers which metrics the env has reported, and whether it reports success."""

    def __init__(self) -> None:
        self._metric_names: set[str] = set()
        self._reports_success = False
        self._has_warned = False

    def tabulate(self, episodes: list[FinishedEpisode]) -> EpisodeResults:
        """Return results with an entry for each episode."""
        _, returns, lengths, _, all_metrics = zip(*episodes, strict=True) if episodes else [()] * 5
        names = dict.fromkeys(name for metrics in all_metrics for name in metrics)
        self._reports_success |= SUCCESS_KEY in names
        if self._reports_success:
            successes = np.array([_success(metrics) for metrics in all_metrics])
        else:
            successes = np.full(len(episodes), math.nan)
        return EpisodeResults(
            episodes=np.ones(len(episodes)),
            successes=successes,
            lengths=np.array(lengths, np.float64),
            channels={REWARD_CHANNEL: np.array(returns)},
            metrics={
                name: np.array([metrics.get(name, math.nan) for metrics in all_metrics])
                for name in names
                if name != SUCCESS_KEY and self._admit(name)
            },
        )

    def totals(self, episodes: list[FinishedEpisode]) -> EpisodeResults:
        """Return sums over the episodes. One that lacks a metric counts as the mean of those that have it."""
        results = self.tabulate(episodes)
        return EpisodeResults(
            episodes=results.episodes.sum(),
            successes=results.successes.sum(),
            lengths=results.lengths.sum(),
            channels={REWARD_CHANNEL: results.channels[REWARD_CHANNEL].sum()},
            metrics={name: np.nanmean(values) * len(values) for name, values in results.metrics.items()},
        )

    def _admit(self, name: str) -> bool:
        """Add a metric's name unless there are too many, and return whether that metric is recorded."""
        if len(self._metric_names) < MAX_METRICS:
            self._metric_names.add(name)
        elif name not in self._metric_names and not self._has_warned:
            self._has_warned = True
            _log.warning(f"Only the first {MAX_METRICS} numbers in the env's last infos become metrics.")
        return name in self._metric_names
