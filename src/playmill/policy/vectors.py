"""Arithmetic on float32 in forms that LLVM turns into vector loops, where the usual ones stay scalar."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from playmill.kit.native.compiler import intrinsic, routine

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)

_LN_2, _LOG2_E = np.float32(math.log(2)), np.float32(1 / math.log(2))
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7))

# tanh(x) ≈ x P(x²) / Q(x²): a minimax fit up to _SATURATED, with a relative error of 2.6e-7.
_SATURATED = np.float32(8.5)
_P = tuple(np.float32(term) for term in (1.288647410e-1, 2.908687880e-3, 1.096857642e-5))
_Q = tuple(np.float32(term) for term in (4.621968130e-1, 2.364292382e-2, 2.326662289e-4, 2.312263076e-7))


@intrinsic
def larger(typing: Any, first: Any, second: Any) -> Any:
    """`max` without its care for NaN, which would keep a loop from using vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        prototype = ir.FunctionType(ir.FloatType(), [ir.FloatType()] * 2)
        maximum = cgutils.get_or_insert_function(builder.module, prototype, "llvm.maxnum.f32")
        return builder.call(maximum, values, fastmath=("nnan", "nsz"))

    return types.float32(types.float32, types.float32), emit


@intrinsic
def _power_of_two(typing: Any, exponent: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integer = ir.IntType(32)
        biased = builder.add(builder.fptosi(values[0], integer), integer(127))
        return builder.bitcast(builder.shl(biased, integer(23)), ir.FloatType())

    return types.float32(types.float32), emit


@routine
def exp(x: np.float32) -> np.float32:
    """For x from −87 to 0, as 2^doublings × exp(rest)."""
    doublings = np.floor(x * _LOG2_E + HALF)
    rest = x - doublings * _LN_2
    series = _TAYLOR[3] + rest * (_TAYLOR[4] + rest * (_TAYLOR[5] + rest * _TAYLOR[6]))
    series = _TAYLOR[0] + rest * (_TAYLOR[1] + rest * (_TAYLOR[2] + rest * series))
    result: np.float32 = series * _power_of_two(doublings)
    return result


@routine
def tanh(x: np.float32) -> np.float32:
    x = _SATURATED if x > _SATURATED else x
    x = -_SATURATED if x < -_SATURATED else x
    square = x * x
    above = ONE + square * (_P[0] + square * (_P[1] + square * _P[2]))
    below = ONE + square * (_Q[0] + square * (_Q[1] + square * (_Q[2] + square * _Q[3])))
    return x * above / below
