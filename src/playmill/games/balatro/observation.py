"""The observations of the compact and classic layouts.

Both show the same things. Where the compact layout has an id, the classic one has a one-hot row. Numbers are scaled
to about 1, and observations arrive zeroed, so only what is present is written.
"""

import math
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import CONSUMABLES
from playmill.games.balatro.episode import progress
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.antes import has_orbitals
from playmill.games.balatro.rules.hidden import shows_orbital
from playmill.games.balatro.rules.rounds import blind_of, goal_of
from playmill.games.balatro.state import ANTES_KEPT, MAX_PACK_ITEMS, VOUCHERS, Card, Item, Run
from playmill.games.balatro.tables import RunTables
from playmill.kit.typing import Field

_JOKERS = len(JOKERS)
_CONSUMABLES = len(CONSUMABLES)
_OFFERS = MAX_PACK_ITEMS
_CARD_WIDTH = 4
_ITEM_WIDTH = 8
_TALLY_WIDTH = 52 + 8  # a count for each card of a standard deck, and for each enhancement
STATUS_WIDTH = 19


def fields(is_flat: bool, hand: int, jokers: int, consumables: int) -> dict[str, Field]:
    """Return the observation's fields, given the numbers of rows for the hand, the jokers and the consumables.

    The rows of cards hold the offers and then the hand. The rows of items hold the offers, the jokers and then the
    consumables. If `is_flat`, ids are one-hot vectors.
    """
    cards = _OFFERS + hand
    item_rows = _OFFERS + jokers + consumables
    numbers = {
        "status": STATUS_WIDTH,
        "hand_types": 3 * c.HAND_TYPES,
        "deck": 2 * _TALLY_WIDTH,
        "tags": len(catalog.TAGS),
        "vouchers": VOUCHERS,
        "shop": VOUCHERS + 2,
        "cards": cards * _CARD_WIDTH,
        "items": item_rows * _ITEM_WIDTH,
    }
    ids = {  # (number of rows, number of ids); the further id 0 marks an empty row
        "phase": (1, len(c.PHASES)),
        "stage": (1, len(c.STAGES)),
        "deck_kind": (1, len(catalog.DECKS)),
        "boss": (1, len(catalog.BLINDS)),
        "skip_tags": (2, len(catalog.TAGS)),
        "named_hands": (3, c.HAND_TYPES),  # of two Orbital Tags, and of The Ox
        "named_ranks": (2, 13),
        "named_suits": (3, 4),
        "last_used": (1, _CONSUMABLES),
        "packs": (3, len(catalog.PACKS)),  # two in the shop, and one that is open
        "ranks": (cards, 13),
        "suits": (cards, 4),
        "enhancements": (cards, len(c.ENHANCEMENTS) - 1),
        "card_editions": (cards, c.POLYCHROME),
        "seals": (cards, len(c.SEALS) - 1),
        "editions": (item_rows, c.NEGATIVE),
        "offers": (_OFFERS, _JOKERS + _CONSUMABLES),
        "jokers": (jokers, _JOKERS),
        "consumables": (consumables, _CONSUMABLES),
    }
    made: dict[str, Field] = {name: kit.Vector(size, normalize=False) for name, size in numbers.items()}
    for name, (rows, kinds) in ids.items():
        made[name] = kit.Vector(rows * kinds, normalize=False) if is_flat else kit.Ids(rows, kinds + 1)
    return made


@kit.rule
def log_scale(amount: float) -> float:
    """Return about log2(1 + |amount| / 16), with the sign of `amount`.

    A double's bits, read as an integer, are a piecewise linear logarithm, which is cheaper than a true one.
    """
    bits = int(np.float64(1 + min(abs(amount), 1e30) / 16).view(np.int64))
    return math.copysign(bits * 2.0**-52 - 1023, amount)


@kit.rule
def _put(ids: Any, rows: int, row: int, number: int) -> None:
    """Write `number` into one of a field's `rows`, as an id or one-hot. A `number` of -1 leaves the row empty."""
    if len(ids) == rows:
        ids[row] = number + 1
    elif number >= 0:
        ids[row * int(len(ids) / rows) + number] = 1


@kit.rule
def _write_card(out: kit.Observation, row: int, card: Card) -> None:
    """Write a playing card into a row, if there is such a row. A face-down card shows only its flags."""
    rows = len(out.cards) // _CARD_WIDTH
    at = row * _CARD_WIDTH
    if row >= rows:
        return
    out.cards[at] = card.is_down
    out.cards[at + 1] = card.is_forced
    if not card.is_down:
        out.cards[at + 2] = card.is_debuffed
        out.cards[at + 3] = log_scale(card.chips)
        _put(out.ranks, rows, row, card.rank - 2)
        _put(out.suits, rows, row, card.suit)
        _put(out.enhancements, rows, row, card.enhancement - 1)
        _put(out.card_editions, rows, row, card.edition - 1)
        _put(out.seals, rows, row, card.seal - 1)


@kit.rule
def _write_item(out: kit.Observation, row: int, item: Item, money: int) -> None:
    """Write an item's numbers and edition into a row. `money` is its price or its sell value."""
    numbers = out.items
    at = row * _ITEM_WIDTH
    numbers[at] = log_scale(money)
    numbers[at + 1] = log_scale(item.counter)
    numbers[at + 2] = item.countdown / 23
    numbers[at + 3] = item.is_eternal
    numbers[at + 4] = item.is_perishable
    numbers[at + 5] = item.rounds_left / 5
    numbers[at + 6] = item.is_rental
    numbers[at + 7] = item.is_debuffed
    _put(out.editions, len(numbers) // _ITEM_WIDTH, row, item.card.edition - 1)


@kit.rule
def write_status(run: Run, tables: RunTables, out: Any) -> None:
    """Write the run's main numbers. Between rounds, the goal, hands and discards are those of the next round."""
    is_playing = run.phase == c.PLAY
    perks = run.perks
    goal = run.goal if is_playing else goal_of(run, tables, blind_of(run, tables, run.stage))
    out[0] = run.ante / 8
    out[1] = run.stake / 8
    out[2] = log_scale(run.money)
    out[3] = log_scale(goal) / 8
    if is_playing:
        out[4] = progress(run)
        out[5] = run.pile_size / 52
        out[6] = run.is_boss_off
    out[7] = (run.hands if is_playing else perks[c.HANDS]) / 4
    out[8] = (run.discards if is_playing else perks[c.DISCARDS]) / 4
    out[9] = run.hand_size / 8
    out[10] = run.held / 8
    out[11] = run.deck_size / 52
    out[12] = (run.joker_slots - run.joker_count) / 5
    out[13] = (items.consumable_slots(run) - run.consumable_count) / 2
    out[14] = log_scale(run.reroll_cost * (run.phase == c.SHOP))
    out[15] = run.picks / 2
    out[16] = log_scale(run.skips)
    out[17] = log_scale(run.tarots_used)
    out[18] = run.moves_in_a_row / 4


@kit.rule
def _write_ids(run: Run, tables: RunTables, out: kit.Observation) -> None:
    """Write the ids that describe the run as a whole: its phase, blinds and tags, and the jokers' targets."""
    _put(out.phase, 1, 0, run.phase)
    _put(out.stage, 1, 0, run.stage)
    _put(out.deck_kind, 1, 0, run.deck_number)
    _put(out.boss, 1, 0, tables.entries[run.boss].number)
    for stage in range(2):
        _put(out.skip_tags, 2, stage, tables.entries[run.skip_tags[stage]].number)
        if shows_orbital(run, tables, stage) and has_orbitals(run):
            _put(out.named_hands, 3, stage, run.orbitals[run.ante % ANTES_KEPT, stage])
    _put(out.named_hands, 3, 2, run.ox_hand)
    _put(out.named_ranks, 2, 0, run.idol_rank - 2)
    _put(out.named_ranks, 2, 1, run.mail_rank - 2)
    _put(out.named_suits, 3, 0, run.idol_suit)
    _put(out.named_suits, 3, 1, run.ancient_suit)
    _put(out.named_suits, 3, 2, run.castle_suit)
    _put(out.last_used, 1, 0, tables.entries[run.last_used].number if run.last_used else -1)


@kit.rule
def _tally(out: Any, at: int, card: Card) -> None:
    """Count a card in the tally that starts at `at`."""
    if card.enhancement != c.STONE:
        out[at + card.suit * 13 + card.rank - 2] += 1
    if card.enhancement:
        out[at + 51 + card.enhancement] += 0.25


@kit.rule
def _write_cards(run: Run, out: kit.Observation) -> None:
    """Write the hand, a tally of the whole deck, and a tally of the cards that the round has not shown yet."""
    deck = out.deck
    for number in range(run.deck_size):
        _tally(deck, 0, run.deck[number])
    for place in range(run.pile_size if run.phase == c.PLAY else 0):
        _tally(deck, _TALLY_WIDTH, run.deck[run.pile[place]])
    for place in range(run.held):
        card = run.deck[run.hand[place]]
        if card.is_down:
            _tally(deck, _TALLY_WIDTH, card)
        _write_card(out, _OFFERS + place, card)


@kit.rule
def _row_count(ids: Any, kinds: int) -> int:
    """Return a field's number of rows. A field with fewer than `kinds` entries holds ids, not one-hot rows."""
    return len(ids) // kinds or len(ids)


@kit.rule
def _write_owned(run: Run, tables: RunTables, out: kit.Observation) -> None:
    """Write the jokers, consumables, tags and vouchers that the run owns."""
    jokers = _row_count(out.jokers, _JOKERS)
    consumables = _row_count(out.consumables, _CONSUMABLES)
    for place in range(run.joker_count):
        joker = run.jokers[place]
        row = place
        if run.curse == c.ACORN:  # Amber Acorn hides their order, so they are listed by age
            row = 0
            for other in range(run.joker_count):
                row += run.jokers[other].card.serial < joker.card.serial
        if row < jokers:
            _write_item(out, _OFFERS + row, joker, items.sell_value(run, tables, joker))
            _put(out.jokers, jokers, row, tables.entries[joker.key].number)
    for row in range(min(run.consumable_count, consumables)):
        item = run.consumables[row]
        _write_item(out, _OFFERS + jokers + row, item, items.sell_value(run, tables, item))
        _put(out.consumables, consumables, row, tables.entries[item.key].number)
    for place in range(run.tag_count):
        out.tags[tables.entries[run.tags[place]].number] += 1
    for place in range(run.redeemed_count):
        out.vouchers[tables.entries[run.redeemed[place]].number] = 1


@kit.rule
def _write_offers(run: Run, tables: RunTables, out: kit.Observation) -> None:
    """Write what the shop offers. An open pack's cards take the place of the shop's cards."""
    is_open = run.phase == c.PACK
    for row in range(run.pack_item_count if is_open else run.offer_count):
        item = run.pack_items[row] if is_open else run.offers[row]
        entry = tables.entries[item.key]
        _write_item(out, row, item, 0 if is_open else items.price(run, tables, item))
        if entry.kind == c.CARD:
            _write_card(out, row, item.card)
        else:
            _put(out.offers, _OFFERS, row, entry.number + _JOKERS * (entry.kind >= c.TAROT))
    for place in range(run.voucher_count):
        out.shop[tables.entries[run.vouchers[place].key].number] = 1 / (1 + place)
    for place in range(run.pack_count):
        out.shop[VOUCHERS + place] = log_scale(items.price(run, tables, run.packs[place]))
        _put(out.packs, 3, place, tables.entries[run.packs[place].key].number)
    _put(out.packs, 3, 2, tables.entries[run.pack].number if is_open else -1)


@kit.rule
def observe(run: Run, tables: RunTables, out: kit.Observation) -> None:
    """Write the observation of a run."""
    write_status(run, tables, out.status)
    _write_ids(run, tables, out)
    for hand in range(c.HAND_TYPES):
        if run.plays[hand] or run.levels[hand] > 1:
            out.hand_types[3 * hand] = log_scale(run.levels[hand] - 1)
            out.hand_types[3 * hand + 1] = log_scale(run.plays[hand])
            out.hand_types[3 * hand + 2] = run.round_plays[hand] > 0 and run.phase == c.PLAY
    _write_cards(run, out)
    _write_owned(run, tables, out)
    _write_offers(run, tables, out)
