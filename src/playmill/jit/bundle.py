"""Bundles: structs of named arrays and numbers, which compiled code receives as a single pointer.

In Python a bundle is a dataclass. It also owns a block of 64-bit words, which is what compiled code reads: a number
takes one word, a nested bundle one for its address, and an array one for its address and one for each dimension.
Shapes and values are therefore data, and changing them compiles nothing.
"""

import dataclasses
import functools
import hashlib
import typing
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, cast, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate

from playmill.errors import InputError
from playmill.jit.compiler import intrinsic
from playmill.jit.memory import BYTE_POINTER, WORD, make_array

_SCALAR_TYPES = {int: types.int64, float: types.float64, bool: types.boolean}


class _Member(NamedTuple):
    """Where one field of a bundle lies in its block of words."""

    first_word: int
    numba_type: Any

    @property
    def num_words(self) -> int:
        return 1 + int(getattr(self.numba_type, "ndim", 0))


@dataclass_transform(eq_default=False, kw_only_default=True)
class Bundle:
    """The base class of bundles. Subclass it and annotate fields, as in a dataclass.

    A field is an `int`, `float` or `bool`, a contiguous NumPy array, or another bundle. Python may assign a new value
    of the same type between calls. Compiled code cannot assign to fields, and can only write into the arrays.
    """

    _read_only: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, eq=False, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        members: dict[str, _Member] = {}
        num_words = 0
        for name, annotation in _annotations(cast(Any, type(self))).items():
            members[name] = _Member(num_words, self._member_type(name, annotation))
            num_words += members[name].num_words
        self._words = np.zeros(num_words, np.int64)

        # Scalars are set between minibatches, and a memoryview is quicker to write to than an array.
        scalars: dict[str, tuple[memoryview, int, type]] = {}
        for name, member in members.items():
            if member.numba_type == types.float64:
                scalars[name] = (self._words.view(np.float64).data, member.first_word, float)
            elif member.numba_type in (types.int64, types.boolean):
                scalars[name] = (self._words.data, member.first_word, int)

        self._scalars = scalars
        self._members = members
        self._numba_type_: Any = BundleType(type(self).__name__, members)  # Numba looks for this attribute
        for name in members:
            setattr(self, name, getattr(self, name))

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute, and update the words if it is a field."""
        attributes = self.__dict__
        attributes[name] = value
        if name in attributes.get("_scalars", ()):
            words, index, convert = attributes["_scalars"][name]
            words[index] = convert(value)
        elif name in attributes.get("_members", ()):
            self._store_address(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy by constructing anew, so that the copy's words hold the addresses of its own arrays."""
        return _rebuild, (type(self), {name: getattr(self, name) for name in self._members})

    def _member_type(self, name: str, annotation: Any) -> Any:
        """Return the Numba type of a field."""
        value = getattr(self, name)
        if annotation in _SCALAR_TYPES:
            return _SCALAR_TYPES[annotation]
        if isinstance(value, Bundle):
            return value._numba_type_
        if isinstance(value, np.ndarray) and value.ndim > 0 and not value.dtype.hasobject:
            return types.Array(numba.from_dtype(value.dtype), value.ndim, "C", readonly=self._read_only)
        raise InputError(
            f"{type(self).__name__}.{name} holds a {type(value).__name__}. Compiled code can read "
            "fields annotated int, float or bool, NumPy arrays of numbers or records, and other tables."
        )

    def _store_address(self, name: str, value: Any) -> None:
        """Write the address of a nested bundle, or the address and shape of an array, into the words."""
        member = self._members[name]
        if not isinstance(value, np.ndarray):
            self._words[member.first_word] = bundle_address(value)
            return
        if not value.flags.c_contiguous:
            if not self._read_only:  # writes to a copy would be lost
                raise ValueError(f"{name} must be contiguous")
            value = np.ascontiguousarray(value)
            vars(self)[name] = value
        self._words[member.first_word : member.first_word + member.num_words] = (value.ctypes.data, *value.shape)


def _rebuild(bundle_class: type[Bundle], fields: dict[str, Any]) -> Bundle:
    return bundle_class(**fields)


def bundle_address(bundle: Bundle) -> int:
    """Return the address to pass to compiled code for `bundle`. It is valid for as long as the bundle lives."""
    return bundle._words.ctypes.data


def numba_type(bundle: Bundle) -> Any:
    """Return the type for which to compile a function that takes `bundle`."""
    return bundle._numba_type_


@functools.lru_cache(maxsize=256)
def _annotations(bundle_class: type[Any]) -> dict[str, Any]:
    hints = typing.get_type_hints(bundle_class)
    return {field.name: hints[field.name] for field in dataclasses.fields(bundle_class)}


class BundleType(types.Type):  # type: ignore[misc]
    """Numba's type for a bundle, which is a pointer to its words.

    The type's name holds a hash of the fields, because Numba and the compile cache tell types apart by name.
    """

    def __init__(self, name: str, members: dict[str, _Member]) -> None:
        self.members = members
        layout = repr([(field, str(member.numba_type)) for field, member in members.items()])
        super().__init__(f"{name}_{hashlib.sha256(layout.encode()).hexdigest()[:16]}")


class RowType(types.Type):  # type: ignore[misc]
    """Numba's type for the result of `offset_bundle`: a pointer to a bundle's words, and an offset in bytes."""

    def __init__(self, bundle: BundleType) -> None:
        self.members = bundle.members
        super().__init__(f"Row_{bundle.name}")


extending.register_model(BundleType)(extending.models.OpaqueModel)


@extending.register_model(RowType)
class _RowModel(extending.models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row_type: Any) -> None:
        super().__init__(manager, row_type, [("words", types.voidptr), ("offset", types.int64)])


def _attribute_template(type_class: type) -> type:
    """Return the template by which Numba infers the type of `bundle.name`."""

    def resolve(self: Any, bundle: Any, name: str) -> Any:
        return bundle.members[name].numba_type if name in bundle.members else None

    return type(f"{type_class.__name__}Members", (AttributeTemplate,), {"key": type_class, "generic_resolve": resolve})


def _load_words(builder: Any, words: Any, member: _Member) -> Sequence[Any]:
    """Emit the loads of a field's words."""
    pointer = builder.bitcast(words, WORD.as_pointer())
    loads = []
    for index in range(member.first_word, member.first_word + member.num_words):
        load = builder.load(builder.gep(pointer, [WORD(index)]))
        # The words are constant during a call, so LLVM may hoist the load out of loops.
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
        loads.append(load)
    return loads


def _load_member(context: Any, builder: Any, bundle: Any, value: Any, name: str) -> Any:
    """Emit the instructions for `bundle.name`."""
    if isinstance(bundle, RowType):
        words = builder.extract_value(value, 0)
        offset = builder.extract_value(value, 1)
    else:
        words = value
        offset = WORD(0)
    member = bundle.members[name]
    word, *shape = _load_words(builder, words, member)
    if isinstance(member.numba_type, types.Array):
        data = builder.gep(builder.inttoptr(word, BYTE_POINTER), [offset])
        return make_array(context, builder, member.numba_type, data, shape)
    if isinstance(member.numba_type, BundleType):
        return builder.inttoptr(word, BYTE_POINTER)
    if member.numba_type == types.float64:
        return builder.bitcast(word, ir.DoubleType())
    return context.cast(builder, word, types.int64, member.numba_type)


for _type_class in (BundleType, RowType):
    extending.infer_getattr(_attribute_template(_type_class))
    lower_getattr_generic(_type_class)(_load_member)


def bundle_caster(bundle_type: Any) -> Callable[..., Any]:
    """Return an intrinsic that casts an address to a bundle of the given Numba type."""

    def definition(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], BYTE_POINTER)

        return bundle_type(types.int64), emit

    return intrinsic(definition)


@intrinsic
def offset_bundle(typing: Any, bundle: Any, offset: Any) -> Any:
    """Return a view of `bundle` in which every array starts `offset` bytes later.

    A bundle that describes the first row of a table can thus describe any row.
    """
    row_type = RowType(bundle)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = context.get_constant_undef(row_type)
        row = builder.insert_value(row, values[0], 0)
        return builder.insert_value(row, values[1], 1)

    return row_type(bundle, types.int64), emit
