"""Actions that the policy uses far too much, or not at all."""

from collections.abc import Iterator

import numpy as np

from playmill.diagnostics.audit.case import AuditFinding, Case, Severity, exceeds, typical
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import BoolArray, Float32Array, Int64Array

_SPAM, _SPAM_OF_TWO = 0.75, 0.98  # shares of the choices
_MIN_CHOICES = 8  # an episode, for repeating one to be a habit
_AT_BOUND = 0.02  # of a real number's range
_MIN_RANGE = 2.0
_MIN_OFFERS = 50
_MAX_NAMED, _MAX_LISTED = 6, 200


def spamming(case: Case) -> Iterator[AuditFinding]:
    policy, layout = case.policy, case.game.action_layout
    for index, slot in enumerate(layout.slots):
        free, values = policy.had_choice[:, index], policy.actions[:, index]
        if free.sum() < _MIN_CHOICES * len(policy.lengths):
            continue
        if slot.real_index < 0:
            favourite = int(np.bincount(values[free].astype(np.int64)).argmax())
            spammed, name = free & (values == favourite), f"'{case.option(index, favourite)}'"
        else:
            ends = {
                end: free & _at_bound(values, bound, slot.high - slot.low)
                for end, bound in (("lower", slot.low), ("upper", slot.high))
            }
            end = max(ends, key=lambda each: ends[each].sum())
            spammed, name = ends[end], f"the {end} bound of '{layout.slot_names[index]}'"
        if (share := spammed.sum() / free.sum()) >= (_SPAM_OF_TWO if slot.width == 2 else _SPAM):
            counts = policy.sum_by_episode(spammed)
            message = f"The policy picks {name} in {share:.0%} of its choices, {counts.mean():,.1f} times an episode."
            evidence = {"action": name.strip("'"), "share": float(share)}
            severity: Severity = "warning" if case.struggles else "note"
            yield AuditFinding("spam", severity, message, evidence, policy.agent_name, typical(counts, counts > 0))


def _at_bound(values: Float32Array, bound: float, width: float) -> BoolArray:
    """A wide range may stand for "no limit", so only the part of it that the values reach is counted."""
    distances = np.abs(values - np.float32(bound))
    used = min(width, max(distances.max(), _MIN_RANGE)) if np.isfinite(width) else 0.0
    return np.asarray(distances <= _AT_BOUND * used)


def unused_actions(case: Case) -> Iterator[AuditFinding]:
    policy = case.policy
    columns = [
        (index, option) for index, slot in enumerate(case.game.action_layout.slots) for option in range(slot.width)
    ]
    unused = np.flatnonzero((policy.offer_counts >= _MIN_OFFERS) & (_uses(case, policy) == 0))
    if not len(unused):
        return
    better = [trace for trace in case.traces if exceeds(case.objective(trace), case.objective(policy))]
    shown = max(better, key=lambda trace: case.objective(trace).mean(), default=None)
    missed = _uses(case, shown)[unused] if shown else np.zeros(len(unused), np.int64)
    unused = unused[np.lexsort([-policy.offer_counts[unused], -missed])]
    names = [case.option(*columns[column]) for column in unused[:_MAX_LISTED]]
    more = f", and {len(unused) - _MAX_NAMED:,} more" * (len(unused) > _MAX_NAMED)
    message = f"Legal, but never chosen by the policy: {'; '.join(names[:_MAX_NAMED])}{more}."
    evidence = {"count": len(unused), "actions": names}
    if shown and missed.any():
        slot, option = columns[unused[0]]
        episode = int(shown.episode_of[np.argmax(shown.had_choice[:, slot] & (shown.actions[:, slot] == option))])
        message += f" {case.who(shown).capitalize()}, which does better, uses {np.count_nonzero(missed)} of them."
        yield AuditFinding("unused-actions", "warning", message, evidence, shown.agent_name, episode + 1)
    else:
        episode = int(policy.episode_of[policy.masks[:, unused[0]].argmax()]) if policy.masks.size else 0
        yield AuditFinding("unused-actions", "note", message, evidence, policy.agent_name, episode + 1)


def _uses(case: Case, trace: Trace) -> Int64Array:
    """By mask column. A real number's counts as used."""
    counts = [
        np.bincount(values[free].astype(np.int64), minlength=slot.width) if slot.real_index < 0 else [1]
        for slot, values, free in zip(case.game.action_layout.slots, trace.actions.T, trace.had_choice.T, strict=True)
    ]
    return np.concatenate(counts)
