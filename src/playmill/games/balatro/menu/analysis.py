"""The tables of `playmill report`: where an agent wins, what ends its runs, and what it buys and plays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro.catalog import DECKS, STAKES
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.text.parser import HAND_NAMES


def _shares(names: Sequence[Any], counts: Any, total: int) -> list[list[Any]]:
    """Return a row of a name and (count, total) for each count above 0, the largest first."""
    return [[names[at], (counts[at], total)] for at in np.argsort(-counts, kind="stable") if counts[at]]


def analyse(played: kit.Episodes) -> list[kit.Table]:
    """Return the report's tables for some finished episodes."""
    runs = played.last_states.run
    won = played.successes
    lost = runs[~won]
    owned = played.last_states.bought > 0  # (episode, key)
    names = [definition.name for definition in DEFINITIONS]

    def win_rate(selected: Any) -> tuple[int, int]:
        return won[selected].sum(), selected.sum()

    decks = [[list(DECKS)[deck], win_rate(runs.deck_number == deck)] for deck in np.unique(runs.deck_number)]
    stakes = [[list(STAKES)[stake - 1], win_rate(runs.stake == stake)] for stake in np.unique(runs.stake)]
    antes = [[ante, (count, len(won))] for ante, count in zip(*np.unique(lost.ante, return_counts=True), strict=True)]
    blinds = _shares(names, np.bincount(lost.blind), len(won))
    jokers = [
        [names[key], share, win_rate(owned[:, key])]
        for key, share in _shares(range(len(names)), owned.sum(axis=0), len(won))
    ]
    plays = runs.plays.sum(axis=0)
    return [
        kit.Table("Wins by deck", ["deck", "won"], decks),
        kit.Table("Wins by stake", ["stake", "won"], stakes),
        kit.Table("The ante that ends a run", ["ante", "share of runs"], antes),
        kit.Table("The blind that ends a run", ["blind", "share of runs"], blinds),
        kit.Table("Jokers", ["joker", "runs that owned it", "won"], jokers),
        kit.Table("Hand types", ["hand type", "share of plays"], _shares(HAND_NAMES, plays, plays.sum())),
    ]
