"""Every constant of the rewards v1 to v4, as a setting. The values are those of github.com/Deltaidiots/poe_rl."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, get_args

from playmill import InputError
from playmill.kit.settings import check_ranges, flag_name

RewardVersion = Literal["cost", "v1", "v2", "v3", "v4"]

_MAX_MAGNITUDE = 1e9
_MAX_LIST_LENGTH = 20


def _versioned(cost: Any = 0.0, **changes: Any) -> Any:
    """Declare a constant by its value in the plain reward `cost`, and in each later version that changes it."""
    return dataclasses.field(default=None, metadata={"cost": cost, **changes})


@dataclass(frozen=True)
class RewardConstants:
    """The constants of the shaped rewards. One that is None takes its value from the reward's version.

    A penalty is a positive number, which is subtracted. A step makes progress if it gains or improves a resistance.
    A family is a kind of currency, such as all the Chaos Orbs or all the essences. A side is the item's prefixes or
    its suffixes.
    """

    success_bonus: float | None = _versioned(v1=20.0)
    """The bonus for reaching the goal."""
    stop_penalty: float | None = _versioned(v4=1.0)
    """The penalty for the action Stop."""
    blocked_penalty: float | None = _versioned(v4=4.0)
    """The penalty for filling the suffixes of a Rare item without the resistances that the goal needs."""
    step_penalty: float | None = _versioned(v4=0.008)
    """The penalty for each step."""
    modifier_gain_bonus: float | None = _versioned(v4=0.4)
    """The bonus for each modifier that the item gains."""
    modifier_loss_penalty: float | None = _versioned(v4=0.25)
    """The penalty for each modifier that the item loses."""
    tier_qualities: tuple[float, ...] | None = _versioned((1.0, 0.75, 0.5, 0.25))
    """The quality of a modifier of tier 1, 2 and so on. Worse tiers have the quality 0."""
    quality_gain_bonus: float | None = _versioned(v4=1.0)
    """The bonus per unit by which the modifiers' mean quality rises."""
    quality_loss_penalty: float | None = _versioned(v4=0.6)
    """The penalty per unit by which the modifiers' mean quality falls."""
    imbalance_penalty: float | None = _versioned(v4=0.1)
    """The penalty for each slot by which the gap between the numbers of prefixes and suffixes widens."""
    deterministic_bonus: float | None = _versioned(v3=0.4)
    """The bonus for a deterministic action, which means using an essence, or an orb with an omen."""
    deterministic_run: int | None = _versioned(2)
    """How many deterministic actions in a row get their bonus and their discount."""
    essence_bonus: float | None = _versioned(v4=0.8)
    """The bonus for using an essence."""
    early_essence_bonus: float | None = _versioned(v4=0.5)
    """The further bonus for using an essence within early-steps."""
    early_steps: int | None = _versioned(10)
    """How many of an episode's first steps count as early."""
    essence_progress_bonus: float | None = _versioned(v4=1.2)
    """The further bonus for an essence that makes progress, by gaining or improving a resistance."""

    score_weight: float | None = _versioned(v4=2.0)
    """The reward per unit of change in the item's score, which is the sum of three shares."""
    score_life_share: float | None = _versioned(0.5)
    """The share of the score for having what the goal needs besides resistances."""
    score_resistance_share: float | None = _versioned(0.25)
    """The share of the score for having the resistances that the goal needs."""
    score_quality_share: float | None = _versioned(0.25)
    """The share of the score for the resistances' summed quality."""
    score_full_quality: float | None = _versioned(3.0)
    """The summed quality of the resistances that earns all of score-quality-share."""
    resistance_gain_bonus: float | None = _versioned(v2=1.2)
    """The bonus for each resistance that the item gains, of any tier."""
    resistance_loss_penalty: float | None = _versioned(v2=0.35)
    """The penalty for each resistance that the item loses."""
    milestone_bonuses: tuple[float, ...] | None = _versioned((), v2=(0.5, 1.0, 2.0))
    """The bonuses for each time that the number of resistances reaches 1, 2 and so on."""
    tier_gain_bonus: float | None = _versioned(v2=0.85)
    """The bonus for each tier by which a resistance improves."""
    tier_loss_penalty: float | None = _versioned(v4=0.1)
    """The penalty for each tier by which a resistance worsens."""

    omen_use_bonus: float | None = _versioned(v4=0.5)
    """The bonus for each omen that is consumed."""
    omen_progress_bonus: float | None = _versioned(v4=0.6)
    """The further bonus for each omen that is consumed by a step that makes progress."""
    timely_omen_bonus: float | None = _versioned(v3=0.35)
    """The further bonus for each omen that is consumed within timely-steps."""
    timely_steps: int | None = _versioned(5)
    """For how many steps after its activation an omen counts as timely."""
    unused_omen_penalty: float | None = _versioned(v3=0.5)
    """The penalty at the end of an episode, which is multiplied by the share of its omens that were not consumed."""

    price_weight: float | None = _versioned(1.0, v1=0.01, v2=0.005)
    """The penalty per exalted orb spent."""
    deterministic_discount: float | None = _versioned(1.0, v3=0.6)
    """The factor on the price of an action that gets the deterministic bonus."""
    price_ramp: float | None = _versioned(v4=0.03)
    """The share by which a price grows with each use of its family of currency beyond price-ramp-after."""
    price_ramp_after: int | None = _versioned(4)
    """How many uses of one family of currency cost their plain price."""

    idle_penalty: float | None = _versioned(v4=0.01)
    """The penalty for an idle step, which neither makes progress nor changes the score."""
    repeat_penalty: float | None = _versioned(v3=0.04)
    """The penalty per idle step in a row with one family of currency, beyond repeats-allowed."""
    repeats_allowed: int | None = _versioned(2)
    """How many idle steps in a row are free of the repeat penalty."""
    early_rare_penalty: float | None = _versioned(v4=0.6)
    """The penalty for making the item Rare while every step so far has been idle."""
    chaos_penalty: float | None = _versioned(v4=0.02)
    """The penalty for a Chaos Orb without an omen."""
    chaos_spam_penalty: float | None = _versioned(v4=0.05)
    """The penalty for a Chaos Orb, which is multiplied by the number used beyond chaos-allowed."""
    chaos_allowed: int | None = _versioned(5)
    """How many Chaos Orbs are free of the spam penalty."""
    congestion_penalty: float | None = _versioned(v4=0.2)
    """The penalty per step once the prefixes or the suffixes have been full for more than congestion-grace steps."""
    congestion_growth: float | None = _versioned(0.02)
    """The share by which the congestion penalty grows with each further step."""
    congestion_grace: int | None = _versioned(40)
    """For how many steps the prefixes or the suffixes may stay full without the congestion penalty."""
    churn_penalty: float | None = _versioned(v4=0.15)
    """The penalty per unit of the churn count, which rises when the prefixes or suffixes fill up, and else falls."""
    churn_limit: int | None = _versioned(3)
    """The churn count from which the churn penalty applies."""


def resolve_constants(settings: RewardConstants, version: RewardVersion) -> dict[str, Any]:
    """Return the value of every constant: the one in `settings` if it is set, and otherwise that of `version`."""
    all_versions = get_args(RewardVersion)
    versions_so_far = all_versions[: all_versions.index(version) + 1]
    values = {}
    for field in dataclasses.fields(RewardConstants):
        value = getattr(settings, field.name)
        if value is None:
            history = [field.metadata[name] for name in versions_so_far if name in field.metadata]
            value = history[-1]
        elif not isinstance(value, tuple):
            is_count = field.type == int | None
            check_ranges(settings, [field.name], 0 if is_count else -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        elif len(value) > _MAX_LIST_LENGTH or max(map(abs, value), default=0) > _MAX_MAGNITUDE:
            raise InputError(
                f"{flag_name(field.name)} takes up to {_MAX_LIST_LENGTH} numbers, of size up to {_MAX_MAGNITUDE:g}."
            )
        values[field.name] = value
    check_ranges(settings, ["score_full_quality"], 0, above=True)
    return values


def sets_any_constant(settings: RewardConstants) -> bool:
    return any(getattr(settings, field.name) is not None for field in dataclasses.fields(RewardConstants))
