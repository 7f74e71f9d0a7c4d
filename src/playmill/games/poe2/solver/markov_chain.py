"""Policy evaluation: the absorbing Markov chain that a fixed policy makes of the MDP."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from playmill.games.poe2.solver.bicgstab import bicgstab
from playmill.games.poe2.solver.mdp import CraftingMdp
from playmill.kit.typing import Float64Array, Int64Array

_VISITS_TOLERANCE = 1e-7


class ActionRows(NamedTuple):
    """The rows of the chain's transition matrix for the states in which the policy takes one action."""

    states: Int64Array
    target: slice  # the states that the columns stand for
    factors: list[csr_array]  # their product is the rows


class MarkovChain:
    """The transition matrix P of a policy, times `discount`. Its row is empty where the policy ends the episode."""

    def __init__(self, mdp: CraftingMdp, policy: Int64Array, discount: float = 1.0) -> None:
        self._num_states = mdp.num_states
        self.action_rows: list[ActionRows] = []
        states_per_action = np.bincount(policy + 1)[1:]  # without NO_ACTION, which is -1
        for index in np.flatnonzero(states_per_action).tolist():
            action = mdp.actions[index]
            if action.transitions:
                states = np.flatnonzero(policy == index)
                factors = action.matrix_factors(states)
                factors[0].data *= discount
                self.action_rows.append(ActionRows(states, action.target, factors))

    def expected_costs(self, step_costs: Float64Array, guess: Float64Array, tolerance: float) -> Float64Array:
        """Return the expected total cost V from each state, which solves (I - P) V = step_costs."""

        def matvec(values: Float64Array) -> Float64Array:
            next_values = np.zeros(self._num_states)
            for states, target, factors in self.action_rows:
                product = values[target]
                for factor in reversed(factors):
                    product = factor @ product
                next_values[states] = product
            return np.subtract(values, next_values, out=next_values)

        return bicgstab(matvec, step_costs, guess, tolerance)

    def expected_visits(self, start: int) -> Float64Array:
        """Return how often an episode from `start` visits each state: the n that solves (I - P^T) n = e_start."""
        transposed = [
            (states, target, [factor.T for factor in factors]) for states, target, factors in self.action_rows
        ]

        def matvec(visits: Float64Array) -> Float64Array:
            result = visits.copy()
            for states, target, factors in transposed:
                flow = visits[states]
                for factor in factors:
                    flow = factor @ flow
                result[target] -= flow
            return result

        one_hot = np.zeros(self._num_states)
        one_hot[start] = 1
        return np.maximum(bicgstab(matvec, one_hot, one_hot, _VISITS_TOLERANCE), 0)
