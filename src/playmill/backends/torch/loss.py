"""PPO's loss. `algorithms/ppo.py` gives the equations, and `backends/fused/loss.py` differentiates them by hand.

Nothing here reads a tensor's value into Python, since that would wait for a GPU.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from playmill.backends.learner import Objective
from playmill.backends.torch.distributions import ActionEvaluation


class RolloutBatch(NamedTuple):
    """Rows of a rollout. A tensor's shape is (batch,) unless another is given."""

    masks: Tensor  # (batch, action_width): true for legal options
    actions: Tensor  # (batch, slots)
    old_log_probs: Tensor
    old_values: Tensor
    advantages: Tensor
    returns: Tensor
    value_targets: Tensor  # the returns again, unless the critic learns quantiles
    target_probs: Tensor  # (batch, action_width) for distillation, and otherwise without columns
    is_valid: Tensor  # false for padding, and for a step in which the env took no action


def ppo_loss(
    batch: RolloutBatch, new: ActionEvaluation, new_values: Tensor, objective: Objective, sample_weight: float
) -> tuple[Tensor, Tensor]:
    """Return the loss to minimise, and the five terms to log, in the order of the fields of `Losses`.

    Args:
        batch: A minibatch, or a part of one.
        new: The current policy's log-probabilities of the batch's actions, and its entropies.
        new_values: The current critic's output, (batch, 1), or (batch, quantiles) if it learns quantiles.
        objective: The coefficients.
        sample_weight: 1 / the number of valid samples in the whole minibatch, so that its parts add up to a mean.
    """
    # An invalid row holds arbitrary numbers. Its ratio is set to 1, so that it cannot overflow.
    log_prob = torch.where(batch.is_valid, new.log_prob, batch.old_log_probs)
    log_ratio = log_prob - batch.old_log_probs
    ratio = log_ratio.exp()

    # Policy loss: the clipped surrogate objective, negated.
    clipped_ratio = ratio.clamp(1 - objective.clip_coef, 1 + objective.clip_coef)
    policy_loss = torch.maximum(-batch.advantages * ratio, -batch.advantages * clipped_ratio)

    # Value loss: 0.5 * (value - return) ** 2, or the same for the clipped value if that is larger.
    value_loss = _value_loss(new_values, batch.value_targets)
    value = new_values.mean(dim=1)
    if objective.clip_coef_vf is not None:
        clipped_value = value.clamp(
            batch.old_values - objective.clip_coef_vf, batch.old_values + objective.clip_coef_vf
        )
        clipped_values = new_values + (clipped_value - value)[:, None]  # as a shift, so that quantiles move together
        value_loss = torch.maximum(value_loss, _value_loss(clipped_values, batch.value_targets))

    with torch.no_grad():  # these two are only logged
        approx_kl = log_ratio.expm1() - log_ratio
        is_clipped = ((ratio - 1).abs() > objective.clip_coef).float()

    # Extras that plain PPO does not have.
    if objective.is_imitation:
        # Behaviour cloning, weighted by the advantages. There is no old policy to stay close to.
        policy_loss = -batch.advantages * log_prob
        approx_kl = is_clipped = torch.zeros_like(approx_kl)
    if objective.distillation_coef:
        cross_entropy = -(batch.target_probs * new.option_log_probs).sum(dim=1)
        policy_loss = policy_loss + objective.distillation_coef * cross_entropy
    if new.dueling_advantage is not None:
        # The dueling head needs a loss of its own, on Q = V + A: averaged over the actions, Q is just V again.
        q_value = value.detach() + new.dueling_advantage
        value_loss = value_loss + 0.5 * (q_value - batch.returns) ** 2

    # Average each term over the valid samples.
    terms = torch.stack([policy_loss, value_loss, new.entropy, approx_kl, is_clipped], dim=1)  # (batch, 5)
    means = (terms * batch.is_valid[:, None]).sum(dim=0) * sample_weight
    policy_loss, value_loss, entropy = means[:3]

    loss = policy_loss + objective.vf_coef * value_loss - objective.ent_coef * entropy
    if objective.barrier_coef:
        loss = loss + objective.barrier_coef * (new.barrier * batch.is_valid).sum() * sample_weight
    return loss, means.detach()


def _value_loss(values: Tensor, targets: Tensor) -> Tensor:
    """Return each sample's regression loss, (batch,), for the critic's output, (batch, 1 or quantiles)."""
    if values.shape[1] > 1:
        return quantile_loss(values, targets)
    return 0.5 * (targets - values[:, 0]) ** 2


def quantile_loss(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Return the pinball loss (Dabney and others, 2018) of (batch, quantiles) against (batch,), as (batch,).

    It is not the Huber version, whose smoothing would pull the quantiles towards the mean.
    """
    count = quantiles.shape[1]
    errors = targets[:, None] - quantiles
    levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
    return (errors * (levels - (errors < 0).float())).mean(dim=1)
