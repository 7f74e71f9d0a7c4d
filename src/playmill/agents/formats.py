"""Converts between the observations, masks and actions that a user of `Policy` has, and a network's flat rows."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playmill.envs.spaces.codecs import MASK_KEY, ObservationOrigin, ObservationWriter, masks_to_bool
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spaces.leaves import InvalidValueError, unbatch
from playmill.errors import InputError
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout, Target
from playmill.utils.array_types import BoolArray, Float32Array


class ObservationBatch(NamedTuple):
    """One observation or several, as rows that have been checked."""

    rows: Float32Array  # (observations, observation size)
    is_single: bool  # whether one was given without a batch axis, so that results get none either
    embedded_mask: Any = None  # the `action_mask` entry of a Python env's observation, if it has one


class GameFormat:
    """The format of a compiled game: an observation is a flat row or a mapping by field, and a mask is a flat row."""

    def __init__(self, observation: ObservationLayout, action: ActionLayout) -> None:
        self._observation = observation
        self._action = action
        self._targets = {name for name, field in observation.fields.items() if isinstance(field, Target)}

    def read_observations(self, observation: Any) -> ObservationBatch:
        size = self._observation.size
        if isinstance(observation, Mapping):
            observation = self._flatten(observation)
        array = np.ascontiguousarray(observation, np.float32)
        if array.ndim > 2 or array.shape[-1] != size:
            raise InputError(f"An observation has {size} numbers, but this has the shape {array.shape}.")
        rows = array.reshape(-1, size)
        _refuse_problem(self._observation.find_problem(rows))
        return ObservationBatch(rows, is_single=array.ndim == 1)

    def read_masks(self, mask: ArrayLike | None, batch: ObservationBatch) -> BoolArray:
        """Return (observations, action width) masks. A single mask applies to all, and None allows everything."""
        width = self._action.width
        shape = (len(batch.rows), width)
        masks = np.ones(width, np.bool_) if mask is None else np.asarray(mask, np.bool_)
        if masks.shape not in ((width,), shape):
            raise InputError(f"A mask has {width} entries for each observation, not the shape {masks.shape}.")
        return np.broadcast_to(masks, shape)

    def decode_actions(self, actions: NDArray[np.int32], is_single: bool) -> dict[str, Any]:
        """Convert rows in the layout of `VecEnv.actions` to a dict keyed by the names of the action's parts."""
        records = actions.view(self._action.dtype)[:, 0]
        return {name: records[name][0] if is_single else records[name] for name in self._action.parts}

    def _flatten(self, fields: Mapping[str, ArrayLike]) -> Float32Array:
        """Join an observation's fields. A `kit.Target` is only used in training, so it is taken as 0."""
        shapes = {block.name: block.shape for block in self._observation.blocks}
        flat = {}
        try:
            for name, shape in shapes.items():
                if name not in self._targets:
                    array = np.asarray(fields[name], np.float32)
                    batch_shape = array.shape[: array.ndim - len(shape)]
                    flat[name] = array.reshape(*batch_shape, math.prod(shape))
            first = next(iter(flat.values()))
            zero = np.zeros((*first.shape[:-1], 1), np.float32)
            return np.concatenate([flat.get(name, zero) for name in shapes], axis=-1)
        except (KeyError, ValueError, StopIteration):
            raise InputError(f"An observation needs these fields and shapes: {shapes}.") from None


class GymnasiumFormat:
    """The format of a Python env: members of its spaces, or batches of them as Gymnasium's vector envs use."""

    def __init__(self, spaces: Spaces, origin: ObservationOrigin) -> None:
        self._observation = spaces.observation
        self._action = spaces.action
        self._origin = origin
        self._has_embedded_mask = any(leaf.path[:1] == (MASK_KEY,) for leaf in spaces.observation.leaves)

    def read_observations(self, observation: Any) -> ObservationBatch:
        first_leaf = self._observation.leaves[0]
        try:
            shape = np.shape(first_leaf.extract(observation))
            is_single = len(shape) <= len(first_leaf.shape)
            rows = np.zeros((1 if is_single else shape[0], self._observation.size), np.float32)
            writer = ObservationWriter(self._observation, rows, self._origin)
            if is_single:
                writer.write(0, observation, ())
            else:
                writer.write(slice(None), observation, shape[:1])
        except (InvalidValueError, ValueError) as error:
            raise InputError(f"This is not an observation of the policy's env: {error}.") from None
        _refuse_problem(self._observation.find_problem(rows))
        return ObservationBatch(rows, is_single, observation[MASK_KEY] if self._has_embedded_mask else None)

    def read_masks(self, mask: Any, batch: ObservationBatch) -> BoolArray:
        """Return (observations, action width) masks. With None, they are the observations' own or allow everything."""
        count = len(batch.rows)
        masks = np.ones((count, self._action.width), np.bool_)
        if mask is None:
            mask = batch.embedded_mask
        if mask is None:
            return masks
        try:
            row_masks = [mask] if batch.is_single else [unbatch(mask, row) for row in range(count)]
            flat = np.array([self._action.flatten_mask(each) for each in row_masks], np.float32)
            masks[:, self._action.mask_columns] = masks_to_bool(flat.reshape(count, self._action.mask_size))
        except (InvalidValueError, IndexError, TypeError) as error:
            raise InputError(f"The mask does not fit the {count} observations: {error}.") from None
        return masks

    def decode_actions(self, actions: NDArray[np.int32], is_single: bool) -> Any:
        """Convert rows in the layout of `VecEnv.actions` to a member of the action space, or to a batch of them."""
        return self._action.decode_each(actions)[0] if is_single else self._action.decode_batch(actions)


def _refuse_problem(problem: tuple[int, str] | None) -> None:
    """Raise an `InputError` for what `find_problem` has found, if anything."""
    if problem is not None:
        row, description = problem
        raise InputError(f"In row {row}, {description}.")
