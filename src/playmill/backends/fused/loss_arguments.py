"""`PPOLoss`: what the functions of `loss.py`, `action_slots.py` and `head_losses.py` work on."""

import math
from typing import Annotated

import numpy as np

from playmill.backends.fused.program import Program
from playmill.backends.fused.tile import Tensor
from playmill.backends.learner import Rollout
from playmill.jit.bundle import Bundle
from playmill.jit.memory import aligned_zeros
from playmill.kit.actions import Slot
from playmill.kit.record_types import Array, Record, dtype_of, f32
from playmill.nn.distributions import (
    BATCH_SIZE,
    MAX_NARROW_WIDTH,
)
from playmill.nn.model import Model
from playmill.utils.array_types import Float32Array, Int64Array

_PerSample = Annotated[Array[f32], BATCH_SIZE]
_PerOptionAndSample = Annotated[Array[f32], MAX_NARROW_WIDTH * BATCH_SIZE]


class _Scratch(Record):
    """One thread's intermediate results, with a number for each sample."""

    log_prob: _PerSample  # of the whole action, under the current weights
    entropy: _PerSample
    old_log_prob: _PerSample  # these two are gathered from the rollout, to be read as SIMD vectors
    advantage: _PerSample
    grad_log_prob: _PerSample
    # These four hold the results of `masked_softmax` for one slot at a time. A shifted logit is logit - max_logit.
    max_logit: _PerSample
    shifted_action_logit: _PerSample
    sum_exp: _PerSample
    sum_exp_shifted: _PerSample


class _SavedSoftmax(Record):
    """What `categorical_forward` saves of one slot for `categorical_backward`."""

    inverse_sum_exp: _PerSample  # turns exp(logit - max_logit) into a probability
    mean_logit: _PerSample  # the sum of probs * logits

    # A narrow slot's logits are shifted, and have a row for each option.
    shifted: _PerOptionAndSample
    exp_shifted: _PerOptionAndSample
    action: _PerSample


class PPOLoss(Bundle):
    """The loss's inputs, coefficients and scratch memory."""

    # The heads' outputs. One that the network lacks has a width of 0.
    policy: Tensor
    values: Tensor
    dueling: Tensor
    auxiliary: Tensor
    log_std_start: int  # in the parameters

    rollout: Rollout
    slots: Array[Slot]
    scratch: Array[_Scratch]  # (threads,)
    saved_softmax: Array[_SavedSoftmax]  # (threads, slots)

    # For the optional heads.
    head_losses: int = 0  # the address of `head_losses`, or 0 in an MLP
    distillation: int = 0  # the address of `distillation_loss`, or 0 if the rollout has no target probabilities
    value_targets: Float32Array  # (rows,): for quantiles, a sampled return
    auxiliary_classes: Int64Array  # (heads,)
    auxiliary_targets: Float32Array  # (rows, heads)
    auxiliary_weights: Float32Array  # (heads,): aux_coef / the number of known targets in the minibatch

    # The learner sets these for each minibatch. See `Objective`.
    minibatch_size: int = 1  # B
    clip_coef: float = 0.0
    clip_coef_vf: float = math.inf  # infinite if the value is not clipped
    vf_coef: float = 0.0
    ent_coef: float = 0.0
    barrier_coef: float = 0.0
    distillation_coef: float = 0.0
    is_imitation: bool = False


def allocate_loss(program: Program, model: Model, log_std_start: int, rollout: Rollout) -> PPOLoss:
    threads = len(program.tiles)
    slots = model.action.slots
    classes = np.array([head.classes for head in model.fields.auxiliary_heads], np.int64)
    return PPOLoss(
        policy=program.policy,
        values=program.values,
        dueling=program.dueling,
        auxiliary=program.auxiliary,
        log_std_start=log_std_start,
        rollout=rollout,
        slots=slots,
        scratch=aligned_zeros((threads,), dtype_of(_Scratch)),  # type: ignore[arg-type]
        saved_softmax=aligned_zeros((threads, len(slots)), dtype_of(_SavedSoftmax)),  # type: ignore[arg-type]
        value_targets=rollout.returns,
        auxiliary_classes=classes,
        auxiliary_targets=np.zeros((0, len(classes)), np.float32),
        auxiliary_weights=np.zeros(len(classes), np.float32),
    )
