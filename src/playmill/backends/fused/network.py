"""A perceptron packed for the fused kernels, and inference with it."""

import numpy as np

from playmill.backends.fused.arithmetic import Arithmetic
from playmill.backends.fused.copies import copying_kernel
from playmill.backends.fused.layers import Perceptron, forward, load_input
from playmill.backends.fused.layout import pack
from playmill.backends.fused.matmul import BlockShape, native_block_shape
from playmill.envs.step_kernels import num_tiles, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import address, copy_bytes
from playmill.nn.architecture import BOTH, LOG_STD, POLICY, Weights
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array


class FusedMLP:
    """All parameters lie in one flat array, so that the optimiser is one loop."""

    def __init__(
        self,
        model: Model,
        threads: int,
        shape: BlockShape | None = None,
        arithmetic: Arithmetic = "float32",
        learns: bool = False,
    ) -> None:
        layers, activation, encoding, weights = (
            model.layers,
            model.architecture.activation,
            model.preprocessor.transform,
            model.weights,
        )
        self._names = [layer.name for layer in layers]
        self._reals, self._outputs = len(weights[LOG_STD]), layers[-2].outputs
        self.net = pack(layers, self._reals, activation, encoding, threads, shape or native_block_shape(), arithmetic)
        self._copying = Job(copying_kernel, self.net, threads) if learns or self.net.paired_matmul else None
        self.set_weights(weights)
        nothing = np.zeros((0, 0), np.float32)
        prediction = _Prediction(net=self.net, observations=nothing, outputs=nothing, values=nothing.ravel())
        self._job = Job(_predict_kernel, prediction, threads)

    def set_weights(self, weights: Weights) -> None:
        self.write(weights, self.net.parameters)
        self.refresh_copies()

    def refresh_copies(self) -> None:
        if self._copying:
            self._copying.run(len(self._names))

    def views(self, flat: Float32Array) -> Weights:
        """Named views, without the padding, of an array that is laid out like the parameters."""
        views = {LOG_STD: flat[self.net.log_std :][: self._reals]}
        for name, layer in zip(self._names, self.net.layers, strict=True):
            matrix = flat[layer.matrix : layer.bias]
            matrix = matrix.reshape(layer.outputs, -1) if layer.is_narrow else matrix.reshape(-1, layer.width).T
            views[f"{name}.weight"] = matrix[: layer.outputs, : layer.inputs]
            views[f"{name}.bias"] = flat[layer.bias :][: layer.outputs]
        return views

    def read(self, flat: Float32Array) -> Weights:
        return {name: view.copy() for name, view in self.views(flat).items()}

    def write(self, tensors: Weights, flat: Float32Array) -> None:
        for name, view in self.views(flat).items():
            view[:] = tensors[name]

    def predict(
        self, observations: Float32Array, heads: int = BOTH, memory: Float32Array | None = None
    ) -> tuple[Float32Array, Float32Array]:
        job = self._job.arguments
        job.heads, job.observations = heads, observations
        job.outputs = np.empty((len(observations), self._outputs if heads & POLICY else 0), np.float32)
        job.values = np.empty(len(observations), np.float32)
        self._job.run(num_tiles(len(observations)))
        return job.outputs, job.values


class _Prediction(Bundle):
    net: Perceptron
    observations: Float32Array
    outputs: Float32Array
    values: Float32Array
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
    return STATUS_OK
