"""What the real steps show about each column of the table: whether it is discrete, and what its scale is.

An env's spaces say little. A `Box` often holds flags and counters, and a reward may be one of a few prizes. A Gaussian
would blur such values into ones that never occur, so a column counts as discrete if it has few different values, or few
different changes from one step to the next.
"""

from dataclasses import replace

import numpy as np

from playmill.algorithms.world_model.table import TableLayout, columns_in
from playmill.nn.density import NO_COLUMN, Target
from playmill.utils.array_types import Float32Array

_MAX_OBSERVATION_OPTIONS = 32
_MAX_REWARD_OPTIONS = 256
_MAX_UNSEEN_SHARE = 0.1  # of the steps whose value occurs only once, which estimates how often a new one will come
_RANGE_MARGIN = 0.1  # a sample may pass the range of the real values by this fraction of it
_MAX_SCALE_RATIO = 1.5  # a scale is kept, and with it the meaning of the weights, until it is off by this factor
_PREVIEW_ROWS = 2048


def describe_columns(layout: TableLayout, rows: Float32Array, earlier: list[Target] | None) -> list[Target]:
    """Return a `Target` for each column. For a column that is only an input, it has just the scale and the range."""
    columns = [_describe_input(column, rows[:, column]) for column in range(layout.action.stop)]
    for previous, column in enumerate(columns_in(layout.next_observation)):
        columns.append(_describe_observation(column, previous, rows, is_id=layout.vocabularies[column] > 0))
    columns.append(_discrete(layout.terminated, np.unique(rows[:, layout.terminated])))
    columns.append(_describe_reward(layout.reward, rows[:, layout.reward]))
    is_ever_legal = rows[:, layout.mask].max(axis=0)
    is_always_legal = rows[:, layout.mask].min(axis=0)
    for column, *bounds in zip(columns_in(layout.mask), is_always_legal, is_ever_legal, strict=True):
        columns.append(_discrete(column, np.unique(bounds)))
    if earlier is None:
        return columns
    return [_with_steady_scale(column, before) for column, before in zip(columns, earlier, strict=True)]


def _describe_input(column: int, values: Float32Array) -> Target:
    target = _real(column, values)
    if _few_values(values, _MAX_OBSERVATION_OPTIONS) is not None:  # a rare flag would be huge in standard deviations
        return replace(target, std=max(target.std, float(np.ptp(values.astype(np.float64))) / 4))
    return target


def _describe_observation(column: int, previous: int, rows: Float32Array, is_id: bool) -> Target:
    values = rows[:, column].copy()
    changes = values - rows[:, previous]
    options = np.unique(values) if is_id else _few_values(values, _MAX_OBSERVATION_OPTIONS)
    change_options = None if is_id and changes.any() else _few_values(changes, _MAX_OBSERVATION_OPTIONS)
    if change_options is not None and (options is None or len(change_options) < len(options)):
        seen = rows[:, [previous, column]]
        target = _discrete(column, change_options)
        return replace(target, previous=previous, is_change=True, low=float(seen.min()), high=float(seen.max()))
    if options is not None:
        return replace(_discrete(column, options), previous=previous)

    of_values = _real(column, values)
    of_changes = _real(column, changes)
    if of_changes.std > of_values.std:  # it is drawn anew in each step
        return of_values
    return replace(of_changes, previous=previous, is_change=True)


def _describe_reward(column: int, rewards: Float32Array) -> Target:
    options = _few_values(rewards, _MAX_REWARD_OPTIONS)
    return _real(column, rewards) if options is None else _discrete(column, options)


def _few_values(values: Float32Array, limit: int) -> Float32Array | None:
    """Return the different values, or None if they are many, or if new ones are still likely (Good, 1953)."""
    if len(np.unique(values[-_PREVIEW_ROWS:])) > limit:  # this saves sorting a long column of real numbers
        return None
    options, counts = np.unique(values, return_counts=True)
    is_complete = len(options) == 1 or (counts == 1).sum() <= _MAX_UNSEEN_SHARE * len(values)
    return options if len(options) <= limit and is_complete else None


def _discrete(column: int, options: Float32Array) -> Target:
    return Target(column, NO_COLUMN, options=tuple(options.tolist()), low=float(options[0]), high=float(options[-1]))


def _real(column: int, values: Float32Array) -> Target:
    numbers = values.astype(np.float64)
    margin = _RANGE_MARGIN * np.ptp(numbers)
    limits = np.finfo(np.float32)
    return Target(
        column,
        mean=float(numbers.mean()),
        std=float(max(numbers.std(), limits.tiny) if margin else 1.0),
        low=float(max(numbers.min() - margin, limits.min)),
        high=float(min(numbers.max() + margin, limits.max)),
    )


def _with_steady_scale(column: Target, before: Target) -> Target:
    ratio = max(column.std / before.std, before.std / column.std)
    is_alike = column.is_change == before.is_change and not (column.options or before.options)
    if is_alike and ratio < _MAX_SCALE_RATIO and abs(column.mean - before.mean) < before.std:
        return replace(column, mean=before.mean, std=before.std)
    return column
