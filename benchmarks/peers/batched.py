"""An adapter from a Gymnasium vector env to a Stable-Baselines3 `VecEnv`."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv


class Sb3VecEnv(VecEnv):
    """Wraps a vector env with same-step autoreset, so that Stable-Baselines3 loses no time in a loop over envs."""

    def __init__(self, envs):
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self):
        observations, _ = self.envs.reset(seed=self._seeds[0])
        return observations

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, truncated, info = self.envs.step(self.actions)
        dones = terminated | truncated
        infos = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(dones):
            infos[index] = {"terminal_observation": info["final_obs"][index], "TimeLimit.truncated": truncated[index]}
        return observations, rewards, dones, infos

    def get_attr(self, name, indices=None):
        return [getattr(self.envs, name)] * self.num_envs

    # These are abstract in `VecEnv`, and PPO never calls them.
    close = set_attr = env_method = env_is_wrapped = None
