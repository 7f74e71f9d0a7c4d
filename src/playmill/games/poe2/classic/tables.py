"""The classic actions, and the tables that the classic layout and the shaped rewards need besides the usual ones.

The classic actions are the currencies, then the omens, then Stop. The active omens are a bitset over `OMENS`.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, cast

import numpy as np

from playmill import kit
from playmill.games.poe2.crafting.goal import RESISTANCES, Clause
from playmill.games.poe2.crafting.modifier import Modifier
from playmill.games.poe2.crafting.uses import ESSENCE, ORB, START_OVER, Use
from playmill.games.poe2.env.tables import CraftingTables, groups_of, ordered_modifiers
from playmill.games.poe2.task import Task
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

STOP = "Stop"
OMENS = (
    "Omen of Sinistral Exaltation",
    "Omen of Dextral Exaltation",
    "Omen of Greater Exaltation",
    "Omen of Homogenising Exaltation",
    "Omen of Sinistral Annulment",
    "Omen of Dextral Annulment",
    "Omen of Greater Annulment",
    "Omen of Sinistral Crystallisation",
    "Omen of Dextral Crystallisation",
    "Omen of Sinistral Erasure",
    "Omen of Dextral Erasure",
)
NUM_OMENS = len(OMENS)

# The observation and the rewards track these groups: first those of life, and then the resistances.
_LIFE_GROUPS = (
    "IncreasedLife",
    "LifeRegeneration",
    "LifeRegenerationRate",
    "LifeLeech",
    "LifeGainedFromEnemyDeath",
    "RecoverPercentMaxLifeOnKill",
)
_RESISTANCE_GROUPS = (
    *RESISTANCES,
    "FireAndChaosDamageResistance",
    "ColdAndChaosDamageResistance",
    "LightningAndChaosDamageResistance",
)
_TRACKED_GROUPS = _LIFE_GROUPS + _RESISTANCE_GROUPS
NUM_TRACKED_GROUPS = len(_TRACKED_GROUPS)
FIRST_RESISTANCE = len(_LIFE_GROUPS)

_TAGS = ("life", "resistance", "elemental", "fire", "cold", "lightning", "chaos", "attribute")
NUM_TAGS = len(_TAGS)

# The rewards count uses by family. A currency's family is the index of the first of these words that is in its name.
# Essences and the activation of an omen have the next two indices. Repeats are penalised from CHAOS_FAMILY on.
_FAMILY_WORDS = (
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
CHAOS_FAMILY = _FAMILY_WORDS.index("Chaos")
ESSENCE_FAMILY = len(_FAMILY_WORDS)
OMEN_FAMILY = ESSENCE_FAMILY + 1
NUM_FAMILIES = OMEN_FAMILY + 1

# A side is congested while it stays full. These families reset that count, as do essences and the plain Augmentation.
_CONGESTION_ENDING_WORDS = ("base", "Transmutation", "Alchemy", "Annul")


class ClassicModifierRow(kit.Record):
    """What the classic observation and the shaped rewards need to know about one modifier."""

    tracked_group: kit.i32  # its index among the tracked groups, or -1
    tier: kit.i32
    quality: kit.f64  # from the constant `tier_qualities`
    relative_roll: kit.f64  # its mean roll, as a share of the best in its group
    tags: Annotated[kit.Array[bool], NUM_TAGS]


class ClassicUseRow(kit.Record):
    """What the classic layout and the shaped rewards need to know about one use."""

    family: kit.i32
    omens: kit.i32  # the bitset of the omens that the use consumes
    num_omens: kit.i32
    ends_congestion: bool
    action: kit.i32  # the classic action of its currency, or -1 if the classic layout lacks the use


class ClassicTables(CraftingTables):
    """A task and the constants of a shaped reward, as arrays."""

    constants: kit.Array[kit.Channels]  # one record, with each of the `RewardConstants` that is a single number
    milestone_bonuses: Float64Array
    classic_modifiers: kit.Array[ClassicModifierRow]  # by modifier
    classic_uses: kit.Array[ClassicUseRow]  # by use, with one more row for the activation of any omen
    is_resistance_clause: BoolArray  # (clauses,)
    item_level: int
    ends_when_blocked: bool
    max_steps: int

    action_prices: Float64Array  # (actions,)
    use_by_currency: Int64Array  # (bitsets of active omens, currencies): the use that they make together
    can_activate_omen: BoolArray  # (bitsets of active omens, omens)


def classic_action_names(task: Task) -> list[str]:
    return [*_currency_names(task), *OMENS, STOP]


def build_classic_tables(
    task: Task, tables: CraftingTables, constants: Mapping[str, Any], ends_when_blocked: bool, max_steps: int
) -> ClassicTables:
    """Return `tables`, extended by the classic ones. `constants` comes from `resolve_constants`."""
    scalars = {name: value for name, value in constants.items() if not isinstance(value, tuple)}
    scalar_record = np.array([tuple(scalars.values())], np.dtype([(name, np.float64) for name in scalars]))
    actions = classic_action_names(task)
    classic_uses = _use_rows(task, actions)
    return ClassicTables(
        **{field.name: getattr(tables, field.name) for field in dataclasses.fields(cast(Any, tables))},
        constants=cast(kit.Array[kit.Channels], scalar_record.view(np.recarray)),
        milestone_bonuses=np.array(constants["milestone_bonuses"], np.float64),
        classic_modifiers=_modifier_rows(ordered_modifiers(task.catalog), constants["tier_qualities"]),
        classic_uses=classic_uses,
        is_resistance_clause=np.array([_is_about_resistances(clause, task) for clause in task.goal]),
        item_level=task.item_level,
        ends_when_blocked=ends_when_blocked,
        max_steps=max_steps,
        action_prices=np.array([task.prices.get(name, 0.0) for name in actions]),
        use_by_currency=_use_by_currency(task, classic_uses),
        can_activate_omen=_can_activate_omen(task),
    )


def _is_about_resistances(clause: Clause, task: Task) -> bool:
    groups = groups_of(clause, task.catalog)
    return bool(groups) and set(groups) <= set(_RESISTANCE_GROUPS)


def _currency_names(task: Task) -> list[str]:
    return [use.label for use in task.uses if use.effect in (ORB, ESSENCE) and len(use.names) == 1]


def _omen_bits(names: Iterable[str]) -> int:
    return sum(1 << OMENS.index(name) for name in set(names) if name in OMENS)


def _use_by_currency(task: Task, classic_uses: kit.Array[ClassicUseRow]) -> Int64Array:
    active_omens = np.arange(2**NUM_OMENS)
    table = np.zeros((len(active_omens), len(_currency_names(task))), np.int64)
    # Uses with more omens are written later, so each entry ends as the use that consumes the most of the active omens.
    for index, use in sorted(enumerate(task.uses), key=lambda pair: len(pair[1].names)):
        row = classic_uses[index]
        if row.action >= 0 and use.effect != START_OVER:
            table[(active_omens & row.omens) == row.omens, row.action] = index
    return table


def _can_activate_omen(task: Task) -> BoolArray:
    """Return the table of the omens that have a price, and are neither active nor the opposite of an active one."""
    active_omens = np.arange(2**NUM_OMENS)
    conflicts = [
        _omen_bits([omen.replace("Sinistral", "Dextral"), omen.replace("Dextral", "Sinistral")]) for omen in OMENS
    ]
    has_price = np.array([omen in task.prices for omen in OMENS])
    allowed: BoolArray = ((active_omens[:, None] & conflicts) == 0) & has_price
    return allowed


def _use_rows(task: Task, actions: list[str]) -> kit.Array[ClassicUseRow]:
    rows = kit.records(ClassicUseRow, len(task.uses) + 1)
    for index, use in enumerate(task.uses):
        row = rows[index]
        currency, *omens = use.names
        if use.effect == ESSENCE:
            row.family = ESSENCE_FAMILY
            row.ends_congestion = True
        else:
            word = next(word for word in _FAMILY_WORDS if word in currency)
            row.family = _FAMILY_WORDS.index(word)
            row.ends_congestion = word in _CONGESTION_ENDING_WORDS or currency == "Orb of Augmentation"
        row.omens = _omen_bits(omens)
        row.num_omens = len(omens)
        row.action = _classic_action(use, actions)
    rows[len(task.uses)].family = OMEN_FAMILY
    return rows


def _classic_action(use: Use, actions: list[str]) -> int:
    if use.effect == START_OVER:
        return actions.index(STOP)
    return actions.index(use.names[0]) if set(use.names) <= set(actions) else -1


def _modifier_rows(modifiers: list[Modifier], tier_qualities: tuple[float, ...]) -> kit.Array[ClassicModifierRow]:
    # The sum of the ranges' ends is proportional to the mean roll.
    rolls = {modifier: sum(map(sum, modifier.ranges)) for modifier in modifiers}
    best_rolls: dict[str, float] = {}
    for modifier, roll in rolls.items():
        if not modifier.is_exclusive:
            best_rolls[modifier.group] = max(best_rolls.get(modifier.group, 0.0), roll)

    rows = kit.records(ClassicModifierRow, len(modifiers))
    for row, modifier in zip(rows, modifiers, strict=True):
        row.tracked_group = _TRACKED_GROUPS.index(modifier.group) if modifier.group in _TRACKED_GROUPS else -1
        row.tier = modifier.tier
        row.quality = tier_qualities[modifier.tier - 1] if modifier.tier <= len(tier_qualities) else 0.0
        row.relative_roll = rolls[modifier] / (best_rolls.get(modifier.group) or 1)
        for index, tag in enumerate(_TAGS):
            row.tags[index] = tag in modifier.tags
    return rows
