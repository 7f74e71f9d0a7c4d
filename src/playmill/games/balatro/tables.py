"""The records of the read-only tables that the rules consult. `definitions.py` fills them in."""

from typing import Annotated, Any

from numpy.typing import NDArray

from playmill import kit
from playmill.games.balatro.constants import PERKS
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_JOKERS, SEED_LENGTH, VOUCHERS, Card, Item
from playmill.kit import Array, f64, i8, i16


class KeyRow(kit.Record):
    """The fixed properties of one key. Fields that do not apply to its kind are 0."""

    kind: int
    number: int  # its index among the jokers, among the consumables, or else within its kind
    cost: int
    gate: int  # what its pool needs before offering it
    min_ante: int
    requires: int  # the key of the voucher that must be redeemed first
    rule: int  # a consumable's index in `CONSUMABLE_RULES`, or a tag's effect
    amount: int  # a consumable's or tag's parameter, a voucher's change of ante, or the kind that a pack holds

    # Vouchers and jokers: see `catalog.Voucher` and `jokers.spec.Joker`.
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
    events: int  # a bit for each event at which the joker has an effect

    # Consumables.
    min_targets: int
    max_targets: int
    needs: int

    # Packs.
    size: int
    picks: int
    weight: f64

    # Blinds.
    boss_effect: int
    goal_factor: f64
    reward: int


class EffectRow(kit.Record):
    """What one joker does at one event. `jokers.spec.On` explains the fields."""

    chips: f64
    mult: f64
    times: f64
    grow: f64
    gone_at: f64
    money: i16
    gives: i16
    ranks: i16  # a bit for each rank
    stream: i16  # `stream` and `odds` are `On.chance`
    odds: i16
    source: i16  # `source` and `creates` are `On.creates`
    rule: i16  # an index into `JOKER_RULES`, or -1
    suit: i8
    enhancement: i8
    hand: i8
    creates: i8
    face: bool
    by_counter: bool
    copied: bool
    even_debuffed: bool


class HandTypeRow(kit.Record):
    """A poker hand's chips and mult at level 1, what a level adds, and the key of its Planet."""

    chips: int
    mult: int
    chips_per_level: int
    mult_per_level: int
    planet: int


class RunStart(kit.Record):
    """How a run begins. An empty seed means a random one."""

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
    gifts: Annotated[Array[i16], 3]  # the keys of the deck's vouchers and consumables

    # A custom start may add these. All but the level apply after the first boss, tags and voucher are drawn.
    level: int  # of every hand type
    modifiers: Annotated[Array[Card], 52]
    extra_count: int
    extras: Annotated[Array[i16], VOUCHERS + MAX_JOKERS + MAX_CONSUMABLES, 2]  # key and edition


class RunTables(kit.Tables):
    """The game's fixed data, and the settings that the rules read."""

    entries: Array[KeyRow]  # (key,)
    effects: Array[EffectRow]  # (joker's number, event)
    hand_types: Array[HandTypeRow]
    pools: NDArray[Any]  # (kind, place): keys in the game's order
    pool_sizes: NDArray[Any]  # (kind,)
    fallbacks: NDArray[Any]  # (kind,): the key that an exhausted pool gives
    goals: NDArray[Any]  # (the GOAL_TABLE perk, ante): the Small Blind's goal
    stream_names: NDArray[Any]  # (name, 1 + letter): the length, and then ASCII
    stream_antes: NDArray[Any]  # (name,): whether the name includes the ante
    source_names: NDArray[Any]  # laid out as `stream_names`
    blank: Array[Item]  # one zeroed item, which is copied to clear another
    starts: Array[RunStart]  # each episode takes one at random

    # Keys that the rules refer to.
    soul: int
    black_hole: int
    fool: int
    double_tag: int
    small_blind: int
    big_blind: int
    first_pack: int

    is_for_agents: bool  # forbids a few moves that people may make: see `rules/legality.py`
    most_moves: int  # how many times in a row an agent may move a joker
    is_endless: bool
    is_classic_reward: bool
