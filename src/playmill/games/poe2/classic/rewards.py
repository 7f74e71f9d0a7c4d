"""The rewards v1 to v4, which differ only in their constants. Each function pays one channel."""

from playmill import kit
from playmill.games.poe2.classic.state import ClassicState, take_stock
from playmill.games.poe2.classic.tables import (
    CHAOS,
    ESSENCES,
    FIRST_RESISTANCE,
    OMEN_STEPS,
    WATCHED_GROUPS,
    Classic,
    Manners,
)
from playmill.games.poe2.crafting.catalog import RARE
from playmill.games.poe2.env import rules

CHANNELS = dict.fromkeys(["general", "target", "omen", "cost", "guardrail"], 1.0)

_UNCHANGED = 1e-9  # a score is a sum, whose order can change


@kit.rule
def _signed(change: float, bonus: float, penalty: float) -> float:
    return change * (bonus if change > 0 else penalty)


@kit.rule
def _target(ring: ClassicState, tables: Classic, reward: kit.Channels) -> bool:
    """Also says whether there was progress: a resistance gained or improved."""
    before, now, pay = ring.before, ring.now, tables.pay[0]
    gained = now.resistances - before.resistances
    reward.target += pay.score_weight * (now.score - before.score)
    reward.target += _signed(gained, pay.resistance_gain_bonus, pay.resistance_loss_penalty)
    for reached in range(before.resistances, min(now.resistances, len(tables.milestones))):
        reward.target += tables.milestones[reached]
    progress = gained > 0
    for group in range(FIRST_RESISTANCE, WATCHED_GROUPS):
        if before.tiers[group] and now.tiers[group]:
            reward.target += _signed(before.tiers[group] - now.tiers[group], pay.tier_gain_bonus, pay.tier_loss_penalty)
            progress |= now.tiers[group] < before.tiers[group]
    return progress


@kit.rule
def _general(ring: ClassicState, tables: Classic, family: int, progress: bool) -> float:
    before, now, pay = ring.before, ring.now, tables.pay[0]
    total = _signed(now.count - before.count, pay.modifier_gain_bonus, pay.modifier_loss_penalty) - pay.step_penalty
    total += _signed(now.quality - before.quality, pay.quality_gain_bonus, pay.quality_loss_penalty)
    total -= pay.imbalance_penalty * max(now.gap - before.gap, 0) + pay.blocked_penalty * (now.blocked > before.blocked)
    if family == ESSENCES:
        is_early = ring.steps <= pay.early_steps
        total += pay.essence_bonus + pay.early_essence_bonus * is_early + pay.essence_progress_bonus * progress
    return total


@kit.rule
def _guardrail(ring: ClassicState, tables: Classic, manners: Manners, advanced: bool) -> float:
    """The penalties, as a positive number."""
    before, now, pay, family = ring.before, ring.now, tables.pay[0], manners.family
    ring.idle_run = 0 if advanced or family < CHAOS else ring.idle_run * (family == ring.idle_family) + 1
    ring.idle_family = family
    ring.has_advanced |= advanced
    total = pay.idle_penalty * (not advanced) + pay.repeat_penalty * max(ring.idle_run - pay.repeats_allowed, 0.0)
    total += pay.early_rare_penalty * (now.rarity == RARE and before.rarity != RARE and not ring.has_advanced)
    if family == CHAOS:
        total += pay.chaos_spam_penalty * max(ring.family_uses[CHAOS] - pay.chaos_allowed, 0.0)
        total += pay.chaos_penalty * (manners.omen_count == 0)
    filled = False
    for side in range(2):
        ring.steps_full[side] = ring.steps_full[side] + 1 if now.full[side] and not manners.relieves else 0
        overtime = ring.steps_full[side] - pay.congestion_grace
        total += pay.congestion_penalty * (1 + pay.congestion_growth * overtime) * (overtime > 0)
        filled |= now.full[side] > before.full[side]
    ring.churn = ring.churn + 1 if filled else max(ring.churn - 1, 0)
    return total + pay.churn_penalty * ring.churn * (ring.churn >= pay.churn_limit)


@kit.rule
def pay_for_step(
    ring: ClassicState, tables: Classic, manners: Manners, price: float, timely_omens: int, reward: kit.Channels
) -> None:
    """Call it once the step has changed the ring."""
    take_stock(ring, tables)
    pay = tables.pay[0]
    ring.family_uses[manners.family] += 1
    progress = _target(ring, tables, reward)
    reward.general += _general(ring, tables, manners.family, progress)
    reward.omen += manners.omen_count * (pay.omen_use_bonus + pay.omen_progress_bonus * progress)
    reward.omen += timely_omens * pay.timely_omen_bonus

    is_deterministic = manners.family == ESSENCES or manners.omen_count > 0
    if manners.family != OMEN_STEPS:
        ring.deterministic_run = ring.deterministic_run + 1 if is_deterministic else 0
    if is_deterministic and ring.deterministic_run <= pay.deterministic_run:
        reward.general += pay.deterministic_bonus
        price *= pay.deterministic_discount
    ramp = 1 + pay.price_ramp * max(ring.family_uses[manners.family] - pay.price_ramp_after, 0.0)
    reward.cost -= pay.price_weight * price * ramp

    advanced = progress or abs(ring.now.score - ring.before.score) > _UNCHANGED
    reward.guardrail -= _guardrail(ring, tables, manners, advanced)


@kit.rule
def step(ring: ClassicState, tables: Classic, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """These rewards on the default layout, where an omen is consumed at once and no episode ends early."""
    use, manners = tables.uses[action.use], tables.manners[action.use]
    ring.steps += 1
    ring.spent += use.price
    reward.bill -= use.price
    rules.apply(ring, tables, use)
    pay_for_step(ring, tables, manners, use.price, manners.omen_count, reward)
    outcome = rules.outcome(ring, tables)
    reward.general += tables.pay[0].success_bonus * (outcome == kit.SUCCESS)
    return outcome
