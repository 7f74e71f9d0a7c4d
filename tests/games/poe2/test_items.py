"""Reading copied rings, and advising on them."""

import collections
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError
from playmill.games.poe2 import advise, odds, read, solve
from playmill.games.poe2.crafting.catalog import RARITY_NAMES, SIDE_NAMES
from playmill.games.poe2.crafting.ring import MARKS
from playmill.games.poe2.crafting.uses import NEW_BASE
from support import command, command_json
from support.rings import item, rings

RULE = "--------"


def copied(*lines, rarity="Rare", title=("Dusk Knot", "Iron Ring"), level=82, before=(), after=()):
    blocks = [["Item Class: Rings", f"Rarity: {rarity}", *title], before, [f"Item Level: {level}"], lines, after]
    return f"\n{RULE}\n".join("\n".join(block) for block in blocks if block) + "\n"


def unordered(value):
    return (
        sorted(json.dumps(unordered(each), sort_keys=True) for each in value)
        if isinstance(value, list) and any(isinstance(each, dict | list) for each in value)
        else value
    )


SAVED = {
    "as it is": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "stray blanks": lambda text: f"\n \n{text}\n\n".replace("\n", " \n\n").encode(),
}


@pytest.mark.parametrize(("saved", "mods"), [*((saved, None) for saved in SAVED), ("as it is", "poec_data.json.gz")])
def test_the_oracles_texts_are_read_as_expected(oracles, tmp_path, saved, mods):
    folder = oracles / "poe2" / "items"
    for name, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        (path := tmp_path / name).write_bytes(SAVED[saved]((folder / name).read_bytes().decode()))
        if "refuse" in expected:
            with pytest.raises(InputError, match=expected["refuse"]):
                read(path)
            continue
        found = read(path, mods=mods and str(folder.parent / mods)).to_json()
        assert {key: unordered(found[key]) for key in found.keys() - {"ignored"}} == {
            "unread": [],
            **{key: unordered(expected[key]) for key in expected.keys() - {"tests"}},
        }


@st.composite
def rolled_rings(draw):
    ring = draw(rings(item_levels=[30, 65, 82], marks=MARKS))

    def roll(low, high):
        units = 1 if low % 1 == high % 1 == 0 else 10
        return draw(st.integers(round(low * units), round(high * units))) / units

    return ring, {
        each: [roll(*span) for span in each.ranges] for each in sorted(ring.modifiers, key=lambda each: each.group)
    }


def filled(lines, numbers):
    numbers = iter(numbers)
    return [re.sub("#", lambda _: next(numbers), line) for line in lines]


def marks_on(ring, modifier):
    return [mark for mark in MARKS if getattr(ring, mark) is modifier]


def text_of(ring, rolls, lines, quality):
    names = {SIDE_NAMES[each.side]: each.affix_name for each in rolls}
    title = (
        ("Dusk Knot", "Iron Ring")
        if ring.rarity == 2
        else [f"{names.get('prefix', '')} Iron Ring {names.get('suffix', '')}"]
    )
    before = [f"Quality ({quality.title()} Modifiers): +20% (augmented)"] if quality else []
    return copied(*lines, rarity=RARITY_NAMES[ring.rarity], title=title, level=ring.item_level, before=before)


@given(rolled_rings(), st.sampled_from([None, "life", "mana", "fire"]))
def test_an_advanced_copy_gives_back_the_ring(rolled, quality):
    (ring, rolls), lines = rolled, []
    for each, values in rolls.items():
        kind = " ".join([*marks_on(ring, each), SIDE_NAMES[each.side]]).title()
        numbers = [
            f"{value:g}" + f"({low:g}-{high:g})" * (low != high)
            for value, (low, high) in zip(values, each.ranges, strict=True)
        ]
        lines += [f'{{ {kind} Modifier "{each.affix_name}" (Tier: 99) — Tag }}', *filled(each.lines, numbers)]
    found = read(text_of(ring, rolls, lines, quality))
    (reading,) = found.readings
    assert {affix.modifier: (list(affix.values), sorted(affix.marks)) for affix in reading} == {
        each: (values, sorted(marks_on(ring, each))) for each, values in rolls.items()
    }
    assert found.unread == []


@given(rolled_rings(), st.sampled_from([None, "life", "mana", "fire"]))
def test_the_ring_is_among_the_readings_of_a_plain_copy(rolled, quality):
    (ring, rolls), sums = rolled, collections.defaultdict(list)
    for each, values in rolls.items():
        units = (
            1 if all(low % 1 == high % 1 == 0 for low, high in each.ranges) else 100 if "Leech" in each.group else 10
        )
        shown = iter(round(value * units) * (120 if quality in each.tags else 100) // 100 / units for value in values)
        for line in each.lines:
            marked = line + "".join(f" ({mark})" for mark in marks_on(ring, each))
            sums[marked].append([next(shown) for _ in range(line.count("#"))])
    lines = [filled([line], (f"{sum(parts):g}" for parts in zip(*each, strict=True)))[0] for line, each in sums.items()]
    found = read(text_of(ring, rolls, lines, quality))

    def is_true(affix):
        return all(ours in (None, true) for ours, true in zip(affix.values, rolls[affix.modifier], strict=True))

    assert any(
        {affix.modifier for affix in each} == ring.modifiers and all(map(is_true, each)) for each in found.readings
    )
    assert found.unread == []


@given(
    st.lists(
        st.sampled_from(
            [
                RULE,
                "{ Prefix Modifier }",
                "{",
                "Corrupted",
                "Rarity: Rare",
                "+99999999999 to Strength",
                "+5 to Strength",
                "+5 to Strength (fractured)",
                "9% increased Rarity of Items found",
                "Desecrated Prefix",
                "Fractured Item",
                "Unidentified",
            ]
        )
        | st.text(max_size=12),
        max_size=9,
    )
)
def test_any_lines_give_an_item_or_a_message(lines):
    try:
        found = read(copied(*lines))
    except InputError as error:
        assert "item" in str(error)  # noqa: PT017
    else:
        assert json.loads(json.dumps(found.to_json()))["base"] == "Iron Ring"


def test_no_line_is_dropped():
    text = copied(
        "+70 to maximum Life",
        "+900 to Strength",
        "Sings at dawn",
        before=["Requires: Level 3"],
        after=["Rumour: cursed"],
    )
    found = read(f"look at this\n{text}")
    assert sorted(found.unread) == ["+900 to Strength", "Rumour: cursed", "Sings at dawn", "look at this"]
    assert (found.ignored, found.to_json()["open_suffixes"]) == (["Requires: Level 3"], None)
    with pytest.raises(InputError, match=r"'\+900 to Strength' or 'Sings at dawn'"):
        advise(text)
    unknown = advise(copied('{ Suffix Modifier "of Dawn" }', "Sings 3(1-5) songs"))
    assert (unknown.item.unread, unknown.item.open_slots(1), unknown.status) == (["Sings 3 songs"], 2, "start over")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (copied() * 2, "more than one item"),
        (copied(rarity="Unique"), "only Normal, Magic and Rare"),
        (copied(level="high"), "item level"),
        ("Gegenstandsklasse: Ringe\nSeltenheit: Selten\n", "English client"),
        (copied().replace("Rings", "Amulets"), "not a ring"),
        (copied("+5 to Strength", "+5 to Dexterity", rarity="Magic", title=["Iron Ring of the Brute"]), "do not fit"),
        (copied(*["+5 to Strength"] * 300), "more than 200 lines"),
        (copied(*["9% increased Rarity of Items found"] * 25), "more than 24 lines"),
    ],
)
def test_what_is_no_craftable_ring_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


GOOD = ("+90 to maximum Life", "+33% to Cold Resistance")
JUNK = ("+5 to Strength", "+5 to Dexterity")


@pytest.mark.parametrize(
    ("text", "status", "best"),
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
def test_each_plight_is_named(text, status, best):
    advice = advise(text)
    assert advice.status == status
    assert best in advice.ranked[0].use[0] if best else not advice.ranked
    if best == NEW_BASE:
        assert advice.cost.mean == pytest.approx(5 + solve().expected_cost)
        assert advice.cost[1:] == pytest.approx((5 + solve().cost.median, 5 + solve().cost.p90), rel=0.05)
    if status == "hopeless":
        assert (advise(text, base_price=None).status, advise(text, base_price=None).ranked) == ("hopeless", [])


def test_an_ambiguous_line_gets_advice_for_each_reading_and_no_odds():
    text = copied(*GOOD, JUNK[0], "17% increased Rarity of Items found")
    statuses = {words: each.status for words, each in advise(text).readings}
    assert statuses["ItemFoundRarityIncreasePrefix t1 (prefix)"] == "craft"
    assert statuses["ItemFoundRarityIncrease t1 (suffix)"] == "start over"
    with pytest.raises(InputError, match="depend on how the text is read"):
        odds(text, "Exalted Orb")


def test_a_good_fracture_helps_and_better_bases_are_bought_on_request():
    mods = ("ColdResistance 3", "Strength 1", "Dexterity 1")
    plain, locked = (
        advise(item("rare", life, *mods), base_price=None) for life in ("IncreasedLife 1", "IncreasedLife 1 fractured")
    )
    assert locked.cost.mean < 0.8 * plain.cost.mean
    low = item("normal", item_level=60)
    assert solve().expected_cost < advise(low, item_level=82).cost.mean <= 5 + solve().expected_cost
    assert advise(low).cost.mean == pytest.approx(solve(item_level=60).expected_cost)


def test_the_commands_print_what_a_player_needs(tmp_path):
    (path := tmp_path / "ring.txt").write_bytes(copied(*GOOD).encode("utf-16"))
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
