"""The `cartpole` game and its settings."""

from dataclasses import dataclass

from playmill import kit
from playmill.games.cartpole import rules
from playmill.games.cartpole.analysis import analyse
from playmill.games.cartpole.drawing import DRAWING


@dataclass(frozen=True)
class Settings:
    max_steps: int = 500
    """An episode that lasts this long is cut off, and counts as a success."""
    frame_skip: int = 1
    """How many ticks each push is held for."""


def cartpole(settings: Settings) -> kit.Game:
    """Balance a pole on a cart, as in Gymnasium's CartPole-v1."""
    return kit.Game(
        state=rules.State,
        observation={"motion": kit.Vector(4)},
        action={"push": kit.Choice(["left", "right"])},
        rewards={"upright": 1.0},
        reset=rules.reset,
        step=rules.step,
        observe=rules.observe,
        scripted=rules.scripted,
        max_steps=settings.max_steps,
        frame_skip=settings.frame_skip,
        survival=True,
        higher_is_better=["length"],
        perfect_information=True,
        analyse=analyse,
        drawing=DRAWING,
    )
