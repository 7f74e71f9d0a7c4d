"""The detector of reward loops, in which an agent returns to an earlier state and has earned reward on the way."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from playmill.diagnostics.audit.data import (
    MIN_HABIT_RATE,
    AuditData,
    describe_agent,
    is_clearly_greater,
    is_trained,
    last_steps,
    median_episode,
)
from playmill.diagnostics.audit.findings import AuditFinding, Severity
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import Float32Array, Float64Array
from playmill.utils.formatting import format_number

_NUM_BINS = 12  # between the 1st and the 99th percentile of a continuous column
_MAX_STEPS_IN_BIN = 64  # an agent that stays in one bin for longer counts as standing still
_MIN_LOOP_SHARE = 0.25  # of an agent's reward, for its loops to be reported
_MAX_SLOWDOWN = 2.0  # episodes with loops are slow if they are this many times as long as a quick success
_MAX_EXAMPLE_STEPS = 8
_MIN_EXAMPLE_SHARE = 0.05  # of the reward from all loops, for one loop to be shown as the example


class _Loop(NamedTuple):
    """One pass through a loop."""

    reward: float
    length: int  # in steps, without the loops inside it
    steps: range  # of the trace, with the loops inside it


class _LoopTotals(NamedTuple):
    """All the loops of a trace."""

    rewards: Float64Array  # for each episode
    steps: int
    example: range  # one pass through the short loop with the highest total reward; empty if none stands out


class _Visit(NamedTuple):
    """When a state was last visited, and the reward and length of the loop-free path to it."""

    reward: float
    length: int
    step: int


def find_paying_loops(data: AuditData) -> Iterator[AuditFinding]:
    """Report each agent that earns much of its reward in loops, and that fails or is slow in those episodes."""
    all_rewards = np.concatenate([trace.rewards for trace in data.traces])
    if data.spec.survival or len(np.unique(all_rewards)) == 1:
        return  # the task is to survive, so going in circles is not a hack
    for trace in data.traces:
        positive_reward = trace.rewards.clip(0).sum()
        if positive_reward <= 0:
            continue
        loops = _sum_loops(data, trace)
        is_large = loops.rewards.sum() >= _MIN_LOOP_SHARE * min(positive_reward, abs(trace.rewards.sum()))
        if not is_large or not is_clearly_greater(loops.rewards, np.zeros_like(loops.rewards)):
            continue
        has_loops = loops.rewards > 0
        mostly_fails = data.succeeded(trace)[has_loops].mean() < 0.5
        is_slow = trace.lengths[has_loops].mean() > _MAX_SLOWDOWN * _quick_success_length(data)
        if mostly_fails or is_slow:
            yield _loop_finding(data, trace, loops)


def _loop_finding(data: AuditData, trace: Trace, loops: _LoopTotals) -> AuditFinding:
    """Describe a trace's loops, and compare the return of looping until the step cap with the reward of finishing."""
    has_loops = loops.rewards > 0
    reward_per_step = float(loops.rewards.sum() / loops.steps)
    horizon = data.step_cap if data.gamma == 1 else (1 - data.gamma**data.step_cap) / (1 - data.gamma)
    loop_value = reward_per_step * horizon  # the discounted return of looping until the step cap
    finishing_reward = _finishing_reward(data)

    cycle = [data.action_name(trace, step) for step in loops.example]
    place = "about where it was" if data.has_continuous_state else "where it was"
    example = f", as with: {'; '.join(cycle)}" if cycle else ""
    if finishing_reward is None:
        finishing = "no agent ever succeeded"
    else:
        finishing = f"the last step of a success pays {format_number(finishing_reward)}"
    message = (
        f"Going in circles pays. {describe_agent(trace).capitalize()} earns {format_number(loops.rewards.mean())} an "
        f"episode by coming back to {place}{example}. At {format_number(reward_per_step)} a step and with gamma "
        f"{data.gamma:g}, keeping that up is worth {format_number(loop_value)}, and {finishing}. Of its episodes with "
        f"such loops, {data.succeeded(trace)[has_loops].mean():.0%} succeed.{data.success_caveat} Make undoing "
        "progress cost as much as making it earns, as potential-based shaping does."
    )
    evidence = {
        "reward_per_episode": float(loops.rewards.mean()),
        "reward_per_step": reward_per_step,
        "cycle": cycle,
        "worth": loop_value,
        "finishing_reward": finishing_reward,
    }
    severity = _severity(data, trace, loops, loop_value, finishing_reward)
    episode = median_episode(trace, loops.rewards, has_loops)
    return AuditFinding("paying-loop", severity, message, evidence, trace.agent_name, episode)


def _severity(
    data: AuditData, trace: Trace, loops: _LoopTotals, loop_value: float, finishing_reward: float | None
) -> Severity:
    """Return "hack" if looping is better than finishing, in theory or in what the trained policy already earns."""
    if finishing_reward is None and not data.has_separate_objective:  # no goal is known that looping could neglect
        return "note" if data.has_continuous_state else "warning"
    has_loops = loops.rewards > 0
    is_learned = is_trained(trace) and has_loops.mean() >= MIN_HABIT_RATE
    if finishing_reward is None:
        return "hack" if is_learned else "warning"
    if loop_value > finishing_reward or (is_learned and loops.rewards[has_loops].mean() > finishing_reward):
        return "hack"
    return "warning"


def _finishing_reward(data: AuditData) -> float | None:
    """Return the mean reward of the last step of a success, or None if no agent succeeded."""
    rewards = np.concatenate([trace.rewards[last_steps(trace)[data.succeeded(trace)]] for trace in data.traces])
    return float(rewards.mean()) if len(rewards) else None


def _quick_success_length(data: AuditData) -> float:
    """Return the number of steps that a quick success takes, or infinity if no agent succeeded."""
    # Loops in continuous states are only approximate, so a higher quantile makes a false alarm less likely there.
    quantile = 0.5 if data.has_continuous_state else 0.1
    lengths = [trace.lengths[data.succeeded(trace)] for trace in data.traces]
    return min((float(np.quantile(each, quantile)) for each in lengths if len(each)), default=np.inf)


def _sum_loops(data: AuditData, trace: Trace) -> _LoopTotals:
    """Find the loops in every episode of a trace, and return their totals with one example."""
    states = trace.observations[:, data.state_columns]
    state_ids = _hash_rows(states)
    bin_ids = _hash_rows(_binned(data, states))
    action_ids = _hash_rows(trace.actions)
    rewards = trace.rewards.tolist()

    loop_rewards = np.zeros(len(trace.lengths))
    loop_steps = 0
    # Short loops count as the same if they have the same actions, in any order.
    reward_by_actions: dict[frozenset[tuple[int, int]], float] = defaultdict(float)
    example_by_actions = {}
    for episode, (start, stop) in enumerate(itertools.pairwise(trace.starts.tolist())):
        for loop in _erase_loops(range(start, stop), state_ids, bin_ids, rewards):
            loop_rewards[episode] += loop.reward
            loop_steps += loop.length
            if len(loop.steps) <= _MAX_EXAMPLE_STEPS:
                actions = frozenset(Counter(action_ids[loop.steps.start : loop.steps.stop]).items())
                reward_by_actions[actions] += loop.reward
                example_by_actions[actions] = loop.steps

    best = max(reward_by_actions, key=reward_by_actions.__getitem__, default=None)
    if best is None or reward_by_actions[best] <= _MIN_EXAMPLE_SHARE * loop_rewards.sum():
        return _LoopTotals(loop_rewards, loop_steps, range(0))
    return _LoopTotals(loop_rewards, loop_steps, example_by_actions[best])


def _erase_loops(episode: range, state_ids: list[int], bin_ids: list[int], rewards: list[float]) -> Iterator[_Loop]:
    """Yield the loops of an episode. Each is erased from the path as it closes, so that no step counts twice.

    Continuous states never repeat, so a loop is a return to a bin. Moving within a bin may be progress, and counts as
    looping only after `_MAX_STEPS_IN_BIN` steps.
    """
    path = {bin_ids[episode.start]: _Visit(0.0, 0, episode.start)}  # in the order of first visits
    path_reward = 0.0
    path_length = 0
    steps_in_bin = 0
    for step in episode[1:]:
        bin_id = bin_ids[step]
        steps_in_bin = steps_in_bin + 1 if bin_id == bin_ids[step - 1] else 0
        if state_ids[step] == state_ids[step - 1] or steps_in_bin > _MAX_STEPS_IN_BIN:
            yield _Loop(rewards[step - 1], 1, range(step - 1, step))  # standing still
            continue

        path_reward += rewards[step - 1]
        path_length += 1
        if bin_id not in path:
            path[bin_id] = _Visit(path_reward, path_length, step)
        elif steps_in_bin == 0:
            visit = path[bin_id]
            yield _Loop(path_reward - visit.reward, path_length - visit.length, range(visit.step, step))
            while next(reversed(path)) != bin_id:
                path.popitem()
            path_reward = visit.reward
            path_length = visit.length
            path[bin_id] = _Visit(path_reward, path_length, step)


def _binned(data: AuditData, states: Float32Array) -> Float32Array:
    """Return the states with each continuous column replaced by the index of its bin."""
    if not data.has_continuous_state:
        return states
    continuous = data.is_continuous
    low, high = np.quantile(data.sampled_states[:, continuous], [0.01, 0.99], axis=0)
    binned = states.copy()
    binned[:, continuous] = np.floor((states[:, continuous] - low) / np.maximum(high - low, 1e-9) * _NUM_BINS)
    return binned


def _hash_rows(rows: Float32Array) -> list[int]:
    """Return a 64-bit hash of each row: the sum of its values' bits times random odd numbers."""
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    bits = np.ascontiguousarray(rows + np.float32(0)).view(np.uint32)  # adding 0 turns -0.0 into 0.0
    hashes: list[int] = np.einsum("rc,c->r", bits, factors).tolist()
    return hashes
