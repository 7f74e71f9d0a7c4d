"""Converts between the observations, masks and actions that a user's own code has, and playmill's flat rows."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playmill.envs.spaces.codecs import MASK_KEY, ObservationOrigin, ObservationWriter, masks_to_bool
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spaces.leaves import InvalidValueError, from_leaves, iter_leaves, unbatch
from playmill.envs.spaces.roles import Role
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote
from playmill.kit.actions import ActionLayout
from playmill.kit.observations import ObservationLayout, Target
from playmill.kit.record_types import as_numpy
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

    def decode_observation(self, row: Float32Array) -> dict[str, Float32Array]:
        """Return a copy of an observation's arrays by name, without those that only training may see."""
        return {name: array for name, array in self._observation.split(row.copy()).items() if name not in self._targets}

    def decode_mask(self, row: BoolArray) -> BoolArray:
        return row.copy()

    def encode_action(self, action: Any) -> NDArray[np.int32]:
        """Return the row of slots for a dict by part. The action of a game with one part may be that part alone."""
        parts = self._action.parts
        if not isinstance(action, Mapping):
            (name,) = parts
            action = {name: action}
        return _encode_slots(np.concatenate([np.ravel(action[name]) for name in parts]), self._action)

    def describe_actions(self) -> str:
        return f"this game, whose parts are {quote(self._action.parts)}"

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
        self._action_layout = spaces.action_layout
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

    def decode_observation(self, row: Float32Array) -> Any:
        """Return a member of the observation space. A field that is left out is an empty array."""
        codec = self._observation
        values = {}
        for leaf, view in zip(codec.leaves, codec.views(row[None]), strict=True):
            array = view[0].astype(leaf.space.dtype)
            values[leaf.name] = array + leaf.space.start if leaf.is_discrete else np.asarray(array)
        all_leaves = iter_leaves(codec.space, "observation")
        return from_leaves(codec.space, (values.get(leaf.name, np.zeros(leaf.shape)) for leaf in all_leaves))

    def decode_mask(self, row: BoolArray) -> BoolArray:
        """Return a flat mask, with an entry for each option of the discrete parts of the action."""
        mask: BoolArray = row[self._action.mask_columns].copy()
        return mask

    def encode_action(self, action: Any) -> NDArray[np.int32]:
        """Return the row of slots for a member of the action space."""
        try:
            values = np.concatenate([np.ravel(leaf.extract(action)) for leaf in self._action.leaves])
        except InvalidValueError as error:
            raise ValueError(str(error)) from None
        if values.shape != (self._action.num_slots,):
            raise ValueError("it has the wrong size")
        return _encode_slots(values - np.array(self._action.start_values), self._action_layout)

    def describe_actions(self) -> str:
        return quote(self._action.space)


class RoleFormat:
    """The format of one role's agents in a PettingZoo env that has several: members of that role's own spaces."""

    def __init__(self, spaces: Spaces, name: str) -> None:
        joined: Any = spaces.observation.space
        self._role = Role(name, joined, spaces.action.space)
        self._own = GymnasiumFormat(Spaces(joined[name], self._role.action.space), origin={})
        self._joined = spaces
        leaves = spaces.observation.leaves
        self._columns = np.repeat([leaf.path[0] == name for leaf in leaves], [leaf.size for leaf in leaves])

    def read_observations(self, observation: Any) -> ObservationBatch:
        batch = self._own.read_observations(observation)
        rows = np.zeros((len(batch.rows), self._joined.observation.size), np.float32)
        rows[:, 0] = self._role.index
        rows[:, self._columns] = batch.rows
        return batch._replace(rows=rows)

    def read_masks(self, mask: Any, batch: ObservationBatch) -> BoolArray:
        masks = np.tile(self._role.unrestricted_mask(), (len(batch.rows), 1))
        masks[:, self._role.columns] = self._own.read_masks(mask, batch)
        return masks

    def decode_actions(self, actions: NDArray[np.int32], is_single: bool) -> Any:
        return self._own.decode_actions(np.ascontiguousarray(actions[:, self._role.slots]), is_single)

    def decode_observation(self, row: Float32Array) -> Any:
        return self._own.decode_observation(row[self._columns])

    def decode_mask(self, row: BoolArray) -> BoolArray:
        return self._own.decode_mask(row[self._role.columns])

    def encode_action(self, action: Any) -> NDArray[np.int32]:
        slots = np.zeros(self._joined.action.num_slots, np.int32)
        slots[self._role.slots] = self._own.encode_action(action)
        return slots

    def describe_actions(self) -> str:
        return self._own.describe_actions()


Format = GameFormat | GymnasiumFormat | RoleFormat


def formats_by_seat(spec: EnvSpec) -> list[Format]:
    """Return the format in which each seat of a game observes and acts."""
    if spec.spaces is None:
        return [GameFormat(spec.observation_layout, spec.action_layout)] * spec.players
    if not spec.spaces.roles:
        return [GymnasiumFormat(spec.spaces, origin={})] * spec.players
    return [RoleFormat(spec.spaces, role) for role in spec.spaces.roles.values()]


def _encode_slots(values: NDArray[Any], layout: ActionLayout) -> NDArray[np.int32]:
    """Return an action's numbers as `VecEnv.actions` holds them, with real numbers clipped to their bounds.

    Raises:
        ValueError: They are too few or too many, or one is not finite or not an option.
    """
    slots = as_numpy(layout.slots)
    values = values.astype(np.float64)
    if values.shape != slots.shape or not np.isfinite(values).all():
        raise ValueError("it is not one finite number for each slot")
    is_real = slots["real_index"] >= 0
    options = np.where(is_real, 0, values)
    if ((options % 1 != 0) | (options < 0) | (options >= slots["width"])).any():
        raise ValueError("it is not among the options")
    reals = np.clip(values, slots["low"], slots["high"]).astype(np.float32)
    return np.where(is_real, reals.view(np.int32), options.astype(np.int32))


def _refuse_problem(problem: tuple[int, str] | None) -> None:
    """Raise an `InputError` for what `find_problem` has found, if anything."""
    if problem is not None:
        row, description = problem
        raise InputError(f"In row {row}, {description}.")
