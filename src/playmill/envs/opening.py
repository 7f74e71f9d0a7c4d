"""Opens the right kind of batch for a game."""

from playmill.envs.batch import Batch, Runtime
from playmill.envs.compiled import CompiledBatch
from playmill.envs.python.game import PythonGame
from playmill.envs.python.staffing import open_python_batch
from playmill.kit.game import Game
from playmill.kit.records import dtype_of

AnyGame = Game | PythonGame

_MOST_GAMES, _MOST_ENVS = 4096, 64
_MOST_BATCH_BYTES = 2**26


def open_batch(game: AnyGame, count: int, runtime: Runtime, *, steps: float, discount: float = 1.0) -> Batch:
    """A batch of `rows_for(game, count)` rows. It is expected to make about `steps` transitions in all."""
    if isinstance(game, PythonGame):
        return open_python_batch(game, count, runtime, steps)
    return CompiledBatch(game, count, runtime.threads, discount, runtime.mode)


def rows_for(game: AnyGame, count: int) -> int:
    """An env with several agents or sub-envs fills several rows, so a batch cannot have every size."""
    return game.rows_for(count) if isinstance(game, PythonGame) else count


def rows_for_episodes(game: AnyGame, episodes: int, wanted: int | None) -> int:
    """How many rows to play some episodes in."""
    if isinstance(game, PythonGame):
        return min(wanted or _MOST_ENVS, episodes * game.rows_per_episode)
    return min(wanted or max(64, min(_MOST_GAMES, _MOST_BATCH_BYTES // bytes_per_game(game))), episodes)


def bytes_per_game(game: AnyGame) -> int:
    """Roughly, with a player's outputs, and without what a Python env holds."""
    state = dtype_of(game.state).itemsize if isinstance(game, Game) else 0
    return state + 8 * game.observation_layout.size + 9 * game.action_layout.width + 256
