"""A game's own account of how a policy plays it, for the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from playmill.utils.array_types import BoolArray, Float64Array, Int64Array


@dataclass(frozen=True)
class Episodes:
    """What evaluation played. Every array has one entry or row for each episode."""

    first_states: Any
    """A NumPy record array, as after `reset`."""
    last_states: Any
    """The same, as the last step left them."""
    successes: BoolArray
    lengths: Int64Array
    metrics: Mapping[str, Float64Array]
    uses: Mapping[str, Int64Array]
    """For each `Choice` with named options, how often each was chosen."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    """A cell is text or a number. A pair (hits, trials) is shown as a rate with its interval."""
