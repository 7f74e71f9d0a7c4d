"""The processes that train one policy together. Usually there is only one, and then none of this costs anything."""

import json
import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from playmill.errors import PlaymillError


class RankLostError(PlaymillError):
    """Another process of the team has died, failed or fallen silent."""


def is_launched() -> bool:
    """Whether torchrun, or something that sets the same variables, has started several processes."""
    return os.environ.get("WORLD_SIZE", "1") not in ("", "1") and {"RANK", "MASTER_ADDR"} <= os.environ.keys()


class Team:
    """Every rank must make the same calls in the same order, and each gets the same answers. Rank 0 leads."""

    rank, size = 0, 1
    rounds_alike = True
    """Whether all ranks do their arithmetic to the same last bit, which different kinds of CPU do not."""

    def add_up(self, values: Any) -> None:
        """Replace a contiguous array or tensor by its sum over the ranks."""

    def use_device(self, device: Any) -> None:
        """Name the `torch.device` on which this rank learns, before any tensor on it is added up."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def sums(self, *values: float) -> list[float]:
        self.add_up(totals := np.array(values, np.float64))
        return list(totals.tolist())

    def pool(self, count: Any, mean: Any, variance: Any) -> tuple[Any, Any, Any]:
        """The count, mean and variance of all ranks' samples together. They may be arrays, by column."""
        if self.size == 1:
            return count, mean, variance
        table = np.zeros((self.size, 3, *np.shape(mean)))
        table[self.rank] = np.broadcast_arrays(count, mean, variance)
        self.add_up(table)
        counts, means, variances = table.swapaxes(0, 1)
        shares = np.maximum(counts, 1e-30) / np.maximum(counts, 1e-30).sum(axis=0)
        mean = (shares * means).sum(axis=0)
        return counts.sum(axis=0), mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)

    def moments(self, values: NDArray[Any]) -> tuple[Any, Any]:
        return self.pool(len(values), values.mean(), values.var())[1:]

    def join(self, rows: NDArray[Any], own: slice, total: int) -> NDArray[Any]:
        """An array of `total` rows, of which each rank gives its `own`."""
        if self.size == 1:
            return rows
        whole = np.zeros((total, *rows.shape[1:]), rows.dtype)
        whole[own] = rows
        self.add_up(whole.reshape(-1).view(np.uint8))
        return whole

    def each(self, number: float) -> NDArray[Any]:
        """Every rank's number."""
        return self.join(np.array([number]), slice(self.rank, self.rank + 1), self.size)

    def copy_leaders(self, array: NDArray[Any]) -> None:
        array[...] = self.join(array[None][: int(self.leads)], slice(int(self.leads)), 1)[0]

    def exchange(self, content: bytes) -> list[bytes]:
        """What each rank has to say."""
        ends = self.each(len(content)).cumsum()
        own = slice(ends[self.rank] - len(content), ends[self.rank])
        return [
            part.tobytes() for part in np.split(self.join(np.frombuffer(content, np.uint8), own, ends[-1]), ends[:-1])
        ]

    def tell(self, value: Any) -> list[Any]:
        """The same for values that JSON can hold: no pickle crosses the network."""
        if self.size == 1:
            return [value]
        return [json.loads(content) for content in self.exchange(json.dumps(value).encode())]


ALONE = Team()
