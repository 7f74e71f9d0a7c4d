"""Matrices in 16 bits. A word holds two numbers that a product adds up, so the product is half as deep.

With a `scale` of 0 they are bfloat16. Otherwise they are multiplied by it, and rounded to int16.
"""

import math

from playmill.jit.compiler import fastmath
from playmill.jit.memory import flat_slice
from playmill.jit.simd import (
    SIMD_WIDTH,
    SimdVector,
    absolute,
    load,
    pack_bfloat16,
    pack_int16,
    reduce_max,
    reduce_sum,
    splat,
    store,
)
from playmill.nn.simd_math import maximum
from playmill.utils.array_types import Float32Array

BAND = 2 * SIMD_WIDTH  # of columns: the first half of a band is paired with the second

_TINY = 1e-30


@fastmath
def scale_for(numbers: Float32Array, levels: int) -> float:
    """It takes the largest of these whole bands to `levels`. It is NaN if one is, which rounding would hide."""
    if levels == 0:
        return 0.0
    first = second = splat(_TINY)
    total = splat(0)
    for start in range(0, len(numbers), BAND):
        low, high = load(numbers, start), load(numbers, start + SIMD_WIDTH)
        first, second, total = maximum(first, absolute(low)), maximum(second, absolute(high)), total + low * high
    return math.nan if math.isnan(reduce_sum(total)) else levels / float(reduce_max(maximum(first, second)))


@fastmath
def _pair(low: SimdVector, high: SimdVector, scale: float) -> SimdVector:
    return pack_bfloat16(low, high) if scale == 0 else pack_int16(low, high, scale)


@fastmath
def pair_columns(target: Float32Array, source: Float32Array, scale: float) -> None:
    """Of a matrix that is whole bands wide."""
    for start in range(0, len(source) // 2, SIMD_WIDTH):
        store(target, start, _pair(load(source, 2 * start), load(source, 2 * start + SIMD_WIDTH), scale))


@fastmath
def pair_rows(target: Float32Array, stride: int, source: Float32Array, width: int, rows: int, scale: float) -> None:
    """Each row with the next, and an odd last one with zeros. The target's rows are `stride` apart."""
    for row in range(0, rows, 2):
        out, upper = flat_slice(target, row // 2 * stride, width), flat_slice(source, row * width, 2 * width)
        if row + 1 < rows:
            for column in range(0, width, SIMD_WIDTH):
                store(out, column, _pair(load(upper, column), load(upper, width + column), scale))
        else:
            for column in range(0, width, SIMD_WIDTH):
                store(out, column, _pair(load(upper, column), splat(0), scale))


@fastmath
def pair_bands(target: Float32Array, stride: int, source: Float32Array, width: int, rows: int, scale: float) -> None:
    """The rows as `pair_columns` pairs the columns of the matrix that multiplies this one."""
    for pair in range(rows // 2):
        out, upper = (
            flat_slice(target, pair * stride, width),
            flat_slice(source, (pair + pair // SIMD_WIDTH * SIMD_WIDTH) * width, width),
        )
        for column in range(0, width, SIMD_WIDTH):
            store(out, column, _pair(load(upper, column), load(upper, SIMD_WIDTH * width + column), scale))
