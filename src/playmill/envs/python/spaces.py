"""Gymnasium spaces as lists of leaves, and as JSON."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple
from numpy.typing import NDArray

from playmill.errors import InputError, quote

MAX_DEPTH = 100
MAX_LEAF_NUMBERS = 2**24


class Misfit(Exception):  # noqa: N818 (it becomes a GameError or an InputError, depending on who gave the value)
    """A value does not fit its space. The text is a clause, to follow the name of whoever gave the value."""


class Leaf(NamedTuple):
    name: str  # as Python would reach it: observation['hand'][0]
    path: tuple[Any, ...]
    space: Any  # a Box, Discrete, MultiDiscrete or MultiBinary

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.space.shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numbered(self) -> bool:
        """Whether it holds whole numbers that only name things, and that need not start at zero."""
        return isinstance(self.space, Discrete | MultiDiscrete)

    @property
    def counts(self) -> NDArray[np.int64]:
        """How many values each element has, flat. A Box's elements count 0."""
        if self.is_numbered:
            return np.ravel(self.space.n if isinstance(self.space, Discrete) else self.space.nvec).astype(np.int64)
        return np.full(self.size, 2 if isinstance(self.space, MultiBinary) else 0, np.int64)

    def element(self, index: int) -> str:
        """The name of one of its numbers."""
        return self.name + (str([int(each) for each in np.unravel_index(index, self.shape)]) if self.shape else "")

    def pick(self, value: Any) -> Any:
        """This leaf's part of a value of the whole space."""
        try:
            for key in self.path:
                value = value[key]
        except (KeyError, IndexError, TypeError):
            raise Misfit(f"{self.name} is missing") from None
        return value


def children(space: Space[Any]) -> list[tuple[Any, Space[Any]]] | None:
    """The keys and spaces in a Dict or Tuple, and None for any other space."""
    if isinstance(space, Dict):
        return list(space.spaces.items())
    return list(enumerate(space.spaces)) if isinstance(space, Tuple) else None


def leaves(space: Any, name: str, path: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    """Depth first. Refuses a space that no network here could take in or give out."""
    if len(path) > MAX_DEPTH:
        raise InputError(f"{name[:60]}... is nested more than {MAX_DEPTH} levels deep.")
    if (inner := children(space)) is not None:
        for key, child in inner:
            if not isinstance(key, str | int):
                raise InputError(f"{name} has the key {quote(key)}. A Dict's keys must be text or whole numbers.")
            yield from leaves(child, f"{name}[{_plain_key(key)!r}]", (*path, key))
    elif isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
        leaf = Leaf(name, path, space)
        if leaf.size > MAX_LEAF_NUMBERS or leaf.counts.sum(dtype=np.float64) > MAX_LEAF_NUMBERS:
            raise InputError(
                f"{name} is too large: a field may have {MAX_LEAF_NUMBERS:,} numbers, a Discrete one counting as its "
                "number of values. Declare a count or an amount as a Box."
            )
        yield leaf
    elif type(space).__module__.startswith("gym."):
        raise InputError(f"{name} is a space of the old `gym` package. Use gymnasium.spaces, or the shimmy wrappers.")
    else:
        raise InputError(
            f"{name} is a {type(space).__name__} space, which is not supported. Use Box, Discrete, MultiDiscrete or "
            "MultiBinary, in any nesting of Tuple and Dict."
        )


def _plain_key(key: str | int) -> str | int:
    return str.__str__(key) if isinstance(key, str) else int(key)  # an enum's member equals its value


def assemble(space: Space[Any], values: Iterator[Any]) -> Any:
    """A value of `space` from the values of its leaves."""
    if isinstance(space, Dict):
        return {key: assemble(child, values) for key, child in space.spaces.items()}
    if isinstance(space, Tuple):
        return tuple(assemble(child, values) for child in space.spaces)
    return next(values)


def row_of(batched: Any, row: int) -> Any:
    """One env's part of a value that a vector env has batched."""
    if isinstance(batched, dict):
        return {key: row_of(value, row) for key, value in batched.items() if not str(key).startswith("_")}
    if isinstance(batched, tuple):
        return tuple(row_of(value, row) for value in batched)
    return None if batched is None else batched[row]


def describe_space(space: Any) -> dict[str, Any]:
    """The space in plain values. A bound that is the same everywhere is given once."""
    if (inner := children(space)) is not None:
        described = [[_plain_key(key), describe_space(child)] for key, child in inner]
        return {"kind": "Dict" if isinstance(space, Dict) else "Tuple", "spaces": described}
    common = {"shape": [int(length) for length in space.shape], "dtype": np.dtype(space.dtype).name}
    if isinstance(space, Box):
        low = np.where(space.bounded_below, space.low.astype(object), -math.inf)
        high = np.where(space.bounded_above, space.high.astype(object), math.inf)
        return {"kind": "Box", **common, "low": _brief(low), "high": _brief(high)}
    if isinstance(space, MultiBinary):
        return {"kind": "MultiBinary", **common}
    kind, counts = ("Discrete", space.n) if isinstance(space, Discrete) else ("MultiDiscrete", space.nvec)
    return {"kind": kind, **common, "counts": _brief(counts), "start": _brief(space.start)}


def _brief(values: Any) -> Any:
    flat = np.ravel(values).tolist()
    return flat[0] if len(set(flat)) == 1 else flat


def restore_space(described: dict[str, Any]) -> Space[Any]:
    kind = described["kind"]
    if kind == "Dict":
        return Dict([(key, restore_space(child)) for key, child in described["spaces"]])
    if kind == "Tuple":
        return Tuple(restore_space(child) for _, child in described["spaces"])
    shape, dtype = tuple(described["shape"]), np.dtype(described["dtype"])
    if math.prod(shape) > MAX_LEAF_NUMBERS:
        raise ValueError("a space is too large")

    def full(name: str) -> Any:
        values = np.asarray(described[name])
        return np.full(shape, values) if values.ndim == 0 else values.reshape(shape)

    if kind == "Box":
        low, high = (
            bound.astype(dtype) if dtype.kind == "f" or np.isfinite(bound).all() else bound
            for bound in (full("low"), full("high"))
        )
        return Box(low, high, shape, dtype.type)
    if kind == "MultiBinary":
        return MultiBinary(shape)
    if kind == "MultiDiscrete":
        return MultiDiscrete(full("counts"), dtype.type, start=full("start"))
    if kind == "Discrete":
        typed: dict[str, Any] = {} if dtype == np.int64 else {"dtype": dtype.type}  # older Gymnasiums take no dtype
        return Discrete(described["counts"], start=described["start"], **typed)
    raise ValueError(f"there is no kind of space {quote(kind)}")
