"""One pass over a rollout, in which every sample comes once."""

from collections.abc import Iterator

import numpy as np

from playmill.basics.aliases import Integers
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
    for picked in np.array_split(rng.permutation(units), min(count, fewest)):
        picked.sort()  # the same minibatch, read from memory in order
        yield picked if span is None else stretches[:, picked]
