"""The menu layout as a `kit.Game`, with its curriculum."""

import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro import drawing
from playmill.games.balatro.catalog import STAKES
from playmill.games.balatro.constants import LAST_ANTE
from playmill.games.balatro.menu import episode, observation, rows
from playmill.games.balatro.menu.analysis import analyse
from playmill.games.balatro.menu.heuristics import make_menu_tables
from playmill.games.balatro.menu.state import MenuState
from playmill.games.balatro.state import MAX_HELD
from playmill.games.balatro.tables import RunTables

_EARLY_ANTES = {2: 0.7, 5: 0.4}  # the first stages: the ante to beat, and the share of runs that must beat it
_STAKE_THRESHOLD = 0.15  # the win rate at which training moves on to the next stake
_SEARCH_STEPS = 1000
_SEARCH_DEPTH = 4


def menu_game(rules: RunTables, **fields: Any) -> kit.Game:
    """Return the game in the menu layout. `fields` are further fields of `kit.Game`.

    The curriculum goes through two early antes, and then adds one stake at a time. The starts must be sorted by stake.
    """
    stakes: Any = np.asarray(rules.starts)["stake"]
    start_counts = {stake: int((stakes <= stake).sum()) for stake in np.unique(stakes).tolist()}
    stages = []
    limits = []
    for ante, threshold in _EARLY_ANTES.items():
        stages.append(kit.Stage(f"ante {ante}", threshold))
        limits.append((ante, min(start_counts.values())))
    for stake, count in start_counts.items():
        stages.append(kit.Stage(f"{list(STAKES)[stake - 1]} stake", _STAKE_THRESHOLD))
        limits.append((LAST_ANTE, count))
    return kit.Game(
        state=MenuState,
        tables=make_menu_tables(rules, limits),
        action={"move": kit.Choice(rows.NAMES)},
        observation=observation.FIELDS,
        reset=episode.reset,
        step=episode.step,
        legal=episode.legal,
        observe=observation.observe,
        measure=episode.measure,
        scripted=episode.scripted,
        resample_hidden=episode.resample_hidden,
        objective="win",
        stages=stages,
        search_steps=_SEARCH_STEPS,
        search_depth=_SEARCH_DEPTH,
        analyse=analyse,
        drawing=drawing.drawing_of(functools.partial(_draw, rules)),
        **fields,
    )


def _draw(rules: RunTables, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    """Draw the run as the other layouts do, giving it the last row's cards as the switches of a compact action."""
    cards = moments[-2].state.menu[moments[-1].action.move].cards if len(moments) > 1 else 0
    action = SimpleNamespace(cards=[cards >> place & 1 for place in range(MAX_HELD)])
    drawing.draw(rules, canvas, [kit.Moment(each.state.run, action, each.outcome) for each in moments])
