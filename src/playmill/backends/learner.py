"""The `Learner` protocol, which is all that PPO knows of a backend, and the data that passes between the two."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, SupportsFloat

import numpy as np

from playmill.backends.observation_store import ObservationStore, allocate_observations
from playmill.envs.vec_env import VecEnv
from playmill.jit.bundle import Bundle
from playmill.jit.memory import aligned_zeros
from playmill.nn.weights import Weights
from playmill.utils.array_types import BoolArray, Float32Array, Int64Array

Optimizer = Literal["adam", "muon"]

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-5
NORM_EPSILON = 1e-6  # added to the gradient's norm when clipping, as PyTorch does


class Rollout(Bundle):
    """The rollout buffer. Every array has a row for each sample: row `step * num_envs + env`.

    Values, advantages and returns are in units of the reward scale. Rewards are in the game's own.
    """

    num_envs: int
    num_steps: int

    # `Learner.collect` fills in these.
    live: BoolArray  # false where the env made no step, as when it only reset; the rest of such a row is meaningless
    observations: ObservationStore  # not normalised
    masks: BoolArray  # (rows, action width): the legal options, as they were when sampling
    actions: Float32Array  # (rows, slots): an option's index, or a Gaussian's sample before scaling and squashing
    log_probs: Float32Array  # of the whole action, under the policy that collected it
    values: Float32Array
    rewards: Float32Array
    outcomes: Int64Array  # of the step: ONGOING, CUTOFF if the episode was truncated, or else how it terminated
    successes: BoolArray  # valid only where an episode ended
    final_observations: ObservationStore  # valid only where an episode was truncated

    # The algorithm fills in these.
    advantages: Float32Array
    returns: Float32Array
    target_probs: Float32Array  # (rows, action width) for distillation, and otherwise without columns

    is_cut_short: bool = False  # whether the envs' deadline ended it early, so that its last rows are idle


def allocate_rollout(envs: VecEnv, num_steps: int, with_target_probs: bool = False) -> Rollout:
    """Return an empty rollout with room for `num_steps` steps of every env."""
    rows = num_steps * envs.num_envs
    return Rollout(
        num_envs=envs.num_envs,
        num_steps=num_steps,
        live=np.ones(rows, np.bool_),
        observations=allocate_observations(envs.spec, rows),
        masks=aligned_zeros((rows, envs.masks.shape[1]), np.bool_),
        actions=aligned_zeros((rows, envs.actions.shape[1]), np.float32),
        log_probs=aligned_zeros((rows,), np.float32),
        values=aligned_zeros((rows,), np.float32),
        rewards=aligned_zeros((rows,), np.float32),
        outcomes=aligned_zeros((rows,), np.int64),
        successes=aligned_zeros((rows,), np.bool_),
        final_observations=allocate_observations(envs.spec, rows),
        advantages=aligned_zeros((rows,), np.float32),
        returns=aligned_zeros((rows,), np.float32),
        target_probs=aligned_zeros((rows, envs.masks.shape[1] if with_target_probs else 0), np.float32),
    )


class Objective(NamedTuple):
    """The coefficients of the loss, which `algorithms/ppo.py` writes out in full.

    loss = policy_loss + vf_coef * value_loss - ent_coef * entropy + barrier_coef * barrier
           + aux_coef * each auxiliary head's loss
    """

    clip_coef: float
    clip_coef_vf: float | None  # None turns value clipping off
    vf_coef: float
    ent_coef: float
    aux_coef: float = 0.0
    barrier_coef: float = 0.0
    distillation_coef: float = 0.0
    """The weight of the cross-entropy between the rollout's `target_probs` and the policy, within policy_loss."""
    is_imitation: bool = False
    """Replace the clipped surrogate by -advantage * log_prob: behaviour cloning, with the advantages as weights."""


class TorchOptions(NamedTuple):
    """The settings of the torch learner."""

    device: str = "cpu"
    precision: str = "float32"
    accumulation: int = 1  # the number of parts in which a minibatch's gradient is accumulated
    optimizer: Optimizer = "adam"


class Losses(NamedTuple):
    """Means over a minibatch. They may be tensors on a GPU, in which case `float` waits for it."""

    policy_loss: SupportsFloat
    value_loss: SupportsFloat
    entropy: SupportsFloat
    approx_kl: SupportsFloat  # the mean of ratio - 1 - log(ratio)
    clip_fraction: SupportsFloat  # the fraction of ratios that are further than `clip_coef` from 1


@dataclass
class AdamState:
    """The optimiser's state, in a form that either backend can resume from."""

    step_count: int
    exp_avg: Weights  # the moving average of each weight's gradient
    exp_avg_sq: Weights  # the moving average of its square


class Learner(Protocol):
    """A network and its optimiser, bound to one vector env and one rollout.

    It also collects the rollout, so that a backend can run the network, sample actions and step the envs in one loop.

    In each iteration PPO calls `collect`, `next_state_values` and `prepare_update`, then `backward` and `step` for
    each minibatch, and lastly `finish_update` and `metrics`.
    """

    device_description: str
    """The device and the precision, such as "cuda:0, in bfloat16". It is empty for the fused learner in float32."""

    def collect(self) -> None:
        """Fill the rollout by stepping the envs with actions sampled from the policy."""

    def rollout_values(self) -> Float32Array:
        """Return the critic's value for each row of the rollout, under the current weights."""

    def next_state_values(self, observations: Float32Array, rows: Int64Array) -> Float32Array:
        """Return the critic's values for the observations that followed the given rows of the rollout.

        A network with memory needs the rows, to continue from the memory that it had there.
        """

    def prepare_update(self, gamma: float, gae_lambda: float) -> None:
        """Get ready to train on the rollout, whose advantages and returns were just estimated with these settings."""

    def backward(self, rows: Int64Array, objective: Objective) -> tuple[Losses, SupportsFloat]:
        """Run the forward and backward pass on a minibatch, and return its losses and the gradient's norm.

        `rows` are the minibatch's indices into the rollout. For a recurrent network they have the shape (steps,
        sequences): each column is consecutive steps of one env, padded with -1.
        """

    def step(self, learning_rate: float, max_grad_norm: float, weight_decay: float) -> None:
        """Clip the gradient of the last `backward` and take one step of the optimiser. Only matrices are decayed."""

    def finish_update(self, updates_before: int) -> None:
        """Update the buffers of a user's own torch module, such as batch normalisation's statistics.

        They stay fixed during the update. The built-in networks have none, so for them this does nothing.
        """

    def metrics(self) -> dict[str, float]:
        """Return any metrics of the backend's own, such as auxiliary losses, since `prepare_update`."""

    def weights(self) -> Weights:
        """Return a copy of the weights."""

    def set_weights(self, weights: Weights) -> None:
        """Replace the weights, and leave the optimiser's state as it is."""

    def gradients(self) -> Weights:
        """Return the gradient of the last `backward`. Call it before `step`, which may clip it in place."""

    def adam_state(self) -> AdamState:
        """Return a copy of the optimiser's state."""

    def set_adam_state(self, state: AdamState) -> None:
        """Replace the optimiser's state."""
