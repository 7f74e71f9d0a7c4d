"""Price lists: how they are saved, their currencies, lists that name only some prices, and those of stored runs."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError
from playmill.envs.sources import find_game
from playmill.games.poe2 import solve
from playmill.games.poe2.crafting.uses import all_uses, item_names
from playmill.games.poe2.prices.amounts import PriceSyntaxError, parse_prices
from playmill.games.poe2.prices.price_list import load_prices
from playmill.runs.checkpoint import read_checkpoint
from playmill.runs.stored_game import StoredGame
from support import build
from support.rings import NEW_BASE, USES, catalog_of, write_prices

ITEMS = item_names(USES)
BUILT_IN = load_prices(None, ITEMS).by_name


def saved(folder, rows):
    (folder / "prices.csv").write_text(rows.replace(" / ", "\n"))
    return str(folder / "prices.csv")


def read_prices(folder, text, encoding="utf-8"):
    (folder / "prices.csv").write_bytes(text.encode(encoding))
    return load_prices(str(folder / "prices.csv"), ITEMS).by_name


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
    assert "other rows ignored: 1, such as 'Divine Orb'" in load_prices(prices, ITEMS).source


@pytest.mark.parametrize(
    "rows",
    [
        "name,exalted / Chaos Orb,20 / Fracturing Orb,5 div / Divine Orb,400",
        "name,price / Chaos Orb,20ex / Fracturing Orb,100c",
        "name,price / Chaos Orb,div 0.05 / Fracturing Orb,5 Divine Orbs / Divine Orb,20 chaos / Exalted Orb,0.05 c",
        "item,price,currency / Chaos Orb,20,exalted / Fracturing Orb,5,Divine Orb / Divine Orb,400,exalted / Sum,425,",
        "item,price,currency / Chaos Orb,20, / Fracturing Orb,5,div / Divine Orb,400,",
        "item,cost,paid with / Chaos Orb,20,ex / Fracturing Orb,5,divines / Divine Orb,400,ex",
        "Chaos Orb,20,ex / Fracturing Orb,5,div / Divine Orb,400,ex",
        "name;Price (div) / Chaos Orb;0,05 / Fracturing Orb;5 / Exalted Orb;0,0025",
        "name,chaosValue / Fracturing Orb,100 / Chaos Orb,1 / Exalted Orb,0.05",
        "Currency,Value / Chaos Orb,0.05 / Fracturing Orb,5 / Exalted Orb,0.0025 / Divine Orb,1",
        "item,price / Chaos Orb,0.05 / Fracturing Orb,5 / Exalted Orb,0.0025",
        "item,price / Chaos Orb,1 / Fracturing Orb,100 / Exalted Orb,0.05",
        "Prices in divines / item,price / Chaos Orb,0.05 / Fracturing Orb,5 / Divine Orb,400 ex",
        "name,divines,exalts / Chaos Orb,0.1,20 / Fracturing Orb,5, / Divine Orb,1,400",
        "name,id,price / Chaos Orb,chaos,20 / Fracturing Orb,fracturing-orb,2000 / Divine Orb,divine,400",
        "name,price / chaos,20 / Orb of Fracturing,2000",
    ],
)
def test_prices_are_converted_at_the_lists_own_rate(tmp_path, rows):
    prices = load_prices(saved(tmp_path, rows), ITEMS).by_name
    assert prices == pytest.approx(BUILT_IN | {"Chaos Orb": 20, "Fracturing Orb": 2000})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("name,price,unit / Vaal Orb,0.01,divine", "Give 'Divine Orb' a row"),
        ("name,price,unit / Vaal Orb,0.01,divine / Divine Orb,1.2,divine", "Give 'Divine Orb' a row"),
        ("name,price / Vaal Orb,0.01 / Divine Orb,1", "Give 'Divine Orb' a row"),
        ("name,chaos / Vaal Orb,0.1", "Give 'Chaos Orb' a row"),
        ("name,price,currency / Vaal Orb,500,gold", "'gold', which is no currency"),
        ("name,price,currency / Vaal Orb,2 ex,div", "both in 'Divine Orb' and in 'Exalted Orb'"),
        ("name,exalted,currency / Vaal Orb,2,div", "both in"),
        ("name,price,currency / Regal Orb,1,ex / Divine Orb,400,ex / Chaos Orb,1,div / Vaal Orb,2,", "line 5 gives no"),
        ("name,price / Vaal Orb,0.01 / Chaos Orb,0.1 / Fracturing Orb,9", "names no currency"),
        ("name,price / Exalted Orb,0.5", "currency is unclear"),
        ("name,exalted / Exalted Orb,0.003 / Divine Orb,1", "costs 0.003 exalted"),
        ("name,price / Divine Orb,400 ex / Exalted Orb,0.01 div", "Correct one of them"),
        ("name,div,ex / Divine Orb,,400 / Fracturing Orb,5,30", "two prices that disagree"),
        ("name,per divine / Vaal Orb,140", "needs a header row"),
        ("name,price / Everything else,1", "only have the price 'none'"),
    ],
)
def test_a_list_whose_currency_or_rate_is_unclear_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        load_prices(saved(tmp_path, rows), ITEMS)


def test_a_list_changes_the_prices_that_it_names_and_says_what_it_forbids(tmp_path):
    prices = load_prices(saved(tmp_path, "name,price / white base,9 / Vaal Orb,none / Regal Orb,"), ITEMS)
    kept = {name: price for name, price in BUILT_IN.items() if name not in ("Vaal Orb", "Regal Orb")}
    assert prices.by_name == kept | {NEW_BASE: 9}
    assert "unavailable: Vaal Orb, Regal Orb; built-in prices of 2026" in prices.source
    essences = [name for name in BUILT_IN if "Essence" in name or "Alloy" in name]
    path = saved(tmp_path, " / ".join(f"{name},none" for name in essences))
    assert load_prices(path, ITEMS).by_name.keys() == BUILT_IN.keys() - set(essences)


def test_a_list_prices_the_bases_of_the_class_that_it_names_and_passes_over_what_others_use(tmp_path):
    boots = catalog_of("Boots (INT)")
    items = item_names(all_uses(boots))
    rows = "name,price / Normal ring base,9 / Preserved Rib,2 / Preserved Jawbone,3 / Greater Essence of Flames,1"
    prices = load_prices(saved(tmp_path, rows), items).by_name
    assert (prices[boots.new_base], prices["Preserved Rib"]) == (5, 2)
    assert load_prices(saved(tmp_path, "name,price / white boots,7"), items).by_name[boots.new_base] == 7


def test_the_solver_names_what_it_leaves_out(tmp_path):
    path = saved(tmp_path, "name,price / Orb of Transmutation,2 / Normal ring base,3 / Everything else,none")
    left_out = solve("life", prices=path).left_out
    for method in (
        "Perfect essences",
        "Whittling",
        "fracturing",
        "desecration",
        "no price (Greater Orb of Transmutation",
    ):
        assert method in left_out


def test_a_run_of_the_first_release_keeps_its_list_as_written_but_not_a_new_one(tmp_path):
    run = shutil.copytree(Path(__file__).parents[2] / "runs/samples/format-1/poe2", tmp_path / "run")
    stored = read_checkpoint(run / "checkpoints" / "latest.safetensors").game
    game = stored.open(run, None, {}).spec
    assert "nothing else is available" in game.about
    divines = saved(tmp_path, "item,price / Exalted Orb,0.0025 / Normal ring base,0.02 / Divine Orb,1")
    assert "new bases at 8." in stored.open(run, None, {"prices": divines}).spec.about
    assert load_prices(divines, ITEMS, as_written=True).by_name == {"Exalted Orb": 0.0025, NEW_BASE: 0.02}


def test_a_new_run_keeps_the_new_reading(tmp_path):
    settings = {"prices": saved(tmp_path, "name,price / Normal ring base,9")}
    stored = StoredGame.of(find_game("poe2").build(settings))
    assert stored.open(tmp_path, None, {}).spec.about == build("poe2", **settings).about
    assert "built-in prices" in build("poe2", **settings).about


@given(st.lists(st.integers(0, 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_prices_read_the_same_in_any_locale(cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert parse_prices(cells, ";") == [value / 100 for value in cents]


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1,672", "0.5"], ";", [1672, 0.5]),
        (["1,672", "0,5"], ",", [1.672, 0.5]),
        (["1.672", "3"], ",", [1.672, 3]),
        (["0.5", "2,5"], ";", [0.5, 2.5]),
    ],
)
def test_the_other_prices_decide_the_decimal_mark(cells, delimiter, expected):
    assert parse_prices(cells, delimiter) == expected


@pytest.mark.parametrize(
    ("cells", "delimiter"), [(["3", "1.672"], ";"), (["3", "1,672"], ","), (["0.5", "1.672", "0,5"], ",")]
)
def test_a_price_with_two_meanings_is_refused(cells, delimiter):
    with pytest.raises(PriceSyntaxError, match=r"could mean 1\.672 or 1672") as raised:
        parse_prices(cells, delimiter)
    assert raised.value.index == 1
