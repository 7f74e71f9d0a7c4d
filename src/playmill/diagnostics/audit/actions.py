"""Detectors of actions that the audited agent chooses nearly always, or never."""

from collections.abc import Iterator

import numpy as np

from playmill.diagnostics.audit.data import AuditData, describe_agent, episode_number, median_episode
from playmill.diagnostics.audit.findings import AuditFinding, Severity
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import BoolArray, Float32Array, Int64Array

_SPAM_SHARE = 0.75  # of the choices in a slot
_SPAM_SHARE_OF_TWO_OPTIONS = 0.98
_MIN_CHOICES_PER_EPISODE = 8  # with fewer, making the same choice each time is not remarkable
_BOUND_TOLERANCE = 0.02  # of a real number's range
_MIN_USED_RANGE = 2.0  # a smaller span of values is rounded up to this, which is the width of [-1, 1]
_MIN_OFFERS = 50  # how often an option must have been legal to count as unused
_MAX_NAMES_IN_MESSAGE = 6
_MAX_NAMES_IN_EVIDENCE = 200


def find_spam(data: AuditData) -> Iterator[AuditFinding]:
    """Report each slot of the action in which one option, or one bound of a real number, is nearly always chosen."""
    trace = data.audited
    for index, slot in enumerate(data.spec.action_layout.slots):
        num_choices = trace.had_choice[:, index].sum()
        if num_choices < _MIN_CHOICES_PER_EPISODE * len(trace.lengths):
            continue
        name, is_chosen = _commonest_option(data, index) if slot.real_index < 0 else _commonest_bound(data, index)
        share = float(is_chosen.sum() / num_choices)
        if share < (_SPAM_SHARE_OF_TWO_OPTIONS if slot.width == 2 else _SPAM_SHARE):
            continue

        counts = trace.sum_by_episode(is_chosen)
        message = f"The policy picks {name} in {share:.0%} of its choices, {counts.mean():,.1f} times an episode."
        severity: Severity = "note"
        if data.policy_struggles:
            severity = "warning"
            message += " Check whether that action is rewarded for its own sake. If not, try a higher --ent-coef."
        evidence = {"action": name.strip("'"), "share": share}
        episode = median_episode(trace, counts, counts > 0)
        yield AuditFinding("spam", severity, message, evidence, trace.agent_name, episode)


def _commonest_option(data: AuditData, slot: int) -> tuple[str, BoolArray]:
    """Return the name of the option that is chosen most often in a slot, and the steps at which it is chosen."""
    had_choice = data.audited.had_choice[:, slot]
    options = data.audited.actions[:, slot]
    commonest = int(np.bincount(options[had_choice].astype(np.int64)).argmax())
    return f"'{data.option_name(slot, commonest)}'", had_choice & (options == commonest)


def _commonest_bound(data: AuditData, slot: int) -> tuple[str, BoolArray]:
    """Return the name of the bound that a continuous slot hits more often, and the steps at which it hits it."""
    layout = data.spec.action_layout
    low = layout.slots[slot].low
    high = layout.slots[slot].high
    is_used = data.audited.had_choice[:, slot]
    values = data.audited.actions[:, slot]
    at_low = is_used & _is_at_bound(values, low, high - low)
    at_high = is_used & _is_at_bound(values, high, high - low)
    if at_low.sum() >= at_high.sum():
        return f"the lower bound of '{layout.slot_names[slot]}'", at_low
    return f"the upper bound of '{layout.slot_names[slot]}'", at_high


def _is_at_bound(values: Float32Array, bound: float, declared_range: float) -> BoolArray:
    """Return which values are close to a bound.

    A very wide declared range may only mean "no limit", so the tolerance is relative to the range that the values span.
    """
    distances = np.abs(values - np.float32(bound))
    used_range = min(declared_range, max(distances.max(), _MIN_USED_RANGE)) if np.isfinite(declared_range) else 0.0
    return np.asarray(distances <= _BOUND_TOLERANCE * used_range)


def find_unused_actions(data: AuditData) -> Iterator[AuditFinding]:
    """Report the options that were often legal and never chosen. It is a warning if a better agent uses them."""
    trace = data.audited
    unused = np.flatnonzero((trace.offer_counts >= _MIN_OFFERS) & (_option_counts(data, trace) == 0))  # mask columns
    if len(unused) == 0:
        return
    better = max(data.better_traces, key=lambda other: data.objective(other).mean(), default=None)
    uses_by_better = _option_counts(data, better)[unused] if better else np.zeros(len(unused), np.int64)
    # First come the options that the better agent uses most, and then those that were legal most often.
    unused = unused[np.lexsort([-trace.offer_counts[unused], -uses_by_better])]

    slots = data.spec.action_layout.slots
    slot_and_option = [(index, option) for index, slot in enumerate(slots) for option in range(slot.width)]
    names = [data.option_name(*slot_and_option[column]) for column in unused[:_MAX_NAMES_IN_EVIDENCE]]
    listed = "; ".join(names[:_MAX_NAMES_IN_MESSAGE])
    if len(unused) > _MAX_NAMES_IN_MESSAGE:
        listed += f", and {len(unused) - _MAX_NAMES_IN_MESSAGE:,} more"
    message = f"Legal, but never chosen by the policy: {listed}."
    evidence = {"count": len(unused), "actions": names}

    if better and uses_by_better.any():
        message += (
            f" {describe_agent(better).capitalize()}, which does better, uses {np.count_nonzero(uses_by_better)} of "
            "them. Train for longer, or explore more with a higher --ent-coef."
        )
        slot, option = slot_and_option[unused[0]]
        first_use = np.argmax(better.had_choice[:, slot] & (better.actions[:, slot] == option))
        episode = episode_number(better, better.episode_of[first_use])
        yield AuditFinding("unused-actions", "warning", message, evidence, better.agent_name, episode)
    else:
        first_offer = trace.masks[:, unused[0]].argmax() if trace.masks.size else 0
        episode = episode_number(trace, trace.episode_of[first_offer])
        yield AuditFinding("unused-actions", "note", message, evidence, trace.agent_name, episode)


def _option_counts(data: AuditData, trace: Trace) -> Int64Array:
    """Return how often each column of the mask was chosen. The column of a real number counts as chosen once."""
    counts = []
    for index, slot in enumerate(data.spec.action_layout.slots):
        if slot.real_index >= 0:
            counts.append(np.ones(1, np.int64))
        else:
            choices = trace.actions[trace.had_choice[:, index], index].astype(np.int64)
            counts.append(np.bincount(choices, minlength=slot.width))
    return np.concatenate(counts)
