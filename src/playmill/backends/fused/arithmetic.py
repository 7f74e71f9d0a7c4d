"""The kinds of number that a product can multiply, and the instructions for each.

In bfloat16 and int16 a word holds two numbers, and one instruction adds both products. Weights and sums stay float32.
"""

from collections.abc import Callable
from typing import Any, Literal

from llvmlite import ir

from playmill.jit.compiler import cpu_features
from playmill.jit.simd import call_llvm

Arithmetic = Literal["float32", "bfloat16", "int16"]


def fastest_arithmetic() -> Arithmetic:
    features = cpu_features()
    if {"avx512bf16", "sse4a"} <= features:  # only AMD's instruction is faster than float32
        return "bfloat16"
    if "avx512vnni" in features or ("avx2" in features and "avx512f" not in features):
        return "int16"
    return "float32"


def _floats(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return call_llvm(builder, f"fmuladd.v{total.type.count}f32", total.type, left, right, total)


class _Bfloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bfloat)

    def __hash__(self) -> int:
        return hash(_Bfloat)


def _bfloat_pairs(builder: Any, left: Any, right: Any, total: Any) -> Any:
    lanes = total.type.count
    if lanes == 16 and "avx512bf16" in cpu_features():
        halves = [builder.bitcast(each, ir.VectorType(_Bfloat(), 32)) for each in (left, right)]
        return call_llvm(builder, "x86.avx512bf16.dpbf16ps.512", total.type, total, *halves)
    words = ir.VectorType(ir.IntType(32), lanes)
    for unpack, constant in ((builder.and_, -0x10000), (builder.shl, 16)):
        halves = [unpack(builder.bitcast(each, words), words([constant] * lanes)) for each in (left, right)]
        total = _floats(builder, builder.bitcast(halves[0], total.type), builder.bitcast(halves[1], total.type), total)
    return total


def _integer_pairs(builder: Any, left: Any, right: Any, total: Any) -> Any:
    """`total` holds 32-bit integers."""
    words, lanes = total.type, total.type.count
    pairs = [builder.bitcast(each, words) for each in (left, right)]
    if lanes == 16 and "avx512vnni" in cpu_features():  # the saturating one, which LLVM does not split in two
        return call_llvm(builder, "x86.avx512.vpdpwssds.512", words, total, *pairs)
    if lanes == 8 and "avx2" in cpu_features():
        halves = [builder.bitcast(each, ir.VectorType(ir.IntType(16), 16)) for each in pairs]
        return builder.add(total, call_llvm(builder, "x86.avx2.pmadd.wd", words, *halves))
    sixteen = words([16] * lanes)
    for halves in (pairs, [builder.shl(each, sixteen) for each in pairs]):
        total = builder.add(total, builder.mul(*(builder.ashr(each, sixteen) for each in halves)))
    return total


MULTIPLY_ADD: dict[Arithmetic, Callable[[Any, Any, Any, Any], Any]] = {
    "float32": _floats,
    "bfloat16": _bfloat_pairs,
    "int16": _integer_pairs,
}


def sum_type(arithmetic: Arithmetic, lanes: int) -> Any:
    return ir.VectorType(ir.IntType(32) if arithmetic == "int16" else ir.FloatType(), lanes)
