"""Stable-Baselines3 on Gymnasium's NumPy CartPole, the fastest that it can use, and Gymnasium's vector envs alone."""

import gymnasium
import numpy as np
import torch
from batched import Batched
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from serving import EPISODES, first_lengths, serve, stepping_speed, timed, until_solved
from stable_baselines3 import PPO

SOLVING = {"hidden": [64, 64], "num_envs": 128, "num_steps": 32, "num_minibatches": 4, "update_epochs": 4}
SOLVING |= {"learning_rate": 3e-3, "gamma": 0.98, "gae_lambda": 0.8}


class SameStep(CartPoleVectorEnv):
    def step(self, actions):
        final, rewards, terminated, truncated, _ = super().step(actions)
        ended = np.flatnonzero(self.prev_done)
        self.state[:, ended] = self.np_random.uniform(self.low, self.high, (4, len(ended)))
        self.steps[ended], self.prev_done[ended] = 0, False
        return self.state.T.astype(np.float32), rewards, terminated, truncated, {"final_obs": final}


def make(hidden, num_envs, num_steps, num_minibatches, update_epochs, threads, **setting):
    torch.set_num_threads(threads)
    sizes = {"n_steps": num_steps, "batch_size": num_steps * num_envs // num_minibatches, "n_epochs": update_epochs}
    network = {"net_arch": {"pi": hidden, "vf": hidden}}  # tanh is its default
    return PPO("MlpPolicy", Batched(SameStep(num_envs)), policy_kwargs=network, device="cpu", **sizes, **setting)


def train(total_timesteps, activation, **setting):
    model = make(**setting)
    return total_timesteps / timed(lambda: model.learn(total_timesteps))


def step(games, steps, mode):
    envs = gymnasium.make_vec("CartPole-v1", games, mode)
    envs.reset(seed=0)
    try:
        return stepping_speed(envs.step, np.random.default_rng(0).integers(2, size=(steps, games)))
    finally:
        envs.close()


def solve(seed, threads=1, **changes):
    model, envs = make(**SOLVING | changes, threads=threads, seed=seed), CartPoleVectorEnv(EPISODES)

    def play(observations):
        observations, _, fallen, *_ = envs.step(model.predict(observations)[0])
        return observations, fallen

    return until_solved(lambda: model.learn(1, reset_num_timesteps=False), lambda: first_lengths(envs.reset()[0], play))


if __name__ == "__main__":
    serve(train, step, solve)
