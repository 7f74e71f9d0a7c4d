"""Which rows of a rollout count, and where its episodes end."""

import numpy as np

from playmill.backends.learner import Rollout
from playmill.kit.game import ONGOING
from playmill.utils.array_types import BoolArray, Int64Array


def live_rows(rollout: Rollout) -> slice | Int64Array:
    """Return an index of the rows that are transitions. If all are, it is a slice, so that indexing copies nothing.

    The other rows are idle: their PettingZoo agent was out of play, or their env spent the step resetting.
    """
    return slice(None) if rollout.live.all() else np.flatnonzero(rollout.live)


def episode_ends(rollout: Rollout) -> BoolArray:
    """Return where an episode terminated or was truncated, or a row was idle, with shape (num_steps, num_envs)."""
    ended: BoolArray = (rollout.outcomes != ONGOING) | ~rollout.live
    return ended.reshape(rollout.num_steps, -1)
