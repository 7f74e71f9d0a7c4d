"""Stable-Baselines3's side of the comparison, which also times Gymnasium's vector envs on their own.

It trains on Gymnasium's NumPy CartPole, the fastest one that it can use.
"""

import gymnasium
import numpy as np
import torch
from batched import Sb3VecEnv
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from serving import EVAL_EPISODES, mean_episode_length, serve, stepping_speed, timed, train_until_solved
from stable_baselines3 import PPO

SOLVE_SETTINGS = {
    "hidden": [64, 64],
    "num_envs": 128,
    "num_steps": 32,
    "num_minibatches": 4,
    "update_epochs": 4,
    "learning_rate": 3e-3,
    "gamma": 0.98,
    "gae_lambda": 0.8,
}


class SameStepCartPole(CartPoleVectorEnv):
    """Gymnasium's NumPy CartPole, changed to reset an env in the step that ends its episode."""

    def step(self, actions):
        final_observations, rewards, terminated, truncated, _ = super().step(actions)
        ended = np.flatnonzero(self.prev_done)
        self.state[:, ended] = self.np_random.uniform(self.low, self.high, (4, len(ended)))
        self.steps[ended] = 0
        self.prev_done[ended] = False
        return self.state.T.astype(np.float32), rewards, terminated, truncated, {"final_obs": final_observations}


def make_ppo(hidden, num_envs, num_steps, num_minibatches, update_epochs, threads, **settings):
    """Return Stable-Baselines3's PPO for CartPole, with separate policy and value networks."""
    torch.set_num_threads(threads)
    return PPO(
        "MlpPolicy",
        Sb3VecEnv(SameStepCartPole(num_envs)),
        n_steps=num_steps,
        batch_size=num_steps * num_envs // num_minibatches,
        n_epochs=update_epochs,
        policy_kwargs={"net_arch": {"pi": hidden, "vf": hidden}},
        device="cpu",
        **settings,
    )


def train(total_timesteps, activation, **settings):
    """Train on CartPole, and return the steps per second. The activation is always tanh, the library's default."""
    model = make_ppo(**settings)
    return total_timesteps / timed(lambda: model.learn(total_timesteps))


def step(num_envs, num_steps, mode):
    """Return the steps per second of Gymnasium's CartPole with random actions, in one vectorization mode."""
    envs = gymnasium.make_vec("CartPole-v1", num_envs, mode)
    envs.reset(seed=0)
    try:
        return stepping_speed(envs.step, np.random.default_rng(0).integers(2, size=(num_steps, num_envs)))
    finally:
        envs.close()


def solve(seed, threads=1, **changes):
    """Train until CartPole is solved, and return the result of `train_until_solved`."""
    model = make_ppo(**SOLVE_SETTINGS | changes, threads=threads, seed=seed)
    eval_envs = CartPoleVectorEnv(EVAL_EPISODES)

    def iterate():
        model.learn(1, reset_num_timesteps=False)  # it always finishes an iteration

    def act_and_step(observations):
        actions, _ = model.predict(observations)
        observations, _, terminated, _, _ = eval_envs.step(actions)
        return observations, terminated

    def evaluate():
        observations, _ = eval_envs.reset()
        return mean_episode_length(observations, act_and_step)

    return train_until_solved(iterate, evaluate)


if __name__ == "__main__":
    serve(train, step, solve)
