"""A same-step vector env as Stable-Baselines3 takes it."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv


class Batched(VecEnv):
    """All games in one call, so that the rival loses no time to its own loop over envs."""

    def __init__(self, games):
        self.games = games
        super().__init__(games.num_envs, self.games.single_observation_space, self.games.single_action_space)

    def reset(self):
        return self.games.reset(seed=self._seeds[0])[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, truncated, info = self.games.step(self.actions)
        infos = [{} for _ in range(self.num_envs)]
        for game in np.flatnonzero(terminated | truncated):
            infos[game] = {"terminal_observation": info["final_obs"][game], "TimeLimit.truncated": truncated[game]}
        return observations, rewards, terminated | truncated, infos

    def get_attr(self, name, indices=None):
        return [getattr(self.games, name)] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None
