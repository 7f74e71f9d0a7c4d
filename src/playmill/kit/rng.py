"""Random streams. Each is one 64-bit word, advanced by SplitMix64 (Steele, Lea and Flood, 2014)."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from playmill.jit.compiler import compiled_as, rule
from playmill.kit.records import Record, dtype_of

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIXER = np.uint64(0x94D049BB133111EB)


class Rng(Record):
    """A random stream. Every one in a game's state is seeded afresh before each episode."""

    splitmix_word: Annotated[int, np.uint64]


def stream_offsets(dtype: np.dtype[Any], start: int = 0) -> Iterator[int]:
    """Where the random streams lie in a record, in bytes."""
    if dtype.names == dtype_of(Rng).names:
        yield start
    elif dtype.shape:
        inner = list(stream_offsets(dtype.base))
        for item in range(start, start + dtype.itemsize, dtype.base.itemsize) if inner else ():
            yield from (item + offset for offset in inner)
    else:
        for field, offset, *_ in (dtype.fields or {}).values():
            yield from stream_offsets(field, start + offset)


def _advance(rng: Any) -> Any:
    word = rng.splitmix_word = rng.splitmix_word + _STRIDE
    word = (word ^ (word >> np.uint64(30))) * _FIRST_MIXER
    word = (word ^ (word >> np.uint64(27))) * _SECOND_MIXER
    return word ^ (word >> np.uint64(31))


@compiled_as(_advance)
def next_word(rng: Rng) -> Any:
    with np.errstate(over="ignore"):  # wrapping around is the point
        return _advance(rng)


@rule
def random(rng: Rng) -> float:
    """A number from 0 up to, but not including, 1."""
    return float(np.int64(next_word(rng) >> np.uint64(11))) * 2.0**-53


@rule
def uniform(rng: Rng, low: float, high: float) -> float:
    """A number between `low` and `high`."""
    return low + (high - low) * random(rng)


@rule
def below(rng: Rng, count: int) -> int:
    """One of the whole numbers 0 to `count` - 1."""
    return int(random(rng) * count)


@rule
def normal(rng: Rng) -> float:
    """A draw from the standard normal distribution."""
    radius = math.sqrt(-2.0 * math.log(1.0 - random(rng)))
    return radius * math.cos(2.0 * math.pi * random(rng))
