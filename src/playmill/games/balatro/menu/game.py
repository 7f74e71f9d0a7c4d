"""This layout as a game, with its curriculum."""

import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro import drawing
from playmill.games.balatro.catalog import STAKES
from playmill.games.balatro.menu import observation, playing
from playmill.games.balatro.menu.analysis import analyse
from playmill.games.balatro.menu.desk import ROWS, Desk
from playmill.games.balatro.menu.lore import make_guide
from playmill.games.balatro.state import MAX_HELD, Book
from playmill.games.balatro.terms import LAST_ANTE

_EARLY_ANTES = {2: 0.7, 5: 0.4}  # and the share of runs that must pass them
_STAKE_THRESHOLD = 0.15
_SEARCH_STEPS, _SEARCH_DEPTH = 1000, 4


def menu_game(book: Book, **more: Any) -> kit.Game:
    """Training goes through early antes, and then through the stakes of the starts, which are in rising order."""
    stakes: Any = np.asarray(book.starts)["stake"]
    counts = {stake: int((stakes <= stake).sum()) for stake in np.unique(stakes).tolist()}
    stages = [kit.Stage(f"ante {ante}", threshold) for ante, threshold in _EARLY_ANTES.items()]
    stages += [kit.Stage(f"{list(STAKES)[stake - 1]} stake", _STAKE_THRESHOLD) for stake in counts]
    limits = [(ante, min(counts.values())) for ante in _EARLY_ANTES] + [(LAST_ANTE, each) for each in counts.values()]
    rules = {
        name: getattr(playing, name) for name in ("reset", "step", "legal", "measure", "scripted", "resample_hidden")
    }
    return kit.Game(
        state=Desk,
        tables=make_guide(book, limits),
        observation=observation.FIELDS,
        observe=observation.observe,
        action={"move": kit.Choice(ROWS)},
        stages=stages,
        search_steps=_SEARCH_STEPS,
        search_depth=_SEARCH_DEPTH,
        analyse=analyse,
        drawing=drawing.drawing_of(functools.partial(_draw, book)),
        **rules | more,
    )


def _draw(book: Book, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    cards = moments[-2].state.menu[moments[-1].action.move].cards if len(moments) > 1 else 0
    action = SimpleNamespace(cards=[cards >> place & 1 for place in range(MAX_HELD)])
    drawing.draw(book, canvas, [kit.Moment(each.state.run, action, each.outcome) for each in moments])
