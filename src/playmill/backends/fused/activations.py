"""Activations and their slopes, over a flat span of whole lanes."""

import typing

from playmill.jit.compiler import routine
from playmill.jit.simd import LANES, load, pick, store
from playmill.nn.settings import Activation
from playmill.nn.simd_math import at_least, rough_tanh, tanh
from playmill.utils.array_types import Floats

ACTIVATIONS: tuple[Activation, ...] = typing.get_args(Activation)
_TANH, _RELU = ACTIVATIONS.index("tanh"), ACTIVATIONS.index("relu")


@routine
def activate(kind: int, values: Floats, slopes: Floats, is_rough: bool) -> None:
    """Activate `values` in place. SiLU's slope cannot be told from its output, so it goes into `slopes`."""
    if kind == _TANH and is_rough:
        for start in range(0, len(values), LANES):
            store(values, start, rough_tanh(load(values, start)))
    elif kind == _TANH:
        for start in range(0, len(values), LANES):
            store(values, start, tanh(load(values, start)))
    elif kind == _RELU:
        for start in range(0, len(values), LANES):
            store(values, start, at_least(load(values, start), 0))
    else:
        for start in range(0, len(values), LANES):
            gate = 0.5 + 0.5 * tanh(0.5 * load(values, start))
            output = load(values, start) * gate
            store(values, start, output)
            store(slopes, start, gate + output * (1 - gate))


@routine
def pass_back(kind: int, outputs: Floats, slopes: Floats, errors: Floats) -> None:
    """Turn the loss's gradient at the outputs into its gradient before the activation, in place."""
    if kind == _TANH:
        for start in range(0, len(errors), LANES):
            output = load(outputs, start)
            store(errors, start, load(errors, start) * (1 - output * output))
    elif kind == _RELU:
        for start in range(0, len(errors), LANES):
            store(errors, start, pick(load(outputs, start) > 0, load(errors, start), 0))
    else:
        for start in range(0, len(errors), LANES):
            store(errors, start, load(errors, start) * load(slopes, start))
