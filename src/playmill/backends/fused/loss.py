"""PPO's loss and its gradient, derived by hand. `backends/torch/loss.py` is the same loss for autograd."""

import math

from playmill.backends.fused.layers import Perceptron, backward, forward, load_input
from playmill.backends.learner import Rollout
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import fill_bytes, flat_slice, row_slice
from playmill.jit.simd import SIMD_WIDTH, load, masked_load, masked_store, reduce_sum, store, where
from playmill.kit.actions import Slot
from playmill.kit.buffers import TILE_SIZE
from playmill.kit.record_types import Array
from playmill.nn.architecture import BOTH
from playmill.nn.distributions import HALF_LOG_TAU, gaussian_log_density, masked_softmax
from playmill.nn.simd_math import clamp, exp, log, maximum
from playmill.utils.array_types import Float32Array, Float64Array, Int64Array

_POLICY_LOSS, _VALUE_LOSS, _ENTROPY, _APPROX_KL, _CLIPPED = range(5)  # as in `Losses`
SUM_COLUMNS = 8  # a whole cache line

# Where the notes on a tile's samples start. `_PULLS` is d loss / d log-probability.
_LOG_PROBS, _ENTROPIES, _OLD_LOG_PROBS, _ADVANTAGES, _PULLS, _GAPS, _HIGHEST, NOTES = range(0, 8 * TILE_SIZE, TILE_SIZE)
_SCALES, _LEVELS, SLOT_NOTES = range(0, 3 * TILE_SIZE, TILE_SIZE)  # and after those, each slot's
_FARTHEST = 80.0  # a log-ratio whose exponential is still a float32


class Minibatch(Bundle):
    """Rows are split into fixed chunks, each with a gradient of its own, so timing cannot change the sum."""

    net: Perceptron
    rollout: Rollout
    slots: Array[Slot]
    rows: Int64Array
    gradients: Float32Array  # (chunks, parameters)
    sums: Float64Array  # (chunks, SUM_COLUMNS)
    notes: Float32Array  # (threads, NOTES + slots × SLOT_NOTES)
    chunks: int = 1  # how many are in use
    clip_coef: float = 0.0
    clip_coef_vf: float = 0.0  # infinite when off
    vf_coef: float = 0.0
    ent_coef: float = 0.0
    is_imitation: bool = False


@fastmath
def _columns(net: Perceptron, slot: Slot) -> tuple[int, int]:
    """Where a slot's outputs start in the tile memory, and how far apart the samples are."""
    return net.layers[-2].target + slot.start, net.layers[-2].width


@fastmath
def _weigh_choice(job: Minibatch, worker: int, rows: Int64Array, index: int) -> None:
    """Add one slot to the log-probabilities and entropies. Its odds wait in the place of its errors."""
    net, rollout, slot, notes = job.net, job.rollout, job.slots[index], job.notes[worker]
    (first, stride), width = _columns(net, slot), slot.width
    own = flat_slice(notes, NOTES + index * SLOT_NOTES, SLOT_NOTES)
    for sample in range(len(rows)):
        logits = row_slice(net.values, worker, first + sample * stride, width)
        odds = row_slice(net.errors, worker, first + sample * stride, width)
        highest, total, weighted = masked_softmax(
            logits, row_slice(rollout.masks, rows[sample], slot.start, width), odds
        )
        chosen = int(row_slice(rollout.actions, rows[sample], index, 1)[0])
        notes[_GAPS + sample], notes[_HIGHEST + sample] = flat_slice(logits, chosen, 1)[0] - highest, highest
        own[_SCALES + sample], own[_LEVELS + sample] = total, weighted
    for start in range(0, len(rows), SIMD_WIDTH):
        totals = maximum(load(own, _SCALES + start), 1)
        log_totals, mean_gaps = log(totals), load(own, _LEVELS + start) / totals
        store(notes, _LOG_PROBS + start, load(notes, _LOG_PROBS + start) + (load(notes, _GAPS + start) - log_totals))
        store(notes, _ENTROPIES + start, load(notes, _ENTROPIES + start) + (log_totals - mean_gaps))
        store(own, _SCALES + start, 1 / totals)
        store(own, _LEVELS + start, load(notes, _HIGHEST + start) + mean_gaps)


@fastmath
def _weigh_real(job: Minibatch, worker: int, rows: Int64Array, index: int) -> None:
    net, rollout, slot, notes = job.net, job.rollout, job.slots[index], job.notes[worker]
    (first, stride), width = _columns(net, slot), slot.width
    log_std = net.parameters[net.log_std + slot.real_index]
    for sample in range(len(rows)):
        if rollout.masks[rows[sample], slot.start]:
            mean = row_slice(net.values, worker, first + sample * stride, width)[0]
            notes[_LOG_PROBS + sample] += gaussian_log_density(rollout.actions[rows[sample], index], mean, log_std)
            notes[_ENTROPIES + sample] += log_std + HALF_LOG_TAU + 0.5


@fastmath
def _clip_ratios(job: Minibatch, sums: Float64Array, notes: Float32Array, rows: Int64Array) -> None:
    for sample in range(len(rows)):
        notes[_OLD_LOG_PROBS + sample] = flat_slice(job.rollout.log_probs, rows[sample], 1)[0]
        notes[_ADVANTAGES + sample] = flat_slice(job.rollout.advantages, rows[sample], 1)[0]
    count, low, high = len(rows), 1 - job.clip_coef, 1 + job.clip_coef
    for start in range(0, count, SIMD_WIDTH):  # the lanes past the end are zeros, and add nothing
        log_probs = masked_load(flat_slice(notes, _LOG_PROBS, count), start)
        log_ratios = where(
            job.is_imitation, 0, log_probs - masked_load(flat_slice(notes, _OLD_LOG_PROBS, count), start)
        )
        ratios = exp(clamp(log_ratios, -_FARTHEST, _FARTHEST))
        costs = 0 - masked_load(flat_slice(notes, _ADVANTAGES, count), start)
        plain, clipped = costs * ratios, costs * clamp(ratios, low, high)
        sums[_POLICY_LOSS] += reduce_sum(where(job.is_imitation, costs * log_probs, maximum(plain, clipped)))
        sums[_ENTROPY] += reduce_sum(masked_load(flat_slice(notes, _ENTROPIES, count), start))
        sums[_APPROX_KL] += reduce_sum(maximum(ratios - 1 - log_ratios, 0))
        sums[_CLIPPED] += reduce_sum((ratios < low) + (ratios > high))
        store(notes, _PULLS + start, where(clipped > plain, 0, plain) * (1 / len(job.rows)))


@fastmath
def _choice_errors(job: Minibatch, worker: int, rows: Int64Array, index: int) -> None:
    """d log p(a) / d logit = [option = a] − p, and d entropy / d logit = −p (logit − its mean under p)."""
    net, slot, notes, bonus = job.net, job.slots[index], job.notes[worker], job.ent_coef / len(job.rows)
    (first, stride), width = _columns(net, slot), slot.width
    own = flat_slice(notes, NOTES + index * SLOT_NOTES, SLOT_NOTES)
    for sample in range(len(rows)):
        logits = row_slice(net.values, worker, first + sample * stride, width)
        errors = row_slice(net.errors, worker, first + sample * stride, width)
        scale, level, pull = own[_SCALES + sample], own[_LEVELS + sample], notes[_PULLS + sample]
        for start in range(0, len(logits), SIMD_WIDTH):
            slopes = (masked_load(logits, start) - level) * bonus - pull
            masked_store(errors, start, masked_load(errors, start) * scale * slopes)
    for sample in range(len(rows)):  # apart, because reading what a vector has just stored is slow
        chosen = int(row_slice(job.rollout.actions, rows[sample], index, 1)[0])
        row_slice(net.errors, worker, first + sample * stride + chosen, 1)[0] += notes[_PULLS + sample]


@fastmath
def _real_errors(job: Minibatch, gradient: Float32Array, worker: int, rows: Int64Array, index: int) -> None:
    net, rollout, slot, bonus = job.net, job.rollout, job.slots[index], job.ent_coef / len(job.rows)
    (first, stride), width = _columns(net, slot), slot.width
    precision, spread_error = math.exp(-net.parameters[net.log_std + slot.real_index]), 0.0
    for sample in range(len(rows)):
        error, pull = row_slice(net.errors, worker, first + sample * stride, width), job.notes[worker, _PULLS + sample]
        error[0] = 0.0
        if rollout.masks[rows[sample], slot.start]:
            mean = row_slice(net.values, worker, first + sample * stride, width)[0]
            deviations = (rollout.actions[rows[sample], index] - mean) * precision
            error[0] = pull * deviations * precision
            spread_error += pull * (deviations * deviations - 1) - bonus
    gradient[net.log_std + slot.real_index] += spread_error


@fastmath
def _policy_errors(job: Minibatch, chunk: int, worker: int, rows: Int64Array) -> None:
    """Write the gradient of a tile's policy loss and entropy bonus at the policy head."""
    fill_bytes(row_slice(job.notes, worker, _LOG_PROBS, 2 * TILE_SIZE), 0)
    for index in range(len(job.slots)):
        if job.slots[index].real_index < 0:
            _weigh_choice(job, worker, rows, index)
        else:
            _weigh_real(job, worker, rows, index)
    _clip_ratios(job, job.sums[chunk], job.notes[worker], rows)
    for index in range(len(job.slots)):
        if job.slots[index].real_index < 0:
            _choice_errors(job, worker, rows, index)
        else:
            _real_errors(job, job.gradients[chunk], worker, rows, index)


@fastmath
def _value_errors(job: Minibatch, chunk: int, worker: int, rows: Int64Array) -> None:
    """The same for the value loss, at the value head."""
    net, head, squares, share = job.net, job.net.layers[-1], 0.0, job.vf_coef / len(job.rows)
    for sample in range(len(rows)):
        place = head.target + sample * head.width
        value, target = row_slice(net.values, worker, place, 1)[0], flat_slice(job.rollout.returns, rows[sample], 1)[0]
        miss = slope = float(value - target)
        if job.clip_coef_vf < math.inf and abs(value - job.rollout.values[rows[sample]]) > job.clip_coef_vf:
            old = job.rollout.values[rows[sample]]
            clipped_miss = old + math.copysign(job.clip_coef_vf, value - old) - target
            if abs(clipped_miss) > abs(miss):
                miss, slope = clipped_miss, 0.0
        squares += miss * miss
        row_slice(net.errors, worker, place, 1)[0] = share * slope
    job.sums[chunk, _VALUE_LOSS] += 0.5 * squares


@fastmath
def _chunk_start(job: Minibatch, chunk: int) -> int:
    """Chunks get ever shorter, so that the threads finish together."""
    tiles, left = -(-len(job.rows) // TILE_SIZE), job.chunks - chunk
    return min((tiles - left - (tiles - job.chunks) * left**2 // job.chunks**2) * TILE_SIZE, len(job.rows))


def gradient_kernel(job: Minibatch, chunk: int, worker: int) -> int:
    net, gradient = job.net, job.gradients[chunk]
    begin, end = _chunk_start(job, chunk), _chunk_start(job, chunk + 1)
    fill_bytes(job.sums[chunk], 0)
    fill_bytes(flat_slice(gradient, net.log_std, len(gradient) - net.log_std), 0)

    for first in range(begin, end, TILE_SIZE):
        rows = flat_slice(job.rows, first, min(TILE_SIZE, end - first))
        for index in range(len(rows)):
            load_input(net, worker, index, job.rollout.observations, rows[index])
        forward(net, worker, len(rows), BOTH)
        _policy_errors(job, chunk, worker, rows)
        _value_errors(job, chunk, worker, rows)
        backward(net, worker, len(rows), gradient, first > begin)
    return STATUS_OK
