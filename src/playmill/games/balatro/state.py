"""The records that hold the state of a run.

Checkpoints store a hash of these fields' names, types and order. After any change to them, a resumed training run
starts its unfinished episodes afresh.

The package uses these words besides the game's own:

    key       The number of a joker, consumable, voucher, tag, pack or blind: an index into `tables.entries`.
    place     A position in a list, from 0. A set of places is a bitmask, in which bit n stands for place n.
    serial    A number that rises with each card or item created. The game sorts by it before a random pick.
    perk      A number that decks, stakes, vouchers and passive jokers change, such as the hand size.
    stage     Which blind of the ante: Small, Big or Boss.
    goal      The score that a blind requires.
    verb      The type of a move, such as `play_hand`.
    doomed    Marked for destruction, and removed once the current effect has finished.
"""

from typing import Annotated

from playmill import kit
from playmill.games.balatro.constants import EVENTS, HAND_TYPES, PERKS
from playmill.kit import Array, f64, i8, i16, i32

MAX_CARDS = 256
MAX_HELD = 48
MAX_CHOSEN = 5
MAX_JOKERS = 32
MAX_CONSUMABLES = 48
MAX_TAGS = 64
MAX_OFFERS = 5  # cards in the shop
MAX_PACK_ITEMS = 5
MAX_VOUCHERS = 17  # in the shop
MAX_STREAMS = 1024
MAX_KEYS = 512
VOUCHERS = 32  # in the game
SEED_LENGTH = 8
ANTES_KEPT = 4  # Hieroglyph and Petroglyph lower the ante, so a run can return to this many recent ones
ALL_PLACES = -1  # the bitmask with every bit set
_MAX_STREAM_NAME = 48


class Card(kit.Record):
    """A playing card."""

    serial: i32
    chips: i32  # permanent bonus chips, from Hiker
    rank: i8
    suit: i8
    first_suit: i8  # the suit at creation, which breaks ties when the hand is sorted
    enhancement: i8
    edition: i8
    seal: i8
    is_debuffed: bool  # this flag and the next two are valid only while the card is held or played
    is_down: bool  # face down
    is_forced: bool  # by Cerulean Bell
    was_played: bool  # in this ante, for The Pillar
    is_doomed: bool


class Item(kit.Record):
    """A joker, consumable, voucher or pack, or a playing card that is on offer."""

    counter: f64  # the number that a scaling joker shows
    card: Card  # anything but a playing card uses only the serial and the edition
    extra_value: i32  # added to the sell value
    key: i16
    countdown: i8  # Yorick's discards to go
    rounds_left: i8  # if it is perishable
    is_perishable: bool
    is_eternal: bool
    is_rental: bool
    is_free: bool
    is_debuffed: bool
    is_victim: bool  # debuffed by Crimson Heart
    is_doomed: bool  # it no longer triggers, and the next `update_jokers` removes it
    is_arriving: bool  # it was added since the last `update_jokers`


class Chosen(kit.Record):
    """A selection of cards from the hand, left to right, and the poker hand that they form."""

    cards: Annotated[Array[i16], MAX_CHOSEN]  # indices into `Run.deck`
    count: i16
    hand: i16  # the best hand type
    contains: i16  # a bit for each hand type that the cards contain
    scoring: i16  # a bit for each card that scores
    changed: i16  # a bit for each card whose enhancement a joker changed


class Turn(kit.Record):
    """The running score of a hand, and the context that jokers read while they trigger."""

    chips: f64
    mult: f64
    opening_money: int  # the money before any joker triggered on this hand
    enhanced: Annotated[Array[i16], 9]  # the deck's cards by enhancement, counted at the same moment
    enhanced_cards: i16  # the number of enhanced cards in the deck
    place: i16  # of the joker that is triggering
    other: i16  # the key of the joker that an OTHER_JOKER event is about
    freed_slots: i16  # joker slots that Ceremonial Dagger emptied at this blind
    is_set_off: bool  # the hand triggered the boss's ability, for Matador
    was_lucky: bool  # the last scored card was a Lucky card that paid off
    has_acted: bool  # the held card had an effect, so it can be retriggered
    is_last_card: bool  # the DISCARDED event is about the last of the discarded cards


class Streams(kit.Record):
    """The run's seed, and a hash table of the random streams that it has used."""

    seed: Annotated[Array[i8], SEED_LENGTH]  # ASCII
    seed_length: int
    seed_hash: f64
    text: Annotated[Array[i8], _MAX_STREAM_NAME]  # scratch for a stream's name
    seed_parts: Annotated[Array[f64], _MAX_STREAM_NAME]  # cached hashes of the seed, by the length of the name
    keys: Annotated[Array[i32], MAX_STREAMS]  # 0 marks an empty entry
    states: Annotated[Array[f64], MAX_STREAMS]


class Run(kit.Record):
    """A whole run. All playing cards are in `deck`, sorted by serial; `hand` and `pile` hold indices into it."""

    rng: kit.Rng  # draws the start and the seed; the game itself draws from `streams`
    deck_number: int  # an index into `catalog.DECKS`
    stake: int  # from 1
    phase: int
    ante: int
    stage: int  # of the blind that is next or being played
    money: int
    has_won: bool
    is_inexact: bool  # the run may differ from the real game: a list overflowed, or the seed's hash divided by zero
    is_imagined: bool  # the run only previews scores: chance takes its mean, and no stream is drawn from
    moves_in_a_row: int  # consecutive moves of a joker
    earned: f64  # the classic reward so far, which a win pays again
    serial: int  # the serial of the newest card or item

    # The round.
    blind: int  # a key, as are the boss, tags and vouchers
    curse: int  # the boss's effect that is in force, such as HOOK
    is_boss_off: bool  # disabled by Chicot, Luchador or a sale under Verdant Leaf
    is_saved: bool  # by Mr. Bones
    goal: f64
    score: f64
    last_score: f64  # of the last hand
    hands: int  # left
    discards: int  # left
    hand_size: int
    extra_hand_size: int  # for this round only
    taken_hands: int  # by The Needle, and returned if it is disabled
    taken_discards: int  # by The Water, and returned if it is disabled
    hands_used: int
    discards_used: int
    only_hand: int  # the hand type that The Mouth allows
    payout: int

    # The ante, and the targets of jokers.
    boss: int
    is_boss_rerolled: bool
    ox_hand: int  # the most played hand type when the ante began
    idol_rank: int
    idol_suit: int
    mail_rank: int
    ancient_suit: int
    castle_suit: int
    skip_tags: Annotated[Array[i16], 2]  # for skipping the Small and the Big Blind
    orbital_antes: Annotated[Array[i16], ANTES_KEPT]  # for each row of `orbitals`, its ante plus ANTES_KEPT
    orbitals: Annotated[Array[i8], ANTES_KEPT, 3]  # (ante % ANTES_KEPT, stage): an Orbital Tag's hand type

    # The run's history.
    blinds_passed: int
    hands_played: int
    unused_discards: int
    skips: int
    tarots_used: int
    planets_used: int  # a bit for each hand type
    last_used: int  # the key of the last Tarot or Planet, for The Fool
    last_hand: int  # a hand type
    ectoplasms: int
    first_deck_size: int
    has_seen_extinction: bool  # Gros Michel has gone extinct
    has_seen_packs: bool  # the first shop, with its sure Buffoon Pack, has opened

    # The shop and the open pack.
    voucher: int  # the ante's voucher, or 0 once one is redeemed
    reroll_cost: int
    paid_rerolls: int
    free_rerolls: int
    has_d6: bool  # a D6 Tag applies to this shop
    pack: int
    picks: int  # left
    phase_after_pack: int

    joker_slots: int  # including the slots that Negative jokers add

    # How much of each list below is in use.
    deck_size: int
    pile_size: int
    held: int  # the number of cards in `hand`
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
    chosen: Chosen  # the discarded cards, or a consumable's targets
    lasting_perks: Annotated[Array[i16], PERKS]  # from the deck, the stake, vouchers and Spectrals
    perks: Annotated[Array[i16], PERKS]  # the lasting perks plus those of the jokers
    levels: Annotated[Array[i32], HAND_TYPES]
    plays: Annotated[Array[i32], HAND_TYPES]
    round_plays: Annotated[Array[i32], HAND_TYPES]
    listeners: Annotated[Array[int], EVENTS]  # by event: a bitmask of the jokers that may trigger
    acts_as: Annotated[Array[i8], MAX_JOKERS]  # the joker's own place, the place that it copies, or -1 for no effect
    hand: Annotated[Array[i16], MAX_HELD]
    pile: Annotated[Array[i16], MAX_CARDS]  # the draw pile, with its top card last
    order: Annotated[Array[i32], MAX_CARDS]  # scratch
    tags: Annotated[Array[i16], MAX_TAGS]
    redeemed: Annotated[Array[i16], VOUCHERS]
    marks: Annotated[Array[i8], MAX_KEYS]  # by key: 1 if owned, on offer or redeemed; for a boss, the times drawn
    spare: Item  # scratch
    in_use: Item  # the item that is being bought, used or sold
    offers: Annotated[Array[Item], MAX_OFFERS]  # the shop's cards
    packs: Annotated[Array[Item], 2]  # in the shop
    pack_items: Annotated[Array[Item], MAX_PACK_ITEMS]
    vouchers: Annotated[Array[Item], MAX_VOUCHERS]  # in the shop
    jokers: Annotated[Array[Item], MAX_JOKERS]
    consumables: Annotated[Array[Item], MAX_CONSUMABLES]
    deck: Annotated[Array[Card], MAX_CARDS]
    streams: Streams
