"""Activations and their slopes over a flat span, in forms that LLVM turns into vector loops."""

import typing

import numpy as np

from playmill.basics.aliases import Floats
from playmill.kit.native.compiler import routine
from playmill.policy.settings import Activation
from playmill.policy.vectors import HALF, ONE, ZERO, larger, tanh

ACTIVATIONS: tuple[Activation, ...] = typing.get_args(Activation)
_TANH, _RELU = ACTIVATIONS.index("tanh"), ACTIVATIONS.index("relu")


@routine
def activate(kind: int, values: Floats, slopes: Floats) -> None:
    """Activate `values` in place. SiLU's slope cannot be told from its output, so it goes into `slopes`."""
    if kind == _TANH:
        for index in range(len(values)):
            values[index] = tanh(values[index])
    elif kind == _RELU:
        for index in range(len(values)):
            values[index] = larger(values[index], ZERO)
    else:
        for index in range(len(values)):
            gate = HALF + HALF * tanh(HALF * values[index])
            output = values[index] * gate
            values[index] = output
            slopes[index] = gate + output * (ONE - gate)


@routine
def pass_back(kind: int, outputs: Floats, slopes: Floats, errors: Floats) -> None:
    """Turn the loss's gradient at the outputs into its gradient before the activation, in place."""
    if kind == _TANH:
        for index in range(len(errors)):
            errors[index] *= ONE - outputs[index] * outputs[index]
    elif kind == _RELU:
        for index in range(len(errors)):
            errors[index] *= np.float32(outputs[index] > ZERO)
    else:
        for index in range(len(errors)):
            errors[index] *= slopes[index]
