"""Advice on a player's ring, and the commands that print it."""

import pytest

from playmill import InputError
from playmill.games.poe2 import advise, learner, odds, solve
from playmill.games.poe2.advisor.text import describe_advice
from support import command, command_json
from support.rings import NEW_BASE, copied, item

GOOD = ("+90 to maximum Life", "+33% to Cold Resistance")
JUNK = ("+5 to Strength", "+5 to Dexterity")


@pytest.mark.parametrize(
    ("text", "status", "best_use"),
    [
        (copied(*GOOD), "craft", "Exalted"),
        (copied(*GOOD, *JUNK), "start over", NEW_BASE),
        (copied(*GOOD, "+38% to Fire Resistance", after=["Corrupted"]), "finished", None),
        (copied(*GOOD, after=["Corrupted"]), "corrupted", NEW_BASE),
        (copied(*GOOD, after=["Mirrored"]), "corrupted", NEW_BASE),
        (copied("+12 to maximum Life (fractured)", *JUNK), "hopeless", NEW_BASE),
        (copied(*JUNK, level=20), "hopeless", NEW_BASE),
        (copied(title=["Penumbra Ring"], rarity="Normal"), "hopeless", NEW_BASE),
        (copied(title=["Iron Ring"], after=["Unidentified"]), "unidentified", None),
        (copied(*GOOD, JUNK[0], "17% increased Rarity of Items found"), "ambiguous", None),
    ],
)
@pytest.mark.slow
def test_each_kind_of_ring_gets_its_status(text, status, best_use):
    advice = advise(text)
    assert advice.status == status
    if best_use is None:
        assert not advice.ranked
    else:
        assert best_use in advice.ranked[0].use[0]
    if best_use == NEW_BASE:
        assert advice.cost.mean == pytest.approx(5 + solve().expected_cost)
        assert advice.cost[1:] == pytest.approx((5 + solve().cost.median, 5 + solve().cost.p90), rel=0.05)
    if status == "hopeless":
        with_one_ring = advise(text, base_price=None)
        assert with_one_ring.status == "hopeless"
        assert not with_one_ring.ranked


def test_an_ambiguous_line_gets_advice_for_each_reading_and_no_odds():
    text = copied(*GOOD, JUNK[0], "17% increased Rarity of Items found")
    statuses = {name: advice.status for name, advice in advise(text).readings}
    assert statuses["17% increased Rarity of Items found (T1 prefix)"] == "craft"
    assert statuses["17% increased Rarity of Items found (T1 suffix)"] == "start over"
    with pytest.raises(InputError, match="depend on how the text is read"):
        odds(text, "Exalted Orb")


@pytest.mark.slow
def test_a_good_fracture_helps_and_better_bases_are_bought_on_request():
    mods = ("ColdResistance 3", "Strength 1", "Dexterity 1")
    plain = advise(item("rare", "IncreasedLife 1", *mods), base_price=None)
    fractured = advise(item("rare", "IncreasedLife 1 fractured", *mods), base_price=None)
    assert fractured.cost.mean < 0.8 * plain.cost.mean
    low = item("normal", item_level=60)
    assert solve().expected_cost < advise(low, item_level=82).cost.mean <= 5 + solve().expected_cost
    assert advise(low).cost.mean == pytest.approx(solve(item_level=60).expected_cost)


@pytest.mark.slow
def test_the_commands_print_what_a_player_needs(tmp_path):
    path = tmp_path / "ring.txt"
    path.write_bytes(copied(*GOOD).encode("utf-16"))
    assert [mod["group"] for mod in command_json("poe2", "read", path)["mods"]] == ["IncreasedLife", "ColdResistance"]
    best = command_json("poe2", "advise", "-", input=copied(*GOOD))["ranked"][0]
    assert best["finishes"] == pytest.approx(odds(path, best["use"]).probability)
    printed = command("poe2", "advise", path).stdout
    for words in (
        f"Use {' + '.join(best['use'])}",
        "median",
        "90th percentile",
        "patch 0.5",
        "2026-08-19",
        "desecration",
        "+33% to Cold Resistance (T3 suffix)",
        "The goal, as understood",
    ):
        assert words in printed
    assert "ColdResistance" not in printed
    solved = command_json("poe2", "solve", "--base-price", "20", "--without", "desecration")
    assert (round(solved["expected_cost"]), solved["first_action"]) == (193, "Perfect Orb of Transmutation")
    assert "Magic item:" in command("poe2", "solve").stdout
    assert "The optimum of cost is 108.5. The ratio to it is" in command("eval", "poe2@scripted").stdout


@pytest.mark.slow
def test_an_unrevealed_modifier_is_revealed_first():
    text = copied("+110 to maximum Life", "+38% to Cold Resistance", "+26 to Dexterity", "Desecrated Suffix")
    advice = advise(text)
    best = advice.ranked[0]
    assert (advice.status, best.use, best.price, best.estimated) == ("craft", ("Reveal",), 0, True)
    assert advice.message.startswith("Reveal the desecrated modifier first.")
    assert best.finishes == pytest.approx(odds(text, "Reveal").probability)
    assert best.expected_cost == pytest.approx((1 - best.finishes) * (5 + solve().expected_cost))
    assert f"~{best.finishes:.1%}" in describe_advice(advice)


@pytest.mark.slow
def test_a_cheaper_item_level_is_named():
    advice = advise(item("normal", item_level=81))
    assert advice.cost.mean == pytest.approx(140.2, abs=0.05)
    assert advice.cheapest_item_level == (82, pytest.approx(solve().expected_cost))
    assert "buy a base of item level 82, which costs 113.5 in all" in advice.message

    # Higher levels only add other modifiers, and Greater orbs keep the best tier that a low level allows.
    low = solve("T3 life, mana t6")
    assert low.cheapest_item_level.item_level < 82
    assert low.cheapest_item_level.expected_cost < low.expected_cost
    at_that_level = solve("T3 life, mana t6", item_level=low.cheapest_item_level.item_level)
    assert at_that_level.expected_cost == pytest.approx(low.cheapest_item_level.expected_cost)


@pytest.mark.slow
def test_only_moves_that_are_worth_a_thought_are_shown():
    advice = advise(copied(*GOOD, *JUNK))
    assert len(advice.ranked) > 10
    assert "Exalted Orb" not in describe_advice(advice)
    shown = describe_advice(advise(copied(*GOOD)))
    assert "Exalted Orb" in shown
    assert "Orb of Annulment" not in shown


@pytest.mark.slow
def test_the_odds_in_advice_are_those_of_the_items_own_values():
    goal = "30 ms, 70 total res"
    for value in (31, 35):
        boots = item("rare", "MovementVelocity 2", f"ColdResistance 3 {value}", base="Boots (INT)")
        advice = advise(boots, goal)
        assert advice.source == "approximate"
        assert {"Preserved Rib", "Exalted Orb", "Chaos Orb"} <= {ranked.use[0] for ranked in advice.ranked}
        for ranked in advice.ranked[:12]:
            assert ranked.finishes == pytest.approx(odds(boots, ranked.use, goal).probability, abs=1e-9)


@pytest.mark.slow
def test_a_wand_whose_elements_clash_gets_advice():
    lines = ("97% increased Cold Damage", "+4 to Level of all Fire Spell Skills")
    wand = copied(*lines, title=["Ghoul Chant", "Dueling Wand"], family="Wands")
    assert advise(wand, "+4 fire spells, cast speed", without=["desecration"]).status == "craft"


@pytest.fixture
def short_training(monkeypatch, tmp_path):
    preset = tmp_path / "short.toml"
    preset.write_text(learner.PRESET.read_text().replace("80_000_000", "6_000_000"))
    monkeypatch.setattr(learner, "PRESET", preset)
    monkeypatch.setattr(learner, "_SEARCH_STEPS", 500_000)


@pytest.mark.slow
def test_the_learner_agrees_with_the_solver_and_claims_no_optimum(short_training):
    for text in (copied(*GOOD), copied(*GOOD, *JUNK), copied(*GOOD, after=["Corrupted"])):
        exact = advise(text)
        learned = advise(text, learn=True)
        low, high = learned.interval
        assert learned.source == "learned"
        assert (learned.status == "corrupted") == (exact.status == "corrupted")
        assert low < learned.cost.mean < high
        assert exact.cost.mean < high + (high - low)
        assert low < 1.1 * exact.cost.mean
        assert "no proven optimum" in describe_advice(learned)
        assert learned.to_json()["cost"].keys() == {"mean", "median", "p90", "low", "high"}


@pytest.mark.slow
def test_the_learner_takes_over_where_the_solver_is_too_large(short_training):
    goal = "30 total res, 25 total attributes, 8% fire res, 12 rarity, +60 mana, 15% mana regen"
    with pytest.raises(InputError, match=r"too large for the solver.*advise"):
        solve(goal)
    advice = advise(item("normal"), goal)
    assert (advice.source, advice.status) == ("learned", "craft")
    assert 0 < advice.interval[0] < advice.cost.mean < advice.interval[1]
