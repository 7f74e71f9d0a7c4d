"""`RolloutStorage`: a rollout as tensors on the learner's device."""

import numpy as np
import torch
from torch import Tensor

from playmill.backends.learner import Rollout
from playmill.backends.torch.devices import DeviceTransfer
from playmill.backends.torch.loss import RolloutBatch
from playmill.backends.torch.ops import NetworkInputs
from playmill.kit.game import ONGOING
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array


class RolloutStorage:
    """Holds what the update needs to repeat the forward passes of collecting, and to compute the loss.

    The network's inputs are added step by step, and the rest is uploaded at once before an update. As in `Rollout`,
    the sample of `env` at `step` is in row `step * num_envs + env`. Each observation is stored once, and frames are
    stacked when they are read.
    """

    _all_rows: RolloutBatch  # these two are set by `upload`
    _not_done: Tensor

    def __init__(self, model: Model, rollout: Rollout, transfer: DeviceTransfer) -> None:
        num_rows = len(rollout.live)
        self._rollout = rollout
        self._transfer = transfer
        self._num_frames = model.architecture.frames
        self._history_rows = (self._num_frames - 1) * rollout.num_envs  # the observations from before the rollout
        with transfer.device:
            # The history, followed by a copy of the rollout's observations unless the device can read the host's.
            copied_rows = 0 if transfer.shares_memory else num_rows
            self._observations = torch.zeros(self._history_rows + copied_rows, model.observation.size)
            self._lags = torch.arange(self._num_frames)  # how many steps old each frame of a stack is
            self._episode_steps = torch.zeros(num_rows)
            self._states = torch.zeros(num_rows, model.memory_parts.state)  # the recurrent state before a row's step
            self._next_states = torch.zeros_like(self._states)
            self.noise_seeds = torch.zeros(num_rows, dtype=torch.int64)

    def add_step(self, rows: slice, inputs: NetworkInputs, next_state: Tensor) -> None:
        """Store one step's inputs to the network, and the recurrent state that it returned."""
        num_envs = self._rollout.num_envs
        is_first_step = rows.start < num_envs
        for lag in range(self._num_frames if is_first_step else 1):
            start = self._history_rows + rows.start - lag * num_envs
            if start < len(self._observations):
                self._observations[start : start + len(next_state)] = inputs.frames[:, lag]
        self._episode_steps[rows] = inputs.episode_steps
        self._states[rows] = inputs.state
        self._next_states[rows] = next_state

    def upload(self, value_targets: Float32Array) -> None:
        """Copy to the device what the loss reads of the rollout."""
        rollout = self._rollout
        to_device = self._transfer.to_device
        self._all_rows = RolloutBatch(
            masks=to_device(rollout.masks),
            actions=to_device(rollout.actions),
            old_log_probs=to_device(rollout.log_probs),
            old_values=to_device(rollout.values),
            advantages=to_device(rollout.advantages),
            returns=to_device(rollout.returns),
            value_targets=to_device(value_targets),
            target_probs=to_device(rollout.target_probs),
            is_valid=to_device(rollout.live),
        )
        self._not_done = to_device(((rollout.outcomes == ONGOING) & rollout.live).astype(np.float32))

    def batch(self, rows: Tensor, is_padding: Tensor) -> RolloutBatch:
        """Return what the loss reads of these rows. Both arguments are (batch,)."""
        batch = RolloutBatch(*(tensor[rows] for tensor in self._all_rows))
        return batch._replace(is_valid=batch.is_valid & ~is_padding)

    def inputs(self, rows: Tensor) -> NetworkInputs:
        """Return the network's inputs for rows of shape (batch,), or (steps, sequences) for a recurrent network."""
        is_sequences = rows.ndim == 2
        flat_rows = rows.flatten()
        return NetworkInputs(
            frames=self._stack_frames(flat_rows, self._lags),
            episode_steps=self._episode_steps[flat_rows],
            state=self._states[rows[0] if is_sequences else rows],
            not_done=self._not_done[rows] if is_sequences else None,
            noise_seeds=self.noise_seeds[flat_rows],
        )

    def next_inputs(self, rows: Tensor, next_observations: Tensor) -> NetworkInputs:
        """Return the network's inputs for the observations that these rows led to, as if no episode had ended."""
        frames = torch.cat([next_observations[:, None], self._stack_frames(rows, self._lags[:-1])], dim=1)
        return NetworkInputs(frames, self._episode_steps[rows] + 1, self._next_states[rows])

    def _stack_frames(self, rows: Tensor, lags: Tensor) -> Tensor:
        """Return (batch, lags, observation size), with zeros for frames from before the start of the episode."""
        frames = self._read_observations((rows[:, None] - lags * self._rollout.num_envs).flatten())
        frames = frames.view(len(rows), len(lags), self._observations.shape[1])
        if self._history_rows:
            is_in_episode = lags <= self._episode_steps[rows, None]
            frames.mul_(is_in_episode[:, :, None])
        return frames

    def _read_observations(self, rows: Tensor) -> Tensor:
        """Return copies of some rows' observations. A negative row is from before the rollout."""
        if not self._transfer.shares_memory:
            return self._observations.index_select(0, self._history_rows + rows)
        observations = torch.from_numpy(self._rollout.observations[rows.clamp(min=0).numpy()])
        if self._history_rows:
            is_history = rows < 0
            observations[is_history] = self._observations[rows[is_history]]
        return observations
