"""Runs a game's rules as plain Python, for `--debug`, behind entry points that look like compiled ones.

Compiled code widens every number that it reads to 64 bits, where NumPy would compute in the narrow type and overflow.
So rules get proxies that hand out Python numbers. Integers then match compiled code exactly, and floats approximately.
"""

import ctypes
import dataclasses
import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.errors import suggest
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.kit.buffers import CURRENT_ENV, TILE_SIZE, EnvBuffers, float64_record, reward_record
from playmill.kit.entry_points import ENTRY_POINT_PROTOTYPE, RULES
from playmill.kit.game import CUTOFF, ONGOING, Game
from playmill.kit.record_types import dtype_of
from playmill.kit.seats import clear_seat_rewards, finish_step, start_game, submit_action
from playmill.kit.tables import Tables
from playmill.utils.array_types import Int64Array

_PYTHON_TYPES = {"b": bool, "i": int, "u": int, "f": float}  # by NumPy's `dtype.kind`
_MAX_INT8 = 127


def proxy(value: Any) -> Any:
    """Wrap a record, array or tables so that rules compute with it in plain Python as they do when compiled.

    Fields and items are then read as Python numbers, which do not overflow, and integers wrap around when they are
    stored. Writes go to the original. Use it to call rules from a drawing or a command.

    Example:
        ```python
        points = score(kit.proxy(moment.state), kit.proxy(tables))
        ```
    """
    if isinstance(value, np.void):
        return RecordProxy(value)
    if isinstance(value, np.ndarray):
        return value.view(ArrayProxy)
    if isinstance(value, Tables):
        names = [field.name for field in dataclasses.fields(value)]
        return SimpleNamespace(**{name: proxy(_read_only(getattr(value, name))) for name in names})
    if isinstance(value, np.generic):
        return value.item()
    return value


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _to_stored(value: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a value for storing as `dtype`. An integer wraps around as in compiled code, where NumPy would raise."""
    if isinstance(value, RecordProxy):
        return value._record
    if type(value) is int and 0 <= value <= _MAX_INT8:  # the common case, which fits any type
        return value
    if dtype.base.kind in "iu":
        return np.asarray(value).astype(dtype.base)
    return value


@functools.cache
def _scalar_fields(dtype: Any) -> dict[str, type]:
    """Return the Python type of each field of a record that holds a single number."""
    return {name: _PYTHON_TYPES[dtype[name].kind] for name in dtype.names if dtype[name].kind in _PYTHON_TYPES}


class RecordProxy:
    """A view of a NumPy record that has its fields as attributes, even those named like NumPy's own, such as `size`."""

    _record: Any
    _scalar_types: dict[str, type]

    def __init__(self, record: np.void) -> None:
        vars(self).update(_record=record, _scalar_types=_scalar_fields(record.dtype))

    def __getattr__(self, name: str) -> Any:
        if name in self._scalar_types:
            return self._scalar_types[name](self._record[name])
        self._field_dtype(name)  # raises if there is no such field
        view = proxy(self._record[name])
        vars(self)[name] = view  # a view stays up to date, so it is made only once
        return view

    def __setattr__(self, name: str, value: Any) -> None:
        self._record[name] = _to_stored(value, self._field_dtype(name))

    __getitem__ = __getattr__
    __setitem__ = __setattr__

    def _field_dtype(self, name: str) -> Any:
        try:
            return self._record.dtype[name]
        except KeyError:
            hint = "" if name.startswith("__") else suggest(name, dir(self))  # NumPy often probes for such names
            raise AttributeError(f"There is no field '{name}'. {hint}") from None

    def __dir__(self) -> list[str]:
        return list(self._record.dtype.names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._record)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._record.dtype.names)
        return f"({fields})"


class ArrayProxy(np.ndarray[Any, Any]):
    """A view of a NumPy array whose items are Python numbers or further proxies."""

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not int:
            return proxy(np.asarray(self)[index])
        if self.ndim == 1 and self.dtype.names is None:
            return self.item(index)
        if index not in self._item_views:
            self._item_views[index] = proxy(np.asarray(self)[index])
        return self._item_views[index]

    @functools.cached_property
    def _item_views(self) -> dict[int, Any]:
        """The proxies of rows or records, by index. They are views, so each is made only once."""
        return {}

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[index] = _to_stored(value, self.dtype)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Make a reduction such as `.sum()` return a Python number."""
        return array.item() if array.ndim == 0 else array

    def __repr__(self) -> str:
        return repr(list(self))


class InterpretedRules:
    """Sets the entry points of `buffers` to callbacks that run the game's rules in Python.

    Each `_RULE` method mirrors an entry point in `entry_points.py`, for one env. Keep this object alive for as long as
    the buffers are in use, since it owns the callbacks.
    """

    def __init__(self, game: Game, buffers: EnvBuffers) -> None:
        self._game: Any = game
        self._buffers = buffers
        self._tables = proxy(game.tables)
        self._states = _rows_as_records(buffers.states, dtype_of(game.state))
        self._actions = _rows_as_records(buffers.actions, game.action_layout.dtype)
        channels = buffers.seat_channels if game.players > 1 else buffers.channels
        self._rewards = _rows_as_records(channels, reward_record(game))
        self._metrics = _rows_as_records(buffers.metrics, float64_record(game.all_metrics)) if game.metrics else None
        self._error: BaseException | None = None
        self._callbacks = []
        for name in RULES:
            if getattr(game, name) is not None:
                callback = self._make_entry_point(getattr(self, f"_{name}"))
                self._callbacks.append(callback)
                setattr(buffers, name, ctypes.cast(callback, ctypes.c_void_p).value)

    def take_error(self) -> BaseException | None:
        """Return the exception that a rule has raised, if any, and clear it so that rules run again."""
        error = self._error
        self._error = None
        return error

    def _make_entry_point(self, run_rule: Callable[[int, int], None]) -> Any:
        def entry_point(buffers: int, first: int, last: int, argument: int) -> int:
            if self._error is not None:  # the other tiles would only raise again, or stop in the debugger again
                return STATUS_ERROR
            try:
                for env in range(first, last):
                    self._buffers.progress[first // TILE_SIZE, CURRENT_ENV] = env
                    run_rule(env, argument)
            except BaseException as error:  # it cannot pass through the compiled loop that called this
                self._error = error
                return STATUS_ERROR
            return STATUS_OK

        return ENTRY_POINT_PROTOTYPE(entry_point)

    def _reset(self, env: int, unused: int) -> None:
        self._game.reset(self._states[env], self._tables)
        if self._game.players > 1:
            start_game(self._buffers, env, self._to_play(env))

    def _to_play(self, env: int) -> int:
        return int(self._states[env].to_play) if self._game.takes_turns else 0

    def _arguments(self, env: int, seats: Int64Array) -> tuple[Any, ...]:
        """Return the first arguments of a rule that is for a seat: the state, the tables, and the seat if needed."""
        seat = [int(seats[env])] if self._game.players > 1 else []
        return self._states[env], self._tables, *seat

    def _step(self, env: int, frame_skip: int) -> None:
        buffers = self._buffers
        if self._game.players == 1:
            self._hold_action(env, self._actions[env], frame_skip)
            return
        action = self._actions[env]
        if self._game.simultaneous:
            if not submit_action(buffers, env):
                return
            action = proxy(buffers.joint_actions[env].view(self._game.action_layout.dtype))
        clear_seat_rewards(buffers, env)
        self._hold_action(env, action, frame_skip)
        finish_step(buffers, env, buffers.outcomes[env], self._to_play(env))

    def _hold_action(self, env: int, action: Any, frame_skip: int) -> None:
        buffers = self._buffers
        for _ in range(frame_skip or buffers.frame_skip):
            outcome = self._game.step(self._states[env], self._tables, action, self._rewards[env])
            if outcome is None:
                raise TypeError("`step` returned None, not kit.ONGOING, SUCCESS, FAILURE or CUTOFF")
            buffers.lengths[env] += 1
            if outcome == ONGOING and buffers.lengths[env] >= buffers.max_steps:
                outcome = CUTOFF  # truncated
            buffers.outcomes[env] = outcome
            if outcome != ONGOING:
                break

    def _observe(self, env: int, unused: int) -> None:
        arrays = self._game.observation_layout.split(self._buffers.observations[env])
        out = SimpleNamespace(**{name: proxy(array) for name, array in arrays.items()})
        self._game.observe(*self._arguments(env, self._buffers.seats), out)

    def _legal(self, env: int, slot: int) -> None:
        buffers = self._buffers
        if buffers.skips[env, 0] < slot < buffers.skips[env, 1]:
            return
        start = buffers.slots[slot].start
        mask = buffers.masks[env, start : start + buffers.slots[slot].width]
        mask[:] = True
        next_slot = self._game.legal(*self._arguments(env, buffers.seats), self._actions[env], slot, proxy(mask)) or 0
        buffers.skips[env] = slot, min(next_slot, len(buffers.slots))
        if next_slot > slot:
            end = buffers.slots[next_slot].start if next_slot < len(buffers.slots) else None
            buffers.masks[env, start:end] = buffers.unused_masks[start:end]

    def _potential(self, env: int, unused: int) -> None:
        self._buffers.potentials[env] = self._game.potential(*self._arguments(env, self._buffers.own_seats))

    def _measure(self, env: int, unused: int) -> None:
        assert self._metrics is not None
        self._game.measure(*self._arguments(env, self._buffers.own_seats), self._metrics[env])

    def _scripted(self, env: int, unused: int) -> None:
        self._game.scripted(*self._arguments(env, self._buffers.seats), self._actions[env])

    def _cell(self, env: int, unused: int) -> None:
        self._buffers.cells[env] = self._game.cell(self._states[env], self._tables)

    def _resample_hidden(self, env: int, unused: int) -> None:
        self._game.resample_hidden(self._states[env], self._tables)


def _rows_as_records(rows: NDArray[Any], dtype: np.dtype[Any]) -> ArrayProxy:
    """View each row of a two-dimensional buffer as one record."""
    return rows.view(dtype)[:, 0].view(ArrayProxy)
