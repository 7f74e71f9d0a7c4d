"""What the training loop asks of a learner, and the data that they share."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, SupportsFloat

import numpy as np

from playmill.envs.vec_env import VecEnv
from playmill.jit.bundle import Bundle
from playmill.jit.memory import aligned_zeros
from playmill.nn.architecture import Weights
from playmill.utils.array_types import BoolArray, Float32Array, Int64Array

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-5
NORM_EPSILON = 1e-6  # added to the gradient's norm when clipping


class Rollout(Bundle):
    """One row for each sample: row `step * games + game`. Values and returns are in scaled units."""

    num_envs: int
    num_steps: int
    live: BoolArray  # false where the row idled, and the rest of it means nothing
    observations: Float32Array
    masks: BoolArray  # as they were when sampling
    actions: Float32Array  # the option chosen, or the real number before it was bounded
    log_probs: Float32Array
    values: Float32Array
    rewards: Float32Array  # in the game's units
    outcomes: Int64Array
    successes: BoolArray  # where an episode ended
    final_observations: Float32Array  # written only where an episode was cut off
    advantages: Float32Array
    returns: Float32Array


def allocate_rollout(envs: VecEnv, steps: int) -> Rollout:
    rows = steps * envs.num_envs
    return Rollout(
        num_envs=envs.num_envs,
        num_steps=steps,
        live=np.ones(rows, np.bool_),
        observations=aligned_zeros((rows, envs.observations.shape[1]), np.float32),
        masks=aligned_zeros((rows, envs.masks.shape[1]), np.bool_),
        actions=aligned_zeros((rows, envs.actions.shape[1]), np.float32),
        log_probs=aligned_zeros((rows,), np.float32),
        values=aligned_zeros((rows,), np.float32),
        rewards=aligned_zeros((rows,), np.float32),
        outcomes=aligned_zeros((rows,), np.int64),
        successes=aligned_zeros((rows,), np.bool_),
        final_observations=aligned_zeros((rows, envs.observations.shape[1]), np.float32),
        advantages=aligned_zeros((rows,), np.float32),
        returns=aligned_zeros((rows,), np.float32),
    )


class Objective(NamedTuple):
    """loss = clipped policy loss + vf_coef × value loss − ent_coef × entropy + aux_coef × each prediction's loss"""

    clip_coef: float
    clip_coef_vf: float | None
    vf_coef: float
    ent_coef: float
    aux_coef: float = 0.0
    is_imitation: bool = False
    """The policy loss is then −advantage × log-probability."""


class TorchOptions(NamedTuple):
    device: str = "cpu"
    precision: str = "float32"
    accumulation: int = 1


class Losses(NamedTuple):
    """Means over a minibatch. They may still be on a GPU: `float` waits for it."""

    policy_loss: SupportsFloat
    value_loss: SupportsFloat
    entropy: SupportsFloat
    approx_kl: SupportsFloat  # the mean of ratio − 1 − log ratio
    clip_fraction: SupportsFloat


@dataclass
class AdamState:
    step_count: int
    exp_avg: Weights
    exp_avg_sq: Weights


class Learner(Protocol):
    """Owns the weights and the optimiser. It is made for one batch and one rollout."""

    device_description: str
    """The device and the precision, if there is a choice."""

    def collect(self) -> None:
        """Play the batch, sampling from the policy, until the rollout is full."""

    def rollout_values(self) -> Float32Array:
        """The critic's present estimate for each row, in scaled units."""

    def next_state_values(self, observations: Float32Array, rows: Int64Array) -> Float32Array:
        """The same for the observations that came of these rows."""

    def prepare_update(self, gamma: float, gae_lambda: float) -> None:
        """Take up the rollout's advantages and returns, which were estimated with these."""

    def backward(self, rows: Int64Array, objective: Objective) -> tuple[Losses, SupportsFloat]:
        """Find the gradient of the loss over some rows of the rollout. Also returns the gradient's norm.

        In a team, all three are those of every rank's rows together.
        For a network with memory, `rows` is a table whose columns are stretches of one game, padded with -1.
        """

    def metrics(self) -> dict[str, float]:
        """Any of its own, since `prepare`."""

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        """Clip the last gradient and take one step of Adam. Decay is decoupled, and only of matrices."""

    def finish_update(self, updates_before: int) -> None:
        """After the last step on a rollout, move what had to stand still, such as batch normalisation's statistics."""

    def weights(self) -> Weights: ...

    def set_weights(self, weights: Weights) -> None: ...

    def gradients(self) -> Weights:
        """The last gradient, before `step` clips it."""

    def adam_state(self) -> AdamState: ...

    def set_adam_state(self, state: AdamState) -> None: ...
