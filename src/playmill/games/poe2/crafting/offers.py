"""The exact distribution of the three offers from which a desecrated modifier is chosen.

One, two or three offers are exclusive modifiers, drawn evenly. The rest are drawn by weight from the orbs' pool. No two
share a group, with each other or with the item. These rules are unpublished, so all odds of desecration are estimates.
"""

from typing import NamedTuple

import numpy as np

from playmill.games.poe2.crafting.catalog import Catalog
from playmill.games.poe2.crafting.modifier import Modifier
from playmill.kit.typing import BoolArray, Float64Array

NUM_OFFERS = 3
EXCLUSIVE_COUNT_PROBS = (0.80, 0.15, 0.05)  # of one, two and three exclusive offers; Craft of Exile's estimates


class Offers(NamedTuple):
    """The candidates for one reveal, and how likely each three of them are to be offered."""

    candidates: list[list[Modifier]]  # one exclusive modifier, or the tiers of one group, among which weight decides
    probs: Float64Array  # (candidates,) * 3. Where too few are left, an earlier offer is repeated.


def offer_distribution(
    catalog: Catalog,
    item_level: int,
    side: int,
    min_modifier_level: int,
    lord: str,
    blocked_groups: frozenset[str],
    barred_elements: frozenset[str],
) -> Offers:
    """Return the offers on one side of an item that has `blocked_groups`, and that bars `barred_elements`."""
    exclusives = [[modifier] for modifier in catalog.exclusives_on(side, item_level)]
    ordinary = [
        [tier for tier in tiers if tier.side == side and tier.element not in barred_elements]
        for tiers in catalog.pool(item_level, min_modifier_level).values()
    ]
    candidates = [tiers for tiers in exclusives + ordinary if tiers and not tiers[0].blocked_groups & blocked_groups]
    firsts = [tiers[0] for tiers in candidates]
    weights = np.array([sum(tier.weight for tier in tiers) for tiers in candidates], np.float64)
    is_exclusive = np.array([first.is_exclusive for first in firsts], np.float64)
    is_promised = is_exclusive * np.array([bool(lord) and first.belongs_to(lord) for first in firsts])

    # What is left for the first offer, for the second given the first, and for the third given both.
    left_after_one = np.array([[a.blocked_groups.isdisjoint(b.blocked_groups) for b in firsts] for a in firsts])
    left_after_two = left_after_one[:, None, :] & left_after_one[None, :, :]
    everything = np.ones(len(firsts), np.bool_)
    repeat_first = np.eye(len(firsts))

    first = _draw(everything, [is_promised, is_exclusive, weights])
    second_exclusive = _draw(left_after_one, [is_exclusive, weights], repeat_first)
    second_ordinary = _draw(left_after_one, [weights], repeat_first)
    third_exclusive = _draw(left_after_two, [is_exclusive, weights], repeat_first[:, None, :])
    third_ordinary = _draw(left_after_two, [weights], repeat_first[:, None, :])

    one, two, three = EXCLUSIVE_COUNT_PROBS
    later = (one * second_ordinary + two * second_exclusive)[:, :, None] * third_ordinary
    later += three * second_exclusive[:, :, None] * third_exclusive
    return Offers(candidates, first[:, None, None] * later)


def _draw(is_left: BoolArray, preferences: list[Float64Array], fallback: Float64Array | float = 0.0) -> Float64Array:
    """Return the probabilities of one draw along the last axis, by the first weights under which anything is left."""
    probs = np.broadcast_to(fallback, is_left.shape).astype(np.float64)
    for weights in reversed(preferences):
        left = is_left * weights
        totals = left.sum(axis=-1, keepdims=True)
        np.divide(left, totals, out=probs, where=totals > 0)
    return probs
