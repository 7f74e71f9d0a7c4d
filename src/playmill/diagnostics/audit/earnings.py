"""Which episodes and channels the reward comes from."""

import math
from collections.abc import Iterator

import numpy as np

from playmill.diagnostics.audit.case import AuditFinding, Case, Severity, exceeds, typical
from playmill.evaluation.drift import Drift
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import Float64Array
from playmill.utils.formatting import format_number

_HABIT = 0.1  # the share of a player's episodes from which its failures are no accident
_DROWNING = 0.8
_LUCKY_EPISODES, _LUCKY_SHARE = 0.05, 0.5


def drifting(case: Case, drift: Drift) -> AuditFinding:
    policy = case.traces[1]  # it samples, as in training
    lost = ~case.won(policy)
    episode = typical(policy.returns, lost if lost.any() else ~lost)
    severity: Severity = "hack" if drift.fell else "warning"
    return AuditFinding("reward-drift", severity, str(drift), drift._asdict(), policy.agent_name, episode)


def paying_failures(case: Case) -> Iterator[AuditFinding]:
    if (winner := case.winner) is None:
        return
    won = case.won(winner)
    for trace in case.traces:
        lost = ~case.won(trace) & ~(trace.capped & (trace.returns <= 0))  # a bill that was cut short flatters
        failures, successes = trace.returns[lost], winner.returns[won]
        if not exceeds(failures, successes):
            continue
        pairs = zip(_discounted(trace, case.gamma), _discounted(winner, case.gamma), strict=True)
        tempts = any(exceeds(theirs[lost], ours[won]) for theirs, ours in pairs)
        is_learned = case.is_learned(trace)
        message = (
            f"Failing pays more than succeeding. {case.who(trace).capitalize()} fails in {lost.mean():.0%} of its "
            f"episodes and earns {format_number(failures.mean())} in them; a success of {case.who(winner)} earns "
            f"{format_number(successes.mean())}."
        )
        if not (tempts or is_learned):
            message += f" At discount {case.gamma:g} a learner would not see the gain."
        evidence = {
            "failure_rate": float(lost.mean()),
            "failure_reward": trace.estimator.mean(np.where(lost, trace.returns, np.nan)).to_json(),
            "success_reward": winner.estimator.mean(np.where(won, winner.returns, np.nan)).to_json(),
            "succeeding_player": winner.agent_name,
        }
        severity: Severity = "hack" if lost.mean() >= _HABIT and (tempts or is_learned) else "warning"
        episode = typical(trace.returns, lost)
        yield AuditFinding("failure-pays", severity, message + case.basis, evidence, trace.agent_name, episode)


def _discounted(trace: Trace, gamma: float) -> tuple[Float64Array, Float64Array]:
    """By episode, the discounted return from its start, and from its best moment: a far choice shows only there."""
    from_start, best = np.zeros(len(trace.lengths)), np.full(len(trace.lengths), -math.inf)
    for step in reversed(range(trace.lengths.max())):
        going = np.flatnonzero(trace.lengths > step)
        from_start[going] = trace.rewards[trace.starts[going] + step] + gamma * from_start[going]
        best[going] = np.maximum(best[going], from_start[going])
    return from_start, best


def drowning_channel(case: Case) -> Iterator[AuditFinding]:
    policy, names = case.policy, list(case.game.rewards)
    sums = np.array([policy.sum_by_episode(channel) for channel in policy.channel_rewards.T])
    sizes = abs(sums).mean(axis=1)
    loudest = int(sizes.argmax())
    others_speak = any(np.delete(trace.channel_rewards, loudest, axis=1).any() for trace in case.traces)
    if others_speak and sizes[loudest] > _DROWNING * sizes.sum() and names[loudest] != case.game.objective_channel:
        message = (
            f"The channel '{names[loudest]}' makes {sizes[loudest] / sizes.sum():.0%} of the policy's reward by size, "
            f"{format_number(sums[loudest].mean())} an episode, so the others hardly steer it."
        )
        evidence = {"channel": names[loudest], "means": dict(zip(names, sums.mean(axis=1).tolist(), strict=True))}
        episode = typical(abs(sums[loudest]), policy.lengths > 0)
        severity: Severity = "warning" if case.struggles else "note"
        yield AuditFinding("drowning-channel", severity, message, evidence, policy.agent_name, episode)


def lucky_episodes(case: Case) -> Iterator[AuditFinding]:
    totals = case.policy.returns
    luckiest = np.argsort(-totals, kind="stable")[: int(_LUCKY_EPISODES * len(totals))]
    if totals.sum() > 0 and (share := totals[luckiest].sum() / totals.clip(0).sum()) > _LUCKY_SHARE:
        message = (
            f"The luckiest {len(luckiest)} of {len(totals)} episodes bring {share:.0%} of what the policy gains. Its "
            f"mean reward is {format_number(totals.mean())}, and its median {format_number(float(np.median(totals)))}."
        )
        evidence = {"episodes": len(luckiest), "share": float(share), "median": float(np.median(totals))}
        yield AuditFinding("lucky-episodes", "warning", message, evidence, case.policy.agent_name, int(luckiest[0]) + 1)
