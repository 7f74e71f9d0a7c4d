"""One pass over a rollout, in which every sample comes once."""

import functools
import itertools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.backends.learner import Rollout
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import flat_slice
from playmill.kit.record_types import Array, dtype_of, records
from playmill.kit.rng import Rng, below
from playmill.utils.array_types import Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

_ROUNDS = 1024  # in a pack, which is shuffled apart from the others and dealt evenly to all minibatches
_GAP = 16  # words between what two packs write, so that their threads share no cache line
_RNG: Any = dtype_of(Rng)


def minibatches(
    rollout: Rollout,
    count: int,
    span: int | None,
    rng: np.random.Generator,
    group: ProcessGroup = SINGLE_PROCESS,
    threads: int = 1,
) -> Iterator[Int64Array]:
    """Rows, or with a `span` tables whose columns are stretches of one game in time order, padded with -1."""
    if span is None:
        units = np.flatnonzero(rollout.live)
    else:
        span = min(span, rollout.steps)
        rows = np.full((-(-rollout.steps // span), span, rollout.games), -1)
        rows.ravel()[: len(rollout.live)] = np.arange(len(rollout.live))
        stretches = np.hstack(list(rows))
        units = np.flatnonzero(((stretches >= 0) & rollout.live[stretches]).any(axis=0))
    fewest = int(group.all_gather_scalar(len(units)).min())  # all ranks must take equally many steps
    for picked in _deal(units, min(count, fewest), rng, threads):
        yield picked if span is None else stretches[:, picked]


class _Dealing(Bundle):
    units: Int64Array
    ends: Int64Array  # (packs, hands + _GAP): in `dealt`; they start as the beginnings
    hands: NDArray[np.int32]  # by unit
    dealt: Int64Array
    rngs: Array[Rng]  # at _GAP × pack


def _deal(units: Int64Array, count: int, rng: np.random.Generator, threads: int) -> list[Int64Array]:
    """Random hands of equal size, give or take one. Each keeps the order of `units`, and so reads memory in order."""
    job = _dealer(threading.get_ident(), threads)
    dealing, (size, extra), hands = job.arguments, divmod(len(units), count), np.arange(count + _GAP)
    starts, packs = hands * size + np.minimum(hands, extra), -(-len(units) // (count * _ROUNDS))
    dealing.units, dealing.dealt, dealing.hands = units, np.empty_like(units), np.empty(len(units), np.int32)
    dealing.ends = starts + _ROUNDS * np.arange(packs)[:, None]
    dealing.rngs = rng.bit_generator.random_raw(packs).repeat(_GAP).view(_RNG)
    job.run(packs)
    return [dealing.dealt[start:end] for start, end in itertools.pairwise(starts[: count + 1].tolist())]


@functools.lru_cache(maxsize=16)
def _dealer(caller: int, threads: int) -> Job[_Dealing]:
    none = np.zeros(0, np.int64)
    dealing = _Dealing(units=none, ends=none[None], hands=np.zeros(0, np.int32), dealt=none, rngs=records(Rng, 0))
    return Job(_dealing_kernel, dealing, threads)


def _dealing_kernel(job: _Dealing, pack: int, worker: int) -> int:
    ends, rng, hand = job.ends[pack, :-_GAP], job.rngs[_GAP * pack], 0
    first = pack * len(ends) * _ROUNDS
    hands = flat_slice(job.hands, first, min(len(ends) * _ROUNDS, len(job.units) - first))
    for index in range(len(hands)):  # Fisher and Yates's shuffle of 0, 1, 2, 0, 1, 2, ...
        other = flat_slice(hands, below(rng, index + 1), 1)
        hands[index] = other[0]
        other[0], hand = hand, 0 if hand + 1 == len(ends) else hand + 1
    for index in range(len(hands)):
        end = flat_slice(ends, hands[index], 1)
        flat_slice(job.dealt, end[0], 1)[0] = job.units[first + index]
        end[0] += 1
    return STATUS_OK
