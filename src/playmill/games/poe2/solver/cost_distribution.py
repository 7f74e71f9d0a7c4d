"""The distribution of the cost of finishing an item, estimated by sampling episodes of the optimal policy."""

from typing import NamedTuple

import numpy as np

from playmill.games.poe2.solver.markov_chain import MarkovChain
from playmill.kit.typing import Float64Array, Int64Array

NUM_EPISODES = 20_000

# Sampling stops after this much work, counted in random draws. Each vectorised step counts as `_WORK_PER_STEP` more.
_MAX_WORK = 1_500_000
_WORK_PER_STEP = 300

_TERMINAL = -1


class CostSummary(NamedTuple):
    """The cost of finishing an item, in exalted orbs. The quantiles are sampled."""

    mean: float
    median: float
    p90: float


class SamplingTable(NamedTuple):
    """A Markov chain, laid out so that one `searchsorted` samples the next node of many episodes.

    The first nodes are the MDP's states. The others lie between two changes of one use, such as a Chaos Orb's
    removal and its addition. Each node that is not terminal has a row of entries, one for each of its successors.
    """

    rows: Int64Array  # by node: its row, or _TERMINAL
    costs: Float64Array  # by node
    thresholds: Float64Array  # by entry: the index of its row, plus the cumulative probability within the row
    successors: Int64Array  # by entry: a node


def summarize_costs(mean: float, samples: Float64Array) -> CostSummary:
    median, p90 = np.quantile(samples, [0.5, 0.9], method="inverted_cdf").tolist()
    return CostSummary(mean, median, p90)


def sample_costs(
    table: SamplingTable, values: Float64Array, starts: Int64Array, rng: np.random.Generator
) -> tuple[Float64Array, Int64Array]:
    """Return the total cost of an episode from each of the states `starts`, and the state that it ended in, or -1.

    An episode that is still running at `_MAX_WORK` is in a long wait for a lucky roll. The rest of its cost is
    drawn from an exponential distribution whose mean is the value of its state, and it ends in no state.
    """
    costs = np.zeros(len(starts))
    last_nodes = starts.copy()
    running = np.arange(len(starts))
    work = 0
    while len(running):
        nodes = last_nodes[running]
        if work > _MAX_WORK:
            is_cut_off = (nodes < len(values)) & (table.rows[nodes] != _TERMINAL)
            costs[running[is_cut_off]] += rng.exponential(values[nodes[is_cut_off]])
            last_nodes[running[is_cut_off]] = -1
            running = running[~is_cut_off]
            nodes = nodes[~is_cut_off]
        costs[running] += table.costs[nodes]

        continues = table.rows[nodes] != _TERMINAL
        running = running[continues]
        rows = table.rows[nodes[continues]]
        entries = np.searchsorted(table.thresholds, rows + rng.random(len(rows)), side="right")
        last_nodes[running] = table.successors[entries]
        work += len(rows) + _WORK_PER_STEP
    return costs, last_nodes


def build_sampling_table(chain: MarkovChain, step_costs: Float64Array) -> SamplingTable:
    """Stack the rows of every factor of a policy's transition matrix. `step_costs` are by state."""
    # Each list starts with an empty array, so that it can be concatenated even if the chain has no rows.
    row_nodes = [np.zeros(0, np.int64)]
    thresholds = [np.zeros(0)]
    successors = [np.zeros(0, np.int64)]
    num_nodes = len(step_costs)
    num_rows = 0
    for states, target, factors in chain.action_rows:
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
    costs[: len(step_costs)] = step_costs
    sorted_thresholds = np.maximum.accumulate(np.concatenate(thresholds))  # rounding can leave them out of order
    return SamplingTable(rows, costs, sorted_thresholds, np.concatenate(successors))
