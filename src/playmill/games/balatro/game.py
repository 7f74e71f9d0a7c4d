"""The `balatro` game and its settings."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from playmill import kit
from playmill.games.balatro import actions, catalog, drawing, episode, observation
from playmill.games.balatro.definitions import make_tables
from playmill.games.balatro.menu_games import RANKED_VERSION, menu_game, ranked_game
from playmill.games.balatro.rules.hidden import resample_hidden
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_HELD, MAX_JOKERS, Run
from playmill.games.balatro.text import console, parser
from playmill.games.balatro.text.starts import make_start
from playmill.kit.settings import check_ranges

_ALL = "all"
_MAX_STEPS = 5000


@dataclass(frozen=True)
class BalatroSettings:
    """The settings of the game, which are given as `--game.NAME`."""

    deck: str = "red"
    """The name of a deck, or all for a random one in each run."""
    stake: int | str = 1
    """The stake, as 1 to 8 or a colour, or all for a random one in each run."""
    seed: str | None = None
    """The game's seed for every run. By default each run has a new one."""
    layout: Literal["default", "ranked", "menu", "compact", "classic"] = "default"
    """How the agent sees and acts. ranked (the default) shows a set of good moves, and menu has them in fixed rows.
    compact and classic allow any move, and show ids or one-hot vectors."""
    reward: Literal["default", "classic"] = "default"
    """The reward. default pays mostly for a win. classic pays for score and blinds, and doubles the total on a win."""
    masks: bool = True
    """Mask illegal actions. Without masks, an illegal action changes nothing and is penalised."""
    endless: bool = False
    """Play on after a win."""
    most_moves: int = 4
    """How many times in a row an agent may move a joker."""
    hand_rows: int = 16
    """How many cards of the hand the compact and classic layouts observe."""
    joker_rows: int = 10
    """How many jokers the compact and classic layouts observe."""
    consumable_rows: int = 6
    """How many consumables the compact and classic layouts observe."""

    @staticmethod
    def upgrade(stored: dict[str, Any], version: int) -> dict[str, Any]:
        """Name the layout that was the default when a run was stored."""
        if version < RANKED_VERSION and stored.get("layout") == "default":
            return stored | {"layout": "menu"}
        return stored


def balatro(settings: BalatroSettings) -> kit.Game:
    """Play poker hands, and buy jokers, to beat the eight antes of Balatro."""
    check_ranges(settings, ["most_moves"], 0, 1000)
    check_ranges(settings, ["hand_rows"], 1, MAX_HELD)
    check_ranges(settings, ["joker_rows"], 1, MAX_JOKERS)
    check_ranges(settings, ["consumable_rows"], 1, MAX_CONSUMABLES)
    decks = range(len(catalog.DECKS)) if _is_all(settings.deck) else [parser.read_deck(settings.deck)]
    stakes = range(1, len(catalog.STAKES) + 1) if _is_all(settings.stake) else [parser.read_stake(settings.stake)]
    seed = "" if settings.seed is None else parser.read_seed(settings.seed)
    starts = np.concatenate([make_start(seed, deck, stake) for stake in stakes for deck in decks])
    return make_game(starts, settings, console=functools.partial(console.play, seed, decks, stakes))


def _is_all(setting: int | str) -> bool:
    return str(setting).strip().lower() == _ALL


def make_game(starts: Any, settings: BalatroSettings, **overrides: Any) -> kit.Game:
    """Return the game in which each episode takes one of `starts`. `overrides` are further fields of `kit.Game`."""
    tables = make_tables(
        starts,
        is_for_agents=True,
        most_moves=settings.most_moves,
        is_endless=settings.endless,
        is_classic_reward=settings.reward == "classic",
    )
    shared: dict[str, Any] = {
        "rewards": episode.REWARDS[settings.reward],
        "metrics": episode.METRICS,
        "higher_is_better": ["ante", "blinds"],
        "lower_is_better": ["inexact"],
        "max_steps": _MAX_STEPS,
        **overrides,
    }
    if settings.layout in ("default", "ranked"):
        game = ranked_game(tables, **shared)
    elif settings.layout == "menu":
        game = menu_game(tables, **shared)
    else:
        is_classic = settings.layout == "classic"
        game = kit.Game(
            state=Run,
            tables=tables,
            action=actions.CLASSIC if is_classic else actions.COMPACT,
            observation=observation.fields(
                is_classic, settings.hand_rows, settings.joker_rows, settings.consumable_rows
            ),
            reset=episode.reset,
            step=actions.classic_step if is_classic else actions.compact_step,
            legal=actions.classic_legal if is_classic else actions.compact_legal,
            observe=observation.observe,
            measure=episode.measure,
            resample_hidden=resample_hidden,
            objective="blinds",  # unlike wins, this tells weak agents apart
            version=2,  # version 1 counted the blinds of a repeated ante twice in this objective
            drawing=drawing.drawing_of(functools.partial(drawing.draw, tables)),
            **shared,
        )
    return game if settings.masks else replace(game, legal=None)
