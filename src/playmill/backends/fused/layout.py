"""Where an MLP's parameters and activations lie in memory, and which kind of matrix product each layer uses.

All parameters are in one flat array: each layer's weight and bias, and then `log_std`. Gradients and Adam's moments
have the same layout, so the optimiser is one loop. Each thread has one flat array of activations: the tile's input,
(TILE_SIZE, padded inputs), and then each layer's output, (TILE_SIZE, padded outputs). Widths are padded to whole SIMD
vectors, and the padding stays zero.
"""

import math

import numpy as np

from playmill.backends.fused.activations import ACTIVATIONS
from playmill.backends.fused.arithmetic import Arithmetic
from playmill.backends.fused.matmul import BlockShape, matmul_address
from playmill.backends.fused.pairs import PAIR_WIDTH
from playmill.backends.fused.sparse import MIN_SPARSE_INPUTS, SparseInput, allocate_sparse_input
from playmill.jit.bundle import Bundle
from playmill.jit.memory import aligned_zeros
from playmill.jit.simd import SIMD_WIDTH
from playmill.kit.buffers import TILE_SIZE
from playmill.kit.record_types import Array, Record, records
from playmill.nn.architecture import INPUT, POLICY, POLICY_HEAD, VALUE, VALUE_HEAD, Layer
from playmill.nn.model import Model
from playmill.nn.preprocessor import InputTransform
from playmill.nn.settings import Activation
from playmill.nn.simd_math import round_up
from playmill.utils.array_types import Float32Array

# The indices of the two heads in `PackedMLP.layers`.
POLICY_LAYER = -2
VALUE_LAYER = -1

_MIN_16_BIT_WIDTH = 48  # with fewer inputs or outputs, rounding them costs as much as 16 bits save
_MAX_INT16_WIDTH = 2048  # a longer sum would leave each of its factors under ten bits
_MAX_INT32 = 2**31 - 1


class PackedLayer(Record):
    """One linear layer as the kernels see it. Starts and strides count floats."""

    inputs: int
    outputs: int
    padded_inputs: int
    padded_outputs: int
    heads: int  # which heads depend on this layer: POLICY, VALUE or BOTH
    has_activation: bool
    is_first: bool  # it reads the network's input
    is_narrow: bool  # a head with so few outputs that most of a SIMD vector would be padding
    shares_input: bool  # a later layer reads the same x, and so has already written to grad_x

    # In `parameters`:
    weight_start: int  # (padded_inputs, padded_outputs), or (outputs, padded_inputs) if narrow
    bias_start: int

    # In a thread's `activations`, `derivatives` and `grad_activations`:
    input_start: int
    output_start: int

    # In `weight_copies`:
    paired_weight_start: int  # the weight in 16 bits, if the layer uses them
    transposed_weight_start: int  # weight.T, in 16 bits if the layer uses them; not for a first or a narrow layer
    input_stride: int  # between the rows of a copy with `padded_inputs` columns
    output_stride: int  # between the rows of a copy with `padded_outputs` columns

    # For 16-bit products. Both numbers are 0 unless the layer uses int16.
    uses_16_bits: bool
    int16_limit: int  # the integer to which an input of 1, the largest weight and the largest grad_y are scaled
    weight_scale: float  # the factor by which the weight's copies were multiplied before rounding


class PackedMLP(Bundle):
    """An MLP's parameters and all the memory that the kernels need to run it."""

    layers: Array[PackedLayer]  # each after the layer that feeds it, with the two heads last
    transform: InputTransform
    activation: int  # an index into ACTIVATIONS
    parameters: Float32Array
    log_std_start: int  # in `parameters`
    weight_copies: Float32Array

    activations: Float32Array  # (threads, floats): a tile's input, and each layer's output
    derivatives: Float32Array  # laid out like `activations`: SiLU's derivatives, saved for the backward pass
    grad_activations: Float32Array  # laid out like `activations`: d loss / d each layer's output

    matmul: int  # the address of the float32 product
    matmul_16_bit: int  # the address of the 16-bit product, or 0 if no layer uses it
    paired_a: Float32Array  # (threads, words): scratch for the left operand of a 16-bit product
    paired_b: Float32Array  # (threads, words): scratch for its right operand
    output_scale: Float32Array  # (threads, a cache line): column 0 converts an int16 product's sums to floats
    sparse: SparseInput
    zeros: Float32Array  # one row, as wide as the widest layer
    one: Float32Array  # the number 1, which with strides of 0 is a matrix of ones


def uses_16_bits(layer: Layer, activation: Activation, arithmetic: Arithmetic) -> bool:
    """Return whether this layer's products run in 16 bits when training in the given arithmetic."""
    if arithmetic == "float32" or layer.is_head or min(layer.inputs, layer.outputs) < _MIN_16_BIT_WIDTH:
        return False
    if arithmetic == "int16":
        # Only bounded inputs can have a fixed scale. A sample is then rounded alike in any tile, when collecting and
        # when updating, which keeps the first minibatch's probability ratios at 1.
        has_bounded_inputs = activation == "tanh" and layer.source != INPUT
        return has_bounded_inputs and max(layer.inputs, layer.outputs) <= _MAX_INT16_WIDTH
    # The sparse product is float32, and a result must not depend on whether a tile happened to be sparse.
    may_be_sparse = layer.source == INPUT and layer.inputs >= MIN_SPARSE_INPUTS
    return not may_be_sparse


def pack_mlp(model: Model, threads: int, block: BlockShape, arithmetic: Arithmetic) -> PackedMLP:
    """Lay out and allocate the memory for a model's MLP. Its parameters are left at zero."""
    activation = model.architecture.activation
    layers = _describe_layers(model.layers, activation, block, arithmetic)
    num_activations = _place_activations(layers, model.layers)
    log_std_start = _place_parameters(layers)
    num_parameters = log_std_start + round_up(model.action.num_reals, SIMD_WIDTH)
    num_copied = _place_weight_copies(layers)

    paired_strides = [max(layer.input_stride, layer.output_stride) for layer in layers if layer.uses_16_bits]
    num_paired = TILE_SIZE // 2 * max(paired_strides, default=0)
    max_width = max(max(layer.padded_inputs, layer.padded_outputs) for layer in layers)
    return PackedMLP(
        layers=layers,
        transform=model.preprocessor.transform,
        activation=ACTIVATIONS.index(activation),
        parameters=aligned_zeros((num_parameters,), np.float32),
        log_std_start=log_std_start,
        weight_copies=aligned_zeros((num_copied,), np.float32),
        activations=aligned_zeros((threads, num_activations), np.float32),
        derivatives=aligned_zeros((threads, num_activations), np.float32),
        grad_activations=aligned_zeros((threads, num_activations), np.float32),
        matmul=matmul_address(block),
        matmul_16_bit=matmul_address(block, arithmetic) if paired_strides else 0,
        paired_a=aligned_zeros((threads, num_paired), np.float32),
        paired_b=aligned_zeros((threads, num_paired), np.float32),
        output_scale=aligned_zeros((threads, SIMD_WIDTH), np.float32),
        sparse=allocate_sparse_input(layers[0].inputs, layers[0].padded_inputs, threads, block.lanes),
        zeros=aligned_zeros((max_width,), np.float32),
        one=np.ones(1, np.float32),
    )


def _describe_layers(
    layers: list[Layer], activation: Activation, block: BlockShape, arithmetic: Arithmetic
) -> Array[PackedLayer]:
    """Return a record for each layer, with everything filled in but its starts."""
    heads = {POLICY_HEAD: POLICY, VALUE_HEAD: VALUE}
    for layer in reversed(layers):
        heads[layer.source] = heads.get(layer.source, 0) | heads[layer.name]

    # The multiple to which an output is padded, where that is not SIMD_WIDTH. A head has no activation function, so it
    # only has to suit the matrix product.
    multiples = {POLICY_HEAD: block.lanes, VALUE_HEAD: block.lanes}
    for layer in layers:
        if uses_16_bits(layer, activation, arithmetic):
            multiples[layer.source] = PAIR_WIDTH
            multiples[layer.name] = PAIR_WIDTH

    packed_layers = records(PackedLayer, len(layers))
    for index, layer in enumerate(layers):
        packed = packed_layers[index]
        packed.inputs = layer.inputs
        packed.outputs = layer.outputs
        packed.padded_inputs = round_up(layer.inputs, multiples.get(layer.source, SIMD_WIDTH))
        packed.padded_outputs = round_up(layer.outputs, multiples.get(layer.name, SIMD_WIDTH))
        packed.input_stride = _copy_stride(packed.padded_inputs)
        packed.output_stride = _copy_stride(packed.padded_outputs)
        packed.heads = heads[layer.name]
        packed.has_activation = not layer.is_head
        packed.is_first = layer.source == INPUT
        packed.is_narrow = layer.is_head and not packed.is_first and 2 * layer.outputs < block.lanes
        packed.shares_input = any(later.source == layer.source for later in layers[index + 1 :])
        packed.uses_16_bits = uses_16_bits(layer, activation, arithmetic)
        if packed.uses_16_bits and arithmetic == "int16":
            # This is the largest limit at which none of the layer's three products can overflow its int32 sums.
            longest_sum = max(layer.inputs, layer.outputs, TILE_SIZE)
            packed.int16_limit = math.isqrt(_MAX_INT32 // longest_sum)
    return packed_layers


def _copy_stride(width: int) -> int:
    """Return the row stride for a copy. Rows a high power of two apart would compete for a few sets of the cache."""
    return width + SIMD_WIDTH if width % 128 == 0 else width


def _place_activations(packed_layers: Array[PackedLayer], layers: list[Layer]) -> int:
    """Set where each layer's input and output start, and return the floats that a thread needs for a tile."""
    starts = {INPUT: 0}
    end = TILE_SIZE * packed_layers[0].padded_inputs
    for packed, layer in zip(packed_layers, layers, strict=True):
        starts[layer.name] = end
        packed.input_start = starts[layer.source]
        packed.output_start = end
        end += TILE_SIZE * packed.padded_outputs
    return end


def _place_parameters(layers: Array[PackedLayer]) -> int:
    """Set where each layer's weight and bias start, and return where the last of them ends."""
    end = 0
    for layer in layers:
        layer.weight_start = end
        end += layer.padded_inputs * (layer.outputs if layer.is_narrow else layer.padded_outputs)
        layer.bias_start = end
        end += round_up(layer.padded_outputs, SIMD_WIDTH)
    return end


def _place_weight_copies(layers: Array[PackedLayer]) -> int:
    """Set where each layer's copies of its weight start, and return the floats that they take in all."""
    end = 0
    for layer in layers:
        layer.paired_weight_start = end
        if layer.uses_16_bits:
            end += layer.padded_inputs // 2 * layer.output_stride
        layer.transposed_weight_start = end
        if not (layer.is_first or layer.is_narrow):
            rows = layer.padded_outputs // 2 if layer.uses_16_bits else layer.padded_outputs
            end += rows * layer.input_stride
    return end
