"""Rules of thumb, for what the score of a hand today does not show. An item that is not named here has none."""

import functools
from typing import Any

import numpy as np

from playmill.games.balatro import terms as t
from playmill.games.balatro.book import KEYS, THINGS
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.menu.desk import Guide, Lore, Sample
from playmill.games.balatro.state import Book
from playmill.kit import dtype_of

BEST, WORST, OFF_SUIT, COPY, ANY = range(5)  # which cards a consumable is aimed at
DOUBLE, SELL_VALUES = 1, 2  # what it pays

# fmt: off
_GROWTH = {  # of a joker's counter, in a round
    "j_green_joker": 0.9, "j_ride_the_bus": 0.9, "j_runner": 6, "j_ice_cream": -9, "j_red_card": 1.2, "j_square": 1.5,
    "j_popcorn": -3, "j_constellation": 0.09, "j_hologram": 0.04, "j_flash": 1.2, "j_trousers": 2.2, "j_ramen": -0.06,
    "j_castle": 7, "j_wee": 4, "j_vampire": 0.05, "j_lucky_cat": 0.05, "j_glass": 0.05, "j_yorick": 0.5,
    "j_caino": 0.1, "j_campfire": 0.04, "j_obelisk": 0.03, "j_hit_the_road": 0.08, "j_turtle_bean": -0.6,
}
_INCOME = {  # in dollars: of a joker or voucher in each round, and of a consumable once
    "j_golden": 4, "j_cloud_9": 4, "j_rocket": 4, "j_to_the_moon": 3, "j_egg": 2.5, "j_gift": 2.5, "j_mail": 4,
    "j_business": 2.5, "j_reserved_parking": 1.2, "j_delayed_grat": 1.5, "j_faceless": 1, "j_todo_list": 1,
    "j_rough_gem": 2, "j_satellite": 3, "j_ticket": 1, "j_chaos": 2, "j_astronomer": 3, "j_cartomancer": 2,
    "j_hallucination": 1, "j_vagabond": 1, "j_perkeo": 3, "j_8_ball": 0.5, "j_trading": 0.5, "j_riff_raff": 1,
    "v_clearance_sale": 2.5, "v_liquidation": 3.5, "v_seed_money": 1, "v_money_tree": 0.5, "v_overstock_norm": 2,
    "v_overstock_plus": 2, "v_reroll_surplus": 1.2, "v_reroll_glut": 1.2, "c_immolate": 20, "c_devil": 5,
    "c_talisman": 12,
}
_WORTH = {  # as a rise in the logarithm of the score
    "j_supernova": 0.12, "j_fortune_teller": 0.05, "j_hiker": 0.15, "j_space": 0.2, "j_burnt": 0.3, "j_burglar": 0.3,
    "j_mr_bones": 0.15, "j_chicot": 0.3, "j_loyalty_card": 0.25, "j_madness": -0.5, "j_ceremonial": -0.1,
    "j_selzer": -0.08, "j_gros_michel": -0.03, "j_marble": -0.1, "j_certificate": 0.08, "j_stencil": -0.3,
    "c_empress": 0.05, "c_heirophant": 0.04, "c_magician": 0.045, "c_justice": 0.04, "c_chariot": 0.045,
    "c_lovers": 0.01, "c_tower": -0.01, "c_hanged_man": 0.03, "c_death": 0.03, "c_strength": 0.002, "c_fool": 0.06,
    "c_high_priestess": 0.08, "c_emperor": 0.07, "c_judgement": 0.12, "c_wheel_of_fortune": 0.06, "c_soul": 0.6,
    "c_black_hole": 0.2, "c_aura": 0.06, "c_deja_vu": 0.04, "c_trance": 0.1, "c_medium": 0.04, "c_cryptid": 0.03,
    "c_familiar": 0.02, "c_grim": 0.03, "c_incantation": 0.01, "c_sigil": 0.03, "c_ouija": -0.1, "c_ectoplasm": 0.1,
    "c_wraith": -0.05, "c_ankh": -0.5, "c_hex": -0.5, "c_star": 0.035, "c_moon": 0.035, "c_sun": 0.035,
    "c_world": 0.035, "v_grabber": 0.3, "v_nacho_tong": 0.27, "v_wasteful": 0.1, "v_recyclomancy": 0.08,
    "v_paint_brush": 0.18, "v_palette": 0.16, "v_antimatter": 0.6, "v_telescope": 0.2, "v_hone": 0.08,
    "v_glow_up": 0.08, "v_planet_merchant": 0.05, "v_hieroglyph": 0.05, "v_petroglyph": 0.15, "v_blank": 0.03,
    "p_buffoon_normal": 0.1, "p_buffoon_jumbo": 0.16, "p_buffoon_mega": 0.17, "p_arcana_normal": 0.07,
    "p_arcana_jumbo": 0.09, "p_arcana_mega": 0.15, "p_celestial_normal": 0.08, "p_celestial_jumbo": 0.12,
    "p_celestial_mega": 0.15, "p_standard_normal": 0.01, "p_standard_jumbo": 0.02, "p_standard_mega": 0.03,
    "p_spectral_normal": 0.06, "p_spectral_jumbo": 0.1, "p_spectral_mega": 0.14,
}
_AIMS = {
    **dict.fromkeys(["c_chariot", "c_devil", "c_tower", "c_hanged_man", "c_strength", "c_trance", "c_medium"], WORST),
    **dict.fromkeys(["c_star", "c_moon", "c_sun", "c_world"], OFF_SUIT), "c_death": COPY, "c_cryptid": ANY,
}
_PAYS = {"c_hermit": DOUBLE, "c_temperance": SELL_VALUES}

_SAMPLES = {  # together, their ranks are about as often odd, even or faces as those of real plays
    t.HIGH_CARD: ["AS"],
    t.PAIR: ["KS KH", "8D 8C", "5H 5S"],
    t.TWO_PAIR: ["AH AC TS TD", "QS QD 7H 7C"],
    t.THREE_OF_A_KIND: ["JC JD JH", "6S 6H 6C"],
    t.STRAIGHT: ["AS KH QD JC TS", "9H 8D 7C 6S 5H"],
    t.FLUSH: [" ".join(rank + suit for rank in "AQ874") for suit in t.SUITS],
    t.FULL_HOUSE: ["KS KH KC 9D 9S", "TD TC TH 3S 3D"],
    t.FOUR_OF_A_KIND: ["9S 9H 9C 9D"],
}
_REACH = {
    t.HIGH_CARD: 1, t.PAIR: 0.98, t.TWO_PAIR: 0.88, t.THREE_OF_A_KIND: 0.5, t.STRAIGHT: 0.5, t.FLUSH: 0.62,
    t.FULL_HOUSE: 0.42, t.FOUR_OF_A_KIND: 0.08,
}
# fmt: on
_HELD = ("KD QH 5C", "9S 6C JC")  # beside the samples, in turn


def _seats() -> dict[str, int]:
    """Jokers that add go to the left of those that multiply. One that eats its neighbour goes last."""
    seats = {each.key: 2 * any(effect.times for effect in each.effects) + bool(each.copies) for each in JOKERS}
    return seats | {"j_ceremonial": 4}


@functools.cache
def _fixed_parts() -> dict[str, Any]:
    lore: Any = np.zeros(len(THINGS), dtype_of(Lore))
    tables = {"worth": _WORTH, "growth": _GROWTH, "income": _INCOME, "seat": _seats(), "aim": _AIMS, "pays": _PAYS}
    for field, table in tables.items():
        for word, value in table.items():  # type: ignore[attr-defined]
            lore[KEYS[word]][field] = value
    samples = []
    for hand, plays in _SAMPLES.items():
        for number, played in enumerate(plays):
            cards = f"{played} {_HELD[number % 2 * (hand != t.FLUSH)]}".split()
            padded = cards + cards[:1] * (8 - len(cards))
            ranks, suits = [t.RANKS.index(each[0]) for each in padded], [t.SUITS.index(each[1]) for each in padded]
            samples.append((hand, len(played.split()), len(cards), 1 / len(plays), ranks, suits))
    reach = np.array([_REACH.get(hand, 0) for hand in range(t.HAND_TYPES)], np.float64)
    return {"lore": lore, "samples": np.array(samples, dtype_of(Sample)), "reach": reach}


def make_guide(book: Book, stages: list[tuple[int, int]]) -> Guide:
    """A stage is its last ante, and how many of the starts it draws from."""
    last_antes, start_counts = np.array(stages).T
    return Guide(book=book, last_antes=last_antes, start_counts=start_counts, **_fixed_parts())
