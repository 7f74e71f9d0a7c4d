"""The stages of a game's curriculum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from playmill.errors import InputError, quote

STAGE_FIELD = "stage"
MAX_STAGES = 1000


@dataclass(frozen=True)
class Stage:
    """One stage of a curriculum. Training moves on to the next when the agent has passed it.

    Example:
        ```python
        stages = [kit.Stage("small maze", threshold=0.9), kit.Stage("large maze")]
        ```
    """

    name: str
    threshold: float = 0.7
    """The stage is passed once there is statistical evidence that the success rate in training exceeds this."""
    patience: int | None = None
    """The number of steps after which an unfinished episode counts as a failure in that rate. By default, 10,000."""

    def __post_init__(self) -> None:
        if not (isinstance(self.threshold, float) and 0 < self.threshold < 1):
            raise InputError(f"The stage {quote(self.name)} needs a threshold between 0 and 1, not {self.threshold}.")
        if self.patience is not None and not (isinstance(self.patience, int) and self.patience >= 1):
            raise InputError(f"The stage {quote(self.name)} needs a patience of at least 1 step, not {self.patience}.")


def as_stages(declared: Any) -> tuple[Stage, ...]:
    """Check the stages that a game declares, and turn each plain name into a `Stage` with the default threshold."""
    is_list = isinstance(declared, Sequence) and not isinstance(declared, str) and len(declared) <= MAX_STAGES
    if not (is_list and all(isinstance(stage, str | Stage) for stage in declared)):
        raise InputError(f"Stages are a list of up to {MAX_STAGES:,} names or kit.Stages, not {quote(declared)}.")
    return tuple(stage if isinstance(stage, Stage) else Stage(stage) for stage in declared)
