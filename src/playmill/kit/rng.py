"""Random numbers for rules. A stream is one 64-bit word, advanced by SplitMix64 (Steele, Lea and Flood, 2014)."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np

from playmill.jit.compiler import compiled_as, rule
from playmill.kit.record_types import Record, dtype_of

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


class Rng(Record):
    """A random stream, to be a field of a game's state. A state may hold several, and each is reseeded every episode.

    Example:
        ```python
        class State(kit.Record):
            die: kit.i32
            rng: kit.Rng

        @kit.rule
        def reset(state: State, tables: kit.Tables) -> None:
            state.die = 1 + kit.below(state.rng, 6)
        ```
    """

    splitmix_word: Annotated[int, np.uint64]


def stream_offsets(dtype: np.dtype[Any], start: int = 0) -> Iterator[int]:
    """Yield the offset in bytes of every `Rng` in a record of this dtype, at any depth."""
    if dtype.names == dtype_of(Rng).names:
        yield start
    elif dtype.shape:
        offsets_in_item = list(stream_offsets(dtype.base))
        if offsets_in_item:  # most arrays hold numbers, and may be long
            for item_start in range(start, start + dtype.itemsize, dtype.base.itemsize):
                yield from (item_start + offset for offset in offsets_in_item)
    else:
        for field_dtype, offset, *_ in (dtype.fields or {}).values():
            yield from stream_offsets(field_dtype, start + offset)


def _splitmix64(rng: Any) -> Any:
    word = rng.splitmix_word + _INCREMENT
    rng.splitmix_word = word
    word = (word ^ (word >> np.uint64(30))) * _FIRST_MULTIPLIER
    word = (word ^ (word >> np.uint64(27))) * _SECOND_MULTIPLIER
    return word ^ (word >> np.uint64(31))


@compiled_as(_splitmix64)
def next_word(rng: Rng) -> Any:
    """Advance a stream, and return 64 random bits as a uint64."""
    with np.errstate(over="ignore"):  # the arithmetic is meant to wrap around
        return _splitmix64(rng)


@rule
def random(rng: Rng) -> float:
    """Return a uniformly random float from 0 up to, but not including, 1."""
    return float(np.int64(next_word(rng) >> np.uint64(11))) * 2.0**-53  # a float64 holds 53 of the 64 bits


@rule
def uniform(rng: Rng, low: float, high: float) -> float:
    """Return a uniformly random float between `low` and `high`."""
    return low + (high - low) * random(rng)


@rule
def below(rng: Rng, count: int) -> int:
    """Return a uniformly random integer from 0 to `count` - 1."""
    return int(random(rng) * count)


@rule
def normal(rng: Rng) -> float:
    """Return a sample of the standard normal distribution."""
    radius = math.sqrt(-2.0 * math.log(1.0 - random(rng)))  # the Box-Muller transform
    return radius * math.cos(2.0 * math.pi * random(rng))
