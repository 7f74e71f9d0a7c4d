"""A tile of samples going forward and backward through a perceptron while it is in cache."""

from playmill.basics.aliases import Floats
from playmill.kit.native.bundle import Bundle
from playmill.kit.native.compiler import routine
from playmill.kit.native.memory import address, call, row_span
from playmill.kit.records import Array, Record
from playmill.policy.encoding import Encoding, encode
from playmill.policy.fused.activations import activate, pass_back
from playmill.policy.fused.sparse import Sparse, list_by_input, list_by_sample, multiply


class PackedLayer(Record):
    """Where a layer's numbers lie. Widths are padded to whole vectors, and the padding stays zero."""

    inputs: int
    input_width: int
    outputs: int
    width: int
    matrix: int  # in the parameters, as (inputs, width)
    bias: int
    transposed: int  # in the transposes, as (outputs, input_width)
    source: int  # in a thread's tile memory; 0 is the network's input
    target: int
    feeds: int
    activated: bool
    shares_source: bool  # with a later layer, whose error has thus reached the source first


class Perceptron(Bundle):
    layers: Array[PackedLayer]  # the policy head and the value head come last
    encoding: Encoding
    activation: int
    matmul: int  # an address
    sparse: Sparse
    parameters: Floats
    transposes: Floats  # of the matrices that pass errors back
    log_std: int  # where it starts in the parameters
    values: Floats  # (threads, tile memory): each layer's outputs for a tile
    slopes: Floats  # the same shape
    errors: Floats  # the same shape: the loss's gradient at those outputs
    zeros: Floats
    one: Floats


@routine
def load_input(net: Perceptron, worker: int, row: int, observations: Floats, source_row: int) -> None:
    inputs = net.encoding.inputs
    observation = row_span(observations, source_row, 0, observations.shape[1])
    encode(net.encoding, observation, row_span(net.values, worker, row * inputs, inputs))


@routine
def forward(net: Perceptron, worker: int, rows: int, heads: int) -> None:
    """Compute the wanted heads for the tile's first `rows` inputs."""
    values, sparse = net.values[worker], net.sparse
    list_by_sample(sparse, worker, values, rows, net.encoding.inputs)
    for layer in net.layers:
        if not layer.feeds & heads:
            continue
        out, bias = address(values, layer.target), address(net.parameters, layer.bias)
        inputs, matrix = address(values, layer.source), address(net.parameters, layer.matrix)
        if layer.source == 0 and sparse.is_listed[worker]:
            multiply(sparse, sparse.by_sample, worker, out, bias, matrix, rows, layer.width)
        else:
            call(net.matmul, (out, bias, 0, inputs, layer.input_width, 1, matrix, rows, layer.inputs, layer.width))
        if layer.activated:
            size = rows * layer.width
            outputs = row_span(net.values, worker, layer.target, size)
            activate(net.activation, outputs, row_span(net.slopes, worker, layer.target, size))


@routine
def backward(net: Perceptron, worker: int, rows: int, gradient: Floats, accumulate: bool) -> None:
    """From the errors at the heads, write the gradient of every matrix and bias, or add to it."""
    zeros, one, sparse = address(net.zeros, 0), address(net.one, 0), net.sparse
    if sparse.is_listed[worker]:
        list_by_input(sparse, worker, rows)
    for index in range(len(net.layers) - 1, -1, -1):
        layer = net.layers[index]
        size, width = rows * layer.width, layer.width
        error_span = row_span(net.errors, worker, layer.target, size)
        if layer.activated:
            outputs = row_span(net.values, worker, layer.target, size)
            pass_back(net.activation, outputs, row_span(net.slopes, worker, layer.target, size), error_span)
        errors, inputs = address(error_span, 0), address(net.values[worker], layer.source)

        out = address(gradient, layer.matrix)  # inputsᵀ × errors
        start, stride = (out, width) if accumulate else (zeros, 0)
        if layer.source == 0 and sparse.is_listed[worker]:
            multiply(sparse, sparse.by_input, worker, out, start, errors, layer.inputs, width)
        else:
            call(net.matmul, (out, start, stride, inputs, 1, layer.input_width, errors, layer.inputs, rows, width))

        out = address(gradient, layer.bias)  # ones × errors
        call(net.matmul, (out, out if accumulate else zeros, 0, one, 0, 0, errors, 1, rows, width))

        if layer.source != 0:
            out = address(net.errors[worker], layer.source)  # errors × matrixᵀ
            start, stride = (out, layer.input_width) if layer.shares_source else (zeros, 0)
            matrix = address(net.transposes, layer.transposed)
            call(net.matmul, (out, start, stride, errors, width, 1, matrix, rows, layer.outputs, layer.input_width))
