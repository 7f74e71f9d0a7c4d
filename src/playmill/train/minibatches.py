"""One pass over a rollout, in which every sample comes once."""

import functools
import itertools
import threading
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from playmill.basics.aliases import Integers
from playmill.kit.native.bundle import Bundle
from playmill.kit.native.memory import span as flat_span
from playmill.kit.native.pool import DONE, Job
from playmill.kit.records import Array, records
from playmill.kit.rng import Rng, below
from playmill.policy.learner import Rollout
from playmill.policy.team import ALONE, Team


def minibatches(
    rollout: Rollout, count: int, span: int | None, rng: np.random.Generator, team: Team = ALONE
) -> Iterator[Integers]:
    """Rows, or with a `span` tables whose columns are stretches of one game in time order, padded with -1."""
    if span is None:
        units = np.flatnonzero(rollout.live)
    else:
        span = min(span, rollout.steps)
        rows = np.full((-(-rollout.steps // span), span, rollout.games), -1)
        rows.ravel()[: len(rollout.live)] = np.arange(len(rollout.live))
        stretches = np.hstack(list(rows))
        units = np.flatnonzero(((stretches >= 0) & rollout.live[stretches]).any(axis=0))
    fewest = int(team.each(len(units)).min())  # all ranks must take equally many steps
    for picked in _deal(units, min(count, fewest), rng):
        yield picked if span is None else stretches[:, picked]


class _Dealing(Bundle):
    units: Integers
    ends: Integers  # of each hand in `dealt`; it starts as their beginnings
    hands: NDArray[np.int32]  # by unit
    dealt: Integers
    rng: Array[Rng]


def _deal(units: Integers, count: int, rng: np.random.Generator) -> list[Integers]:
    """Random hands of equal size, give or take one. Each keeps the order of `units`, and so reads memory in order."""
    job = _dealer(threading.get_ident())
    dealing, (size, extra), hands = job.arguments, divmod(len(units), count), np.arange(count)
    dealing.units, dealing.dealt, dealing.hands = units, np.empty_like(units), np.empty(len(units), np.int32)
    dealing.ends = hands * size + np.minimum(hands, extra)
    dealing.rng[0].splitmix_word = rng.bit_generator.random_raw()
    job.run(1)
    return [dealing.dealt[start:end] for start, end in itertools.pairwise([0, *dealing.ends.tolist()])]


@functools.lru_cache(maxsize=16)
def _dealer(thread: int) -> Job[_Dealing]:
    nothing = np.zeros(0, np.int64)
    dealing = _Dealing(units=nothing, ends=nothing, hands=np.zeros(0, np.int32), dealt=nothing, rng=records(Rng, 1))
    return Job(_dealing_kernel, dealing, 1)


def _dealing_kernel(job: _Dealing, task: int, worker: int) -> int:
    hands, hand = job.hands, 0
    for index in range(len(hands)):  # Fisher and Yates's shuffle of 0, 1, 2, 0, 1, 2, ...
        other = flat_span(hands, below(job.rng[0], index + 1), 1)
        hands[index] = other[0]
        other[0], hand = hand, 0 if hand + 1 == len(job.ends) else hand + 1
    for index in range(len(hands)):
        end = flat_span(job.ends, hands[index], 1)
        flat_span(job.dealt, end[0], 1)[0] = job.units[index]
        end[0] += 1
    return DONE
