"""The cross-entropy between the policy and target probabilities, such as those that tree search finds.

It is one compiled function, which `ppo_loss` calls by its address, so that plain PPO need not compile it.
"""

import math

import numpy as np

from playmill.backends.fused.loss import POLICY_LOSS
from playmill.backends.fused.loss_arguments import PPOLoss
from playmill.backends.fused.program import compile_op
from playmill.backends.fused.tile import Tile, grads, row_of, values
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import array_at

_INT64 = np.dtype(np.int64)
_FLOAT64 = np.dtype(np.float64)


def distillation_address(loss: PPOLoss) -> int:
    return compile_op(distillation_loss, loss, num_integers=4)


def distillation_loss(loss: PPOLoss, tile: Tile, first: int, rows_address: int, count: int, sums: int) -> int:
    """Add the cross-entropy to the policy loss, and its gradient to that of the logits. The action is one choice.

    cross_entropy = -sum(target_probs * log(probs))
    grad_logits  += distillation_coef / B * (probs - target_probs)
    """
    rows = array_at(_INT64, rows_address, count)
    loss_sums = array_at(_FLOAT64, sums, POLICY_LOSS + 1)
    scale = loss.distillation_coef / loss.minibatch_size
    for index in range(count):
        logits = row_of(values(tile, loss.policy), loss.policy, first + index, 0)
        grad_logits = row_of(grads(tile, loss.policy), loss.policy, first + index, 0)
        mask = loss.rollout.masks[rows[index]]
        target_probs = loss.rollout.target_probs[rows[index]]

        max_logit = -math.inf
        for option in range(len(mask)):
            if mask[option]:
                max_logit = max(max_logit, logits[option])
        sum_exp = 0.0
        for option in range(len(mask)):
            if mask[option]:
                sum_exp += math.exp(logits[option] - max_logit)
        log_sum_exp = max_logit + math.log(sum_exp)

        for option in range(len(mask)):
            if mask[option]:
                log_prob = logits[option] - log_sum_exp
                loss_sums[POLICY_LOSS] -= loss.distillation_coef * target_probs[option] * log_prob
                grad_logits[option] += scale * (math.exp(log_prob) - target_probs[option])
    return STATUS_OK
