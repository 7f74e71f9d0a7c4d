"""Bypasses Gymnasium's `NormalizeObservation` and `NormalizeReward`, as playmill normalises both itself.

Their statistics live in each copy of an env, so no checkpoint or export would have them, and returns would be in
units that drift. The wrappers that lie over a normaliser were written for normalised values: one that clips them is
bypassed with it, and any other must pass them on unchanged.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import ActionWrapper, ObservationWrapper, RewardWrapper, Wrapper, wrappers
from gymnasium.spaces import Box
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorObservationWrapper, VectorRewardWrapper
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers import vector

from playmill.envs.python.wrappers import layers_of
from playmill.errors import InputError


class Signal(NamedTuple):
    """Observations or rewards, and the wrappers that concern them. Each pair is the single and the vector kind."""

    name: str
    position: int  # in what `step` returns
    statistics: str  # the normaliser's attribute
    normalizers: tuple[type, type]
    transformers: tuple[type, type]


OBSERVATIONS = Signal(
    name="observation",
    position=0,
    statistics="obs_rms",
    normalizers=(wrappers.NormalizeObservation, vector.NormalizeObservation),
    transformers=(ObservationWrapper, VectorObservationWrapper),
)
REWARDS = Signal(
    name="reward",
    position=1,
    statistics="return_rms",
    normalizers=(wrappers.NormalizeReward, vector.NormalizeReward),
    transformers=(RewardWrapper, VectorRewardWrapper),
)

# These rearrange values or leave them alone, so it makes no difference whether normalising comes before or after.
_INDIFFERENT = (
    wrappers.DelayObservation,
    wrappers.FlattenObservation,
    wrappers.FrameStackObservation,
    wrappers.MaxAndSkipObservation,
    wrappers.RecordEpisodeStatistics,
    wrappers.ReshapeObservation,
    wrappers.TimeAwareObservation,
    wrappers.TimeLimit,
    vector.FlattenObservation,
    vector.RecordEpisodeStatistics,
    vector.ReshapeObservation,
)
_TRIAL_VALUES = (-1e30, -300.0, -7.0, -0.75, -0.125, 0.0, 0.125, 0.75, 7.0, 300.0, 1e30)


def normalized_signals(env: Any) -> tuple[Signal, ...]:
    """The signals that the env normalises with running statistics."""
    inner = layers_of(env)[-1]
    for signal in (OBSERVATIONS, REWARDS) if isinstance(inner, AsyncVectorEnv) else ():
        if any(inner.call("has_wrapper_attr", signal.statistics)):
            raise InputError(
                f"The sub-envs of this AsyncVectorEnv normalise their {signal.name}s with statistics that cannot be "
                f"saved with the policy. Remove {signal.normalizers[0].__name__}, as playmill normalises by itself, "
                "or give playmill the single env."
            )
    layers = [layer for stack in _stacks(env) for layer in stack]
    return tuple(signal for signal in (OBSERVATIONS, REWARDS) if any(_normalizes(each, signal) for each in layers))


def bypass(env: Any, signal: Signal) -> None:
    """Change the env in place, so that it gives the signal as it is beneath its normalisers."""
    affected: dict[int, Any] = {}  # by identity, as sub-envs share the wrappers of their vector env
    for stack in _stacks(env):
        is_over_normalizer = False
        for layer in reversed(stack):
            is_over_normalizer = is_over_normalizer or _normalizes(layer, signal)
            if is_over_normalizer:
                affected[id(layer)] = layer
    for layer in affected.values():
        if _normalizes(layer, signal):
            _freeze_as_identity(layer, signal)
        if _only_clips(layer, signal):
            setattr(layer, _transforming_method(layer, signal), lambda values: values)
        elif not _is_indifferent(layer, signal):
            _insist_on_no_change(layer, signal)
    for layer in affected.values() if signal == OBSERVATIONS else ():
        _drop_bounds(layer)


def _stacks(env: Any) -> Iterator[list[Any]]:
    """For each sub-env, or else for the env, all the layers that its values pass through, from the outside in."""
    layers = layers_of(env)
    if isinstance(layers[-1], SyncVectorEnv):
        for each in layers[-1].envs:
            yield layers + layers_of(each)
    else:
        yield layers


def _normalizes(layer: Any, signal: Signal) -> bool:
    """An observation normaliser that its user has frozen is a fixed part of the env."""
    return isinstance(layer, signal.normalizers) and (signal == REWARDS or layer.update_running_mean)  # type: ignore[attr-defined]


def _freeze_as_identity(normalizer: Any, signal: Signal) -> None:
    statistics = getattr(normalizer, signal.statistics)
    statistics.mean = np.zeros_like(statistics.mean)
    statistics.var = np.ones_like(statistics.var)
    normalizer.epsilon = 0.0
    normalizer.update_running_mean = False
    if type(normalizer) is vector.NormalizeObservation:
        normalizer.reset = normalizer.env.reset  # type: ignore[method-assign]  # its own refuses a reset mask


def _transforming_method(layer: Any, signal: Signal) -> str:
    return signal.name if isinstance(layer, signal.transformers[0]) else f"{signal.name}s"


def _input_shape(layer: Any, signal: Signal) -> Any:
    if signal == OBSERVATIONS:
        return layer.env.observation_space.shape
    return (layer.num_envs,) if isinstance(layer, VectorEnv) else ()


def _is_indifferent(layer: Any, signal: Signal) -> bool:
    if type(layer) in (*_INDIFFERENT, *OBSERVATIONS.normalizers, *REWARDS.normalizers):
        return True
    other = REWARDS if signal == OBSERVATIONS else OBSERVATIONS
    harmless: tuple[Any, ...] = (Wrapper, ActionWrapper, SyncVectorEnv, *other.transformers)
    return any(type(layer).step is kind.step for kind in harmless)


def _only_clips(layer: Any, signal: Signal) -> bool:
    """Tries the wrapper's function on some values, since it is usually a lambda."""
    if not isinstance(layer, signal.transformers) or isinstance(layer, signal.normalizers + _INDIFFERENT):
        return False
    transform = getattr(layer, _transforming_method(layer, signal))
    shape = _input_shape(layer, signal)
    try:
        with np.errstate(all="ignore"):
            results = [np.array(transform(np.full(shape, value, np.float32)[()]), float) for value in _TRIAL_VALUES]
    except Exception:  # the user's function need not take such values, and is then no clip
        return False
    low, high = results[0], results[-1]
    if low.shape != shape or not (np.all(low < 0) and np.all(high > 0)):
        return False
    clipped = [np.clip(value, low, high) for value in _TRIAL_VALUES]
    return bool(np.allclose(results, clipped))


def _drop_bounds(layer: Any) -> None:
    """Bounds that were declared for normalised observations do not hold for raw ones."""
    is_vector = isinstance(layer, VectorEnv)
    space = layer.single_observation_space if is_vector else layer.observation_space
    if not (isinstance(space, Box) and space.dtype.kind == "f"):
        return
    unbounded = Box(-np.inf, np.inf, space.shape, space.dtype.type)
    if is_vector:
        layer.single_observation_space = unbounded
        layer.observation_space = batch_space(unbounded, layer.num_envs)
    else:
        layer.observation_space = unbounded


def _insist_on_no_change(layer: Any, signal: Signal) -> None:
    """Make the wrapper's `step` raise if the signal that it gives is not the one that it got."""
    inner_step: Callable[[Any], Any] = layer.env.step
    outer_step: Callable[[Any], Any] = layer.step
    received: Any = None

    def noting_step(action: Any) -> Any:
        nonlocal received
        result = inner_step(action)
        received = copy.deepcopy(result[signal.position])
        return result

    def checking_step(action: Any) -> Any:
        result = outer_step(action)
        if not _is_same(received, result[signal.position]):
            normalizer = signal.normalizers[0].__name__
            raise InputError(
                f"The wrapper {type(layer).__name__} changes {signal.name}s that {normalizer} has normalised, with "
                f"statistics that cannot be saved with the policy. Remove {normalizer}, as playmill normalises by "
                "itself, or apply it last."
            )
        return result

    layer.env.step = noting_step
    layer.step = checking_step


def _is_same(first: Any, second: Any) -> bool:
    """To the precision of float32, which is what the policy gets."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_is_same(first[key], second[key]) for key in first)
    try:
        return np.array_equal(np.asarray(first, np.float32), np.asarray(second, np.float32), equal_nan=True)
    except (TypeError, ValueError):
        return False
