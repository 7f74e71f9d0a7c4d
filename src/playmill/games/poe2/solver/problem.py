"""What the solver is asked: a task, the methods that it plans with, and anything odd about the ring in hand."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, RARE, Modifier, look_up
from playmill.games.poe2.crafting.ring import Ring
from playmill.games.poe2.crafting.uses import CORRUPT, ESSENCE, FRACTURE, START_OVER, Use, item_names
from playmill.games.poe2.task import Task

_NEVER_PLANNED = (
    "Whittling",
    "Homogenising Exaltation",
    "fracturing",
    "Vaal Orbs",
    # The game's rules lack these too.
    "desecration",
    "catalysts",
    "recombination",
    "trading in part-made rings",
)
_MAX_NAMED = 3


class Held(NamedTuple):
    """A modifier as it sits on a ring."""

    modifier: Modifier
    crafted: bool = False
    fractured: bool = False


def held_on(ring: Ring) -> list[Held]:
    ordered = sorted(ring.modifiers, key=lambda modifier: (modifier.group, modifier.side))
    return [Held(modifier, modifier is ring.crafted, modifier is ring.fractured) for modifier in ordered]


@dataclass(frozen=True, eq=False)
class Problem:
    task: Task
    uses: tuple[Use, ...]
    oddities: tuple[Held, ...] = ()
    """What the ring in hand holds that these uses could not have put there."""
    lowest_rarity: int = NORMAL
    fresh_cost: float | None = None
    """If new bases differ from the ring in hand: the cost of finishing one. Starting over then ends this problem."""

    @functools.cached_property
    def tracks_crafted(self) -> bool:
        """Which modifier came from an essence matters only if a second essence could follow."""
        return any(map(is_rare_essence, self.uses))


def is_rare_essence(use: Use) -> bool:
    return use.effect == ESSENCE and use.works_on == (RARE,)


def pose(task: Task, also: Sequence[str] = ()) -> Problem:
    """An essence for Rare rings multiplies the rings to tell apart, so it counts only if it is needed or in `also`."""
    essences = {use.names[0]: use.names[0] for use in task.uses if is_rare_essence(use)}
    added = {look_up(name, essences, "Perfect essence, corrupted essence or alloy") for name in also}
    if unpriced := sorted(added - task.prices.keys()):
        raise InputError(f"The price list has no price for {unpriced[0]}. Add one, or leave it out.")

    def is_needed(use: Use) -> bool:
        return any(not given.weight and clause.accepts(given) for given in use.gives for clause in task.goal)

    return Problem(
        task,
        tuple(
            use
            for use in task.uses
            if use.price(task.prices) is not None and use.level <= task.item_level
            if _can_plan(use)
            if not is_rare_essence(use) or use.names[0] in added or is_needed(use)
        ),
    )


def left_out(problem: Problem) -> str:
    """The crafting methods that the solver does not plan with. They could only lower the cost."""
    task = problem.task
    planned = {name for use in problem.uses for name in use.names}
    unused = [use for use in task.uses if use.names[0] not in planned]
    methods = []
    if any(map(is_rare_essence, unused)):
        methods.append(f"{'other ' * problem.tracks_crafted}Perfect and corrupted essences, alloys")
    methods += _NEVER_PLANNED
    plannable = [use for use in task.uses if _can_plan(use) and not is_rare_essence(use) and use.effect != START_OVER]
    unpriced = [name for name in item_names(plannable) if name not in task.prices]
    if unpriced:
        more = f" and {len(unpriced) - _MAX_NAMED} more" if len(unpriced) > _MAX_NAMED else ""
        methods.append(f"what has no price ({', '.join(unpriced[:_MAX_NAMED])}{more})")
    return f"{', '.join(methods[:-1])}, and {methods[-1]}"


def _can_plan(use: Use) -> bool:
    return use.effect not in (FRACTURE, CORRUPT) and not (use.whittles or use.homogenises)
