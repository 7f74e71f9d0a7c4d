"""Whole numbers as sets of bits."""

from typing import Any

from numba import types

from playmill.jit.compiler import compiled_as, intrinsic, rule


@intrinsic
def _population(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, values: builder.ctpop(values[0])


@compiled_as(lambda bits: _population(bits))
def count_bits(bits: int) -> int:
    return (int(bits) % 2**64).bit_count()


@rule
def lowest_bit(bits: int) -> int:
    """Its place, from 0."""
    return count_bits((bits & -bits) - 1)
