"""Choose the runner for an env object."""

from typing import Any

from gymnasium.vector import VectorEnv

from playmill.envs.python.runners.base import EnvRunner
from playmill.envs.python.runners.parallel import PettingZooRunner
from playmill.envs.python.runners.seats import TurnTakingRunner
from playmill.envs.python.runners.single import GymnasiumRunner
from playmill.envs.python.runners.vector import VectorRunner
from playmill.errors import InputError
from playmill.utils.signatures import signature_of


def runner_class_for(env: Any) -> type[EnvRunner] | None:
    """Return the runner class for an object, or None if it is not an env. PettingZoo need not be installed.

    Raises:
        InputError: The object is an env, but cannot be run.
    """
    if isinstance(env, type) or not (hasattr(env, "step") and hasattr(env, "reset")):
        return None
    if type(env).__name__ == "turn_based_aec_to_parallel_wrapper":  # it asks every agent for an action in every turn
        raise InputError("Agents that take turns need no conversion. Give the env without turn_based_aec_to_parallel.")
    runner_class: type[EnvRunner]
    if isinstance(env, VectorEnv):
        runner_class = VectorRunner
    elif hasattr(type(env), "agent_iter"):
        runner_class = TurnTakingRunner
    elif callable(getattr(env, "action_space", None)):
        runner_class = PettingZooRunner
    else:
        runner_class = GymnasiumRunner

    for name in runner_class.required_attributes:
        if getattr(env, name, None) is None:
            raise InputError(f"{type(env).__name__} has no `{name}`. Set it in its __init__.")
    if not _takes_seed(env.reset):
        raise InputError(f"{type(env).__name__}.reset takes no seed. Write it as reset(self, seed=None, options=None).")
    return runner_class


def _takes_seed(reset: Any) -> bool:
    try:
        signature_of(reset).bind_partial(seed=0)
    except TypeError:
        return False
    except ValueError:  # a method that is written in C has no signature
        pass
    return True
