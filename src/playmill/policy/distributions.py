"""The masked softmax and the Gaussian, as compiled code uses them for sampling and for the loss."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from playmill.kit.native.compiler import intrinsic, routine
from playmill.kit.native.memory import Flags, Floats

HALF_LOG_TAU = 0.5 * math.log(math.tau)

_LOWEST = np.finfo(np.float32).min
# Options this far below the best count as exactly zero. Smaller ones would breed slow denormal numbers.
_NEGLIGIBLE = np.float32(-50)
_ZERO, _HALF = np.float32(0), np.float32(0.5)
_LN_2, _LOG2_E = np.float32(math.log(2)), np.float32(1 / math.log(2))
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7))


@intrinsic
def _larger(typing: Any, first: Any, second: Any) -> Any:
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
def masked_softmax(logits: Floats, mask: Flags, odds: Floats) -> tuple[float, float, float]:
    """Write unnormalised probabilities into `odds`: exactly zero for illegal options.

    Returns their total, the offset that turns a logit into a log-probability, and the entropy.
    """
    highest = _LOWEST
    for option in range(len(logits)):
        logit = logits[option]
        highest = _larger(highest, logit if mask[option] else _LOWEST)
    total = weighted_gaps = _ZERO
    for option in range(len(logits)):
        gap = logits[option] - highest
        counts = mask[option] & (gap > _NEGLIGIBLE)
        gap = gap if counts else _ZERO
        # exp(gap) = 2^doublings × exp(rest). Unlike the C library's, this one runs in vectors.
        doublings = np.floor(gap * _LOG2_E + _HALF)
        rest = gap - doublings * _LN_2
        series = _TAYLOR[3] + rest * (_TAYLOR[4] + rest * (_TAYLOR[5] + rest * _TAYLOR[6]))
        series = _TAYLOR[0] + rest * (_TAYLOR[1] + rest * (_TAYLOR[2] + rest * series))
        odd = series * _power_of_two(doublings) if counts else _ZERO
        odds[option] = odd
        total += odd
        weighted_gaps += odd * gap
    log_total = math.log(total)
    return float(total), np.float64(highest) + log_total, log_total - float(weighted_gaps / total)


@routine
def gaussian_log_density(sample: float, mean: float, log_std: float) -> float:
    deviations = (sample - mean) * math.exp(-log_std)
    return -0.5 * deviations * deviations - log_std - HALF_LOG_TAU
