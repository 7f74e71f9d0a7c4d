"""What a game's `solve` function returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Optimum:
    """Optimal play in a game that can be solved. It is the baseline `GAME@optimal`, and `eval` compares with it."""

    value: float
    """The mean that optimal play reaches: that of `metric` if one is named, and otherwise that of the objective."""
    play: Callable[[Any, Any], None]
    """A plain function `(states, actions)` that fills in the best actions. Both are NumPy record arrays."""
    metric: str | None = None
    """The name of the metric that `value` refers to."""
    about: str = ""
    """A sentence on what the solution assumes."""
