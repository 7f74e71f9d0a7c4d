"""The problem that the solver is given: a task, and the uses that it may plan with."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, RARE, Modifier
from playmill.games.poe2.crafting.ring import Ring
from playmill.games.poe2.crafting.user_input import look_up
from playmill.games.poe2.crafting.uses import CORRUPT, ESSENCE, FRACTURE, START_OVER, Use, item_names
from playmill.games.poe2.task import Task

_UNSUPPORTED_METHODS = (
    "Whittling",
    "Homogenising Exaltation",
    "fracturing",
    "Vaal Orbs",
    # The compiled game lacks these too.
    "desecration",
    "catalysts",
    "recombination",
    "trading in part-made rings",
)
_MAX_NAMES_SHOWN = 3


class MarkedModifier(NamedTuple):
    """A modifier on a ring, with the marks that affect further crafting."""

    modifier: Modifier
    crafted: bool = False
    fractured: bool = False


def marked_modifiers(ring: Ring) -> list[MarkedModifier]:
    """Return the ring's modifiers with their marks, in a fixed order."""
    modifiers = sorted(ring.modifiers, key=lambda modifier: (modifier.group, modifier.side))
    return [MarkedModifier(modifier, modifier is ring.crafted, modifier is ring.fractured) for modifier in modifiers]


@dataclass(frozen=True, eq=False)
class Problem:
    """A task for the solver. The last three fields are for a player's ring that no new base could become."""

    task: Task
    uses: tuple[Use, ...]
    extra_modifiers: tuple[MarkedModifier, ...] = ()
    """The modifiers of the player's ring that `uses` could not have put there, such as a fractured one."""
    min_rarity: int = NORMAL
    """The lowest rarity that the states include."""
    restart_cost: float | None = None
    """The expected cost of finishing a new base, if another problem covers that. Starting over then ends this one."""

    @functools.cached_property
    def tracks_crafted(self) -> bool:
        """Whether a state records which modifier came from an essence. It matters only if a second could be used."""
        return any(map(is_rare_essence, self.uses))


def is_rare_essence(use: Use) -> bool:
    """Return whether `use` is a Perfect essence, a corrupted essence or an alloy, which work on Rare rings."""
    return use.effect == ESSENCE and use.rarities == (RARE,)


def make_problem(task: Task, also: Sequence[str] = ()) -> Problem:
    """Return the problem of finishing a Normal ring with the available uses that the solver supports.

    Each essence for Rare rings multiplies the number of states. One is therefore included only if `also` names it, or
    if it gives a modifier that the goal asks for and that orbs never roll.
    """
    known = {use.names[0]: use.names[0] for use in task.uses if is_rare_essence(use)}
    requested = {look_up(name, known, "Perfect essence, corrupted essence or alloy") for name in also}
    unpriced = requested - task.prices.keys()
    if unpriced:
        raise InputError(f"The price list has no price for {min(unpriced)}. Add one, or leave it out.")

    def is_included(use: Use) -> bool:
        if not task.is_available(use) or not _is_supported(use):
            return False
        if not is_rare_essence(use) or use.names[0] in requested:
            return True
        never_rolled = [modifier for modifier in use.essence_modifiers if not modifier.weight]
        return any(clause.matches(modifier) for modifier in never_rolled for clause in task.goal)

    return Problem(task, tuple(filter(is_included, task.uses)))


def describe_left_out(problem: Problem) -> str:
    """Return a phrase that lists the crafting methods that the solver leaves out. They could only lower the cost."""
    task = problem.task
    methods = []
    included = {name for use in problem.uses for name in use.names}
    if any(is_rare_essence(use) and use.names[0] not in included for use in task.uses):
        essences = "Perfect and corrupted essences, alloys"
        methods.append(f"other {essences}" if problem.tracks_crafted else essences)
    methods += _UNSUPPORTED_METHODS

    usual_uses = [
        use for use in task.uses if _is_supported(use) and not is_rare_essence(use) and use.effect != START_OVER
    ]
    unpriced = [name for name in item_names(usual_uses) if name not in task.prices]
    if unpriced:
        names = ", ".join(unpriced[:_MAX_NAMES_SHOWN])
        if len(unpriced) > _MAX_NAMES_SHOWN:
            names += f" and {len(unpriced) - _MAX_NAMES_SHOWN} more"
        methods.append(f"what has no price ({names})")
    return f"{', '.join(methods[:-1])}, and {methods[-1]}"


def _is_supported(use: Use) -> bool:
    """Return whether the lumped states can express `use`. They record no levels, tags, new fractures or corruption."""
    return use.effect not in (FRACTURE, CORRUPT) and not use.whittles and not use.homogenises
