"""What differs between compiled games and Python envs, behind functions that take either."""

import sys
from collections.abc import Mapping

from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.python.autotune import make_python_vec_env
from playmill.envs.python.game import PythonGame
from playmill.envs.python.independence import independent_rows
from playmill.envs.vec_env import Runtime, VecEnv
from playmill.errors import InputError, quote, suggest
from playmill.kit.actions import Choice
from playmill.kit.game import Game
from playmill.kit.records import dtype_of

AnyGame = Game | PythonGame

_MAX_GAMES, _MAX_ENVS = 4096, 64
_MAX_BATCH_BYTES = 2**26


def make_vec_env(
    game: AnyGame, count: int, runtime: Runtime, *, steps: float, discount: float = 1.0, exact: bool = False
) -> VecEnv:
    """A batch of `usable_rows`, or of `rows_for` if it must be `exact`. It will make about `steps` transitions."""
    if isinstance(game, PythonGame):
        return make_python_vec_env(game, count, runtime, steps, exact)
    return CompiledVecEnv(game, count, runtime.threads, discount, runtime.mode)


def for_training(game: AnyGame) -> AnyGame:
    # A game that cached itself would wait for the cycle collector, with all its tables.
    return game.for_training if isinstance(game, Game) and game.training is not None else game


def channel_weights(game: AnyGame, changes: Mapping[str, float]) -> dict[str, float]:
    """The game's own weights, with the user's in their place."""
    for name in changes.keys() - game.rewards.keys():
        raise InputError(f"The game has no reward channel {quote(name)}. {suggest(name, game.rewards)}")
    return {**game.rewards, **changes}


def limit_envs(game: AnyGame, num_envs: int | None) -> None:
    """Let no later batch open more copies of a Python env than this, as the env may allow no more."""
    if num_envs is not None and isinstance(game, PythonGame):
        game.max_rows = num_envs


def rows_for(game: AnyGame, count: int) -> int:
    """An env with several agents or sub-envs fills several rows, so a batch cannot have every size."""
    return game.rows_for(count) if isinstance(game, PythonGame) else count


def usable_rows(game: AnyGame, count: int, runtime: Runtime) -> int:
    """As `rows_for`, but only those of one env if its copies prove not to be independent."""
    return game.rows_for(independent_rows(game, count, runtime)) if isinstance(game, PythonGame) else count


def rows_for_episodes(game: AnyGame, episodes: int, wanted: int | None) -> int:
    """How many rows to play some episodes in."""
    if isinstance(game, PythonGame):
        return min(wanted or _MAX_ENVS, episodes * game.rows_per_episode, game.max_rows or sys.maxsize)
    return min(wanted or max(64, min(_MAX_GAMES, _MAX_BATCH_BYTES // bytes_per_game(game))), episodes)


def bytes_per_game(game: AnyGame) -> int:
    """Roughly, with a player's outputs, and without what a Python env holds."""
    state = dtype_of(game.state).itemsize if isinstance(game, Game) else 0
    return state + 8 * game.observation_layout.size + 9 * game.action_layout.width + 256


def option_name(game: AnyGame, slot: int, value: float, *, qualified: bool = False) -> str:
    """What the user calls one slot's value. `qualified` adds the slot's name, unless the value speaks for itself."""
    layout = game.action_layout
    part = layout.parts.get(layout.slot_names[slot])
    if layout.slots[slot].real_index >= 0:
        name = f"{value:.3g}"
    elif not isinstance(part, Choice):
        name = ("off", "on")[int(value)]
    elif isinstance(part.options, int):
        name = str(int(value) + (game.spaces.action.first_values[slot] if isinstance(game, PythonGame) else 0))
    else:
        name, qualified = part.options[int(value)], qualified and len(layout.slots) > 1
    return f"{layout.slot_names[slot]} {name}" if qualified else name
