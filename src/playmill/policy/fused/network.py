"""A perceptron packed for the fused kernels, and inference with it."""

import numpy as np

from playmill.basics.aliases import Floats
from playmill.envs.batch import Batch
from playmill.envs.stepping import tile_bounds
from playmill.kit.native.bundle import Bundle
from playmill.kit.native.memory import address, aligned_zeros, copy_bytes
from playmill.kit.native.pool import DONE, Job
from playmill.kit.records import records
from playmill.kit.tiles import TILE
from playmill.policy.architecture import BOTH, INPUT, LOG_STD, POLICY, POLICY_HEAD, VALUE, VALUE_HEAD, Layer, Weights
from playmill.policy.encoding import Encoding
from playmill.policy.fused.activations import ACTIVATIONS
from playmill.policy.fused.layers import PackedLayer, Perceptron, forward, load_input
from playmill.policy.fused.matmul import TileShape, matmul_address, native_shape
from playmill.policy.fused.sparse import allocate_sparse
from playmill.policy.settings import Activation


class Network:
    """All parameters lie in one flat array, so that the optimiser is one loop."""

    def __init__(
        self,
        layers: list[Layer],
        activation: Activation,
        encoding: Encoding,
        weights: Weights,
        threads: int,
        shape: TileShape | None = None,
    ) -> None:
        shape = shape or native_shape()
        self._names = [layer.name for layer in layers]
        self._reals, self._outputs = len(weights[LOG_STD]), layers[-2].outputs
        self.net = _pack(layers, self._reals, activation, encoding, threads, shape)
        self.write(weights, self.net.parameters)
        nothing = np.zeros((0, 0), np.float32)
        prediction = _Prediction(net=self.net, observations=nothing, outputs=nothing, values=nothing.ravel())
        self._job = Job(_predict_kernel, prediction, threads)

    def views(self, flat: Floats) -> Weights:
        """Named views, without the padding, of an array that is laid out like the parameters."""
        views = {LOG_STD: flat[self.net.log_std :][: self._reals]}
        for name, layer in zip(self._names, self.net.layers, strict=True):
            matrix = flat[layer.matrix : layer.bias].reshape(layer.inputs, layer.width)
            views[f"{name}.weight"] = matrix[:, : layer.outputs].T
            views[f"{name}.bias"] = flat[layer.bias :][: layer.outputs]
        return views

    def read(self, flat: Floats) -> Weights:
        return {name: view.copy() for name, view in self.views(flat).items()}

    def write(self, tensors: Weights, flat: Floats) -> None:
        for name, view in self.views(flat).items():
            view[:] = tensors[name]

    def predict(self, observations: Floats, heads: int = BOTH, memory: Floats | None = None) -> tuple[Floats, Floats]:
        job = self._job.arguments
        job.heads, job.observations = heads, observations
        job.outputs = np.empty((len(observations), self._outputs if heads & POLICY else 0), np.float32)
        job.values = np.empty(len(observations), np.float32)
        self._job.run(Batch.tiles_for(len(observations)))
        return job.outputs, job.values


def _pack(
    layers: list[Layer], reals: int, activation: Activation, encoding: Encoding, threads: int, shape: TileShape
) -> Perceptron:
    feeds = {POLICY_HEAD: POLICY, VALUE_HEAD: VALUE}
    for layer in reversed(layers):
        feeds[layer.source] = feeds.get(layer.source, 0) | feeds[layer.name]

    packed = records(PackedLayer, len(layers))
    places = {INPUT: (0, encoding.inputs)}  # name: (start in the tile memory, width)
    parameters, transposes, tile_memory = 0, 0, TILE * encoding.inputs
    for index, (layer, row) in enumerate(zip(layers, packed, strict=True)):
        width = -(-layer.outputs // shape.lanes) * shape.lanes
        places[layer.name] = (tile_memory, width)
        row.inputs, row.outputs = layer.inputs, layer.outputs
        row.source, row.input_width = places[layer.source]
        row.target, row.width = places[layer.name]
        row.matrix, row.bias, row.transposed = parameters, parameters + layer.inputs * width, transposes
        row.feeds, row.activated = feeds[layer.name], not layer.is_head
        row.shares_source = any(later.source == layer.source for later in layers[index + 1 :])
        parameters += (layer.inputs + 1) * width
        transposes += 0 if layer.source == INPUT else layer.outputs * row.input_width
        tile_memory += TILE * width

    return Perceptron(
        layers=packed,
        encoding=encoding,
        activation=ACTIVATIONS.index(activation),
        matmul=matmul_address(shape),
        sparse=allocate_sparse(encoding.inputs, threads, shape),
        parameters=aligned_zeros((parameters + -(-reals // shape.lanes) * shape.lanes,), np.float32),
        transposes=aligned_zeros((transposes,), np.float32),
        log_std=parameters,
        values=aligned_zeros((threads, tile_memory), np.float32),
        slopes=aligned_zeros((threads, tile_memory), np.float32),
        errors=aligned_zeros((threads, tile_memory), np.float32),
        zeros=aligned_zeros((max(row.width for row in packed),), np.float32),
        one=np.ones(1, np.float32),
    )


class _Prediction(Bundle):
    net: Perceptron
    observations: Floats
    outputs: Floats
    values: Floats
    heads: int = BOTH


def _predict_kernel(job: _Prediction, tile: int, worker: int) -> int:
    net, width = job.net, job.outputs.shape[1]
    policy_head, value_head = net.layers[-2], net.layers[-1]
    first, last = tile_bounds(len(job.observations), tile)
    for row in range(first, last):
        load_input(net, worker, row - first, job.observations, row)
    forward(net, worker, last - first, job.heads)
    for row in range(first, last):
        outputs = address(net.values[worker], policy_head.target + (row - first) * policy_head.width)
        copy_bytes(address(job.outputs, row * width), outputs, width * job.outputs.itemsize)
        job.values[row] = net.values[worker, value_head.target + (row - first) * value_head.width]
    return DONE
