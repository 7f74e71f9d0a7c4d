"""The process group: the ranks that train one policy together under torchrun.

Usually there is one rank, and then every collective returns at once. `ProcessGroup` itself is such a group of one.
It builds all collectives from `all_reduce`, which `backends/torch/distributed.py` implements for several ranks.
"""

import json
import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from playmill.errors import PlaymillError

_MIN_COUNT = 1e-30  # so that pooling the moments of no samples at all does not divide by zero


class RankLostError(PlaymillError):
    """Another rank has died, failed or stopped responding."""


def is_launched() -> bool:
    """Return whether torchrun, or a launcher that sets the same variables, has started several processes."""
    return os.environ.get("WORLD_SIZE", "1") not in ("", "1") and {"RANK", "MASTER_ADDR"} <= os.environ.keys()


class ProcessGroup:
    """Collectives over NumPy arrays, named as in `torch.distributed`.

    Every rank must make the same calls in the same order, and each gets the same result.
    """

    rank = 0
    world_size = 1
    same_rounding = True
    """Whether all ranks do their arithmetic alike to the last bit. Different kinds of CPU do not."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    @property
    def is_rank_zero(self) -> bool:
        """Whether this is the rank that evaluates and writes the run's folder."""
        return self.rank == 0

    def set_device(self, device: Any) -> None:
        """Declare the `torch.device` that this rank trains on. Call it before reducing any tensor on that device."""

    def all_reduce(self, values: Any) -> None:
        """Replace a contiguous array or tensor, in place, by its sum over the ranks."""

    def all_reduce_scalars(self, *values: float) -> list[float]:
        """Return the sum over the ranks of each of the given numbers."""
        totals = np.array(values, np.float64)
        self.all_reduce(totals)
        return list(totals.tolist())

    def all_gather(self, value: Any) -> list[Any]:
        """Return every rank's value. Values travel as JSON, so that no pickle crosses the network."""
        if self.world_size == 1:
            return [value]
        return [json.loads(content) for content in self.all_gather_bytes(json.dumps(value).encode())]

    def all_gather_scalar(self, number: float) -> NDArray[Any]:
        """Return every rank's number, as an array of shape (world_size,)."""
        return self.all_gather_rows(np.array([number]), slice(self.rank, self.rank + 1), self.world_size)

    def all_gather_bytes(self, content: bytes) -> list[bytes]:
        """Return every rank's bytes, which may differ in length."""
        ends = self.all_gather_scalar(len(content)).cumsum()
        local = slice(ends[self.rank] - len(content), ends[self.rank])
        joined = self.all_gather_rows(np.frombuffer(content, np.uint8), local, ends[-1])
        return [part.tobytes() for part in np.split(joined, ends[:-1])]

    def all_gather_rows(self, rows: NDArray[Any], local: slice, total: int) -> NDArray[Any]:
        """Return an array of `total` rows, in which each rank's `rows` fill its slice `local`."""
        if self.world_size == 1:
            return rows
        gathered = np.zeros((total, *rows.shape[1:]), rows.dtype)
        gathered[local] = rows
        self.all_reduce(gathered.reshape(-1).view(np.uint8))  # adding zero bytes copies any dtype exactly
        return gathered

    def broadcast(self, array: NDArray[Any]) -> None:
        """Overwrite an array, in place, with rank 0's."""
        local = slice(1 if self.is_rank_zero else 0)
        array[...] = self.all_gather_rows(array[None][local], local, 1)[0]

    def pool_moments(self, count: Any, mean: Any, variance: Any) -> tuple[Any, Any, Any]:
        """Return the count, mean and variance of all ranks' samples, given this rank's as numbers or arrays."""
        if self.world_size == 1:
            return count, mean, variance
        table = np.zeros((self.world_size, 3, *np.shape(mean)))
        table[self.rank] = np.broadcast_arrays(count, mean, variance)
        self.all_reduce(table)
        counts, means, variances = table.swapaxes(0, 1)
        weights = np.maximum(counts, _MIN_COUNT)
        weights = weights / weights.sum(axis=0)
        mean = (weights * means).sum(axis=0)
        variance = (weights * (variances + (means - mean) ** 2)).sum(axis=0)
        return counts.sum(axis=0), mean, variance

    def mean_and_variance(self, values: NDArray[Any]) -> tuple[Any, Any]:
        """Return the mean and variance of all ranks' values together."""
        _, mean, variance = self.pool_moments(len(values), values.mean(), values.var())
        return mean, variance


SINGLE_PROCESS = ProcessGroup()
