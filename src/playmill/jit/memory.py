"""Addresses and raw memory, for the loops that serve every game and network. Nothing here is checked."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from playmill.jit.compiler import intrinsic

Scalar = TypeVar("Scalar", bound=np.generic)

WORD = ir.IntType(64)
BYTE_POINTER = ir.IntType(8).as_pointer()
_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def make_array(context: Any, builder: Any, kind: Any, data: Any, shape: Sequence[Any]) -> Any:
    """In LLVM instructions: a contiguous array of Numba type `kind` over memory that it does not own."""
    element = context.get_data_type(kind.dtype)
    strides = [WORD(context.get_abi_sizeof(element))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=builder.bitcast(data, element.as_pointer()),
        shape=list(shape),
        strides=strides,
        itemsize=strides[-1],
        meminfo=None,
    )
    return array._getvalue()


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index], inbounds=True)


@intrinsic
def flat_slice(typing: Any, array: Any, start: Any, length: Any) -> Any:
    """`array.ravel()[start : start + length]`, without the clamping that keeps loops from using vectors."""
    flat = array.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _element(context, builder, array, values[0], values[1])
        return make_array(context, builder, flat, first, [values[2]])

    return flat(array, types.int64, types.int64), emit


@intrinsic
def row_slice(typing: Any, table: Any, row: Any, start: Any, length: Any) -> Any:
    """`table[row, start : start + length]`, in the manner of `flat_slice`."""
    flat = table.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = builder.extract_value(context.make_array(table)(context, builder, values[0]).shape, 1)
        index = builder.add(builder.mul(values[1], width), values[2])
        return make_array(context, builder, flat, _element(context, builder, table, values[0], index), [values[3]])

    return flat(table, types.int64, types.int64, types.int64), emit


@intrinsic
def address(typing: Any, array: Any, index: Any) -> Any:
    """The address of `array.ravel()[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(_element(context, builder, array, *values), WORD)

    return types.int64(array, types.int64), emit


@intrinsic
def record_at(typing: Any, dtype: Any, location: Any) -> Any:
    """The record of NumPy type `dtype` that lies at an address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[1], context.get_value_type(dtype.dtype))

    return dtype.dtype(dtype, types.int64), emit


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy `count` bytes between two addresses. The ranges may overlap."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = [builder.inttoptr(value, BYTE_POINTER) for value in values[:2]]
        cgutils.raw_memmove(builder, *pointers, values[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def copy_rows(typing: Any, target: Any, target_row: Any, source: Any, source_row: Any, count: Any) -> Any:
    """`target[target_row:][:count] = source[source_row:][:count]`, for arrays with rows of one size."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = []
        for kind, value, row in ((target, *values[0:2]), (source, *values[2:4])):
            array = context.make_array(kind)(context, builder, value)
            row_bytes = builder.extract_value(array.strides, 0)
            pointers.append(builder.gep(builder.bitcast(array.data, BYTE_POINTER), [builder.mul(row, row_bytes)]))
        cgutils.raw_memmove(builder, *pointers, builder.mul(values[4], row_bytes), 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@intrinsic
def fill_bytes(typing: Any, array: Any, byte: Any) -> Any:
    """Set every byte of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = context.make_array(array)(context, builder, values[0])
        cgutils.memset(builder, target.data, builder.mul(target.nitems, target.itemsize), values[1])

    return types.void(array, types.uint8), emit


@intrinsic
def call(typing: Any, function: Any, arguments: Any) -> Any:
    """Call the compiled function at an address with a tuple of 64-bit integers and bundles."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[1])
        prototype = ir.FunctionType(WORD, [value.type for value in unpacked])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), unpacked)

    return types.int64(types.int64, arguments), emit
