"""Bundles: named arrays and numbers that compiled code receives as a single pointer.

In Python a bundle is a dataclass. Beside it lies a block of 64-bit words: a number takes one, an
inner bundle its address, and an array its address and shape. Sizes and values are thus data, and
changing them compiles nothing.
"""

import dataclasses
import functools
import hashlib
import typing
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, cast, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate

from playmill.errors import InputError
from playmill.jit.compiler import intrinsic
from playmill.jit.memory import BYTE_POINTER, WORD, make_array

_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}
_CONVERTERS = {types.int64: int, types.float64: float, types.boolean: int}

Members = dict[str, tuple[int, Any]]  # name: (first word, Numba type)


@dataclass_transform(eq_default=False, kw_only_default=True)
class Bundle:
    """Fields may be `int`, `float`, `bool`, contiguous NumPy arrays and other bundles.

    Python may assign to a field between calls, keeping its type. Compiled code writes only into arrays.
    """

    _read_only: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, eq=False, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        members: Members = {}
        size = 0
        for name, annotation in _annotations(cast(Any, type(self))).items():
            kind = self._member_type(name, annotation)
            members[name] = (size, kind)
            size += 1 + getattr(kind, "ndim", 0)
        self._words = np.zeros(size, np.int64)
        cells = {int: self._words.data, float: self._words.view(np.float64).data}  # quicker to set than an array
        converters = {name: _CONVERTERS[kind] for name, (_, kind) in members.items() if kind in _CONVERTERS}
        self._numbers = {name: (cells[convert], members[name][0], convert) for name, convert in converters.items()}
        self._numba_type_: Any = BundleType(type(self).__name__, members)
        self._members = members
        for name in members:
            setattr(self, name, getattr(self, name))

    def __setattr__(self, name: str, value: Any) -> None:
        own = self.__dict__
        own[name] = value
        if name in own.get("_numbers", ()):
            cells, word, convert = own["_numbers"][name]
            cells[word] = convert(value)
        elif name in own.get("_members", ()):
            self._pack(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy must pack the addresses of its own arrays."""
        return _rebuild, (type(self), {name: getattr(self, name) for name in self._members})

    def _member_type(self, name: str, annotation: Any) -> Any:
        value = getattr(self, name)
        if annotation in _NUMBERS:
            return _NUMBERS[annotation]
        if isinstance(value, Bundle):
            return value._numba_type_
        if isinstance(value, np.ndarray) and value.ndim > 0 and not value.dtype.hasobject:
            return types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=self._read_only)
        raise InputError(
            f"{type(self).__name__}.{name} holds a {type(value).__name__}. Compiled code can read "
            "fields annotated int, float or bool, NumPy arrays of numbers or records, and other tables."
        )

    def _pack(self, name: str, value: Any) -> None:
        word, kind = self._members[name]
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous:
                if not self._read_only:
                    raise ValueError(f"{name} must be contiguous")
                value = vars(self)[name] = np.ascontiguousarray(value)
            self._words[word : word + 1 + kind.ndim] = (value.ctypes.data, *value.shape)
        else:
            self._words[word] = location(value)


def _rebuild(kind: type[Bundle], members: dict[str, Any]) -> Bundle:
    return kind(**members)


def location(bundle: Bundle) -> int:
    """The address that compiled code takes for `bundle`, valid while the bundle lives."""
    return bundle._words.ctypes.data


def numba_type(bundle: Bundle) -> Any:
    return bundle._numba_type_


@functools.lru_cache(maxsize=256)
def _annotations(cls: type[Any]) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


class BundleType(types.Type):  # type: ignore[misc]
    """Numba's type for a bundle: a pointer to its words."""

    def __init__(self, name: str, members: Members) -> None:
        self.members = members
        layout = repr([(member, str(kind)) for member, (_, kind) in members.items()])
        super().__init__(f"{name}_{hashlib.sha256(layout.encode()).hexdigest()[:16]}")


class RowType(types.Type):  # type: ignore[misc]
    """A bundle of arrays that describe the first row of a table, moved along to another row."""

    def __init__(self, bundle: BundleType) -> None:
        self.members = bundle.members
        super().__init__(f"Row_{bundle.name}")


extending.register_model(BundleType)(extending.models.OpaqueModel)


@extending.register_model(RowType)
class _RowModel(extending.models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("words", types.voidptr), ("shift", types.int64)])


def _member_typing(owner: type) -> type:
    def resolve(self: Any, bundle: Any, name: str) -> Any:
        return bundle.members[name][1] if name in bundle.members else None

    return type(f"{owner.__name__}Members", (AttributeTemplate,), {"key": owner, "generic_resolve": resolve})


def _load_words(builder: Any, words: Any, first: int, count: int) -> Sequence[Any]:
    pointer = builder.bitcast(words, WORD.as_pointer())
    loads = [builder.load(builder.gep(pointer, [WORD(first + index)])) for index in range(count)]
    for load in loads:  # the words are constant during a call, so LLVM may hoist these out of loops
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
    return loads


def _load_member(context: Any, builder: Any, bundle: Any, value: Any, name: str) -> Any:
    first, kind = bundle.members[name]
    words, shift = value, WORD(0)
    if isinstance(bundle, RowType):
        words, shift = builder.extract_value(value, 0), builder.extract_value(value, 1)
    word, *shape = _load_words(builder, words, first, 1 + getattr(kind, "ndim", 0))
    if isinstance(kind, types.Array):
        data = builder.gep(builder.inttoptr(word, BYTE_POINTER), [shift])
        return make_array(context, builder, kind, data, shape)
    if isinstance(kind, BundleType):
        return builder.inttoptr(word, BYTE_POINTER)
    if kind == types.float64:
        return builder.bitcast(word, ir.DoubleType())
    return context.cast(builder, word, types.int64, kind)


for _owner in (BundleType, RowType):
    extending.infer_getattr(_member_typing(_owner))
    lower_getattr_generic(_owner)(_load_member)


def opener(kind: Any) -> Callable[..., Any]:
    """An intrinsic that turns an address into a bundle of Numba type `kind`."""

    def definition(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], BYTE_POINTER)

        return kind(types.int64), emit

    return intrinsic(definition)


@intrinsic
def shifted(typing: Any, bundle: Any, shift: Any) -> Any:
    """`bundle` with each of its arrays `shift` bytes further on."""
    row = RowType(bundle)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_constant_undef(row)
        return builder.insert_value(builder.insert_value(empty, values[0], 0), values[1], 1)

    return row(bundle, types.int64), emit
