"""How the cost of finishing is spread: bills sampled from the best strategy."""

from typing import NamedTuple

import numpy as np

from playmill.games.poe2.solver.solution import FRESH, Plan
from playmill.kit.typing import Float64Array, Int64Array

SAMPLED_RINGS = 20_000

_MAX_DRAWS = 2_500_000


class Bill(NamedTuple):
    """In exalted orbs. The mean is exact, and the other two are sampled."""

    mean: float
    median: float
    p90: float


class _Paths(NamedTuple):
    """Nodes are the rings, and then the moments between two draws of one use."""

    rows: Int64Array  # by node, or -1 where play ends
    prices: Float64Array  # by node
    ends: Float64Array  # by entry: its row, plus the chances of that row's entries up to and including it
    targets: Int64Array  # by entry


def summarise(mean: float, bills: Float64Array) -> Bill:
    return Bill(mean, *np.quantile(bills, [0.5, 0.9], method="inverted_cdf").tolist())


def sample_bills(plan: Plan, ring: int, fresh: Plan | None = None) -> Float64Array:
    """`fresh` is the plan for new bases, if `plan` leaves them to another.

    A ring that is unfinished when the draws run out is in a long wait for luck, so the rest of its bill is taken
    from an exponential distribution with the right mean.
    """
    rng, paths = np.random.default_rng(ring), _paths(plan)
    bills, nodes = np.zeros(SAMPLED_RINGS), np.full(SAMPLED_RINGS, ring)
    playing, draws = np.arange(SAMPLED_RINGS), 0
    while len(playing):
        here = nodes[playing]
        if draws > _MAX_DRAWS:
            waiting = (here < plan.model.size) & (paths.rows[here] >= 0)
            bills[playing[waiting]] += rng.exponential(plan.costs[here[waiting]])
            playing, here = playing[~waiting], here[~waiting]
        bills[playing] += paths.prices[here]
        goes_on = paths.rows[here] >= 0
        playing, rows = playing[goes_on], paths.rows[here[goes_on]]
        nodes[playing] = paths.targets[np.searchsorted(paths.ends, rows + rng.random(len(rows)), side="right")]
        draws += len(rows) + 300  # a round has a cost of its own
    if fresh is not None and plan.problem.fresh_cost is not None:
        restarted = (paths.rows[nodes] < 0) & (plan.model.missing[nodes] > 0)
        bills[restarted] += sample_bills(fresh, FRESH)[restarted] - fresh.costs[FRESH]
    return bills


def _paths(plan: Plan) -> _Paths:
    nodes, ends, targets = [np.zeros(0, np.int64)], [np.zeros(0)], [np.zeros(0, np.int64)]
    node_count, row_count = plan.model.size, 0
    for sources, target, matrices in plan.chain.parts:
        for matrix in matrices:
            is_last, counts = matrix is matrices[-1], np.diff(matrix.indptr)
            sums = np.cumsum(matrix.data)  # each row adds 1
            sums[matrix.indptr[1:] - 1] = 1 + np.arange(len(counts))
            nodes.append(sources)
            ends.append(row_count + sums)
            targets.append(matrix.indices + np.int64(target.start if is_last else node_count))
            row_count += len(sources)
            sources = np.arange(node_count, node_count := node_count + (0 if is_last else matrix.shape[1]))
    rows, prices = np.full(node_count, -1), np.zeros(node_count)
    rows[np.concatenate(nodes)] = np.arange(row_count)
    prices[: plan.model.size] = np.append(plan.model.prices, 0.0)[plan.strategy]
    return _Paths(rows, prices, np.maximum.accumulate(np.concatenate(ends)), np.concatenate(targets))
