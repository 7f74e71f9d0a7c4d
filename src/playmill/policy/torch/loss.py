"""PPO's loss, for autograd."""

from typing import NamedTuple

import torch
from torch import Tensor

from playmill.kit.actions import ActionLayout
from playmill.policy.learner import Objective


class Samples(NamedTuple):
    """Rows of a rollout. Fields are named as in `Rollout`."""

    observations: Tensor
    masks: Tensor
    samples: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor


def log_prob_and_entropy(
    layout: ActionLayout, outputs: Tensor, log_std: Tensor, masks: Tensor, samples: Tensor
) -> tuple[Tensor, Tensor]:
    """Both summed over the slots. Illegal options and unused numbers add exactly zero."""
    log_prob = entropy = outputs.new_zeros(len(outputs))
    for index, slot in enumerate(layout.slots):
        columns = slice(slot.start, slot.start + slot.width)
        scores, mask, sample = outputs[:, columns], masks[:, columns], samples[:, index : index + 1]
        if slot.real_index >= 0:
            # The density of the raw sample: squashing would add the same term to old and new.
            gaussian = torch.distributions.Normal(scores, log_std[slot.real_index].exp(), validate_args=False)
            log_prob = log_prob + (gaussian.log_prob(sample) * mask)[:, 0]  # type: ignore[no-untyped-call]
            entropy = entropy + (gaussian.entropy() * mask)[:, 0]  # type: ignore[no-untyped-call]
        else:
            log_probs = scores.masked_fill(~mask, -torch.inf).log_softmax(dim=1)
            log_prob = log_prob + log_probs.gather(1, sample.long())[:, 0]
            entropy = entropy - (log_probs.exp() * log_probs.masked_fill(~mask, 0.0)).sum(dim=1)
    return log_prob, entropy


def ppo_loss(
    batch: Samples, log_prob: Tensor, entropy: Tensor, values: Tensor, objective: Objective
) -> tuple[Tensor, Tensor]:
    """The loss, and the fields of `Losses` as one tensor."""
    log_ratio = log_prob - batch.log_probs
    ratio = log_ratio.exp()
    clipped_ratio = ratio.clamp(1 - objective.clip_coef, 1 + objective.clip_coef)
    policy_loss = torch.maximum(-batch.advantages * ratio, -batch.advantages * clipped_ratio).mean()

    squared_miss = (values - batch.returns) ** 2
    if objective.clip_coef_vf is not None:
        clipped = values.clamp(batch.values - objective.clip_coef_vf, batch.values + objective.clip_coef_vf)
        squared_miss = torch.maximum(squared_miss, (clipped - batch.returns) ** 2)
    value_loss = 0.5 * squared_miss.mean()

    mean_entropy = entropy.mean()
    approx_kl = (log_ratio.expm1() - log_ratio).mean()
    clip_fraction = ((ratio - 1).abs() > objective.clip_coef).float().mean()
    loss = policy_loss + objective.vf_coef * value_loss - objective.ent_coef * mean_entropy
    return loss, torch.stack([policy_loss, value_loss, mean_entropy, approx_kl, clip_fraction]).detach()
