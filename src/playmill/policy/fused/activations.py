"""Activations and their slopes over a flat span, in forms that LLVM turns into vector loops."""

import typing

import numpy as np

from playmill.kit.native.compiler import routine
from playmill.kit.native.memory import Floats
from playmill.policy.architecture import Activation

ACTIVATIONS: tuple[Activation, ...] = typing.get_args(Activation)
_TANH, _RELU = ACTIVATIONS.index("tanh"), ACTIVATIONS.index("relu")

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
# tanh(x) ≈ x P(x²) / Q(x²): a minimax fit up to _SATURATED, with a relative error of 2.6e-7.
_SATURATED = np.float32(8.5)
_P = tuple(np.float32(term) for term in (1.288647410e-1, 2.908687880e-3, 1.096857642e-5))
_Q = tuple(np.float32(term) for term in (4.621968130e-1, 2.364292382e-2, 2.326662289e-4, 2.312263076e-7))


@routine
def _tanh(x: np.float32) -> np.float32:
    x = _SATURATED if x > _SATURATED else x
    x = -_SATURATED if x < -_SATURATED else x
    square = x * x
    above = _ONE + square * (_P[0] + square * (_P[1] + square * _P[2]))
    below = _ONE + square * (_Q[0] + square * (_Q[1] + square * (_Q[2] + square * _Q[3])))
    return x * above / below


@routine
def activate(kind: int, values: Floats, slopes: Floats) -> None:
    """Activate `values` in place. SiLU's slope cannot be told from its output, so it goes into `slopes`."""
    if kind == _TANH:
        for index in range(len(values)):
            values[index] = _tanh(values[index])
    elif kind == _RELU:
        for index in range(len(values)):
            values[index] = _ZERO if values[index] < _ZERO else values[index]
    else:
        for index in range(len(values)):
            gate = _HALF + _HALF * _tanh(_HALF * values[index])
            output = values[index] * gate
            values[index] = output
            slopes[index] = gate + output * (_ONE - gate)


@routine
def pass_back(kind: int, outputs: Floats, slopes: Floats, errors: Floats) -> None:
    """Turn the loss's gradient at the outputs into its gradient before the activation, in place."""
    if kind == _TANH:
        for index in range(len(errors)):
            errors[index] *= _ONE - outputs[index] * outputs[index]
    elif kind == _RELU:
        for index in range(len(errors)):
            errors[index] *= _ONE if outputs[index] > _ZERO else _ZERO
    else:
        for index in range(len(errors)):
            errors[index] *= slopes[index]
