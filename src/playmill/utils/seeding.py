"""Independent random number generators and seeds, all derived from the one seed of a run."""

import enum

import numpy as np
from numpy.typing import NDArray


class Purpose(enum.IntEnum):
    """What a generator is used for. Two purposes share no random numbers. Stored runs rely on these values."""

    TRAINING = 0
    EVALUATION = 1
    PROGRESS_CHECK = 2
    CALIBRATION = 3
    WEIGHTS = 4
    SHUFFLING = 5
    OTHER_TRAINERS = 6
    DEMONSTRATIONS = 7
    FOCUS = 8  # level replay, which the setting `focus` turns on
    TARGET_CHECK = 9
    OPPONENTS = 10
    MATCHES = 11
    RATING = 12
    WORLD_MODEL = 13
    IMAGINED_EPISODES = 14
    EXPLORING_STARTS = 15


def generator(seed: int, purpose: Purpose, index: int = 0, rank: int = 0) -> np.random.Generator:
    """Return the NumPy generator for one purpose.

    `index` tells several uses of one purpose apart, and `rank` the processes of a distributed run.
    """
    spawn_key = (purpose, index, rank) if rank else (purpose, index)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=spawn_key))


def derive_seeds(seed: int, purpose: Purpose, count: int, index: int = 0) -> NDArray[np.uint64]:
    """Return `count` seeds, one for each env or episode. The n-th seed is the same whatever `count` is."""
    seeds: NDArray[np.uint64] = generator(seed, purpose, index).bit_generator.random_raw(count)
    return seeds
