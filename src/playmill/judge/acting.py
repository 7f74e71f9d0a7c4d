"""Any player, as a function that chooses for a batch."""

import functools
from collections.abc import Callable

from playmill.envs.batch import Batch
from playmill.envs.compiled import CompiledBatch
from playmill.errors import InputError
from playmill.policy.model import Model
from playmill.runs.players import Player


def actor(batch: Batch, player: Player, sample: bool) -> Callable[[], None]:
    """A function that puts the player's actions on the board."""
    if isinstance(player, Model):
        return player.player(batch, greedy=not sample)
    if player == "random":
        return batch.choose_randomly
    if player == "optimal":
        if not isinstance(batch, CompiledBatch) or batch.game.solve is None:
            raise InputError("This game has no solver, and so no optimal player. Try @scripted or @random.")
        return functools.partial(batch.choose_by, batch.game.solve().play)
    if batch.game.scripted is None:
        raise InputError("This game has no scripted player for these settings. Try @random.")
    return batch.choose_by_script
