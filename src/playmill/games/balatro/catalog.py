"""The hand types, vouchers, tags, packs, blinds, decks and stakes, each in the game's order."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from playmill.games.balatro import terms as t

Perks = Mapping[int, int]


class HandType(NamedTuple):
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
    key: str
    name: str
    text: str
    perks: Perks
    sets: bool = False
    """The perks rise to these values, and not by them."""
    antes: int = 0


VOUCHERS = (  # in pairs, of which the second requires the first
    Voucher("overstock_norm", "Overstock", "The shop has 3 cards.", {t.SHOP_SLOTS: 1}),
    Voucher("overstock_plus", "Overstock Plus", "The shop has 4 cards.", {t.SHOP_SLOTS: 1}),
    Voucher("clearance_sale", "Clearance Sale", "25% off.", {t.DISCOUNT: 25}, sets=True),
    Voucher("liquidation", "Liquidation", "50% off.", {t.DISCOUNT: 50}, sets=True),
    Voucher("hone", "Hone", "Editions are twice as common.", {t.EDITION_RATE: 2}, sets=True),
    Voucher("glow_up", "Glow Up", "Editions are 4 times as common.", {t.EDITION_RATE: 4}, sets=True),
    Voucher("reroll_surplus", "Reroll Surplus", "Rerolls cost $2 less.", {t.REROLL_PRICE: -2}),
    Voucher("reroll_glut", "Reroll Glut", "Rerolls cost $2 less.", {t.REROLL_PRICE: -2}),
    Voucher("crystal_ball", "Crystal Ball", "+1 consumable slot.", {t.CONSUMABLE_SLOTS: 1}),
    Voucher("omen_globe", "Omen Globe", "Arcana Packs may hold Spectrals.", {t.OMENS: 1}),
    Voucher("telescope", "Telescope", "Celestial Packs hold your most played hand's Planet.", {t.TELESCOPE: 1}),
    Voucher("observatory", "Observatory", "×1.5 mult for each kept Planet of the hand type.", {t.OBSERVATORY: 1}),
    Voucher("grabber", "Grabber", "+1 hand.", {t.HANDS: 1}),
    Voucher("nacho_tong", "Nacho Tong", "+1 hand.", {t.HANDS: 1}),
    Voucher("wasteful", "Wasteful", "+1 discard.", {t.DISCARDS: 1}),
    Voucher("recyclomancy", "Recyclomancy", "+1 discard.", {t.DISCARDS: 1}),
    Voucher("tarot_merchant", "Tarot Merchant", "More Tarots in the shop.", {t.TAROT_WEIGHT: 96}, sets=True),
    Voucher("tarot_tycoon", "Tarot Tycoon", "Many Tarots in the shop.", {t.TAROT_WEIGHT: 320}, sets=True),
    Voucher("planet_merchant", "Planet Merchant", "More Planets in the shop.", {t.PLANET_WEIGHT: 96}, sets=True),
    Voucher("planet_tycoon", "Planet Tycoon", "Many Planets in the shop.", {t.PLANET_WEIGHT: 320}, sets=True),
    Voucher("seed_money", "Seed Money", "Up to $50 earns interest.", {t.INTEREST_CAP: 10}, sets=True),
    Voucher("money_tree", "Money Tree", "Up to $100 earns interest.", {t.INTEREST_CAP: 20}, sets=True),
    Voucher("blank", "Blank", "Nothing, but it leads to Antimatter.", {}),
    Voucher("antimatter", "Antimatter", "+1 joker slot.", {t.JOKER_SLOTS: 1}),
    Voucher("magic_trick", "Magic Trick", "The shop sells playing cards.", {t.CARD_WEIGHT: 40}, sets=True),
    Voucher("illusion", "Illusion", "Those may be enhanced.", {t.CARD_WEIGHT: 40, t.FANCY_CARDS: 1}, sets=True),
    Voucher("hieroglyph", "Hieroglyph", "Back an ante, with 1 hand fewer.", {t.HANDS: -1}, antes=-1),
    Voucher("petroglyph", "Petroglyph", "Back an ante, with 1 discard fewer.", {t.DISCARDS: -1}, antes=-1),
    Voucher("directors_cut", "Director's Cut", "Reroll the boss for $10, once an ante.", {t.BOSS_REROLLS: 1}),
    Voucher("retcon", "Retcon", "Reroll the boss for $10, at will.", {t.BOSS_REROLLS: 2}),
    Voucher("paint_brush", "Paint Brush", "+1 hand size.", {t.HAND_SIZE: 1}),
    Voucher("palette", "Palette", "+1 hand size.", {t.HAND_SIZE: 1}),
)


class Tag(NamedTuple):
    key: str
    name: str
    text: str
    rule: int
    amount: int | str = 0
    """A rarity, an edition or a pack's key."""
    least_ante: int = 0


TAGS = (
    Tag("uncommon", "Uncommon Tag", "The shop has a free Uncommon joker.", t.GIVES_JOKER, t.UNCOMMON),
    Tag("rare", "Rare Tag", "The shop has a free Rare joker.", t.GIVES_JOKER, t.RARE),
    Tag("negative", "Negative Tag", "A joker in the shop is free and Negative.", t.GIVES_EDITION, t.NEGATIVE, 2),
    Tag("foil", "Foil Tag", "A joker in the shop is free and Foil.", t.GIVES_EDITION, t.FOIL),
    Tag("holo", "Holographic Tag", "A joker in the shop is free and Holographic.", t.GIVES_EDITION, t.HOLO),
    Tag("polychrome", "Polychrome Tag", "A joker in the shop is free and Polychrome.", t.GIVES_EDITION, t.POLYCHROME),
    Tag("investment", "Investment Tag", "The next boss pays $25 more.", t.INVESTS),
    Tag("voucher", "Voucher Tag", "The next shop has another voucher.", t.GIVES_VOUCHER),
    Tag("boss", "Boss Tag", "Rerolls the boss.", t.REDRAWS_BOSS),
    Tag("standard", "Standard Tag", "A Mega Standard Pack.", t.OPENS_PACK, "p_standard_mega", 2),
    Tag("charm", "Charm Tag", "A Mega Arcana Pack.", t.OPENS_PACK, "p_arcana_mega"),
    Tag("meteor", "Meteor Tag", "A Mega Celestial Pack.", t.OPENS_PACK, "p_celestial_mega", 2),
    Tag("buffoon", "Buffoon Tag", "A Mega Buffoon Pack.", t.OPENS_PACK, "p_buffoon_mega", 2),
    Tag("handy", "Handy Tag", "$1 for each hand that the run has played.", t.PAYS_FOR_HANDS, 0, 2),
    Tag("garbage", "Garbage Tag", "$1 for each discard that the run has left unused.", t.PAYS_FOR_DISCARDS, 0, 2),
    Tag("ethereal", "Ethereal Tag", "A Spectral Pack.", t.OPENS_PACK, "p_spectral_normal", 2),
    Tag("coupon", "Coupon Tag", "The next shop opens with free cards and packs.", t.COUPON),
    Tag("double", "Double Tag", "A copy of the next other tag.", t.DOUBLES),
    Tag("juggle", "Juggle Tag", "+3 hand size in the next round.", t.JUGGLES),
    Tag("d_six", "D6 Tag", "Rerolls start at $0 in the next shop.", t.FREES_REROLLS),
    Tag("top_up", "Top-up Tag", "2 Common jokers, if they fit.", t.TOPS_UP, 0, 2),
    Tag("skip", "Speed Tag", "$5 for each blind that the run has skipped.", t.PAYS_FOR_SKIPS),
    Tag("orbital", "Orbital Tag", "A hand type gains 3 levels.", t.LEVELS_UP, 0, 2),
    Tag("economy", "Economy Tag", "Doubles your money, by up to $40.", t.DOUBLES_MONEY),
)


class Pack(NamedTuple):
    key: str
    name: str
    text: str
    holds: int
    cost: int
    weight: float
    size: int
    picks: int


def _packs(name: str, things: str, holds: int, size: int, weights: tuple[float, float, float]) -> list[Pack]:
    sorts = (("normal", "", 4, size, 1), ("jumbo", "Jumbo ", 6, size + 2, 1), ("mega", "Mega ", 8, size + 2, 2))
    return [
        Pack(
            f"{name.lower()}_{sort}", f"{title}{name} Pack", f"{picks} of {n} {things}.", holds, cost, weight, n, picks
        )
        for (sort, title, cost, n, picks), weight in zip(sorts, weights, strict=True)
    ]


PACKS = (
    *_packs("Arcana", "Tarots", t.TAROT, 3, (4, 2, 0.5)),
    *_packs("Celestial", "Planets", t.PLANET, 3, (4, 2, 0.5)),
    *_packs("Standard", "playing cards", t.CARD, 3, (4, 2, 0.5)),
    *_packs("Buffoon", "jokers", t.COMMON, 2, (1.2, 0.6, 0.15)),
    *_packs("Spectral", "Spectrals", t.SPECTRAL, 2, (0.6, 0.3, 0.07)),
)


class Blind(NamedTuple):
    key: str
    name: str
    text: str
    curse: int
    least_ante: int
    """0 for no boss, and the last ante for a finisher."""
    goal: float = 2
    reward: int = 5


BLINDS = (
    Blind("arm", "The Arm", "The played hand type loses a level.", t.ARM, 2),
    Blind("big", "Big Blind", "", t.NO_CURSE, 0, 1.5, 4),
    Blind("club", "The Club", "Clubs are debuffed.", t.SUIT_CURSE + t.CLUBS, 1),
    Blind("eye", "The Eye", "No hand type scores twice.", t.EYE, 3),
    Blind("final_acorn", "Amber Acorn", "The jokers are hidden and shuffled.", t.ACORN, 8, 2, 8),
    Blind("final_bell", "Cerulean Bell", "One card must always be chosen.", t.BELL, 8, 2, 8),
    Blind("final_heart", "Crimson Heart", "Each hand debuffs a random joker.", t.HEART, 8, 2, 8),
    Blind("final_leaf", "Verdant Leaf", "All cards are debuffed until a joker is sold.", t.LEAF, 8, 2, 8),
    Blind("final_vessel", "Violet Vessel", "A huge goal.", t.NO_CURSE, 8, 6, 8),
    Blind("fish", "The Fish", "After a play, cards come face down.", t.FISH, 2),
    Blind("flint", "The Flint", "A hand type's chips and mult are halved.", t.FLINT, 2),
    Blind("goad", "The Goad", "Spades are debuffed.", t.SUIT_CURSE + t.SPADES, 1),
    Blind("head", "The Head", "Hearts are debuffed.", t.SUIT_CURSE + t.HEARTS, 1),
    Blind("hook", "The Hook", "Each play discards 2 random held cards.", t.HOOK, 1),
    Blind("house", "The House", "The first deal is face down.", t.HOUSE, 2),
    Blind("manacle", "The Manacle", "1 less hand size.", t.MANACLE, 1),
    Blind("mark", "The Mark", "Face cards come face down.", t.MARK, 2),
    Blind("mouth", "The Mouth", "Only the first hand type played scores.", t.MOUTH, 2),
    Blind("needle", "The Needle", "Only 1 hand.", t.NEEDLE, 2, 1),
    Blind("ox", "The Ox", "Your most played hand type leaves you $0.", t.OX, 6),
    Blind("pillar", "The Pillar", "Cards played earlier in the ante are debuffed.", t.PILLAR, 1),
    Blind("plant", "The Plant", "Face cards are debuffed.", t.PLANT, 4),
    Blind("psychic", "The Psychic", "Only plays of 5 cards score.", t.PSYCHIC, 1),
    Blind("serpent", "The Serpent", "Every later draw is of 3 cards.", t.SERPENT, 5),
    Blind("small", "Small Blind", "", t.NO_CURSE, 0, 1, 3),
    Blind("tooth", "The Tooth", "Each played card costs $1.", t.TOOTH, 3),
    Blind("wall", "The Wall", "A large goal.", t.NO_CURSE, 2, 4),
    Blind("water", "The Water", "No discards.", t.WATER, 2),
    Blind("wheel", "The Wheel", "1 card in 7 comes face down.", t.WHEEL, 2),
    Blind("window", "The Window", "Diamonds are debuffed.", t.SUIT_CURSE + t.DIAMONDS, 1),
)

GOALS = (  # from ante 0
    (100, 300, 800, 2000, 5000, 11_000, 20_000, 35_000, 50_000),
    (100, 300, 900, 2600, 8000, 20_000, 36_000, 60_000, 100_000),
    (100, 300, 1000, 3200, 9000, 25_000, 60_000, 110_000, 200_000),
)

FIRST_PERKS = {
    t.HAND_SIZE: 8, t.HANDS: 4, t.DISCARDS: 3, t.JOKER_SLOTS: 5, t.CONSUMABLE_SLOTS: 2, t.SHOP_SLOTS: 2,
    t.REROLL_PRICE: 5, t.INTEREST: 1, t.INTEREST_CAP: 5, t.PER_HAND: 1, t.TAROT_WEIGHT: 40, t.PLANET_WEIGHT: 40,
    t.EDITION_RATE: 1,
}  # fmt: skip


class Deck(NamedTuple):
    perks: Perks = MappingProxyType({})
    gifts: tuple[str, ...] = ()
    money: int = 4
    flag: str = ""
    """The field of a `Start` that it sets."""


DECKS = {
    "red": Deck({t.DISCARDS: 1}),
    "blue": Deck({t.HANDS: 1}),
    "yellow": Deck(money=14),
    "green": Deck({t.PER_HAND: 1, t.PER_DISCARD: 1, t.NO_INTEREST: 1}),
    "black": Deck({t.JOKER_SLOTS: 1, t.HANDS: -1}),
    "magic": Deck(gifts=("v_crystal_ball", "c_fool", "c_fool")),
    "nebula": Deck({t.CONSUMABLE_SLOTS: -1}, ("v_telescope",)),
    "ghost": Deck({t.SPECTRAL_WEIGHT: 20}, ("c_hex",)),
    "abandoned": Deck(flag="has_no_faces"),
    "checkered": Deck(flag="is_checkered"),
    "zodiac": Deck(gifts=("v_tarot_merchant", "v_planet_merchant", "v_overstock_norm")),
    "painted": Deck({t.HAND_SIZE: 2, t.JOKER_SLOTS: -1}),
    "anaglyph": Deck({t.ANAGLYPH: 1}),
    "plasma": Deck({t.PLASMA: 1}),
    "erratic": Deck(flag="is_erratic"),
}

STAKES: dict[str, Perks] = {  # each adds to those before it
    "white": {},
    "red": {t.NO_SMALL_REWARD: 1},
    "green": {t.GOAL_TABLE: 1},
    "black": {t.STICKERS: 1},
    "blue": {t.DISCARDS: -1},
    "purple": {t.GOAL_TABLE: 1},
    "orange": {t.STICKERS: 1},
    "gold": {t.STICKERS: 1},
}
