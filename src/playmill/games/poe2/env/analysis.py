"""The game's tables in a report: what an agent's items cost, and what the money is spent on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from playmill import kit
from playmill.games.poe2.task import Task

_PERCENTILES = (10, 50, 90, 99)


def analyse(task: Task, items_by_action: Sequence[Sequence[str]], episodes: kit.Episodes) -> list[kit.Table]:
    """Return a table of the percentiles of the cost, and a table of the mean spending on each item."""
    costs = episodes.metrics["cost"]
    percentile_rows = [[f"{percentile}%", np.percentile(costs, percentile)] for percentile in _PERCENTILES]

    mean_counts: Counter[str] = Counter()
    for items, count in zip(items_by_action, episodes.uses["use"].mean(axis=0), strict=True):
        for item in items:
            if count and item in task.prices:
                mean_counts[item] += count
    spending = Counter({item: count * task.prices[item] for item, count in mean_counts.items()})
    total = spending.total() or 1
    spending_rows = [[item, mean_counts[item], cost, f"{cost / total:.1%}"] for item, cost in spending.most_common()]

    return [
        kit.Table("What an item costs", ["share of episodes", "cost at most"], percentile_rows),
        kit.Table("Where the money goes", ["item", "used per episode", "cost", "share"], spending_rows),
    ]
