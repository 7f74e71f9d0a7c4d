"""The real steps as one table of float32, in which a row is a step.

    observation | action | next observation | terminated | reward | mask

The mask is that of the observation, under which the action was chosen. An imagined step is a row of the same form.
"""

import itertools

import numpy as np

from playmill.envs.spec import EnvSpec
from playmill.kit.record_types import as_numpy
from playmill.runs.real_steps import RealSteps
from playmill.utils.array_types import Float32Array, Float64Array, Int64Array

MAX_OBSERVATION_SIZE = 1024
MAX_ONE_HOT_SIZE = 16_384  # of an observation and an action together


def why_not_modelable(spec: EnvSpec) -> str | None:
    """Return what a world model needs that an env lacks, in words that follow "needs", or None."""
    observation = spec.observation_layout
    if spec.players > 1 or spec.agents_per_episode > 1:
        return "a game for one player"
    if observation.size > MAX_OBSERVATION_SIZE:
        return f"an observation of at most {MAX_OBSERVATION_SIZE:,} numbers, and this one has {observation.size:,}"
    size = observation.one_hot_size + spec.action_layout.width
    if size > MAX_ONE_HOT_SIZE:
        return f"at most {MAX_ONE_HOT_SIZE:,} options in the observation and the action, and this env has {size:,}"
    return None


class TableLayout:
    """Where each part of a step lies in a row.

    Attributes:
        vocabularies: For each column, the number of ids or options that it may hold, or 0 if it holds numbers.
    """

    def __init__(self, spec: EnvSpec) -> None:
        observation = spec.observation_layout
        slots = as_numpy(spec.action_layout.slots)
        sizes = (observation.size, len(slots), observation.size, 1, 1, spec.action_layout.width)
        bounds = list(itertools.accumulate(sizes, initial=0))
        self.observation = slice(*bounds[0:2])
        self.action = slice(*bounds[1:3])
        self.next_observation = slice(*bounds[2:4])
        self.terminated = bounds[3]
        self.reward = bounds[4]
        self.mask = slice(*bounds[5:7])
        self.width = bounds[-1]

        blocks = observation.blocks
        self.vocabularies = np.zeros(self.width, np.int64)
        self.vocabularies[self.observation] = np.repeat([b.vocabulary for b in blocks], [b.size for b in blocks])
        self.vocabularies[self.next_observation] = self.vocabularies[self.observation]
        self.vocabularies[self.action] = np.where(slots["real_index"] < 0, slots["width"], 0)

    def rows_of(self, steps: RealSteps, reward_weights: Float64Array) -> Float32Array:
        """Return stored steps as rows. The reward is the weighted sum of their channels."""
        rows = np.empty((len(steps), self.width), np.float32)
        rows[:, self.observation] = steps["observation"]
        rows[:, self.action] = steps["action"]
        rows[:, self.next_observation] = steps["next_observation"]
        rows[:, self.terminated] = steps["terminated"] != 0
        rows[:, self.reward] = (steps["rewards"] * reward_weights).sum(axis=1)
        rows[:, self.mask] = steps["mask"] != 0
        return rows


def columns_in(part: slice) -> list[int]:
    return list(range(part.start, part.stop))


def favor_recent(count: int, uniforms: Float64Array) -> Int64Array:
    """Turn uniform numbers into indices below `count`, of which the last hundredth gets a tenth of the draws.

    The latest steps are those of the present policy, where the model has to be right. No step's probability is less
    than half of what it would be in a uniform draw.
    """
    indices: Int64Array = count - 1 - (count * uniforms**2).astype(np.int64)
    return indices
