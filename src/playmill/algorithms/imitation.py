"""A warm start: raising the likelihood of demonstrated actions, with the learner that PPO then uses."""

import logging
from typing import Any

import numpy as np

from playmill.algorithms.minibatches import minibatches
from playmill.backends.learner import Objective, allocate_rollout
from playmill.envs.demonstrations import DemonstrationReplayer, Demonstrations
from playmill.envs.simulator import Simulator
from playmill.envs.vec_env import VecEnv
from playmill.kit.game import ONGOING, SUCCESS
from playmill.kit.record_types import as_numpy
from playmill.nn.action_scale import ActionScale
from playmill.nn.architecture import LOG_STD
from playmill.nn.encoder import StatisticsUpdater
from playmill.nn.model import Model
from playmill.training.config import Config
from playmill.training.setup import make_learner
from playmill.utils.distributed import ProcessGroup
from playmill.utils.seeding import Purpose, generator

_log = logging.getLogger("playmill")


class _Recital(VecEnv):
    """It plays the demonstrations whatever the policy chooses, and notes their actions and masks."""

    def __init__(self, inner: Simulator, shown: Demonstrations, scale: ActionScale, rng: np.random.Generator) -> None:
        super().__init__(inner.spec, inner.vec_buffers, inner.threads)
        self._scale = scale
        self._replayer, self._rng, self._shown = DemonstrationReplayer(inner, shown), rng, shown
        self.notes: list[tuple[Any, ...]] = []
        rows = np.arange(self.num_envs)
        self._replayer.assign(rows, rng.integers(len(shown.lengths), size=self.num_envs))
        self._replayer.advance_to(rows, rng.integers(shown.lengths[self._replayer.assigned]))
        self._note()

    def step_async(self, part: int) -> None:
        replayer, shown = self._replayer, self._shown
        wanted = replayer.positions + np.maximum(self.spec.frame_skip // shown.holds[replayer.assigned], 1)
        ended = wanted >= shown.lengths[replayer.assigned]
        replayer.assign(np.flatnonzero(ended), self._rng.integers(len(shown.lengths), size=ended.sum()))
        self.outcomes[:] = ONGOING
        replayer.advance_to(slice(None), wanted * ~ended)
        self.outcomes[ended], self.agent_memory[ended] = SUCCESS, 0
        self._note()

    def _note(self) -> None:
        """A game may show what its masks forbid, as people's replays do. Such a step teaches nothing."""
        slots, is_legal = as_numpy(self.spec.action_layout.slots), self._replayer.is_legal[:, None]
        samples = self.actions.astype(np.float64)
        is_real = slots["real_index"] >= 0
        samples[:, is_real] = self._scale.samples(self.real_actions[:, is_real])
        self.notes.append((np.where(is_legal, samples, 0), self.masks | ~is_legal, is_legal[:, 0].copy()))

    def _unused(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("a recital only steps")

    reset = play_episodes = take_totals = _unused


def imitate(model: Model, inner: Simulator, shown: Demonstrations, config: Config, group: ProcessGroup) -> None:
    """Change the model's weights and statistics. The batch must be reset afterwards.

    The spread of real actions stays as it was, so that PPO still explores.
    """
    rng, log_std = generator(config.seed, Purpose.DEMONSTRATIONS, 1, group.rank), model.weights[LOG_STD].copy()
    recital = _Recital(inner, shown, model.action_scale, rng)
    learner = make_learner(config, model, recital, rollout := allocate_rollout(recital, config.num_steps), group)
    statistics = StatisticsUpdater(model.encoder, inner.threads, model.fields.pooled, group)
    objective = Objective(config.clip_coef, None, vf_coef=0.0, ent_coef=0.0, imitates=True)
    span, losses = config.memory_span if config.memory != "none" else None, list[list[Any]]()
    for update in range(-(-config.imitation_steps // config.rollout_size)):
        learner.collect()
        noted, recital.notes = recital.notes[:-1], recital.notes[-1:]
        rollout.samples[:], rollout.masks[:], rollout.advantages[:] = map(np.concatenate, zip(*noted, strict=True))
        learner.prepare(config.gamma, config.gae_lambda)
        for _ in range(config.update_epochs):
            losses.append([])
            for rows in minibatches(rollout, config.num_minibatches, span, rng, group):
                losses[-1].append(learner.backward(rows, objective)[0].policy_loss)
                learner.step(config.learning_rate, config.max_grad_norm, config.weight_decay)
        learner.finish_update(update)
        statistics.add(rollout.observations)
    model.weights = learner.weights() | {LOG_STD: log_std}
    first, last = (np.mean([float(each) for each in passed]) for passed in (losses[0], losses[-1]))
    _log.info(f"Imitation took the demonstrated actions' negative log-likelihood from {first:.3f} to {last:.3f}.")
