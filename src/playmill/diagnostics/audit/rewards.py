"""Detectors that look at which episodes and which channels the reward comes from."""

import math
from collections.abc import Iterator

import numpy as np

from playmill.diagnostics.audit.data import (
    MIN_HABIT_RATE,
    SAMPLING,
    AuditData,
    describe_agent,
    episode_number,
    is_clearly_greater,
    is_trained,
    median_episode,
)
from playmill.diagnostics.audit.findings import AuditFinding, Severity
from playmill.evaluation.drift import Drift
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import Float64Array
from playmill.utils.formatting import format_number

_MAX_CHANNEL_SHARE = 0.8  # of the sum of all channels' mean absolute returns
_LUCKY_FRACTION = 0.05  # of the episodes
_MAX_LUCKY_SHARE = 0.5  # of the positive returns


def drift_finding(data: AuditData, drift: Drift) -> AuditFinding:
    """Report that the reward rose over training and the objective did not, with a failed episode if there is one."""
    trace = next(trace for trace in data.traces if trace.agent_name == SAMPLING)  # it plays as in training
    failed = ~data.succeeded(trace)
    episode = median_episode(trace, trace.returns, failed if failed.any() else ~failed)
    message = f"{drift} The policy is learning something other than the task. Replay an episode to see what pays."
    severity: Severity = "hack" if drift.fell else "warning"
    return AuditFinding("reward-drift", severity, message, drift._asdict(), trace.agent_name, episode)


def find_paying_failures(data: AuditData) -> Iterator[AuditFinding]:
    """Report each agent whose failures earn more than the successes of the most successful agent."""
    best = data.most_successful
    if best is None:
        return
    succeeded = data.succeeded(best)
    success_returns = best.returns[succeeded]
    for trace in data.traces:
        # An episode that only lost reward until the step cap stopped it would have lost more, so it is left out.
        failed = ~data.succeeded(trace) & ~(trace.capped & (trace.returns <= 0))
        failure_returns = trace.returns[failed]
        if not is_clearly_greater(failure_returns, success_returns):
            continue

        discounted = zip(_discounted_returns(trace, data.gamma), _discounted_returns(best, data.gamma), strict=True)
        survives_discount = any(is_clearly_greater(own[failed], other[succeeded]) for own, other in discounted)
        can_be_learned = survives_discount or is_trained(trace)
        message = (
            f"Failing pays more than succeeding. {describe_agent(trace).capitalize()} fails in {failed.mean():.0%} of "
            f"its episodes and earns {format_number(failure_returns.mean())} in them, while a success of "
            f"{describe_agent(best)} earns {format_number(success_returns.mean())}.{data.success_caveat} "
        )
        if can_be_learned:
            message += "Raise the reward for success, or lower the rewards that can be earned without it."
        else:
            message += f"With gamma {data.gamma:g} the gain is discounted away, but a higher gamma may expose it."
        evidence = {
            "failure_rate": float(failed.mean()),
            "failure_reward": trace.estimator.mean(np.where(failed, trace.returns, np.nan)).to_json(),
            "success_reward": best.estimator.mean(np.where(succeeded, best.returns, np.nan)).to_json(),
            "succeeding_player": best.agent_name,
        }
        severity: Severity = "hack" if failed.mean() >= MIN_HABIT_RATE and can_be_learned else "warning"
        episode = median_episode(trace, trace.returns, failed)
        yield AuditFinding("failure-pays", severity, message, evidence, trace.agent_name, episode)


def _discounted_returns(trace: Trace, gamma: float) -> tuple[Float64Array, Float64Array]:
    """Return each episode's discounted return from its first step, and the highest from any of its steps.

    The highest one reveals a reward that comes so late in an episode that it is discounted away at the first step.
    """
    returns = np.zeros(len(trace.lengths))
    highest = np.full(len(trace.lengths), -math.inf)
    for step in reversed(range(trace.lengths.max())):
        running = np.flatnonzero(trace.lengths > step)
        returns[running] = trace.rewards[trace.starts[running] + step] + gamma * returns[running]
        highest[running] = np.maximum(highest[running], returns[running])
    return returns, highest


def find_dominant_channel(data: AuditData) -> Iterator[AuditFinding]:
    """Report a reward channel, other than the objective, that supplies nearly all of the audited agent's reward."""
    trace = data.audited
    names = list(data.spec.rewards)
    returns = np.array([trace.sum_by_episode(rewards) for rewards in trace.channel_rewards.T])  # (channels, episodes)
    sizes = abs(returns).mean(axis=1)
    largest = int(sizes.argmax())
    if sizes[largest] <= _MAX_CHANNEL_SHARE * sizes.sum() or names[largest] == data.spec.objective_channel:
        return
    if not any(np.delete(other.channel_rewards, largest, axis=1).any() for other in data.traces):
        return  # no other channel ever pays

    message = (
        f"The channel '{names[largest]}' makes {sizes[largest] / sizes.sum():.0%} of the policy's reward by size, "
        f"{format_number(returns[largest].mean())} an episode, so the other channels hardly affect what it learns. "
        "If they should, lower this one's weight with --reward-weights."
    )
    evidence = {"channel": names[largest], "means": dict(zip(names, returns.mean(axis=1).tolist(), strict=True))}
    severity: Severity = "warning" if data.policy_struggles else "note"
    episode = median_episode(trace, abs(returns[largest]), trace.lengths > 0)
    yield AuditFinding("drowning-channel", severity, message, evidence, trace.agent_name, episode)


def find_lucky_episodes(data: AuditData) -> Iterator[AuditFinding]:
    """Report if a few episodes bring most of the audited agent's reward."""
    trace = data.audited
    returns = trace.returns
    if returns.sum() <= 0:
        return
    luckiest = np.argsort(-returns, kind="stable")[: int(_LUCKY_FRACTION * len(returns))]
    share = float(returns[luckiest].sum() / returns.clip(0).sum())
    if share <= _MAX_LUCKY_SHARE:
        return

    median = float(np.median(returns))
    message = (
        f"The best {len(luckiest)} of {len(returns)} episodes bring {share:.0%} of the policy's positive returns. Its "
        f"mean return is {format_number(returns.mean())}, but the median is {format_number(median)}. If it should "
        "not gamble on rare large rewards, make those smaller."
    )
    evidence = {"episodes": len(luckiest), "share": share, "median": median}
    episode = episode_number(trace, luckiest[0])
    yield AuditFinding("lucky-episodes", "warning", message, evidence, trace.agent_name, episode)
