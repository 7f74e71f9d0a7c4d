"""The resnet architecture on the compiled CartPole, in playmill and in Stable-Baselines3, in turns."""

import tempfile
import time

import gymnasium
import numpy as np
import torch
from common import summary
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

import playmill
from playmill.kit.native.pool import available_cores
from playmill.sb3 import ResidualPolicy

ROUNDS, ROLLOUTS = 5, 6
GAMES, STEPS, EPOCHS = 128, 32, 4
MINIBATCHES = (512, 4096)  # samples in each


class Batched(VecEnv):
    """All games in one call, so that the rival loses no time to its own loop over envs."""

    def __init__(self):
        self.games = gymnasium.make_vec(
            "playmill.envs:playmill/cartpole-v0", GAMES, autoreset_mode=AutoresetMode.SAME_STEP
        )
        super().__init__(GAMES, self.games.single_observation_space, self.games.single_action_space)

    def reset(self):
        return self.games.reset(seed=0)[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, truncated, info = self.games.step(self.actions)
        infos = [{} for _ in range(GAMES)]
        for game in np.flatnonzero(terminated | truncated):
            infos[game] = {"terminal_observation": info["final_obs"][game], "TimeLimit.truncated": truncated[game]}
        return observations, rewards, terminated | truncated, infos

    def get_attr(self, name, indices=None):
        return [getattr(self.games, name)] * GAMES

    close = set_attr = env_method = env_is_wrapped = None


def ours(minibatch, precision):
    sizes = {
        "num_envs": GAMES,
        "num_steps": STEPS,
        "num_minibatches": GAMES * STEPS // minibatch,
        "update_epochs": EPOCHS,
    }
    options = {"preset": "none", "architecture": "resnet", "precision": precision, "device": "cpu", "final_episodes": 0}
    with tempfile.TemporaryDirectory() as out:
        run = playmill.train(
            "cartpole", out=out, total_timesteps=ROLLOUTS * GAMES * STEPS, quiet=True, **sizes, **options
        )
    return run.steps_per_second


def theirs(minibatch):
    torch.set_num_threads(available_cores())
    model = PPO(
        ResidualPolicy, Batched(), n_steps=STEPS, batch_size=minibatch, n_epochs=EPOCHS, ent_coef=0.01, device="cpu"
    )
    started = time.perf_counter()
    model.learn(ROLLOUTS * GAMES * STEPS)
    return model.num_timesteps / (time.perf_counter() - started)


def main():
    for size in MINIBATCHES:
        turns = [(theirs(size), ours(size, "float32"), ours(size, "bfloat16")) for _ in range(ROUNDS + 1)]
        rounds = np.array(turns[1:])  # the first warms up
        print(f"Minibatches of {size}. Stable-Baselines3:", summary(rounds[:, 0], "{:,.0f}"), "steps/s")
        for column, precision in enumerate(["float32", "bfloat16"], start=1):
            ratios = summary(rounds[:, column] / rounds[:, 0], "{:.2f}×")
            print(f"  playmill, {precision}:", summary(rounds[:, column], "{:,.0f}"), "steps/s;", ratios, flush=True)


if __name__ == "__main__":
    main()
