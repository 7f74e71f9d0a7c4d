"""Rules that rearrange an array in place, without allocating.

Use them for arrays of records. A record is a view and not a value, so `a[i], a[j] = a[j], a[i]` does not compile.
They must raise nothing but IndexError, because `jit/exceptions.py` reports any error of theirs as one, at the caller's
line.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from playmill.jit.compiler import compiled_as, intrinsic, rule
from playmill.jit.view_checks import register_copy_function
from playmill.kit.record_types import AnyRecord, Array, Item
from playmill.kit.rng import Rng, below


@intrinsic
def _stack_copy(typing: Any, item: Any) -> Any:
    """Return a number as it is, or a copy of a record that lives on the stack."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not isinstance(item, types.Record):
            return values[0]
        return cgutils.alloca_once_value(builder, builder.load(values[0], align=1))

    return item(item), emit


@intrinsic
def _copy_record_bytes(typing: Any, target: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(builder.load(values[1], align=1), values[0], align=1)
        return values[0]

    return target(target, target), emit


def _compiled_swap(items: Any, first: int, second: int) -> None:
    saved = _stack_copy(items[first])
    items[first] = items[second]
    items[second] = saved


def _compiled_copy(target: Any, source: Any) -> None:
    _copy_record_bytes(target, source)


@compiled_as(_compiled_swap)
def swap(items: Array[Item], first: int, second: int) -> None:
    """Exchange two numbers or records of an array.

    Args:
        items: A one-dimensional array.
        first: The index of one item.
        second: The index of the other.
    """
    array = np.asarray(items)
    array[[first, second]] = array[[second, first]]


@compiled_as(_compiled_copy)
def copy(target: AnyRecord, source: AnyRecord) -> None:
    """Copy all fields of one record to another of the same type.

    Args:
        target: The record to overwrite.
        source: The record to read.
    """
    target_fields: Any = target
    source_fields = np.asarray(source)
    for name in source_fields.dtype.names or ():
        target_fields[name] = source_fields[name]


register_copy_function(copy)


@rule
def _check_count(items: Array[Item], count: int) -> None:
    if not 0 <= count <= len(items):
        raise IndexError("the count is not from 0 to the length of the array")


@rule
def remove(items: Array[Item], index: int, count: int) -> int:
    """Remove an item from an array that serves as a list, and move the later items down.

    Args:
        items: The array, of which the first `count` items are in use.
        index: The item to remove.
        count: The length of the list.

    Returns:
        The new length, `count - 1`.

    Example:
        ```python
        state.hand_size = kit.remove(state.hand, action.card, state.hand_size)
        ```
    """
    _check_count(items, count)
    if not 0 <= index < count:
        raise IndexError("the index is not among the first `count` items")
    for later in range(index + 1, count):
        items[later - 1] = items[later]
    return count - 1


@rule
def sort(items: Array[Item], keys: Array[Any], count: int) -> None:
    """Sort items by ascending key. This is a stable insertion sort, meant for short arrays such as hands and decks.

    Args:
        items: The array to sort.
        keys: A number for each item. They are sorted too. To sort an array of numbers, pass it as its own keys.
        count: How many items to sort, from the start of the array.
    """
    _check_count(items, count)
    _check_count(keys, count)
    for end in range(1, count):
        index = end
        while index > 0 and keys[index - 1] > keys[index]:
            swap(items, index - 1, index)
            if keys[index - 1] > keys[index]:  # false if `keys` is `items`, and so has been swapped already
                swap(keys, index - 1, index)
            index -= 1


@rule
def shuffle(rng: Rng, items: Array[Item], count: int) -> None:
    """Put items in random order, with every order equally likely.

    Args:
        rng: A random stream in the game's state.
        items: The array to shuffle.
        count: How many items to shuffle, from the start of the array.
    """
    _check_count(items, count)
    for index in range(count - 1, 0, -1):
        swap(items, index, below(rng, index + 1))
