"""The `connect4` game. The entry point in pyproject.toml names the function `connect4`."""

from playmill import kit
from playmill.games.connect4 import observation, rules
from playmill.games.connect4.drawing import DRAWING, describe


def connect4() -> kit.Game:
    """Connect Four, for two players."""
    return kit.Game(
        players=2,
        state=rules.State,
        observation=observation.FIELDS,
        action={"column": kit.Choice([str(number) for number in range(1, rules.COLUMNS + 1)])},
        reset=rules.reset,
        legal=rules.legal,
        step=rules.step,
        observe=observation.observe,
        scripted=rules.scripted,
        max_steps=rules.ROWS * rules.COLUMNS,
        perfect_information=True,  # so training and play can use tree search
        describe=describe,
        drawing=DRAWING,
    )
