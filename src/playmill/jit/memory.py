"""Pointer arithmetic for the compiled loops that serve every game and network. Nothing here checks its bounds.

Addresses are plain int64 values, and all arrays must be C-contiguous.
"""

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
_CACHE_LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
    """Return an array of zeros that starts on a cache line, so that no SIMD load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def make_array(context: Any, builder: Any, array_type: Any, data: Any, shape: Sequence[Any]) -> Any:
    """Emit a contiguous array of the given Numba type and shape, which views the memory at the pointer `data`."""
    element = context.get_data_type(array_type.dtype)
    strides = [WORD(context.get_abi_sizeof(element))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(array_type)(context, builder)
    context.populate_array(
        array,
        data=builder.bitcast(data, element.as_pointer()),
        shape=list(shape),
        strides=strides,
        itemsize=strides[-1],
        meminfo=None,
    )
    return array._getvalue()


def _element_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Emit a pointer to `array.ravel()[index]`."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data, [index], inbounds=True)


@intrinsic
def flat_slice(typing: Any, array: Any, start: Any, length: Any) -> Any:
    """Return `array.ravel()[start : start + length]`, without the clamping that stops LLVM from vectorising a loop."""
    slice_type = array.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, start, length = values
        first = _element_pointer(context, builder, array, data, start)
        return make_array(context, builder, slice_type, first, [length])

    return slice_type(array, types.int64, types.int64), emit


@intrinsic
def row_slice(typing: Any, matrix: Any, row: Any, start: Any, length: Any) -> Any:
    """Return `matrix[row, start : start + length]`, without the clamping that stops LLVM from vectorising a loop."""
    slice_type = matrix.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, row, start, length = values
        width = builder.extract_value(context.make_array(matrix)(context, builder, data).shape, 1)
        index = builder.add(builder.mul(row, width), start)
        first = _element_pointer(context, builder, matrix, data, index)
        return make_array(context, builder, slice_type, first, [length])

    return slice_type(matrix, types.int64, types.int64, types.int64), emit


@intrinsic
def address(typing: Any, array: Any, index: Any) -> Any:
    """Return the address of `array.ravel()[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(_element_pointer(context, builder, array, *values), WORD)

    return types.int64(array, types.int64), emit


@intrinsic
def record_at(typing: Any, dtype: Any, start: Any) -> Any:
    """Return a view of the memory at the address `start` as a record of the NumPy type `dtype`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[1], context.get_value_type(dtype.dtype))

    return dtype.dtype(dtype, types.int64), emit


@intrinsic
def array_at(typing: Any, dtype: Any, start: Any, length: Any) -> Any:
    """Return a view of the memory at the address `start` as `length` items of the NumPy type `dtype`."""
    array_type = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return make_array(context, builder, array_type, builder.inttoptr(values[1], BYTE_POINTER), [values[2]])

    return array_type(dtype, types.int64, types.int64), emit


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy `count` bytes from the address `source` to the address `target`. The ranges may overlap."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source = (builder.inttoptr(value, BYTE_POINTER) for value in values[:2])
        cgutils.raw_memmove(builder, target, source, values[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def copy_rows(typing: Any, target: Any, target_row: Any, source: Any, source_row: Any, count: Any) -> Any:
    """Do `target[target_row:][:count] = source[source_row:][:count]`, for arrays whose rows are equally long."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = []
        for array_type, value, row in ((target, values[0], values[1]), (source, values[2], values[3])):
            array = context.make_array(array_type)(context, builder, value)
            row_bytes = builder.extract_value(array.strides, 0)
            pointers.append(builder.gep(builder.bitcast(array.data, BYTE_POINTER), [builder.mul(row, row_bytes)]))
        cgutils.raw_memmove(builder, *pointers, builder.mul(values[4], row_bytes), 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@intrinsic
def fill_bytes(typing: Any, array: Any, byte: Any) -> Any:
    """Set every byte of an array to `byte`, as `memset` does."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = context.make_array(array)(context, builder, values[0])
        cgutils.memset(builder, target.data, builder.mul(target.nitems, target.itemsize), values[1])

    return types.void(array, types.uint8), emit


@intrinsic
def call(typing: Any, function: Any, arguments: Any) -> Any:
    """Call the C function at the address `function` with a tuple of int64s and bundles, and return its int64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[1])
        prototype = ir.FunctionType(WORD, [value.type for value in unpacked])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), unpacked)

    return types.int64(types.int64, arguments), emit


@intrinsic
def stack_record(typing: Any, dtype: Any) -> Any:
    """Return a zeroed record of the NumPy type `dtype` on the stack. It is valid until the calling function returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, context.get_data_type(dtype.dtype), zfill=False)
        memory.align = _CACHE_LINE_BYTES
        cgutils.memset(builder, builder.bitcast(memory, BYTE_POINTER), WORD(dtype.dtype.size), 0)
        return memory

    return dtype.dtype(dtype), emit
