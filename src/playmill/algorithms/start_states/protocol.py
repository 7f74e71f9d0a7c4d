"""`StartStates`, the interface of whatever decides where episodes start."""

from typing import NamedTuple, Protocol

from playmill.utils.array_types import BoolArray


class RolloutOutcomes(NamedTuple):
    """How a rollout's episodes ended. The arrays have shape (num_steps, num_envs), and cover the envs of all ranks."""

    ended: BoolArray
    succeeded: BoolArray  # it has a meaning only where an episode ended
    iteration: int  # counted from 0
    steps: int  # of the run so far, this rollout included
    seconds: float


class StartStates(Protocol):
    """Decides where the next episodes of some envs start. The trainer calls the methods, which by default do nothing.

    An implementation is given this rank's vector env, and its position `local` among the envs of all ranks. It
    decides for all envs and applies its slice, so that the result does not depend on the number of ranks.
    """

    def before_reset(self) -> None:
        """Prepare for a reset of all envs, which discards the episodes in progress."""
        return

    def before_rollout(self, iteration: int) -> None:
        """Choose the starts of episodes that begin during the coming rollout."""
        return

    def after_rollout(self, outcomes: RolloutOutcomes) -> dict[str, float]:
        """Learn from a rollout's outcomes, perhaps choose new starts, and return metrics to log."""
        return {}
