"""Refuses a goal that no luck could reach, before anyone trains on it."""

import functools
from collections import Counter

from playmill import InputError
from playmill.games.poe2.crafting.catalog import EITHER, NORMAL, PREFIX, SUFFIX, Modifier
from playmill.games.poe2.crafting.goal import describe
from playmill.games.poe2.crafting.legality import Outline, essence_fits
from playmill.games.poe2.crafting.uses import ESSENCE, NEW_BASE, ORB, UNCHANGED, Use
from playmill.games.poe2.task import Task

# How many wanted modifiers a ring can have been given: (prefixes, suffixes, the essence's modifier or None).
_Haul = tuple[int, int, Modifier | None]


def check_reachable(task: Task) -> None:
    rolled = [tiers[0] for tiers in task.catalog.pool(task.item_level).values()]
    crafted = [modifier for use in task.uses for modifier in use.gives if modifier.level <= task.item_level]
    for clause in task.goal:
        groups = {modifier.group for modifier in rolled + crafted if clause.accepts(modifier)}
        if len(groups) < clause.needed:
            levels = [
                tier.level for tier in task.catalog.modifiers if clause.accepts(tier) and tier.group not in groups
            ]
            remedy = f"Raise the item level to {min(levels)} or ask for less." if levels else "Ask for less."
            raise InputError(
                f"The goal '{clause}' is unreachable: at item level {task.item_level}, crafting can give "
                f"{len(groups)} such modifiers, and it asks for {clause.needed}. {remedy}"
            )

    slots = task.base.rare_slots
    roomiest: set[_Haul] = {(*slots, None)} | {
        (slots[PREFIX] - (given.side == PREFIX), slots[SUFFIX] - (given.side == SUFFIX), given) for given in crafted
    }
    if not _any_suffices(task, rolled, roomiest):
        raise InputError(
            f"The goal '{describe(task.goal)}' is unreachable: a {task.base.name} holds {slots[PREFIX]} prefixes "
            f"and {slots[SUFFIX]} suffixes, at most one of them from an essence. Ask for less, or pick another base."
        )
    if not _any_suffices(task, rolled, _hauls(task)):
        raise InputError(
            f"The goal '{describe(task.goal)}' is unreachable with the items that have a price. "
            "Give more orbs or essences a price in the price list."
        )
    repairs = (use for use in task.uses if use.effect == ORB and use.removes and use.price(task.prices) is not None)
    if NEW_BASE not in task.prices and not any(repairs):
        raise InputError(
            "With one ring only, a miss could never be repaired. Give a base price, or price a Chaos Orb or "
            "an Orb of Annulment."
        )


def _hauls(task: Task) -> set[_Haul]:
    """Follow the priced uses from a Normal ring, with every roll and removal going as one wishes."""
    start = (Outline(task.base, task.item_level, NORMAL, (0, 0)), None)
    seen: set[tuple[Outline, Modifier | None]] = {start}
    frontier: list[tuple[Outline, Modifier | None]] = [start]
    wanted = {modifier for modifier in task.catalog.modifiers if any(clause.accepts(modifier) for clause in task.goal)}
    usable = (use for use in task.uses if use.price(task.prices) is not None and use.level <= task.item_level)
    # Luck makes up for a lower grade, and for any omen but one that adds or removes a second modifier.
    uses = {
        (use.works_on, use.clears, use.removes, use.adds, use.gives): use
        for use in sorted(usable, key=lambda use: -len(use.names))
        if use.effect in (ORB, ESSENCE)
    }.values()
    while frontier:
        ring, given = frontier.pop()
        for use in uses:
            if task.offers(ring, use):
                for after, new in _successors(ring, use):
                    state = (after, new if new in wanted else given)
                    if state not in seen and (state[1] is None or after.held[state[1].side] > 0):
                        seen.add(state)
                        frontier.append(state)
    hauls: set[_Haul] = set()
    for ring, given in seen:
        sides = [ring.held[side] - (given is not None and given.side == side) for side in (PREFIX, SUFFIX)]
        hauls.add((sides[PREFIX], sides[SUFFIX], given))
    return hauls


def _successors(ring: Outline, use: Use) -> list[tuple[Outline, Modifier | None]]:
    def changed(rings: set[Outline], side: int, change: int) -> set[Outline]:
        return {
            ring._replace(held=(ring.held[0] + change * (each == PREFIX), ring.held[1] + change * (each == SUFFIX)))
            for ring in rings
            for each in (PREFIX, SUFFIX)
            if side in (each, EITHER) and (ring.room(each, use) if change > 0 else ring.held[each]) > 0
        }

    rings = {ring._replace(held=(0, 0)) if use.clears else ring}
    for _ in range(use.removes):
        rings = changed(rings, use.remove_side, -1)
    if use.makes != UNCHANGED:
        rings = {each._replace(rarity=use.makes) for each in rings}
    if use.effect == ESSENCE:
        fitting = [modifier for modifier in use.gives if essence_fits(ring, use, modifier)]
        return [(after._replace(crafted=True), given) for given in fitting for after in changed(rings, given.side, 1)]
    for _ in range(use.adds):
        rings = changed(rings, use.add_side, 1)
    return [(after, None) for after in rings]


def _any_suffices(task: Task, rolled: list[Modifier], hauls: set[_Haul]) -> bool:
    """Whether, for some haul, the best rolls can be picked so that every clause holds."""

    def serves(modifier: Modifier | None) -> tuple[int, ...]:
        return tuple(int(modifier is not None and clause.accepts(modifier)) for clause in task.goal)

    @functools.cache
    def kinds(without: str | None) -> list[tuple[tuple[int, tuple[int, ...]], int]]:
        useful = (modifier for modifier in rolled if modifier.group != without and any(serves(modifier)))
        return list(Counter((modifier.side, serves(modifier)) for modifier in useful).items())

    @functools.cache
    def completes(without: str | None, start: int, missing: tuple[int, ...], prefixes: int, suffixes: int) -> bool:
        if max(missing) <= 0:
            return True
        if start == len(kinds(without)) or max(missing) > prefixes + suffixes:
            return False
        (side, served), groups = kinds(without)[start]
        for taken in range(min(groups, (prefixes, suffixes)[side]), -1, -1):
            left = tuple(max(need - taken * serve, 0) for need, serve in zip(missing, served, strict=True))
            if completes(
                without, start + 1, left, prefixes - taken * (side == PREFIX), suffixes - taken * (side == SUFFIX)
            ):
                return True
        return False

    for prefixes, suffixes, given in sorted(hauls, key=lambda haul: (haul[2] is not None, -haul[0] - haul[1])):
        missing = tuple(clause.needed - serve for clause, serve in zip(task.goal, serves(given), strict=True))
        if (given is None or any(serves(given))) and completes(
            given.group if given else None, 0, missing, prefixes, suffixes
        ):
            return True
    return False
