"""The kernel that collects a rollout from a compiled game, without returning to Python between steps."""

from playmill.backends.fused.layout import POLICY_LAYER, VALUE_LAYER, PackedMLP
from playmill.backends.fused.mlp import load_observation, mlp_forward
from playmill.backends.learner import Rollout
from playmill.backends.sampler import SamplerState, sample_tile
from playmill.envs.step_kernels import SUCCESSES, step_envs, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import copy_rows, row_slice
from playmill.kit.game import CUTOFF, ONGOING
from playmill.nn.architecture import BOTH


class RolloutArguments(Bundle):
    """What `rollout_kernel` works on. The sampler's state holds the envs' buffers."""

    net: PackedMLP
    sampler: SamplerState
    rollout: Rollout


def rollout_kernel(job: RolloutArguments, tile: int, worker: int) -> int:
    """Play one tile of envs for all the steps of the rollout, and store each step in it.

    The weights are fixed and the envs are independent, so tiles need not wait for one another between steps.
    """
    net = job.net
    sampler = job.sampler
    rollout = job.rollout
    vec = sampler.vec
    buffers = vec.buffers
    first, last = tile_bounds(vec.num_envs, tile)
    count = last - first

    policy_stride = net.layers[POLICY_LAYER].padded_outputs
    value_stride = net.layers[VALUE_LAYER].padded_outputs
    outputs = row_slice(net.activations, worker, net.layers[POLICY_LAYER].output_start, count * policy_stride)
    values = row_slice(net.activations, worker, net.layers[VALUE_LAYER].output_start, count * value_stride)

    for step in range(rollout.num_steps):
        row = step * rollout.num_envs + first
        copy_rows(rollout.observations, row, buffers.observations, first, count)

        for i in range(count):
            load_observation(net, worker, i, buffers.observations, first + i)
        mlp_forward(net, worker, count, BOTH)
        if not sample_tile(sampler, outputs, policy_stride, first, last, worker):
            return STATUS_ERROR
        if not step_envs(vec, first, last):  # this also resets the envs whose episodes end
            return STATUS_ERROR

        copy_rows(rollout.masks, row, buffers.masks, first, count)
        copy_rows(rollout.actions, row, sampler.actions, first, count)
        copy_rows(rollout.log_probs, row, sampler.log_probs, first, count)
        copy_rows(rollout.rewards, row, vec.rewards, first, count)
        copy_rows(rollout.outcomes, row, buffers.outcomes, first, count)
        for i in range(count):
            rollout.values[row + i] = values[i * value_stride]
            if buffers.outcomes[first + i] != ONGOING:
                rollout.successes[row + i] = vec.last_results[first + i, SUCCESSES] != 0
            if buffers.outcomes[first + i] == CUTOFF:  # the episode was truncated
                copy_rows(rollout.final_observations, row + i, vec.final_observations, first + i, 1)
    return STATUS_OK
