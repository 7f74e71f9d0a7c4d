"""Which episodes an evaluation plays, and which of them count as independent samples."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import EpisodeResults, VecEnv
from playmill.evaluation.statistics import Estimate, estimate_mean, estimate_rate, estimate_ratio
from playmill.utils.array_types import Float64Array, Int64Array
from playmill.utils.seeding import Purpose, derive_seeds, generator

MAX_EPISODES = 10_000_000


@dataclass(frozen=True, eq=False)
class EpisodePlan:
    """The episodes to play. An episode's number decides its seed, and its level if the game has levels."""

    numbers: Int64Array  # rising from 0, with gaps if only some of the levels are played
    seeds: NDArray[np.uint64]
    cases: Int64Array | None  # the level of each episode; `kit.Game` calls its numbered levels `cases`

    @classmethod
    def of(cls, spec: EnvSpec, episodes: int, seed: int, purpose: Purpose = Purpose.EVALUATION) -> Self:
        """Plan to play every level equally often, and the episodes left over on a random sample of the levels."""
        if not spec.cases:
            return cls(np.arange(episodes), derive_seeds(seed, purpose, episodes), None)
        left_over = episodes % spec.cases
        in_full_passes = episodes - left_over
        sample = generator(seed, purpose, index=1).choice(spec.cases, left_over, replace=False)
        numbers = np.concatenate([np.arange(in_full_passes), in_full_passes + np.sort(sample)])
        seeds = derive_seeds(seed, purpose, min(int(numbers[-1]) + 1, MAX_EPISODES))
        return cls(numbers, seeds[numbers % len(seeds)], numbers % spec.cases)

    @functools.cached_property
    def levels(self) -> int | None:
        """The number of different levels that are played, or None if the game has no levels."""
        return None if self.cases is None else len(np.unique(self.cases))

    @property
    def has_several_levels(self) -> bool:
        return self.levels is not None and self.levels > 1


class RepeatDetector:
    """Detects whether all episodes have the same observations and actions, step for step."""

    def __init__(self, envs: VecEnv, episodes: int) -> None:
        self._envs = envs
        self._agents = envs.spec.agents_per_episode
        self._lengths = np.zeros(episodes, np.int64)  # of each episode so far
        self._hashes: dict[int, int] = {}  # of the observation and the action at each position; see `add`
        self._has_same_steps = episodes > 1

    def add(self, episode_of_row: Int64Array) -> None:
        """Record a step after its actions have been chosen. Rows whose episode is -1 do not count."""
        if not self._has_same_steps:
            return
        rows = np.flatnonzero(episode_of_row >= 0)
        episodes = episode_of_row[rows]
        positions = self._lengths[episodes] * self._agents + rows % self._agents  # one for each step and agent
        self._lengths[episodes] += 1
        for position in set(positions.tolist()):
            rows_at_position = rows[positions == position]
            observations = self._envs.observations[rows_at_position]
            actions = self._envs.actions[rows_at_position]
            digest = hash(observations[0].tobytes() + actions[0].tobytes())
            matches_earlier = self._hashes.setdefault(position, digest) == digest
            if not matches_earlier or (observations != observations[0]).any() or (actions != actions[0]).any():
                self._has_same_steps = False
                return

    def all_same(self, results: EpisodeResults) -> bool:
        """Return whether the episodes, which have ended with these results, were identical."""
        return self._has_same_steps and _have_same_results(results)


@dataclass(frozen=True, eq=False)
class Estimator:
    """Makes estimates from one value for each episode, without counting repeats as independent samples.

    Episodes on the same level form a cluster and are averaged first, so that the interval is over levels. If all
    episodes are identical, they form a single cluster. An episode whose value is NaN is left out.
    """

    clusters: Int64Array | None = None  # of each episode, or None if the episodes are independent
    all_same: bool = False

    @classmethod
    def of(cls, plan: EpisodePlan, all_same: bool, seats: int = 1) -> Self:
        """Return the estimator for a plan's episodes, given whether they turned out identical.

        With several `seats`, the plan was played from each in turn, and the episodes of one seed form a cluster.
        """
        if plan.cases is not None and plan.has_several_levels:
            return cls(np.tile(plan.cases, seats))
        if all_same:
            return cls(np.zeros(seats * len(plan.seeds), np.int64), all_same=True)
        return cls(np.tile(plan.numbers, seats)) if seats > 1 else cls()

    def mean(self, values: Float64Array) -> Estimate:
        """Estimate a mean. If all episodes are identical, its interval has zero width."""
        means = self._cluster_means(values)
        return _exact(means[0]) if self.all_same else estimate_mean(means)

    def rate(self, values: Float64Array) -> Estimate:
        """Estimate the mean of values from 0 to 1, with the interval of a proportion."""
        means = self._cluster_means(values)
        return estimate_rate(float(means.sum()), len(means))

    def mean_or_rate(self, values: Float64Array) -> Estimate:
        """Estimate a rate if all values are 0 or 1, and otherwise a mean.

        The interval of a mean would be too narrow when nearly all values are 0, or nearly all are 1.
        """
        is_binary = ((values == 0) | (values == 1) | np.isnan(values)).all()
        return self.rate(values) if is_binary else self.mean(values)

    def ratio(self, amounts: Float64Array, counts: Float64Array) -> Estimate:
        """Estimate the ratio of two means, such as the cost per success."""
        if self.all_same and counts[0]:
            return _exact(amounts[0] / counts[0])
        return estimate_ratio(self._cluster_means(amounts), self._cluster_means(counts))

    def _cluster_means(self, values: Float64Array) -> Float64Array:
        is_known = ~np.isnan(values)
        known: Float64Array = values[is_known]
        if self.clusters is None:
            return known
        _, first_indices, clusters = np.unique(self.clusters[is_known], return_index=True, return_inverse=True)
        # Averaging the differences from a cluster's first value keeps the mean of equal values exact.
        firsts = known[first_indices]
        means: Float64Array = firsts + np.bincount(clusters, known - firsts[clusters]) / np.bincount(clusters)
        return means


def _exact(value: float) -> Estimate:
    return Estimate(float(value), float(value), float(value))


def _have_same_results(results: EpisodeResults) -> bool:
    """Return whether all episodes have the same results. Episodes with equal steps may differ in the last reward."""
    columns = [results.successes, results.lengths, *results.channels.values()]
    has_equal_columns = all(np.array_equal(each, np.full_like(each, each[0]), equal_nan=True) for each in columns)
    return has_equal_columns and all((each == each[0]).all() for each in results.metrics.values())
