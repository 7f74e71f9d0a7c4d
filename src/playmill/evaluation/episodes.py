"""Which episodes an evaluation plays, and which of them are independent evidence."""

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
    """The episodes to play. An episode's number decides its seed, and its level if the game has any."""

    numbers: Int64Array  # rising, from 0
    seeds: NDArray[np.uint64]
    cases: Int64Array | None

    @classmethod
    def of(cls, game: EnvSpec, episodes: int, seed: int, purpose: Purpose = Purpose.EVALUATION) -> Self:
        """Every level is played equally often, and the episodes left over go to a random sample of the levels."""
        if not game.cases:
            return cls(np.arange(episodes), derive_seeds(seed, purpose, episodes), None)
        left_over = episodes % game.cases
        in_full_passes = episodes - left_over
        sample = generator(seed, purpose, index=1).choice(game.cases, left_over, replace=False)
        numbers = np.concatenate([np.arange(in_full_passes), in_full_passes + np.sort(sample)])
        seeds = derive_seeds(seed, purpose, min(int(numbers[-1]) + 1, MAX_EPISODES))
        return cls(numbers, seeds[numbers % len(seeds)], numbers % game.cases)

    @functools.cached_property
    def levels(self) -> int | None:
        return None if self.cases is None else len(np.unique(self.cases))


class RepeatDetector:
    """Tells whether all episodes have shown the same observations and taken the same actions, step for step."""

    def __init__(self, envs: VecEnv, episodes: int) -> None:
        self._envs = envs
        self._agents = envs.spec.agents_per_episode
        self._steps = np.zeros(episodes, np.int64)  # made so far, by episode
        self._hashes: dict[int, int] = {}  # of what was seen and done, by step and agent
        self._has_same_steps = episodes > 1

    def add(self, playing: Int64Array) -> None:
        """Note the board once its actions are chosen. `playing` has each row's episode, or -1."""
        if not self._has_same_steps:
            return
        rows = np.flatnonzero(playing >= 0)
        episodes = playing[rows]
        moments = self._steps[episodes] * self._agents + rows % self._agents
        self._steps[episodes] += 1
        for moment in set(moments.tolist()):
            alike = rows[moments == moment]
            observations = self._envs.observations[alike]
            actions = self._envs.actions[alike]
            digest = hash(observations[0].tobytes() + actions[0].tobytes())
            is_as_before = self._hashes.setdefault(moment, digest) == digest
            if not is_as_before or (observations != observations[0]).any() or (actions != actions[0]).any():
                self._has_same_steps = False
                return

    def all_same(self, results: EpisodeResults) -> bool:
        """Whether the episodes, which have ended with these results, were identical."""
        return self._has_same_steps and _have_same_results(results)


@dataclass(frozen=True, eq=False)
class Estimator:
    """Makes estimates from one value for each episode, NaN where it has none. Repeats are not new evidence.

    Episodes on the same level are averaged first, so the interval is over levels. Episodes that are all the same count
    as one.
    """

    units: Int64Array | None = None  # by episode: its level. None if the episodes are independent.
    all_same: bool = False

    @classmethod
    def of(cls, plan: EpisodePlan, all_same: bool) -> Self:
        if (plan.levels or 0) > 1:
            return cls(plan.cases)
        return cls(np.zeros(len(plan.seeds), np.int64), all_same=True) if all_same else cls()

    def mean(self, values: Float64Array) -> Estimate:
        means = self._unit_means(values)
        return _exact(means[0]) if self.all_same else estimate_mean(means)

    def rate(self, values: Float64Array) -> Estimate:
        """Of values from 0 to 1."""
        means = self._unit_means(values)
        return estimate_rate(float(means.sum()), len(means))

    def mean_or_rate(self, values: Float64Array) -> Estimate:
        """Values that are all 0 or 1 are a rate, whose interval stays wide where few of them differ."""
        is_binary = ((values == 0) | (values == 1) | np.isnan(values)).all()
        return self.rate(values) if is_binary else self.mean(values)

    def ratio(self, amounts: Float64Array, counts: Float64Array) -> Estimate:
        if self.all_same and counts[0]:
            return _exact(amounts[0] / counts[0])
        return estimate_ratio(self._unit_means(amounts), self._unit_means(counts))

    def _unit_means(self, values: Float64Array) -> Float64Array:
        is_known = ~np.isnan(values)
        known: Float64Array = values[is_known]
        if self.units is None:
            return known
        _, firsts, places = np.unique(self.units[is_known], return_index=True, return_inverse=True)
        origins = known[firsts]  # so that equal values keep their mean to the last bit
        means: Float64Array = origins + np.bincount(places, known - origins[places]) / np.bincount(places)
        return means


def _exact(value: float) -> Estimate:
    return Estimate(float(value), float(value), float(value))


def _have_same_results(results: EpisodeResults) -> bool:
    """Whether all episodes ended alike. Luck may show in nothing but the last reward."""
    columns = [results.successes, results.lengths, *results.channels.values()]
    has_equal_columns = all(np.array_equal(each, np.full_like(each, each[0]), equal_nan=True) for each in columns)
    return has_equal_columns and all((each == each[0]).all() for each in results.metrics.values())
