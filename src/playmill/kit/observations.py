"""A game's observation space: named fields, which are laid end to end in one row of float32.

The class of a field tells a network how to encode it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from playmill.errors import InputError
from playmill.utils.array_types import Float32Array

MAX_ONE_HOT_SIZE = 2**24


class Observation:
    """The type of the `out` that `observe` fills. It is for annotations only.

    Each field is an attribute that holds a zeroed float32 array: `out.offset[0] = 1` for the field named "offset".
    """

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)


class Block(NamedTuple):
    """One array of an observation, and how to prepare it for a network. Most fields have one; sets have several."""

    name: str
    shape: tuple[int, ...]
    normalize: bool = False  # whether to standardise it by a running mean and variance
    scale: float = 1.0  # a constant factor
    vocabulary: int = 0  # the number of different ids, or 0 if it does not hold ids

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Vector:
    """An observation field of plain numbers."""

    size: int
    """How many numbers there are."""
    normalize: bool = True
    """Whether to standardise them by a running mean and variance. Turn it off if they are of order 1, as flags are."""

    def blocks(self, name: str) -> list[Block]:
        return [Block(name, (self.size,), self.normalize)]


@dataclass(frozen=True)
class Ids:
    """An observation field of categories, which networks one-hot encode or embed."""

    size: int
    """How many ids there are."""
    vocabulary: int
    """The number of categories. Each id is an integer from 0 to `vocabulary` - 1."""

    def blocks(self, name: str) -> list[Block]:
        if self.vocabulary < 1:
            raise InputError(f"The observation field '{name}' needs a vocabulary of at least 1.")
        return [Block(name, (self.size,), vocabulary=self.vocabulary)]


@dataclass(frozen=True)
class Grid:
    """An observation field that is a map or an image, of the shape (channels, height, width)."""

    channels: int
    height: int
    width: int
    high: float = 1.0
    """The largest value, such as 255 for pixels. Values start at 0, and networks divide them by this."""

    def blocks(self, name: str) -> list[Block]:
        if not self.high > 0:
            raise InputError(f"The observation field '{name}' needs a positive `high`.")
        return [Block(name, (self.channels, self.height, self.width), scale=1 / self.high)]


@dataclass(frozen=True)
class Set:
    """An observation field of entities in no particular order.

    `observe` fills `out.NAME[row]` with an entity's features, and sets `out.NAME_present[row]` to 1. If the entities
    have ids, it writes those into `out.NAME_ids[row]`.
    """

    rows: int
    """The largest number of entities."""
    features: int
    """How many numbers describe each entity."""
    ids: int = 0
    """How many categories describe each entity, such as a card's kind. A set encoder adds up their embeddings."""
    vocabulary: int = 0
    """The number of categories, which all of an entity's ids share."""

    def blocks(self, name: str) -> list[Block]:
        blocks = [Block(name, (self.rows, self.features), normalize=True), Block(f"{name}_present", (self.rows,))]
        if bool(self.ids) != (self.vocabulary > 0):
            raise InputError(f"The observation field '{name}' needs both `ids` and a `vocabulary`, or neither.")
        if self.ids:
            blocks.append(Block(f"{name}_ids", (self.rows, self.ids), vocabulary=self.vocabulary))
        return blocks


@dataclass(frozen=True)
class Graph:
    """An observation field of nodes and the edges between them.

    `observe` fills `NAME_nodes` and `NAME_edges` as it would fill a `Set`, and `NAME_ends[edge]` with the rows of the
    edge's two nodes.
    """

    nodes: int
    """The largest number of nodes."""
    node_features: int
    """How many numbers describe each node."""
    edges: int
    """The largest number of edges."""
    edge_features: int = 0
    """How many numbers describe each edge."""
    edge_types: int = 0
    """The number of types of edge. If it is not 0, `NAME_types[edge]` holds each edge's type, from 0."""

    def blocks(self, name: str) -> list[Block]:
        blocks = Set(self.nodes, self.node_features).blocks(f"{name}_nodes")
        blocks += Set(self.edges, self.edge_features).blocks(f"{name}_edges")
        blocks.append(Block(f"{name}_ends", (self.edges, 2), scale=1 / max(self.nodes, 1)))
        if self.edge_types:
            blocks += Ids(self.edges, self.edge_types).blocks(f"{name}_types")
        return blocks


@dataclass(frozen=True)
class Target:
    """An observation field of one number that the network never sees. `--auxiliary NAME` trains it to predict this."""

    classes: int = 0
    """0 for a quantity, or else the number of classes. A class is numbered from 0, and a negative one is unknown."""

    def blocks(self, name: str) -> list[Block]:
        if self.classes < 0 or self.classes == 1:
            raise InputError(f"The target '{name}' needs at least 2 classes, or 0 for an amount.")
        return [Block(name, (1,), scale=0.0)]


Field = Vector | Ids | Grid | Set | Graph | Target


class ObservationLayout:
    """Lays the fields of an observation out in one row. A field may be empty, so that a setting can leave it out.

    Attributes:
        fields: The fields, by name.
        blocks: Their arrays, in the order of the row.
        size: The length of the row.
        one_hot_size: Its length once every id is one-hot encoded.
    """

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
        if self.one_hot_size > MAX_ONE_HOT_SIZE:
            raise InputError(f"An observation may have {MAX_ONE_HOT_SIZE:,} numbers, an id counting as its vocabulary.")

    def __iter__(self) -> Iterator[tuple[Block, slice]]:
        """Yield each block with its columns in the row."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + block.size)
            start += block.size

    def split(self, row: Float32Array) -> dict[str, Float32Array]:
        """Return a view of each block in one row, by name and in its own shape."""
        return {block.name: row[columns].reshape(block.shape) for block, columns in self}

    def find_problem(self, rows: Float32Array) -> tuple[int, str] | None:
        """Look for a number that is not finite, or an id out of range. Return its row and a description, or None."""
        for block, columns in self:
            values = rows[:, columns]
            is_valid = (values >= 0) & (values < block.vocabulary) if block.vocabulary else np.isfinite(values)
            if not is_valid.all():
                row, index = np.argwhere(~is_valid)[0].tolist()
                problem = f"the observation field {block.name}[{index}] is {values[row, index]:g}"
                if block.vocabulary:
                    problem += f", but its ids run from 0 to {block.vocabulary - 1}"
                return row, problem
        return None
