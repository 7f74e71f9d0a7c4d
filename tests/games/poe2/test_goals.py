"""Reading goals, and refusing tasks that cannot be done."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError
from playmill.games.poe2 import odds
from playmill.games.poe2.crafting.goal import Clause, describe_goal
from playmill.games.poe2.crafting.goal_parser import load_goal
from support import build
from support.rings import CATALOG, item, write_prices


@pytest.mark.parametrize(
    ("goal", "meanings"),
    [
        ("85 life", "'life t2' always gives that much. As a count of such modifiers it is unreachable"),
        ("+85 to maximum Life", "'life t2' always"),
        ("mana t2, life +60", "'life t4' always"),
        ("85+ life", "'life t2' always"),
        ("31% ColdResistance", "'ColdResistance t3' always"),
        ("life 4", "As a tier, write 'life t4'"),
        ("4 life", "As a tier, write 'life t4'"),
        ("resistances 3", "As a tier, write 'resistance t3'. As a count, write '3 resistances'"),
        ("5 resistances", "a Ring holds at most 3"),
        ("40 cold res", "A tier is written as"),
        ([{"groups": ["IncreasedLife"], "count": 85}], "'life t2' always"),
    ],
)
def test_a_number_that_is_no_plain_count_is_refused_with_its_meanings(goal, meanings):
    with pytest.raises(InputError, match=f"could be a value, a tier or a count.*{meanings}"):
        odds(item("magic", "IncreasedLife 1"), "Regal Orb", goal)


@pytest.mark.parametrize(
    "goal", ["life t3 + 2 resistances t3", "1 life t3, +2 resistances t3", "t3 life, 2 t3 resistances"]
)
def test_plain_counts_and_tiers_keep_their_meaning(goal):
    assert describe_goal(load_goal(goal, CATALOG)) == "life t3, 2 resistances t3"


def test_goals_mean_the_same_in_every_form(tmp_path):
    as_json = [
        {"groups": ["IncreasedLife"], "max_tier": 3, "count": 1},
        {"groups": ["Strength", "Dexterity"], "count": 2},
    ]
    (tmp_path / "goal.json").write_text(json.dumps({"goal": as_json}), encoding="utf-16")
    forms = ["life t3, 2 Strength/Dexterity", "LIFE tier 3 and 2x dexterity or strength", json.dumps(as_json), as_json]
    expected = (Clause(("IncreasedLife",), 3, 1), Clause(("Dexterity", "Strength"), 99, 2))
    assert [load_goal(form, CATALOG) for form in [*forms, tmp_path / "goal.json"]] == [expected] * 5


@st.composite
def clauses(draw):
    groups = tuple(sorted(draw(st.sets(st.sampled_from(CATALOG.groups), min_size=1, max_size=5))))
    return Clause(groups, max_tier=draw(st.integers(1, 99)), needed=draw(st.integers(1, len(groups))))


@given(st.lists(clauses(), min_size=1, max_size=4).map(tuple))
def test_a_described_goal_reads_back(goal):
    assert load_goal(describe_goal(goal), CATALOG) == goal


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
        ({"goal": "4 resistances"}, "unreachable: a Ring holds 3 prefixes and 3 suffixes"),
        ({"goal": "2 resistances, 2 attributes"}, "unreachable"),
        ({"goal": "IncreasedAttackSpeed, BaseRunicWard"}, "at most one of them from an essence"),
        ({"goal": "ColdAndChaosDamageResistance"}, "unreachable"),
        ({"base": "Penumbra Ring"}, "unreachable: a Penumbra Ring holds 5 prefixes and 1 suffixes"),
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
