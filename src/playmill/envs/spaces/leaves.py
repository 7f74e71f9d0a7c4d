"""Nested Gymnasium spaces as flat lists of leaves, and as JSON."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple
from numpy.typing import NDArray

from playmill.errors import InputError, quote

MAX_DEPTH = 100
MAX_LEAF_SIZE = 2**24


class InvalidValueError(Exception):
    """A value does not fit its space, or breaks Gymnasium's API.

    The message is a clause. Whoever catches the error says where the value came from, and raises a `GameError` for an
    env or an `InputError` for a user.
    """

    def __init__(self, problem: str, row: int | None = None) -> None:
        super().__init__(problem)
        self.row = row


class Leaf(NamedTuple):
    """A Box, Discrete, MultiDiscrete or MultiBinary, and its place in a nested space."""

    name: str  # as Python code would index it: observation['hand'][0]
    path: tuple[Any, ...]  # the keys in that name
    space: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.space.shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_discrete(self) -> bool:
        """Whether the space is a Discrete or MultiDiscrete, whose values are labels that begin at its `start`."""
        return isinstance(self.space, Discrete | MultiDiscrete)

    @property
    def nvec(self) -> NDArray[np.int64]:
        """The number of values of each element, flattened. It is 0 for the elements of a Box."""
        if isinstance(self.space, Discrete):
            return np.array([self.space.n], np.int64)
        if isinstance(self.space, MultiDiscrete):
            return np.ravel(self.space.nvec).astype(np.int64)
        return np.full(self.size, 2 if isinstance(self.space, MultiBinary) else 0, np.int64)

    def element_name(self, index: int) -> str:
        """Return the name of the element at a flat index, such as `observation['board'][2, 0]`."""
        if not self.shape:
            return self.name
        return self.name + str([int(each) for each in np.unravel_index(index, self.shape)])

    def extract(self, value: Any) -> Any:
        """Return this leaf's part of a value of the whole space."""
        try:
            for key in self.path:
                value = value[key]
        except (KeyError, IndexError, TypeError):
            raise InvalidValueError(f"{self.name} is missing") from None
        return value


def subspaces(space: Space[Any]) -> list[tuple[Any, Space[Any]]] | None:
    """Return the keys and spaces in a Dict or Tuple, or None for any other space."""
    if isinstance(space, Dict):
        return list(space.spaces.items())
    if isinstance(space, Tuple):
        return list(enumerate(space.spaces))
    return None


def iter_leaves(space: Any, name: str, path: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    """Yield the leaves of a space depth first. Raise an `InputError` for a space that is not supported."""
    if len(path) > MAX_DEPTH:
        raise InputError(f"{name[:60]}... is nested more than {MAX_DEPTH} levels deep.")
    children = subspaces(space)
    if children is not None:
        for key, child in children:
            if not isinstance(key, str | int):
                raise InputError(f"{name} has the key {quote(key)}. A Dict's keys must be strings or integers.")
            yield from iter_leaves(child, f"{name}[{_plain_key(key)!r}]", (*path, key))
    elif isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
        leaf = Leaf(name, path, space)
        if leaf.size > MAX_LEAF_SIZE or leaf.nvec.sum(dtype=np.float64) > MAX_LEAF_SIZE:
            raise InputError(
                f"{name} is too large: a field may have {MAX_LEAF_SIZE:,} numbers, a Discrete one counting as its "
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
    """Return the plain string or integer that a key equals. It may be a member of an enum."""
    return str.__str__(key) if isinstance(key, str) else int(key)


def from_leaves(space: Space[Any], values: Iterator[Any]) -> Any:
    """Build a value of `space` from the values of its leaves, in the order of `iter_leaves`."""
    if isinstance(space, Dict):
        return {key: from_leaves(child, values) for key, child in space.spaces.items()}
    if isinstance(space, Tuple):
        return tuple(from_leaves(child, values) for child in space.spaces)
    return next(values)


def unbatch(batched: Any, index: int) -> Any:
    """Return one sub-env's part of an observation, mask or info that a vector env has batched."""
    if isinstance(batched, dict):
        return {key: unbatch(value, index) for key, value in batched.items() if not str(key).startswith("_")}
    if isinstance(batched, tuple):
        return tuple(unbatch(value, index) for value in batched)
    return None if batched is None else batched[index]


def space_to_json(space: Any) -> dict[str, Any]:
    """Describe a space in JSON values, as checkpoints store it."""
    children = subspaces(space)
    if children is not None:
        described = [[_plain_key(key), space_to_json(child)] for key, child in children]
        return {"kind": "Dict" if isinstance(space, Dict) else "Tuple", "spaces": described}

    common = {"shape": [int(length) for length in space.shape], "dtype": np.dtype(space.dtype).name}
    if isinstance(space, Box):
        low = np.where(space.bounded_below, space.low.astype(object), -math.inf)
        high = np.where(space.bounded_above, space.high.astype(object), math.inf)
        return {"kind": "Box", **common, "low": _compress(low), "high": _compress(high)}
    if isinstance(space, MultiBinary):
        return {"kind": "MultiBinary", **common}
    if isinstance(space, Discrete):
        return {"kind": "Discrete", **common, "counts": _compress(space.n), "start": _compress(space.start)}
    return {"kind": "MultiDiscrete", **common, "counts": _compress(space.nvec), "start": _compress(space.start)}


def space_from_json(described: dict[str, Any]) -> Space[Any]:
    """Rebuild the space that `space_to_json` described."""
    kind = described["kind"]
    if kind == "Dict":
        return Dict([(key, space_from_json(child)) for key, child in described["spaces"]])
    if kind == "Tuple":
        return Tuple(space_from_json(child) for _, child in described["spaces"])

    shape = tuple(described["shape"])
    dtype = np.dtype(described["dtype"])
    if math.prod(shape) > MAX_LEAF_SIZE:
        raise ValueError("a space is too large")
    if kind == "Box":
        low = _cast_bound(_expand(described["low"], shape), dtype)
        high = _cast_bound(_expand(described["high"], shape), dtype)
        return Box(low, high, shape, dtype.type)
    if kind == "MultiBinary":
        return MultiBinary(shape)
    if kind == "MultiDiscrete":
        return MultiDiscrete(_expand(described["counts"], shape), dtype.type, start=_expand(described["start"], shape))
    if kind == "Discrete":
        options: dict[str, Any] = {} if dtype == np.int64 else {"dtype": dtype.type}  # older Gymnasiums take no dtype
        return Discrete(described["counts"], start=described["start"], **options)
    raise ValueError(f"there is no kind of space {quote(kind)}")


def _compress(array: Any) -> Any:
    """Return an array as a flat list, or as one number if all its elements are equal."""
    flat = np.ravel(array).tolist()
    return flat[0] if len(set(flat)) == 1 else flat


def _expand(compressed: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    values = np.asarray(compressed)
    return np.full(shape, values) if values.ndim == 0 else values.reshape(shape)


def _cast_bound(bound: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Cast a Box's bound to its dtype. An infinite bound of an integer Box is left for Gymnasium to convert."""
    return bound.astype(dtype) if dtype.kind == "f" or np.isfinite(bound).all() else bound
