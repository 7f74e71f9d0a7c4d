"""Runs a game's rules as plain Python, for a debugger, behind the same entry points as compiled ones.

Compiled code widens every number that it reads, where NumPy would compute in the narrow type and overflow.
So rules get proxies that hand out Python numbers. Whole numbers then match exactly, and floats approximately.
"""

import ctypes
import dataclasses
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.errors import suggest
from playmill.kit.game import CUTOFF, ONGOING, Game
from playmill.kit.native.pool import DONE, STOPPED
from playmill.kit.records import Tables, dtype_of
from playmill.kit.tiles import RULES, TILE, Board, doubles_named

_ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)


def _proxy(value: Any) -> Any:
    if isinstance(value, np.void):
        return RecordProxy(value)
    if isinstance(value, np.ndarray):
        return value.view(ArrayProxy)
    if isinstance(value, Tables):
        names = [field.name for field in dataclasses.fields(value)]
        return SimpleNamespace(**{name: _proxy(_read_only(getattr(value, name))) for name in names})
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
    return np.asarray(value).astype(dtype.base) if dtype.base.kind in "iu" else value


class RecordProxy:
    __slots__ = ("_record",)
    _record: Any

    def __init__(self, record: np.void) -> None:
        object.__setattr__(self, "_record", record)

    def __getattr__(self, name: str) -> Any:
        return _proxy(self._record[self._field(name)])

    def __setattr__(self, name: str, value: Any) -> None:
        self._record[self._field(name)] = _storable(value, self._record.dtype[name])

    __getitem__, __setitem__ = __getattr__, __setattr__

    def _field(self, name: str) -> str:
        if name not in self._record.dtype.fields:
            raise AttributeError(f"There is no field '{name}'. {suggest(name, dir(self))}")
        return name

    def __dir__(self) -> list[str]:
        return list(self._record.dtype.names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._record)

    def __repr__(self) -> str:
        return f"({', '.join(f'{name}={getattr(self, name)!r}' for name in self._record.dtype.names)})"


class ArrayProxy(np.ndarray[Any, Any]):
    def __getitem__(self, index: Any) -> Any:
        return _proxy(np.asarray(self)[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[index] = _storable(value, self.dtype)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.item() if array.ndim == 0 else array

    def __repr__(self) -> str:
        return repr(list(self))


class PlainRules:
    """Gives a board entry points that call back into Python. It must outlive the board's use."""

    def __init__(self, game: Game, board: Board) -> None:
        self._game: Any = game
        self._board, self._tables = board, _proxy(game.tables)
        self._states = _records(board.states, dtype_of(game.state))
        self._actions = _records(board.actions, game.action_layout.dtype)
        self._rewards = _records(board.channels, doubles_named(game.rewards))
        self._metrics = _records(board.metrics, doubles_named(game.metrics)) if game.metrics else None
        self._error: BaseException | None = None
        self._callbacks = {name: self._entry_point(getattr(self, f"_{name}")) for name in RULES if getattr(game, name)}
        for name, callback in self._callbacks.items():
            setattr(board, name, ctypes.cast(callback, ctypes.c_void_p).value)

    def take_error(self) -> BaseException | None:
        error, self._error = self._error, None
        return error

    def _entry_point(self, play: Callable[[int, int], None]) -> Any:
        def entry_point(board: int, first: int, last: int, slot: int) -> int:
            if self._error is not None:  # the other tiles would only raise again, or stop in the debugger again
                return STOPPED
            try:
                for index in range(first, last):
                    self._board.playing[first // TILE, 0] = index
                    play(index, slot)
            except BaseException as error:  # it cannot pass through the compiled loop
                self._error = error
                return STOPPED
            return DONE

        return _ENTRY_POINT(entry_point)

    def _reset(self, index: int, slot: int) -> None:
        self._game.reset(self._states[index], self._tables)

    def _step(self, index: int, slot: int) -> None:
        board = self._board
        for _ in range(slot or board.frame_skip):
            ending = self._game.step(self._states[index], self._tables, self._actions[index], self._rewards[index])
            if ending is None:
                raise TypeError("`step` returned None, not kit.ONGOING, SUCCESS, FAILURE or CUTOFF")
            board.lengths[index] += 1
            board.endings[index] = CUTOFF if ending == ONGOING and board.lengths[index] >= board.max_steps else ending
            if board.endings[index] != ONGOING:
                break

    def _observe(self, index: int, slot: int) -> None:
        row, layout = self._board.observations[index], self._game.observation_layout
        fields = {block.name: _proxy(row[columns].reshape(block.shape)) for block, columns in layout}
        self._game.observe(self._states[index], self._tables, SimpleNamespace(**fields))

    def _legal(self, index: int, slot: int) -> None:
        start, width = self._board.slots[slot].start, self._board.slots[slot].width
        mask = _proxy(self._board.masks[index, start : start + width])
        self._game.legal(self._states[index], self._tables, self._actions[index], slot, mask)

    def _potential(self, index: int, slot: int) -> None:
        self._board.potentials[index] = self._game.potential(self._states[index], self._tables)

    def _measure(self, index: int, slot: int) -> None:
        assert self._metrics is not None
        self._game.measure(self._states[index], self._tables, self._metrics[index])

    def _scripted(self, index: int, slot: int) -> None:
        self._game.scripted(self._states[index], self._tables, self._actions[index])

    def _cell(self, index: int, slot: int) -> None:
        self._board.cells[index] = self._game.cell(self._states[index], self._tables)


def _records(rows: NDArray[Any], dtype: np.dtype[Any]) -> ArrayProxy:
    return rows.view(dtype)[:, 0].view(ArrayProxy)
