"""Chooses the problem to solve for a task: the methods that pay, and the finest resolution that is quick to solve.

Desecration, Perfect essences, fracturing and Whittling each multiply the number of states. So each is tried at the
lowest resolution first, and is kept only if it saves something. A use that costs more than finishing any item can
never be best, and is dropped without a trial.
"""

import dataclasses
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from playmill import InputError
from playmill.games.poe2.crafting.goal import describe_goal, is_wanted
from playmill.games.poe2.crafting.modifier import EITHER, SIDES
from playmill.games.poe2.crafting.user_input import look_up
from playmill.games.poe2.crafting.uses import CORRUPT, REVEAL, START_OVER, Method, Use, item_names
from playmill.games.poe2.solver.mdp import MAX_STATES, CraftingMdp
from playmill.games.poe2.solver.policy_iteration import ROUGH_TOLERANCE, find_optimal_policy
from playmill.games.poe2.solver.problem import COARSEST, EXACT, Problem, Resolution, TooLargeError
from playmill.games.poe2.solver.solution import cache_key
from playmill.games.poe2.task import Task
from playmill.kit.cache import cached_bytes

METHOD_NAMES: dict[Method, str] = {  # in the order in which they are tried
    "desecration": "desecration",
    "perfect-essences": "Perfect essences",
    "fracturing": "fracturing",
    "whittling": "Whittling",
}

_QUICK_STATES = 220_000  # these take a few seconds
_MAX_EXACT_STATES = 400_000
_MAX_TRIAL_STATES = 400_000
_RESOLUTIONS = (Resolution(6, 5, 6), Resolution(4, 4, 3), Resolution(3, 3, 2), Resolution(3, 3, 1), Resolution(2, 3, 1))
_LOWEST_RESOLUTION = Resolution(1, 3, 1)  # below this, the cost would be off by more than a percent or two

_MIN_SAVING = 0.003  # of a method, as a share of the cost
_PRICE_MARGIN = 1.25  # allows for the error of a trial's costs
_MAX_NAMES_SHOWN = 3
NEVER_PLANNED = (
    "Homogenising Exaltation",
    "Vaal Orbs",
    "catalysts",
    "runes",
    "recombination",
    "trading in part-made items",
)


class Plan(NamedTuple):
    """The problem to solve, and why it lacks the methods that it lacks."""

    problem: Problem
    saving_nothing: list[Method]
    too_large: list[Method]

    @property
    def left_out(self) -> str:
        """A phrase that lists the crafting methods that the plan leaves out. They could only lower the cost."""
        task = self.problem.task
        tried = {*self.problem.methods, *self.saving_nothing}
        methods = [name for method, name in METHOD_NAMES.items() if method not in tried]
        usual_uses = [
            use for use in task.uses if not (use.method or use.homogenises or use.effect in (CORRUPT, START_OVER))
        ]
        unpriced = [name for name in item_names(usual_uses) if name not in task.prices]
        methods += NEVER_PLANNED
        if unpriced:
            names = ", ".join(unpriced[:_MAX_NAMES_SHOWN])
            if len(unpriced) > _MAX_NAMES_SHOWN:
                names += f" and {len(unpriced) - _MAX_NAMES_SHOWN} more"
            methods.append(f"what has no price ({names})")
        return join_words(methods)

    @property
    def accuracy(self) -> str:
        """Sentences on how far the solution is proven, and on the methods that were tried."""
        if self.problem.is_exact:
            sentences = ["This is the exact optimum for its methods."]
        else:
            sentences = [
                "The solver merged similar items, so this is close to the optimum, but is not proven to be it."
            ]
        if "desecration" in self.problem.methods:
            sentences.append("The odds of desecration are estimates.")
        if self.saving_nothing:
            sentences.append(
                f"Next to nothing is saved by {join_words([METHOD_NAMES[each] for each in self.saving_nothing])}."
            )
        if self.too_large:
            names = join_words([METHOD_NAMES[each] for each in self.too_large])
            sentences.append(f"With {names} there would be too many states.")
        return " ".join(sentences)


def join_words(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


class Trial(NamedTuple):
    """A problem's costs at the lowest resolution."""

    cost: float  # from the item that it starts with
    highest_cost: float  # from any item that can be finished


def run_trial(problem: Problem) -> Trial:
    mdp = CraftingMdp(dataclasses.replace(problem, resolution=COARSEST), _MAX_TRIAL_STATES)
    values = find_optimal_policy(mdp, ROUGH_TOLERANCE).values
    space = mdp.spaces[problem.min_rarity]
    start_hash = space.lumping.hashes[space.lumping.start].sum(keepdims=True)
    cost = float(values[space.index.find_states(start_hash, np.zeros(1, np.int64))[0]])
    return Trial(cost, float(values[np.isfinite(values)].max(initial=0)) if math.isfinite(cost) else math.inf)


def usual_problem(task: Task, also: Sequence[str] = (), reveals: bool = False) -> Problem:
    """Return the problem with the uses that need no trial, and with the essences that `also` names.

    If `reveals`, it is for an item with an unrevealed modifier.
    """
    known = {use.names[0]: use.names[0] for use in task.uses if use.method == "perfect-essences"}
    requested = {look_up(name, known, "Perfect essence, corrupted essence or alloy") for name in also}
    unpriced = requested - task.prices.keys()
    if unpriced:
        raise InputError(f"The price list has no price for {min(unpriced)}. Add one, or leave it out.")
    task = dataclasses.replace(
        task, without=tuple(each for each in task.without if not also or each != "perfect-essences")
    )

    def is_included(use: Use) -> bool:
        return not use.method or use.names[0] in requested or (reveals and use.effect == REVEAL)

    return Problem(task, tuple(filter(is_included, plannable_uses(task))))


def plannable_uses(task: Task) -> list[Use]:
    """Return the available uses that the states can express. They record no tags and no corruption."""
    return [use for use in task.uses if task.is_available(use) and use.effect != CORRUPT and not use.homogenises]


def make_plan(usual: Problem) -> Plan:
    """Return the plan for a problem that has the usual uses. Raise `TooLargeError` if the solver cannot do it."""
    task = usual.task
    everything = dataclasses.replace(usual, uses=tuple(plannable_uses(task)))
    key = f"poe2 plan {cache_key(everything)} {[use.label for use in usual.uses]} {task.without}"
    stored = json.loads(cached_bytes(key, lambda: json.dumps(_find_plan(usual)).encode()))
    if "uses" not in stored:
        raise TooLargeError(
            f"The goal '{describe_goal(task.goal)}' is too large for the solver, whose limit is {MAX_STATES:,} states. "
            "Ask for less, or give a Normal item to `playmill poe2 advise`, which then trains an agent."
        )
    uses = tuple(use for use in task.uses if use.label in stored["uses"])
    problem = dataclasses.replace(usual, uses=uses, resolution=Resolution(*stored["resolution"]))
    return Plan(problem, stored["saving_nothing"], stored["too_large"])


def _find_plan(usual: Problem) -> dict[str, Any]:
    """Return the fields of a plan as JSON, or none of them if the problem is too large."""
    try:
        candidates, saving_nothing, too_large = _try_methods(usual)
    except TooLargeError:
        return {}
    # Desecration saves too much to do without, but a later method gives way if the states are too many.
    for problem in reversed(candidates):
        resolution = finest_resolution(problem)
        if resolution is not None:
            too_large += sorted(candidates[-1].methods - problem.methods)
            uses = [use.label for use in problem.uses]
            return {"uses": uses, "resolution": resolution, "saving_nothing": saving_nothing, "too_large": too_large}
    return {}


def _try_methods(usual: Problem) -> tuple[list[Problem], list[Method], list[Method]]:
    """Add each method that pays.

    Returns:
        The problems that are good enough to solve, each with one more method than the last. Then the methods that save
        nothing, and those that have too many states to try.
    """
    problem = usual
    best = run_trial(problem)
    candidates = [problem]
    saving_nothing: list[Method] = []
    too_large: list[Method] = []
    for method in METHOD_NAMES:
        uses = _uses_to_try(problem, method)
        if not uses:
            continue
        extended = _affordable(dataclasses.replace(problem, uses=problem.uses + uses), best, usual)
        is_needed = method == "desecration" or math.isinf(best.cost)
        try:
            trial = run_trial(extended) if set(uses) & set(extended.uses) else best
        except TooLargeError:
            if is_needed:
                raise
            too_large.append(method)
            continue
        if trial.cost < (1 - _MIN_SAVING) * best.cost or math.isinf(best.cost):
            problem = extended
            best = trial
            candidates = [problem] if is_needed else [*candidates, problem]
        elif method not in problem.methods:
            saving_nothing.append(method)
    return (
        [_affordable(each, best, usual) if each is problem else each for each in candidates],
        saving_nothing,
        too_large,
    )


def _affordable(problem: Problem, trial: Trial, usual: Problem) -> Problem:
    """Return the problem without the uses that cost more than finishing any item does, and in the task's order."""
    task = problem.task
    kept = {use for use in problem.uses if (task.price(use) or 0) <= _PRICE_MARGIN * trial.highest_cost}
    kept |= {use for use in usual.uses if use.clears or use.effect in (START_OVER, REVEAL)}
    return dataclasses.replace(problem, uses=tuple(use for use in task.uses if use in kept))


def _uses_to_try(problem: Problem, method: Method) -> tuple[Use, ...]:
    """Return the uses of a method that could serve the goal."""
    task = problem.task
    uses = [use for use in plannable_uses(task) if use.method == method and use.effect != REVEAL]
    if method == "fracturing" and any(marked.fractured for marked in problem.extra_modifiers):
        return ()
    if method == "perfect-essences":
        # An essence whose modifier is of no use still removes one, on a side that an omen can choose. Of those, the
        # cheapest for each side is enough.
        names = {use.names[0] for use in uses if any(is_wanted(task.goal, each) for each in use.essence_modifiers)}
        for side in SIDES:
            on_side = [use for use in uses if {each.side for each in use.essence_modifiers} == {side}]
            removers = [use.names[0] for use in on_side if use.remove_side != EITHER and use.names[0] not in names]
            names.update(sorted(removers, key=task.prices.__getitem__)[:1])
        uses = [use for use in uses if use.names[0] in names]

    def promises_wanted(use: Use) -> bool:
        wanted = [each for each in use.lord_modifiers if is_wanted(task.goal, each) and each.level <= task.item_level]
        return any(each.side == use.add_side for each in wanted)

    return tuple(use for use in uses if use not in problem.uses and (not use.lord or promises_wanted(use)))


def finest_resolution(problem: Problem) -> Resolution | None:
    """Return the finest resolution that is quick to solve, or else the lowest that is of use, if that can be solved."""
    limits = {EXACT: _MAX_EXACT_STATES} if dataclasses.replace(problem, resolution=EXACT).is_exact else {}
    limits |= dict.fromkeys(_RESOLUTIONS, _QUICK_STATES) | {_LOWEST_RESOLUTION: MAX_STATES}
    for resolution, max_states in limits.items():
        try:
            CraftingMdp(dataclasses.replace(problem, resolution=resolution), max_states)
        except TooLargeError:
            continue
        return resolution
    return None
