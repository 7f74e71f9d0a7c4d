"""Records: the fixed-size structs that hold a game's state and the rows of its tables.

A `Record` subclass is only a declaration. At run time a record is an item of a NumPy structured array.
"""

import functools
import typing
from collections.abc import Iterator
from typing import Annotated, Any, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from playmill.errors import InputError

# There are no unsigned types, because compiled code and NumPy wrap unsigned numbers differently.
i8 = Annotated[int, np.int8]
i16 = Annotated[int, np.int16]
i32 = Annotated[int, np.int32]
i64 = Annotated[int, np.int64]
f32 = Annotated[float, np.float32]
f64 = Annotated[float, np.float64]

_BUILTIN_DTYPES = {int: np.int64, float: np.float64, bool: np.bool_}

Item = TypeVar("Item")


class Array(Protocol[Item]):
    """The type of a fixed-size array of numbers or records.

    A record's field also states its shape: `Annotated[kit.Array[Card], 16]`, or `Annotated[kit.Array[kit.i8], 8, 8]`.
    """

    def __getitem__(self, index: int | tuple[int, ...], /) -> Item: ...
    def __setitem__(self, index: int | tuple[int, ...] | slice, value: Item, /) -> None: ...
    def __iter__(self) -> Iterator[Item]: ...
    def __len__(self) -> int: ...


class Record:
    """The base class for a game's state, and for the structs inside it.

    Subclass it and annotate fields with numbers, `bool`, other records, and `Array`s of those. A variable that holds a
    record is a view of its memory, and not a copy.

    Example:
        ```python
        class State(kit.Record):
            score: kit.i32
            hand: Annotated[kit.Array[Card], 8]
            rng: kit.Rng
        ```
    """


AnyRecord = TypeVar("AnyRecord", bound=Record)


def records(kind: type[AnyRecord], count: int) -> Array[AnyRecord]:
    """Return a NumPy record array of zeroed records, to fill in for a table or to try a rule on in a test.

    Args:
        kind: A subclass of `Record`.
        count: The length of the array.

    Example:
        ```python
        state = kit.records(State, 1)[0]
        reset(state, tables)
        ```
    """
    return cast(Array[AnyRecord], np.zeros(count, dtype_of(kind)).view(np.recarray))


def as_numpy(array: Array[Any]) -> NDArray[Any]:
    """Tell the type checker that an `Array` is the NumPy array that it is at run time."""
    return cast(NDArray[Any], array)


def dtype_of(kind: type[Record]) -> np.dtype[Any]:
    """Return the NumPy structured dtype of a `Record` subclass. Its fields are aligned as C would align them."""
    return _record_dtype(cast(Any, kind))


@functools.cache
def _record_dtype(kind: Any) -> np.dtype[Any]:
    annotations = typing.get_type_hints(kind, include_extras=True)
    if not annotations:
        raise InputError(f"The record {kind.__name__} has no fields. Annotate at least one.")
    fields = [(name, _field_dtype(annotation, f"{kind.__name__}.{name}")) for name, annotation in annotations.items()]
    return np.dtype(fields, align=True)


def _field_dtype(annotation: Any, field_name: str) -> np.dtype[Any]:
    """Return the dtype that an annotation declares. `field_name` is for the error message."""
    if annotation in _BUILTIN_DTYPES:
        return np.dtype(_BUILTIN_DTYPES[annotation])
    if isinstance(annotation, type) and issubclass(annotation, Record):
        return dtype_of(annotation)
    if typing.get_origin(annotation) is Annotated:
        base, *extras = typing.get_args(annotation)
        if base in _BUILTIN_DTYPES and isinstance(extras[0], type) and issubclass(extras[0], np.number):
            return np.dtype(extras[0])
        if typing.get_origin(base) is Array and all(isinstance(size, int) and size > 0 for size in extras):
            item = _field_dtype(typing.get_args(base)[0], field_name)
            # Numba cannot nest an array of booleans in a record, so they are stored as 0 and 1.
            return np.dtype((np.int8 if item.base == np.bool_ else item.base, (*extras, *item.shape)))
    raise InputError(
        f"{field_name} is annotated {annotation}, which has no fixed size. Use a number such as kit.i32 or kit.f32, "
        "bool, another record, or Annotated[kit.Array[ITEM], LENGTH]."
    )
