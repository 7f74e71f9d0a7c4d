"""The optimal agent, `poe2@optimal`: the solver's policy, played in the compiled game."""

import dataclasses
import functools
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.poe2.crafting.catalog import NORMAL, RARE
from playmill.games.poe2.crafting.goal import Total, possible_rolls
from playmill.games.poe2.crafting.modifier import SIDES
from playmill.games.poe2.crafting.offers import NUM_OFFERS
from playmill.games.poe2.env.desecration import REROLL
from playmill.games.poe2.env.tables import group_bits, ordered_modifiers
from playmill.games.poe2.solver.changes import changes_of
from playmill.games.poe2.solver.lumping import EMPTY, NO_CLASS, RUINED
from playmill.games.poe2.solver.planning import make_plan, usual_problem
from playmill.games.poe2.solver.problem import MarkedModifier
from playmill.games.poe2.solver.solution import Solution
from playmill.games.poe2.task import Task
from playmill.kit.typing import Float64Array, Int64Array

_CRAFTED, _FRACTURED, _DESECRATED = 1, 2, 4  # the bits of a slot's marks
_NUM_MARK_SETS = 8


def solve_game(task: Task) -> kit.Optimum:
    """Return the least expected cost of the task, with a function that plays the policy that achieves it."""
    plan = make_plan(usual_problem(task))
    solution = Solution(plan.problem)
    policy = functools.cache(lambda: OptimalPolicy(solution))

    def play(items: Any, actions: Any) -> None:
        actions.use = policy().choose_actions(items)

    about = f"{plan.accuracy} It leaves out {plan.left_out}, which could only lower it."
    return kit.Optimum(solution.new_base_cost(), play, "cost", about)


class OptimalPolicy:
    """Looks up the solver's best action for many of the compiled game's items at once."""

    def __init__(self, solution: Solution) -> None:
        task = solution.problem.task
        modifiers = ordered_modifiers(task.catalog)
        rolls = [(modifier, amounts) for modifier in modifiers for amounts in possible_rolls(task.goal, modifier)]
        self._solution = solution
        self._task = task
        self._action_by_use = np.array([task.uses.index(use) for use in solution.problem.uses])
        self._group_bits = np.array([group_bits(task.catalog, [modifier]) for modifier in modifiers])
        self._first_rolls = np.cumsum([0] + [len(possible_rolls(task.goal, modifier)) for modifier in modifiers])
        self._sides = np.array([modifier.side for modifier in modifiers])

        totals = [index for index, clause in enumerate(task.goal) if isinstance(clause, Total)]
        self._total_amounts = np.array([amounts for _, amounts in rolls])[:, totals]  # (rolls, totals)
        self._totals_needed = np.array([task.goal[index].needed for index in totals], np.int64)
        self._classes = {  # (rolls, sets of marks)
            rarity: np.array(
                [
                    [
                        solution.lumping(rarity).class_index(
                            MarkedModifier(
                                *roll, bool(marks & _CRAFTED), bool(marks & _FRACTURED), bool(marks & _DESECRATED)
                            )
                        )
                        for marks in range(_NUM_MARK_SETS if rarity == RARE else 1)
                    ]
                    for roll in rolls
                ]
            )
            for rarity in range(NORMAL, RARE + 1)
        }

    def choose_actions(self, items: Any) -> Int64Array:
        """Return the index of the best action for each item in a record array of `ItemState`."""
        states = self._find_states(items, None)
        actions: Int64Array = self._action_by_use[self._solution.best_uses[states]]
        is_offered = items.num_offers > 0
        if is_offered.any():
            actions[is_offered] = len(self._task.uses) + self._answer_reveals(items[is_offered], states[is_offered])
        return actions

    def _answer_reveals(self, items: Any, states: Int64Array) -> Int64Array:
        """Take the offer of the lowest cost, or reroll if new offers are expected to be cheaper."""
        costs = np.column_stack([self._solution.values[self._find_states(items, offer)] for offer in range(NUM_OFFERS)])
        costs[np.arange(NUM_OFFERS) >= items.num_offers[:, None]] = np.inf
        answers: Int64Array = costs.argmin(axis=1)
        for use_index in np.unique(items.offering_use[items.can_reroll]).tolist():
            rows = np.flatnonzero(items.can_reroll & (items.offering_use == use_index))
            sides = self._sides[items.desecrated[rows] - 1]
            new_costs = self._costs_of_new_offers(use_index)[
                sides, states[rows] - self._solution.mdp.blocks[RARE].start
            ]
            answers[rows[new_costs < costs[rows].min(axis=1)]] = REROLL
        return answers

    @functools.cache  # noqa: B019 (there is one policy for a game)
    def _costs_of_new_offers(self, use_index: int) -> Float64Array:
        """Return the expected cost after the last reveal of a use, by side and by the state of the Rare item."""
        mdp = self._solution.mdp
        mdp.choose_offers_by(self._solution.values)
        reveal = changes_of(dataclasses.replace(self._task.uses[use_index], echoes=False), RARE)[-1]
        return mdp.expected_values(reveal, self._solution.values[mdp.blocks[RARE]]).reshape(len(SIDES), -1)

    def _find_states(self, items: Any, offer: int | None) -> Int64Array:
        """Return each item's state. The modifier of a waiting reveal is left out, or is the given `offer`."""
        modifiers = items.modifiers  # (items, slots)
        is_filled = np.arange(modifiers.shape[1]) < items.count[:, None]
        is_desecrated = modifiers + 1 == items.desecrated[:, None]
        is_filled &= ~(is_desecrated & (items.num_offers[:, None] > 0))
        bits = self._group_bits[modifiers]
        rolls = self._first_rolls[modifiers] + items.rolls * is_filled
        marks = _CRAFTED * (bits & items.crafted[:, None] != 0)
        marks += _FRACTURED * (bits & items.fractured[:, None] != 0)
        marks += _DESECRATED * is_desecrated
        if offer is not None:
            offered_rolls = self._first_rolls[items.offers[:, offer]] + items.offer_rolls[:, offer]
            rolls = np.column_stack([rolls, offered_rolls])
            marks = np.column_stack([marks, np.full(len(items), _DESECRATED)])
            is_filled = np.column_stack([is_filled, offer < items.num_offers])

        totals = (self._total_amounts[rolls] * is_filled[:, :, None]).sum(axis=1)
        met_totals = (totals >= self._totals_needed) @ (1 << np.arange(len(self._totals_needed)))
        states = np.zeros(len(items), np.int64)
        for rarity, classes_by_roll in self._classes.items():
            rows = np.flatnonzero(items.rarity == rarity)
            classes = np.where(is_filled[rows], classes_by_roll[rolls[rows], marks[rows] * (rarity == RARE)], EMPTY)
            hashes = self._solution.lumping(rarity).hashes
            # Only a fracture of no use to the goal has no class.
            sums = np.where((classes == NO_CLASS).any(axis=1), hashes[RUINED], hashes[classes].sum(axis=1))
            states[rows] = self._solution.find_states(rarity, sums, met_totals[rows])
        return states
