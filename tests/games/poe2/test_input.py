"""Price lists, goals, items and exports."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill import InputError
from playmill.games.poe2 import odds
from playmill.games.poe2.crafting.craft_of_exile import load_catalog
from playmill.games.poe2.crafting.goal import Clause, describe_goal
from playmill.games.poe2.crafting.goal_parser import load_goal
from playmill.games.poe2.crafting.uses import item_names
from playmill.games.poe2.prices import load_prices
from support import build
from support.rings import CATALOG, USES, item, write_prices


def read_prices(folder, text, encoding="utf-8"):
    (folder / "prices.csv").write_bytes(text.encode(encoding))
    return load_prices(str(folder / "prices.csv"), item_names(USES)).by_name


@pytest.mark.parametrize(
    "text",
    [
        "name,kind,exalted\nChaos Orb,currency,33.5\nPerfect Chaos Orb,currency,1673\nDivine Orb,currency,342\n",
        "My prices;;\r\n;;\r\nName;Exalted;\r\nchaos orb ;33,5;\r\n;;\r\nPERFECT CHAOS ORB;1.673;\r\nVaal Orb;;\r\n",
        'sep=,\n"Price","Item"\n"33.5 ex","Chaos Orb"\n"1,673","Perfect  Chaos Orb"',
        "# no header\nChaos Orb\t33.5\nPerfect Chaos Orb\t1\u00a0673\nChaos Orb\t33.50\n",
        "name,exalted\nChaos Orb,3.35E+01\nPerfect Chaos Orb,1673\nGreater Essence of the Body,9\nRegal Orb,n/a\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_price_lists_read_the_same_however_they_were_saved(tmp_path, text, encoding):
    prices = read_prices(tmp_path, text, encoding)
    assert (prices["Chaos Orb"], prices["Perfect Chaos Orb"]) == (33.5, 1673)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header row"),
        ("name,gold\nChaos Orb,0.1", "needs a header row"),
        ("name,exalted,exalted\nChaos Orb,1,2", "two columns"),
        ("name,exalted\nChaos Orb,cheap", "line 2, the price 'cheap' of Chaos Orb is not a number"),
        ("name,exalted\nChaos Orb,nan", "not a number"),
        ("name,exalted\nChaos Orb,2 gold", "not a number"),
        ("name,exalted\nChaos Orb,-1", "must be from 0"),
        ("name,exalted\nChaos Orb,1e999", "must be from 0"),
        ("name,exalted\nChaos Orb,33,5", "line 2 has 3 cells"),
        ("name,exalted,date\nVaal Orb,2,today\nChaos Orb,33,5,today", "line 3 has 4 cells"),
        ("name;exalted\nChaos Orb;1,672", r"could mean 1\.672 or 1672"),
        ("name,exalted\nChaos Orb,1\nchaos orb,2", "line 3 gives Chaos Orb a second"),
        ("name,exalted\nVaal Orb,1\nOrb of Anulment,2", "Correct it to 'Orb of Annulment'"),
        ('name,exalted\nVaal Orb,1\n"Chaos Orb,2\nRegal Orb,3\n', "never closed"),
        ("name,exalted\nDivine Orb,342", "no price for anything"),
    ],
)
def test_a_malformed_price_list_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_prices(tmp_path, text)


def test_ignored_rows_are_reported(tmp_path):
    prices = write_prices(tmp_path / "prices.csv", {"Chaos Orb": 1, "Divine Orb": 342})
    assert "other rows ignored: 1, such as 'Divine Orb'" in load_prices(prices, item_names(USES)).source


@pytest.mark.parametrize(
    ("goal", "readings"),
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
def test_a_number_that_is_no_plain_count_is_refused_with_its_readings(goal, readings):
    with pytest.raises(InputError, match=f"could be a value, a tier or a count.*{readings}"):
        odds(item("magic", "IncreasedLife 1"), "Regal Orb", goal)


@pytest.mark.parametrize(
    "goal", ["life t3 + 2 resistances t3", "1 life t3, +2 resistances t3", "t3 life, 2 t3 resistances"]
)
def test_plain_counts_and_tiers_keep_their_meaning(goal):
    assert describe_goal(load_goal(goal, CATALOG)) == "life t3, 2 resistances t3"


def test_goals_mean_the_same_in_every_form(tmp_path):
    clauses = [
        {"groups": ["IncreasedLife"], "max_tier": 3, "count": 1},
        {"groups": ["Strength", "Dexterity"], "count": 2},
    ]
    (tmp_path / "goal.json").write_text(json.dumps({"goal": clauses}), encoding="utf-16")
    forms = ["life t3, 2 Strength/Dexterity", "LIFE tier 3 and 2x dexterity or strength", json.dumps(clauses), clauses]
    expected = (Clause(("IncreasedLife",), 3, 1), Clause(("Dexterity", "Strength"), 99, 2))
    assert [load_goal(form, CATALOG) for form in [*forms, tmp_path / "goal.json"]] == [expected] * 5


groups = st.sets(st.sampled_from(CATALOG.groups), min_size=1, max_size=5).map(sorted).map(tuple)
clauses = groups.flatmap(lambda some: st.builds(Clause, st.just(some), st.integers(1, 99), st.integers(1, len(some))))


@given(st.lists(clauses, min_size=1, max_size=4).map(tuple))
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
def test_a_tight_goal_is_accepted_but_has_no_recipe(settings):
    assert build("poe2", **settings).scripted is None


def test_reach_depends_on_what_has_a_price(tmp_path):
    few = {"Orb of Transmutation": 1, "Orb of Augmentation": 1, "Normal ring base": 1}
    with pytest.raises(InputError, match="unreachable with the items that have a price"):
        build("poe2", prices=write_prices(tmp_path / "few.csv", few))
    enough = write_prices(tmp_path / "enough.csv", few | {"Essence of the Body": 1, "Exalted Orb": 1})
    assert "new bases at 1" in build("poe2", prices=enough).about
    with pytest.raises(InputError, match="could never be repaired"):
        build("poe2", prices=enough, base_price=None)


@pytest.mark.parametrize(
    ("json_item", "message"),
    [
        ({"rarity": "rare"}, "needs its 'item_level'"),
        (item("unique"), "no craftable rarity"),
        (item("rare", "Strenght 1"), "Did you mean 'Strength'"),
        (item("rare", "Strength 9"), "from 1 to 8"),
        (item("rare", "Strength -"), "needs its 'tier'"),
        (item("rare", "Strength 1", "Strength 2"), "two modifiers of the group"),
        (item("magic", "Strength 1", "Dexterity 2"), "too many suffixes"),
        (item("rare", "Strength 1 fractured", "Dexterity 1 fractured"), "at most one"),
        (item("rare", "Strength 1 fracturd"), "Did you mean 'fractured'"),
    ],
)
def test_an_impossible_item_is_refused(json_item, message):
    with pytest.raises(InputError, match=message):
        odds(json_item, "Vaal Orb")


def small_export():
    """Three groups a side with two tiers each, a corruption modifier, and one essence."""
    names = ["IncreasedLife", "B", "C", "D", "E", "F", "Enchant"]
    affixes = ["prefix"] * 3 + ["suffix"] * 3 + ["corrupted"]
    tiers = [{"ilvl": "1", "weighting": "300"}, {"ilvl": "40", "weighting": "100"}]
    return {
        "bases": {"seq": [{"id_base": "2", "name_base": "Amulet"}, {"id_base": "1", "name_base": "Ring"}]},
        "bitems": {"seq": [{"id_base": "1", "name_bitem": "Ring", "implicits": None}]},
        "mtypes": {"seq": [{"id_mtype": "1", "poedb_id": "life"}]},
        "modifiers": {
            "seq": [
                {
                    "id_modifier": name,
                    "affix": affix,
                    "modgroups": json.dumps([name]),
                    "id_mgroup": "1",
                    "mtypes": "|1|",
                }
                for name, affix in zip(names, affixes, strict=True)
            ]
        },
        "basemods": {"1": names},
        "tiers": {name: {"1": tiers} for name in names},
        "essences": {
            "seq": [
                {"name_essence": "Essence of the Body", "tiers": '{"1": [[{"mod": "IncreasedLife", "ilvl": "40"}]]}'}
            ]
        },
    }


@pytest.mark.parametrize(
    "wrap", [lambda text: text, lambda text: b"\xef\xbb\xbfpoecd=" + text + b";\r\n", gzip.compress]
)
def test_an_export_replaces_the_modifiers(tmp_path, wrap):
    (path := tmp_path / "export").write_bytes(wrap(json.dumps(small_export()).encode()))
    assert odds(item("normal"), "Orb of Transmutation", "life t1", mods=str(path)).probability == pytest.approx(
        100 / 2400
    )
    assert odds(item("magic"), "Essence of the Body", "life t1", mods=str(path)).probability == 1
    assert playmill.evaluate("poe2@random", game_settings={"mods": path, "goal": "life t1, D"}).success.mean == 1


def places(value, path=()):
    yield path
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from places(value[key], (*path, key))


@pytest.mark.parametrize("junk", [None, -5, "x", [], {}, "[1]"])
def test_a_malformed_export_gets_a_message_wherever_it_is_broken(tmp_path, junk):
    refused = 0
    for *parents, key in list(places(small_export()))[1:]:
        node = export = small_export()
        for parent in parents:
            node = node[parent]
        node[key] = junk
        (tmp_path / "export").write_text(json.dumps(export))
        try:
            odds(item("normal"), "Orb of Transmutation", "life", mods=str(tmp_path / "export"))
        except InputError:
            refused += 1
    assert refused > 50


def test_the_real_exports_load_and_the_newer_equals_the_shipped_tables(oracles):
    def facts(catalog):
        def key(each):
            return each.group, each.side, each.tier, each.level, each.weight, sorted(each.tags)

        essences = {name: sorted(map(key, gives)) for name, gives in catalog.essences.items()}
        return sorted(map(key, catalog.modifiers)), essences, set(catalog.bases), catalog.enchantments

    newer, older = (str(oracles / "poe2" / name) for name in ("poec_data.json.gz", "poec_data-0.3.json.gz"))
    assert facts(load_catalog(newer)) == facts(CATALOG)
    assert len(load_catalog(older).essences) == 25
    assert playmill.evaluate("poe2@scripted", game_settings={"mods": newer}) == playmill.evaluate("poe2@scripted")
    assert playmill.evaluate("poe2@scripted", game_settings={"mods": older}).success.mean == 1
    assert (
        load_prices(str(oracles / "poe2" / "prices.csv"), item_names(USES))[0] == load_prices(None, item_names(USES))[0]
    )
