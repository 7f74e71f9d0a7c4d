"""The shaped rewards v1 to v4, which differ only in their constants. `RewardConstants` explains each term.

The reward is the sum of five channels: `general` for the item as a whole, `target` for the goal's modifiers, `omen`
for the use of omens, `cost` for prices, and `guardrail` for the penalties against known exploits.
"""

from playmill import kit
from playmill.games.poe2.classic.state import ClassicItemState, update_stats
from playmill.games.poe2.classic.tables import (
    CHAOS_FAMILY,
    ESSENCE_FAMILY,
    FIRST_RESISTANCE,
    NUM_TRACKED_GROUPS,
    OMEN_FAMILY,
    ClassicTables,
    ClassicUseRow,
)
from playmill.games.poe2.crafting.catalog import RARE
from playmill.games.poe2.env import rules
from playmill.games.poe2.env.effects import apply_use

CHANNEL_WEIGHTS = dict.fromkeys(["general", "target", "omen", "cost", "guardrail"], 1.0)

_SCORE_TOLERANCE = 1e-9  # a score is a sum over slots, whose rounding depends on their order


@kit.rule
def step(item: ClassicItemState, tables: ClassicTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Take a step of the default layout with a shaped reward. That layout consumes omens at once, so all are timely."""
    use = tables.uses[action.use]
    classic_use = tables.classic_uses[action.use]
    item.steps += 1
    item.spent += use.price
    reward.bill -= use.price
    apply_use(item, tables, action.use)
    add_step_reward(item, tables, classic_use, use.price, classic_use.num_omens, reward)
    outcome = rules.outcome(item, tables)
    if outcome == kit.SUCCESS:
        reward.general += tables.constants[0].success_bonus
    return outcome


@kit.rule
def add_step_reward(
    item: ClassicItemState,
    tables: ClassicTables,
    use: ClassicUseRow,
    price: float,
    num_timely_omens: int,
    reward: kit.Channels,
) -> None:
    """Add the reward for a use that has just been carried out, apart from the terms for the end of an episode."""
    constants = tables.constants[0]
    update_stats(item, tables)
    item.family_uses[use.family] += 1

    made_progress = _add_target_reward(item, tables, reward)
    reward.general += _general_reward(item, tables, use.family, made_progress)

    bonus_per_omen = constants.omen_use_bonus
    if made_progress:
        bonus_per_omen += constants.omen_progress_bonus
    reward.omen += use.num_omens * bonus_per_omen
    reward.omen += num_timely_omens * constants.timely_omen_bonus

    is_deterministic = use.family == ESSENCE_FAMILY or use.num_omens > 0
    if use.family != OMEN_FAMILY:  # activating an omen does not end a streak of deterministic uses
        item.deterministic_run = item.deterministic_run + 1 if is_deterministic else 0
    if is_deterministic and item.deterministic_run <= constants.deterministic_run:
        reward.general += constants.deterministic_bonus
        price *= constants.deterministic_discount
    ramp = 1 + constants.price_ramp * max(item.family_uses[use.family] - constants.price_ramp_after, 0.0)
    reward.cost -= constants.price_weight * price * ramp

    is_idle = not made_progress and abs(item.now.score - item.before.score) <= _SCORE_TOLERANCE
    reward.guardrail -= _guardrail_penalty(item, tables, use, is_idle)


@kit.rule
def _reward_for_change(change: float, bonus: float, penalty: float) -> float:
    """Return `bonus` per unit of a rise, or minus `penalty` per unit of a fall."""
    return change * (bonus if change > 0 else penalty)


@kit.rule
def _add_target_reward(item: ClassicItemState, tables: ClassicTables, reward: kit.Channels) -> bool:
    """Add the channel `target`, and return whether the step made progress by gaining or improving a resistance."""
    constants = tables.constants[0]
    before = item.before
    now = item.now
    reward.target += constants.score_weight * (now.score - before.score)

    gained = now.resistances - before.resistances
    reward.target += _reward_for_change(gained, constants.resistance_gain_bonus, constants.resistance_loss_penalty)
    for milestone in range(before.resistances, min(now.resistances, len(tables.milestone_bonuses))):
        reward.target += tables.milestone_bonuses[milestone]

    made_progress = gained > 0
    for group in range(FIRST_RESISTANCE, NUM_TRACKED_GROUPS):
        if before.tiers[group] and now.tiers[group]:
            tiers_gained = before.tiers[group] - now.tiers[group]
            reward.target += _reward_for_change(tiers_gained, constants.tier_gain_bonus, constants.tier_loss_penalty)
            if tiers_gained > 0:
                made_progress = True
    return made_progress


@kit.rule
def _general_reward(item: ClassicItemState, tables: ClassicTables, family: int, made_progress: bool) -> float:
    constants = tables.constants[0]
    before = item.before
    now = item.now
    total = _reward_for_change(now.count - before.count, constants.modifier_gain_bonus, constants.modifier_loss_penalty)
    total -= constants.step_penalty
    quality_change = now.quality - before.quality
    total += _reward_for_change(quality_change, constants.quality_gain_bonus, constants.quality_loss_penalty)

    slot_penalty = constants.imbalance_penalty * max(now.gap - before.gap, 0)
    if now.blocked and not before.blocked:
        slot_penalty += constants.blocked_penalty
    total -= slot_penalty

    if family == ESSENCE_FAMILY:
        essence_bonus = constants.essence_bonus
        if item.steps <= constants.early_steps:
            essence_bonus += constants.early_essence_bonus
        if made_progress:
            essence_bonus += constants.essence_progress_bonus
        total += essence_bonus
    return float(total)


@kit.rule
def _guardrail_penalty(item: ClassicItemState, tables: ClassicTables, use: ClassicUseRow, is_idle: bool) -> float:
    """Update the counters of idle steps, congestion and churn, and return the penalties as a positive number."""
    constants = tables.constants[0]
    before = item.before
    now = item.now

    if not is_idle or use.family < CHAOS_FAMILY:
        item.idle_run = 0
    elif use.family == item.idle_family:
        item.idle_run += 1
    else:
        item.idle_run = 1
    item.idle_family = use.family

    total = 0.0
    if is_idle:
        total += constants.idle_penalty
    else:
        item.has_advanced = True
    total += constants.repeat_penalty * max(item.idle_run - constants.repeats_allowed, 0.0)
    if now.rarity == RARE and before.rarity != RARE and not item.has_advanced:
        total += constants.early_rare_penalty

    if use.family == CHAOS_FAMILY:
        total += constants.chaos_spam_penalty * max(item.family_uses[CHAOS_FAMILY] - constants.chaos_allowed, 0.0)
        if use.num_omens == 0:
            total += constants.chaos_penalty

    filled_a_side = False
    for side in range(2):
        is_congested = now.full[side] and not use.ends_congestion
        item.steps_full[side] = item.steps_full[side] + 1 if is_congested else 0
        overtime = item.steps_full[side] - constants.congestion_grace
        if overtime > 0:
            total += constants.congestion_penalty * (1 + constants.congestion_growth * overtime)
        if now.full[side] and not before.full[side]:
            filled_a_side = True

    item.churn = item.churn + 1 if filled_a_side else max(item.churn - 1, 0)
    if item.churn >= constants.churn_limit:
        total += constants.churn_penalty * item.churn
    return float(total)
