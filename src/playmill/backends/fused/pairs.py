"""Matrices in 16 bits. A word holds two numbers that a product adds up, so the product is half as deep.

With a `scale` of 0 they are bfloat16. Otherwise they are multiplied by it, and rounded to int16.
"""

import math

from playmill.jit.compiler import routine
from playmill.jit.memory import span
from playmill.jit.simd import (
    LANES,
    Lanes,
    filled,
    lane_max,
    lane_sum,
    load,
    magnitude,
    paired,
    paired_whole,
    store,
)
from playmill.nn.simd_math import at_least
from playmill.utils.array_types import Floats

BAND = 2 * LANES  # of columns: the first half of a band is paired with the second

_TINY = 1e-30


@routine
def scale_for(numbers: Floats, levels: int) -> float:
    """It takes the largest of these whole bands to `levels`. It is NaN if one is, which rounding would hide."""
    if levels == 0:
        return 0.0
    first = second = filled(_TINY)
    total = filled(0)
    for start in range(0, len(numbers), BAND):
        low, high = load(numbers, start), load(numbers, start + LANES)
        first, second, total = at_least(first, magnitude(low)), at_least(second, magnitude(high)), total + low * high
    return math.nan if math.isnan(lane_sum(total)) else levels / float(lane_max(at_least(first, second)))


@routine
def _pair(low: Lanes, high: Lanes, scale: float) -> Lanes:
    return paired(low, high) if scale == 0 else paired_whole(low, high, scale)


@routine
def pair_columns(target: Floats, source: Floats, scale: float) -> None:
    """Of a matrix that is whole bands wide."""
    for start in range(0, len(source) // 2, LANES):
        store(target, start, _pair(load(source, 2 * start), load(source, 2 * start + LANES), scale))


@routine
def pair_rows(target: Floats, stride: int, source: Floats, width: int, rows: int, scale: float) -> None:
    """Each row with the next, and an odd last one with zeros. The target's rows are `stride` apart."""
    for row in range(0, rows, 2):
        out, upper = span(target, row // 2 * stride, width), span(source, row * width, 2 * width)
        if row + 1 < rows:
            for column in range(0, width, LANES):
                store(out, column, _pair(load(upper, column), load(upper, width + column), scale))
        else:
            for column in range(0, width, LANES):
                store(out, column, _pair(load(upper, column), filled(0), scale))


@routine
def pair_bands(target: Floats, stride: int, source: Floats, width: int, rows: int, scale: float) -> None:
    """The rows as `pair_columns` pairs the columns of the matrix that multiplies this one."""
    for pair in range(rows // 2):
        out, upper = span(target, pair * stride, width), span(source, (pair + pair // LANES * LANES) * width, width)
        for column in range(0, width, LANES):
            store(out, column, _pair(load(upper, column), load(upper, LANES * width + column), scale))
