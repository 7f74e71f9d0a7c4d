"""PPO's loss and its gradient at the network's outputs, derived by hand.

With each term a mean over the B samples of the minibatch:

    loss = policy_loss + vf_coef * value_loss - ent_coef * entropy + barrier_coef * barrier

An action is a row of *slots*. Each is a masked categorical or a Gaussian, and the action's log-probability and entropy
are the sums of its slots'. `ppo_loss` works on up to 64 samples, in four stages:

    1. `categorical_forward`, `gaussian_forward`    logits and means  ->  log_prob, entropy
    2. `clipped_surrogate`                          log_prob          ->  ratio, policy_loss, grad_log_prob
    3. `categorical_backward`, `gaussian_backward`  grad_log_prob     ->  grad_logits, grad_mean, grad_log_std
    4. `value_loss`                                 value             ->  value_loss, grad_value

Stages 1 and 3 are in `action_slots.py`, and `head_losses.py` adds the optional heads. `backends/torch/loss.py` is the
same loss, left to autograd.
"""

import math

from playmill.backends.fused.action_slots import (
    categorical_backward,
    categorical_forward,
    gaussian_backward,
    gaussian_forward,
    is_narrow,
    narrow_backward,
    narrow_forward,
    subtract_uniform,
)
from playmill.backends.fused.loss_arguments import PPOLoss
from playmill.backends.fused.tile import Tile, floats_at, grads, values
from playmill.backends.learner import Losses
from playmill.jit.compiler import fastmath
from playmill.jit.memory import address, call, fill_bytes, flat_slice
from playmill.jit.simd import SIMD_WIDTH, masked_load, reduce_sum, store, where
from playmill.nn.simd_math import clamp, exp, maximum
from playmill.utils.array_types import Float64Array, Int64Array

# The columns of `loss_sums`.
POLICY_LOSS = Losses._fields.index("policy_loss")
VALUE_LOSS = Losses._fields.index("value_loss")
_ENTROPY = Losses._fields.index("entropy")
_APPROX_KL = Losses._fields.index("approx_kl")
_CLIP_FRACTION = Losses._fields.index("clip_fraction")

_MAX_LOG_RATIO = 80.0  # its exponential still fits a float32


@fastmath
def ppo_loss(loss: PPOLoss, tile: Tile, worker: int, first: int, rows: Int64Array, loss_sums: Float64Array) -> None:
    """Compute the loss of a tile's samples from `first` on, and write its gradient at the heads and at log_std.

    `rows` are those samples' rows in the rollout. Their losses are added to `loss_sums`, in the order of `Losses`.
    """
    policy = flat_slice(values(tile, loss.policy), first * loss.policy.stride, 0)
    grad_policy = flat_slice(grads(tile, loss.policy), first * loss.policy.stride, 0)
    log_std = floats_at(tile.parameters, loss.log_std_start, 0)
    grad_log_std = floats_at(tile.parameter_grads, loss.log_std_start, 0)

    fill_bytes(loss.scratch[worker].log_prob, 0)
    fill_bytes(loss.scratch[worker].entropy, 0)
    for slot_index in range(len(loss.slots)):
        if is_narrow(loss, slot_index):
            narrow_forward(loss, worker, rows, slot_index, policy)
        elif loss.slots[slot_index].real_index < 0:
            categorical_forward(loss, worker, rows, slot_index, policy, grad_policy)
        else:
            gaussian_forward(loss, worker, rows, slot_index, policy, log_std)

    clipped_surrogate(loss, worker, rows, loss_sums)
    if loss.head_losses:
        call(loss.head_losses, (loss, tile, worker, first, address(rows, 0), len(rows), address(loss_sums, 0)))

    for slot_index in range(len(loss.slots)):
        if is_narrow(loss, slot_index):
            narrow_backward(loss, worker, len(rows), slot_index, grad_policy)
        elif loss.slots[slot_index].real_index < 0:
            categorical_backward(loss, worker, rows, slot_index, policy, grad_policy)
        else:
            gaussian_backward(loss, worker, rows, slot_index, policy, grad_policy, log_std, grad_log_std)
        if loss.barrier_coef > 0 and loss.slots[slot_index].real_index < 0:
            subtract_uniform(loss, rows, slot_index, grad_policy)

    if loss.distillation:
        call(loss.distillation, (loss, tile, first, address(rows, 0), len(rows), address(loss_sums, 0)))

    if loss.values.width == 1:
        value_loss(loss, tile, first, rows, loss_sums)


@fastmath
def clipped_surrogate(loss: PPOLoss, worker: int, rows: Int64Array, loss_sums: Float64Array) -> None:
    """Compute the policy loss and its gradient with respect to each sample's log-probability.

        ratio         = exp(log_prob - old_log_prob)
        unclipped     = -advantage * ratio
        clipped       = -advantage * clip(ratio, 1 - clip_coef, 1 + clip_coef)
        policy_loss   = max(unclipped, clipped)
        grad_log_prob = 0 if clipped > unclipped else unclipped / B      since d ratio / d log_prob = ratio

    Imitation's loss is -advantage * log_prob, whose gradient is the same as this one's at a ratio of 1.
    """
    scratch = loss.scratch[worker]
    count = len(rows)
    for sample in range(count):
        scratch.old_log_prob[sample] = flat_slice(loss.rollout.log_probs, rows[sample], 1)[0]
        scratch.advantage[sample] = flat_slice(loss.rollout.advantages, rows[sample], 1)[0]

    low = 1 - loss.clip_coef
    high = 1 + loss.clip_coef
    for start in range(0, count, SIMD_WIDTH):
        # Past the last sample these are zeros, which add nothing to any sum.
        log_prob = masked_load(flat_slice(scratch.log_prob, 0, count), start)
        old_log_prob = masked_load(flat_slice(scratch.old_log_prob, 0, count), start)
        entropy = masked_load(flat_slice(scratch.entropy, 0, count), start)
        negative_advantage = 0 - masked_load(flat_slice(scratch.advantage, 0, count), start)

        log_ratio = where(loss.is_imitation, 0, log_prob - old_log_prob)
        ratio = exp(clamp(log_ratio, -_MAX_LOG_RATIO, _MAX_LOG_RATIO))
        unclipped = negative_advantage * ratio
        clipped = negative_advantage * clamp(ratio, low, high)
        policy_loss = where(loss.is_imitation, negative_advantage * log_prob, maximum(unclipped, clipped))

        loss_sums[POLICY_LOSS] += reduce_sum(policy_loss)
        loss_sums[_ENTROPY] += reduce_sum(entropy)
        loss_sums[_APPROX_KL] += reduce_sum(maximum(ratio - 1 - log_ratio, 0))
        loss_sums[_CLIP_FRACTION] += reduce_sum((ratio < low) + (ratio > high))  # a comparison gives 0 or 1

        grad_log_prob = where(clipped > unclipped, 0, unclipped) * (1 / loss.minibatch_size)
        store(scratch.grad_log_prob, start, grad_log_prob)


@fastmath
def value_loss(loss: PPOLoss, tile: Tile, first: int, rows: Int64Array, loss_sums: Float64Array) -> None:
    """Compute the value loss and write its gradient at the value head.

        value_loss = 0.5 * (value - return) ** 2
        grad_value = vf_coef / B * (value - return)

    With `clip_coef_vf`, the value is also clipped to that distance from the rollout's old value. If that gives the
    larger loss, it is the one that counts, and the gradient is 0.
    """
    rollout = loss.rollout
    outputs = values(tile, loss.values)
    grad_outputs = grads(tile, loss.values)
    scale = loss.vf_coef / loss.minibatch_size
    squared_errors = 0.0
    for sample in range(len(rows)):
        offset = (first + sample) * loss.values.stride
        value = flat_slice(outputs, offset, 1)[0]
        target = flat_slice(rollout.returns, rows[sample], 1)[0]
        error = float(value - target)
        derivative = error
        if loss.clip_coef_vf < math.inf and abs(value - rollout.values[rows[sample]]) > loss.clip_coef_vf:
            old_value = rollout.values[rows[sample]]
            clipped_error = old_value + math.copysign(loss.clip_coef_vf, value - old_value) - target
            if abs(clipped_error) > abs(error):
                error = clipped_error
                derivative = 0.0
        squared_errors += error * error
        flat_slice(grad_outputs, offset, 1)[0] = scale * derivative
    loss_sums[VALUE_LOSS] += 0.5 * squared_errors
