"""`WorldModelTrainer`, the trainer of a run whose PPO plays in a learned model, and which counts every real step."""

import itertools
import logging
import math
from typing import Any

import numpy as np

from playmill.algorithms.calibration.actions import guess_action_scale
from playmill.algorithms.calibration.observations import guess_origin
from playmill.algorithms.learning_rate import MIN_FACTOR
from playmill.algorithms.minibatches import MinibatchSampler
from playmill.algorithms.ppo import PPO
from playmill.algorithms.statistics import RolloutStatistics
from playmill.algorithms.world_model.fitting import ModelFitter
from playmill.algorithms.world_model.mbpo import MBPO
from playmill.algorithms.world_model.real_play import RealPlay
from playmill.algorithms.world_model.simulator import LearnedVecEnv
from playmill.algorithms.world_model.stored import store_world_model, stored_world_model
from playmill.backends.learner import allocate_rollout
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.evaluation.result import Evaluation
from playmill.runs.checkpoint import Checkpoint, Tensors
from playmill.runs.folder import RunFolder
from playmill.runs.real_steps import REAL_STEPS_FILE, RealSteps, RealStepsWriter, read_real_steps
from playmill.training.episode_metrics import take_episode_metrics
from playmill.training.init_from import InitialPolicy
from playmill.training.setup import fused_arithmetic, make_learner
from playmill.training.trainer import Trainer
from playmill.utils.deadline import Deadline
from playmill.utils.formatting import plural

_REAL_PLAY_SHARE = 0.01  # of a time limit, after which an iteration's real play is cut short
_MIN_EVALUATION_EPISODES = 5

_log = logging.getLogger("playmill")


class WorldModelTrainer(Trainer):
    """`envs` and `rollout` are the real ones, and `ppo` and `learner` work on imagined ones."""

    def _training_spec(self) -> EnvSpec:
        return self.spec.for_training().with_terminal_observations()

    def _build_ppo(self) -> None:
        if self.group.world_size > 1:
            raise InputError("A run with a world model has one process. Start it without torchrun.")
        config = self.config.for_ppo
        threads = self.runtime.threads
        arithmetic = fused_arithmetic(config)
        imagined_envs = LearnedVecEnv(self.spec, config.num_envs, threads, arithmetic)
        imagined_rollout = allocate_rollout(imagined_envs, config.num_steps)
        self.learner = make_learner(config, self.model, imagined_envs, imagined_rollout, self.group)
        self.curiosity = None
        self.ppo = PPO(
            config=config,
            envs=imagined_envs,
            rollout=imagined_rollout,
            learner=self.learner,
            minibatch_sampler=MinibatchSampler(config, False, threads, self.group),
            statistics=RolloutStatistics(self.model, config.num_envs, threads, self.group),
        )

        self.real_play = RealPlay(self.envs, self.config.num_steps)
        self.real_play.steps = self.spec.take_trial_steps()
        self.rollout = self.real_play.rollout
        self.envs.deadline = Deadline(self.interrupted)
        fitter = ModelFitter(self.real_play.layout, self.config, threads, arithmetic, self._deadline)
        self.mbpo = MBPO(self.model, self.real_play, fitter, imagined_envs, self.ppo)
        self._writer: RealStepsWriter | None = None

    def guess_scales(self) -> None:
        """Set what stored steps depend on, without a step. Call this before a new run's first checkpoint."""
        guess_action_scale(self.model)
        guess_origin(self.model, self.envs)
        if self.model.origin:
            self.reset_envs()

    def calibrate(self) -> None:
        """Prepare a new model. Its scales of observations and rewards will come from the first iteration's steps."""
        if self.config.init_from is None:
            self.mbpo.is_untrained = True
        else:
            self.ppo.statistics.keep_reward_scale()
            self.ppo.learning_rate.factor = MIN_FACTOR

    def reset_envs(self) -> None:
        self.real_play.reset(self.config.seed)

    def iterate(self) -> dict[str, float]:
        seconds_before = self.seconds
        seconds_left = self._max_seconds - self.seconds
        self._deadline.set_seconds_left(seconds_left)
        self.envs.deadline.set_seconds_left(min(seconds_left, _REAL_PLAY_SHARE * self._max_seconds))
        with self._timed():
            metrics = self.mbpo.iterate(self.config, self.iterations, self.steps, self.seconds)
            self._check_divergence(metrics["losses/grad_norm"])
            if self._writer is not None:
                self._writer.sync()
        new_steps = self.real_play.steps - self.steps
        self.steps = self.real_play.steps
        self.iterations += 1
        self.model.masked = self.envs.mask_source is not None
        if self.spec.max_steps is None:
            self.model.longest_episode = max(self.model.longest_episode, self.real_play.longest_episode)
        return {
            "seconds": self.seconds,
            **take_episode_metrics(self.envs, slice(None), self._reward_weights, self.group),
            **metrics,
            "time/steps_per_second": new_steps / (self.seconds - seconds_before),
        }

    # Evaluations take real steps too

    def count_evaluation(self, evaluation: Evaluation) -> None:
        self.real_play.steps += round(evaluation.episodes * evaluation.length.mean / self.spec.frame_skip)
        self.steps = self.real_play.steps

    def episodes_in_time(self, episodes: int) -> int:
        step_seconds = self.real_play.step_seconds
        if self.config.eval_seconds is None or not step_seconds:
            return episodes
        length = self.real_play.longest_episode or self.spec.max_steps or len(self.real_play.rows)
        affordable = math.floor(self.config.eval_seconds / (step_seconds * length / self.spec.frame_skip))
        return min(episodes, max(affordable, _MIN_EVALUATION_EPISODES))

    # What the run's folder holds

    def inherit(self, initial: InitialPolicy, is_same_game: bool) -> RealSteps | None:
        """Start from the world model of the policy that `init_from` names, and return the real steps of its run."""
        if initial.run is None or not (initial.run / REAL_STEPS_FILE).exists():
            return None
        if not is_same_game:
            _log.warning("The real steps of init-from's run are from another game, or other settings, so are not used.")
            return None
        self.restore_world_model(initial.checkpoint)
        return read_real_steps(initial.run / REAL_STEPS_FILE, self.spec)

    def store_steps_in(self, folder: RunFolder, inherited: RealSteps | None = None) -> RealStepsWriter:
        """Take up the real steps in a run's folder, or else start it with `inherited`, and add all later ones to it.

        The caller closes the returned writer.
        """
        path = folder.path / REAL_STEPS_FILE
        steps = np.zeros(0, self.real_play.dtype)
        if path.exists():
            steps = read_real_steps(path, self.spec)
        elif inherited is not None:
            steps = inherited.copy()
            steps["steps"] = 0
            _log.warning(f"The model also learns from the {plural(len(steps), 'real step')} of init-from's run.")
        self.real_play.add(steps)
        self.real_play.steps = max(self.real_play.steps, self.steps, int(steps["steps"].max(initial=0)))
        if path.exists():
            self.reset_envs()
        with folder.writing():
            writer = RealStepsWriter(path, self.spec, steps)

        def append(new_steps: RealSteps) -> None:
            with folder.writing():
                writer.append(new_steps)

        self._writer = writer
        self.real_play.on_steps = append
        return writer

    def capture_world_model(self) -> tuple[dict[str, Any], Tensors]:
        return ({}, {}) if self.mbpo.world_model is None else store_world_model(self.mbpo.world_model)

    def restore_world_model(self, checkpoint: Checkpoint) -> None:
        self.mbpo.world_model = stored_world_model(checkpoint, self.spec)


def set_real_steps_aside(folder: RunFolder) -> None:
    """Rename the real steps of a run whose game has changed, so that no model of the new game learns from them."""
    path = folder.path / REAL_STEPS_FILE
    if not path.exists():
        return
    names = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(1))
    new_path = next(name for name in names if not name.exists())
    with folder.writing():
        path.rename(new_path)
    _log.warning(f"The real steps of the earlier game are no longer learned from. They are kept in {new_path}.")
