"""Episodes recorded step by step. They are those that evaluation plays with the same seed."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from playmill.agents.agent import actor
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import EpisodeResults, VecEnv
from playmill.evaluation.episodes import EpisodePlan, Estimator, RepeatDetector
from playmill.kit.game import CUTOFF
from playmill.runs.policy_source import Player
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

_MAX_VIEW_COLUMNS = 128
_MAX_MASK_COLUMNS = 512


@dataclass(eq=False)
class Trace:
    """The arrays with a row for each step hold one episode after another."""

    player: str
    starts: Int64Array  # (episodes + 1,): each episode's first step
    views: Float32Array  # observations; a large one is summed down to fewer columns
    actions: Float32Array  # (steps, slots): the option, or the real number
    had_choice: BoolArray  # (steps, slots)
    masks: BoolArray  # without columns, if they are too many
    offers: Int64Array  # by mask column: how often it was one of several legal options
    channels: Float64Array  # (steps, channels), weighted
    terminated: BoolArray  # by episode: it ended by the rules, and not by a clock
    capped: BoolArray
    results: EpisodeResults
    plan: EpisodePlan
    estimator: Estimator

    @functools.cached_property
    def rewards(self) -> Float64Array:
        rewards: Float64Array = self.channels.sum(axis=1)
        return rewards

    @functools.cached_property
    def lengths(self) -> Int64Array:
        return np.diff(self.starts)

    @functools.cached_property
    def episode_of(self) -> Int64Array:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @functools.cached_property
    def is_last(self) -> BoolArray:
        flags: BoolArray = np.diff(self.episode_of, append=-1) != 0
        return flags

    @functools.cached_property
    def totals(self) -> Float64Array:
        return self.by_episode(self.rewards)

    def by_episode(self, amounts: Float64Array | BoolArray) -> Float64Array:
        return np.bincount(self.episode_of, amounts, len(self.lengths)).astype(np.float64)

    def steps_of(self, episode: int) -> slice:
        return slice(int(self.starts[episode]), int(self.starts[episode + 1]))


def bytes_per_step(game: EnvSpec) -> int:
    views, action = min(game.observation_layout.size, _MAX_VIEW_COLUMNS), game.action_layout
    return 4 * views + 5 * len(action.slots) + min(action.width, _MAX_MASK_COLUMNS) + 8 * len(game.rewards) + 32


@dataclass(frozen=True)
class Recording:
    """Which episodes to play, and how."""

    episodes: int
    seed: int
    cap: int
    weights: Mapping[str, float]
    runtime: Runtime
    stage: int | None = None  # of a curriculum, if not the last

    def play(self, game: EnvSpec, player: Player, name: str, sample: bool = False) -> Trace:
        """Where agents play an episode together, the first one's steps are recorded."""
        rows = game.num_envs_for_episodes(self.episodes)
        plan = EpisodePlan.of(game, self.episodes, self.seed)
        with make_vec_env(game, rows, self.runtime, expected_steps=self.episodes * self.cap / 2) as envs:
            if self.stage is not None:
                envs.set_stages(self.stage)
            choose, recorder = actor(envs, player, sample), _Recorder(envs)
            repeats = RepeatDetector(envs, self.episodes)

            def act(playing: Int64Array) -> None:
                choose()
                recorder.note_choice(playing)
                repeats.add(playing)

            results, capped = envs.play_episodes(plan.seeds, act, self.cap, recorder.note_outcome, plan.cases)
        episodes = np.concatenate(recorder.episodes)
        order, starts = (
            np.argsort(episodes, kind="stable"),
            np.bincount(episodes + 1, minlength=self.episodes + 1).cumsum(),
        )
        views, actions, had_choice, masks, channels, outcomes = (
            np.concatenate(each)[order] for each in recorder.columns
        )
        weighted, terminated = channels * list(self.weights.values()), outcomes[starts[1:] - 1] != CUTOFF
        return Trace(
            player=name,
            starts=starts,
            views=views,
            actions=actions,
            had_choice=had_choice,
            masks=masks,
            offers=recorder.offers,
            channels=weighted,
            terminated=terminated,
            capped=capped,
            results=results,
            plan=plan,
            estimator=Estimator.of(plan, repeats.all_same(results)),
        )


class _Recorder:
    def __init__(self, envs: VecEnv) -> None:
        self._envs, layout, size = envs, envs.spec.action_layout, envs.spec.observation_layout.size
        self._shared = envs.spec.agents_per_episode
        self._slot_starts, self._widths = (np.asarray(layout.slots)[name] for name in ("start", "width"))
        self._is_real = np.asarray(layout.slots)["real_index"] >= 0
        self._pools = np.unique(np.linspace(0, size, _MAX_VIEW_COLUMNS, endpoint=False, dtype=np.int64))
        self._blend = np.random.default_rng(0).uniform(0.5, 1.5, size).astype(np.float32)  # so that a shift shows
        self.episodes: list[Int64Array] = []
        self.columns: list[list[np.ndarray]] = [[] for _ in range(6)]
        self.offers = np.zeros(layout.width, np.int64)

    def note_choice(self, playing: Int64Array) -> None:
        envs = self._envs
        self._rows = rows = self._shared * np.flatnonzero(playing[:: self._shared] >= 0)
        views, masks = envs.observations[rows], envs.masks[rows]
        if views.shape[1] > _MAX_VIEW_COLUMNS:
            views = np.add.reduceat(views * self._blend, self._pools, axis=1)
        had_choice = np.add.reduceat(masks, self._slot_starts, axis=1, dtype=np.int32) > ~self._is_real
        self.offers += (masks & np.repeat(had_choice, self._widths, axis=1)).sum(axis=0)
        actions = np.where(self._is_real, envs.real_actions[rows], envs.actions[rows].astype(np.float32))
        self.episodes.append(playing[rows])
        kept_masks = masks if masks.shape[1] <= _MAX_MASK_COLUMNS else masks[:, :0].copy()
        for column, values in zip(self.columns, (views, actions, had_choice, kept_masks), strict=False):
            column.append(values)

    def note_outcome(self) -> None:
        envs = self._envs
        self.columns[-2].append(envs.channel_rewards[self._rows].astype(np.float64))
        self.columns[-1].append(envs.outcomes[self._rows].astype(np.int8))
