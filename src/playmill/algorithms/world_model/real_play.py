"""`RealPlay`, which plays the policy in the real env, and keeps and counts every step."""

import math
import time
from collections.abc import Callable

import numpy as np

from playmill.algorithms.world_model.table import TableLayout
from playmill.backends.collector import collect_stepwise
from playmill.backends.inference import make_predictor, make_sampler
from playmill.backends.learner import allocate_rollout
from playmill.envs.vec_env import VecEnv
from playmill.kit.record_types import as_numpy
from playmill.nn.model import Model
from playmill.runs.real_steps import RealSteps, StepSizes, step_dtype
from playmill.utils.array_types import BoolArray, Float32Array
from playmill.utils.seeding import Purpose, derive_seeds


class RealPlay:
    """Collects real steps into a rollout and into the table.

    Attributes:
        rollout: The latest steps.
        ages: For each of its rows, the steps of the episode before that one.
        rows: All real steps, as the table.
        steps: The real steps that the run has taken, whether for the table or not.
        time_limit: The steps after which an episode is truncated, as far as is known, or else infinity.
        longest_episode: The length of the longest episode that has ended, in the game's own steps.
        step_seconds: The time of a step in the latest rollout, or 0 before the first.
        on_steps: Called with the records of each step, as soon as it has been taken.
    """

    def __init__(self, envs: VecEnv, num_steps: int) -> None:
        self.envs = envs
        self.layout = TableLayout(envs.spec)
        self.rollout = allocate_rollout(envs, num_steps)
        self.ages = np.zeros(len(self.rollout.live), np.int64)
        self.rows: Float32Array = np.zeros((0, self.layout.width), np.float32)
        self.steps = 0
        self.time_limit = (
            math.inf if envs.spec.max_steps is None else math.ceil(envs.spec.max_steps / envs.spec.frame_skip)
        )
        self.longest_episode = 0
        self.step_seconds = 0.0
        self.on_steps: Callable[[RealSteps], None] = lambda steps: None
        self.dtype = step_dtype(StepSizes.of(envs.spec))
        self._current_ages = np.zeros(envs.num_envs, np.int64)
        slots = as_numpy(envs.spec.action_layout.slots)
        self._is_real_slot = slots["real_index"] >= 0
        self._is_logit = np.repeat(~self._is_real_slot, slots["width"])  # for each of the policy's outputs

    def reset(self, seed: int) -> None:
        """Start new episodes. Their seeds depend on the steps, so those of a killed iteration do not come again."""
        self.envs.reset(derive_seeds(seed, Purpose.TRAINING, self.envs.num_envs, self.steps))
        self._current_ages[:] = 0

    def add(self, steps: RealSteps) -> None:
        """Add some steps to the table."""
        weights = self.envs.vec_buffers.reward_weights
        self.rows = np.concatenate([self.rows, self.layout.rows_of(steps, weights)])
        lengths = steps["age"][(steps["terminated"] | steps["truncated"]) != 0] + 1
        self.longest_episode = max(self.longest_episode, int(lengths.max(initial=0)) * self.envs.spec.frame_skip)
        limits = steps["age"][steps["truncated"] != 0] + 1
        if len(limits):
            self.time_limit = max(int(limits.max()), 0 if self.time_limit == math.inf else self.time_limit)

    @property
    def oldest_age(self) -> int:
        """The steps so far in the longest of the episodes that are under way."""
        return int(self._current_ages.max())

    def collect(self, policy: Model, is_random: BoolArray, total_timesteps: int | None, max_age: float) -> None:
        """Fill the rollout, or as much of it as `total_timesteps`, the deadline and the episodes' `max_age` allow.

        In the rollout's rows that `is_random` marks, discrete choices are uniform, and not the policy's.
        """
        envs = self.envs
        steps_left = (total_timesteps or math.inf) - self.steps
        if steps_left <= 0 and len(self.rows):  # a resumed run may have taken all its steps, and not learned from them
            self.rollout.live[:] = False
            return
        predictor = make_predictor(policy, envs.threads)
        sampler = make_sampler(policy, envs, greedy=False)
        taken: list[RealSteps] = []

        def predict(env_rows: slice, rows: slice) -> tuple[Float32Array, Float32Array]:
            outputs, values = predictor.predict(envs.observations[env_rows])
            outputs[is_random[rows, None] & self._is_logit] = 0
            return outputs, values

        def keep(env_rows: slice, rows: slice) -> None:
            taken.append(self._records(env_rows, rows))
            self.on_steps(taken[-1])

        limits = (steps_left / envs.num_envs, self.rollout.num_steps, max_age - self.oldest_age)
        max_steps = max(math.ceil(min(limits)), 1)
        started = time.perf_counter()
        try:
            collect_stepwise(envs, self.rollout, sampler, predict, max_steps=max_steps, on_step=keep)
            while not self.rollout.live.any():  # all envs may have spent their steps resetting
                collect_stepwise(envs, self.rollout, sampler, predict, max_steps=max_steps, on_step=keep)
        finally:
            self.add(np.concatenate([np.zeros(0, self.dtype), *taken]))
        self.step_seconds = (time.perf_counter() - started) / int(self.rollout.live.sum())

    def _records(self, env_rows: slice, rows: slice) -> RealSteps:
        """Count the step that some envs have just taken, and return its records. `rows` are theirs in the rollout."""
        envs = self.envs
        is_live = self.rollout.live[rows]
        dones = envs.dones[env_rows]
        steps = np.zeros(len(is_live), self.dtype)
        steps["observation"] = self.rollout.observations[rows]
        steps["mask"] = self.rollout.masks[rows]
        steps["action"] = np.where(self._is_real_slot, envs.real_actions[env_rows], envs.actions[env_rows])
        steps["rewards"] = envs.channel_rewards[env_rows]
        steps["next_observation"] = envs.observations[env_rows]
        steps["terminated"] = envs.terminated[env_rows]
        steps["truncated"] = envs.truncated[env_rows]
        for index in np.flatnonzero(dones).tolist():
            final = envs.final_observations[env_rows][index]
            is_valid = envs.spec.observation_layout.find_problem(final[None]) is None  # a terminal one need not be
            steps["next_observation"][index] = final if is_valid else steps["observation"][index]

        ages = self._current_ages[env_rows]
        steps["age"] = ages
        self.ages[rows] = ages
        ages[:] = np.where(dones, 0, ages + is_live)
        self.steps += int(is_live.sum())
        steps["steps"] = self.steps
        live_steps: RealSteps = steps[is_live]
        return live_steps
