"""playmill, in a process of its own like the others, so that it can be restricted in the same ways."""

import tempfile
import threading

import numpy as np
from serving import megabytes, serve, stepping_speed

import playmill
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.sources import find_game
from playmill.utils.seeding import Purpose, derive_seeds


def train(**setting):
    with tempfile.TemporaryDirectory() as out:
        return playmill.train(
            "cartpole", out=out, preset="none", final_episodes=0, quiet=True, **setting
        ).steps_per_second


def step(games, steps):
    envs = CompiledVecEnv(find_game("cartpole").build({}).spec.compiled_game, games, threads=1)
    envs.reset(derive_seeds(0, Purpose.TRAINING, games))
    pushes = envs.actions[:, 0]

    def play(actions):
        pushes[:] = actions
        envs.step()

    return stepping_speed(play, np.random.default_rng(0).integers(2, size=(steps, games), dtype=np.int32))


def sizes(**setting):
    """The process's size in each second of a run."""
    noted, ended = [], threading.Event()

    def note():
        while not ended.wait(1):
            noted.append(megabytes("VmRSS"))

    threading.Thread(target=note).start()
    try:
        train(**setting)
    finally:
        ended.set()
    return noted


if __name__ == "__main__":
    serve(train, step, sizes)
