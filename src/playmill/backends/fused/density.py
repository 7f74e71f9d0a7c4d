"""Running and fitting a `Density`. All its methods work in place on chosen rows of one table of float32."""

import math
from typing import get_args

import numpy as np

from playmill.backends.fused.adam import Adam
from playmill.backends.fused.density_heads import (
    Head,
    TargetRecord,
    categorical_log_prob,
    choose_flags,
    flags_log_prob,
    gaussian_log_prob,
    sample_categorical,
    sample_gaussian,
)
from playmill.backends.fused.kernels.arithmetic import Arithmetic
from playmill.backends.fused.network import FusedNetwork
from playmill.backends.fused.program import Program, run, set_frame
from playmill.backends.fused.tile import Tile, grads, row_of, values
from playmill.backends.muon import hidden_matrices
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import address, aligned_zeros, fill_bytes, flat_slice
from playmill.jit.simd import SIMD_WIDTH
from playmill.kit.record_types import Array, as_numpy, records
from playmill.kit.rng import Rng
from playmill.nn.density import OPTION_BIAS, OPTION_EMBEDDING, OPTION_WEIGHT, Density, DensityKind
from playmill.nn.graph import BOTH
from playmill.nn.simd_math import round_up
from playmill.nn.weights import Weights
from playmill.utils.array_types import Float32Array, Float64Array, Int64Array

_KINDS = get_args(DensityKind)
_GAUSSIAN = _KINDS.index("gaussian")
_FLAGS = _KINDS.index("flags")

_MAX_GRAD_NORM = 1.0


class _DensityArguments(Bundle):
    program: Program
    head: Head
    kind: int
    table: Float32Array  # (rows, columns)
    indices: Int64Array  # of the rows to work on
    rngs: Array[Rng]  # one for each row of the table, when sampling
    log_probs: Float64Array  # one for each index
    scratch: Float32Array  # (threads, numbers), for the heads' own use
    grads: Float32Array  # (1, parameters), when fitting
    is_sampling: bool = False
    tile_size: int = 1


class FusedDensity:
    """Samples from a density and scores rows under it. It copies the weights, and is not thread-safe."""

    def __init__(
        self, density: Density, threads: int = 1, arithmetic: Arithmetic = "float32", *, trainable: bool = False
    ) -> None:
        self._network = FusedNetwork(density, threads, arithmetic=arithmetic, training_span=1 if trainable else None)
        max_options = max(len(target.options) for target in density.targets)
        scratch_size = max(max_options + 1, 2 * density.components + len(density.targets))
        self._arguments = _DensityArguments(
            program=self._network.program,
            head=_make_head(density, self._network),
            kind=_KINDS.index(density.kind),
            table=np.zeros((0, 0), np.float32),
            indices=np.zeros(0, np.int64),
            rngs=records(Rng, 0),
            log_probs=np.zeros(0),
            scratch=aligned_zeros((threads, round_up(scratch_size, SIMD_WIDTH)), np.float32),
            grads=aligned_zeros((1, len(self._network.program.parameters) if trainable else 0), np.float32),
        )
        self._forward_job = Job(_forward_kernel, self._arguments, threads)

    def log_probs(self, table: Float32Array, indices: Int64Array) -> Float64Array:
        """Return the log-probability of some rows' targets, up to a constant that is the same for all densities."""
        self._arguments.is_sampling = False
        return self._forward(table, indices)

    def sample(self, table: Float32Array, indices: Int64Array, rngs: Array[Rng]) -> Float64Array:
        """Draw some rows' targets, each row from its own generator, and return their `log_probs`.

        Flags are not drawn. Each gets its more likely value, and their log-probability is given as 0.
        """
        self._arguments.is_sampling = True
        self._arguments.rngs = rngs
        return self._forward(table, indices)

    def _forward(self, table: Float32Array, indices: Int64Array) -> Float64Array:
        arguments = self._arguments
        arguments.table = table
        arguments.indices = indices
        arguments.log_probs = np.zeros(len(indices))
        arguments.tile_size = self._network.splitter.sequences_per_tile(len(indices))
        self._forward_job.run(math.ceil(len(indices) / arguments.tile_size))
        return arguments.log_probs


class DensityLearner(FusedDensity):
    """Fits a density by maximum likelihood, with Muon. It uses one thread, so that members can fit side by side."""

    def __init__(self, density: Density, arithmetic: Arithmetic = "float32") -> None:
        super().__init__(density, 1, arithmetic, trainable=True)
        self._adam = Adam(self._network, self._arguments.grads, 1, hidden_matrices(density.graph))
        self._backward_job = Job(_backward_kernel, self._arguments, 1)

    def backward(self, table: Float32Array, indices: Int64Array) -> None:
        """Compute the gradient of some rows' mean negative log-probability."""
        arguments = self._arguments
        arguments.table = table
        arguments.indices = indices
        arguments.tile_size = self._network.splitter.sequences_per_tile(len(indices))
        self._backward_job.run(1)
        self._adam.sum_grads(1)

    def step(self, learning_rate: float, weight_decay: float) -> None:
        self._adam.step(learning_rate, _MAX_GRAD_NORM, weight_decay)
        self._network.refresh_weight_copies()

    def gradients(self) -> Weights:
        return self._network.read_flat(self._arguments.grads[0])

    def weights(self) -> Weights:
        return self._network.read_flat(self._network.program.parameters)

    def set_weights(self, weights: Weights) -> None:
        self._network.set_weights(weights)


def _make_head(density: Density, network: FusedNetwork) -> Head:
    targets = records(TargetRecord, len(density.targets))
    first_row = 0
    for index, target in enumerate(density.targets):
        place = (target.column, target.previous, target.is_change, first_row, len(target.options))
        as_numpy(targets)[index] = (*place, target.mean, target.std, target.low, target.high)
        first_row += len(target.options) + 1
    starts = network.loss_weight_starts
    return Head(
        targets=targets,
        components=density.components,
        options=np.array([option or 0.0 for _, _, option in density.option_rows], np.float32),
        weight_start=starts.get(OPTION_WEIGHT, 0),
        bias_start=starts.get(OPTION_BIAS, 0),
        embedding_start=starts.get(OPTION_EMBEDDING, 0),
    )


@fastmath
def _run_forward(job: _DensityArguments, tile: Tile, first: int, is_training: bool) -> None:
    """Run the network on the tile of rows that starts at `indices[first]`."""
    tile.size = min(job.tile_size, len(job.indices) - first)
    tile.sequences = tile.size
    tile.is_training = is_training
    tile.noise_heads = 0
    for sample in range(tile.size):
        set_frame(tile, sample, 0, address(job.table[job.indices[first + sample]], 0))
    run(job.program.forward, tile, BOTH)


@fastmath
def _log_prob(
    job: _DensityArguments, tile: Tile, worker: int, row: Float32Array, outputs: Float32Array, grad: Float32Array
) -> float:
    scale = 1 / len(job.indices)
    if job.kind == _GAUSSIAN:
        return gaussian_log_prob(job.head, row, outputs, grad, scale, job.scratch[worker])
    if job.kind == _FLAGS:
        return flags_log_prob(job.head, row, outputs, grad, scale)
    return categorical_log_prob(job.head, tile, row, outputs, grad, scale, job.scratch[worker])


def _forward_kernel(job: _DensityArguments, task: int, worker: int) -> int:
    head_tensor = job.program.policy
    tile = job.program.tiles[worker]
    scratch = job.scratch[worker]
    first = task * job.tile_size
    _run_forward(job, tile, first, False)
    for sample in range(tile.size):
        index = job.indices[first + sample]
        row = job.table[index]
        outputs = row_of(values(tile, head_tensor), head_tensor, sample, 0)
        if not job.is_sampling:
            job.log_probs[first + sample] = _log_prob(job, tile, worker, row, outputs, flat_slice(outputs, 0, 0))
        elif job.kind == _GAUSSIAN:
            job.log_probs[first + sample] = sample_gaussian(job.head, row, outputs, job.rngs[index], scratch)
        elif job.kind == _FLAGS:
            choose_flags(job.head, row, outputs)
        else:
            job.log_probs[first + sample] = sample_categorical(job.head, tile, row, outputs, job.rngs[index], scratch)
    return STATUS_OK


def _backward_kernel(job: _DensityArguments, task: int, worker: int) -> int:
    head_tensor = job.program.policy
    tile = job.program.tiles[worker]
    fill_bytes(job.grads[0], 0)
    tile.parameter_grads = address(job.grads[0], 0)
    tile.accumulate = True
    for first in range(0, len(job.indices), job.tile_size):
        _run_forward(job, tile, first, True)
        for sample in range(tile.size):
            outputs = row_of(values(tile, head_tensor), head_tensor, sample, 0)
            grad_outputs = row_of(grads(tile, head_tensor), head_tensor, sample, 0)
            _log_prob(job, tile, worker, job.table[job.indices[first + sample]], outputs, grad_outputs)
        run(job.program.backward, tile, BOTH)
    return STATUS_OK
