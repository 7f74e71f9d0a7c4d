"""Consumables, vouchers, tags, bosses, decks and stakes, and the edges of a run."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.rules import streams, tags
from playmill.games.balatro.state import MAX_CARDS, MAX_HELD, MAX_JOKERS, MAX_OFFERS, MAX_STREAMS, MAX_TAGS
from support.balatro import Scenario, game_keys_of

SHOP = "select; play 1; cash"  # at level 50


def using(word, targets="", **custom):
    """Return a run that has used a consumable on a hand that begins AS, KH foil, 2C."""
    return Scenario(consumables=[word], **custom).do("select").hold("AS,KH foil,2C").do(f"use 1 {targets}")


CHANGES = {
    "magician": "AS lucky", "empress": "AS mult", "heirophant": "AS bonus", "lovers": "AS wild", "chariot": "AS steel",
    "justice": "AS glass", "devil": "AS gold", "tower": "AS stone", "star": "AD", "moon": "AC", "sun": "AH",
    "world": "AS", "strength": "2S", "hanged_man": "KH foil", "talisman": "AS gold_seal", "deja_vu": "AS red_seal",
    "trance": "AS blue_seal", "medium": "AS purple_seal",
}  # fmt: skip


@pytest.mark.parametrize(("word", "card"), CHANGES.items())
def test_consumables_that_change_a_card(word, card):
    assert using(word, "1")["hand"][0] == card


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("hermit", {"money": 50}),
        ("temperance", {"money": 33}),
        ("emperor", {"consumables": 2}),
        ("high_priestess", {"consumables": 2}),
        ("judgement", {"jokers": 3}),
        ("soul", {"jokers": 3}),
        ("wraith", {"jokers": 3, "money": 0}),
        ("ankh", {"jokers": 2}),
        ("hex", {"jokers": 1}),
        ("ectoplasm", {"joker_slots": 6, "hand_size": 7}),
        ("familiar", {"deck_size": 54, "hand": 10}),
        ("grim", {"deck_size": 53}),
        ("incantation", {"deck_size": 55}),
        ("immolate", {"deck_size": 47, "money": 50}),
    ],
)
def test_consumables_without_targets(word, expected):
    scenario = using(word, money=30, jokers=["joker", "egg"])
    assert {
        name: len(scenario[name]) if isinstance(scenario[name], list) else scenario[name] for name in expected
    } == expected


def test_the_other_consumables():
    assert using("death", "1 2")["hand"][:2] == ["KH foil"] * 2
    assert using("cryptid", "2")["hand"][-2:] == ["KH foil"] * 2
    assert using("aura", "1")["hand"][0].split()[1] in c.EDITIONS
    assert len({card[1] for card in using("sigil")["hand"]}) == len({card[0] for card in using("ouija")["hand"]}) == 1
    assert using("wheel_of_fortune", jokers=["oops negative"] * 2 + ["egg"])["jokers"][2].split()[1] in c.EDITIONS
    assert Scenario(consumables=["hermit", "fool"]).do("use 1; use 1")["consumables"] == ["c_hermit sell=1"]
    planets = game_keys_of([c.PLANET])
    assert Scenario(consumables=[*planets, "black_hole"]).do("use 1;" * 13)["levels"] == [3] * 12
    for word, targets in (("aura", "2"), ("death", "1"), ("fool", ""), ("hex", ""), ("lovers", "1 2")):
        with pytest.raises(InputError):
            using(word, targets)


def test_seals_and_held_cards():
    scenario = Scenario(level=50).do("select").hold("2S purple_seal").do("discard 1")
    scenario.hold("2S gold_seal,3S gold red_seal,4S blue_seal").do("play 1")
    assert (scenario["money"], len(scenario["consumables"]), scenario["consumables"][1]) == (13, 2, "c_pluto sell=1")


@pytest.mark.parametrize(
    ("vouchers", "commands", "field", "expected"),
    [
        ("grabber,nacho_tong,hieroglyph", "select", "hands", 5),
        ("wasteful,recyclomancy,petroglyph", "select", "discards", 5),
        ("hieroglyph", "select", "goal", 100),
        ("paint_brush,palette", "select", "hand_size", 10),
        ("crystal_ball", "", "consumable_slots", 3),
        ("blank,antimatter", "", "joker_slots", 6),
        ("reroll_surplus,reroll_glut", f"{SHOP}; reroll", "reroll_cost", 2),
        ("seed_money", "select; play 1", "payout", 16),
        ("money_tree,seed_money", "select; play 1", "payout", 26),
        ("directors_cut,retcon", "reroll; reroll", "money", 180),
        ("clearance_sale", f"{SHOP}; redeem 1", "money", 211 - 7),
        ("liquidation", f"{SHOP}; redeem 1", "money", 211 - 5),
    ],
)
def test_vouchers(vouchers, commands, field, expected):
    assert Scenario(vouchers=vouchers.split(","), level=50, money=200).do(commands)[field] == expected


@pytest.mark.slow
def test_vouchers_that_change_offers():
    def share(vouchers, is_wanted):
        scenario = Scenario(vouchers=["overstock_norm", "overstock_plus", *vouchers], level=50, money=10**6).do(SHOP)
        return sum(is_wanted(words) for _ in range(50) for words, _ in scenario.do("reroll")["shop"]) / 200

    tarots = game_keys_of([c.TAROT])
    assert share([], tarots.__contains__) == pytest.approx(4 / 28, abs=0.07)
    assert share(["tarot_tycoon"], tarots.__contains__) == pytest.approx(32 / 56, abs=0.1)
    assert share(["magic_trick"], lambda words: len(words) == 2) == pytest.approx(4 / 32, abs=0.07)
    assert share(["illusion"], lambda words: words[2:3] == " ") > 0
    assert share(["glow_up"], lambda words: " " in words) > 2 * share([], lambda words: " " in words)
    observed = Scenario(vouchers=["observatory"], consumables=["pluto"]).do("select").hold("5S").do("play 1")
    assert observed["score"] == 15


def tagged(*words, **custom):
    """Return a run that has gained these tags, the last by skipping the Small Blind."""
    scenario = Scenario(level=50, **custom)
    for word in words[:-1]:
        tags.add_tag(scenario.run, scenario.tables, KEYS[f"tag_{word}"])
    scenario.run.skip_tags[0] = KEYS[f"tag_{words[-1]}"]
    return scenario.do("skip")


def test_tags():
    assert tagged("double", "economy", money=30)["money"] == 100
    assert tagged("skip")["money"] == 9
    assert len(tagged("top_up")["jokers"]) == 2
    assert sum(tagged("orbital")["levels"]) == 12 * 50 + 3
    assert tagged("boss")["boss"] != Scenario()["boss"]
    assert tagged("juggle").do("select")["hand_size"] == 11
    assert tagged("investment").do(f"{SHOP}; next; select; play 1")["payout"] == 25 + 5 + 3 + 2
    packs = [tagged(word)["pack"] for word in ("standard", "charm", "meteor", "buffoon", "ethereal")]
    assert packs == ["p_standard_mega", "p_arcana_mega", "p_celestial_mega", "p_buffoon_mega", "p_spectral_normal"]
    shop = tagged("voucher", "d_six", "coupon").do(SHOP)
    assert (len(shop["shop_vouchers"]), shop["reroll_cost"]) == (2, 0)
    assert {price for _, price in shop["shop"] + shop["shop_packs"]} == {0}
    for edition in c.EDITIONS[1:]:
        (rare, _), (uncommon, _) = offers = tagged("rare", "uncommon", edition).do(SHOP)["shop"]
        assert (rare.split()[:2], offers[0][1]) == ([rare.split()[0], edition], 0)
        assert rare.split()[0] in game_keys_of([c.RARE])
        assert uncommon.split()[0] in game_keys_of([c.UNCOMMON])
    for word, pay in (("handy", 1), ("garbage", 4)):
        scenario = Scenario(level=50).do(f"{SHOP}; next")
        scenario.run.skip_tags[1] = KEYS[f"tag_{word}"]
        assert scenario.do("skip")["money"] == 10 + pay


def facing(boss, **custom):
    """Return a run that has just selected this boss."""
    scenario = Scenario(**custom)
    scenario.run.stage = c.BOSS
    scenario.run.boss = KEYS[f"bl_{boss}"]
    return scenario.do("select")


def marked(scenario, word):
    """Return the rank and suit of each held card that has a word, such as debuff."""
    return [card[:2] for card in scenario["hand"] if word in card]


@pytest.mark.parametrize(
    ("boss", "commands", "field", "expected"),
    [
        ("wall", "", "goal", 1200),
        ("final_vessel", "", "goal", 1800),
        ("needle", "", "hands", 1),
        ("water", "", "discards", 0),
        ("manacle", "", "hand_size", 7),
        ("tooth", "play 1 2", "money", 2),
        ("ox", "play 1", "money", 0),
        ("psychic", "play 1 2 3 4", "score", 0),
        ("flint", "play 1", "score", 18),
        ("arm", "play 1", "score", 15),
        ("hook", "play 1", "draw_pile", 41),
        ("serpent", "discard 1", "draw_pile", 41),
    ],
)
def test_bosses(boss, commands, field, expected):
    assert facing(boss, level=2).hold("KS").do(commands)[field] == expected


def test_bosses_that_mark_cards_or_block_hands():
    for boss, suit in {"goad": "S", "head": "H", "club": "C", "window": "D"}.items():
        scenario = facing(boss)
        assert marked(scenario, "debuff") == [card[:2] for card in scenario["hand"] if card[1] == suit]
    for boss, word in {"plant": "debuff", "mark": "down"}.items():
        scenario = facing(boss)
        assert marked(scenario, word) == [card[:2] for card in scenario["hand"] if card[0] in "JQK"] != []
    assert len(marked(facing("house").do("discard 1 2"), "down")) == 6
    assert len(marked(facing("fish").do("discard 1; play 1 2"), "down")) == 2
    assert len(marked(facing("wheel", jokers=["oops"] * 3), "down")) == 8
    assert len(marked(facing("final_bell"), "forced")) == 1
    leaf = facing("final_leaf", jokers=["egg"])
    assert (len(marked(leaf, "debuff")), marked(leaf.do("sell 1"), "debuff")) == (8, [])
    assert sum("debuff" in joker for joker in facing("final_heart", jokers=["egg"] * 3)["jokers"]) == 1
    jokers = game_keys_of([c.COMMON])[:5]
    shuffled = [joker.split()[0] for joker in facing("final_acorn", jokers=jokers)["jokers"]]
    assert (shuffled != jokers, set(shuffled)) == (True, set(jokers))
    assert facing("eye").hold("5S").do("play 1; play 1")["score"] == 10
    assert facing("mouth").hold("5S").do("play 1").hold("5S,5H").do("play 1 2")["score"] == 10
    pillar = Scenario(level=50, deck="abandoned", jokers=["turtle_bean"] * 8).do("select")
    pillar.hold("2S +7").do("play 1; cash; next")
    pillar.run.stage = c.BOSS
    pillar.run.boss = KEYS["bl_pillar"]
    assert {card for card in pillar.do("select")["hand"] if "debuff" in card or "+7" in card} == {"2S +7 debuff"}


@pytest.mark.parametrize(
    ("deck", "stake", "commands", "field", "expected"),
    [
        ("red", 5, "select", "discards", 3),
        ("blue", 1, "select", "hands", 5),
        ("yellow", 1, "", "money", 14),
        ("green", 1, "select; play 1", "payout", 3 + 6 + 3),
        ("black", 1, "", "joker_slots", 6),
        ("magic", 1, "", "consumables", ["c_fool sell=1"] * 2),
        ("nebula", 1, "", "consumable_slots", 1),
        ("ghost", 1, "", "consumables", ["c_hex sell=2"]),
        ("abandoned", 1, "", "deck_size", 40),
        ("zodiac", 1, "", "vouchers", ["v_tarot_merchant", "v_planet_merchant", "v_overstock_norm"]),
        ("painted", 1, "select", "hand_size", 10),
        ("anaglyph", 1, f"{SHOP}; next;" * 3, "tags", ["tag_double"]),
        ("plasma", 1, "select", "goal", 600),
        ("red", 2, "select; play 1", "payout", 3),
        ("red", 3, f"{SHOP}; next;" * 3 + "select", "goal", 900),
        ("red", 6, f"{SHOP}; next;" * 3 + "select", "goal", 1000),
    ],
)
def test_decks_and_stakes(deck, stake, commands, field, expected):
    scenario = Scenario(deck=deck, stake=stake, level=50)
    scenario.run.boss = KEYS["bl_wall"]
    assert scenario.do(commands)[field] == expected


def test_odd_decks_and_stickers():
    assert {card[1] for card in Scenario(deck="checkered").do("select")["hand"]} == set("SH")
    assert len({(card.rank, card.suit) for card in Scenario(deck="erratic").run.deck[:52]}) < 45
    stickers = ["eternal", "perish", "rental"]
    for count, stake in enumerate([3, 4, 7, 8]):
        scenario = Scenario(stake=stake, level=50, money=10**6).do(SHOP)
        offers = str([scenario.do("reroll")["shop"] for _ in range(20)])
        assert [sticker for sticker in stickers if sticker in offers] == stickers[:count]
    scenario = Scenario(level=50, jokers=["joker"]).do("select")
    joker = scenario.run.jokers[0]
    joker.is_rental = True
    joker.is_perishable = True
    joker.rounds_left = 1
    assert (scenario.do("play 1")["money"], scenario["jokers"]) == (1, ["j_joker perish=0 rental debuff sell=1"])


@given(st.floats(0, 1) | st.integers(0, 10**13).map(lambda tenths: (tenths + 0.5) / 1e13))
def test_rounding_to_13_decimals(number):
    printed = float(f"{number:.13f}")
    assert streams.round13(number) == printed or f"{number:.60f}"[15:] == "5".ljust(47, "0")  # an exact tie


def test_capacities_are_reached_safely():
    cards = Scenario(consumables=["cryptid"] * 46, jokers=["marble"] * 32, level=50).do("select;" + "use 1 1;" * 46)
    assert (cards.run.held, cards["deck_size"], cards.run.is_inexact) == (MAX_HELD, 52 + 32 + 92, True)
    assert cards.do("play 1; cash; next; select;" * 3)["deck_size"] == MAX_CARDS
    jokers = Scenario(jokers=["egg negative"] * MAX_JOKERS, consumables=["judgement"]).do("use 1")
    assert (len(jokers["jokers"]), jokers.run.is_inexact) == (MAX_JOKERS, True)
    shop = Scenario(deck="zodiac", vouchers=["overstock_norm", "overstock_plus"], level=50, money=99).do(SHOP)
    shop.run.vouchers[0].key = KEYS["v_overstock_plus"]
    assert (len(shop.do("redeem 1")["shop"]), shop.run.is_inexact) == (MAX_OFFERS, True)
    doubles = tagged(*["double"] * 70, "investment")
    assert (doubles["tags"], doubles.run.is_inexact) == (["tag_investment"] * MAX_TAGS, True)
    scenario = Scenario()
    for attempt in range(MAX_STREAMS):
        assert 0 <= streams.uniform(scenario.run, scenario.tables, attempt * streams.ATTEMPT) < 1
    assert scenario.run.is_inexact


def test_huge_scores_and_goals():
    scenario = Scenario(jokers=["baron"] * 16 + ["mime"] * 16, level=10**8)
    scenario.run.ante = 38
    scenario.do("select").hold(",".join(["KS steel"] * 8)).do("play 1")
    assert (scenario["score"], scenario["phase"], math.isfinite(scenario.run.goal)) == ("inf", "cash_out", True)
    scenario.run.ante = 39
    scenario.do("cash; next; select").hold(",".join(["KS steel"] * 8)).do("play 1")
    assert (scenario["score"], scenario["goal"], scenario["phase"]) == ("inf", "inf", "play")


def test_a_freak_seed_plays_on():
    scenario = Scenario()
    assert 0 < streams._mix(scenario.run, 0.0, [65], 1, 0) < 1
    assert scenario.run.is_inexact
    assert Scenario("XEQH7CP9", "erratic", level=50).do(SHOP)["phase"] == "shop"


def test_running_out_of_cards_ends_the_run():
    assert Scenario(jokers=["stuntman"] * 4).do("select")["phase"] == "game_over"
    scenario = Scenario(jokers=["merry_andy"] * 3).do("select;" + "discard 1 2 3 4 5;" * 10 + "discard 1 2")
    assert scenario["phase"] == "game_over"
