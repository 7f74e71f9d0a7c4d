"""Records: the fixed-size structures that hold a game's state and the rows of its tables."""

import functools
import typing
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from playmill.errors import InputError
from playmill.jit.bundle import Bundle

# Counts are signed on purpose: compiled code and NumPy wrap unsigned numbers differently.
i8 = Annotated[int, np.int8]
i16 = Annotated[int, np.int16]
i32 = Annotated[int, np.int32]
i64 = Annotated[int, np.int64]
f32 = Annotated[float, np.float32]
f64 = Annotated[float, np.float64]

_PLAIN = {int: np.int64, float: np.float64, bool: np.bool_}

Item = TypeVar("Item")


class Array(Protocol[Item]):
    """A fixed-size array. As a record's field it states its shape: `Annotated[Array[Card], 16]`."""

    def __getitem__(self, index: int | tuple[int, ...], /) -> Item: ...
    def __setitem__(self, index: int | tuple[int, ...] | slice, value: Item, /) -> None: ...
    def __iter__(self) -> Iterator[Item]: ...
    def __len__(self) -> int: ...


class Record:
    """Subclass this and annotate fields with numbers, `bool`, other records and `Array`s of them."""


class Tables(Bundle):
    """A game's settings and read-only data. Subclass this and annotate fields as in a dataclass.

    A field is an `int`, `float` or `bool`, a NumPy array, an array from `records`, or other tables.
    Values and sizes are data: changing them compiles nothing.
    """

    _read_only: ClassVar[bool] = True


AnyRecord = TypeVar("AnyRecord", bound=Record)


def records(kind: type[AnyRecord], count: int) -> Array[AnyRecord]:
    """`count` zeroed records, to fill in for a table or to try a rule on in plain Python."""
    return cast(Array[AnyRecord], np.zeros(count, dtype_of(kind)).view(np.recarray))


def as_numpy(array: Array[Any]) -> NDArray[Any]:
    return cast(NDArray[Any], array)


def dtype_of(kind: type[Record]) -> np.dtype[Any]:
    """The NumPy type with the record's fields, aligned as C would align them."""
    return _dtype_of(cast(Any, kind))


@functools.cache
def _dtype_of(kind: Any) -> np.dtype[Any]:
    hints = typing.get_type_hints(kind, include_extras=True)
    if not hints:
        raise InputError(f"The record {kind.__name__} has no fields. Annotate at least one.")
    fields = [(name, _field_dtype(hint, f"{kind.__name__}.{name}")) for name, hint in hints.items()]
    return np.dtype(fields, align=True)


def _field_dtype(hint: Any, where: str) -> np.dtype[Any]:
    if hint in _PLAIN:
        return np.dtype(_PLAIN[hint])
    if isinstance(hint, type) and issubclass(hint, Record):
        return dtype_of(hint)
    if typing.get_origin(hint) is Annotated:
        base, *extras = typing.get_args(hint)
        if base in _PLAIN and isinstance(extras[0], type) and issubclass(extras[0], np.number):
            return np.dtype(extras[0])
        if typing.get_origin(base) is Array and all(isinstance(size, int) and size > 0 for size in extras):
            item = _field_dtype(typing.get_args(base)[0], where)
            # Numba cannot nest an array of booleans in a record, so they are stored as 0 and 1.
            return np.dtype((np.int8 if item.base == np.bool_ else item.base, (*extras, *item.shape)))
    raise InputError(
        f"{where} is annotated {hint}, which has no fixed size. Use a number such as kit.i32 or kit.f32, "
        "bool, another record, or Annotated[kit.Array[ITEM], LENGTH]."
    )
