"""The scale of real-valued actions.

Wide bounds may be a true range, or a large number that stands for "no limit". Only the game can tell which, so it is
played with random actions of growing size, until they are plainly too large to gain anything.
"""

import logging
import math
from collections.abc import Iterator
from typing import NamedTuple, SupportsFloat

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from playmill.backends.sampler import ActionSampler
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.nn.action_scale import real_bounds
from playmill.nn.model import Model
from playmill.utils.array_types import BoolArray, Float64Array, Int64Array
from playmill.utils.distributed import ProcessGroup

# A number's reach is the distance from zero, or from the bound nearest to zero, to its farther bound.
MAX_TRUSTED_REACH = 8.0  # bounds up to this reach are a true range
_TRUSTED_FACTOR = 8.0  # so are bounds within this factor of the scale that the trials find
_SUSPECT_REACH = 1e9  # bounds from this reach on are a true range only if the trials show it
_UNBOUNDED_REACH = 1e30  # bounds from this reach on count as infinite
_MAX_UNBOUNDED_SCALE = 1e12

_GROWTH = 4.0  # the factor by which the scale grows from one trial to the next
_MAX_GROUPS = 8  # the real numbers are split into at most this many groups, each with trials of its own
_TRIAL_STD = 0.5
_MIN_TRIAL_SAMPLES = 512
_MAX_TRIAL_STEPS = 512  # a trial is lengthened up to this if rewards come only late
_DISCOUNT = 0.9  # short, so that a trial holds many independent returns
_MIN_DISTINCT_VALUES = 64  # a range must hold at least this many float32 values

_log = logging.getLogger("playmill")


class _RealNumber(NamedTuple):
    """One of the real numbers of an action, as the env declares it."""

    name: str
    dtype: np.dtype[np.generic]
    is_fixed: bool  # its two bounds are equal


def _real_numbers(model: Model) -> Iterator[_RealNumber]:
    if model.spaces is None:
        for name, slot in zip(model.action.slot_names, model.action.slots, strict=True):
            if slot.real_index >= 0:
                yield _RealNumber(name, np.dtype(np.float32), is_fixed=False)
        return
    for leaf in model.spaces.action.leaves:
        if isinstance(leaf.space, Box):
            for index, is_fixed in enumerate(np.ravel(leaf.space.low == leaf.space.high).tolist()):
                yield _RealNumber(leaf.element_name(index), leaf.space.dtype, is_fixed)


def check_action_precision(model: Model) -> None:
    """Refuse a range that is so narrow, and so far from zero, that float32 holds only a few of its values."""
    low, high = real_bounds(model.action)
    for real, (name, dtype, is_fixed) in enumerate(_real_numbers(model)):
        nearest = abs(np.clip(0.0, low[real], high[real]))
        spacing = float(np.spacing(np.float32(min(nearest, _UNBOUNDED_REACH))))
        is_exact = is_fixed or dtype in (np.float16, np.float32) or (dtype.kind != "f" and spacing <= 1)
        if not is_exact and spacing * _MIN_DISTINCT_VALUES > high[real] - low[real]:
            raise InputError(
                f"{name} lies in a narrow range near {nearest:.6g}, and actions are float32, whose values are "
                f"{spacing:.3g} apart there. Declare a range that starts at 0, and add the base inside the env."
            )


def _unsquash_integers(model: Model) -> None:
    """Make whole numbers linear, as tanh would crowd the outer ones together, and put the ends out of reach."""
    for real, number in enumerate(_real_numbers(model)):
        if number.dtype.kind != "f":
            model.action_scale.squashed[real] = False


def _reaches(low: Float64Array, high: Float64Array) -> Float64Array:
    nearest_to_zero = np.clip(0.0, low, high)
    reaches: Float64Array = np.maximum(high - nearest_to_zero, nearest_to_zero - low)
    return reaches


def guess_action_scale(model: Model) -> None:
    """Set `model.action_scale` without a trial. Bounds are trusted unless they are huge, and the scale is then 1."""
    _unsquash_integers(model)
    low, high = real_bounds(model.action)
    for real in np.flatnonzero(_reaches(low, high) >= _SUSPECT_REACH).tolist():
        model.action_scale.set_linear(real, np.clip(0.0, low[real] + 0.5, high[real] - 0.5), 1.0)


def fit_action_scale(model: Model, envs: VecEnv, seeds: NDArray[np.uint64], steps: int, group: ProcessGroup) -> None:
    """Set `model.action_scale`, in trials of at least `steps` steps. The envs must be reset afterwards."""
    scale = model.action_scale
    numbers = list(_real_numbers(model))
    _unsquash_integers(model)

    low, high = real_bounds(model.action)
    nearest_to_zero = np.clip(0.0, low, high)
    reaches = _reaches(low, high)
    wide = np.flatnonzero(reaches > MAX_TRUSTED_REACH)
    if not len(wide):
        return
    declared = scale.to_json()
    for real in wide.tolist():
        scale.set_linear(real, nearest_to_zero[real], 1.0)

    trials = _ScaleTrials(model, envs, seeds, steps, group)
    found = np.ones(len(reaches))
    for reals in np.array_split(wide, min(len(wide), _MAX_GROUPS)):
        found[reals] = trials.find_scale(reals, float(reaches[reals].max()))
        scale.scale[reals] = np.minimum(found[reals], reaches[reals])

    scale.restore(declared)
    for real in wide[found[wide] * _TRUSTED_FACTOR <= reaches[wide]].tolist():
        size = found[real]
        center = np.clip(0.0, low[real] + size / 2, high[real] - size / 2)  # on a bound, half of all samples would clip
        scale.set_linear(real, center, size)
    if scale.to_json() != declared:
        scales = ", ".join(f"{numbers[real].name} {scale.scale[real]:.3g}" for real in wide[:_MAX_GROUPS])
        _log.info(f"Actions have wide bounds, so {trials.samples:,} random steps chose their scales: {scales}.")


class _ScaleTrials:
    """Stretches of random play that all have the same seeds, so that only the scale of the actions differs."""

    def __init__(self, model: Model, envs: VecEnv, seeds: NDArray[np.uint64], steps: int, group: ProcessGroup) -> None:
        self.samples = 0  # in all trials and ranks
        self._scale = model.action_scale
        self._envs = envs
        self._seeds = seeds
        self._group = group
        log_std = np.full(model.action.num_reals, math.log(_TRIAL_STD), np.float32)
        self._sampler = ActionSampler(envs, log_std, model.action_scale, greedy=False)
        self._outputs = np.zeros((envs.num_envs, model.action.width), np.float32)

        self._steps = max(steps, math.ceil(_MIN_TRIAL_SAMPLES / self._total(envs.num_envs)))
        while self._steps < _MAX_TRIAL_STEPS and not self._is_long_enough():
            self._steps = min(4 * self._steps, _MAX_TRIAL_STEPS)

    def find_scale(self, reals: Int64Array, reach: float) -> float:
        """Return the largest useful scale for the real numbers with the indices `reals`.

        A scale's win rate is the fraction of steps whose return is higher with random actions of that scale than at
        scale 0. Tiny actions win about half the time, and oversized ones only lose. A scale is useful if its win rate
        is at least half of the best one.
        """
        is_unbounded = reach >= _UNBOUNDED_REACH
        max_scale = _MAX_UNBOUNDED_SCALE if is_unbounded else reach
        baseline = self._returns(reals, 0.0)
        returns_at: dict[float, Float64Array] = {}  # by scale
        scale = 1.0
        useful_scale = 1.0
        best_rate = 0.0
        while scale <= max_scale:
            returns = self._returns(reals, scale)
            returns_at[scale] = returns
            count = self._total(np.isfinite(returns - baseline).sum())
            win_rate = self._total(np.sum(returns > baseline)) / max(count, 1)
            best_rate = max(best_rate, win_rate)
            if is_unbounded and best_rate == 0:  # random actions never helped, and larger ones may break the game
                return 1.0
            if win_rate >= best_rate / 2:
                useful_scale = scale

            standard_error = math.sqrt((best_rate + win_rate) / max(count * (1 - _DISCOUNT), 1))
            is_last = scale * _GROWTH > max_scale
            has_collapsed = win_rate < best_rate / (2 if is_last else 4)
            if has_collapsed and best_rate - win_rate > 3 * standard_error:
                return useful_scale

            # If growing changed next to nothing, the game clips its actions. Take the first scale with half the effect.
            effect = self._distance(returns, baseline)
            if scale > 1 and self._distance(returns, returns_at[scale / _GROWTH]) < 0.01 * effect:
                return min(tried for tried in returns_at if self._distance(returns_at[tried], returns) <= effect / 2)
            scale *= _GROWTH
        is_true_range = reach < _SUSPECT_REACH or (best_rate > 0 and not is_unbounded)
        return reach if is_true_range else 1.0

    def _is_long_enough(self) -> bool:
        """Play a trial, and return whether, on any rank, its rewards vary or most envs finish an episode."""
        rewards, ended, live = self._play()
        rewards_vary = live.any() and np.ptp(rewards[live]) > 0
        most_have_ended = ended.any(axis=0).mean() >= 0.5
        return any(self._group.all_gather(bool(rewards_vary or most_have_ended)))

    def _returns(self, reals: Int64Array, scale: float) -> Float64Array:
        """Play a trial with the numbers `reals` at `scale`. Return each step's discounted return, or NaN if idle."""
        self._scale.scale[reals] = scale
        returns, ended, live = self._play()
        for step in reversed(range(self._steps - 1)):
            returns[step] += _DISCOUNT * returns[step + 1] * ~ended[step]
        return np.where(live, returns, np.nan)

    def _play(self) -> tuple[Float64Array, BoolArray, BoolArray]:
        """Return a trial's rewards, where episodes ended, and which rows were live, each of shape (steps, num_envs)."""
        envs = self._envs
        rewards = np.zeros((self._steps, envs.num_envs))
        ended = np.zeros(rewards.shape, np.bool_)
        live = np.zeros(rewards.shape, np.bool_)
        envs.reset(self._seeds)
        for step in range(self._steps):
            live[step] = envs.live
            self._sampler.sample(self._outputs)
            envs.step()
            rewards[step] = np.where(live[step], envs.rewards, 0)
            ended[step] = envs.dones
        self.samples += int(self._total(live.sum()))
        return rewards, ended, live

    def _distance(self, first: Float64Array, second: Float64Array) -> float:
        return self._total(np.nansum(np.abs(first - second)))

    def _total(self, value: SupportsFloat) -> float:
        """Return the sum of a number over the ranks."""
        return self._group.all_reduce_scalars(float(value))[0]
