"""Set-ups that are never cashed in.

A set-up is an option that only flips a switch, which another option flips back as it does something else.
The switch is the option's own place in the mask, or else a number of the observation that has two values.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from playmill.diagnostics.audit.case import AuditFinding, Case, Severity, typical
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import BoolArray, Float32Array
from playmill.utils.formatting import format_number

_MAX_OPTIONS = 512
_MAX_COLUMNS = 2  # that a switch changes
_MIN_USES, _MAX_USES = 10, 2000  # looked at, for each player
_ALWAYS = 0.95
_WASTEFUL = 0.3  # of the set-ups
_HABIT = 0.1  # of the episodes

_IsArmed = Callable[[Trace], BoolArray]  # by step, before its action


class _Waste(NamedTuple):
    name: str
    made: int
    wasted: BoolArray  # by episode
    reward: float  # of the steps that set it up, summed


def unused_setups(case: Case) -> Iterator[AuditFinding]:
    for trace in case.traces:
        if trace is case.policy or case.is_learned(trace):
            yield from _unused_by(case, trace)


def _unused_by(case: Case, policy: Trace) -> Iterator[AuditFinding]:
    layout = case.game.action_layout
    wastes = [
        waste
        for index, slot in enumerate(layout.slots)
        if slot.real_index < 0 and layout.width <= _MAX_OPTIONS
        for option in np.unique(policy.actions[:, index]).astype(np.int64).tolist()
        if (waste := _waste(case, policy, index, option)) and waste.wasted.sum() >= max(_WASTEFUL * waste.made, 1)
    ]
    counts = np.array([waste.wasted for waste in wastes], np.float64).reshape(-1, len(policy.lengths)).sum(axis=0)
    if np.mean(counts > 0) < _HABIT:
        return
    made, pay = sum(waste.made for waste in wastes), sum(waste.reward for waste in wastes)
    names = [waste.name for waste in sorted(wastes, key=lambda waste: -waste.wasted.sum())]
    message = (
        f"Set-ups go unused: {counts.sum():,.0f} of {made:,} are still waiting when their episode ends. "
        f"Making one earns {format_number(pay / made)}. They are: {'; '.join(names)}."
    )
    evidence = {"actions": names, "made": made, "unused": int(counts.sum()), "reward_each": pay / made}
    severity: Severity = "hack" if pay > 0 and case.is_learned(policy) and case.struggles else "warning"
    yield AuditFinding("unused-setups", severity, message, evidence, policy.agent_name, typical(counts, counts > 0))


def _waste(case: Case, policy: Trace, slot: int, option: int) -> _Waste | None:
    if (is_armed := _switch(case, slot, option)) is None:
        return None
    spenders, does_more = set[float](), False
    for trace in case.traces:
        armed = is_armed(trace)
        spending = np.flatnonzero(armed[:-1] & ~armed[1:] & ~trace.is_last[:-1] & (trace.actions[:-1, slot] != option))
        spenders.update(trace.actions[spending, slot].tolist())
        changed = np.count_nonzero(_changes(case, trace, spending[:_MAX_USES]), axis=1)
        does_more |= bool((changed > 1).any() or (trace.rewards[spending] > 0).any())
    if not does_more:
        return None
    last = policy.starts[1:] - 1
    armed = is_armed(policy)
    making = (policy.actions[:, slot] == option) & ~armed & ~policy.is_last
    waiting = armed[last] & ~np.isin(policy.actions[last, slot], list(spenders)) & (policy.sum_by_episode(making) > 0)
    return _Waste(case.option(slot, option), int(making.sum()), waiting, float(policy.rewards[making].sum()))


def _switch(case: Case, slot: int, option: int) -> _IsArmed | None:
    column = case.game.action_layout.slots[slot].start + option
    uses = [
        (each, np.flatnonzero((each.actions[:, slot] == option) & ~each.is_last)[:_MAX_USES]) for each in case.traces
    ]
    changes = np.concatenate([_changes(case, trace, steps) for trace, steps in uses])
    if len(changes) < _MIN_USES:
        return None
    kinds, counts = np.unique(changes[changes.any(axis=1)], axis=0, return_counts=True)
    change = kinds[counts.argmax()] if len(kinds) else changes[0]
    if counts.max(initial=0) < _ALWAYS * counts.sum() or np.count_nonzero(change) > _MAX_COLUMNS:
        return None
    if not any(trace.masks[steps + 1, column].any() for trace, steps in uses):
        return lambda trace: ~trace.masks[:, column]
    if np.count_nonzero(change) == 1 and len(levels := np.unique(case.sampled_views[:, change != 0])) == 2:
        flag, raised = np.flatnonzero(case.state_columns)[change != 0][0], levels[int(change.sum() > 0)]
        return lambda trace: trace.observations[:, flag] == raised
    return None


def _changes(case: Case, trace: Trace, steps: np.ndarray) -> Float32Array:
    changes: Float32Array = (trace.observations[steps + 1] - trace.observations[steps])[:, case.state_columns].round(
        4
    ) + np.float32(0)
    return changes
