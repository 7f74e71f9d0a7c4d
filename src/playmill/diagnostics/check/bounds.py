"""Finds observed values outside the range that a game declares. Training itself tolerates most of them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from playmill.envs.spaces.codecs import MAX_FLOAT32
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spec import EnvSpec
from playmill.kit.observations import Grid, ObservationLayout
from playmill.utils.array_types import Float32Array, Int64Array


class _ColumnBounds(NamedTuple):
    """The declared range of some columns of an observation. A bound is one number, or one for each column."""

    columns: Int64Array
    low: Any
    high: Any
    is_integer: bool
    name_of: Callable[[int], str]  # what the user calls the column at an index of `columns`
    offset: Any = 0  # added to a stored value to get the env's own, for a Discrete space that does not start at 0


class ObservationBounds:
    """The declared range of every column of a game's observations."""

    def __init__(self, spec: EnvSpec) -> None:
        layout = spec.observation_layout
        self._groups = list(_layout_bounds(layout) if spec.spaces is None else _space_bounds(spec.spaces))
        self._low = np.zeros(layout.size, np.float32)
        self._high = np.zeros(layout.size, np.float32)
        self._is_integer = np.zeros(layout.size, np.bool_)
        self._offset = np.zeros(layout.size)
        for group in self._groups:
            # With finite bounds, an infinite value is out of range even in an unbounded space.
            self._low[group.columns] = np.maximum(group.low, -MAX_FLOAT32, dtype=np.float64)
            self._high[group.columns] = np.minimum(group.high, MAX_FLOAT32, dtype=np.float64)
            self._is_integer[group.columns] = group.is_integer
            self._offset[group.columns] = group.offset

    def find_violation(self, observations: Float32Array) -> str | None:
        """Describe the first value out of range in a batch of observations, or return None if there is none."""
        is_in_range = (observations >= self._low) & (observations <= self._high)
        is_valid = is_in_range & ~(self._is_integer & (observations != np.floor(observations)))
        if is_valid.all():
            return None

        row, column = np.argwhere(~is_valid)[0].tolist()
        group = next(group for group in self._groups if column in group.columns)
        name = group.name_of(group.columns.tolist().index(column))
        offset = self._offset[column]
        value = observations[row, column] + offset
        if not np.isfinite(value):
            return f"{name} is {value}"
        kind = "a whole number" if group.is_integer else "a number"
        low = self._low[column] + offset
        high = self._high[column] + offset
        return f"{name} is {value:.7g}, outside its declared space: {kind} from {low:.7g} to {high:.7g}"


def _space_bounds(spaces: Spaces) -> Iterator[_ColumnBounds]:
    """Yield the bounds of each leaf of a Python env's observation space."""
    codec = spaces.observation
    columns_by_leaf = codec.views(np.arange(codec.size)[None])
    for leaf, columns in zip(codec.leaves, columns_by_leaf, strict=True):
        space = leaf.space
        if isinstance(space, Box):
            is_integer = space.low.dtype.kind != "f"
            yield _ColumnBounds(columns.ravel(), space.low.ravel(), space.high.ravel(), is_integer, leaf.element_name)
        else:
            offset = np.ravel(space.start) if leaf.is_discrete else 0
            yield _ColumnBounds(columns.ravel(), 0, leaf.nvec - 1, True, leaf.element_name, offset)


def _layout_bounds(layout: ObservationLayout) -> Iterator[_ColumnBounds]:
    """Yield the bounds of each block of a compiled game's observation."""
    for block, span in layout:
        field = layout.fields.get(block.name)
        columns = np.arange(span.start, span.stop)
        name_of = f"the observation field {block.name}[{{}}]".format
        if block.vocabulary:
            yield _ColumnBounds(columns, 0, block.vocabulary - 1, True, name_of)
        elif isinstance(field, Grid):
            yield _ColumnBounds(columns, 0, field.high, False, name_of)
        elif field is None and block.name.endswith("_present"):  # the flags of the rows of a set or a graph
            yield _ColumnBounds(columns, 0, 1, True, name_of)
        else:
            yield _ColumnBounds(columns, -np.inf, np.inf, False, name_of)
