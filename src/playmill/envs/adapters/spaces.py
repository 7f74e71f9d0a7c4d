"""A compiled game's observation fields and action parts as Gymnasium spaces, in the forms that most trainers take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space

from playmill.envs.spaces.codecs import MAX_FLOAT32
from playmill.errors import InputError, quote
from playmill.kit.actions import ActionLayout, Choice, Part, Switches
from playmill.kit.observations import Block, Grid, ObservationLayout, Vector
from playmill.kit.record_types import as_numpy
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array


class GameObservationSpace:
    """One flat Box if all fields are vectors, and otherwise a Dict of the fields' arrays. Targets are left out."""

    def __init__(self, layout: ObservationLayout) -> None:
        self._is_flat = all(isinstance(field, Vector) for field in layout.fields.values())
        self._blocks = [(block, columns) for block, columns in layout if block.size and block.scale]
        self.space: Space[Any]
        if self._is_flat:
            self.space = Box(-MAX_FLOAT32, MAX_FLOAT32, (layout.size,), np.float32)
        else:
            self.space = Dict([(block.name, _block_space(block, layout)) for block, _ in self._blocks])

    def from_rows(self, rows: Float32Array) -> Any:
        """Return a new observation from one row, or a batched one from several."""
        if self._is_flat:
            return rows.copy()
        observation = {}
        for block, columns in self._blocks:
            values = rows[..., columns].reshape(*rows.shape[:-1], *block.shape)
            observation[block.name] = values.astype(np.int64 if block.vocabulary else np.float32)
        return observation


def _block_space(block: Block, layout: ObservationLayout) -> Space[Any]:
    if block.vocabulary:
        return MultiDiscrete(np.full(block.shape, block.vocabulary))
    field = layout.fields.get(block.name)
    if isinstance(field, Grid):
        return Box(0, field.high, block.shape, np.float32)
    return Box(-MAX_FLOAT32, MAX_FLOAT32, block.shape, np.float32)


class GameActionSpace:
    """A Discrete, MultiDiscrete or Box with an element for each slot, or a Dict of the parts if their kinds mix."""

    def __init__(self, layout: ActionLayout) -> None:
        slots = as_numpy(layout.slots)
        self._layout = layout
        self.is_real: BoolArray = slots["real_index"] >= 0  # by slot
        self.widths: Int64Array = slots["width"]
        self.space: Space[Any]
        if self.is_real.all():
            self.space = Box(slots["low"].astype(np.float32), slots["high"].astype(np.float32))
        elif self.is_real.any():
            self.space = Dict([(name, _part_space(part)) for name, part in layout.parts.items()])
        elif len(slots) > 1:
            self.space = MultiDiscrete(self.widths)
        else:
            self.space = Discrete(int(self.widths[0]))

    def to_rows(self, action: Any, num_envs: int) -> Float64Array:
        """Return an action as (num_envs, slots). A dict by part name is accepted whatever the space is."""
        try:
            if not isinstance(action, Mapping):
                return np.asarray(action, np.float64).reshape(num_envs, len(self.widths))
            parts = []
            for name, part in self._layout.parts.items():
                num_slots = 1 if isinstance(part, Choice) else part.size or 1
                parts.append(np.asarray(action[name], np.float64).reshape(num_envs, num_slots))
            return np.hstack(parts)
        except (KeyError, TypeError, ValueError, OverflowError):
            each = f" for each of {num_envs} envs" if num_envs > 1 else ""
            raise InputError(f"An action needs the form of {self.space}{each}, which {quote(action)} lacks.") from None


def _part_space(part: Part) -> Space[Any]:
    if isinstance(part, Choice):
        return Discrete(part.count)
    if isinstance(part, Switches):
        return MultiBinary(part.size)
    return Box(np.float32(part.low), np.float32(part.high), (part.size or 1,), np.float32)
