"""Reading goals, and refusing tasks that cannot be done."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError
from playmill.games.poe2 import odds, solve
from playmill.games.poe2.crafting.goal import Count, OpenSlots, Total, describe_goal
from playmill.games.poe2.goals.explanation import explain_goal
from playmill.games.poe2.goals.vocabulary import Vocabulary, multipliers_of
from support import build
from support.rings import CATALOG, DATABASE, catalog_of, copied, goal_of, item, write_prices


@pytest.mark.parametrize(
    ("base", "words", "understood"),
    [
        ("Ring", "T1 life", "life t1"),
        ("Ring", "+70 life, 30% fire res", "+70 to maximum Life, +30% to Fire Resistance"),
        ("Ring", "+70 life +30% fire res", "+70 to maximum Life, +30% to Fire Resistance"),
        ("Ring", "+70 to maximum Life\n+30% to Fire Resistance", "+70 to maximum Life, +30% to Fire Resistance"),
        ("Ring", "85+ life; mana +60 & 30 str", "+85 to maximum Life, +60 to maximum Mana, +30 to Strength"),
        ("Ring", "triple res", "3 resistances"),
        ("Ring", "T3+ double ele res", "2 elemental-resistances t3"),
        ("Ring", "t1-t2 light res", "+#% to Lightning Resistance t2"),
        ("Ring", "80 total res", "80% total resistance"),
        ("Ring", "total elemental res 80%", "80% total elemental-resistance"),
        ("Ring", "2 res with 30+", "2x resistance 30+"),
        ("Ring", "fire/cold res t2", "+#% to Cold Resistance / +#% to Fire Resistance t2"),
        ("Ring", "life, an open suffix, 2 free prefixes", "life, 1 open suffix, 2 open prefixes"),
        ("Ring", "rarity prefix t1", "#% increased Rarity of Items found (prefix) t1"),
        ("Ring", "15 fire and chaos res", "+15% to Fire and Chaos Resistances"),
        ("Ring", "Strength and Dexterity", "+# to Strength, +# to Dexterity"),
        ("Ring", "adds 10 to 20 phys", "Adds 15 to 15 Physical Damage to Attacks"),
        (
            "Boots (STR/DEX)",
            "30 ms, 80% armour and evasion",
            "30% increased Movement Speed, 80% increased Armour and Evasion",
        ),
        ("Boots (STR/DEX)", "T2 % armour", "#% increased Armour and Evasion t2"),
        (
            "Helmet (INT)",
            "+60 es, hybrid life t2",
            "+60 to maximum Energy Shield, #% increased Energy Shield with +# to maximum Life t2",
        ),
        ("Amulet", "+3 spells, 7% life", "+3 to Level of all Spell Skills, 7% increased maximum Life"),
        (
            "Amulet",
            "2 proj levels, crit multi t2",
            "+2 to Level of all Projectile Skills, #% increased Critical Damage Bonus t2",
        ),
        (
            "Bow",
            "150% phys, flat phys t2, T1 IAS",
            "150% increased Physical Damage, Adds # to # Physical Damage t2, #% increased Attack Speed t1",
        ),
        ("Belt", "flask charges", "#% increased Flask Charges gained"),
        ("Belt", "any res, str", "resistance, +# to Strength"),
        ("Wand", "+4 all spells", "+4 to Level of all Spell Skills"),
        ("Helmet (STR)", "hybrid armour life", "#% increased Armour with +# to maximum Life"),
        ("Bow", "3,5% crit chance", "+3.5% to Critical Hit Chance"),
        (
            "Wand",
            "cold damage t1, +5 phys skills",
            "#% increased Cold Damage t1, +5 to Level of all Physical Spell Skills",
        ),
    ],
)
def test_a_players_words_are_understood(base, words, understood):
    goal = goal_of(words, base)
    assert describe_goal(goal) == understood
    assert goal_of(understood, base) == goal


@pytest.mark.parametrize(
    ("base", "words", "readings"),
    [
        ("Ring", "life 4", r"As a value, write '\+4 to maximum Life'. As a tier, write 'life t4'"),
        ("Ring", "4 life", "As a tier, write 'life t4'. As a count it is unreachable"),
        ("Ring", "resistances 3", "As a tier, write 'resistance t3'. As a count, write '3 resistances'"),
        (
            "Ring",
            "30 res",
            r"As a sum, write '30% total resistance'. As one modifier's value, write '1x resistance 30\+'",
        ),
        ("Ring", "5 resistances", "each Ring holds at most 3"),
        ("Ring", "30 fire and cold res", "one of them, for each or for their sum"),
        ("Ring", "t1 life t1 mana", "Put commas between clauses"),
        ("Ring", "life <= 70", "upper limit"),
        ("Ring", "total res", "needs a number"),
        ("Ring", "30 ms", "fits no modifier of the class Ring"),
        ("Ring", [{"groups": ["IncreasedLife"], "count": 85}], r"'\+85 life'"),
        ("Bow", "T1 phys", "'Adds # to # Physical Damage' or '#% increased Physical Damage'"),
        ("Bow", "crit t1", "Critical Hit Chance' or .*Critical Damage Bonus'"),
        ("Helmet (INT)", "70 es", "to maximum Energy Shield' or '#% increased Energy Shield'"),
        ("Boots (STR/DEX)", "T1 armour", "ambiguous"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_readings(base, words, readings):
    with pytest.raises(InputError, match=readings):
        odds(item("normal", base=base), "Orb of Transmutation", words)


def test_each_of_the_games_own_lines_asks_for_its_value():
    examples = {
        line: (item_class, [modifier.ranges[position][1] for position in modifier.positions_of(line)])
        for item_class in DATABASE.item_classes
        for modifier in catalog_of(item_class).all_modifiers
        for line in modifier.lines
        if modifier.ranges and "#" in line
    }
    assert len(examples) > 200
    for line, (item_class, values) in examples.items():
        (clause,) = goal_of(line.replace("#", "{:g}").format(*values), item_class)
        assert (clause.name, clause.needed) == (line, round(100 * sum(values) / len(values)))


def test_the_goal_is_said_back_with_what_counts():
    total, tier = explain_goal(goal_of("80 total ele res, T2 life"), CATALOG)
    assert "+(3-16)% to all Elemental Resistances (suffix, from item level 12, counts 3 times)" in total.counts
    assert "+(13-17)% to Fire and Chaos Resistances (suffix, only by desecration)" in total.counts
    assert len(total.counts) == 7
    assert tier.meaning == "at least 1 of these explicit modifiers, of tier 2 or better"
    assert tier.counts == ["+(85-119) to maximum Life (prefix, from item level 46)"]


def test_an_essence_modifier_has_the_tier_that_its_value_reaches():
    def probability(goal):
        return odds(item("rare", "Intelligence 1", base="Wand"), "Perfect Essence of Sorcery", goal).probability

    assert (probability("+3 spell skills"), probability("T2 spell skills"), probability("T1 spell skills")) == (1, 1, 0)


def test_an_item_to_match_asks_for_its_tiers_on_its_base(tmp_path):
    text = copied(
        "30% increased Movement Speed", "+107 to maximum Life", title=["Dusk Trail", "Bastion Sabatons"], family="Boots"
    )
    (tmp_path / "boots.txt").write_text(text, encoding="utf-16")
    expected = goal_of("T2 ms, T2 life", "Bastion Sabatons")
    assert goal_of(text, "Bastion Sabatons") == goal_of(tmp_path / "boots.txt", "Bastion Sabatons") == expected
    assert "Bastion Sabatons" in solve(tmp_path / "boots.txt", without=["desecration"]).about
    with pytest.raises(InputError, match="the one to craft of Ring"):
        goal_of(text)
    with pytest.raises(InputError, match=r"ambiguous.*T1 prefix.*T1 suffix|ambiguous.*T1 suffix.*T1 prefix"):
        goal_of(copied("17% increased Rarity of Items found"))


@pytest.mark.parametrize("spell", [str, str.lower, lambda group: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", group)])
def test_the_name_of_a_ring_group_keeps_its_meaning(spell):
    for group in CATALOG.pool(82):
        (clause,) = goal_of(f"{spell(group)} t2")
        assert {each.group for each in clause.types} == {group}
        assert (clause.max_tier, clause.needed) == (2, 1)


@pytest.mark.parametrize(
    "goal", ["life t3 + 2 resistances t3", "1 life t3, +2 resistances t3", "t3 life, 2 t3 resistances"]
)
def test_plain_counts_and_tiers_keep_their_meaning(goal):
    assert describe_goal(goal_of(goal)) == "life t3, 2 resistances t3"


def test_goals_mean_the_same_in_every_form(tmp_path):
    as_json = [
        {"groups": ["IncreasedLife"], "max_tier": 3, "count": 1},
        {"groups": ["Strength", "Dexterity"], "count": 2},
    ]
    (tmp_path / "goal.json").write_text(json.dumps({"goal": as_json}), encoding="utf-16")
    forms = ["life t3, 2 Strength/Dexterity", "LIFE tier 3 and 2x dexterity or strength", json.dumps(as_json), as_json]
    for form in [*forms, tmp_path / "goal.json"]:
        clauses = [({each.group for each in clause.types}, clause.max_tier, clause.needed) for clause in goal_of(form)]
        assert clauses == [({"IncreasedLife"}, 3, 1), ({"Dexterity", "Strength"}, 99, 2)]


@st.composite
def goals(draw):
    """Draw a class, and a goal on it."""
    item_class = draw(st.sampled_from(DATABASE.item_classes))
    catalog = catalog_of(item_class)
    types = sorted({modifier.type for modifier in catalog.all_modifiers})
    clauses = []
    for _ in range(draw(st.integers(1, 3))):
        chosen = draw(st.lists(st.sampled_from(types), min_size=1, max_size=3, unique=True))
        meaning = Vocabulary(catalog).of_types(chosen)
        needed = draw(st.integers(1, len({each.group for each in chosen})))
        options = [
            Count(meaning.name, meaning.types, needed, draw(st.integers(1, 99))),
            OpenSlots(chosen[0].side, needed),
        ]
        line = chosen[0].lines[0]
        if "#" in line:
            options.append(Total(line, multipliers_of([line], catalog), 100 * draw(st.integers(20, 200))))
        clauses.append(draw(st.sampled_from(options)))
    return item_class, tuple(clauses)


@given(goals())
def test_a_described_goal_reads_back(class_and_goal):
    item_class, goal = class_and_goal
    assert goal_of(describe_goal(goal), item_class) == goal


WORDS = "t1 T3+ 2 30 +5 0.5 % + / , and or x2 total open life res fire hybrid prefix #"


@given(
    st.lists(
        st.sampled_from(WORDS.split()),
        max_size=7,
    )
)
def test_any_words_give_a_goal_or_a_message(words):
    try:
        goal = goal_of(" ".join(words), "Helmet (INT)")
    except InputError as error:
        assert re.search("goal|line", str(error))  # noqa: PT017
    else:
        assert all(clause.needed >= 1 for clause in goal)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"goal": "lief t3"}, "Did you mean 'life'"),
        ({"goal": ""}, "from 1 to 12 clauses"),
        ({"goal": "0 life"}, "start at 1"),
        ({"goal": "missing.json"}, "Cannot read the goal file"),
        ({"goal": '[{"groups": ["Strength"], "maxtier": 1}]'}, "Did you mean 'max_tier'"),
        ({"goal": "FireResistance t1", "item_level": 81}, "unreachable.*Raise the item level to 82"),
        ({"goal": "2 life"}, "unreachable"),
        ({"goal": "4 resistances"}, "unreachable: each Ring holds 3 prefixes and 3 suffixes"),
        ({"goal": "2 resistances, 2 attributes"}, "unreachable"),
        ({"goal": "IncreasedAttackSpeed, BaseRunicWard"}, "at most one of them from an essence"),
        ({"goal": "ColdAndChaosDamageResistance", "without": ["desecration"]}, "unreachable"),
        ({"goal": "ColdAndChaosDamageResistance, FireAndChaosDamageResistance"}, "one from a bone"),
        ({"goal": "120 life"}, "no Ring can have that much"),
        ({"goal": "142 total res"}, "no Ring can have that much"),
        ({"goal": "3 resistances, an open suffix"}, "unreachable"),
        ({"goal": "fire spell skills, % cold damage", "base": "Wand"}, "exclude each other"),
        ({"base": "Penumbra Ring"}, "unreachable: each Penumbra Ring holds 5 prefixes and 1 suffixes"),
        ({"base": "Rubby Ring"}, "Did you mean 'Ruby Ring'"),
        ({"item_level": 0}, "from 1 to 100"),
        ({"base_price": -1}, "base price must be from 0"),
        ({"base_prize": 1}, "Did you mean 'game.base-price'"),
    ],
)
def test_an_impossible_task_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        build("poe2", **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"goal": "4 resistances", "base": "Gloam Ring"},
        {"goal": "138 total res, 119 life, 2 open prefixes"},
        {"goal": "ColdAndChaosDamageResistance"},
        {"goal": "3 resistances, 2 elemental-resistances t1, life, mana, BaseRunicWard"},
    ],
)
def test_a_tight_goal_is_accepted_but_has_no_scripted_agent(settings):
    assert build("poe2", **settings).scripted is None


def test_reachability_depends_on_what_has_a_price(tmp_path):
    few = {"Orb of Transmutation": 1, "Orb of Augmentation": 1, "Normal ring base": 1}
    with pytest.raises(InputError, match="unreachable with the items that have a price"):
        build("poe2", prices=write_prices(tmp_path / "few.csv", few))
    enough = write_prices(tmp_path / "enough.csv", few | {"Essence of the Body": 1, "Exalted Orb": 1})
    assert "new bases at 1" in build("poe2", prices=enough).about
    with pytest.raises(InputError, match="could never be repaired"):
        build("poe2", prices=enough, base_price=None)
