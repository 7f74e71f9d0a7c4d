"""What the training loop asks of a learner, and the data that they share."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from playmill.basics.aliases import Flags, Floats, Integers
from playmill.envs.batch import Batch
from playmill.kit.native.bundle import Bundle
from playmill.kit.native.memory import aligned_zeros
from playmill.policy.architecture import Weights

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-5
NORM_EPSILON = 1e-6  # added to the gradient's norm when clipping


class Rollout(Bundle):
    """One row for each sample: row `step * games + game`. Values and returns are in scaled units."""

    games: int
    steps: int
    live: Flags  # false where the row idled, and the rest of it means nothing
    observations: Floats
    masks: Flags  # as they were when sampling
    samples: Floats  # the option chosen, or the real number before it was bounded
    log_probs: Floats
    values: Floats
    rewards: Floats  # in the game's units
    endings: Integers
    successes: Flags  # where an episode ended
    final_observations: Floats  # written only where an episode was cut off
    advantages: Floats
    returns: Floats


def allocate_rollout(batch: Batch, steps: int) -> Rollout:
    board, rows = batch.board, steps * batch.count
    return Rollout(
        games=batch.count,
        steps=steps,
        live=np.ones(rows, np.bool_),
        observations=aligned_zeros((rows, board.observations.shape[1]), np.float32),
        masks=aligned_zeros((rows, board.masks.shape[1]), np.bool_),
        samples=aligned_zeros((rows, board.actions.shape[1]), np.float32),
        log_probs=aligned_zeros((rows,), np.float32),
        values=aligned_zeros((rows,), np.float32),
        rewards=aligned_zeros((rows,), np.float32),
        endings=aligned_zeros((rows,), np.int64),
        successes=aligned_zeros((rows,), np.bool_),
        final_observations=aligned_zeros((rows, board.observations.shape[1]), np.float32),
        advantages=aligned_zeros((rows,), np.float32),
        returns=aligned_zeros((rows,), np.float32),
    )


class Objective(NamedTuple):
    """loss = clipped policy loss + vf_coef × value loss − ent_coef × entropy"""

    clip_coef: float
    clip_coef_vf: float | None
    vf_coef: float
    ent_coef: float


class Losses(NamedTuple):
    """Means over a minibatch."""

    policy_loss: float
    value_loss: float
    entropy: float
    approx_kl: float  # the mean of ratio − 1 − log ratio
    clip_fraction: float


@dataclass
class AdamState:
    steps: int
    means: Weights
    squares: Weights


class Learner(Protocol):
    """Owns the weights and the optimiser. It is made for one batch and one rollout."""

    def collect(self) -> None:
        """Play the batch, sampling from the policy, until the rollout is full."""

    def values(self, observations: Floats) -> Floats:
        """The critic's estimate for each row, in scaled units."""

    def backward(self, rows: Integers, objective: Objective) -> tuple[Losses, float]:
        """Find the gradient of the loss over some rows of the rollout. Also returns the gradient's norm."""

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        """Clip the last gradient and take one step of Adam. Decay is decoupled, and only of matrices."""

    def weights(self) -> Weights: ...

    def set_weights(self, weights: Weights) -> None: ...

    def gradients(self) -> Weights:
        """The last gradient, before `step` clips it."""

    def adam_state(self) -> AdamState: ...

    def restore_adam(self, state: AdamState) -> None: ...
