"""The log-probability and the entropy of each slot of an action, and their gradients. `loss.py` calls these in turn.

`policy` and `grad_policy` are the policy head's outputs and their gradient, from the first of the samples on.
"""

import math

from playmill.backends.fused.loss_arguments import PPOLoss
from playmill.jit.compiler import fastmath
from playmill.jit.memory import flat_slice, row_slice
from playmill.jit.simd import SIMD_WIDTH, load, masked_load, masked_store, reduce_sum, splat, store, where
from playmill.nn.distributions import (
    BATCH_SIZE,
    HALF_LOG_2PI,
    MAX_NARROW_WIDTH,
    gather_options,
    gaussian_log_prob,
    masked_softmax,
    softmax_by_lane,
)
from playmill.nn.simd_math import log, maximum
from playmill.utils.array_types import Float32Array, Int64Array


@fastmath
def categorical_forward(
    loss: PPOLoss, worker: int, rows: Int64Array, slot_index: int, policy: Float32Array, grad_policy: Float32Array
) -> None:
    """Add a categorical slot's log-probability and entropy to each sample's. Sums run over the legal options.

        shifted  = logits - max(logits)
        sum_exp  = sum(exp(shifted))
        log_prob = shifted[action] - log(sum_exp)
        entropy  = log(sum_exp) - sum(exp(shifted) * shifted) / sum_exp

    exp(shifted) is left in the memory of grad_logits, where `categorical_backward` finishes it in place.
    """
    rollout = loss.rollout
    slot = loss.slots[slot_index]
    scratch = loss.scratch[worker]
    saved = loss.saved_softmax[worker, slot_index]
    stride = loss.policy.stride
    width = slot.width

    for sample in range(len(rows)):
        logits = flat_slice(policy, slot.start + sample * stride, width)
        exp_shifted = flat_slice(grad_policy, slot.start + sample * stride, width)
        mask = row_slice(rollout.masks, rows[sample], slot.start, width)
        max_logit, sum_exp, sum_exp_shifted = masked_softmax(logits, mask, exp_shifted)
        action = int(row_slice(rollout.actions, rows[sample], slot_index, 1)[0])
        scratch.shifted_action_logit[sample] = flat_slice(logits, action, 1)[0] - max_logit
        scratch.max_logit[sample] = max_logit
        scratch.sum_exp[sample] = sum_exp
        scratch.sum_exp_shifted[sample] = sum_exp_shifted

    # The logarithms and divisions are done for 16 samples at a time.
    for start in range(0, len(rows), SIMD_WIDTH):
        sums = maximum(load(scratch.sum_exp, start), 1)  # only lanes past the last sample can be below 1
        log_sums = log(sums)
        mean_shifted = load(scratch.sum_exp_shifted, start) / sums
        log_prob = load(scratch.shifted_action_logit, start) - log_sums
        store(scratch.log_prob, start, load(scratch.log_prob, start) + log_prob)
        entropy = log_sums - mean_shifted
        store(scratch.entropy, start, load(scratch.entropy, start) + entropy)
        store(saved.inverse_sum_exp, start, 1 / sums)
        store(saved.mean_logit, start, load(scratch.max_logit, start) + mean_shifted)


@fastmath
def categorical_backward(
    loss: PPOLoss, worker: int, rows: Int64Array, slot_index: int, policy: Float32Array, grad_policy: Float32Array
) -> None:
    """Write the gradient of the policy loss, the entropy bonus and the log barrier at a categorical slot's logits.

        d log_prob / d logits = one_hot(action) - probs
        d entropy / d logits  = -probs * (logits - mean_logit)
        d barrier / d logits  = probs - uniform
        grad_logits = probs * (ent_coef / B * (logits - mean_logit) + barrier_coef / B - grad_log_prob)
                      + one_hot(action) * grad_log_prob - barrier_coef / B * uniform

    The last term is left to `subtract_uniform`. An illegal option has a probability of exactly 0, and so no gradient.
    """
    slot = loss.slots[slot_index]
    scratch = loss.scratch[worker]
    saved = loss.saved_softmax[worker, slot_index]
    stride = loss.policy.stride
    width = slot.width
    entropy_scale = loss.ent_coef / loss.minibatch_size
    barrier_scale = loss.barrier_coef / loss.minibatch_size

    for sample in range(len(rows)):
        logits = flat_slice(policy, slot.start + sample * stride, width)
        grad_logits = flat_slice(grad_policy, slot.start + sample * stride, width)
        inverse_sum_exp = saved.inverse_sum_exp[sample]
        mean_logit = saved.mean_logit[sample]
        common_factor = barrier_scale - scratch.grad_log_prob[sample]
        for start in range(0, len(logits), SIMD_WIDTH):
            factors = (masked_load(logits, start) - mean_logit) * entropy_scale + common_factor
            probs = masked_load(grad_logits, start) * inverse_sum_exp
            masked_store(grad_logits, start, probs * factors)

    # The one-hot term has a loop of its own, because reading one float of a vector that was just stored is slow.
    for sample in range(len(rows)):
        action = int(row_slice(loss.rollout.actions, rows[sample], slot_index, 1)[0])
        grad_action_logit = flat_slice(grad_policy, slot.start + sample * stride + action, 1)
        grad_action_logit[0] += scratch.grad_log_prob[sample]


@fastmath
def subtract_uniform(loss: PPOLoss, rows: Int64Array, slot_index: int, grad_policy: Float32Array) -> None:
    """Finish the log barrier's gradient at a categorical slot, where uniform is 1 / the number of legal options."""
    slot = loss.slots[slot_index]
    barrier_scale = loss.barrier_coef / loss.minibatch_size
    for sample in range(len(rows)):
        mask = row_slice(loss.rollout.masks, rows[sample], slot.start, slot.width)
        grad_logits = flat_slice(grad_policy, slot.start + sample * loss.policy.stride, slot.width)
        counts = splat(0)
        for start in range(0, len(mask), SIMD_WIDTH):
            counts += where(masked_load(mask, start), 1, 0)
        num_legal = reduce_sum(counts)
        for start in range(0, len(mask), SIMD_WIDTH):
            grads = masked_load(grad_logits, start) - where(masked_load(mask, start), barrier_scale / num_legal, 0)
            masked_store(grad_logits, start, where(num_legal > 1, grads, 0))  # a forced option keeps no rounding error


@fastmath
def is_narrow(loss: PPOLoss, slot_index: int) -> bool:
    """Return whether a slot has so few options that each lane of a vector should be a sample, and not an option."""
    slot = loss.slots[slot_index]
    needs_rows = loss.dueling.width > 0  # the dueling head reads each sample's probabilities as a row
    return slot.real_index < 0 and slot.width <= MAX_NARROW_WIDTH and not needs_rows


@fastmath
def narrow_forward(loss: PPOLoss, worker: int, rows: Int64Array, slot_index: int, policy: Float32Array) -> None:
    """Do what `categorical_forward` does, for 16 samples at a time."""
    slot = loss.slots[slot_index]
    scratch = loss.scratch[worker]
    saved = loss.saved_softmax[worker, slot_index]
    gather_options(
        flat_slice(saved.shifted, 0, 0), policy, loss.policy.stride, loss.rollout.masks, rows, slot.start, slot.width
    )
    for sample in range(len(rows)):
        saved.action[sample] = row_slice(loss.rollout.actions, rows[sample], slot_index, 1)[0]

    for start in range(0, len(rows), SIMD_WIDTH):
        shifted = flat_slice(saved.shifted, start, 0)
        sums, sums_exp_shifted = softmax_by_lane(shifted, flat_slice(saved.exp_shifted, start, 0), slot.width)
        action_logit = splat(0)
        for option in range(slot.width):
            action_logit = where(load(saved.action, start) - option, action_logit, load(shifted, option * BATCH_SIZE))
        log_sums = log(sums)
        inverse_sums = 1 / sums
        mean_shifted = sums_exp_shifted * inverse_sums
        store(scratch.log_prob, start, load(scratch.log_prob, start) + (action_logit - log_sums))
        store(scratch.entropy, start, load(scratch.entropy, start) + (log_sums - mean_shifted))
        store(saved.inverse_sum_exp, start, inverse_sums)
        store(saved.mean_logit, start, mean_shifted)


@fastmath
def narrow_backward(loss: PPOLoss, worker: int, count: int, slot_index: int, grad_policy: Float32Array) -> None:
    """Do what `categorical_backward` does, for 16 samples at a time."""
    slot = loss.slots[slot_index]
    saved = loss.saved_softmax[worker, slot_index]
    stride = loss.policy.stride
    entropy_scale = loss.ent_coef / loss.minibatch_size
    barrier_scale = loss.barrier_coef / loss.minibatch_size
    for option in range(slot.width):
        shifted = flat_slice(saved.shifted, option * BATCH_SIZE, count)
        grad_logits = flat_slice(saved.exp_shifted, option * BATCH_SIZE, count)
        for start in range(0, count, SIMD_WIDTH):
            grad_log_prob = load(loss.scratch[worker].grad_log_prob, start)
            probs = load(grad_logits, start) * load(saved.inverse_sum_exp, start)
            centered = where(probs, load(shifted, start) - load(saved.mean_logit, start), 0)
            one_hot_term = where(load(saved.action, start) - option, 0, grad_log_prob)
            factors = centered * entropy_scale + (barrier_scale - grad_log_prob)
            store(grad_logits, start, probs * factors + one_hot_term)
        out = flat_slice(grad_policy, slot.start + option, 0)
        for sample in range(len(grad_logits)):
            flat_slice(out, sample * stride, 1)[0] = grad_logits[sample]


@fastmath
def gaussian_forward(
    loss: PPOLoss, worker: int, rows: Int64Array, slot_index: int, policy: Float32Array, log_stds: Float32Array
) -> None:
    """Add a Gaussian slot's log-probability and entropy to those of each sample whose mask says that it is used.

    z        = (action - mean) / exp(log_std)
    log_prob = -0.5 * z**2 - log_std - 0.5 * log(2 pi)
    entropy  = log_std + 0.5 * log(2 pi) + 0.5
    """
    rollout = loss.rollout
    slot = loss.slots[slot_index]
    scratch = loss.scratch[worker]
    stride = loss.policy.stride
    log_std = log_stds[slot.real_index]
    for sample in range(len(rows)):
        if rollout.masks[rows[sample], slot.start]:
            mean = flat_slice(policy, slot.start + sample * stride, 1)[0]
            scratch.log_prob[sample] += gaussian_log_prob(rollout.actions[rows[sample], slot_index], mean, log_std)
            scratch.entropy[sample] += log_std + HALF_LOG_2PI + 0.5


@fastmath
def gaussian_backward(
    loss: PPOLoss,
    worker: int,
    rows: Int64Array,
    slot_index: int,
    policy: Float32Array,
    grad_policy: Float32Array,
    log_stds: Float32Array,
    grad_log_std: Float32Array,
) -> None:
    """Write the gradient of the loss at a Gaussian slot's mean, and add that of log_std.

    grad_mean    = grad_log_prob * z / exp(log_std) + barrier_coef / B * 2 * tanh(mean)
    grad_log_std = the sum over the samples of grad_log_prob * (z**2 - 1) - ent_coef / B
    """
    rollout = loss.rollout
    slot = loss.slots[slot_index]
    scratch = loss.scratch[worker]
    stride = loss.policy.stride
    entropy_scale = loss.ent_coef / loss.minibatch_size
    barrier_scale = loss.barrier_coef / loss.minibatch_size
    inverse_std = math.exp(-log_stds[slot.real_index])

    total = 0.0
    for sample in range(len(rows)):
        grad_log_prob = scratch.grad_log_prob[sample]
        grad_mean = flat_slice(grad_policy, slot.start + sample * stride, 1)
        grad_mean[0] = 0.0
        if rollout.masks[rows[sample], slot.start]:
            mean = flat_slice(policy, slot.start + sample * stride, 1)[0]
            z = (rollout.actions[rows[sample], slot_index] - mean) * inverse_std
            grad_mean[0] = grad_log_prob * z * inverse_std
            if barrier_scale > 0:
                grad_mean[0] += barrier_scale * 2 * math.tanh(mean)
            total += grad_log_prob * (z * z - 1) - entropy_scale
    grad_log_std[slot.real_index] += total
