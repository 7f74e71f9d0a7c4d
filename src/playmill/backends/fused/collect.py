"""Collecting a rollout: a tile of games goes through network, sampling and rules for all of its steps."""

from playmill.backends.fused.layers import Perceptron, forward, load_input
from playmill.backends.learner import Rollout
from playmill.backends.sampler import Sampling, choose
from playmill.envs.step_kernels import SUCCESSES, step_envs, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import copy_rows, row_slice
from playmill.kit.game import CUTOFF, ONGOING
from playmill.nn.architecture import BOTH


class Collection(Bundle):
    net: Perceptron
    sampling: Sampling
    rollout: Rollout


def collect_kernel(job: Collection, tile: int, worker: int) -> int:
    net, sampling, rollout = job.net, job.sampling, job.rollout
    vec, buffers = sampling.vec, sampling.vec.buffers
    policy_head, value_head = net.layers[-2], net.layers[-1]
    first, last = tile_bounds(vec.num_envs, tile)
    count = last - first
    outputs = row_slice(net.values, worker, policy_head.target, count * policy_head.width)
    values = row_slice(net.values, worker, value_head.target, count * value_head.width)

    for step in range(rollout.num_steps):
        row = step * rollout.num_envs + first
        copy_rows(rollout.observations, row, buffers.observations, first, count)
        for index in range(count):
            load_input(net, worker, index, buffers.observations, first + index)
        forward(net, worker, count, BOTH)
        if not (choose(sampling, outputs, policy_head.width, first, last, worker) and step_envs(vec, first, last)):
            return STATUS_ERROR
        copy_rows(rollout.masks, row, buffers.masks, first, count)
        copy_rows(rollout.actions, row, sampling.actions, first, count)
        copy_rows(rollout.log_probs, row, sampling.log_probs, first, count)
        copy_rows(rollout.rewards, row, vec.rewards, first, count)
        copy_rows(rollout.outcomes, row, buffers.outcomes, first, count)
        for index in range(count):
            rollout.values[row + index] = values[index * value_head.width]
            if buffers.outcomes[first + index] != ONGOING:
                rollout.successes[row + index] = vec.last_results[first + index, SUCCESSES] != 0
            if buffers.outcomes[first + index] == CUTOFF:
                copy_rows(rollout.final_observations, row + index, vec.final_observations, first + index, 1)
    return STATUS_OK
