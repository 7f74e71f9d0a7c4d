"""`Simulator`, a vector env whose states can be saved, copied and restored."""

import abc
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playmill.envs.vec_env import VecEnv
from playmill.kit.entry_points import RuleMode
from playmill.utils.array_types import BoolArray, Int64Array

Snapshot = Mapping[str, NDArray[Any]]
"""Arrays by name, with a row for each env. Checkpoints store them under these names."""

EnvIndices = Int64Array | BoolArray | slice


class Simulator(VecEnv):
    """A vector env with snapshots, which search, demonstration starts and exact resuming need.

    An env that is restored from a snapshot goes on exactly as the original would have. No row is ever idle.
    """

    mode: RuleMode = "compiled"
    """How the rules run. A simulator that is made to copy this one's states should run them alike."""

    @abc.abstractmethod
    def reset(self, seeds: NDArray[np.uint64] | None = None, indices: EnvIndices = slice(None)) -> None:
        """Start new episodes in some envs, by default in all. Without seeds, each goes on with its own stream."""

    @abc.abstractmethod
    def state_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that hold the envs' whole state, without copying. Each has a row for each allocated env."""

    def snapshot(self, indices: int | EnvIndices = slice(None)) -> Snapshot:
        """Return a copy of the state of some envs, by default of all."""
        return {name: np.array(array[: self.num_envs][indices]) for name, array in self.state_arrays().items()}

    def restore(self, snapshot: Snapshot) -> None:
        """Put the envs into the states of a snapshot. A snapshot of one env is copied into all."""
        for name, array in self.state_arrays().items():
            array[: self.num_envs] = snapshot[name]

    def copy_env(self, source: VecEnv, row: int) -> None:
        """Put every env into the state of one env of `source`, which plays the same game."""
        assert isinstance(source, Simulator)
        self.max_steps = source.max_steps
        self.set_stages(source.stages[row])
        self.restore(source.snapshot(row))

    @abc.abstractmethod
    def restore_untrusted(self, snapshot: Snapshot) -> None:
        """Restore a snapshot that anybody may have written. Raise a `ValueError` if it does not fit these envs."""

    @abc.abstractmethod
    def resample_hidden(self, seeds: NDArray[np.uint64]) -> None:
        """Redraw each env's future randomness, and whatever else its agent cannot see, from a seed for each."""

    @abc.abstractmethod
    def set_states(self, states: NDArray[Any], seats: ArrayLike | None = None) -> None:
        """Put a record of `spec.state_dtype` into each env, and observe it.

        In a game for several players, it is observed for `seats`, and by default for the first seat that has to move.
        """

    def resize(self, num_envs: int) -> None:
        """Use only the first rows from now on, at most as many as the simulator was made with."""
        if not 0 <= num_envs <= len(self.live):
            raise ValueError(f"A simulator of {len(self.live)} envs cannot be resized to {num_envs}.")
        self._vec.num_envs = num_envs

    def keep(self, indices: Int64Array) -> Int64Array:
        """Drop all but some envs, given in rising order, so that no time goes into stepping the others.

        The last of the kept envs move into the gaps. Return the index that each row had before.
        """
        old_indices = np.arange(len(indices))
        sources = indices[indices >= len(indices)]
        if len(sources):
            gaps = np.setdiff1d(old_indices, indices, assume_unique=True)
            old_indices[gaps] = sources
            self._move_envs(sources, gaps)
        self.resize(len(indices))
        return old_indices

    def _move_envs(self, sources: Int64Array, targets: Int64Array) -> None:
        for array in self.state_arrays().values():
            array[targets] = array[sources]

    @property
    def max_steps(self) -> int:
        """The length at which episodes are truncated. It starts as `spec.max_steps`, or else as the largest int64."""
        return self._buffers.max_steps

    @max_steps.setter
    def max_steps(self, max_steps: int) -> None:
        self._buffers.max_steps = max_steps
