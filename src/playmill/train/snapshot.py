"""A trainer's whole state as a checkpoint, and back, so that a resumed run ends as an unbroken one does."""

import hashlib
import logging
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.basics.settings import plain_values
from playmill.envs.opening import AnyGame
from playmill.errors import InputError
from playmill.kit.game import Game
from playmill.kit.records import dtype_of
from playmill.policy.learner import AdamState
from playmill.runs.checkpoint import Checkpoint, under, with_prefix
from playmill.runs.stored_game import StoredGame
from playmill.train.advantages import RewardScale
from playmill.train.ppo import Trainer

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
    longest_episode: int = 0  # in steps, of those that training saw end


def capture(trainer: Trainer, game: StoredGame, bookmarks: Bookmarks) -> Checkpoint:
    adam, scale, curriculum = trainer.learner.adam_state(), trainer.reward_scale, trainer.curriculum
    values = {
        "settings": plain_values(trainer.config),
        "steps": trainer.steps,
        "iterations": trainer.iterations,
        "seconds": trainer.seconds,
        "threads": trainer.runtime.threads,
        "ranks": trainer.team.size,
        "adam_steps": adam.steps,
        "return_log_size": scale.log_size,
        "return_weight": scale.weight,
        "state_layout": _state_layout(trainer.batch.game),
        "curriculum": curriculum and curriculum.to_json(),
        **asdict(bookmarks),
    }
    tensors = {
        **with_prefix("adam_means", adam.means),
        **with_prefix("adam_squares", adam.squares),
        **with_prefix("games", _trimmed({k: trainer.of_all_games(v) for k, v in trainer.batch.live_arrays().items()})),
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
    episodes then start afresh.
    """
    values, tensors, game = checkpoint.training, checkpoint.training_tensors, trainer.batch.game
    try:
        trainer.iterations, trainer.steps = int(values["iterations"]), int(values["steps"])
        trainer.seconds = float(values["seconds"])
        adam = AdamState(int(values["adam_steps"]), under("adam_means", tensors), under("adam_squares", tensors))
        trainer.learner.restore_adam(adam)
        running = tensors["running_returns"].reshape(trainer.config.num_envs)[trainer.own]
        trainer.reward_scale = RewardScale(running, float(values["return_log_size"]), float(values["return_weight"]))
        if trainer.curiosity:
            trainer.curiosity.visits[:] = tensors["action_visits"]
        layout, stored = _state_layout(game), values.get("curriculum")
        same_stages = not trainer.curriculum or (
            stored and trainer.curriculum.restore(stored, under("curriculum", tensors))
        )
        if not same_stages:
            _log.warning("The game's stages have changed since the checkpoint, so the curriculum starts afresh.")
        trainer.deal_stages()
        same_states = layout and (values["state_layout"], checkpoint.game.version) == (layout, game.version)
        if same_game and same_stages and same_states:
            games = {name: rows[trainer.own] for name, rows in under("games", tensors).items()}
            if trainer.focus:
                trainer.focus.record[:], trainer.focus.playing[:] = tensors["case_record"], tensors["cases_in_play"]
            missing = trainer.batch.board.states.shape[1] - games["states"].shape[1]
            trainer.batch.restore(games | {"states": np.pad(games["states"], ((0, 0), (0, missing)))})
        else:
            _log.warning(_GAME_CHANGED if layout else _ENVS_NOT_STORED)
            running[:] = 0
            trainer.restart_games()
        best = values["best_rank"]
        return Bookmarks(
            metrics_bytes=int(values["metrics_bytes"]),
            best_rank=None if best is None else (float(best[0]), float(best[1])),
            longest_episode=int(values.get("longest_episode", 0)),  # format 1 has none
        )
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"The checkpoint cannot be resumed: its training state is incomplete ({error!r}).") from None


def stage_in_play(checkpoint: Checkpoint) -> int | None:
    """The stage that the run had reached, if it has a curriculum."""
    stored = checkpoint.training.get("curriculum")
    return stored["passed"] if isinstance(stored, dict) and isinstance(stored.get("passed"), int) else None


def _state_layout(game: AnyGame) -> str | None:
    """Tells whether stored states are still those of the game. It must not depend on NumPy's version."""
    if not isinstance(game, Game):
        return None

    def describe(dtype: np.dtype[Any]) -> str:
        if dtype.shape:
            return f"{describe(dtype.base)}{list(dtype.shape)}"
        return f"({' '.join(f'{name}:{describe(dtype[name])}' for name in dtype.names)})" if dtype.names else dtype.str

    return hashlib.sha256(f"{describe(dtype_of(game.state))} {' '.join(game.rewards)}".encode()).hexdigest()
