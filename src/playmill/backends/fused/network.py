"""`FusedNetwork`: the Python side of a program. It converts named weights to and from the flat layout, and predicts."""

import math
import threading
from collections.abc import Sequence

import numpy as np

from playmill.backends.fused.kernels.arithmetic import Arithmetic
from playmill.backends.fused.kernels.matmul import BlockShape, native_block_shape
from playmill.backends.fused.lowering import add_all_ops
from playmill.backends.fused.plan import Plan
from playmill.backends.fused.program import Program, allocate_program, refresh_kernel, step_forward
from playmill.backends.fused.tile import FLOAT_BYTES, Tensor, Tile, values
from playmill.backends.fused.tile_size import TileSplitter, max_tile_size
from playmill.backends.predictor import HeadOutputs
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import address, copy_bytes
from playmill.nn.graph import BOTH, POLICY, VALUE
from playmill.nn.model import Network
from playmill.nn.weights import LOG_STD, Weight, Weights, constant
from playmill.utils.array_types import Float32Array, Int64Array

_HEAD_OF_OUTPUT = {"policy": POLICY, "values": VALUE, "dueling": VALUE, "auxiliary": POLICY}


class FusedNetwork:
    """The `Predictor` for every built-in architecture. It copies the model's weights, and shares its normaliser.

    Args:
        model: A model without a module of the user's own.
        threads: The most threads that will run it at once.
        block: The matrix product's block shape, if not this CPU's own.
        arithmetic: The precision of the large hidden layers' products.
        training_span: The longest sequences that it will train on, which is 1 without a recurrent layer. With None
            it has no backward pass.
    """

    def __init__(
        self,
        model: Network,
        threads: int,
        block: BlockShape | None = None,
        arithmetic: Arithmetic = "float32",
        training_span: int | None = None,
    ) -> None:
        graph = model.graph
        tile_size = max_tile_size(graph, training_span or 1)
        transform = model.transform
        self.plan = Plan(graph, transform, tile_size, block or native_block_shape(), arithmetic, bool(training_span))
        add_all_ops(self.plan)
        self.shapes = graph.weight_shapes
        self.loss_weight_starts = {weight.name: self.plan.place(weight) for weight in graph.loss_weights}
        self.log_std_start = self.plan.place(Weight(LOG_STD, self.shapes[LOG_STD], constant(0.0)))
        self.program = allocate_program(self.plan, model, threads)
        self.splitter = TileSplitter(graph, tile_size, threads)

        self._refresh_job = Job(refresh_kernel, self.program, threads) if self.plan.refresh else None
        self.set_weights(model.weights)

        empty = np.zeros((0, 0), np.float32)
        outputs = dict.fromkeys(HeadOutputs._fields, empty)
        arguments = _PredictArguments(program=self.program, observations=empty, memory=empty, **outputs)  # type: ignore[arg-type]
        self._predict_job = Job(_predict_kernel, arguments, threads)
        self._predict_lock = threading.Lock()  # callers on several threads would share the job's arguments and tiles

    def predict(
        self, observations: Float32Array, heads: int = BOTH, memory: Float32Array | None = None
    ) -> tuple[Float32Array, Float32Array]:
        outputs = self._forward(observations, memory, heads, HeadOutputs._fields[:2])
        return outputs.policy, outputs.values.mean(axis=1) if outputs.values.shape[1] > 1 else outputs.values.ravel()

    def head_outputs(self, observations: Float32Array, memory: Float32Array | None = None) -> HeadOutputs:
        return self._forward(observations, memory, BOTH, HeadOutputs._fields)

    def value_outputs(self, observations: Float32Array, memory: Float32Array | None = None) -> Float32Array:
        """Return the output of the value head alone, (rows, 1 or quantiles)."""
        return self._forward(observations, memory, VALUE, ["values"]).values

    def _forward(
        self, observations: Float32Array, memory: Float32Array | None, heads: int, wanted: Sequence[str]
    ) -> HeadOutputs:
        """Return the wanted outputs among those of `heads`. A memory of None stands for the start of an episode."""
        with self._predict_lock:
            job = self._predict_job.arguments
            outputs = {}
            for name, head in _HEAD_OF_OUTPUT.items():
                width = getattr(self.program, name).width if name in wanted and head & heads else 0
                outputs[name] = np.empty((len(observations), width), np.float32)
                if width or getattr(job, name).shape[1]:  # assigning to a bundle takes time, which adds up in a search
                    setattr(job, name, outputs[name])
            job.heads = heads
            job.observations = observations
            job.tile_size = self.splitter.sequences_per_tile(len(observations))
            if self.program.memory_size:
                job.memory = (
                    np.zeros((len(observations), self.program.memory_size), np.float32) if memory is None else memory
                )
            self._predict_job.run(math.ceil(len(observations) / job.tile_size))
        return HeadOutputs(**outputs)

    def set_weights(self, weights: Weights) -> None:
        self.write_flat(self.program.parameters, weights)
        self.refresh_weight_copies()

    def refresh_weight_copies(self) -> None:
        """Rebuild the transposed and 16-bit weights. Call it after any change to the parameters."""
        if self._refresh_job:
            self._refresh_job.run(len(self.program.refresh))

    def positions(self, name: str) -> Int64Array:
        """Return the index in the parameters of each entry of a named weight, in the weight's own shape."""
        return self.plan.positions[name]().reshape(self.shapes[name])

    def read_flat(self, flat: Float32Array) -> Weights:
        """Return named copies of the tensors in an array that is laid out like the parameters."""
        return {name: flat[self.positions(name)] for name in self.shapes}

    def write_flat(self, flat: Float32Array, tensors: Weights) -> None:
        """Copy named tensors into an array that is laid out like the parameters."""
        for name in self.shapes:
            flat[self.positions(name)] = tensors[name]


class _PredictArguments(Bundle):
    program: Program
    observations: Float32Array  # (rows, observation size)
    memory: Float32Array  # (rows, memory size), if the network has any
    heads: int = BOTH
    tile_size: int = 1

    # The outputs, each (rows, the head's width), or without columns if it is not wanted.
    policy: Float32Array
    values: Float32Array
    dueling: Float32Array
    auxiliary: Float32Array


def _predict_kernel(job: _PredictArguments, task: int, worker: int) -> int:
    program = job.program
    tile = program.tiles[worker]
    first = task * job.tile_size
    last = min(first + job.tile_size, len(job.observations))
    tile.noise_heads = 0
    step_forward(program, tile, job.observations, job.memory, first, last, job.heads)
    copy_outputs(job.policy, first, tile, program.policy)
    copy_outputs(job.values, first, tile, program.values)
    copy_outputs(job.dueling, first, tile, program.dueling)
    copy_outputs(job.auxiliary, first, tile, program.auxiliary)
    return STATUS_OK


@fastmath
def copy_outputs(out: Float32Array, first_row: int, tile: Tile, head: Tensor) -> None:
    """Copy a head's outputs for a tile, without their padding, to the rows of `out` from `first_row` on."""
    width = out.shape[1]
    if width == 0:
        return
    outputs = values(tile, head)
    for sample in range(tile.size):
        source = address(outputs, sample * head.stride)
        copy_bytes(address(out, (first_row + sample) * width), source, FLOAT_BYTES * width)
