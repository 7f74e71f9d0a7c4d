"""`FusedMLP`: the Python side of a packed MLP. It converts named weights to and from the flat layout, and predicts."""

import numpy as np
from numpy.typing import NDArray

from playmill.backends.fused.arithmetic import Arithmetic
from playmill.backends.fused.layout import POLICY_LAYER, VALUE_LAYER, PackedMLP, pack_mlp
from playmill.backends.fused.matmul import BlockShape, native_block_shape
from playmill.backends.fused.mlp import load_observation, mlp_forward
from playmill.backends.fused.weight_copies import weight_copies_kernel
from playmill.envs.step_kernels import num_tiles, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import Scalar, address, copy_bytes
from playmill.nn.architecture import BOTH, LOG_STD, POLICY, Weights
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array


class FusedMLP:
    """A model's MLP in the form that the kernels run. It copies the model's weights, and shares its normaliser.

    Args:
        model: A model whose architecture is an MLP.
        threads: The most threads that will run it at once.
        block: The matrix product's block shape, if not this CPU's own.
        arithmetic: The precision of the large hidden layers' products.
        trainable: Whether to keep the transposed weights that a backward pass needs.
    """

    def __init__(
        self,
        model: Model,
        threads: int,
        block: BlockShape | None = None,
        arithmetic: Arithmetic = "float32",
        trainable: bool = False,
    ) -> None:
        self.packed = pack_mlp(model, threads, block or native_block_shape(), arithmetic)
        self._layer_names = [layer.name for layer in model.layers]
        self._num_reals = model.action.num_reals
        self._policy_width = model.action.width

        needs_copies = trainable or self.packed.matmul_16_bit != 0
        self._copies_job = Job(weight_copies_kernel, self.packed, threads) if needs_copies else None
        self.set_weights(model.weights)

        empty = np.zeros((0, 0), np.float32)
        arguments = _PredictArguments(net=self.packed, observations=empty, outputs=empty, values=empty.ravel())
        self._predict_job = Job(_predict_kernel, arguments, threads)

    def predict(
        self, observations: Float32Array, heads: int = BOTH, memory: Float32Array | None = None
    ) -> tuple[Float32Array, Float32Array]:
        """Return the policy's outputs and the values, as `Predictor.predict` does. An MLP has no memory."""
        job = self._predict_job.arguments
        job.heads = heads
        job.observations = observations
        job.outputs = np.empty((len(observations), self._policy_width if heads & POLICY else 0), np.float32)
        job.values = np.empty(len(observations), np.float32)
        self._predict_job.run(num_tiles(len(observations)))
        return job.outputs, job.values

    def set_weights(self, weights: Weights) -> None:
        self.write_flat(self.packed.parameters, weights)
        self.refresh_weight_copies()

    def refresh_weight_copies(self) -> None:
        """Rebuild the transposed and 16-bit weights. Call it after any change to the parameters."""
        if self._copies_job:
            self._copies_job.run(len(self._layer_names))

    def named_views(self, flat: NDArray[Scalar]) -> dict[str, NDArray[Scalar]]:
        """Return views, with PyTorch's shapes and no padding, into an array that is laid out like the parameters."""
        views = {LOG_STD: flat[self.packed.log_std_start :][: self._num_reals]}
        for name, layer in zip(self._layer_names, self.packed.layers, strict=True):
            weight = flat[layer.weight_start : layer.bias_start]
            if layer.is_narrow:
                weight = weight.reshape(layer.outputs, layer.padded_inputs)
            else:
                weight = weight.reshape(layer.padded_inputs, layer.padded_outputs).T
            views[f"{name}.weight"] = weight[: layer.outputs, : layer.inputs]
            views[f"{name}.bias"] = flat[layer.bias_start :][: layer.outputs]
        return views

    def read_flat(self, flat: Float32Array) -> Weights:
        """Return named copies of the tensors in an array that is laid out like the parameters."""
        return {name: view.copy() for name, view in self.named_views(flat).items()}

    def write_flat(self, flat: Float32Array, tensors: Weights) -> None:
        """Copy named tensors into an array that is laid out like the parameters."""
        for name, view in self.named_views(flat).items():
            view[:] = tensors[name]


class _PredictArguments(Bundle):
    net: PackedMLP
    observations: Float32Array  # (rows, observation size)
    outputs: Float32Array  # (rows, action width), or (rows, 0) without the policy head
    values: Float32Array  # (rows,)
    heads: int = BOTH


def _predict_kernel(job: _PredictArguments, tile: int, worker: int) -> int:
    """Run the forward pass for one tile of observations, and copy the heads' outputs out without their padding."""
    net = job.net
    first, last = tile_bounds(len(job.observations), tile)
    for row in range(first, last):
        load_observation(net, worker, row - first, job.observations, row)
    mlp_forward(net, worker, last - first, job.heads)

    policy_head = net.layers[POLICY_LAYER]
    value_head = net.layers[VALUE_LAYER]
    activations = net.activations[worker]
    width = job.outputs.shape[1]
    for row in range(first, last):
        sample = row - first
        outputs = address(activations, policy_head.output_start + sample * policy_head.padded_outputs)
        copy_bytes(address(job.outputs, row * width), outputs, width * job.outputs.itemsize)
        job.values[row] = activations[value_head.output_start + sample * value_head.padded_outputs]
    return STATUS_OK
