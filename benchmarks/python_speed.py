"""A Python env under playmill, Gymnasium's vector envs and Stable-Baselines3, in turns.

Run it with `make bench`, while nothing else runs.
"""

import argparse
import os
import time

import gymnasium
import numpy as np
from common import GAMES, MATCHED, summary, training_speed

import playmill

ENV = "CartPole-v1"
SECONDS = 1.5
TRAINING_STEPS = 10 * MATCHED["num_steps"] * GAMES


def our_stepping(**settings):
    return playmill.bench(f"gym:{ENV}", seconds=SECONDS, **settings).steps_per_second


def their_stepping(mode, count):
    """Their actions are drawn beforehand, and their steps that only reset count too. Ours get neither favour."""
    envs = gymnasium.make_vec(ENV, count, mode, vector_kwargs={"copy": False})
    envs.reset(seed=0)
    actions = np.random.default_rng(0).integers(2, size=(100, count))
    steps, started = 0, time.perf_counter()
    while time.perf_counter() - started < SECONDS:
        envs.step(actions[steps % len(actions)])
        steps += 1
    speed = steps * count / (time.perf_counter() - started)
    envs.close()
    return speed


def sb3_training():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    model = PPO(
        "MlpPolicy",
        DummyVecEnv([lambda: gymnasium.make(ENV)] * GAMES),
        n_steps=MATCHED["num_steps"],
        batch_size=MATCHED["num_steps"] * GAMES // MATCHED["num_minibatches"],
        n_epochs=MATCHED["update_epochs"],
        policy_kwargs={"net_arch": {"pi": MATCHED["hidden"], "vf": MATCHED["hidden"]}},  # tanh is its default
        device="cpu",
    )
    model.learn(1)  # resets the envs and warms PyTorch up
    started = time.perf_counter()
    model.learn(TRAINING_STEPS // 2, reset_num_timesteps=False)
    return TRAINING_STEPS // 2 / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds

    measures = {
        "AsyncVectorEnv, 8 envs": lambda: their_stepping("async", 8),
        "SyncVectorEnv, 512 envs": lambda: their_stepping("sync", 512),
        "stepping, 512 envs": lambda: our_stepping(num_envs=512),
        "stepping, 512 envs, no workers": lambda: our_stepping(num_envs=512, workers=0),
        "SyncVectorEnv, 32 envs": lambda: their_stepping("sync", 32),
        "stepping, 32 envs": lambda: our_stepping(num_envs=32),
        "training": lambda: training_speed(f"gym:{ENV}", total_timesteps=TRAINING_STEPS),
        "Stable-Baselines3": sb3_training,
    }
    table = np.array([[measure() for measure in measures.values()] for _ in range(rounds + 1)])
    speeds = dict(zip(measures, table[1:].T, strict=True))  # the first round warms every side up

    print(f"Median and range of {rounds} rounds, on {os.cpu_count()} cores")
    for name, values in speeds.items():
        print(f"{name:60}{summary(values / 1e3, '{:.0f}k')} steps/s")
    for ours, theirs in [
        ("stepping, 512 envs", "SyncVectorEnv, 512 envs"),
        ("stepping, 512 envs", "AsyncVectorEnv, 8 envs"),
        ("stepping, 512 envs, no workers", "SyncVectorEnv, 512 envs"),
        ("stepping, 32 envs", "SyncVectorEnv, 32 envs"),
        ("training", "Stable-Baselines3"),
    ]:
        print(f"{f'{ours} ÷ {theirs}':60}{summary(speeds[ours] / speeds[theirs], '{:.2f}×')}")


if __name__ == "__main__":
    main()
