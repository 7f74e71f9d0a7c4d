"""From the observations of a Gymnasium space to rows of float32."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from playmill.envs.python.spaces import Leaf, Misfit, leaves
from playmill.errors import InputError, quote

LARGEST_FLOAT = float(np.finfo(np.float32).max)

Origin = Mapping[int, float]
"""By column: what is subtracted from a reading before it is rounded to float32. For whole numbers it is an int."""


def picture_axes(leaf: Leaf) -> tuple[int, ...] | None:
    """For a picture, the order of its axes that puts height and width last. None for any other leaf."""
    shape = leaf.shape
    if not (isinstance(leaf.space, Box) and leaf.space.dtype == np.uint8 and len(shape) >= 2 and leaf.size):
        return None
    axes = tuple(range(len(shape)))
    channels_last = len(shape) >= 3 and shape[-1] < shape[-2] and shape[-1] <= shape[-3]
    return (*axes[:-3], axes[-1], *axes[-3:-1]) if channels_last else axes


class ObservationCodec:
    """The leaves lie end to end. Discrete values are counted from zero, and pictures have their channels first."""

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.leaves = [leaf for leaf in leaves(space, "observation") if leaf.size]
        if not self.leaves:
            raise InputError("The observation space holds no number.")
        self.size = sum(leaf.size for leaf in self.leaves)
        ids = np.concatenate([leaf.counts * leaf.is_numbered for leaf in self.leaves])
        self._has_ids = bool(ids.any())
        self._low = np.where(ids, 0, -LARGEST_FLOAT).astype(np.float32)
        self._high = np.where(ids, ids - 1, LARGEST_FLOAT).astype(np.float32)

    @property
    def whole_columns(self) -> NDArray[np.bool_]:
        return np.concatenate([np.full(leaf.size, leaf.space.dtype.kind != "f") for leaf in self.leaves])

    @property
    def precise_columns(self) -> NDArray[np.bool_]:
        """Those of a Box whose type has values that float32 does not."""
        return np.concatenate(
            [
                np.full(leaf.size, isinstance(leaf.space, Box) and not np.can_cast(leaf.space.dtype, np.float32))
                for leaf in self.leaves
            ]
        )

    def offsets(self, origin: Origin) -> list[NDArray[Any] | None]:
        """For each leaf, what is subtracted from its values, if anything: an array of int64 or float64."""
        offsets: list[NDArray[Any] | None] = []
        start = 0
        for leaf in self.leaves:
            if leaf.is_numbered:
                offsets.append(np.asarray(leaf.space.start, np.int64) if np.any(leaf.space.start) else None)
            elif any(start <= column < start + leaf.size for column in origin):
                bases = [origin.get(column, 0) for column in range(start, start + leaf.size)]
                offsets.append(_exact_array(bases).reshape(leaf.shape))
            else:
                offsets.append(None)
            start += leaf.size
        return offsets

    def views(self, table: NDArray[Any]) -> list[NDArray[Any]]:
        """For each leaf, its columns of the table, with the leaf's own shape after the rows."""
        views, start = [], 0
        for leaf in self.leaves:
            axes = picture_axes(leaf) or tuple(range(len(leaf.shape)))
            stored = table[:, start : start + leaf.size].reshape(len(table), *(leaf.shape[axis] for axis in axes))
            views.append(stored.transpose(0, *(1 + axes.index(axis) for axis in range(len(axes)))))
            start += leaf.size
        return views

    def find_problem(self, table: NDArray[np.float32]) -> tuple[int, str] | None:
        """The first row that a network cannot take in, and why."""
        sound = (table >= self._low) & (table <= self._high) if self._has_ids else np.isfinite(table)
        if np.count_nonzero(sound) == sound.size:  # on a few rows, this is quicker than `all`
            return None
        row = int(np.argmin(sound.all(axis=1)))
        for leaf, values, fine in zip(self.leaves, self.views(table), self.views(sound), strict=True):
            if not fine[row].all():
                index = int(np.argmin(fine[row]))
                value = float(values[row].flat[index])
                if not (leaf.is_numbered and math.isfinite(value)):
                    return row, f"{leaf.element(index)} is {value}"
                first = int(np.ravel(leaf.space.start)[index])
                allowed = f"its space runs from {first} to {first + leaf.counts[index] - 1}"
                return row, f"{leaf.element(index)} is {value + first:.10g}, but {allowed}"
        raise AssertionError("every column belongs to a leaf")


class ObservationWriter:
    """Copies observations into a table, so that an env may reuse its arrays."""

    def __init__(self, codec: ObservationCodec, table: NDArray[np.float32], origin: Origin | None = None) -> None:
        self._targets = [
            (leaf, leaf.path, leaf.shape, offset, view)
            for leaf, offset, view in zip(codec.leaves, codec.offsets(origin or {}), codec.views(table), strict=True)
        ]
        _, path, _, offset, view = self._targets[0]
        self.plain_view = view if not path and offset is None else None
        """If an observation needs no more than copying: the table, with its shape after the rows."""

    def write(self, rows: int | slice, observation: Any, envs: tuple[int, ...] = ()) -> None:
        """One observation into one row, or a batched one into a slice, whose length `batch` holds."""
        for leaf, path, shape, offset, view in self._targets:
            value = leaf.pick(observation) if path else observation
            try:
                if getattr(value, "shape", ()) != envs + shape:
                    value = _reshaped(leaf, value, envs + shape)
                if offset is not None and getattr(value, "dtype", None) == np.uint64 and offset.dtype.kind == "i":
                    value = value.astype(np.int64)  # NumPy would subtract the two in float64
                view[rows] = value if offset is None else value - offset
            except (TypeError, ValueError):
                raise Misfit(f"{leaf.name} is {quote(value)}, which does not fit {quote(leaf.space)}") from None


def _exact_array(numbers: list[float]) -> NDArray[Any]:
    """Whole numbers from 2⁶³ on wrap around, as the readings do, which leaves their differences right."""
    if all(isinstance(number, int) for number in numbers):
        return np.array([number % 2**64 for number in numbers], np.uint64).view(np.int64)
    return np.array(numbers, np.float64)


def _reshaped(leaf: Leaf, value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """Axes of length 1 may come and go. Any other difference is refused, as NumPy would broadcast it silently."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise Misfit(f"{leaf.name} has the shape {array.shape}, not {shape} as its space declares")
    return array.reshape(shape)
