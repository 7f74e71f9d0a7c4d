"""Says back how a goal was understood: what each clause asks for, and which modifiers count towards it."""

from collections import defaultdict
from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import Catalog
from playmill.games.poe2.crafting.goal import ANY_TIER, HUNDREDTHS, Clause, Goal, OpenSlots, Total, is_wanted
from playmill.games.poe2.crafting.modifier import SIDE_NAMES, Modifier, fill_in, format_range


class ClauseExplanation(NamedTuple):
    """How one clause of a goal was understood."""

    clause: str
    """The clause, as an expression."""
    meaning: str
    """What it asks for, in words."""
    counts: list[str]
    """The modifiers that count towards it, in the game's lines."""


def explain_goal(goal: Goal, catalog: Catalog) -> list[ClauseExplanation]:
    return [ClauseExplanation(str(clause), _meaning(clause), _what_counts(clause, catalog)) for clause in goal]


def _meaning(clause: Clause) -> str:
    if isinstance(clause, OpenSlots):
        return "free at the item's present rarity"
    if isinstance(clause, Total):
        is_range = any(line.count("#") > 1 for line, _ in clause.multipliers)
        what = "the mean of the two numbers" if is_range else "the values"
        return f"at least {clause.needed / HUNDREDTHS:g}, adding up {what} of these explicit modifiers"
    conditions = []
    if clause.max_tier < ANY_TIER:
        conditions.append("of tier 1" if clause.max_tier == 1 else f"of tier {clause.max_tier} or better")
    if clause.min_value:
        conditions.append(f"with a value of at least {clause.min_value:g}")
    return f"at least {clause.needed} of these explicit modifiers, {' and '.join(conditions) or 'of any tier'}"


def _what_counts(clause: Clause, catalog: Catalog) -> list[str]:
    tiers_by_type = defaultdict(list)
    from_essences = {modifier for modifiers in catalog.essences.values() for modifier in modifiers}
    for modifier in catalog.all_modifiers:
        is_obtainable = modifier.weight or modifier.is_exclusive or modifier in from_essences
        if is_obtainable and is_wanted((clause,), modifier):
            tiers_by_type[modifier.type, bool(modifier.weight)].append(modifier)
    return [_describe_tiers(clause, tiers) for tiers in tiers_by_type.values()]


def _describe_tiers(clause: Clause, tiers: list[Modifier]) -> str:
    """Return the lines of one modifier, with the range that these of its tiers span."""
    first = tiers[0]
    spans = zip(*(tier.ranges for tier in tiers), strict=True)
    ranges = [format_range((min(low for low, _ in span), max(high for _, high in span))) for span in spans]
    notes = [SIDE_NAMES[first.side]]
    if first.weight:
        notes.append(f"from item level {min(tier.level for tier in tiers)}")
    else:
        notes.append("only by desecration" if first.is_exclusive else "only from an essence")
    if isinstance(clause, Total):
        notes += [f"counts {times} times" for line, times in clause.multipliers if times > 1 and line in first.lines]
    return f"{fill_in(', '.join(first.lines), ranges) or first.group} ({', '.join(notes)})"
