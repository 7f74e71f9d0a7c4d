"""The policy's action distribution: a masked categorical for each discrete slot, and a Gaussian for each real one.

`torch.distributions` has no masks, and its argument checks wait for a GPU. Sampling is in `backends/sampler.py`.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from playmill.kit.actions import ActionLayout
from playmill.nn.distributions import HALF_LOG_2PI


class ActionEvaluation(NamedTuple):
    """The policy's scores for a batch of actions. Most are (batch,), and are sums over the action's slots."""

    log_prob: Tensor
    entropy: Tensor
    barrier: Tensor  # the mean of -log(prob) over a categorical slot's legal options, or -log(1 - tanh(mean)**2)
    dueling_advantage: Tensor | None  # the dueling head's A(s, a), if the network has that head
    option_log_probs: Tensor  # (batch, options) of the last categorical slot, with 0 for an illegal option


def evaluate_actions(
    layout: ActionLayout, policy: Tensor, log_std: Tensor, dueling: Tensor, masks: Tensor, actions: Tensor
) -> ActionEvaluation:
    """Return the log-probabilities of the actions, and the entropies of the distributions.

    Illegal options and masked continuous slots add exactly zero. The dueling advantage is centred so that its mean
    under the policy is zero, which leaves the value head to learn the state's value.

    Args:
        layout: Which columns belong to which slot.
        policy: The logits and Gaussian means, (batch, action_width).
        log_std: The log standard deviation of each continuous slot.
        dueling: The dueling head's output, (batch, action_width), or (batch, 0) if there is none.
        masks: (batch, action_width), true where an option is legal or a continuous slot is in use.
        actions: (batch, slots), as floats: an option's index, or the Gaussian sample before any squashing.
    """
    has_dueling_head = dueling.shape[1] > 0
    log_prob = entropy = barrier = advantage = policy.new_zeros(len(policy))
    legal_log_probs = policy[:, :0]
    for index, slot in enumerate(layout.slots):
        columns = slice(slot.start, slot.start + slot.width)
        mask = masks[:, columns]
        action = actions[:, index : index + 1]  # (batch, 1)
        if slot.real_index >= 0:
            # There is no correction for squashing, since it would cancel in the ratio.
            slot_log_std = log_std[int(slot.real_index)]
            z_score = (action - policy[:, columns]) * torch.exp(-slot_log_std)
            log_prob = log_prob - ((0.5 * z_score**2 + slot_log_std + HALF_LOG_2PI) * mask)[:, 0]
            entropy = entropy + ((slot_log_std + HALF_LOG_2PI + 0.5) * mask)[:, 0]
            log_cosh = torch.logaddexp(policy[:, columns], -policy[:, columns]) - math.log(2)
            barrier = barrier + (2 * log_cosh * mask)[:, 0]
            centered_action = (z_score * mask).detach()
        else:
            log_probs = policy[:, columns].masked_fill(~mask, -torch.inf).log_softmax(dim=1)
            probs = log_probs.exp()
            log_prob = log_prob + log_probs.gather(1, action.long())[:, 0]
            legal_log_probs = log_probs.masked_fill(~mask, 0.0)
            entropy = entropy - (probs * legal_log_probs).sum(dim=1)
            barrier = barrier - legal_log_probs.sum(dim=1) / mask.sum(dim=1)
            # one_hot(action) - probs
            centered_action = (-probs.detach()).scatter_add(1, action.long(), torch.ones_like(action))
        if has_dueling_head:
            advantage = advantage + (dueling[:, columns] * centered_action).sum(dim=1)
    return ActionEvaluation(log_prob, entropy, barrier, advantage if has_dueling_head else None, legal_log_probs)
