"""`Agent`, the protocol of everything that chooses actions."""

from typing import Protocol

from playmill.envs.vec_env import VecEnv
from playmill.nn.model import Model
from playmill.utils.array_types import BoolArray


class Actor(Protocol):
    """A function that chooses the next action of each row of one vector env.

    It reads the env's observations and masks, and writes into `envs.actions`. It takes and returns no arrays, because a
    mask may depend on earlier parts of the action, and so that nothing is copied. What it remembers between steps
    belongs in `envs.agent_memory`, and its randomness comes from `envs.agent_rngs`. An episode then goes the same way
    in any row, and with any number of envs or threads.
    """

    def __call__(self, needed: BoolArray | None = None) -> None:
        """Write a legal action for every row. An agent may skip costly work, such as search, in rows not `needed`."""


class Agent(Protocol):
    """A way to choose actions, such as a trained policy, a script, random play or search.

    An agent holds no state of an episode, so it can play in any number of vector envs at once.

    Example:
        act = agent.bind(envs)
        envs.reset(seeds)
        for _ in range(100):
            act()
            envs.step()
    """

    @property
    def name(self) -> str:
        """What results call this way of playing, such as "greedy" or "random"."""

    @property
    def model(self) -> Model | None:
        """The trained network that the agent relies on, if any. The viewer shows its probabilities and values."""

    def bind(self, envs: VecEnv) -> Actor:
        """Return the function that acts in `envs`. Call this before the episodes start.

        Raises:
            InputError: The agent cannot play this env.
        """

    def stochastic(self) -> "Agent":
        """Return the agent as it would play in training: a policy samples its actions, and nothing searches."""
