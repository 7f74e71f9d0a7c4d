"""What a policy has learned: where it wins, what ends its runs, what it buys and what it plays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.catalog import DECKS, STAKES
from playmill.games.balatro.text.names import HAND_NAMES


def _shares(names: Sequence[Any], counts: Any, total: int) -> list[list[Any]]:
    """The commonest first."""
    return [[names[at], (counts[at], total)] for at in np.argsort(-counts, kind="stable") if counts[at]]


def analyse(played: kit.Episodes) -> list[kit.Table]:
    runs, won, owned = played.last_states.run, played.successes, played.last_states.bought > 0
    names, lost = [thing.name for thing in THINGS], runs[~won]

    def win_rate(which: Any) -> tuple[int, int]:
        return won[which].sum(), which.sum()

    decks = [[list(DECKS)[deck], win_rate(runs.deck_number == deck)] for deck in np.unique(runs.deck_number)]
    stakes = [[list(STAKES)[stake - 1], win_rate(runs.stake == stake)] for stake in np.unique(runs.stake)]
    antes = [[ante, (count, len(won))] for ante, count in zip(*np.unique(lost.ante, return_counts=True), strict=True)]
    jokers = [
        [names[key], share, win_rate(owned[:, key])]
        for key, share in _shares(range(len(names)), owned.sum(axis=0), len(won))
    ]
    plays = runs.plays.sum(axis=0)
    return [
        kit.Table("Wins by deck", ["deck", "won"], decks),
        kit.Table("Wins by stake", ["stake", "won"], stakes),
        kit.Table("The ante that ends a run", ["ante", "share of runs"], antes),
        kit.Table(
            "The blind that ends a run", ["blind", "share of runs"], _shares(names, np.bincount(lost.blind), len(won))
        ),
        kit.Table("Jokers", ["joker", "runs that owned it", "won"], jokers),
        kit.Table("Hand types", ["hand type", "share of plays"], _shares(HAND_NAMES, plays, plays.sum())),
    ]
