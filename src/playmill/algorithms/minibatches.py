"""The random split of a rollout into minibatches, in which every sample comes once an epoch.

A minibatch keeps the rollout's order, so that the learner reads memory in order. The split is made by a compiled
kernel, block by block on all threads: each block of samples is divided evenly and at random among the minibatches.
"""

import functools
import itertools
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.algorithms.settings import PPOSettings
from playmill.backends.learner import Rollout
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import flat_slice
from playmill.kit.record_types import Array, dtype_of, records
from playmill.kit.rng import Rng, below
from playmill.utils.array_types import Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup
from playmill.utils.seeding import Purpose, generator

_BLOCK_SHARE = 1024  # the samples that each minibatch gets from one block
_PADDING = 16  # words between what two blocks write, so that their threads share no cache line
_RNG_DTYPE: Any = dtype_of(Rng)


@dataclass(frozen=True)
class MinibatchSampler:
    """Splits a rollout into minibatches, as a run's settings say."""

    config: PPOSettings
    is_recurrent: bool
    threads: int
    group: ProcessGroup

    def epochs(self, rollout: Rollout, iteration: int) -> Iterator[Iterator[Int64Array]]:
        """Yield the minibatches of each of an iteration's `update_epochs` epochs."""
        rng = generator(self.config.seed, Purpose.SHUFFLING, iteration, self.group.rank)
        for _ in range(self.config.update_epochs):
            yield self.epoch(rollout, rng)

    def epoch(self, rollout: Rollout, rng: np.random.Generator) -> Iterator[Int64Array]:
        """Yield the minibatches of one epoch."""
        span = self.config.memory_span if self.is_recurrent else None
        return minibatches(rollout, self.config.num_minibatches, span, rng, self.group, self.threads)


def minibatches(
    rollout: Rollout,
    count: int,
    span: int | None,
    rng: np.random.Generator,
    group: ProcessGroup = SINGLE_PROCESS,
    threads: int = 1,
) -> Iterator[Int64Array]:
    """Yield up to `count` random minibatches of a rollout's live rows.

    Without a `span`, a minibatch is a vector of row numbers. With one, for a recurrent network, it has shape (span,
    sequences). Each column then holds consecutive steps of one env, and is padded with -1.
    """
    if span is None:
        yield from _split(np.flatnonzero(rollout.live), count, rng, group, threads)
        return
    sequences = _sequences(rollout, min(span, rollout.num_steps))
    has_live_row = ((sequences >= 0) & rollout.live[sequences]).any(axis=0)
    for columns in _split(np.flatnonzero(has_live_row), count, rng, group, threads):
        yield sequences[:, columns]


def _sequences(rollout: Rollout, span: int) -> Int64Array:
    """Return all of a rollout's row numbers, with shape (span, sequences)."""
    rows = np.full((math.ceil(rollout.num_steps / span), span, rollout.num_envs), -1)
    rows.ravel()[: len(rollout.live)] = np.arange(len(rollout.live))
    return np.hstack(list(rows))


class _SplitArguments(Bundle):
    items: Int64Array
    minibatch_of: NDArray[np.int32]  # for each item
    cursors: Int64Array  # (blocks, minibatches + _PADDING): where in `output` a block's next item of a minibatch goes
    output: Int64Array  # the items, sorted by minibatch
    rngs: Array[Rng]  # each block's generator is at the index _PADDING × block


def _split(
    items: Int64Array, count: int, rng: np.random.Generator, group: ProcessGroup, threads: int
) -> list[Int64Array]:
    """Split items at random into up to `count` parts, whose sizes differ by at most one."""
    count = min(count, int(group.all_gather_scalar(len(items)).min()))  # all ranks must take equally many steps
    size, remainder = divmod(len(items), count)
    parts = np.arange(count + _PADDING)
    starts = parts * size + np.minimum(parts, remainder)
    num_blocks = math.ceil(len(items) / (count * _BLOCK_SHARE))

    job = _split_job(threading.get_ident(), threads)
    arguments = job.arguments
    arguments.items = items
    arguments.minibatch_of = np.empty(len(items), np.int32)
    arguments.cursors = starts + _BLOCK_SHARE * np.arange(num_blocks)[:, None]
    arguments.output = np.empty_like(items)
    arguments.rngs = rng.bit_generator.random_raw(num_blocks).repeat(_PADDING).view(_RNG_DTYPE)
    job.run(num_blocks)
    return [arguments.output[start:stop] for start, stop in itertools.pairwise(starts[: count + 1].tolist())]


@functools.lru_cache(maxsize=16)
def _split_job(thread_id: int, threads: int) -> Job[_SplitArguments]:
    """Return a job for one calling thread, since runs on several threads must not share its arguments."""
    empty = np.zeros(0, np.int64)
    arguments = _SplitArguments(
        items=empty, minibatch_of=np.zeros(0, np.int32), cursors=empty[None], output=empty, rngs=records(Rng, 0)
    )
    return Job(_split_kernel, arguments, threads)


def _split_kernel(job: _SplitArguments, block: int, worker: int) -> int:
    cursors = job.cursors[block, :-_PADDING]
    rng = job.rngs[_PADDING * block]
    block_size = len(cursors) * _BLOCK_SHARE
    first = block * block_size
    minibatch_of = flat_slice(job.minibatch_of, first, min(block_size, len(job.items) - first))

    # An inside-out Fisher-Yates shuffle of 0, 1, 2, 0, 1, 2, ... The slices of length 1 avoid index checks.
    minibatch = 0
    for index in range(len(minibatch_of)):
        other = flat_slice(minibatch_of, below(rng, index + 1), 1)
        minibatch_of[index] = other[0]
        other[0] = minibatch
        minibatch = 0 if minibatch + 1 == len(cursors) else minibatch + 1

    for index in range(len(minibatch_of)):
        cursor = flat_slice(cursors, minibatch_of[index], 1)
        flat_slice(job.output, cursor[0], 1)[0] = job.items[first + index]
        cursor[0] += 1
    return STATUS_OK
