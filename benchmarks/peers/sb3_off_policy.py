"""Stable-Baselines3's DQN and SAC for the tasks of world_model.py.

The settings are those of RL Baselines3 Zoo, and for the highway those of highway-env's own manual. The crafter has no
such source, and gets a wider network, a higher rate and more frequent target updates than the defaults.
"""

import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, SAC
from stable_baselines3.common.callbacks import BaseCallback

WIDE = {"policy_kwargs": {"net_arch": [256, 256]}}
CARTPOLE = {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000}
CARTPOLE |= {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128}
CARTPOLE |= {"exploration_fraction": 0.16, "exploration_final_eps": 0.04}
HIGHWAY = {"learning_rate": 5e-4, "batch_size": 32, "buffer_size": 15_000, "learning_starts": 200}
HIGHWAY |= {"target_update_interval": 50, "train_freq": 1, "gamma": 0.8}

# The algorithm, the most steps, and the settings.
RECIPES = {
    "cartpole": (DQN, 50_000, WIDE | CARTPOLE),
    "pendulum": (SAC, 20_000, {"learning_rate": 1e-3}),
    "crafter": (DQN, 100_000, WIDE | {"learning_rate": 1e-3, "target_update_interval": 500}),
    "highway": (DQN, 20_000, WIDE | HIGHWAY),
    "half-cheetah": (SAC, 100_000, {"learning_starts": 10_000}),
}


class LegalActions(gymnasium.Wrapper):
    """DQN takes no masks, so an illegal action becomes a random legal one."""

    def step(self, action):
        mask = self.env.action_masks()
        return self.env.step(action if mask[action] else self.np_random.choice(np.flatnonzero(mask)))


class Snapshots(BaseCallback):
    """Calls `keep_training(act, steps, seconds)` after each step, and leaves its time out of the seconds."""

    def __init__(self, keep_training):
        super().__init__()
        self.keep_training = keep_training
        self.seconds = 0.0
        self.resumed = time.perf_counter()

    def act(self, observation, mask):
        if mask is None:
            return self.model.predict(observation, deterministic=True)[0]
        with torch.no_grad():
            values = self.model.q_net(self.model.policy.obs_to_tensor(observation)[0])[0].numpy()
        return np.where(mask, values, -np.inf).argmax()

    def _on_step(self):
        self.seconds += time.perf_counter() - self.resumed
        goes_on = self.keep_training(self.act, self.num_timesteps, self.seconds)
        self.resumed = time.perf_counter()
        return goes_on


def train(name, env, seed, keep_training):
    """Train on one core for as long as `keep_training` says. Return the greedy policy, the steps and the seconds."""
    torch.set_num_threads(1)
    algorithm, steps, settings = RECIPES[name]
    if hasattr(env, "action_masks"):
        env = LegalActions(env)
    model = algorithm("MlpPolicy", env, seed=seed, device="cpu", **settings)
    snapshots = Snapshots(keep_training)
    model.learn(steps, callback=snapshots)
    return snapshots.act, model.num_timesteps, snapshots.seconds
