"""Finds an observed value outside what its game declared. Training refuses only those that it cannot take in."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from playmill.envs.spaces.codecs import MAX_FLOAT32
from playmill.envs.spaces.layouts import Spaces
from playmill.envs.spec import EnvSpec
from playmill.kit.observations import Grid
from playmill.utils.array_types import Float32Array


class _Stretch(NamedTuple):
    """Some columns of an observation."""

    columns: NDArray[np.int64]  # in the order in which `name` counts them
    low: Any
    high: Any
    whole: bool
    name: Callable[[int], str]
    offset: Any = 0  # the game's value less the stored one


class Bounds:
    def __init__(self, game: EnvSpec) -> None:
        size = game.observation_layout.size
        self._stretches = list(_game_stretches(game) if game.spaces is None else _env_stretches(game.spaces))
        self._low, self._high = np.zeros((2, size), np.float32)
        self._whole, self._offset = np.zeros(size, np.bool_), np.zeros(size)
        for each in self._stretches:
            self._low[each.columns] = np.maximum(each.low, -MAX_FLOAT32, dtype=np.float64)
            self._high[each.columns] = np.minimum(each.high, MAX_FLOAT32, dtype=np.float64)
            self._whole[each.columns], self._offset[each.columns] = each.whole, each.offset

    def find_problem(self, rows: Float32Array) -> str | None:
        sound = (rows >= self._low) & (rows <= self._high) & ~(self._whole & (rows != np.floor(rows)))
        if sound.all():
            return None
        row, column = np.argwhere(~sound)[0].tolist()
        stretch = next(each for each in self._stretches if column in each.columns)
        name = stretch.name(stretch.columns.tolist().index(column))
        value, low, high = (array[column] + self._offset[column] for array in (rows[row], self._low, self._high))
        if not np.isfinite(value):
            return f"{name} is {value}"
        kind = "a whole number" if stretch.whole else "a number"
        return f"{name} is {value:.7g}, outside its declared space: {kind} from {low:.7g} to {high:.7g}"


def _env_stretches(spaces: Spaces) -> Iterator[_Stretch]:
    codec = spaces.observation
    for leaf, view in zip(codec.leaves, codec.views(np.arange(codec.size)[None]), strict=True):
        space, columns = leaf.space, view.ravel()
        if isinstance(space, Box):
            yield _Stretch(
                columns, space.low.ravel(), space.high.ravel(), space.low.dtype.kind != "f", leaf.element_name
            )
        else:
            offset = np.ravel(space.start) if leaf.is_discrete else 0
            yield _Stretch(columns, 0, leaf.nvec - 1, True, leaf.element_name, offset)


def _game_stretches(game: EnvSpec) -> Iterator[_Stretch]:
    for block, columns in game.observation_layout:
        field = game.observation_layout.fields.get(block.name)
        if block.vocabulary:
            low, high, whole = 0.0, block.vocabulary - 1.0, True
        elif isinstance(field, Grid):
            low, high, whole = 0.0, field.high, False
        elif field is None and block.name.endswith("_present"):
            low, high, whole = 0.0, 1.0, True
        else:
            low, high, whole = -np.inf, np.inf, False
        name = f"the observation field {block.name}[{{}}]".format
        yield _Stretch(np.arange(columns.start, columns.stop), low, high, whole, name)
