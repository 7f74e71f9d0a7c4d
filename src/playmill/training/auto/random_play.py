"""A short record of random play, from which settings are chosen. Its seeds are fixed, and not the run's."""

import contextlib
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.calibration.actions import MAX_TRUSTED_REACH
from playmill.envs.make_env import make_vec_env
from playmill.envs.one_seat import OneSeatVecEnv
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import GameError
from playmill.kit.record_types import as_numpy
from playmill.utils.array_types import BoolArray, Float32Array, Int64Array
from playmill.utils.heartbeat import activity
from playmill.utils.seeding import Purpose, derive_seeds, generator

_MAX_NUMBERS = 2**25  # in all recorded observations and masks


@dataclass(frozen=True)
class RandomPlayRecord:
    """Each array has the shape (steps, envs, ...)."""

    observations: Float32Array  # before the step
    masks: BoolArray
    actions: NDArray[np.int32]  # as `VecEnv.actions` holds them
    rewards: Float32Array
    ended: BoolArray  # whether the step ended its episode
    live: BoolArray
    truncated: BoolArray

    @property
    def num_samples(self) -> int:
        return int(self.live.sum())

    @property
    def has_next(self) -> BoolArray:
        """Whether the next row of `observations` is what each step led to."""
        has_next = self.live & ~self.ended
        has_next[-1] = False
        has_next[:-1] &= self.live[1:]
        return has_next

    @property
    def ages(self) -> Int64Array:
        """The number of earlier steps in each step's episode."""
        ages = np.zeros(self.live.shape, np.int64)
        for step, goes_on in enumerate(self.has_next[:-1]):
            ages[step + 1] = np.where(goes_on, ages[step] + 1, 0)
        return ages

    @property
    def episode_lengths(self) -> Int64Array:
        """The length of each episode that ended."""
        lengths: Int64Array = self.ages[self.ended & self.live] + 1
        return lengths


def record_random_play(game: EnvSpec, num_envs: int, num_samples: int, runtime: Runtime) -> RandomPlayRecord | None:
    """Play about `num_samples` steps in all, or fewer if the observations are large.

    A fault of the game ends the record. Training reports it, once there is a run to resume after it has been mended.
    """
    num_samples = min(num_samples, _MAX_NUMBERS // (game.observation_layout.size + game.action_layout.width))
    rng = generator(0, Purpose.CALIBRATION)
    steps = []
    with (
        activity("playing at random to choose the settings"),
        contextlib.suppress(GameError),
        make_vec_env(game, num_envs, runtime, expected_steps=num_samples, exact=True) as game_envs,
    ):
        own_seats = np.arange(game_envs.num_envs) % game.players
        envs = game_envs if game.players == 1 else OneSeatVecEnv(game_envs, own_seats)
        envs.reset(derive_seeds(0, Purpose.CALIBRATION, envs.num_envs))
        for _ in range(max(math.ceil(num_samples / envs.num_envs), 1)):
            envs.sample_actions()
            _tame_wide_actions(envs, rng)
            before = [array.copy() for array in (envs.observations, envs.masks, envs.actions)]
            live = envs.live.copy()
            envs.step()
            steps.append((*before, envs.rewards.copy(), envs.dones, live, envs.truncated))
    return RandomPlayRecord(*map(np.array, zip(*steps, strict=True))) if steps else None


def _tame_wide_actions(envs: VecEnv, rng: np.random.Generator) -> None:
    """Make real actions with wide bounds small, since such bounds may only stand for "no limit"."""
    slots = as_numpy(envs.spec.action_layout.slots)
    nearest_to_zero = np.clip(0.0, slots["low"], slots["high"])
    reaches = np.maximum(slots["high"] - nearest_to_zero, nearest_to_zero - slots["low"])
    wide = np.flatnonzero((slots["real_index"] >= 0) & (reaches > MAX_TRUSTED_REACH))
    if len(wide):
        values = nearest_to_zero[wide] + rng.normal(0, 0.5, (envs.num_envs, len(wide)))
        envs.real_actions[:, wide] = np.clip(values, slots["low"][wide], slots["high"][wide])
