"""Runs a game's rules as plain Python, for a debugger, behind the same entry points as compiled ones.

Compiled code widens every number that it reads, where NumPy would compute in the narrow type and overflow.
So rules get proxies that hand out Python numbers. Whole numbers then match exactly, and floats approximately.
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
from playmill.kit.entry_points import CURRENT_ENV, RULES, TILE_SIZE, EnvBuffers, float64_record
from playmill.kit.game import CUTOFF, ONGOING, Game
from playmill.kit.records import Tables, dtype_of

_ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)
_NUMBERS = {"b": bool, "i": int, "u": int, "f": float}


def proxy(value: Any) -> Any:
    """A record, array or tables as plain rules get them."""
    if isinstance(value, np.void):
        return RecordProxy(value)
    if isinstance(value, np.ndarray):
        return value.view(ArrayProxy)
    if isinstance(value, Tables):
        names = [field.name for field in dataclasses.fields(value)]
        return SimpleNamespace(**{name: proxy(_read_only(getattr(value, name))) for name in names})
    return value.item() if isinstance(value, np.generic) else value


def _read_only(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _storable(value: Any, dtype: np.dtype[Any]) -> Any:
    """A whole number wraps around as in compiled code, where NumPy would raise."""
    if isinstance(value, RecordProxy):
        return value._record
    if type(value) is int and 0 <= value < 128:
        return value
    return np.asarray(value).astype(dtype.base) if dtype.base.kind in "iu" else value


@functools.cache
def _numbers_in(record: Any) -> dict[str, type]:
    """The Python type of each field that holds one number."""
    return {name: _NUMBERS[record[name].kind] for name in record.names if record[name].kind in _NUMBERS}


class RecordProxy:
    _record: Any
    _numbers: dict[str, type]

    def __init__(self, record: np.void) -> None:
        vars(self).update(_record=record, _numbers=_numbers_in(record.dtype))

    def __getattr__(self, name: str) -> Any:
        if name in self._numbers:
            return self._numbers[name](self._record[name])
        self._type_of(name)
        vars(self)[name] = view = proxy(self._record[name])  # it stays true, so it is made once
        return view

    def __setattr__(self, name: str, value: Any) -> None:
        self._record[name] = _storable(value, self._type_of(name))

    __getitem__, __setitem__ = __getattr__, __setattr__

    def _type_of(self, name: str) -> Any:
        try:
            return self._record.dtype[name]
        except KeyError:
            hint = "" if name.startswith("__") else suggest(name, dir(self))  # NumPy often asks for such names
            raise AttributeError(f"There is no field '{name}'. {hint}") from None

    def __dir__(self) -> list[str]:
        return list(self._record.dtype.names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._record)

    def __repr__(self) -> str:
        return f"({', '.join(f'{name}={getattr(self, name)!r}' for name in self._record.dtype.names)})"


class ArrayProxy(np.ndarray[Any, Any]):
    def __getitem__(self, index: Any) -> Any:
        if type(index) is int and self.ndim == 1 and self.dtype.names is None:
            return self.item(index)
        if type(index) is int and index not in self._views:
            self._views[index] = proxy(np.asarray(self)[index])
        return self._views[index] if type(index) is int else proxy(np.asarray(self)[index])

    @functools.cached_property
    def _views(self) -> dict[int, Any]:
        return {}

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[index] = _storable(value, self.dtype)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.item() if array.ndim == 0 else array

    def __repr__(self) -> str:
        return repr(list(self))


class InterpretedRules:
    """Gives a board entry points that call back into Python. It must outlive the board's use."""

    def __init__(self, game: Game, buffers: EnvBuffers) -> None:
        self._game: Any = game
        self._buffers, self._tables = buffers, proxy(game.tables)
        self._states = _records(buffers.states, dtype_of(game.state))
        self._actions = _records(buffers.actions, game.action_layout.dtype)
        self._rewards = _records(buffers.channels, float64_record(game.rewards))
        self._metrics = _records(buffers.metrics, float64_record(game.metrics)) if game.metrics else None
        self._error: BaseException | None = None
        self._callbacks = {name: self._entry_point(getattr(self, f"_{name}")) for name in RULES if getattr(game, name)}
        for name, callback in self._callbacks.items():
            setattr(buffers, name, ctypes.cast(callback, ctypes.c_void_p).value)

    def take_error(self) -> BaseException | None:
        error, self._error = self._error, None
        return error

    def _entry_point(self, play: Callable[[int, int], None]) -> Any:
        def entry_point(buffers: int, first: int, last: int, slot: int) -> int:
            if self._error is not None:  # the other tiles would only raise again, or stop in the debugger again
                return STATUS_ERROR
            try:
                for index in range(first, last):
                    self._buffers.progress[first // TILE_SIZE, CURRENT_ENV] = index
                    play(index, slot)
            except BaseException as error:  # it cannot pass through the compiled loop
                self._error = error
                return STATUS_ERROR
            return STATUS_OK

        return _ENTRY_POINT(entry_point)

    def _reset(self, index: int, slot: int) -> None:
        self._game.reset(self._states[index], self._tables)

    def _step(self, index: int, slot: int) -> None:
        buffers = self._buffers
        for _ in range(slot or buffers.frame_skip):
            ending = self._game.step(self._states[index], self._tables, self._actions[index], self._rewards[index])
            if ending is None:
                raise TypeError("`step` returned None, not kit.ONGOING, SUCCESS, FAILURE or CUTOFF")
            buffers.lengths[index] += 1
            buffers.outcomes[index] = (
                CUTOFF if ending == ONGOING and buffers.lengths[index] >= buffers.max_steps else ending
            )
            if buffers.outcomes[index] != ONGOING:
                break

    def _observe(self, index: int, slot: int) -> None:
        row, layout = self._buffers.observations[index], self._game.observation_layout
        fields = {block.name: proxy(row[columns].reshape(block.shape)) for block, columns in layout}
        self._game.observe(self._states[index], self._tables, SimpleNamespace(**fields))

    def _legal(self, index: int, slot: int) -> None:
        buffers = self._buffers
        if buffers.skips[index, 0] < slot < buffers.skips[index, 1]:
            return
        start, width = buffers.slots[slot].start, buffers.slots[slot].width
        mask = buffers.masks[index, start : start + width]
        mask[:] = True
        wanted = self._game.legal(self._states[index], self._tables, self._actions[index], slot, proxy(mask)) or 0
        buffers.skips[index] = slot, min(wanted, len(buffers.slots))
        if wanted > slot:
            end = buffers.slots[wanted].start if wanted < len(buffers.slots) else None
            buffers.masks[index, start:end] = buffers.unused_masks[start:end]

    def _potential(self, index: int, slot: int) -> None:
        self._buffers.potentials[index] = self._game.potential(self._states[index], self._tables)

    def _measure(self, index: int, slot: int) -> None:
        assert self._metrics is not None
        self._game.measure(self._states[index], self._tables, self._metrics[index])

    def _scripted(self, index: int, slot: int) -> None:
        self._game.scripted(self._states[index], self._tables, self._actions[index])

    def _cell(self, index: int, slot: int) -> None:
        self._buffers.cells[index] = self._game.cell(self._states[index], self._tables)

    def _resample_hidden(self, index: int, slot: int) -> None:
        self._game.resample_hidden(self._states[index], self._tables)


def _records(rows: NDArray[Any], dtype: np.dtype[Any]) -> ArrayProxy:
    return rows.view(dtype)[:, 0].view(ArrayProxy)
