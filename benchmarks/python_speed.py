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
LEARNING_RATE = 3e-4  # the same on both sides, as longer episodes mean fewer resets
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
        learning_rate=LEARNING_RATE,
        device="cpu",
    )
    model.learn(1)  # resets the envs and warms PyTorch up
    started = time.perf_counter()
    model.learn(TRAINING_STEPS, reset_num_timesteps=False)
    return TRAINING_STEPS / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds

    measures = {
        "AsyncVectorEnv, 8 envs": lambda: their_stepping("async", 8),
        "SyncVectorEnv, 1,024 envs": lambda: their_stepping("sync", 1024),
        "stepping, 1,024 envs": lambda: our_stepping(num_envs=1024),
        "stepping, 1,024 envs, no workers": lambda: our_stepping(num_envs=1024, workers=0),
        "SyncVectorEnv, 32 envs": lambda: their_stepping("sync", 32),
        "stepping, 32 envs": lambda: our_stepping(num_envs=32),
        "training": lambda: training_speed(f"gym:{ENV}", total_timesteps=TRAINING_STEPS, learning_rate=LEARNING_RATE),
        "Stable-Baselines3": sb3_training,
    }
    table = np.array([[measure() for measure in measures.values()] for _ in range(rounds + 1)])
    speeds = dict(zip(measures, table[1:].T, strict=True))  # the first round warms every side up

    print(f"Median and range of {rounds} rounds, on {os.cpu_count()} cores")
    for name, values in speeds.items():
        print(f"{name:64}{summary(values / 1e3, '{:.0f}k')} steps/s")
    for ours, theirs in [
        ("stepping, 1,024 envs", "SyncVectorEnv, 1,024 envs"),
        ("stepping, 1,024 envs", "AsyncVectorEnv, 8 envs"),
        ("stepping, 1,024 envs, no workers", "SyncVectorEnv, 1,024 envs"),
        ("stepping, 32 envs", "SyncVectorEnv, 32 envs"),
        ("training", "Stable-Baselines3"),
    ]:
        print(f"{f'{ours} ÷ {theirs}':64}{summary(speeds[ours] / speeds[theirs], '{:.2f}×')}")


if __name__ == "__main__":
    main()
