"""Every constant of the rewards v1 to v4, as a setting. The figures are those of github.com/Deltaidiots/poe_rl."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from playmill import InputError
from playmill.kit.settings import check_ranges, flag_name

Reward = Literal["cost", "v1", "v2", "v3", "v4"]

_LARGEST = 1e9
_LONGEST = 20


def _since(unset: Any = 0.0, **values: Any) -> Any:
    """A version keeps the value of the one before it. `unset` holds until the first, and for `cost`."""
    return dataclasses.field(default=None, metadata={"unset": unset, **values})


@dataclass(frozen=True)
class Constants:
    """None takes the value from the reward's version. A penalty is a positive number, which is taken off."""

    success_bonus: float | None = _since(v1=20.0)
    """For reaching the goal."""
    stop_penalty: float | None = _since(v4=1.0)
    """For Stop."""
    blocked_penalty: float | None = _since(v4=4.0)
    """For filling the suffixes of a Rare ring without the resistances that the goal needs."""
    step_penalty: float | None = _since(v4=0.008)
    """For each step."""
    modifier_gain_bonus: float | None = _since(v4=0.4)
    """For each modifier more."""
    modifier_loss_penalty: float | None = _since(v4=0.25)
    """For each modifier fewer."""
    tier_qualities: tuple[float, ...] | None = _since((1.0, 0.75, 0.5, 0.25))
    """The quality of tier 1, 2 and so on. Worse tiers have none."""
    quality_gain_bonus: float | None = _since(v4=1.0)
    """Times a rise in the modifiers' mean quality."""
    quality_loss_penalty: float | None = _since(v4=0.6)
    """Times a fall in it."""
    imbalance_penalty: float | None = _since(v4=0.1)
    """For each slot by which the gap between the numbers of prefixes and suffixes widens."""
    deterministic_bonus: float | None = _since(v3=0.4)
    """For an essence, or an orb with its omen."""
    deterministic_run: int | None = _since(2)
    """How many such uses running get the bonus and the discount."""
    essence_bonus: float | None = _since(v4=0.8)
    """For an essence."""
    early_essence_bonus: float | None = _since(v4=0.5)
    """For an essence within the early steps."""
    early_steps: int | None = _since(10)
    """How many steps are early."""
    essence_progress_bonus: float | None = _since(v4=1.2)
    """For an essence that makes progress: a resistance gained or improved."""

    score_weight: float | None = _since(v4=2.0)
    """Times the change in the score, which is made of the next three."""
    score_life_share: float | None = _since(0.5)
    """For having what the goal needs besides resistances."""
    score_resistance_share: float | None = _since(0.25)
    """For having the resistances that it needs."""
    score_quality_share: float | None = _since(0.25)
    """For the resistances' summed quality, up to score-full-quality."""
    score_full_quality: float | None = _since(3.0)
    """The summed quality that earns the whole share."""
    resistance_gain_bonus: float | None = _since(v2=1.2)
    """For each resistance more, of any tier."""
    resistance_loss_penalty: float | None = _since(v2=0.35)
    """For each resistance fewer."""
    milestone_bonuses: tuple[float, ...] | None = _since((), v2=(0.5, 1.0, 2.0))
    """Each time that the number of resistances reaches 1, 2 and so on."""
    tier_gain_bonus: float | None = _since(v2=0.85)
    """For each tier by which a resistance improves."""
    tier_loss_penalty: float | None = _since(v4=0.1)
    """For each tier by which one worsens."""

    omen_use_bonus: float | None = _since(v4=0.5)
    """For each omen consumed."""
    omen_progress_bonus: float | None = _since(v4=0.6)
    """For each one consumed with progress."""
    timely_omen_bonus: float | None = _since(v3=0.35)
    """For each one consumed within timely-steps."""
    timely_steps: int | None = _since(5)
    """How soon after it was switched on."""
    unused_omen_penalty: float | None = _since(v3=0.5)
    """At the end, times the share of the omens that were not consumed."""

    price_weight: float | None = _since(1.0, v1=0.01, v2=0.005)
    """Times the price, as a penalty."""
    deterministic_discount: float | None = _since(1.0, v3=0.6)
    """Times the price of a use that gets the deterministic bonus."""
    price_ramp: float | None = _since(v4=0.03)
    """The share by which a price grows with each use of its family past price-ramp-after."""
    price_ramp_after: int | None = _since(4)
    """How many uses of a family cost their plain price."""

    idle_penalty: float | None = _since(v4=0.01)
    """For a step without progress or a change in the score."""
    repeat_penalty: float | None = _since(v3=0.04)
    """Times the number of such steps running in one family, past repeats-allowed."""
    repeats_allowed: int | None = _since(2)
    """How many such steps are no repeat."""
    early_rare_penalty: float | None = _since(v4=0.6)
    """For becoming Rare before any progress or change in the score."""
    chaos_penalty: float | None = _since(v4=0.02)
    """For a Chaos Orb without an omen."""
    chaos_spam_penalty: float | None = _since(v4=0.05)
    """Times the number of Chaos Orbs past chaos-allowed."""
    chaos_allowed: int | None = _since(5)
    """How many Chaos Orbs are no spam."""
    congestion_penalty: float | None = _since(v4=0.2)
    """For each step that a side has stayed full past congestion-grace."""
    congestion_growth: float | None = _since(0.02)
    """The share by which that grows with each such step."""
    congestion_grace: int | None = _since(40)
    """How long a side may stay full."""
    churn_penalty: float | None = _since(v4=0.15)
    """Times the churn count, which rises when a side fills and else falls, once it reaches churn-limit."""
    churn_limit: int | None = _since(3)
    """The churn count from which that is paid."""


def constants_of(settings: Constants, reward: Reward) -> dict[str, Any]:
    """The value of every constant."""
    values = {}
    for field in dataclasses.fields(Constants):
        versions = [name for name in field.metadata if name == "unset" or (reward != "cost" and name <= reward)]
        given = getattr(settings, field.name)
        values[field.name] = field.metadata[versions[-1]] if given is None else given
        if not isinstance(given, tuple):
            check_ranges(settings, [field.name], -_LARGEST if "float" in str(field.type) else 0, _LARGEST)
        elif len(given) > _LONGEST or max(map(abs, given), default=0) > _LARGEST:
            raise InputError(f"{flag_name(field.name)} takes up to {_LONGEST} numbers, of size up to {_LARGEST:g}.")
    check_ranges(settings, ["score_full_quality"], 0, above=True)
    return values


def is_untouched(settings: Constants) -> bool:
    return all(getattr(settings, field.name) is None for field in dataclasses.fields(Constants))
