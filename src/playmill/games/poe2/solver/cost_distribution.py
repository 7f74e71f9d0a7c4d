"""The distribution of the cost of finishing a ring, estimated by sampling episodes of the optimal policy."""

from typing import NamedTuple

import numpy as np

from playmill.games.poe2.solver.mdp import NEW_BASE_STATE, costs_by_state
from playmill.games.poe2.solver.solution import ExactSolution
from playmill.kit.typing import Float64Array, Int64Array

_NUM_EPISODES = 20_000

# Sampling stops after this much work, counted in random draws. Each vectorised step counts as `_WORK_PER_STEP` more.
_MAX_WORK = 2_500_000
_WORK_PER_STEP = 300

_TERMINAL = -1


class CostSummary(NamedTuple):
    """The cost of finishing a ring, in exalted orbs. The mean is exact, and the quantiles are sampled."""

    mean: float
    median: float
    p90: float


class _SamplingTable(NamedTuple):
    """A Markov chain, laid out so that one `searchsorted` samples the next node of many episodes.

    The first nodes are the MDP's states. The others lie between two transitions of one use, such as a Chaos Orb's
    removal and its addition. Each node that is not terminal has a row of entries, one for each of its successors.
    """

    rows: Int64Array  # by node: its row, or _TERMINAL
    costs: Float64Array  # by node
    thresholds: Float64Array  # by entry: the index of its row, plus the cumulative probability within the row
    successors: Int64Array  # by entry: a node


def summarize_costs(mean: float, samples: Float64Array) -> CostSummary:
    median, p90 = np.quantile(samples, [0.5, 0.9], method="inverted_cdf").tolist()
    return CostSummary(mean, median, p90)


def sample_costs(solution: ExactSolution, start: int, new_bases: ExactSolution | None = None) -> Float64Array:
    """Return the total costs of `_NUM_EPISODES` episodes from the state `start`.

    If starting over ends the solution's problem, such episodes go on under `new_bases`.

    An episode that is still running at `_MAX_WORK` is in a long wait for a lucky roll. The rest of its cost is
    drawn from an exponential distribution whose mean is the value of its state.
    """
    rng = np.random.default_rng(start)
    table = _build_table(solution)
    costs = np.zeros(_NUM_EPISODES)
    last_nodes = np.full(_NUM_EPISODES, start)
    running = np.arange(_NUM_EPISODES)
    work = 0
    while len(running):
        nodes = last_nodes[running]
        if work > _MAX_WORK:
            is_cut_off = (nodes < solution.mdp.num_states) & (table.rows[nodes] != _TERMINAL)
            costs[running[is_cut_off]] += rng.exponential(solution.values[nodes[is_cut_off]])
            running = running[~is_cut_off]
            nodes = nodes[~is_cut_off]
        costs[running] += table.costs[nodes]

        continues = table.rows[nodes] != _TERMINAL
        running = running[continues]
        rows = table.rows[nodes[continues]]
        entries = np.searchsorted(table.thresholds, rows + rng.random(len(rows)), side="right")
        last_nodes[running] = table.successors[entries]
        work += len(rows) + _WORK_PER_STEP

    if new_bases is not None and solution.problem.restart_cost is not None:
        # Starting over was charged the mean cost of a new base. Replace that mean by a sample.
        restarted = (table.rows[last_nodes] == _TERMINAL) & (solution.mdp.num_missing[last_nodes] > 0)
        costs[restarted] += sample_costs(new_bases, NEW_BASE_STATE)[restarted] - new_bases.values[NEW_BASE_STATE]
    return costs


def _build_table(solution: ExactSolution) -> _SamplingTable:
    """Stack the rows of every factor of the optimal policy's transition matrix."""
    # Each list starts with an empty array, so that it can be concatenated even if the chain has no rows.
    row_nodes = [np.zeros(0, np.int64)]
    thresholds = [np.zeros(0)]
    successors = [np.zeros(0, np.int64)]
    num_nodes = solution.mdp.num_states
    num_rows = 0
    for states, target, factors in solution.chain.action_rows:
        nodes = states
        for factor in factors:
            cumulative = np.cumsum(factor.data)
            cumulative[factor.indptr[1:] - 1] = 1 + np.arange(len(nodes))  # each row sums to 1, but for rounding
            row_nodes.append(nodes)
            thresholds.append(num_rows + cumulative)
            num_rows += len(nodes)
            if factor is factors[-1]:
                successors.append(factor.indices + np.int64(target.start))
            else:
                successors.append(factor.indices + np.int64(num_nodes))
                nodes = num_nodes + np.arange(factor.shape[1])
                num_nodes += len(nodes)

    rows = np.full(num_nodes, _TERMINAL)
    rows[np.concatenate(row_nodes)] = np.arange(num_rows)
    costs = np.zeros(num_nodes)
    costs[: solution.mdp.num_states] = costs_by_state(solution.mdp.action_costs, solution.policy)
    sorted_thresholds = np.maximum.accumulate(np.concatenate(thresholds))  # rounding can leave them out of order
    return _SamplingTable(rows, costs, sorted_thresholds, np.concatenate(successors))
