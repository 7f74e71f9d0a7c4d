"""Summing the chunks' gradients, clipping and Adam, over the flat parameters."""

import math

import numpy as np

from playmill.backends.fused.layers import Perceptron
from playmill.backends.learner import ADAM_BETAS, ADAM_EPSILON, NORM_EPSILON
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import aligned_zeros, flat_slice, row_slice
from playmill.utils.array_types import Float32Array, Float64Array

_BLOCK = 8192  # parameters a task
_MEAN_SHARE, _SQUARE_SHARE = np.float32(1 - ADAM_BETAS[0]), np.float32(1 - ADAM_BETAS[1])
_EPSILON, _ZERO = np.float32(ADAM_EPSILON), np.float32(0)
# A dead unit's moments decay for ever. They stop here, short of the slow denormal numbers.
_TINY = np.float32(1e-30)


class _State(Bundle):
    net: Perceptron
    gradients: Float32Array  # (chunks, parameters); their sum goes into the first row
    squared_norms: Float64Array  # by block
    means: Float32Array
    squares: Float32Array
    decays: Float32Array  # 1 for a matrix entry, else 0
    chunks: int = 1
    clip: float = 1.0
    step_size: float = 0.0
    square_correction: float = 1.0
    decay: float = 0.0


class Adam:
    def __init__(self, net: Perceptron, gradients: Float32Array, threads: int) -> None:
        self.step_count = 0
        self._norm = 0.0
        self._blocks = -(-len(net.parameters) // _BLOCK)
        self.state = _State(
            net=net,
            gradients=gradients,
            squared_norms=np.zeros(self._blocks),
            means=aligned_zeros(net.parameters.shape, np.float32),
            squares=aligned_zeros(net.parameters.shape, np.float32),
            decays=aligned_zeros(net.parameters.shape, np.float32),
        )
        for layer in net.layers:
            self.state.decays[layer.matrix : layer.bias] = 1
        self._sum = Job(_sum_kernel, self.state, threads)
        self._step = Job(_step_kernel, self.state, threads)

    def gather(self, chunks: int) -> float:
        """Sum the first `chunks` gradients in order, and return the norm."""
        self.state.chunks = chunks
        self._sum.run(self._blocks)
        self._norm = math.sqrt(sum(self.state.squared_norms.tolist()))
        return self._norm

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        self.step_count += 1
        self.state.clip = min(1.0, max_grad_norm / (self._norm + NORM_EPSILON))
        self.state.step_size = learning_rate / (1 - ADAM_BETAS[0] ** self.step_count)
        self.state.square_correction = (1 - ADAM_BETAS[1] ** self.step_count) ** -0.5
        self.state.decay = learning_rate * weight_decay
        self._step.run(self._blocks)


def _sum_kernel(state: _State, block: int, worker: int) -> int:
    start = block * _BLOCK
    size = min(_BLOCK, len(state.means) - start)
    total = row_slice(state.gradients, 0, start, size)
    for chunk in range(1, state.chunks):
        gradient = row_slice(state.gradients, chunk, start, size)
        for index in range(size):
            total[index] += gradient[index]
    squared_norm = 0.0
    for index in range(size):
        squared_norm += np.float64(total[index]) * total[index]
    state.squared_norms[block] = squared_norm
    return STATUS_OK


def _step_kernel(state: _State, block: int, worker: int) -> int:
    start = block * _BLOCK
    size = min(_BLOCK, len(state.means) - start)
    parameters, gradients = flat_slice(state.net.parameters, start, size), flat_slice(state.gradients, start, size)
    means, squares = flat_slice(state.means, start, size), flat_slice(state.squares, start, size)
    decays = flat_slice(state.decays, start, size)
    clip, step_size = np.float32(state.clip), np.float32(state.step_size)
    correction, decay = np.float32(state.square_correction), np.float32(state.decay)
    for index in range(size):
        gradient = gradients[index] * clip
        mean = means[index] + _MEAN_SHARE * (gradient - means[index])
        square = squares[index] + _SQUARE_SHARE * (gradient * gradient - squares[index])
        means[index] = _ZERO if abs(mean) < _TINY else mean
        squares[index] = _ZERO if square < _TINY else square
        change = step_size * mean / (np.sqrt(square) * correction + _EPSILON)
        parameters[index] -= change + decay * decays[index] * parameters[index]
    return STATUS_OK
