"""A tile of samples going forward and backward through a perceptron while it is in cache."""

from playmill.backends.fused.activations import activate, pass_back
from playmill.backends.fused.pairs import pair_columns, pair_rows, scale_for
from playmill.backends.fused.sparse import Sparse, list_by_input, list_by_sample, multiply
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.memory import address, call, flat_slice, row_slice
from playmill.jit.simd import SIMD_WIDTH, load, reduce_sum, splat
from playmill.kit.record_types import Array, Record
from playmill.nn.preprocessor import InputTransform, encode
from playmill.utils.array_types import Float32Array


class PackedLayer(Record):
    """Where a layer's numbers lie. Widths are padded to whole vectors, and the padding stays zero."""

    inputs: int
    input_width: int
    outputs: int
    width: int
    matrix: int  # in the parameters, as (input_width, width); if narrow, as (outputs, input_width)
    bias: int
    forward: int  # in the copies: the matrix, if paired
    backward: int  # and its transpose, unless it is narrow or reads the network's input
    stride: int  # of a copy with `width` columns
    input_stride: int
    source: int  # in a thread's tile memory; 0 is the network's input
    target: int
    feeds: int
    activated: bool
    is_narrow: bool  # a head with so few outputs that most of a vector would be padding
    uses_16_bits: bool  # its products are in 16 bits
    levels: int  # in int16, the whole number that an input of 1, the largest weight and the largest error become
    weight_scale: float  # of the copies, as in `pairs`
    shares_source: bool  # with a later layer, whose error has thus reached the source first


class Perceptron(Bundle):
    layers: Array[PackedLayer]  # the policy head and the value head come last
    encoding: InputTransform
    activation: int
    matmul: int  # an address
    paired_matmul: int
    sparse: Sparse
    parameters: Float32Array
    copies: Float32Array  # of the matrices, as the products read them
    log_std: int  # where it starts in the parameters
    values: Float32Array  # (threads, tile memory): each layer's outputs for a tile
    slopes: Float32Array  # the same shape
    errors: Float32Array  # the same shape: the loss's gradient at those outputs
    lefts: Float32Array  # (threads, words): the operands of a product in 16 bits
    rights: Float32Array
    units: Float32Array  # (threads, a cache line): what one stands for in its sums
    zeros: Float32Array
    one: Float32Array


@fastmath
def load_input(net: Perceptron, worker: int, row: int, observations: Float32Array, source_row: int) -> None:
    width = net.layers[0].input_width
    observation = row_slice(observations, source_row, 0, observations.shape[1])
    encode(net.encoding, observation, row_slice(net.values, worker, row * width, width))


@fastmath
def _unit(net: Perceptron, worker: int, scales: float) -> int:
    """For a product of matrices whose scales multiply to `scales`."""
    net.units[worker, 0] = 1 / scales if scales else 0.0
    unit: int = address(net.units[worker], 0)
    return unit


@fastmath
def _narrow_forward(net: Perceptron, layer: PackedLayer, values: Float32Array, rows: int) -> None:
    width = layer.input_width
    for output in range(layer.outputs):
        weights, bias = (
            flat_slice(net.parameters, layer.matrix + output * width, width),
            net.parameters[layer.bias + output],
        )
        for row in range(rows):
            inputs, sums = flat_slice(values, layer.source + row * width, width), splat(0)
            for column in range(0, width, SIMD_WIDTH):
                sums += load(inputs, column) * load(weights, column)
            flat_slice(values, layer.target + row * layer.width + output, 1)[0] = reduce_sum(sums) + bias


@fastmath
def forward(net: Perceptron, worker: int, rows: int, heads: int) -> None:
    """Compute the wanted heads for the tile's first `rows` inputs."""
    values, sparse, lefts = net.values[worker], net.sparse, net.lefts[worker]
    list_by_sample(sparse, worker, values, rows, net.layers[0].input_width)
    for layer in net.layers:
        if not layer.feeds & heads:
            continue
        out, bias, width = address(values, layer.target), address(net.parameters, layer.bias), layer.width
        inputs, matrix = (
            flat_slice(values, layer.source, rows * layer.input_width),
            address(net.parameters, layer.matrix),
        )
        if layer.is_narrow:
            _narrow_forward(net, layer, values, rows)
        elif layer.uses_16_bits:
            pair_columns(lefts, inputs, layer.levels)
            depth, right = layer.input_width // 2, (address(net.copies, layer.forward), layer.stride)
            unit = _unit(net, worker, layer.levels * layer.weight_scale)
            call(net.paired_matmul, (out, bias, 0, address(lefts, 0), depth, 1, *right, rows, depth, width, unit))
        elif layer.source == 0 and sparse.is_listed[worker]:
            multiply(sparse, sparse.by_sample, worker, out, bias, matrix, rows, width)
        else:
            left = (address(inputs, 0), layer.input_width, 1)
            call(net.matmul, (out, bias, 0, *left, matrix, width, rows, layer.inputs, width, 0))
        if layer.activated:
            outputs = flat_slice(values, layer.target, rows * width)
            slopes = row_slice(net.slopes, worker, layer.target, len(outputs))
            activate(net.activation, outputs, slopes, net.paired_matmul != 0)  # 16 bits round away more


@fastmath
def _matrix_gradient(
    net: Perceptron, layer: PackedLayer, worker: int, rows: int, out: int, adds: bool, scale: float
) -> None:
    """inputsᵀ × errors, whose scale in int16 is `scale`."""
    width, input_width, sparse = layer.width, layer.input_width, net.sparse
    inputs, errors = row_slice(net.values, worker, layer.source, 0), row_slice(net.errors, worker, layer.target, 0)
    start, left, right = out if adds else address(net.zeros, 0), address(inputs, 0), address(errors, 0)
    if layer.is_narrow:
        sizes = (layer.outputs, rows, input_width)
        call(net.matmul, (out, start, input_width * adds, right, 1, width, left, input_width, *sizes, 0))
    elif layer.uses_16_bits:
        pair_rows(net.lefts[worker], layer.input_stride, inputs, input_width, rows, layer.levels)
        pair_rows(net.rights[worker], layer.stride, errors, width, rows, scale)
        pairs = (address(net.lefts[worker], 0), 1, layer.input_stride, address(net.rights[worker], 0), layer.stride)
        unit = _unit(net, worker, layer.levels * scale)
        call(net.paired_matmul, (out, start, width * adds, *pairs, layer.inputs, (rows + 1) // 2, width, unit))
    elif layer.source == 0 and sparse.is_listed[worker]:
        multiply(sparse, sparse.by_input, worker, out, start, right, layer.inputs, width)
    else:
        call(net.matmul, (out, start, width * adds, left, 1, input_width, right, width, layer.inputs, rows, width, 0))


@fastmath
def _pass_errors(net: Perceptron, layer: PackedLayer, worker: int, rows: int, scale: float) -> None:
    """errors × matrixᵀ"""
    errors, columns = row_slice(net.errors, worker, layer.target, rows * layer.width), layer.input_width
    out = address(net.errors[worker], layer.source)
    target = (out, out if layer.shares_source else address(net.zeros, 0), columns * layer.shares_source)
    right = (address(net.copies, layer.backward), layer.input_stride)
    if layer.is_narrow:
        right = (address(net.parameters, layer.matrix), columns)
    if layer.uses_16_bits:
        pair_columns(net.lefts[worker], errors, scale)
        depth, unit = layer.width // 2, _unit(net, worker, scale * layer.weight_scale)
        call(net.paired_matmul, (*target, address(net.lefts[worker], 0), depth, 1, *right, rows, depth, columns, unit))
    else:
        call(net.matmul, (*target, address(errors, 0), layer.width, 1, *right, rows, layer.outputs, columns, 0))


@fastmath
def backward(net: Perceptron, worker: int, rows: int, gradient: Float32Array, adds: bool) -> None:
    """From the errors at the heads, write the gradient of every matrix and bias, or add to it."""
    if net.sparse.is_listed[worker]:
        list_by_input(net.sparse, worker, rows)
    for index in range(len(net.layers) - 1, -1, -1):
        layer = net.layers[index]
        size, width = rows * layer.width, layer.width
        errors = row_slice(net.errors, worker, layer.target, size)
        if layer.activated:
            outputs = row_slice(net.values, worker, layer.target, size)
            pass_back(net.activation, outputs, row_slice(net.slopes, worker, layer.target, size), errors)
        scale = scale_for(errors, layer.levels)
        _matrix_gradient(net, layer, worker, rows, address(gradient, layer.matrix), adds, scale)
        out = address(gradient, layer.bias)  # ones × errors
        start = out if adds else address(net.zeros, 0)
        call(net.matmul, (out, start, 0, address(net.one, 0), 0, 0, address(errors, 0), width, 1, rows, width, 0))
        if layer.source != 0:
            _pass_errors(net, layer, worker, rows, scale)
