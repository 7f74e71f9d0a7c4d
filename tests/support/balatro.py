"""Balatro runs for tests: set up by hand, or rich and random, with the invariants of a state."""

import dataclasses

import numpy as np

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.game import Settings, game_of
from playmill.games.balatro.rules.items import is_joker
from playmill.games.balatro.state import MAX_CARDS, MAX_CONSUMABLES, MAX_HELD, MAX_JOKERS, MAX_TAGS
from playmill.games.balatro.text import names
from playmill.games.balatro.text.console import read_command
from playmill.games.balatro.text.notation import describe, hand_of
from playmill.games.balatro.text.sitting import Sitting
from playmill.games.balatro.text.starts import make_start


class Table(Sitting):
    """A run in plain Python, which takes the terminal's commands."""

    def __init__(self, seed="TEST", deck="red", stake=1, **rich):
        super().__init__()
        self.begin(make_start(seed, names.read_deck(deck), stake, rich))

    def do(self, commands):
        for command in filter(None, map(str.split, commands.split(";"))):
            self.make(read_command(self.run, self.book, command))
        return self

    def hold(self, cards):
        """Turn the first cards of the hand into these."""
        for card, words in zip(hand_of(self.run), cards.split(","), strict=False):
            for name, value in ({"enhancement": 0, "seal": 0} | names.read_card(words)).items():
                card[name] = value
        return self

    def __getitem__(self, field):
        return describe(self.run, self.book)[field]


def words_of(kinds):
    return [thing.word for thing in THINGS if thing.kind in kinds]


def rich_start(rng):
    def some(kinds, most, editions):
        chosen = rng.choice(words_of(kinds), rng.integers(most + 1), replace=bool(editions))
        return [f"{word} {rng.choice(['', '', *editions])}" for word in chosen]

    card = (t.ENHANCEMENTS, t.EDITIONS[: t.NEGATIVE], t.SEALS)
    return {
        "money": int(rng.choice([-20, 30, 500, 10**6])),
        "level": int(rng.choice([3, 50, 10**4, 10**8])),
        "extra_hands": int(rng.integers(4)),
        "extra_joker_slots": int(rng.choice([0, 5, 25])),
        "extra_consumable_slots": int(rng.choice([0, 5, 45])),
        "cards": [[int(number), " ".join(map(rng.choice, card))] for number in rng.choice(40, 20, replace=False)],
        "vouchers": some([t.VOUCHER], 12, []),
        "jokers": some(names.JOKER_KINDS, rng.choice([8, MAX_JOKERS]), t.EDITIONS),
        "consumables": some(names.CONSUMABLE_KINDS, rng.choice([6, MAX_CONSUMABLES - 2]), ["negative"]),
    }


def mixed_starts(seed, rich=True, plain=True):
    """For each deck and stake."""
    rng, pairs = np.random.default_rng(seed), list(np.ndindex(len(catalog.DECKS), len(catalog.STAKES)))
    starts = [make_start("", deck, stake + 1) for deck, stake in pairs * plain]
    return np.concatenate(starts + [make_start("", deck, stake + 1, rich_start(rng)) for deck, stake in pairs * rich])


@kit.rule
def _check_cards(run):
    assert 0 <= run.held <= MAX_HELD
    assert run.pile_size >= 0
    assert run.held + run.pile_size <= run.deck_size <= MAX_CARDS
    assert run.held > 0 if run.phase == t.PLAY else run.held == 0 or run.phase >= t.PACK
    assert run.held + run.pile_size == run.deck_size or run.phase not in (t.BLIND_SELECT, t.SHOP, t.PACK)
    for number in range(run.deck_size):
        card = run.deck[number]
        assert number == 0 or run.deck[number - 1].serial < card.serial
        assert 2 <= card.rank <= t.ACE
        assert 0 <= card.suit < 4
        assert 0 <= card.edition < t.NEGATIVE
        assert not card.is_doomed
        run.order[number] = 0
    for place in range(run.held + run.pile_size):
        number = run.hand[place] if place < run.held else run.pile[place - run.held]
        assert 0 <= number < run.deck_size
        assert not run.order[number]
        run.order[number] = 1


@kit.rule
def invariants(run, book):
    """As a potential, it runs after every reset and step."""
    _check_cards(run)
    assert 0 <= run.phase <= t.GAME_OVER
    assert 0 <= run.stage <= t.BOSS
    assert -2 <= run.ante <= 39  # a rich start may redeem Hieroglyph and be offered it again
    assert 0 <= run.tag_count <= MAX_TAGS
    assert 0 <= run.joker_count <= MAX_JOKERS
    assert 0 <= run.consumable_count <= MAX_CONSUMABLES
    assert min(run.score, run.discards, run.hand_size, run.reroll_cost) >= 0
    assert run.phase != t.PLAY or (run.hands > 0 and not run.score - run.goal >= 0)
    assert run.phase != t.PACK or 0 < run.picks <= run.pack_item_count
    assert run.moves_in_a_row <= book.most_moves
    for hand in range(t.HAND_TYPES):
        assert run.levels[hand] >= 1
    for place in range(run.joker_count):
        joker = run.jokers[place]
        assert is_joker(book, joker.key)
        assert joker.counter >= 0
        assert not joker.is_doomed
        assert not joker.is_arriving
        assert not (joker.is_eternal and joker.is_perishable)
    for place in range(run.consumable_count):
        assert t.TAROT <= book.entries[run.consumables[place].key].kind <= t.SPECTRAL
    return 0.0


def watched_game(starts, **settings):
    return dataclasses.replace(
        game_of(starts, Settings(endless=True, layout="compact", **settings)), potential=invariants
    )
