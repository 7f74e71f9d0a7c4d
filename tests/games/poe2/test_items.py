"""Reading rings from the game's text and from JSON."""

import collections
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playmill import InputError
from playmill.games.poe2 import advise, odds, read
from playmill.games.poe2.crafting.catalog import RARE, RARITY_NAMES
from playmill.games.poe2.crafting.item import MARKS
from playmill.games.poe2.crafting.item_classes import family_of
from playmill.games.poe2.crafting.modifier import SIDE_NAMES
from support.rings import DATABASE, catalog_of, copied, item, items


def unordered(value):
    """Return JSON in a form in which the order of a list of modifiers, or of readings, makes no difference."""
    if isinstance(value, list) and any(isinstance(entry, dict | list) for entry in value):
        return sorted(json.dumps(unordered(entry), sort_keys=True) for entry in value)
    return value


ENCODINGS = {
    "as it is": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "stray blanks": lambda text: f"\n \n{text}\n\n".replace("\n", " \n\n").encode(),
}


@pytest.mark.parametrize("folder_name", ["items", "items-classes"])
@pytest.mark.parametrize(
    ("encoding", "mods"), [*((name, None) for name in ENCODINGS), ("as it is", "poec_data.json.gz")]
)
def test_the_oracles_texts_are_read_as_expected(oracles, tmp_path, encoding, mods, folder_name):
    folder = oracles / "poe2" / folder_name
    for name, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        path = tmp_path / name
        path.write_bytes(ENCODINGS[encoding]((folder / name).read_bytes().decode()))
        if "refuse" in expected:
            # The text that is "not a ring" has a base that does not exist.
            with pytest.raises(InputError, match=expected["refuse"].replace("not a ring", "has no base")):
                read(path)
            continue
        parsed = read(path, mods=mods and str(folder.parent / mods)).to_json()
        if folder_name == "items":  # its expectations have no classes, and no texts of modifiers
            assert parsed.pop("class") == "Ring"
            parsed["mods"] = [{key: mod[key] for key in mod.keys() - {"text"}} for mod in parsed["mods"]]
        assert {key: unordered(parsed[key]) for key in parsed.keys() - {"ignored"}} == {
            "unread": [],
            **{key: unordered(expected[key]) for key in expected.keys() - {"tests"}},
        }


# A base of each class that has no implicit, or else any of its bases.
BASES = [min(catalog_of(name).bases, key=lambda base: len(base.implicits)).name for name in DATABASE.item_classes]
ANY_ITEMS = items(bases=["Iron Ring"] * 10 + BASES, item_levels=[30, 65, 82], marks=MARKS)


def fill_in_numbers(lines, numbers):
    numbers = iter(numbers)
    return [re.sub("#", lambda _: next(numbers), line) for line in lines]


def shown_values(modifier, values, quality):
    """Return the values as a plain copy shows them: raised by quality, and rounded down."""
    steps = [modifier.steps_per_unit(position) for position in range(len(values))]
    percent = 120 if quality in modifier.tags else 100
    return [round(value * step) * percent // 100 / step for value, step in zip(values, steps, strict=True)]


def text_of(drawn, lines, quality):
    """Return the whole text of an item that has these lines of modifiers, and 20% quality of one type or none."""
    if drawn.rarity == RARE:
        title = ["Dusk Knot", drawn.base.name]
    else:
        names = {SIDE_NAMES[each.side]: each.affix_name or "Odd" for each in drawn.modifiers}
        title = [f"{names.get('prefix', '')} {drawn.base.name} {names.get('suffix', '')}"]
    before = [f"Quality ({quality.title()} Modifiers): +20% (augmented)"] if quality else []
    implicits = [re.sub(r"\(([\d.]+)-[\d.]+\)", r"\1", line) + " (implicit)" for line in drawn.base.implicits]
    lines = [*implicits, "--------", *lines]
    family = family_of(drawn.base.item_class).name
    return copied(
        *lines, rarity=RARITY_NAMES[drawn.rarity], title=title, level=drawn.item_level, before=before, family=family
    )


@settings(max_examples=300)
@given(ANY_ITEMS, st.sampled_from([None, "life", "mana", "fire"]))
def test_an_advanced_copy_gives_back_the_item(drawn, quality):
    rolls = dict(drawn.rolls)
    lines = []
    for modifier in drawn.sorted_modifiers:
        kind = " ".join([*sorted(drawn.marks_of(modifier)), SIDE_NAMES[modifier.side]]).title()
        numbers = [
            f"{value:g}" if low == high else f"{value:g}({low:g}-{high:g})"
            for value, (low, high) in zip(rolls[modifier], modifier.ranges, strict=True)
        ]
        lines += [
            f'{{ {kind} Modifier "{modifier.affix_name or "Odd"}" (Tier: 99) — Tag }}',
            *fill_in_numbers(modifier.lines, numbers),
        ]
    parsed = read(text_of(drawn, lines, quality))
    (reading,) = parsed.readings
    assert {affix.modifier: (affix.values, affix.marks) for affix in reading} == {
        modifier: (values, drawn.marks_of(modifier)) for modifier, values in rolls.items()
    }
    assert parsed.unread == []


@pytest.mark.parametrize("line_format", ["> {}", ">> {}\n>", "    {}  ", "{}\n"])
def test_the_texts_of_other_classes_are_read_the_same_however_they_are_pasted(oracles, line_format):
    for path in sorted((oracles / "poe2" / "items-classes").glob("0*.txt")):
        pasted = "\n".join(map(line_format.format, path.read_text(encoding="utf-8").splitlines()))
        assert read(pasted).to_json() == read(path).to_json(), path.name


@settings(max_examples=300)
@given(ANY_ITEMS, st.sampled_from([None, "life", "mana", "fire"]))
def test_the_item_is_among_the_readings_of_a_plain_copy(drawn, quality):
    quality = quality if drawn.base.item_class in ("Ring", "Amulet") else None  # catalysts work on no others
    rolls = dict(drawn.rolls)
    values_by_line = collections.defaultdict(list)
    for modifier in drawn.sorted_modifiers:
        shown = iter(shown_values(modifier, rolls[modifier], quality))
        markers = "".join(f" ({mark})" for mark in sorted(drawn.marks_of(modifier)))
        for line in modifier.lines:
            values_by_line[line + markers].append([next(shown) for _ in range(line.count("#"))])
    lines = []
    for line, values in values_by_line.items():  # the game sums the values of equal lines
        lines += fill_in_numbers([line], (f"{sum(terms):g}" for terms in zip(*values, strict=True)))
    parsed = read(text_of(drawn, lines, quality))

    def has_rolled_values(affix):
        return all(ours in (None, roll) for ours, roll in zip(affix.values, rolls[affix.modifier], strict=True))

    assert any(
        {affix.modifier for affix in reading} == drawn.modifiers and all(map(has_rolled_values, reading))
        for reading in parsed.readings
    )
    assert parsed.unread == []


@given(
    st.lists(
        st.sampled_from(
            [
                "--------",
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
@pytest.mark.slow
def test_any_lines_give_an_item_or_a_message(lines):
    try:
        parsed = read(copied(*lines))
    except InputError as error:
        assert "item" in str(error)  # noqa: PT017
    else:
        assert json.loads(json.dumps(parsed.to_json()))["base"] == "Iron Ring"


def test_no_line_is_dropped():
    text = copied(
        "+70 to maximum Life",
        "+900 to Strength",
        "Sings at dawn",
        before=["Requires: Level 3"],
        after=["Rumour: cursed"],
    )
    parsed = read(f"look at this\n{text}")
    assert sorted(parsed.unread) == ["+900 to Strength", "Rumour: cursed", "Sings at dawn", "look at this"]
    assert (parsed.ignored, parsed.to_json()["open_suffixes"]) == (["Requires: Level 3"], None)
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
        (copied(title=["Dusk Knot", "Odd Shoes"], family="Boots"), "has no base 'Odd Shoes'"),
        (copied("+5 to Strength", "+5 to Dexterity", rarity="Magic", title=["Iron Ring of the Brute"]), "do not fit"),
        (copied(*["+5 to Strength"] * 300), "more than 200 lines"),
        (copied(*["9% increased Rarity of Items found"] * 25), "more than 24 lines"),
    ],
)
def test_what_is_no_craftable_ring_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("json_item", "message"),
    [
        ({"rarity": "rare"}, "needs its 'item_level'"),
        (item("unique"), "no craftable rarity"),
        (item("rare", "Strenght 1"), "Did you mean 'Strength'"),
        (item("rare", "Strength 9"), "from 1 to 8"),
        (item("rare", "Strength -"), "needs its 'tier'"),
        (item("rare", "Strength 1", "Strength 2"), "two modifiers that exclude each other"),
        (item("magic", "Strength 1", "Dexterity 2"), "too many suffixes"),
        (item("rare", "Strength 1 fractured", "Dexterity 1 fractured"), "at most one"),
        (item("rare", "Strength 1 30 31"), "a number for each of its ranges"),
        (item("rare", "IncreaseSocketedGemLevel 1", base="Amulet"), "needs its 'text'.*Melee Skills"),
        (item("rare", "Strength 1 fracturd"), "Did you mean 'fractured'"),
    ],
)
def test_an_impossible_json_item_is_refused(json_item, message):
    with pytest.raises(InputError, match=message):
        odds(json_item, "Vaal Orb")
