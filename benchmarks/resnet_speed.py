"""The resnet architecture on the compiled CartPole, in playmill and in Stable-Baselines3, in turns."""

import time

import gymnasium
import numpy as np
from common import summary
from gymnasium.vector import AutoresetMode
from peers.batched import Batched
from stable_baselines3 import PPO

from playmill.envs.sources import find_game
from playmill.nn.settings import ARCHITECTURES
from playmill.sb3 import ResidualPolicy
from playmill.training.config import Config
from playmill.training.setup import new_model
from playmill.training.trainer import Trainer

ROUNDS = 25
GAMES, STEPS, EPOCHS = 128, 32, 4
MINIBATCHES = (512, 4096)  # samples in each


def ours(minibatch, precision):
    """A function that makes one round of PPO."""
    sizes = {
        "num_envs": GAMES,
        "num_steps": STEPS,
        "num_minibatches": GAMES * STEPS // minibatch,
        "update_epochs": EPOCHS,
    }
    config = Config(architecture="resnet", **ARCHITECTURES["resnet"], **sizes, precision=precision, device="cpu")
    game = find_game("cartpole").build({}).spec
    trainer = Trainer(game, config, new_model(game, config))
    trainer.calibrate()
    return trainer.iterate


def theirs(minibatch):
    sizes = {"n_steps": STEPS, "batch_size": minibatch, "n_epochs": EPOCHS}
    model = PPO(
        ResidualPolicy,
        Batched(
            gymnasium.make_vec("playmill.envs:playmill/cartpole-v0", GAMES, autoreset_mode=AutoresetMode.SAME_STEP)
        ),
        ent_coef=0.01,
        device="cpu",
        **sizes,
    )
    return lambda: model.learn(GAMES * STEPS, reset_num_timesteps=False)


def speed(make_round):
    started = time.perf_counter()
    make_round()
    return GAMES * STEPS / (time.perf_counter() - started)


def main():
    for size in MINIBATCHES:
        trainers = [theirs(size), ours(size, "float32"), ours(size, "bfloat16")]  # the last two set the threads for all
        rounds = np.array([[speed(each) for each in trainers] for _ in range(ROUNDS + 1)][1:])  # the first warms up
        print(f"Minibatches of {size}. Stable-Baselines3:", summary(rounds[:, 0], "{:,.0f}"), "steps/s")
        for column, precision in enumerate(["float32", "bfloat16"], start=1):
            ratios = summary(rounds[:, column] / rounds[:, 0], "{:.2f}×")
            print(f"  playmill, {precision}:", summary(rounds[:, column], "{:,.0f}"), "steps/s;", ratios, flush=True)


if __name__ == "__main__":
    main()
