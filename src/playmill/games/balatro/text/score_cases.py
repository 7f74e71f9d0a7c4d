"""Setting up a run from a score case: the JSON description of one hand, as `playmill balatro score` takes it.

Each field of a case either takes effect or is refused by name.
"""

from typing import Any

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS, KEYS
from playmill.games.balatro.rules.cards import refresh_debuff
from playmill.games.balatro.rules.items import add_item_by_key, create_item, sell_value
from playmill.games.balatro.rules.passives import update_jokers
from playmill.games.balatro.rules.piles import choose
from playmill.games.balatro.rules.poker import classify
from playmill.games.balatro.rules.shop import redeem
from playmill.games.balatro.rules.streams import restart_streams
from playmill.games.balatro.state import MAX_CARDS, MAX_CHOSEN, MAX_CONSUMABLES, MAX_HELD, MAX_JOKERS, VOUCHERS, Run
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.counters import read_joker
from playmill.games.balatro.text.json_input import read_fields, read_int, read_list
from playmill.games.balatro.text.notation import card_words, first, hand_of
from playmill.games.balatro.text.session import Session
from playmill.games.balatro.text.starts import make_start
from playmill.kit.text import quote

Fields = dict[str, Any]
Counts = dict[str, int]

_MAX_UNSEEN = MAX_CARDS - MAX_HELD  # cards of the deck that are neither played nor held
_RANGES = {
    "money": (-(10**12), 10**12),
    "hands_left": (0, 1000),
    "discards_left": (0, 1000),
    "joker_slots": (0, 1000),
    "tarots_used": (0, 10**6),
    "blinds_skipped": (0, 10**6),
    "level": (1, 10**8),
    "times_played": (0, 10**6),
    "times_played_this_round": (0, 10**6),
    "draw_pile": (0, _MAX_UNSEEN),
    "missing_cards": (0, 51),
    "stone_cards": (0, _MAX_UNSEEN),
    "steel_cards": (0, _MAX_UNSEEN),
    "enhanced_cards": (0, _MAX_UNSEEN),
}
_LISTS = ("played", "held", "jokers", "vouchers", "consumables")
_WORDS = ("blind", "deck", "seed", "idol", "ancient_suit", "castle_suit", "mail_rank", "most_played", "only_hand")
_LABELS = ("hand", "score", "id", "name", "note")  # the expected result, and the user's own remarks
_FIELDS = (*_LISTS, *_WORDS, "is_first_hand", *_RANGES, *_LABELS)
_SUITS = {name: suit for spellings in (c.SUITS, c.SUIT_NAMES) for suit, name in enumerate(spellings)}
_RANKS = {c.RANKS[rank]: rank for rank in range(2, c.ACE + 1)} | {"10": 10}


def set_up_case(session: Session, given: Any) -> int:
    """Make the session's run ready to play a score case, and return a bitmask of the cards to play."""
    case = read_fields(given, "A hand", _FIELDS)
    if not isinstance(case.get("hand", ""), str):
        raise InputError("hand is the hand type that scoring gives. Give the cards as played and held.")
    played = list(map(parser.read_card, read_list(case.get("played"), "played", MAX_CHOSEN)))
    held = list(map(parser.read_card, read_list(case.get("held", []), "held", MAX_HELD - MAX_CHOSEN)))
    if not played:
        raise InputError("At least one card must be played.")
    if any(card.get("is_forced") for card in held):
        raise InputError("A forced card cannot be held back. Put it among the played ones.")
    counts = {name: read_int(case[name], name, *ends) for name, ends in _RANGES.items() if name in case}
    jokers = [read_joker(text, counts) for text in read_list(case.get("jokers", []), "jokers", MAX_JOKERS)]
    for name, count in counts.items():
        read_int(count, f"{name}, which a joker's v gives,", *_RANGES[name])

    run = session.run
    _begin(session, case)
    _set_items(session, case, jokers, counts)
    _set_cards(run, played + held, counts)
    _set_boss(session, case)
    _set_counts(run, counts)
    _set_targets(run, case)
    bits = (1 << len(played)) - 1
    choose(run, run.played, bits, False)
    classify(run, run.played)
    _set_history(run, case, counts)
    run.phase = c.PLAY
    return bits


def _fill(record: Any, fields: Fields) -> None:
    for name, value in fields.items():
        record[name] = value


def _active_jokers(run: Run, game_key: str) -> list[Any]:
    """Return the run's jokers with this key that are not debuffed."""
    jokers = first(run.jokers, run.joker_count)
    return [joker for joker in jokers if joker.key == KEYS[game_key] and not joker.is_debuffed]


def _begin(session: Session, case: Fields) -> None:
    """Clear the run, and give it the case's seed and its deck's perks."""
    run = session.run
    seed = parser.read_seed(case.get("seed", "A"))
    start = make_start(seed, parser.read_deck(case.get("deck", "red")), 1)[0]
    session.clear()
    run.streams.seed[:] = start["seed"]
    run.streams.seed_length = len(seed)
    restart_streams(run)
    run.lasting_perks[:] = start["perks"]
    run.first_deck_size = 40 if start["has_no_faces"] else 52


def _set_items(session: Session, case: Fields, jokers: list[Fields], counts: Counts) -> None:
    """Give the run the case's vouchers, consumables, jokers and joker slots."""
    run = session.run
    tables = session.tables
    for text in read_list(case.get("vouchers", []), "vouchers", VOUCHERS):
        key = parser.read_voucher(text)
        if run.marks[key]:
            raise InputError(f"vouchers names {DEFINITIONS[key].name} twice, and a run can redeem it only once.")
        redeem(run, tables, key)
    for text in read_list(case.get("consumables", []), "consumables", MAX_CONSUMABLES):
        consumable = parser.read_consumable(text)
        add_item_by_key(run, tables, consumable["key"], consumable.get("edition", 0))
    update_jokers(run, tables)  # sell values follow the vouchers' discount
    for place, given in enumerate(jokers):
        joker = run.jokers[place]
        fields = dict(given)
        create_item(run, tables, joker, fields["key"])
        joker.card.edition = fields.pop("edition", 0)
        sell = fields.pop("sell", None)
        _fill(joker, fields | {"is_victim": fields.get("is_debuffed", False)})
        joker.extra_value = 0 if sell is None else sell - sell_value(run, tables, joker)
    run.joker_count = len(jokers)
    update_jokers(run, tables)
    run.lasting_perks[c.JOKER_SLOTS] += counts.get("joker_slots", run.joker_slots) - run.joker_slots
    update_jokers(run, tables)


def _set_cards(run: Run, shown: list[Fields], counts: Counts) -> None:
    """Create the deck: the `shown` cards in the hand, then the draw pile, then cards that the round has used."""
    unseen = _unseen_enhancements(shown, counts)
    missing = counts.get("missing_cards", 0)
    usual_size = run.first_deck_size - missing
    pile_size = counts.get("draw_pile", max(usual_size - len(shown), 0))
    size = len(shown) + max(pile_size, len(unseen))
    if missing and size > usual_size:
        raise InputError(
            f"The hand names {size} cards of the deck, but missing_cards, or Erosion's v, leaves it {usual_size}."
        )
    if size > MAX_CARDS - MAX_JOKERS:  # each joker may add a card
        raise InputError(f"The hand names {size} cards of the deck, and the limit is {MAX_CARDS - MAX_JOKERS}.")
    run.deck_size = max(size, usual_size) if "missing_cards" in counts else size
    for place, fields in enumerate(shown + [{"enhancement": enhancement} for enhancement in unseen]):
        _fill(run.deck[place], fields)
    for place in range(run.deck_size):
        run.serial += 1
        run.deck[place].serial = run.serial
    run.held = len(shown)
    for place in range(run.held):
        run.hand[place] = place
    run.pile_size = pile_size
    for place in range(pile_size):
        run.pile[place] = run.held + place


def _unseen_enhancements(shown: list[Fields], counts: Counts) -> list[int]:
    """Return the enhancements that the deck's other cards need, to reach the counts that the case gives."""
    seen = [card["enhancement"] for card in shown if "enhancement" in card]
    unseen: list[int] = []
    tallies = (
        ("stone_cards", "Stone Joker", c.STONE),
        ("steel_cards", "Steel Joker", c.STEEL),
        ("enhanced_cards", "Driver's License", c.BONUS),
    )
    for field, joker, enhancement in tallies:
        known = len(seen) + len(unseen) if field == "enhanced_cards" else seen.count(enhancement)
        count = counts.get(field, known)
        if count < known:
            raise InputError(f"{field}, or {joker}'s v, counts {count}, but the rest of the hand names {known}.")
        unseen += [enhancement] * (count - known)
    return unseen


def _set_boss(session: Session, case: Fields) -> None:
    """Set the blind, and debuff what it debuffs as well as what the case marks."""
    run = session.run
    tables = session.tables
    marks = [card.is_debuffed for card in hand_of(run)]
    run.blind = parser.read_key(case.get("blind", "bl_small"), (c.BLIND,), "blind")
    run.curse = c.NO_BOSS_EFFECT if run.perks[c.NO_BOSS] else tables.entries[run.blind].boss_effect
    jokers = first(run.jokers, run.joker_count)
    if run.curse == c.HEART and len(jokers) == 1:
        jokers[0].is_victim = True
        update_jokers(run, tables)
    if run.curse == c.HEART and jokers and not any(joker.is_debuffed for joker in jokers):
        raise InputError("Crimson Heart debuffs one joker in each hand. Add the word debuff to that one.")
    for card, is_marked in zip(hand_of(run), marks, strict=True):
        if is_marked and run.curse == c.HOOK:
            raise InputError(f"The Hook debuffs no card, so there cannot be a {quote(card_words(card))}.")
        refresh_debuff(run, card)
        card.is_debuffed |= is_marked


def _set_counts(run: Run, counts: Counts) -> None:
    """Set the hands, discards, money and other counts, with defaults that suit the boss and the jokers."""
    has_burglar = bool(_active_jokers(run, "j_burglar"))
    usual_hands = 0 if run.curse == c.NEEDLE and not has_burglar else 3
    usual_discards = 0 if run.curse == c.WATER or has_burglar else 3
    run.hands = counts.get("hands_left", usual_hands) + 1
    run.discards = counts.get("discards_left", usual_discards)
    run.money = counts.get("money", 4)
    run.tarots_used = counts.get("tarots_used", 0)
    run.skips = counts.get("blinds_skipped", 0)


def _set_targets(run: Run, case: Fields) -> None:
    """Set the cards and suits that The Idol, Ancient Joker, Castle and Mail-In Rebate ask for."""
    run.idol_rank, run.idol_suit = parser.read_face(str(case.get("idol", "AS")))
    run.ancient_suit = parser.look_up(case.get("ancient_suit", "S"), _SUITS, "suit")
    run.castle_suit = parser.look_up(case.get("castle_suit", "S"), _SUITS, "suit")
    run.mail_rank = parser.look_up(str(case.get("mail_rank", "A")), _RANKS, "rank")


def _set_history(run: Run, case: Fields, counts: Counts) -> None:
    """Set the hand type's level, and what the run and the round have played before this hand."""
    hand = run.played.hand
    this_round = counts.get("times_played_this_round", 0)
    run.levels[hand] = counts.get("level", 1)
    run.round_plays[hand] = this_round
    run.plays[hand] = counts.get("times_played", this_round)

    is_first = case.get("is_first_hand", False)
    if not isinstance(is_first, bool):
        raise InputError(f"is_first_hand must be true or false, not {quote(is_first)}.")
    if is_first and (this_round or "only_hand" in case):
        raise InputError("A round's first hand has no times_played_this_round and no only_hand. Drop is_first_hand.")
    run.hands_used = 0 if is_first else 1
    if "only_hand" in case and DEFINITIONS[run.blind].game_key != "bl_mouth":
        raise InputError("only_hand is the hand type that The Mouth allows, so it needs that blind.")
    run.only_hand = parser.read_hand_type(case["only_hand"]) if "only_hand" in case else hand

    if "most_played" in case:
        run.ox_hand = parser.read_hand_type(case["most_played"])
        if run.ox_hand != hand:
            run.plays[run.ox_hand] = run.plays[hand] + 1
    elif "times_played" not in case and any(joker.counter > 1 for joker in _active_jokers(run, "j_obelisk")):
        raise InputError("Obelisk keeps its v only if another hand type is the most played. Give most_played.")
    else:  # no other type has been played
        run.ox_hand = hand if run.plays[hand] > this_round else c.HIGH_CARD
