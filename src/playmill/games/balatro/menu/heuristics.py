"""Heuristic estimates of the value that items have beyond their immediate score. Unlisted items have the value 0."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS, KEYS
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.menu.tables import (
    PAYS_DOUBLE,
    PAYS_SELL_VALUES,
    SAMPLE_SIZE,
    TARGET_ANY,
    TARGET_OFF_SUIT,
    TARGET_PAIR,
    TARGET_WORST,
    HeuristicRow,
    MenuTables,
    SampleHand,
)
from playmill.games.balatro.tables import RunTables

# fmt: off
_GROWTH = {  # the usual change of a joker's counter in one round
    "j_green_joker": 0.9, "j_ride_the_bus": 0.9, "j_runner": 6, "j_ice_cream": -9, "j_red_card": 1.2, "j_square": 1.5,
    "j_popcorn": -3, "j_constellation": 0.09, "j_hologram": 0.04, "j_flash": 1.2, "j_trousers": 2.2, "j_ramen": -0.06,
    "j_castle": 7, "j_wee": 4, "j_vampire": 0.05, "j_lucky_cat": 0.05, "j_glass": 0.05, "j_yorick": 0.5,
    "j_caino": 0.1, "j_campfire": 0.04, "j_obelisk": 0.03, "j_hit_the_road": 0.08, "j_turtle_bean": -0.6,
}
_INCOME = {  # the dollars that a joker or voucher earns in each round, or that a consumable earns once
    "j_golden": 4, "j_cloud_9": 4, "j_rocket": 4, "j_to_the_moon": 3, "j_egg": 2.5, "j_gift": 2.5, "j_mail": 4,
    "j_business": 2.5, "j_reserved_parking": 1.2, "j_delayed_grat": 1.5, "j_faceless": 1, "j_todo_list": 1,
    "j_rough_gem": 2, "j_satellite": 3, "j_ticket": 1, "j_chaos": 2, "j_astronomer": 3, "j_cartomancer": 2,
    "j_hallucination": 1, "j_vagabond": 1, "j_perkeo": 3, "j_8_ball": 0.5, "j_trading": 0.5, "j_riff_raff": 1,
    "v_clearance_sale": 2.5, "v_liquidation": 3.5, "v_seed_money": 1, "v_money_tree": 0.5, "v_overstock_norm": 2,
    "v_overstock_plus": 2, "v_reroll_surplus": 1.2, "v_reroll_glut": 1.2, "c_immolate": 20, "c_devil": 5,
    "c_talisman": 12,
}
_WORTH = {  # an item's other benefits, as an equivalent rise in the logarithm of the score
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
_TARGETING = {
    **dict.fromkeys(["c_chariot", "c_devil", "c_tower", "c_hanged_man", "c_strength"], TARGET_WORST),
    **dict.fromkeys(["c_trance", "c_medium"], TARGET_WORST),
    **dict.fromkeys(["c_star", "c_moon", "c_sun", "c_world"], TARGET_OFF_SUIT),
    "c_death": TARGET_PAIR, "c_cryptid": TARGET_ANY,
}
_PAYS = {"c_hermit": PAYS_DOUBLE, "c_temperance": PAYS_SELL_VALUES}
_PLAY_SIZES = {"j_half": 3, "j_square": 4}
_MINDS_ORDER = ("j_hanging_chad", "j_photograph", "j_idol", "j_ancient", "j_triboulet", "j_bloodstone")
GROWING_JOKERS = len(_GROWTH)

_SAMPLES = {  # together, their ranks are about as often odd, even or faces as those of real plays
    c.HIGH_CARD: ["AS"],
    c.PAIR: ["KS KH", "8D 8C", "5H 5S"],
    c.TWO_PAIR: ["AH AC TS TD", "QS QD 7H 7C"],
    c.THREE_OF_A_KIND: ["JC JD JH", "6S 6H 6C"],
    c.STRAIGHT: ["AS KH QD JC TS", "9H 8D 7C 6S 5H"],
    c.FLUSH: [" ".join(rank + suit for rank in "AQ874") for suit in c.SUITS],
    c.FULL_HOUSE: ["KS KH KC 9D 9S", "TD TC TH 3S 3D"],
    c.FOUR_OF_A_KIND: ["9S 9H 9C 9D"],
}
_HIT_RATES = {  # how often a player who draws for a hand type makes it
    c.HIGH_CARD: 1, c.PAIR: 0.98, c.TWO_PAIR: 0.88, c.THREE_OF_A_KIND: 0.5, c.STRAIGHT: 0.5, c.FLUSH: 0.62,
    c.FULL_HOUSE: 0.42, c.FOUR_OF_A_KIND: 0.08,
}
# fmt: on
_HELD = ("KD QH 5C", "9S 6C JC")  # the unplayed cards of a sample hand; a hand type's samples alternate between them


def _positions() -> dict[str, int]:
    """Return the jokers' sort keys. Jokers that add come first (0, left out), then copiers, then multipliers."""
    positions = {}
    for joker in JOKERS:
        if any(effect.times for effect in joker.effects):
            positions[joker.key] = 2
        elif joker.copies:
            positions[joker.key] = 1
    positions["j_ceremonial"] = 4  # last, so that it has no neighbour to destroy
    return positions


def _sample_hands(is_face_first: bool) -> Any:
    """Return the array of `SampleHand`. `is_face_first` puts face cards first, where jokers that mind want them."""
    samples = []
    for hand, plays in _SAMPLES.items():
        for number, played in enumerate(plays):
            held = _HELD[0] if hand == c.FLUSH else _HELD[number % 2]  # so that the four suits compare fairly
            in_order = sorted(played.split(), key=lambda card: is_face_first and card[0] not in "JQK")
            cards = in_order + held.split()
            padded = cards + cards[:1] * (SAMPLE_SIZE - len(cards))
            ranks = [c.RANKS.index(card[0]) for card in padded]
            suits = [c.SUITS.index(card[1]) for card in padded]
            samples.append((hand, len(played.split()), len(cards), 1 / len(plays), ranks, suits))
    return np.array(samples, kit.dtype_of(SampleHand))


@functools.cache
def _fixed_tables() -> dict[str, Any]:
    """Return the fields of `MenuTables` that no setting changes."""
    columns: dict[str, Mapping[str, float]] = {
        "worth": _WORTH,
        "growth": _GROWTH,
        "income": _INCOME,
        "position": _positions(),
        "targeting": _TARGETING,
        "pays": _PAYS,
        "counter_number": {game_key: number for number, game_key in enumerate(_GROWTH)},
        "play_size": _PLAY_SIZES,
        "sheds_red": {"j_blackboard": True},
        "minds_order": dict.fromkeys(_MINDS_ORDER, True),
    }
    heuristics: Any = np.zeros(len(DEFINITIONS), kit.dtype_of(HeuristicRow))
    for field, values in columns.items():
        for game_key, value in values.items():
            heuristics[KEYS[game_key]][field] = value
    hit_rates = np.array([_HIT_RATES.get(hand, 0) for hand in range(c.HAND_TYPES)], np.float64)
    return {"heuristics": heuristics, "hit_rates": hit_rates}


def make_menu_tables(rules: RunTables, stages: list[tuple[int, int]], orders_cards: bool) -> MenuTables:
    """Return the menu's tables.

    `stages` has (last ante, number of starts to sample from) for each stage. `orders_cards` says whether the layout
    can reorder the cards of a play.
    """
    last_antes, start_counts = np.array(stages).T
    samples = _sample_hands(orders_cards)
    return MenuTables(rules=rules, samples=samples, last_antes=last_antes, start_counts=start_counts, **_fixed_tables())
