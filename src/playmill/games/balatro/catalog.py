"""The hand types, vouchers, tags, packs, blinds, decks and stakes, each in the game's order."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from playmill.games.balatro import constants as c

Perks = Mapping[int, int]


class HandType(NamedTuple):
    """A poker hand's chips and mult at level 1, and what each level adds."""

    name: str
    chips: int
    mult: int
    chips_per_level: int
    mult_per_level: int


HAND_TYPES = (
    HandType("Flush Five", 160, 16, 50, 3),
    HandType("Flush House", 140, 14, 40, 4),
    HandType("Five of a Kind", 120, 12, 35, 3),
    HandType("Straight Flush", 100, 8, 40, 4),
    HandType("Four of a Kind", 60, 7, 30, 3),
    HandType("Full House", 40, 4, 25, 2),
    HandType("Flush", 35, 4, 15, 2),
    HandType("Straight", 30, 4, 30, 3),
    HandType("Three of a Kind", 30, 3, 20, 2),
    HandType("Two Pair", 20, 2, 20, 1),
    HandType("Pair", 10, 2, 15, 1),
    HandType("High Card", 5, 1, 10, 1),
)


class Voucher(NamedTuple):
    """A voucher. Like every key in this module, `key` is the game's own without its prefix, which here is v_."""

    key: str
    name: str
    text: str
    perks: Perks
    sets: bool = False
    """Whether the voucher raises the run's perks to the values in `perks`, instead of adding those values."""
    antes: int = 0
    """The number that redeeming the voucher adds to the ante."""


VOUCHERS = (  # in pairs, of which the second requires the first
    Voucher("overstock_norm", "Overstock", "The shop has 3 cards.", {c.SHOP_SLOTS: 1}),
    Voucher("overstock_plus", "Overstock Plus", "The shop has 4 cards.", {c.SHOP_SLOTS: 1}),
    Voucher("clearance_sale", "Clearance Sale", "25% off.", {c.DISCOUNT: 25}, sets=True),
    Voucher("liquidation", "Liquidation", "50% off.", {c.DISCOUNT: 50}, sets=True),
    Voucher("hone", "Hone", "Editions are twice as common.", {c.EDITION_RATE: 2}, sets=True),
    Voucher("glow_up", "Glow Up", "Editions are 4 times as common.", {c.EDITION_RATE: 4}, sets=True),
    Voucher("reroll_surplus", "Reroll Surplus", "Rerolls cost $2 less.", {c.REROLL_PRICE: -2}),
    Voucher("reroll_glut", "Reroll Glut", "Rerolls cost $2 less.", {c.REROLL_PRICE: -2}),
    Voucher("crystal_ball", "Crystal Ball", "+1 consumable slot.", {c.CONSUMABLE_SLOTS: 1}),
    Voucher("omen_globe", "Omen Globe", "Arcana Packs may hold Spectrals.", {c.OMENS: 1}),
    Voucher("telescope", "Telescope", "Celestial Packs hold your most played hand's Planet.", {c.TELESCOPE: 1}),
    Voucher("observatory", "Observatory", "×1.5 mult for each kept Planet of the hand type.", {c.OBSERVATORY: 1}),
    Voucher("grabber", "Grabber", "+1 hand.", {c.HANDS: 1}),
    Voucher("nacho_tong", "Nacho Tong", "+1 hand.", {c.HANDS: 1}),
    Voucher("wasteful", "Wasteful", "+1 discard.", {c.DISCARDS: 1}),
    Voucher("recyclomancy", "Recyclomancy", "+1 discard.", {c.DISCARDS: 1}),
    Voucher("tarot_merchant", "Tarot Merchant", "More Tarots in the shop.", {c.TAROT_WEIGHT: 96}, sets=True),
    Voucher("tarot_tycoon", "Tarot Tycoon", "Many Tarots in the shop.", {c.TAROT_WEIGHT: 320}, sets=True),
    Voucher("planet_merchant", "Planet Merchant", "More Planets in the shop.", {c.PLANET_WEIGHT: 96}, sets=True),
    Voucher("planet_tycoon", "Planet Tycoon", "Many Planets in the shop.", {c.PLANET_WEIGHT: 320}, sets=True),
    Voucher("seed_money", "Seed Money", "Up to $50 earns interest.", {c.INTEREST_CAP: 10}, sets=True),
    Voucher("money_tree", "Money Tree", "Up to $100 earns interest.", {c.INTEREST_CAP: 20}, sets=True),
    Voucher("blank", "Blank", "Nothing, but it leads to Antimatter.", {}),
    Voucher("antimatter", "Antimatter", "+1 joker slot.", {c.JOKER_SLOTS: 1}),
    Voucher("magic_trick", "Magic Trick", "The shop sells playing cards.", {c.CARD_WEIGHT: 40}, sets=True),
    Voucher("illusion", "Illusion", "Shop cards may be enhanced.", {c.CARD_WEIGHT: 40, c.FANCY_CARDS: 1}, sets=True),
    Voucher("hieroglyph", "Hieroglyph", "Back an ante, with 1 hand fewer.", {c.HANDS: -1}, antes=-1),
    Voucher("petroglyph", "Petroglyph", "Back an ante, with 1 discard fewer.", {c.DISCARDS: -1}, antes=-1),
    Voucher("directors_cut", "Director's Cut", "Reroll the boss for $10, once an ante.", {c.BOSS_REROLLS: 1}),
    Voucher("retcon", "Retcon", "Reroll the boss for $10, at will.", {c.BOSS_REROLLS: 2}),
    Voucher("paint_brush", "Paint Brush", "+1 hand size.", {c.HAND_SIZE: 1}),
    Voucher("palette", "Palette", "+1 hand size.", {c.HAND_SIZE: 1}),
)


class Tag(NamedTuple):
    """A reward for skipping a blind."""

    key: str
    name: str
    text: str
    effect: int
    amount: int | str = 0
    """The effect's parameter: a rarity, an edition or a pack's key."""
    min_ante: int = 0


TAGS = (
    Tag("uncommon", "Uncommon Tag", "The shop has a free Uncommon joker.", c.GIVES_JOKER, c.UNCOMMON),
    Tag("rare", "Rare Tag", "The shop has a free Rare joker.", c.GIVES_JOKER, c.RARE),
    Tag("negative", "Negative Tag", "A joker in the shop is free and Negative.", c.GIVES_EDITION, c.NEGATIVE, 2),
    Tag("foil", "Foil Tag", "A joker in the shop is free and Foil.", c.GIVES_EDITION, c.FOIL),
    Tag("holo", "Holographic Tag", "A joker in the shop is free and Holographic.", c.GIVES_EDITION, c.HOLO),
    Tag("polychrome", "Polychrome Tag", "A joker in the shop is free and Polychrome.", c.GIVES_EDITION, c.POLYCHROME),
    Tag("investment", "Investment Tag", "The next boss pays $25 more.", c.INVESTS),
    Tag("voucher", "Voucher Tag", "The next shop has another voucher.", c.GIVES_VOUCHER),
    Tag("boss", "Boss Tag", "Rerolls the boss.", c.REDRAWS_BOSS),
    Tag("standard", "Standard Tag", "A Mega Standard Pack.", c.OPENS_PACK, "p_standard_mega", 2),
    Tag("charm", "Charm Tag", "A Mega Arcana Pack.", c.OPENS_PACK, "p_arcana_mega"),
    Tag("meteor", "Meteor Tag", "A Mega Celestial Pack.", c.OPENS_PACK, "p_celestial_mega", 2),
    Tag("buffoon", "Buffoon Tag", "A Mega Buffoon Pack.", c.OPENS_PACK, "p_buffoon_mega", 2),
    Tag("handy", "Handy Tag", "$1 for each hand that the run has played.", c.PAYS_FOR_HANDS, 0, 2),
    Tag("garbage", "Garbage Tag", "$1 for each discard that the run has left unused.", c.PAYS_FOR_DISCARDS, 0, 2),
    Tag("ethereal", "Ethereal Tag", "A Spectral Pack.", c.OPENS_PACK, "p_spectral_normal", 2),
    Tag("coupon", "Coupon Tag", "The next shop opens with free cards and packs.", c.COUPON),
    Tag("double", "Double Tag", "A copy of the next other tag.", c.DOUBLES),
    Tag("juggle", "Juggle Tag", "+3 hand size in the next round.", c.JUGGLES),
    Tag("d_six", "D6 Tag", "Rerolls start at $0 in the next shop.", c.FREES_REROLLS),
    Tag("top_up", "Top-up Tag", "2 Common jokers, if they fit.", c.TOPS_UP, 0, 2),
    Tag("skip", "Speed Tag", "$5 for each blind that the run has skipped.", c.PAYS_FOR_SKIPS),
    Tag("orbital", "Orbital Tag", "A hand type gains 3 levels.", c.LEVELS_UP, 0, 2),
    Tag("economy", "Economy Tag", "Doubles your money, by up to $40.", c.DOUBLES_MONEY),
)


class Pack(NamedTuple):
    """A booster pack, which shows `size` cards of the kind `holds`, of which `picks` may be taken."""

    key: str
    name: str
    text: str
    holds: int
    cost: int
    weight: float
    size: int
    picks: int


def _packs(name: str, contents: str, holds: int, size: int, weights: tuple[float, float, float]) -> list[Pack]:
    """Return the normal, Jumbo and Mega packs of one kind, with these weights in the shop."""
    variants = (("normal", "", 4, size, 1), ("jumbo", "Jumbo ", 6, size + 2, 1), ("mega", "Mega ", 8, size + 2, 2))
    packs = []
    for (suffix, prefix, cost, shown, picks), weight in zip(variants, weights, strict=True):
        key = f"{name.lower()}_{suffix}"
        text = f"{picks} of {shown} {contents}."
        packs.append(Pack(key, f"{prefix}{name} Pack", text, holds, cost, weight, shown, picks))
    return packs


PACKS = (
    *_packs("Arcana", "Tarots", c.TAROT, 3, (4, 2, 0.5)),
    *_packs("Celestial", "Planets", c.PLANET, 3, (4, 2, 0.5)),
    *_packs("Standard", "playing cards", c.CARD, 3, (4, 2, 0.5)),
    *_packs("Buffoon", "jokers", c.COMMON, 2, (1.2, 0.6, 0.15)),
    *_packs("Spectral", "Spectrals", c.SPECTRAL, 2, (0.6, 0.3, 0.07)),
)


class Blind(NamedTuple):
    """The Small Blind, the Big Blind or a boss."""

    key: str
    name: str
    text: str
    effect: int
    min_ante: int
    """The first ante in which the boss can appear. This is 0 for the Small and Big Blinds, and 8 for a finisher."""
    goal_factor: float = 2
    reward: int = 5


BLINDS = (
    Blind("arm", "The Arm", "The played hand type loses a level.", c.ARM, 2),
    Blind("big", "Big Blind", "", c.NO_BOSS_EFFECT, 0, 1.5, 4),
    Blind("club", "The Club", "Clubs are debuffed.", c.DEBUFFS_SUIT + c.CLUBS, 1),
    Blind("eye", "The Eye", "No hand type scores twice.", c.EYE, 3),
    Blind("final_acorn", "Amber Acorn", "The jokers are hidden and shuffled.", c.ACORN, 8, 2, 8),
    Blind("final_bell", "Cerulean Bell", "One card must always be chosen.", c.BELL, 8, 2, 8),
    Blind("final_heart", "Crimson Heart", "Each hand debuffs a random joker.", c.HEART, 8, 2, 8),
    Blind("final_leaf", "Verdant Leaf", "All cards are debuffed until a joker is sold.", c.LEAF, 8, 2, 8),
    Blind("final_vessel", "Violet Vessel", "A huge goal.", c.NO_BOSS_EFFECT, 8, 6, 8),
    Blind("fish", "The Fish", "After a play, cards come face down.", c.FISH, 2),
    Blind("flint", "The Flint", "A hand type's chips and mult are halved.", c.FLINT, 2),
    Blind("goad", "The Goad", "Spades are debuffed.", c.DEBUFFS_SUIT + c.SPADES, 1),
    Blind("head", "The Head", "Hearts are debuffed.", c.DEBUFFS_SUIT + c.HEARTS, 1),
    Blind("hook", "The Hook", "Each play discards 2 random held cards.", c.HOOK, 1),
    Blind("house", "The House", "The first deal is face down.", c.HOUSE, 2),
    Blind("manacle", "The Manacle", "1 less hand size.", c.MANACLE, 1),
    Blind("mark", "The Mark", "Face cards come face down.", c.MARK, 2),
    Blind("mouth", "The Mouth", "Only the first hand type played scores.", c.MOUTH, 2),
    Blind("needle", "The Needle", "Only 1 hand.", c.NEEDLE, 2, 1),
    Blind("ox", "The Ox", "Your most played hand type leaves you $0.", c.OX, 6),
    Blind("pillar", "The Pillar", "Cards played earlier in the ante are debuffed.", c.PILLAR, 1),
    Blind("plant", "The Plant", "Face cards are debuffed.", c.PLANT, 4),
    Blind("psychic", "The Psychic", "Only plays of 5 cards score.", c.PSYCHIC, 1),
    Blind("serpent", "The Serpent", "Every later draw is of 3 cards.", c.SERPENT, 5),
    Blind("small", "Small Blind", "", c.NO_BOSS_EFFECT, 0, 1, 3),
    Blind("tooth", "The Tooth", "Each played card costs $1.", c.TOOTH, 3),
    Blind("wall", "The Wall", "A large goal.", c.NO_BOSS_EFFECT, 2, 4),
    Blind("water", "The Water", "No discards.", c.WATER, 2),
    Blind("wheel", "The Wheel", "1 card in 7 comes face down.", c.WHEEL, 2),
    Blind("window", "The Window", "Diamonds are debuffed.", c.DEBUFFS_SUIT + c.DIAMONDS, 1),
)

# The Small Blind's goal from ante 0 on: at White Stake, from Green Stake, and from Purple Stake.
GOALS = (
    (100, 300, 800, 2000, 5000, 11_000, 20_000, 35_000, 50_000),
    (100, 300, 900, 2600, 8000, 20_000, 36_000, 60_000, 100_000),
    (100, 300, 1000, 3200, 9000, 25_000, 60_000, 110_000, 200_000),
)

BASE_PERKS = {
    c.HAND_SIZE: 8, c.HANDS: 4, c.DISCARDS: 3, c.JOKER_SLOTS: 5, c.CONSUMABLE_SLOTS: 2, c.SHOP_SLOTS: 2,
    c.REROLL_PRICE: 5, c.INTEREST: 1, c.INTEREST_CAP: 5, c.PER_HAND: 1, c.TAROT_WEIGHT: 40, c.PLANET_WEIGHT: 40,
    c.EDITION_RATE: 1,
}  # fmt: skip


class Deck(NamedTuple):
    """What a deck changes. `gifts` are the game's keys of its starting vouchers and consumables."""

    perks: Perks = MappingProxyType({})
    gifts: tuple[str, ...] = ()
    money: int = 4
    flag: str = ""
    """The boolean field of `RunStart` that the deck sets, if any."""


DECKS = {
    "red": Deck({c.DISCARDS: 1}),
    "blue": Deck({c.HANDS: 1}),
    "yellow": Deck(money=14),
    "green": Deck({c.PER_HAND: 1, c.PER_DISCARD: 1, c.NO_INTEREST: 1}),
    "black": Deck({c.JOKER_SLOTS: 1, c.HANDS: -1}),
    "magic": Deck(gifts=("v_crystal_ball", "c_fool", "c_fool")),
    "nebula": Deck({c.CONSUMABLE_SLOTS: -1}, ("v_telescope",)),
    "ghost": Deck({c.SPECTRAL_WEIGHT: 20}, ("c_hex",)),
    "abandoned": Deck(flag="has_no_faces"),
    "checkered": Deck(flag="is_checkered"),
    "zodiac": Deck(gifts=("v_tarot_merchant", "v_planet_merchant", "v_overstock_norm")),
    "painted": Deck({c.HAND_SIZE: 2, c.JOKER_SLOTS: -1}),
    "anaglyph": Deck({c.ANAGLYPH: 1}),
    "plasma": Deck({c.PLASMA: 1}),
    "erratic": Deck(flag="is_erratic"),
}

STAKES: dict[str, Perks] = {  # each stake also has the perks of all lower stakes
    "white": {},
    "red": {c.NO_SMALL_REWARD: 1},
    "green": {c.GOAL_TABLE: 1},
    "black": {c.STICKERS: 1},
    "blue": {c.DISCARDS: -1},
    "purple": {c.GOAL_TABLE: 1},
    "orange": {c.STICKERS: 1},
    "gold": {c.STICKERS: 1},
}
