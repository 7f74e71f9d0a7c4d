"""The classic actions, and the tables that the classic rules read besides the usual ones."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, cast

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.poe2.crafting.catalog import Modifier
from playmill.games.poe2.crafting.goal import RESISTANCES
from playmill.games.poe2.crafting.uses import ESSENCE, ORB, START_OVER, Use
from playmill.games.poe2.env.tables import Crafting, ordered_modifiers
from playmill.games.poe2.task import Task
from playmill.kit.typing import Int64Array

STOP = "Stop"
OMENS = tuple(
    f"Omen of {kind}"
    for kind in (
        *(f"{way} Exaltation" for way in ("Sinistral", "Dextral", "Greater", "Homogenising")),
        *(f"{way} Annulment" for way in ("Sinistral", "Dextral", "Greater")),
        *(f"{way} {what}" for what in ("Crystallisation", "Erasure") for way in ("Sinistral", "Dextral")),
    )
)
OMEN_COUNT = len(OMENS)

LIFE_GROUPS = (
    "IncreasedLife",
    "LifeRegeneration",
    "LifeRegenerationRate",
    "LifeLeech",
    "LifeGainedFromEnemyDeath",
    "RecoverPercentMaxLifeOnKill",
)
RESISTANCE_GROUPS = (*RESISTANCES, *(f"{kind}AndChaosDamageResistance" for kind in ("Fire", "Cold", "Lightning")))
FIRST_RESISTANCE, WATCHED_GROUPS = len(LIFE_GROUPS), len(LIFE_GROUPS) + len(RESISTANCE_GROUPS)
TAGS = ("life", "resistance", "elemental", "fire", "cold", "lightning", "chaos", "attribute")
TAG_COUNT = len(TAGS)

# A use's family is the first of these words in its name. From CHAOS on, repeats are punished.
_FAMILIES = (
    "base",
    "Fracturing",
    "Vaal",
    "Transmutation",
    "Augmentation",
    "Alchemy",
    "Chaos",
    "Exalted",
    "Annul",
    "Regal",
)
CHAOS, ESSENCES, OMEN_STEPS, FAMILY_COUNT = _FAMILIES.index("Chaos"), *range(len(_FAMILIES), len(_FAMILIES) + 3)


class Traits(kit.Record):
    """Of a modifier."""

    watched: kit.i32  # its place among the life and resistance groups, or -1
    tier: kit.i32
    quality: kit.f64
    value: kit.f64  # its mean roll, as a share of the best in its group
    tags: Annotated[kit.Array[bool], TAG_COUNT]


class Manners(kit.Record):
    """Of a use."""

    family: kit.i32
    omens: kit.i32  # a bit for each of OMENS
    omen_count: kit.i32
    relieves: bool  # congestion
    action: kit.i32  # its currency in the classic layout, or -1


class Classic(Crafting):
    pay: kit.Array[kit.Channels]  # one row, with the constants that are single numbers
    milestones: NDArray[np.float64]
    traits: kit.Array[Traits]
    manners: kit.Array[Manners]  # by use, and last for switching an omen on
    about_resistances: NDArray[np.bool_]  # by clause
    item_level: int
    ends_when_blocked: bool
    max_steps: int

    prices: NDArray[np.float64]  # by action
    resolved: Int64Array  # [active omens, currency]: the use that they make
    omens_offered: NDArray[np.bool_]  # [active omens, omen]


def action_names(task: Task) -> list[str]:
    """The orbs, the essences, the omens and Stop."""
    return [*(use.label for use in task.uses if use.effect in (ORB, ESSENCE) and len(use.names) == 1), *OMENS, STOP]


def build_classic(
    task: Task, crafting: Crafting, constants: Mapping[str, Any], ends_when_blocked: bool, max_steps: int
) -> Classic:
    numbers = {name: value for name, value in constants.items() if not isinstance(value, tuple)}
    pay = np.array([tuple(numbers.values())], [(name, np.float64) for name in numbers]).view(np.recarray)
    actions = action_names(task)
    manners = kit.records(Manners, len(task.uses) + 1)
    for number, use in enumerate(task.uses):
        _describe_use(manners[number], use, actions)
    manners[len(task.uses)].family = OMEN_STEPS

    active = np.arange(2**OMEN_COUNT)
    resolved = np.zeros((len(active), actions.index(OMENS[0])), np.int64)
    for number, use in sorted(enumerate(task.uses), key=lambda each: len(each[1].names)):
        if (
            row := manners[number]
        ).action >= 0 and use.effect != START_OVER:  # the use with the most of the active omens comes last
            resolved[active & row.omens == row.omens, row.action] = number
    rivals = [_bits(omen, omen.replace("Sinistral", "Dextral"), omen.replace("Dextral", "Sinistral")) for omen in OMENS]
    return Classic(
        **{field.name: getattr(crafting, field.name) for field in dataclasses.fields(cast(Any, crafting))},
        pay=cast(kit.Array[kit.Channels], pay),
        milestones=np.array(constants["milestone_bonuses"], np.float64),
        traits=_traits(ordered_modifiers(task.catalog), constants["tier_qualities"]),
        manners=manners,
        about_resistances=np.array([set(clause.groups) <= set(RESISTANCE_GROUPS) for clause in task.goal]),
        item_level=task.item_level,
        ends_when_blocked=ends_when_blocked,
        max_steps=max_steps,
        prices=np.array([task.prices.get(name, 0.0) for name in actions]),
        resolved=resolved,
        omens_offered=(active[:, None] & rivals == 0) & [omen in task.prices for omen in OMENS],
    )


def _bits(*names: str) -> int:
    return sum(1 << place for place, omen in enumerate(OMENS) if omen in names)


def _describe_use(row: Manners, use: Use, actions: list[str]) -> None:
    currency = use.names[0]
    is_essence = use.effect == ESSENCE
    row.family = ESSENCES if is_essence else next(place for place, word in enumerate(_FAMILIES) if word in currency)
    row.omens, row.omen_count = _bits(*use.names), len(use.names) - 1
    relievers = ("base", "Transmutation", "Alchemy", "Annul")
    row.relieves = is_essence or currency == "Orb of Augmentation" or _FAMILIES[row.family] in relievers
    is_classic = set(use.names) <= set(actions)
    row.action = actions.index(STOP) if use.effect == START_OVER else actions.index(currency) if is_classic else -1


def _traits(modifiers: list[Modifier], qualities: tuple[float, ...]) -> kit.Array[Traits]:
    watched, rows = (*LIFE_GROUPS, *RESISTANCE_GROUPS), kit.records(Traits, len(modifiers))
    rolls = {modifier: sum(map(sum, modifier.ranges)) for modifier in modifiers}
    best: dict[str, float] = {}
    for modifier, roll in rolls.items():
        best[modifier.group] = max(best.get(modifier.group, 0.0), roll)
    for row, modifier in zip(rows, modifiers, strict=True):
        row.watched = watched.index(modifier.group) if modifier.group in watched else -1
        row.tier, row.quality = modifier.tier, qualities[modifier.tier - 1] if modifier.tier <= len(qualities) else 0.0
        row.value = rolls[modifier] / (best[modifier.group] or 1)
        for place, tag in enumerate(TAGS):
            row.tags[place] = tag in modifier.tags
    return rows
