"""Collecting a rollout: a tile of games goes through network, sampling and rules for all of its steps."""

from playmill.backends.fused.layers import Perceptron, forward, load_input
from playmill.backends.learner import Rollout
from playmill.backends.sampling import Sampling, choose
from playmill.envs.step_kernels import SUCCESSES, advance, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import DONE, STOPPED
from playmill.jit.memory import copy_rows, row_span
from playmill.kit.game import CUTOFF, ONGOING
from playmill.nn.architecture import BOTH


class Collection(Bundle):
    net: Perceptron
    sampling: Sampling
    rollout: Rollout


def collect_kernel(job: Collection, tile: int, worker: int) -> int:
    net, sampling, rollout = job.net, job.sampling, job.rollout
    games, board = sampling.games, sampling.games.board
    policy_head, value_head = net.layers[-2], net.layers[-1]
    first, last = tile_bounds(games.count, tile)
    count = last - first
    outputs = row_span(net.values, worker, policy_head.target, count * policy_head.width)
    values = row_span(net.values, worker, value_head.target, count * value_head.width)

    for step in range(rollout.steps):
        row = step * rollout.games + first
        copy_rows(rollout.observations, row, board.observations, first, count)
        for index in range(count):
            load_input(net, worker, index, board.observations, first + index)
        forward(net, worker, count, BOTH)
        if not (choose(sampling, outputs, policy_head.width, first, last, worker) and advance(games, first, last)):
            return STOPPED
        copy_rows(rollout.masks, row, board.masks, first, count)
        copy_rows(rollout.samples, row, sampling.samples, first, count)
        copy_rows(rollout.log_probs, row, sampling.log_probs, first, count)
        copy_rows(rollout.rewards, row, games.rewards, first, count)
        copy_rows(rollout.endings, row, board.endings, first, count)
        for index in range(count):
            rollout.values[row + index] = values[index * value_head.width]
            if board.endings[first + index] != ONGOING:
                rollout.successes[row + index] = games.results[first + index, SUCCESSES] != 0
            if board.endings[first + index] == CUTOFF:
                copy_rows(rollout.final_observations, row + index, games.final_observations, first + index, 1)
    return DONE
