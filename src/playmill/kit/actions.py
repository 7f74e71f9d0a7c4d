"""What an agent does: named parts, chosen one slot after another.

A choice is one slot, and each switch or real number is one. A slot's mask may depend on the slots before it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.kit.records import Record, as_numpy, i64, records

MAX_OPTIONS = 2**20  # in one choice
MAX_SLOTS = 2**12  # in one part


class Action:
    """What `step` reads and `scripted` writes: a number or array for each part, by its name."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(name)


@dataclass(frozen=True)
class Choice:
    """One of several options, numbered from 0. Give their count, or their names for reports to use."""

    options: int | Sequence[str]

    def __post_init__(self) -> None:
        if isinstance(self.options, int | np.integer):
            object.__setattr__(self, "options", int(self.options))
        else:
            object.__setattr__(self, "options", tuple(self.options))

    @property
    def count(self) -> int:
        return self.options if isinstance(self.options, int) else len(self.options)


@dataclass(frozen=True)
class Switches:
    """An array of `size` two-way choices: 0 is off and 1 is on."""

    size: int


@dataclass(frozen=True)
class Real:
    """A number between `low` and `high`, or an array of `size` of them. The bounds may be infinite."""

    low: float = -1.0
    high: float = 1.0
    size: int | None = None


Part = Choice | Switches | Real


class Slot(Record):
    """A slot's columns are the same in a mask and in a network's output.

    A choice has one for each option. A real number has one: its mean, and in the mask whether it is used.
    """

    start: i64
    width: i64
    real_index: i64  # which real number this is, or -1 for a choice
    low: float
    high: float


class ActionLayout:
    """An action is a row of four-byte slots: int32 for choices and switches, float32 for real numbers."""

    def __init__(self, parts: Mapping[str, Part]) -> None:
        if not parts:
            raise InputError("An action needs at least one part.")
        self.parts = dict(parts)
        self.slot_names: list[str] = []
        self.width = 0
        self.num_reals = 0
        fields = []
        rows = []
        for name, part in parts.items():
            _check(name, part)
            size = None if isinstance(part, Choice) else part.size
            fields.append((name, np.float32 if isinstance(part, Real) else np.int32, (size,) if size else ()))
            for slot_name in [f"{name}[{index}]" for index in range(size)] if size else [name]:
                self.slot_names.append(slot_name)
                rows.append(self._next_slot(part))
        self.dtype = np.dtype(fields, align=True)
        self.slots = records(Slot, len(rows))
        as_numpy(self.slots)[:] = rows

    def _next_slot(self, part: Part) -> tuple[int, int, int, float, float]:
        if isinstance(part, Real):
            slot = (self.width, 1, self.num_reals, part.low, part.high)
            self.num_reals += 1
        else:
            slot = (self.width, part.count if isinstance(part, Choice) else 2, -1, 0.0, 0.0)
        self.width += slot[1]
        return slot


def _check(name: str, part: Part) -> None:
    if not isinstance(part, Part):
        raise InputError(f"The action part '{name}' must be a kit.Choice, Switches or Real.")
    count = part.count if isinstance(part, Choice) else part.size
    most = MAX_OPTIONS if isinstance(part, Choice) else MAX_SLOTS
    if count is not None and not 1 <= count <= most:
        raise InputError(f"The action part '{name}' has the size {count}, where 1 to {most:,} are supported.")
    if isinstance(part, Real) and (math.isnan(part.high - part.low) or part.low >= part.high):
        raise InputError(f"The action part '{name}' needs low < high, not {part.low} and {part.high}.")
