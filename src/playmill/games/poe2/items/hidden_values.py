"""Fills in the values that a goal reads and that an item's text does not give.

A summed line hides how its value is split among modifiers, and a JSON item may give no values at all. Such an item is
read in two ways, with the extremes of what it can hide. If both get the same answer, the hidden values do not matter.
"""

from playmill.games.poe2.crafting.goal import Goal
from playmill.games.poe2.items.copied_item import Affix, CopiedItem, Reading


def readings_for_goal(item: CopiedItem, goal: Goal) -> list[Reading]:
    """Return every reading of an item, with each possible fracture, and with all the values that `goal` reads."""
    readings = [
        _fill_in(item, reading, goal, lowest_first)
        for reading in item.readings_with_fractures()
        for lowest_first in (True, False)
    ]
    return list(dict.fromkeys(readings))


def _fill_in(item: CopiedItem, reading: Reading, goal: Goal, lowest_first: bool) -> Reading:
    """Give each hidden number in turn the lowest or the highest value that its line's sum still allows."""
    values = [list(affix.values or [None] * len(affix.modifier.ranges)) if affix.modifier else [] for affix in reading]
    hidden: dict[tuple[str, int], list[tuple[int, int]]] = {}  # (affix, position), by line and number within the line
    for index, affix in enumerate(reading):
        if affix.modifier is None:
            continue
        for line in affix.modifier.lines:
            for number, position in enumerate(affix.modifier.positions_of(line)):
                if values[index][position] is None:
                    hidden.setdefault((line, number), []).append((index, position))

    is_read = [False] * len(reading)
    for (line, number), places in hidden.items():
        spans = [_range_of(reading[index], position) for index, position in places]
        remainder = item.summed_lines[line][number] if line in item.summed_lines else None
        matters = any(_reads(goal, reading[index], position) for index, position in places)
        for order, (index, position) in enumerate(places):
            low, high = spans[order]
            value = high if matters and not lowest_first else low
            if remainder is not None:
                later = spans[order + 1 :]
                value = max(value, remainder - sum(end for _, end in later))
                value = min(value, remainder - sum(start for start, _ in later))
                value = min(max(value, low), high)
                remainder -= value
            values[index][position] = value
            is_read[index] = is_read[index] or matters
    return tuple(
        affix._replace(values=tuple(filled)) if changed else affix
        for affix, filled, changed in zip(reading, values, is_read, strict=True)
    )


def _range_of(affix: Affix, position: int) -> tuple[float, float]:
    assert affix.modifier is not None
    return affix.modifier.ranges[position]


def _reads(goal: Goal, affix: Affix, position: int) -> bool:
    assert affix.modifier is not None
    return any(position in clause.positions_read(affix.modifier) for clause in goal)
