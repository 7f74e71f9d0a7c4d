"""What an agent sees: named fields, each of a kind, laid end to end in one row of float32."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.errors import InputError

MAX_NUMBERS = 2**24


class Observation:
    """What `observe` fills in: one float32 array for each field, by its name, already zeroed."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


class Block(NamedTuple):
    """One array of an observation, and how a network should take it in."""

    name: str
    shape: tuple[int, ...]
    normalize: bool = False
    scale: float = 1.0
    vocabulary: int = 0  # for ids: how many there are

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Vector:
    """`size` numbers. Turn `normalize` off if they are already of order one, as flags are."""

    size: int
    normalize: bool = True

    def blocks(self, name: str) -> list[Block]:
        return [Block(name, (self.size,), self.normalize)]


@dataclass(frozen=True)
class Ids:
    """`size` whole numbers from 0 to `vocabulary` - 1 that name things and have no order."""

    size: int
    vocabulary: int

    def blocks(self, name: str) -> list[Block]:
        if self.vocabulary < 1:
            raise InputError(f"The observation field '{name}' needs a vocabulary of at least 1.")
        return [Block(name, (self.size,), vocabulary=self.vocabulary)]


@dataclass(frozen=True)
class Grid:
    """A map or picture with values from 0 to `high`, by which networks divide: 255 for pixels."""

    channels: int
    height: int
    width: int
    high: float = 1.0

    def blocks(self, name: str) -> list[Block]:
        if not self.high > 0:
            raise InputError(f"The observation field '{name}' needs a positive `high`.")
        return [Block(name, (self.channels, self.height, self.width), scale=1 / self.high)]


@dataclass(frozen=True)
class Set:
    """Up to `rows` things in no order. Set `NAME_present[row]` to 1 for each row that is in use."""

    rows: int
    features: int

    def blocks(self, name: str) -> list[Block]:
        return [Block(name, (self.rows, self.features), normalize=True), Block(f"{name}_present", (self.rows,))]


@dataclass(frozen=True)
class Graph:
    """The sets `NAME_nodes` and `NAME_edges`, with each edge's two node rows in `NAME_ends`.

    With `edge_types`, `NAME_types` holds each edge's, from 0.
    """

    nodes: int
    node_features: int
    edges: int
    edge_features: int = 0
    edge_types: int = 0

    def blocks(self, name: str) -> list[Block]:
        return [
            *Set(self.nodes, self.node_features).blocks(f"{name}_nodes"),
            *Set(self.edges, self.edge_features).blocks(f"{name}_edges"),
            Block(f"{name}_ends", (self.edges, 2), scale=1 / max(self.nodes, 1)),
            *(Ids(self.edges, self.edge_types).blocks(f"{name}_types") if self.edge_types else ()),
        ]


@dataclass(frozen=True)
class Target:
    """One number that no network sees, for `--auxiliary NAME` to predict: an amount, or one of `classes` from 0.

    A negative class is unknown.
    """

    classes: int = 0

    def blocks(self, name: str) -> list[Block]:
        if self.classes < 0 or self.classes == 1:
            raise InputError(f"The target '{name}' needs at least 2 classes, or 0 for an amount.")
        return [Block(name, (1,), scale=0.0)]


Field = Vector | Ids | Grid | Set | Graph | Target


class ObservationLayout:
    """Where each field lies in the row. A field may be empty, so that a setting can leave it out."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self.fields = dict(fields)
        for name, field in fields.items():
            if not isinstance(field, Field):
                raise InputError(
                    f"The observation field '{name}' must be a kit.Vector, Ids, Grid, Set, Graph or Target."
                )
        self.blocks = [block for name, field in fields.items() for block in field.blocks(name)]
        self.size = sum(block.size for block in self.blocks)
        self.one_hot_size = sum(block.size * max(block.vocabulary, 1) for block in self.blocks)
        if self.size < 1 or any(length < 0 for block in self.blocks for length in block.shape):
            raise InputError("An observation needs at least one number, and no field of negative size.")
        if self.one_hot_size > MAX_NUMBERS:
            raise InputError(f"An observation may have {MAX_NUMBERS:,} numbers, an id counting as its vocabulary.")

    def __iter__(self) -> Iterator[tuple[Block, slice]]:
        """Each block with its columns."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + block.size)
            start += block.size

    def find_problem(self, rows: NDArray[np.float32]) -> tuple[int, str] | None:
        """A row that holds a number that is not finite, or an id that is out of range, and what is wrong."""
        for block, columns in self:
            values = rows[:, columns]
            sound = (values >= 0) & (values < block.vocabulary) if block.vocabulary else np.isfinite(values)
            if not sound.all():
                row, index = np.argwhere(~sound)[0].tolist()
                allowed = f", but its ids run from 0 to {block.vocabulary - 1}" if block.vocabulary else ""
                return row, f"the observation field {block.name}[{index}] is {values[row, index]:g}{allowed}"
        return None
