"""The optimal agent, `poe2@optimal`: the solver's policy, played in the compiled game."""

from typing import Any

import numpy as np

from playmill import kit
from playmill.games.poe2.env.tables import group_bits, ordered_modifiers
from playmill.games.poe2.solver.problem import MarkedModifier, describe_left_out, make_problem
from playmill.games.poe2.solver.sides import NO_CLASS, SideSpace
from playmill.games.poe2.solver.solution import ExactSolution
from playmill.games.poe2.task import Task
from playmill.kit.typing import Int64Array

_EMPTY_SLOT = -1
_MAX_HASH = 2**59  # the sum over a ring's slots must fit in an int64


def solve_game(task: Task) -> kit.Optimum:
    """Return the least expected cost of the task, with a function that plays the policy that achieves it."""
    solution = ExactSolution(make_problem(task))
    policy = OptimalPolicy(solution)

    def play(rings: Any, actions: Any) -> None:
        actions.use = policy.choose_uses(rings)

    about = f"It leaves out {describe_left_out(solution.problem)}, which could only lower it."
    return kit.Optimum(solution.new_base_cost(), play, "cost", about)


class OptimalPolicy:
    """Looks up the solver's best use for many of the compiled game's rings at once.

    A slot's content is first turned into a code: 2 * the modifier's index, plus 1 if it came from an essence.
    """

    def __init__(self, solution: ExactSolution) -> None:
        task = solution.problem.task
        modifiers = ordered_modifiers(task.catalog)
        by_code = [MarkedModifier(modifier, crafted) for modifier in modifiers for crafted in (False, True)]
        self._solution = solution
        self._use_by_action = np.array([task.uses.index(action.use) for action in solution.mdp.actions])
        self._group_bits = np.array([group_bits(task.catalog, [modifier.group]) for modifier in modifiers])
        self._lookups = {
            rarity: [_SideLookup(space, by_code) for space in block.sides]
            for rarity, block in solution.mdp.blocks.items()
        }

    def choose_uses(self, rings: Any) -> Int64Array:
        """Return the index of the best use for each ring in a record array of `RingState`."""
        modifiers = rings.modifiers  # (rings, slots)
        is_filled = np.arange(modifiers.shape[1]) < rings.count[:, None]
        is_crafted = self._group_bits[modifiers] == rings.crafted[:, None]
        codes = np.where(is_filled, 2 * modifiers + is_crafted, _EMPTY_SLOT)

        states = np.zeros(len(rings), np.int64)
        for rarity, block in self._solution.mdp.blocks.items():
            has_rarity = rings.rarity == rarity
            prefix_states, suffix_states = (lookup.find_states(codes[has_rarity]) for lookup in self._lookups[rarity])
            states[has_rarity] = block.states.start + prefix_states * block.shape[1] + suffix_states
        uses: Int64Array = self._use_by_action[self._solution.policy[states]]
        return uses


class _SideLookup:
    """Finds the states of one side by Zobrist hashing.

    Each class of modifier has a random number, and a state's hash is the sum of those numbers, whatever the order of
    the slots. An empty slot, or a modifier of the other side, adds 0.
    """

    def __init__(self, space: SideSpace, by_code: list[MarkedModifier]) -> None:
        # NO_CLASS and _EMPTY_SLOT are both -1, so they index the entries that are appended here.
        class_hashes = np.append(np.random.default_rng(0).integers(_MAX_HASH, size=len(space.classes)), 0)
        self._code_hashes = class_hashes[[*map(space.class_index, by_code), NO_CLASS]]
        state_hashes = class_hashes[space.state_array].sum(axis=1)
        self._states_by_hash = np.argsort(state_hashes)
        self._sorted_hashes = state_hashes[self._states_by_hash]

    def find_states(self, codes: Int64Array) -> Int64Array:
        """Return the side's state for each row of `codes`, which has the shape (rings, slots)."""
        hashes = self._code_hashes[codes].sum(axis=1)
        states: Int64Array = self._states_by_hash[np.searchsorted(self._sorted_hashes, hashes)]
        return states
