"""Conversion between the values of Gymnasium spaces and playmill's rows of numbers: observations, actions and masks."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, MultiBinary, MultiDiscrete, Space, Tuple
from numpy.typing import NDArray

from playmill.envs.spaces.leaves import InvalidValueError, Leaf, from_leaves, iter_leaves, subspaces
from playmill.errors import InputError, quote
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array

MAX_FLOAT32 = float(np.finfo(np.float32).max)
MASK_KEY = "action_mask"  # in an observation or an info

_MIN_INFINITE_BOUND = 1e30  # envs often write the largest float for "no bound"

ObservationOrigin = Mapping[int, float]
"""Maps a column of the observation to a value that is subtracted from it before it is rounded to float32.

It preserves small changes on a large base, such as a clock's. The value is an int for a column of integers.
"""


# Observations


def image_axes(leaf: Leaf) -> tuple[int, ...] | None:
    """Return the order of an image's axes that puts height and width last, or None if the leaf is not an image."""
    shape = leaf.shape
    is_image = isinstance(leaf.space, Box) and leaf.space.dtype == np.uint8 and len(shape) >= 2 and leaf.size > 0
    if not is_image:
        return None
    axes = tuple(range(len(shape)))
    has_channels_last = len(shape) >= 3 and shape[-1] < shape[-2] and shape[-1] <= shape[-3]
    if has_channels_last:
        return (*axes[:-3], axes[-1], *axes[-3:-1])
    return axes


class ObservationCodec:
    """The layout of an observation space in a row of float32.

    The leaves lie end to end. Discrete values are counted from zero, and images have their channels first.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.leaves = [leaf for leaf in iter_leaves(space, "observation") if leaf.size]
        if not self.leaves:
            raise InputError("The observation space is empty.")
        self.size = sum(leaf.size for leaf in self.leaves)

        num_ids = np.concatenate([leaf.nvec if leaf.is_discrete else np.zeros_like(leaf.nvec) for leaf in self.leaves])
        self._has_ids = bool(num_ids.any())
        self._low = np.where(num_ids, 0, -MAX_FLOAT32).astype(np.float32)
        self._high = np.where(num_ids, num_ids - 1, MAX_FLOAT32).astype(np.float32)

    @property
    def integer_columns(self) -> BoolArray:
        """Whether each column comes from a space of integers."""
        return self._by_column([leaf.space.dtype.kind != "f" for leaf in self.leaves])

    @property
    def high_precision_columns(self) -> BoolArray:
        """Whether each column comes from a Box whose dtype has values that float32 lacks."""
        return self._by_column(
            [isinstance(leaf.space, Box) and not np.can_cast(leaf.space.dtype, np.float32) for leaf in self.leaves]
        )

    def _by_column(self, by_leaf: list[bool]) -> BoolArray:
        return np.repeat(by_leaf, [leaf.size for leaf in self.leaves])

    def offsets(self, origin: ObservationOrigin) -> list[NDArray[Any] | None]:
        """Return for each leaf the int64 or float64 array that is subtracted from its values, or None if nothing is."""
        offsets: list[NDArray[Any] | None] = []
        start = 0
        for leaf in self.leaves:
            columns = range(start, start + leaf.size)
            if leaf.is_discrete:
                offsets.append(np.asarray(leaf.space.start, np.int64) if np.any(leaf.space.start) else None)
            elif any(column in columns for column in origin):
                offsets.append(_exact_array([origin.get(column, 0) for column in columns]).reshape(leaf.shape))
            else:
                offsets.append(None)
            start += leaf.size
        return offsets

    def views(self, rows: NDArray[Any]) -> list[NDArray[Any]]:
        """Return for each leaf a view of its columns, with the shape (len(rows), *leaf.shape)."""
        views = []
        start = 0
        for leaf in self.leaves:
            axes = image_axes(leaf) or tuple(range(len(leaf.shape)))
            stored = rows[:, start : start + leaf.size].reshape(len(rows), *(leaf.shape[axis] for axis in axes))
            views.append(stored.transpose(0, *(1 + axes.index(axis) for axis in range(len(axes)))))
            start += leaf.size
        return views

    def find_problem(self, rows: Float32Array) -> tuple[int, str] | None:
        """Return the first row with a number that is not finite or an id that is out of range, and what is wrong."""
        is_valid = (rows >= self._low) & (rows <= self._high) if self._has_ids else np.isfinite(rows)
        if np.count_nonzero(is_valid) == is_valid.size:  # on a few rows, this is quicker than `all`
            return None
        row = int(np.argmin(is_valid.all(axis=1)))
        for leaf, values, leaf_is_valid in zip(self.leaves, self.views(rows), self.views(is_valid), strict=True):
            if not leaf_is_valid[row].all():
                index = int(np.argmin(leaf_is_valid[row]))
                return row, _describe_invalid(leaf, index, float(values[row].flat[index]))
        raise AssertionError("every column belongs to a leaf")


def _describe_invalid(leaf: Leaf, index: int, stored: float) -> str:
    name = leaf.element_name(index)
    if not (leaf.is_discrete and math.isfinite(stored)):
        return f"{name} is {stored}"
    start = int(np.ravel(leaf.space.start)[index])
    return f"{name} is {stored + start:.10g}, but its space runs from {start} to {start + leaf.nvec[index] - 1}"


def _exact_array(numbers: list[float]) -> NDArray[Any]:
    """Return the numbers as int64 if all are integers, and otherwise as float64.

    Integers from 2⁶³ on wrap around. So do the uint64 observations, which leaves the differences right.
    """
    if all(isinstance(number, int) for number in numbers):
        return np.array([number % 2**64 for number in numbers], np.uint64).view(np.int64)
    return np.array(numbers, np.float64)


class ObservationWriter:
    """Copies observations into the rows of one array, so an env is free to reuse its own arrays."""

    def __init__(self, codec: ObservationCodec, rows: Float32Array, origin: ObservationOrigin | None = None) -> None:
        offsets = codec.offsets(origin or {})
        views = codec.views(rows)
        # The path and shape are looked up here, since `write` runs for every step of every env.
        self._targets = [
            (leaf, leaf.path, leaf.shape, offset, view)
            for leaf, offset, view in zip(codec.leaves, offsets, views, strict=True)
        ]
        is_one_array = not codec.leaves[0].path and offsets[0] is None
        self.direct_view = views[0] if is_one_array else None
        """Where an observation is one array that needs no offset, `direct_view[row] = observation` writes it."""

    def write(self, rows: int | slice, observation: Any, batch_shape: tuple[int, ...] = ()) -> None:
        """Write one observation into a row, or a batched one into a slice, whose length is `batch_shape[0]`."""
        for leaf, path, shape, offset, view in self._targets:
            value = leaf.extract(observation) if path else observation
            try:
                if getattr(value, "shape", ()) != batch_shape + shape:
                    value = _reshape(leaf, value, batch_shape + shape)
                if offset is not None and getattr(value, "dtype", None) == np.uint64 and offset.dtype.kind == "i":
                    value = value.astype(np.int64)  # NumPy would subtract the two in float64
                view[rows] = value if offset is None else value - offset
            except (TypeError, ValueError):
                problem = f"{leaf.name} is {quote(value)}, which does not fit {quote(leaf.space)}"
                raise InvalidValueError(problem) from None


def _reshape(leaf: Leaf, value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """Add or drop axes of length 1. Any other difference is refused, since NumPy might broadcast it silently."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise InvalidValueError(f"{leaf.name} has the shape {array.shape}, not {shape} as its space declares")
    return array.reshape(shape)


# Actions


def real_action_bounds(space: Box) -> tuple[Float64Array, Float64Array]:
    """Return the flat low and high bounds within which a policy chooses the elements of a Box.

    An integer's range is wider by 0.5 at each end, so that rounding gives every value an equal share. So is a range
    that holds one value only, since it must not be empty.
    """
    low = space.low.astype(np.float64).ravel()
    high = space.high.astype(np.float64).ravel()
    margin = np.where((low == high) | (np.dtype(space.dtype).kind != "f"), 0.5, 0.0)
    return (
        np.where(space.bounded_below.ravel() & (low > -_MIN_INFINITE_BOUND), low - margin, -np.inf),
        np.where(space.bounded_above.ravel() & (high < _MIN_INFINITE_BOUND), high + margin, np.inf),
    )


def integer_bounds(space: Box) -> tuple[Float64Array, Float64Array]:
    """Return an integer Box's bounds as float64, rounded inwards so that casting back cannot overflow."""
    low = space.low.astype(np.float64)
    high = space.high.astype(np.float64)
    is_below = low.astype(object) < space.low.astype(object)  # Python compares a float with an int exactly
    is_above = high.astype(object) > space.high.astype(object)
    return np.where(is_below, np.nextafter(low, np.inf), low), np.where(is_above, np.nextafter(high, -np.inf), high)


class ActionCodec:
    """The layout of an action space in a row of slots, and of its mask in a row of booleans.

    Each element of each leaf is one slot, and has an entry in the mask for each of its values. The elements of a Box
    have one entry each in playmill's masks, but none in an env's.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.leaves = list(iter_leaves(space, "action"))
        if not sum(leaf.size for leaf in self.leaves):
            raise InputError("The action space is empty.")
        nvec = np.concatenate([leaf.nvec for leaf in self.leaves])
        widths = np.maximum(nvec, 1)
        self.num_slots = len(nvec)
        self.width = int(widths.sum())  # of playmill's mask
        self.mask_size = int(nvec.sum())  # of an env's mask
        self.mask_columns = slice(None) if nvec.all() else np.flatnonzero(np.repeat(nvec > 0, widths))
        """Where the entries of an env's mask lie in playmill's."""
        self.start_values: list[int] = []
        """For each slot, the env's value for option 0."""
        for leaf in self.leaves:
            self.start_values += np.ravel(leaf.space.start).tolist() if leaf.is_discrete else [0] * leaf.size

        self._slot_columns = np.cumsum(widths) - widths  # the first of each slot in a mask
        self._is_real = nvec == 0
        self._integer_bounds = {
            leaf.name: integer_bounds(leaf.space)
            for leaf in self.leaves
            if isinstance(leaf.space, Box) and leaf.space.dtype.kind != "f"
        }

    def decode_batch(self, actions: NDArray[np.int32]) -> Any:
        """Return rows of slots as one batched action, as a Gymnasium vector env takes it."""
        return from_leaves(self.space, self._decode_leaves(actions))

    def decode_each(self, actions: NDArray[np.int32]) -> list[Any]:
        """Return an action for each row of slots, of the types that `space.sample` gives."""
        by_leaf = []
        for leaf, array in zip(self.leaves, self._decode_leaves(actions), strict=True):
            if isinstance(leaf.space, Box) and not leaf.space.shape:
                by_leaf.append([array[row, ...] for row in range(len(array))])  # 0-d arrays, not NumPy scalars
            else:
                by_leaf.append(list(array))
        if not self.leaves[0].path:
            return by_leaf[0]
        return [from_leaves(self.space, iter(values)) for values in zip(*by_leaf, strict=True)]

    def _decode_leaves(self, actions: NDArray[np.int32]) -> Iterator[NDArray[Any]]:
        """Yield each leaf's values for all rows. The arrays are new, since an env may keep or change its action."""
        start = 0
        for leaf in self.leaves:
            space = leaf.space
            stop = start + leaf.size
            values = actions[:, start:stop].reshape(len(actions), *space.shape)
            if isinstance(space, Box):
                values = values.view(np.float32)
                if space.dtype.kind != "f":
                    low, high = self._integer_bounds[leaf.name]
                    values = np.minimum(np.maximum(np.rint(values), low), high).astype(space.dtype)
                values = np.minimum(np.maximum(values, space.low), space.high)
            elif leaf.is_discrete:
                values = values + space.start
            yield values.astype(space.dtype)
            start = stop

    def flatten_mask(self, mask: Any) -> Any:
        """Return an env's mask as one array of `mask_size`. It may be flat already, or nested like the action."""
        if getattr(mask, "shape", None) == (self.mask_size,) and mask.dtype != object:
            return mask
        return np.concatenate([np.ones(0), *_flatten_mask(self.space, mask, "action")])

    def find_empty_mask(self, masks: BoolArray) -> tuple[int, str] | None:
        """Return the first row of playmill's masks in which a choice has no legal option, and its name."""
        has_option = np.logical_or.reduceat(masks, self._slot_columns, axis=1) | self._is_real
        if has_option.all():
            return None
        row, slot = np.argwhere(~has_option)[0].tolist()
        slot_names = [leaf.element_name(index) for leaf in self.leaves for index in range(leaf.size)]
        return row, slot_names[slot]


# Masks


class MaskShapeError(InvalidValueError):
    """A mask is not laid out as the action is."""


def masks_to_bool(masks: Float32Array) -> BoolArray:
    """Convert rows of 0 and 1. Other numbers are refused: an additive mask of 0 and -inf would mean the opposite."""
    is_legal: BoolArray = masks != 0
    if not np.array_equal(is_legal, masks):
        row, column = np.argwhere(is_legal != masks)[0].tolist()
        raise InvalidValueError(f"the mask holds {masks[row, column]:g}, but only 0 and 1 are allowed", row)
    return is_legal


def _flatten_mask(space: Any, mask: Any, name: str) -> Iterator[NDArray[Any]]:
    """Yield the flat pieces of the mask of a space, and check their sizes. A mask of None allows everything."""
    child_masks = _child_masks(space, mask, name)
    if child_masks is not None:
        for (key, child), child_mask in zip(subspaces(space) or (), child_masks, strict=True):
            yield from _flatten_mask(child, child_mask, f"{name}[{key!r}]")
        return

    nvec = np.concatenate([np.zeros(0, np.int64), *(leaf.nvec for leaf in iter_leaves(space, name))])
    if mask is None:
        yield np.ones(nvec.sum())
        return
    try:
        pieces = list(_flat_arrays(mask))
    except (TypeError, ValueError):
        raise MaskShapeError(f"the mask of {name} is {quote(mask)}, not an array of booleans") from None
    sizes = [piece.size for piece in pieces]
    if sum(sizes) != nvec.sum():
        raise MaskShapeError(
            f"the mask of {name} has {sum(sizes)} entries, not the expected {nvec.sum()}: "
            "an entry for each option, and two (off, on) for each switch"
        )
    if isinstance(space, MultiDiscrete | MultiBinary) and len(sizes) > 1 and sizes != nvec.tolist():
        raise MaskShapeError(f"the mask of {name} has parts of {quote(sizes)} entries, not {quote(nvec.tolist())}")
    yield from pieces


def _child_masks(space: Any, mask: Any, name: str) -> list[Any] | None:
    """Return the mask of each subspace of a Dict or Tuple, or None if the mask is not nested as the space is."""
    if isinstance(space, Dict) and isinstance(mask, Mapping):
        for key in mask:
            if key not in space.spaces:
                raise MaskShapeError(f"the mask of {name} has the key {quote(key)}, which the action does not")
        return [mask.get(key) for key in space.spaces]
    if isinstance(space, Tuple) and isinstance(mask, tuple | list) and len(mask) == len(space.spaces):
        return None if all(map(np.isscalar, mask)) else list(mask)
    return None


def _flat_arrays(mask: Any) -> Iterator[Float32Array]:
    """Yield each array in nested lists or tuples, flattened."""
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        for item in mask:
            yield from _flat_arrays(item)
    else:
        yield np.asarray(mask, np.float32).ravel()
