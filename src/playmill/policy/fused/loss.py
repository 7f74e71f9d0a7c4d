"""PPO's loss and its gradient, derived by hand. `policy/torch/loss.py` is the same loss for autograd."""

import math

import numpy as np

from playmill.basics.aliases import Doubles, Floats, Integers
from playmill.kit.actions import Slot
from playmill.kit.native.bundle import Bundle
from playmill.kit.native.compiler import routine
from playmill.kit.native.memory import fill_bytes, row_span, span
from playmill.kit.native.pool import DONE
from playmill.kit.records import Array
from playmill.kit.tiles import TILE
from playmill.policy.architecture import BOTH
from playmill.policy.distributions import HALF_LOG_TAU, gaussian_log_density, masked_softmax
from playmill.policy.fused.layers import Perceptron, backward, forward, load_input
from playmill.policy.learner import Rollout

_POLICY_LOSS, _VALUE_LOSS, _ENTROPY, _APPROX_KL, _CLIPPED = range(5)  # as in `Losses`
SUM_COLUMNS = 8  # a whole cache line


class Minibatch(Bundle):
    """Rows are split into fixed chunks, each with a gradient of its own, so timing cannot change the sum."""

    net: Perceptron
    rollout: Rollout
    slots: Array[Slot]
    rows: Integers
    gradients: Floats  # (chunks, parameters)
    sums: Doubles  # (chunks, SUM_COLUMNS)
    softmaxes: Doubles  # (threads, slots + padding, 3): scratch for what `masked_softmax` returns
    chunks: int = 1  # how many are in use
    clip_coef: float = 0.0
    clip_coef_vf: float = 0.0  # infinite when off
    vf_coef: float = 0.0
    ent_coef: float = 0.0
    imitates: bool = False


@routine
def _policy_error(job: Minibatch, chunk: int, worker: int, row: int, outputs: Floats, errors: Floats) -> None:
    """Write the gradient of one sample's policy loss and entropy bonus at the policy head."""
    net, rollout, sums = job.net, job.rollout, job.sums[chunk]
    samples, softmaxes = rollout.samples[row], job.softmaxes[worker]

    log_prob = entropy = 0.0
    for index in range(len(job.slots)):
        slot = job.slots[index]
        mask, logits = (row_span(rollout.masks, row, slot.start, slot.width), span(outputs, slot.start, slot.width))
        if slot.real_index < 0:
            total, offset, spread = masked_softmax(logits, mask, span(errors, slot.start, slot.width))
            softmaxes[index, 0], softmaxes[index, 1], softmaxes[index, 2] = total, offset, spread
            log_prob += logits[int(samples[index])] - offset
            entropy += spread
        elif mask[0]:
            log_std = net.parameters[net.log_std + slot.real_index]
            log_prob += gaussian_log_density(samples[index], logits[0], log_std)
            entropy += log_std + HALF_LOG_TAU + 0.5

    log_ratio = 0.0 if job.imitates else log_prob - rollout.log_probs[row]
    ratio, advantage = math.exp(log_ratio), rollout.advantages[row]
    plain = -advantage * ratio
    clipped = -advantage * min(max(ratio, 1 - job.clip_coef), 1 + job.clip_coef)
    sums[_POLICY_LOSS] += -advantage * log_prob if job.imitates else max(plain, clipped)
    sums[_ENTROPY] += entropy
    sums[_APPROX_KL] += ratio - 1 - log_ratio
    sums[_CLIPPED] += abs(ratio - 1) > job.clip_coef

    share = 1 / len(job.rows)
    pull = (0.0 if clipped > plain else plain) * share  # d loss / d log-probability
    bonus = job.ent_coef * share
    for index in range(len(job.slots)):
        slot = job.slots[index]
        logits, error = span(outputs, slot.start, slot.width), span(errors, slot.start, slot.width)
        if slot.real_index < 0:
            # d log p(a) / d logit = [option = a] − p, and d entropy / d logit = −p (log p + entropy).
            total, offset, spread = softmaxes[index, 0], softmaxes[index, 1], softmaxes[index, 2]
            slope, level = np.float32(bonus / total), np.float32(offset - spread)
            base = np.float32(pull / total)
            for option in range(len(error)):
                error[option] *= slope * (logits[option] - level) - base
            error[int(samples[index])] += np.float32(pull)
        elif rollout.masks[row, slot.start]:
            precision = math.exp(-net.parameters[net.log_std + slot.real_index])
            deviations = (samples[index] - logits[0]) * precision
            error[0] = pull * deviations * precision
            job.gradients[chunk, net.log_std + slot.real_index] += pull * (deviations * deviations - 1) - bonus
        else:
            error[0] = 0.0


@routine
def _value_error(job: Minibatch, chunk: int, row: int, value: float) -> float:
    """The gradient of one sample's value loss at the value head."""
    old, target = job.rollout.values[row], job.rollout.returns[row]
    miss = slope = float(value - target)
    if abs(value - old) > job.clip_coef_vf:
        clipped_miss = old + math.copysign(job.clip_coef_vf, value - old) - target
        if abs(clipped_miss) > abs(miss):
            miss, slope = clipped_miss, 0.0
    job.sums[chunk, _VALUE_LOSS] += 0.5 * miss * miss
    return job.vf_coef * slope / len(job.rows)


def gradient_kernel(job: Minibatch, chunk: int, worker: int) -> int:
    net, gradient = job.net, job.gradients[chunk]
    policy_head, value_head = net.layers[-2], net.layers[-1]
    tiles = -(-len(job.rows) // TILE)
    begin = chunk * tiles // job.chunks * TILE
    end = min((chunk + 1) * tiles // job.chunks * TILE, len(job.rows))
    fill_bytes(job.sums[chunk], 0)
    fill_bytes(span(gradient, net.log_std, len(gradient) - net.log_std), 0)

    for first in range(begin, end, TILE):
        rows = span(job.rows, first, min(TILE, end - first))
        for index in range(len(rows)):
            load_input(net, worker, index, job.rollout.observations, rows[index])
        forward(net, worker, len(rows), BOTH)
        for index in range(len(rows)):
            place = policy_head.target + index * policy_head.width
            outputs = row_span(net.values, worker, place, policy_head.outputs)
            _policy_error(job, chunk, worker, rows[index], outputs, row_span(net.errors, worker, place, len(outputs)))
            place = value_head.target + index * value_head.width
            net.errors[worker, place] = _value_error(job, chunk, rows[index], net.values[worker, place])
        backward(net, worker, len(rows), gradient, first > begin)
    return DONE
