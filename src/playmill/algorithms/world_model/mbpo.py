"""Model-based policy optimisation (Janner and others, 2019), with PPO as the optimiser.

An iteration plays a few real steps, fits a world model to all real steps so far, and then runs many iterations of PPO
inside that model. Imagined episodes are short and start from real states, so the model's errors have few steps in
which to add up, and the critic stands for the rest.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from playmill.algorithms.calibration.critic import initialize_value_bias
from playmill.algorithms.ppo import PPO
from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.world_model.ensemble import WorldModel
from playmill.algorithms.world_model.fitting import ModelFitter
from playmill.algorithms.world_model.real_play import RealPlay
from playmill.algorithms.world_model.schedules import fitted_gamma, log_std_at, max_episode_steps, random_stretches
from playmill.algorithms.world_model.simulator import LearnedVecEnv
from playmill.algorithms.world_model.validation import compare_returns, prediction_errors
from playmill.kit.game import CUTOFF
from playmill.nn.model import Model
from playmill.nn.weights import LOG_STD
from playmill.utils.array_types import Float32Array
from playmill.utils.distributed import SINGLE_PROCESS
from playmill.utils.seeding import Purpose, derive_seeds, generator


@dataclass
class MBPO:
    """The algorithm.

    Attributes:
        ppo: It collects from `imagined_envs`, and its settings give their number and their horizon.
        world_model: The latest fit, or None before the first.
        is_untrained: Whether the policy's scales have yet to be fitted to the env.
    """

    policy: Model
    real_play: RealPlay
    fitter: ModelFitter
    imagined_envs: LearnedVecEnv
    ppo: PPO
    world_model: WorldModel | None = None
    is_untrained: bool = False

    def iterate(self, config: AlgorithmSettings, iteration: int, steps: int, seconds: float) -> dict[str, float]:
        """Run one iteration, after so many steps and seconds of training, and return its metrics."""
        rng = generator(config.seed, Purpose.WORLD_MODEL, iteration)
        real_play = self.real_play
        started = time.perf_counter()
        progress = config.progress(steps, seconds)

        def progress_now() -> float:
            return config.progress(real_play.steps, seconds + time.perf_counter() - started)

        # 1. Play for real.
        self.policy.weights = self.ppo.learner.weights()
        num_old_rows = len(real_play.rows)
        is_random = random_stretches(config, progress, rng) & self.policy.action.has_choices
        max_age = max_episode_steps(config, progress, real_play)
        if real_play.oldest_age >= max_age:
            real_play.reset(config.seed)
        real_play.collect(self.policy, is_random, config.total_timesteps, max_age)
        collected = time.perf_counter()

        # 2. Test the model on those steps while they are still new to it.
        metrics: dict[str, float] = {}
        rows = real_play.rows
        if self.world_model is not None and 0 < num_old_rows < len(rows):
            metrics |= prediction_errors(self.world_model, rows, num_old_rows, self.fitter.threads, rng)
            metrics |= compare_returns(self.world_model, self.policy, real_play, is_random, config.horizon, rng)

        # 3. Fit the model to all real steps.
        self.world_model = self.fitter.fit(rows, self.world_model, rng)
        self.imagined_envs.set_model(self.world_model, rows)
        fitted = time.perf_counter()

        # 4. Improve the policy inside the model.
        self.ppo.config = replace(config.for_ppo, gamma=fitted_gamma(config, real_play))
        if self.is_untrained:
            self._calibrate(config, rows[:, self.fitter.layout.observation])
        metrics |= self._improve_policy(config, iteration, progress, progress_now)
        improved = time.perf_counter()

        return metrics | {
            "model/real_steps": len(rows),
            "time/collect": collected - started,
            "time/fit": fitted - collected,
            "time/imagine": improved - fitted,
        }

    def _calibrate(self, config: AlgorithmSettings, observations: Float32Array) -> None:
        self.ppo.statistics.add_observations(np.ascontiguousarray(observations))
        self.imagined_envs.reset(derive_seeds(config.seed, Purpose.CALIBRATION, self.imagined_envs.num_envs))
        self.ppo.collect()
        initialize_value_bias(self.policy, self.ppo, SINGLE_PROCESS)
        self.is_untrained = False

    def _improve_policy(
        self, config: AlgorithmSettings, iteration: int, progress: float, progress_now: Callable[[], float]
    ) -> dict[str, float]:
        """Run PPO in the model, and return the means of its metrics."""
        envs = self.imagined_envs
        rollout = self.ppo.rollout
        count = math.ceil(config.imagined_steps / len(rollout.live))
        last_progress = max(config.progress(self.real_play.steps, 0.0), progress)
        first_log_std = self.policy.weights[LOG_STD].copy()
        measured = []
        for index in range(count):
            ppo_iteration = iteration * count + index
            envs.reset(derive_seeds(config.seed, Purpose.IMAGINED_EPISODES, envs.num_envs, ppo_iteration))
            inner_progress = progress + (last_progress - progress) * index / count
            measured.append(self.ppo.iterate(ppo_iteration, inner_progress))
            if len(first_log_std):
                log_std = log_std_at(config, progress_now(), first_log_std, progress)
                self.ppo.learner.set_weights(self.ppo.learner.weights() | {LOG_STD: log_std})
            measured[-1]["model/distrusted_share"] = float(np.mean(rollout.outcomes == CUTOFF))
            if self.fitter.deadline.is_overdue():
                break
        names = [name for name in measured[0] if not name.startswith("time/")]
        return {name: float(np.mean([each[name] for each in measured])) for name in names}
