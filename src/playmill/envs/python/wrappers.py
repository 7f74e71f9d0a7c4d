"""Inspects an env's Gymnasium wrappers, and bypasses `NormalizeObservation` and `NormalizeReward`.

playmill normalises both itself. The wrappers' statistics live in each instance, so no checkpoint or export would hold
them, and returns would be in units that drift. Wrappers outside a normaliser were written for normalised values: one
that clips them is bypassed too, and any other must pass them on unchanged.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import ActionWrapper, ObservationWrapper, RewardWrapper, Wrapper, wrappers
from gymnasium.spaces import Box
from gymnasium.vector import (
    AsyncVectorEnv,
    SyncVectorEnv,
    VectorEnv,
    VectorObservationWrapper,
    VectorRewardWrapper,
    VectorWrapper,
)
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers import vector

from playmill.errors import InputError

_LIMIT_ARGUMENT = "max_episode_steps"
_LIMIT_ATTRIBUTE = "_max_episode_steps"  # TimeLimit has no public one


def wrapper_stack(env: Any) -> list[Any]:
    """Return the wrappers from the outside in, and last the env that they wrap."""
    stack = [env]
    while isinstance(stack[-1], Wrapper | VectorWrapper):
        stack.append(stack[-1].env)
    return stack


def has_sub_envs(env: Any) -> bool:
    """Return whether the env is a `SyncVectorEnv` or `AsyncVectorEnv`, whose sub-envs take a seed each."""
    return isinstance(wrapper_stack(env)[-1], SyncVectorEnv | AsyncVectorEnv)


def step_limit(env: Any) -> int | None:
    """Return the most steps that an episode can have, or None if the env declares no limit.

    A `TimeLimit` takes precedence over the env's `spec`, which only records how the env was registered.
    """
    stack = wrapper_stack(env)
    inner = stack[-1]
    if isinstance(inner, SyncVectorEnv):
        return _longest_limit([step_limit(each) for each in inner.envs])
    if isinstance(inner, AsyncVectorEnv):
        if not all(inner.call("has_wrapper_attr", _LIMIT_ATTRIBUTE)):
            return None
        return _longest_limit(list(inner.get_attr(_LIMIT_ATTRIBUTE)))

    enforced = [getattr(layer, _LIMIT_ATTRIBUTE) for layer in stack if isinstance(layer, wrappers.TimeLimit)]
    if enforced:
        return _as_limit(min(enforced))
    registration = getattr(inner, "spec", None)
    declared = getattr(registration, _LIMIT_ARGUMENT, None)
    if isinstance(inner, VectorEnv):  # `make_vec` passes the limit as an argument, and leaves the spec's as it was
        declared = getattr(registration, "kwargs", {}).get(_LIMIT_ARGUMENT, declared)
        declared = getattr(inner, _LIMIT_ARGUMENT, declared)
    return _as_limit(declared)


def _longest_limit(limits: list[Any]) -> int | None:
    return _as_limit(max(limits)) if all(limits) else None


def _as_limit(value: Any) -> int | None:
    """Return a positive number as an int, and anything else as None. Envs say "no limit" with 0, -1 and inf too."""
    try:
        return int(value) if value > 0 else None
    except (OverflowError, TypeError, ValueError):
        return None


class StepOutput(NamedTuple):
    """Observations or rewards, and the wrappers that act on them. Each pair is the single and the vector class."""

    name: str
    position: int  # in what `step` returns
    statistics_attribute: str  # of the normaliser
    normalizers: tuple[type, type]
    transformers: tuple[type, type]


OBSERVATIONS = StepOutput(
    name="observation",
    position=0,
    statistics_attribute="obs_rms",
    normalizers=(wrappers.NormalizeObservation, vector.NormalizeObservation),
    transformers=(ObservationWrapper, VectorObservationWrapper),
)
REWARDS = StepOutput(
    name="reward",
    position=1,
    statistics_attribute="return_rms",
    normalizers=(wrappers.NormalizeReward, vector.NormalizeReward),
    transformers=(RewardWrapper, VectorRewardWrapper),
)

# These rearrange values or leave them alone, so it makes no difference whether normalising comes before or after.
_VALUE_PRESERVING_WRAPPERS = (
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
_CLIP_TEST_VALUES = (-1e30, -300.0, -7.0, -0.75, -0.125, 0.0, 0.125, 0.75, 7.0, 300.0, 1e30)


def normalized_outputs(env: Any) -> tuple[StepOutput, ...]:
    """Return the outputs that the env normalises with running statistics.

    Raises:
        InputError: A normaliser is in another process, where it cannot be bypassed.
    """
    inner = wrapper_stack(env)[-1]
    layers = [layer for stack in _stacks(env) for layer in stack]
    found = []
    for output in (OBSERVATIONS, REWARDS):
        if isinstance(inner, AsyncVectorEnv) and any(inner.call("has_wrapper_attr", output.statistics_attribute)):
            raise InputError(
                f"The sub-envs of this AsyncVectorEnv normalise their {output.name}s with statistics that cannot be "
                f"saved with the policy. Remove {output.normalizers[0].__name__}, as playmill normalises by itself, "
                "or give playmill the single env."
            )
        if any(_is_normalizer(layer, output) for layer in layers):
            found.append(output)
    return tuple(found)


def bypass_normalizers(env: Any, output: StepOutput) -> None:
    """Change the env in place, so that it returns its observations or rewards as they are before normalising."""
    affected: dict[int, Any] = {}  # by id, since sub-envs share the wrappers of their vector env
    for stack in _stacks(env):
        is_normalized = False
        for layer in reversed(stack):
            is_normalized = is_normalized or _is_normalizer(layer, output)
            if is_normalized:
                affected[id(layer)] = layer

    for layer in affected.values():
        if _is_normalizer(layer, output):
            _freeze_as_identity(layer, output)
        if _only_clips(layer, output):
            setattr(layer, _transform_method(layer, output), lambda values: values)
        elif not _preserves_values(layer, output):
            _raise_on_change(layer, output)
    if output == OBSERVATIONS:
        for layer in affected.values():
            _remove_observation_bounds(layer)


def _stacks(env: Any) -> Iterator[list[Any]]:
    """Yield the layers that values pass through, from the outside in: for each sub-env, or else for the env."""
    stack = wrapper_stack(env)
    if isinstance(stack[-1], SyncVectorEnv):
        for sub_env in stack[-1].envs:
            yield stack + wrapper_stack(sub_env)
    else:
        yield stack


def _is_normalizer(layer: Any, output: StepOutput) -> bool:
    """Return whether a layer normalises an output. A frozen observation normaliser counts as part of the env."""
    if not isinstance(layer, output.normalizers):
        return False
    return output == REWARDS or bool(getattr(layer, "update_running_mean", True))


def _freeze_as_identity(normalizer: Any, output: StepOutput) -> None:
    statistics = getattr(normalizer, output.statistics_attribute)
    statistics.mean = np.zeros_like(statistics.mean)
    statistics.var = np.ones_like(statistics.var)
    normalizer.epsilon = 0.0
    normalizer.update_running_mean = False
    if type(normalizer) is vector.NormalizeObservation:
        normalizer.reset = normalizer.env.reset  # type: ignore[method-assign]  # its own refuses a reset mask


def _transform_method(layer: Any, output: StepOutput) -> str:
    """Return the name of a wrapper's method for an output. Vector wrappers use the plural."""
    return output.name if isinstance(layer, output.transformers[0]) else f"{output.name}s"


def _input_shape(layer: Any, output: StepOutput) -> Any:
    if output == OBSERVATIONS:
        return layer.env.observation_space.shape
    return (layer.num_envs,) if isinstance(layer, VectorEnv) else ()


def _preserves_values(layer: Any, output: StepOutput) -> bool:
    """Return whether the wrapper's class shows that it leaves the values of an output alone."""
    if type(layer) in (*_VALUE_PRESERVING_WRAPPERS, *OBSERVATIONS.normalizers, *REWARDS.normalizers):
        return True
    other_output = REWARDS if output == OBSERVATIONS else OBSERVATIONS
    harmless: tuple[Any, ...] = (Wrapper, ActionWrapper, SyncVectorEnv, *other_output.transformers)
    return any(type(layer).step is base.step for base in harmless)


def _only_clips(layer: Any, output: StepOutput) -> bool:
    """Return whether the wrapper clips an output. Its function is usually a lambda, so it is tried on some values."""
    if not isinstance(layer, output.transformers) or isinstance(layer, output.normalizers + _VALUE_PRESERVING_WRAPPERS):
        return False
    transform = getattr(layer, _transform_method(layer, output))
    shape = _input_shape(layer, output)
    try:
        with np.errstate(all="ignore"):
            inputs = [np.full(shape, value, np.float32)[()] for value in _CLIP_TEST_VALUES]
            results = [np.array(transform(each), float) for each in inputs]
    except Exception:  # the user's function need not take such values, and is then no clip
        return False
    low = results[0]
    high = results[-1]
    if low.shape != shape or not (np.all(low < 0) and np.all(high > 0)):
        return False
    return bool(np.allclose(results, [np.clip(value, low, high) for value in _CLIP_TEST_VALUES]))


def _remove_observation_bounds(layer: Any) -> None:
    """Make a Box unbounded, since bounds that were declared for normalised observations do not hold for raw ones."""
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


def _raise_on_change(layer: Any, output: StepOutput) -> None:
    """Make the wrapper's `step` raise an `InputError` if the output that it returns is not the one that it got."""
    inner_step: Callable[[Any], Any] = layer.env.step
    outer_step: Callable[[Any], Any] = layer.step
    received: Any = None

    def recording_step(action: Any) -> Any:
        nonlocal received
        result = inner_step(action)
        received = copy.deepcopy(result[output.position])
        return result

    def checking_step(action: Any) -> Any:
        result = outer_step(action)
        if not _equal_in_float32(received, result[output.position]):
            normalizer = output.normalizers[0].__name__
            raise InputError(
                f"The wrapper {type(layer).__name__} changes {output.name}s that {normalizer} has normalised, with "
                f"statistics that cannot be saved with the policy. Remove {normalizer}, as playmill normalises by "
                "itself, or apply it last."
            )
        return result

    layer.env.step = recording_step
    layer.step = checking_step


def _equal_in_float32(first: Any, second: Any) -> bool:
    """Compare two values at the precision at which the policy gets them."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_equal_in_float32(first[key], second[key]) for key in first)
    try:
        return np.array_equal(np.asarray(first, np.float32), np.asarray(second, np.float32), equal_nan=True)
    except (TypeError, ValueError):
        return False
