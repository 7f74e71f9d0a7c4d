"""Rearranging a record's arrays without allocating.

Use these for arrays of records. A record is a view and not a value, so `a[i], a[j] = a[j], a[i]` does not compile.
They raise nothing but IndexError.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from playmill.jit.compiler import compiled_as, intrinsic, rule
from playmill.jit.view_checks import declare_copier
from playmill.kit.records import AnyRecord, Array, Item
from playmill.kit.rng import Rng, below


@intrinsic
def _snapshot(typing: Any, item: Any) -> Any:
    """The value of a number or record, in a place of its own."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not isinstance(item, types.Record):
            return values[0]
        return cgutils.alloca_once_value(builder, builder.load(values[0], align=1))

    return item(item), emit


@intrinsic
def _overwrite(typing: Any, target: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(builder.load(values[1], align=1), values[0], align=1)
        return values[0]

    return target(target, target), emit


def _swap(items: Any, first: int, second: int) -> None:
    held = _snapshot(items[first])
    items[first] = items[second]
    items[second] = held


def _copy(target: Any, source: Any) -> None:
    _overwrite(target, source)


@compiled_as(_swap)
def swap(items: Array[Item], first: int, second: int) -> None:
    """Exchange two items."""
    array = np.asarray(items)
    array[[first, second]] = array[[second, first]]


@compiled_as(_copy)
def copy(target: AnyRecord, source: AnyRecord) -> None:
    """Make one record equal to another of its kind."""
    into: Any = target
    fields = np.asarray(source)
    for name in fields.dtype.names or ():
        into[name] = fields[name]


declare_copier(copy)


@rule
def _check_count(items: Array[Item], count: int) -> None:
    if not 0 <= count <= len(items):
        raise IndexError("the count is not from 0 to the length of the array")


@rule
def remove(items: Array[Item], index: int, count: int) -> int:
    """Take one of the first `count` items out and close the gap. Returns the new count."""
    _check_count(items, count)
    if not 0 <= index < count:
        raise IndexError("the index is not among the first `count` items")
    for later in range(index + 1, count):
        items[later - 1] = items[later]
    return count - 1


@rule
def sort(items: Array[Item], keys: Array[Any], count: int) -> None:
    """Order the first `count` items, and their keys with them, by rising key. Ties keep their order.

    This is insertion sort, for hands and decks. To sort numbers, pass them as their own keys.
    """
    _check_count(items, count)
    _check_count(keys, count)
    for end in range(1, count):
        index = end
        while index > 0 and keys[index - 1] > keys[index]:
            swap(items, index - 1, index)
            if keys[index - 1] > keys[index]:  # no longer so when the items are their own keys
                swap(keys, index - 1, index)
            index -= 1


@rule
def shuffle(rng: Rng, items: Array[Item], count: int) -> None:
    """Put the first `count` items in random order."""
    _check_count(items, count)
    for index in range(count - 1, 0, -1):
        swap(items, index, below(rng, index + 1))
