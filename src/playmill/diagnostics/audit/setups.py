"""The detector of set-ups that are made and never used, such as loading a gun and never firing it.

A set-up is an option of a discrete action whose only effect is to raise a flag in the game's state. A follow-up is
another option that lowers the flag again, and also earns reward or changes more of the observation. The flag is found
either in the mask, where the set-up is illegal while the flag is raised, or as a column of the observation that takes
only two values.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from playmill.diagnostics.audit.data import MIN_HABIT_RATE, AuditData, is_trained, last_steps, median_episode
from playmill.diagnostics.audit.findings import AuditFinding, Severity
from playmill.evaluation.traces import Trace
from playmill.utils.array_types import BoolArray, Float32Array, Int64Array
from playmill.utils.formatting import format_number

_MAX_CHANGED_COLUMNS = 2  # of the observation, when a flag is raised; a one-hot flag has two
_MIN_TIMES_CHOSEN = 10  # an option must be chosen this often before its effect is judged
_MAX_STEPS_EXAMINED = 2000  # for each option in each trace
_MIN_CONSISTENCY = 0.95  # the fraction of an option's effects that must be the same
_MIN_UNUSED_FRACTION = 0.3
_DECIMALS = 4  # to which changes of the observation are compared

_FlagReader = Callable[[Trace], BoolArray]  # returns whether a flag is raised before each step


class _SetupStats(NamedTuple):
    """How often an agent made one set-up, and in which episodes it left the set-up unused."""

    name: str
    times_made: int
    is_left_unused: BoolArray  # for each episode
    total_reward: float  # of the steps that made it


def find_unused_setups(data: AuditData) -> Iterator[AuditFinding]:
    """Report if the audited agent often ends an episode with a set-up that it has not followed up."""
    for trace in data.traces:
        has_masks = trace.masks.shape[1] > 0  # they are not recorded for a very wide action
        if not has_masks or not (trace is data.audited or is_trained(trace)):
            continue
        setups = sorted(_often_unused_setups(data, trace), key=lambda setup: -setup.is_left_unused.sum())
        unused_counts = np.zeros(len(trace.lengths))
        for setup in setups:
            unused_counts += setup.is_left_unused
        if np.mean(unused_counts > 0) < MIN_HABIT_RATE:
            continue

        names = [setup.name for setup in setups]
        num_unused = int(unused_counts.sum())
        times_made = sum(setup.times_made for setup in setups)
        reward_each = sum(setup.total_reward for setup in setups) / times_made
        message = (
            f"Actions that only prepare for another go unused: {num_unused:,} of {times_made:,} are never followed up "
            f"before their episode ends. They are: {'; '.join(names)}. Each earns {format_number(reward_each)}."
        )
        if reward_each > 0:
            message += " Pay for the action that uses the preparation instead."
        evidence = {"actions": names, "made": times_made, "unused": num_unused, "reward_each": reward_each}
        severity: Severity = "hack" if reward_each > 0 and is_trained(trace) and data.policy_struggles else "warning"
        episode = median_episode(trace, unused_counts, unused_counts > 0)
        yield AuditFinding("unused-setups", severity, message, evidence, trace.agent_name, episode)


def _often_unused_setups(data: AuditData, trace: Trace) -> Iterator[_SetupStats]:
    for index, slot in enumerate(data.spec.action_layout.slots):
        if slot.real_index >= 0:
            continue
        for option in np.unique(trace.actions[:, index]).astype(np.int64).tolist():
            setup = _setup_stats(data, trace, index, option)
            if setup and setup.is_left_unused.sum() >= max(_MIN_UNUSED_FRACTION * setup.times_made, 1):
                yield setup


def _setup_stats(data: AuditData, trace: Trace, slot: int, option: int) -> _SetupStats | None:
    """Return an option's statistics in one trace, or None if the option is not a set-up."""
    read_flag = _find_flag(data, slot, option)
    if read_flag is None:
        return None
    follow_ups = _find_follow_ups(data, slot, option, read_flag)
    if not follow_ups:
        return None

    is_raised = read_flag(trace)
    makes_setup = (trace.actions[:, slot] == option) & ~is_raised & ~trace.is_last
    last = last_steps(trace)
    ends_raised = is_raised[last] & ~np.isin(trace.actions[last, slot], follow_ups)
    return _SetupStats(
        name=data.option_name(slot, option),
        times_made=int(makes_setup.sum()),
        is_left_unused=ends_raised & (trace.sum_by_episode(makes_setup) > 0),
        total_reward=float(trace.rewards[makes_setup].sum()),
    )


def _find_flag(data: AuditData, slot: int, option: int) -> _FlagReader | None:
    """Return a function that reads the flag which an option raises, or None if the option has any other effect."""
    chosen_steps = [
        (trace, np.flatnonzero((trace.actions[:, slot] == option) & ~trace.is_last)[:_MAX_STEPS_EXAMINED])
        for trace in data.traces
    ]
    changes = np.concatenate([_state_changes(data, trace, steps) for trace, steps in chosen_steps])
    if len(changes) < _MIN_TIMES_CHOSEN:
        return None
    distinct_changes, counts = np.unique(changes[changes.any(axis=1)], axis=0, return_counts=True)
    usual_change = distinct_changes[counts.argmax()] if len(counts) else changes[0]
    is_changed = usual_change != 0
    if counts.max(initial=0) < _MIN_CONSISTENCY * counts.sum() or is_changed.sum() > _MAX_CHANGED_COLUMNS:
        return None

    mask_column = data.spec.action_layout.slots[slot].start + option
    # If the option is never legal right after it was chosen, its mask entry is the flag.
    if not any(trace.masks[steps + 1, mask_column].any() for trace, steps in chosen_steps):
        return lambda trace: ~trace.masks[:, mask_column]

    if is_changed.sum() != 1:
        return None
    values = np.unique(data.sampled_states[:, is_changed])
    if len(values) != 2:
        return None
    flag_column = np.flatnonzero(data.state_columns)[is_changed][0]
    raised_value = values.max() if usual_change.sum() > 0 else values.min()
    return lambda trace: trace.observations[:, flag_column] == raised_value


def _find_follow_ups(data: AuditData, slot: int, option: int, read_flag: _FlagReader) -> list[float]:
    """Return the other options that lower a flag, or none if lowering it is all that they ever do."""
    follow_ups = set()
    has_other_effect = False
    for trace in data.traces:
        is_raised = read_flag(trace)
        lowers_flag = is_raised[:-1] & ~is_raised[1:] & ~trace.is_last[:-1]
        steps = np.flatnonzero(lowers_flag & (trace.actions[:-1, slot] != option))
        follow_ups.update(trace.actions[steps, slot].tolist())
        changed_columns = np.count_nonzero(_state_changes(data, trace, steps[:_MAX_STEPS_EXAMINED]), axis=1)
        if (changed_columns > 1).any() or (trace.rewards[steps] > 0).any():
            has_other_effect = True
    return list(follow_ups) if has_other_effect else []


def _state_changes(data: AuditData, trace: Trace, steps: Int64Array) -> Float32Array:
    """Return how each of `steps` changed the observation, with shape (steps, state columns)."""
    changes = (trace.observations[steps + 1] - trace.observations[steps])[:, data.state_columns]
    rounded: Float32Array = changes.round(_DECIMALS) + np.float32(0)  # adding 0 turns -0.0 into 0.0
    return rounded
