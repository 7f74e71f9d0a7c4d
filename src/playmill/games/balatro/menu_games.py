"""The two layouts that list good moves, `ranked` and `menu`, as a `kit.Game` with a curriculum."""

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro import drawing
from playmill.games.balatro.advice.choices import Choice, menu_choice, ranked_choice
from playmill.games.balatro.advice.words import move_words
from playmill.games.balatro.catalog import STAKES
from playmill.games.balatro.constants import LAST_ANTE
from playmill.games.balatro.menu import episode as menu_episode
from playmill.games.balatro.menu import observation as menu_observation
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.analysis import analyse
from playmill.games.balatro.menu.heuristics import make_menu_tables
from playmill.games.balatro.menu.state import NO_MOVE, MenuState
from playmill.games.balatro.ranked import episode as ranked_episode
from playmill.games.balatro.ranked import observation as ranked_observation
from playmill.games.balatro.ranked.features import MAX_MOVES
from playmill.games.balatro.ranked.state import RankedState
from playmill.games.balatro.state import MAX_HELD
from playmill.games.balatro.tables import RunTables

ChoiceAt = Callable[[Any, int], Choice]
"""Returns the move that an action takes in a state."""

RANKED_VERSION = 3  # before this version, the default layout was `menu`

_EARLY_ANTES = {2: 0.7, 5: 0.4}  # the first stages: the ante to beat, and the share of runs that must beat it
_STAKE_THRESHOLD = 0.15  # the win rate at which training moves on to the next stake
_SEARCH_DEPTH = 4


def ranked_game(rules: RunTables, **fields: Any) -> kit.Game:
    """Return the game in the ranked layout. `fields` are further fields of `kit.Game`."""
    return kit.Game(
        state=RankedState,
        action={"move": kit.Choice([f"rank {row + 1}" for row in range(MAX_MOVES)])},
        observation=ranked_observation.FIELDS,
        reset=ranked_episode.reset,
        step=ranked_episode.step,
        legal=ranked_episode.legal,
        observe=ranked_observation.observe,
        scripted=ranked_episode.scripted,
        version=RANKED_VERSION,
        search_steps=500,
        **_shared_fields(rules, ranked_choice, orders_cards=True),
        **fields,
    )


def menu_game(rules: RunTables, **fields: Any) -> kit.Game:
    """Return the game in the menu layout. `fields` are further fields of `kit.Game`."""
    return kit.Game(
        state=MenuState,
        action={"move": kit.Choice(rows.NAMES)},
        observation=menu_observation.FIELDS,
        reset=menu_episode.reset,
        step=menu_episode.step,
        legal=menu_episode.legal,
        observe=menu_observation.observe,
        scripted=menu_episode.scripted,
        search_steps=1000,
        **_shared_fields(rules, menu_choice, orders_cards=False),
        **fields,
    )


def _shared_fields(rules: RunTables, choice_at: ChoiceAt, orders_cards: bool) -> dict[str, Any]:
    """Return the fields of `kit.Game` that both layouts have.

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
    return {
        "tables": make_menu_tables(rules, limits, orders_cards),
        "measure": menu_episode.measure,
        "resample_hidden": menu_episode.resample_hidden,
        "objective": "win",
        "stages": stages,
        "search_depth": _SEARCH_DEPTH,
        "analyse": analyse,
        "drawing": drawing.drawing_of(
            functools.partial(_draw, rules, choice_at), functools.partial(_name_option, rules, choice_at)
        ),
    }


def _draw(rules: RunTables, choice_at: ChoiceAt, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    """Draw the run as the other layouts do, giving it the last move's cards as the switches of a compact action."""
    cards = choice_at(moments[-2].state, moments[-1].action.move).option.cards if len(moments) > 1 else 0
    action = SimpleNamespace(cards=[cards >> place & 1 for place in range(MAX_HELD)])
    drawing.draw(rules, canvas, [kit.Moment(each.state.run, action, each.outcome) for each in moments])


def _name_option(rules: RunTables, choice_at: ChoiceAt, state: Any, slot: int, action: int) -> str:
    """Return an action's move in the game's words. Without masks, the action may be an empty row."""
    state = kit.proxy(state)
    choice = choice_at(state, action)
    if choice.option.verb == NO_MOVE:
        return "No move"
    return move_words(state.run, kit.proxy(rules), choice)
