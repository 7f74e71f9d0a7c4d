"""Capture and restore a trainer's whole state, so that a resumed run gives the same result as an uninterrupted one."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.learning_rate import MIN_FACTOR
from playmill.algorithms.start_states.episode_queue import IGNORED
from playmill.algorithms.start_states.level_replay import UNKNOWN_CASE
from playmill.backends.learner import AdamState
from playmill.envs.simulator import Simulator
from playmill.errors import InputError
from playmill.evaluation.ratings import PairResult
from playmill.runs.checkpoint import Checkpoint, Tensors, add_prefix, strip_prefix
from playmill.runs.stored_game import StoredGame
from playmill.training.state_layout import restore_states, state_layout, stored_dtype
from playmill.training.trainer import Trainer
from playmill.training.world_model_trainer import WorldModelTrainer
from playmill.utils.settings import plain_values

_GAME_CHANGED = "The game has changed since the checkpoint, so its unfinished episodes start afresh."
_ENVS_NOT_STORED = (
    "A checkpoint cannot hold the state of a Python env, so its unfinished episodes and its random streams start "
    "afresh. Everything else is restored."
)

_log = logging.getLogger("playmill")


@dataclass
class FolderState:
    """What rank 0 knew of a run, besides its trainer, when it saved a checkpoint. That stores the fields by name."""

    metrics_bytes: int = 0  # the length of metrics.jsonl
    best_rank: tuple[float, float] | None = None  # `Evaluation.rank` of the best checkpoint
    next_target_check: int = 0  # in steps
    reached_target: bool = False
    changed_settings: list[str] = field(default_factory=list)  # by callbacks and schedules
    scheduled_settings: list[str] = field(default_factory=list)  # those that the user gave as functions
    init_from: Any = None  # `InitialPolicy.record`
    rating_games: list[list[Any]] = field(default_factory=list)  # two players' steps, and then their `PairResult`


def capture(trainer: Trainer, game: StoredGame, folder_state: FolderState) -> Checkpoint:
    """Return a checkpoint of a trainer between two iterations. All ranks must call it together."""
    adam = trainer.learner.adam_state()
    reward_estimator = trainer.ppo.statistics.reward_estimator
    values = {
        "settings": plain_values(trainer.config),
        "steps": trainer.steps,
        "iterations": trainer.iterations,
        "seconds": trainer.seconds,
        "threads": trainer.runtime.threads,
        "ranks": trainer.group.world_size,
        "adam_steps": adam.step_count,
        "learning_rate_factor": trainer.ppo.learning_rate.factor,
        "return_log_size": reward_estimator.log_size,
        "return_weight": reward_estimator.weight,
        "state_layout": state_layout(trainer.envs.spec),
        "curriculum": trainer.curriculum.to_json() if trainer.curriculum else None,
        **asdict(folder_state),
    }
    tensors = {
        **add_prefix("adam_means", adam.exp_avg),
        **add_prefix("adam_squares", adam.exp_avg_sq),
        **add_prefix("games", _env_arrays(trainer)),
        "running_returns": trainer.all_gather_envs(reward_estimator.running_returns),
    }
    if trainer.seats:
        seat_values, seat_tensors = trainer.seats.capture()
        values |= seat_values
        tensors |= seat_tensors
        if trainer.envs.agent_memory.size:
            tensors["own_memory"] = trainer.all_gather_envs(trainer.envs.agent_memory)
    if isinstance(trainer, WorldModelTrainer):
        model_values, model_tensors = trainer.capture_world_model()
        values |= model_values
        tensors |= model_tensors
    if trainer.curriculum:
        tensors |= add_prefix("curriculum", trainer.curriculum.arrays())
    if trainer.ppo.relative_values:
        relative_values = trainer.ppo.relative_values
        tensors["return_sums"] = np.array([relative_values.reward_sum, relative_values.num_episodes])
    if trainer.curiosity:
        tensors["action_visits"] = trainer.curiosity.visits
    if trainer.level_replay:  # a "case" is one of the game's numbered levels
        tensors["case_record"] = trainer.level_replay.counts
        tensors["cases_in_play"] = trainer.level_replay.current_cases
    return Checkpoint(game, trainer.current_model(), values, tensors)


def _env_arrays(trainer: Trainer) -> dict[str, NDArray[Any]]:
    """Return the state of all ranks' envs. A large state is often mostly unused, so its trailing zeros are dropped."""
    if not isinstance(trainer.game_envs, Simulator):
        return {}
    arrays = {name: trainer.all_gather_envs(rows) for name, rows in trainer.game_envs.state_arrays().items()}
    used = np.flatnonzero(arrays["states"].any(axis=0)).max(initial=0) + 1
    arrays["states"] = np.ascontiguousarray(arrays["states"][:, :used])
    return arrays


def restore(trainer: Trainer, checkpoint: Checkpoint, *, same_game: bool = True) -> FolderState:
    """Load a checkpoint into a trainer that was made from its model and settings.

    Pass `same_game=False` if the game, its settings or its source differ from the stored ones. The unfinished
    episodes then start afresh. Anybody may have written the checkpoint, so its arrays are checked before use.
    """
    values = checkpoint.training
    tensors = checkpoint.training_tensors
    envs = trainer.game_envs
    try:
        trainer.iterations = int(values["iterations"])
        trainer.steps = int(values["steps"])
        trainer.seconds = float(values["seconds"])
        _restore_adam(trainer, int(values["adam_steps"]), tensors)
        _restore_learning_rate(trainer, float(values["learning_rate_factor"]))
        _restore_reward_scale(trainer, values, tensors)
        if trainer.curiosity:
            trainer.curiosity.visits[:] = _checked(tensors, "action_visits", like=trainer.curiosity.visits, low=0)
        if trainer.ppo.relative_values:
            reward_sum, num_episodes = _checked(tensors, "return_sums", like=np.zeros(2)).tolist()
            trainer.ppo.relative_values.reward_sum = reward_sum
            trainer.ppo.relative_values.num_episodes = abs(num_episodes)
        if trainer.seats:
            trainer.seats.restore(values, tensors)
        if isinstance(trainer, WorldModelTrainer) and same_game:
            trainer.restore_world_model(checkpoint)
        same_stages = _restore_curriculum(trainer, values.get("curriculum"), strip_prefix("curriculum", tensors))

        dtype = stored_dtype(envs.spec, values["state_layout"])
        is_unchanged = same_game and same_stages and checkpoint.game.version == envs.spec.version
        if isinstance(envs, Simulator) and is_unchanged and dtype is not None:
            _restore_episodes(trainer, envs, tensors, dtype)
        else:
            _log.warning(_ENVS_NOT_STORED if envs.spec.state_dtype is None else _GAME_CHANGED)
            trainer.reset_envs()

        envs.take_totals()  # of any games that ended in a random opening
        best = values["best_rank"]
        return FolderState(
            metrics_bytes=int(values["metrics_bytes"]),
            best_rank=None if best is None else (float(best[0]), float(best[1])),
            next_target_check=int(values["next_target_check"]),
            changed_settings=list(map(str, values["changed_settings"])),
            init_from=values["init_from"],
            rating_games=_checked_rating_games(values["rating_games"]) if same_game else [],
        )
    except (KeyError, IndexError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InputError(
            f"The checkpoint cannot be resumed: its training state is incomplete or damaged ({error!r})."
        ) from None


def stored_stage(checkpoint: Checkpoint) -> int | None:
    """Return the number of stages that a checkpoint's run had passed, or None if it has no curriculum."""
    stored = checkpoint.training.get("curriculum")
    return stored["passed"] if isinstance(stored, dict) and isinstance(stored.get("passed"), int) else None


def _checked(
    tensors: Tensors, name: str, like: NDArray[Any], low: float = -np.inf, high: float = np.inf
) -> NDArray[Any]:
    """Return a stored array, if it has the type and shape of `like` and finite values from `low` to `high`."""
    array = tensors[name]
    if array.dtype != like.dtype or array.shape != like.shape:
        raise ValueError(f"{name} has the wrong type or shape")
    if not (np.isfinite(array) & (low <= array) & (array <= high)).all():
        raise ValueError(f"{name} holds a value out of range")
    return array


def _checked_rating_games(games: Any) -> list[list[Any]]:
    checked: list[list[Any]] = [[int(first), int(second), *map(float, result)] for first, second, *result in games]
    if not np.isfinite(checked).all() or any(PairResult(*result).seeds < 1 for _, _, *result in checked):
        raise ValueError("the results of its rating games are not valid")
    rated = {0}  # random play
    for first, second, *_ in checked:
        if second not in rated or first <= second:
            raise ValueError("its rating games do not link each policy to random play")
        rated.add(first)
    return checked


def _restore_adam(trainer: Trainer, steps: int, tensors: Tensors) -> None:
    means = strip_prefix("adam_means", tensors)
    squares = strip_prefix("adam_squares", tensors)
    for name in means.keys() | squares.keys():  # the optimisers' kernels trust each moment to fit its weight
        _checked(means, name, like=trainer.model.weights[name])
        _checked(squares, name, like=trainer.model.weights[name], low=0)
    trainer.learner.set_adam_state(AdamState(steps, means, squares))


def _restore_learning_rate(trainer: Trainer, factor: float) -> None:
    if not MIN_FACTOR <= factor <= 1:
        raise ValueError("the learning rate's factor is out of range")
    trainer.ppo.learning_rate.factor = factor


def _restore_reward_scale(trainer: Trainer, values: Mapping[str, Any], tensors: Tensors) -> None:
    estimator = trainer.ppo.statistics.reward_estimator
    running_returns = _checked(tensors, "running_returns", like=np.zeros(trainer.config.for_ppo.num_envs))
    estimator.running_returns[:] = running_returns[trainer.local] if trainer.group.world_size > 1 else running_returns
    estimator.log_size = float(values["return_log_size"])
    estimator.weight = float(values["return_weight"])


def _restore_curriculum(trainer: Trainer, stored: Any, arrays: Tensors) -> bool:
    """Restore the curriculum, if there is one. Return False if the game's stages are no longer the stored ones."""
    curriculum = trainer.curriculum
    if curriculum is None:
        return True
    fresh = curriculum.arrays()
    if not (stored and curriculum.restore(stored, arrays)):
        _log.warning("The game's stages have changed since the checkpoint, so the curriculum starts afresh.")
        return False
    _checked(arrays, "clock", like=fresh["clock"], low=0)
    _checked(arrays, "tickets", like=fresh["tickets"], low=0)
    _checked(arrays, "stages", like=fresh["stages"], low=IGNORED, high=len(curriculum.stages) - 1)
    return True


def _restore_episodes(trainer: Trainer, envs: Simulator, tensors: Tensors, dtype: np.dtype[Any]) -> None:
    replay = trainer.level_replay
    if replay:
        replay.counts[:] = _checked(tensors, "case_record", like=replay.counts, low=0)
        replay.current_cases[:] = _checked(
            tensors, "cases_in_play", like=replay.current_cases, low=UNKNOWN_CASE, high=envs.spec.cases - 1
        )
    arrays = {name: rows[trainer.local] for name, rows in strip_prefix("games", tensors).items()}
    arrays["states"] = restore_states(arrays["states"], dtype, envs.states.dtype)
    if dtype != envs.states.dtype:  # the game may also have gained reward channels
        arrays["earned"] = np.pad(arrays["earned"], ((0, 0), (0, len(envs.spec.rewards) - arrays["earned"].shape[1])))
    if trainer.seats and np.shape(arrays.get("memory", ())) != envs.agent_memory.shape:
        arrays["memory"] = np.zeros_like(envs.agent_memory)  # the run has a new opponent, or nobody has memory
    envs.restore_untrusted(arrays)
    own_memory = trainer.envs.agent_memory
    if trainer.seats and own_memory.size:
        like = np.zeros((trainer.config.num_envs, own_memory.shape[1]), np.float32)
        own_memory[:] = _checked(tensors, "own_memory", like=like)[trainer.local]
