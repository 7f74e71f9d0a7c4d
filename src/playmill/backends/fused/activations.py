"""Activations and their slopes, over a flat span of whole lanes."""

import typing

from playmill.jit.compiler import fastmath
from playmill.jit.simd import SIMD_WIDTH, load, store, where
from playmill.nn.settings import Activation
from playmill.nn.simd_math import fast_tanh, maximum, tanh
from playmill.utils.array_types import Float32Array

ACTIVATIONS: tuple[Activation, ...] = typing.get_args(Activation)
_TANH, _RELU = ACTIVATIONS.index("tanh"), ACTIVATIONS.index("relu")


@fastmath
def activate(kind: int, values: Float32Array, slopes: Float32Array, is_rough: bool) -> None:
    """Activate `values` in place. SiLU's slope cannot be told from its output, so it goes into `slopes`."""
    if kind == _TANH and is_rough:
        for start in range(0, len(values), SIMD_WIDTH):
            store(values, start, fast_tanh(load(values, start)))
    elif kind == _TANH:
        for start in range(0, len(values), SIMD_WIDTH):
            store(values, start, tanh(load(values, start)))
    elif kind == _RELU:
        for start in range(0, len(values), SIMD_WIDTH):
            store(values, start, maximum(load(values, start), 0))
    else:
        for start in range(0, len(values), SIMD_WIDTH):
            gate = 0.5 + 0.5 * tanh(0.5 * load(values, start))
            output = load(values, start) * gate
            store(values, start, output)
            store(slopes, start, gate + output * (1 - gate))


@fastmath
def pass_back(kind: int, outputs: Float32Array, slopes: Float32Array, errors: Float32Array) -> None:
    """Turn the loss's gradient at the outputs into its gradient before the activation, in place."""
    if kind == _TANH:
        for start in range(0, len(errors), SIMD_WIDTH):
            output = load(outputs, start)
            store(errors, start, load(errors, start) * (1 - output * output))
    elif kind == _RELU:
        for start in range(0, len(errors), SIMD_WIDTH):
            store(errors, start, where(load(outputs, start) > 0, load(errors, start), 0))
    else:
        for start in range(0, len(errors), SIMD_WIDTH):
            store(errors, start, load(errors, start) * load(slopes, start))
