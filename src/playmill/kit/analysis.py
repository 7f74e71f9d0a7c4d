"""What a game's `analyse` function takes and returns. It adds the game's own tables to `playmill report`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from playmill.utils.array_types import BoolArray, Float64Array, Int64Array


@dataclass(frozen=True)
class Episodes:
    """The episodes of an evaluation. Every array has one entry or row for each episode."""

    first_states: Any
    """The states after `reset`, as a NumPy record array."""
    last_states: Any
    """The states after the last step, as a NumPy record array."""
    successes: BoolArray
    """Whether the episode was a success."""
    lengths: Int64Array
    """How many steps the episode took."""
    metrics: Mapping[str, Float64Array]
    """The game's `metrics`, by name."""
    uses: Mapping[str, Int64Array]
    """For each `Choice` with named options, how often each option was chosen: (episodes, options)."""


@dataclass(frozen=True)
class Table:
    """A table for the report.

    Example:
        ```python
        kit.Table("Wins by deck", ["Deck", "Win rate"], [["Red", (31, 100)], ["Blue", (44, 100)]])
        ```
    """

    title: str
    columns: Sequence[str]
    """The column headings."""
    rows: Sequence[Sequence[Any]]
    """A cell is text or a number. A pair (hits, trials) is shown as a rate with its confidence interval."""
