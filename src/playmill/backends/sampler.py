"""Choosing actions from a network's outputs, slot by slot, under the game's masks.

Both learners and evaluation choose here, so masks apply in the same way everywhere.
"""

import math

import numpy as np

from playmill.envs.action_kernels import choice_bounds, clear_actions, next_slot, write_masks
from playmill.envs.step_kernels import VecBuffers
from playmill.envs.vec_env import VecEnv
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK, Job
from playmill.jit.memory import aligned_zeros, fill_bytes, flat_slice, row_slice
from playmill.jit.simd import SIMD_WIDTH, cumsum, load, masked_load, masked_store, reduce_sum, splat
from playmill.kit.buffers import TILE_SIZE, is_skipped
from playmill.kit.rng import normal, random
from playmill.nn.action_scale import ActionScale, real_action
from playmill.nn.distributions import gaussian_log_density, masked_softmax
from playmill.nn.simd_math import log
from playmill.utils.array_types import BoolArray, Float32Array


class Sampling(Bundle):
    vec: VecBuffers
    greedy: bool
    log_std: Float32Array
    action_scale: ActionScale
    actions: Float32Array  # (games, slots): the option chosen, or the real number before it was bounded
    log_probs: Float32Array  # (games,); not computed when greedy
    odds: Float32Array  # (threads, mask width): scratch
    notes: Float32Array  # (threads, 2 × TILE): the log odds of a tile's choices, and their totals


def prepare_sampling(envs: VecEnv, log_std: Float32Array, action_scale: ActionScale, greedy: bool) -> Sampling:
    padded_width = -(-envs.masks.shape[1] // SIMD_WIDTH) * SIMD_WIDTH
    return Sampling(
        vec=envs.vec_buffers,
        greedy=greedy,
        log_std=log_std,
        action_scale=action_scale,
        actions=aligned_zeros(envs.actions.shape, np.float32),
        log_probs=aligned_zeros((envs.num_envs,), np.float32),
        odds=aligned_zeros((envs.threads, padded_width), np.float32),
        notes=aligned_zeros((envs.threads, 2 * TILE_SIZE), np.float32),
    )


@fastmath
def _best(logits: Float32Array, mask: BoolArray) -> int:
    best = -1
    for option in range(len(logits)):
        if mask[option] and (best < 0 or logits[option] > logits[best]):
            best = option
    return best


@fastmath
def _draw(odds: Float32Array, ticket: float) -> int:
    """The option whose share of the total holds `ticket`, if the sums round kindly. No branch depends on it."""
    passed, left = splat(0), np.float32(ticket)
    for start in range(0, len(odds), SIMD_WIDTH):
        own = load(odds, start)
        passed += cumsum(own) < left
        left -= reduce_sum(own)
    return int(reduce_sum(passed))


@fastmath
def _sample_choices(
    sampling: Sampling, outputs: Float32Array, stride: int, first: int, last: int, slot: int, worker: int
) -> None:
    buffers, players = sampling.vec.buffers, sampling.vec.agent_rngs
    start, width = buffers.slots[slot].start, buffers.slots[slot].width
    odds, notes = sampling.odds[worker], sampling.notes[worker]
    odds, log_probs = (
        flat_slice(odds, 0, -(-width // SIMD_WIDTH) * SIMD_WIDTH),
        flat_slice(sampling.log_probs, first, last - first),
    )
    for row in range(last - first):
        game, notes[row], notes[TILE_SIZE + row] = first + row, 0, 1
        if is_skipped(buffers, game, slot):
            continue
        logits, mask = flat_slice(outputs, row * stride + start, width), row_slice(buffers.masks, game, start, width)
        highest, total, _ = masked_softmax(logits, mask, odds)
        option = _draw(odds, random(flat_slice(players, game, 1)[0]) * total)
        if option >= width or not flat_slice(odds, option, 1)[0] > 0:
            option = _best(logits, mask)
        notes[row], notes[TILE_SIZE + row] = flat_slice(logits, option, 1)[0] - highest, total
        row_slice(sampling.actions, game, slot, 1)[0] = row_slice(buffers.actions, game, slot, 1)[0] = option
    for row in range(0, last - first, SIMD_WIDTH):
        masked_store(
            log_probs, row, masked_load(log_probs, row) + (load(notes, row) - log(load(notes, TILE_SIZE + row)))
        )


@fastmath
def choose(sampling: Sampling, outputs: Float32Array, stride: int, first: int, last: int, worker: int) -> bool:
    """Put a tile's actions on the board. `outputs` holds the tile's rows, `stride` numbers apart."""
    vec, buffers = sampling.vec, sampling.vec.buffers
    clear_actions(vec, first, last)
    fill_bytes(flat_slice(sampling.log_probs, first, last - first), 0)
    slot, slots = 0, len(buffers.slots)
    fill_bytes(flat_slice(sampling.actions, first * slots, (last - first) * slots), 0)
    while slot < slots:
        if not write_masks(vec, first, last, slot):
            return False
        start, width, real = buffers.slots[slot].start, buffers.slots[slot].width, buffers.slots[slot].real_index
        if real < 0 and not sampling.greedy:
            _sample_choices(sampling, outputs, stride, first, last, slot, worker)
        for game in range(first, last if real >= 0 or sampling.greedy else first):
            logits = flat_slice(outputs, (game - first) * stride + start, width)
            mask = row_slice(buffers.masks, game, start, width)
            if real >= 0:
                sample = float(logits[0]) if mask[0] else 0.0
                if mask[0] and not sampling.greedy:
                    log_std = sampling.log_std[real]
                    sample += math.exp(log_std) * normal(vec.agent_rngs[game])
                    sample = float(np.float32(sample))  # as the update will read it
                    sampling.log_probs[game] += gaussian_log_density(sample, logits[0], log_std)
                sampling.actions[game, slot] = sample
                low, high, scale = buffers.slots[slot].low, buffers.slots[slot].high, sampling.action_scale
                buffers.real_actions[game, slot] = real_action(
                    sample, low, high, scale.squashed[real], scale.center[real], scale.scale[real]
                )
            elif not is_skipped(buffers, game, slot):
                sampling.actions[game, slot] = buffers.actions[game, slot] = _best(logits, mask)
        slot = next_slot(buffers, first, last, slot)
    return True


class _Choosing(Bundle):
    sampling: Sampling
    outputs: Float32Array


def _choose_kernel(job: _Choosing, tile: int, worker: int) -> int:
    vec, width = job.sampling.vec, job.outputs.shape[1]
    first, last = choice_bounds(vec, tile)
    outputs = flat_slice(job.outputs, (first - vec.choose_start) * width, (last - first) * width)
    return STATUS_OK if choose(job.sampling, outputs, width, first, last, worker) else STATUS_ERROR


class ActionSampler:
    """Chooses for a batch, from outputs that any network has computed."""

    def __init__(self, envs: VecEnv, log_std: Float32Array, action_scale: ActionScale, greedy: bool) -> None:
        self.state = prepare_sampling(envs, log_std, action_scale, greedy)
        self._envs = envs
        arguments = _Choosing(sampling=self.state, outputs=np.zeros((0, 0), np.float32))
        self._job = Job(_choose_kernel, arguments, envs.threads)

    def sample(self, outputs: Float32Array, first: int = 0) -> None:
        """For as many rows as there are outputs, from `first` on."""
        self.state.vec.choose_start = first
        self.state.vec.choose_stop = first + len(outputs)
        self._job.arguments.outputs = outputs
        self._envs.run(self._job)
