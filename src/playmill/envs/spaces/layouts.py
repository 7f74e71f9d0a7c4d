"""A Python env's spaces as the observation fields and action parts that networks are built from."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from gymnasium.spaces import Box, Dict, MultiBinary, Space

from playmill.envs.spaces.codecs import ActionCodec, ObservationCodec, image_axes, real_action_bounds
from playmill.envs.spaces.leaves import Leaf, space_from_json, space_to_json
from playmill.errors import InputError
from playmill.kit.actions import MAX_SLOTS, ActionLayout, Choice, Part, Real, Switches
from playmill.kit.observations import Field, Grid, Ids, ObservationLayout, Vector


class Spaces:
    """An env's observation and action spaces, with their codecs and layouts.

    A checkpoint stores them, so a loaded policy takes the env's own observations and returns its own actions.

    Args:
        roles: If the env's agents have several roles, the role of each, by seat. The spaces are then those that
            `roles.py` joins from the roles' own.
    """

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], roles: Mapping[str, str] | None = None
    ) -> None:
        self.roles = dict(roles or {})
        self.observation = ObservationCodec(observation_space)
        self.action = ActionCodec(action_space)
        fields = (field for leaf in self.observation.leaves for field in _observation_fields(leaf))
        self.observation_layout = ObservationLayout(dict(fields))
        parts = (part for leaf in self.action.leaves for part in _action_parts(leaf))
        self.action_layout = ActionLayout(dict(parts))

    def to_json(self) -> dict[str, Any]:
        spaces = {"observation": space_to_json(self.observation.space), "action": space_to_json(self.action.space)}
        return spaces | {"roles": self.roles} if self.roles else spaces

    @classmethod
    def from_json(cls, described: dict[str, Any]) -> Self:
        spaces = [space_from_json(described[name]) for name in ("observation", "action")]
        roles = described.get("roles", {})
        if roles and not all(isinstance(space, Dict) and set(roles.values()) <= set(space.keys()) for space in spaces):
            raise ValueError("its roles do not fit its spaces")
        return cls(spaces[0], spaces[1], roles)


def _observation_fields(leaf: Leaf) -> Iterator[tuple[str, Field]]:
    """Yield the named fields for a leaf: ids for discrete values, a grid for an image, and otherwise a vector."""
    axes = image_axes(leaf)
    if leaf.is_discrete:
        for name, size, vocabulary in _equal_runs(leaf, leaf.nvec.tolist()):
            yield name, Ids(size, vocabulary)
    elif axes is not None:
        *channels, height, width = (leaf.shape[axis] for axis in axes)
        yield leaf.name, Grid(math.prod(channels), height, width, high=max(float(leaf.space.high.max()), 1.0))
    else:
        yield leaf.name, Vector(leaf.size, normalize=isinstance(leaf.space, Box))


def _action_parts(leaf: Leaf) -> Iterator[tuple[str, Part]]:
    """Yield the named parts for a leaf: real numbers for a Box, switches for a MultiBinary, and otherwise choices."""
    if leaf.size > MAX_SLOTS:
        raise InputError(f"{leaf.name} has {leaf.size:,} elements, but at most {MAX_SLOTS:,} are supported.")
    if isinstance(leaf.space, Box):
        lows, highs = real_action_bounds(leaf.space)
        for name, size, (low, high) in _equal_runs(leaf, zip(lows.tolist(), highs.tolist(), strict=True)):
            yield name, Real(low, high, size=size)
    elif isinstance(leaf.space, MultiBinary):
        if leaf.size:
            yield leaf.name, Switches(leaf.size)
    else:
        for index, num_options in enumerate(leaf.nvec.tolist()):
            yield leaf.element_name(index), Choice(num_options)


def _equal_runs(leaf: Leaf, values: Iterable[Any]) -> Iterator[tuple[str, int, Any]]:
    """Given a value for each of a leaf's elements, yield the name, length and value of each run of equal values."""
    start = 0
    for value, run in itertools.groupby(values):
        size = len(list(run))
        name = leaf.name if size == leaf.size else f"{leaf.name}[{start}:{start + size}]"
        yield name, size, value
        start += size
