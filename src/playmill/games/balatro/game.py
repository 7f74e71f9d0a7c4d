"""The `balatro` game and its settings."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from playmill import kit
from playmill.games.balatro import actions, catalog, drawing, episode, observation
from playmill.games.balatro.book import make_book
from playmill.games.balatro.menu.game import menu_game
from playmill.games.balatro.rules.hiding import resample_hidden
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_HELD, MAX_JOKERS
from playmill.games.balatro.text import console, names
from playmill.games.balatro.text.sitting import bare_game
from playmill.games.balatro.text.starts import make_start
from playmill.kit.settings import check_ranges

_ALL = "all"
_MAX_STEPS = 5000


@dataclass(frozen=True)
class Settings:
    deck: str = "red"
    """One of the 15 by name, or all, for a random one in each run."""
    stake: int | str = 1
    """1 to 8, a colour, or all."""
    seed: str | None = None
    """The game's seed for every run. By default each has a new one."""
    layout: Literal["default", "menu", "compact", "classic"] = "default"
    """menu, the default, offers moves with figures. compact has ids and choices. classic is flat, with switches."""
    reward: Literal["default", "classic"] = "default"
    """classic pays for score progress and blinds, and doubles the total on a win."""
    masks: bool = True
    """Without them, an illegal action changes nothing and is penalised."""
    endless: bool = False
    """Play on after a win."""
    most_moves: int = 4
    """How many times in a row an agent may move a joker."""
    hand_rows: int = 16
    """How many cards of the hand are observed."""
    joker_rows: int = 10
    """The same for jokers."""
    consumable_rows: int = 6
    """And for consumables."""


def balatro(settings: Settings) -> kit.Game:
    """Play poker hands, and buy jokers, to beat the eight antes of Balatro."""
    check_ranges(settings, ["most_moves"], 0, 1000)
    check_ranges(settings, ["hand_rows"], 1, MAX_HELD)
    check_ranges(settings, ["joker_rows"], 1, MAX_JOKERS)
    check_ranges(settings, ["consumable_rows"], 1, MAX_CONSUMABLES)
    decks = range(len(catalog.DECKS)) if _is_all(settings.deck) else [names.read_deck(settings.deck)]
    stakes = range(1, len(catalog.STAKES) + 1) if _is_all(settings.stake) else [names.read_stake(settings.stake)]
    seed = "" if settings.seed is None else names.read_seed(settings.seed)
    starts = np.concatenate([make_start(seed, deck, stake) for stake in stakes for deck in decks])
    return game_of(starts, settings, console=functools.partial(console.play, seed, decks, stakes))


def _is_all(setting: int | str) -> bool:
    return str(setting).strip().lower() == _ALL


def game_of(starts: Any, settings: Settings, **more: Any) -> kit.Game:
    """Each episode takes one of the `starts`."""
    is_classic, rows = settings.layout == "classic", (settings.hand_rows, settings.joker_rows, settings.consumable_rows)
    book = make_book(
        starts,
        is_for_agents=True,
        most_moves=settings.most_moves,
        is_endless=settings.endless,
        is_classic_reward=settings.reward == "classic",
    )
    more |= {"rewards": episode.REWARDS[settings.reward], "objective": "blinds", "metrics": episode.METRICS}
    more |= {"higher_is_better": ["ante", "blinds"], "lower_is_better": ["inexact"]}
    more |= {"max_steps": _MAX_STEPS} | ({} if settings.masks else {"legal": None})
    if settings.layout in ("default", "menu"):
        return menu_game(book, **more | {"objective": "win"})
    if is_classic:
        more = {"action": actions.CLASSIC, "step": actions.classic_step, "legal": actions.classic_legal} | more
    return bare_game(
        book,
        observation=observation.fields(is_classic, *rows),
        observe=observation.observe,
        measure=episode.measure,
        resample_hidden=resample_hidden,
        version=2,  # in version 1 the objective of these layouts grew by going back an ante
        drawing=drawing.drawing_of(functools.partial(drawing.draw, book)),
        **more,
    )
