"""How the Gaussian's samples, which are of order one, become continuous actions in the game's units."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playmill.envs.action_kernels import squash_to_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.kit.actions import ActionLayout, Slot
from playmill.kit.record_types import as_numpy
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array

_MAX_TANH = 0.995  # an action right at its bound would need an infinite sample


class ActionScale(Bundle):
    """The map from a sample to an action, with an entry in each array for each real number of the action.

    If squashed:  action = center + scale * tanh(sample), which spans the action's bounds exactly.
    Otherwise:    action = clip(center + scale * sample, low, high)
    """

    squashed: BoolArray
    center: Float64Array
    scale: Float64Array

    def set_linear(self, real: int, center: float, scale: float) -> None:
        """Give the real number with this index a linear map, without squashing."""
        self.squashed[real] = False
        self.center[real] = center
        self.scale[real] = scale

    def to_action(self, slot: Slot, sample: float) -> float:
        """Return the action that a sample stands for in a real slot."""
        real = slot.real_index
        return real_action(sample, slot.low, slot.high, self.squashed[real], self.center[real], self.scale[real])

    def to_samples(self, actions: Float32Array) -> Float64Array:
        """Return the samples that would give these actions. Both have the shape (rows, real numbers)."""
        standardized = (actions - self.center) / self.scale
        return np.where(self.squashed, np.arctanh(standardized.clip(-_MAX_TANH, _MAX_TANH)), standardized)

    def to_json(self) -> dict[str, Any]:
        return {"squashed": self.squashed.tolist(), "center": self.center.tolist(), "scale": self.scale.tolist()}

    def restore(self, stored: Mapping[str, Any]) -> None:
        """Take the values that `to_json` returned, in place. Raise a `ValueError` if any is not finite."""
        self.squashed[:] = stored["squashed"]
        self.center[:] = stored["center"]
        self.scale[:] = stored["scale"]
        if not (np.isfinite(self.center).all() and np.isfinite(self.scale).all()):
            raise ValueError("the scale of its actions is not finite")


def real_bounds(layout: ActionLayout) -> tuple[Float64Array, Float64Array]:
    """Return the lower and the upper bounds of an action's real numbers."""
    slots = as_numpy(layout.slots)
    reals = slots[slots["real_index"] >= 0]
    return reals["low"].astype(np.float64), reals["high"].astype(np.float64)


def default_action_scale(layout: ActionLayout) -> ActionScale:
    """Return the scale that squashes each number with two finite bounds, and uses the others' samples as they are."""
    low, high = real_bounds(layout)
    with np.errstate(over="ignore", invalid="ignore"):  # bounds may be infinite
        half_width = (high - low) / 2
        squashed = np.isfinite(half_width)
        center = np.where(squashed, low + half_width, 0.0)
    return ActionScale(squashed=squashed, center=center, scale=np.where(squashed, half_width, 1.0))


@fastmath
def real_action(sample: float, low: float, high: float, squashed: bool, center: float, scale: float) -> float:
    """Map one sample to its action as `ActionScale` describes, in compiled code or in Python."""
    if squashed:
        return squash_to_bounds(sample, low, high)
    return min(max(center + scale * sample, low), high)
