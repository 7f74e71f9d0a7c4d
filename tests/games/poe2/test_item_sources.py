"""One ring as the game, the trade site and Path of Building give it, and rings with values of other patches."""

import pytest

from playmill import InputError
from playmill.games.poe2 import advise, read

HEAD = "Rarity: Rare / Woe Grip / Sapphire Ring / -- / Item Level: 80 / --"
IMPLICIT = "+24% to Cold Resistance"
MODS = "+77 to maximum Life / +32% to Fire Resistance / +14 to Dexterity"
TIERS = {"IncreasedLife": 3, "FireResistance": 3, "Dexterity": 6}
# The first lines as Path of Building writes them.
POB = "Rarity: RARE / Woe Grip / Sapphire Ring / Unique ID: 9f3 / Item Level: 80 / Quality: 0 / LevelReq: 48"


def text(lines):
    """Return the lines on lines of their own. The cases here join them with " / ", to stay short."""
    return lines.replace(" / ", "\n")


def tiers(parsed):
    (reading,) = parsed.readings
    return {affix.modifier.group: affix.tier for affix in reading}


@pytest.mark.parametrize(
    "lines",
    [
        f"{HEAD} / {IMPLICIT} / -- / {MODS}",
        f"{HEAD} / {IMPLICIT} / -- / {MODS} / -- / ~b/o 3 divine",
        f"{HEAD} / {IMPLICIT} (implicit) / {MODS}",
        f"``` / {HEAD} / {IMPLICIT} / -- / {MODS} / ```",
        f"{HEAD} / {IMPLICIT} / -- / +32% to Fire Resistance (fractured) / -- / +77 to maximum Life / +14 to Dexterity",
        f"{HEAD} / Ring / -- / Requires Level 48 / -- / {IMPLICIT} / -- / {MODS}",
        f"Rarity Rare / Woe Grip / Sapphire Ring / Ring / Item Level 80 / Requires Level 48 / {IMPLICIT} / {MODS}",
        f"{POB} / Implicits: 1 / {IMPLICIT} / {MODS}",
        f"{POB} / Crafted: true / Prefix: {{range:0.5}}IncreasedLife6 / Suffix: None / Implicits: 1 / "
        "{tags:cold}{range:0.4}+(20-30)% to Cold Resistance / {range:0.5}+(70-84) to maximum Life / "
        "{fractured}+32% to Fire Resistance / {custom}+14 to Dexterity",
    ],
)
def test_every_source_gives_the_same_ring(lines):
    parsed = read(text(lines))
    assert (parsed.implicits, tiers(parsed), parsed.unread) == ([IMPLICIT], TIERS, [])


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        (f"{HEAD} / Sockets: S / -- / +12% to Cold Resistance / -- / {IMPLICIT} / -- / {MODS}", "runes"),
        (f"{HEAD} / +12% to Cold Resistance / -- / {IMPLICIT} (implicit) / -- / {MODS} / -- / Corrupted", "enchants"),
        (f"{POB} / Implicits: 2 / {{enchant}}{{rune}}+12% to Cold Resistance / {IMPLICIT} / {MODS}", "runes"),
        (f"{POB} / Implicits: 2 / {{enchant}}+12% to Cold Resistance / {IMPLICIT} / {MODS} / Mirrored", "enchants"),
    ],
)
def test_runes_and_enchants_take_no_slot(lines, kind):
    parsed = read(text(lines))
    assert (getattr(parsed, kind), parsed.implicits, tiers(parsed)) == (["+12% to Cold Resistance"], [IMPLICIT], TIERS)


@pytest.mark.parametrize(
    ("lines", "tier"),
    [
        (f"{HEAD} / {IMPLICIT} / -- / +27% to Cold Resistance", 4),
        (f"{HEAD} / {IMPLICIT} / +27% to Cold Resistance", 4),
        (f"{HEAD} / {IMPLICIT} / -- / +27% to Cold Resistance / -- / +9 to Strength (desecrated)", 4),
        (f"{HEAD} / +38% to Cold Resistance / +9 to Strength", 2),
        (f"{HEAD} / {IMPLICIT} (explicit)", 5),
        (f"{POB} / Implicits: 0 / {IMPLICIT}", 5),
        (f"{HEAD} / Quality (Cold Modifiers) +20% / -- / {IMPLICIT} / -- / +36% to Cold Resistance", 4),
        (f"{POB} / Catalyst: Tul's / CatalystQuality: 20 / Implicits: 0 / +36% to Cold Resistance", 4),
        (f"{POB} / Catalyst: Tul's / CatalystQuality: 20 / Implicits: 0 / {{tags:cold}}+36% to Cold Resistance", 2),
    ],
)
def test_an_explicit_modifier_worded_like_the_implicit_keeps_its_tier(lines, tier):
    assert tiers(read(text(lines)))["ColdResistance"] == tier


@pytest.mark.parametrize(
    ("base", "implicits"),
    [
        ("Dusk Ring", "+1 Prefix Modifier allowed / -1 Suffix Modifier allowed"),
        ("Abyssal Signet", "Inflict Abyssal Wasting on Hit"),
        ("Two-Stone Ring", "+13% to Cold and Lightning Resistances"),
        ("Moonlit Ring", "+20 to Strength"),
    ],
)
def test_unmarked_implicits_of_other_bases(base, implicits):
    parsed = read(text(f"{HEAD} / {implicits} / -- / {MODS}").replace("Sapphire Ring", base))
    assert (parsed.implicits, tiers(parsed)) == (implicits.split(" / "), TIERS)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (f"{HEAD} / {IMPLICIT} / {MODS}", "may be the implicit, or an explicit"),
        (f"{HEAD} / +9 to Strength / -- / {MODS}", "may be an implicit, a rune or an enchant"),
        (f"{HEAD} / {IMPLICIT} / -- / +12 to Strength / -- / {MODS} / -- / Corrupted", "may be a rune or an enchant"),
        (f"{POB} / Implicits: 3 / {IMPLICIT}", "Paste all of it"),
        (f"{POB} / Catalyst: Odd / Implicits: 0", "catalyst 'Odd'"),
        (f"{HEAD} / -32% to Fire Resistance", "No ring modifier"),
        (f"{HEAD} / +400 to maximum Life / -- / Corrupted", "No ring modifier"),
    ],
)
def test_what_the_text_does_not_tell_is_refused(lines, message):
    with pytest.raises(InputError, match=message):
        advise(text(lines))


@pytest.mark.parametrize(
    ("line", "group", "tier"),
    [
        ("+140 to maximum Life", "IncreasedLife", 1),
        ("Leech 4.5% of Physical Attack Damage as Life", "LifeLeech", 2),
        ('{ Suffix Modifier "of Old" } / 24(22-25)% increased Rarity of Items found', "ItemFoundRarityIncrease", 1),
        (
            "+9 to Strength / +9 to Dexterity / +9 to Intelligence / 24% increased Rarity of Items found",
            "ItemFoundRarityIncreasePrefix",
            1,
        ),
    ],
)
def test_a_legacy_value_counts_as_the_nearest_tier_and_is_reported(line, group, tier):
    parsed = read(text(f"{HEAD} / {line}"))
    assert (tiers(parsed)[group], len(parsed.out_of_range), parsed.unread) == (tier, 1, [])


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ("+52% to Lightning Resistance / -- / Sanctified", "finished"),
        ("+33% to Lightning Resistance / 95% increased Rarity of Items found", "finished"),
        ("Adds 30 to 31 Fire damage to Attacks / -- / Sanctified", "corrupted"),
    ],
)
def test_advice_that_no_unmatched_line_could_change_is_given(more, status):
    assert advise(text(f"{HEAD} / {IMPLICIT} / -- / {MODS} / {more}"), base_price=None).status == status


BOW_MODS = "160% increased Physical Damage / 15% increased Attack Speed"


@pytest.mark.parametrize(
    ("lines", "implicits"),
    [
        (
            "Rarity Rare / Woe Song / Warmonger Bow / Bow / Quality +20% / Physical Damage 1,346-1,568 / "
            f"Critical Hit Chance 5.00% / Attacks per Second 1.38 / Item Level 80 / Requires Level 77 / {BOW_MODS}",
            [],
        ),
        (f"  Rarity: RARE /   Woe Song /   Warmonger Bow /   Item Level: 80 /   Implicits: 0 / {BOW_MODS}", []),
        (
            "Item Class: Belts / Rarity: Rare / Woe Strap / Heavy Belt / -- / Item Level: 80 / -- / "
            "26% increased Stun Threshold / Has 2 Charm Slots / -- / +112 to maximum Life / +39% to Fire Resistance",
            ["26% increased Stun Threshold", "Has 2 Charm Slots"],
        ),
        (
            "Rarity: Rare / Woe Coat / Tournament Mail / Armour: 1,204 / Item Level: 80 / +22% to Fire Resistance / "
            "+39% to Cold Resistance / +112 to maximum Life",
            ["+22% to Fire Resistance"],
        ),
        (
            "Item Class: Quivers / Rarity: Rare / Woe Flight / Volant Quiver / -- / Item Level: 80 / -- / "
            "25% increased Arrow Speed (implicit) / -- / +20 to Dexterity / 12% increased Attack Speed / -- / "
            "Can only be equipped if you are wielding a Bow.",
            ["25% increased Arrow Speed"],
        ),
    ],
)
def test_the_properties_and_implicits_of_other_classes_are_no_modifiers(lines, implicits):
    parsed = read(text(lines))
    assert (len(tiers(parsed)), parsed.implicits, parsed.unread) == (2, implicits, [])
