"""How the Gaussian's samples, which are of order one, become real actions in the game's units."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playmill.envs.action_kernels import squash_to_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.kit.actions import ActionLayout, Slot
from playmill.kit.record_types import as_numpy
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array

_EDGE = 0.995  # of a squashed range: its very end would need an infinite sample


class ActionScale(Bundle):
    """action = clip(center + scale × f(sample), low, high), where f is tanh if `squashed`, and else the identity.

    Each array has an entry for each real number of the action. A squashed one spans its bounds exactly.
    """

    squashed: BoolArray
    center: Float64Array
    scale: Float64Array

    def set_linear(self, real: int, center: float, scale: float) -> None:
        self.squashed[real] = False
        self.center[real] = center
        self.scale[real] = scale

    def to_action(self, slot: Slot, sample: float) -> float:
        real = slot.real_index
        return real_action(sample, slot.low, slot.high, self.squashed[real], self.center[real], self.scale[real])

    def to_samples(self, actions: Float32Array) -> Float64Array:
        """The samples that give these actions. Both are (rows, real numbers)."""
        standard = (actions - self.center) / self.scale
        return np.where(self.squashed, np.arctanh(standard.clip(-_EDGE, _EDGE)), standard)

    def to_json(self) -> dict[str, Any]:
        return {"squashed": self.squashed.tolist(), "center": self.center.tolist(), "scale": self.scale.tolist()}

    def restore(self, stored: Mapping[str, Any]) -> None:
        self.squashed[:] = stored["squashed"]
        self.center[:] = stored["center"]
        self.scale[:] = stored["scale"]
        if not (np.isfinite(self.center).all() and np.isfinite(self.scale).all()):
            raise ValueError("the scale of its actions is not finite")


def real_bounds(layout: ActionLayout) -> tuple[Float64Array, Float64Array]:
    """The lower and the upper bound of each real number."""
    slots = as_numpy(layout.slots)
    reals = slots[slots["real_index"] >= 0]
    return reals["low"].astype(np.float64), reals["high"].astype(np.float64)


def default_action_scale(layout: ActionLayout) -> ActionScale:
    """Squashed between two finite bounds, and otherwise the sample as it is."""
    low, high = real_bounds(layout)
    with np.errstate(over="ignore", invalid="ignore"):
        half_width = (high - low) / 2
        squashed = np.isfinite(half_width)
        center = np.where(squashed, low + half_width, 0.0)
    return ActionScale(squashed=squashed, center=center, scale=np.where(squashed, half_width, 1.0))


@fastmath
def real_action(sample: float, low: float, high: float, squashed: bool, center: float, scale: float) -> float:
    if squashed:
        return squash_to_bounds(sample, low, high)
    return min(max(center + scale * sample, low), high)
