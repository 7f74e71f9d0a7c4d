"""Rounding float32 matrices to pairs of 16-bit numbers, as the operands of a 16-bit matrix product.

A 32-bit word holds two numbers that are neighbours in the product's inner sum, which therefore has half as many terms.
Any two will do, as long as both operands are paired alike. The words are kept in float32 arrays.

Every function takes a `scale`. If it is 0, numbers are rounded to bfloat16. Otherwise they are multiplied by it and
rounded to int16.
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

PAIR_WIDTH = 2 * SIMD_WIDTH
"""Matrices are a multiple of this wide. In each such group, column i is paired with column i + SIMD_WIDTH."""

_MIN_MAGNITUDE = 1e-30  # keeps the scale of a matrix of zeros finite


@fastmath
def int16_scale(matrix: Float32Array, limit: int) -> float:
    """Return the scale that takes the matrix's largest magnitude to `limit`, or 0 if `limit` is 0.

    The scale is NaN if the matrix holds a NaN, which rounding to integers would otherwise hide.
    """
    if limit == 0:
        return 0.0
    max_low = splat(_MIN_MAGNITUDE)
    max_high = splat(_MIN_MAGNITUDE)
    nan_check = splat(0)
    for start in range(0, len(matrix), PAIR_WIDTH):
        low = load(matrix, start)
        high = load(matrix, start + SIMD_WIDTH)
        max_low = maximum(max_low, absolute(low))
        max_high = maximum(max_high, absolute(high))
        nan_check = nan_check + low * high
    if math.isnan(reduce_sum(nan_check)):
        return math.nan
    return limit / float(reduce_max(maximum(max_low, max_high)))


@fastmath
def _pair(low: SimdVector, high: SimdVector, scale: float) -> SimdVector:
    return pack_bfloat16(low, high) if scale == 0 else pack_int16(low, high, scale)


@fastmath
def pair_columns(out: Float32Array, matrix: Float32Array, scale: float) -> None:
    """Pair the columns of a flat matrix, (rows, width), into `out`, (rows, width / 2)."""
    for start in range(0, len(matrix) // 2, SIMD_WIDTH):
        store(out, start, _pair(load(matrix, 2 * start), load(matrix, 2 * start + SIMD_WIDTH), scale))


@fastmath
def pair_rows(out: Float32Array, out_stride: int, matrix: Float32Array, width: int, rows: int, scale: float) -> None:
    """Pair each even row of a flat matrix, (rows, width), with the next. An odd last row is paired with zeros."""
    for row in range(0, rows, 2):
        out_row = flat_slice(out, row // 2 * out_stride, width)
        two_rows = flat_slice(matrix, row * width, 2 * width)
        if row + 1 < rows:
            for column in range(0, width, SIMD_WIDTH):
                store(out_row, column, _pair(load(two_rows, column), load(two_rows, width + column), scale))
        else:
            for column in range(0, width, SIMD_WIDTH):
                store(out_row, column, _pair(load(two_rows, column), splat(0), scale))


@fastmath
def pair_weight_rows(
    out: Float32Array, out_stride: int, weight: Float32Array, width: int, rows: int, scale: float
) -> None:
    """Pair row i of a flat weight, (rows, width), with row i + SIMD_WIDTH, to match `pair_columns` of its input."""
    for pair in range(rows // 2):
        row = pair + pair // SIMD_WIDTH * SIMD_WIDTH
        out_row = flat_slice(out, pair * out_stride, width)
        low_row = flat_slice(weight, row * width, width)
        high_row = flat_slice(weight, (row + SIMD_WIDTH) * width, width)
        for column in range(0, width, SIMD_WIDTH):
            store(out_row, column, _pair(load(low_row, column), load(high_row, column), scale))
