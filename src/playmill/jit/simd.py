"""Sixteen floats as one value of compiled code, on which + − × ÷ < and > work lane by lane.

LLVM splits them into as many registers as the CPU needs. A comparison gives ones and zeros, and a plain number stands
for itself in every lane. It lies in the kit because the compile cache sees operators only through the kit's hash.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from playmill.jit.compiler import intrinsic
from playmill.jit.memory import WORD

SIMD_WIDTH = 16
SimdVector: TypeAlias = Any

_INTEGER = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), SIMD_WIDTH), ir.VectorType(_INTEGER, SIMD_WIDTH)
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_TYPE = _LanesType("Lanes")
extending.register_model(_LanesType)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _FLOATS))


def broadcast(builder: Any, value: Any, lanes: int = SIMD_WIDTH) -> Any:
    """In LLVM instructions."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INTEGER, lanes)(None))


def call_llvm(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, f"llvm.{name}"), values, **flags)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _TYPE else broadcast(builder, context.cast(builder, value, kind, types.float32))


def _lowering(instructions: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return instructions(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    return emit


def _define_operator(operation: Any, instructions: Callable[..., Any]) -> None:
    def generic(self: Any, given: Any, named: Any) -> Any:
        return _TYPE(*given) if _TYPE in given else None

    templates.infer_global(operation)(type("LanesOperator", (templates.AbstractTemplate,), {"generic": generic}))
    for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        extending.lower_builtin(operation, *pair)(_lowering(instructions))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, *pair: builder.uitofp(builder.fcmp_ordered(symbol, *pair), _FLOATS)


for _operation, _instructions in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.lt: _comparison("<"),
    operator.gt: _comparison(">"),
}.items():
    _define_operator(_operation, _instructions)


def _integers(number: int) -> Any:
    return _INTEGERS([number] * SIMD_WIDTH)


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    return _TYPE(number), _lowering(lambda builder, lanes: lanes)


@intrinsic
def where(typing: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    def instructions(builder: Any, condition: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("!=", condition, _FLOATS(None)), *choices)

    return _TYPE(condition, then, otherwise), _lowering(instructions)


@intrinsic
def reduce_sum(typing: Any, lanes: Any) -> Any:
    def instructions(builder: Any, lanes: Any) -> Any:
        number = ir.FloatType()
        return call_llvm(builder, "vector.reduce.fadd.v16f32", number, number(-0.0), lanes, fastmath=("reassoc",))

    return types.float32(lanes), _lowering(instructions)


@intrinsic
def reduce_max(typing: Any, lanes: Any) -> Any:
    def instructions(builder: Any, lanes: Any) -> Any:
        return call_llvm(builder, "vector.reduce.fmax.v16f32", ir.FloatType(), lanes, fastmath=("nnan", "nsz"))

    return types.float32(lanes), _lowering(instructions)


@intrinsic
def cumsum(typing: Any, lanes: Any) -> Any:
    def instructions(builder: Any, lanes: Any) -> Any:
        for distance in (1, 2, 4, 8):
            moved = _INTEGERS([SIMD_WIDTH + lane - distance for lane in range(SIMD_WIDTH)])
            lanes = builder.fadd(lanes, builder.shuffle_vector(_FLOATS(None), lanes, moved))
        return lanes

    return _TYPE(lanes), _lowering(instructions)


@intrinsic
def absolute(typing: Any, lanes: Any) -> Any:
    return _TYPE(lanes), _lowering(lambda builder, lanes: call_llvm(builder, "fabs.v16f32", _FLOATS, lanes))


@intrinsic
def rint(typing: Any, lanes: Any) -> Any:
    return _TYPE(lanes), _lowering(lambda builder, lanes: call_llvm(builder, "rint.v16f32", _FLOATS, lanes))


@intrinsic
def power_of_two(typing: Any, whole: Any) -> Any:
    def instructions(builder: Any, whole: Any) -> Any:
        integers = builder.fptosi(
            builder.select(builder.fcmp_ordered("ord", whole, whole), whole, _FLOATS(None)), _INTEGERS
        )
        biased = builder.add(integers, _integers(_EXPONENT_BIAS))
        return builder.bitcast(builder.shl(biased, _integers(_FRACTION_BITS)), _FLOATS)

    return _TYPE(whole), _lowering(instructions)


@intrinsic
def floor_log2(typing: Any, lanes: Any) -> Any:
    """log₂ of positive numbers, rounded down."""

    def instructions(builder: Any, lanes: Any) -> Any:
        biased = builder.lshr(builder.bitcast(lanes, _INTEGERS), _integers(_FRACTION_BITS))
        return builder.sitofp(builder.sub(biased, _integers(_EXPONENT_BIAS)), _FLOATS)

    return _TYPE(lanes), _lowering(instructions)


@intrinsic
def pack_bfloat16(typing: Any, low: Any, high: Any) -> Any:
    """Each lane holds both numbers, rounded to bfloat16, which is the upper half of a float32."""

    def instructions(builder: Any, *pair: Any) -> Any:
        low, high = (builder.add(builder.bitcast(each, _INTEGERS), _integers(0x8000)) for each in pair)
        both = builder.or_(builder.lshr(low, _integers(16)), builder.and_(high, _integers(-0x10000)))
        return builder.bitcast(both, _FLOATS)

    return _TYPE(low, high), _lowering(instructions)


@intrinsic
def pack_int16(typing: Any, low: Any, high: Any, scale: Any) -> Any:
    """Each lane holds both numbers times `scale`, rounded to int16."""

    def instructions(builder: Any, low: Any, high: Any, scale: Any) -> Any:
        offset = _FLOATS([1.5 * 2**_FRACTION_BITS] * SIMD_WIDTH)  # after adding it, the last bits are the whole number
        low, high = (
            builder.bitcast(call_llvm(builder, "fmuladd.v16f32", _FLOATS, each, scale, offset), _INTEGERS)
            for each in (low, high)
        )
        both = builder.or_(builder.and_(low, _integers(0xFFFF)), builder.shl(high, _integers(16)))
        return builder.bitcast(both, _FLOATS)

    return _TYPE(low, high, scale), _lowering(instructions)


def _place(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """Where the lanes from an index of a flat array lie, and how many numbers are left from there."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    kind = ir.VectorType(context.get_data_type(signature.args[0].dtype), SIMD_WIDTH)
    return builder.bitcast(builder.gep(array.data, [values[1]]), kind.as_pointer()), builder.sub(
        array.nitems, values[1]
    )


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(
        "<", _INTEGERS(list(range(SIMD_WIDTH))), broadcast(builder, builder.trunc(count, _INTEGER))
    )


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array.ravel()[start : start + LANES]`, all of which must be there."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_place(context, builder, signature, values)[0], align=4)

    return _TYPE(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _place(context, builder, signature, values)[0], align=4)

    return types.void(array, types.int64, _TYPE), emit


@intrinsic
def masked_load(typing: Any, array: Any, start: Any) -> Any:
    """Like `load`, with zeros past the array's end. It also takes flags."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, left = _place(context, builder, signature, values)
        kind, is_flags = pointer.type.pointee, array.dtype == types.boolean
        loaded = cgutils.alloca_once(builder, kind)
        with builder.if_else(builder.icmp_signed(">=", left, WORD(SIMD_WIDTH))) as (whole, partial):
            with whole:
                builder.store(builder.load(pointer, align=1), loaded)
            with partial:
                name, mask = f"masked.load.v16{'i8' if is_flags else 'f32'}.p0", _first_lanes(builder, left)
                builder.store(call_llvm(builder, name, kind, pointer, _INTEGER(1), mask, kind(None)), loaded)
        lanes = builder.load(loaded)
        return builder.uitofp(builder.icmp_unsigned("!=", lanes, kind(None)), _FLOATS) if is_flags else lanes

    return _TYPE(array, types.int64), emit


@intrinsic
def masked_store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Like `store`, as far as the array goes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, left = _place(context, builder, signature, values)
        with builder.if_else(builder.icmp_signed(">=", left, WORD(SIMD_WIDTH))) as (whole, partial):
            with whole:
                builder.store(values[2], pointer, align=4)
            with partial:
                mask = _first_lanes(builder, left)
                call_llvm(builder, "masked.store.v16f32.p0", ir.VoidType(), values[2], pointer, _INTEGER(1), mask)

    return types.void(array, types.int64, _TYPE), emit
