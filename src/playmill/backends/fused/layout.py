"""Where a perceptron's numbers lie in memory, and which kind of product each layer takes."""

import math

import numpy as np

from playmill.backends.fused.activations import ACTIVATIONS
from playmill.backends.fused.arithmetic import Arithmetic
from playmill.backends.fused.layers import PackedLayer, Perceptron
from playmill.backends.fused.matmul import BlockShape, matmul_address
from playmill.backends.fused.pairs import BAND
from playmill.backends.fused.sparse import MIN_INPUTS, allocate_sparse
from playmill.jit.memory import aligned_zeros
from playmill.jit.simd import SIMD_WIDTH
from playmill.kit.buffers import TILE_SIZE
from playmill.kit.record_types import records
from playmill.nn.architecture import INPUT, POLICY, POLICY_HEAD, VALUE, VALUE_HEAD, Layer
from playmill.nn.preprocessor import InputTransform
from playmill.nn.settings import Activation

_MIN_PAIRED = 48  # inputs and outputs of a layer; with fewer, rounding them costs what 16 bits save
_MAX_WHOLE = 2048  # the same in int16: a longer sum would leave its terms under ten bits


def _padded(size: int, step: int) -> int:
    return -(-size // step) * step


def _stride(width: int) -> int:
    """Rows that are a high power of two apart would compete for a few sets of the cache."""
    return width + SIMD_WIDTH * (width % 128 == 0)


def uses_16_bits(layer: Layer, activation: Activation, arithmetic: Arithmetic) -> bool:
    if arithmetic == "float32" or layer.is_head or min(layer.inputs, layer.outputs) < _MIN_PAIRED:
        return False
    if arithmetic == "int16":  # with bounded inputs, how a sample is rounded does not depend on the others
        return activation == "tanh" and layer.source != INPUT and max(layer.inputs, layer.outputs) <= _MAX_WHOLE
    return layer.source != INPUT or layer.inputs < MIN_INPUTS  # so that skipping zeros changes no result


def pack(
    layers: list[Layer],
    reals: int,
    activation: Activation,
    encoding: InputTransform,
    threads: int,
    shape: BlockShape,
    arithmetic: Arithmetic,
) -> Perceptron:
    feeds = {POLICY_HEAD: POLICY, VALUE_HEAD: VALUE}
    for layer in reversed(layers):
        feeds[layer.source] = feeds.get(layer.source, 0) | feeds[layer.name]
    paired = [layer for layer in layers if uses_16_bits(layer, activation, arithmetic)]
    steps = dict.fromkeys((POLICY_HEAD, VALUE_HEAD), shape.lanes)
    steps |= {name: BAND for layer in paired for name in (layer.name, layer.source)}

    packed = records(PackedLayer, len(layers))
    places = {
        INPUT: (0, _padded(encoding.inputs, steps.get(INPUT, SIMD_WIDTH)))
    }  # name: (start in the tile memory, width)
    parameters, copies, tile_memory = 0, 0, TILE_SIZE * places[INPUT][1]
    for index, (layer, row) in enumerate(zip(layers, packed, strict=True)):
        places[layer.name] = (tile_memory, _padded(layer.outputs, steps.get(layer.name, SIMD_WIDTH)))
        row.inputs, row.outputs, row.feeds = layer.inputs, layer.outputs, feeds[layer.name]
        (row.source, row.input_width), (row.target, row.width) = places[layer.source], places[layer.name]
        row.stride, row.input_stride = _stride(row.width), _stride(row.input_width)
        row.activated, row.uses_16_bits = not layer.is_head, layer in paired
        if row.uses_16_bits and arithmetic == "int16":  # no sum can then overflow
            row.levels = math.isqrt((2**31 - 1) // max(layer.inputs, layer.outputs, TILE_SIZE))
        row.is_narrow = layer.is_head and layer.source != INPUT and 2 * layer.outputs < shape.lanes
        row.shares_source = any(later.source == layer.source for later in layers[index + 1 :])
        row.matrix = parameters
        row.bias = parameters + row.input_width * (layer.outputs if row.is_narrow else row.width)
        row.forward, row.backward = copies, copies + row.uses_16_bits * row.input_width // 2 * row.stride
        transposed_rows = 0 if layer.source == INPUT or row.is_narrow else row.width // (1 + row.uses_16_bits)
        parameters, copies = (
            row.bias + _padded(row.width, SIMD_WIDTH),
            row.backward + transposed_rows * row.input_stride,
        )
        tile_memory += TILE_SIZE * row.width

    words = TILE_SIZE // 2 * max((max(row.stride, row.input_stride) for row in packed if row.uses_16_bits), default=0)
    return Perceptron(
        layers=packed,
        encoding=encoding,
        activation=ACTIVATIONS.index(activation),
        matmul=matmul_address(shape),
        paired_matmul=matmul_address(shape, arithmetic) if paired else 0,
        sparse=allocate_sparse(encoding.inputs, packed[0].input_width, threads, shape),
        parameters=aligned_zeros((parameters + _padded(reals, SIMD_WIDTH),), np.float32),
        copies=aligned_zeros((copies,), np.float32),
        log_std=parameters,
        values=aligned_zeros((threads, tile_memory), np.float32),
        slopes=aligned_zeros((threads, tile_memory), np.float32),
        errors=aligned_zeros((threads, tile_memory), np.float32),
        lefts=aligned_zeros((threads, words), np.float32),
        rights=aligned_zeros((threads, words), np.float32),
        units=aligned_zeros((threads, SIMD_WIDTH), np.float32),
        zeros=aligned_zeros((max(max(row.width, row.input_width) for row in packed),), np.float32),
        one=np.ones(1, np.float32),
    )
