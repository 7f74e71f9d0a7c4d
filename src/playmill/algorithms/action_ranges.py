"""Chooses the scale of real actions before training.

Wide bounds may be a true range, or a large number that stands for "no limit". Only the game can tell which, so it is
played with random actions of growing size, until they are plainly too large to gain anything.
"""

import logging
import math
from collections.abc import Iterator

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from playmill.backends.sampling import Chooser
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.kit.game import ONGOING
from playmill.nn.action_scale import real_bounds
from playmill.nn.model import Model
from playmill.utils.array_types import BoolArray, Float64Array, Int64Array
from playmill.utils.distributed import ProcessGroup

_WIDE = 8.0  # bounds that reach no farther than this from zero, or from the bound nearest to it, are a true range
_SLACK = 8.0  # so are those within this factor of the scale that is found
_NO_LIMIT = 1e9  # bounds from here on are no range unless the game shows that they are
_LARGEST_SCALE = 1e30
_LARGEST_UNBOUNDED_SCALE = 1e12
_GROWTH = 4.0  # from one trial's scale to the next
_MAX_GROUPS = 8  # of real numbers that get trials of their own
_TRIAL_STD = 0.5
_MIN_SAMPLES = 512  # in a trial
_MAX_STEPS = 512  # to which a trial is lengthened, if rewards come only late
_DISCOUNT = 0.9  # short, so that a trial holds many independent returns
_MIN_VALUES = 64  # that float32 must tell apart within a range

_log = logging.getLogger("playmill")


def check_action_precision(model: Model) -> None:
    """Refuse a range that is so narrow, and so far from zero, that float32 holds only a few of its values."""
    low, high = real_bounds(model.action)
    for real, (name, dtype, is_fixed) in enumerate(_real_numbers(model)):
        nearest = abs(np.clip(0.0, low[real], high[real]))
        spacing = float(np.spacing(np.float32(min(nearest, _LARGEST_SCALE))))
        holds_all = is_fixed or dtype in (np.float16, np.float32) or (dtype.kind != "f" and spacing <= 1)
        if not holds_all and spacing * _MIN_VALUES > high[real] - low[real]:
            raise InputError(
                f"{name} lies in a narrow range near {nearest:.6g}, and actions are float32, whose values are "
                f"{spacing:.3g} apart there. Declare a range that starts at 0, and add the base inside the env."
            )


def fit_action_scale(model: Model, envs: VecEnv, seeds: NDArray[np.uint64], steps: int, group: ProcessGroup) -> None:
    """Set `model.action_scale`, in trials of at least `steps` steps. The batch must be reset afterwards."""
    scale = model.action_scale
    names = [name for name, *_ in _real_numbers(model)]
    for real, (_, dtype, _) in enumerate(_real_numbers(model)):
        if dtype.kind != "f":  # tanh would crowd the outer values together, and put the ends out of reach
            scale.squashed[real] = False

    low, high = real_bounds(model.action)
    anchors = np.clip(0.0, low, high)
    reaches = np.maximum(high - anchors, anchors - low)
    wide = np.flatnonzero(reaches > _WIDE)
    if not len(wide):
        return
    declared = scale.to_json()
    for real in wide.tolist():
        scale.set_linear(real, anchors[real], 1.0)

    trials = _Trials(model, envs, seeds, steps, group)
    found = np.ones(len(reaches))
    for reals in np.array_split(wide, min(len(wide), _MAX_GROUPS)):
        found[reals] = _useful_scale(trials, reals, float(reaches[reals].max()))
        scale.scale[reals] = np.minimum(found[reals], reaches[reals])

    scale.restore(declared)
    for real in wide[found[wide] * _SLACK <= reaches[wide]].tolist():
        size = found[real]
        center = np.clip(0.0, low[real] + size / 2, high[real] - size / 2)  # on a bound, half of all samples would clip
        scale.set_linear(real, center, size)
    if scale.to_json() != declared:
        scales = ", ".join(f"{names[real]} {scale.scale[real]:.3g}" for real in wide[:_MAX_GROUPS])
        _log.info(f"Actions have wide bounds, so {trials.samples:,} random steps chose their scales: {scales}.")


def _real_numbers(model: Model) -> Iterator[tuple[str, np.dtype[np.generic], bool]]:
    """The name and type of each, and whether its two bounds are the same."""
    if model.spaces is None:
        for name, slot in zip(model.action.slot_names, model.action.slots, strict=True):
            if slot.real_index >= 0:
                yield name, np.dtype(np.float32), False
        return
    for leaf in model.spaces.action.leaves:
        if isinstance(leaf.space, Box):
            for index, is_fixed in enumerate(np.ravel(leaf.space.low == leaf.space.high).tolist()):
                yield leaf.element_name(index), leaf.space.dtype, is_fixed


class _Trials:
    """Stretches of random play that all have the same seeds, so that only the actions' scale differs."""

    def __init__(self, model: Model, envs: VecEnv, seeds: NDArray[np.uint64], steps: int, group: ProcessGroup) -> None:
        self.group = group
        self.samples = 0  # in all trials and ranks
        self._scale, self._envs, self._seeds = model.action_scale, envs, seeds
        log_std = np.full(model.action.num_reals, math.log(_TRIAL_STD), np.float32)
        self._chooser = Chooser(envs, log_std, model.action_scale, greedy=False)
        self._outputs = np.zeros((envs.num_envs, model.action.width), np.float32)

        self._steps = max(steps, math.ceil(_MIN_SAMPLES / group.all_reduce_scalars(envs.num_envs)[0]))
        while self._steps < _MAX_STEPS:
            rewards, ended, live = self._play()
            rewards_vary = live.any() and np.ptp(rewards[live]) > 0
            most_have_ended = ended.any(axis=0).mean() >= 0.5
            if group.all_reduce_scalars(bool(rewards_vary or most_have_ended))[0]:
                break
            self._steps = min(4 * self._steps, _MAX_STEPS)

    def returns(self, reals: Int64Array, scale: float) -> Float64Array:
        """The discounted return from each step on, with these real numbers at this scale. NaN where a row idled."""
        self._scale.scale[reals] = scale
        returns, ended, live = self._play()
        for step in reversed(range(self._steps - 1)):
            returns[step] += _DISCOUNT * returns[step + 1] * ~ended[step]
        return np.where(live, returns, np.nan)

    def distance(self, first: Float64Array, second: Float64Array) -> float:
        return self.group.all_reduce_scalars(np.nansum(np.abs(first - second)))[0]

    def _play(self) -> tuple[Float64Array, BoolArray, BoolArray]:
        """The rewards, where episodes ended, and where rows were live, each (steps, rows)."""
        envs = self._envs
        rewards = np.zeros((self._steps, envs.num_envs))
        ended, live = np.zeros((2, *rewards.shape), np.bool_)
        envs.reset(self._seeds)
        for step in range(self._steps):
            live[step] = envs.live
            self._chooser.choose(self._outputs)
            envs.step()
            rewards[step] = np.where(live[step], envs.rewards, 0)
            ended[step] = envs.outcomes != ONGOING
        self.samples += int(self.group.all_reduce_scalars(live.sum())[0])
        return rewards, ended, live


def _useful_scale(trials: _Trials, reals: Int64Array, reach: float) -> float:
    """The largest scale at which random actions beat standing still at least half as often as at the best scale.

    Actions that are too small win or lose by a hair, about equally often. Those that are too large only lose.
    """
    is_unbounded = reach >= _LARGEST_SCALE
    largest = _LARGEST_UNBOUNDED_SCALE if is_unbounded else reach
    still = trials.returns(reals, 0.0)
    played: dict[float, Float64Array] = {}  # returns, by scale
    useful = scale = 1.0
    best_rate = 0.0
    while scale <= largest:
        returns = played[scale] = trials.returns(reals, scale)
        wins, count = trials.group.all_reduce_scalars(
            int(np.sum(returns > still)), int(np.isfinite(returns - still).sum())
        )
        rate = wins / max(count, 1)
        best_rate = max(best_rate, rate)
        if is_unbounded and best_rate == 0:  # nothing invites larger actions, and they may break the game
            return 1.0
        if rate >= best_rate / 2:
            useful = scale

        standard_error = math.sqrt((best_rate + rate) / max(count * (1 - _DISCOUNT), 1))
        is_last = scale * _GROWTH > largest
        if rate < best_rate / (2 if is_last else 4) and best_rate - rate > 3 * standard_error:
            return useful

        effect = trials.distance(returns, still)
        if scale > 1 and trials.distance(returns, played[scale / _GROWTH]) < 0.01 * effect:  # the game clips them
            return min(each for each in played if trials.distance(played[each], returns) <= effect / 2)
        scale *= _GROWTH
    is_range = reach < _NO_LIMIT or (best_rate > 0 and not is_unbounded)
    return reach if is_range else 1.0
