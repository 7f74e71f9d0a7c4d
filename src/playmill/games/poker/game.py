"""The `poker` game and its settings. The entry point in pyproject.toml names the function `poker`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from playmill import kit
from playmill.games.poker import rules
from playmill.games.poker.best_response import GameTree
from playmill.games.poker.drawing import DRAWING, describe


@dataclass(frozen=True)
class PokerSettings:
    """Which of the two games to play."""

    variant: Literal["kuhn", "leduc"] = "leduc"
    """kuhn has three cards and one bet of 1. leduc has six cards, a public card, and two rounds with raises of 2 and
    4."""


def poker(settings: PokerSettings) -> kit.Game:
    """Kuhn or Leduc poker, for two players."""
    if settings.variant == "kuhn":
        variant = rules.Variant(copies=1, max_raises=1, raise_sizes=np.array([1]))
    else:
        variant = rules.Variant(copies=2, max_raises=2, raise_sizes=np.array([2, 4]))
    max_moves = len(variant.raise_sizes) * rules.MAX_MOVES
    return kit.Game(
        players=2,
        state=rules.State,
        tables=variant,
        observation={
            "seat": kit.Vector(2, normalize=False),
            "card": kit.Vector(rules.NUM_RANKS, normalize=False),
            "public_card": kit.Vector(rules.NUM_RANKS, normalize=False),
            "moves": kit.Vector(max_moves * len(rules.MOVES), normalize=False),
        },
        action={"move": kit.Choice(rules.MOVES)},
        rewards={"chips": 1.0},
        reset=rules.reset,
        legal=rules.legal,
        step=rules.step,
        observe=rules.observe,
        scripted=rules.scripted,
        max_steps=max_moves,
        exploitability=GameTree(variant).exploitability,
        describe=describe,
        drawing=DRAWING,
    )
