"""The evaluations of a run: the periodic ones during training, and the final one."""

import logging

from playmill.agents.policy_agent import PolicyAgent
from playmill.agents.seating import Opponent
from playmill.envs.vec_env import VecEnv
from playmill.evaluation.evaluate import evaluate_agent, evaluate_with_baselines
from playmill.evaluation.result import Evaluation
from playmill.evaluation.step_cap import find_cap, known_cap
from playmill.training.trainer import Trainer
from playmill.utils.seeding import Purpose, derive_seeds

_PILOT_EPISODES = 64
_EPISODES_IF_STUCK = 256

_log = logging.getLogger("playmill")


def uses_training_envs(trainer: Trainer) -> bool:
    """Return whether periodic evaluations borrow the training envs, since the env may allow no further copies."""
    return trainer.spec.may_limit_copies


def periodic_evaluation(trainer: Trainer) -> Evaluation:
    """Evaluate the policy on seeds that training does not use. Reset any borrowed training envs afterwards."""
    cap = known_cap(trainer.spec, trainer.model)
    envs = _borrowed_envs(trainer)
    episodes = _affordable_episodes(trainer, trainer.episodes_in_time(trainer.config.eval_episodes), cap, envs)
    evaluation = _evaluate(trainer, episodes, trainer.config.seed, Purpose.PROGRESS_CHECK, cap, envs)
    trainer.count_evaluation(evaluation)
    return evaluation


def target_evaluation(trainer: Trainer, episodes: int, index: int) -> Evaluation:
    """Evaluate like `periodic_evaluation`, but on other episodes for each `index`."""
    seed = int(derive_seeds(trainer.config.seed, Purpose.TARGET_CHECK, 1, index)[0])
    cap = known_cap(trainer.spec, trainer.model)
    evaluation = _evaluate(trainer, episodes, seed, Purpose.TARGET_CHECK, cap, _borrowed_envs(trainer))
    trainer.count_evaluation(evaluation)
    return evaluation


def _borrowed_envs(trainer: Trainer) -> VecEnv | None:
    if not uses_training_envs(trainer):
        return None
    trainer.game_envs.set_stages(trainer.spec.last_stage)
    return trainer.game_envs


def _agent(trainer: Trainer) -> PolicyAgent:
    """Return the present policy. It is greedy, unless an opponent could exploit that."""
    return PolicyAgent(trainer.current_model(), sample=trainer.spec.needs_mixed_strategy)


def _opponent(trainer: Trainer) -> Opponent | None:
    return None if trainer.seats is None else trainer.seats.opponent


def _evaluate(
    trainer: Trainer, episodes: int, seed: int, purpose: Purpose, cap: int, envs: VecEnv | None
) -> Evaluation:
    return evaluate_agent(
        trainer.spec,
        _agent(trainer),
        episodes,
        seed,
        purpose=purpose,
        max_steps=cap,
        runtime=trainer.runtime,
        envs=envs,
        opponent=_opponent(trainer),
    )


def final_evaluation(trainer: Trainer) -> Evaluation | None:
    """Evaluate the final policy beside its baselines. The training envs must be closed."""
    config = trainer.config
    if not config.final_episodes:
        return None
    agent = _agent(trainer)
    cap = find_cap(trainer.spec, agent, trainer.runtime)
    wanted = trainer.episodes_in_time(config.final_episodes)
    if wanted < config.final_episodes:
        _log.warning(f"The env is slow, so the evaluation plays only {wanted} episodes. --final-episodes changes that.")
    episodes = _affordable_episodes(trainer, wanted, cap, envs=None)
    if episodes < wanted:
        _log.warning(f"The greedy policy often fails to finish, so it plays only {episodes} episodes.")
    return evaluate_with_baselines(
        trainer.spec, agent, episodes, config.seed, max_steps=cap, runtime=trainer.runtime, opponent=_opponent(trainer)
    )


def _affordable_episodes(trainer: Trainer, episodes: int, cap: int, envs: VecEnv | None) -> int:
    """Return `episodes`, or fewer if a pilot on other seeds shows that the policy often gets stuck.

    An episode that is stuck costs the whole step cap.
    """
    if episodes <= _EPISODES_IF_STUCK or trainer.spec.max_steps is not None:
        return episodes
    if trainer.config.world_model:  # a pilot would take real steps that nobody has asked for
        return episodes
    pilot = _evaluate(trainer, _PILOT_EPISODES, trainer.config.seed, Purpose.CALIBRATION, cap, envs)
    return _EPISODES_IF_STUCK if pilot.capped > 1 else episodes


def evaluation_metrics(evaluation: Evaluation) -> dict[str, float]:
    """Return the metrics under `eval/` that are logged for a periodic evaluation."""
    estimates = {"return": evaluation.episode_return, "success": evaluation.success, "length": evaluation.length}
    metrics = {"eval/episodes": float(evaluation.episodes), "eval/capped": float(evaluation.capped)}
    for name, estimate in estimates.items():
        if estimate is not None:
            metrics[f"eval/{name}"] = estimate.mean
            metrics[f"eval/{name}_low"] = estimate.low
            metrics[f"eval/{name}_high"] = estimate.high
    return metrics
