"""A trainer's whole state as a checkpoint, and back, so that a resumed run ends as an unbroken one does."""

import hashlib
import logging
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.gae import RewardScale
from playmill.algorithms.ppo import Trainer
from playmill.backends.learner import AdamState
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.runs.checkpoint import Checkpoint, Tensors, under, with_prefix
from playmill.runs.stored_game import StoredGame
from playmill.utils.settings import plain_values

_GAME_CHANGED = "The game has changed since the checkpoint, so its unfinished episodes start afresh."
_ENVS_NOT_STORED = (
    "A checkpoint cannot hold the state of a Python env, so its unfinished episodes and its random streams start "
    "afresh. Everything else is restored."
)

_log = logging.getLogger("playmill")


@dataclass
class Bookmarks:
    """How far the run's folder had got."""

    metrics_bytes: int = 0
    best_rank: tuple[float, float] | None = None


def capture(trainer: Trainer, game: StoredGame, bookmarks: Bookmarks) -> Checkpoint:
    adam, scale, curriculum = trainer.learner.adam_state(), trainer.reward_scale, trainer.curriculum
    values = {
        "settings": plain_values(trainer.config),
        "steps": trainer.steps,
        "iterations": trainer.iterations,
        "seconds": trainer.seconds,
        "threads": trainer.runtime.threads,
        "ranks": trainer.group.world_size,
        "adam_steps": adam.steps,
        "return_log_size": scale.log_size,
        "return_weight": scale.weight,
        "state_layout": _state_layout(trainer.envs.spec),
        "curriculum": curriculum and curriculum.to_json(),
        **asdict(bookmarks),
    }
    env_arrays = trainer.envs.state_arrays() if isinstance(trainer.envs, Simulator) else {}
    tensors = {
        **with_prefix("adam_means", adam.means),
        **with_prefix("adam_squares", adam.squares),
        **with_prefix("games", _trimmed({k: trainer.of_all_games(v) for k, v in env_arrays.items()})),
        **with_prefix("curriculum", curriculum.arrays() if curriculum else {}),
        **({"action_visits": trainer.curiosity.visits} if trainer.curiosity else {}),
        **({"case_record": trainer.focus.record, "cases_in_play": trainer.focus.playing} if trainer.focus else {}),
        "running_returns": trainer.of_all_games(scale.running),
    }
    return Checkpoint(game, trainer.current_model(), values, tensors)


def _trimmed(games: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """A large state is often mostly room that no game uses."""
    if "states" in games:
        used = np.flatnonzero(games["states"].any(axis=0)).max(initial=0) + 1
        games["states"] = np.ascontiguousarray(games["states"][:, :used])
    return games


def restore(trainer: Trainer, checkpoint: Checkpoint, *, same_game: bool = True) -> Bookmarks:
    """Continue a trainer that was made from the checkpoint's model and settings.

    Pass `same_game=False` if the game, its settings or its source differ from the stored ones. The unfinished
    episodes then start afresh. Anybody may have written the checkpoint, so its arrays are checked before use.
    """
    values, tensors, envs = checkpoint.training, checkpoint.training_tensors, trainer.envs
    try:
        trainer.iterations, trainer.steps = int(values["iterations"]), int(values["steps"])
        trainer.seconds = float(values["seconds"])
        _restore_adam(trainer, int(values["adam_steps"]), tensors)
        running = _array(tensors, "running_returns", like=np.zeros(trainer.config.num_envs))[trainer.own]
        trainer.reward_scale = RewardScale(running, float(values["return_log_size"]), float(values["return_weight"]))
        if trainer.curiosity:
            trainer.curiosity.visits[:] = _array(tensors, "action_visits", like=trainer.curiosity.visits, low=0)
        same_stages = _restore_curriculum(trainer, values.get("curriculum"), under("curriculum", tensors))
        trainer.deal_stages()
        layout = _state_layout(envs.spec)
        same_states = (values["state_layout"], checkpoint.game.version) == (layout, envs.spec.version)
        if isinstance(envs, Simulator) and same_game and same_stages and same_states:
            _restore_episodes(trainer, envs, tensors)
        else:
            _log.warning(_GAME_CHANGED if layout else _ENVS_NOT_STORED)
            running[:] = 0
            trainer.restart_games()
        best = values["best_rank"]
        return Bookmarks(int(values["metrics_bytes"]), None if best is None else (float(best[0]), float(best[1])))
    except (KeyError, IndexError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"The checkpoint cannot be resumed: its training state is incomplete or damaged ({error!r})."
        ) from None


def _array(tensors: Tensors, name: str, like: NDArray[Any], low: float = -np.inf, high: float = np.inf) -> NDArray[Any]:
    """A stored array that has the type and shape of `like`, and finite values from `low` to `high`."""
    array = tensors[name]
    if (array.dtype, array.shape) != (like.dtype, like.shape):
        raise ValueError(f"{name} has the wrong type or shape")
    if not (np.isfinite(array) & (low <= array) & (array <= high)).all():
        raise ValueError(f"{name} holds a value out of range")
    return array


def _restore_adam(trainer: Trainer, steps: int, tensors: Tensors) -> None:
    """The optimisers' kernels take each moment to be as large as its weight."""
    means, squares = under("adam_means", tensors), under("adam_squares", tensors)
    for name in means.keys() | squares.keys():
        _array(means, name, like=trainer.model.weights[name])
        _array(squares, name, like=trainer.model.weights[name], low=0)
    trainer.learner.restore_adam(AdamState(steps, means, squares))


def _restore_curriculum(trainer: Trainer, stored: Any, arrays: Tensors) -> bool:
    """Returns whether the run's stages, if it has any, are still those that were stored."""
    curriculum = trainer.curriculum
    if curriculum is None:
        return True
    fresh = curriculum.arrays()
    if not (stored and curriculum.restore(stored, arrays)):
        _log.warning("The game's stages have changed since the checkpoint, so the curriculum starts afresh.")
        return False
    _array(arrays, "clock", like=fresh["clock"], low=0)
    _array(arrays, "tickets", like=fresh["tickets"], low=0)
    _array(arrays, "stages", like=fresh["stages"], low=-1, high=len(curriculum.stages) - 1)
    return True


def _restore_episodes(trainer: Trainer, envs: Simulator, tensors: Tensors) -> None:
    focus = trainer.focus
    if focus:
        focus.record[:] = _array(tensors, "case_record", like=focus.record, low=0)
        focus.playing[:] = _array(tensors, "cases_in_play", like=focus.playing, low=-1, high=envs.spec.cases - 1)
    games = {name: rows[trainer.own] for name, rows in under("games", tensors).items()}
    missing = envs.state_arrays()["states"].shape[1] - games["states"].shape[1]
    envs.restore_untrusted(games | {"states": np.pad(games["states"], ((0, 0), (0, missing)))})


def stage_in_play(checkpoint: Checkpoint) -> int | None:
    """The stage that the run had reached, if it has a curriculum."""
    stored = checkpoint.training.get("curriculum")
    return stored["passed"] if isinstance(stored, dict) and isinstance(stored.get("passed"), int) else None


def _state_layout(game: EnvSpec) -> str | None:
    """Tells whether stored states are still those of the game. It must not depend on NumPy's version."""
    if game.state_dtype is None:
        return None

    def describe(dtype: np.dtype[Any]) -> str:
        if dtype.shape:
            return f"{describe(dtype.base)}{list(dtype.shape)}"
        return f"({' '.join(f'{name}:{describe(dtype[name])}' for name in dtype.names)})" if dtype.names else dtype.str

    return hashlib.sha256(f"{describe(game.state_dtype)} {' '.join(game.rewards)}".encode()).hexdigest()
