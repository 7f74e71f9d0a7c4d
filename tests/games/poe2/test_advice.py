"""Advice on a player's ring, and the commands that print it."""

import pytest

from playmill import InputError
from playmill.games.poe2 import advise, odds, solve
from playmill.games.poe2.crafting.uses import NEW_BASE
from support import command, command_json
from support.rings import copied, item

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
    assert statuses["ItemFoundRarityIncreasePrefix t1 (prefix)"] == "craft"
    assert statuses["ItemFoundRarityIncrease t1 (suffix)"] == "start over"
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
    ):
        assert words in printed
    solved = command_json("poe2", "solve", "--base-price", "20")
    assert (round(solved["expected_cost"]), solved["first_action"]) == (193, "Perfect Orb of Transmutation")
    assert "Magic ring:" in command("poe2", "solve").stdout
    assert "The optimum of cost is 108.5. The ratio to it is" in command("eval", "poe2@scripted").stdout
