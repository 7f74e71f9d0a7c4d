"""What the classic rewards remember besides the ring, and how they size a ring up."""

from typing import Annotated

from playmill import kit
from playmill.games.poe2.classic.tables import FAMILY_COUNT, FIRST_RESISTANCE, OMEN_COUNT, WATCHED_GROUPS, Classic
from playmill.games.poe2.crafting.catalog import PREFIX, RARE, SUFFIX
from playmill.games.poe2.env import rules


class Standing(kit.Record):
    rarity: kit.i32
    count: kit.i32
    gap: kit.i32  # between the numbers of prefixes and suffixes
    resistances: kit.i32
    tiers: Annotated[kit.Array[kit.i16], WATCHED_GROUPS]  # 0 where the group is absent
    full: Annotated[kit.Array[bool], 2]  # by side
    blocked: bool
    quality: kit.f64  # the mean over all modifiers
    score: kit.f64


class ClassicState(rules.State):
    before: Standing
    now: Standing
    steps: kit.i32
    omens: kit.i32  # a bit for each that is switched on
    omens_waiting: kit.i32
    omens_bought: kit.i32
    omen_steps: Annotated[kit.Array[kit.i32], OMEN_COUNT]  # when each was switched on
    family_uses: Annotated[kit.Array[kit.i32], FAMILY_COUNT]
    idle_family: kit.i32
    idle_run: kit.i32
    deterministic_run: kit.i32
    has_advanced: bool
    steps_full: Annotated[kit.Array[kit.i32], 2]
    churn: kit.i32


@kit.rule
def goal_share(ring: ClassicState, tables: Classic, of_resistances: bool) -> float:
    """How much the ring has of the goal's resistances, or of the rest of it: by default, life."""
    found = needed = 0
    for clause in range(len(tables.needed)):
        if tables.about_resistances[clause] == of_resistances:
            found += rules.progress(ring, tables, clause)
            needed += tables.needed[clause]
    return found / needed if needed else 1.0


@kit.rule
def take_stock(ring: ClassicState, tables: Classic) -> None:
    kit.copy(ring.before, ring.now)
    now, pay = ring.now, tables.pay[0]
    now.rarity, now.count, now.gap = ring.rarity, ring.count, abs(ring.held[PREFIX] - ring.held[SUFFIX])
    now.resistances, now.quality, resistance_quality = 0, 0.0, 0.0
    now.tiers[:] = 0
    for slot in range(ring.count):
        traits = tables.traits[ring.modifiers[slot]]
        now.quality += traits.quality / ring.count
        if traits.watched >= 0:
            now.tiers[traits.watched] = traits.tier
        if traits.watched >= FIRST_RESISTANCE:
            now.resistances += 1
            resistance_quality += traits.quality
    for side in range(2):
        now.full[side] = ring.held[side] > 0 and rules.room(ring, tables, side) == 0
    resistances = goal_share(ring, tables, True)
    now.blocked = ring.rarity == RARE and now.full[SUFFIX] != 0 and resistances < 1
    now.score = (
        pay.score_life_share * goal_share(ring, tables, False)
        + pay.score_resistance_share * resistances
        + pay.score_quality_share * min(resistance_quality / pay.score_full_quality, 1.0)
    )


@kit.rule
def reset(ring: ClassicState, tables: Classic) -> None:
    take_stock(ring, tables)
