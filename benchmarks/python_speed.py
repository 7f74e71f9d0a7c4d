"""Measures the speed of a Python env in playmill, in Gymnasium's vector envs and in Stable-Baselines3.

Run it on an idle machine.
"""

import argparse
import os
import time

import gymnasium
import numpy as np
from common import BATCH_SIZE, MATCHED, NUM_ENVS, NUM_STEPS, run_trials, summary, training_speed

import playmill

ENV_ID = "CartPole-v1"
STEPPING_SECONDS = 1.5
TRAINING_STEPS = 10 * BATCH_SIZE
LEARNING_RATE = 3e-4  # the same for both trainers, since a better policy has fewer resets to pay for

RATIOS = [  # playmill's measurement, and the baseline that it is divided by
    ("stepping, 1,024 envs", "SyncVectorEnv, 1,024 envs"),
    ("stepping, 1,024 envs", "AsyncVectorEnv, 8 envs"),
    ("stepping, 1,024 envs, no workers", "SyncVectorEnv, 1,024 envs"),
    ("stepping, 32 envs", "SyncVectorEnv, 32 envs"),
    ("training", "Stable-Baselines3"),
]


def playmill_stepping(**settings):
    """Return the steps per second of random play in playmill."""
    return playmill.bench(f"gym:{ENV_ID}", seconds=STEPPING_SECONDS, **settings).steps_per_second


def gymnasium_stepping(mode, num_envs):
    """Return the steps per second of random play in a Gymnasium vector env.

    Gymnasium gets two advantages over playmill: its actions are drawn before the clock starts, and a step that only
    resets an env is counted.
    """
    envs = gymnasium.make_vec(ENV_ID, num_envs, mode, vector_kwargs={"copy": False})
    envs.reset(seed=0)
    actions = np.random.default_rng(0).integers(2, size=(100, num_envs))
    steps = 0
    start = time.perf_counter()
    while time.perf_counter() - start < STEPPING_SECONDS:
        envs.step(actions[steps % len(actions)])
        steps += 1
    speed = steps * num_envs / (time.perf_counter() - start)
    envs.close()
    return speed


def playmill_training():
    """Return the steps per second of playmill's PPO with the matched settings."""
    return training_speed(f"gym:{ENV_ID}", total_timesteps=TRAINING_STEPS, learning_rate=LEARNING_RATE)


def sb3_training():
    """Return the steps per second of Stable-Baselines3's PPO with the matched settings, on a `DummyVecEnv`."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    model = PPO(
        "MlpPolicy",
        DummyVecEnv([lambda: gymnasium.make(ENV_ID)] * NUM_ENVS),
        n_steps=NUM_STEPS,
        batch_size=BATCH_SIZE // MATCHED["num_minibatches"],
        n_epochs=MATCHED["update_epochs"],
        policy_kwargs={"net_arch": {"pi": MATCHED["hidden"], "vf": MATCHED["hidden"]}},  # tanh is its default
        learning_rate=LEARNING_RATE,
        device="cpu",
    )
    model.learn(1)  # resets the envs and warms PyTorch up
    start = time.perf_counter()
    model.learn(TRAINING_STEPS, reset_num_timesteps=False)
    return TRAINING_STEPS / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", dest="num_trials", type=int, default=9, help="trials of each measurement")
    num_trials = parser.parse_args().num_trials

    measurements = {
        "AsyncVectorEnv, 8 envs": lambda: gymnasium_stepping("async", 8),
        "SyncVectorEnv, 1,024 envs": lambda: gymnasium_stepping("sync", 1024),
        "stepping, 1,024 envs": lambda: playmill_stepping(num_envs=1024),
        "stepping, 1,024 envs, no workers": lambda: playmill_stepping(num_envs=1024, workers=0),
        "SyncVectorEnv, 32 envs": lambda: gymnasium_stepping("sync", 32),
        "stepping, 32 envs": lambda: playmill_stepping(num_envs=32),
        "training": playmill_training,
        "Stable-Baselines3": sb3_training,
    }
    speeds = run_trials(measurements, num_trials, warm_up=True)

    print(f"Median and range of {num_trials} trials, on {os.cpu_count()} cores")
    for label, values in speeds.items():
        print(f"{label:64}{summary(values / 1e3, '{:.0f}k')} steps/s")
    for ours, baseline in RATIOS:
        label = f"{ours} ÷ {baseline}"
        print(f"{label:64}{summary(speeds[ours] / speeds[baseline], '{:.2f}×')}")


if __name__ == "__main__":
    main()
