"""A Python env's spaces as the observation fields and action parts that networks are built from."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, Self

from gymnasium.spaces import Box, MultiBinary, Space

from playmill.envs.python.action_codec import ActionCodec, real_bounds
from playmill.envs.python.observation_codec import ObservationCodec, picture_axes
from playmill.envs.python.spaces import Leaf, describe_space, restore_space
from playmill.errors import InputError
from playmill.kit.actions import MAX_SLOTS, ActionLayout, Choice, Part, Real, Switches
from playmill.kit.observations import Field, Grid, Ids, ObservationLayout, Vector


class Spaces:
    """An env's two spaces. A policy that was trained on them keeps them, and so speaks in the env's own values."""

    def __init__(self, observation: Space[Any], action: Space[Any]) -> None:
        self.observation, self.action = ObservationCodec(observation), ActionCodec(action)
        fields = (field for leaf in self.observation.leaves for field in _fields(leaf))
        self.observation_layout = ObservationLayout(dict(fields))
        self.action_layout = ActionLayout(dict(part for leaf in self.action.leaves for part in _parts(leaf)))

    def to_json(self) -> dict[str, Any]:
        return {"observation": describe_space(self.observation.space), "action": describe_space(self.action.space)}

    @classmethod
    def from_json(cls, described: dict[str, Any]) -> Self:
        return cls(restore_space(described["observation"]), restore_space(described["action"]))


def _runs(leaf: Leaf, values: Iterable[Any]) -> Iterator[tuple[str, int, Any]]:
    """The name, length and value of each stretch of equal values."""
    start = 0
    for value, run in itertools.groupby(values):
        size = len(list(run))
        yield leaf.name + ("" if size == leaf.size else f"[{start}:{start + size}]"), size, value
        start += size


def _fields(leaf: Leaf) -> Iterator[tuple[str, Field]]:
    if leaf.is_numbered:
        for name, size, count in _runs(leaf, leaf.counts.tolist()):
            yield name, Ids(size, count)
    elif axes := picture_axes(leaf):
        *channels, height, width = (leaf.shape[axis] for axis in axes)
        yield leaf.name, Grid(math.prod(channels), height, width, high=max(float(leaf.space.high.max()), 1.0))
    else:
        yield leaf.name, Vector(leaf.size, normalize=isinstance(leaf.space, Box))


def _parts(leaf: Leaf) -> Iterator[tuple[str, Part]]:
    if leaf.size > MAX_SLOTS:
        raise InputError(f"{leaf.name} has {leaf.size:,} elements, where up to {MAX_SLOTS:,} are supported.")
    if isinstance(leaf.space, Box):
        low, high = (bound.tolist() for bound in real_bounds(leaf.space))
        for name, size, bounds in _runs(leaf, zip(low, high, strict=True)):
            yield name, Real(*bounds, size=size)  # type: ignore[misc]
    elif isinstance(leaf.space, MultiBinary):
        yield from [(leaf.name, Switches(leaf.size))] * bool(leaf.size)
    else:
        for index, count in enumerate(leaf.counts.tolist()):
            yield leaf.element(index), Choice(count)
