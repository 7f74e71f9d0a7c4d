"""A compiled game's fields and parts as Gymnasium spaces, in the forms that most trainers take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space
from numpy.typing import NDArray

from playmill.envs.python.observation_codec import LARGEST_FLOAT
from playmill.errors import InputError, quote
from playmill.kit.actions import ActionLayout, Choice, Part, Switches
from playmill.kit.observations import Block, Grid, ObservationLayout, Vector
from playmill.kit.records import as_numpy
from playmill.utils.array_types import Float32Array, Float64Array


class Observations:
    """One flat Box if all fields are vectors, and else a Dict of their arrays. Targets are left out."""

    def __init__(self, layout: ObservationLayout) -> None:
        self._flat = all(isinstance(field, Vector) for field in layout.fields.values())
        self._blocks = [(block, columns) for block, columns in layout if block.size and block.scale]
        self.space: Space[Any] = (
            Box(-LARGEST_FLOAT, LARGEST_FLOAT, (layout.size,), np.float32)
            if self._flat
            else Dict([(block.name, _block_space(block, layout)) for block, _ in self._blocks])
        )

    def copy_of(self, rows: Float32Array) -> Any:
        """One observation from a row, or a batched one from a table."""
        if self._flat:
            return rows.copy()
        return {
            block.name: rows[..., columns]
            .reshape(*rows.shape[:-1], *block.shape)
            .astype(np.int64 if block.vocabulary else np.float32)
            for block, columns in self._blocks
        }


def _block_space(block: Block, layout: ObservationLayout) -> Space[Any]:
    if block.vocabulary:
        return MultiDiscrete(np.full(block.shape, block.vocabulary))
    if isinstance(field := layout.fields.get(block.name), Grid):
        return Box(0, field.high, block.shape, np.float32)
    return Box(-LARGEST_FLOAT, LARGEST_FLOAT, block.shape, np.float32)


class Actions:
    """Discrete, MultiDiscrete or Box with an element for each slot, or a Dict of the parts if their kinds mix."""

    def __init__(self, layout: ActionLayout) -> None:
        self._layout, slots = layout, as_numpy(layout.slots)
        self.is_real: NDArray[np.bool_] = slots["real_index"] >= 0
        self.widths: NDArray[np.int64] = slots["width"]
        self.space: Space[Any]
        if self.is_real.all():
            self.space = Box(slots["low"].astype(np.float32), slots["high"].astype(np.float32))
        elif self.is_real.any():
            self.space = Dict([(name, _part_space(part)) for name, part in layout.parts.items()])
        else:
            self.space = MultiDiscrete(self.widths) if len(slots) > 1 else Discrete(int(self.widths[0]))

    def table_of(self, action: Any, count: int) -> Float64Array:
        """A row of slots for each of `count` games. A dict by part name is taken whatever the space."""
        try:
            if not isinstance(action, Mapping):
                return np.asarray(action, np.float64).reshape(count, len(self.widths))
            sizes = {name: self._layout.dtype[name].itemsize // 4 for name in self._layout.parts}
            return np.hstack([np.asarray(action[name], np.float64).reshape(count, sizes[name]) for name in sizes])
        except (KeyError, TypeError, ValueError, OverflowError):
            each = f" for each of {count} games" * (count > 1)
            raise InputError(f"An action needs the form of {self.space}{each}, which {quote(action)} lacks.") from None


def _part_space(part: Part) -> Space[Any]:
    if isinstance(part, Choice):
        return Discrete(part.count)
    if isinstance(part, Switches):
        return MultiBinary(part.size)
    return Box(np.float32(part.low), np.float32(part.high), (part.size or 1,), np.float32)
