"""Any player, as a function that chooses for a batch."""

import functools
from collections.abc import Callable

from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.nn.model import Model
from playmill.runs.policy_source import Player


def actor(envs: VecEnv, player: Player, sample: bool) -> Callable[[], None]:
    """A function that puts the player's actions on the board."""
    if isinstance(player, Model):
        return player.player(envs, greedy=not sample)
    if player == "random":
        return envs.choose_randomly
    if player == "optimal":
        if not isinstance(envs, CompiledVecEnv) or envs.game.solve is None:
            raise InputError("This game has no solver, and so no optimal player. Try @scripted or @random.")
        return functools.partial(envs.choose_by, envs.game.solve().play)
    if envs.game.scripted is None:
        raise InputError("This game has no scripted player for these settings. Try @random.")
    return envs.choose_by_script
