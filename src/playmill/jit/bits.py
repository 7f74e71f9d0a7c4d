"""Bit operations for rules that store a set as an integer."""

from typing import Any

from numba import types

from playmill.jit.compiler import compiled_as, intrinsic, rule


@intrinsic
def _popcount(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), emit


@compiled_as(lambda bits: _popcount(bits))
def count_bits(bits: int) -> int:
    """Return how many of the 64 bits of an integer are set."""
    return (int(bits) % 2**64).bit_count()


@rule
def lowest_bit(bits: int) -> int:
    """Return the position of the lowest set bit, counted from 0. If no bit is set, return 64."""
    return count_bits((bits & -bits) - 1)
