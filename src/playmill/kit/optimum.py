"""The best that can be done in a game that can be solved."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Optimum:
    value: float
    """The best mean of `metric`, or of the objective."""
    play: Callable[[Any, Any], None]
    """The best strategy, in plain Python: from a NumPy record array of states, it fills in one of actions."""
    metric: str | None = None
    about: str = ""
    """A sentence on what the optimum assumes."""
