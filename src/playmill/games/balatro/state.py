"""The state of a run, and the read-only book that its rules consult."""

from typing import Annotated, Any

from numpy.typing import NDArray

from playmill import kit
from playmill.games.balatro.terms import EVENTS, HAND_TYPES, PERKS
from playmill.kit import Array, f64, i8, i16, i32

MAX_CARDS, MAX_HELD, MAX_JOKERS, MAX_CONSUMABLES, MAX_TAGS, MAX_STREAMS = 256, 48, 32, 48, 64, 1024
MAX_CHOSEN, MAX_OFFERS, MAX_PACK_ITEMS, MAX_VOUCHERS, VOUCHERS = 5, 5, 5, 17, 32
MAX_KEYS, SEED_LENGTH, _NAME_LENGTH = 512, 8, 48
ANTES_KEPT = 4  # two vouchers lower the ante, so a run returns to no more than this many


class Card(kit.Record):
    serial: i32
    chips: i32  # added for good
    rank: i8
    suit: i8
    first_suit: i8
    enhancement: i8
    edition: i8
    seal: i8
    is_debuffed: bool  # this and the next two hold while it is in the hand or played
    is_down: bool
    is_forced: bool
    was_played: bool  # in this ante
    is_doomed: bool


class Item(kit.Record):
    """A joker, consumable, voucher, pack or playing card on offer."""

    counter: f64
    card: Card  # of the others, only the serial and the edition
    extra_value: i32
    key: i16
    countdown: i8
    rounds_left: i8  # if it is perishable
    is_perishable: bool
    is_eternal: bool
    is_rental: bool
    is_free: bool
    is_debuffed: bool
    is_victim: bool  # of the boss
    is_doomed: bool  # it acts no more, and leaves when the jokers are next settled
    is_arriving: bool  # it joins them then


class Chosen(kit.Record):
    """Cards from the hand, left to right, and the poker hand that they form."""

    cards: Annotated[Array[i16], MAX_CHOSEN]
    count: i16
    hand: i16
    contains: i16  # a bit for each hand type
    scoring: i16  # a bit for each card
    changed: i16  # the same


class Turn(kit.Record):
    """What the jokers know of the event under way."""

    chips: f64
    mult: f64
    opening_money: int  # this and the tally are from before any joker acts on the hand
    enhanced: Annotated[Array[i16], 9]
    enhanced_cards: i16
    place: i16  # of the joker that is acting
    other: i16  # the key of the one whose turn it is
    freed_slots: i16
    is_set_off: bool  # the boss, by this hand
    was_lucky: bool
    has_acted: bool
    is_last_card: bool


class Streams(kit.Record):
    seed: Annotated[Array[i8], SEED_LENGTH]
    seed_length: int
    seed_hash: f64
    text: Annotated[Array[i8], _NAME_LENGTH]  # scratch
    seed_parts: Annotated[Array[f64], _NAME_LENGTH]  # of hashes, by a name's length
    keys: Annotated[Array[i32], MAX_STREAMS]
    states: Annotated[Array[f64], MAX_STREAMS]


class Run(kit.Record):
    """Cards lie in `deck`, in serial order. Other lists of them hold places in that."""

    rng: kit.Rng
    deck_number: int
    stake: int
    phase: int
    ante: int
    stage: int  # of the blind that is next or under way
    money: int
    has_won: bool
    is_inexact: bool  # a capacity was reached, or the seed is a freak
    is_imagined: bool  # it only scores hands, with chance as its mean, and draws from no stream
    moves_in_a_row: int
    earned: f64  # rewards, for the classic one's doubling
    serial: int

    blind: int  # a key, as are the boss, tags and vouchers
    curse: int
    is_boss_off: bool
    is_saved: bool
    goal: f64
    score: f64
    last_score: f64  # of one hand
    hands: int
    discards: int
    hand_size: int
    extra_hand_size: int  # this round
    taken_hands: int
    taken_discards: int
    hands_used: int
    discards_used: int
    only_hand: int
    payout: int

    boss: int
    is_boss_rerolled: bool
    ox_hand: int
    idol_rank: int
    idol_suit: int
    mail_rank: int
    ancient_suit: int
    castle_suit: int
    skip_tags: Annotated[Array[i16], 2]
    orbital_antes: Annotated[Array[i16], ANTES_KEPT]
    orbitals: Annotated[Array[i8], ANTES_KEPT, 3]

    blinds_passed: int
    hands_played: int
    unused_discards: int
    skips: int
    tarots_used: int
    planets_used: int  # a bit for each hand type
    last_used: int
    last_hand: int
    ectoplasms: int
    first_deck_size: int
    has_seen_extinction: bool
    has_seen_packs: bool

    voucher: int  # the ante's
    reroll_cost: int
    paid_rerolls: int
    free_rerolls: int
    has_d6: bool
    pack: int
    picks: int
    phase_after_pack: int

    joker_slots: int
    deck_size: int
    pile_size: int
    held: int
    joker_count: int
    consumable_count: int
    tag_count: int
    redeemed_count: int
    offer_count: int
    voucher_count: int
    pack_count: int
    pack_item_count: int

    turn: Turn
    played: Chosen
    chosen: Chosen  # discarded, or a consumable's targets
    lasting_perks: Annotated[Array[i16], PERKS]
    perks: Annotated[Array[i16], PERKS]  # with the jokers'
    levels: Annotated[Array[i32], HAND_TYPES]
    plays: Annotated[Array[i32], HAND_TYPES]
    round_plays: Annotated[Array[i32], HAND_TYPES]
    listeners: Annotated[Array[int], EVENTS]  # the places, as bits, of the jokers that may act on each
    acts_as: Annotated[Array[i8], MAX_JOKERS]  # the joker's own place, the one that it copies, or -1
    hand: Annotated[Array[i16], MAX_HELD]
    pile: Annotated[Array[i16], MAX_CARDS]  # the top is last
    order: Annotated[Array[i32], MAX_CARDS]  # scratch
    tags: Annotated[Array[i16], MAX_TAGS]
    redeemed: Annotated[Array[i16], VOUCHERS]
    marks: Annotated[Array[i8], MAX_KEYS]  # 1 while in the game or once redeemed; for a boss, how often it was picked
    spare: Item  # scratch
    in_use: Item
    offers: Annotated[Array[Item], MAX_OFFERS]
    packs: Annotated[Array[Item], 2]
    pack_items: Annotated[Array[Item], MAX_PACK_ITEMS]
    vouchers: Annotated[Array[Item], MAX_VOUCHERS]
    jokers: Annotated[Array[Item], MAX_JOKERS]
    consumables: Annotated[Array[Item], MAX_CONSUMABLES]
    deck: Annotated[Array[Card], MAX_CARDS]
    streams: Streams


class Entry(kit.Record):
    """What a key stands for. The declarations explain the fields."""

    kind: int
    number: int  # among the jokers, the consumables or its kind
    cost: int
    gate: int
    requires: int
    least_ante: int
    perks: Annotated[Array[i16], PERKS]
    has_perks: bool
    sets_perks: bool
    perks_follow_counter: bool
    may_be_eternal: bool
    may_perish: bool
    names_hand: bool
    copy_restarts: bool
    counter: f64
    countdown: int
    copies: int
    events: int  # a bit for each
    rule: int
    amount: int
    least_targets: int
    most_targets: int
    needs: int
    size: int
    picks: int
    weight: f64


class Effect(kit.Record):
    """What a joker does at an event. `jokers.declaring.On` explains the fields."""

    chips: f64
    mult: f64
    times: f64
    grow: f64
    gone_at: f64
    money: i16
    gives: i16
    ranks: i16
    stream: i16
    odds: i16
    source: i16
    rule: i16
    suit: i8
    enhancement: i8
    hand: i8
    creates: i8
    face: bool
    by_counter: bool
    copied: bool
    even_debuffed: bool


class HandType(kit.Record):
    chips: int
    mult: int
    chips_per_level: int
    mult_per_level: int
    planet: int


class Start(kit.Record):
    """How a run begins. A seed without letters is drawn at random."""

    seed: Annotated[Array[i8], SEED_LENGTH]
    seed_length: int
    stake: int
    money: int
    perks: Annotated[Array[i16], PERKS]
    has_no_faces: bool
    is_checkered: bool
    is_erratic: bool
    deck: int
    gift_count: int
    gifts: Annotated[Array[i16], 3]  # the deck's vouchers and consumables

    level: int
    modifiers: Annotated[Array[Card], 52]  # from here on, what a rich start adds after the first draws
    extra_count: int
    extras: Annotated[Array[i16], VOUCHERS + MAX_JOKERS + MAX_CONSUMABLES, 2]  # key and edition


class Book(kit.Tables):
    entries: Array[Entry]
    effects: Array[Effect]  # (joker's number, event)
    hand_types: Array[HandType]
    pools: NDArray[Any]  # (kind, place): keys
    pool_sizes: NDArray[Any]
    fallbacks: NDArray[Any]  # by kind, for a pool with nothing to offer
    goals: NDArray[Any]  # (table, ante from 0)
    stream_names: NDArray[Any]  # (name, letter), after the length
    stream_antes: NDArray[Any]  # whether a name has the ante in it
    source_names: NDArray[Any]
    blank: Array[Item]
    starts: Array[Start]  # an episode takes one at random
    soul: int
    black_hole: int
    fool: int
    double_tag: int
    small_blind: int
    big_blind: int
    first_pack: int

    is_for_agents: bool  # see `moves.py`
    most_moves: int
    is_endless: bool
    is_classic_reward: bool
