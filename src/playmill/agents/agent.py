"""Any player, as a function that chooses for a batch."""

import functools
from collections.abc import Callable

from playmill.backends.inference import make_actor
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.nn.model import Model
from playmill.runs.policy_source import Player


def actor(envs: VecEnv, player: Player, sample: bool) -> Callable[[], None]:
    """A function that writes the player's actions into `envs.actions`."""
    if isinstance(player, Model):
        return make_actor(player, envs, greedy=not sample)
    if player == "random":
        return envs.sample_actions
    if player == "optimal":
        if envs.spec.solve is None:
            raise InputError("This game has no solver, and so no optimal player. Try @scripted or @random.")
        return functools.partial(envs.scripted_actions, envs.spec.solve().play)
    if not envs.spec.has_scripted_agent:
        raise InputError("This game has no scripted player for these settings. Try @random.")
    return envs.scripted_actions
