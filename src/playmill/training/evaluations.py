"""The evaluations of a run: those that check its progress, and the one at its end."""

import logging

from playmill.algorithms.ppo import Trainer
from playmill.evaluation.evaluate import Evaluation, evaluate_beside_baselines, evaluate_player
from playmill.evaluation.step_cap import find_cap, known_cap
from playmill.utils.seeding import Purpose

_PILOT_EPISODES = 64
_EPISODES_IF_STUCK = 256

_log = logging.getLogger("playmill")


def shares_envs(trainer: Trainer) -> bool:
    """Whether progress is checked on the training envs, as a Python env may allow no more copies than the run has."""
    return trainer.game.may_limit_copies


def check_progress(trainer: Trainer) -> Evaluation:
    """Evaluate the greedy policy on seeds of its own. If `shares_envs`, their episodes must be restarted after it."""
    game = trainer.game
    model = trainer.current_model()
    cap = known_cap(game, model)
    if shares_envs(trainer):
        trainer.envs.set_stages(game.last_stage)
    return evaluate_player(
        game,
        model,
        _affordable(trainer, trainer.config.eval_episodes, cap, in_training=True),
        trainer.config.seed,
        purpose=Purpose.PROGRESS_CHECK,
        max_steps=cap,
        runtime=trainer.runtime,
        envs=trainer.envs if shares_envs(trainer) else None,
    )


def final_evaluation(trainer: Trainer) -> Evaluation | None:
    """Evaluate the final policy beside its baselines. The training envs must be closed."""
    config = trainer.config
    if not config.final_episodes:
        return None
    model = trainer.current_model()
    cap = find_cap(trainer.game, model, trainer.runtime)
    episodes = _affordable(trainer, config.final_episodes, cap, in_training=False)
    if episodes < config.final_episodes:
        _log.warning(f"The greedy policy often fails to finish, so it plays only {episodes} episodes.")
    return evaluate_beside_baselines(trainer.game, model, episodes, config.seed, max_steps=cap, runtime=trainer.runtime)


def _affordable(trainer: Trainer, episodes: int, cap: int, *, in_training: bool) -> int:
    """A policy that gets stuck costs the whole step cap an episode, so a pilot on other seeds looks for that."""
    if episodes <= _EPISODES_IF_STUCK or trainer.game.max_steps is not None:
        return episodes
    pilot = evaluate_player(
        trainer.game,
        trainer.current_model(),
        _PILOT_EPISODES,
        trainer.config.seed,
        purpose=Purpose.CALIBRATION,
        max_steps=cap,
        runtime=trainer.runtime,
        envs=trainer.envs if in_training and shares_envs(trainer) else None,
    )
    return _EPISODES_IF_STUCK if pilot.capped > 1 else episodes


def evaluation_metrics(evaluation: Evaluation) -> dict[str, float]:
    estimates = {"return": evaluation.episode_return, "success": evaluation.success, "length": evaluation.length}
    metrics = {"eval/episodes": float(evaluation.episodes), "eval/capped": float(evaluation.capped)}
    for name, estimate in estimates.items():
        if estimate is not None:
            metrics |= {
                f"eval/{name}": estimate.mean,
                f"eval/{name}_low": estimate.low,
                f"eval/{name}_high": estimate.high,
            }
    return metrics
