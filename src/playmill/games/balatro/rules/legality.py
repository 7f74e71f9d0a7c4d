"""What may be done. A move is a verb, an index, an option (`to` or `use`), and cards of the hand as bits.

Agents are denied three things that people may do: moving a joker to its own place, moving jokers many times in a row,
and trying an edition on a face-down card, whose refusal would tell what the card is.
"""

import numpy as np

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.consumables import plain_jokers
from playmill.games.balatro.rules.items import has_joker_room, has_room, is_joker, price
from playmill.games.balatro.rules.rounds import forced_place
from playmill.games.balatro.state import MAX_CHOSEN, Book, Item, Run
from playmill.kit import count_bits

BOSS_REROLL_COST = 10
_ANY = -1
_PHASES = (
    *(t.BLIND_SELECT,) * 3, t.PLAY, t.PLAY, t.CASH_OUT, *(_ANY,) * 4, *(t.SHOP,) * 5, t.PACK, t.PACK,
)  # fmt: skip
_VERBS_BY_PHASE = np.array(
    [
        sum(1 << verb for verb, own in enumerate(_PHASES) if own in (phase, _ANY) and phase != t.GAME_OVER)
        for phase in range(t.BETWEEN + 1)
    ]
)


@kit.rule
def _can_pay(run: Run, cost: int) -> bool:
    return cost == 0 or cost <= run.money + run.perks[t.CREDIT]


@kit.rule
def takes_index(verb: int) -> bool:
    return t.MOVE_JOKER <= verb <= t.OPEN_PACK or verb == t.CHOOSE_ITEM


@kit.rule
def takes_option(verb: int) -> bool:
    return verb == t.MOVE_JOKER or verb == t.BUY_CARD


@kit.rule
def takes_cards(verb: int) -> bool:
    return verb == t.PLAY_HAND or verb == t.DISCARD_HAND or verb == t.USE_CONSUMABLE or verb == t.CHOOSE_ITEM


@kit.rule
def index_count(run: Run, verb: int) -> int:
    if verb == t.MOVE_JOKER or verb == t.SELL_JOKER:
        return run.joker_count
    if verb == t.USE_CONSUMABLE or verb == t.SELL_CONSUMABLE:
        return run.consumable_count
    if verb == t.BUY_CARD or verb == t.REDEEM_VOUCHER:
        return run.offer_count if verb == t.BUY_CARD else run.voucher_count
    return run.pack_count if verb == t.OPEN_PACK else run.pack_item_count if verb == t.CHOOSE_ITEM else 0


@kit.rule
def option_count(run: Run, verb: int) -> int:
    return run.joker_count if verb == t.MOVE_JOKER else 2 if verb == t.BUY_CARD else 1


@kit.rule
def _eligible_cards(run: Run, book: Book, needs: int) -> int:
    eligible = (1 << run.held) - 1
    for place in range(run.held if needs & t.A_PLAIN_TARGET else 0):
        card = run.deck[run.hand[place]]
        if card.edition or (card.is_down and book.is_for_agents):
            eligible ^= 1 << place
    return eligible


@kit.rule
def card_limits(run: Run, book: Book, verb: int, index: int) -> tuple[int, int, int, int]:
    """The least and most cards of a move, and as bits those that it may and must have."""
    least, most, needs = 1, MAX_CHOSEN, 0
    if verb == t.USE_CONSUMABLE or verb == t.CHOOSE_ITEM:
        entry = book.entries[run.consumables[index].key if verb == t.USE_CONSUMABLE else run.pack_items[index].key]
        least, most, needs = entry.least_targets, entry.most_targets, entry.needs
    if most == 0 or not takes_cards(verb):
        return 0, 0, 0, 0
    return least, most, _eligible_cards(run, book, needs), 1 << forced_place(run) + 1 >> 1


@kit.rule
def _is_usable(run: Run, book: Book, key: int, is_owned: bool) -> bool:
    entry = book.entries[key]
    met = t.A_PLAIN_TARGET | t.ROOM * (is_owned or has_room(run)) | t.JOKER_ROOM * has_joker_room(run)
    met |= t.A_JOKER * (run.joker_count > 0) | t.A_PLAIN_JOKER * (plain_jokers(run) > 0) | t.TWO_CARDS * (run.held > 1)
    met |= t.A_LAST_USED * (run.last_used != 0 and run.last_used != book.fool)
    if entry.needs & ~met or not t.TAROT <= entry.kind <= t.SPECTRAL:
        return False
    eligible, forced = _eligible_cards(run, book, entry.needs), forced_place(run)
    return not entry.most_targets or (
        count_bits(eligible) >= entry.least_targets and (forced < 0 or eligible >> forced & 1 == 1)
    )


@kit.rule
def _fits(run: Run, book: Book, item: Item) -> bool:
    if item.card.edition == t.NEGATIVE or book.entries[item.key].kind == t.CARD:
        return True
    return has_joker_room(run) if is_joker(book, item.key) else has_room(run)


@kit.rule
def allows_option(run: Run, book: Book, verb: int, index: int, option: int) -> bool:
    if verb == t.BUY_CARD:
        return _is_usable(run, book, run.offers[index].key, False) if option else _fits(run, book, run.offers[index])
    return verb != t.MOVE_JOKER or option != index or not book.is_for_agents


@kit.rule
def allows_index(run: Run, book: Book, verb: int, index: int) -> bool:
    if verb == t.USE_CONSUMABLE:
        return _is_usable(run, book, run.consumables[index].key, True)
    if verb == t.CHOOSE_ITEM:
        item = run.pack_items[index]
        if t.TAROT <= book.entries[item.key].kind <= t.SPECTRAL:
            return _is_usable(run, book, item.key, False)
        return _fits(run, book, item)
    if verb == t.BUY_CARD:
        is_wanted = allows_option(run, book, verb, index, 0) or allows_option(run, book, verb, index, 1)
        return is_wanted and _can_pay(run, price(run, book, run.offers[index]))
    if verb == t.REDEEM_VOUCHER or verb == t.OPEN_PACK:
        return _can_pay(run, price(run, book, run.packs[index] if verb == t.OPEN_PACK else run.vouchers[index]))
    return verb != t.SELL_JOKER or not run.jokers[index].is_eternal


@kit.rule
def is_in_phase(run: Run, verb: int) -> bool:
    return bool(_VERBS_BY_PHASE[run.phase] >> verb & 1)


@kit.rule
def allows_verb(run: Run, book: Book, verb: int) -> bool:
    """Whether some move with it is legal."""
    if not is_in_phase(run, verb):
        return False
    if verb == t.MOVE_JOKER and book.is_for_agents:
        return run.joker_count > 1 and run.moves_in_a_row < book.most_moves
    if takes_index(verb):
        for index in range(index_count(run, verb)):
            if allows_index(run, book, verb, index):
                return True
        return False
    if verb == t.REROLL_BOSS:
        return _can_pay(run, BOSS_REROLL_COST) and run.perks[t.BOSS_REROLLS] > run.is_boss_rerolled
    if verb == t.REROLL:
        return _can_pay(run, run.reroll_cost)
    return not (verb == t.SKIP_BLIND and run.stage == t.BOSS) and not (verb == t.DISCARD_HAND and run.discards == 0)


@kit.rule
def is_legal(run: Run, book: Book, verb: int, index: int, option: int, cards: int) -> bool:
    if not allows_verb(run, book, verb):
        return False
    if takes_index(verb) and not (0 <= index < index_count(run, verb) and allows_index(run, book, verb, index)):
        return False
    if not (0 <= option < option_count(run, verb) and allows_option(run, book, verb, index, option)):
        return False
    least, most, eligible, forced = card_limits(run, book, verb, index)
    return least <= count_bits(cards) <= most and cards & ~eligible == 0 and forced & ~cards == 0
