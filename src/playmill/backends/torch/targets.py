"""What the further heads are trained towards, as functions of arrays shaped (steps, games)."""

from collections.abc import Sequence

import numpy as np

from playmill.backends.learner import Rollout
from playmill.kit.game import CUTOFF, ONGOING
from playmill.nn.fields import DEATH, AuxiliaryHead
from playmill.utils.array_types import BoolArray, Float32Array
from playmill.utils.distributed import ProcessGroup


def sampled_returns(
    rollout: Rollout,
    wobbles: Float32Array,
    last_wobbles: Float32Array,
    follows: BoolArray,
    gamma: float,
    gae_lambda: float,
) -> Float32Array:
    """A draw of each return whose mean is the λ-return (Nam and others, 2021). That mean itself has too little spread.

    Where `follows`, a return goes on with the next step's draw, and otherwise with one of the critic's quantiles there.
    A wobble is such a quantile less the value: of each row, or of what follows a row at a cut-off or the rollout's end.
    """
    shape = (rollout.num_steps, rollout.num_envs)
    returns, values, outcomes = (
        rollout.returns.reshape(shape),
        rollout.values.reshape(shape),
        rollout.outcomes.reshape(shape),
    )
    wobbles, last_wobbles, follows = wobbles.reshape(shape), last_wobbles.reshape(shape), follows.reshape(shape)
    draws = returns + np.float32(gamma) * last_wobbles * ((outcomes == CUTOFF) | (outcomes == ONGOING))
    for step in reversed(range(rollout.num_steps - 1)):
        drawn = np.where(follows[step], draws[step + 1], values[step + 1] + wobbles[step + 1])
        mean = gae_lambda * returns[step + 1] + (1 - gae_lambda) * values[step + 1]
        np.copyto(draws[step], returns[step] + gamma * (drawn - mean), where=outcomes[step] == ONGOING)
    return np.where(rollout.live, draws.ravel(), np.float32(0))


def prediction_targets(rollout: Rollout, predictions: Sequence[AuxiliaryHead]) -> Float32Array:
    """(rows, predictions), with NaN where it is not known: above all, in episodes that outlast the rollout.

    A number is learned as its signed logarithm, so that its size does not matter.
    """
    outcomes, successes, live = (
        each.reshape(rollout.num_steps, -1) for each in (rollout.outcomes, rollout.successes, rollout.live)
    )
    died, waits = np.full((2, rollout.num_steps + 1, rollout.num_envs), np.nan, np.float32)
    for step in reversed(range(rollout.num_steps)):
        ended = (outcomes[step] != ONGOING) | ~live[step]
        died[step] = np.where(ended, (outcomes[step] != CUTOFF) & ~successes[step], died[step + 1])
        waits[step] = np.where(ended, np.where(successes[step], 1, np.nan), waits[step + 1] + 1)

    targets = np.empty((len(rollout.live), len(predictions)), np.float32)
    for target, (name, classes, column) in zip(targets.T, predictions, strict=True):
        given = (died if name == DEATH else waits)[:-1].ravel() if column is None else rollout.observations[:, column]
        is_known = rollout.live & ((given >= 0) & (given < classes) | (classes == 0))
        target[:] = np.where(is_known, np.floor(given) if classes else np.sign(given) * np.log1p(abs(given)), np.nan)
    return targets


def constant_loss(prediction: AuxiliaryHead, targets: Float32Array, group: ProcessGroup) -> float:
    """The mean loss of the best constant guess, over the known targets of all ranks."""
    known = targets[~np.isnan(targets)]
    if not prediction.classes:
        return float(group.pool_moments(len(known), *((known.mean(), known.var()) if len(known) else (0.0, 0.0)))[2])
    group.all_reduce(counts := np.bincount(known.astype(np.int64), minlength=prediction.classes).astype(np.float64))
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
