"""What a player sees. The classic layout has the same, with ids spelled out as ones and zeros."""

import math
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import CONSUMABLES
from playmill.games.balatro.episode import progress
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.antes import has_orbitals
from playmill.games.balatro.rules.hiding import shows_orbital
from playmill.games.balatro.rules.rounds import blind_of, goal_of
from playmill.games.balatro.state import ANTES_KEPT, MAX_PACK_ITEMS, VOUCHERS, Book, Card, Item, Run
from playmill.kit.typing import Field

_JOKERS, _CONSUMABLES = len(JOKERS), len(CONSUMABLES)
_CARD, _ITEM, _TALLY = 4, 8, 52 + 8  # numbers for each
_OFFERS = MAX_PACK_ITEMS
STATUS = 19


def fields(is_flat: bool, hand: int, jokers: int, consumables: int) -> dict[str, Field]:
    """With so many rows for each. The offers take the first rows among cards and items, and consumables the last."""
    cards, things = _OFFERS + hand, _OFFERS + jokers + consumables
    numbers = {
        "status": STATUS,
        "hand_types": 3 * t.HAND_TYPES,
        "deck": 2 * _TALLY,
        "tags": len(catalog.TAGS),
        "vouchers": VOUCHERS,
        "shop": VOUCHERS + 2,
        "cards": cards * _CARD,
        "items": things * _ITEM,
    }
    ids = {  # rows, and kinds besides nothing
        "phase": (1, len(t.PHASES)),
        "stage": (1, len(t.STAGES)),
        "deck_kind": (1, len(catalog.DECKS)),
        "boss": (1, len(catalog.BLINDS)),
        "skip_tags": (2, len(catalog.TAGS)),
        "named_hands": (3, t.HAND_TYPES),  # of two Orbital Tags, and of The Ox
        "named_ranks": (2, 13),
        "named_suits": (3, 4),
        "last_used": (1, _CONSUMABLES),
        "packs": (3, len(catalog.PACKS)),  # two in the shop, and one that is open
        "ranks": (cards, 13),
        "suits": (cards, 4),
        "enhancements": (cards, len(t.ENHANCEMENTS) - 1),
        "card_editions": (cards, t.POLYCHROME),
        "seals": (cards, len(t.SEALS) - 1),
        "editions": (things, t.NEGATIVE),
        "offers": (_OFFERS, _JOKERS + _CONSUMABLES),
        "jokers": (jokers, _JOKERS),
        "consumables": (consumables, _CONSUMABLES),
    }
    made: dict[str, Field] = {name: kit.Vector(size, normalize=False) for name, size in numbers.items()}
    for name, (rows, kinds) in ids.items():
        made[name] = kit.Vector(rows * kinds, normalize=False) if is_flat else kit.Ids(rows, kinds + 1)
    return made


@kit.rule
def size_of(amount: float) -> float:
    """log2(1 + amount / 16), in straight lines between the whole values, as the bits of a double give it."""
    bits = int(np.float64(1 + min(abs(amount), 1e30) / 16).view(np.int64))
    return math.copysign(bits * 2.0**-52 - 1023, amount)


@kit.rule
def _put(ids: Any, rows: int, row: int, number: int) -> None:
    """A number from 0, or -1 for nothing."""
    if len(ids) == rows:
        ids[row] = number + 1
    elif number >= 0:
        ids[row * int(len(ids) / rows) + number] = 1


@kit.rule
def _write_card(out: kit.Observation, row: int, card: Card) -> None:
    rows, at = len(out.cards) // _CARD, row * _CARD
    if row >= rows:
        return
    out.cards[at], out.cards[at + 1] = card.is_down, card.is_forced
    if not card.is_down:
        out.cards[at + 2], out.cards[at + 3] = card.is_debuffed, size_of(card.chips)
        _put(out.ranks, rows, row, card.rank - 2)
        _put(out.suits, rows, row, card.suit)
        _put(out.enhancements, rows, row, card.enhancement - 1)
        _put(out.card_editions, rows, row, card.edition - 1)
        _put(out.seals, rows, row, card.seal - 1)


@kit.rule
def _write_item(out: kit.Observation, row: int, item: Item, money: int) -> None:
    at, numbers = row * _ITEM, out.items
    numbers[at], numbers[at + 1], numbers[at + 2] = size_of(money), size_of(item.counter), item.countdown / 23
    numbers[at + 3], numbers[at + 4], numbers[at + 5] = item.is_eternal, item.is_perishable, item.rounds_left / 5
    numbers[at + 6], numbers[at + 7] = item.is_rental, item.is_debuffed
    _put(out.editions, len(numbers) // _ITEM, row, item.card.edition - 1)


@kit.rule
def write_status(run: Run, book: Book, out: Any) -> None:
    is_playing, perks = run.phase == t.PLAY, run.perks
    goal = run.goal if is_playing else goal_of(run, book, blind_of(run, book, run.stage))
    out[0], out[1], out[2], out[3] = run.ante / 8, run.stake / 8, size_of(run.money), size_of(goal) / 8
    if is_playing:
        out[4], out[5], out[6] = progress(run), run.pile_size / 52, run.is_boss_off
    out[7] = (run.hands if is_playing else perks[t.HANDS]) / 4
    out[8] = (run.discards if is_playing else perks[t.DISCARDS]) / 4
    out[9], out[10], out[11] = run.hand_size / 8, run.held / 8, run.deck_size / 52
    out[12], out[13] = (run.joker_slots - run.joker_count) / 5, (items.consumable_slots(run) - run.consumable_count) / 2
    out[14], out[15] = size_of(run.reroll_cost * (run.phase == t.SHOP)), run.picks / 2
    out[16], out[17], out[18] = size_of(run.skips), size_of(run.tarots_used), run.moves_in_a_row / 4


@kit.rule
def _write_names(run: Run, book: Book, out: kit.Observation) -> None:
    _put(out.phase, 1, 0, run.phase)
    _put(out.stage, 1, 0, run.stage)
    _put(out.deck_kind, 1, 0, run.deck_number)
    _put(out.boss, 1, 0, book.entries[run.boss].number)
    for stage in range(2):
        _put(out.skip_tags, 2, stage, book.entries[run.skip_tags[stage]].number)
        if shows_orbital(run, book, stage) and has_orbitals(run):
            _put(out.named_hands, 3, stage, run.orbitals[run.ante % ANTES_KEPT, stage])
    _put(out.named_hands, 3, 2, run.ox_hand)
    _put(out.named_ranks, 2, 0, run.idol_rank - 2)
    _put(out.named_ranks, 2, 1, run.mail_rank - 2)
    _put(out.named_suits, 3, 0, run.idol_suit)
    _put(out.named_suits, 3, 1, run.ancient_suit)
    _put(out.named_suits, 3, 2, run.castle_suit)
    _put(out.last_used, 1, 0, book.entries[run.last_used].number if run.last_used else -1)


@kit.rule
def _tally(out: Any, at: int, card: Card) -> None:
    if card.enhancement != t.STONE:
        out[at + card.suit * 13 + card.rank - 2] += 1
    if card.enhancement:
        out[at + 51 + card.enhancement] += 0.25


@kit.rule
def _write_cards(run: Run, out: kit.Observation) -> None:
    """The deck's tally, and then that of the cards which a round has not shown yet."""
    deck = out.deck
    for number in range(run.deck_size):
        _tally(deck, 0, run.deck[number])
    for place in range(run.pile_size if run.phase == t.PLAY else 0):
        _tally(deck, _TALLY, run.deck[run.pile[place]])
    for place in range(run.held):
        card = run.deck[run.hand[place]]
        if card.is_down:
            _tally(deck, _TALLY, card)
        _write_card(out, _OFFERS + place, card)


@kit.rule
def _rows(ids: Any, kinds: int) -> int:
    """Spelled out, one row is longer than any list."""
    return len(ids) // kinds or len(ids)


@kit.rule
def _write_owned(run: Run, book: Book, out: kit.Observation) -> None:
    jokers, consumables = _rows(out.jokers, _JOKERS), _rows(out.consumables, _CONSUMABLES)
    for place in range(run.joker_count):
        joker, row = run.jokers[place], place
        if run.curse == t.ACORN:  # by age, as their order is hidden
            row = 0
            for other in range(run.joker_count):
                row += run.jokers[other].card.serial < joker.card.serial
        if row < jokers:
            _write_item(out, _OFFERS + row, joker, items.sell_value(run, book, joker))
            _put(out.jokers, jokers, row, book.entries[joker.key].number)
    for row in range(min(run.consumable_count, consumables)):
        item = run.consumables[row]
        _write_item(out, _OFFERS + jokers + row, item, items.sell_value(run, book, item))
        _put(out.consumables, consumables, row, book.entries[item.key].number)
    for place in range(run.tag_count):
        out.tags[book.entries[run.tags[place]].number] += 1
    for place in range(run.redeemed_count):
        out.vouchers[book.entries[run.redeemed[place]].number] = 1


@kit.rule
def _write_offers(run: Run, book: Book, out: kit.Observation) -> None:
    """An open pack's cards take the place of the shop's."""
    is_open = run.phase == t.PACK
    for row in range(run.pack_item_count if is_open else run.offer_count):
        item = run.pack_items[row] if is_open else run.offers[row]
        entry = book.entries[item.key]
        _write_item(out, row, item, 0 if is_open else items.price(run, book, item))
        if entry.kind == t.CARD:
            _write_card(out, row, item.card)
        else:
            _put(out.offers, _OFFERS, row, entry.number + _JOKERS * (entry.kind >= t.TAROT))
    for place in range(run.voucher_count):
        out.shop[book.entries[run.vouchers[place].key].number] = 1 / (1 + place)
    for place in range(run.pack_count):
        out.shop[VOUCHERS + place] = size_of(items.price(run, book, run.packs[place]))
        _put(out.packs, 3, place, book.entries[run.packs[place].key].number)
    _put(out.packs, 3, 2, book.entries[run.pack].number if is_open else -1)


@kit.rule
def observe(run: Run, book: Book, out: kit.Observation) -> None:
    write_status(run, book, out.status)
    _write_names(run, book, out)
    for hand in range(t.HAND_TYPES):
        if run.plays[hand] or run.levels[hand] > 1:
            out.hand_types[3 * hand] = size_of(run.levels[hand] - 1)
            out.hand_types[3 * hand + 1] = size_of(run.plays[hand])
            out.hand_types[3 * hand + 2] = run.round_plays[hand] > 0 and run.phase == t.PLAY
    _write_cards(run, out)
    _write_owned(run, book, out)
    _write_offers(run, book, out)
