"""Trains CartPole with rejax once for each line on standard input, and prints the steps a second.

It runs in rejax's own environment, started by speed.py, which passes the setting as JSON.
"""

import json
import sys
import time

import gymnax
import jax
from rejax import PPO


class FiveValues:
    """gymnax returns two end flags, where rejax expects one."""

    def __init__(self, env):
        self._env = env

    def __getattr__(self, name):
        return getattr(self._env, name)

    def __deepcopy__(self, memo):
        return self

    def step(self, *arguments):
        observation, state, reward, terminated, truncated, info = self._env.step(*arguments)
        return observation, state, reward, terminated | truncated, info


def main():
    setting = json.loads(sys.argv[1])
    env, parameters = gymnax.make("CartPole-v1")
    algorithm = PPO.create(
        env=FiveValues(env),
        env_params=parameters,
        agent_kwargs={"hidden_layer_sizes": setting["hidden"], "activation": setting["activation"]},
        num_envs=setting["num_envs"],
        num_steps=setting["num_steps"],
        num_minibatches=setting["num_minibatches"],
        num_epochs=setting["update_epochs"],
        total_timesteps=setting["total_timesteps"],
        eval_freq=setting["total_timesteps"],
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: ())
    train = jax.jit(algorithm.train).lower(jax.random.PRNGKey(0)).compile()  # compiling is not timed
    for seed, _ in enumerate(sys.stdin):
        started = time.perf_counter()
        state, _ = jax.block_until_ready(train(jax.random.PRNGKey(seed)))
        print(int(state.global_step) / (time.perf_counter() - started), flush=True)


if __name__ == "__main__":
    main()
