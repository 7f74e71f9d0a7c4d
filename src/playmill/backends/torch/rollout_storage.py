"""A rollout on the learner's device, with all that the network carried from step to step."""

import numpy as np
import torch
from torch import Tensor

from playmill.backends.learner import Rollout
from playmill.backends.torch.devices import Ferry
from playmill.backends.torch.loss import Samples
from playmill.backends.torch.network import Inputs
from playmill.kit.game import ONGOING
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array


class Store:
    """Observations arrive as they are played, and the rest at once before an update."""

    def __init__(self, model: Model, rollout: Rollout, ferry: Ferry) -> None:
        self._rollout, self._ferry, self._frames = rollout, ferry, model.architecture.frames
        rows, self._lead = len(rollout.live), (self._frames - 1) * rollout.num_envs
        self._is_copy = self._lead > 0 or not ferry.shares_memory
        with ferry.device:
            shape = (self._lead + rows, model.observation.size)  # it starts with the frames from before the rollout
            self._observations = torch.zeros(shape) if self._is_copy else torch.from_numpy(rollout.observations)
            self._ages, self._steps_back = torch.zeros(rows), torch.arange(self._frames)
            self._before, self._after = torch.zeros(2, rows, model.memory_parts.state)
            self.tickets = torch.zeros(rows, dtype=torch.int64)

    def note_step(self, rows: slice, inputs: Inputs, state: Tensor) -> None:
        if self._is_copy:
            games = self._rollout.num_envs
            for back in range(self._frames if rows.start < games else 1):
                first = self._lead + rows.start - back * games
                self._observations[first : first + len(state)] = inputs.frames[:, back]
        self._ages[rows], self._before[rows], self._after[rows] = inputs.ages, inputs.state, state

    def load(self, targets: Float32Array, predicted: Float32Array) -> None:
        rollout, carry = self._rollout, self._ferry.carry
        self.samples = Samples(*(carry(getattr(rollout, name)) for name in Samples._fields))
        self.targets, self.predicted, self.live = carry(targets), carry(predicted), carry(rollout.live)
        self._goes_on = carry(((rollout.outcomes == ONGOING) & rollout.live).astype(np.float32))

    def inputs(self, rows: Tensor) -> Inputs:
        """Of single rows, or of a table of (steps, games) whose columns are stretches of one game."""
        flat, is_table = rows.flatten(), rows.ndim == 2
        frames, ages = self._stack(flat, self._steps_back, self._ages[flat]), self._ages[flat]
        state = self._before[rows[0] if is_table else rows]
        return Inputs(frames, ages, state, self._goes_on[rows] if is_table else None, self.tickets[flat])

    def following(self, rows: Tensor, observations: Tensor) -> Inputs:
        """Of the observations that came of these rows, as if their episodes went on."""
        frames = torch.cat([observations[:, None], self._stack(rows, self._steps_back[:-1], self._ages[rows])], dim=1)
        return Inputs(frames, self._ages[rows] + 1, self._after[rows])

    def _stack(self, rows: Tensor, steps_back: Tensor, ages: Tensor) -> Tensor:
        places = (self._lead + rows[:, None] - steps_back * self._rollout.num_envs).flatten()
        frames = self._observations.index_select(0, places).view(
            len(rows), len(steps_back), self._observations.shape[1]
        )
        return frames.mul_((steps_back <= ages[:, None])[:, :, None]) if self._lead else frames
