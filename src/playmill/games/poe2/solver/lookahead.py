"""Ranks the uses for one real item, by one exact step to the states of a solution.

The step is taken among the item's neighbours, in a lumping that keeps its own modifiers, values and levels apart. So
the odds of the step are right even where the solution's states merge similar items.
"""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from playmill.games.poe2.crafting.catalog import NORMAL, RARE
from playmill.games.poe2.crafting.goal import clause_size
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.modifier import UNREVEALED
from playmill.games.poe2.crafting.outcomes import OutcomeEnumerator
from playmill.games.poe2.crafting.uses import REVEAL, START_OVER, Use
from playmill.games.poe2.solver.changes import ChangeMatrices, changes_of
from playmill.games.poe2.solver.lumping import EMPTY, FRACTURED, NO_CLASS, RUINED, Lumping
from playmill.games.poe2.solver.mdp import NEW_BASE_STATE, NO_ACTION
from playmill.games.poe2.solver.planning import plannable_uses
from playmill.games.poe2.solver.problem import marked_modifiers
from playmill.games.poe2.solver.solution import Solution
from playmill.games.poe2.solver.states import NOT_FOUND, Rows, StateSpace, addable_classes, rows_of, sum_over_slots
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

_PROB_TOLERANCE = 1e-9
_MAX_REMOVED = 2  # by any one use


class RankedUse(NamedTuple):
    """One crafting action (a currency with its omens) on one item, with its cost and its outcomes' probabilities."""

    use: tuple[str, ...]
    """The currency, and then its omens."""
    price: float
    """The total price of the currency and its omens, in exalted orbs."""
    expected_cost: float
    """The expected cost of finishing the item with this action and the best play afterwards."""
    finishes: float = 0.0
    """The probability that the item then meets the goal."""
    gains: float | None = 0.0
    """The probability that the item gains a part of the goal, which includes finishing. A learner's is None."""
    loses: float | None = 0.0
    """The probability that the item loses a part of the goal. A learner's is None."""
    spoils: float | None = 0.0
    """The probability that it is then best to start over. A learner's is None."""
    estimated: bool = False
    """Whether the probabilities rest on unpublished rules, as those of desecration do."""


class Outcomes(NamedTuple):
    """The states of the solution that a use leads to, and their probabilities."""

    states: Int64Array
    probs: Float64Array


class Lookahead:
    """One step from `item`, whose modifiers must all have classes in `solution`.

    Attributes:
        state: The item's own state in the solution, without any unrevealed modifier.
    """

    def __init__(self, solution: Solution, item: Item) -> None:
        self._solution = solution
        self._item = item
        problem = solution.problem
        self._unrevealed = item.desecrated if item.desecrated in UNREVEALED else None
        revealed = item.without_modifier(self._unrevealed) if self._unrevealed else item

        # Whittling and the dear orbs lead to no new kind of item, so they can be ranked even if the plan lacks them.
        self._uses = [
            use for use in plannable_uses(problem.task) if use in problem.uses or use.method in (None, "whittling")
        ]
        local_problem = dataclasses.replace(problem, uses=tuple(self._uses))
        own = marked_modifiers(revealed, problem.task.goal)
        self._spaces = {}
        for rarity in range(item.rarity, RARE + 1):
            lumping = Lumping(local_problem, rarity, own)
            self._spaces[rarity] = StateSpace(lumping, _neighbours(lumping, item.rarity))
        self._global_states = {rarity: self._find_in_solution(space) for rarity, space in self._spaces.items()}

        space = self._spaces[item.rarity]
        self._start = int(np.flatnonzero(space.hashes == space.lumping.hashes[space.lumping.start].sum())[0])
        self.state = int(self._global_states[item.rarity][self._start])

        rare = self._spaces[RARE]
        has_only_own = (
            sum_over_slots(~np.isin(np.arange(len(rare.lumping)), [EMPTY, *rare.lumping.start]), rare.rows) == 0
        )
        self._matrices = ChangeMatrices(self._spaces, revealed_states=np.flatnonzero(has_only_own))
        self._matrices.choose_offers_by(np.append(solution.values, np.inf)[self._global_states[RARE]])

    def rank_uses(self) -> list[RankedUse]:
        """Return every use that is legal on the item and risks no dead end, best first."""
        task = self._solution.problem.task
        enumerator = OutcomeEnumerator(task.catalog, task.goal)
        ranked: list[RankedUse] = []
        for use in self._uses:
            waits_for_reveal = self._unrevealed and use.effect not in (REVEAL, START_OVER)
            replaces_equal_base = use.effect == START_OVER and self._item.rarity == NORMAL and not self._ends_on_restart
            if not (waits_for_reveal or replaces_equal_base or enumerator.refusal_reason(self._item, use)):
                ranked += filter(None, [self._rank(use)])
        ranked.sort(key=lambda each: each.expected_cost)

        # The policy's own use goes first in a tie, since a free use can tie with it and make no progress.
        best_use = self._solution.best_uses[self.state]
        if ranked and best_use != NO_ACTION:
            names = self._solution.problem.uses[best_use].names
            tied_cost = ranked[0].expected_cost * (1 + _PROB_TOLERANCE)
            ranked.sort(key=lambda each: not (each.use == names and each.expected_cost <= tied_cost))
        return ranked

    def outcomes(self, use: Use) -> Outcomes:
        """Return the outcomes of a use. That of starting over is a new base, even if another problem covers those."""
        if use.effect == START_OVER:
            return Outcomes(np.array([NEW_BASE_STATE]), np.ones(1))
        if use.clears:
            return Outcomes(*self._solution.cleared_outcomes)
        start = self._start + (self._unrevealed.side * len(self._spaces[RARE]) if self._unrevealed else 0)
        first, *later = map(self._matrices.matrix, changes_of(use, self._item.rarity))
        row = first[[start]]
        for matrix in later:
            row = row @ matrix
        return Outcomes(self._global_states[use.rarity_after(self._item.rarity)][row.indices], row.data)

    @property
    def _ends_on_restart(self) -> bool:
        return self._solution.problem.restart_cost is not None

    def _rank(self, use: Use) -> RankedUse | None:
        """Return one use's costs and probabilities, or None if it risks a dead end or leaves the solution's states."""
        solution = self._solution
        task = solution.problem.task
        price = task.price(use) or 0.0
        missing_before = solution.num_missing[self.state]
        if use.effect == START_OVER:
            has_progress = missing_before < sum(map(clause_size, task.goal))
            cost = solution.problem.restart_cost if self._ends_on_restart else solution.values[NEW_BASE_STATE]
            return RankedUse(use.names, price, price + float(cost or 0), loses=float(has_progress))

        states, probs = self.outcomes(use)
        if probs.sum() < 1 - _PROB_TOLERANCE or (states == NOT_FOUND).any() or np.isinf(solution.values[states]).any():
            return None

        def probability(event: BoolArray) -> float:
            return 1.0 if event.all() else float(probs[event].sum())

        missing_after = solution.num_missing[states]
        return RankedUse(
            use=use.names,
            price=price,
            expected_cost=price + float(probs @ solution.values[states]),
            finishes=probability(missing_after == 0),
            gains=probability(missing_after < missing_before),
            loses=probability(missing_after > missing_before),
            spoils=probability(solution.starts_over(states)),
            estimated=use.has_estimated_odds,
        )

    def _find_in_solution(self, space: StateSpace) -> Int64Array:
        rarity = space.lumping.rarity
        lumping = self._solution.lumping(rarity)
        classes = space.lumping.classes_in(lumping)
        states = self._solution.find_states(
            rarity, sum_over_slots(lumping.hashes[classes], space.rows), space.met_totals
        )
        return np.where(sum_over_slots(classes == NO_CLASS, space.rows), NOT_FOUND, states)


def _neighbours(lumping: Lumping, item_rarity: int) -> Rows:
    """Return the multisets that one use can make of the lumping's own modifiers, and those on the way to them."""
    own = lumping.start
    fixed = [index for index in own if lumping.usage[index, FRACTURED]]
    removable = [index for index in own if index not in fixed]
    is_new = ~np.isin(np.arange(len(lumping)), own) & (lumping.column("fractured") == 0)

    def without(count: int) -> Rows:
        kept = itertools.combinations(removable, max(len(removable) - count, 0))
        return rows_of([[*fixed, *classes] for classes in kept], lumping)

    def with_one_more(rows: Rows, classes: BoolArray) -> Rows:
        parents, added = np.nonzero(addable_classes(lumping, rows) & classes)
        extended = rows[parents]
        extended[np.arange(len(parents)), np.count_nonzero(extended, axis=1)] = added
        return extended

    item = without(0)
    neighbours = [item, with_one_more(item, is_new)]
    if lumping.rarity == item_rarity:
        neighbours += [without(1), without(_MAX_REMOVED)]
    if item_rarity == RARE:
        is_rolled = lumping.is_rolled
        neighbours += [with_one_more(without(1), is_new), with_one_more(with_one_more(item, is_rolled), is_rolled)]
        for slot, index in enumerate(own):
            fractured = lumping.fractured_classes[index]
            if fractured != NO_CLASS and not fixed:
                neighbours.append(
                    rows_of([[RUINED] if fractured == RUINED else [*own[:slot], fractured, *own[slot + 1 :]]], lumping)
                )
    return np.concatenate(neighbours)
