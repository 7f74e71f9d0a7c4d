"""Turning the tables of a save into a `Run`, from which the rules can play on."""

import re
from typing import NamedTuple

from playmill import InputError
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS, KEYS
from playmill.games.balatro.rules import antes
from playmill.games.balatro.rules.consumables import PLANETS
from playmill.games.balatro.rules.items import consumable_slots
from playmill.games.balatro.rules.moves import make_move
from playmill.games.balatro.rules.passives import update_jokers
from playmill.games.balatro.rules.rounds import is_goal_met, settle_round
from playmill.games.balatro.rules.shop import redeem
from playmill.games.balatro.saves import rounds
from playmill.games.balatro.saves.cards import FOR_SALE, HAND_TYPES, OPEN_PACK, CardReader, cards_in, key_of
from playmill.games.balatro.saves.streams import read_streams, set_seed
from playmill.games.balatro.saves.table import Table
from playmill.games.balatro.state import MAX_HELD, Run
from playmill.games.balatro.text.notation import first
from playmill.games.balatro.text.parser import CONSUMABLE_KINDS, JOKER_KINDS
from playmill.games.balatro.text.session import Session
from playmill.games.balatro.text.starts import make_start
from playmill.kit.text import quote

STATES = {c.PLAY: 1, c.GAME_OVER: 4, c.SHOP: 5, c.BLIND_SELECT: 7, c.CASH_OUT: 8}
"""The save's `STATE` for each phase."""

_PHASES = {state: phase for phase, state in STATES.items()}
_DECKS = {f"b_{name}": number for number, name in enumerate(catalog.DECKS)}
_SUITS = {name: suit for suit, name in enumerate(c.SUIT_NAMES)}
_RANKS = {str(rank): rank for rank in range(2, 11)} | {"Jack": c.JACK, "Queen": c.QUEEN, "King": c.KING, "Ace": c.ACE}
_MAX_MONEY = 10**15
_MAX_ANTE = 100
_MAX_SLOTS = 10_000
_MAX_BOSS_COUNT = 127  # `Run.marks` holds int8
_GUESSING_SEED = "GUESS"

_OLD_VERSION = "The save is from a version before 1.0.1, whose rules and prices differ. It is played by today's."
_STEAMODDED = "The game ran under Steamodded. What other mods change in the rules is not known."
_GUESSED_BOSS = "This version draws the next boss and tags only after the shop, so those here are guesses."
_APPLIED_TAGS = "The save has tags that act at once. They have been applied, as the game does next."
_DRAWN_PACK = "A save does not hold an open pack, so its cards were drawn again. They differ if content is locked."


class Position(NamedTuple):
    """A run that was read from the real game."""

    session: Session
    seed: str
    notes: list[str]
    """What may make the run differ from the game's."""


def read_position(save: Table) -> Position:
    """Return the run in a save's tables, or raise an `InputError` that says why it cannot be played."""
    if "GAME" not in save or "cardAreas" not in save:
        raise InputError("It holds no run. The file with the run is save.jkr.")
    game = save["GAME"]
    if game.flag("challenge"):
        raise InputError(f"It is of the challenge {quote(game.fields['challenge'])}. Challenges are not supported.")
    session = Session()
    run = session.run
    cards = CardReader(save, run, session.tables)
    phase = _read_phase(save)
    run.phase = c.BETWEEN  # in which no change of a perk draws cards

    _read_setup(save, session)
    _read_history(game, run)
    rounds.read_ante(save, run)
    run.joker_count = cards.read_items("jokers", run.jokers, JOKER_KINDS, "joker")
    run.consumable_count = cards.read_items("consumeables", run.consumables, CONSUMABLE_KINDS, "consumable")
    update_jokers(run, session.tables)
    if phase in (c.PLAY, c.CASH_OUT):
        rounds.read_round(save, run, session.tables, phase)
    cards.read_deck()
    _read_limits(save, session)
    cards.read_sell_values("jokers", run.jokers)
    cards.read_sell_values("consumeables", run.consumables)
    _read_turns(game["current_round"], game["round_resets"], run)
    if phase == c.SHOP:
        _read_shop(cards, run)
    _read_marks(game, run)
    read_streams(game["pseudorandom"], run, session.tables)
    run.phase = phase

    hand_config = save["cardAreas"].optional("hand").optional("config")
    session.sorts_by_suit = hand_config.text("sort", "").startswith("suit")
    notes = _catch_up(save, cards, session)
    version = [int(number) for number in re.findall("[0-9]{1,9}", save.text("VERSION", "1.0.1"))[:3]]
    if version < [1, 0, 1]:
        run.has_seen_packs = True  # those versions have no sure Buffoon Pack
        notes.append(_OLD_VERSION)
    if "smods_version" in game or any("unique_val" in card for card in cards_in(save, "deck")):
        notes.append(_STEAMODDED)
    return Position(session, game["pseudorandom"].text("seed"), notes)


def _read_phase(save: Table) -> int:
    state = save.integer("STATE")
    if state not in _PHASES:
        raise InputError(
            f"It is of a passing moment or an open pack (STATE {state}). Wait until the game asks for a move, or "
            "finish the pack, and press Escape so that it saves."
        )
    if _PHASES[state] == c.GAME_OVER:
        raise InputError("The run is lost: it is game over.")
    return _PHASES[state]


def _read_setup(save: Table, session: Session) -> None:
    """Read the deck, the stake and the vouchers, and give the run their perks."""
    run = session.run
    game = save["GAME"]
    run.deck_number = save["BACK"].look_up("key", _DECKS, "deck")
    run.stake = game.integer("stake", low=1)
    if run.stake > len(catalog.STAKES):
        raise InputError(f"It has stake {run.stake}, which comes from a mod. Only the game's own content is known.")
    start = make_start("", run.deck_number, run.stake)[0]
    run.lasting_perks[:] = start["perks"]
    run.first_deck_size = game.integer("starting_deck_size", 40 if start["has_no_faces"] else 52)
    vouchers = game.optional("used_vouchers")
    for key in sorted(key_of(name, (c.VOUCHER,), "voucher") for name in vouchers.fields if vouchers.flag(name)):
        redeem(run, session.tables, key)
    run.ante = game["round_resets"].integer("ante", low=-2, high=_MAX_ANTE)
    run.money = game.integer("dollars", low=-_MAX_MONEY, high=_MAX_MONEY)
    run.has_won = game.flag("won")


def _read_history(game: Table, run: Run) -> None:
    """Read the hand types, the run's tallies and the jokers' targets."""
    current = game["current_round"]
    for name, hand in HAND_TYPES.items():
        stored = game["hands"][name]
        run.levels[hand] = max(stored.integer("level"), 1)
        run.plays[hand] = stored.integer("played", 0)
        run.round_plays[hand] = stored.integer("played_this_round", 0)
    run.blinds_passed = game.integer("round", 0)
    run.hands_played = game.integer("hands_played", 0)
    run.unused_discards = game.integer("unused_discards", 0)
    run.skips = game.integer("skips", 0)
    run.tarots_used = game.optional("consumeable_usage_total").integer("tarot", 0)
    for planet in PLANETS:
        run.planets_used |= (f"c_{planet.key}" in game.optional("consumeable_usage")) << planet.amount
    if game.flag("last_tarot_planet"):
        run.last_used = key_of(game.text("last_tarot_planet"), CONSUMABLE_KINDS, "consumable")
    run.last_hand = game.look_up("last_hand_played", HAND_TYPES, "poker hand", "High Card")
    run.ox_hand = current.look_up("most_played_poker_hand", HAND_TYPES, "poker hand", "High Card")
    run.ectoplasms = game.integer("ecto_minus", 1, low=1, high=MAX_HELD) - 1
    run.has_seen_extinction = game.optional("pool_flags").flag("gros_michel_extinct")
    run.has_seen_packs = game.flag("first_shop_buffoon")
    run.idol_rank = current.optional("idol_card").look_up("rank", _RANKS, "rank", "Ace")
    run.idol_suit = current.optional("idol_card").look_up("suit", _SUITS, "suit", "Spades")
    run.mail_rank = current.optional("mail_card").look_up("rank", _RANKS, "rank", "Ace")
    run.ancient_suit = current.optional("ancient_card").look_up("suit", _SUITS, "suit", "Spades")
    run.castle_suit = current.optional("castle_card").look_up("suit", _SUITS, "suit", "Spades")


def _card_limit(save: Table, area: str, default: int) -> int:
    """Return how many cards an area takes. Steamodded may keep that in a table of its own."""
    config = save["cardAreas"].optional(area).optional("config")
    limits = config.optional("card_limits")
    for table, name in ((config, "card_limit"), (limits, "total_slots"), (limits, "card_limit")):
        if name in table:
            return table.integer(name, low=-_MAX_SLOTS, high=_MAX_SLOTS)
    return default


def _read_limits(save: Table, session: Session) -> None:
    """Change the lasting perks so that hands, discards and slots come out as stored. Spectrals leave no other trace."""
    run = session.run
    resets = save["GAME"]["round_resets"]
    computed = {
        c.HANDS: run.perks[c.HANDS],
        c.DISCARDS: run.perks[c.DISCARDS],
        c.HAND_SIZE: run.perks[c.HAND_SIZE] + run.extra_hand_size,
        c.JOKER_SLOTS: run.joker_slots,
        c.CONSUMABLE_SLOTS: consumable_slots(run),
    }
    for perk, name in ((c.HANDS, "hands"), (c.DISCARDS, "discards")):
        run.lasting_perks[perk] += resets.integer(name, computed[perk], -_MAX_SLOTS, _MAX_SLOTS) - computed[perk]
    for perk, area in ((c.HAND_SIZE, "hand"), (c.JOKER_SLOTS, "jokers"), (c.CONSUMABLE_SLOTS, "consumeables")):
        run.lasting_perks[perk] += _card_limit(save, area, computed[perk]) - computed[perk]
    update_jokers(run, session.tables)


def _read_turns(current: Table, resets: Table, run: Run) -> None:
    """Read the hands, discards and rerolls that are left."""
    run.hands = current.integer("hands_left", low=-rounds.MAX_TURNS, high=rounds.MAX_TURNS)
    run.discards = current.integer("discards_left", high=rounds.MAX_TURNS)
    run.reroll_cost = current.integer("reroll_cost")
    run.free_rerolls = current.integer("free_rerolls", 0)
    run.has_d6 = "temp_reroll_cost" in resets
    base = 0 if run.has_d6 else run.perks[c.REROLL_PRICE]
    run.paid_rerolls = current.integer("reroll_cost_increase", max(run.reroll_cost - base, 0))


def _read_shop(cards: CardReader, run: Run) -> None:
    run.offer_count = cards.read_items("shop_jokers", run.offers, FOR_SALE, "card")
    run.voucher_count = cards.read_items("shop_vouchers", run.vouchers, (c.VOUCHER,), "voucher")
    run.pack_count = cards.read_items("shop_booster", run.packs, (c.BOOSTER,), "pack")
    cards.read_prices("shop_jokers", run.offers)
    cards.read_prices("shop_booster", run.packs)


def _read_marks(game: Table, run: Run) -> None:
    """Take what is owned or on offer out of its pool, and count the bosses that have been drawn."""
    for items, count in (
        (run.jokers, run.joker_count),
        (run.consumables, run.consumable_count),
        (run.offers, run.offer_count),
    ):
        for item in first(items, count):
            run.marks[item.key] = DEFINITIONS[item.key].kind != c.CARD
    counts = game.optional("bosses_used")
    if "boss" in counts:  # as Steamodded may split them
        counts = counts["boss"]
    for blind in catalog.BLINDS:
        run.marks[KEYS[f"bl_{blind.key}"]] = min(counts.integer(f"bl_{blind.key}", 0), _MAX_BOSS_COUNT)


def _catch_up(save: Table, cards: CardReader, session: Session) -> list[str]:
    """Do what the game does between its snapshot and the player's next choice. Returns notes on that."""
    run = session.run
    tables = session.tables
    notes = []
    if run.phase == c.PLAY and (run.held == 0 or run.hands <= 0 or is_goal_met(run)):
        raise InputError("It is of a round in which no hand can be played. Play on, and press Escape so that it saves.")
    if run.phase != c.PLAY and OPEN_PACK not in save["cardAreas"]:
        _gather_cards(run)
    if run.phase == c.CASH_OUT:
        run.stage = (run.stage - 1) % 3
        run.is_saved = run.score < save["BLIND"].number("chips", 0)
        run.curse = c.NO_BOSS_EFFECT
        run.extra_hand_size = 0
        settle_round(run, tables)
    elif rounds.is_ante_over(save):
        _guess_next_ante(session)
        notes.append(_GUESSED_BOSS)

    if OPEN_PACK in save["cardAreas"]:
        pack = save["cardAreas"][OPEN_PACK]
        run.pack = key_of(pack.text("key"), (c.BOOSTER,), "pack")
        run.pack_item_count = cards.read_items(OPEN_PACK, run.pack_items, FOR_SALE, "card")
        run.picks = pack.integer("picks", low=1, high=run.pack_item_count)
        run.phase_after_pack = run.phase
        run.phase = c.PACK
        return notes
    if run.phase == c.BLIND_SELECT:
        tag_count = run.tag_count
        rounds.begin_blind_select(save, run, tables)
        if run.tag_count < tag_count:
            notes.append(_APPLIED_TAGS)
    elif run.phase == c.SHOP and "ACTION" in save:
        make_move(run, tables, c.OPEN_PACK, _opened_pack(save), 0, 0)
    if run.phase == c.PACK:
        session.sort_drawn_hand()
        notes.append(_DRAWN_PACK)
    return notes


def _gather_cards(run: Run) -> None:
    """Put the cards that are not in the draw pile under it, as they all are there between rounds."""
    in_pile = first(run.pile, run.pile_size)
    others = sorted(set(range(run.deck_size)) - set(in_pile))
    for place, number in enumerate(others + in_pile):
        run.pile[place] = number
    run.pile_size = run.deck_size
    run.held = 0


def _guess_next_ante(session: Session) -> None:
    """Draw the next boss and tags from another seed than the run's, as the player has not seen them yet."""
    streams = session.record["streams"].copy()
    set_seed(session.run, _GUESSING_SEED)
    antes.draw_ante(session.run, session.tables)
    session.record["streams"] = streams


def _opened_pack(save: Table) -> int:
    """Return the place in the shop of the pack that the save's `ACTION` opens."""
    serial = save["ACTION"].number("card")
    for place, pack in enumerate(cards_in(save, "shop_booster")):
        if pack.number("sort_id") == serial:
            return place
    raise InputError("It was saved as a pack opened that is not in its shop. Finish the pack, and press Escape.")
