"""Reading rings from the game's text and from JSON."""

import collections
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playmill import InputError
from playmill.games.poe2 import advise, odds, read
from playmill.games.poe2.crafting.catalog import RARE, RARITY_NAMES, SIDE_NAMES
from playmill.games.poe2.crafting.ring import MARKS
from support.rings import copied, item, rings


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


@pytest.mark.parametrize(
    ("encoding", "mods"), [*((name, None) for name in ENCODINGS), ("as it is", "poec_data.json.gz")]
)
def test_the_oracles_texts_are_read_as_expected(oracles, tmp_path, encoding, mods):
    folder = oracles / "poe2" / "items"
    for name, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        path = tmp_path / name
        path.write_bytes(ENCODINGS[encoding]((folder / name).read_bytes().decode()))
        if "refuse" in expected:
            with pytest.raises(InputError, match=expected["refuse"]):
                read(path)
            continue
        parsed = read(path, mods=mods and str(folder.parent / mods)).to_json()
        assert {key: unordered(parsed[key]) for key in parsed.keys() - {"ignored"}} == {
            "unread": [],
            **{key: unordered(expected[key]) for key in expected.keys() - {"tests"}},
        }


@st.composite
def rolled_rings(draw):
    """Draw a ring, and the rolled values of modifier of its modifiers."""
    ring = draw(rings(item_levels=[30, 65, 82], marks=MARKS))

    def roll(low, high):
        units = 1 if low % 1 == high % 1 == 0 else 10
        return draw(st.integers(round(low * units), round(high * units))) / units

    modifiers = sorted(ring.modifiers, key=lambda modifier: modifier.group)
    return ring, {modifier: [roll(*span) for span in modifier.ranges] for modifier in modifiers}


def fill_in_numbers(lines, numbers):
    numbers = iter(numbers)
    return [re.sub("#", lambda _: next(numbers), line) for line in lines]


def marks_on(ring, modifier):
    return [mark for mark in MARKS if getattr(ring, mark) is modifier]


def shown_values(modifier, values, quality):
    """Return the values as a plain copy shows them: raised by quality, and rounded down."""
    if all(low % 1 == high % 1 == 0 for low, high in modifier.ranges):
        steps = 1
    else:
        steps = 100 if "Leech" in modifier.group else 10
    percent = 120 if quality in modifier.tags else 100
    return [round(value * steps) * percent // 100 / steps for value in values]


def text_of(ring, lines, quality):
    """Return the whole text of a ring that has these lines of modifiers, and 20% quality of one type or none."""
    if ring.rarity == RARE:
        title = ["Dusk Knot", "Iron Ring"]
    else:
        names = {SIDE_NAMES[modifier.side]: modifier.affix_name for modifier in ring.modifiers}
        title = [f"{names.get('prefix', '')} Iron Ring {names.get('suffix', '')}"]
    before = [f"Quality ({quality.title()} Modifiers): +20% (augmented)"] if quality else []
    return copied(*lines, rarity=RARITY_NAMES[ring.rarity], title=title, level=ring.item_level, before=before)


@given(rolled_rings(), st.sampled_from([None, "life", "mana", "fire"]))
def test_an_advanced_copy_gives_back_the_ring(rolled, quality):
    ring, rolls = rolled
    lines = []
    for modifier, values in rolls.items():
        kind = " ".join([*marks_on(ring, modifier), SIDE_NAMES[modifier.side]]).title()
        numbers = [
            f"{value:g}" if low == high else f"{value:g}({low:g}-{high:g})"
            for value, (low, high) in zip(values, modifier.ranges, strict=True)
        ]
        lines += [
            f'{{ {kind} Modifier "{modifier.affix_name}" (Tier: 99) — Tag }}',
            *fill_in_numbers(modifier.lines, numbers),
        ]
    parsed = read(text_of(ring, lines, quality))
    (reading,) = parsed.readings
    assert {affix.modifier: (list(affix.values), sorted(affix.marks)) for affix in reading} == {
        modifier: (values, sorted(marks_on(ring, modifier))) for modifier, values in rolls.items()
    }
    assert parsed.unread == []


@given(rolled_rings(), st.sampled_from([None, "life", "mana", "fire"]))
def test_the_ring_is_among_the_readings_of_a_plain_copy(rolled, quality):
    ring, rolls = rolled
    values_by_line = collections.defaultdict(list)
    for modifier, values in rolls.items():
        shown = iter(shown_values(modifier, values, quality))
        markers = "".join(f" ({mark})" for mark in marks_on(ring, modifier))
        for line in modifier.lines:
            values_by_line[line + markers].append([next(shown) for _ in range(line.count("#"))])
    lines = []
    for line, values in values_by_line.items():  # the game sums the values of equal lines
        lines += fill_in_numbers([line], (f"{sum(terms):g}" for terms in zip(*values, strict=True)))
    parsed = read(text_of(ring, lines, quality))

    def has_rolled_values(affix):
        return all(ours in (None, roll) for ours, roll in zip(affix.values, rolls[affix.modifier], strict=True))

    assert any(
        {affix.modifier for affix in reading} == ring.modifiers and all(map(has_rolled_values, reading))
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
        (copied().replace("Rings", "Amulets"), "not a ring"),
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
        (item("rare", "Strength 1", "Strength 2"), "two modifiers of the group"),
        (item("magic", "Strength 1", "Dexterity 2"), "too many suffixes"),
        (item("rare", "Strength 1 fractured", "Dexterity 1 fractured"), "at most one"),
        (item("rare", "Strength 1 fracturd"), "Did you mean 'fractured'"),
    ],
)
def test_an_impossible_json_item_is_refused(json_item, message):
    with pytest.raises(InputError, match=message):
        odds(json_item, "Vaal Orb")
