"""Functions of sixteen floats at once. NaN stays NaN."""

import math

from playmill.jit.compiler import fastmath
from playmill.jit.simd import SimdVector, floor_log2, power_of_two, rint, where

_LN_2, _ROOT_2 = math.log(2), math.sqrt(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(7))

# tanh(x) ≈ x P(x²) / Q(x²): a minimax fit up to _SATURATED, with a relative error of 2.6e-7.
_SATURATED = 8.5
_P = (1.288647410e-1, 2.908687880e-3, 1.096857642e-5)
_Q = (4.621968130e-1, 2.364292382e-2, 2.326662289e-4, 2.312263076e-7)
# A shorter fit, with a relative error of 6e-5. Its P is monic, which trades a multiplication for an addition.
_ROUGH_SATURATED = 5.0
_ROUGH_P = (1475.1745, 151.55259)
_ROUGH_Q = (1475.1745, 642.95093, 19.035215)


@fastmath
def maximum(x: SimdVector, low: SimdVector) -> SimdVector:
    return where(x < low, low, x)


@fastmath
def clamp(x: SimdVector, low: SimdVector, high: SimdVector) -> SimdVector:
    x = where(x < low, low, x)
    return where(x > high, high, x)


@fastmath
def exp(x: SimdVector) -> SimdVector:
    """For x from −87 to 87, as 2^doublings × exp(rest)."""
    doublings = rint(x * (1 / _LN_2))
    rest = x - doublings * _LN_2
    series = _TAYLOR[3] + rest * (_TAYLOR[4] + rest * (_TAYLOR[5] + rest * _TAYLOR[6]))
    series = _TAYLOR[0] + rest * (_TAYLOR[1] + rest * (_TAYLOR[2] + rest * series))
    return series * power_of_two(doublings)


@fastmath
def log(x: SimdVector) -> SimdVector:
    """For x from 1 on, as doublings × log 2 + 2 artanh((rest − 1) / (rest + 1))."""
    doublings = floor_log2(x * _ROOT_2)
    rest = x * power_of_two(0 - doublings)
    ratio = (rest - 1) / (rest + 1)
    square = ratio * ratio
    return doublings * _LN_2 + ratio * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@fastmath
def tanh(x: SimdVector) -> SimdVector:
    x = clamp(x, -_SATURATED, _SATURATED)
    square = x * x
    above = 1 + square * (_P[0] + square * (_P[1] + square * _P[2]))
    below = 1 + square * (_Q[0] + square * (_Q[1] + square * (_Q[2] + square * _Q[3])))
    return x * above / below


@fastmath
def fast_tanh(x: SimdVector) -> SimdVector:
    x = clamp(x, -_ROUGH_SATURATED, _ROUGH_SATURATED)
    square = x * x
    above = _ROUGH_P[0] + square * (_ROUGH_P[1] + square)
    return x * above / (_ROUGH_Q[0] + square * (_ROUGH_Q[1] + square * _ROUGH_Q[2]))
