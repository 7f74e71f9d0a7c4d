"""PPO's loss, and those of the further heads, for autograd. Nothing here waits for the host."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from playmill.backends.learner import Objective
from playmill.kit.actions import ActionLayout
from playmill.nn.fields import AuxiliaryHead

_HALF_LOG_TAU = 0.5 * math.log(math.tau)


class Samples(NamedTuple):
    """Rows of a rollout. Fields are named as in `Rollout`."""

    masks: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor


class Judged(NamedTuple):
    """By sample, summed over the slots. Illegal options and unused numbers add exactly zero."""

    log_prob: Tensor
    entropy: Tensor
    advantage: Tensor  # of the action taken, by the dueling head


def judge_actions(
    layout: ActionLayout, outputs: Tensor, log_std: Tensor, advantages: Tensor, masks: Tensor, samples: Tensor
) -> Judged:
    """The dueling advantage is centred on the policy's own mean, so that the other stream stays the state's value."""
    log_prob = entropy = advantage = outputs.new_zeros(len(outputs))
    for index, slot in enumerate(layout.slots):
        columns = slice(slot.start, slot.start + slot.width)
        scores, mask, sample = outputs[:, columns], masks[:, columns], samples[:, index : index + 1]
        if slot.real_index >= 0:
            # The density of the raw sample: squashing would add the same term to old and new.
            spread = log_std[int(slot.real_index)]
            deviation = (sample - scores) * torch.exp(-spread)
            log_prob = log_prob - ((0.5 * deviation**2 + spread + _HALF_LOG_TAU) * mask)[:, 0]
            entropy = entropy + ((spread + _HALF_LOG_TAU + 0.5) * mask)[:, 0]
            taken = (deviation * mask).detach()
        else:
            log_probs = scores.masked_fill(~mask, -torch.inf).log_softmax(dim=1)
            chances = log_probs.exp()
            log_prob = log_prob + log_probs.gather(1, sample.long())[:, 0]
            entropy = entropy - (chances * log_probs.masked_fill(~mask, 0.0)).sum(dim=1)
            taken = (-chances.detach()).scatter_add(1, sample.long(), torch.ones_like(sample))
        if advantages.shape[1]:
            advantage = advantage + (advantages[:, columns] * taken).sum(dim=1)
    return Judged(log_prob, entropy, advantage)


def _misses(values: Tensor, targets: Tensor) -> Tensor:
    """Half the squared error of one value, or the pinball loss of quantiles (Dabney and others, 2018).

    Huber's smoothing would pull the quantiles towards the mean.
    """
    misses = targets[:, None] - values
    if (count := values.shape[1]) == 1:
        return 0.5 * misses[:, 0] ** 2
    levels = (torch.arange(count, device=values.device) + 0.5) / count
    return (misses * (levels - (misses < 0).float())).mean(dim=1)


def ppo_losses(
    batch: Samples, judged: Judged, values: Tensor, targets: Tensor, dueling: bool, objective: Objective
) -> Tensor:
    """(samples, fields of `Losses`). `targets` are the returns, or for quantiles a draw of each."""
    log_ratio = judged.log_prob - (judged.log_prob.detach() if objective.is_imitation else batch.log_probs)
    ratio = log_ratio.exp()
    clipped_ratio = ratio.clamp(1 - objective.clip_coef, 1 + objective.clip_coef)
    policy_loss = torch.maximum(-batch.advantages * ratio, -batch.advantages * clipped_ratio)
    if objective.is_imitation:
        policy_loss = -batch.advantages * judged.log_prob

    value_loss, value = _misses(values, targets), values.mean(dim=1)
    if objective.clip_coef_vf is not None:
        clipped = value.clamp(batch.values - objective.clip_coef_vf, batch.values + objective.clip_coef_vf)
        value_loss = torch.maximum(value_loss, _misses(values + (clipped - value)[:, None], targets))
    if dueling:  # averaged over the actions, V + A − mean(A) is V again, and A would learn nothing
        value_loss = value_loss + 0.5 * (value.detach() + judged.advantage - batch.returns) ** 2

    is_clipped = ((ratio - 1).abs() > objective.clip_coef).float()
    return torch.stack([policy_loss, value_loss, judged.entropy, log_ratio.expm1() - log_ratio, is_clipped], dim=1)


def prediction_losses(predictions: Sequence[AuxiliaryHead], outputs: Tensor, targets: Tensor) -> Iterator[Tensor]:
    """For each prediction, by sample. A target of NaN is unknown, and costs nothing."""
    scores_of = outputs.split([each.outputs for each in predictions], dim=1)
    for prediction, scores, target in zip(predictions, scores_of, targets.T, strict=True):
        known, target = ~target.isnan(), target.nan_to_num()
        if prediction.classes > 2:
            yield known * -scores.log_softmax(dim=1).gather(1, target.long()[:, None])[:, 0]
        elif prediction.classes:
            yield known * functional.binary_cross_entropy_with_logits(scores[:, 0], target, reduction="none")
        else:
            yield known * (scores[:, 0] - target) ** 2
