"""The collectives that `ProcessGroup` builds from `all_reduce`, with threads as the ranks."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from playmill import InputError
from playmill.training.config import Config
from playmill.training.ranks import local_envs
from playmill.utils.distributed import ProcessGroup
from support import probe, spec_of

WORLD_SIZE = 3


class ThreadGroup(ProcessGroup):
    world_size = WORLD_SIZE

    def __init__(self, rank, barrier, shared):
        self.rank = rank
        self.barrier = barrier
        self.shared = shared

    def all_reduce(self, values):
        self.shared[self.rank] = values.copy()
        self.barrier.wait()
        values[...] = sum(self.shared.values())
        self.barrier.wait()


def on_each_rank(function):
    barrier = threading.Barrier(WORLD_SIZE, timeout=60)
    shared = {}
    with ThreadPoolExecutor(WORLD_SIZE) as pool:
        return list(pool.map(function, [ThreadGroup(rank, barrier, shared) for rank in range(WORLD_SIZE)]))


def test_all_gather_gives_every_rank_values_of_any_length():
    values = [None, {"name": "é" * 50}, []]
    assert on_each_rank(lambda group: group.all_gather(values[group.rank])) == [values] * WORLD_SIZE


def test_broadcast_copies_the_bits_of_rank_0():
    original = np.array([-0.0, np.nan, 1e-45], np.float32)

    def broadcast(group):
        array = original.copy() if group.is_rank_zero else np.ones(3, np.float32)
        group.broadcast(array)
        return array.tobytes()

    assert on_each_rank(broadcast) == [original.tobytes()] * WORLD_SIZE


def test_pooled_moments_are_those_of_all_samples():
    samples = np.random.default_rng(0).normal(np.arange(100), 1)
    shares = np.split(samples, [3, 40])
    for moments in on_each_rank(lambda group: group.mean_and_variance(shares[group.rank])):
        assert moments == pytest.approx((samples.mean(), samples.var()))


def test_the_envs_are_split_evenly_and_no_rank_goes_without():
    spec = spec_of(probe("bandit"))
    slices = on_each_rank(lambda group: local_envs(spec, Config(num_envs=8), group))
    assert slices == [slice(0, 2), slice(2, 5), slice(5, 8)]
    with pytest.raises(InputError, match="2 envs cannot be split among 3 ranks"):
        on_each_rank(lambda group: local_envs(spec, Config(num_envs=2), group))
