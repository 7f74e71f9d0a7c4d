"""The activation functions, forward and backward. Arrays are flat, and their length is a multiple of `SIMD_WIDTH`."""

import typing

from playmill.jit.compiler import fastmath
from playmill.jit.simd import SIMD_WIDTH, load, store, where
from playmill.nn.settings import Activation
from playmill.nn.simd_math import fast_tanh, maximum, tanh
from playmill.utils.array_types import Float32Array

ACTIVATIONS: tuple[Activation, ...] = typing.get_args(Activation)
"""Compiled code knows an activation by its index here."""

_TANH = ACTIVATIONS.index("tanh")
_RELU = ACTIVATIONS.index("relu")


@fastmath
def activation_forward(activation: int, values: Float32Array, derivatives: Float32Array, use_fast_tanh: bool) -> None:
    """Replace each x in `values` by y = tanh(x), y = max(x, 0) or y = x * sigmoid(x).

    SiLU also saves dy/dx in `derivatives`, because its derivative cannot be computed from y alone.
    """
    if activation == _TANH and use_fast_tanh:
        for start in range(0, len(values), SIMD_WIDTH):
            store(values, start, fast_tanh(load(values, start)))
    elif activation == _TANH:
        for start in range(0, len(values), SIMD_WIDTH):
            store(values, start, tanh(load(values, start)))
    elif activation == _RELU:
        for start in range(0, len(values), SIMD_WIDTH):
            store(values, start, maximum(load(values, start), 0))
    else:
        for start in range(0, len(values), SIMD_WIDTH):
            sigmoid = 0.5 + 0.5 * tanh(0.5 * load(values, start))
            y = load(values, start) * sigmoid
            store(values, start, y)
            store(derivatives, start, sigmoid + y * (1 - sigmoid))


@fastmath
def activation_backward(activation: int, outputs: Float32Array, derivatives: Float32Array, grads: Float32Array) -> None:
    """Replace each grad_y in `grads` by grad_x = grad_y * dy/dx, where `outputs` holds y.

    dy/dx is 1 - y**2 for tanh, 1 where y > 0 for ReLU, and the saved derivative for SiLU.
    """
    if activation == _TANH:
        for start in range(0, len(grads), SIMD_WIDTH):
            y = load(outputs, start)
            store(grads, start, load(grads, start) * (1 - y * y))
    elif activation == _RELU:
        for start in range(0, len(grads), SIMD_WIDTH):
            store(grads, start, where(load(outputs, start) > 0, load(grads, start), 0))
    else:
        for start in range(0, len(grads), SIMD_WIDTH):
            store(grads, start, load(grads, start) * load(derivatives, start))
