"""A game's action space: named parts, which an agent chooses one slot after another.

A `Choice` is one slot, and each switch and each real number is one. The mask of a slot may depend on the slots before
it, so the policy is autoregressive in its masks.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.kit.record_types import Record, as_numpy, i64, records

MAX_OPTIONS = 2**20  # in one choice
MAX_SLOTS = 2**12  # in one part


class Action:
    """The type of the `action` that `step` and `legal` read and `scripted` writes. It is for annotations only.

    Each part is an attribute: `action.move` for the part named "move".
    """

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(name)


@dataclass(frozen=True)
class Choice:
    """An action part that is one of several options, like Gymnasium's `Discrete`. Rules see an integer from 0.

    Example:
        ```python
        action = {"move": kit.Choice(["left", "stay", "right"])}
        ```
    """

    options: int | Sequence[str]
    """The number of options, or their names for reports to use."""

    def __post_init__(self) -> None:
        options = int(self.options) if isinstance(self.options, int | np.integer) else tuple(self.options)
        object.__setattr__(self, "options", options)

    @property
    def count(self) -> int:
        """The number of options."""
        return self.options if isinstance(self.options, int) else len(self.options)


@dataclass(frozen=True)
class Switches:
    """An action part that is an array of 0 (off) and 1 (on), like Gymnasium's `MultiBinary`."""

    size: int
    """The number of switches."""


@dataclass(frozen=True)
class Real:
    """An action part that is a float, or an array of floats, like Gymnasium's `Box`."""

    low: float = -1.0
    """The lower bound, which may be `-math.inf`."""
    high: float = 1.0
    """The upper bound, which may be `math.inf`."""
    size: int | None = None
    """The length of the array, or None for a single float."""


Part = Choice | Switches | Real


class Slot(Record):
    """One slot of an action, and its columns, which are the same in a mask and in a network's output.

    A choice or switch has a column for each option. A real number has one column: its mean in the output, and in the
    mask whether it is used.
    """

    start: i64  # the first column
    width: i64  # the number of columns
    real_index: i64  # which of the real numbers this is, or -1 for a choice or switch
    low: float  # the bounds of a real number
    high: float


class ActionLayout:
    """Lays the parts of an action out as a row of slots: int32 for choices and switches, float32 for real numbers.

    Attributes:
        parts: The parts, by name.
        dtype: The row as a record with a field for each part, which is how rules see it.
        slots: A `Slot` record for each slot.
        slot_names: For messages, as in "move" or "cards[3]".
        width: The number of columns in a mask, and in a network's output.
        num_reals: How many of the slots are real numbers.
    """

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
            _check_part(name, part)
            size = None if isinstance(part, Choice) else part.size
            item_type = np.float32 if isinstance(part, Real) else np.int32
            fields.append((name, item_type, (size,) if size else ()))
            slot_names = [f"{name}[{index}]" for index in range(size)] if size else [name]
            self.slot_names += slot_names
            rows += [self._add_slot(part) for _ in slot_names]
        self.dtype = np.dtype(fields, align=True)
        self.slots = records(Slot, len(rows))
        as_numpy(self.slots)[:] = rows

    @property
    def has_choices(self) -> bool:
        """Whether any slot is a choice or a switch."""
        return self.num_reals < len(self.slots)

    @property
    def is_one_choice(self) -> bool:
        """Whether the whole action is a single `Choice`."""
        return len(self.slots) == 1 and isinstance(next(iter(self.parts.values())), Choice)

    def _add_slot(self, part: Part) -> tuple[int, int, int, float, float]:
        """Assign the next columns to one slot of `part`, and return its row of `slots`."""
        start = self.width
        if isinstance(part, Real):
            self.width += 1
            self.num_reals += 1
            return start, 1, self.num_reals - 1, part.low, part.high
        width = part.count if isinstance(part, Choice) else 2
        self.width += width
        return start, width, -1, 0.0, 0.0


def _check_part(name: str, part: Part) -> None:
    if not isinstance(part, Part):
        raise InputError(f"The action part '{name}' must be a kit.Choice, Switches or Real.")
    size = part.count if isinstance(part, Choice) else part.size
    max_size = MAX_OPTIONS if isinstance(part, Choice) else MAX_SLOTS
    if size is not None and not 1 <= size <= max_size:
        raise InputError(f"The action part '{name}' has the size {size}, where 1 to {max_size:,} are supported.")
    if isinstance(part, Real) and (math.isnan(part.high - part.low) or part.low >= part.high):
        raise InputError(f"The action part '{name}' needs low < high, not {part.low} and {part.high}.")
