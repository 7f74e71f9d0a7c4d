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
    """The transition matrix P of a policy, times `discount`. Its row is empty where the policy ends the episode.

    Offers are chosen as `mdp.choose_offers_by` was last told.
    """

    def __init__(self, mdp: CraftingMdp, policy: Int64Array, discount: float = 1.0) -> None:
        self._num_states = mdp.num_states
        self.action_rows: list[ActionRows] = []
        states_per_action = np.bincount(policy + 1)[1:]  # without NO_ACTION, which is -1
        for index in np.flatnonzero(states_per_action).tolist():
            action = mdp.actions[index]
            if action.changes:
                states = np.flatnonzero(policy == index)
                factors = mdp.matrix_factors(action, states)
                factors[0].data *= discount
                self.action_rows.append(ActionRows(states, action.target, factors))

        # One large product is quicker than many small ones, so the factors of all actions are stacked into layers. The
        # first layer has each action's last factor. Actions with fewer factors come later, and drop out sooner.
        self._layers: list[tuple[csr_array, Int64Array]] = []  # a matrix, and the states whose rows its last rows are
        remaining = sorted(self.action_rows, key=lambda rows: -len(rows.factors))
        while remaining:
            depth = len(self._layers) + 1
            factors = [rows.factors[-depth] for rows in remaining]
            if depth == 1:
                matrix = _stack(factors, [rows.target.start for rows in remaining], self._num_states)
            else:
                starts = np.cumsum([0] + [factor.shape[1] for factor in factors])
                matrix = _stack(factors, starts[:-1].tolist(), self._layers[-1][0].shape[0])
            finished = [rows.states for rows in remaining if len(rows.factors) == depth]
            self._layers.append((matrix, np.concatenate([np.zeros(0, np.int64), *finished])))
            remaining = remaining[: len(remaining) - len(finished)]

    def expected_costs(self, step_costs: Float64Array, guess: Float64Array, tolerance: float) -> Float64Array:
        """Return the expected total cost V from each state, which solves (I - P) V = step_costs."""

        def matvec(values: Float64Array) -> Float64Array:
            next_values = np.zeros(self._num_states)
            product = values
            for matrix, states in self._layers:
                product = matrix @ product
                next_values[states] = product[len(product) - len(states) :]
            return np.subtract(values, next_values, out=next_values)

        return bicgstab(matvec, step_costs, guess, tolerance)

    def expected_visits(self, start: int) -> Float64Array:
        """Return how often an episode from `start` visits each state: the n that solves (I - P^T) n = e_start."""
        transposed = [(matrix.T, states) for matrix, states in reversed(self._layers)]

        def matvec(visits: Float64Array) -> Float64Array:
            flow = np.zeros(transposed[0][0].shape[1])
            for matrix, states in transposed:
                flow[len(flow) - len(states) :] = visits[states]
                flow = matrix @ flow
            return visits - flow

        one_hot = np.zeros(self._num_states)
        one_hot[start] = 1
        return np.maximum(bicgstab(matvec, one_hot, one_hot, _VISITS_TOLERANCE), 0)


def _stack(matrices: list[csr_array], first_columns: list[int], num_columns: int) -> csr_array:
    """Return the matrices one below the other, each shifted to the right so that it starts at its first column."""
    data = np.concatenate([matrix.data for matrix in matrices])
    indices = np.concatenate([matrix.indices + first for matrix, first in zip(matrices, first_columns, strict=True)])
    counts = np.concatenate([[0], *(np.diff(matrix.indptr) for matrix in matrices)])
    return csr_array(
        (data, indices.astype(np.int32), np.cumsum(counts, dtype=np.int32)), (len(counts) - 1, num_columns)
    )
