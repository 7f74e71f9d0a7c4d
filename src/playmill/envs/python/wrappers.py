"""Looks through an env's wrappers, and into the sub-envs of Gymnasium's vector envs."""

from typing import Any

from gymnasium import Wrapper
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.wrappers import TimeLimit

_LIMIT_ARGUMENT = "max_episode_steps"
_LIMIT_ATTRIBUTE = "_max_episode_steps"  # TimeLimit has no public one


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, and last the env that they wrap."""
    layers = [env]
    while isinstance(layers[-1], Wrapper | VectorWrapper):
        layers.append(layers[-1].env)
    return layers


def holds_envs(env: Any) -> bool:
    """Whether it is a vector env that is made of single envs, each of which takes a seed of its own."""
    return isinstance(layers_of(env)[-1], SyncVectorEnv | AsyncVectorEnv)


def step_limit(env: Any) -> int | None:
    """The most steps that an episode can have, or None if the env declares no limit.

    What enforces a limit comes before the spec, which only records how the env was registered.
    """
    layers = layers_of(env)
    inner = layers[-1]
    if isinstance(inner, SyncVectorEnv):
        return _longest([step_limit(each) for each in inner.envs])
    if isinstance(inner, AsyncVectorEnv):
        is_limited = all(inner.call("has_wrapper_attr", _LIMIT_ATTRIBUTE))
        return _longest(list(inner.get_attr(_LIMIT_ATTRIBUTE))) if is_limited else None
    enforced = [getattr(layer, _LIMIT_ATTRIBUTE) for layer in layers if isinstance(layer, TimeLimit)]
    if enforced:
        return _as_limit(min(enforced))
    spec = getattr(inner, "spec", None)
    declared = getattr(spec, _LIMIT_ARGUMENT, None)
    if isinstance(inner, VectorEnv):  # `make_vec` passes the limit as an argument, and leaves the spec's as it was
        declared = getattr(spec, "kwargs", {}).get(_LIMIT_ARGUMENT, declared)
        declared = getattr(inner, _LIMIT_ARGUMENT, declared)
    return _as_limit(declared)


def _longest(limits: list[Any]) -> int | None:
    return _as_limit(max(limits)) if all(limits) else None


def _as_limit(value: Any) -> int | None:
    """None for anything but a positive number: envs say "no limit" with 0, -1 and infinity too."""
    try:
        return int(value) if value > 0 else None
    except (OverflowError, TypeError, ValueError):
        return None
