"""The item classes: their tables, the rules that differ among them, goals as values, and desecration."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import playmill
from playmill import InputError
from playmill.games.poe2 import advise, odds, read, solve
from playmill.games.poe2.crafting.offers import offer_distribution
from playmill.games.poe2.crafting.tables import DATA_DIR, FactTables
from support import build
from support.rings import DATABASE, CraftingBench, catalog_of, copied, item, price_everything

EXALT = "Exalted Orb"
COLLARBONE = "Preserved Collarbone"
RIB = "Preserved Rib"
SINISTRAL = "Omen of Sinistral Necromancy"
DEXTRAL = "Omen of Dextral Necromancy"
ECHOES = "Omen of Abyssal Echoes"

BOOTS = item("rare", "IncreasedLife 2", "FireResistance 2 38", "ColdResistance 3 33", base="Bastion Sabatons")
FULL_PREFIXES = ("IncreasedLife 1", "IncreasedMana 9", "FireDamage 4")
FULL = item("rare", *FULL_PREFIXES, "ColdResistance 2 36", "Dexterity 8", "LifeLeech 1")
UNREVEALED = item("rare", "IncreasedLife 1")
UNREVEALED["mods"].append({"group": None, "side": "suffix", "desecrated": True})


def wand(*mods):
    typed = [{"group": group, "tier": 1, "text": text} for group, text in mods]
    return {**item("rare", base="Dueling Wand"), "mods": typed}


FIRE_DAMAGE = ("WeaponDamageTypePrefix", "#% increased Fire Damage")
PHYSICAL_DAMAGE = ("WeaponDamageTypePrefix", "#% increased Spell Physical Damage")
FREEZE = ("FreezeDamageIncrease", "#% increased Freeze Buildup")


def test_there_are_53_classes_with_their_bases_and_tiers():
    catalogs = [catalog_of(name) for name in DATABASE.item_classes]
    assert len(catalogs) == 53
    assert sum(modifier.weight > 0 for catalog in catalogs for modifier in catalog.modifiers) == 7670
    assert all(catalog.bases and catalog.essences for catalog in catalogs)
    assert DATABASE.base("Absent Amulet").rare_slots == (2, 2)
    assert DATABASE.base("quarterstaff").item_class == "Warstaff"


@pytest.mark.parametrize("item_class", DATABASE.item_classes)
@pytest.mark.slow
def test_every_class_is_solved_and_played_at_the_cost_that_its_weights_give(item_class, tmp_path):
    catalog = catalog_of(item_class)
    rollable = catalog.rollable(82)
    group = rollable[0].group
    mean_tries = sum(each.weight for each in rollable) / sum(each.weight for each in rollable if each.group == group)
    (tmp_path / "prices.csv").write_text("Orb of Transmutation,1\nNormal base,1\nEverything else,none\n")
    settings = {"goal": group, "base": catalog.bases[-1].name, "prices": str(tmp_path / "prices.csv")}
    assert solve(**settings).expected_cost == pytest.approx(2 * mean_tries - 1)
    cost = playmill.evaluate("poe2@random", game_settings=settings, episodes=2000).metrics["cost"]
    assert cost.mean == pytest.approx(2 * mean_tries - 1, abs=cost.high - cost.low)


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("Dagger", "class Dagger, for which patch 0.5 has no real weights"),
        ("Grand Regalia", "three-attribute armour, for which patch 0.5 has no real weights"),
        ("Boots", r"depend on the base.*Boots \(STR/DEX\)"),
        ("Warmonger Bwo", "Did you mean 'Warmonger Bow'"),
    ],
)
def test_a_class_without_real_weights_or_an_unclear_base_is_refused_by_name(base, message):
    for attempt in (
        lambda: solve("life", base=base),
        lambda: build("poe2", base=base),
        lambda: advise(item("normal", base=base)),
    ):
        with pytest.raises(InputError, match=message):
            attempt()


def test_a_text_of_a_class_outside_the_rules_is_refused():
    with pytest.raises(InputError, match=r"class 'Jewels'.*no real weights"):
        read(copied(title=["Dusk Knot", "Shiny Stone"], family="Jewels"))


@pytest.mark.slow
def test_the_script_makes_the_shipped_tables(oracles, tmp_path):
    script = Path(__file__).parents[3] / "scripts" / "make_poe2_tables.py"
    subprocess.run([sys.executable, script, oracles / "poe2" / "poec_data.json.gz", tmp_path], check=True, timeout=300)
    for name in FactTables._fields:
        assert (tmp_path / f"{name}.csv").read_text("utf-8") == (DATA_DIR / f"{name}.csv").read_text("utf-8")


def assert_sampled(json_item, use, goal, probability, folder, count=60_000):
    """Check how often `use` finishes the item in the compiled game."""
    base = json_item.get("base", "Ring")
    settings = {"base": base, "item_level": json_item["item_level"], "prices": price_everything(folder, base)}
    bench = CraftingBench(count, goal=goal, **settings)
    bench.set_items(json_item)
    hits = bench.num_finished_by(use)
    assert stats.binomtest(hits, count, probability).pvalue > 1e-4, (use, hits / count, probability)


@pytest.mark.parametrize("kind", ["single_step", "value_goals", "desecration"])
@pytest.mark.slow
def test_the_oracles_odds_are_matched_exactly_and_when_sampled(class_oracle, kind, tmp_path):
    for case in class_oracle[kind]:
        goal = case.get("goal") or json.dumps(case["result_has"])
        result = odds(case["item"], case["use"], goal)
        assert result.probability == pytest.approx(case["probability"], abs=1e-10)
        assert result.estimated == (kind == "desecration")
        assert read(case["item"]).to_json()["class"] == case["class"]
        assert_sampled(case["item"], case["use"], goal, case["probability"], tmp_path)


# Each rule: an item, a use, a goal, and the probability that the item then meets the goal, or None if only the two
# implementations are compared.
RULES = {
    "a tier that straddles a value": (item("magic", "Strength 1"), ["Essence of the Body"], "+80 life", 5 / 15),
    "a modifier keeps its value": (item("magic", "IncreasedLife 2 88"), ["Regal Orb"], "70 life", 1),
    "all resistances count for fire": (
        item("magic", "AllResistances 3 10"),
        ["Greater Essence of Insulation"],
        "44 fire res",
        2 / 5,
    ),
    "and three times for a total": (
        item("magic", "AllResistances 3 10"),
        ["Greater Essence of Insulation"],
        "65 total ele res",
        1 / 5,
    ),
    "open slots": (item("rare", *FULL_PREFIXES, "Strength 1"), ["Orb of Annulment"], "an open prefix", 3 / 4),
    "a value for each modifier": (
        item("magic", "ColdResistance 2 40"),
        ["Greater Essence of Insulation"],
        "2x res 34+",
        2 / 5,
    ),
    "one element bars another": (wand(FIRE_DAMAGE), [EXALT], "cold spell skills", 0),
    "but not itself": (wand(FIRE_DAMAGE), [EXALT], "fire spell skills", None),
    "an ailment spares physical": (wand(FREEZE), [EXALT], "phys spell skills", None),
    "physical bars an ailment": (wand(PHYSICAL_DAMAGE), [EXALT], "freeze buildup", 0),
    "a bone takes a side with room": (item("rare", *FULL_PREFIXES), [COLLARBONE], "life, mana, FireDamage", 1),
    "on a full item it removes any": (FULL, [COLLARBONE], "life t1, cold res t2, fire res", None),
    "necromancy makes room on its side": (
        item("rare", *FULL_PREFIXES),
        [COLLARBONE, SINISTRAL],
        "3 open suffixes, mana t9, rarity",
        None,
    ),
    "it replaces the abyssal mark": (
        {**item("rare"), "mods": [{"group": "EssenceAbyss", "side": "suffix"}]},
        [COLLARBONE],
        "3 open prefixes, 2 open suffixes, cold res",
        None,
    ),
    "a lord's modifier comes first": (
        item("rare"),
        [COLLARBONE, DEXTRAL, "Omen of the Liege"],
        "FireAndChaosDamageResistance",
        None,
    ),
    "two resistances count for a total": (BOOTS, [RIB, DEXTRAL], "100 total res", None),
    "echoes reroll a miss": (BOOTS, ["Ancient Rib", ECHOES], "30 ms", None),
    "no exclusives below level 65": (item("rare", item_level=64), ["Gnawed Collarbone"], "life", None),
    "a reveal alone": (UNREVEALED, ["Reveal"], "life, res t3", None),
    "light removes the desecrated one": (
        item("rare", "IncreasedLife 1", "Strength 1 desecrated"),
        ["Orb of Annulment", "Omen of Light"],
        "life, 3 open suffixes",
        1,
    ),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.slow
def test_a_rule_holds_exactly_and_when_sampled(rule, tmp_path):
    json_item, use, goal, expected = RULES[rule]
    probability = odds(json_item, use, goal).probability
    assert 0 < probability < 1 if expected is None else probability == pytest.approx(expected, abs=1e-12)
    assert_sampled(json_item, use, goal, probability, tmp_path)


def test_the_offers_follow_their_rule():
    catalog = catalog_of("Ring")
    offers = offer_distribution(catalog, 82, 1, 0, "", frozenset({"Strength"}), frozenset())
    is_exclusive = [int(tiers[0].is_exclusive) for tiers in offers.candidates]
    counts = np.add.outer(np.add.outer(is_exclusive, is_exclusive), is_exclusive)
    assert np.bincount(counts.ravel(), offers.probs.ravel()) == pytest.approx([0, 0.8, 0.15, 0.05])
    for triple in np.argwhere(offers.probs > 0):
        groups = [group for index in triple for group in offers.candidates[index][0].blocked_groups]
        assert len({"Strength", *groups}) == len(groups) + 1


def test_echoes_give_a_second_try_and_a_lord_a_better_first():
    goal = "FireAndChaosDamageResistance"
    once = odds(item("rare"), [COLLARBONE, DEXTRAL], goal).probability
    assert odds(item("rare"), [COLLARBONE, DEXTRAL, ECHOES], goal).probability == pytest.approx(1 - (1 - once) ** 2)
    assert odds(item("rare"), [COLLARBONE], goal).probability == pytest.approx(once / 2)
    assert odds(item("rare"), [COLLARBONE, DEXTRAL, "Omen of the Liege"], goal).probability > 2 * once


@pytest.mark.parametrize(
    ("json_item", "use", "reason"),
    [
        (item("magic"), [COLLARBONE], "needs a Rare item"),
        (item("rare", "Strength 1 desecrated"), [COLLARBONE], "already has a desecrated"),
        (UNREVEALED, [COLLARBONE], "already has a desecrated"),
        (item("rare", item_level=65), ["Gnawed Collarbone"], "only up to item level 64"),
        (item("rare", item_level=39), ["Ancient Collarbone"], "needs item level 40"),
        (item("rare", item_level=64), [COLLARBONE, "Omen of the Liege"], "Amanamu has no prefix"),
        (item("rare", "Strength 1"), ["Orb of Annulment", "Omen of Light"], "no desecrated modifier"),
        (item("rare"), ["Reveal"], "no unrevealed"),
        (BOOTS, [COLLARBONE], "works on this item class"),
        (BOOTS, [RIB, "Omen of the Liege"], "works on this item class"),
    ],
)
def test_a_desecration_that_cannot_be_carried_out_is_refused(json_item, use, reason):
    with pytest.raises(InputError, match=reason):
        odds(json_item, use, "life")


def test_values_that_an_item_hides_matter_only_if_they_change_the_odds():
    assert odds(item("magic", "IncreasedLife 2"), "Regal Orb", "70 life").probability == 1
    with pytest.raises(InputError, match=r"depend on how the text is read: \+85 to maximum Life.*; or \+99 to"):
        odds(item("magic", "IncreasedLife 2"), "Regal Orb", "90 life")

    # 220% is the sum of 155 to 169% and of the hybrid's 55 to 64%.
    lines = ("220% increased Physical Damage", "Adds 20 to 35 Physical Damage", "+131 to Accuracy Rating")
    bow = copied(*lines, title=["Tempest Nock", "Warmonger Bow"], family="Bows", level=81)
    assert odds(bow, EXALT, "220% phys").probability == 1
    assert odds(bow, EXALT, "221% phys").probability == 0
    assert odds(bow, "Orb of Annulment", "150% phys").probability == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="depend on how the text is read"):
        odds(bow, "Orb of Annulment", "160% phys")
