"""Ways to make another env: from a Gymnasium registration, or as a copy of an object."""

import io
import pickle
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from playmill.envs.python.drivers import Driver, ParallelDriver, SingleDriver
from playmill.envs.python.pickling import Pickler
from playmill.envs.python.vector_driver import VectorDriver
from playmill.errors import InputError, quote
from playmill.utils.signatures import signature_of


def driver_for(env: Any) -> type[Driver] | None:
    """None if this is no env. PettingZoo need not be installed to tell."""
    if isinstance(env, type) or not (hasattr(env, "step") and hasattr(env, "reset")):
        return None
    if hasattr(type(env), "agent_iter"):
        raise InputError(
            "This is a PettingZoo env of the turn-taking (AEC) kind. Give its `parallel_env`, or convert it with "
            "pettingzoo.utils.aec_to_parallel or turn_based_aec_to_parallel."
        )
    if isinstance(env, VectorEnv):
        driver, needed = VectorDriver, ["num_envs", "single_observation_space", "single_action_space"]
    elif callable(getattr(env, "action_space", None)):
        driver, needed = ParallelDriver, ["possible_agents", "observation_space"]  # type: ignore[assignment]
    else:
        driver, needed = SingleDriver, ["observation_space", "action_space"]  # type: ignore[assignment]
    if missing := [name for name in needed if getattr(env, name, None) is None]:
        raise InputError(f"{type(env).__name__} has no `{missing[0]}`. Set it in its __init__.")
    if not _takes_seed(env.reset):
        raise InputError(f"{type(env).__name__}.reset takes no seed. Write it as reset(self, seed=None, options=None).")
    return driver


def _takes_seed(reset: Any) -> bool:
    try:
        signature_of(reset).bind_partial(seed=0)
    except TypeError:
        return False
    except ValueError:  # written in C
        pass
    return True


def make_registered(spec: EnvSpec, /, **arguments: Any) -> Any:
    """Without the wrappers that only check the env and its caller, as the drivers do that."""
    if spec.entry_point is None:
        return gymnasium.make_vec(spec, **arguments)
    # As an argument of `make`, None would mean the registered limit.
    limit = _checked_limit(arguments.pop("max_episode_steps", spec.max_episode_steps))
    spec = replace(spec, max_episode_steps=limit, order_enforce=False, disable_env_checker=True)
    return gymnasium.make(spec, **arguments)


def _checked_limit(limit: Any) -> int | None:
    if limit is None or limit == -1:  # Gymnasium's word for none
        return None
    if isinstance(limit, bool) or not isinstance(limit, int | float) or limit < 1 or limit % 1 != 0:
        raise InputError(f"game.max-episode-steps must be a whole number from 1 up, or none, not {quote(limit)}.")
    return int(limit)


class Copies:
    """Makes copies of an object as it was when this was made. Raises if it cannot be copied.

    `deepcopy` would leave a lambda in a copy bound to the original, and cloudpickle alone would rebuild the
    attributes of a class that was defined in a script. So this pickles all but the classes.
    """

    def __init__(self, env: Any) -> None:
        self._classes: list[type] = []
        with io.BytesIO() as file:
            _ClassKeeper(file, self._classes).dump(env)
            self._state = file.getvalue()

    def __call__(self) -> Any:
        return _ClassFinder(io.BytesIO(self._state), self._classes).load()


class _ClassKeeper(Pickler):
    def __init__(self, file: io.BytesIO, classes: list[type]) -> None:
        super().__init__(file)
        self._classes = classes

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, type):
            return None
        self._classes.append(value)
        return len(self._classes) - 1


class _ClassFinder(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, classes: list[type]) -> None:
        super().__init__(file)
        self._classes = classes

    def persistent_load(self, index: int) -> type:
        return self._classes[index]
