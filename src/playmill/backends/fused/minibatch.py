"""The kernel that computes the loss and its gradient over a minibatch.

The minibatch is cut into *chunks* of whole tiles, and a chunk is one task for one thread. Each chunk has a gradient of
its own, and `adam.py` adds them in a fixed order, so the result does not depend on which thread ran what, or when.
"""

from playmill.backends.fused.loss import PPOLoss, ppo_loss
from playmill.backends.fused.mlp import load_observation, mlp_backward, mlp_forward
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import fill_bytes, flat_slice
from playmill.kit.buffers import TILE_SIZE
from playmill.nn.architecture import BOTH
from playmill.utils.array_types import Float32Array, Float64Array, Int64Array

# More chunks even out the share of a slow thread, but each is another gradient to add up.
_CHUNKS_PER_THREAD = 4


def max_chunks(threads: int) -> int:
    """Return how many chunks a large minibatch is cut into, which is also how many gradients are held in memory."""
    return 1 if threads == 1 else threads * _CHUNKS_PER_THREAD


class MinibatchArguments(Bundle):
    """What `minibatch_kernel` works on."""

    loss: PPOLoss  # with the network and the rollout
    rows: Int64Array  # (minibatch size,): the rollout's rows that make up the minibatch
    num_chunks: int = 1
    grads: Float32Array  # (max_chunks, parameters): each chunk's part of the gradient
    loss_sums: Float64Array  # (max_chunks, a cache line): each chunk's sums of the terms of `Losses`


def minibatch_kernel(job: MinibatchArguments, chunk: int, worker: int) -> int:
    """Run the forward pass, the loss and the backward pass for each tile of one chunk."""
    loss = job.loss
    net = loss.net
    grads = job.grads[chunk]
    loss_sums = job.loss_sums[chunk]
    start = _chunk_start(job, chunk)
    stop = _chunk_start(job, chunk + 1)

    # The first tile overwrites the gradients of the weights and biases, so only that of log_std needs zeroing.
    grad_log_std = flat_slice(grads, net.log_std_start, len(grads) - net.log_std_start)
    fill_bytes(grad_log_std, 0)
    fill_bytes(loss_sums, 0)

    for first in range(start, stop, TILE_SIZE):
        rows = flat_slice(job.rows, first, min(TILE_SIZE, stop - first))
        for sample in range(len(rows)):
            load_observation(net, worker, sample, loss.rollout.observations, rows[sample])
        mlp_forward(net, worker, len(rows), BOTH)
        ppo_loss(loss, worker, rows, loss_sums, grad_log_std)
        accumulate = first > start
        mlp_backward(net, worker, len(rows), grads, accumulate)
    return STATUS_OK


@fastmath
def _chunk_start(job: MinibatchArguments, chunk: int) -> int:
    """Return the index in `job.rows` at which a chunk starts.

    Every chunk has at least one tile. Earlier chunks get more of the rest, so that the threads finish together.
    """
    num_tiles = (len(job.rows) + TILE_SIZE - 1) // TILE_SIZE
    spare_tiles = num_tiles - job.num_chunks
    chunks_left = job.num_chunks - chunk
    tiles_left = chunks_left + spare_tiles * chunks_left**2 // job.num_chunks**2
    return min((num_tiles - tiles_left) * TILE_SIZE, len(job.rows))
