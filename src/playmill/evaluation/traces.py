"""Records episodes step by step, for the audit. They are the episodes that evaluation plays with the same seed."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.agents.agent import Agent
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import EpisodeResults, VecEnv
from playmill.evaluation.episodes import EpisodePlan, Estimator, RepeatDetector
from playmill.kit.game import CUTOFF
from playmill.kit.record_types import as_numpy
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

_MAX_OBSERVATION_COLUMNS = 128
_MAX_MASK_COLUMNS = 512
_OVERHEAD_BYTES = 32  # for each step: its episode, its outcome and what is derived from them


@dataclass(eq=False)
class Trace:
    """The recorded episodes of one agent. The per-step arrays hold the episodes one after another."""

    agent_name: str
    starts: Int64Array  # (episodes + 1,): the index of each episode's first step, and then the number of steps
    observations: Float32Array  # (steps, columns): a large observation is pooled into fewer columns
    actions: Float32Array  # (steps, slots): the option, or the real number
    had_choice: BoolArray  # (steps, slots): whether several options were legal, or the real number was used
    masks: BoolArray  # (steps, action width), or (steps, 0) if that would be too wide
    offer_counts: Int64Array  # (action width,): how often each option was one of several legal ones
    channel_rewards: Float64Array  # (steps, channels), weighted
    terminated: BoolArray  # (episodes,): whether it ended by the rules, and was not truncated
    capped: BoolArray  # (episodes,): whether the step cap stopped it
    results: EpisodeResults
    plan: EpisodePlan
    estimator: Estimator

    @functools.cached_property
    def rewards(self) -> Float64Array:
        """The reward of each step, which is the sum of its weighted channels, without shaping."""
        rewards: Float64Array = self.channel_rewards.sum(axis=1)
        return rewards

    @functools.cached_property
    def returns(self) -> Float64Array:
        """The undiscounted sum of `rewards` over each episode."""
        return self.sum_by_episode(self.rewards)

    @functools.cached_property
    def lengths(self) -> Int64Array:
        """The number of recorded steps of each episode."""
        return np.diff(self.starts)

    @functools.cached_property
    def episode_of(self) -> Int64Array:
        """The index of each step's episode."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @functools.cached_property
    def is_last(self) -> BoolArray:
        """Whether each step is the last of its episode."""
        is_last: BoolArray = np.diff(self.episode_of, append=-1) != 0
        return is_last

    def sum_by_episode(self, values: Float64Array | BoolArray) -> Float64Array:
        """Return each episode's sum of `values`, which has one value for each step."""
        return np.bincount(self.episode_of, values, len(self.lengths)).astype(np.float64)


def bytes_per_step(spec: EnvSpec) -> int:
    """Return about how much memory a trace takes for each step."""
    observation = 4 * min(spec.observation_layout.size, _MAX_OBSERVATION_COLUMNS)
    action = (4 + 1) * len(spec.action_layout.slots)  # with `had_choice`
    mask = min(spec.action_layout.width, _MAX_MASK_COLUMNS)
    return observation + action + mask + 8 * len(spec.rewards) + _OVERHEAD_BYTES


@dataclass(frozen=True)
class TraceRecorder:
    """Records the same episodes for one agent after another."""

    episodes: int
    seed: int
    cap: int  # steps
    weights: Mapping[str, float]  # of all reward channels, in the game's order
    runtime: Runtime
    stage: int | None = None  # of the curriculum; by default the last

    def record(self, spec: EnvSpec, agent: Agent, name: str) -> Trace:
        """Play the episodes with an agent. Of several agents in one episode, only the first is recorded."""
        num_envs = spec.num_envs_for_episodes(self.episodes)
        plan = EpisodePlan.of(spec, self.episodes, self.seed)
        with make_vec_env(spec, num_envs, self.runtime, expected_steps=self.episodes * self.cap / 2) as envs:
            if self.stage is not None:
                envs.set_stages(self.stage)
            act = agent.bind(envs)
            log = _StepLog(envs)
            repeats = RepeatDetector(envs, self.episodes)

            def choose_actions(episode_of_row: Int64Array) -> None:
                act(episode_of_row >= 0)
                log.before_step(episode_of_row)
                repeats.add(episode_of_row)

            results, capped = envs.play_episodes(plan.seeds, choose_actions, self.cap, log.after_step, plan.cases)

        steps = log.sorted_by_episode()
        starts = np.bincount(steps["episodes"] + 1, minlength=self.episodes + 1).cumsum()
        last_steps = starts[1:] - 1
        return Trace(
            agent_name=name,
            starts=starts,
            observations=steps["observations"],
            actions=steps["actions"],
            had_choice=steps["had_choice"],
            masks=steps["masks"],
            offer_counts=log.offer_counts,
            channel_rewards=steps["channel_rewards"] * list(self.weights.values()),
            terminated=steps["outcomes"][last_steps] != CUTOFF,
            capped=capped,
            results=results,
            plan=plan,
            estimator=Estimator.of(plan, repeats.all_same(results)),
        )


class _StepLog:
    """Collects a vector env's steps in the order in which they are played."""

    def __init__(self, envs: VecEnv) -> None:
        self._envs = envs
        self._slots = as_numpy(envs.spec.action_layout.slots)
        self._is_real = self._slots["real_index"] >= 0
        # A large observation is pooled by summing adjacent columns. The random weights make the sums change even when
        # a value only moves from one column to the next.
        size = envs.spec.observation_layout.size
        self._pool_starts = np.unique(np.linspace(0, size, _MAX_OBSERVATION_COLUMNS, endpoint=False, dtype=np.int64))
        self._pool_weights = np.random.default_rng(0).uniform(0.5, 1.5, size).astype(np.float32)
        self._arrays: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self.offer_counts = np.zeros(envs.spec.action_layout.width, np.int64)

    def before_step(self, episode_of_row: Int64Array) -> None:
        envs = self._envs
        agents = envs.spec.agents_per_episode
        rows = agents * np.flatnonzero(episode_of_row[::agents] >= 0)
        self._rows = rows

        observations = envs.observations[rows]
        if observations.shape[1] > _MAX_OBSERVATION_COLUMNS:
            observations = np.add.reduceat(observations * self._pool_weights, self._pool_starts, axis=1)

        masks = envs.masks[rows]
        num_legal = np.add.reduceat(masks, self._slots["start"], axis=1, dtype=np.int32)
        had_choice = np.where(self._is_real, num_legal > 0, num_legal > 1)
        self.offer_counts += (masks & np.repeat(had_choice, self._slots["width"], axis=1)).sum(axis=0)
        if masks.shape[1] > _MAX_MASK_COLUMNS:
            masks = masks[:, :0].copy()  # a view would keep the whole array alive

        self._append(
            episodes=episode_of_row[rows],
            observations=observations,
            actions=np.where(self._is_real, envs.real_actions[rows], envs.actions[rows].astype(np.float32)),
            had_choice=had_choice,
            masks=masks,
        )

    def after_step(self) -> None:
        self._append(
            channel_rewards=self._envs.channel_rewards[self._rows].astype(np.float64),
            outcomes=self._envs.outcomes[self._rows].astype(np.int8),
        )

    def sorted_by_episode(self) -> dict[str, NDArray[Any]]:
        """Return each array with a row for each step, one episode after another."""
        order = np.argsort(np.concatenate(self._arrays["episodes"]), kind="stable")
        return {name: np.concatenate(pieces)[order] for name, pieces in self._arrays.items()}

    def _append(self, **arrays: NDArray[Any]) -> None:
        for name, array in arrays.items():
            self._arrays[name].append(array)
