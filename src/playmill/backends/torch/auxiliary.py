"""Auxiliary tasks: supervised heads on the policy's last hidden layer, with their targets, losses and metrics.

A head with no classes regresses the symlog of a number, sign(x) log(1 + |x|), so that the number's scale does not
matter. A head with two classes has one logit, and a head with more has a logit for each. A target of NaN is unknown.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from playmill.backends.learner import Rollout
from playmill.backends.torch.devices import DeviceTransfer
from playmill.kit.game import CUTOFF, ONGOING
from playmill.nn.fields import DEATH, AuxiliaryHead
from playmill.utils.array_types import Float32Array, Int64Array
from playmill.utils.distributed import ProcessGroup


class AuxiliaryLoss:
    """The loss of all auxiliary heads on one rollout."""

    def __init__(self, heads: Sequence[AuxiliaryHead], rollout: Rollout, transfer: DeviceTransfer) -> None:
        self._heads = heads
        self._targets = auxiliary_targets(rollout, heads)  # (rows, heads)
        self._device_targets = transfer.to_device(self._targets)
        self._logged_sums = torch.zeros(2, len(heads), device=transfer.device)  # of losses, and of known targets
        self.rows_trained_on = 0  # the learner adds each minibatch's number of rows

    def count_known(self, rows: Int64Array) -> Int64Array:
        """Return for each head how many of these rows have a known target."""
        counts: Int64Array = (~np.isnan(self._targets[rows])).sum(axis=0)
        return counts

    def sum_losses(self, outputs: Tensor, rows: Tensor, is_valid: Tensor) -> Tensor:
        """Return each head's loss, summed over the valid rows, as (heads,). `outputs` has the heads side by side."""
        targets = torch.where(is_valid[:, None], self._device_targets[rows], torch.nan)
        per_head = zip(self._heads, _split_outputs(self._heads, outputs), targets.T, strict=True)
        sums = torch.stack([_head_loss(head, output, target).sum() for head, output, target in per_head])
        # The metrics come from the first half of the first epoch, before the network can have memorised the rollout.
        if self.rows_trained_on < len(self._targets) // 2:
            self._logged_sums += torch.stack([sums.detach(), (~targets.isnan()).sum(dim=0)])
        return sums

    def metrics(self, group: ProcessGroup) -> dict[str, float]:
        """Return each head's mean loss over all ranks, and that of the best constant prediction as a baseline."""
        metrics = {}
        for head, targets, sums in zip(self._heads, self._targets.T, self._logged_sums.T.tolist(), strict=True):
            total, count = group.all_reduce_scalars(*sums)
            if count:
                metrics[f"auxiliary/{head.name}_loss"] = total / count
                metrics[f"auxiliary/{head.name}_constant_loss"] = _constant_loss(head, targets, group)
        return metrics


def auxiliary_targets(rollout: Rollout, heads: Sequence[AuxiliaryHead]) -> Float32Array:
    """Return the heads' targets, (rows, heads). A class outside a head's range is unknown."""
    targets = np.empty((len(rollout.live), len(heads)), np.float32)
    for index, head in enumerate(heads):
        if head.column is None:
            died, steps_to_goal = _episode_endings(rollout)
            raw = died if head.name == DEATH else steps_to_goal
        else:
            raw = rollout.observations[:, head.column]
        if head.classes:
            targets[:, index] = np.where((raw >= 0) & (raw < head.classes), np.floor(raw), np.nan)
        else:
            targets[:, index] = np.sign(raw) * np.log1p(abs(raw))
    targets[~rollout.live] = np.nan
    return targets


def auxiliary_predictions(heads: Sequence[AuxiliaryHead], outputs: Tensor) -> dict[str, Tensor]:
    """Return what each head predicts, by name: class probabilities, the probability of an event, or a number."""
    predictions = {}
    for head, output in zip(heads, _split_outputs(heads, outputs), strict=True):
        if head.classes > 2:
            predictions[head.name] = output.softmax(dim=1)
        elif head.classes:
            predictions[head.name] = output[:, 0].sigmoid()
        else:
            predictions[head.name] = output[:, 0].sign() * output[:, 0].abs().expm1()
    return predictions


def _episode_endings(rollout: Rollout) -> tuple[Float32Array, Float32Array]:
    """Return for each row whether its episode terminates without success, and the number of steps until it succeeds.

    Both are NaN if the episode outlasts the rollout, and the second also if the episode does not succeed.
    """
    shape = (rollout.num_steps, rollout.num_envs)
    outcomes = rollout.outcomes.reshape(shape)
    successes = rollout.successes.reshape(shape)
    ended = (outcomes != ONGOING) | ~rollout.live.reshape(shape)
    died = np.full((rollout.num_steps + 1, rollout.num_envs), np.nan, np.float32)
    steps_to_goal = died.copy()
    for step in reversed(range(rollout.num_steps)):
        # CUTOFF is truncation, which is not a death.
        died[step] = np.where(ended[step], (outcomes[step] != CUTOFF) & ~successes[step], died[step + 1])
        steps_to_goal[step] = np.where(ended[step], np.where(successes[step], 1, np.nan), steps_to_goal[step + 1] + 1)
    return died[:-1].ravel(), steps_to_goal[:-1].ravel()


def _split_outputs(heads: Sequence[AuxiliaryHead], outputs: Tensor) -> Sequence[Tensor]:
    return torch.split(outputs, [head.outputs for head in heads], dim=1)


def _head_loss(head: AuxiliaryHead, output: Tensor, target: Tensor) -> Tensor:
    """Return one head's loss for each sample, (batch,), which is zero where the target is unknown."""
    is_known = ~target.isnan()
    target = target.nan_to_num()
    if head.classes > 2:
        loss = -output.log_softmax(dim=1).gather(1, target.long()[:, None])[:, 0]  # cross-entropy
    elif head.classes:
        loss = functional.binary_cross_entropy_with_logits(output[:, 0], target, reduction="none")
    else:
        loss = (output[:, 0] - target) ** 2
    return is_known * loss


def _constant_loss(head: AuxiliaryHead, targets: Float32Array, group: ProcessGroup) -> float:
    """Return the mean loss of the best constant prediction: the variance or the entropy of all ranks' known targets."""
    known = targets[~np.isnan(targets)]
    if not head.classes:
        moments = (known.mean(), known.var()) if len(known) else (0.0, 0.0)
        _, _, variance = group.pool_moments(len(known), *moments)
        return float(variance)
    counts = np.bincount(known.astype(np.int64), minlength=head.classes).astype(np.float64)
    group.all_reduce(counts)
    probs = counts[counts > 0] / counts.sum()
    return float(-(probs * np.log(probs)).sum())
