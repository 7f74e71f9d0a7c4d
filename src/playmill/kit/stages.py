"""The stages of a curriculum, from the easiest to the game itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from playmill.errors import InputError, quote

STAGE_FIELD = "stage"
MAX_STAGES = 1000


@dataclass(frozen=True)
class Stage:
    name: str
    threshold: float = 0.7
    """The stage is passed on evidence that the success rate in training exceeds this."""
    patience: int | None = None
    """An episode that is still going after this many steps counts as a failure in that evidence. By default, 10,000."""

    def __post_init__(self) -> None:
        if not (isinstance(self.threshold, float) and 0 < self.threshold < 1):
            raise InputError(f"The stage {quote(self.name)} needs a threshold between 0 and 1, not {self.threshold}.")
        if not (self.patience is None or (isinstance(self.patience, int) and self.patience >= 1)):
            raise InputError(f"The stage {quote(self.name)} needs a patience of at least 1 step, not {self.patience}.")


def as_stages(declared: Any) -> tuple[Stage, ...]:
    """A name alone stands for a stage with the usual threshold."""
    is_list = isinstance(declared, Sequence) and not isinstance(declared, str) and len(declared) <= MAX_STAGES
    if not (is_list and all(isinstance(each, str | Stage) for each in declared)):
        raise InputError(f"Stages are a list of up to {MAX_STAGES:,} names or kit.Stages, not {quote(declared)}.")
    return tuple(each if isinstance(each, Stage) else Stage(each) for each in declared)
