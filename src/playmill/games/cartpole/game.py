"""The `cartpole` game and its settings. The entry point in pyproject.toml names the function `cartpole`."""

from dataclasses import dataclass

from playmill import kit
from playmill.games.cartpole import rules
from playmill.games.cartpole.analysis import analyse
from playmill.games.cartpole.drawing import DRAWING


@dataclass(frozen=True)
class CartPoleSettings:
    """Each field becomes a flag, such as `--game.max-steps`, and its docstring becomes the flag's help."""

    max_steps: int = 500
    """An episode is truncated after this many steps, and then counts as a success."""
    frame_skip: int = 1
    """How many steps each push is held for."""


def cartpole(settings: CartPoleSettings) -> kit.Game:
    """Balance a pole on a cart, as in Gymnasium's CartPole-v1."""
    return kit.Game(
        # The rules reach these names as attributes: `out.motion`, `action.push` and `reward.upright`.
        observation={"motion": kit.Vector(4)},
        action={"push": kit.Choice(["left", "right"])},
        rewards={"upright": 1.0},  # each reward channel, with its weight
        state=rules.CartPoleState,
        reset=rules.reset,
        step=rules.step,
        observe=rules.observe,
        # Everything below is optional.
        scripted=rules.scripted,
        max_steps=settings.max_steps,
        frame_skip=settings.frame_skip,
        survival=True,  # lasting until `max_steps` is a success
        higher_is_better=["length"],  # how `compare` and `sweep` rank episode lengths
        perfect_information=True,  # nothing is hidden from the agent, so `--search` may read the state
        analyse=analyse,
        drawing=DRAWING,
    )
