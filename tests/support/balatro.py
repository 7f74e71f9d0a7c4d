"""Balatro runs for tests: set up by hand or from random custom starts, and the invariants of a state."""

import dataclasses

import numpy as np

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.advice.adviser import is_score_sure
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.game import BalatroSettings, make_game
from playmill.games.balatro.rules.items import is_joker
from playmill.games.balatro.state import ALL_PLACES, MAX_CARDS, MAX_CONSUMABLES, MAX_HELD, MAX_JOKERS, MAX_TAGS
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.console import read_command
from playmill.games.balatro.text.notation import describe, hand_of
from playmill.games.balatro.text.session import Session
from playmill.games.balatro.text.starts import make_start


class Scenario(Session):
    """A run in plain Python, which takes the terminal's commands."""

    def __init__(self, seed="TEST", deck="red", stake=1, **custom):
        super().__init__()
        self.begin(make_start(seed, parser.read_deck(deck), stake, custom))

    def do(self, commands):
        """Make the moves in some terminal commands, which semicolons separate."""
        for command in filter(None, map(str.split, commands.split(";"))):
            self.make(read_command(self.run, self.tables, command))
        return self

    def hold(self, cards):
        """Turn the first cards of the hand into these."""
        for card, words in zip(hand_of(self.run), cards.split(","), strict=False):
            for name, value in ({"enhancement": 0, "seal": 0} | parser.read_card(words)).items():
                card[name] = value
        return self

    def __getitem__(self, field):
        return describe(self.run, self.tables)[field]


def is_score_known(run):
    """Return whether the listed plays of a NumPy record of a run have their exact scores."""
    return run["curse"] != c.TOOTH and is_score_sure(kit.proxy(np.array([run], run.dtype)[0]), ALL_PLACES)


def game_keys_of(kinds):
    return [definition.game_key for definition in DEFINITIONS if definition.kind in kinds]


def random_custom_start(rng):
    """Return a custom start with random money, levels, cards and items."""

    def some(kinds, most, editions):
        chosen = rng.choice(game_keys_of(kinds), rng.integers(most + 1), replace=bool(editions))
        return [f"{word} {rng.choice(['', '', *editions])}" for word in chosen]

    card = (c.ENHANCEMENTS, c.EDITIONS[: c.NEGATIVE], c.SEALS)
    return {
        "money": int(rng.choice([-20, 30, 500, 10**6])),
        "level": int(rng.choice([3, 50, 10**4, 10**8])),
        "extra_hands": int(rng.integers(4)),
        "extra_joker_slots": int(rng.choice([0, 5, 25])),
        "extra_consumable_slots": int(rng.choice([0, 5, 45])),
        "cards": [[int(number), " ".join(map(rng.choice, card))] for number in rng.choice(40, 20, replace=False)],
        "vouchers": some([c.VOUCHER], 12, []),
        "jokers": some(parser.JOKER_KINDS, rng.choice([8, MAX_JOKERS]), c.EDITIONS),
        "consumables": some(parser.CONSUMABLE_KINDS, rng.choice([6, MAX_CONSUMABLES - 2]), ["negative"]),
    }


def mixed_starts(seed, custom=True, plain=True):
    """Return a plain start and a random custom one for each deck and stake."""
    rng = np.random.default_rng(seed)
    pairs = [(deck, stake + 1) for deck, stake in np.ndindex(len(catalog.DECKS), len(catalog.STAKES))]
    starts = []
    if plain:
        starts += [make_start("", deck, stake) for deck, stake in pairs]
    if custom:
        starts += [make_start("", deck, stake, random_custom_start(rng)) for deck, stake in pairs]
    return np.concatenate(starts)


@kit.rule
def _check_cards(run):
    assert 0 <= run.held <= MAX_HELD
    assert run.pile_size >= 0
    assert run.held + run.pile_size <= run.deck_size <= MAX_CARDS
    assert run.held > 0 if run.phase == c.PLAY else run.held == 0 or run.phase >= c.PACK
    assert run.held + run.pile_size == run.deck_size or run.phase not in (c.BLIND_SELECT, c.SHOP, c.PACK)
    for number in range(run.deck_size):
        card = run.deck[number]
        assert number == 0 or run.deck[number - 1].serial < card.serial
        assert 2 <= card.rank <= c.ACE
        assert 0 <= card.suit < 4
        assert 0 <= card.edition < c.NEGATIVE
        assert not card.is_doomed
        run.order[number] = 0
    for place in range(run.held + run.pile_size):
        number = run.hand[place] if place < run.held else run.pile[place - run.held]
        assert 0 <= number < run.deck_size
        assert not run.order[number]
        run.order[number] = 1


@kit.rule
def invariants(run, tables):
    """Assert that a state is consistent. This serves as the game's potential, to run after every reset and step."""
    _check_cards(run)
    assert 0 <= run.phase <= c.GAME_OVER
    assert 0 <= run.stage <= c.BOSS
    assert -2 <= run.ante <= 39  # a custom start may redeem Hieroglyph and be offered it again
    assert 0 <= run.tag_count <= MAX_TAGS
    assert 0 <= run.joker_count <= MAX_JOKERS
    assert 0 <= run.consumable_count <= MAX_CONSUMABLES
    assert min(run.score, run.discards, run.hand_size, run.reroll_cost) >= 0
    assert run.phase != c.PLAY or (run.hands > 0 and not run.score - run.goal >= 0)
    assert run.phase != c.PACK or 0 < run.picks <= run.pack_item_count
    assert run.moves_in_a_row <= tables.most_moves
    for hand in range(c.HAND_TYPES):
        assert run.levels[hand] >= 1
    for place in range(run.joker_count):
        joker = run.jokers[place]
        assert is_joker(tables, joker.key)
        assert joker.counter >= 0
        assert not joker.is_doomed
        assert not joker.is_arriving
        assert not (joker.is_eternal and joker.is_perishable)
    for place in range(run.consumable_count):
        assert c.TAROT <= tables.entries[run.consumables[place].key].kind <= c.SPECTRAL
    return 0.0


def checked_game(starts, **settings):
    """Return the compact layout with the invariants checked at each step."""
    return dataclasses.replace(
        make_game(starts, BalatroSettings(endless=True, layout="compact", **settings)), potential=invariants
    )
