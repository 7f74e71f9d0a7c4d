"""Reading a Craft of Exile export in place of the built-in tables."""

import gzip
import json

import pytest

import playmill
from playmill import InputError
from playmill.games.poe2 import odds
from playmill.games.poe2.crafting.database import load_database
from playmill.games.poe2.crafting.uses import item_names
from playmill.games.poe2.prices.price_list import load_prices
from support.rings import USES, item


def small_export():
    """Return an export with three groups a side, of two tiers each, a corruption modifier and an essence."""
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
    path = tmp_path / "export"
    path.write_bytes(wrap(json.dumps(small_export()).encode()))
    transmuted = odds(item("normal"), "Orb of Transmutation", "life t1", mods=str(path))
    assert transmuted.probability == pytest.approx(100 / 2400)
    assert odds(item("magic"), "Essence of the Body", "life t1", mods=str(path)).probability == 1
    assert playmill.evaluate("poe2@random", game_settings={"mods": path, "goal": "life t1, D"}).success.mean == 1


def key_paths(value, prefix=()):
    """Yield the sequence of keys that leads to each entry of nested JSON."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*prefix, key)
            yield from key_paths(value[key], (*prefix, key))


@pytest.mark.parametrize("junk", [None, -5, "x", [], {}, "[1]"])
@pytest.mark.slow
def test_a_malformed_export_gets_a_message_wherever_it_is_broken(tmp_path, junk):
    refused = 0
    for *parents, key in key_paths(small_export()):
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


@pytest.mark.slow
def test_the_real_exports_load_and_the_newer_plays_as_the_shipped_tables(oracles):
    newer, older = (str(oracles / "poe2" / name) for name in ("poec_data.json.gz", "poec_data-0.3.json.gz"))
    database = load_database(older)
    catalogs = {name: database.catalog(database.base(name)) for name in database.item_classes}
    assert (len(catalogs), len(catalogs["Ring"].essences)) == (52, 25)
    assert playmill.evaluate("poe2@scripted", game_settings={"mods": newer}) == playmill.evaluate("poe2@scripted")
    assert playmill.evaluate("poe2@scripted", game_settings={"mods": older}).success.mean == 1
    oracle_prices = load_prices(str(oracles / "poe2" / "prices.csv"), item_names(USES))
    assert oracle_prices.by_name == load_prices(None, item_names(USES)).by_name
