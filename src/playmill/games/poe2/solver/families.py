"""Joins modifier groups into families. A state records how many groups of each family are taken, but not which.

Groups with equal weights form a family without loss. At a lower resolution, so do groups with similar weights.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from playmill.games.poe2.solver.problem import Resolution
from playmill.kit.typing import Float64Array


class GroupProfile(NamedTuple):
    """What decides which other groups a group can be joined with."""

    role: Hashable  # groups of different roles, such as different sides or uses to the goal, are never joined
    is_wanted: bool
    weights: frozenset[tuple[Hashable, float]]  # of each outcome in each pool
    mean_weight: float  # of the whole group, over the pools


def find_families(profiles: Mapping[str, GroupProfile], resolution: Resolution) -> list[list[str]]:
    """Return the groups of each family."""
    by_role: dict[Hashable, dict[Hashable, list[str]]] = defaultdict(lambda: defaultdict(list))
    for group, profile in profiles.items():
        by_role[profile.role][profile.weights].append(group)

    families = []
    for equal_groups in by_role.values():
        clusters = sorted(equal_groups.values(), key=lambda groups: profiles[groups[0]].mean_weight)
        limit = resolution.wanted_families if profiles[clusters[0][0]].is_wanted else resolution.junk_families
        while limit is not None and len(clusters) > limit:
            costs = [_joining_cost(left, right, profiles) for left, right in itertools.pairwise(clusters)]
            position = costs.index(min(costs))
            clusters[position : position + 2] = [clusters[position] + clusters[position + 1]]
        families += clusters
    return families


def _joining_cost(left: list[str], right: list[str], profiles: Mapping[str, GroupProfile]) -> float:
    """Return Ward's criterion for two clusters of weights, in which each group counts as often as it is drawn."""
    weights = [np.array([profiles[group].mean_weight for group in groups]) for groups in (left, right)]
    masses = [each.sum() for each in weights]
    means = [each @ each / each.sum() for each in weights]
    return float(masses[0] * masses[1] / sum(masses) * (means[0] - means[1]) ** 2)


def chances_of_being_free(weights: Float64Array) -> Float64Array:
    """Return the chance that each of a family's groups is still free after k draws by weight, as (k from 0, groups).

    Each draw is taken to be from what the earlier ones leave on average, which is exact if the weights are equal.
    """
    free = np.ones((len(weights) + 1, len(weights)))
    for taken in range(1, len(weights)):
        left = free[taken - 1] * weights
        free[taken] = np.maximum(free[taken - 1] - left / left.sum(), 0)
    free[-1] = 0
    return free
