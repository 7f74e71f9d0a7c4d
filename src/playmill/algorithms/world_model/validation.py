"""How well a world model predicts real steps that it has not been fitted to."""

from dataclasses import replace

import numpy as np

from playmill.agents.policy_agent import PolicyAgent
from playmill.algorithms.rollouts import episode_ends
from playmill.algorithms.world_model.ensemble import WorldModel, WorldModelSampler, new_rngs
from playmill.algorithms.world_model.real_play import RealPlay
from playmill.algorithms.world_model.simulator import make_learned_simulator
from playmill.algorithms.world_model.table import columns_in
from playmill.nn.density import Target
from playmill.nn.model import Model
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

_ROWS = 2048  # that are imagined for one measurement, by repeating the real ones or drawing among them
_RETURN_STARTS = 512


def prediction_errors(
    model: WorldModel, rows: Float32Array, num_old_rows: int, threads: int, rng: np.random.Generator
) -> dict[str, float]:
    """Return the model's error in each part of the new steps, as a fraction of that of ignoring the state and action.

    The error is the squared error of the mean for a number, and the Brier score for a discrete column. Both follow from
    two independent samples X and Y, and the real value Z, where d is the squared difference or else a mismatch:

        error = E[d(X, Z)] - E[d(X, Y)] / 2

    Chance in the env is a part of this error that no model can remove. A part that has never varied is left out.
    """
    layout = model.layout
    real = rows[num_old_rows + np.resize(rng.permutation(len(rows) - num_old_rows), _ROWS)]
    sampler = WorldModelSampler(model, threads)
    samples = [real.copy(), real.copy()]
    for sample in samples:
        rngs = new_rngs(_ROWS, rng)
        sampler.sample_steps(sample, rngs)
        sampler.predict_masks(sample, rngs)
    unrelated = [rows[rng.integers(len(rows), size=_ROWS)] for _ in range(2)]

    parts = {
        "observation": columns_in(layout.next_observation),
        "reward": [layout.reward],
        "ending": [layout.terminated],
        "mask": columns_in(layout.mask),
    }
    errors = {}
    for name, columns in parts.items():
        targets = [model.columns[column] for column in columns]
        baseline = _distance(targets, *unrelated) / 2
        if baseline > 0:
            to_real = (_distance(targets, samples[0], real) + _distance(targets, samples[1], real)) / 2
            errors[f"model/{name}_error"] = max(to_real - _distance(targets, *samples) / 2, 0.0) / baseline
    return errors


def _distance(targets: list[Target], first: Float32Array, second: Float32Array) -> float:
    """Return the mean over pairs of rows of the sum of d over some columns."""
    total = 0.0
    for target in targets:
        differences = first[:, target.column].astype(np.float64) - second[:, target.column]
        if target.is_change:
            differences -= first[:, target.previous].astype(np.float64) - second[:, target.previous]
        total += float(np.mean(differences != 0 if target.options else (differences / target.std) ** 2))
    return total


def compare_returns(
    model: WorldModel, policy: Model, real_play: RealPlay, is_random: BoolArray, horizon: int, rng: np.random.Generator
) -> dict[str, float]:
    """Return the mean return over the next `horizon` steps from the latest real states: as it was, and as imagined.

    A stretch is shorter where random play, the rollout's end or a time limit cuts it off. Its length must not depend
    on what happened after its start, or lucky and unlucky stretches would not count alike.
    """
    rollout = real_play.rollout
    live = rollout.live.reshape(rollout.num_steps, -1)
    steps = np.arange(rollout.num_steps)[:, None]
    end = np.flatnonzero(live.any(axis=1))[-1] + 1
    cuts = np.where(is_random.reshape(live.shape), np.minimum(steps, end), end)
    steps_left = np.minimum.accumulate(cuts[::-1])[::-1] - steps
    ages = real_play.ages.reshape(live.shape)
    lengths = np.minimum(np.minimum(steps_left, horizon), real_play.time_limit - ages).astype(np.int64) * live
    if lengths.max() <= 0:
        return {}
    rewards = np.zeros(live.shape)
    rewards[live] = real_play.rows[-live.sum() :, model.layout.reward]
    real = _sums_from_each_step(rewards, episode_ends(rollout), lengths).ravel()

    starts = np.resize(rng.permutation(np.flatnonzero(lengths > 0)), _RETURN_STARTS)
    trusted = replace(model, max_disagreement=np.inf)  # so that no stretch is cut short
    envs = make_learned_simulator(real_play.envs.spec, trusted, len(starts), real_play.envs.threads)
    act = PolicyAgent(policy, sample=True).bind(envs)
    envs.reset(rng.bit_generator.random_raw(len(starts)))
    envs.observations[:] = rollout.observations[starts]
    envs.masks[:] = rollout.masks[starts]
    imagined = np.zeros(len(starts))
    is_going = np.ones(len(starts), np.bool_)
    for step in range(lengths.max()):
        act()
        envs.step()
        imagined += envs.rewards * (is_going & (step < lengths.ravel()[starts]))
        is_going &= ~envs.dones
    return {"model/real_return": float(real[starts].mean()), "model/imagined_return": float(imagined.mean())}


def _sums_from_each_step(rewards: Float64Array, ended: BoolArray, lengths: Int64Array) -> Float64Array:
    """Return the sum of the rewards from each step on, for its length or until its episode ends.

    All arrays have the shape (num_steps, num_envs).
    """
    sums = np.zeros(rewards.shape)
    is_going = np.ones(rewards.shape, np.bool_)
    for offset in range(lengths.max()):
        starts = slice(len(rewards) - offset)
        sums[starts] += rewards[offset:] * (is_going[starts] & (offset < lengths[starts]))
        is_going[starts] &= ~ended[offset:]
    return sums
